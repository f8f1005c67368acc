"""The proofs on small samples, against cvxpy and closed forms."""

import itertools

import numpy as np
import pytest
from curve_oracles import SHAPES, assert_honest, awkward_instance, best_loss, noisy_arc, options_for

import exactfit as ef
from exactfit._core.stop import StopFlag
from exactfit.curves._search import Shape
from exactfit.curves.exact._cuts import CutSearch
from exactfit.curves.exact._orders import OrderSearch


def shape_of(length, closed=False, start=None, end=None):
    return Shape(length, False, start, start) if closed and start is not None else Shape(length, closed, start, end)


def feasible_loss(X, weights, shape, vertices):
    return weights @ ef.project_to_curve(X, shape.shortened(vertices))[1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("s", "m", "length"), [(4, 1, 1.2), (5, 2, 2.5), (4, 7, 3.0)])
def test_matches_cvxpy_over_all_orders(rng, shape, s, m, length):
    X, options = rng.standard_normal((s, m)), options_for(shape, m, rng) | {"sample_weight": rng.random(s) + 0.1}
    fit, truth = ef.fit_curve(X, length, **options), best_loss(X, length, **options)
    assert_honest(fit, X, length, **options)
    assert fit.status == "optimal"
    assert fit.loss == pytest.approx(truth, rel=2e-6, abs=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_reference_agrees(rng, shape):
    X, options = rng.standard_normal((4, 6)), options_for(shape, 6, rng) | {"sample_weight": [1, 2, 3, 4]}
    fit, reference = ef.fit_curve(X, 3.0, **options), ef.fit_curve(X, 3.0, method="cvxpy", **options)
    assert_honest(reference, X, 3.0, **options)
    assert reference.status == "optimal"
    assert reference.loss == pytest.approx(fit.loss, rel=1e-6)


@pytest.mark.parametrize(
    ("X", "length", "loss"),
    [([[3.0, 1]], 1, 0), ([[0, 0], [4, 0], [2, 3]], 0, 14 / 3), ([[0, 0], [4, 0], [2, 3]], 99, 0)],
)
def test_the_reference_on_degenerate_input(X, length, loss):
    fit = ef.fit_curve(X, length, method="cvxpy")
    assert (fit.loss, fit.status) == (pytest.approx(loss, abs=1e-9), "optimal")


def test_the_reference_refuses_what_it_could_not_finish(rng):
    with pytest.raises(ValueError, match="convex programmes for 10 distinct rows"):
        ef.fit_curve(rng.random((10, 2)), 1.0, method="cvxpy")


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_chain_matches_cvxpy(rng, shape):
    X, weights, options = rng.standard_normal((40, 3)).cumsum(axis=0), rng.random(40) + 0.1, options_for(shape, 3, rng)
    weights /= weights.sum()
    chain, points, inner_weights = shape_of(25.0, **options).chain(X, weights)
    bound = chain.fit(points, inner_weights, 1e-10)[1]
    assert bound == pytest.approx(best_loss(X, 25.0, weights, orders=[range(40)], **options), rel=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_any_pulls_give_a_valid_bound(rng, shape):
    X, weights, options = rng.standard_normal((4, 2)), np.full(4, 0.25), options_for(shape, 2, rng)
    truth, shape = best_loss(X, 1.5, orders=[range(4)], **options), shape_of(1.5, **options)
    chain, points, inner_weights = shape.chain(X, weights)
    edges = np.diff(shape.through(X), axis=0)
    bounds = [chain.bound(points, inner_weights, edges + rng.normal(0, 0.5, edges.shape)) for _ in range(300)]
    assert 0 < max(bounds) <= truth


def test_neither_search_prunes_a_better_order(rng):
    for _ in range(150):
        X, weights, length, options = awkward_instance(rng, 5)
        weights = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
        if len(X) < 3 or not length:
            continue
        shape, truth = shape_of(length, **options), np.inf
        for order in map(list, itertools.permutations(range(len(X)))):
            chain, *nodes = shape.chain(X[order], weights[order])
            truth = min(truth, feasible_loss(X, weights, shape, chain.fit(*nodes, 1e-10)[0]))
        for engine in (OrderSearch, CutSearch):
            search = engine(*shape.chain(X, weights), shape.loops or not shape.pins, StopFlag())
            vertices, bound, completed = search.run(np.inf, 1e-8, 0.0, 1.0)
            assert completed
            assert truth * (1 - 1e-6) - 1e-14 <= bound <= truth + 1e-28
            assert feasible_loss(X, weights, shape, vertices) <= truth * (1 + 1e-6) + 1e-14


@pytest.mark.parametrize("shape", SHAPES)
def test_orders_with_ties_are_bounded_as_the_cuts_bound_them(rng, shape):
    """Told the optimum to a hair, the search has no scout and must still find it: any wrong pruning would show."""
    for _ in range(25):
        m = rng.choice([2, 3, 6])
        X = rng.standard_normal((5, m))[rng.integers(5, size=9)] + rng.choice([0.05, 0.3]) * rng.standard_normal((9, m))
        weights = rng.dirichlet(np.full(9, rng.choice([1, 50])))
        allowed = shape_of(1 + rng.uniform(0, 2) * np.sqrt(m), **options_for(shape, m, rng))
        vertices = CutSearch(*allowed.chain(X, weights), allowed.reversible, StopFlag()).run(np.inf, 0.0, 0.0, 0.02)[0]
        known = feasible_loss(X, weights, allowed, vertices)
        search = OrderSearch(*allowed.chain(X, weights), allowed.reversible, StopFlag())
        vertices, bound, completed = search.run(known * (1 + 1e-6), 1e-8, 0.0, 1.0)
        assert completed
        assert bound <= known
        assert feasible_loss(X, weights, allowed, vertices) <= bound * (1 + 1e-6)


def test_ties_cost_no_nodes(rng):
    """Five tight clusters of three have 6^5 best orders."""
    corners = np.array([[0.0, 0], [1, 2], [2, 0], [3, 2], [4, 0]])
    X = corners.repeat(3, axis=0) + 0.01 * rng.standard_normal((15, 2))
    search = OrderSearch(*Shape(6.0).chain(X, np.full(15, 1 / 15)), True, StopFlag())
    assert search.run(np.inf, 1e-8, 0.0, 1.0)[2]
    assert search.nodes < 2000


@pytest.mark.parametrize("engine", [OrderSearch, CutSearch])
def test_a_search_that_is_cut_short_still_bounds(rng, engine):
    X, weights, shape = rng.standard_normal((9, 3)) / 3, np.full(9, 1 / 9), Shape(0.8)
    truth = ef.fit_curve(X, 0.8).loss
    for upper, effort in itertools.product([np.inf, truth, 0.8 * truth], [0, 1e-5, 1e-4, 1e-3]):
        assert engine(*shape.chain(X, weights), True, StopFlag()).run(upper, 1e-6, 0.0, effort)[1] <= truth


def test_awkward_instances_are_proven(rng):
    for _ in range(600):
        X, weights, length, options = awkward_instance(rng, 7)
        fit = ef.fit_curve(X, length, sample_weight=weights, **options)
        assert_honest(fit, X, length, weights, **options)
        assert fit.status == "optimal" or fit.loss < 1e-16


def test_a_path_exactly_as_long_as_the_limit_misleads_no_warm_start():
    fit = ef.fit_curve(np.eye(3), np.sqrt(2))
    assert fit.status == "optimal"
    assert fit.loss == pytest.approx(best_loss(np.eye(3), np.sqrt(2)), rel=1e-6)


@pytest.mark.parametrize(
    ("s", "m", "length"), [(16, 2, 2.5), (14, 10, 2.5), (22, 2, 2.8), (18, 3, 0.3), (20, 50, 1e-3)]
)
def test_larger_samples_are_proven_in_any_frame(rng, s, m, length):
    X = noisy_arc(s, m, rng)
    moved = rng.permutation(X) @ np.linalg.qr(rng.standard_normal((m + 200, m)))[0].T + 1e4
    fit, other = ef.fit_curve(X, length), ef.fit_curve(moved, length)
    assert fit.status == other.status == "optimal"
    assert other.loss == pytest.approx(fit.loss, rel=2e-6)


def test_closed_forms():
    pair = ef.fit_curve([[0, 0], [3, 4]], 2.0, sample_weight=[1, 2])
    assert pair.loss == pytest.approx(9 * 2 / 9)
    square = ef.fit_curve([[1, 1], [1, -1], [-1, 1], [-1, -1]], 4.0, closed=True)
    assert (square.loss, square.status) == (pytest.approx(0.5), "optimal")
    reaching = ef.fit_curve([[1, 0], [2, 0], [3, 0]], 2.0, start=[0, 0])
    assert (reaching.loss, reaching.position.tolist()) == (pytest.approx(1 / 3), pytest.approx([1, 2, 2]))
    taut = ef.fit_curve([[1, 1], [2, -3]], 4.0, start=[0, 0], end=[4, 0])
    assert (taut.loss, taut.status, taut.vertices.tolist()) == (pytest.approx(5), "optimal", [[0, 0], [4, 0]])


@pytest.mark.parametrize(("start", "loss"), [(None, 0), ([0, 0], 16)])
def test_the_reference_method_fits_one_row(start, loss):
    assert ef.fit_curve([[3.0, 4.0]], 1, start=start, method="cvxpy").loss == pytest.approx(loss, rel=1e-5)
