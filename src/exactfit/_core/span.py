"""Reduce dense, very wide, sparse and kernel input to well-scaled coordinates in the affine span of its rows.

The best k points and the best curve both lie in that span, so the ambient dimension is paid for here, once. The
coordinates are within `error` of an orthogonal projection of the true points. A projection shrinks every distance
and length, so it cannot raise a family's best loss, and moving each point by at most `error` changes the root of a mean
loss by at most `error`. `Span.lower_bound` applies both facts.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import checks
from .results import EPS, rounding_floor
from .run import Run
from .types import Floats, Kernel

MAX_GRAM_ROWS = 10_000  # a Gram matrix takes 8 n^2 bytes, and factoring it takes n^3 / 3 operations
PSD_SLACK = 1e-6  # relative to the diagonal: covers a Gram matrix that was computed in float32
_DENSE_ENTRIES = 1 << 22  # sparse input with at most this many entries in its used columns is treated as dense


@dataclass(frozen=True)
class Span:
    """Row i is, up to a rotation, `origin + scale * coordinates[i]`."""

    coordinates: Floats  # (n, r), C-contiguous, centred, with entries of at most about 1
    scale: float  # a power of two, so that scaling is exact
    error: float  # in the units of `coordinates`
    floor: float  # a mean loss up to this, in the input's units, is within rounding of zero
    rows: Any  # the input, dense or CSR; None under a kernel
    origin: Floats | None = None  # set when `coordinates` has the input's own axes, or those of `basis`
    basis: Floats | None = None  # (r, m), orthonormal rows

    def lower_bound(self, bound: float) -> float:
        """Turn a lower bound on a mean loss of `coordinates` into one for the input, in its units."""
        return (self.scale * max(math.sqrt(max(bound, 0.0)) - self.error, 0.0)) ** 2 * (1 - 8 * EPS)

    def coefficients(self, points: Floats) -> Floats:
        """Write points given in `coordinates` as combinations of the rows; each row of the result sums to 1."""
        mean = self.coordinates.mean(axis=0)
        solution = np.linalg.lstsq((self.coordinates - mean).T, (points - mean).T)[0].T
        return solution + (1 - solution.sum(axis=1, keepdims=True)) / len(self.coordinates)

    def lift(self, points: Floats) -> Floats | None:
        """Points given in `coordinates`, in the input's own space; None under a kernel."""
        if self.origin is not None:
            return self.origin + self.scale * (points if self.basis is None else points @ self.basis)
        return None if self.rows is None else self.coefficients(points) @ self.rows


def span_of(X: Any, run: Run, kernel: Kernel = None) -> Span:
    """The span of X, which has passed `checks.points`.

    Dense input with fewer columns than rows is only centred and scaled. Anything else may cost an n-by-n matrix, so
    large sparse input must come one block at a time.
    """
    if kernel is not None:
        run.hold_blas()
        return _of_gram(gram_matrix(X, kernel))
    if checks.is_sparse(X):
        run.hold_blas()
        return _of_sparse(X)
    if X.shape[1] <= len(X):
        return centred_span(X)
    run.hold_blas()
    return _of_wide(X)


def gram_matrix(X: Any, kernel: Kernel) -> Floats:
    """The square, finite, symmetric Gram matrix that `kernel` gives X. Whether it is semidefinite is not checked."""
    n = X.shape[0]
    _refuse_large_gram(n)
    name = "kernel(X, X)" if callable(kernel) else "the Gram matrix"
    gram = checks.points(kernel(X, X) if callable(kernel) else X, name, dense=True)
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
    return _factor(gram, size, size)


def _factor(gram: Floats, size: float, entry_size: float) -> tuple[Floats, float, float]:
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


def _refuse_large_gram(n: int) -> None:
    if n > MAX_GRAM_ROWS:
        raise ValueError(f"{n:,} rows need a Gram matrix past the limit of {MAX_GRAM_ROWS:,} rows; "
                         "fit a subsample, or map the rows to explicit features first")


def _power_of_two(value: float) -> float:
    return math.ldexp(1.0, math.frexp(value)[1]) if value > 0 else 1.0


