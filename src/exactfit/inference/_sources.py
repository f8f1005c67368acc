"""Independent draws from an array that may not fit in memory, or from a sampler."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._core import checks
from .._core.names import Names, aligned, names_of
from .._core.parallel import chunks
from .._core.types import Floats, Indices, Kernel
from ._draws import Draws, Rows, draws_of

_LANDMARKS = 64  # under a kernel, a row is known by its products with so many others
_MOST_SCANNED = 10**11  # entries: more would take hours to read
_SCANNED_TOGETHER = 1 << 20  # entries, which stay in cache between the passes over them


class Source:
    """An array stands for the population that gives each of its rows the same chance, so draws are with replacement.

    A precomputed Gram matrix becomes a column of row numbers, and a `kernel` that looks them up.
    """

    def __init__(self, source: Any, kernel: Kernel) -> None:
        self._sampler = source if callable(source) and not hasattr(source, "shape") else None
        self._table: Any = None if self._sampler else _readable(source)
        self._columns: int | None = None
        self._is_gram = kernel == "precomputed"
        self.names: Names | None = None if self._sampler or self._is_gram else names_of(source)
        self.n_rows: float = math.inf if self._table is None else self._table.shape[0]
        self.kernel: Callable[[Any, Any], Any] | None = self._look_up if isinstance(kernel, str) else kernel
        if self._is_gram and (self._table is None or self._table.shape[0] != self._table.shape[1]):
            raise ValueError('with kernel="precomputed", source must be a square Gram matrix')

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Any, Indices | None]:
        """n rows in float64, dense or CSR, and their numbers in the array if there is one."""
        if self._sampler is None:
            numbers = rng.integers(int(self.n_rows), size=n, dtype=np.intp)
            return self.read(numbers), numbers
        drawn = self._sampler(n, rng)
        if self._columns is None:
            self.names = names_of(drawn)
        rows = checks.points(aligned(drawn, self.names, "the sampler's output"), "the sampler's output")
        self._columns = self._columns or rows.shape[1]
        if rows.shape != (n, self._columns):
            raise ValueError(f"sampler({n}, rng) must return shape {(n, self._columns)}, not {rows.shape}")
        return rows.copy(), None  # a sampler may fill the same buffer every time

    def dependent_draws(self, groups: Any) -> Draws | None:
        """An array's stretches or groups. None if its rows are independent, or a sampler gives them."""
        if self._sampler is not None:
            if groups is not None and not (isinstance(groups, str) and groups == "rows"):
                raise ValueError("groups label the rows of an array; a sampler must return independent rows")
            return None
        n = int(self.n_rows)
        width = self._table.nnz // n if checks.is_sparse(self._table) else self._table.shape[1]
        draws = draws_of(groups, self.read if self.kernel is None else self._features, n, max(width, 1))
        return None if isinstance(draws, Rows) else draws

    def _features(self, numbers: Indices) -> Floats:
        """Coordinates that follow the kernel, since the rows themselves may be mere names."""
        assert self.kernel is not None
        landmarks = self.read(np.linspace(0, self.n_rows - 1, _LANDMARKS).astype(np.intp))
        products = self.kernel(self.read(numbers), landmarks)
        products = checks.points(products, "kernel(A, B)", dense=True, kernel="precomputed")
        return np.sign(products) * np.sqrt(np.abs(products))  # they are squares already

    def read(self, numbers: Indices) -> Any:
        if self._is_gram:
            return numbers[:, None].astype(np.float64)
        distinct, places = np.unique(numbers, return_inverse=True)
        rows = self._read_sorted(distinct)
        bad = ~(np.abs(rows.data if checks.is_sparse(rows) else rows) <= np.float64(checks.LARGEST))
        if bad.any():
            row = rows.tocoo().row[bad.argmax()] if checks.is_sparse(rows) else bad.any(axis=1).argmax()
            checks.refuse_values(rows[row : row + 1], "source", first_row=int(distinct[row]))
        return checks.points(rows[places], "source")

    def scan(self) -> Iterator[Any]:
        """Every row of an array, a chunk at a time."""
        n, m = int(self.n_rows), 1 if self._is_gram else self._table.shape[1]
        entries = self._table.nnz if checks.is_sparse(self._table) and not self._is_gram else n * m
        if entries > _MOST_SCANNED:
            raise ValueError(
                f"source has {entries:,} entries, past the limit of {_MOST_SCANNED:,} that are read to "
                "find a ball that holds them; give a radius"
            )
        if checks.is_dask(self._table) and not self._is_gram:
            edges = np.cumsum([0, *self._table.chunks[0]]).tolist()
            parts = [slice(*ends) for ends in itertools.pairwise(edges) if ends[0] < ends[1]]
        else:
            parts = chunks(n, max(_SCANNED_TOGETHER * n // max(entries, n), 1) if self.kernel is None else 1 << 14)
        for part in parts:
            sliced = not self._is_gram and (isinstance(self._table, np.ndarray) or checks.is_dask(self._table))
            rows = checks.table(self._table[part], "source") if sliced else self.read(np.arange(part.start, part.stop))
            checks.finite(rows, "source", first_row=part.start)
            yield rows

    def _read_sorted(self, numbers: Indices) -> Any:
        """Increasing, distinct numbers suit every store: HDF5 needs them, and Dask then reads each chunk once."""
        if _is_arrow(self._table):
            return checks.table(self._table.take(numbers), "source")
        return checks.table(getattr(self._table, "iloc", self._table)[numbers], "source")

    def _look_up(self, A: Any, B: Any) -> Any:
        first, second = A[:, 0].astype(np.intp), B[:, 0].astype(np.intp)
        if isinstance(self._table, np.ndarray):
            return self._table[np.ix_(first, second)]
        distinct, places = np.unique(first, return_inverse=True)
        return self._read_sorted(distinct)[:, second][places]


def _is_arrow(source: Any) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(source, arrow.Table | arrow.RecordBatch)


def _readable(source: Any) -> Any:
    """Something whose rows can be taken. Only Dask frames, and sparse formats other than CSR, are read to make it."""
    if hasattr(source, "to_dask_array"):
        source = source.to_dask_array(lengths=True)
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
