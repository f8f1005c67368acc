"""The splitting bound from a sample of the blocks, which holds with probability 1 - delta.

Draw blocks independently, each with a chance in proportion to its cost c_b under a known clustering. The ratio y of a
drawn block's optimum to c_b then has mean mu = (sum of the blocks' optima) / (sum of c_b). For any stake s in [0, 1]
the product of (1 - s + s y / mu) over the draws is a non-negative martingale, and so is an average over stakes. By
Ville's inequality it ever reaches 1 / delta with probability at most delta, so every mu for which it has done so can be
ruled out. Putting lower bounds in place of the optima only lowers the product, so unfinished blocks are safe. Each new
deal spends its own part of delta.
"""

import math

import numpy as np

from ..._core.run import Run
from ..._core.types import Floats
from .._search import Search
from . import blocks, semidefinite

_STAKES = np.array([1.0, 1.0, 1.0, 0.9, 0.6, 0.3])  # balanced blocks vary little, so most of the bet is all in
_BATCH = 64


class Sampler:
    """An engine that remembers what it has spent of `delta`, and the best bound that it has given."""

    def __init__(self, delta: float) -> None:
        self.delta, self.bound, self._deals = delta, 0.0, 0

    def tighten(self, search: Search, run: Run, effort: float) -> None:
        """N draws leave a gap of about log(1 / delta) / N even if every block has none, so N follows from `tol`."""
        chance = self.delta / ((self._deals + 1) * (self._deals + 2))
        evidence = math.log(2 / chance)
        least = blocks.block_effort(search, max(20 * search.k, 100))
        draws = math.ceil(min(evidence / max(0.6 * search.tol, 1e-9), max(effort / least / 3, evidence / 0.03)))
        count = blocks.affordable_count(search, min(effort, 0.2 * draws) if search.tol < 1e-3 else effort, draws)
        if count < 1.5 * draws:
            blocks.tighten(search, run, effort)
            return
        self._deals += 1
        deal = blocks.Deal(search, count, run, tries=3)
        costs = deal.costs()
        if not costs.any():
            return
        drawn = search.rng.choice(count, draws, p=costs / costs.sum())
        ratios = np.empty(0)
        while len(ratios) < draws and not (run.stopped or search.done):
            batch = drawn[len(ratios):][:_BATCH]
            ratios = np.append(ratios, np.array(run.spread(semidefinite.bound, map(deal.block, batch))) / costs[batch])
            self.bound = max(self.bound, least_mean(ratios, chance) * costs.sum() * (1 - 1e-9))
            search.prove(self.bound)
            run.report(search.gap, done=len(ratios), total=draws, note="sampled blocks")


def least_mean(values: Floats, delta: float) -> float:
    """A lower confidence bound on the mean of independent non-negative draws, valid after any number of them."""
    low, high = 0.0, float(values.max())
    for _ in range(40 if high > 0 else 0):
        mean = (low + high) / 2
        with np.errstate(divide="ignore"):
            wealth = np.log(1 - _STAKES + _STAKES * values[:, None] / mean).cumsum(axis=0)
        ruled_out = np.logaddexp.reduce(wealth, axis=1).max() >= math.log(len(_STAKES) / delta)
        low, high = (mean, high) if ruled_out else (low, mean)
    return low
