"""A set of segments, and projection onto it with the polyline's tile."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.types import Floats, Indices, Matrix
from ._dispatch import search
from ._nearest import KIND_SEGMENT, search_at_once
from ._strokes import on_edges, stroke


class Feet(NamedTuple):
    """The rows' nearest points."""

    edge: Indices
    share: Floats  # of the way from the edge's first vertex to its second
    squares: Floats  # the squared distances


@dataclass(frozen=True, eq=False)
class Segments:
    """At least one edge, each a pair of vertex numbers. A *position* is measured along the edges laid end to end."""

    vertices: Floats
    edges: Indices

    @classmethod
    def of_curve(cls, vertices: Floats) -> "Segments":
        before = np.arange(max(len(vertices) - 1, 1))
        return cls(vertices, np.c_[before, np.minimum(before + 1, len(vertices) - 1)])

    @functools.cached_property
    def vectors(self) -> Floats:
        return self.vertices[self.edges[:, 1]] - self.vertices[self.edges[:, 0]]

    @functools.cached_property
    def lengths(self) -> Floats:
        return np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))

    @functools.cached_property
    def starts(self) -> Floats:
        """The position of each edge's first vertex."""
        return np.concatenate([[0.0], self.lengths[:-1].cumsum()])

    @functools.cached_property
    def degrees(self) -> Indices:
        return np.bincount(self.edges.ravel())

    @functools.cached_property
    def tips(self) -> Indices:
        """The vertices that have one edge."""
        return np.flatnonzero(self.degrees == 1)

    @property
    def length(self) -> float:
        return float(self.lengths.sum())

    @property
    def is_a_tree(self) -> bool:
        """Whether edge e leads from an earlier vertex to vertex e + 1, for every vertex but the first."""
        parents, children = self.edges.T
        is_in_turn = np.array_equal(children, np.arange(1, len(self.vertices)))
        return is_in_turn and bool(((parents >= 0) & (parents < children)).all())

    def project(self, X: Matrix, n_jobs: int | None = 1) -> Feet:
        numbers, jumps, edge_at, ends = stroke(self.edges)
        corners = self.vertices.take(numbers, axis=0)
        place, squares = search_at_once(KIND_SEGMENT, X, corners, n_jobs, 1, jumps) or search(
            KIND_SEGMENT, X, corners, "vertices", n_jobs, jumps=jumps
        )
        edge = on_edges(place, edge_at, ends)
        return Feet(edge, place, squares)

    def points(self, edge: Indices, share: Floats) -> Floats:
        return self.vertices[self.edges[edge, 0]] + share[:, None] * self.vectors[edge]

    def position(self, edge: Indices, share: Floats) -> Floats:
        return self.starts[edge] + share * self.lengths[edge]

    def at(self, position: Floats) -> tuple[Indices, Floats]:
        """The edge and the share at each position."""
        edge = self.starts[1:].searchsorted(position)
        return edge, np.clip((position - self.starts[edge]) / (self.lengths[edge] + 1e-300), 0, 1)
