"""Curves on a user's rows: turn them and the pins into the points of a search, and its curve back into a result.

Under a kernel, the rows and pins are first given explicit coordinates.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.features import Features, features_of
from .._core.moments import squared_norms
from .._core.results import Status
from .._core.rounding import EPS, SPACED_POINTS, inner_tolerance, resolution
from .._core.rows import Rows, rows_of
from .._core.run import Run
from .._core.span import Span, working_span
from .._core.types import Floats, Indices, Kernel
from .._solve.ledger import Ledger
from ..kernels import project_to_curve
from . import _vertices
from ._results import CurveResult
from ._search import CurveSearch, Shape, arc_positions, edge_lengths

NEGLIGIBLE = 1e-60  # a smaller share of the greatest weight counts as zero: the solvers divide by weights


@dataclass(frozen=True)
class Problem:
    """The rows and ends of a call, and the coordinates in which they are searched. `problem_of` makes one."""

    rows: Rows
    span: Span  # of the distinct rows, and then the pins
    ends: Shape  # with no length yet
    closed: bool  # as the user asked: `ends` makes a loop through a pin an open curve
    features: Features | None  # under a kernel
    rounding: float  # how far that can move a vertex
    resolution: float  # a smaller distance counts as zero

    def search(self, length: float, tol: float, rng: np.random.Generator) -> CurveSearch:
        rows, span, chord = self.rows, self.span, self.ends.chord
        allowed = length if self.features is None else self.features.distortion.length(length)
        if chord > allowed * (1 + 8 * EPS):
            raise ValueError(f"start and end are {chord:.9g} apart, so no curve of length {length:.9g} joins them")
        shape = replace(self.ends, length=allowed).in_span(span)
        floor = (self.resolution / span.scale) ** 2 * rows.size * float(rows.masses.min())
        points = span.coordinates[: rows.size]
        return CurveSearch(
            points, rows.masses, shape, inner_tolerance(tol), rng, floor=floor, unit=span.scale * span.scale
        )

    def result(
        self, search: CurveSearch, length: float, tol: float, prove: bool, run: Run, note: str | None = None
    ) -> CurveResult:
        """The curve is measured afresh, against the rows or the Gram matrix themselves."""
        features = self.features
        vertices, position, squares = self._measured(search, replace(self.ends, length=length), run)
        return CurveResult(
            **self.ledger(search, squares, tol).outcome(run, prove=prove),
            length=float(edge_lengths(vertices).sum()),
            max_length=length,
            closed=self.closed,
            vertices=vertices if features is None else None,
            position=position,
            coefficients=None if features is None else features.coefficients(vertices),
            note=note,
        )

    def ledger(self, search: CurveSearch, squares: Floats, tol: float) -> Ledger:
        """The search's bound in the user's units, against the loss of these squared distances."""
        rows, features = self.rows, self.features
        ledger = Ledger("curve", tol, noise=self.rounding)
        ledger.limit = search.limit
        bound = search.bounds[0]
        value = rows.lower_bound(self.span.lower_bound(bound.value))
        is_zero = math.sqrt(squares.max()) <= self.resolution
        if features is not None:
            squares = squares + features.residuals[rows.row_of]
            noise = 8 * float(np.mean(features.errors[rows.row_of] ** 2))
            # Asking the features can refuse a coarse matrix, which a curve through every point has no need to.
            is_zero = is_zero or features.is_zero(float(np.abs(squares).mean()), noise, _some_points(rows))
            is_zero = is_zero and features.complete
            value = features.distortion.bound(value)
            ledger.noise += math.sqrt(features.distortion.slack)
            if features.cut_short:
                ledger.limit = Status.TIME_LIMIT
        ledger.record(abs(float(np.einsum("i,i->", squares, rows.masses))))
        ledger.floor = ledger.loss if is_zero else 0.0
        ledger.prove(bound._replace(value=value))
        return ledger

    def _measured(self, search: CurveSearch, shape: Shape, run: Run) -> tuple[Floats, Floats, Floats]:
        """The vertices, each row's position, and each point's squared distance."""
        rows = self.rows
        if search.visits is None:
            vertices = self.span.lift(search.vertices)
        else:  # the rows themselves, with no rounding
            stops = rows.X[rows.row_of[search.visits]]
            vertices = shape.through(np.asarray(stops.toarray() if checks.is_sparse(stops) else stops, np.float64))
        shown = vertices if self.features is None else None
        index = _vertices.direction(search.vertices, search.shape, search.position, search.weights, search.mean, shown)
        vertices = vertices[index]
        if search.visits is None:
            vertices = _vertices.simplified(vertices, shape)
        elif edge_lengths(vertices).sum() <= shape.length and isinstance(rows.counted, slice):
            # Every row is a vertex, so there is nothing to project.
            visits = search.visits[shape.inner(index) - (shape.start is not None)]
            position = np.empty(rows.size)
            position[visits] = shape.inner(arc_positions(vertices))
            return vertices, position[rows.point_of], np.zeros(rows.size)
        vertices = shape.shortened(vertices)
        position, squares = project_to_curve(rows.X, vertices, n_jobs=run.threads)
        return vertices, position, squares[rows.row_of]


def problem_of(
    X: Any,
    weights: Floats | None,
    run: Run,
    *,
    kernel: Kernel = None,
    closed: bool = False,
    start: Any = None,
    end: Any = None,
    strict: bool = False,
) -> Problem:
    """`X` has passed `checks.rows`, and `weights` has passed `checks.weights`. The ends are checked here."""
    ends = checked_ends(X, kernel, closed, start, end)
    features = None
    if kernel is not None:
        features, pin_rows = _features(X, weights, kernel, ends, run, strict)
        ends = ends.with_pins(features.coordinates[pin_rows])
        X = features.coordinates[: X.shape[0]]
    rows = rows_of(X, weights, negligible=NEGLIGIBLE)
    span = working_span(ends.with_pins_below(rows.points()), rows.masses, run, liftable=True)
    # Rounding moves a vertex by ulps of the span, and of its own size in the columns that vary at all.
    some = _some_points(rows)
    rounding = 64 * EPS * span.scale * math.sqrt(span.coordinates.shape[1]) + EPS * _varying_size(some)
    return Problem(rows, span, ends, bool(closed), features, rounding, resolution(rounding, some))


def _features(
    X: Any, weights: Floats | None, kernel: Kernel, ends: Shape, run: Run, strict: bool
) -> tuple[Features, Indices]:
    """Coordinates for the rows, and which of them are the pins. A callable kernel's are further rows, of no weight."""
    size, pins = X.shape[0], ends.pins
    pin_rows = np.array([size + i if callable(kernel) else pin[0] for i, pin in enumerate(pins)], np.intp)
    if callable(kernel) and pins:
        X = ends.with_pins_below(X)
        weights = np.r_[np.ones(size) if weights is None else weights, np.zeros(len(pins))]
    return features_of(X, weights, kernel, run, pins=pin_rows, strict=strict), pin_rows


