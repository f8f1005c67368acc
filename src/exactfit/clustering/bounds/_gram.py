"""Gram matrices and eigenvalues for the bounds, from dense or CSR points."""

from typing import Any

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.types import Floats
from exactfit._solve import rates


def products(A: Any, B: Any) -> Floats:
    """The dense matrix A B'."""
    result = A @ B.T
    return result if isinstance(result, np.ndarray) else result.toarray()


def product_effort(points: Any) -> float:
    """The nominal seconds that one entry of `products(points, points)` takes."""
    n, r = points.shape
    if isinstance(points, np.ndarray):
        return rates.PRODUCT(r)
    shares = np.bincount(points.indices) / n
    return rates.SPARSE_PRODUCT(shares @ shares)


def eigenvalue_bounds(matrix: Floats) -> Floats:
    """Upper bounds on a symmetric matrix's eigenvalues, in ascending order.

    They come from a dense decomposition, which is backward stable; an iterative method could miss the largest.
    """
    values = np.linalg.eigvalsh(matrix)
    return values + 4 * (len(matrix) + 8) * EPS * np.abs(values).max()
