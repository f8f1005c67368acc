"""The bound from covering: k balls of radius L / 2k cover a curve, and their centres are a k-means solution.

So with K a lower bound on the k-means loss, the curve's loss is at least (sqrt(K) - L / 2k)^2.
"""

from .._core.run import Run
from ..clustering import solve_kmeans
from ..families import Curves
from ._search import Search
from ._summary import Summary

_MOST_CENTERS = 128


def tighten(search: Search, run: Run, effort: float, summary: Summary) -> None:
    """Bound k-means for the k that looks best on the summary, if even that could beat the present bound."""
    if search.size < 3:
        return
    family = Curves(search.shape.length)
    unseen = max(search.variance - summary.variance, 0.0) if summary.origin is not None else 0.0
    promise, best = 1.1 * search.lower_bound, None
    for k in summary.counts(min(search.size - 1, _MOST_CENTERS)):
        if run.stopped or k * search.points.size * 2e-9 > max(4 * effort, 0.1):
            break
        summary.skeleton(k)
        if (hope := family.loss_bound(summary.kmeans_loss[k] + unseen, family.covering_radius(k))) > promise:
            promise, best = hope, k
    if best is not None and not run.stopped:
        clusters = solve_kmeans(search.points, search.weights, best, tol=1e-2, prove=True, rng=search.rng,
                                run=run.part(quiet=True), effort=effort)
        search.prove(family.loss_bound(clusters.lower_bound, family.covering_radius(best)))
