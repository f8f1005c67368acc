"""The whole price engine against brute force, with each of its ways to a bound forced in turn."""

import math

import numpy as np
import pytest
from labelings import optimal_loss, optimal_loss_on_line
from small_instances import ROWS, WEIGHTS

import exactfit as ef
from exactfit._core.run import Run
from exactfit.clustering._search import KMeansSearch
from exactfit.clustering.bounds.prices import Prices, _context, _engine, _layout, _relaxation


def started(points, k, rng, weights=None, tol=1e-6):
    """A search from arbitrary labels, on centred and scaled points."""
    points = points - points.mean(axis=0)
    weights = np.ones(len(points)) if weights is None else weights
    search = KMeansSearch(
        points / (np.abs(points).max() or 1), weights / weights.sum(), k, tol, np.random.default_rng(1)
    )
    search.offer(rng.permutation(len(points)) % k)
    return search


def finish(search, effort=5.0, n_jobs=1):
    with Run(n_jobs=n_jobs) as run:
        engine = Prices(search)
        engine.step(run, effort)
    return engine


def ring(n, rng):
    """Rotations of the best clustering mix to a fractional cover that costs less, unless k divides n."""
    angles = 2 * np.pi * np.arange(n) / n
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 0.01 * rng.normal(size=(n, 2))


def two_rings(rng):
    return np.vstack([ring(5, rng), ring(5, rng) + np.array([8, 0])])


@pytest.mark.parametrize("rows", ROWS)
def test_degenerate_points_and_weights(rows, rng):
    for weighting in ("equal", "smooth", "wild"):
        k, weights = int(rng.integers(2, 5)), WEIGHTS[weighting](rng, (1, 9))
        points = ROWS[rows](rng, (1, 9, int(rng.integers(1, 6))))[0]
        search = started(points, k, rng, None if weights is None else weights[0])
        search.floor = 1e-28
        finish(search, 0.3)
        optimum = optimal_loss(search.points, k, search.weights)
        assert search.bounds[1].value <= optimum
        if weighting != "wild" and optimum > 1e-13:
            assert search.done


@pytest.mark.parametrize("closer", ["listing", "regions"])
@pytest.mark.parametrize("rounding", [True, False])
def test_a_true_duality_gap_is_closed(closer, rounding, rng, monkeypatch):
    """Without rounding the incumbent stays a little too high, so that it cannot cap a bound that overshoots."""
    used = []
    name, other = ("_partition", "_branch") if closer == "listing" else ("_branch", "_list")
    method = getattr(_engine._Tree, name)
    monkeypatch.setattr(_engine._Tree, name, lambda *arguments: used.append(method(*arguments)))
    if closer == "regions":
        monkeypatch.setattr(_engine._Tree, other, lambda *_: False)
    if not rounding:
        monkeypatch.setattr(_context.Context, "round_off", lambda *_, **__: None)
    search = started(two_rings(rng), 5, rng)
    search.offer(np.array([0, 0, 1, 1, 1, 2, 2, 3, 3, 4]))
    optimum = optimal_loss(search.points, 5)
    finish(search, 1.5)
    assert used
    assert (0.999999 if rounding else 0.999) * optimum <= search.bounds[1].value <= optimum


def test_every_pause_leaves_a_valid_bound(rng):
    search = started(ring(11, rng), 3, rng)
    optimum, bounds, engine = optimal_loss(search.points, 3), set(), Prices(search)
    for turn in range(300):
        with Run(n_jobs=1, time_limit=[1e-4, 1e-3, None][turn % 3]) as run:
            engine.step(run, 1e-3 * (1 + turn / 10))
        bounds.add(search.lower_bound)
        assert search.bounds[1].value <= optimum
        if search.done:
            break
    assert search.done
    assert len(bounds) > 3


@pytest.mark.parametrize("most_cells", [30, 10**6])
def test_prices_learnt_on_a_summary_bound_all_points(most_cells, rng, monkeypatch):
    monkeypatch.setattr(_relaxation, "_FIRST_CELLS", 20)
    monkeypatch.setattr(_relaxation, "_CELLS_PER_CLUSTER", 1)
    monkeypatch.setattr(_relaxation, "_MAX_CELLS", most_cells)
    values, weights = rng.standard_t(4, 900), rng.uniform(0.1, 1, 900)
    search = started(values[:, None] * [3.0, -1, 2], 4, rng, weights)
    finish(search)
    optimum = optimal_loss_on_line(search.points @ [3, -1, 2] / math.sqrt(14), 4, weights)
    assert (0.97 if most_cells == 30 else 0.999998) * optimum <= search.bounds[1].value <= optimum


@pytest.mark.parametrize("tiny", [1e-30, 1e-200, 1e-320])
def test_a_few_negligible_weights(tiny, rng):
    weights = np.where(np.arange(200) % 50, 1, tiny)
    assert ef.kmeans(rng.random((200, 3)) ** 3, 6, sample_weight=weights).status == "optimal"


def test_threads_change_nothing(rng):
    points = rng.normal(size=(150, 6))
    searches = [started(points, 6, np.random.default_rng(0)) for _ in range(2)]
    for search, n_jobs in zip(searches, (1, 3), strict=True):
        finish(search, 0.5, n_jobs)
    assert searches[0].lower_bound == searches[1].lower_bound > 0.9 * searches[0].loss
    assert np.array_equal(searches[0].labels, searches[1].labels)


def test_high_dimension_is_declined_but_a_flat_subspace_of_it_is_not(rng):
    search = started(rng.normal(size=(300, 40)), 3, rng)
    assert finish(search).forecast() == math.inf
    assert search.lower_bound == 0
    search = started(rng.normal(size=(300, 2)) @ rng.normal(size=(2, 40)), 3, rng)
    finish(search)
    assert search.done


def test_an_axis_that_only_separates_clusters_is_kept(rng):
    search = started(np.eye(5), 4, rng, np.array([2.0, 2, 1, 1, 2]))
    search.offer(np.array([0, 1, 2, 2, 3]))
    finish(search)
    assert search.done


def test_small_clusters_are_proven_in_any_dimension(rng, monkeypatch):
    from sklearn.datasets import load_digits

    assert ef.kmeans(load_digits().data[:200], 70).status == "optimal"
    monkeypatch.setattr(_layout, "_LEAST_FOR_PAIRS", 1)
    monkeypatch.setattr(_layout, "_MOST_FOR_BOXES", 0)
    for k in (3, 4, 4, 5):
        search = started(rng.normal(size=(9, 30)), k, rng, rng.uniform(0.2, 1, 9))
        finish(search)
        optimum = optimal_loss(search.points, k, search.weights)
        assert 0.999998 * optimum <= search.bounds[1].value <= optimum


@pytest.mark.parametrize(("k", "optimum"), [(3, 78.8514), (7, 34.2982), (10, 25.8340)])
def test_the_published_optima_of_iris(k, optimum):
    from sklearn.datasets import load_iris

    fit = ef.kmeans(load_iris().data, k)
    assert fit.status == "optimal"
    assert fit.inertia == pytest.approx(optimum, abs=1e-4)


def test_a_tight_gap_on_many_points(rng):
    fit = ef.kmeans(rng.random((30_000, 2)), 4, tol=1e-3)
    assert fit.status == "optimal"
    assert fit.lower_bound == pytest.approx(1 / 24, 0.02)
