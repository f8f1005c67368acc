"""A first fit for a few points of equal weight, where the calls between the usual steps would take most of the time."""

import numpy as np

from exactfit._core.types import Floats

from . import _rates
from ._restarts import Restarts
from .descent import Descent, Fit, Points
from .rounding import dense_rows

_MOST_CLUSTERS = 16  # beyond it, short lists of centres gain more than their calls cost
_MOST_COSTS, _MOST_PRODUCTS = 1 << 13, 1 << 19  # of a step; beyond them BLAS does too
_SMALL_CLUSTER = 16  # points. Exchanges cost the square of this, and gain its inverse square.
_PRECISION = 2e-4  # of a trial, which ranks them well enough; the best goes on to the usual descent
# On random inputs, more trials than these and more repeats of the best loss hardly lowered it.
_TRIALS, _TRIALS_A_CLUSTER, _REPEATS = 12, 2, 6


def suits(points: Points) -> bool:
    (n, m), k = points.coordinates.shape, points.sizes.k
    return points.sizes.equal and k <= _MOST_CLUSTERS and n * k <= _MOST_COSTS and n * k * m <= _MOST_PRODUCTS


def best_of(points: Points, starts: list[Floats], last: Descent) -> Fit:
    """Try these centres, then fresh ones and changes of the best in turn. The work is charged to `last`."""
    (n, m), sizes, k = points.coordinates.shape, points.sizes, points.sizes.k
    exchanging = n <= _SMALL_CLUSTER * k
    rows = dense_rows(points.coordinates, np.arange(n))
    search = Restarts(rows, k, sizes.least, sizes.most, _PRECISION, exchanging, last.run.stop)

    def spent() -> float:
        return search.steps * _rates.RESTART_STEP(n * k, n * k * m) + _rates.EXCHANGE(0, search.pairs, 0, 0)

    is_cut_short = False
    for trial, chances in enumerate(last.rng.random((_TRIALS + _TRIALS_A_CLUSTER * k, k))):
        if trial < len(starts):
            search.from_centers(starts[trial])
        elif trial % 2:
            search.relocate(chances)
        else:  # even starts suit even sizes, and spread ones find far little clusters
            search.scatter(chances, spread=trial % 4 == 0)
        is_cut_short = spent() >= last.limit or last.run.stopped
        if is_cut_short or search.repeats >= _REPEATS or not search.best_loss:
            break
    last.work += spent()
    best = last.measured(search.best_labels, search.best_prices, feasible=True)
    last.settled = not is_cut_short
    if exchanging or is_cut_short:
        return best
    return min(best, last.from_centers(best.centers, best.prices, best.labels), key=lambda fit: fit.rank)
