"""Local search on one set of weighted points: descent, and the moves that lead from one local optimum to another.

Each move overshoots k centres or replaces some, merges back down by Ward's rule, and descends. Work is counted in
nominal seconds, never timed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core.run import Run
from ..._core.types import Floats, Indices
from ...kernels import nearest_center
from .. import _moments
from ._hartigan import Descent, merged
from ._sparse import SparseDescent

_MAX_PASSES = 2000


class Solution(NamedTuple):
    loss: float
    labels: Indices
    centers: Floats
    mass: Floats
    errors: Floats  # each point's weighted squared distance


class LocalSearch:
    """One thread's view of the points, dense or CSR, with its own random stream and count of work."""

    def __init__(self, points: Any, weights: Floats, k: int, rng: np.random.Generator, run: Run,
                 precision: float, limit: float = math.inf) -> None:
        self.points, self.weights, self.k, self.rng, self.run = points, weights, k, rng, run
        self.precision = precision  # a descent ends when a pass gains less than this share of the loss
        self.limit = limit  # or when it has done this much work
        self.dense = isinstance(points, np.ndarray)
        self.width = points.size / len(weights)
        self.work, self.passes = 0.0, 0

    def seed(self) -> Solution:
        """Draw 2k points in growing batches, by squared distance to those drawn so far, and merge their clusters.

        A run that has stopped draws all that it lacks of k at once.
        """
        centers = self._rows(self._draw(self.weights, 1))
        labels, distances = self.assign(centers)
        count, wanted = 1, min(2 * self.k + 2, len(self.weights))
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
        self.work += 3e-5 + 1e-9 * self.k**2 * (10 + partners.shape[1])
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
        errors = _moments.distances(self.points, centers, labels)
        errors *= self.weights
        self._charge(len(labels), 1, 3)
        return Solution(float(errors.sum()), labels, centers, mass, errors)

    def assign(self, centers: Floats) -> tuple[Indices, Floats]:
        self._charge(len(self.weights), len(centers) / 4 + 1, 2)
        return nearest_center(self.points, centers, n_jobs=self.run.threads)

    def _shrink(self, labels: Indices, count: int) -> Solution:
        if count > self.k:
            mass, centers = self._means(labels, count)
            if centers.shape[1] > 16 * count:  # merging needs only the distances between centres
                self.run.hold_blas()
                values, vectors = np.linalg.eigh(centers @ centers.T)
                centers = vectors * np.sqrt(np.maximum(values, 0))
            self.work += 2 * count * count * (1e-9 + 6e-11 * centers.shape[1])
            labels = merged(centers, mass, self.k, self.run.stop)[labels]
        start = self.evaluate(labels)
        if self.run.stopped:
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
        descent.run(least_gain, passes, self.limit / self._row_work(count, 12 + count / 4))
        self._charge(descent.visits, count, 12 + count / 4)
        self.passes = descent.passes
        self._charge(descent.moves, 6, 20)
        self.work += 1e-9 * descent.passes * (len(labels) + centers.size * self.dense)

    def _means(self, labels: Indices, count: int) -> tuple[Floats, Floats]:
        self._charge(len(labels), 4, 2)
        self.work += 2e-9 * count * self.points.shape[1]
        return _moments.means(self.points, self.weights, labels, count)

    def _charge(self, rows: int, centers: float, nanoseconds: float) -> None:
        """Count the work of comparing `rows` points with so many centres, at a fixed cost a row."""
        self.work += 8e-6 + rows * self._row_work(centers, nanoseconds)

    def _row_work(self, centers: float, nanoseconds: float) -> float:
        return 1e-9 * (nanoseconds + centers * self.width * (0.06 if self.dense else 0.4))

    def _draw(self, shares: Floats, count: int) -> Indices:
        totals = shares.cumsum()
        self.work += 1e-5 + 1e-9 * len(shares)
        return np.minimum(totals.searchsorted(totals[-1] * self.rng.random(count), "right"), len(shares) - 1)

    def _rows(self, index: Indices) -> Floats:
        return self.points[index] if self.dense else self.points[index].toarray()
