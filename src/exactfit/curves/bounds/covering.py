"""The bound from covering: k balls of radius L / 2k cover a curve, and their centres are a k-means solution.

So with K a lower bound on the k-means loss, the curve's loss is at least (sqrt(K) - L / 2k)^2.
"""

from exactfit._core.results import Status
from exactfit._core.run import Run
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine
from exactfit.clustering import solve_kmeans
from exactfit.families import Curves

from .. import _rates
from .._search import Search
from ..heuristics.summary import Summary

_MOST_CENTERS = 128


class Covering(Engine):
    """Bounds k-means for the k that looks best on the summary, if even that could beat the present bound."""

    share = 0.2

    def __init__(self, search: Search, summary: Summary) -> None:
        self.search, self._summary, self._effort = search, summary, 0.0

    def step(self, run: Run, effort: float) -> bool:
        search, summary = self.search, self._summary
        if search.size < 3 or effort < 1.3 * self._effort:
            return search.size >= 3
        family, self._effort = Curves(search.shape.length), effort
        unseen = max(search.variance - summary.variance, 0.0) if summary.origin is not None else 0.0
        promise, best, every_k = 1.1 * search.lower_bound, None, True
        for k in summary.counts(min(search.size - 1, _MOST_CENTERS)):
            if run.stopped or _rates.COVERING(k * search.points.size) > max(4 * effort, 0.1):
                every_k = False
                break
            summary.skeleton(k)
            if (hope := family.loss_bound(summary.kmeans_loss[k] + unseen, family.covering_radius(k))) > promise:
                promise, best = hope, k
        if best is None or run.stopped:
            return not every_k
        clusters = solve_kmeans(
            search.points,
            search.weights,
            best,
            tol=1e-2,
            prove=True,
            rng=search.rng,
            run=run.part(quiet=True),
            effort=effort,
        )
        search.prove(Bound(family.loss_bound(clusters.lower_bound, family.covering_radius(best)), "covering"))
        return not every_k or clusters.status == Status.WORK_LIMIT
