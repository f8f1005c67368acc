"""The bounds for trees, against exact Steiner trees of few points and against closed forms."""

import contextlib

import numpy as np
import pytest
from curve_oracles import PriceSums
from tree_oracles import best_tree_loss, corners, measured, star, to_segments

import exactfit as ef
from exactfit.curves.bounds.prices import _ascent
from exactfit.trees._engines import ENGINES
from exactfit.trees.steiner import topology_bound


def only(name):
    return ENGINES.without(*(other for other in ENGINES.names if other != name))


def instance(seed):
    """Four or five points with unequal weights, and a length that falls short of joining them."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((4 + seed % 2, [2, 2, 3, 6][seed % 4]))
    if seed % 3 == 2:
        X[0] *= 30
    spanning = np.linalg.norm(X - X.mean(axis=0), axis=1).sum()
    return X, rng.integers(1, 5, len(X)).astype(float), rng.uniform(0.2, 0.6) * spanning


@pytest.mark.parametrize("seed", range(8))
def test_few_points_are_solved_exactly(seed):
    X, weights, length = instance(seed)
    best = best_tree_loss(X, length, weights)
    repeated = np.repeat(X, weights.astype(int), axis=0)
    for rows, given in (X, weights), (repeated + 1e6, None):
        fit = ef.fit_tree(rows, length, leaves=5, sample_weight=given, tol=1e-4, work_limit=0.4)
        loss, used, _ = measured(rows, fit, given)
        assert fit.status == "optimal"
        assert used <= length
        assert fit.loss == pytest.approx(loss, rel=1e-7)
        assert best * (1 - 2e-4) <= fit.lower_bound <= best * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_no_other_engine_passes_the_best_steiner_tree(seed):
    X, weights, length = instance(seed)
    best = best_tree_loss(X, length / 2, weights)
    with ENGINES.without("Steiner topologies"):
        fit = ef.fit_tree(X + 1e4, length / 2, leaves=len(X), sample_weight=weights, work_limit=0.5)
    assert 0 < fit.lower_bound <= best * (1 + 1e-6)


def test_the_steiner_tree_of_a_square_has_two_forks():
    fit = ef.fit_tree(corners(4) / np.sqrt(2), 1 + np.sqrt(3) - 0.4, leaves=4)
    assert fit.status == "optimal"
    assert fit.loss == pytest.approx(0.1**2, rel=1e-5)
    assert sorted(np.bincount(fit.edges.ravel()))[-2:] == [3, 3]


def test_too_few_leaves_are_never_called_optimal_by_a_tree_with_more():
    X = np.eye(5)
    fit = ef.fit_tree(X, 3.0, leaves=3, work_limit=0.5)
    assert fit.leaves <= 3
    assert fit.lower_bound <= best_tree_loss(X, 3.0) * (1 + 1e-6) < 0.9 * fit.loss
    assert fit.status != "optimal"


def test_the_bound_of_a_topology_holds_for_any_vertices(rng):
    parents, mass = np.array([0, 0, 1, 1]), np.array([1, 0, 1, 1]) / 3
    targets = np.insert(corners(3), 1, 7.0, axis=0) * (mass > 0)[:, None]
    bounds = [
        topology_bound(targets, mass, parents, 0.9 * targets + scale * rng.standard_normal((4, 2)), 2.7)
        for scale in np.geomspace(1e-9, 3, 300)
    ]
    assert 0.01 * (1 - 1e-6) < max(bounds) <= 0.01


def test_the_price_inequality_holds_on_random_trees_and_is_reached(rng):
    """A point's greatest F on a tree is at most half of F's variation and its values at the leaves."""
    ratios = []
    for _ in range(200):
        size = rng.integers(2, 8)
        parents, vertices = rng.integers(np.arange(1, size)), rng.uniform(-1, 1, (size, 2))
        along = np.linspace(0, 1, 200)[:, None, None]
        places = (vertices[parents] * (1 - along) + vertices[1:] * along).reshape(-1, 2)
        sums = PriceSums(np.zeros((1, 2)), np.sort(rng.random((1, 4))), np.c_[rng.random((1, 3)), 0])
        values = sums.at_ends(np.ones(1), places).reshape(200, -1)
        leaves = vertices[np.bincount(np.r_[parents, 1:size]) == 1]
        allowed = (np.abs(np.diff(values, axis=0)).sum() + sums.at_ends(np.ones(1), leaves).sum()) / 2
        ratios.append(values.max() / (allowed + 1e-300))
    assert 1 - 1e-9 < max(ratios) < 1 + 1e-9


@pytest.mark.parametrize("counted", [3, 2])
def test_the_price_of_every_leaf_is_needed(counted, monkeypatch):
    """With a curve's two ends in place of the three leaves, the bound passes the tree's own loss."""
    X = (np.linspace(0.02, 0.98, 25)[:, None, None] * corners(3)).reshape(-1, 2)
    monkeypatch.setattr(_ascent, "leaves_of", lambda shape: counted)
    with only("prices"), pytest.raises(ef.UnsoundBound) if counted == 2 else contextlib.nullcontext():
        fit = ef.fit_tree(X + 1e6, 1.5, leaves=3, tol=0.4 if counted == 3 else 0, work_limit=3)
        assert (fit.status, fit.method) == ("optimal", "prices")


def test_a_noisy_star_gets_a_close_bound_with_the_same_bits_on_any_threads(rng):
    X = star(3, 400, 0.05, rng)
    one, three = (ef.fit_tree(X, 2.79, leaves=3, tol=0.25, n_jobs=jobs) for jobs in (1, 3))
    assert (one.status, one.method) == ("optimal", "prices")
    assert one.lower_bound == three.lower_bound
    assert np.array_equal(one.vertices, three.vertices)
    truth = np.r_[[[0, 0]], 0.93 * corners(3)], np.array([[0, 1], [0, 2], [0, 3]])
    assert one.lower_bound < one.loss < to_segments(X, *truth)[0].min(axis=1).mean()


@pytest.mark.parametrize("leaves", [3, 50])
def test_the_spectral_bound_is_tight_for_two_points_whatever_the_leaves(leaves):
    X = np.repeat([[0.0, 0], [3, 4]], 2, axis=0) + 1e-6 * np.array([[0, 0], [1, 0], [0, 1], [2, -1]])
    with only("spectral"):
        assert ef.fit_tree(X, 2.0, leaves=leaves).lower_bound == pytest.approx(1.5**2, rel=1e-5)


def test_points_on_a_line_need_no_more_than_an_interval(rng):
    X = np.outer(rng.random(300), [1.0, 2, 2])
    tree, curve = ef.fit_tree(X, 2.0, leaves=6), ef.fit_curve(X, 2.0)
    assert (tree.status, tree.leaves) == ("optimal", 2)
    assert tree.loss == pytest.approx(curve.loss)


def test_two_leaves_are_a_curve(rng):
    X = rng.standard_normal((8, 3))
    tree, curve = ef.fit_tree(X, 4.0, leaves=2), ef.fit_curve(X, 4.0)
    assert tree.status == curve.status == "optimal"
    assert tree.loss == pytest.approx(curve.loss)


def least_balls(parents, lengths, radius):
    """The fewest balls that cover a tree in its own metric, by the exact greedy rule from the leaves up."""
    uncovered, spare, count = np.zeros(len(parents)), np.full(len(parents), -np.inf), 0
    for child in range(len(parents) - 1, 0, -1):
        # How far below the deepest uncovered point is, or minus how far above the cover reaches.
        depth = (-spare[child] if spare[child] >= uncovered[child] else uncovered[child]) + lengths[child]
        while depth > radius:
            depth, count = depth - 2 * radius, count + 1
        uncovered[parents[child]] = max(uncovered[parents[child]], depth)
        spare[parents[child]] = max(spare[parents[child]], -depth)
    return count + (spare[0] < uncovered[0])


def test_the_covering_number_is_enough_for_random_trees_and_is_reached(rng):
    reached = 0
    for _ in range(400):
        size = rng.integers(2, 9)
        parents, lengths = rng.integers(np.maximum(np.arange(size), 1)), np.r_[0, rng.uniform(0.3, 1, size - 1)]
        leaves = (np.bincount(np.r_[parents[1:], 1:size]) == 1).sum()
        family, radius = ef.Trees(lengths.sum(), leaves), rng.uniform(0.05, 1)
        needed = least_balls(parents, lengths, radius)
        assert needed <= family.covering_number(radius)
        assert family.covering_radius(family.covering_number(radius)) <= radius
        reached += leaves > 2 and needed == family.covering_number(radius)
    assert reached > 10


def test_trees_with_two_leaves_have_the_sample_size_of_curves():
    sizes = [ef.bounds.sample_size(ef.Trees(3, leaves), 0.1, 0.05) for leaves in (2, 40, 10**9)]
    assert ef.bounds.sample_size(ef.Curves(3), 0.1, 0.05) == sizes[0] < sizes[1] < sizes[2]
    assert sizes[2] <= ef.bounds.sample_size(ef.Curves(6), 0.1, 0.05)
