"""When to seed, breathe, swap and cross, and on how many of the points.

The first turn is quick: a few seeds, crossed and then breathed. Later turns evolve a population. Large input is
searched through a weighted sample, and only the best result is refined on every point.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._core.run import Run
from ..._core.types import Floats, Indices
from .._search import Search
from .local import LocalSearch, Solution, first_breath

_FINAL_PRECISION = 1e-8
_POPULATION = 12
_BROOD = 4  # children made at a time, whatever the number of threads
_THREADED_WORK = 5e-4  # shorter tasks would spend their time waiting for the GIL
_GROWTH = 6  # from one sample's size to the next


@dataclass
class _Memory:
    trial_work: float = 0.0  # of one move, for each point
    sample: tuple[Any, Floats] | None = None
    population: list[Solution] = field(default_factory=list)
    trials: int = 0
    last_gain: int = 0  # the trial that last lowered the best loss
    last_renewal: int = 0  # the trial that last changed the population


def improve(search: Search, run: Run, effort: float) -> None:
    """Lower `search.loss`. The first turn always finds a good clustering, even for no effort. Points may be CSR."""
    if search.k == 1:
        search.offer(np.zeros(len(search.weights), np.intp))
        return
    if "heuristic" not in search.memory:
        search.memory["heuristic"] = memory = _Memory()
        effort -= _first_turn(search, run, memory)
    if effort > 0 and not (run.stopped or search.done):
        _evolve(search, run, effort, search.memory["heuristic"])


def polish(search: Search, run: Run, labels: Indices) -> None:
    """Offer the local optimum that these labels lead to."""
    local = LocalSearch(search.points, search.weights, search.k, search.rng, run, _FINAL_PRECISION)
    search.offer(local.descend(labels.copy(), search.loss_of(labels)).labels)


def _first_turn(search: Search, run: Run, memory: _Memory) -> float:
    n, k = len(search.weights), search.k
    whole = LocalSearch(search.points, search.weights, k, search.rng, run, _FINAL_PRECISION)
    size = max(2000, 60 * k)
    if n < 3 * size:
        local = LocalSearch(search.points, search.weights, k, search.rng, run.part(serial=True), 1e-4)
        found = _breathed(local, _crossed_seeds(local), memory)
        search.offer(whole.descend(found.labels, found.loss).labels)
        return whole.work + local.work
    rows = search.rng.choice(n, size, replace=False, shuffle=False)
    pilot = LocalSearch(search.points[rows], search.weights[rows], k, search.rng, run.part(serial=True), 1e-2)
    labels, distances = whole.assign(pilot.seed().centers)
    work = pilot.work
    best: Solution | None = None
    while 3 * size <= n and not run.stopped:
        local = LocalSearch(*_sample(search, distances, size), k, search.rng, pilot.run, 1e-4)
        best = _breathed(local, _crossed_seeds(local), memory) if best is None else local.from_centers(best.centers)
        work, size = work + local.work, size * _GROWTH
    search.offer(labels if best is None or run.stopped else whole.from_centers(best.centers).labels)
    return work + whole.work


def _crossed_seeds(local: LocalSearch) -> Solution:
    best = local.seed()
    for _ in range(2):
        if not local.run.stopped:
            other = local.seed()
            best = min(best, other, local.cross(best, other), key=_loss)
    return best


def _breathed(local: LocalSearch, best: Solution, memory: _Memory) -> Solution:
    """Breathe with fewer centres after each failure, until one centre has failed twice."""
    count, trials, before = float(first_breath(local.k)), 0, local.work
    while count > 0.5 and best.loss > 0 and not local.run.stopped:
        trial = local.breathe(best, math.ceil(count))
        if trial.loss > (1 - 1e-4) * best.loss:
            count *= 0.6
        best, trials = min(best, trial, key=_loss), trials + 1
    memory.trial_work = (local.work - before) / max(trials, 1) / len(local.weights)
    return best


def _sample(search: Search, distances: Floats, size: int) -> tuple[Any, Floats]:
    """About `size` points, favouring those far from a rough solution's centres, with weights that undo the favour."""
    errors = search.weights * distances
    chances = size / 2 * (search.weights + (errors / errors.sum() if errors.any() else search.weights))
    totals = (np.minimum(chances, 1, out=chances).cumsum() + search.rng.random()).astype(np.intp)
    rows = np.flatnonzero(np.diff(totals, prepend=0))
    return search.points[rows], search.weights[rows] / chances[rows]


