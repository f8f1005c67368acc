"""The length and the leaves that are chosen by default, judged by rates on random data; and the notes."""

import known_trees
import numpy as np
import pytest
from scipy.stats import spearmanr
from tree_oracles import star

import exactfit as ef
from exactfit.curves.forks.tree import Tree
from exactfit.trees.support import support_of


def default_fit(X):
    return ef.fit_tree(X, root=np.zeros(X.shape[1]), prove=False, n_jobs=1)


@pytest.mark.parametrize("kind", [known_trees.plain, known_trees.thin, known_trees.with_strays])
def test_random_trees_get_their_leaves_and_order(kind, rng):
    right = 0
    for _ in range(6):
        X, depth, leaves = kind(rng)
        fit, known = default_fit(X), ~np.isnan(depth)
        right += fit.leaves == leaves and spearmanr(fit.position[known], depth[known])[0] > 0.95
    assert right >= 5


@pytest.mark.parametrize("kind", [known_trees.curve, known_trees.cloud, known_trees.sheet])
def test_unbranched_data_gets_no_branch(kind, rng):
    """On so few rows, about one spiral in thirty gets a short cut between two turns. Its note must then say so."""
    branched = [fit for fit in (default_fit(kind(rng).X[:800]) for _ in range(12)) if fit.leaves > 2]
    assert len(branched) <= 1
    assert all("doubtful" in fit.note for fit in branched)


@pytest.mark.parametrize(("kind", "word"), [(known_trees.loop, "loop"), (known_trees.blobs, "clusters")])
def test_what_is_no_tree_gets_a_note(kind, word, rng):
    for _ in range(3):
        fit = default_fit(kind(rng).X[:800])
        assert fit.leaves == 2
        assert word in fit.note


@pytest.mark.parametrize("far", [1e5, 1e12])
def test_one_far_row_changes_only_the_loss_and_the_note(far, rng):
    X = star(3, 600, 0.03, rng)
    plain, fit = default_fit(X), default_fit(np.r_[X, [[far, 0]]])
    assert fit.leaves == 3
    assert np.abs(fit.position[:-1] - plain.position).mean() < 0.03
    assert fit.loss == pytest.approx(far**2 / 601, rel=1e-3)
    assert "ignores 1 stray row" in fit.note


def test_a_fill_value_that_swamps_the_rows_is_pointed_out(rng):
    assert "remove them" in default_fit(np.r_[star(3, 600, 0.03, rng), [[1e20, 0]]]).note


def test_rows_without_noise_have_no_strays():
    fit = default_fit(ef.datasets.tree(1000, 3)[0])
    assert (fit.leaves, fit.note) == (5, None)


def test_very_unequal_weights_count_as_fewer_rows(rng):
    fit = ef.fit_tree(star(3, 2000, 0.04, rng), sample_weight=np.exp(2 * rng.standard_normal(2000)), prove=False)
    assert fit.leaves == 3
    assert fit.length == pytest.approx(3, rel=0.1)


def test_a_bushy_tree_keeps_all_its_leaves(rng):
    X, _, leaves = known_trees.random_tree(rng, 10, 3000, 5, 0.02)
    assert default_fit(X).leaves == leaves


def test_a_fork_in_four_has_no_branch_inside_it(rng):
    X = np.eye(4)[rng.integers(4, size=1500)] * rng.random((1500, 1)) + rng.normal(0, 0.04, (1500, 4))
    fit = ef.fit_tree(X, prove=False)
    assert (fit.leaves, len(fit.support), fit.note) == (4, 4, None)


def test_a_branch_that_was_only_asked_for_is_called_doubtful():
    fit = ef.fit_tree(ef.datasets.tree(800, 1, noise=0.04)[0], leaves=4, prove=False)
    assert fit.leaves == 4
    assert fit.support.min() <= 0.2
    assert "doubtful" in fit.note


def test_too_few_leaves_are_said_to_be():
    assert "may be missing" in ef.fit_tree(ef.datasets.tree(800, 2, noise=0.01)[0], leaves=3, prove=False).note


def test_too_few_rows_are_said_to_be(rng):
    fit = ef.fit_tree(star(3, 20, 0.01, rng), prove=False)
    assert fit.max_leaves == 2
    assert "too few" in fit.note


def test_support_counts_twigs_by_their_leaves_and_inner_branches_by_their_splits():
    tips = [[-2.0, 1], [-2, -1], [2, 1], [2, -1]]
    across = Tree.joining(np.array([*tips, [-1, 0], [1, 0]]), np.array([[0, 4], [1, 4], [4, 5], [2, 5], [3, 5]]))
    upright = Tree.joining(np.array([*tips, [0, 1], [0, -1]]), np.array([[0, 4], [2, 4], [4, 5], [1, 5], [3, 5]]))
    shares, more = support_of(across, [across, upright, across.without(across.twigs[-1:]), across])
    assert (shares.tolist(), more) == ([1, 1, 0.5, 1, 0.75], 0)
