"""The bound from covering: k balls of radius L / 2k cover a curve, and their centres are a k-means solution.

So with K a lower bound on the k-means loss, the curve's loss is at least (sqrt(K) - L / 2k)^2. A tree needs
somewhat larger balls: see `Trees`.
"""

import math

from exactfit._core.results import Status
from exactfit._core.run import Run
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound
from exactfit.clustering import solve_kmeans

from .. import _rates
from .._search import CurveSearch
from ..forks.search import family_of
from ..heuristics.summary import Summary

_MOST_CENTERS = 256  # estimating the promise of more costs much; a long curve in 20 columns does best near 200
_USUAL_GAP = 0.1  # of those bounds, so a k must promise this much more than the ledger has
_FAINT = 0.3  # of the loss; in the plane the promise is about a tenth, and the cheapest bounds keep none of it


class Covering(Engine):
    """Bounds k-means for the k that looks best on a summary, if even that could beat the present bound."""

    name = "covering"
    search: CurveSearch

    def __init__(self, search: CurveSearch) -> None:
        super().__init__(search)
        self._promises: dict[int, float] = {}  # for each k, the bound if k-means were proven exactly
        self._needs = 0.0

    @classmethod
    def suits(cls, search: CurveSearch) -> bool:
        return search.size >= 3

    def forecast(self) -> float:
        if not self._promises:
            return self._bounding_cost(2)
        return max(self._needs, min(map(self._bounding_cost, self._hopeful_counts()), default=math.inf))

    def step(self, run: Run, work: float) -> float:
        search = self.search
        spent = 0.0 if self._promises else self._estimate_promises(run)
        affordable = [k for k in self._hopeful_counts() if self._bounding_cost(k) <= work]
        if run.stopped or not affordable:
            return spent
        k = max(affordable, key=self._promises.__getitem__)
        clusters, clustering_work = solve_kmeans(
            search.points,
            search.weights,
            k,
            tol=1e-2,
            prove=True,
            rng=search.rng,
            run=run.part(quiet=True),
            effort=work,
        )
        bound = self._bound(clusters.lower_bound, k)
        faintness = max(_FAINT * search.loss / self._promises[k], 1.0)
        has_gained = bound > 1.01 * search.lower_bound
        search.prove(Bound(bound, self.name))
        if clusters.status == Status.OPTIMAL:
            self._promises[k] = 0.0
        # The search begins afresh each time. Once it stops gaining, it needs a stronger and much dearer method.
        # A faint promise is the small excess of a k-means bound over the radius, so that bound must be closer still.
        self._needs = work * (1.5 if has_gained else 3 * faintness)
        return spent + clustering_work

    def _estimate_promises(self, run: Run) -> float:
        """For rising k, until the promise has passed its peak. Returns the work spent."""
        search = self.search
        summary = Summary(search, run)
        unseen = 0.0 if summary.sketch.axes is None else max(search.variance - summary.sketch.variance, 0.0)
        for k in summary.counts(min(max(search.size - 1, 1), _MOST_CENTERS)):
            loss = summary.clusters(k, summary.budget).loss + unseen
            self._promises[k] = self._bound(loss, k)
            if run.stopped or loss <= max(search.lower_bound, *self._promises.values()):
                break
        return summary.budget.spent

    def _hopeful_counts(self) -> list[int]:
        return [k for k, promise in self._promises.items() if promise > (1 + _USUAL_GAP) * self.search.lower_bound]

    def _bound(self, kmeans_loss: float, k: int) -> float:
        family = family_of(self.search.shape)
        return family.loss_bound(kmeans_loss, family.covering_radius(k))

    def _bounding_cost(self, k: int) -> float:
        points = self.search.points
        return _rates.COVERING(self.search.size, points.size, k * points.size, k * points.shape[1])
