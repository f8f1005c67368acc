"""The bound from the singular values s_j of the weighted, centred points.

A short curve cannot spread far in many directions. In `Chain`'s inequality, take as dual vectors the running sums of
the weighted points, after shrinking each principal component to a deviation of min(s_j, t). Whatever the order, a
running sum has norm at most t / 2, which gives

    loss >= sum_j min(s_j, t)^2,   where t solves   sum_j max(s_j - t, 0) = L / 2.

Those of a closed curve may all be shifted. Any two differ by at most t / 2, so by Jung's theorem they fit in a ball
of radius t / sqrt(8), and L / sqrt(2) takes the place of L.

On a tree, an edge's dual vector is the sum over the points beyond it. The sum over any subset has norm at most t / 2
too, so the first bound holds for trees with any number of leaves.

The same values bound the k-means loss for every k by the sum of s_j^2 over j >= k, and so the curve's by covering.
"""

import math

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .. import _rates
from .._search import CurveSearch
from ..forks.search import family_of

_WIDEST = 1400  # one call finds the eigenvalues and cannot be stopped, so it is kept to a fraction of a second


class Spectral(Engine):
    """It has one step."""

    name = "spectral"
    search: CurveSearch

    def __init__(self, search: CurveSearch) -> None:
        super().__init__(search)
        size, width = search.points.shape
        self._cost = _rates.COVARIANCE(size * width, size * width**2, width**3)

    @classmethod
    def suits(cls, search: CurveSearch) -> bool:
        return search.dense and search.points.shape[1] <= _WIDEST

    def forecast(self) -> float:
        return self._cost

    def step(self, run: Run, work: float) -> float:
        tighten(self.search, run)
        spent = self._cost
        self._cost = math.inf
        return spent


def by_variance(search: CurveSearch) -> None:
    """Covering with one ball, which needs no eigenvalues."""
    family = family_of(search.shape)
    variance = search.variance * (1 - 4 * _rounding(search))
    search.prove(Bound(family.loss_bound(variance, family.covering_radius(1)), "variance"))


def tighten(search: CurveSearch, run: Run) -> None:
    """Both bounds, for dense points."""
    family, rounding = family_of(search.shape), _rounding(search)
    run.hold_blas()
    values = np.linalg.eigvalsh(_covariance(search, run))
    values = np.maximum(values - 4 * rounding * values.sum(), 0)[::-1]
    counts = np.arange(1, len(values) + 1)

    tails = values[::-1].cumsum()[::-1]
    k = 1 + int((np.sqrt(tails) - family.length / family.radii_in(counts)).argmax())
    search.prove(Bound(family.loss_bound(tails[k - 1] * (1 - rounding), family.covering_radius(k)), Spectral.name))

    deviations = np.sqrt(values)
    half = family.length / (math.sqrt(8) if search.shape.loops else 2) * (1 + rounding)
    level = max(float(((deviations.cumsum() * (1 - rounding) - half) / counts).max()), 0.0)
    search.prove(Bound(float((np.minimum(deviations, level) ** 2).sum()) * (1 - rounding), Spectral.name))


def _rounding(search: CurveSearch) -> float:
    return (search.size + search.points.shape[1] + 8) * EPS


def _covariance(search: CurveSearch, run: Run) -> Floats:
    """Rows that a stop leaves out only lower the eigenvalues."""
    total = np.zeros((search.points.shape[1],) * 2)
    for part in chunks(search.size, 8192):
        rows = search.points[part] - search.mean
        rows *= np.sqrt(search.weights[part])[:, None]
        total += rows.T @ rows
        if run.stopped:
            break
    return total
