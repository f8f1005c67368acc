"""Order statistics by a plain sort, which takes a fraction of the time of `numpy.quantile` on these short arrays."""

import math
from typing import Any

import numpy as np

from ..._core.types import Floats


def median(values: np.ndarray, axis: int = 0) -> Any:
    ordered = np.sort(values, axis).swapaxes(0, axis)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def below(values: Floats, share: float) -> Any:
    """The greatest value, down the first axis, that is at or below this quantile."""
    return np.sort(values, axis=0)[math.floor(share * (len(values) - 1))]


def above(values: Floats, share: float) -> Any:
    """The least value that is at or above it."""
    return np.sort(values, axis=0)[math.ceil(share * (len(values) - 1))]
