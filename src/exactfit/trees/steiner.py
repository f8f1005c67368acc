"""The exact search for few points, by branch and bound over Steiner topologies (Smith, Algorithmica 1992).

The part of any tree that joins the points' feet is a *full topology*, in which every foot is a leaf and every other
vertex has three edges, though some edges may have no length. For one topology the problem is convex. Give each point a
vector v_i, with sum v_i = 0, and let u_e be their sum over the points beyond the edge e. Summing by parts and using
Cauchy-Schwarz twice,

    sum v_i . x_i <= L max |u_e| + sqrt(loss * sum |v_i|^2 / w_i),

whether or not v is any good. At the optimum v_i = w_i (x_i - y_i). Leaving out a point never lengthens a tree, so a
topology of the first few points bounds all that are made from it by hanging further points on its edges.

The bound holds for any number of leaves. So it closes the gap only if the best tree needs no more than are allowed.
"""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Floats, Indices
from .._solve.engine import Engine
from .._solve.ledger import Bound
from ..curves.forks.search import TreeSearch
from ..curves.forks.tree import Tree
from . import _rates
from ._springs import Springs

_MOST_POINTS = 16  # a default budget seldom settles more than about ten
_REWEIGHTS = 40  # between looks at the bound
_LOOKS, _LAST_LOOKS = 3, 50  # a partial topology need only be ranked; a whole one must be solved
_COLLAPSED = 1e-5  # of the length: an edge that is on its way to none


class _Node(NamedTuple):
    bound: float
    number: int  # breaks ties
    tree: Tree
    point_at: Indices  # for each vertex, the point whose foot it is, or -1


class SteinerTopologies(Engine):
    """The open topology with the least bound is expanded first, so that bound is the search's."""

    name = "Steiner topologies"
    search: TreeSearch

    def __init__(self, search: TreeSearch) -> None:
        super().__init__(search)
        self._order = _farthest_first(search.points, search.weights)
        self._numbers = itertools.count()
        self._open = [_Node(0.0, next(self._numbers), Tree.along(search.points[self._order[:2]]), self._order[:2])]
        self._closed = math.inf  # the least bound of the topologies that need no more work
        self._work = 0.0

    @classmethod
    def suits(cls, search: TreeSearch) -> bool:
        return search.dense and 3 <= search.size <= _MOST_POINTS and search.shape.length > 0

    def forecast(self) -> float:
        return 0.0 if self._open and self._open[0].bound < self._closed else math.inf

    def step(self, run: Run, work: float) -> float:
        self._work = 0.0
        while self._work < work and self.forecast() == 0 and not (run.stopped or self.search.done):
            self._expand(heapq.heappop(self._open))
            least = min(self._open[0].bound if self._open else math.inf, self._closed)
            self.search.prove(Bound(least, self.name))
        return self._work

    def _expand(self, node: _Node) -> None:
        search, placed = self.search, node.tree.leaves
        is_whole = placed + 1 == search.size
        for edge in range(len(node.tree.edges)):
            tree, point_at = _hung(node, edge, self._order[placed], search.points)
            bound, tree = self._solved(tree, point_at, _LAST_LOOKS if is_whole else _LOOKS)
            bound = max(bound, node.bound)
            if is_whole and bound < search.loss:
                search.offer_tree(tree.contracted(tree.lengths < _COLLAPSED * search.shape.length))
            if is_whole or bound >= search.needed:
                self._closed = min(self._closed, bound)
            else:
                heapq.heappush(self._open, _Node(bound, next(self._numbers), tree, point_at))

    def _solved(self, tree: Tree, point_at: Indices, looks: int) -> tuple[float, Tree]:
        """A topology's bound, and nearly its best tree."""
        search = self.search
        targets = search.points[point_at]
        mass = np.where(point_at >= 0, search.weights[point_at], 0.0)
        springs = Springs(targets, mass, tree.parents)
        vertices, tension, bound = tree.vertices, 1e-2, 0.0
        for _ in range(looks):
            vertices, tension = springs.settle(vertices, search.shape.length, tension, _REWEIGHTS)
            bound = max(bound, topology_bound(targets, mass, tree.parents, vertices, search.shape.length))
            loss = float(mass @ ((targets - vertices) ** 2).sum(axis=1))
            self._work += _rates.TOPOLOGY(0, 0)
            if bound >= min(search.loss, loss * (1 - search.tol / 2)) or loss <= search.floor:
                break
        self._work += _rates.TOPOLOGY(springs.solves * len(vertices), springs.solves * vertices.size)
        return bound, tree.moved(vertices) if np.isfinite(vertices).all() else tree


def topology_bound(targets: Floats, mass: Floats, parents: Indices, vertices: Floats, length: float) -> float:
    """The inequality above, for the vectors that these vertices suggest. The root takes minus the sum of the others.

    Rounding leaves each vertex's vectors out of balance by some ulps. A best tree lies in the targets' convex hull, so
    that costs no more than those ulps times the greatest target.
    """
    vectors = mass[:, None] * (targets - vertices)
    beyond = vectors.copy()
    for child in range(len(parents) - 1, 1, -1):
        beyond[parents[child]] += beyond[child]
    vectors[0] = -beyond[1]
    norms = np.linalg.norm(vectors, axis=1)
    rounding = (len(parents) + 4) * (targets.shape[1] + 4) * EPS
    size = float(norms.sum() * np.linalg.norm(targets, axis=1).max())
    pull = length * float(np.linalg.norm(beyond[1:], axis=1).max())
    excess = float((vectors * targets).sum()) - pull * (1 + rounding) - 2 * rounding * size
    energy = float((norms[mass > 0] ** 2 / mass[mass > 0]).sum())
    return excess * excess / energy * (1 - rounding) if excess > 0 and 1e-280 < energy < math.inf else 0.0


def _hung(node: _Node, edge: int, point: int, points: Floats) -> tuple[Tree, Indices]:
    """The topology with this point hung on this edge, and the point at each of its vertices.

    Its fork and its leaf go just before the edge's own end, which keeps the order depth first. Every vertex starts a
    little way from where it was, since an edge of no length opens only slowly.
    """
    old, end = node.tree, edge + 1
    parents = np.where(old.parents >= end, old.parents + 2, old.parents)
    parents = np.insert(parents, end, [parents[end], end])
    parents[end + 2] = end
    point_at = np.insert(node.point_at, end, [-1, point])
    fork = (old.vertices[old.edges[edge]].sum(axis=0) + points[point]) / 3
    vertices = np.insert(old.vertices, end, [fork, points[point]], axis=0)
    loosened = vertices + 0.05 * (vertices[parents] - vertices)
    loosened[point_at >= 0] = points[point_at[point_at >= 0]]
    return Tree(loosened, np.column_stack([parents[1:], np.arange(1, len(parents))])), point_at


def _farthest_first(points: Floats, weights: Floats) -> Indices:
    """So that the first few points already bound much."""
    order: list[int] = []
    squares = ((points - weights @ points) ** 2).sum(axis=1)
    for _ in weights:
        gains = weights * squares
        gains[order] = -1
        order.append(int(gains.argmax()))
        to_the_last = ((points - points[order[-1]]) ** 2).sum(axis=1)
        squares = np.minimum(squares, to_the_last) if len(order) > 1 else to_the_last
    return np.array(order)
