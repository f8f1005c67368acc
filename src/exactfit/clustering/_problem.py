"""Turn a user's rows into the points of a search, and a search's labels back into a clustering of the rows.

Rows of weight zero are dropped, equal rows are merged, and the rest are put in the order of their hashes. The search
therefore sees the same problem however the rows were ordered, repeated or weighted, and sees it shuffled.
"""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.parallel import chunks
from .._core.results import EPS, rounding_floor
from .._core.run import Run
from .._core.span import Span, centred_span, narrowed, span_of
from .._core.types import Floats, Indices, Kernel, Matrix
from ..kernels import nearest_center
from . import _moments, _rows
from ._search import Search

# Wide input is reduced to its span where that costs less than searching it at full width, and takes under a second.
_SPAN_ROWS, _QR_OPERATIONS = 600, 2e8
_GRAM_ROWS, _GRAM_OPERATIONS_PER_SECOND = 1500, 1e10
_SORTED_BY_ENGINE = 10_000  # one column of more rows than this is left as it is: its engine sorts it anyway
_CHUNK_ENTRIES = 1 << 18


def checked_rows(X: Matrix, kernel: Kernel) -> Any:
    """As `checks.points`, but contiguous float32 rows are not copied."""
    X = checks.table(X)
    if (
        kernel is None
        and isinstance(X, np.ndarray)
        and X.dtype == np.float32
        and X.flags.c_contiguous & X.flags.aligned
    ):
        checks.finite(X)
        return X
    return checks.points(X)


class Problem:
    """`X` has passed `checked_rows`, and `weights` has passed `checks.weights`."""

    def __init__(self, X: Any, weights: Floats | None, run: Run) -> None:
        started = time.monotonic()
        given = np.ones(X.shape[0]) if weights is None else weights
        self.X, self.total = X, float(given.sum())
        self.weights = given / self.total
        self.counted: Any = slice(None) if weights is None or self.weights.all() else np.flatnonzero(self.weights)
        self.point_of: Any  # for each counted row, its point
        self.row_of: Any  # for each point, one of its rows
        if self._merges_rows():
            self.row_of, self.point_of = _distinct_rows(X, self.counted)
            self.masses = np.bincount(self.point_of, given[self.counted]) / self.total
        else:
            self.row_of, self.point_of = self.counted, slice(None)
            self.masses = self.weights[self.counted]
        self.span = self._span(run)
        self._seconds_to_finish = min(time.monotonic() - started, 4e-9 * (X.size + 10 * X.shape[0]))

    def _merges_rows(self) -> bool:
        return self.X.shape[1] > 1 or self.X.shape[0] <= _SORTED_BY_ENGINE or checks.is_sparse(self.X)

    def _span(self, run: Run) -> Span:
        rows = _used_columns(self.X[self.row_of]) if checks.is_sparse(self.X) else _gathered(self.X, self.row_of)
        n, m = rows.shape
        if n < m and n <= _SPAN_ROWS and (checks.is_sparse(rows) or n * n * m <= _QR_OPERATIONS):
            return replace(span_of(rows, run), rows=None, basis=None)
        if checks.is_sparse(rows):
            return _sparse_span(rows)
        span = centred_span(rows, overwrite=True)
        if 2 * n <= m and n <= _GRAM_ROWS and n * n * m <= min(run.remaining, 3.0) * _GRAM_OPERATIONS_PER_SECOND:
            run.hold_blas()
            return narrowed(span)
        return span

    def search(self, k: int, tol: float, rng: np.random.Generator) -> Search:
        """A search that aims a little inside `tol`, which leaves room for the rounding that `lower_bound` charges."""
        return Search(self.span.coordinates, self.masses, k, max(tol - 1e-7, tol / 2), rng,
                      floor=self.span.floor / self.span.scale / self.span.scale)

    def search_run(self, run: Run) -> Run:
        """A run that ends early enough for the last passes over the rows to meet the time limit."""
        if not run.timed:
            return run
        return run.part(max(1 - self._seconds_to_finish / max(run.remaining, 1e-9), 0.5))

    def lower_bound(self, search: Search) -> float:
        """The search's bound, in the input's units. Each mass may be off by the rounding of a sum of weights."""
        return self.span.lower_bound(search.lower_bound) * (1 - 2 * len(self.weights) * EPS)

    def labels_of(self, point_labels: Indices, k: int) -> tuple[Indices, int]:
        """A label for each row, numbered by first appearance, and their number. Rows of weight zero get label 0."""
        counted_labels, used = _rows.renumbered(point_labels[self.point_of], k)
        if isinstance(self.counted, slice):
            return counted_labels, used
        labels = np.zeros(len(self.weights), np.intp)
        labels[self.counted] = counted_labels
        return labels, used

    def loss_of(self, labels: Indices, k: int) -> float:
        """The mean loss of a clustering of the rows, measured on the rows themselves."""
        return _moments.cost(self.X, self.weights, labels, _moments.means(self.X, self.weights, labels, k)[1])

    def fit(self, labels: Indices, k: int, run: Run) -> tuple[Floats, float]:
        """A clustering's centres and mean loss. Rows of weight zero get their nearest centre's label, in place."""
        centers = _moments.means(self.X, self.weights, labels, k)[1]
        if not isinstance(self.counted, slice):
            rest = np.flatnonzero(self.weights == 0)
            labels[rest] = nearest_center(self.X[rest], centers, n_jobs=run.threads)[0]
        return centers, _moments.cost(self.X, self.weights, labels, centers)

    def target(self, labels: Indices, k: int, loss: float) -> float:
        """The loss of a clustering of the rows, as the search would measure it."""
        return loss / self.span.scale / self.span.scale

    def bound_the_rest(self, k: int, run: Run) -> None:
        """Bound the part of the loss that lies outside the span, if there is one."""


