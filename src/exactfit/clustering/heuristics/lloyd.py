"""Lloyd's algorithm within a budget, for when rows times centres is too large for breeding.

The centres are seeded on a small sample, or in high dimension by a hierarchy. Samples then grow, so that early steps
are cheap and the last see as many rows as the budget allows. Steps overshoot the means, which about halves their
number. Rows of float32 or of a narrow type stay as they are.
"""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import moments
from exactfit._core.narrow import float_type, is_narrow, widened
from exactfit._core.parallel import chunks
from exactfit._core.results import Status
from exactfit._core.rows import thinned
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit.kernels import nearest_center

from . import hierarchy
from ._hartigan import merged
from .local import LocalSearch

BREEDING_PASSES = 40  # of Hartigan's method, for the least breeding that is worth having
PASS_ROWS = 1 << 20  # that are assigned at a time; on a narrow table, their labels and distances rival its own size
_LAST_STEPS = 3  # that the last and largest sample must leave room for
_STRETCH = 1.8  # of a step towards the means; at 2 it would no longer lower the loss
_SETTLED = 2e-5  # a step that gains less than this share of the loss is the last
_SEED_ROWS = 6, 150  # the least and the most, for each centre
_SEED_ROWS_A_COLUMN = 4  # for each centre; in few columns, work on more rows is better spent on steps
_CHEAP_SEED_ROWS = 6000  # so many cost a few milliseconds, and show clusters of a thousandth of the rows
_LEAST_START = 0.4  # passes' worth of work that a hierarchy gets however short the budget, for usable centres
_LARGE_NARROW = 1 << 25  # values of a narrow table; from here on its float64 copies would take a gigabyte


class Assignment(NamedTuple):
    centers: Floats
    labels: Indices  # of each point's nearest centre
    loss: float


def suits(points: Any, k: int, effort: float, run: Run) -> bool:
    n, m = points.shape
    needed = BREEDING_PASSES * n * rates.VISIT(1, k, k * m)
    return (
        isinstance(points, np.ndarray)
        and m > 1
        and n > max(2 * k, 1000)
        and (needed > min(effort, run.remaining * run.threads) or _is_large_and_narrow(points))
    )


def row_work(m: int, k: int) -> float:
    """Of one row in one step."""
    return rates.ASSIGN(1, m, m * k) + rates.MEANS(1, m, 0) - rates.ASSIGN(0, 0, 0) - rates.MEANS(0, 0, 0)


def _is_large_and_narrow(points: Any) -> bool:
    return is_narrow(points) and points.size > _LARGE_NARROW


