"""Standardise columns, and undo it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core import checks
from .._core.types import Floats


@dataclass(frozen=True)
class Scaling:
    """Subtract `mean` and divide by `scale`. Without them, change nothing."""

    mean: Floats | None = None
    scale: Floats | None = None

    @classmethod
    def standardizing(cls, X: np.ndarray, weights: Floats | None) -> Self:
        """To a weighted mean of 0 and a variance of 1. A constant column becomes zeros."""
        weights = checks.weights(weights, len(X), "the column of weights")
        X = checks.points(X)
        origin = X[0 if weights is None else weights.argmax()]  # about a row, a constant column is exactly zero
        offsets = X - origin
        shift = np.average(offsets, axis=0, weights=weights)
        offsets -= shift
        size = np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)  # so that small squares do not vanish
        offsets /= size
        deviation = size * np.sqrt(np.average(np.square(offsets, out=offsets), axis=0, weights=weights))
        return cls(origin + shift, np.where(deviation > 0, deviation, 1.0))

    def apply(self, X: Any) -> Any:
        return X if self.mean is None else (X - self.mean) / self.scale

    def undo(self, X: Any) -> Any:
        return X if self.mean is None else X * self.scale + self.mean

    def record(self) -> dict[str, Any] | None:
        return None if self.mean is None else {"mean": self.mean, "scale": self.scale}
