"""Merge equal rows, in an order that depends only on their values.

A search then sees the same problem however the rows were ordered, repeated or weighted, and sees it shuffled.
"""

from typing import Any

import numpy as np

from . import checks
from .hashes import dense_hashes, sparse_hashes
from .parallel import chunks
from .types import Indices

_CHUNK_ENTRIES = 1 << 18


def distinct_rows(X: Any, counted: Any) -> tuple[Indices, Indices]:
    """One row for each distinct counted row, in hash order; and for each counted row, its place in that list."""
    if checks.is_sparse(X):
        hashes = sparse_hashes(np.ascontiguousarray(X.data), X.indices.astype(np.intp), X.indptr.astype(np.intp))
    else:
        hashes = dense_hashes(X)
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


def gathered(X: Any, rows: Any) -> Any:
    """A float64 copy of these rows, made without a second copy."""
    if checks.is_sparse(X):
        return X[rows]
    if isinstance(rows, slice):
        return X.astype(np.float64)
    if X.dtype == np.float64:
        return X.take(rows, axis=0)
    result = np.empty((len(rows), X.shape[1]))
    for part in chunks(len(rows), max(_CHUNK_ENTRIES // X.shape[1], 1)):
        result[part] = X.take(rows[part], axis=0)
    return result
