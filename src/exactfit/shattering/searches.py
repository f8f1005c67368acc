"""Searches over thresholds and over subsets. Each reports the best that it found, which is a lower bound."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._core.results import Result, Status, public
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Matrix, Seed
from ._frame import WORK_PER_SECOND, Frame, check_thresholds, frame_of, margins_of, tally

_EFFORT = 10  # nominal seconds on one thread, for a call without a time limit
_CALL_WORK = WORK_PER_SECOND // 10_000  # what a count costs before it starts
_LEVELS, _ZOOMS = 9, 5  # each zoom makes the grid of common thresholds four times finer, down to 0.001 of their range
# More of either finds more patterns now and then, but a small search that cannot succeed takes that much longer.
_MOVES_PER_POINT, _RESTARTS = 60, 3
_MAX_CANDIDATES = 1000  # factoring the rows takes their number cubed, and cannot be cut short


@public("exactfit.shattering")
@dataclass(frozen=True, repr=False, eq=False)
class ShatterCoefficient(Result):
    """A lower bound on the shatter coefficient, the most patterns that any thresholds give.

    Attributes
    ----------
    lower_bound : int
        The number of patterns proven at `thresholds`.
    thresholds : ndarray of shape (u,)
        The best thresholds found.
    status : Status
        ``"optimal"`` only if all 2^u patterns were found. Otherwise better thresholds may exist, and it is
        ``"stalled"``, or names the limit that cut the search short.
    """

    lower_bound: int
    thresholds: Floats
    status: Status


@public("exactfit.shattering")
@dataclass(frozen=True, repr=False, eq=False)
class ShatteredSubset(Result):
    """A lower bound on the size of the largest shattered subset, and so on the fat-shattering dimension.

    Attributes
    ----------
    lower_bound : int
        The number of points in `indices`.
    indices : ndarray of int
        Rows that are proven to be shattered.
    thresholds : ndarray
        The thresholds at which they are, one for each index.
    status : Status
        ``"optimal"`` only if every row is in the subset. Otherwise a larger one may exist, and it is
        ``"stalled"``, or names the limit that cut the search short.
    """

    lower_bound: int
    indices: Indices
    thresholds: Floats
    status: Status


@dataclass
class _ThresholdSearch:
    """Counts under one budget of work, and the local search over thresholds that spends it."""

    k: int
    gamma: float
    rng: np.random.Generator
    run: Run
    budget: float

    @property
    def exhausted(self) -> bool:
        return self.budget <= 0 or self.run.stopped

    def status(self, missing: int) -> Status:
        """For a search that ends now, with so many patterns or rows short of the most that there could be."""
        return self.run.status(missing, 0, otherwise=Status.WORK_LIMIT if self.budget <= 0 else Status.STALLED)

    def count(self, frame: Frame, thresholds: Floats) -> int:
        total = tally(margins_of(frame, self.k, self.gamma, thresholds), self.run.part(quiet=True), self.budget)
        self.budget -= total.work + _CALL_WORK
        return total.clear

    def improve(self, frame: Frame, start: Floats, moves: int) -> tuple[int, Floats]:
        """The best count found, and its thresholds: first common levels, then random moves that lose nothing.

        Point i can be both high and low only if |t_i| < |x_i| - gamma, so thresholds move in units of that room.
        """
        u = len(start)
        room = np.where(frame.lengths > self.gamma, frame.lengths - self.gamma, frame.lengths + 2 * self.gamma)
        best, thresholds = self.count(frame, start), start

        def attempt(candidate: Floats) -> int:
            nonlocal best, thresholds
            if best == 1 << u or self.exhausted:
                return -1
            count = self.count(frame, candidate)
            if count >= best:
                best, thresholds = count, candidate
            return count

        attempt(-frame.lengths - 2 * self.gamma)  # every point is high: there is always one pattern
        attempt(np.zeros(u))
        middle, width = 0.0, 1.0
        for _ in range(_ZOOMS):
            levels = middle + width * np.linspace(-1, 1, _LEVELS)
            counts = np.array([attempt(level * room) for level in levels])
            middle = float(levels[counts == counts.max()].mean())
            width *= 2 / (_LEVELS - 1)
        for _ in range(moves):  # of one threshold, some or all, by a half down to a 64th of their room
            moved = self.rng.random(u) < self.rng.choice([0.0, 0.3, 1.0])
            moved[self.rng.integers(u)] = True
            step = room * moved * self.rng.standard_normal(u) * 2.0 ** -self.rng.integers(1, 7)
            if attempt(np.clip(thresholds + step, -room, room)) < 0:
                break
        return best, thresholds


def _search(k: int, gamma: float, rng: Seed, run: Run) -> _ThresholdSearch:
    return _ThresholdSearch(
        checks.count(k, "k"),
        checks.number(gamma, "gamma", low=0),
        np.random.default_rng(rng),
        run,
        run.effort(_EFFORT) * WORK_PER_SECOND,
    )


def shatter_coefficient(
    X: Matrix,
    k: int,
    gamma: float,
    *,
    thresholds: Any = None,
    kernel: Kernel = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> ShatterCoefficient:
    """Search for the thresholds that give the most patterns: a lower bound on the shatter coefficient.

    Parameters
    ----------
    X, k, gamma, kernel, n_jobs, progress
        As for `shatter_count`.
    thresholds : float or array of shape (u,), optional
        Where the search starts.
    time_limit : float, optional
        Seconds for the whole call. Without it, the search gets at most about ten seconds' work on one thread.
    work_limit : float, optional
        A budget in nominal seconds, in place of the default one.
    rng : int or numpy.random.Generator, default 0
        The source of the random moves.

    Returns
    -------
    ShatterCoefficient
    """
    with Run(
        "shatter_coefficient", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, progress=progress
    ) as run:
        search = _search(k, gamma, rng, run)
        frame = frame_of(X, kernel, run)
        u = len(frame.lengths)
        best, levels = 0, check_thresholds(thresholds, u)
        for done in range(_RESTARTS):
            run.report(done=done, total=_RESTARTS, note=f"{best:,} patterns")
            count, found = search.improve(frame, levels if done == 0 else np.zeros(u), _MOVES_PER_POINT * u)
            if count > best:
                best, levels = count, found
            if best == 1 << u or search.exhausted:
                break
        return run.finish(ShatterCoefficient(best, levels, search.status((1 << u) - best)))


def largest_shattered_subset(
    X: Matrix,
    k: int,
    gamma: float,
    *,
    kernel: Kernel = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> ShatteredSubset:
    """Search for many rows on which every pattern is realised: a lower bound on the fat-shattering dimension.

    The subset grows one row at a time, with a search over thresholds for each. Proving that u rows are shattered takes
    2^u patterns, so subsets of more than about 25 rows are out of reach.

    Parameters
    ----------
    X, k, gamma, kernel, time_limit, work_limit, n_jobs, rng, progress
        As for `shatter_coefficient`, except that X may have up to 1,000 rows.

    Returns
    -------
    ShatteredSubset
    """
    from scipy.linalg import qr

    with Run(
        "largest_shattered_subset", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, progress=progress
    ) as run:
        search = _search(k, gamma, rng, run)
        frame = frame_of(X, kernel, run, _MAX_CANDIDATES)
        n = len(frame.lengths)
        order = qr(frame.directions.T * frame.lengths, mode="r", pivoting=True)[1]  # the most independent rows first
        best: list[int] = []
        best_levels = np.zeros(0)
        for _ in range(_RESTARTS):
            rows, levels = _grow(search, frame, [int(row) for row in order if frame.lengths[row] > search.gamma])
            if len(rows) > len(best):
                best, best_levels = rows, levels
            if len(best) == n or search.exhausted:
                break
            order = search.rng.permutation(n)
        ranks = np.argsort(best)
        indices = np.array(best, np.intp)[ranks]
        return run.finish(ShatteredSubset(len(best), indices, best_levels[ranks], search.status(n - len(best))))


def _grow(search: _ThresholdSearch, frame: Frame, candidates: list[int]) -> tuple[list[int], Floats]:
    """Take the rows that fit at common thresholds, which is cheap to try, and then those that need a longer search."""
    rows: list[int] = []
    levels = np.zeros(0)
    for moves_per_point in (0, _MOVES_PER_POINT // 10):
        for row in [row for row in candidates if row not in rows]:
            if search.exhausted:
                break
            search.run.report(done=len(rows), total=len(candidates))
            start = np.append(levels, levels[-1] if rows else 0.0)
            count, found = search.improve(frame.take([*rows, row]), start, moves_per_point * len(start))
            if count == 1 << len(start):
                rows, levels = [*rows, row], found
    return rows, levels
