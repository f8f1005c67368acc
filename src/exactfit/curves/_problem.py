"""Curves on a user's rows: turn them and the pins into the points of a search, and its curve back into a result.

Under a kernel, the rows and pins are first given explicit coordinates.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.features import Features
from .._core.moments import squared_norms
from .._core.results import Status
from .._core.rounding import EPS, SPACED_POINTS, inner_tolerance, resolution
from .._core.rows import Rows
from .._core.run import Run
from .._core.span import working_span
from .._core.types import Floats, Indices, Kernel
from .._solve.ledger import Ledger
from ..kernels import project_to_curve
from ._results import CurveResult
from ._search import Search, Shape, arc_positions, edge_lengths

_NEGLIGIBLE = 1e-60  # a smaller share of the greatest weight counts as zero: the solvers divide by weights


class CurveProblem:
    """`X` has passed `checks.rows`, and `weights` has passed `checks.weights`. The ends are checked here."""

    def __init__(
        self,
        X: Any,
        weights: Floats | None,
        run: Run,
        *,
        kernel: Kernel = None,
        closed: bool = False,
        start: Any = None,
        end: Any = None,
        strict: bool = False,
    ) -> None:
        self.closed, self.ends = bool(closed), checked_ends(X, kernel, closed, start, end)
        self.features: Features | None = None
        if kernel is not None:
            X = self._explicit(X, weights, kernel, run, strict)
        self.rows = rows = Rows(X, weights, negligible=_NEGLIGIBLE)
        self.span = span = working_span(self.ends.with_pins_below(rows.points()), rows.masses, run, liftable=True)
        self.points = span.coordinates[: rows.size]
        # Rounding moves a vertex by ulps of the span, and of its own size in the columns that vary at all.
        self._some = rows.X[rows.row_of[:SPACED_POINTS]]
        self._rounding = 64 * EPS * span.scale * math.sqrt(self.points.shape[1]) + EPS * _varying_size(self._some)
        self._zero = resolution(self._rounding, self._some)

    def _explicit(self, X: Any, weights: Floats | None, kernel: Kernel, run: Run, strict: bool) -> Floats:
        """The rows' coordinates. The pins get theirs too: a callable kernel's are further rows, of no weight."""
        n, pins = X.shape[0], self.ends.pins
        pin_rows = np.array([n + i if callable(kernel) else pin[0] for i, pin in enumerate(pins)], np.intp)
        if callable(kernel) and pins:
            X = self.ends.with_pins_below(X)
            weights = np.r_[np.ones(n) if weights is None else weights, np.zeros(len(pins))]
        self.features = Features(X, weights, kernel, run, pins=pin_rows, strict=strict)
        self.ends = self.ends.with_pins(self.features.coordinates[pin_rows])
        return self.features.coordinates[:n]

    def search(self, length: float, tol: float, rng: np.random.Generator) -> Search:
        shape, span = replace(self.ends, length=length), self.span
        allowed = length if self.features is None else self.features.distortion.length(length)
        if shape.chord > allowed * (1 + 8 * EPS):
            raise ValueError(
                f"start and end are {shape.chord:.9g} apart, so no curve of length {length:.9g} joins them"
            )
        floor = (self._zero / span.scale) ** 2 * self.rows.size * float(self.rows.masses.min())
        return Search(
            self.points,
            self.rows.masses,
            replace(shape, length=allowed).in_span(span),
            inner_tolerance(tol),
            rng,
            floor=floor,
            unit=span.scale * span.scale,
        )

    def result(
        self, search: Search, length: float, tol: float, prove: bool, run: Run, note: str | None = None
    ) -> CurveResult:
        """The curve is measured afresh, against the rows or the Gram matrix themselves."""
        rows, features = self.rows, self.features
        vertices, position, squares = self._measured(search, replace(self.ends, length=length), run)
        ledger = Ledger("curve", tol, noise=self._rounding)
        ledger.limit, bound = search.limit, search.bounds[0]
        value, coefficients = rows.lower_bound(self.span.lower_bound(bound.value)), None
        is_zero = math.sqrt(squares.max()) <= self._zero
        if features is not None:
            coefficients = features.coefficients(vertices)
            squares = squares + features.residuals[rows.row_of]
            noise = 8 * float(np.mean(features.errors[rows.row_of] ** 2))
            is_zero = features.complete and (
                is_zero or features.is_zero(float(np.abs(squares).mean()), noise, self._some)
            )
            value, ledger.noise = features.distortion.bound(value), ledger.noise + math.sqrt(features.distortion.slack)
            ledger.limit = Status.TIME_LIMIT if features.cut_short else ledger.limit
        ledger.record(abs(float(np.einsum("i,i->", squares, rows.masses))))
        ledger.floor = ledger.loss if is_zero else 0.0
        ledger.prove(bound._replace(value=value))
        return CurveResult(
            **ledger.outcome(run, prove=prove),
            length=float(edge_lengths(vertices).sum()),
            max_length=length,
            closed=self.closed,
            vertices=vertices if features is None else None,
            position=position,
            coefficients=coefficients,
            note=note,
        )

    def _measured(self, search: Search, shape: Shape, run: Run) -> tuple[Floats, Floats, Floats]:
        """The vertices, each row's position, and each point's squared distance."""
        rows, oriented = self.rows, self.features is None
        if search.visits is None:
            vertices = self.span.lift(search.vertices)
            vertices = _simplified(vertices[_direction(search, vertices if oriented else None)], shape)
        else:
            stops = rows.X[rows.row_of[search.visits]]
            vertices = shape.through(np.asarray(stops.toarray() if checks.is_sparse(stops) else stops, np.float64))
            vertices = vertices[index := _direction(search, vertices if oriented else None)]
            if edge_lengths(vertices).sum() <= shape.length and isinstance(rows.counted, slice):
                visits, position = search.visits[shape.inner(index) - (shape.start is not None)], np.empty(rows.size)
                position[visits] = shape.inner(arc_positions(vertices))
                return vertices, position[rows.point_of], np.zeros(rows.size)
        vertices = shape.shortened(vertices)
        position, squares = project_to_curve(rows.X, vertices, n_jobs=run.threads)
        return vertices, position, squares[rows.row_of]


def _varying_size(some: Any) -> float:
    """About the norm of a row, without the columns that are the same in all."""
    if checks.is_sparse(some):
        some = some[:, np.unique(some.indices)].toarray()
    return math.sqrt(float(squared_norms(some[:1, (some != some[0]).any(axis=0)].astype(np.float64))[0]))


def checked_ends(X: Any, kernel: Kernel, closed: bool, start: Any, end: Any) -> Shape:
    """A shape with no length yet. With a Gram matrix, a pin holds the number of its row."""

    def pin(value: Any, name: str) -> Floats | None:
        if value is None or kernel != "precomputed":
            return None if value is None else checks.point(value, X.shape[1], name)
        if not isinstance(value, int | np.integer) or not 0 <= value < X.shape[0]:
            raise ValueError(f'with kernel="precomputed", {name} must be the number of a row, not {value!r}')
        return np.array([float(value)])

    shape = Shape(0.0, bool(closed), pin(start, "start"), pin(end, "end"))
    if not (closed and shape.pins):
        return shape
    if not np.array_equal(shape.pins[0], shape.pins[-1]):
        raise ValueError("a closed curve ends where it starts, but start and end differ")
    return Shape(0.0, False, shape.pins[0], shape.pins[0])


def _direction(search: Search, vertices: Floats | None) -> Indices:
    """The order in which to list the curve's vertices, by a rule that looks only at the curve and the points.

    An open curve runs up the coordinate in which its ends differ most. A loop, or a curve with no coordinates, runs so
    that the points lie early on it, and a free loop starts at its vertex farthest from their mean.
    """
    shape, index = search.shape, np.arange(len(search.vertices))
    if len(index) < 2 or (shape.pins and not shape.loops):
        return index
    if vertices is not None and not shape.loops:
        chord = vertices[-1] - vertices[0]
        return index if chord[np.abs(chord).argmax()] >= 0 else index[::-1]
    arcs, position = arc_positions(search.vertices), search.position
    if not arcs[-1] > 0:
        return index
    if shape.closed:
        first = int(((search.vertices[:-1] - search.mean) ** 2).sum(axis=1).argmax())
        index, position = (index + first) % (len(index) - 1), (position - arcs[first]) % arcs[-1]
    offsets = position / arcs[-1] - 0.5
    if shape.loops:
        offsets[np.abs(offsets) > 0.5 - 1e-9] = 0  # a point at the seam is neither early nor late
    return index if (search.weights * offsets).sum() <= 0 else index[::-1]


def _simplified(vertices: Floats, shape: Shape) -> Floats:
    """Without repeated vertices, and with the exact pins."""
    spans = edge_lengths(vertices)
    vertices = vertices[np.concatenate([spans > 1e-13 * spans.sum(), [True]])]
    if len(vertices) == 1:
        return np.array(shape.pins) if shape.chord else np.array(shape.pins[:1] or vertices)
    return shape.through(shape.inner(vertices))
