"""The bound from blocks: the best curve for all the points does no better on each block than that block's own best.

So for any partition, the optimal loss is at least the sum of the blocks' optimal losses, each with the whole length. A
block that is not solved counts as zero. Blocks are dealt along the incumbent, so that each is spread over all of it.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.results import EPS
from .._core.run import Run
from .._core.span import span_of
from .._core.types import Floats, Indices
from . import _exact
from ._search import Search, Shape

_PROBES = 4  # blocks solved to judge a size
_TASK_EFFORT = 0.02
_TOL = 1e-2


class Task(NamedTuple):
    blocks: list[tuple[Any, Floats]]
    shape: Shape
    effort: float  # for each block


def tighten(search: Search, run: Run, effort: float) -> None:
    """Probe ever larger blocks, and solve a partition into those that promise the highest bound for the effort."""
    order = search.position.argsort(kind="stable")
    promise, plan, size = 0.0, None, 4
    while size < min(search.size, _exact.MAX_POINTS) and not run.stopped:
        count = math.ceil(search.size / size)
        blocks = list(itertools.islice(_dealt(order, count, search.rng), _PROBES))
        bound, work = _solve(_task(search, blocks, effort / max(count / 4, 8)), run.part(serial=True))
        effort -= work
        search.prove(bound)
        cost = work / len(blocks)
        affordable = min(count, int(effort / cost))
        if bound / len(blocks) * affordable > promise:
            promise, plan = bound / len(blocks) * affordable, (count, affordable, cost)
        if 2 * cost * count > effort and (bound > 0 or cost > 1e-3):
            break
        size = max(size + 1, math.ceil(search.size / max(count - 1, 1))) if bound > 0 else size + size // 2
    if plan is None or promise < 0.9 * search.lower_bound:
        return
    count, affordable, cost = plan
    dealt = itertools.islice(_dealt(order, count, search.rng), count if run.timed else affordable)
    batch = max(min(int(_TASK_EFFORT / cost), count // 8), 1)

    def tasks() -> Iterator[Task]:
        for done in range(0, count, batch):
            if run.stopped or not (blocks := list(itertools.islice(dealt, batch))):
                return
            run.report(search.gap, done=done, total=affordable, note="blocks")
            yield _task(search, blocks, max(10 * cost, 3 * effort / count))

    search.prove(math.fsum(bound for bound, _ in run.spread(_solve, tasks())) * (1 - 4 * EPS))


def _dealt(order: Indices, count: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Cut the order into strata of `count` points, and give each block one point of each."""
    starts = np.arange(0, len(order), count)
    shifts = rng.integers(count, size=len(starts))
    for block in range(count):
        places = starts + (shifts + block) % count
        yield order[places[places < len(order)]]


def _task(search: Search, blocks: list[Indices], effort: float) -> Task:
    return Task([(search.points[rows], search.weights[rows]) for rows in blocks], search.shape, effort)


def _solve(task: Task, run: Run) -> tuple[float, float]:
    """The sum of the blocks' bounds, and the work spent."""
    total, work = 0.0, 1e-9
    for points, weights in task.blocks:
        if run.stopped:
            break
        shape, mass, span = task.shape, weights.sum(), None
        if not isinstance(points, np.ndarray) or points.shape[1] > 2 * len(weights) + 8:
            span = span_of(shape.with_pins_below(points), run)
            work += 1.5e-4 + 1e-8 * points.size + (0 if isinstance(points, np.ndarray) else 5e-4)
            points, shape = span.coordinates[: len(weights)], shape.in_span(span)
        tree = _exact.Tree(points, weights / mass, shape, run)
        bound = tree.solve(_TOL, 0.0, task.effort)[1]
        total += mass * (bound if span is None else span.lower_bound(bound))
        work += 6e-5 + tree.chain.effort
    return total * (1 - (len(task.blocks) + _exact.MAX_POINTS) * EPS), work
