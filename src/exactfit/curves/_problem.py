"""Turn a user's rows into the points of a search, and a search's curve back into a result for the rows.

Rows of weight zero are dropped, equal rows are merged, and the rest are reduced, with the pins, to their span.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.distinct import distinct_rows, gathered
from .._core.gram import gram_matrix
from .._core.results import EPS, inner_tolerance, relative_gap
from .._core.run import Run
from .._core.span import Span, span_of, working_span
from .._core.types import Floats, Indices, Kernel
from ..kernels import project_to_curve
from ._results import CurveResult
from ._search import Search, Shape, arc_positions, edge_lengths

_NEGLIGIBLE = 1e-60  # a smaller share of the greatest weight counts as zero: the solvers divide by weights


class Problem:
    """`X` has passed `checks.rows`, and `weights` has passed `checks.weights`. The ends are checked here."""

    def __init__(self, X: Any, weights: Floats | None, run: Run, *, kernel: Kernel = None, closed: bool = False,
                 start: Any = None, end: Any = None) -> None:
        self.X, self.kernel, self.closed = X, kernel, bool(closed)
        self.ends = checked_ends(X, kernel, closed, start, end)
        if weights is not None:
            weights = np.where(weights > _NEGLIGIBLE * weights.max(), weights, 0.0)
        self.counted: Any = slice(None) if weights is None or kernel or weights.all() else np.flatnonzero(weights)
        self.row_of, self.point_of = distinct_rows(X, self.counted)
        masses = np.bincount(self.point_of, None if weights is None else weights[self.counted])
        self.masses = masses / masses.sum()
        self.span = (working_span(self.ends.with_pins_below(gathered(X, self.row_of)), run, liftable=True)
                     if kernel is None else self._span_of_kernel(run))
        self.size = len(self.row_of)
        self.points = self.span.coordinates[: self.size]
        self.used: Any = slice(None)  # the points that the search sees
        if kernel is not None:  # rows of a Gram matrix hash differently once reordered; distances do not
            radii = ((self.points - (self.masses[:, None] * self.points).sum(axis=0)) ** 2).sum(axis=1)
            self.used = radii.argsort()[self.masses[radii.argsort()] > 0]

    def _span_of_kernel(self, run: Run) -> Span:
        if callable(self.kernel):
            return span_of(self.ends.with_pins_below(self.X[self.row_of].astype(np.float64)), run, self.kernel)
        rows = np.r_[self.row_of, [int(pin[0]) for pin in self.ends.pins]].astype(np.intp)
        return span_of(gram_matrix(self.X, self.kernel)[np.ix_(rows, rows)], run, self.kernel)

    def search(self, length: float, tol: float, rng: np.random.Generator) -> Search:
        shape = replace(self.ends, length=length).in_span(self.span)
        chord, slack = self.ends.chord, 8 * EPS * length
        if self.kernel is not None:
            chord, slack = shape.chord * self.span.scale, slack + 2 * self.span.error * self.span.scale
        if chord > length + slack:
            raise ValueError(f"start and end are {chord:.9g} apart, so no curve of length {length:.9g} joins them")
        return Search(self.points[self.used], self.masses[self.used], shape, inner_tolerance(tol), rng,
                      floor=self.span.floor / self.span.scale / self.span.scale)

    def result(self, search: Search, length: float, tol: float, prove: bool, run: Run) -> CurveResult:
        """The curve is measured afresh against the rows themselves, where there are any."""
        vertices = coefficients = None
        floor = self.span.floor
        if self.kernel is None:
            vertices, position, loss = self._measured(search, replace(self.ends, length=length), run)
            actual = float(edge_lengths(vertices).sum())
            floor += 4 * EPS * EPS * float((vertices[0] ** 2).sum())  # the vertices' own rounding, far from the origin
        else:
            unit = self.span.scale
            curve = _simplified(search.vertices[_direction(search, None)], search.shape)
            curve = replace(search.shape, length=length / unit).shortened(curve)
            position, squares = project_to_curve(self.points, curve, n_jobs=run.threads)
            position, loss = position[self.point_of] * unit, float((squares * self.masses).sum()) * unit * unit
            coefficients, actual = self._coefficients(curve), float(edge_lengths(curve).sum()) * unit
        bound = self.span.lower_bound(search.lower_bound) * (1 - 2 * self.X.shape[0] * EPS)
        bound = min(bound, loss) if prove else 0.0
        gap = relative_gap(loss, bound, floor)
        status = run.status(gap, tol, prove=prove)
        return CurveResult(status, loss, bound, gap, actual, length, self.closed, vertices, position, coefficients)

    def _measured(self, search: Search, shape: Shape, run: Run) -> tuple[Floats, Floats, float]:
        """The vertices in the input's space, each row's position, and the loss."""
        if search.visits is None:
            vertices = np.asarray(self.span.lift(search.vertices))
            vertices = _simplified(vertices[_direction(search, vertices)], shape)
        else:
            rows = self.X[self.row_of[search.visits]]
            vertices = shape.through(np.asarray(rows.toarray() if checks.is_sparse(rows) else rows, np.float64))
            vertices = vertices[index := _direction(search, vertices)]
            if edge_lengths(vertices).sum() <= shape.length and isinstance(self.counted, slice):
                visits, position = search.visits[shape.inner(index) - (shape.start is not None)], np.empty(self.size)
                position[visits] = shape.inner(arc_positions(vertices))
                return vertices, position[self.point_of], 0.0
        vertices = shape.shortened(vertices)
        position, squares = project_to_curve(self.X, vertices, n_jobs=run.threads)
        return vertices, position, float((squares[self.row_of] * self.masses).sum())

    def _coefficients(self, curve: Floats) -> Floats:
        n, pins = self.X.shape[0], self.ends.pins
        of_span = self.span.coefficients(curve)
        columns = [n + i if callable(self.kernel) else int(pin[0]) for i, pin in enumerate(pins)]
        result = np.zeros((len(curve), n + len(pins) * callable(self.kernel)))
        result[:, self.row_of] = of_span[:, : self.size]
        for i, column in enumerate(columns):
            result[:, column] += of_span[:, self.size + i]
        return result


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
