"""Each engine alone, on input where its bound is within 1% of a known optimum, so that a bound 1% too high fails."""

import numpy as np
import pytest
from labelings import optimal_loss, optimal_loss_on_line
from limited_instances import limited_optimum, limited_search
from searches import blobs, bound_blocks, search_of

import exactfit as ef
from exactfit._core.run import Run
from exactfit._solve.ledger import Ledger
from exactfit.clustering import _kernel
from exactfit.clustering.bounds import branching, neighbours, sampling, separation, spectral
from exactfit.clustering.bounds.prices import Prices
from exactfit.clustering.exact.engine import ExactSearch
from exactfit.clustering.sizes.enumeration import LimitedEnumeration
from exactfit.clustering.sizes.prices import LimitedPrices
from exactfit.curves._problem import problem_of
from exactfit.curves._search import Shape
from exactfit.curves.bounds import blocks as curve_blocks
from exactfit.curves.bounds import covering, pins
from exactfit.curves.bounds import spectral as curve_spectral
from exactfit.curves.exact import line, reference, tree


def assert_tight(bound, optimum):
    assert optimum / 1.01 < bound <= optimum


def kmeans_bound(X, k, tighten):
    search = search_of(X, k)
    with Run(n_jobs=1) as run:
        tighten(search, run)
    return search.proven()


@pytest.mark.parametrize(
    "tighten",
    [
        lambda search, run: spectral.Spectral(search).step(run, 1.0),
        lambda search, run: neighbours.Neighbours(search).step(run, 1.0),
        lambda search, run: search.prove(bound_blocks(search, run, 2, 20)),
    ],
    ids=["spectral", "neighbours", "blocks"],
)
def test_on_a_simplex_every_clustering_costs_the_same(tighten):
    assert_tight(kmeans_bound(np.eye(400), 2, tighten), 398 / 400)


@pytest.mark.parametrize(
    "engine",
    [separation.Separation, Prices, branching.BranchAndCut],
    ids=["separation", "prices", "semidefinite"],
)
def test_on_clear_clusters_along_a_line(engine, rng):
    values = 20 * (np.arange(200) % 3) + rng.normal(size=200)
    bound = kmeans_bound(np.outer(values, [0.6, 0.8]), 3, lambda search, run: engine(search).step(run, 1.0))
    assert_tight(bound, optimal_loss_on_line(values, 3))


@pytest.mark.parametrize("m", [1, 4])
def test_the_exact_search(m, rng):
    X = rng.normal(size=(9, m))
    assert_tight(kmeans_bound(X, 3, lambda search, run: ExactSearch(search).step(run, 1.0)), optimal_loss(X, 3))
    assert_tight(ef.kmeans_batch([X], 3).lower_bound[0], optimal_loss(X, 3))


@pytest.mark.parametrize(
    "engine", [LimitedEnumeration, branching.BranchAndCut, LimitedPrices], ids=["enumeration", "semidefinite", "prices"]
)
@pytest.mark.parametrize(("least", "most"), [(4, np.inf), (0, 5), (3, 6)])
def test_within_limits_that_bind(engine, least, most, rng):
    X = rng.normal(size=(9, 2)) + 20 * np.eye(9, 2)
    weights = np.array([1.0, 1, 1, 1, 1, 2, 2, 2, 2])
    optimum, search = limited_optimum(X, 3, least, most, weights), limited_search(X, 3, least, most, weights)
    with Run(n_jobs=1) as run:
        engine(search).step(run, 0.3)
    assert optimum > 2 * optimal_loss(X, 3, weights)
    assert_tight(search.proven(), optimum)


def test_one_cluster(rng):
    X = rng.normal(size=(500, 3))
    assert_tight(ef.kmeans(X, 1).lower_bound, X.var(axis=0).sum())


def test_sampled_blocks(rng):
    search = search_of(blobs(rng, 40_000, 60, 2, 4), 2, tol=1e-3)
    search.delta = 0.2
    with Run() as run:
        sampling.SampledBlocks(search).step(run, 1.2)
    assert search.bound.delta == 0.2
    assert_tight(search.bounds[1].value, search.loss)


def test_the_complement_of_a_kernels_span(monkeypatch):
    monkeypatch.setattr(_kernel, "WHOLE_ROWS", 0)
    monkeypatch.setattr(_kernel, "_COORDINATES", 500)
    assert_tight(ef.kmeans(np.eye(250), 2, kernel="precomputed", tol=0.02).lower_bound, 248 / 250)


def curve_bound(X, length, tighten, **ends):
    with Run() as run:
        problem = problem_of(np.array(X, float), None, run, **ends)
        search = problem.search(length, 1e-6, np.random.default_rng(0))
        search.offer(search.shape.through(search.points[:2]))
        tighten(search, run)
        return problem.span.lower_bound(search.bounds[1].value)


@pytest.mark.parametrize(
    "tighten",
    [
        curve_spectral.tighten,
        reference.solve,
        lambda search, run: tree.solve(search, run, 1.0),
        lambda search, run: tree.RisingCutoffs(search).step(run, 1.0),
        lambda search, run: line.solve(search, run, line.axis_of(search)),
    ],
    ids=["spectral", "every order", "exact", "rising cutoffs", "line"],
)
def test_a_curve_between_two_points(tighten):
    assert_tight(curve_bound([[0, 0], [3, 4]], 2.0, tighten), 1.5**2)


def test_a_pin():
    assert_tight(curve_bound([[3, 4], [6, 8]], 2.0, pins.tighten, start=[0, 0]), (3**2 + 8**2) / 2)


def test_covering_a_curve_of_no_length():
    bound = curve_bound(np.eye(250), 1e-9, lambda search, run: covering.Covering(search).step(run, 0.1))
    assert_tight(bound, 249 / 250)


def test_curve_blocks_that_are_copies_of_each_other(monkeypatch):
    monkeypatch.setattr(curve_blocks.CurveBlocks, "largest", 4)  # blocks of an odd size would be lopsided
    X = np.repeat([[0.0, 0], [3, 4]], 100, axis=0) + 1e-7 * np.c_[np.arange(200), np.arange(200) ** 2 % 7]

    def tighten(search, run):
        search.offer(np.array([search.points.min(axis=0), search.points.max(axis=0)]))
        curve_blocks.CurveBlocks(search).step(run, 0.2)

    assert_tight(curve_bound(X, 2.0, tighten), 1.5**2 * (1 + 1e-4))


def test_spanning_trees_give_their_formula():
    """The bound is never tight, so it is held to its own closed form, for points whose shortest path is known."""
    X, weights = np.c_[np.arange(10.0), np.zeros(10)], np.full(10, 0.1)
    with Run() as run:
        assert_tight(curve_blocks._by_trees(X, weights, Shape(4.0), run, 1.0)[0], (9 - 4) ** 2 / (4 * 100))


@pytest.mark.parametrize(
    "solve",
    [
        lambda X: ef.kmeans(X, 5),
        lambda X: ef.certify(X, X[:, 0] > 0),
        lambda X: ef.kmeans(X, 5, max_size=60),
        lambda X: ef.fit_curve(X, 1.0),
        lambda X: ef.kmeans(X @ X.T, 5, kernel="precomputed"),
    ],
)
def test_inflated_bounds_never_make_noise_optimal(solve, rng, monkeypatch):
    prove = Ledger.prove
    monkeypatch.setattr(Ledger, "prove", lambda ledger, bound: prove(ledger, bound._replace(value=10 * bound.value)))
    with pytest.raises(ef.UnsoundBound):
        solve(rng.normal(size=(300, 30)))
