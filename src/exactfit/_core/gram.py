"""Form, check and factor Gram matrices."""

import math
from typing import Any

import numpy as np

from . import checks
from .results import EPS
from .types import Floats, Kernel

PSD_SLACK = 1e-6  # relative to the diagonal: covers a Gram matrix that was computed in float32


def gram_matrix(X: Any, kernel: Kernel) -> Floats:
    """The square, finite, symmetric Gram matrix that `kernel` gives X. Whether it is semidefinite is not checked."""
    n = X.shape[0]
    checks.gram_rows(n)
    name = "kernel(X, X)" if callable(kernel) else "the Gram matrix"
    gram = checks.points(kernel(X, X) if callable(kernel) else X, name, dense=True, kernel="precomputed")
    if gram.shape != (n, n):
        raise ValueError(f"{name} must be square, with shape {(n, n)}, but has shape {gram.shape}")
    asymmetry = np.abs(gram - gram.T)
    if asymmetry.max() > PSD_SLACK * np.abs(gram.diagonal()).max():
        i, j = np.unravel_index(asymmetry.argmax(), gram.shape)
        raise ValueError(f"{name} is not symmetric, so not positive semidefinite: "
                         f"entry ({i}, {j}) is {gram[i, j]:g} and entry ({j}, {i}) is {gram[j, i]:g}")
    return (gram + gram.T) / 2 if asymmetry.any() else gram


def factor_gram(gram: Floats) -> tuple[Floats, float, float]:
    """Coordinates with this Gram matrix, not centred; a bound on each row's error; and the largest entry left over.

    Raises ValueError unless the matrix is positive semidefinite up to rounding.
    """
    size = float(np.abs(gram.diagonal()).max())
    return factor_rounded(gram, size, size)


def factor_rounded(gram: Floats, size: float, entry_size: float) -> tuple[Floats, float, float]:
    """Pivoted Cholesky, which projects the points onto the span of the pivots.

    `size` is the largest diagonal entry; the entries were rounded at magnitude `entry_size`. An error of `noise` in an
    entry moves a coordinate by about noise / pivot, and pivoting keeps every multiplier at most 1.
    """
    from scipy.linalg.lapack import dpstrf

    n = len(gram)
    noise = 4 * EPS * (entry_size + math.sqrt(n) * size)
    least_pivot = 2 * min(n + 1, 64) * noise
    factor, pivots, rank, _ = dpstrf(gram, tol=least_pivot, lower=1)
    rank = rank if size > least_pivot else 0
    coordinates = np.zeros((n, max(rank, 1)))
    coordinates[pivots - 1, :rank] = np.tril(factor[:, :rank])
    rest = pivots[rank:] - 1
    left = gram[np.ix_(rest, rest)] - coordinates[rest] @ coordinates[rest].T
    leftover = float(np.abs(left).max(initial=0.0))
    if leftover > PSD_SLACK * entry_size:
        return _factor_by_eigenvalues(gram, noise, entry_size)
    return coordinates, noise * float(np.linalg.norm(1 / factor.diagonal()[:rank])), leftover


def _factor_by_eigenvalues(gram: Floats, noise: float, entry_size: float) -> tuple[Floats, float, float]:
    """Cholesky magnifies the negative part of a matrix that is only nearly semidefinite; eigenvalues measure it."""
    values, vectors = np.linalg.eigh(gram)
    if values[0] < -PSD_SLACK * math.sqrt(len(gram)) * entry_size:
        raise ValueError(f"the Gram matrix is not positive semidefinite: it has an eigenvalue of {values[0]:.3g} "
                         f"beside diagonal entries of up to {entry_size:.3g}")
    noise = max(noise, -float(values[0]))
    kept = values > 2 * noise
    if not kept.any():
        return np.zeros((len(gram), 1)), 0.0, 2 * noise
    return np.ascontiguousarray(vectors[:, kept] * np.sqrt(values[kept])), noise / math.sqrt(values[kept][0]), 2 * noise
