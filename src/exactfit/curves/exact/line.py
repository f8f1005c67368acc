"""Points on or near a line, at any size.

Projecting onto a line shortens curves and distances alike, so the best loss of the projected points is a lower bound.
On a line a curve is an interval [a, b] that holds the pins, and its length is linear in a and b once the end that it
visits first is fixed. Using all the length makes b rise with a, and the loss convex in a, so bisection brackets the
best a. The points below the bracket's lowest a, and those above its highest b, bound the loss.
"""

import math

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.ledger import Bound

from .._search import CurveSearch, Shape
from .._vertices import line_through


def axis_of(search: CurveSearch) -> Floats | None:
    """The direction of the line on which all points and pins lie, to rounding, if there is one."""
    return line_through(search.shape.with_pins_below(search.points)) if search.dense else None


def spanning_length(search: CurveSearch, axis: Floats) -> float:
    """The length of the shortest curve through all the points."""
    x, pins = _on_line(search, axis)
    a, b = min(x.min(), *pins, math.inf), max(x.max(), *pins, -math.inf)
    return min(high * b - low * a - offset for low, high, offset, _ in _routes(search.shape, pins))


def solve(search: CurveSearch, run: Run, axis: Floats) -> None:
    x, pins = _on_line(search, axis)
    rounding = 4 * EPS * math.sqrt(len(axis)) * (1 + np.abs(x).max() + search.shape.length)
    bound = math.inf
    for low, high, offset, ascending in _routes(search.shape, pins):
        a, b, loss = _interval(x, search.weights, pins, low / high, (search.shape.length + offset) / high)
        bound = min(bound, loss)
        ends = search.points[0] + np.outer([a, b] if ascending else [b, a], axis)
        search.offer(search.shape.through(ends), run.threads)
    search.prove(Bound(max(math.sqrt(bound) - 4 * rounding, 0.0) ** 2 * (1 - search.size * EPS), "line"))


def _on_line(search: CurveSearch, axis: Floats) -> tuple[Floats, list[float]]:
    along = ((search.shape.with_pins_below(search.points) - search.points[0]) * axis).sum(axis=1)
    return along[: search.size], along[search.size :].tolist()


def _routes(shape: Shape, pins: list[float]) -> list[tuple[float, float, float, bool]]:
    """Each way to cover [a, b], as (low, high, offset, whether a is first). Its length is high b - low a - offset."""
    if shape.closed:
        return [(2, 2, 0, True)]
    if len(pins) == 2:
        return [(2, 2, abs(pins[1] - pins[0]), pins[0] <= pins[1])]
    if pins:
        return [(2, 1, -pins[0], shape.start is not None), (1, 2, pins[0], shape.start is None)]
    return [(1, 1, 0, True)]


def _interval(
    x: Floats, weights: Floats, pins: list[float], slope: float, intercept: float
) -> tuple[float, float, float]:
    """The best a and b = slope a + intercept, cut back to the points, and a lower bound on their loss."""
    first, last = min(x.min(), *pins, math.inf), max(x.max(), *pins, -math.inf)
    lowest = ((max(pins) if pins else first) - intercept) / slope
    highest = min(pins, default=last)
    if slope * first + intercept >= last:
        return first, last, 0.0
    for _ in range(64):
        a = (lowest + highest) / 2
        if (weights * (np.maximum(a - x, 0) - slope * np.maximum(x - slope * a - intercept, 0))).sum() > 0:
            highest = a
        else:
            lowest = a
    misses = np.maximum(min(lowest, highest) - x, 0) + np.maximum(x - slope * max(lowest, highest) - intercept, 0)
    return max(lowest, first), min(slope * lowest + intercept, last), float((weights * misses**2).sum())
