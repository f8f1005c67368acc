"""Read a Gram matrix, of any floating type, a tile at a time."""

import functools
from typing import Any

import numpy as np

from . import checks
from .parallel import chunks
from .rounding import precision_of
from .types import Floats, Indices, Kernel

PSD_SLACK = 1e-6  # relative to the diagonal: covers a Gram matrix that was computed in float32 and stored in float64
WHOLE_ROWS = 3000  # up to this many, the matrix is held and checked whole
TILE = 1024  # rows and columns: 8 MB at a time
_DIAGONAL_TILE = 128  # a kernel computes this whole square for its diagonal, so it trades waste against calls


def gram_matrix(X: Any, kernel: Kernel) -> Floats:
    """The square, finite, symmetric Gram matrix that `kernel` gives X. Whether it is semidefinite is not checked."""
    checks.gram_rows(X.shape[0])
    return gram_of(X, kernel).square(np.arange(X.shape[0]))


def gram_of(X: Any, kernel: Kernel) -> "Gram":
    """The Gram matrix of X, which is the matrix itself if `kernel` is "precomputed". A small one is checked at once."""
    if not callable(kernel) and X.shape[0] != X.shape[1]:
        raise ValueError(f"the Gram matrix must be square, but has shape {X.shape}")
    gram = Gram(X, kernel)
    if gram.size <= WHOLE_ROWS:
        gram.hold_whole()
    return gram


class Gram:
    """`gram_of` makes one. Entries come back in float64."""

    def __init__(self, X: Any, kernel: Kernel) -> None:
        self._X = X
        self._kernel = kernel
        self.size = X.shape[0]
        self.name = "kernel(A, B)" if callable(kernel) else "the Gram matrix"
        self.dtype = np.dtype(np.float64)  # the coarsest that has been read
        self._whole: Floats | None = None

    def hold_whole(self) -> None:
        """Evaluate and check every entry once, and serve all later ones from that copy."""
        whole = self._kernel(self._X, self._X) if callable(self._kernel) else self._X
        self._whole = self._symmetric(self._checked(whole, (self.size, self.size)), np.arange(self.size))

    @property
    def precision(self) -> float:
        return precision_of(self.dtype)

    @functools.cached_property
    def diagonal(self) -> Floats:
        if self._whole is not None or not callable(self._kernel):
            self.entries(np.arange(1), np.arange(1))  # which notes the matrix's type
            return (self._X if self._whole is None else self._whole).diagonal().astype(np.float64)
        rows = np.arange(self.size)
        return np.concatenate([self.square(rows[part]).diagonal() for part in chunks(self.size, _DIAGONAL_TILE)])

    def entries(self, rows: Indices, columns: Indices) -> Floats:
        if self._whole is not None:
            return self._whole[np.ix_(rows, columns)]
        if not callable(self._kernel):
            return self._checked(self._X[np.ix_(rows, columns)], (len(rows), len(columns)))
        first = self._X[rows]
        second = first if rows is columns else self._X[columns]
        return self._checked(self._kernel(first, second), (len(rows), len(columns)))

    def square(self, rows: Indices) -> Floats:
        """The symmetric block of these rows."""
        block = self.entries(rows, rows)
        return block if self._whole is not None else self._symmetric(block, rows)

    def _checked(self, values: Any, shape: tuple[int, int]) -> Floats:
        values = checks.table(values, self.name)
        if values.shape != shape:
            kind = "be square, with" if shape[0] == shape[1] else "have"
            raise ValueError(f"{self.name} must {kind} shape {shape}, but has shape {values.shape}")
        self.dtype = max(self.dtype, values.dtype, key=precision_of)
        return checks.points(values, self.name, dense=True, kernel="precomputed")

    def _symmetric(self, block: Floats, rows: Indices) -> Floats:
        if np.array_equal(block, block.T):
            return block
        asymmetry = np.abs(block - block.T)
        if asymmetry.max() > max(PSD_SLACK, 4 * self.precision) * np.abs(block.diagonal()).max():
            i, j = np.unravel_index(asymmetry.argmax(), block.shape)
            raise ValueError(
                f"{self.name} is not symmetric, so not positive semidefinite: entry ({rows[i]}, "
                f"{rows[j]}) is {block[i, j]:g} and entry ({rows[j]}, {rows[i]}) is {block[j, i]:g}"
            )
        return (block + block.T) / 2

    def too_coarse(self, loss: float, noise: float) -> ValueError:
        return ValueError(
            f"rounding has left too little in {self.name}: as {self.dtype}, its entries can be wrong by "
            f"{noise:.3g}, and the best loss is about {abs(loss):.3g}. Compute it from centred rows"
            + ("" if self.dtype == np.float64 else ", or in float64")
        )
