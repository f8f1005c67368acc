"""Local search on one set of weighted points: descent, and the moves that lead from one local optimum to another.

Each move overshoots k centres or replaces some, merges back down by Ward's rule, and descends. Work is counted in
nominal seconds, never timed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import moments
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit.kernels import nearest_center

from .._search import KMeansSearch
from ._hartigan import Descent, merged
from ._sparse import SparseDescent

PRECISION = 2e-5  # ranks local optima, at a fraction of the cost of settling them
FINAL_PRECISION = 1e-8  # well within the default tolerance
_MAX_PASSES = 2000  # only guards against cycles from rounding


class Solution(NamedTuple):
    loss: float
    labels: Indices
    centers: Floats
    mass: Floats
    errors: Floats  # each point's weighted squared distance


class LocalSearch:
    """One thread's view of the points, dense or CSR, with its own random stream and count of work."""

    def __init__(
        self,
        points: Any,
        weights: Floats,
        k: int,
        rng: np.random.Generator,
        run: Run,
        precision: float,
        limit: float = math.inf,
    ) -> None:
        self.points, self.weights, self.k, self.rng, self.run = points, weights, k, rng, run
        self.precision = precision  # a descent ends when a pass gains less than this share of the loss
        self.limit = limit  # or when it has done this much work
        self.dense = isinstance(points, np.ndarray)
        self.entries = points.size * (1 if self.dense else rates.SPARSE_ENTRY)
        self.width = self.entries / len(weights)
        self.work, self.passes = 0.0, 0

    def seed(self, wanted: int | None = None) -> Solution:
        """Draw 2k points, or `wanted`, in growing batches, by squared distance to those so far, and merge them.

        A run that has stopped draws all that it lacks of k at once.
        """
        centers = self._rows(self._draw(self.weights, 1))
        labels, distances = self.assign(centers)
        count, wanted = 1, min(wanted or 2 * self.k + 2, len(self.weights))
        while count < wanted and distances.any():
            batch = self.k - count if self.run.stopped else min(1 + count // 2, wanted - count)
            if batch <= 0:
                break
            drawn = np.unique(self._draw(self.weights * distances, batch))
            index, new = self.assign(self._rows(drawn))
            np.copyto(labels, index + count, where=new < distances)
            np.minimum(distances, new, out=distances)
            count += len(drawn)
        return self._shrink(labels, count)

    def breathe(self, solution: Solution, count: int) -> Solution:
        """Split clusters towards `count` badly served points, settle, and merge as many pairs."""
        drawn = np.unique(self._draw(solution.errors, count))
        own = solution.centers[solution.labels[drawn]]
        reach = self.rng.choice([0.05, 1.0], (len(drawn), 1))
        centers = np.vstack([solution.centers, own + reach * (self._rows(drawn) - own)])
        labels = self.assign(centers)[0]
        self._hartigan(labels, len(centers), 1e-3 * solution.loss / self.k, 4)
        return self._shrink(labels, len(centers))

    def swap(self, solution: Solution) -> Solution:
        """Move a random centre to a badly served point."""
        centers = solution.centers.copy()
        centers[self.rng.integers(self.k)] = self._rows(self._draw(solution.errors, 1))[0]
        return self.from_centers(centers)

    def cross(self, first: Solution, second: Solution) -> Solution:
        """Pool two solutions' centres, and merge them back down to k."""
        return self._shrink(self.assign(np.vstack([first.centers, second.centers]))[0], 2 * self.k)

    def graft(self, first: Solution, second: Solution) -> Solution:
        """Near one point take the second solution's centres, and elsewhere the first's."""
        point = self._rows(self._draw(first.errors, 1))
        count, extra = self.rng.integers(1, max(self.k // 2, 2)), self.rng.integers(2)
        own, other = (s.centers[((s.centers - point) ** 2).sum(axis=1).argsort()] for s in (first, second))
        return self._shrink(self.assign(np.vstack([own[count:], other[: count + extra]]))[0], self.k + int(extra))

    def mix(self, first: Solution, second: Solution) -> Solution:
        """Match the two solutions' centres, and take one of each pair at random."""
        from scipy.optimize import linear_sum_assignment
        from scipy.spatial.distance import cdist

        partners = second.centers[linear_sum_assignment(cdist(first.centers, second.centers))[1]]
        self.work += rates.MATCH(self.k**2, self.k * partners.size)
        return self.from_centers(np.where(self.rng.random((self.k, 1)) < 0.5, first.centers, partners))

    def scatter(self) -> Solution:
        """Start from k random points: a poor start, but an unbiased one."""
        return self.from_centers(self._rows(self._draw(self.weights, self.k)))

    def from_centers(self, centers: Floats) -> Solution:
        labels, distances = self.assign(centers)
        return self.evaluate(self.settled(labels, float(np.einsum("i,i->", self.weights, distances))))

    def settled(self, labels: Indices, loss: float) -> Indices:
        """Change these labels, of about this loss, into the local optimum that they lead to."""
        self._hartigan(labels, self.k, self.precision * loss / self.k, _MAX_PASSES)
        return labels

    def evaluate(self, labels: Indices) -> Solution:
        mass, centers = self._means(labels, self.k)
        errors = moments.distances(self.points, centers, labels)
        errors *= self.weights
        self.work += rates.EVALUATE(len(labels), self.entries)
        return Solution(float(errors.sum()), labels, centers, mass, errors)

    def assign(self, centers: Floats) -> tuple[Indices, Floats]:
        self.work += rates.ASSIGN(len(self.weights), self.entries, self.entries * len(centers))
        return nearest_center(self.points, centers, n_jobs=self.run.threads)

    def _shrink(self, labels: Indices, count: int) -> Solution:
        if count > self.k:
            mass, centers = self._means(labels, count)
            if centers.shape[1] > 16 * count:  # merging needs only the distances between centres
                self.run.hold_blas()
                values, vectors = np.linalg.eigh(centers @ centers.T)
                centers = vectors * np.sqrt(np.maximum(values, 0))
            self.work += rates.MERGE(count * count, count * centers.size)
            labels = merged(centers, mass, self.k, self.run.stop)[labels]
        start = self.evaluate(labels)
        if self.run.stopped or not self.limit:
            return start
        self._hartigan(labels, self.k, self.precision * start.loss / self.k, _MAX_PASSES, start)
        return self.evaluate(labels)

    def _hartigan(
        self, labels: Indices, count: int, least_gain: float, passes: int, start: Solution | None = None
    ) -> None:
        if self.run.stopped:
            return
        mass, centers = self._means(labels, count) if start is None else (start.mass, start.centers)
        descent = (Descent if self.dense else SparseDescent)(
            self.points, self.weights, labels, centers, mass, self.run.stop
        )
        visit = rates.VISIT(1, count, count * self.width)
        descent.run(least_gain, passes, self.limit / visit)
        self.passes = descent.passes
        self.work += visit * descent.visits + rates.DESCENT(
            descent.moves, descent.moves * self.width, descent.passes * (len(labels) + centers.size * self.dense)
        )

    def _means(self, labels: Indices, count: int) -> tuple[Floats, Floats]:
        self.work += rates.MEANS(len(labels), self.entries, count * self.points.shape[1])
        return moments.means(self.points, self.weights, labels, count)

    def _draw(self, shares: Floats, count: int) -> Indices:
        totals = shares.cumsum()
        self.work += rates.DRAW(len(shares))
        return np.minimum(totals.searchsorted(totals[-1] * self.rng.random(count), "right"), len(shares) - 1)

    def _rows(self, index: Indices) -> Floats:
        return self.points[index] if self.dense else self.points[index].toarray()


def on_all_points(search: KMeansSearch, run: Run, limit: float = math.inf) -> LocalSearch:
    return LocalSearch(search.points, search.weights, search.k, search.rng, run, FINAL_PRECISION, limit)


def polish(
    search: KMeansSearch, run: Run, labels: Indices, loss: float | None = None, limit: float = math.inf
) -> float:
    """Offer the local optimum that these labels lead to, or what `limit` work makes of them; return the work.

    `loss` is roughly theirs; by default, the search's.
    """
    local = on_all_points(search, run, limit)
    search.offer(local.settled(labels.copy(), search.loss if loss is None else loss))
    return local.work + rates.EVALUATE(len(labels), local.entries) + rates.MEANS(len(labels), local.entries, 0)
