"""The assignment against HiGHS, and the bounds within limits against enumeration and cvxpy."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from limited_instances import limited_search
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

import exactfit as ef
from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit.clustering._engines import ENGINES, engines_for
from exactfit.clustering.bounds.branching import BranchAndCut
from exactfit.clustering.sizes._pricing import Boxes
from exactfit.clustering.sizes._shortlists import shortlist
from exactfit.clustering.sizes.assignment import assign, frame_of
from exactfit.clustering.sizes.limits import Limits, sizes_of


def cheapest_transport(costs, units, least, most):
    n, k = costs.shape
    columns = sparse.kron(np.ones((1, n)), sparse.eye(k))
    rows = sparse.kron(sparse.eye(n), np.ones((1, k)))
    limits = np.repeat([most, -least], k)
    return linprog(costs.ravel(), sparse.vstack([columns, -columns]), limits, rows, units).fun


def test_the_assignment_is_the_cheapest_from_any_prices(rng):
    for trial in range(60):
        n, k = int(rng.integers(30, 90)), int(rng.integers(2, 12))
        X = rng.integers(4, size=(n, 2)) * 1.0 if trial % 3 == 0 else rng.normal(size=(n, 2)) ** 3
        weights = rng.integers(1, 3, n) * 1.0 if trial % 2 else np.ones(n)
        mean = weights.sum() / k
        sizes = sizes_of(
            Limits(np.floor(mean * rng.choice([0, 0.7, 1])), np.ceil(mean * rng.choice([1, 1.3]))), weights, k
        )
        centers, prices = rng.normal(size=(k, 2)), rng.normal(size=k) * rng.choice([0, 1, 30])
        with Run() as run:
            found = assign(X, frame_of(X), sizes, centers, prices, sizes.dealt(rng), k, run, run.stop)
        flows = np.zeros((n, k))
        np.put_along_axis(flows, found.shortlists, found.flows, axis=1)
        costs = cdist(X, centers, "sqeuclidean")
        assert found.met
        assert (flows.sum(axis=1) == sizes.units).all()
        assert sizes.least <= flows.sum(axis=0).min() <= flows.sum(axis=0).max() <= sizes.most
        assert (flows * costs).sum() == pytest.approx(cheapest_transport(costs, sizes.units, sizes.least, sizes.most))
        priced = costs + found.prices
        assert (priced - priced.min(axis=1, keepdims=True))[flows > 0].max() < 1e-8


def test_short_lists_reach_the_cheapest_assignment_in_a_few_rounds(rng):
    X, centers = rng.normal(size=(400, 2)) ** 3, rng.normal(size=(20, 2))
    sizes, costs = sizes_of(Limits(18, 22), np.ones(400), 20), cdist(X, centers, "sqeuclidean")
    labels, prices, totals = sizes.dealt(rng), np.zeros(20), []
    with Run() as run:
        for _ in range(15):
            labels, prices, *_ = assign(X, frame_of(X), sizes, centers, prices, labels, 5, run, run.stop)
            assert sizes.allow(labels)
            totals.append(costs[np.arange(400), labels].sum())
    assert (np.diff(totals) <= 1e-9).all()
    assert totals[-1] == pytest.approx(cheapest_transport(costs, sizes.units, 18, 22))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "k", "length"), [(1, 1, 1), (37, 5, 5), (50, 40, 5), (19, 300, 10)])
def test_the_shortlists_tile(n, k, length, dtype, rng):
    products, norms, prices = rng.normal(size=(k, n)).astype(dtype), rng.random(k), rng.normal(size=k)
    products[:, 0] = rng.choice([np.nan, np.inf, -np.inf], k)
    anchors, centers, costs = rng.integers(k, size=n), np.empty((n, length), np.intc), np.empty((n, length))
    shortlist(products, norms, prices, anchors, centers, costs)
    values = products.T + norms + prices
    values[np.arange(n), anchors] = -np.inf
    assert (centers[1:] == values.argsort(axis=1)[1:, :length]).all()
    assert (costs[1:] == np.take_along_axis(products.T + norms, centers, axis=1)[1:]).all()
    assert len(set(centers[0]) & set(range(k))) == length


def test_the_boxes_bound_the_least_reduced_cost_of_any_allowed_set(rng):
    subsets = np.array(list(itertools.product([0.0, 1.0], repeat=10)))[1:]
    for trial in range(60):
        X, weights = (
            rng.normal(size=(10, trial % 3 + 1)) ** 3,
            np.full(10, 0.1) if trial % 2 else rng.dirichlet([1] * 10),
        )
        prices, (least, most) = X.var() * rng.normal(1, 2, 10), [(0.0, 0.3), (0.4, 0.4), (0.5, 1.0)][trial // 20]
        masses, moments = subsets @ weights, (subsets * weights) @ X
        costs = (subsets * weights) @ ((X**2).sum(axis=1) - prices) - (moments**2).sum(axis=1) / masses
        allowed = (least - 1e-12 <= masses) & (masses <= most + 1e-12)
        optimum = costs[allowed].min(initial=np.inf if least else 0.0)
        for visits in 300, 10**6:
            boxes = Boxes(X, weights, prices, least - 1e-12, most + 1e-12, StopFlag())
            boxes.search(np.inf, 1e-4 * X.var(), visits, 0)
            assert boxes.bound <= optimum
        assert trial % 2 == 0 or boxes.bound >= optimum - 0.01 * X.var()  # with equal weights no point need be split


def test_prices_bound_more_rows_than_the_semidefinite_bound_takes():
    """On a line, the best two halves are the lower and the upper."""
    values = np.r_[np.linspace(0, 2, 2400), np.linspace(9, 10, 1200)]
    optimum = (values[:1800].var() + values[1800:].var()) / 2
    fit = ef.kmeans(np.outer(values, [0.6, 0.8]), 2, max_size=1800, tol=0.01)
    assert (fit.method, fit.loss) == ("prices within limits", pytest.approx(optimum))
    assert optimum / 1.0102 < fit.lower_bound <= optimum


def test_the_ledger_takes_only_fits_within_the_limits():
    search = limited_search(np.array([[0.0], [1], [2], [50]]), 2, 2, 2, labels=np.array([0, 1, 0, 1]))
    assert not search.offer(np.array([0, 0, 0, 1]))
    assert search.offer(np.array([0, 0, 1, 1]))


def test_only_engines_that_declare_it_see_limits(rng):
    search = limited_search(rng.normal(size=(30, 2)), 3, 10, 10)
    suited = {engine.name for engine in engines_for(search)}
    assert {"branch and cut", "enumeration within limits", "breeding within limits"} <= suited
    assert not {"separation", "column generation", "breeding"} & suited
    assert {"separation", "column generation", "breeding"} <= set(ENGINES.names)
    search.sizes = None
    assert not any("limits" in engine.name for engine in engines_for(search))


def test_the_semidefinite_bound_passes_cvxpys_without_cuts(rng):
    X = rng.normal(size=(24, 3)) + 6 * (np.arange(24) < 4)[:, None]
    Z = cp.Variable((24, 24), PSD=True)
    box = [Z >= 0, Z <= 1 / 7, cp.diag(Z) >= 1 / 9, cp.sum(Z, axis=1) == 1, cp.trace(Z) == 3]
    relaxed = cp.Problem(cp.Minimize(cp.sum(cp.multiply(cdist(X, X, "sqeuclidean"), Z)) / 48), box).solve(
        "SCS", eps=1e-6
    )
    search = limited_search(X, 3, 7, 9)
    search.keeps_evidence = True  # which keeps it from branching
    with Run(n_jobs=1) as run:
        BranchAndCut(search).step(run, 0.2)
    assert relaxed * (1 - 1e-4) <= search.proven() <= search.loss * search.unit