def _pooled(pieces: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The clusters' masses and means, from those in each piece of the rows."""
    if len(pieces) == 1:
        return pieces[0]
    mass = np.sum([own for own, _ in pieces], axis=0)
    return mass, np.sum([(own / np.where(mass > 0, mass, 1))[:, None] * means for own, means in pieces], axis=0)


class Lloyd:
    """`work` is in nominal seconds. Under a time limit, their pace is read from the clock.

    After `fit`, `limit` says which limit cut it short, or is "stalled" if it settled.
    """

    def __init__(self, points: Any, weights: Floats, k: int, rng: np.random.Generator, run: Run, effort: float) -> None:
        self.points, self.weights, self.k, self.rng, self.run = points, weights, k, rng, run
        self._per_row = row_work(points.shape[1], k)
        self.work = 0.0
        self.limit = Status.STALLED
        self._effort = effort
        self._pace = 1.0  # seconds on the clock for each nominal one
        self._settled = False  # whether the last descent ended by itself

    def fit(self, centers: Floats | None = None) -> Assignment:
        n, k = len(self.weights), self.k
        # A sample is a copy, which for a narrow table may take a third of a byte for each of its values.
        most = max(n // (3 * self.points.itemsize), 4 * k) if _is_large_and_narrow(self.points) else n
        enough = min(max(_SEED_ROWS_A_COLUMN * self.points.shape[1] * k, _CHEAP_SEED_ROWS), _SEED_ROWS[1] * k, most)
        size = int(min(max(self._rows_left() / 12, _SEED_ROWS[0] * k), enough))
        if centers is None and hierarchy.suits(self.points, self.weights, k, self._rows_left() / n, self.rng):
            centers, size = self._from_hierarchy(most)
        elif centers is None:
            size = min(size, max(most // 8, _SEED_ROWS[0] * k)) if most < n else size  # it is copied as float64
            centers = self._seeded(*self._sample(size))
        while size < most and (left := self._rows_left()) > 2.5 * size:
            last = left < 3 * size * (_LAST_STEPS + 3)
            size = int(min(max(left / _LAST_STEPS, size) if last else 3 * size, most))
            if 1.3 * size > n:
                break
            last |= size == most and left < _LAST_STEPS * n
            centers = self._descended(*self._sample(size), centers, 1000 if last else int(min(left / size / 6, 30)))
        centers = self._descended(self.points, self.weights, centers, 1000)
        if not self._settled:
            lacks_time = self.run.stopped or self.run.remaining / self._pace < self._effort - self.work
            self.limit = Status.TIME_LIMIT if lacks_time else Status.WORK_LIMIT
        return self._with_far_rows_apart(centers)

    def _rows_left(self) -> float:
        """How many rows can still be assigned, beyond the last pass over all."""
        seconds = min(self._effort - self.work, self.run.remaining / self._pace)
        return 0.0 if self.run.stopped else seconds / self._per_row - len(self.weights)

    def _sample(self, size: int) -> tuple[Any, Floats]:
        """One row from each of `size` stretches of the table, with chances that follow the weights."""
        if size >= len(self.weights):
            return self.points, self.weights
        places = (np.arange(size) + self.rng.random(size)) / size
        if self.weights[0] == self.weights[-1] and (self.weights == self.weights[0]).all():
            rows = (places * len(self.weights)).astype(np.intp)
        else:
            rows = (totals := self.weights.cumsum()).searchsorted(places * totals[-1], "right")
        return self.points.take(rows, axis=0, mode="clip"), np.full(size, 1 / size)

    def _from_hierarchy(self, most: int) -> tuple[Floats, int]:
        """The centres, and how many rows they saw. It takes all the work left, unless that allows steps after it."""
        (n, m), left = self.points.shape, self._rows_left()
        rows = max(left if left < 2 * n else left / 3, _LEAST_START * n)
        plan = hierarchy.planned(most, m, self.k, rows * self._per_row)
        if np.ptp(self.weights):  # draws by weight would repeat heavy rows, and so waste centres
            counted = np.flatnonzero(self.weights)
            drawn, weights = thinned(self.weights[counted], plan.rows, self.rng)
            points = self.points[counted[drawn]]
        else:
            points, weights = self._sample(n if 1.2 * plan.rows > n else plan.rows)  # a copy has its cost too
        self.work += plan.work
        run = (
            self.run.part(min(rows * self._per_row / max(self.run.remaining, 1e-9), 1)) if self.run.timed else self.run
        )
        return hierarchy.first_centers(points, weights, self.k, plan.passes, self.rng, run), len(weights)

    def _seeded(self, points: Any, weights: Floats) -> Floats:
        k, m = self.k, points.shape[1]
        search = LocalSearch(widened(points).astype(np.float64, copy=False), weights, k, self.rng, self.run, 1.0, 0.0)
        room = (self._rows_left() * self._per_row / 5 / rates.MERGE(1, m)) ** 0.5 if self._rows_left() > 0 else 0.0
        centers = search.seed(int(min(room, 3 * k)) if room > 1.2 * k else k).centers
        self.work += search.work
        return centers

    def _assigned(self, points: Any, weights: Floats, centers: Floats) -> tuple[Indices, Floats]:
        """Each row's nearest centre, and its error: its weight times its squared distance."""
        labels, squares = nearest_center(points, centers, n_jobs=self.run.threads)
        return labels, np.multiply(squares, weights, out=squares)

    def _descended(self, points: Any, weights: Floats, centers: Floats, steps: int) -> Floats:
        before, size = math.inf, len(weights)
        self._settled = False
        for step in range(steps):
            if (left := self._rows_left()) < size:
                break
            started = time.perf_counter()
            mass, means, loss, errors = self._step(points, weights, centers)
            empty = np.flatnonzero(mass == 0)
            self._settled = before - loss <= _SETTLED * loss
            done = self._settled or step == steps - 1 or left < 2 * size
            centers = means if done else centers + _STRETCH * (means - centers)
            before = loss
            if len(empty):
                centers[empty] = widened(points[np.argpartition(errors, -len(empty))[-len(empty) :]])
            self.work += (cost := size * self._per_row + rates.MEANS(0, 0, centers.size))
            if self.run.timed:
                self._pace = (time.perf_counter() - started) / cost
            self.run.report(note=f"loss {loss:.6g}")
            if done:
                break
        return centers

    def _step(self, points: Any, weights: Floats, centers: Floats) -> tuple[Floats, Floats, float, Floats]:
        """The clusters' masses and means, the loss before the step, and the errors of the first rows."""
        centers, loss = centers.astype(float_type(points.dtype), copy=False), 0.0
        so_far: list[tuple[Floats, Floats]] = []
        for part in reversed(chunks(len(weights), max(PASS_ROWS, self.k))):
            labels, errors = self._assigned(points[part], weights[part], centers)
            so_far = [_pooled(so_far + self._means(points[part], weights[part], labels))]
            loss += float(errors.sum())
        return *so_far[0], loss, errors

    def _means(self, points: Any, weights: Floats, labels: Indices) -> list[tuple[Floats, Floats]]:
        """The masses and means of pieces that do not depend on the number of threads."""
        parts = chunks(len(labels), max(len(labels) // 16 + 1, 32 * self.k, (1 << 20) // points.shape[1]))
        return self.run.map(lambda part: moments.means(points[part], weights[part], labels[part], self.k), parts)

    def _with_far_rows_apart(self, centers: Floats) -> Assignment:
        """The samples may have missed rows that cost more than a whole cluster. Ward's rule makes room for them."""
        assignment, far = self._last_pass(centers.astype(float_type(self.points.dtype), copy=False))
        if not len(far):
            return assignment
        labels = assignment.labels
        labels[far] = self.k + np.arange(len(far))
        mass, means = moments.means(self.points, self.weights, labels, self.k + len(far))
        owners = merged(means.copy(), mass.copy(), self.k, self.run.stop)
        mass, centers = moments.means(means, mass, owners, self.k)
        return self._last_pass(centers[mass > 0])[0]

    def _last_pass(self, centers: Floats) -> tuple[Assignment, Indices]:
        """With the worst of the rows that each cost several times what a usual cluster does."""
        n = len(self.weights)
        labels, loss, far, far_errors = np.empty(n, np.intp), 0.0, [], []
        for part in chunks(n, PASS_ROWS):
            labels[part], errors = self._assigned(self.points[part], self.weights[part], centers)
            loss += float(errors.sum())
            usual = n * float(np.quantile(errors[:: len(errors) // 1000 + 1], 0.9)) / self.k
            rows = np.flatnonzero(errors > 4 * usual)
            far.append(part.start + rows)
            far_errors.append(errors[rows])
        self.work += n * self._per_row
        worst = np.argsort(-np.concatenate(far_errors))[: self.k // 2 + 8]
        return Assignment(centers.astype(np.float64, copy=False), labels, loss), np.concatenate(far)[worst]
