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
from .gram import PSD_SLACK, factor_gram, factor_rounded, gram_matrix
from .results import EPS, rounding_floor
from .run import Run
from .sparse import centred_columns, without_empty_columns
from .types import Floats, Indices, Kernel

_DENSE_ENTRIES = 1 << 22  # sparse input with at most this many entries in its used columns is factored as dense
_DENSE_SEARCH_ENTRIES = 1 << 18  # and with at most this many, searched as dense
# Wide input is reduced where that costs less than searching it at full width, and takes about a second at most.
_FACTORED_ROWS, _QR_OPERATIONS, _LIFTABLE_QR_OPERATIONS = 600, 2e8, 4e9
_GRAM_ROWS, _GRAM_OPERATIONS_PER_SECOND = 1500, 1e10


@dataclass(frozen=True)
class Span:
    """Row i is, up to a rotation, `origin + scale * coordinates[i]`."""

    coordinates: Any  # (n, r), C-contiguous or, from `working_span`, CSR; centred, with entries of at most about 1
    scale: float  # a power of two, so that scaling is exact
    error: float  # in the units of `coordinates`
    floor: float  # a mean loss up to this, in the input's units, is within rounding of zero
    rows: Any  # the input, dense or CSR; None under a kernel
    origin: Floats | None = None  # set when `coordinates` has the input's own axes, or those of `basis`
    basis: Floats | None = None  # (r, m), orthonormal rows
    columns: Indices | None = None  # if set, `rows`, `origin` and `basis` have only these of the input's columns
    width: int = 0  # and the input has this many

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
            lifted = self.origin + self.scale * (points if self.basis is None else points @ self.basis)
        elif self.rows is not None:
            lifted = self.coefficients(points) @ self.rows
        else:
            return None
        if self.columns is None:
            return lifted
        full = np.zeros((len(lifted), self.width))
        full[:, self.columns] = lifted
        return full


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


def working_span(rows: Any, run: Run, *, liftable: bool) -> Span:
    """The span in which to search rows of any number and width. Dense `rows` are overwritten; large CSR stay sparse."""
    columns, width = None, rows.shape[1]
    if checks.is_sparse(rows):
        rows, columns = without_empty_columns(rows)
        rows = rows.toarray() if _is_nearly_dense(rows, _DENSE_SEARCH_ENTRIES) else rows
    (n, m), sparse = rows.shape, checks.is_sparse(rows)
    affordable = n * n * m <= (max(_LIFTABLE_QR_OPERATIONS, 1e4 * m) if liftable else _QR_OPERATIONS)
    if n < m and n <= _FACTORED_ROWS and (sparse or affordable):
        span = span_of(rows, run)
    else:
        span = _centred_sparse(rows) if sparse else centred_span(rows, overwrite=True)
        quick = n <= _GRAM_ROWS and n * n * m <= min(run.remaining, 3.0) * _GRAM_OPERATIONS_PER_SECOND
        if quick and 2 * n <= m and not (sparse or liftable):
            run.hold_blas()
            span = _narrowed(span)
    if liftable:
        return replace(span, columns=columns, width=width)
    return replace(span, rows=None, origin=None, basis=None)


def power_of_two(value: float) -> float:
    return math.ldexp(1.0, math.frexp(value)[1]) if value > 0 else 1.0


