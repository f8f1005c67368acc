"""The price bound, unclipped: each part against dense sampling, and the whole against known optima."""

import itertools
import math

import numpy as np
import pytest
from curve_oracles import SHAPES, PriceSums, greatest, options_for
from tree_oracles import best_tree_loss

import exactfit as ef
from exactfit._core.run import Run
from exactfit._solve.budget import Budget
from exactfit.curves._engines import Job, solve
from exactfit.curves._problem import problem_of
from exactfit.curves._search import CurveSearch, Shape
from exactfit.curves.bounds.prices import CurvePrices, _ascent
from exactfit.curves.bounds.prices._ascent import Line, start_ascent
from exactfit.curves.bounds.prices._engine import bound_from_lines
from exactfit.curves.bounds.prices._knots import KNOTS, WIDE, Knots, loop_radii_of
from exactfit.curves.bounds.prices._peaks import Profiles, find_peaks
from exactfit.curves.bounds.prices._views import View, frames_of, on_grid
from exactfit.curves.forks.search import TreeShape
from exactfit.curves.heuristics.summary import Summary
from exactfit.kernels.segments import Segments


def price_bound(X, length, effort, sample_weight=None, steps=1, **options):
    with Run(n_jobs=1) as run:
        problem = problem_of(X, sample_weight, run, **options)
        search = problem.search(length, 0.0, np.random.default_rng(0))
        solve(search, Summary(search, run), Job(run, Budget(math.inf), False, 0.05))
        fresh = problem.search(length, 0.0, np.random.default_rng(0))
        fresh.adopt(search)
        engine = CurvePrices(fresh)
        for _ in range(steps):
            engine.step(run, effort)
        return problem.span.lower_bound(fresh.bounds[1].value)


