"""How long to breed, and on how many of the points.

The first turn costs about as much as three restarts of Lloyd's algorithm. It breeds greedily on growing summaries, each
of which hands its best solutions to the next. Later turns breed ever larger populations from fresh starts, on the
largest summary that their effort allows.
"""

import math

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.turns import Engine

from .._search import Search
from . import lloyd
from .local import LocalSearch
from .population import Population
from .summary import summarise

_FINAL_PRECISION = 1e-8
_PRECISION = 2e-5
_GROWTH = 4  # from one summary's size to the next
_RESTARTS = 3.0
_FIRST_CAPACITY, _LAST_CAPACITY = 10, 100
_MEMBER_ENTRIES = 1 << 24  # a population's members hold at most about this many labels, or coordinates of centres


class Breeding(Engine):
    """Lowers the search's loss."""

    share = 0.35

    def __init__(self, search: Search) -> None:
        self.search = search
        self.work_per_point = 0.0  # of one trial; zero until `start` has run
        self.population: Population | None = None
        self.confirmations = 0  # populations in a row that have died without lowering the loss

    def start(self, run: Run, effort: float = math.inf, *, settle: bool = True) -> float:
        """Find a good clustering quickly, or a rough one within `effort`; return the work done. Points may be CSR.

        A proof needs the last descent to `settle`. Otherwise it is cut short on a plateau, such as a cut through one
        blob.
        """
        search = self.search
        if lloyd.suits(search.points, search.k, effort, run):
            descent = lloyd.Lloyd(search.points, search.weights, search.k, search.rng, run, effort)
            search.offer(descent.labels(search.centers_of(search.labels) if len(search.labels) else None))
            self.work_per_point = lloyd.BREEDING_PASSES * rates.VISIT(1, search.k, search.k * search.points.shape[1])
            return descent.work
        work, trial_work = _first_turn(search, run, effort, settle)
        self.work_per_point = trial_work / len(self.search.weights)
        return work

    def step(self, run: Run, effort: float) -> bool:
        """It calls `start` if need be. A turn ends early when fresh populations keep finding nothing better."""
        if not self.work_per_point:
            effort -= self.start(run)
        if effort > 0 and not (run.stopped or self.search.done):
            _later_turn(self.search, run, effort, self)
        return self.confirmations < 8 + self.search.k


def polish(search: Search, run: Run, labels: Indices, loss: float | None = None) -> None:
    """Offer the local optimum that these labels lead to. `loss` is roughly theirs; by default, the search's."""
    loss = search.loss if loss is None else loss
    search.offer(_whole(search, run).settled(labels.copy(), loss))


def _whole(search: Search, run: Run) -> LocalSearch:
    return LocalSearch(search.points, search.weights, search.k, search.rng, run, _FINAL_PRECISION)


