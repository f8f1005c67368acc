"""The splitting bound from a sample of the blocks, which holds with probability 1 - delta.

Each block's optimum lies between a cheap lower bound f_b and its cost c_b under a known clustering. Draw blocks
independently, with chances in proportion to c_b - f_b. The ratio y = (optimum - f_b) / (c_b - f_b) of a drawn block
then has mean mu = (sum of the optima - sum of f_b) / (sum of c_b - f_b). `_core.betting` bounds mu from
below, after any number of draws and with lower bounds in place of the optima, so unfinished blocks are safe. Each new
deal spends its own part of delta.
"""

import functools
import math

import numpy as np

from exactfit._core.betting import BOLD, mean_at_least
from exactfit._core.rounding import relative_gap
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates
from exactfit._solve.blocks import bound_each, total
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine

from .._search import Search
from . import blocks, semidefinite, spectral

_BATCH = 16
_SPLITTING_LOSS = 0.5  # blocks with s rows a cluster typically lose this share, over s


class SampledBlocks(Engine):
    """Samples the blocks, or hands over to `every_block` if that costs little more."""

    def __init__(self, every_block: blocks.SemidefiniteBlocks, delta: float, budget: float) -> None:
        self.search, self.delta, self._every_block = every_block.search, delta, every_block
        least = min(blocks.least_effort(self.search), 2.0)
        self.patience = 4 * least if least < budget / 2 else 0.0
        self._deals, self._last_loss = 0, math.inf

    def step(self, run: Run, effort: float) -> bool:
        search, counts = self.search, blocks.block_counts(self.search)
        if not counts or blocks.least_effort(search) <= effort:
            improvable = self._every_block.step(run, effort)
            self.midway, self.overdraft = self._every_block.midway, self._every_block.overdraft
            return improvable
        self.needs = blocks.least_effort(search)
        effort = min(effort, 0.6 * run.remaining * run.threads)
        chance = self.delta / ((self._deals + 1) * (self._deals + 2))
        plans = (self._plan(search, count, effort, math.log(2 / chance)) for count in counts)
        loss, count, draws, with_floors = min(plans)
        if loss < 0.85 * self._last_loss and loss < 4 * relative_gap(search.loss, search.lower_bound):
            self._deals, self._last_loss = self._deals + 1, loss
            deal = blocks.Deal(search, count, run.part(0.3), tries=3)
            floors = np.zeros(count)
            if with_floors:
                floors = bound_each(functools.partial(_floor, deal), range(count), count, run.part(0.4))
            self._sample(deal, floors, draws, chance, run)
        return True

    @staticmethod
    def _plan(search: Search, count: int, effort: float, evidence: float) -> tuple[float, int, int, bool]:
        """What splitting and sampling would lose with this many blocks; their number; the draws; whether floors pay.

        Even if no block has a gap, N draws leave about evidence / N of the room above the floors.
        """
        n, r = search.points.shape
        size = n // count
        floor_effort = count * rates.SPECTRAL_BLOCK(r * r * (size + 4 * r))
        with_floors = isinstance(search.points, np.ndarray) and search.k < r < size and floor_effort < effort / 2
        draws = max(int((effort - with_floors * floor_effort) / blocks.block_effort(search, size)), 1)
        room = min(2 * search.k / r + 0.05, 1.0) if with_floors else 1.0
        return _SPLITTING_LOSS * search.k / size + room * evidence / draws, count, draws, with_floors

    def _sample(self, deal: blocks.Deal, floors: Floats, draws: int, chance: float, run: Run) -> None:
        search = deal.search
        rooms = np.maximum(deal.costs() - floors, 0)
        search.prove(Bound(total(floors), spectral.METHOD))
        drawn = search.rng.choice(deal.count, draws, p=rooms / rooms.sum()) if rooms.any() else np.empty(0, np.intp)
        ratios = np.empty(0)
        while len(ratios) < len(drawn) and not (run.stopped or search.done):
            batch = drawn[len(ratios) :][: max(_BATCH, len(ratios) // 4)]
            bounds = np.array(run.spread(semidefinite.bound, map(deal.block, batch)))
            ratios = np.append(ratios, np.maximum(bounds - floors[batch], 0) / rooms[batch])
            mean = mean_at_least(ratios, chance, gamblers=BOLD)  # balanced blocks vary little
            value = float(floors.sum() + mean * rooms.sum()) * (1 - 1e-9)
            search.prove(Bound(value, "semidefinite on sampled blocks", self.delta))
            run.report(search.gap, done=len(ratios), total=draws, note="sampled blocks")


def _floor(deal: blocks.Deal, index: int, run: Run) -> float:
    if run.stopped:
        return 0.0
    rows, weights = deal.members(index)
    return spectral.bound(deal.search.points[rows], weights, deal.search.k, run, math.inf)
