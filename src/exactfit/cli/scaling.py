"""Standardise columns, and undo it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core import checks
from .._core.types import Floats

_DOUBLE_NOISE = 64 * 2.0**-52  # relative: enough for a long sum, or for a number printed with 15 digits
_STORED_NOISE = 4  # spacings of a narrower type, which has few digits to spare
_RESIDUE, _RESIDUE_BITS = 1e-9, 12  # a tiny measurement has at least 24 bits, and a cancelled difference has few


def constant_columns(X: np.ndarray, weights: Floats | None, epsilons: Floats) -> np.ndarray:
    """Which columns vary by no more than rounding, like a sum of shares, or a difference that should be zero."""
    X = X if weights is None or not weights.any() else X[weights > 0]
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    size = np.maximum(-low, high)
    constant = high - low <= np.maximum(_DOUBLE_NOISE, _STORED_NOISE * epsilons) * size
    for j in np.flatnonzero(size < _RESIDUE):
        in_last_bits = np.ldexp(X[:, j].astype(float), _RESIDUE_BITS - np.frexp(size[j])[1])
        constant[j] |= (in_last_bits == np.round(in_last_bits)).all()
    return constant


@dataclass(frozen=True)
class Scaling:
    """Subtract `mean` and divide by `scale`. Without them, change nothing."""

    mean: Floats | None = None
    scale: Floats | None = None

    @classmethod
    def standardizing(cls, X: np.ndarray, weights: Floats | None, constant: np.ndarray) -> Self:
        """To a weighted mean of 0 and a variance of 1. The `constant` columns become zeros, to rounding."""
        weights = checks.weights(weights, len(X), "the column of weights")
        X = checks.points(X)
        origin = X[0 if weights is None else weights.argmax()]  # about a row, a constant column is exactly zero
        offsets = X - origin
        shift = np.average(offsets, axis=0, weights=weights)
        offsets -= shift
        size = np.maximum(np.abs(offsets).max(axis=0), np.finfo(float).tiny)  # so that small squares do not vanish
        offsets /= size
        deviation = size * np.sqrt(np.average(np.square(offsets, out=offsets), axis=0, weights=weights))
        mean = origin + shift
        scale = np.where(constant, np.maximum(np.abs(mean), 1), deviation)  # so that the noise of 1e20 is small too
        return cls(mean, np.where(deviation > 0, scale, 1.0))

    def apply(self, X: Any) -> Any:
        return X if self.mean is None else (X - self.mean) / self.scale

    def undo(self, X: Any) -> Any:
        return X if self.mean is None else X * self.scale + self.mean

    def record(self) -> dict[str, Any] | None:
        return None if self.mean is None else {"mean": self.mean, "scale": self.scale}
