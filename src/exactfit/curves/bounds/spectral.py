"""The bound from the singular values s_j of the weighted, centred points.

A short curve cannot spread far in many directions. In `Chain`'s inequality, take as dual vectors the running sums of
the weighted points, after shrinking each principal component to a deviation of min(s_j, t). Whatever the order, a
running sum has norm at most t / 2, which gives

    loss >= sum_j min(s_j, t)^2,   where t solves   sum_j max(s_j - t, 0) = L / 2.

Those of a closed curve may all be shifted. Any two differ by at most t / 2, so by Jung's theorem they fit in a ball
of radius t / sqrt(8), and L / sqrt(2) takes the place of L.

The same values bound the k-means loss for every k by the sum of s_j^2 over j >= k, and so the curve's by covering.
"""

import math

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.ledger import Bound
from exactfit.families import Curves

from .._search import Search

_MAX_OPERATIONS = 2e10


def tighten(search: Search, run: Run) -> None:
    family, size, width = Curves(search.shape.length), search.size, search.points.shape[1]
    rounding = (size + width + 8) * EPS
    search.prove(Bound(family.loss_bound(search.variance * (1 - 4 * rounding), family.covering_radius(1)), "variance"))
    if search.done or run.stopped or not search.dense or (size + 8 * width) * width**2 > _MAX_OPERATIONS:
        return
    run.hold_blas()
    values = np.linalg.eigvalsh(_covariance(search, run))
    values = np.maximum(values - 4 * rounding * values.sum(), 0)[::-1]
    tails = values[::-1].cumsum()[::-1]
    k = 1 + int((np.sqrt(tails) - family.length / (2 * np.arange(1, width + 1))).argmax())
    search.prove(Bound(family.loss_bound(tails[k - 1] * (1 - rounding), family.covering_radius(k)), "spectral"))

    deviations = np.sqrt(values)
    half = family.length / (math.sqrt(8) if search.shape.loops else 2) * (1 + rounding)
    level = float(((deviations.cumsum() * (1 - rounding) - half) / np.arange(1, width + 1)).max())
    search.prove(Bound(float((np.minimum(deviations, max(level, 0.0)) ** 2).sum()) * (1 - rounding), "spectral"))


def _covariance(search: Search, run: Run) -> Floats:
    """Rows that a stop leaves out only lower the eigenvalues."""
    total = np.zeros((search.points.shape[1],) * 2)
    for part in chunks(search.size, 8192):
        rows = search.points[part] - search.mean
        rows *= np.sqrt(search.weights[part])[:, None]
        total += rows.T @ rows
        if run.stopped:
            break
    return total
