"""Explicit coordinates for rows under a kernel, so that a search can treat them as it treats any rows."""

import math
from typing import Any

import numpy as np

from .cholesky import factor
from .gram import Gram
from .rounding import Distortion, resolution
from .rows import Rows, distinct_rows
from .run import Run
from .types import Floats, Indices, Kernel

_FACTORING_SHARE = 0.15  # of a time limit; the last block of pivots and the bound on the error take as long again


class Features:
    """Every row's projection onto the span of some rows in the kernel's feature space.

    `pins` are rows that the span must reach even if they have no weight. It has at most `most` dimensions, and under a
    time limit as many as there is time for. If `strict`, a loss that is lost in the matrix's rounding is refused.
    """

    def __init__(
        self,
        X: Any,
        weights: Floats | None,
        kernel: Kernel,
        run: Run,
        *,
        pins: Indices | None = None,
        most: float = math.inf,
        strict: bool = False,
    ) -> None:
        pins = np.empty(0, np.intp) if pins is None else pins
        self.gram = Gram(X, kernel)
        self._strict = strict
        self.shares = Rows(X, weights, merge=False).weights
        self._row_of, point_of = distinct_rows(X, slice(None))
        spanning = np.bincount(point_of, self.shares) > 0
        spanning[point_of[pins]] = True
        self._factor = factor(self.gram, run.part(_FACTORING_SHARE), rows=self._row_of, spanning=spanning, most=most)
        self.coordinates = self._factor.coordinates[point_of]
        self.residuals = self._factor.residuals[point_of]
        self.complete = self._factor.complete
        self.cut_short = not self.complete and len(self._factor.pivots) < most
        self.errors = self._factor.errors[point_of]
        squares, stretch = self._factor.shifts()
        self.noise = squares[point_of]  # how wrong each row's squared distance to a point near it can be
        self.distortion = Distortion.of_shifts(np.r_[self.noise, self.noise[pins]], self.shares, stretch)

    def coefficients(self, points: Floats) -> Floats:
        """Points given in `coordinates`, as combinations of the rows."""
        result = np.zeros((len(points), self.gram.size))
        result[:, self._row_of[self._factor.pivots]] = self._factor.coefficients(points)
        return result

    def is_zero(self, loss: float, noise: float, detail: Floats) -> bool:
        """Whether a loss is only its `noise`, and that is nothing beside the spacing of the points `detail`."""
        if loss == 0:
            return True
        if loss > noise or not self.complete or noise == math.inf:
            return False
        if resolution(math.sqrt(noise), detail) >= math.sqrt(noise):
            return True
        if self._strict:
            raise self.gram.too_coarse(loss, noise)
        return False
