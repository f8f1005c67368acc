"""The bound from blocks: the best curve for all the points does no better on each block than that block's own best.

So for any partition, the optimal loss is at least the sum of lower bounds on the blocks' losses, each with the whole
length. A block that is not reached counts as zero. Small blocks are solved exactly, which suits short curves; large
ones are bounded by spanning trees, which suits long ones. Blocks are dealt along the incumbent, so that each covers
all of it.
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.span import span_of
from exactfit._core.types import Floats, Indices
from exactfit._solve.blocks import Blocks, solve_each, total
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .. import _rates
from .._search import CurveSearch, Shape
from ..exact.tree import MAX_POINTS, tree_of
from ._spanning import spanning_bound

_PROBES = 4  # blocks bounded to judge a size
_TASK_WORK = 0.02  # small blocks go to a thread or an executor in lots of about this much
_WAVES = 4  # a partition's work is added up this often, in case the probes misjudged it
_FINE_SIZES = 17  # every size of an exact block up to this one is probed
_MOST_TREES = 24  # for one block's multipliers

Method = Callable[[Floats, Floats, Shape, Run, float], tuple[float, float]]  # gives a block's bound, and the work spent


class _Task(NamedTuple):
    method: Method
    blocks: list[tuple[Any, Floats]]
    shape: Shape
    allowance: float  # for each block


class _Probe(NamedTuple):
    """What a few blocks say of a partition."""

    blocks: int
    bound: float  # expected of them all
    cost: float  # of one block

    def affordable(self, work: float) -> int:
        return min(self.blocks, max(int(work / self.cost), 1))

    def promise(self, work: float) -> float:
        return self.bound * self.affordable(work) / self.blocks


def _exactly(points: Floats, weights: Floats, shape: Shape, run: Run, work: float) -> tuple[float, float]:
    tree = tree_of(points, weights, shape, run)
    return tree.solve(1e-2, 0.0, work)[1], tree.work


def _by_trees(points: Floats, weights: Floats, shape: Shape, run: Run, work: float) -> tuple[float, float]:
    from scipy.spatial.distance import pdist, squareform

    size, width = points.shape
    pairs = size**2 / 2
    measuring = _rates.DISTANCES(pairs, pairs * width)
    one_tree = _rates.SPANNING_TREE(pairs, size)
    rounds = int(min(max((work - measuring) / one_tree, 1), _MOST_TREES))
    distance = squareform(pdist(points) * (1 - (width + 4) * EPS), checks=False)
    return spanning_bound(distance, weights, shape.length, rounds), measuring + rounds * one_tree


class _BlockEngine(Engine):
    """Probes ever larger blocks, and bounds the partition that promises most for the work."""

    search: CurveSearch
    method: ClassVar[Method]
    smallest: ClassVar[int]  # block
    leeway: ClassVar[float]  # how many times its share of a step's work one block may take
    partitions: ClassVar[float]  # the most that one step tries

    def __init__(self, search: CurveSearch) -> None:
        super().__init__(search)
        self._needs = 0.0

    @classmethod
    def suits(cls, search: CurveSearch) -> bool:
        return search.size > cls.smallest

    def forecast(self) -> float:
        return self._needs

    def step(self, run: Run, work: float) -> float:
        search = self.search
        order = search.position.argsort(kind="stable")
        probes, spent = self._probe_sizes(order, run, work)
        if run.stopped:
            return spent
        left = max(work - spent, work / 2)
        best = max(probes, key=lambda probe: probe.promise(left))
        promise = best.promise(left)
        is_hopeful = promise > 0.9 * search.lower_bound  # so few probes can be a tenth too low
        if is_hopeful and best.blocks > _PROBES:
            spent += self._bound_partitions(order, best, run, left)
        # Only more work can give larger blocks, or reach more of them.
        if self._is_exhausted(probes, left):
            self._needs = math.inf
        elif is_hopeful:
            self._needs = 1.3 * spent
        else:
            self._needs = work * self._shortfall(promise)
        return spent + _rates.SORT(search.size)

    @abstractmethod
    def _next_size(self, size: int, probes: list[_Probe]) -> int | None:
        """The size to probe after this one, or None if no larger one is worth it."""

    @abstractmethod
    def _is_exhausted(self, probes: list[_Probe], work: float) -> bool:
        """Whether a step with more work than this would do no better."""

    def _shortfall(self, promise: float) -> float:
        """How many times the work it would take to turn this promise into the ledger's bound."""
        return 1.0

    def _expected(self, bound: float, cost: float, allowance: float, smaller: list[_Probe]) -> float:
        """A partition's likely bound, given the one that its probes suggest."""
        return bound

    def _probe_sizes(self, order: Indices, run: Run, work: float) -> tuple[list[_Probe], float]:
        """Until blocks cost too much or their promise has passed its peak. Also returns the work spent."""
        search = self.search
        probes: list[_Probe] = []
        spent = 0.0
        size: int | None = self.smallest
        while size is not None and not run.stopped:
            count = math.ceil(search.size / size)
            blocks = list(itertools.islice(Blocks(order, count, search.rng), _PROBES))
            allowance = self._allowance(work, count)
            bound, cost = _bound(self._task(blocks, allowance), run.part(serial=True))
            search.prove(Bound(bound, self.name))
            spent += cost
            each = cost / len(blocks)
            probe = _Probe(count, self._expected(bound / len(blocks) * count, each, allowance, probes), each)
            probes.append(probe)
            is_past_the_peak = probe.promise(work) < 0.7 * max(other.promise(work) for other in probes)
            if count == 1 or is_past_the_peak or cost > work / 8 or spent > work / 3:
                break
            size = self._next_size(size, probes)
            if size is not None:
                size = max(size, math.ceil(search.size / (count - 1)))
        return probes, spent

    def _bound_partitions(self, order: Indices, probe: _Probe, run: Run, work: float) -> float:
        """Where a few rows hold most of the loss, bounds vary much from one partition to the next. So try several."""
        spent = self._bound_partition(order, probe, run, work)
        tried = 1
        while tried < self.partitions and spent + spent / tried <= work and not (run.stopped or self.search.done):
            spent += self._bound_partition(order, probe, run, work - spent)
            tried += 1
        return spent

    def _bound_partition(self, order: Indices, probe: _Probe, run: Run, work: float) -> float:
        search = self.search
        blocks = Blocks(order, probe.blocks, search.rng)
        # The blocks with outlying rows hold most of the bound and cost the most, so they get more than a probe did.
        allowance = self._allowance(work, probe.blocks, share=1 / _WAVES)
        per_task = max(min(int(_TASK_WORK / probe.cost), probe.blocks // 8), 1)
        lots = [range(probe.blocks)[part] for part in chunks(probe.affordable(1.2 * work), per_task)]
        bounds, spent = [], 0.0
        for wave in chunks(len(lots), math.ceil(len(lots) / _WAVES)):
            if run.stopped or spent > work:
                break
            tasks = (self._task([blocks[i] for i in lot], allowance) for lot in lots[wave])
            for bound, cost in solve_each(_bound, tasks, len(lots[wave]), run, remote=True, gap=search.gap):
                bounds.append(bound)
                spent += cost
        search.prove(Bound(total(bounds), self.name))
        return spent

    def _allowance(self, work: float, count: int, share: float = 1 / (4 * _PROBES)) -> float:
        """For one block of `count`, which may take at most this share of the work."""
        return min(self.leeway * work / count + 1e-4, share * work)

    def _task(self, blocks: list[Indices], allowance: float) -> _Task:
        search = self.search
        rows = [(search.points[block], search.weights[block]) for block in blocks]
        return _Task(type(self).method, rows, search.shape, allowance)


class CurveBlocks(_BlockEngine):
    name = "exact search on blocks"
    method = _exactly
    smallest = 4
    leeway = 8  # exact searches vary widely in cost, and one that is cut short is wasted
    partitions = math.inf
    largest = MAX_POINTS

    def _next_size(self, size: int, probes: list[_Probe]) -> int | None:
        if not probes[-1].bound > 0:
            size += size // 2
        else:  # in many columns each row triples the cost; along a track, where blocks grow large, it adds little
            size += 1 if size < _FINE_SIZES else 1 + size // 10
        return size if size <= min(self.largest, self.search.size - 1) else None

    def _is_exhausted(self, probes: list[_Probe], work: float) -> bool:
        last = probes[-1]
        is_largest = last.blocks <= 2 or self.search.size / last.blocks > 0.9 * self.largest
        return is_largest and last.cost < self._allowance(work, last.blocks) / 8

    def _shortfall(self, promise: float) -> float:
        """On 64 columns, one more row in each block tripled the work and added a fifth to the bound: a sixth power."""
        ratio = self.search.lower_bound / promise if promise else math.inf
        return min(ratio, 2.0) ** 6  # it is not trusted any further than that

    def _expected(self, bound: float, cost: float, allowance: float, smaller: list[_Probe]) -> float:
        """Larger blocks that are solved to the end can only look worse by chance."""
        return max(bound, 1.001 * smaller[-1].bound) if smaller and cost < allowance / 2 else bound


class SpanningTrees(_BlockEngine):
    name = "spanning trees"
    method = _by_trees
    smallest = 8
    leeway = 1
    partitions = 1
    largest = 1500  # the distance matrix is dense

    def _next_size(self, size: int, probes: list[_Probe]) -> int | None:
        size += size // 2
        return size if size <= self.largest else None

    def _is_exhausted(self, probes: list[_Probe], work: float) -> bool:
        """The bound peaks at some size, so this engine can finish."""
        best, last = max(probes, key=lambda probe: probe.bound), probes[-1]
        has_seen_all = last.blocks == 1 or self.search.size / last.blocks > self.largest / 1.5
        has_peaked = has_seen_all or last.bound < 0.7 * best.bound
        is_beaten = best.bound <= 0.9 * self.search.lower_bound
        return has_peaked and (is_beaten or best.cost < self._allowance(work, best.blocks) / 2)


def _bound(task: _Task, run: Run) -> tuple[float, float]:
    """The sum of the blocks' bounds, and the work spent."""
    bounds, work = [], 1e-9
    for points, weights in task.blocks:
        if run.stopped:
            break
        bound, spent = _bound_block(task, points, weights / weights.sum(), run)
        bounds.append(weights.sum() * bound * (1 - (len(weights) + 4) * EPS))
        work += spent
    return total(bounds), work


def _bound_block(task: _Task, points: Any, weights: Floats, run: Run) -> tuple[float, float]:
    """Sparse points, and wide ones for the exact search, are first brought into their span."""
    size, width = points.shape
    dense = isinstance(points, np.ndarray)
    if dense and (task.method is not _exactly or width <= 2 * size + 8):
        return task.method(points, weights, task.shape, run, task.allowance)
    span = span_of(task.shape.with_pins_below(points), weights, run)
    spanning = _rates.BLOCK_SPAN(points.size) if dense else _rates.SPARSE_BLOCK_SPAN(points.size, size**3)
    bound, spent = task.method(span.coordinates[:size], weights, task.shape.in_span(span), run, task.allowance)
    return span.lower_bound(bound), spanning + spent