def _distinct_rows(X: Any, counted: Any) -> tuple[Indices, Indices]:
    """One row for each distinct counted row, in hash order; and for each counted row, its place in that list."""
    if checks.is_sparse(X):
        hashes = _rows.sparse_hashes(np.ascontiguousarray(X.data), X.indices.astype(np.intp), X.indptr.astype(np.intp))
    else:
        hashes = _rows.hashes(X)
    hashes = hashes[counted]
    order = hashes.argsort()
    rows, hashes = order if isinstance(counted, slice) else counted[order], hashes[order]
    is_new = np.ones(len(order), bool)
    suspects = np.flatnonzero(hashes[1:] == hashes[:-1]) + 1
    for part in chunks(len(suspects), max(_CHUNK_ENTRIES * X.shape[0] // max(X.size, 1), 1)):
        is_new[suspects[part]] = (X[rows[suspects[part]]] != X[rows[suspects[part] - 1]]).sum(axis=1) > 0
    point_of = np.empty_like(order)
    point_of[order] = is_new.cumsum() - 1
    return rows[is_new], point_of


def _gathered(X: Any, rows: Any) -> Floats:
    """A float64 copy of these rows, made without a second copy."""
    if isinstance(rows, slice):
        return X.astype(np.float64)
    if X.dtype == np.float64:
        return X.take(rows, axis=0)
    result = np.empty((len(rows), X.shape[1]))
    for part in chunks(len(rows), max(_CHUNK_ENTRIES // X.shape[1], 1)):
        result[part] = X.take(rows[part], axis=0)
    return result


def _used_columns(X: Any) -> Any:
    """CSR rows without their empty columns, and dense if they are few or mostly filled."""
    X = _moments.narrow(X)
    return X.toarray() if X.shape[0] * X.shape[1] <= max(_CHUNK_ENTRIES, 4 * X.nnz) or X.shape[1] <= 4 else X


def _sparse_span(X: Any) -> Span:
    """Rows that stay sparse. Only mostly filled columns are centred: in the others the mean is below the spread."""
    from scipy import sparse

    n = X.shape[0]
    full = 2 * np.bincount(X.indices, minlength=X.shape[1]) > n
    if full.any():
        columns = X[:, full].toarray()
        X = sparse.hstack([sparse.csr_array(columns - columns.mean(axis=0)), X[:, ~full]], format="csr")
    scale = math.ldexp(1.0, math.frexp(np.abs(X.data).max(initial=0.0))[1])
    X = X / scale
    norms = X.power(2).sum(axis=1)
    return Span(X, scale, EPS * math.sqrt(norms.max()), rounding_floor(float(norms.mean())) * scale * scale, None)
