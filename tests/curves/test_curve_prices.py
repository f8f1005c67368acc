"""The price bound, unclipped: its two maxima against dense sampling, and the whole against known optima."""

import numpy as np
import pytest
from curve_oracles import SHAPES, options_for
from scipy.integrate import trapezoid

import exactfit as ef
from exactfit._core.run import Run
from exactfit.curves._engines import Job, solve
from exactfit.curves._meter import Meter
from exactfit.curves._problem import CurveProblem
from exactfit.curves._search import Shape
from exactfit.curves.bounds.prices import CurvePrices
from exactfit.curves.bounds.prices._peaks import Profiles, find_peaks
from exactfit.curves.bounds.prices._views import View, on_grid
from exactfit.curves.heuristics.summary import Summary


def price_bound(X, length, effort, sample_weight=None, steps=1, **options):
    with Run(n_jobs=1) as run:
        problem = CurveProblem(X, sample_weight, run, **options)
        search = problem.search(length, 0.0, np.random.default_rng(0))
        solve(search, Summary(search, run), Job(run, Meter(), False, 0.05))
        fresh = problem.search(length, 0.0, np.random.default_rng(0))
        fresh.adopt(search)
        engine = CurvePrices(fresh)
        for _ in range(steps):
            engine.step(run, effort)
        return problem.span.lower_bound(fresh.bounds[1].value)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("moving", [False, True])
def test_the_maxima_are_bounded_and_closely(dim, moving, rng):
    for _ in range(6 // dim):
        n, used = 6, np.arange(3) < dim
        points, weights, low, step = (
            rng.random((n, 3)) * used,
            rng.random(n),
            0.1 * rng.random(n),
            rng.uniform(0.02, 0.1, n),
        )
        heights = np.c_[rng.random((n, 4)), np.zeros(n)]
        profiles, box = Profiles(points, weights, low, step, heights, dim), np.array([0.5 * used, 1.3 * used])

        def sums(places, directions, points=points, weights=weights, low=low, step=step, heights=heights):
            total = 0
            for x, w, knots, profile in zip(
                points, weights, low[:, None] + step[:, None] * np.arange(5), heights, strict=True
            ):
                squares = ((x - places) ** 2).sum(axis=1)
                if moving:
                    total += w * np.interp(squares, knots, profile) * np.abs(((x - places) * directions).sum(axis=1))
                else:
                    grid = np.linspace(np.minimum(squares, knots[-1]), knots[-1], 200)
                    total += w * trapezoid(np.interp(grid, knots, profile), grid, axis=0)
            return total

        places, directions = rng.uniform(-0.4, 1.4, (3000, 3)) * used, rng.standard_normal((3000, 3)) * used
        sampled = sums(places, directions / np.linalg.norm(directions, axis=1, keepdims=True))
        floor = 0.5 * sampled.max()
        for _ in range(12):  # each search halves the distance to the maximum at least
            peaks = find_peaks(profiles, moving, box, floor, 8e-3, np.inf, Run().stop)
            assert peaks.bound >= sampled.max() * (1 - 1e-4)
            if not peaks.found:
                break
            found = np.array(peaks.found)
            np.testing.assert_allclose(sums(found[:, 1:4], found[:, 4:]), found[:, 0], rtol=1e-3)
            floor = found[:, 0].max()
        assert floor <= peaks.bound < 1.02 * floor
        assert find_peaks(profiles, moving, box, 0.1 * floor, 1e-3, 500, Run().stop).bound >= floor  # cut short


@pytest.mark.parametrize("m", [2, 3, 5])
def test_it_is_below_the_optimum_of_small_samples(m, rng):
    shares = []
    for shape in SHAPES:
        X, length = rng.standard_normal((8, m)) / np.sqrt(m), rng.choice([0.5, 2.0])
        options = options_for(shape, m, rng) | {"sample_weight": 10 ** rng.uniform(-1, 1, 8)}
        length += (
            np.linalg.norm(np.subtract(options["start"], options["end"])) if {"start", "end"} <= options.keys() else 0
        )
        shares.append(
            price_bound(X, length, 0.15 if m < 4 else 0.8, **options) / ef.fit_curve(X, length, **options).loss
        )
    assert (0.6 if m < 4 else 0.2) < max(shares) <= 1


def test_a_ring_is_proven_to_some_per_cent():
    turn = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    assert 0.15 < price_bound(np.c_[np.cos(turn), np.sin(turn)], 1.2 * np.pi, 0.4, steps=3, closed=True) <= 0.16


def test_a_short_curve_is_proven_to_one_per_cent(rng):
    """So a bound that was 1% higher would be false."""
    X = rng.random((10, 2))
    optimum = ef.fit_curve(X, 0.02).loss
    assert optimum / 1.01 < price_bound(X, 0.02, 1.0) <= optimum


def test_a_loop_inside_every_ball(rng):
    """It never crosses a ball's edge, so its ends' term must stay."""
    X = rng.standard_normal((200, 2))
    loss = ef.fit_curve(X, 0.05, closed=True, prove=False, rng=1).loss
    assert 0.8 * loss < price_bound(X, 0.05, 0.5, closed=True) <= loss


def test_many_rows_with_an_offset_and_a_far_row():
    X = np.r_[ef.datasets.spiral(30_000, turns=1, noise=0.08)[0], [[40, 0]]] + 1e6
    fit = ef.fit_curve(X, 3.0, tol=0.4)
    assert (fit.status, fit.method) == ("optimal", "prices")
    assert fit.lower_bound <= ef.fit_curve(X, 3.0, prove=False, rng=1).loss


@pytest.mark.parametrize("dim", [2, 3])
def test_a_grid_raises_no_loss_by_more_than_its_spread(dim, rng):
    points, weights = rng.random((5000, 3)) * (np.arange(3) < dim), rng.dirichlet(np.ones(5000))
    grid, rises = on_grid(View(points, weights, dim, points[:2], Shape(1.0)), 0.2), []
    assert len(grid.points) < 400
    for count in 1, 2, 9:
        curve = rng.random((count, 3))
        rises.append(
            grid.weights @ ef.project_to_curve(grid.points, curve)[1] - weights @ ef.project_to_curve(points, curve)[1]
        )
    assert grid.spread / 1.01 < max(rises) <= grid.spread
