"""The price bound for one choice of regions: ascend and cool, price exactly when it pays, and refine the summary.

Any prices are valid, so on many points they are learnt on a summary and extended. Only the pricing sees every point.
"""

from dataclasses import dataclass, replace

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
_FIRST_CELLS = 1000
_CELLS_PER_CLUSTER = 30
_REFINEMENT = 4
_MAX_CELLS = 200_000


@dataclass
class Relaxation:
    summary: Summary
    ascent: Ascent
    bound: float = 0.0  # on the layout's points, for clusterings with their centres in the ascent's regions
    ceilings: Floats | None = None  # on each group's gains under the ascent's prices, if those are for all points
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

    def advance(self, job: Job) -> bool:
        """One round of ascent, and what follows once it settles. Returns False if the effort left is too little."""
        ascent, lost = self.ascent, self.summary.lost
        if not ascent.settled:
            ascent.step(job.run)
            self.ceilings, self.unpriced = None, self.unpriced + ascent.spent
            job.spent, ascent.spent = job.spent + ascent.spent, 0.0
            return True
        softness, estimate = ascent.k * ascent.softness, ascent.estimate + lost
        if estimate < job.needed and softness < max(0.02 * job.loss, 0.5 * (job.loss - estimate)):
            job.round_off(ascent.pool.centers, ascent.pool.shares, ascent.pool.masses, self.summary)
        loss, gap = job.loss, job.loss - estimate
        stalled = softness < max(min(_STALL * gap, _BRANCH_SOFTNESS * loss), _LAST_SOFTNESS * loss, 0.02 * lost)
        coarse = softness < 0.5 * lost and lost > _STALL * gap and len(ascent.points) < _MAX_CELLS
        if (stalled or coarse or estimate > job.needed or self.unpriced > 2 * job.pricing_cost
                or gap < (job.loss - self.bound) / 20):
            slack = max(0.5 * (estimate - job.needed), 0.05 * min(softness, gap), 1e-12 * loss)
            if not self._price(slack / ascent.k, job):
                return False
            if self.bound >= job.needed:
                return True
            if ascent.missed_much:
                ascent.reheat(_FIRST_SOFTNESS * loss / ascent.k)
                return True
        if coarse:
            self._refine(job)
        elif stalled:
            self.stalled = True
        else:
            ascent.set_softness(ascent.softness / 2)
        return True

    def _price(self, slack: float, job: Job) -> bool:
        """Prove what the prices are worth, and show the ascent the clusters that it missed."""
        ascent, layout, before = self.ascent, job.layout, job.spent
        if job.pricing_cost > 2 * job.left:
            return False
        searches = self._searches(ascent.points, ascent.weights, ascent.prices, ascent.gains, slack, job)
        ascent.explore(np.concatenate([search.centers for search in searches]),
                       np.repeat(np.arange(len(searches)), [len(search.centers) for search in searches]), job.run)
        ceilings, prices = np.array([search.ceiling for search in searches]), ascent.prices
        if ascent.points is layout.points:
            self.ceilings = ceilings
        elif all(search.complete for search in searches) and not ascent.missed_much:
            prices = self._extended(layout.points, np.arange(len(layout.points)), job)
            searches = self._searches(layout.points, layout.weights, prices, ceilings,
                                      max(slack, 0.02 * self.summary.lost / ascent.k), job)
            ceilings = np.array([search.ceiling for search in searches])
        if len(prices) == len(layout.points):
            self.bound = max(self.bound, price_bound(layout.weights, prices, ascent.regions.counts, ceilings))
        if not job.run.stopped:
            job.pricing_cost = job.spent - before + sum(search.forecast for search in searches if not search.complete)
        self.unpriced = 0.0
        return all(search.complete for search in searches)

    def _searches(self, points: Floats, weights: Floats, prices: Floats, gains: Floats, slack: float,
                  job: Job) -> list[Pricing]:
        searches = []
        for (_, boxes), gain in zip(self.ascent.regions.groups(), gains, strict=True):
            searches.append(Pricing(points, weights, prices, boxes, gain, slack=slack).run(job.run, job.left))
            job.spent += searches[-1].spent
        return searches

    def _cells_of(self, starts: Indices) -> Indices:
        return np.searchsorted(self.summary.starts, starts, side="right") - 1

    def _extended(self, points: Floats, starts: Indices, job: Job) -> Floats:
        """Prices for a finer summary. Within a cell they follow the distance to the centres whose reach ends there."""
        ascent, cells = self.ascent, self._cells_of(starts)
        pool = ascent.pool.take(ascent.pool.shares > 1e-6)
        widths = ascent.temperatures + np.sqrt(ascent.prices * self.summary.scatters)
        rims = rim_centers(ascent.cloud, ascent.prices, widths, pool.centers, pool.shares, job.run.stop)
        offsets = ascent.prices - ((ascent.points - rims) ** 2).sum(axis=1)
        job.spent += 1e-8 * points.size
        return np.maximum(offsets[cells] + _moments.distances(points, rims, cells), 0)

    def _refine(self, job: Job) -> None:
        old, finer = self.ascent, job.layout.summary(_REFINEMENT * len(self.summary.points))
        prices, masses = self._extended(finer.points, finer.starts, job), old.masses[self._cells_of(finer.starts)]
        if not job.run.stopped:
            self.summary, self.ascent = finer, Ascent(finer.points, finer.weights, old.regions, prices, masses,
                                                      old.pool.take(old.pool.idle < 3), old.softness, old.rng)
