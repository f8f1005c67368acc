"""The splitting bound from a sample of the blocks, which holds with probability 1 - delta.

Each block's optimum lies between a cheap lower bound f_b and its cost c_b under a known clustering. Draw blocks
independently, with chances in proportion to c_b - f_b. The ratio y = (optimum - f_b) / (c_b - f_b) of a drawn block
then has mean mu = (sum of the optima - sum of f_b) / (sum of c_b - f_b). `_core.betting` bounds mu from
below, after any number of draws and with lower bounds in place of the optima, so unfinished blocks are safe. Each new
partition spends its own part of delta.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from exactfit._core.betting import BOLD, mean_at_least
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates
from exactfit._solve.blocks import bound_each, total
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .._search import KMeansSearch
from . import blocks, semidefinite, spectral
from ._gram import product_effort
from .partition import Partition, balanced, partition_work

_BATCH = 16  # draws between updates of the bound, at first; fewer prove next to nothing
_TRIES = 3  # swaps for each point: most blocks are never drawn, so balancing them is mostly wasted
_SPLITTING_LOSS = 0.5  # blocks with s rows a cluster typically lose this share, over s


class _Design(NamedTuple):
    """One way to sample."""

    gap: float  # that splitting and sampling should leave
    blocks: int
    draws: int
    with_floors: bool
    work: float


class SampledBlocks(Engine):
    """It has nothing to add once a step could bound every block."""

    name = "semidefinite on sampled blocks"
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._partitions = 0
        self._last_gap = math.inf
        self._last_work = 0.0

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return search.delta is not None and bool(blocks.block_counts(search))

    @functools.cached_property
    def _cheapest(self) -> blocks.Split:
        return blocks.splits_of(self.search)[0]

    def forecast(self) -> float:
        drawing = max(2 * _BATCH * self._cheapest.block_work, 2 * self._last_work)
        return partition_work(self.search, _TRIES) + drawing if drawing < self._cheapest.work else math.inf

    def step(self, run: Run, work: float) -> float:
        search = self.search
        assert search.delta is not None
        partitioning = partition_work(search, _TRIES)
        self._last_work = work - partitioning
        chance = search.delta / ((self._partitions + 1) * (self._partitions + 2))  # these add up to delta
        pair_work = product_effort(search.points)
        design = min(
            self._design(count, work - partitioning, chance, pair_work) for count in blocks.block_counts(search)
        )
        if design.gap >= 0.85 * self._last_gap or design.gap >= 4 * search.proven_gap:  # the model is rough
            return 0.0
        self._partitions += 1
        self._last_gap = design.gap
        partition = balanced(search, design.blocks, run, _TRIES)
        floors = np.zeros(design.blocks)
        if design.with_floors:
            floors = bound_each(functools.partial(_floor, partition), range(design.blocks), design.blocks, run)
        self._sample(partition, floors, design.draws, chance, run)
        return partitioning + design.work

    def _design(self, count: int, work: float, chance: float, pair_work: float) -> _Design:
        """Even if no block has a gap, N draws leave about log(2 / chance) / N of the room above the floors."""
        search = self.search
        n, r = search.points.shape
        size = n // count
        floor_work = count * rates.SPECTRAL_BLOCK(r * r * (size + 4 * r))
        with_floors = search.dense and search.k < r < size and floor_work < work / 2
        block_work = blocks.block_effort(search, size, pair_work=pair_work)
        draws = max(int((work - with_floors * floor_work) / block_work), 1)
        room = min(2 * search.k / r + 0.05, 1.0) if with_floors else 1.0
        gap = _SPLITTING_LOSS * search.k / size + room * math.log(2 / chance) / draws
        return _Design(gap, count, draws, with_floors, with_floors * floor_work + draws * block_work)

    def _sample(self, partition: Partition, floors: Floats, draws: int, chance: float, run: Run) -> None:
        search = partition.search
        rooms = np.maximum(partition.costs() - floors, 0)
        search.prove(Bound(total(floors), spectral.METHOD))
        drawn = (
            search.rng.choice(partition.count, draws, p=rooms / rooms.sum()) if rooms.any() else np.empty(0, np.intp)
        )
        ratios = np.empty(0)
        while len(ratios) < len(drawn) and not (run.stopped or search.done):
            batch = drawn[len(ratios) :][: max(_BATCH, len(ratios) // 4)]
            bounds = np.array(run.spread(semidefinite.bound, map(partition.block, batch)))
            ratios = np.append(ratios, np.maximum(bounds - floors[batch], 0) / rooms[batch])
            mean = mean_at_least(ratios, chance, stakes=BOLD)  # balanced blocks vary little
            value = float(floors.sum() + mean * rooms.sum()) * (1 - 1e-9)
            search.prove(Bound(value, self.name, search.delta or 0.0))
            run.report(search.gap, done=len(ratios), total=draws, note="sampled blocks")


def _floor(partition: Partition, index: int, run: Run) -> float:
    if run.stopped:
        return 0.0
    rows, weights = partition.members(index)
    return spectral.bound(partition.search.points[rows], weights, partition.search.k, run, math.inf)
