"""Nearest centre, least dot product and projection onto a polyline or any segments, all on one vector tile.

X may be any real 2-D array, any SciPy sparse format, or a Dask array (which gives lazy Dask arrays back). float32 and
float64 arrays are read in place; other types are converted a chunk at a time. Values are computed in float64 from the
input itself, so they are right at any offset and never depend on the other rows.
"""

from typing import Any

import numpy as np

from .._core import checks
from .._core.types import Floats, Indices, Matrix
from ._dispatch import MAX_SIDE, as_targets, search
from ._nearest import INSTRUCTION_SET, KIND_DISTANCE, KIND_DOT, KIND_SEGMENT, search_at_once
from .segments import Segments

__all__ = ["instruction_set", "min_dot", "nearest_center", "nearest_centers", "project_to_curve", "project_to_segments"]


def instruction_set() -> str:
    """The tiles in use: "avx512", "avx2" or "baseline" (SSE2, or NEON on Arm).

    The best that the processor has, unless the environment variable EXACTFIT_ISA named a lesser one at import.
    """
    return INSTRUCTION_SET


def nearest_center(X: Matrix, centers: Matrix, *, n_jobs: int | None = None) -> tuple[Indices, Floats]:
    """Find each row's nearest centre.

    Parameters
    ----------
    X : array, sparse matrix or Dask array of shape (n, m)
    centers : array of shape (k, m)
    n_jobs : int, optional
        Threads. By default every core that the process may use; small calls stay on one.

    Returns
    -------
    index : ndarray of shape (n,)
        The centre that summing ``(x - c) ** 2`` in float64 picks. A tie goes to the lowest index.
    squared_distance : ndarray of float64, shape (n,)

    Raises
    ------
    ValueError
        For NaN, infinity or overflow, naming the row, and for shapes that do not match.
    """
    return search_at_once(KIND_DISTANCE, X, centers, n_jobs) or search(
        KIND_DISTANCE, X, as_targets(centers, "centers", X), "centers", n_jobs
    )


def nearest_centers(X: Matrix, centers: Matrix, count: int, *, n_jobs: int | None = None) -> tuple[Indices, Floats]:
    """Find each row's nearest few centres, exactly, as the probes of a vector index need.

    Parameters
    ----------
    X : array, sparse matrix or Dask array of shape (n, m)
    centers : array of shape (k, m)
    count : int
        How many for each row: at most k.
    n_jobs : int, optional
        As for `nearest_center`.

    Returns
    -------
    index : ndarray of shape (n, count)
        Nearest first, in the order that summing ``(x - c) ** 2`` in float64 gives. A tie goes to the lowest index.
    squared_distance : ndarray of float64, shape (n, count)

    Examples
    --------
    >>> import exactfit as ef
    >>> index, squared_distance = ef.nearest_centers([[4, 0]], [[0, 0], [9, 0], [3, 0]], 2)
    >>> index.tolist(), squared_distance.tolist()
    ([[2, 0]], [[1.0, 16.0]])
    """
    count = checks.count(count, "count")
    if count < MAX_SIDE and (found := search_at_once(KIND_DISTANCE, X, centers, n_jobs, count)):
        return found[0].reshape(-1, count), found[1].reshape(-1, count)
    targets = as_targets(centers, "centers", X)
    if count > len(targets):
        raise ValueError(f"count is {count:,}, but there are only {len(targets):,} centers")
    return search(KIND_DISTANCE, X, targets, "centers", n_jobs, count)


def min_dot(X: Matrix, vectors: Matrix, *, n_jobs: int | None = None) -> tuple[Indices, Floats]:
    """Find each row's least dot product with k vectors: the function class of the paper's Theorem 5.

    Parameters
    ----------
    X : array, sparse matrix or Dask array of shape (n, m)
    vectors : array of shape (k, m)
    n_jobs : int, optional
        As for `nearest_center`.

    Returns
    -------
    index : ndarray of shape (n,)
        The vector that summing ``x * v`` in float64 picks. A tie goes to the lowest index.
    value : ndarray of float64, shape (n,)
    """
    return search_at_once(KIND_DOT, X, vectors, n_jobs) or search(
        KIND_DOT, X, as_targets(vectors, "vectors", X), "vectors", n_jobs
    )


def project_to_curve(
    X: Matrix, vertices: Matrix, *, closed: bool = False, n_jobs: int | None = None
) -> tuple[Floats, Floats]:
    """Find each row's nearest point on a polyline.

    Parameters
    ----------
    X : array, sparse matrix or Dask array of shape (n, m)
    vertices : array of shape (v, m)
        In order along the curve. One vertex, or repeated ones, are allowed.
    closed : bool
        Join the last vertex to the first.
    n_jobs : int, optional
        As for `nearest_center`.

    Returns
    -------
    position : ndarray of float64, shape (n,)
        Arc length from vertex 0 to the nearest point. A tie goes to the lowest position.
    squared_distance : ndarray of float64, shape (n,)
    """
    if closed:
        corners = as_targets(vertices, "vertices", X)
        vertices = np.concatenate([corners, corners[:1]])
    return search_at_once(KIND_SEGMENT, X, vertices, n_jobs) or search(
        KIND_SEGMENT, X, as_targets(vertices, "vertices", X), "vertices", n_jobs
    )


def project_to_segments(
    X: Matrix, vertices: Matrix, edges: Any, *, n_jobs: int | None = None
) -> tuple[Indices, Floats, Floats]:
    """Find each row's nearest point on a set of segments, such as a tree or any other graph.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
        A Dask array is computed.
    vertices : array of shape (v, m)
    edges : array of int, shape (e, 2)
        The numbers of each segment's two vertices. It is quickest if most begin where the one before ends.
    n_jobs : int, optional
        As for `nearest_center`.

    Returns
    -------
    edge : ndarray of shape (n,)
        The nearest segment. A tie goes to the lowest number.
    share : ndarray of float64, shape (n,)
        How far along it the nearest point lies, from 0 at its first vertex to 1 at its second.
    squared_distance : ndarray of float64, shape (n,)

    Examples
    --------
    >>> import exactfit as ef
    >>> edge, share, squared_distance = ef.project_to_segments([[1, 3]], [[0, 0], [4, 0], [0, 4]], [[0, 1], [0, 2]])
    >>> edge.tolist(), share.tolist(), squared_distance.tolist()
    ([1], [0.75], [1.0])
    """
    vertices = as_targets(vertices, "vertices", X)
    checks.finite(vertices, "vertices")
    edges = np.asarray(checks.unmasked(edges, "edges"))
    if edges.dtype.kind not in "iu" or edges.shape[1:] != (2,) or not len(edges):
        raise ValueError(f"edges must be pairs of vertex numbers, but has shape {edges.shape} and type {edges.dtype}")
    if edges.min() < 0 or edges.max() >= len(vertices):
        raise ValueError(f"edges must number the vertices from 0 to {len(vertices) - 1}")
    return Segments(vertices, edges.astype(np.intp)).project(X, n_jobs)
