"""Each bound alone, against brute force and against its own definition."""

import itertools

import numpy as np
import pytest
from labelings import optimal_loss, optimal_loss_on_line
from scipy import sparse
from searches import StopsAfter, blobs, bound_blocks, search_of, small_searches
from small_instances import ROWS, WEIGHTS

from exactfit._core.betting import BOLD, mean_at_least
from exactfit._core.run import Run
from exactfit.clustering.bounds import branching, neighbours, partition, sampling, separation, spectral
from exactfit.clustering.bounds._loops import water_levels


def split_in_two(search, run, effort):
    search.prove(bound_blocks(search, run, 2, 20))


def one_step(engine):
    return lambda search, run, effort: engine(search).step(run, effort)


ENGINES = {
    "spectral": one_step(spectral.Spectral),
    "separation": one_step(separation.Separation),
    "neighbours": one_step(neighbours.Neighbours),
    "semidefinite": one_step(branching.BranchAndCut),
    "blocks": split_in_two,
}


@pytest.mark.parametrize("name", ENGINES)
def test_no_bound_is_above_the_optimum(name, rng):
    shares = []
    for search, optimum in small_searches(rng, 150):
        with StopsAfter(rng.integers(16)) if rng.random() < 0.3 else Run(n_jobs=1) as run:
            ENGINES[name](search, run, 0.02)
        assert search.proven() <= optimum
        shares.append(search.proven() / optimum)
    assert np.mean(np.array(shares) > 0.3) > (0.02 if name == "blocks" else 0.15)


@pytest.mark.parametrize("name", ENGINES)
def test_no_bound_is_above_the_optimum_on_a_line(name, rng):
    """On a tilted line the optimum is known for hundreds of rows, and the engines cannot tell."""
    for spread in (0, 3, 6, 12):
        values, weights = blobs(rng, 300, 1, 3, spread), rng.integers(1, 4, 300).astype(float)
        search = search_of(1e4 + values * [0.6, 0.8], 3, weights)
        with Run(n_jobs=1) as run:
            ENGINES[name](search, run, 0.1)
        assert search.proven() <= optimal_loss_on_line(values, 3, weights) * (1 + 1e-10)


@pytest.mark.parametrize("rows", ROWS)
def test_no_bound_is_above_a_known_loss_on_degenerate_input(rows, rng):
    for weighting in ("equal", "wild"):
        weights = WEIGHTS[weighting](rng, (1, 300))
        X = ROWS[rows](rng, (1, 300, int(rng.choice([9, 12]))))[0]
        for engine in ENGINES.values():
            search = search_of(X, 8, None if weights is None else weights[0])
            with Run(n_jobs=1) as run:
                engine(search, run, 0.03)
            assert search.bounds[1].value <= search.loss


def test_separation_never_certifies_a_mere_local_optimum(rng):
    proven = 0
    for _ in range(150):
        sizes = rng.multinomial(6, rng.dirichlet(np.ones(3))) + 1
        labels = np.repeat(np.arange(3), sizes)
        X = rng.uniform(1, 5) * rng.normal(size=(3, 2))[labels] + rng.normal(size=(9, 2)) * rng.uniform(0, 2, 2)
        weights = rng.exponential(size=9) ** 2
        search = search_of(X, 3, weights, labels=labels)
        with Run(n_jobs=1) as run:
            separation.Separation(search).step(run, 1.0)
        assert search.proven() <= optimal_loss(X, 3, weights)
        proven += search.done
    assert proven > 8


