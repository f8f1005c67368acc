"""Independent draws from an array that may not fit in memory, or from a sampler. Only the drawn rows are read."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import checks
from .._core.types import Indices, Kernel


class Source:
    """An array stands for the population that gives each of its rows the same chance, so draws are with replacement.

    A precomputed Gram matrix becomes a column of row numbers, and a `kernel` that looks them up.
    """

    def __init__(self, source: Any, kernel: Kernel) -> None:
        self._sampler = source if callable(source) and not hasattr(source, "shape") else None
        self._table: Any = None if self._sampler else _readable(source)
        self._columns: int | None = None
        self._is_gram = kernel == "precomputed"
        self.n_rows: float = math.inf if self._table is None else self._table.shape[0]
        self.kernel: Callable[[Any, Any], Any] | None = self._look_up if isinstance(kernel, str) else kernel
        if self._is_gram and (self._table is None or self._table.shape[0] != self._table.shape[1]):
            raise ValueError('with kernel="precomputed", source must be a square Gram matrix')

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Any, Indices | None]:
        """n rows in float64, dense or CSR, and their numbers in the array if there is one."""
        if self._sampler is None:
            numbers = rng.integers(int(self.n_rows), size=n, dtype=np.intp)
            return self.read(numbers), numbers
        rows = checks.points(self._sampler(n, rng), "the sampler's output")
        self._columns = self._columns or rows.shape[1]
        if rows.shape != (n, self._columns):
            raise ValueError(f"sampler({n}, rng) must return shape {(n, self._columns)}, not {rows.shape}")
        return rows.copy(), None  # a sampler may fill the same buffer every time

    def read(self, numbers: Indices) -> Any:
        if self._is_gram:
            return numbers[:, None].astype(np.float64)
        distinct, places = np.unique(numbers, return_inverse=True)
        rows = self._read_sorted(distinct)
        bad = ~(np.abs(rows.data if checks.is_sparse(rows) else rows) <= np.float64(checks.LARGEST))
        if bad.any():
            row = rows.tocoo().row[bad.argmax()] if checks.is_sparse(rows) else bad.any(axis=1).argmax()
            checks.refuse_values(rows[row: row + 1], "source", first_row=int(distinct[row]))
        return checks.points(rows[places], "source")

    def _read_sorted(self, numbers: Indices) -> Any:
        """Increasing, distinct numbers suit every store: HDF5 needs them, and Dask then reads each chunk once."""
        rows = getattr(self._table, "iloc", self._table)[numbers]
        return checks.table(rows.compute() if checks.is_dask(rows) else rows, "source")

    def _look_up(self, A: Any, B: Any) -> Any:
        first, second = A[:, 0].astype(np.intp), B[:, 0].astype(np.intp)
        if isinstance(self._table, np.ndarray):
            return self._table[np.ix_(first, second)]
        distinct, places = np.unique(first, return_inverse=True)
        return self._read_sorted(distinct)[:, second][places]


def _readable(source: Any) -> Any:
    """Something with rows that can be indexed. No values are read, except to convert sparse formats other than CSR."""
    if checks.is_sparse(source) and source.format != "csr":
        return checks.table(source, "source")
    if isinstance(source, np.ndarray) or not hasattr(source, "shape"):
        return checks.table(source, "source")
    if any(math.isnan(size) for size in source.shape):
        raise ValueError("source has chunks of unknown size; call its compute_chunk_sizes() first")
    if len(source.shape) != 2 or 0 in source.shape:
        raise ValueError(f"source must be 2-D, one row a point, and not empty, but has shape {source.shape}")
    return source


def stacked(first: Any, second: Any) -> Any:
    if checks.is_sparse(first) or checks.is_sparse(second):
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    return np.vstack([first, second])