def _first_turn(search: Search, run: Run, effort: float, settle: bool) -> tuple[float, float]:
    """Returns the work done, and that of one trial on all points."""
    n, k = len(search.weights), search.k
    # Cells summarise a few dimensions well. A sample ranks clusterings roughly, so it is larger and gets less work.
    least_size, share = (1000, 0.6) if search.points.shape[1] <= 3 else (4000, 0.3)
    sizes = [n // _GROWTH**level for level in (4, 2, 1) if n // _GROWTH**level >= max(least_size, 30 * k)]
    centers: list[Floats] = []
    work = 0.0
    if len(search.labels):
        given = LocalSearch(search.points, search.weights, k, search.rng, run.part(0.3), _PRECISION, effort / 8)
        search.offer(given.settled(search.labels.copy(), search.loss))
    if sizes:
        rows = search.rng.integers(n, size=sizes[0])
        rough = LocalSearch(search.points[rows], search.weights[rows], k, search.rng, run, 1e-2).seed()
        labels, distances = _whole(search, run).assign(rough.centers)
    for size in sizes:
        if run.stopped:
            break
        population = Population(*summarise(search, distances, size), k, search.rng, _PRECISION, effort / 8)
        _breed_quickly(population, centers, search, run.part(0.3), share * _RESTARTS / len(sizes))
        close = population.members[0].loss * (1 + 3 / math.sqrt(size))
        centers = [member.centers for member in population.members if member.loss <= close]
        work += population.work
    if sizes and not centers:
        search.offer(labels)
        return work, rates.FIRST_TRIAL(search.points.size)
    population = Population(search.points, search.weights, k, search.rng, _PRECISION, effort / 4)
    _breed_quickly(population, centers, search, run, (1 - share) * _RESTARTS if sizes else _RESTARTS)
    best = population.members[0]
    limit = effort / 4 if settle else min(effort / 4, _restart_work(search, population) / 3)
    whole = LocalSearch(search.points, search.weights, k, search.rng, run, _FINAL_PRECISION, limit)
    search.offer(whole.settled(best.labels, best.loss))
    return work + population.work, population.trial_work


def _breed_quickly(population: Population, centers: list[Floats], search: Search, run: Run, restarts: float) -> None:
    """Adopt the best of `centers`, or start afresh, and breed while there is work left and something to gain."""
    restarts *= min(search.k / 10 + 0.4, 1)  # few clusters have few local optima

    def affordable() -> float:
        return min(restarts * _restart_work(search, population), 2 * population.limit) / population.trial_work

    if len(centers) == 1 and len(population.weights) == len(search.weights):
        population.adopt(centers, run)
        return
    if centers:
        population.adopt(centers[:2], run)
    else:
        population.breed(2, run, greedy=True)
    trials = min(affordable(), 40 + 4 * search.k)
    population.capacity = int(min(max(trials / (2 if search.k < 5 else 4), 2), 12))
    if centers:
        population.adopt(centers[2 : population.capacity], run)
        population.starts = min(len(centers), population.capacity)
    while not run.stopped and population.members[0].loss > search.floor:
        left = affordable() - population.trials
        clear = population.passes <= 2 * population.trials and len(population.members) == 1
        settled = population.repeats >= (3 if clear else 4 + 2 * len(population.members))
        if left < 1 or settled or population.trials - population.last_gain > 40 + 3 * search.k:
            return
        population.breed(4 if left > 16 else 2, run, greedy=True)


def _restart_work(search: Search, population: Population) -> float:
    """The nominal seconds of k-means++ and Lloyd's algorithm on all points.

    Lloyd's stops sooner than a trial, but takes twice as many passes on plentiful data of which the centres explain
    little.
    """
    (n, r), k, best = search.points.shape, search.k, population.members[0]
    unexplained = best.loss / (best.loss + np.einsum("i,ij,ij->", best.mass, best.centers, best.centers) + 1e-300)
    slowness = 0.72 + 1.2 * unexplained * max(1 - 15 * r * k / n, 0)
    passes = min(slowness * population.passes / population.trials, 200)
    width = search.points.size / n * (1 if isinstance(search.points, np.ndarray) else rates.SPARSE_ENTRY)
    return float(rates.PLUS_PLUS(k, k * n, k * n * width) + passes * n * rates.LLOYD_PASS(1, k, width, k * width))


def _later_turn(search: Search, run: Run, effort: float, state: Breeding) -> None:
    n, k = len(search.weights), search.k
    affordable = min(effort, run.remaining) / (150 * state.work_per_point + 1e-15)
    size = int(max(min(affordable, _MEMBER_ENTRIES / _FIRST_CAPACITY), 4000, 60 * k))
    if effort < 6 * state.work_per_point * min(size, n):
        return
    population = state.population
    if population is None or (len(population.weights) < n and size > 2 * len(population.weights)):
        data = (search.points, search.weights)
        if n > 2 * size:
            data = summarise(search, _whole(search, run).evaluate(search.labels).errors / search.weights, size)
        population = state.population = Population(*data, k, search.rng, _PRECISION)
        population.capacity = _FIRST_CAPACITY
        population.adopt([search.centers_of(search.labels)], run)
    largest = min(_MEMBER_ENTRIES // (len(population.weights) + k * search.points.shape[1]), _LAST_CAPACITY)
    budget, offered, deaths = population.work + effort, population.trials, state.confirmations + 2 + k // 10
    while population.work < budget and not (run.stopped or search.done) and state.confirmations < deaths:
        population.breed(4, run, greedy=effort < 100 * population.trial_work)
        if population.trials - population.last_gain > population.capacity * min(3 + k / 2, 15):
            state.confirmations = 0 if _offer_best(search, run, population) else state.confirmations + 1
            population.restart(max(min(math.ceil(1.3 * population.capacity), largest), _FIRST_CAPACITY))
        run.report(search.gap, note="searching")
    if population.members and population.last_gain > offered:
        _offer_best(search, run, population)


def _offer_best(search: Search, run: Run, population: Population) -> bool:
    best, before = population.members[0], search.loss
    if len(population.weights) < len(search.weights):
        if not run.stopped:
            search.offer(_whole(search, run).from_centers(best.centers).labels)
    elif best.loss < (1 + 1e-4) * search.loss:
        polish(search, run, best.labels)
    return search.loss < (1 - 1e-9) * before
