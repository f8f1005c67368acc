"""Refuse rows that differ by so little that their squared distances underflow.

Every fit of them would have a loss of zero, and pass for optimal. Rows that are all equal have that loss by right.
"""

from typing import Any

import numpy as np

from .sparse import without_empty_columns
from .types import Floats, Kernel

LEAST_SPREAD = 1e-140  # its square leaves 28 decades for a loss that is far below the variance
_FIRST_ROWS = 64  # nearly every table shows its spread in these, which saves a pass over the rest


def check_spread(X: Any, weights: Floats | None = None, name: str = "X", *, kernel: Kernel = None) -> None:
    """X is a 2-D array or CSR array. Rows of weight zero do not count, and NaN is left to `checks.finite`."""
    if X.dtype.kind != "f" or X.dtype.itemsize < 8:
        return  # no other type has steps so small
    least = _least_spread(kernel)
    if isinstance(X, np.ndarray):
        spread = _dense_spread(X, weights, least)
    elif has_tiny_values(X.data, kernel):
        counted, _ = without_empty_columns(X if weights is None else X[weights > 0])
        spread = (counted.max(axis=0) - counted.min(axis=0)).max()
    else:
        return
    if 0 < spread < least:
        raise ValueError(
            f"the values of {name} differ by at most {spread:.3g}, so squared distances could underflow to zero; "
            f"rescale the data to a spread of at least {least:g}"
        )


def has_tiny_values(values: np.ndarray, kernel: Kernel = None) -> bool:
    """A screen for many tables at once: without such a value, any two that differ do so by the least spread."""
    if values.dtype.kind != "f" or values.dtype.itemsize < 8:
        return False
    sizes = np.abs(values)
    return bool(sizes[sizes < _least_spread(kernel) * 2.0**54].any())


def _least_spread(kernel: Kernel) -> float:
    """The entries of a Gram matrix are squares already."""
    return LEAST_SPREAD**2 if kernel == "precomputed" else LEAST_SPREAD


def _dense_spread(X: Floats, weights: Floats | None, enough: float) -> float:
    """The widest range of a column, or less if that is already `enough`."""
    if weights is None or (weights[0] and weights[-1]):
        between_ends = abs(float(X[0, 0]) - float(X[-1, 0]))
        if between_ends >= enough:
            return between_ends
    for rows in slice(_FIRST_ROWS), slice(None):
        counted = True if weights is None else weights[rows, None] > 0
        highest = X[rows].max(axis=0, where=counted, initial=-np.inf)
        lowest = X[rows].min(axis=0, where=counted, initial=np.inf)
        with np.errstate(invalid="ignore", over="ignore"):
            spread = float((highest - lowest).max())
        if spread >= enough:
            break
    return spread
