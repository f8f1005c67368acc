"""A tree's skeleton: the spanning tree of some cluster centres, with its ends drawn out over the points."""

from dataclasses import dataclass

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit._solve.rates import Rate
from exactfit.clustering.heuristics.local import LocalSearch

from .. import _rates
from .tree import Tree
from .twigs import evidence_for, next_to_go

LEAST_ROWS_A_CENTER = 4  # on average, in a skeleton whose twigs are to be judged
_LEAST_MEMBERS = 3  # a centre with fewer serves strays
_MOST_WEIGHT = 0.01  # of the whole, that one point counts for in the effective size
_SPANNING = Rate("curves", 300_000, center=8000)
_JUDGING = Rate("curves", 200_000, twig=200_000, entry=2)  # besides two projections


@dataclass(frozen=True)
class Crowd:
    """Dense points through which skeletons are drawn, and what that may use."""

    points: Floats
    weights: Floats
    rng: np.random.Generator
    run: Run
    budget: Budget

    @property
    def effective_size(self) -> int:
        """Kish's number of equal rows that tell as much. A few heavy ones do not make the rest tell less."""
        weights = np.minimum(self.weights, _MOST_WEIGHT)
        return round(weights.sum() ** 2 / (weights @ weights))

    def skeleton(self, k: int, leaves: int | None = None) -> Tree:
        return self.pruned(self.spanning_skeleton(k), leaves)

    def spanning_skeleton(self, k: int) -> Tree:
        """Through k centres from a new random start, less those of strays."""
        centers = self.points
        if k < len(self.weights):
            local = LocalSearch(self.points, self.weights, k, self.rng, self.run, 1e-2)
            found = local.seed()
            self.budget.spend(local.work + _rates.SEEDING())
            members = np.bincount(found.labels, minlength=len(found.centers))
            centers = found.centers[members >= min(_LEAST_MEMBERS, max(np.median(members), 1))]
        self.budget.spend(_SPANNING(len(centers)) + _rates.projecting(self.points, len(centers)))
        return drawn_out(Tree.spanning(centers), self.points, self.weights)

    def pruned(self, tree: Tree, leaves: int | None) -> Tree:
        """Down to its prominent twigs, or else to so many leaves."""
        while tree.leaves > (leaves or 2):
            evidence = evidence_for(tree, self.points, self.weights, tree.project(self.points))
            projecting = _rates.projecting(self.points, len(tree.vertices))
            self.budget.spend(_JUDGING(len(evidence), self.points.size) + 2 * projecting)
            if not (twigs := next_to_go(evidence, leaves)):
                break
            tree = tree.without(twigs)
        return tree


def drawn_out(tree: Tree, points: Floats, weights: Floats) -> Tree:
    """A centre lies in the middle of its points, so each leaf goes on by twice the mean overhang of those beyond it."""
    feet = tree.project(points)
    at_a_vertex = np.flatnonzero((feet.share == 0) | (feet.share == 1))
    vertex = tree.edges[feet.edge[at_a_vertex], feet.share[at_a_vertex].astype(np.intp)]
    vertices = tree.vertices.copy()
    for tip in tree.tips.tolist():
        beyond = at_a_vertex[vertex == tip]
        edge = max(tip - 1, 0)
        if len(beyond) and tree.lengths[edge] > 0:
            direction = tree.vectors[edge] / tree.lengths[edge] * (1 if tip else -1)
            overhang = (points[beyond] - vertices[tip]) @ direction
            mean = weights[beyond] @ overhang / weights[beyond].sum()
            vertices[tip] += min(2 * mean, overhang.max()) * direction
    return tree.moved(vertices)
