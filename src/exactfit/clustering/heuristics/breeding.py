"""Breed ever larger populations from fresh starts, on the largest summary of the points that a step's work allows."""

import math

from exactfit._core.run import Run
from exactfit._solve import rates
from exactfit._solve.engine import Engine

from .._search import KMeansSearch
from .local import PRECISION, on_all_points, polish
from .population import Population
from .summary import summarise

_FIRST_CAPACITY, _LAST_CAPACITY = 10, 100  # members of a population: more escape deeper optima, but converge later
_MEMBER_ENTRIES = 1 << 24  # a population's members hold at most about this many labels, or coordinates of centres
_MOST_SAVED = 0.02  # the share of the first fit's loss that it has seldom passed on real data
_BROOD, _LARGEST_BROOD = 4, 16  # children that are made side by side, and so the most threads that breeding uses
_BROODS = 12  # in a step, at least: a child inherits nothing from its own brood
_LEAST_TRIALS = 6  # a step needs room for the incumbent's descent, one brood, and the winner's descent
_TRIALS_FOR_A_SUMMARY = 150  # a summary is made as large as still leaves room for so many


class Breeding(Engine):
    """Lowers the loss of a search that has a clustering, until fresh populations keep finding nothing better."""

    name = "breeding"
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._population: Population | None = None
        self._confirmations = 0  # populations in a row that have died without lowering the loss

    def forecast(self) -> float:
        if self._confirmations >= 8 + self.search.k:  # more clusters have more local optima
            return math.inf
        if self._population is not None:
            return _BROOD * self._population.trial_work + self._trial_work
        share = min(self._summary_size(0.0) / len(self.search.weights), 1.0)
        return (_LEAST_TRIALS * share + 1) * self._trial_work

    def most_gain(self) -> float:
        return _MOST_SAVED / max(self.search.proven_gap, _MOST_SAVED)

    def step(self, run: Run, work: float) -> float:
        search, k = self.search, self.search.k
        spent = self._renew_population(run, work)
        population = self._population
        assert population is not None
        entries = len(population.weights) + k * search.points.shape[1]
        largest = min(_MEMBER_ENTRIES // entries, _LAST_CAPACITY)
        offered = population.trials
        enough = self._confirmations + 2 + k // 10  # for one step, which then ends early
        usable = work - self._trial_work  # the rest is for the winner's descent on all the points
        while self._confirmations < enough and not (run.stopped or search.done):
            before = population.work
            brood = _brood_size(population, work)
            population.breed(brood, run, greedy=work < 100 * population.trial_work)
            spent += population.work - before
            if population.trials - population.last_gain > population.capacity * min(3 + k / 2, 15):
                loss = search.loss
                spent += self._offer_best(population, run, work - spent)
                self._confirmations = 0 if search.loss < (1 - 1e-9) * loss else self._confirmations + 1
                population.restart(max(min(math.ceil(1.3 * population.capacity), largest), _FIRST_CAPACITY))
            run.report(search.gap, note="searching")
            if spent + brood * population.trial_work > usable:
                break
        if population.members and population.last_gain > offered:
            spent += self._offer_best(population, run, work - spent)
        return spent

    @property
    def _trial_work(self) -> float:
        return self.search.trial_work or rates.FIRST_TRIAL(self.search.points.size)

    def _summary_size(self, work: float) -> int:
        affordable = len(self.search.weights) * work / (_TRIALS_FOR_A_SUMMARY * self._trial_work)
        return int(max(min(affordable, _MEMBER_ENTRIES / _FIRST_CAPACITY), 4000, 60 * self.search.k))

    def _renew_population(self, run: Run, work: float) -> float:
        """Start one from the incumbent, if there is none or the work allows a far larger summary. Returns its cost."""
        search, n = self.search, len(self.search.weights)
        size = self._summary_size(work)
        if self._population is not None:
            held = len(self._population.weights)
            if held == n or size <= 2 * held:
                self._population.limit = work / _LEAST_TRIALS
                return 0.0
        data, spent = (search.points, search.weights), 0.0
        if n > 2 * size:
            whole = on_all_points(search, run)
            data = summarise(search, whole.evaluate(search.labels).errors / search.weights, size)
            spent = whole.work + rates.SUMMARISE(n)
        population = self._population = Population(*data, search.k, search.rng, PRECISION, work / _LEAST_TRIALS)
        population.capacity = _FIRST_CAPACITY
        population.adopt([search.centers_of(search.labels)], run)
        return spent + population.work

    def _offer_best(self, population: Population, run: Run, left: float) -> float:
        """Settle the best member on all the points, and return the work of that."""
        search, best = self.search, population.members[0]
        limit = max(left, self._trial_work)
        if len(population.weights) == len(search.weights):
            promising = best.loss < (1 + 1e-4) * search.loss  # settling gains less than that
            return polish(search, run, best.labels, limit=limit) if promising else 0.0
        if run.stopped:
            return 0.0
        whole = on_all_points(search, run, limit)
        search.offer(whole.from_centers(best.centers).labels)
        return whole.work


def _brood_size(population: Population, work: float) -> int:
    """A multiple of the least, so that it keeps two or four threads evenly busy."""
    size = min(work / population.trial_work / _BROODS, population.capacity, _LARGEST_BROOD)
    return _BROOD * max(int(size / _BROOD), 1)
