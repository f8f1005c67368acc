"""Reduce dense, very wide and sparse rows to well-scaled coordinates in their affine span.

The best k points and the best curve both lie in that span, so the ambient dimension is paid for here, once. The span's
`distortion` says what rounding has done, and turns a bound on the coordinates into one on the rows.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import checks
from .cholesky import factor
from .gram import gram_of
from .moments import squared_norms
from .parallel import chunks
from .rounding import EPS, Distortion
from .run import Run
from .sparse import centred_columns, without_empty_columns
from .types import Floats, Indices

_DENSE_ENTRIES = 1 << 22  # sparse input with at most this many entries in its used columns is factored as dense
_DENSE_SEARCH_ENTRIES = 1 << 18  # and with at most this many, searched as dense
# Wide input is reduced where that costs less than searching it at full width, and takes about a second at most.
_FACTORED_ROWS, _QR_OPERATIONS = 600, 2e8
_LIFTABLE_QR_OPERATIONS = 4e9  # a span that must be lifted cannot take the quicker way through a Gram matrix
_GRAM_ROWS, _GRAM_OPERATIONS = 1500, 3e10  # past these, forming and factoring a Gram matrix takes seconds
_GRAM_COLUMNS = 1024  # multiplied between looks at the stop flag
_ORIGIN_ROWS = 4096  # any origin is valid, and the mean of so many is near enough to the true one


@dataclass(frozen=True)
class Span:
    """Row i is, up to a rotation, `origin + scale * coordinates[i]`."""

    coordinates: Any  # (n, r), C-contiguous or, from `working_span`, CSR; centred, with entries of at most about 1
    scale: float  # a power of two, so that scaling is exact
    distortion: Distortion  # in the units of `coordinates`
    rows: Any = None  # the input, dense or CSR, if lifting needs it
    origin: Floats | None = None  # set when `coordinates` has the input's own axes, or those of `basis`
    basis: Floats | None = None  # (r, m), orthonormal rows
    columns: Indices | None = None  # if set, `rows`, `origin` and `basis` have only these of the input's columns
    width: int = 0  # and the input has this many

    def lower_bound(self, bound: float) -> float:
        """Turn a lower bound on a mean loss of `coordinates` into one for the input, in its units."""
        return self.distortion.bound(bound) * self.scale * self.scale

    def lift(self, points: Floats) -> Floats:
        """Points given in `coordinates`, in the input's own space."""
        if self.origin is not None:
            lifted = self.origin + self.scale * (points if self.basis is None else points @ self.basis)
        else:
            mean = self.coordinates.mean(axis=0)
            mix = np.linalg.lstsq((self.coordinates - mean).T, (points - mean).T)[0].T
            lifted = (mix + (1 - mix.sum(axis=1, keepdims=True)) / len(self.coordinates)) @ self.rows
        if self.columns is None:
            return lifted
        full = np.zeros((len(lifted), self.width))
        full[:, self.columns] = lifted
        return full


def span_of(X: Any, weights: Floats, run: Run) -> Span:
    """The span of float64 rows, in dense coordinates. The weights sum to 1, and rows beyond them are pins.

    Dense input with fewer columns than rows is only centred and scaled. Anything else may cost an n-by-n matrix, so
    large sparse input must come one block at a time.
    """
    if isinstance(X, np.ndarray) and X.shape[1] <= len(X):
        return _centred(X, weights)
    run.hold_blas()
    if isinstance(X, np.ndarray):
        return _of_wide(X, weights)
    narrow = without_empty_columns(X)[0]
    if _is_nearly_dense(narrow, _DENSE_ENTRIES):
        return replace(span_of(narrow.toarray(), weights, run), rows=X, origin=None, basis=None)
    checks.gram_rows(X.shape[0])
    centred = _centred_sparse(narrow, weights)
    rows = centred.coordinates
    longest_row = int(np.diff(rows.indptr).max())
    return replace(_through_gram(centred, (rows @ rows.T).toarray(), longest_row, weights), rows=X)