def random_profiles(n, dim, rng):
    """The library's form of some profiles, the oracle's, and their weights."""
    points, weights = rng.random((n, 3)) * (np.arange(3) < dim), rng.random(n)
    low, step = 0.1 * rng.random(n), rng.uniform(0.02, 0.1, n)
    heights = np.c_[rng.random((n, 4)), np.zeros(n)]
    sums = PriceSums(points, low[:, None] + step[:, None] * np.arange(5), heights)
    return Profiles(points, weights, low, step, heights, dim), sums, weights


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("moving", [False, True])
def test_the_maxima_are_bounded_and_closely(dim, moving, rng):
    used = np.arange(3) < dim
    for _ in range(4 // dim):
        profiles, sums, weights = random_profiles(6, dim, rng)
        function = sums.along if moving else sums.at_ends
        top = greatest(lambda places: function(weights, places), -0.8 * used, 1.8 * used, rng)  # noqa: B023
        peaks = find_peaks(profiles, moving, np.array([0.5 * used, 1.3 * used]), 0.997 * top, 3e-3, np.inf, Run().stop)
        assert top <= peaks.bound < 1.01 * top
        found = np.array(peaks.found).reshape(-1, 7)
        if moving:
            values = np.abs(np.einsum("pnm,pm->pn", sums.pulls(weights, found[:, 1:4]), found[:, 4:])).sum(axis=1)
        else:
            values = sums.at_ends(weights, found[:, 1:4])
        np.testing.assert_allclose(values, found[:, 0], rtol=1e-9)


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("moving", [False, True])
def test_a_search_that_is_cut_short_still_bounds_its_box(dim, moving, rng):
    """With few points and little work, each allowance for the box's size and for the directions is needed in full."""
    used = np.arange(3) < dim
    for _ in range(400):
        profiles, sums, weights = random_profiles(rng.integers(1, 3), dim, rng)
        center = (sums.points[0] + rng.choice([0.05, 0.3]) * rng.standard_normal(3)) * used
        half = 10 ** rng.uniform(-2.5, -0.3) * rng.random(3) * used
        places = center + half * np.r_[list(itertools.product([-1, 1], repeat=3)), rng.uniform(-1, 1, (100, 3))]
        top = (sums.along if moving else sums.at_ends)(weights, places).max()
        for work in 0, 400, 3000:
            assert find_peaks(profiles, moving, np.array([center, half]), 1e-9, 1e-3, work, Run().stop).bound >= top


def test_a_dip_in_a_profile_is_seen():
    """The integral falls only slowly across the dip, so it is still high on the box's far side from its point."""
    points, weights = np.array([[0.0, 0, 0], [3, 0, 0]]), np.array([1.0, 1.0])
    low, step = np.array([1.0, 0]), np.array([0.5, 4.0])
    heights = np.array([[1.0, 0, 0, 1, 0], [1, 1, 1, 1, 0]])
    sums = PriceSums(points, low[:, None] + step[:, None] * np.arange(5), heights)
    box = np.array([[1.29, 0, 0], [0.29, 0, 0]])
    top = sums.at_ends(weights, np.linspace(box[0] - box[1], box[0] + box[1], 50)).max()
    assert (
        find_peaks(Profiles(points, weights, low, step, heights, 1), False, box, 1e-9, 1e-3, 0, Run().stop).bound >= top
    )


def line_by_sampling(ascent, ceiling, rng):
    """The bound's inequality, term by term, with its maxima from below; so no sound line is above this one."""
    view, knots, shape = ascent.view, ascent.knots, ascent.view.shape
    points, weights = view.points, view.weights
    heights = np.c_[ascent.heights.reshape(-1, KNOTS), np.zeros(len(points))]
    sums = PriceSums(points, knots.low[:, None] + knots.step[:, None] * np.arange(KNOTS + 1), heights)
    radii = np.sqrt(sums.knots[:, -1])
    reach = radii.max() * (np.arange(3) < view.dim)
    box = points.min(axis=0) - reach, points.max(axis=0) + reach
    at_ends = weights
    if shape.closed:  # a ball keeps its end term if a loop within it could be as good as the incumbent
        beyond = np.maximum(np.linalg.norm(points[:, None] - points, axis=2) - radii[:, None], 0)
        at_ends = weights * (beyond**2 @ weights <= ceiling + view.spread)
    free_end = greatest(lambda places: sums.at_ends(at_ends, places), *box, rng)
    ends = [free_end if pin is None else sums.at_ends(weights, pin[None])[0] for pin in (shape.start, shape.end)]
    ends += [free_end] * (getattr(shape, "leaves", 2) - 2)
    prices = sums.integrals(np.zeros(len(points))) @ weights
    return prices - sum(ends) / 2 - view.spread, greatest(lambda places: sums.along(weights, places), *box, rng)


def small_ascent(shape, length, rng, spread=0.003, rounds=3):
    """On six weighted points in the plane. Also returns the incumbent's loss."""
    X, weights, options = rng.uniform(-1, 1, (6, 2)), rng.dirichlet(np.full(6, 4)), options_for(shape, 2, rng)
    fit = ef.fit_curve(X, length, sample_weight=weights, **options)
    start, end = (np.r_[options[name], 0] if name in options else None for name in ("start", "end"))
    allowed = (
        Shape(length, False, start, start) if shape == "loop through a pin" else Shape(length, fit.closed, start, end)
    )
    view = View(
        np.c_[X, np.zeros(6)], weights, 2, Segments.of_curve(np.pad(fit.vertices, [(0, 0), (0, 1)])), allowed, spread
    )
    ascent = start_ascent(view, fit.loss, WIDE, rng)
    for _ in range(rounds):
        ascent.round(Run(n_jobs=1), 1.0)
    return ascent, fit.loss


def sharp_peaks(profiles, moving, box, floor, *rest):
    """A search is only close to the maximum if its floor is, so raise the floor to each peak that it finds."""
    while (peaks := find_peaks(profiles, moving, box, floor, *rest)).found and peaks.bound > 1.0005 * floor:
        floor = max(row[0] for row in peaks.found)
    return peaks


@pytest.mark.parametrize("shape", SHAPES)
def test_a_line_has_every_term_of_the_inequality(shape, rng, monkeypatch):
    """The loop is so short that every ball keeps its end term."""
    for _ in range(2):
        ascent, loss = small_ascent(shape, 0.1 if shape == "closed" else 1.2, rng)
        with monkeypatch.context() as patch:
            patch.setattr(_ascent, "find_peaks", sharp_peaks)
            line = ascent.certify(Run(n_jobs=1), 1e-4, np.inf).line
        height, slope = line_by_sampling(ascent, loss, rng)
        assert height / 1.005 < line.height <= height
        assert slope <= line.slope < 1.005 * slope


@pytest.mark.parametrize("leaves", [3, 5])
def test_a_trees_line_has_a_term_for_every_leaf(leaves, rng, monkeypatch):
    """One row is far. The line is held to half a per cent, and below the best Steiner tree."""
    X, weights = rng.uniform(-1, 1, (5, 2)), rng.dirichlet([4, 4, 4, 4, 0.5])
    X[-1] *= 5
    fit = ef.fit_tree(X, 1.2, leaves=leaves, sample_weight=weights, prove=False)
    incumbent = Segments(np.pad(fit.vertices, [(0, 0), (0, 1)]), fit.edges)
    ascent = start_ascent(
        View(np.c_[X, np.zeros(5)], weights, 2, incumbent, TreeShape(1.2, leaves=leaves)), fit.loss, WIDE, rng
    )
    monkeypatch.setattr(_ascent, "find_peaks", sharp_peaks)
    line = ascent.certify(Run(n_jobs=1), 1e-4, np.inf).line
    height, slope = line_by_sampling(ascent, fit.loss, rng)
    assert height - 0.005 * abs(height) < line.height <= height
    assert slope <= line.slope < 1.005 * slope
    assert line.at(1.2) <= best_tree_loss(X, 1.2, weights)


@pytest.mark.parametrize("spread", [0.0, 0.3])
def test_a_loop_drops_only_the_end_terms_that_it_may(spread, rng):
    dropped = 0
    for length in 1.5, 2.5, 3.0, 3.5:
        ascent, loss = small_ascent("closed", length, rng, spread, rounds=0)
        assert ascent.certify(Run(n_jobs=1), 1e-4, np.inf).line.height <= line_by_sampling(ascent, loss, rng)[0]
        dropped += (ascent.knots.radii < loop_radii_of(ascent.view, loss + spread)).sum()
    assert dropped or spread


@pytest.mark.parametrize("shape", ["open", "both"])
def test_peaks_outside_the_points_hull_are_found(shape, rng):
    """With flat profiles, the second sum is greatest at the edges of the balls."""
    ascent, loss = small_ascent(shape, 1.0, rng, rounds=0)
    ascent.knots = Knots(ascent.knots.low, ascent.knots.step + 3)
    ascent.heights = np.ones_like(ascent.heights)
    assert ascent.certify(Run(n_jobs=1), 1e-3, np.inf).line.slope >= line_by_sampling(ascent, loss, rng)[1]


def test_a_loop_radius_is_exact_at_the_centre_of_a_ring():
    """A curve within r of the centre loses at least (1 - r)^2."""
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]], float)
    view = View(points, np.array([0, 0.25, 0.25, 0.25, 0.25]), 2, Segments.of_curve(points), Shape(1.0, True))
    assert 0.6 / 1.001 < loop_radii_of(view, 0.16)[0] <= 0.6


