"""Prices on a grid, against optima that are known on a line, and the grid against its definition."""

import numpy as np
import pytest
from labelings import optimal_loss_on_line
from searches import StopsAfter, search_of

import exactfit as ef
from exactfit._core import grid
from exactfit.clustering.bounds import gridded


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
def test_spreading_raises_a_loss_by_at_most_the_variance(dim, rng, monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK", 300)
    points, weights = rng.standard_t(3, (1000, dim)), rng.dirichlet(np.ones(1000))
    points[500], weights[500] = 1e7, 1e-16
    weights /= weights.sum()
    spread = grid.spread(points, weights, 0.1, 400)
    assert len(spread.points) <= 400
    assert (spread.points == 1e7).any()
    for k in (1, 2, 5):
        centers = rng.normal(size=(k, dim))
        before, after = (
            w @ ((x[:, None] - centers) ** 2).sum(axis=2).min(axis=1) for x, w in ((points, weights), spread[:2])
        )
        assert after <= before + spread.excess(before)
        assert k > 1 or after == pytest.approx(before + spread.variance)


@pytest.mark.parametrize("direction", [[0.6, 0.8], [0.5, 0.5, 0.5, 0.5]])
@pytest.mark.parametrize("polls", [3, 30, 10**9])
def test_the_bound_is_just_below_the_optimum(direction, polls, rng, monkeypatch):
    """The grid adds over 1% to the loss, so a bound that failed to take that off would pass the optimum."""
    monkeypatch.setattr(gridded, "_FIRST_NODES", 300)
    monkeypatch.setattr(gridded, "_NODES_PER_CLUSTER", 1)
    values, weights = 6 * (np.arange(1500) % 3) + rng.normal(size=1500), rng.uniform(0.5, 1, 1500)
    search, optimum = (
        search_of(np.outer(values, direction), 3, weights, tol=0.009),
        optimal_loss_on_line(values, 3, weights),
    )
    with StopsAfter(polls) as run:
        gridded.GriddedPrices(search).step(run, 1.0)
    assert search.proven() <= optimum
    assert polls < 100 or (search.proven() > optimum / 1.01 and search.bound.method == gridded.METHOD)


def test_many_points_get_a_grid_and_the_same_bits_on_any_threads(rng):
    X = rng.random((120_000, 2))
    one, two = (ef.kmeans(X, 4, tol=0.01, n_jobs=threads) for threads in (1, 2))
    assert one.status == "optimal"
    assert one.method == gridded.METHOD
    assert one.lower_bound == two.lower_bound