def _some_points(rows: Rows) -> Any:
    return rows.X[rows.row_of[:SPACED_POINTS]]


def _varying_size(some: Any) -> float:
    """About the norm of a row, without the columns that are the same in all."""
    if checks.is_sparse(some):
        some = some[:, np.unique(some.indices)].toarray()
    return math.sqrt(float(squared_norms(some[:1, (some != some[0]).any(axis=0)].astype(np.float64))[0]))


def checked_ends(X: Any, kernel: Kernel, closed: bool, start: Any, end: Any) -> Shape:
    """A shape with no length yet. With a Gram matrix, a pin holds the number of its row."""

    def pin(value: Any, name: str) -> Floats | None:
        if value is None:
            return None
        if kernel != "precomputed":
            return checks.point(value, X.shape[1], name)
        if not isinstance(value, int | np.integer) or not 0 <= value < X.shape[0]:
            raise ValueError(f'with kernel="precomputed", {name} must be the number of a row, not {value!r}')
        return np.array([float(value)])

    shape = Shape(0.0, bool(closed), pin(start, "start"), pin(end, "end"))
    if not (closed and shape.pins):
        return shape
    if not np.array_equal(shape.pins[0], shape.pins[-1]):
        raise ValueError("a closed curve ends where it starts, but start and end differ")
    return Shape(0.0, False, shape.pins[0], shape.pins[0])
