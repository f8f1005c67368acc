"""What the parts of the price engine share: the search, its layout, and the account of effort."""

import numpy as np

from exactfit._core import moments
from exactfit._core.run import Run
from exactfit._core.team import Team
from exactfit._core.types import Floats
from exactfit._solve import rates
from exactfit.kernels import nearest_center

from ... import heuristics
from ..._search import KMeansSearch
from ...heuristics._hartigan import merged
from ._layout import Layout, Summary
from ._pricing import PairPricing, Pricing
from ._regions import LEAST_SHARE, Regions

_ROUNDING_SHARE = 0.15  # of the work, for optional roundings, which help only while the incumbent is not the optimum
_FREE_ROUNDING = 0.01  # nominal seconds besides, so that a short search gets some
_MERGED_PER_CLUSTER, _MERGED = 8, 100  # the most centres to merge, which takes time quadratic in their number
_KEPT_SCATTER = 0.9  # of the loss within a summary's cells; a clustering saves the rest by splitting cells


class Context:
    def __init__(self, search: KMeansSearch, layout: Layout, run: Run) -> None:
        self.search, self.layout, self.run = search, layout, run
        self.team = Team()
        self.spent = 0.0  # nominal seconds
        self.step_work = 0.0  # what the step in hand was given
        self._limit = 0.0
        self.pricing_cost = 0.0  # of the last exact pricing
        kinds = {PairPricing: layout.strategy.pairs, Pricing: layout.strategy.boxes}
        self.costs = {kind: 0.0 for kind in kinds if kinds[kind]}  # the same for each kind, with no regions
        self._rounding_cost = 0.0
        self._labels, self._loss = search.labels[:0], 0.0

    def resume(self, run: Run, team: Team, effort: float) -> None:
        self.run, self.team = run, team
        self.step_work = effort
        self._limit = self.spent + effort

    @property
    def left(self) -> float:
        return self._limit - self.spent

    @property
    def horizon(self) -> float:
        """A pricing can be resumed, so one that needs this much more than is left is still worth beginning."""
        return 2 * self.step_work

    @property
    def loss(self) -> float:
        """The incumbent's loss on the layout's axes: no bound there can be higher."""
        if self._labels is not self.search.labels:
            self._labels, self._loss = self.search.labels, self.layout.loss_of(self.search)
        return self._loss

    @property
    def needed(self) -> float:
        """The bound on the layout's points that ends the search, or failing that the highest worth working for."""
        least_gap = max(self.search.tol / 100, 1e-10)  # well within the tolerance, but clear of rounding
        return min(self.layout.needed_for(self.search.needed), self.loss * (1 - least_gap))

    def pricing_for(self, regions: Regions) -> type[Pricing]:
        """The kind that was last the cheapest, among those that suit these regions."""
        return min(self.costs, key=self.costs.__getitem__) if regions.unconfined else Pricing

    def round_off(self, centers: Floats, shares: Floats, masses: Floats, summary: Summary, *, optional: bool) -> None:
        """Offer the clustering that comes of merging a fractional choice of centres down to k.

        Optional roundings are held to a small share of the effort.
        """
        search, run = self.search, self.run
        used = np.argsort(-shares, kind="stable")[: _MERGED_PER_CLUSTER * search.k + _MERGED]
        used = used[(shares[used] > LEAST_SHARE) & (masses[used] > 0)]
        cost = rates.ROUND_OFF(len(used) ** 2, summary.points.size * search.k)
        if len(used) < search.k or (
            optional and self._rounding_cost + cost > _FREE_ROUNDING + _ROUNDING_SHARE * self.spent
        ):
            return
        centers, masses = centers[used], (shares * masses)[used]
        owners = merged(centers.copy(), masses.copy(), search.k, run.stop)
        centers = moments.means(centers, masses, owners, search.k)[1]
        self.spent, self._rounding_cost = self.spent + cost, self._rounding_cost + cost
        if summary.points is not self.layout.points:
            distances = nearest_center(summary.points, centers, n_jobs=run.threads)[1]
            if (summary.weights * distances).sum() + _KEPT_SCATTER * summary.lost > self.loss:
                return
        labels = nearest_center(search.points, centers @ self.layout.strategy.axes.T, n_jobs=run.threads)[0]
        polishing = heuristics.polish(search, run, labels, limit=max(self.left, self.step_work / 4))
        self.spent += polishing
        self._rounding_cost += polishing
