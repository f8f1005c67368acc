"""A topology is named only where the rows have it, and the result shows why."""

import math

import numpy as np
import pytest
import shape_rates
from known_shapes import rows_of
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

import exactfit as ef


def ring(turns):
    return np.c_[np.cos(turns), np.sin(turns)]


def noisy(points, noise, rng, m=5):
    return ef.datasets.embed(points, m, noise=noise, rng=rng)


def test_random_shapes_are_named_and_denoised_at_a_high_rate():
    kinds = list(shape_rates.KINDS)
    outcomes = [shape_rates.trial(kind, np.random.default_rng([77, number])) for number, kind in enumerate(kinds)]
    names = [(found[0], shape_rates.KINDS[kind][1]) for kind, found in zip(kinds, outcomes, strict=True)]
    assert [pair for pair in names if pair[0] not in (pair[1], "free")] == []
    assert sum(given == right for given, right in names) >= len(kinds) - 2
    assert sum(left <= shape_rates.DENOISED for _, left, *_ in outcomes) >= len(kinds) - 1


@pytest.mark.parametrize("case", [22, 82, 118, 164, 190, 197])
def test_a_fork_is_no_union_though_projection_tears_an_arm_off(case):
    X = shape_rates.random_case("three arms", np.random.default_rng([5, case]))[0]
    assert ef.fit_manifold(X[shape_rates.TEST_ROWS :], 1).topology == "free"


@pytest.mark.parametrize("case", [13, 32])
def test_a_flat_ring_cannot_hide_the_twist_of_a_band(case):
    number = list(shape_rates.KINDS).index("Möbius band")
    X = shape_rates.random_case("Möbius band", np.random.default_rng([0, number, case]))[0]
    assert ef.fit_manifold(X[shape_rates.TEST_ROWS :], 2).topology == "mobius"


@pytest.mark.parametrize("noise", [0.02, 0.05])
@pytest.mark.parametrize("second", ["linked", "concentric", "stacked", "its axis"])
def test_pieces_that_curl_about_their_gap_are_a_union(second, noise, rng):
    first = np.c_[ring(rng.uniform(0, 2 * np.pi, 600)), np.zeros(600)]
    other = {
        "linked": first[:, [0, 2, 1]] + [1, 0, 0],
        "concentric": 1.8 * first,
        "stacked": first + np.array([0, 0, 0.8]),
        "its axis": np.outer(rng.uniform(-1, 1, 600), [0, 0, 1]),
    }[second]
    assert ef.fit_manifold(noisy(np.r_[first, other], noise, rng), 1).topology == "union"


def test_a_ring_in_loud_noise_is_a_circle_and_is_not_called_optimal(rng):
    X = np.c_[ring(rng.uniform(0, 2 * np.pi, 1500)), rng.normal(0, 0.22, (1500, 5))]
    fit = ef.fit_manifold(X, 1)
    assert fit.topology == "circle"
    assert fit.loss == pytest.approx(5 * 0.22**2, rel=0.12)
    assert fit.explained == pytest.approx(1 / (1 + 5 * 0.22**2), abs=0.04)
    assert (fit.status, fit.lower_bound, math.isnan(fit.gap)) == ("unproven", 0, True)
    assert fit.candidates["circle"] < 1.2 * fit.candidates["free"] < 0.6 * fit.candidates["flat"]
    assert "gap" not in repr(fit)


def test_a_gap_is_given_for_the_reach_that_was_asked_for(rng):
    X = rng.standard_normal((400, 3)) * [3, 1, 1]
    fit = ef.fit_manifold(X, 1, reach=1e4)
    best_line = np.linalg.eigvalsh(np.cov(X.T, bias=True))[:2].sum()
    assert 0.97 * best_line < fit.lower_bound <= best_line <= fit.loss * (1 + 1e-9)
    assert fit.gap == pytest.approx(1 - fit.lower_bound / fit.loss)


def test_an_unevenly_sampled_circle_is_no_arc():
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        found.append(ef.fit_manifold(noisy(ring(rng.vonmises(0, 1.5, 1000)), 0.03, rng), 1).topology)
    assert found == ["circle"] * 6


def test_a_circle_with_a_gap_is_an_arc_and_the_result_says_why(rng):
    fit = ef.fit_manifold(noisy(ring(rng.uniform(0, 5.5, 1000)), 0.03, rng), 1)
    assert fit.topology == "sheet"
    assert "no rows" in fit.withheld["circle"]


def test_72_rows_show_a_loop(rng):
    turns = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    X = noisy(np.hstack([ring(wave * turns) / wave for wave in (1, 2, 3)]), 0.01, rng, 200)
    fit = ef.fit_manifold(X, 1)
    assert fit.topology == "circle"
    assert max(abs(np.exp(1j * (fit.transform(X)[:, 0] + sign * turns)).mean()) for sign in (1, -1)) > 0.98


