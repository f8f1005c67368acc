"""The first fit, which costs about as much as three restarts of Lloyd's algorithm.

It breeds greedily on growing summaries, each of which hands its best solutions to the next. If the budget is too small
for any breeding, it is Lloyd's algorithm alone.
"""

import math

import numpy as np

from exactfit._core.results import Status
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates

from .._search import KMeansSearch
from . import lloyd
from .local import PRECISION, LocalSearch, on_all_points, polish
from .population import Population
from .summary import summarise

_GROWTH = 4  # from one summary's size to the next
_RESTARTS = 3.0  # of Lloyd's algorithm, whose work it may match


def first_fit(search: KMeansSearch, run: Run, budget: float = math.inf, *, settle: bool = True) -> float:
    """Offer a good clustering, or a rough one if `budget` is short, which `search.limit` then says. Returns the work.

    A proof needs the last descent to `settle`. Otherwise it is cut short on a plateau, such as a cut through one blob.
    """
    search.limit = Status.STALLED
    if not lloyd.suits(search.points, search.k, budget, run):
        return _breed_on_summaries(search, run, budget, settle)
    n, r = search.points.shape
    descent = lloyd.Lloyd(search.points, search.weights, search.k, search.rng, run, budget)
    start = search.centers_of(search.labels) if len(search.labels) else None
    search.offer(descent.fit(start).labels, copy=False)
    search.limit = descent.limit
    search.trial_work = lloyd.BREEDING_PASSES * n * rates.VISIT(1, search.k, search.k * r)
    return descent.work


def _breed_on_summaries(search: KMeansSearch, run: Run, budget: float, settle: bool) -> float:
    """No descent may take more than a fixed share of the budget, so that there is work left for the stages after it."""
    n, k = len(search.weights), search.k
    # Cells summarise a few dimensions well. A sample ranks clusterings roughly, so it is larger and gets less work.
    least_size, share = (1000, 0.6) if search.points.shape[1] <= 3 else (4000, 0.3)
    sizes = [n // _GROWTH**level for level in (4, 2, 1) if n // _GROWTH**level >= max(least_size, 30 * k)]
    centers: list[Floats] = []
    work = 0.0
    if len(search.labels):
        given = LocalSearch(search.points, search.weights, k, search.rng, run.part(0.3), PRECISION, budget / 8)
        search.offer(given.settled(search.labels.copy(), search.loss))
        work += given.work
    if sizes:
        rows = search.rng.integers(n, size=sizes[0])
        rough = LocalSearch(search.points[rows], search.weights[rows], k, search.rng, run, 1e-2, budget / 16)
        whole = on_all_points(search, run)
        labels, distances = whole.assign(rough.seed().centers)
        work += rough.work + whole.work
    for size in sizes:
        if run.stopped or (centers and work > budget / 3):
            break
        population = Population(*summarise(search, distances, size), k, search.rng, PRECISION, budget / 16)
        _breed_quickly(population, centers, search, run.part(0.3), share * _RESTARTS / len(sizes))
        close = population.members[0].loss * (1 + 3 / math.sqrt(size))  # within the noise of a summary of this size
        centers = [member.centers for member in population.members if member.loss <= close]
        work += population.work + rates.SUMMARISE(n)
    if sizes and not centers:
        search.offer(labels)
        search.trial_work = rates.FIRST_TRIAL(search.points.size)
        return work

    population = Population(search.points, search.weights, k, search.rng, PRECISION, budget / 5)
    _breed_quickly(population, centers, search, run, (1 - share) * _RESTARTS if sizes else _RESTARTS)
    search.trial_work = population.trial_work
    work += population.work
    best = population.members[0]
    left = max(budget - work, 0.0)
    plateau = math.inf if settle else _restart_work(search, population) / 3
    settling = polish(search, run, best.labels, best.loss, min(left, plateau))
    if population.work >= population.limit or settling >= left:
        search.limit = Status.WORK_LIMIT
    return work + settling


def _breed_quickly(
    population: Population, centers: list[Floats], search: KMeansSearch, run: Run, restarts: float
) -> None:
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
        population.adopt(centers[2 : min(population.capacity, int(trials))], run)
        population.starts = min(len(centers), population.capacity)
    while not run.stopped and population.members[0].loss > search.floor:
        left = affordable() - population.trials
        clear = population.passes <= 2 * population.trials and len(population.members) == 1
        settled = population.repeats >= (3 if clear else 4 + 2 * len(population.members))
        if left < 1 or settled or population.trials - population.last_gain > 40 + 3 * search.k:
            return
        population.breed(4 if left > 16 else 2, run, greedy=True)


def _restart_work(search: KMeansSearch, population: Population) -> float:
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
