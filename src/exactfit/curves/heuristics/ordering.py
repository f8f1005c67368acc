"""A short route through points that respects a shape's pins, or closes."""

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices

from .. import _rates
from .._search import Shape
from ._tour import Tour, nearest_neighbour_order

MAX_POINTS = 2048  # the distance matrix is dense
_MAX_KICKS = 3000  # keeps one call, which cannot be stopped, to milliseconds beyond its distances
_STRETCH = 256  # the points of a long order that are rerouted together, each at a cost in proportion to this


def routing_cost(points: Floats, kicks: float) -> float:
    """The work of `short_order`."""
    count = len(points)
    return _rates.REROUTE(count**2, count * points.size, min(kicks * count, _MAX_KICKS))


def long_routing_cost(points: Floats) -> float:
    """The work of `long_order`."""
    return len(points) / _STRETCH * routing_cost(points[:_STRETCH], 0)


def short_order(points: Floats, shape: Shape, rng: np.random.Generator, *, kicks: float, keep: bool = False) -> Indices:
    """An order of the points, after `kicks` random kicks for each. With `keep`, start from their present order.

    An open route is a cycle through two more nodes, its start and its end, which an edge of negative length holds
    together. One that is not pinned is at distance zero from every point.
    """
    from scipy.spatial.distance import cdist

    count = len(points)
    ends = 0 if shape.closed else 2
    distance = np.zeros((ends + count, ends + count))
    distance[ends:, ends:] = cdist(points, points)
    if ends:
        for node, pin in enumerate((shape.end, shape.start)):
            if pin is not None:
                distance[node, ends:] = distance[ends:, node] = cdist(pin[None], points)[0]
        distance[0, 1] = distance[1, 0] = -4 * distance.max() - 1e-300
    size = len(distance)
    if size < 4:
        return np.arange(count)
    draws = rng.integers(size - 3, size=(min(int(kicks * count), _MAX_KICKS), 3), dtype=np.intp)
    cuts = np.sort(draws) + np.arange(3)  # three distinct places for each kick
    first_order = np.arange(size) if keep else nearest_neighbour_order(distance)
    order = Tour(distance, first_order).shorten(cuts)
    if not ends:
        return order
    order = np.roll(order, -order.argmin())
    order = order[order >= ends] if order[1] == 1 else order[order >= ends][::-1]
    return order - ends


def long_order(points: Floats, shape: Shape, rng: np.random.Generator, run: Run) -> Indices:
    """An order of any number of points that are already roughly in order: each stretch is rerouted in turn."""
    order, start = np.arange(len(points)), shape.start
    for part in chunks(len(points), _STRETCH):
        if run.stopped:
            break
        end = points[order[0]] if shape.closed else shape.end
        if part.stop < len(points):
            end = points[part.stop]
        order[part] = part.start + short_order(points[part], Shape(shape.length, False, start, end), rng, kicks=0)
        start = points[order[part.stop - 1]]
    return order
