"""Arrays of one or two bytes a value. float32 holds them exactly, and they are read a piece at a time."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

# NumPy has no such type. The field is opaque, so that its bits can never be cast as if they were an integer.
BFLOAT16 = np.dtype([("bfloat16", "V2")])
_PIECE_ENTRIES = 1 << 16  # a widened piece stays in the second-level cache


def is_narrow(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.itemsize <= 2


def float_type(dtype: np.dtype) -> type:
    """The least of float32 and float64 that holds such values."""
    return np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64


def widened(values: np.ndarray) -> np.ndarray:
    """As `float_type`, C-contiguous and aligned. What is so already is not copied."""
    if values.dtype == BFLOAT16:
        return np.left_shift(values.view(np.uint16), 16, dtype=np.uint32, order="C").view(np.float32)
    return np.require(values, float_type(values.dtype), ["C", "A", "E"])


def pieces(X: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Consecutive stretches of rows, and their widened values."""
    size = max(_PIECE_ENTRIES * len(X) // max(X.size, 1), 1)
    for start in range(0, len(X), size):
        part = slice(start, start + size)
        yield part, widened(X[part])


def untensored(values: Any) -> Any:
    """A torch tensor's own memory, without its gradient. Anything else is left alone."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(values, torch.Tensor):
        return values
    if values.dtype == torch.bfloat16:
        return values.detach().view(torch.int16).numpy().view(BFLOAT16)
    return values.detach().numpy()
