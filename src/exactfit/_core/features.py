"""Explicit coordinates for rows under a kernel, so that a search can treat them as it treats any rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cholesky import Factor, factor
from .gram import Gram, gram_of
from .rounding import Distortion, resolution
from .rows import distinct_rows, rows_of
from .run import Run
from .types import Floats, Indices, Kernel

_FACTORING_SHARE = 0.15  # of a time limit; the last block of pivots and the bound on the error take as long again


@dataclass(frozen=True, eq=False)
class Features:
    """Every row's projection onto the span of some rows in the kernel's feature space. `features_of` makes one."""

    gram: Gram
    shares: Floats  # of the weight
    coordinates: Floats
    residuals: Floats  # each row's squared distance from the span
    errors: Floats  # as in `Factor`
    noise: Floats  # how wrong each row's squared distance to a point near it can be
    distortion: Distortion
    factored: Factor  # of the distinct rows
    pivot_rows: Indices  # that span the space
    cut_short: bool  # whether time, and not the limit on the dimension, left the span incomplete
    strict: bool

    @property
    def complete(self) -> bool:
        return self.factored.complete

    def coefficients(self, points: Floats) -> Floats:
        """Points given in `coordinates`, as combinations of the rows."""
        result = np.zeros((len(points), self.gram.size))
        result[:, self.pivot_rows] = self.factored.coefficients(points)
        return result

    def is_zero(self, loss: float, noise: float, detail: Floats) -> bool:
        """Whether a loss is only its `noise`, and that is nothing beside the spacing of the points `detail`."""
        if loss == 0:
            return True
        if loss > noise or not self.complete or noise == math.inf:
            return False
        if resolution(math.sqrt(noise), detail) >= math.sqrt(noise):
            return True
        if self.strict:
            raise self.gram.too_coarse(loss, noise)
        return False


def features_of(
    X: Any,
    weights: Floats | None,
    kernel: Kernel,
    run: Run,
    *,
    pins: Indices | None = None,
    most: float = math.inf,
    strict: bool = False,
) -> Features:
    """Factor the Gram matrix.

    `pins` are rows that the span must reach even if they have no weight. It has at most `most` dimensions, and under a
    time limit as many as there is time for. If `strict`, a loss that is lost in the matrix's rounding is refused.
    """
    pins = np.empty(0, np.intp) if pins is None else pins
    gram = gram_of(X, kernel)
    shares = rows_of(X, weights, merge=False).weights
    row_of, point_of = distinct_rows(X, slice(None))
    spanning = np.bincount(point_of, shares) > 0
    spanning[point_of[pins]] = True
    factored = factor(gram, run.part(_FACTORING_SHARE), rows=row_of, spanning=spanning, most=most)
    squares, stretch = factored.shifts()
    noise = squares[point_of]
    return Features(
        gram,
        shares,
        coordinates=factored.coordinates[point_of],
        residuals=factored.residuals[point_of],
        errors=factored.errors[point_of],
        noise=noise,
        distortion=Distortion.of_shifts(np.r_[noise, noise[pins]], shares, stretch),
        factored=factored,
        pivot_rows=row_of[factored.pivots],
        cut_short=not factored.complete and len(factored.pivots) < most,
        strict=strict,
    )
