"""The solver for large input, the default length and the path."""

import itertools

import numpy as np
import pytest
from curve_oracles import SHAPES, assert_honest, noisy_arc, options_for, project
from scipy import sparse
from scipy.stats import spearmanr

import exactfit as ef
from exactfit import datasets
from exactfit.curves._search import Shape, edge_lengths
from exactfit.curves.heuristics.ordering import short_order

SPIRAL_LENGTH = 7.59


def circle(n, rng, noise=0.05):
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angle), np.sin(angle)] + noise * rng.standard_normal((n, 2))


@pytest.mark.parametrize(("n", "m"), [(200, 2), (2000, 2), (8000, 20), (1500, 150)])
def test_a_spiral_is_recovered_without_a_length(n, m):
    X, position = datasets.spiral(n, ambient_dim=m, noise=0.03, rng=n)
    fit = ef.fit_curve(X, prove=False)
    assert_honest(fit, X, fit.max_length)
    assert fit.max_length == pytest.approx(SPIRAL_LENGTH, rel=0.06)
    assert abs(spearmanr(fit.position, position)[0]) > 0.999
    assert fit.status == "unproven"


def test_it_beats_the_curve_that_made_the_data():
    X = datasets.spiral(2000, noise=0.04)[0]
    clean, position = datasets.spiral(500, rng=1)
    assert ef.fit_curve(X, SPIRAL_LENGTH, prove=False).loss < project(X, clean[position.argsort()])[1].mean()


def test_the_default_length_ignores_noise_and_outliers(rng):
    assert ef.fit_curve(rng.standard_normal((1000, 2)), prove=False).length < 5
    X = datasets.spiral(2000, noise=0.03)[0]
    X[:20] = rng.uniform(-1.5, 1.5, (20, 2))
    assert ef.fit_curve(X, prove=False).length == pytest.approx(SPIRAL_LENGTH, rel=0.1)
    assert ef.fit_curve(circle(500, rng), closed=True, prove=False).length == pytest.approx(2 * np.pi, rel=0.05)


def test_a_short_loop_in_a_circle_is_a_circle():
    angle = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    fit = ef.fit_curve(np.c_[np.cos(angle), np.sin(angle)], 1.6 * np.pi, closed=True, prove=False)
    assert fit.loss == pytest.approx(0.2**2, rel=0.01)
    assert fit.closed


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [150, 7000])
def test_every_shape_on_many_weighted_rows(rng, shape, n):
    X, options = circle(n, rng), options_for(shape, 2, rng) | {"sample_weight": rng.integers(3, size=n)}
    fit = ef.fit_curve(X, 8.5, prove=False, **options)
    assert_honest(fit, X, 8.5, **options)
    assert fit.loss < 0.05**2


def test_the_heuristic_nearly_reaches_the_optimum(rng):
    for _ in range(4):
        X = noisy_arc(23, 2, rng)
        assert ef.fit_curve(X, 3.0, prove=False).loss <= 1.05 * ef.fit_curve(X, 3.0, tol=1e-2).loss


@pytest.mark.parametrize("n", [6, 300, 2500])
@pytest.mark.parametrize("shape", ["open", "closed", "both"])
def test_enough_length_passes_through_every_row(rng, n, shape):
    X, options = rng.random((n, 2)) + 1e6, options_for(shape, 2, rng)
    options = {name: value if name == "closed" else value + 1e6 for name, value in options.items()}
    fit = ef.fit_curve(X, 1e4, **options)
    assert_honest(fit, X, 1e4, **options)
    assert (fit.loss, fit.status) == (0, "optimal")
    assert fit.length < 3 + 1.1 * np.sqrt(n)


def test_nearly_enough_length_is_used(rng):
    X = rng.random((2500, 2))
    assert ef.fit_curve(X, 36.0, prove=False).loss < 0.1 / 36**2 / 12


@pytest.mark.parametrize(
    "shape", [Shape(1), Shape(1, True), Shape(1, False, np.zeros(2)), Shape(1, False, np.zeros(2), np.ones(2))]
)
def test_routes_are_shortest_for_few_points(rng, shape):
    for size in range(1, 8):
        X = rng.random((size, 2))
        best = min(edge_lengths(shape.through(X[list(order)])).sum() for order in itertools.permutations(range(size)))
        order = short_order(X, shape, rng, kicks=10)
        assert sorted(order) == list(range(size))
        assert edge_lengths(shape.through(X[order])).sum() == pytest.approx(best)


def test_large_sparse_input_matches_dense(rng):
    n, m = 800, 1400
    place = rng.random(n)
    columns = (place[:, None] * (m - 201)).astype(int) + np.arange(0, 200)
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), 200 * np.arange(n + 1)), shape=(n, m))
    X = X.multiply(1 + 0.1 * rng.random((n, m))).tocsr()
    fit, dense = ef.fit_curve(X, 60.0, start=X[[place.argmin()]], tol=0.999), X.toarray()
    assert_honest(fit, dense, 60.0, start=dense[place.argmin()])
    assert spearmanr(fit.position, place)[0] > 0.99
    assert fit.lower_bound > 0
    assert fit.loss == pytest.approx(ef.fit_curve(dense, 60.0, start=dense[place.argmin()], prove=False).loss, rel=0.03)


def test_a_path_matches_single_fits(rng):
    X, lengths = noisy_arc(10, 3, rng), [2.0, 0.0, 1.0, 9.0, 1.0]
    path = ef.curve_path(X, lengths)
    assert path.lengths.tolist() == lengths
    assert path.loss == pytest.approx([ef.fit_curve(X, length).loss for length in lengths], rel=2e-6)
    assert set(path.status) == {"optimal"}


def test_the_default_path_falls_to_the_noise():
    X = datasets.spiral(600, noise=0.03)[0]
    path = ef.curve_path(X, time_limit=2)
    assert path.lengths[7] == pytest.approx(SPIRAL_LENGTH, rel=0.06)
    assert (np.diff(path.loss) <= 0).all()
    assert (np.diff(path.lower_bound) <= 0).all()
    for length, fit in zip(path.lengths, path.fits, strict=True):
        assert_honest(fit, X, length)
