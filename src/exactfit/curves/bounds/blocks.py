"""The bound from blocks: the best curve for all the points does no better on each block than that block's own best.

So for any partition, the optimal loss is at least the sum of lower bounds on the blocks' losses, each with the whole
length. A block that is not reached counts as zero. Small blocks are solved exactly, which suits short curves; large
ones are bounded by spanning trees, which suits long ones. Blocks are dealt along the incumbent, so that each covers
all of it.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.span import span_of
from exactfit._core.types import Floats, Indices
from exactfit._solve.blocks import Blocks, bound_each, total
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine

from .. import _rates
from .._search import Search, Shape
from ..exact.tree import Tree
from ._spanning import spanning_bound

_PROBES = 4  # blocks bounded to judge a size
_TASK_EFFORT = 0.02
_LARGEST_EXACT, _LARGEST_SPANNING = 40, 1500

Method = Callable[[Floats, Floats, Shape, Run, float], tuple[float, float]]  # gives a block's bound, and the work spent


class Task(NamedTuple):
    method: Method
    blocks: list[tuple[Any, Floats]]
    shape: Shape
    effort: float  # for each block


class Plan(NamedTuple):
    promise: float  # the bound expected
    method: Method
    blocks: int  # in the partition
    affordable: int
    cost: float  # of one block


class CurveBlocks(Engine):
    """Probes both methods on ever larger blocks, and bounds the partition that promises most for the effort."""

    share = 0.3

    def __init__(self, search: Search) -> None:
        self.search, self._effort = search, 0.0
        self._pace = 0.0  # under a time limit, the seconds that the last partition took for each nominal one

    def step(self, run: Run, effort: float) -> bool:
        """Time that is too short for larger blocks goes to other partitions into the same size."""
        search, left = self.search, run.remaining
        affordable = 0.7 * left / max(self._pace, 0.5 / run.threads)
        is_last = affordable < 1.5 * effort
        leads = self._pace and search.bound.method in _NAMES.values()
        effort = max(affordable, self._effort) if is_last and leads else min(effort, affordable)
        if effort < 1.3 * self._effort and not is_last:
            return True
        order, self._effort = search.position.argsort(kind="stable"), effort
        plans = [
            *_plans(search, run, effort, order, _by_trees, 8, _LARGEST_SPANNING),
            *_plans(search, run, effort, order, _exactly, 4, min(_LARGEST_EXACT, search.size - 1)),
        ]
        plan = max(plans, key=lambda plan: plan.promise, default=None)
        if plan is None or plan.promise <= 0.9 * search.lower_bound:
            return plan is not None and not is_last
        self.needs = 2 * effort if plan.method is _exactly or plan.affordable < plan.blocks else 0.0
        if plan.blocks > _PROBES:
            blocks, count = Blocks(order, plan.blocks, search.rng), plan.blocks if run.timed else plan.affordable
            parts = chunks(count, max(min(int(_TASK_EFFORT / plan.cost), plan.blocks // 8), 1))
            allowance = _allowance(plan.method, effort, plan.blocks)
            tasks = (_task(search, plan.method, [blocks[i] for i in range(count)[part]], allowance) for part in parts)
            search.prove(
                Bound(
                    total(bound_each(_bound_alone, tasks, len(parts), run, remote=True, gap=search.gap)),
                    _NAMES[plan.method],
                )
            )
            self._pace = max(left - run.remaining, 1e-9) / effort if run.timed else 0.0
        return True


def _plans(
    search: Search, run: Run, effort: float, order: Indices, method: Method, size: int, largest: int
) -> Iterator[Plan]:
    """One for each size, until blocks cost too much or their bounds have passed their peak."""
    best = whole = 0.0
    while size <= largest and not run.stopped:
        count = math.ceil(search.size / size)
        blocks = list(itertools.islice(Blocks(order, count, search.rng), _PROBES))
        allowance = _allowance(method, effort, count)
        bound, work = _bound(_task(search, method, blocks, allowance), run.part(serial=True))
        search.prove(Bound(bound, _NAMES[method]))
        cost = work / len(blocks)
        affordable = min(count, max(int(effort / cost), 1))
        rising = method is _exactly and cost < allowance / 2  # a larger exact block can only look worse by chance
        whole = max(bound / len(blocks) * count, 1.001 * whole * rising)
        yield (plan := Plan(whole * affordable / count, method, count, affordable, cost))
        best = max(best, plan.promise)
        if count == 1 or plan.promise < 0.7 * best or work > effort / 8 or (rising and bound and affordable < count):
            return
        size = max(size + (1 if bound > 0 and method is _exactly else size // 2), math.ceil(search.size / (count - 1)))


def _allowance(method: Method, effort: float, count: int) -> float:
    """The effort for one block. Exact searches vary widely in cost, and one that is cut short is wasted."""
    return min(effort / count * (8 if method is _exactly else 1) + 1e-4, effort / 16)


def _task(search: Search, method: Method, blocks: list[Indices], effort: float) -> Task:
    return Task(method, [(search.points[rows], search.weights[rows]) for rows in blocks], search.shape, effort)


def _bound_alone(task: Task, run: Run) -> float:
    return _bound(task, run)[0]


def _bound(task: Task, run: Run) -> tuple[float, float]:
    """The sum of the blocks' bounds, and the work spent."""
    bounds, work = [], 1e-9
    for points, weights in task.blocks:
        if run.stopped:
            break
        shape, mass, span = task.shape, weights.sum(), None
        dense = isinstance(points, np.ndarray)
        if not dense or (task.method is _exactly and points.shape[1] > 2 * len(weights) + 8):
            span = span_of(shape.with_pins_below(points), weights / mass, run)
            work += (
                _rates.BLOCK_SPAN(points.size) if dense else _rates.SPARSE_BLOCK_SPAN(points.size, len(weights) ** 3)
            )
            points, shape = span.coordinates[: len(weights)], shape.in_span(span)
        bound, spent = task.method(points, weights / mass, shape, run, task.effort)
        bounds.append(mass * (bound if span is None else span.lower_bound(bound)))
        work += spent
    return total(bounds) * (1 - _LARGEST_SPANNING * EPS), work


def _exactly(points: Floats, weights: Floats, shape: Shape, run: Run, effort: float) -> tuple[float, float]:
    tree = Tree(points, weights, shape, run)
    return tree.solve(1e-2, 0.0, effort)[1], tree.chain.effort + _rates.ORDER_SEARCH()


def _by_trees(points: Floats, weights: Floats, shape: Shape, run: Run, effort: float) -> tuple[float, float]:
    from scipy.spatial.distance import pdist, squareform

    pairs, width = len(points) ** 2 / 2, points.shape[1]
    measuring, tree = _rates.DISTANCES(pairs, pairs * width), _rates.SPANNING_TREE(pairs, len(points))
    rounds = int(min(max((effort - measuring) / tree, 1), 24))
    distance = squareform(pdist(points) * (1 - (width + 4) * EPS), checks=False)
    return spanning_bound(distance, weights, shape.length, rounds), measuring + rounds * tree


_NAMES: dict[Method, str] = {_exactly: "exact search on blocks", _by_trees: "spanning trees"}