def centred_span(X: Floats, *, overwrite: bool = False) -> Span:
    """Dense rows of any width, only centred and scaled; in place if `overwrite`.

    A subtraction is correctly rounded, so each entry is off by half an ulp of the centred value, at any offset.
    """
    origin = X[0] + (X[:: max(len(X) // 4096, 1)] - X[0]).mean(axis=0)
    coordinates = np.subtract(X, origin, out=X if overwrite else None)
    scale = power_of_two(max(float(coordinates.max()), -float(coordinates.min())))
    coordinates /= scale
    norms = np.einsum("ij,ij->i", coordinates, coordinates)
    return _of_centred(coordinates, scale, norms, None if overwrite else X, origin)


def _of_wide(X: Floats) -> Span:
    """Householder QR is backward stable column by column, so small distances keep their accuracy."""
    from scipy.linalg import qr

    checks.gram_rows(len(X))
    centred = centred_span(X)
    basis, triangle = qr(centred.coordinates.T, mode="economic", overwrite_a=True, check_finite=False)
    unit = power_of_two(float(np.abs(triangle).max()))
    error = centred.error * (8 + 4 * math.sqrt(X.size)) / unit
    return Span(np.ascontiguousarray(triangle.T) / unit, centred.scale * unit, error,
                max(centred.floor, (error * centred.scale * unit) ** 2), X, centred.origin, basis.T)


def _narrowed(span: Span) -> Span:
    """A `centred_span` of wide rows in at most n coordinates, through their Gram matrix; it cannot be lifted.

    This is several times quicker than QR. The span comes back unchanged if it would be much less accurate.
    """
    narrow = _of_gram(span.coordinates @ span.coordinates.T, terms=span.coordinates.shape[1])
    return span if narrow.error > 1e-9 else _within(span, narrow)


def _of_sparse(X: Any) -> Span:
    narrow = without_empty_columns(X)[0]
    if _is_nearly_dense(narrow, _DENSE_ENTRIES):
        dense = narrow.toarray()
        span = centred_span(dense) if dense.shape[1] <= len(dense) else _of_wide(dense)
        return replace(span, rows=X, origin=None, basis=None)
    checks.gram_rows(X.shape[0])
    centred = _centred_sparse(narrow)
    rows = centred.coordinates
    span = _of_gram((rows @ rows.T).toarray(), terms=int(np.diff(rows.indptr).max()))
    return replace(_within(centred, span), rows=X, floor=span.floor * centred.scale * centred.scale)


def _is_nearly_dense(X: Any, entries: int) -> bool:
    return X.shape[0] * X.shape[1] <= max(entries, 4 * X.nnz) or X.shape[1] <= 4


def _centred_sparse(X: Any) -> Span:
    """Its coordinates stay sparse."""
    rows, origin = centred_columns(X)
    scale = power_of_two(float(np.abs(rows.data).max(initial=0.0)))
    rows = rows / scale
    return _of_centred(rows, scale, rows.power(2).sum(axis=1), None, origin)


def _of_centred(coordinates: Any, scale: float, norms: Floats, rows: Any, origin: Floats) -> Span:
    floor = rounding_floor(float(norms.mean())) * scale * scale
    return Span(coordinates, scale, EPS * math.sqrt(norms.max()), floor, rows, origin)


def _within(outer: Span, inner: Span) -> Span:
    """`inner`, which is the span of `outer.coordinates`, as a span of the input. It cannot be lifted."""
    error = inner.error + outer.error / inner.scale
    return Span(inner.coordinates, outer.scale * inner.scale, error, outer.floor, None)


def _of_gram(gram: Floats, terms: int = 1) -> Span:
    """`terms` is the length of the dot products, where we computed them and so must answer for their rounding."""
    entry_size = float(np.abs(gram).max())
    if (gram.diagonal() < -PSD_SLACK * entry_size).any():
        raise ValueError("the Gram matrix is not positive semidefinite: its diagonal is negative in row "
                         f"{gram.diagonal().argmin()}")
    factor_gram(gram)  # centring would hide a negative direction along the all-ones vector
    means = gram.mean(axis=0)
    centred = gram - means - means[:, None] + means.mean()
    size = float(centred.diagonal().max())
    coordinates, error, leftover = factor_rounded(centred, size, entry_size * math.sqrt(terms))
    scale = power_of_two(float(np.abs(coordinates).max()))
    return Span(coordinates / scale, scale, error / scale, max(leftover, 16 * EPS * entry_size), None)
