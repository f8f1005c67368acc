"""A tree's skeleton: the spanning tree of some cluster centres, with its ends drawn out over the points."""

from dataclasses import dataclass, replace

import numpy as np

from exactfit._core.rows import thinned
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit._solve.rates import Rate
from exactfit.clustering.heuristics.local import LocalSearch, Solution

from .. import _rates
from .tree import Tree
from .twigs import Evidence, evidence_for, next_to_go

LEAST_ROWS_A_CENTER = 4  # on average, in a skeleton whose twigs are to be judged
_LEAST_MEMBERS = 3  # a centre with fewer serves strays
_MOST_WEIGHT = 0.01  # of the whole, that one point counts for in the effective size
_WIDE, _LIGHT = 4.0, 0.2  # times the usual radius and mass of a cluster
_STRAND = 0.85  # of its variance, that a strand has along one axis
_STRATA = 40  # clusters that share a thinned sample evenly; a thin branch gets one or two of its own
_SPANNING = Rate("curves", 300_000, center=8000)
_JUDGING = Rate("curves", 300_000, twig=60_000, entry=2)  # besides two projections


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
            found = self._clusters(k)
            centers = found.centers[~self._serve_strays(found)]
        self.budget.spend(_SPANNING(len(centers)) + _rates.projecting(self.points, len(centers)))
        return drawn_out(Tree.spanning(centers), self.points, self.weights)

    def thinned(self, size: int) -> "Crowd":
        """Itself, or about `size` of its points. Sparse places keep more of theirs, so a thin branch stays in sight."""
        if len(self.weights) <= 1.5 * size:
            return self
        found = self._clusters(_STRATA)
        masses = found.mass[found.labels]
        shares = self.weights / masses
        rows, drawn = thinned(shares / shares.sum(), size, self.rng)
        weights = drawn * masses[rows]
        return replace(self, points=self.points[rows], weights=weights / weights.sum())

    def _serve_strays(self, found: Solution) -> np.ndarray:
        """Which clusters have hardly a member, or are light and far wider than most, without being a strand."""
        members = np.bincount(found.labels, minlength=len(found.centers))
        are_stray = members < min(_LEAST_MEMBERS, max(np.median(members), 1))
        variances = np.bincount(found.labels, found.errors, len(members)) / (found.mass + 1e-300)
        is_wide = variances > _WIDE**2 * np.median(variances[found.labels])
        for label in np.flatnonzero(is_wide & (found.mass * len(members) < _LIGHT) & ~are_stray):
            own = np.linalg.svd(self.points[found.labels == label] - found.centers[label], compute_uv=False) ** 2
            are_stray[label] = own[0] < _STRAND * own.sum()
        return are_stray

    def _clusters(self, k: int) -> Solution:
        local = LocalSearch(self.points, self.weights, k, self.rng, self.run, 1e-2)
        found = local.seed()
        self.budget.spend(local.work + _rates.SEEDING())
        return found

    def evidence(self, tree: Tree) -> list[Evidence]:
        projecting = _rates.projecting(self.points, len(tree.vertices))
        self.budget.spend(_JUDGING(tree.leaves, self.points.size) + 2 * projecting)
        return evidence_for(tree, self.points, self.weights)

    def pruned(self, tree: Tree, leaves: int | None) -> Tree:
        """Down to its prominent twigs, or else to so many leaves."""
        while tree.leaves > (leaves or 2):
            if not (twigs := next_to_go(self.evidence(tree), leaves)):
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