def working_span(rows: Any, weights: Floats, run: Run, *, liftable: bool) -> Span:
    """The span in which to search rows of any number and width. Dense `rows` are overwritten; large CSR stay sparse."""
    width = rows.shape[1]
    columns = None
    if checks.is_sparse(rows):
        rows, columns = without_empty_columns(rows)
        rows = rows.toarray() if _is_nearly_dense(rows, _DENSE_SEARCH_ENTRIES) else rows
    n, m = rows.shape
    sparse = checks.is_sparse(rows)
    affordable = n * n * m <= (max(_LIFTABLE_QR_OPERATIONS, 1e4 * m) if liftable else _QR_OPERATIONS)
    if n < m and n <= _FACTORED_ROWS and (sparse or affordable):
        span = span_of(rows, weights, run)
    else:
        span = _centred_sparse(rows, weights) if sparse else _centred(rows, weights, overwrite=True)
        if n <= _GRAM_ROWS and n * n * m <= _GRAM_OPERATIONS and 2 * n <= m and not (sparse or liftable):
            span = _narrowed(span, weights, run.part(0.5))
    if liftable:
        return replace(span, columns=columns, width=width)
    return replace(span, rows=None, origin=None, basis=None)


def power_of_two(value: float) -> float:
    return math.ldexp(1.0, math.frexp(value)[1]) if value > 0 else 1.0


def _centred(X: Floats, weights: Floats, *, overwrite: bool = False) -> Span:
    """A subtraction is correctly rounded, so each entry is off by half an ulp of the centred value, at any offset."""
    some = slice(None, len(weights), max(len(weights) // _ORIGIN_ROWS, 1))
    heaviest = int(weights.argmax())  # always counted, since it may hold nearly all the weight
    mass = weights[some].sum() + (weights[heaviest] if heaviest % some.step else 0.0)
    origin = X[heaviest] + np.einsum("i,ij->j", weights[some] / mass, X[some] - X[heaviest])
    coordinates = np.subtract(X, origin, out=X if overwrite else None)
    scale = power_of_two(max(float(coordinates.max()), -float(coordinates.min())))
    coordinates /= scale
    return Span(coordinates, scale, _rounded(squared_norms(coordinates), weights), origin=origin)


def _centred_sparse(X: Any, weights: Floats) -> Span:
    """Its coordinates stay sparse."""
    rows, origin = centred_columns(X)
    scale = power_of_two(float(np.abs(rows.data).max(initial=0.0)))
    rows = rows / scale
    return Span(rows, scale, _rounded(squared_norms(rows), weights), origin=origin)


def _rounded(norms: Floats, weights: Floats) -> Distortion:
    """Of rounding each entry of rows with these squared norms."""
    mean = float(np.einsum("i,i->", weights, norms[: len(weights)]))
    return Distortion(EPS * math.sqrt(mean), pin_error=EPS * float(np.sqrt(norms[len(weights) :]).sum()))


def _of_wide(X: Floats, weights: Floats) -> Span:
    """Householder QR is backward stable column by column, so small distances keep their accuracy."""
    from scipy.linalg import qr

    checks.gram_rows(len(X))
    centred = _centred(X, weights)
    basis, triangle = qr(centred.coordinates.T, mode="economic", overwrite_a=True, check_finite=False)
    unit = power_of_two(float(np.abs(triangle).max()))
    growth = (8 + 4 * math.sqrt(X.size)) / unit
    distortion = Distortion(centred.distortion.error * growth, pin_error=centred.distortion.pin_error * growth)
    coordinates = np.ascontiguousarray(triangle.T) / unit
    return Span(coordinates, centred.scale * unit, distortion, origin=centred.origin, basis=basis.T)


def _narrowed(span: Span, weights: Floats, run: Run) -> Span:
    """Centred wide rows in at most n coordinates, through their Gram matrix, unless the run stops.

    This is several times quicker than QR.
    """
    run.hold_blas()
    rows = span.coordinates
    gram = 0.0
    for part in chunks(rows.shape[1], _GRAM_COLUMNS):
        if run.stopped:
            return span
        gram = gram + rows[:, part] @ rows[:, part].T
    return _through_gram(span, np.asarray(gram), rows.shape[1], weights)


def _is_nearly_dense(X: Any, entries: int) -> bool:
    return X.shape[0] * X.shape[1] <= max(entries, 4 * X.nnz) or X.shape[1] <= 4


def _through_gram(centred: Span, gram: Floats, terms: int, weights: Floats) -> Span:
    """Coordinates from the Gram matrix of a span's, whose entries are sums of so many terms."""
    with Run() as unhurried:  # the matrix is small, and a partial factor would lose part of the rows
        found = factor(gram_of(gram, "precomputed"), unhurried, terms=terms)
    unit = power_of_two(float(np.abs(found.coordinates).max()))
    squares, stretch = found.shifts()
    distortion = replace(
        Distortion.of_shifts(squares / unit / unit, weights, stretch),
        error=2 * centred.distortion.error / unit,
        pin_error=2 * centred.distortion.pin_error / unit,
    )
    return Span(found.coordinates / unit, centred.scale * unit, distortion)
