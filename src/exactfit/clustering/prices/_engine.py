"""The order of work: ascend and cool, price exactly when it pays, refine the summary, and close what gap is left."""

import math

import numpy as np

from ..._core.run import Run
from ..._core.types import Floats
from ...kernels import nearest_center
from .. import _moments, heuristic
from .._search import Search
from ..heuristic._hartigan import merged
from ._ascent import Ascent
from ._cloud import rim_centers
from ._layout import Layout, principal_axes
from ._partition import Partitioning, gains_of, incidence
from ._pricing import Pricing, price_bound

_FIRST_SOFTNESS = 0.05  # as a share of a cluster's loss, like the next
_LAST_SOFTNESS = 1e-10
_STALL = 0.1  # once the softness is this share of the gap, the gap is not the smoothing's
_REFINEMENT = 4
_MAX_CELLS = 300_000
_FIRST_LIST = 4000
_MAX_LIST_ENTRIES = 20_000_000


def tighten(search: Search, run: Run, effort: float) -> bool:
    """Raise the bound, and lower the loss, of a search that has a clustering. Returns whether more effort may help."""
    if search.done or run.stopped or not isinstance(search.points, np.ndarray):
        return isinstance(search.points, np.ndarray)
    run.hold_blas()
    if "prices" not in search.memory:
        principal = principal_axes(search)
        if principal is None or principal[1] > 0.5 * (search.loss - search.lower_bound):
            search.memory["prices"] = None
            return False
        layout = Layout(search, principal[0], run)
        if run.stopped:
            return True
        search.memory["prices"] = _Engine(search, layout, principal[1], run)
    engine = search.memory["prices"]
    return engine is not None and engine.work(search, run, effort)


