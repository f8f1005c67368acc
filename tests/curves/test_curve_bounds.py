"""Each lower bound for large input, on samples small enough that the optimum is known."""

import numpy as np
import pytest
from curve_oracles import SHAPES, options_for

import exactfit as ef
from exactfit import datasets
from exactfit._core.run import Run
from exactfit.curves._problem import problem_of
from exactfit.curves.bounds import blocks, covering, pins, spectral
from exactfit.curves.bounds._spanning import spanning_bound

BOUNDS = {
    "spectral": spectral.tighten,
    "pins": pins.tighten,
    "blocks": lambda search, run: blocks.CurveBlocks(search).step(run, 0.05),
    "covering": lambda search, run: covering.Covering(search).step(run, 0.05),
}


def bound_from(name, X, length, sample_weight=None, **options):
    with Run() as run:
        problem = problem_of(X, sample_weight, run, **options)
        search = problem.search(length, 0.0, np.random.default_rng(0))
        search.offer(search.shape.through(search.points[:2]))
        BOUNDS[name](search, run)
        return problem.span.lower_bound(search.bounds[1].value)


@pytest.mark.parametrize("name", BOUNDS)
def test_no_bound_passes_the_optimum(rng, name):
    shares = []
    for shape in SHAPES * 3:
        m = rng.choice([2, 3, 40])
        X, length = rng.standard_normal((8, m)) / np.sqrt(m), rng.choice([1.0, 2.0, 4.0])
        options = options_for(shape, m, rng) | {"sample_weight": rng.random(8) + 0.2}
        shares.append(bound_from(name, X, length, **options) / max(ef.fit_curve(X, length, **options).loss, 1e-300))
    assert 0.3 < max(shares) <= 1


def test_the_spectral_bound_is_tight_for_two_points():
    assert bound_from("spectral", np.array([[0.0, 0], [3, 4]]), 2.0) == pytest.approx(1.5**2)


def test_spanning_trees_bound_the_optimum(rng):
    for _ in range(100):
        X, weights, length = rng.standard_normal((7, 3)), rng.dirichlet(np.full(7, 9)), rng.uniform(2, 9)
        distance = np.linalg.norm(X[:, None] - X, axis=2)
        one, many = (spanning_bound(distance, weights, length, rounds) for rounds in (1, 20))
        assert one <= many <= ef.fit_curve(X, length, sample_weight=weights).loss


def test_multipliers_find_that_a_star_is_no_path():
    star = np.vstack([np.zeros(9), np.eye(9)])
    distance = np.linalg.norm(star[:, None] - star, axis=2)
    assert spanning_bound(distance, np.full(10, 0.1), 9.0, 1) == 0
    assert 0 < spanning_bound(distance, np.full(10, 0.1), 9.0, 20) <= (7 * np.sqrt(2) + 2 - 9) ** 2 / 400


@pytest.mark.parametrize(("length", "share"), [(0.5, 0.7), (7.6, 0.03)])
def test_large_input_gets_a_useful_bound(length, share):
    fit = ef.fit_curve(datasets.spiral(400, noise=0.05)[0], length, tol=1 - share)
    assert share * fit.loss <= fit.lower_bound < fit.loss


@pytest.mark.parametrize("shape", SHAPES)
def test_collinear_points_are_proven_at_any_size(rng, shape):
    options = {key: value if key == "closed" else value * [3, 4] for key, value in options_for(shape, 1, rng).items()}
    fit = ef.fit_curve(rng.standard_normal((20_000, 1)) * [3, 4], 6.0, **options)
    assert fit.status == "optimal"
    assert fit.length == pytest.approx(6)


def test_an_interval_of_a_uniform_line():
    assert ef.fit_curve(np.linspace(0, 1, 100_001)[:, None], 0.4).loss == pytest.approx(2 * 0.3**3 / 3, rel=1e-3)
