"""What is done to CSR rows before a search, without making them dense."""

from typing import Any

import numpy as np

from .types import Floats, Indices


def without_empty_columns(X: Any) -> tuple[Any, Indices]:
    """The rows in the columns that they use, and those columns. At least one is kept."""
    used, places = np.unique(X.indices, return_inverse=True)
    used = used if len(used) else np.zeros(1, used.dtype)
    return type(X)((X.data, places, X.indptr), shape=(X.shape[0], len(used))), used


def centred_columns(X: Any) -> tuple[Any, Floats]:
    """The rows less an origin, and that origin.

    Only mostly filled columns are centred. In the others the mean is below the spread, so nothing cancels.
    """
    from scipy import sparse

    n = X.shape[0]
    origin = np.zeros(X.shape[1])
    full = 2 * np.bincount(X.indices, minlength=X.shape[1]) > n
    if not full.any():
        return X, origin
    origin[full] = X.mean(axis=0)[full]
    return X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array(origin[None]), origin