class _Engine:
    def __init__(self, search: Search, layout: Layout, dropped: float, run: Run) -> None:
        self.search, self.layout, self.dropped, self.run = search, layout, dropped, run
        self.summary = layout.summary(max(1000, 30 * search.k))
        self.ascent = self._first_ascent()
        self.spent = self.limit = 0.0
        self.pricing_cost = 0.0  # of the last exact pricing, or its forecast
        self.priced_at = 0.0  # the ascent's effort by then
        self.ceiling: float | None = None  # on the gains under the ascent's prices, if proven
        self.proven = 0.0
        self.leeway, self.most_clusters = math.inf, _FIRST_LIST  # for the next list
        self.closing = self.finished = False

    def work(self, search: Search, run: Run, effort: float) -> bool:
        self.run, self.limit = run, self.spent + self.ascent.spent + effort
        while not (search.done or run.stopped or self.finished) and self.left > 0:
            if not (self._close() if self.closing else self._advance()):
                break
            run.report(search.gap)
        return not self.finished

    @property
    def left(self) -> float:
        left = self.limit - self.spent - self.ascent.spent
        return min(left, self.run.remaining * self.run.threads) if self.run.timed else left

    @property
    def whole(self) -> bool:
        return self.summary.points is self.layout.points

    def _first_ascent(self) -> Ascent:
        """Start where the incumbent's clusters gain about equally."""
        search, summary = self.search, self.summary
        labels = search.labels[self.layout.order[summary.starts]]
        masses, centers = _moments.means(summary.points, summary.weights, labels, search.k)
        unit = search.loss / search.k
        prices = _moments.distances(summary.points, centers, labels) + 0.5 * unit / masses[labels]
        ascent = Ascent(
            summary.points,
            summary.weights,
            search.k,
            prices,
            masses[labels],
            centers[masses > 0],
            _FIRST_SOFTNESS * unit,
            search.rng,
        )
        return ascent

    def _advance(self) -> bool:
        """One round of ascent, and what follows once it settles. Returns False if the effort left is too little."""
        search, ascent = self.search, self.ascent
        if not ascent.settled:
            ascent.step(self.run)
            self.ceiling = None
            return True
        softness, estimate = search.k * ascent.softness, ascent.estimate + self.summary.lost
        if softness < 0.5 * (search.needed - estimate) or (self.whole and softness < 0.02 * search.loss):
            self._round(ascent.centers, ascent.shares)
        gap = search.loss - estimate
        stalled = softness < max(_STALL * gap, _LAST_SOFTNESS * search.loss)
        coarse = not self.whole and softness < 0.5 * self.summary.lost
        if (
            stalled
            or coarse
            or estimate > search.needed
            or gap < (search.loss - self.proven) / 20
            or ascent.spent - self.priced_at > self.pricing_cost
        ):
            if not self._price(
                max(0.5 * (estimate - search.needed), 0.05 * min(softness, gap), 1e-12 * search.loss) / search.k
            ):
                return False
            if search.done:
                return True
            if ascent.violation > 2 and ascent.rounds <= 40:
                ascent.cool(min(max(ascent.violation / 30, 1), _FIRST_SOFTNESS * search.loss / softness))
                return True
        if coarse and (not stalled or self.summary.lost > _STALL * gap) and len(ascent.points) < _MAX_CELLS:
            self._refine()
        elif stalled and (self.whole or coarse):
            self.closing, self.finished = True, not self.whole
        else:
            ascent.cool(0.5)
        return True

    def _price(self, slack: float) -> bool:
        """Prove what the prices are worth, and show the ascent the clusters that it missed."""
        ascent, layout, k = self.ascent, self.layout, self.search.k
        if self.pricing_cost > 2 * self.left:
            return False
        pricing = Pricing(ascent.points, ascent.weights, ascent.prices, ascent.gain, slack=slack).run(
            self.run, self.left
        )
        self.spent += pricing.spent
        self.pricing_cost, self.priced_at = (
            pricing.spent if pricing.complete else max(pricing.spent, pricing.forecast),
            ascent.spent,
        )
        ascent.explore(pricing.centers, self.run)
        prices = ascent.prices
        if pricing.complete and not self.whole and ascent.violation <= 2:
            prices = self._extended(layout.points, np.arange(len(layout.points)))
            pricing = Pricing(
                layout.points, layout.weights, prices, pricing.ceiling, slack=max(slack, 0.02 * self.summary.lost / k)
            ).run(self.run, self.left)
            self.spent += pricing.spent + 2e-8 * layout.points.size
            self.pricing_cost += pricing.spent + 2e-8 * layout.points.size
        if len(prices) == len(layout.points):
            self.ceiling = pricing.ceiling
            self._prove(price_bound(layout.weights, prices, k, pricing.ceiling))
        return pricing.complete

    def _prove(self, bound: float) -> None:
        self.proven = max(self.proven, self.layout.original_bound(bound))
        self.search.prove(self.proven)

    def _extended(self, points: Floats, starts: np.ndarray) -> Floats:
        """Prices for a finer summary. Within a cell they follow the distance to the centres whose reach ends there."""
        ascent, summary = self.ascent, self.summary
        widths = ascent.temperatures + np.sqrt(ascent.prices * summary.scatters)
        used = ascent.shares > 1e-6
        rims = rim_centers(
            ascent.cloud, ascent.prices, widths, ascent.centers[used], ascent.shares[used], self.run.stop
        )
        cells = np.searchsorted(summary.starts, starts, side="right") - 1
        offsets = ascent.prices - ((summary.points - rims) ** 2).sum(axis=1)
        return np.maximum(offsets[cells] + _moments.distances(points, rims, cells), 0)

    def _refine(self) -> None:
        old, finer = self.ascent, self.layout.summary(_REFINEMENT * len(self.summary.points))
        cells = np.searchsorted(self.summary.starts, finer.starts, side="right") - 1
        prices = self._extended(finer.points, finer.starts)
        if self.run.stopped:
            return
        self.summary, self.ascent = (
            finer,
            Ascent(
                finer.points,
                finer.weights,
                old.k,
                prices,
                old.masses[cells],
                old.centers[old.idle < 3],
                old.softness,
                old.rng,
            ),
        )
        self.ascent.spent = old.spent + 1e-8 * self.layout.points.size

    def _round(self, centers: Floats, shares: Floats) -> None:
        """Offer the clustering that comes of merging a fractional choice of centres down to k."""
        search, summary = self.search, self.summary
        used = shares > 1e-3
        centers, shares = centers[used], shares[used]
        if len(centers) < search.k:
            return
        masses = shares * self.ascent.masses[nearest_center(centers, summary.points, n_jobs=1)[0]]
        centers = _moments.means(
            centers, masses, merged(centers.copy(), masses.copy(), search.k, self.run.stop), search.k
        )[1]
        self.spent += 2e-4 + 3e-9 * (len(shares) ** 2 + len(summary.points) * search.k * centers.shape[1])
        if not self.whole:
            distances = nearest_center(summary.points, centers, n_jobs=1)[1]
            if float(summary.weights @ distances) + self.dropped + 0.5 * summary.lost > search.needed:
                return
            self.spent += 1e-7 * len(search.points)
        labels = nearest_center(search.points, centers @ self.layout.axes.T, n_jobs=self.run.threads)[0]
        heuristic.polish(search, self.run, labels, search.loss)

    def _close(self) -> bool:
        """List the clusters that a better clustering could use, or as many as fit, and search among them."""
        search, ascent, layout = self.search, self.ascent, self.layout
        assert self.ceiling is not None
        base = price_bound(layout.weights, ascent.prices, search.k, self.ceiling)

        def wanted() -> float:
            return search.needed + 0.1 * (search.loss - search.needed) - base

        leeway = min(self.leeway, wanted(), self.ceiling)
        if leeway <= 1.01 * (self.proven - base):
            self.finished = True
            return False
        listing = Pricing(layout.points, layout.weights, ascent.prices, self.ceiling, leeway=leeway)
        listing.run(self.run, self.left, self.most_clusters)
        self.spent += listing.spent
        if len(listing.clusters) > self.most_clusters or (
            not listing.complete and listing.spent < self.left and not self.run.stopped
        ):
            self.leeway = leeway / 2
            return True
        if not listing.complete:
            return False
        leeway = self.ceiling - listing.ceiling
        columns = incidence(listing.clusters, len(layout.points))
        shortfalls = (self.ceiling - gains_of(columns, layout.points, layout.weights, ascent.prices)) / leeway
        means = (columns.T @ (layout.weights[:, None] * layout.points)) / (layout.weights @ columns)[:, None]
        tree = Partitioning(columns, shortfalls, search.k)
        spent, nodes = self.spent, 0
        while not (tree.complete or search.done or self.run.stopped) and self.left > 0:
            used, amounts = tree.step(self.run)
            self.spent = spent + tree.spent
            self._round(means[used], amounts)
            tree.cutoff = min(tree.cutoff, wanted() / leeway)
            self._prove(base + leeway * tree.bound * (1 - 1e-9))
            self.run.report(search.gap)
            nodes += 1
        if tree.complete:
            self.finished = tree.bound < 0.999 * tree.cutoff or columns.nnz > _MAX_LIST_ENTRIES / 4
            self.leeway, self.most_clusters = 1.5 * leeway, max(self.most_clusters, 10 * len(listing.clusters))
        return True