def test_a_pricing_with_no_allowance_is_sound(rng):
    ascent, loss = small_ascent("open", 1.2, rng)
    height, slope = line_by_sampling(ascent, loss, rng)
    for allowance in 0.0, 1e-4, 1e-3:
        line = ascent.certify(Run(n_jobs=1), 1e-4, allowance).line
        assert line.height <= height
        assert line.slope >= slope


def test_the_views_share_the_length_in_the_worst_way(rng):
    directions = np.abs(rng.standard_normal((20_000, 3)))
    lengths = 2.0 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    for _ in range(10):
        heights, slopes = rng.uniform(1.5, 2, 3), rng.random(3)
        least = (heights - slopes * lengths).sum(axis=1).min()
        assert least / 1.001 < bound_from_lines(list(map(Line, heights, slopes)), 2.0, 0.0) <= least


@pytest.mark.parametrize("m", [4, 7, 300])
def test_the_views_together_stretch_nothing_and_keep_the_plane(m, rng):
    turn = rng.uniform(0, 5, 200)
    X = ef.datasets.embed(np.c_[np.cos(turn), np.sin(turn)], m, noise=0.1)
    search = CurveSearch(X, np.full(200, 1 / 200), Shape(5.0, False, X[0], X[1]), 0.0, rng)
    search.offer(ef.fit_curve(X, 5.0, start=X[0], end=X[1], prove=False).vertices)
    frames = frames_of(search)
    stretches = np.linalg.svd(np.vstack(frames.maps), compute_uv=False)
    assert len(frames.maps) > 1
    assert 0.999 < stretches[len(frames.maps) + 1] <= stretches[0] <= 1
    for j in 0, len(frames.maps) - 1:
        view = frames.view(search, j)
        np.testing.assert_allclose(view.shape.pins, view.points[:2], atol=1e-12)
        np.testing.assert_allclose(view.points[2] - view.points[3], frames.maps[j] @ (X[2] - X[3]), atol=1e-12)