@pytest.mark.parametrize(
    ("m", "k", "spread", "gap"), [(32, 5, 3, 1e-9), (32, 5, 1.2, 2e-2), (40, 30, 6, 1e-9), (900, 3, 1, 1e-9)]
)
def test_separation_proves_clear_clusters(m, k, spread, gap, rng):
    search = search_of(blobs(rng, 200_000 // m, m, k, spread), k)
    with Run(n_jobs=1) as run:
        separation.Separation(search).step(run, 5.0)
    assert 0 < search.gap < gap


@pytest.mark.parametrize("shape", [(200, 6), (30, 100)])
def test_spectral_is_the_residual_of_principal_components(shape, rng):
    X, weights = rng.normal(size=shape) + 5, rng.random(shape[0])
    scaled = np.sqrt(weights)[:, None] * (X - np.average(X, 0, weights))
    expected = (np.linalg.svd(scaled, compute_uv=False)[2:] ** 2).sum()
    with Run(n_jobs=1) as run:
        for form in (X, sparse.csr_array(X)):
            assert expected * (1 - 1e-9) < spectral.bound(form, weights, 3, run, 1.0) < expected


@pytest.mark.parametrize("n", [7, 200])
def test_water_levels_are_the_least_over_all_sets(n, rng):
    products, offsets, weights = rng.integers(9, size=(20, n)) / 3, rng.normal(size=n).round(), rng.exponential(size=n)
    if n < 10:
        sets = [np.array(list(itertools.product([0, 1], repeat=n))[1:])] * 20
    else:
        sets = [heights <= heights[:, None] for heights in offsets - products]
    for volume in (1e-3, 1.0, 1e4):
        expected = [
            ((volume + members @ (weights * heights)) / (members @ weights)).min()
            for members, heights in zip(sets, offsets - products, strict=True)
        ]
        np.testing.assert_allclose(water_levels(products, offsets, weights, volume)[0], expected, 1e-12, 1e-12)


def test_a_heavy_point_that_rounding_lifts_above_the_water_still_holds_it(rng):
    heights, weights = np.sort(rng.random((200, 2))), np.array([1e-30, 0.3])
    assert (water_levels(-heights, np.zeros(2), weights, 1e-25)[0] <= heights[:, 1] * (1 + 1e-15)).all()


def test_neighbours_bound_large_k_in_high_dimension(rng):
    search = search_of(rng.normal(size=(1500, 60)), 100)
    with Run(n_jobs=1) as run:
        neighbours.Neighbours(search).step(run, 1.0)
    assert 0 < search.gap < 0.25


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [1, 7, 40])
def test_blocks_share_out_each_weight_exactly(form, count, rng):
    X = np.vstack([rng.normal(size=(1500, 200)), rng.normal(size=(3, 200)) * 90]) * (rng.random((1503, 200)) < 0.1)
    search = search_of(form(X), 4, rng.random(1503))
    with Run(n_jobs=1) as run:
        shared = partition.balanced(search, count, run)
    bounded = rng.random(count) < 0.5
    total = shared.weights_outside(bounded)
    for index in np.flatnonzero(bounded):
        np.add.at(total, *shared.members(index))
    np.testing.assert_allclose(total, search.weights, 1e-14)
    assert shared.costs().sum() == pytest.approx(search.loss)


def test_balanced_blocks_want_the_same_centres(rng):
    search = search_of(blobs(rng, 4000, 16, 4, 5), 4)

    def loss_from_splitting(tries):
        with Run(n_jobs=1) as run:
            dealt = map(partition.balanced(search, 40, run, tries).block, range(40))
        clusters = (block.points[block.labels == c] for block in dealt for c in range(4))
        return search.loss - sum(rows.var(axis=0).sum() * len(rows) for rows in clusters) / 4000

    assert 0 < loss_from_splitting(6) < loss_from_splitting(0) / 5


@pytest.mark.parametrize("share_of_ones", [0.5, 0.9, 0.98])
def test_the_confidence_bound_fails_no_more_often_than_delta(share_of_ones, rng):
    draws = (rng.random((150, 60)) < share_of_ones) * 1.0
    bounds = np.array([mean_at_least(values, 0.2, stakes=BOLD) for values in draws])
    assert np.mean(bounds > share_of_ones) <= 0.2
    assert np.median(bounds) > share_of_ones - 0.2
    assert mean_at_least(np.zeros(5), 0.2, stakes=BOLD) == 0


def test_sampled_blocks_stay_below_the_optimum(rng):
    search = search_of(blobs(rng, 30_000, 24, 3, 4), 3, tol=0.01)
    search.delta = 0.01
    with Run(n_jobs=1) as run:
        sampling.SampledBlocks(search).step(run, 1.0)
    assert search.bound.delta == 0.01
    assert 0.001 < search.gap < 0.03