def test_a_fork_is_free_with_a_reason_for_each_name_withheld(rng):
    X = noisy(rng.random((1500, 1)) * ring(2.1 * rng.integers(3, size=1500)), 0.01, rng)
    fit = ef.fit_manifold(X, 1)
    assert (fit.topology, fit.reach, fit.volume, fit.closed) == ("free", 0, math.inf, False)
    assert {"circle", "sheet", "flat"} <= set(fit.withheld)
    assert np.median(((X - fit.project(X)) ** 2).sum(axis=1)) < 2 * 4 * 0.01**2  # charts may round off the fork
    with pytest.raises(ValueError, match="no proven reach"):
        ef.fit_manifold(X, 1, topology="free", reach=0.1)


def test_a_bowl_is_no_sphere(rng):
    points = ef.datasets.sphere(5000, rng=rng)
    assert ef.fit_manifold(noisy(points[points[:, 2] < 0.1], 0.02, rng), 2).topology == "sheet"


@pytest.mark.parametrize("dim", [1, 2])
def test_a_shapeless_cloud_gets_its_principal_flat(dim, rng):
    X = rng.standard_normal((2000, 5)) * [3, 2, 1, 1, 1]
    fit = ef.fit_manifold(X, dim)
    assert fit.topology == "sheet"
    assert fit.loss == pytest.approx(np.linalg.eigvalsh(np.cov(X.T))[:-dim].sum(), rel=0.05)


def test_a_named_surface_that_crosses_itself_is_returned_without_a_reach(rng):
    """No Klein bottle is embedded in three dimensions."""
    fit = ef.fit_manifold(ef.datasets.klein_bottle(4000, rng=rng)[:, :3], 2, topology="klein")
    assert (fit.topology, fit.reach) == ("klein", 0)
    assert "none proven" in repr(fit)


def test_wide_noise_is_not_explained(rng):
    """Ten directions that were chosen without a row hold a hundredth of its thousand."""
    assert ef.fit_manifold(rng.standard_normal((120, 1000)), 10).explained < 0.03


def test_a_free_fit_denoises_and_its_coordinates_keep_geodesic_distances(rng):
    clean, along = make_swiss_roll(2500, random_state=0)
    X = clean + rng.normal(0, 0.15, clean.shape)
    fit = ef.fit_manifold(X, 2, topology="free")
    nearest = fit.project(X)
    off_the_roll = np.hypot(nearest[:, 0], nearest[:, 2]) - np.hypot(clean[:, 0], clean[:, 2])
    assert np.abs(off_the_roll).mean() < 0.5 * 0.15
    np.testing.assert_allclose(fit.project(nearest), nearest, atol=0.02)

    flat = np.c_[(along * np.hypot(1, along) + np.arcsinh(along)) / 2, clean[:, 1]][:300]
    places = fit.transform(X[:300])
    assert np.corrcoef(cdist(places, places).ravel(), cdist(flat, flat).ravel())[0, 1] > 0.995
    assert np.median(np.linalg.norm(fit.inverse_transform(places) - nearest[:300], axis=1)) < 0.01


def test_a_free_fits_projection_is_the_nearest_of_its_points(rng):
    X = rows_of("torus", 3000, 0.02, rng)
    fit = ef.fit_manifold(X, 2, topology="free")
    probes = X[:200] + rng.normal(0, 0.08, (200, 7))
    assert (np.sqrt(fit.squared_distance(probes)) <= cdist(probes, fit.project(X)).min(axis=1) + 2e-3).all()


def test_a_thin_strand_beside_a_dense_core_is_followed(rng):
    turns = np.r_[rng.uniform(0, 0.4, 3000), rng.uniform(0.4, 3.5, 150)]
    X = noisy(ring(turns), 0.01, rng)
    fit = ef.fit_manifold(X, 1)
    assert fit.squared_distance(X[3000:]).mean() < 3 * 4 * 0.01**2
    assert abs(spearmanr(fit.transform(X[3000:])[:, 0], turns[3000:])[0]) > 0.99


def test_a_far_row_on_the_line_is_kept():
    line = np.r_[np.linspace(0, 1, 60), 25]
    fit = ef.fit_manifold(line[:, None] * [1, 2, 3], 1)
    assert fit.loss < 1e-20
    assert fit.status == "optimal"


@pytest.mark.parametrize("dim", [3, 4])
def test_a_sheet_of_more_dimensions_bends_further_than_any_graph(dim, rng):
    flat = rng.random((5000, dim)) * ([4.0] + [1.5] * (dim - 1))
    X = noisy(np.c_[ring(flat[:, 0]), flat[:, 1:]], 0.01, rng, 8)
    fit = ef.fit_manifold(X, dim)
    assert fit.topology == "sheet"
    assert fit.loss < 1.3 * (8 - dim) * 0.01**2
    assert 0 < fit.reach < 1 or dim == 4
    places = fit.transform(X[:300])
    assert np.corrcoef(cdist(places, places).ravel(), cdist(flat[:300], flat[:300]).ravel())[0, 1] > 0.98
