"""Gram matrices and eigenvalues for the bounds, from dense or CSR points."""

from typing import Any

import numpy as np

from ..._core.results import EPS
from ..._core.types import Floats

OPERATIONS_PER_SECOND = 2e10  # the nominal rate of multiply-adds in a large matrix product


def products(A: Any, B: Any) -> Floats:
    """The dense matrix A B'."""
    result = A @ B.T
    return result if isinstance(result, np.ndarray) else result.toarray()


def product_effort(points: Any) -> float:
    """The nominal seconds that one entry of `products(points, points)` takes."""
    n, r = points.shape
    if isinstance(points, np.ndarray):
        return r / OPERATIONS_PER_SECOND
    shares = np.bincount(points.indices) / n
    return 4e-9 * (1 + float(shares @ shares))


def squared_norms(points: Any) -> Floats:
    return np.einsum("ij,ij->i", points, points) if isinstance(points, np.ndarray) else points.power(2).sum(axis=1)


def eigenvalue_bounds(matrix: Floats) -> Floats:
    """Upper bounds on a symmetric matrix's eigenvalues, in ascending order.

    They come from a dense decomposition, which is backward stable; an iterative method could miss the largest.
    """
    values = np.linalg.eigvalsh(matrix)
    return values + 4 * (len(matrix) + 8) * EPS * np.abs(values).max()
