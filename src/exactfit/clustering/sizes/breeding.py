"""Find good clusterings within limits: a pool of local optima, on a sample of the points if they are many."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactfit._core import sums
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.engine import Engine

from .._search import KMeansSearch
from . import restarts
from .assignment import frame_of
from .descent import PRECISION, Descent, Fit, Points, apportioned

Move = Callable[[Descent], Fit]

_SAME = 1e-6  # losses this close, relative to their size, are taken for one clustering's
_BROOD = 2  # trials that run side by side
_THREADED_WORK = 5e-3  # shorter trials would spend their time waiting for the GIL
_TRIAL_STEPS = 25  # about what a trial takes
_SAMPLE, _SAMPLE_A_CLUSTER = 4000, 50  # the least points on which clusterings rank much as they do on all
_GROWTH = 4  # from one sample to the next
_LAST_STEPS = 4  # on all the points, for which work is kept back
_QUICK_PRECISION = 6e-5  # of a first fit's trials, which saves steps and seldom changes the winner
_FINAL_PRECISION = 1e-6  # of the last descent
_CAPACITY, _LAST_CAPACITY = 4, 24  # members of a pool: more escape deeper optima, but converge later
_MEMBER_ENTRIES = 1 << 23  # a pool's members hold at most about this many labels


class Start(NamedTuple):
    """A clustering that need not meet the limits."""

    centers: Floats  # at most k
    labels: Indices


class Pool:
    """The best distinct fits so far, best first. Broods and their random streams do not depend on the threads."""

    def __init__(
        self, points: Points, rng: np.random.Generator, capacity: int = _CAPACITY, precision: float = PRECISION
    ) -> None:
        self.points, self.rng, self.capacity, self.precision = points, rng, capacity, precision
        self.members: list[Fit] = []
        self.work = 0.0
        self.trials = self.last_gain = 0  # so far, and when the best last changed
        self.repeats = 0  # trials that ended at the best fit again

    @property
    def trial_work(self) -> float:
        return self.work / self.trials if self.trials else _TRIAL_STEPS * self.points.step_work()

    def breed(self, run: Run, limit: float) -> None:
        self.attempt([self._move(self.trials + index) for index in range(_BROOD)], run, limit)

    def attempt(self, moves: list[Move], run: Run, limit: float) -> None:
        """Each move may have `limit` work."""
        threaded = len(moves) > 1 and self.trial_work > _THREADED_WORK
        inner = run.part(serial=True) if len(moves) > 1 else run
        descents = [Descent(self.points, stream, inner, limit, self.precision) for stream in self._streams(len(moves))]

        def attempted(index: int) -> Fit | None:
            return None if run.stopped and (index or self.members) else moves[index](descents[index])

        for fit in filter(None, (run.map if threaded else map)(attempted, range(len(moves)))):
            self.trials += 1
            self._admit(fit)
        self.work += sum(descent.work for descent in descents)

    def _streams(self, count: int) -> list[np.random.Generator]:
        return [np.random.default_rng(seed) for seed in self.rng.integers(1 << 62, size=count)]

    def _move(self, trial: int) -> Move:
        if trial < self.capacity or not self.members or not self.members[0].feasible:
            return Descent.scatter
        kind, one, other, depth = self.rng.random(4)
        first = self.members[int(one**2 * len(self.members))]
        others = [member for member in self.members if member is not first]
        if others and kind < 0.4:
            return functools.partial(Descent.graft, first=first, second=others[int(other * len(others))])
        return functools.partial(Descent.relocate, fit=first, count=1 + int(depth**2 * (len(first.centers) / 8 + 1)))

    def _admit(self, fit: Fit) -> None:
        if not self.members or (not fit.feasible, (1 + _SAME) * fit.loss) < self.members[0].rank:
            self.last_gain, self.repeats = self.trials, 0
        same = [
            each.feasible == fit.feasible and abs(each.loss - fit.loss) <= _SAME * fit.loss for each in self.members
        ]
        if any(same):
            self.repeats += same[0]
            fit = min(fit, self.members.pop(same.index(True)), key=_rank)
        self.members = sorted([*self.members, fit], key=_rank)[: self.capacity]


def _rank(fit: Fit) -> tuple[bool, float]:
    return fit.rank


class Found(NamedTuple):
    fit: Fit
    work: float
    settled: bool  # or else a limit on the work or the time cut it short


def first_fit(
    points: Points, starts: list[Start], rng: np.random.Generator, run: Run, budget: float, *, thorough: bool = False
) -> Found:
    """Some trials from these starts and from others, or if `thorough` as many as the budget allows."""
    if not thorough and restarts.suits(points):
        last = Descent(points, rng, run, budget, _FINAL_PRECISION)
        best = restarts.best_of(points, _centers_of(points, starts, rng), last)
        return Found(best, last.work, last.settled)
    n, k = len(points.weights), points.sizes.k
    step = points.step_work()
    affordable = n * min(budget, run.remaining) / (8 * _TRIAL_STEPS * _trials(k) * step) if thorough else 0
    size = int(min(max(_SAMPLE, _SAMPLE_A_CLUSTER * k, affordable), n))
    stages = [size * _GROWTH**level for level in range(n.bit_length()) if 2 * size * _GROWTH**level < n]
    if stages:
        kept_back = min(_LAST_STEPS * step, budget)
        early = run.part(max(1 - _LAST_STEPS * step / max(run.remaining, 1e-9), 0.2)) if run.timed else run
    else:
        kept_back, early = 0.0, run

    pool = Pool(
        _sample(points, stages[0], rng) if stages else points,
        rng,
        precision=PRECISION if thorough else _QUICK_PRECISION,
    )
    _breed(
        pool, points, starts, early.part(0.5 if stages else 1), (budget - kept_back) / (2 if stages else 1), thorough
    )
    best, work = pool.members[0], pool.work
    for count in stages[1:]:
        if early.stopped or work >= budget - kept_back:
            break
        descent = Descent(_sample(points, count, rng), rng, early.part(0.5), (budget - kept_back - work) / 2)
        best = descent.from_centers(best.centers, best.prices)
        work += descent.work

    last = Descent(points, rng, run, budget - work, _FINAL_PRECISION)
    if stages:
        best = last.from_centers(best.centers, best.prices)
    elif work < budget and not run.stopped:
        best = min(best, last.from_centers(best.centers, best.prices, best.labels), key=_rank)
    if not best.feasible:
        best = min(best, last.from_packing(), key=_rank)
    return Found(best, work + last.work, last.settled)


def _trials(k: int) -> int:
    """Few clusters have few local optima."""
    return min(4 + k, 16)


def _centers_of(points: Points, starts: list[Start], rng: np.random.Generator) -> list[Floats]:
    """Each start's centres as they are apportioned by size, and then its own where those differ."""
    centers = [apportioned(points, *start, rng) for start in starts]
    pairs = zip(starts, centers, strict=True)
    return centers + [
        start.centers
        for start, new in pairs
        if not np.array_equal(start.centers, new) and len(start.centers) == len(new)
    ]


