"""A tree of segments, and the changes of shape that the searches make to one.

A *fork* is a vertex with three edges or more. A *branch* runs between two vertices that are forks or leaves, and a
*twig* is a branch from a fork to a leaf.
"""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats, Indices
from exactfit.kernels.segments import Segments


class Twig(NamedTuple):
    branch: int
    path: Indices  # its vertices, from the fork to the leaf


@dataclass(frozen=True, eq=False)
class Tree(Segments):
    """Vertex 0 is the root, and the rest are in depth-first order. Edge e leads from its parent to vertex e + 1.

    So each branch's edges are consecutive. `Tree.joining` makes one, with a leaf for its root unless told otherwise.
    """

    @classmethod
    def joining(cls, vertices: Floats, edges: Indices, root: int | None = None) -> "Tree":
        """From edges in any order and direction, which must form a tree. Vertices on none of them are left out."""
        neighbours: list[list[int]] = [[] for _ in vertices]
        for first, second in edges.tolist():
            neighbours[first].append(second)
            neighbours[second].append(first)
        if root is None:
            root = next(vertex for vertex, others in enumerate(neighbours) if len(others) == 1)
        order, parents = [root], []
        stack = [(child, 0) for child in neighbours[root][::-1]]
        while stack:
            vertex, parent = stack.pop()
            stack += [(child, len(order)) for child in neighbours[vertex][::-1] if child != order[parent]]
            order.append(vertex)
            parents.append(parent)
        return cls(vertices[order], np.column_stack([parents, np.arange(1, len(order))]))

    @classmethod
    def along(cls, vertices: Floats) -> "Tree":
        """A polyline. A single point becomes an edge of no length."""
        vertices = vertices if len(vertices) > 1 else vertices[[0, 0]]
        return cls(vertices, Segments.of_curve(vertices).edges)

    @classmethod
    def spanning(cls, vertices: Floats) -> "Tree":
        """The shortest tree with no other vertices."""
        from scipy.spatial.distance import cdist

        if len(vertices) <= 2:
            return cls.along(vertices)
        # Prim's algorithm. SciPy's would take a distance of zero for no edge, and is slower at this size.
        distances = cdist(vertices, vertices)
        nearest = np.zeros(len(vertices), np.intp)
        keys = np.full(len(vertices), np.inf)
        joined = 0
        for _ in range(len(vertices) - 1):
            distances[:, joined] = keys[joined] = np.inf
            nearest[distances[joined] < keys] = joined
            np.minimum(keys, distances[joined], out=keys)
            joined = int(keys.argmin())
        return cls.joining(vertices, np.column_stack([nearest[1:], np.arange(1, len(vertices))]))

    @functools.cached_property
    def parents(self) -> Indices:
        """The root is its own."""
        return np.concatenate([[0], self.edges[:, 0]])

    @property
    def leaves(self) -> int:
        return len(self.tips)

    @functools.cached_property
    def branch_of(self) -> Indices:
        """Each edge's branch. A root with two edges parts its branch in two."""
        first = self.edges[:, 0]
        return ((self.degrees[first] != 2) | (first == 0)).cumsum() - 1

    @functools.cached_property
    def branches(self) -> list[Indices]:
        """Each one's vertices, away from the root."""
        borders = np.flatnonzero(np.diff(self.branch_of, prepend=-1, append=-1)).tolist()
        paths = [np.arange(first, end + 1) for first, end in itertools.pairwise(borders)]
        for path in paths:
            path[0] = self.parents[path[1]]
        return paths

    @functools.cached_property
    def arms(self) -> dict[int, list[Indices]]:
        """For each end of a branch, the vertices of every branch that meets there, away from it."""
        arms: dict[int, list[Indices]] = {}
        for path in self.branches:
            arms.setdefault(int(path[0]), []).append(path)
            arms.setdefault(int(path[-1]), []).append(path[::-1])
        return arms

    @functools.cached_property
    def twigs(self) -> list[Twig]:
        outward = (path if self.degrees[path[0]] > 2 else path[::-1] for path in self.branches)
        return [
            Twig(branch, path)
            for branch, path in enumerate(outward)
            if self.degrees[path[0]] > 2 and self.degrees[path[-1]] == 1
        ]

    @functools.cached_property
    def depths(self) -> Floats:
        """Each vertex's distance from the root, along the tree."""
        depths = [0.0]
        for parent, length in zip(self.edges[:, 0].tolist(), self.lengths.tolist(), strict=True):
            depths.append(depths[parent] + length)
        return np.array(depths)

    def depth_at(self, edge: Indices, share: Floats) -> Floats:
        return self.depths[self.parents[edge + 1]] + share * self.lengths[edge]

    def path_to(self, vertex: int) -> Indices:
        """The vertices from the root to this one."""
        path = [vertex]
        while path[-1]:
            path.append(int(self.parents[path[-1]]))
        return np.array(path[::-1])

    def distances_from(self, vertex: int) -> Floats:
        """To every vertex, along the tree."""
        shared = np.zeros(len(self.vertices))
        path = self.path_to(vertex)
        shared[path] = self.depths[path]
        for child in np.delete(np.arange(len(shared)), path).tolist():
            shared[child] = shared[self.parents[child]]
        return self.depths + self.depths[vertex] - 2 * shared

    def moved(self, vertices: Floats) -> "Tree":
        return replace(self, vertices=vertices)

    def without(self, twigs: list[Twig]) -> "Tree":
        """They must not be all of the tree."""
        is_cut = np.zeros(len(self.branches), bool)
        is_cut[[twig.branch for twig in twigs]] = True
        return Tree.joining(self.vertices, self.edges[~is_cut[self.branch_of]])

    def split_at(self, edge: int, share: float) -> tuple[Floats, Indices, int]:
        """The vertices and edges, with a vertex at this place; and that vertex's number."""
        if share in (0, 1):
            return self.vertices, self.edges, int(self.edges[edge, int(share)])
        new = len(self.vertices)
        edges = np.vstack([self.edges, [new, edge + 1]])
        edges[edge, 1] = new
        return np.vstack([self.vertices, self.points(np.array([edge]), np.array([share]))]), edges, new

    def subdivided(self, pieces: Indices) -> "Tree":
        """With each edge cut into so many equal ones."""
        numbers = np.concatenate([[0], pieces.cumsum()])  # the new ones of the old vertices
        edge = np.repeat(np.arange(len(pieces)), pieces)
        children = np.arange(1, len(edge) + 1)
        parents = children - 1
        parents[numbers[:-1]] = numbers[self.edges[:, 0]]
        points = self.points(edge, (children - numbers[edge]) / pieces[edge])
        return Tree(np.vstack([self.vertices[:1], points]), np.column_stack([parents, children]))

    def contracted(self, is_short: np.ndarray) -> "Tree":
        """With these edges shrunk into their first vertices. If that is all of them, one of no length is left."""
        if is_short.all():
            return Tree.along(self.vertices[:1])
        kept = np.arange(len(self.vertices))
        for edge in np.flatnonzero(is_short).tolist():
            kept[edge + 1] = kept[self.parents[edge + 1]]
        return Tree.joining(self.vertices, kept[self.edges[~is_short]])
