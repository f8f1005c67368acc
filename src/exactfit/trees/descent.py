"""Local descent for a tree on one set of points: remesh, project, relax, and rewire."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.parallel import chunks
from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from ..curves import _rates as curve_rates
from ..curves.forks.search import TreeShape, shortened
from ..curves.forks.tree import Tree
from ..curves.heuristics.rounds import SHRINK, Rounds, pieces_of_edges
from ..kernels.segments import Feet
from . import _rates
from ._springs import Springs, gather

_STRIDE = 1.5  # any multiple of the step below 2 still lowers the loss
_MOMENTUM = 0.8  # a cap on Nesterov's weight, since the points' feet shift from step to step
_REWEIGHTS = 3  # in one step, which need not be exact since the next begins from it
_SETTLED = 3e-5  # two steps in a row that change the loss by less than this share end a relaxation
_COLLAPSED = 0.02  # of the mean edge
_OPENING = 0.1  # of the way along its two edges, a new fork is put: far enough not to count as collapsed
_CHUNK_ROWS = 1 << 14  # summed by one thread


class Fit(NamedTuple):
    loss: float
    tree: Tree
    feet: Feet


@dataclass
class Descent(Rounds[Fit]):
    points: Any  # dense or CSR
    weights: Floats
    shape: TreeShape
    run: Run
    budget: Budget
    opens_forks: bool = True  # whether a fork of four edges or more may part in two

    def at_length(self, length: float) -> "Descent":
        return replace(self, shape=replace(self.shape, length=length))

    def measure(self, tree: Tree) -> Fit:
        feet = tree.project(self.points, self.run.threads)
        self.budget.spend(curve_rates.projecting(self.points, len(tree.vertices)))
        return Fit(float((feet.squares * self.weights).sum()), tree, feet)

    def enter(self, tree: Tree, count: int) -> Fit:
        """A fit with about `count` vertices, from a tree of any length."""
        fit = self.measure(tree)
        for length in tree.length / SHRINK ** np.arange(1, 5):
            if length > self.shape.length and not self.stopped:
                fit = self.at_length(length).relax(fit, count, 3)
        return self.relax(fit, count, 8)

    def relax(self, fit: Fit, count: int, steps: int) -> Fit:
        """Remesh to about `count` vertices, and take up to so many steps with momentum. The result is short enough."""
        tree = settled = self._remeshed(fit, count)
        last_loss, tension = math.inf, 1e-2
        streak = stalls = 0
        for _ in range(steps if tree.length > 0 and self.shape.length > 0 else 0):
            present = self.measure(tree)
            vertices, tension = self._step(present, tension)
            if not np.isfinite(vertices).all():
                break
            streak = streak + 1 if present.loss <= last_loss else 0
            stalls = stalls + 1 if abs(last_loss - present.loss) <= _SETTLED * present.loss else 0
            last_loss = present.loss
            tree = tree.moved(vertices + min(streak / (streak + 3), _MOMENTUM) * (vertices - settled.vertices))
            settled = tree.moved(vertices)
            if stalls == 2 or self.stopped:
                break
        return self.measure(shortened(settled, self.shape.length))

    def _step(self, fit: Fit, tension: float) -> tuple[Floats, float]:
        tree = fit.tree
        force, mass = self._pull(fit)
        mass = (mass + 1e-3 / len(mass)) / _STRIDE  # a vertex with no points stays about where it is
        springs = Springs(tree.vertices + force / mass[:, None], mass, tree.parents)
        moved = springs.settle(tree.vertices, self.shape.length, tension, _REWEIGHTS)
        self.budget.spend(_rates.STEP(len(self.weights), self.points.size, springs.solves * tree.vertices.size))
        return moved

    def _pull(self, fit: Fit) -> tuple[Floats, Floats]:
        """Each vertex's share of the weighted residuals, and of the weights."""
        tree, (edge, share, _) = fit.tree, fit.feet
        if isinstance(self.points, np.ndarray):

            def of_chunk(rows: slice) -> tuple[Floats, Floats]:
                return gather(
                    self.points[rows], self.weights[rows], edge[rows], share[rows], tree.vertices, tree.parents
                )

            forces, masses = zip(*self.run.map(of_chunk, chunks(len(edge), _CHUNK_ROWS)), strict=True)
            return sum(forces[1:], forces[0]), sum(masses[1:], masses[0])
        from scipy import sparse

        entries = np.c_[1 - share, share].ravel(), tree.edges[edge].ravel(), 2 * np.arange(len(edge) + 1)
        shares = sparse.csr_array(entries, shape=(len(edge), len(tree.vertices)))
        weighted = shares.T.multiply(self.weights).tocsr()
        self.budget.spend(curve_rates.SPARSE_SUMS(self.points.size + tree.vertices.size))
        return (weighted @ self.points).toarray() - (weighted @ shares) @ tree.vertices, weighted.sum(axis=1)

    def _remeshed(self, fit: Fit, count: int) -> Tree:
        """Cut the long, well-populated edges until there are about `count`, drop collapsed ones, and open the forks."""
        tree = fit.tree
        self.budget.spend(_rates.RESHAPE(max(count, len(tree.vertices))))
        if not tree.length > 0:
            return tree
        masses = np.bincount(fit.feet.edge, self.weights, len(tree.edges))
        tree = tree.subdivided(pieces_of_edges(tree.lengths, masses, count))
        is_collapsed = tree.lengths < _COLLAPSED * tree.lengths.mean()
        if is_collapsed.any():
            tree = tree.contracted(is_collapsed)
        return _with_three_edges_a_fork(tree) if self.opens_forks else tree

    def rejoined(self, fit: Fit) -> Fit | None:
        """The shortest tree on the same vertices, if it is clearly shorter and has no more leaves than allowed."""
        tree, size = fit.tree, len(fit.tree.vertices)
        self.budget.spend(_rates.RESHAPE(3 * size) + curve_rates.DISTANCES(size**2, size * tree.vertices.size))
        spanning = Tree.spanning(tree.vertices)
        is_better = spanning.leaves <= self.shape.leaves and spanning.length < (1 - 1e-3) * tree.length
        return self.measure(spanning) if is_better else None


def _with_three_edges_a_fork(tree: Tree) -> Tree:
    """Of four edges or more, two meet at less than 120 degrees. A fork of their own makes them shorter."""
    while tree.degrees.max() > 3:
        fork = int(tree.degrees.argmax())
        edge, side = np.nonzero(tree.edges == fork)
        outward = tree.vertices[tree.edges[edge, 1 - side]] - tree.vertices[fork]
        units = outward / (tree.lengths[edge, None] + 1e-300)
        cosines = np.einsum("ik,jk->ij", units, units) - 3 * np.eye(len(edge))
        pair = list(divmod(int(cosines.argmax()), len(edge)))
        edges = np.vstack([tree.edges, [fork, len(tree.vertices)]])
        edges[edge[pair], side[pair]] = len(tree.vertices)
        opening = _OPENING * tree.lengths[edge[pair]].min() * units[pair].sum(axis=0)
        tree = Tree.joining(np.vstack([tree.vertices, tree.vertices[fork] + opening]), edges)
    return tree
