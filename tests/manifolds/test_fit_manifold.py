import pickle

import numpy as np
import pytest
from known_shapes import SHAPES, rows_of, sampled_measures
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

import exactfit as ef

NOISE = 0.01


@pytest.mark.parametrize("name", SHAPES)
def test_the_topology_is_found_and_the_proven_measures_hold(name, rng):
    topology, dim, _ = SHAPES[name]
    X = rows_of(name, 3500, NOISE, rng)
    fit = ef.fit_manifold(X[:3000], dim)
    assert fit.topology == topology
    assert fit.squared_distance(X[3000:]).mean() == pytest.approx(NOISE**2 * (7 - dim), rel=0.2)
    reach, volume = sampled_measures(fit, rng)
    assert 0.2 * reach < fit.reach <= reach
    assert 0.985 * volume < fit.volume < 1.1 * volume
    assert fit.lower_bound <= fit.loss == pytest.approx(((X[:3000] - fit.project(X[:3000])) ** 2).sum(axis=1).mean())
    np.testing.assert_allclose(fit.inverse_transform(fit.transform(X)), fit.project(X), atol=1e-7)
    dense = fit.inverse_transform(fit.coordinate_limits[:, 1] * rng.random((20_000, dim)))
    assert (fit.squared_distance(X[:200]) <= cdist(X[:200], dense, "sqeuclidean").min(axis=1) + 1e-12).all()


@pytest.mark.parametrize("topology", ["sheet", "sphere"])
def test_three_dimensions(topology, rng):
    if topology == "sphere":
        points = ef.datasets.sphere(3000, 3, rng=rng) * [1.2, 1, 1, 0.9]
    else:
        points = rng.uniform(-1, 1, (3000, 3)) * [1.5, 1.2, 1]
        points = np.c_[points, 0.2 * (points[:, 0] * points[:, 1] + points[:, 2] ** 2)]
    fit = ef.fit_manifold(ef.datasets.embed(points, 8, noise=NOISE), 3)
    assert fit.topology == topology
    assert fit.loss < 1.2 * 5 * NOISE**2
    reach, volume = sampled_measures(fit, rng)
    assert 0.3 < fit.reach <= reach
    assert fit.volume > 0.98 * volume


@pytest.mark.parametrize("dim", [1, 2])
def test_a_round_shapes_reach_and_volume_are_nearly_its_own(dim):
    fit = ef.fit_manifold(ef.datasets.sphere(2000, dim, radius=3, ambient_dim=4), dim)
    assert 2.6 < fit.reach <= 3.001
    assert fit.volume == pytest.approx(ef.bounds.sphere_volume(dim, 3), rel=0.02)


def test_a_narrow_neck_limits_the_reach(rng):
    """The bends are gentle, so only the search over distant pairs can see it."""
    turn = rng.uniform(0.06, 2 * np.pi - 0.06, 3000)
    X = np.c_[np.cos(2 * turn), np.sin(2 * turn), 0.06 * turn]
    fit = ef.fit_manifold(X, 1)
    assert 0.07 < fit.reach <= 0.06 * np.pi / 2


def test_limits_are_met_and_wider_ones_do_no_worse(rng):
    X = rows_of("ellipse", 1500, NOISE, rng)
    fits = [ef.fit_manifold(X, 1, reach=reach, topology="circle") for reach in (1.1, 0.9, 0.3)]
    assert [fit.reach >= reach for fit, reach in zip(fits, (1.1, 0.9, 0.3), strict=True)] == [True] * 3
    assert fits[0].loss > fits[1].loss > fits[2].loss
    assert fits[0].reach <= sampled_measures(fits[0], rng)[0]
    short = ef.fit_manifold(X, 1, volume=5.0, topology="circle")
    assert 4.5 < short.volume <= 5
    assert short.loss < 0.2


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e7,
        lambda X: X * 1e-60,
        lambda X: X.astype(np.float32),
        sparse.csr_array,
        lambda X: np.r_[X, 1e12 + X[:1], 3 + X[:4]],
    ],
    ids=["offset", "tiny", "float32", "sparse", "far rows"],
)
def test_ordinary_changes_to_the_input_change_little(change, rng):
    X = change(rows_of("ellipse", 800, NOISE, rng))
    fit = ef.fit_manifold(X, 1)
    unit = np.ptp(fit.project(X[:800]), axis=0).max()
    assert fit.topology == "circle"
    assert fit.squared_distance(X[:800]).mean() < 1e-3 * unit**2
    assert fit.lower_bound <= fit.loss


def test_weights_are_repeats_and_threads_change_nothing(rng):
    X, counts = rows_of("arc", 300, NOISE, rng), rng.integers(0, 4, 300)
    weighted, repeated = (
        ef.fit_manifold(X, 1, sample_weight=counts, n_jobs=1),
        ef.fit_manifold(X.repeat(counts, axis=0), 1, n_jobs=2),
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(weighted)).project(X), repeated.project(X), atol=1e-8)


def test_pseudotime_has_no_ties_at_the_ends(rng):
    time = rng.random(300)
    X = np.c_[time, time**2, np.zeros((300, 8))] + 0.08 * rng.standard_normal((300, 10))
    position = ef.fit_manifold(X, 1, topology="sheet").transform(X)[:, 0]
    assert len(np.unique(position.round(9))) >= 297
    assert abs(spearmanr(position, time)[0]) > 0.95


def test_an_exact_line_is_optimal():
    assert ef.fit_manifold(np.arange(30.0)[:, None] * [1, 2], 1).status == "optimal"


def test_no_time_still_gives_a_manifold(rng):
    X = rows_of("torus", 2000, NOISE, rng)
    fit = ef.fit_manifold(X, 2, time_limit=0)
    assert fit.status == "time_limit"
    assert fit.loss < X.var(axis=0).sum()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda X: X[:7], {}, "7 distinct rows.*at least 8"),
        (np.ones_like, {}, "1 distinct rows"),
        (np.asarray, {"reach": 50, "topology": "circle"}, "a reach of 50: with no limits, the fit has a reach of 0.7"),
        (np.asarray, {"topology": "torus"}, "has dimension 2, not 1"),
        (np.asarray, {"topology": "knot"}, "must be one of"),
        (lambda X: X[:, :1], {}, "below the columns"),
        (lambda X: np.r_[X, np.nan * X[:1]], {}, "row 600"),
    ],
)
def test_errors_name_their_cause(change, options, message, rng):
    with pytest.raises(ValueError, match=message):
        ef.fit_manifold(change(rows_of("ellipse", 600, 0.001, rng)), 1, **options)