def _loss(solution: Solution) -> float:
    return solution.loss


def _evolve(search: Search, run: Run, effort: float, memory: _Memory) -> None:
    """Breed until the effort is spent, or until nothing has been gained for long."""
    n, k = len(search.weights), search.k
    whole = LocalSearch(search.points, search.weights, k, search.rng, run, _FINAL_PRECISION)
    incumbent = whole.evaluate(search.labels)
    size = int(max(min(min(effort, run.remaining) / (60 * memory.trial_work + 1e-12), 1 << 18), 4000, 120 * k))
    if memory.sample is None or (len(memory.sample[1]) < n and size > 2 * len(memory.sample[1])):
        memory.sample = (search.points, search.weights) if n < 2 * size \
            else _sample(search, incumbent.errors / search.weights, size)
        memory.population = []
    points, weights = memory.sample
    breed = functools.partial(_child, points, weights, k, run.part(serial=True), memory.population)
    local = LocalSearch(points, weights, k, search.rng, run)
    _admit(memory, local.from_centers(incumbent.centers))
    start, began, work = memory.population[0].loss, memory.trials, local.work
    while work < effort and not run.stopped and memory.trials - max(memory.last_gain, began) < _patience(k, memory):
        streams = search.rng.integers(1 << 62, size=_BROOD)
        threaded = memory.trial_work * len(weights) > _THREADED_WORK
        for child, child_work in run.map(breed, streams) if threaded else list(map(breed, streams)):
            work += child_work
            _admit(memory, child)
        run.report(search.gap, note="searching")
    best = memory.population[0]
    if len(weights) == n:
        search.offer(whole.descend(best.labels.copy(), best.loss).labels)
    elif best.loss < start:
        search.offer(whole.from_centers(best.centers).labels)


def _patience(k: int, memory: _Memory) -> int:
    return 30 * k + memory.trials // 2


def _child(points: Any, weights: Floats, k: int, run: Run, population: list[Solution],
           seed: int) -> tuple[Solution, float]:
    rng = np.random.default_rng(seed)
    local = LocalSearch(points, weights, k, rng, run)
    if len(population) < _POPULATION and rng.random() < 0.7:
        return local.seed(), local.work
    first, second = (population[i] for i in rng.integers(len(population), size=2))
    child = first if first is second or rng.random() < 0.3 else local.cross(first, second)
    if child is first or rng.random() < 0.5:
        mutant = (
            local.swap(child) if rng.random() < 0.5 else local.breathe(child, int(rng.integers(1, first_breath(k))))
        )
        child = mutant if child is first else min(child, mutant, key=_loss)
    return child, local.work


def _admit(memory: _Memory, child: Solution) -> None:
    """Keep the best distinct solutions. Once they stop changing, all but the best give way to new seeds."""
    population = memory.population
    memory.trials += 1
    if not population or child.loss < (1 - 1e-7) * population[0].loss:
        memory.last_gain = memory.trials
    if all(abs(child.loss - member.loss) > 1e-9 * child.loss for member in population):
        population.append(child)
        population.sort(key=_loss)
        if len(population) <= _POPULATION or population.pop() is not child:
            memory.last_renewal = memory.trials
    if memory.trials - memory.last_renewal > 5 * _POPULATION:
        del population[1:]
        memory.last_renewal = memory.trials