def centred_span(X: Floats, *, overwrite: bool = False) -> Span:
    """Dense rows of any width, only centred and scaled; in place if `overwrite`.

    A subtraction is correctly rounded, so each entry is off by half an ulp of the centred value, at any offset.
    """
    origin = X[0] + (X[:: max(len(X) // 4096, 1)] - X[0]).mean(axis=0)
    coordinates = np.subtract(X, origin, out=X if overwrite else None)
    scale = _power_of_two(max(float(coordinates.max()), -float(coordinates.min())))
    coordinates /= scale
    norms = np.einsum("ij,ij->i", coordinates, coordinates)
    floor = rounding_floor(float(norms.mean())) * scale * scale
    return Span(coordinates, scale, EPS * math.sqrt(norms.max()), floor, None if overwrite else X, origin)


def _of_wide(X: Floats) -> Span:
    """Householder QR is backward stable column by column, so small distances keep their accuracy."""
    from scipy.linalg import qr

    _refuse_large_gram(len(X))
    centred = centred_span(X)
    basis, triangle = qr(centred.coordinates.T, mode="economic", overwrite_a=True, check_finite=False)
    unit = _power_of_two(float(np.abs(triangle).max()))
    error = centred.error * (8 + 4 * math.sqrt(X.size)) / unit
    return Span(np.ascontiguousarray(triangle.T) / unit, centred.scale * unit, error,
                max(centred.floor, (error * centred.scale * unit) ** 2), X, centred.origin, basis.T)


def narrowed(span: Span) -> Span:
    """A `centred_span` of wide rows in at most n coordinates, through their Gram matrix; it cannot be lifted.

    This is several times quicker than QR. The span comes back unchanged if it would be much less accurate.
    """
    narrow = _of_gram(span.coordinates @ span.coordinates.T, terms=span.coordinates.shape[1])
    if narrow.error > 1e-9:
        return span
    return Span(narrow.coordinates, span.scale * narrow.scale, narrow.error + span.error / narrow.scale, span.floor, None)


def _of_sparse(X: Any) -> Span:
    """Columns that are mostly filled are centred first. In the others the mean is below the spread, so none cancels."""
    from scipy import sparse

    n = X.shape[0]
    used, columns, filled = np.unique(X.indices, return_inverse=True, return_counts=True)
    narrow = sparse.csr_array((X.data, columns, X.indptr), shape=(n, max(len(used), 1)))
    if n * len(used) <= max(_DENSE_ENTRIES, 4 * X.nnz):
        dense = narrow.toarray()
        span = centred_span(dense) if dense.shape[1] <= n else _of_wide(dense)
        return replace(span, rows=X, origin=None, basis=None)
    _refuse_large_gram(n)
    full, thin = narrow[:, 2 * filled > n].toarray(), narrow[:, 2 * filled <= n]
    full -= full.mean(axis=0)
    unit = _power_of_two(max(np.abs(full).max(initial=0.0), np.abs(thin.data).max(initial=0.0)))
    full, thin = full / unit, thin / unit
    span = _of_gram((thin @ thin.T).toarray() + full @ full.T, terms=int(np.diff(X.indptr).max()))
    return replace(span, scale=span.scale * unit, floor=span.floor * unit * unit, rows=X)


def _of_gram(gram: Floats, terms: int = 1) -> Span:
    """`terms` is the length of the dot products, where we computed them and so must answer for their rounding."""
    entry_size = float(np.abs(gram).max())
    if (gram.diagonal() < -PSD_SLACK * entry_size).any():
        raise ValueError("the Gram matrix is not positive semidefinite: its diagonal is negative in row "
                         f"{gram.diagonal().argmin()}")
    factor_gram(gram)  # centring would hide a negative direction along the all-ones vector
    means = gram.mean(axis=0)
    centred = gram - means - means[:, None] + means.mean()
    coordinates, error, leftover = _factor(centred, float(centred.diagonal().max()), entry_size * math.sqrt(terms))
    scale = _power_of_two(float(np.abs(coordinates).max()))
    return Span(coordinates / scale, scale, error / scale, max(leftover, 16 * EPS * entry_size), None)