def _breed(pool: Pool, points: Points, starts: list[Start], run: Run, budget: float, thorough: bool) -> None:
    """`starts` are clusterings of all the `points`."""
    k = points.sizes.k
    centers = _centers_of(points, starts, pool.rng)
    is_ample = min(budget, run.remaining) > (len(starts) + 2) * pool.trial_work
    moves: list[Move] = [functools.partial(Descent.from_centers, centers=each) for each in centers]
    for move in (moves or [Descent.scatter])[: None if is_ample else 1]:
        pool.attempt([move], run, budget / 2 if is_ample else budget)
    while not run.stopped and pool.work + _BROOD * pool.trial_work <= budget and pool.members[0].rank != (False, 0):
        is_confirmed = pool.repeats >= 2 + len(pool.members)
        if is_confirmed or (pool.trials >= _trials(k) and (not thorough or pool.trials > 4 * pool.last_gain)):
            break
        pool.breed(run, (budget - pool.work) / _BROOD)


def _sample(points: Points, count: int, rng: np.random.Generator) -> Points:
    """One point from each of `count` stretches of the weight, so that the points drawn weigh the same."""
    totals = points.weights.cumsum()
    places = (np.arange(count) + rng.random(count)) * (totals[-1] / count)
    rows = np.minimum(totals.searchsorted(places, "right"), len(totals) - 1)
    return Points(points.coordinates[rows], np.full(count, 1 / count), points.sizes.scaled(count), points.frame)


