"""The one preparation of a user's rows: those of weight zero are dropped, and equal ones are merged.

The rest come in an order that depends only on their values. A search then sees the same problem however the rows were
ordered, repeated or weighted, and sees it shuffled.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import checks
from .hashes import dense_hashes, sparse_hashes
from .parallel import chunks
from .rounding import EPS
from .types import Floats, Indices

_NARROW_ROWS = 1 << 20  # more are numbered in 32 bits, which saves memory but makes each look-up convert them
_CHUNK_ENTRIES = 1 << 18  # 2 MB of temporary copies at a time


@dataclass(frozen=True, eq=False)
class Rows:
    """A *point* is a distinct counted row. `rows_of` makes one."""

    X: Any
    total: float  # of the weights as given
    weights: Floats  # each row's share of that
    counted: Any  # the rows of positive weight, as numbers or a slice
    row_of: Any  # for each point, one of its rows
    point_of: Any  # for each counted row, its point
    masses: Floats  # each point's share of the weight

    @property
    def size(self) -> int:
        return len(self.masses)

    def points(self) -> Any:
        """A float64 copy, made without a second copy."""
        X = self.X
        rows = self.row_of
        if checks.is_sparse(X):
            return X[rows]
        if isinstance(rows, slice):
            return X.astype(np.float64)
        if X.dtype == np.float64 and rows.dtype == np.intp:
            return X.take(rows, axis=0)
        result = np.empty((len(rows), X.shape[1]))
        for part in chunks(len(rows), max(_CHUNK_ENTRIES // X.shape[1], 1)):
            result[part] = X.take(rows[part], axis=0)
        return result

    def lower_bound(self, bound: float) -> float:
        """Turn a bound on the points into one on the rows. Each mass may be off by the rounding of a sum of weights."""
        return bound * (1 - 2 * len(self.weights) * EPS)


def rows_of(X: Any, weights: Floats | None, *, merge: bool = True, negligible: float = 0.0) -> Rows:
    """`X` has passed `checks.rows`, and `weights` has passed `checks.weights`.

    A share of the greatest weight below `negligible` counts as zero.
    """
    given = np.broadcast_to(1.0, X.shape[0]) if weights is None else weights
    if negligible and weights is not None:
        given = np.where(weights > negligible * weights.max(), weights, 0.0)
    total = float(given.sum())
    shares = given / total
    counted: Any = slice(None) if weights is None or shares.all() else np.flatnonzero(shares)
    if not merge:
        return Rows(X, total, shares, counted, row_of=counted, point_of=slice(None), masses=shares[counted])
    row_of, point_of = distinct_rows(X, counted)
    are_equal = weights is None and len(row_of) == len(shares)
    masses = shares if are_equal else np.bincount(point_of, given[counted]) / total
    return Rows(X, total, shares, counted, row_of, point_of, masses)


def thinned(weights: Floats, size: int, rng: np.random.Generator) -> tuple[Any, Floats]:
    """All the points, or about `size` of them and their new weights: a systematic draw from a shuffled order."""
    if len(weights) <= 1.5 * size:
        return slice(None), weights
    # Half of the draws go by weight and half evenly, so that no new weight is large.
    chances = np.minimum(size / 2 * (weights + 1 / len(weights)), 1)
    drawn_so_far = (chances.cumsum() + rng.random()).astype(np.intp)
    rows = np.flatnonzero(np.diff(drawn_so_far, prepend=0))
    drawn = weights[rows] / chances[rows]
    return rows, drawn / drawn.sum()


def distinct_rows(X: Any, counted: Any) -> tuple[Indices, Indices]:
    """One row for each distinct counted row, in hash order; and for each counted row, its place in that list."""
    hashes = _hashes(X)[counted]
    order = hashes.argsort().astype(np.int32 if _NARROW_ROWS < X.shape[0] < 2**31 else np.intp, copy=False)
    hashes = hashes[order]
    rows = order if isinstance(counted, slice) else counted[order]

    # Equal rows are now neighbours. Those that share a hash are compared, in case it is a collision.
    is_new = np.ones(len(order), bool)
    suspects = np.flatnonzero(hashes[1:] == hashes[:-1]) + 1
    for part in chunks(len(suspects), max(_CHUNK_ENTRIES * X.shape[0] // max(X.size, 1), 1)):
        places = suspects[part]
        is_new[places] = (X[rows[places]] != X[rows[places - 1]]).sum(axis=1) > 0
    point_of = np.empty_like(order)
    point_of[order] = is_new.cumsum(dtype=order.dtype) - 1
    return rows[is_new], point_of


def _hashes(X: Any) -> np.ndarray:
    if checks.is_sparse(X):
        values = np.ascontiguousarray(X.data, np.float64)
        return sparse_hashes(values, X.indices.astype(np.intp), X.indptr.astype(np.intp))
    return dense_hashes(X.astype(np.float32) if X.dtype == np.float16 else X)