def thickened(X, columns, side):
    """Each row becomes the corners of a cube in further columns."""
    return np.array([[*x, *corner] for x in X for corner in itertools.product([-side, side], repeat=columns)])


def test_several_views_prove_a_segment():
    """The best curve is the middle of the segment between two small cubes."""
    optimum = 1.5**2 + 3 * 0.25**2
    assert 0.95 * optimum < price_bound(thickened([[-2, 0], [2, 0]], 3, 0.25), 1.0, 1.5) <= optimum


@pytest.mark.parametrize("columns", [0, 2])
@pytest.mark.parametrize("shape", ["open", "closed", "both", "loop through a pin"])
def test_a_short_curve_is_proven_to_one_per_cent(shape, columns, rng):
    """So a bound that was 1% higher would be false."""
    X = thickened([[-1, 0.1], [1, 0.3], [0.2, -0.8]], columns, 0.3)
    options = options_for(shape, X.shape[1], rng)
    options = {name: value if name == "closed" else value / 300 for name, value in options.items()}
    optimum = ef.fit_curve(X, 0.005, **options).loss
    assert optimum / 1.01 < price_bound(X, 0.005, 0.4, **options) <= optimum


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
            price_bound(X, length, 0.15 if m < 4 else 0.5, **options) / ef.fit_curve(X, length, **options).loss
        )
    assert (0.6 if m < 4 else 0.2) < max(shares) <= 1


def test_a_ring_is_proven_to_some_per_cent():
    turn = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    assert 0.15 < price_bound(np.c_[np.cos(turn), np.sin(turn)], 1.2 * np.pi, 0.4, steps=3, closed=True) <= 0.16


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
    grid, rises = on_grid(View(points, weights, dim, Segments.of_curve(points[:2]), Shape(1.0)), 0.2), []
    assert len(grid.points) < 400
    for count in 1, 2, 9:
        curve = rng.random((count, 3))
        rises.append(
            grid.weights @ ef.project_to_curve(grid.points, curve)[1] - weights @ ef.project_to_curve(points, curve)[1]
        )
    assert grid.spread / 1.01 < max(rises) <= grid.spread