def fit_search(search: KMeansSearch, run: Run, budget: float, *, thorough: bool = False) -> Found:
    """Offer a `first_fit` that starts from the search's own clusterings."""
    starts = []
    for known in search.free_labels, search.labels:
        if known is not None and len(known):
            labels, used = sums.renumbered(known, search.k)
            starts.append(Start(search.centers_of(labels)[:used], labels))
    found = first_fit(points_of(search), starts, search.rng, run, budget, thorough=thorough)
    search.offer(found.fit.labels)
    return found


def polish(search: KMeansSearch, run: Run, labels: Indices) -> None:
    """Offer the local optimum that these labels lead to. They need not meet the limits."""
    if not run.stopped:
        descent = Descent(points_of(search), search.rng, run, math.inf)
        search.offer(descent.from_centers(search.centers_of(labels)).labels)


def points_of(search: KMeansSearch) -> Points:
    assert search.sizes is not None
    return Points(search.points, search.weights, search.sizes, frame_of(search.points))


class LimitedBreeding(Engine):
    """Lowers the loss within limits, until fresh pools keep finding nothing better."""

    name = "breeding within limits"
    suits_limits = True
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._pool: Pool | None = None
        self._confirmations = 0  # pools in a row that have died without lowering the loss

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return search.sizes is not None

    @functools.cached_property
    def _points(self) -> Points:
        return points_of(self.search)

    @functools.cached_property
    def _trial_work(self) -> float:
        return _TRIAL_STEPS * self._points.step_work()

    def forecast(self) -> float:
        if self._confirmations >= 4 + self.search.k:  # more clusters have more local optima
            return math.inf
        return _BROOD * (self._pool.trial_work if self._pool else self._trial_work)

    def step(self, run: Run, work: float) -> float:
        search = self.search
        is_large = len(search.weights) > 2 * max(_SAMPLE, _SAMPLE_A_CLUSTER * search.k)
        if is_large and self._pool is None and work < 4 * _trials(search.k) * self._trial_work:
            return fit_search(search, run, work, thorough=True).work
        spent = 0.0
        while self.forecast() < math.inf and not (run.stopped or search.done):
            spent += self._one_brood(run, work)
            run.report(search.gap, note="searching")
            if spent + self.forecast() > work:
                break
        return spent

    def _one_brood(self, run: Run, limit: float) -> float:
        """The first pool has the incumbent, and the later ones start afresh."""
        search = self.search
        is_first = self._pool is None
        pool = self._pool = self._pool or Pool(self._points, search.rng)
        before, patience = pool.work, pool.capacity * min(2 + search.k / 2, 10)
        if is_first and len(search.labels):
            pool.attempt([functools.partial(Descent.from_labels, labels=search.labels.copy())], run, limit)
        else:
            pool.breed(run, limit / _BROOD)
        if pool.members and pool.members[0].loss < (1 - 1e-12) * search.loss and search.offer(pool.members[0].labels):
            self._confirmations = 0
        if pool.trials - pool.last_gain > patience:
            self._confirmations += 1
            most = min(max(_MEMBER_ENTRIES // len(search.weights), _CAPACITY), _LAST_CAPACITY)
            self._pool = Pool(self._points, search.rng, min(math.ceil(1.3 * pool.capacity), most))
        return pool.work - before
