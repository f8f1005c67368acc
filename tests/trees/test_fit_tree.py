"""What `fit_tree` returns, and what it takes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from tree_oracles import corners, measured, star, to_segments

import exactfit as ef


@pytest.fixture(scope="module")
def forked():
    X, depth, branch = ef.datasets.tree(900, 2, noise=0.015)
    return X, depth, branch, ef.fit_tree(X, root=[-0.7, 0], prove=False)


def test_the_fields_describe_the_vertices_and_edges(forked):
    X, *_, fit = forked
    assert measured(X, fit) == pytest.approx((fit.loss, fit.length, fit.leaves))
    assert fit.length <= fit.max_length
    assert fit.leaves == fit.max_leaves == 4
    lengths = np.linalg.norm(np.subtract(*fit.vertices[fit.edges.T]), axis=1)
    graph = sparse.coo_array((lengths, fit.edges.T.astype(np.int32)), shape=(len(fit.vertices),) * 2)
    depths = shortest_path(graph.tocsr(), indices=0)
    squares, shares = to_segments(X, fit.vertices, fit.edges)
    edge = squares.argmin(axis=1)
    assert fit.position == pytest.approx(depths[fit.edges[edge, 0]] + shares[np.arange(900), edge] * lengths[edge])
    assert np.mean(fit.branch == fit.edge_branch[edge]) > 0.99


def test_positions_branches_and_paths_follow_the_truth(forked):
    _, depth, branch, fit = forked
    assert np.abs(fit.position - depth).mean() < 0.03
    assert fit.support.tolist() == [1.0] * 5
    assert fit.note is None
    ours = [np.bincount(fit.branch[branch == true]).argmax() for true in range(5)]
    assert np.mean(np.array(ours)[branch] == fit.branch) > 0.93
    assert (ours[:2], sorted(ours[3:]), ours[2]) == ([0, 1], [2, 3], 4)
    assert [fit.edge_branch[path[-1] - 1] for path in fit.paths] == [2, 3, 4]
    for path in fit.paths:
        assert path[0] == 0
        assert np.array_equal(fit.edges[path[1:] - 1], np.c_[path[:-1], path[1:]])
    assert np.array_equal(fit.on_path(2), np.isin(fit.branch, [0, 4]))
    assert fit.on_path(0, np.arange(5)).tolist() == [True, True, True, False, False]
    with pytest.raises(ValueError, match="below 3"):
        fit.on_path(3)


def test_new_rows_are_placed_as_the_fitted_ones_were(forked):
    X, *_, fit = forked
    position, branch, squares = pickle.loads(pickle.dumps(fit)).place(sparse.csr_array(X))
    assert np.array_equal(position, fit.position)
    assert np.array_equal(branch, fit.branch)
    assert squares.mean() == pytest.approx(fit.loss)
    assert fit.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(("root", "paths", "branches"), [(None, 3, 5), ([-0.65, 0], 3, 5), ([-0.4, 0], 4, 6)])
def test_the_root_moves_only_the_positions(forked, root, paths, branches):
    X, *_, first = forked
    fit = ef.fit_tree(X, root=root, prove=False)
    assert fit.loss == pytest.approx(first.loss, rel=1e-9)
    assert (len(fit.paths), len(fit.support), fit.branch.max() + 1) == (paths, branches, branches)
    if root is not None:
        assert fit.predict([root])[0] == pytest.approx(0, abs=1e-9)


def test_the_root_may_be_a_row_and_columns_go_by_name(forked):
    X = pd.DataFrame(forked[0][:300], columns=["a", "b"])
    by_number = ef.fit_tree(X, root=7, prove=False)
    by_point = ef.fit_tree(X, root=X.iloc[7][["b", "a"]], prove=False)
    assert np.array_equal(by_number.position, by_point.position)
    assert np.array_equal(by_number.predict(X[["b", "a"]]), by_number.position)


def test_weights_are_repeated_rows_in_any_order(forked, rng):
    X, weights = forked[0][:300], rng.integers(0, 3, 300)
    weighted = ef.fit_tree(X, sample_weight=weights, prove=False)
    repeated = ef.fit_tree(rng.permutation(np.repeat(X, weights, axis=0)), prove=False)
    assert weighted.vertices == pytest.approx(repeated.vertices)
    assert weighted.loss == pytest.approx(measured(X, weighted, weights)[0])
    assert len(weighted.position) == 300


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e8)])
def test_units_do_not_matter(forked, scale, offset):
    X, *_, first = forked
    fit = ef.fit_tree(scale * X + offset, prove=False)
    assert fit.leaves == 4
    assert fit.loss / scale**2 == pytest.approx(first.loss, rel=0.05)


def test_wide_sparse_rows_are_fitted_as_they_are(rng):
    arm, along = rng.integers(3, size=700), rng.random(700)
    X = sparse.random_array((700, 3000), density=0.003, rng=rng) * 0.02
    X = (X + sparse.coo_array((along, (np.arange(700), arm)), shape=X.shape)).tocsr()
    fit = ef.fit_tree(X, root=np.zeros(3000), prove=False)
    assert fit.leaves == 3
    assert np.corrcoef(fit.position, along)[0, 1] > 0.99
    assert fit.loss == pytest.approx(fit.place(X.toarray()).squared_distance.mean())


def test_a_linear_kernel_changes_nothing():
    X = corners(3)
    fit = ef.fit_tree(X @ X.T, 2.7, leaves=3, root=1, kernel="precomputed")
    assert (fit.status, fit.vertices) == ("optimal", None)
    assert fit.loss == pytest.approx(0.01, rel=1e-5)
    assert fit.position == pytest.approx([1.8, 0, 1.8], abs=1e-3)
    assert (fit.coefficients @ X)[0] == pytest.approx(0.9 * X[1], abs=1e-3)
    with pytest.raises(ValueError, match="kernel"):
        fit.predict(X)


@pytest.mark.parametrize("length", [None, 0, 1e-200, 0.5, 1e9])
@pytest.mark.parametrize("leaves", [None, 4])
@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (5, 1), (6, 2), (45, 1), (45, 60)])
def test_degenerate_problems_give_a_valid_tree(shape, leaves, length, rng):
    X = rng.standard_normal(shape)
    fit = ef.fit_tree(X, length, leaves=leaves, root=0, work_limit=0.04)
    loss, used, ends = measured(X, fit)
    assert fit.lower_bound <= fit.loss == pytest.approx(loss, rel=1e-9, abs=1e-20)
    assert used <= fit.max_length
    assert ends == fit.leaves <= fit.max_leaves
    assert np.isfinite(fit.position).all()


@pytest.mark.parametrize("limits", [{"time_limit": 0}, {"work_limit": 0}])
@pytest.mark.parametrize("given", [{}, {"length": 2.0, "leaves": 3}])
def test_no_time_or_work_still_gives_a_tree_and_says_why(forked, limits, given):
    fit = ef.fit_tree(forked[0], **given, **limits)
    assert fit.status == next(iter(limits))
    assert fit.loss == pytest.approx(measured(forked[0], fit)[0])
    assert np.isnan(fit.support).all()
    assert given or "ran out" in fit.note


def test_given_limits_are_kept_and_used(rng):
    X = star(5, 500, 0.03, rng)
    fits = [ef.fit_tree(X, 4.6, leaves=leaves, prove=False) for leaves in (3, 5)]
    assert [fit.leaves for fit in fits] == [3, 5]
    assert fits[1].loss < 0.002 < fits[0].loss < 0.02
    assert ef.fit_tree(X, leaves=4, prove=False).leaves == 4
    assert ef.fit_tree(X, 4.6, prove=False).max_leaves == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": -1}, "length"),
        ({"leaves": 1}, "leaves"),
        ({"leaves": 2.5}, "leaves"),
        ({"root": 3}, "from 0 to 2"),
        ({"root": [0, np.nan]}, "root"),
        ({"root": [0, 0, 0]}, "root"),
        ({"root": [0, 0], "kernel": lambda A, B: A @ B.T}, "number of a row"),
        ({"sample_weight": [1, -1, 1]}, "sample_weight"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ef.fit_tree(corners(3), **options)


def test_the_estimator_gives_positions_and_branches(forked):
    X, *_, fit = forked
    model = ef.PrincipalTree(root=[-0.7, 0], prove=False).fit(X)
    assert np.array_equal(model.transform(X)[:, 0], fit.position)
    assert np.array_equal(model.predict(X), fit.branch)
    assert model.score(X) == pytest.approx(-model.loss_)


def test_a_star_is_near_trees_and_far_from_short_ones(rng):
    X = star(3, 6000, 0.02, rng)
    near = ef.manifold_test(X, ef.Trees(3.0, 3), max_loss=0.02, work_limit=1)
    assert near.verdict == "near"
    assert near.witness.belongs_to(ef.Trees(3.0, 3))
    assert not near.witness.belongs_to(ef.Trees(3.0, 2))
    far = ef.manifold_test(X, ef.Trees(0.6, 3), max_loss=0.02, work_limit=1)
    assert far.verdict == "far"
    assert far.lower <= 0.8**3 / 3  # the loss of three spokes of 0.2


@pytest.mark.parametrize("kernel", [None, lambda A, B: A @ B.T])
def test_a_subsample_is_fitted_with_a_tree(kernel):
    def sampler(n, rng):
        return star(3, n, 0.0, rng)

    found = ef.subsample_fit(sampler, ef.Trees(2.7, 3), eps=0.05, radius=1.0, kernel=kernel, work_limit=2)
    assert (found.status, found.fit.leaves) == ("confident", 3)
    assert found.lower <= 0.1**3 / 3 <= found.upper
