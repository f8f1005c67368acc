"""A fitted tree in a saved model."""

from typing import Any, NamedTuple

import numpy as np

import exactfit as ef

from .._core.types import Floats, Indices
from ..kernels.segments import Segments
from .manifold_records import array


class SavedTree(NamedTuple):
    """Those fields of a `TreeResult` that place new rows."""

    vertices: Floats
    edges: Indices
    edge_branch: Indices

    def transform(self, X: np.ndarray, n_jobs: int | None) -> Floats:
        """Each row's position and branch."""
        return np.column_stack(ef.trees.placed(X, *self, n_jobs)[:2])

    def project(self, X: np.ndarray, n_jobs: int | None) -> Floats:
        segments = Segments(self.vertices, self.edges)
        return segments.points(*segments.project(X, n_jobs)[:2])

    def squared_distance(self, X: np.ndarray, n_jobs: int | None) -> Floats:
        return Segments(self.vertices, self.edges).project(X, n_jobs).squares


def tree_of(record: dict[str, Any], m: int) -> SavedTree:
    vertices = array(record, "vertices", None, m)
    edges = _whole_numbers(record, "edges", len(vertices) - 1, 2)
    if not Segments(vertices, edges).is_a_tree:
        raise ValueError("edges must lead from an earlier vertex to each vertex in turn")
    return SavedTree(vertices, edges, _whole_numbers(record, "edge_branch", len(edges)))


def _whole_numbers(record: dict[str, Any], name: str, *shape: int) -> Indices:
    """From zero to the length of the first axis."""
    values = array(record, name, *shape)
    if not np.isin(values, np.arange(shape[0] + 1)).all():
        raise ValueError(f"{name} must hold whole numbers from 0 to {shape[0]}")
    return values.astype(np.intp)
