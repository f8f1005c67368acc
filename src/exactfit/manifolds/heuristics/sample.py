"""The rows that a search works on: a bounded number of them, without far outliers, on the axes that hold any signal."""

import copy
import math
from typing import Any, Self

import numpy as np

from exactfit._core import checks
from exactfit._core.axes import inliers, on_axes, principal_axes
from exactfit._core.rows import Rows, thinned
from exactfit._core.run import Run
from exactfit._core.span import power_of_two
from exactfit._core.types import Floats
from exactfit.kernels import nearest_center

_MOST_ROWS, _MOST_ENTRIES, _AXIS_ROWS = 16_000, 1 << 24, 4000
MOST_AXES, _ALL_AXES = 160, 8
_HELD_OUT = 6  # one row in so many
_FAR = 6.0  # a row this many times the median distance from a fit is an outlier, and does not pull on it


def least_rows(dim: int) -> int:
    """Distinct ones, for a fit of this dimension."""
    return 8 if dim == 1 else 4 * dim + 16


class Sample:
    """Row i is `origin + scale * points[i] @ axes`, but for a squared distance `scale**2 * lost[i]`.

    `X` has passed `checks.rows`. Searches that share a sample add their nominal seconds to `work`.
    """

    def __init__(self, X: Any, weights: Floats | None, least_axes: int, rng: np.random.Generator, run: Run) -> None:
        run.hold_blas()
        rows = Rows(X, weights)
        self.distinct, self.work = rows.size, 0.0
        chosen, masses = thinned(
            rows.masses, max(min(_MOST_ROWS, _MOST_ENTRIES * X.shape[0] // max(X.size, 1)), 2000), rng
        )
        table = checks.points(X[rows.row_of[chosen]])
        kept = np.flatnonzero(inliers(table, masses))
        table, self.weights = table[kept], masses[kept] / masses[kept].sum()
        self.origin, axes = principal_axes(
            table[:_AXIS_ROWS], self.weights[:_AXIS_ROWS], max(MOST_AXES, least_axes), rng
        )
        squares = nearest_center(table, self.origin[None], n_jobs=run.threads)[1]
        self.scale = power_of_two(math.sqrt(float(self.weights @ squares)))
        points, squares = on_axes(table, self.origin, axes) / self.scale, squares / self.scale / self.scale
        self.variance = float(self.weights @ squares)
        self._signal = _signal_axes(self.weights @ points**2, self.variance, min(len(kept), _AXIS_ROWS), X.shape[1])
        count = max(self._signal, least_axes)
        self.axes, self.points = axes[:count], np.ascontiguousarray(points[:, :count])
        self.lost = np.maximum(squares - np.einsum("ij,ij->i", self.points, self.points), 0)
        self.held_out = np.arange(len(kept)) % _HELD_OUT == 0
        self.training_weights = np.where(self.held_out, 0.0, self.weights)

    def narrowed(self, least_axes: int) -> Self:
        """The same rows on fewer axes, with a count of work of their own."""
        other, count = copy.copy(self), max(self._signal, least_axes)
        other.axes, other.points = self.axes[:count], np.ascontiguousarray(self.points[:, :count])
        other.lost, other.work = self.lost + (self.points[:, count:] ** 2).sum(axis=1), 0.0
        return other

    def pulls(self, squares: Floats, weights: Floats) -> Floats:
        """The weights, summing to 1, without those of outliers from a fit at these squared distances."""
        kept = np.where(squares + self.lost <= self._cap(squares), weights, 0.0)
        return kept / kept.sum() if kept.any() else weights / weights.sum()

    def held_out_loss(self, squares: Floats) -> float:
        """With each row's loss capped, so that no outlier decides between two fits."""
        losses = np.minimum(squares + self.lost, self._cap(squares))
        return float(np.average(losses[self.held_out], weights=self.weights[self.held_out])) + 1e-14 * self.variance

    def _cap(self, squares: Floats) -> float:
        return max(_FAR**2 * float(np.quantile((squares + self.lost)[:2000], 0.75)), 1e-3 * self.variance)


def _signal_axes(variances: Floats, total: float, n: int, m: int) -> int:
    """How many axes stand out from the spectrum of noise with the mean variance of the rest (Marchenko and Pastur)."""
    rest = (total - np.r_[0, variances.cumsum()[:-1]]) / (m - np.arange(len(variances)))
    noisy = variances <= 1.05 * (1 + math.sqrt(m / n)) ** 2 * rest + 1e-13 * total
    count = int(noisy.argmax()) if noisy.any() else len(variances)
    # Equal variances of signal look like noise too, but are too large for it.
    return max(count + 2, _ALL_AXES, int(np.count_nonzero(variances > 0.004 * total)))
