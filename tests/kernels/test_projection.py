import numpy as np
import pytest
from scipy import sparse
from tree_oracles import to_segments

import exactfit as ef


def by_segments(X, vertices):
    position, best, start = np.zeros(len(X)), ((X - vertices[0]) ** 2).sum(axis=1), 0.0
    for corner, edge in zip(vertices, np.diff(vertices, axis=0), strict=False):
        if length := np.linalg.norm(edge):
            along = np.clip((X - corner) @ (edge / length), 0, length)
            value = ((X - corner - along[:, None] * (edge / length)) ** 2).sum(axis=1)
            position, best = np.where(value < best, start + along, position), np.minimum(value, best)
        start += length
    return position, best


@pytest.mark.parametrize(
    ("n", "m", "v"),
    [(1, 2, 1), (3, 2, 5), (200, 2, 2), (300, 2, 400), (300, 5, 30), (100, 50, 20), (60, 300, 9), (50, 17, 2100)],
)
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1), (0, 1e-100), (0, 1e100)])
def test_against_a_loop_over_segments(n, m, v, closed, offset, unit, rng):
    steps = rng.standard_normal((v, m)) * rng.choice([0, 1e-6, 0.1, 1], (v, 1))
    vertices = (steps.cumsum(axis=0) + offset) * unit
    X = vertices[rng.integers(v, size=n)] + unit * rng.standard_normal((n, m)) * rng.choice([0.01, 1], (n, 1))
    position, value = ef.project_to_curve(X, vertices, closed=closed)
    path = np.vstack([vertices, vertices[:1]]) if closed else vertices
    np.testing.assert_allclose(value, by_segments(X, path)[1], rtol=1e-9)
    arc = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    feet = np.column_stack([np.interp(position, arc, column) for column in path.T])
    np.testing.assert_allclose(np.linalg.norm(X - feet, axis=1), np.sqrt(value), atol=1e-8 * unit)


def test_ties_go_to_the_lowest_position():
    square = [[0, 0], [2, 0], [2, 2], [0, 2]]
    X = np.tile([[1, 1], [-1, -1], [-1, 1], [3, 3]], (20, 1))
    for form in (X, X.astype(np.float32), sparse.csr_array(X)):
        position, value = ef.project_to_curve(form, square, closed=True)
        assert position.tolist() == [1, 0, 7, 4] * 20
        assert value.tolist() == [1, 2, 1, 2] * 20


def test_a_position_ignores_the_other_rows(rng):
    X, vertices = rng.standard_normal((30_000, 3)), rng.standard_normal((40, 3))
    whole = np.array(ef.project_to_curve(X, vertices, n_jobs=2))
    for rows in (slice(9, 10), slice(100, 200)):
        np.testing.assert_array_equal(whole[:, rows], ef.project_to_curve(X[rows], vertices))


@pytest.mark.parametrize("count", [1, 2, 30])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_wide_sparse_rows_match_dense_ones(count, offset, rng):
    X = np.round(3 * sparse.random_array((200, 900), density=0.01, rng=rng).toarray())
    X[:, 0] += offset
    vertices = X[rng.integers(20, size=count)]
    for got, expected in zip(
        ef.project_to_curve(sparse.csr_array(X), vertices), ef.project_to_curve(X, vertices), strict=True
    ):
        np.testing.assert_allclose(got, expected, rtol=1e-11, atol=1e-12)
    X[77, 5] = np.nan
    with pytest.raises(ValueError, match="row 77"):
        ef.project_to_curve(sparse.csr_array(X), vertices)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(("rows", "width", "count"), [(3, 2, 5), (700, 3, 300), (200, 40, 9), (60, 600, 12)])
def test_any_segments_match_the_direct_formula(rows, width, count, form, rng):
    """Random edges jump about, repeat and have no length, and the way between two of them is never a segment."""
    X = rng.standard_normal((rows, width)).astype(np.float32).astype(float)
    vertices, edges = rng.standard_normal((count, width)), rng.integers(count, size=(count, 2))
    edges[1:4, 0] = edges[:3, 1]
    edge, share, squares = ef.project_to_segments(form(X), vertices, edges)
    assert squares == pytest.approx(to_segments(X, vertices, edges)[0].min(axis=1), rel=1e-9)
    feet = vertices[edges[edge, 0]] * (1 - share[:, None]) + vertices[edges[edge, 1]] * share[:, None]
    assert ((X - feet) ** 2).sum(axis=1) == pytest.approx(squares, rel=1e-9)


@pytest.mark.parametrize("far", [0, 1e60])
def test_a_row_on_the_way_between_two_segments_is_not_on_them(far):
    X = np.r_[np.tile([1.0, 1], (99, 1)), [[far, 0]]]
    edge, share, squares = ef.project_to_segments(X, [[0, 0], [1, 0], [1, 2], [0, 2]], [[0, 1], [2, 3]])
    assert (edge[0], share[0], squares[0]) == (0, 1, 1)
    assert squares[-1] == far**2


@pytest.mark.parametrize("edges", [[[0, 2]], [[-1, 0]], [[0.0, 1.0]], [0, 1], np.empty((0, 2), int)])
def test_bad_edges_are_refused(edges):
    with pytest.raises(ValueError, match="edges must"):
        ef.project_to_segments([[0.0]], [[0.0], [1.0]], edges)
