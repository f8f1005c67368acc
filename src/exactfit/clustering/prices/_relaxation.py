"""The price bound for one choice of regions: ascend and cool, price exactly when it pays, and refine the summary.

Any prices are valid, so on many points they are learnt on a summary and extended. Only the pricing sees every point.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._core.types import Floats, Indices
from .. import _moments
from ._ascent import Ascent, Pool
from ._cloud import rim_centers
from ._job import Job
from ._layout import Summary
from ._pricing import Pricing, price_bound
from ._regions import Regions

# Softnesses, as shares of a cluster's loss.
_FIRST_SOFTNESS = 0.05
_BRANCH_SOFTNESS = 0.003
_LAST_SOFTNESS = 1e-10

_STALL = 0.15  # once the softness is this share of the gap, the gap is not the smoothing's
_EXTENSION_LOSS = 0.2  # about how much of the loss within a summary's cells the extended prices fail to prove
_FINE_ENOUGH = 0.15  # a summary that holds more of the loss within its cells is refined before it is priced
_FIRST_CELLS = 1000
_CELLS_PER_CLUSTER = 30
_REFINEMENT = 4
_MAX_CELLS = 200_000


class _Proof(NamedTuple):
    """An exact pricing in progress, with one search for each group of centres."""

    prices: Floats
    slack: float
    searches: list[Pricing]


@dataclass
class Relaxation:
    summary: Summary
    ascent: Ascent
    bound: float = 0.0  # on the layout's points, for clusterings with their centres in the ascent's regions
    ceilings: Floats | None = None  # on each group's gains under the ascent's prices, if those are for all points
    proof: _Proof | None = None
    stalled: bool = False  # then only listing or branching can raise the bound
    unpriced: float = 0.0  # effort spent since the last pricing

    @staticmethod
    def first(job: Job) -> "Relaxation":
        """Start from prices under which the incumbent's clusters gain about equally."""
        search, k = job.search, job.search.k
        summary = job.layout.summary(max(_FIRST_CELLS, _CELLS_PER_CLUSTER * k))
        labels = search.labels[job.layout.order[summary.starts]]
        masses, centers = _moments.means(summary.points, summary.weights, labels, k)
        prices = _moments.distances(summary.points, centers, labels) + 0.5 * search.loss / k / masses[labels]
        pool = Pool.of(centers, np.zeros(k, np.intp), masses).take(masses > 0)
        regions = Regions.anywhere(k, centers.shape[1])
        return Relaxation(summary, Ascent(summary.points, summary.weights, regions, prices, masses[labels], pool,
                                          _FIRST_SOFTNESS * search.loss / k, search.rng))

    @property
    def current_bound(self) -> float:
        assert self.ceilings is not None
        return price_bound(self.ascent.weights, self.ascent.prices, self.ascent.regions.counts, self.ceilings)

    def within(self, regions: Regions, group: int, job: Job) -> "Relaxation":
        softness = _BRANCH_SOFTNESS * job.loss / job.search.k
        return replace(self, ascent=self.ascent.within(regions, group, softness, job.run), ceilings=None, stalled=False)

    def has_stalled(self, job: Job) -> bool:
        """A better incumbent can undo a stall, by leaving a gap that the smoothing explains."""
        self.stalled = self.stalled and self._stalls(job)
        return self.stalled

    def advance(self, job: Job) -> bool:
        """Take one step. Returns False if the next one needs more effort than is left."""
        if self.proof is not None:
            return self._prove(self.proof, job)
        if self.ascent.settled:
            self._take_stock(job)
        else:
            self.ascent.step(job.run)
            self.ceilings, self.unpriced = None, self.unpriced + self.ascent.spent
            job.spent, self.ascent.spent = job.spent + self.ascent.spent, 0.0
        return True

    def _take_stock(self, job: Job) -> None:
        """The ascent has settled: round its centres to a clustering, and price exactly if that is worthwhile."""
        ascent, lost = self.ascent, self.summary.lost
        softness, expected = ascent.k * ascent.softness, ascent.estimate + (1 - _EXTENSION_LOSS) * lost
        if expected < job.needed and softness < max(0.02 * job.loss, 0.5 * (job.loss - expected)):
            job.round_off(ascent.pool.centers, ascent.pool.shares, ascent.pool.masses, self.summary,
                          optional=not self._stalls(job))
        gap = job.loss - expected
        if expected > job.needed or (self._stalls(job) and not self._too_coarse(job)) or self._worth_pricing(gap, job):
            slack = max(0.5 * (expected - job.needed), 0.05 * min(softness, gap), 0.02 * lost, 1e-12 * job.loss)
            self.proof = self._proof(ascent.points, ascent.weights, ascent.prices, ascent.gains, slack / ascent.k, job)
        else:
            self._move_on(job)

    def _gap(self, job: Job) -> float:
        return job.loss - self.ascent.estimate - self.summary.lost

    def _stalls(self, job: Job) -> bool:
        return self.ascent.k * self.ascent.softness < max(min(_STALL * self._gap(job), _BRANCH_SOFTNESS * job.loss),
                                                          _LAST_SOFTNESS * job.loss, 0.02 * self.summary.lost)

    def _too_coarse(self, job: Job) -> bool:
        return (self.summary.lost > max(2 * self.ascent.k * self.ascent.softness, 0.5 * self._gap(job))
                and len(self.summary.points) < _MAX_CELLS)

    def _worth_pricing(self, gap: float, job: Job) -> bool:
        """A bound on the way is worth having if it is cheap beside the ascent, or much better and not premature."""
        cost = job.pricing_cost or 1e-6 * job.layout.points.size
        much_better = gap < (job.loss - self.bound) / 10 and (self.unpriced > cost / 10 or cost < job.left / 10)
        return (much_better or self.unpriced > 2 * cost) and self.summary.lost < _FINE_ENOUGH * job.loss

    def _move_on(self, job: Job) -> None:
        if self._too_coarse(job):
            self._refine(job)
        elif self._stalls(job):
            self.stalled = True
        else:
            self.ascent.set_softness(self.ascent.softness / 2)

    def _proof(self, points: Floats, weights: Floats, prices: Floats, gains: Floats, slack: float, job: Job) -> _Proof:
        regions, kind = self.ascent.regions, job.pricing_for(self.ascent.regions)
        return _Proof(prices, slack, [kind(points, weights, prices, boxes, gain, slack=slack)
                                      for (_, boxes), gain in zip(regions.groups(), gains, strict=True)])

    def _prove(self, proof: _Proof, job: Job) -> bool:
        """Price the summary, which shows the ascent the clusters that it missed; if those are few, all the points.

        Where both kinds of pricing apply, the one in hand runs in growing slices, and gives way once it is far dearer.
        """
        ascent, layout = self.ascent, job.layout
        # How many times as much as this pricing the one of all points should cost.
        growth = 1.0 if len(proof.prices) == len(layout.points) else 2 * len(layout.points) / len(proof.prices)
        spent = job.spent
        racing = len(job.costs) > 1 and ascent.points is layout.points and ascent.regions.unconfined
        for search in proof.searches:
            before, horizon = search.spent, job.horizon / growth
            effort = 0.03 + before if racing else math.inf if growth == 1 else 2 * horizon - before
            job.spent += search.run(job.run, min(effort, job.left), horizon=horizon).spent - before
        ceilings = np.array([search.ceiling for search in proof.searches])
        if growth == 1:
            self.bound = max(self.bound, price_bound(layout.weights, proof.prices, ascent.regions.counts, ceilings))
        first = proof.searches[0]
        if racing:
            job.costs[type(first)] = first.cost
        if not all(search.complete for search in proof.searches):
            if racing and first.cost > 3 * min(job.costs.values()):
                job.costs[type(first)] *= 2  # it was not finished
                self.proof = self._proof(ascent.points, ascent.weights, ascent.prices, ascent.gains, proof.slack, job)
                return True
            return racing and job.spent > spent
        job.pricing_cost = growth * sum(search.spent for search in proof.searches)
        if growth > 1 and job.pricing_cost > 2 * job.horizon:
            return False
        self.proof, self.unpriced = None, 0.0
        if proof.prices is ascent.prices:
            self.ceilings = ceilings if growth == 1 else None
            found = [np.concatenate(search.centers) for search in proof.searches]
            ascent.explore(np.concatenate(found), np.repeat(np.arange(len(found)), list(map(len, found))), job.run)
            if ascent.missed_much:
                ascent.reheat(_FIRST_SOFTNESS * job.loss / ascent.k)
                return True
        if growth > 1:
            prices = self._extended(layout.points, np.arange(len(layout.points)), job)
            self.proof = self._proof(layout.points, layout.weights, prices, ceilings - proof.slack, proof.slack, job)
        elif self.bound < job.needed:
            self._move_on(job)
        return True

    def _cells_of(self, starts: Indices) -> Indices:
        return np.searchsorted(self.summary.starts, starts, side="right") - 1

    def _extended(self, points: Floats, starts: Indices, job: Job) -> Floats:
        """Prices for a finer summary. Within a cell they follow the distance to the centres whose reach ends there."""
        ascent, cells = self.ascent, self._cells_of(starts)
        pool = ascent.pool.take(ascent.pool.shares > 1e-6)
        widths = ascent.temperatures + np.sqrt(ascent.prices * self.summary.scatters)
        rims = rim_centers(ascent.cloud, ascent.prices, widths, pool.centers, pool.shares, job.run.stop)
        offsets = ascent.prices - ((ascent.points - rims) ** 2).sum(axis=1)
        job.spent += 3e-8 * points.size
        return np.maximum(offsets[cells] + _moments.distances(points, rims, cells), 0)

    def _refine(self, job: Job) -> None:
        old, finer = self.ascent, job.layout.summary(_REFINEMENT * len(self.summary.points))
        prices, masses = self._extended(finer.points, finer.starts, job), old.masses[self._cells_of(finer.starts)]
        if not job.run.stopped:
            self.summary, self.ascent = finer, Ascent(finer.points, finer.weights, old.regions, prices, masses,
                                                      old.pool.take(old.pool.idle < 3), old.softness, old.rng)
