"""How the control points of a uniform cubic B-spline are glued and ordered, and its basis on one cell."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from exactfit._core.types import Floats, Indices

LOOPS = {"sheet": 0, "circle": 1, "cylinder": 1, "mobius": 1, "torus": 2, "klein": 2}  # the leading axes that are glued
FLIPPING = ("mobius", "klein")  # going round the first axis reflects the second

_POWERS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6  # of the four basis functions
_DERIVATIVES = [polynomial.polyder(_POWERS, order) for order in range(4)]


class Layout(NamedTuple):
    points: Indices  # the control point at each place of the net, whose last three lines repeat along a glued axis
    acting: Indices  # (cells, 4 ** dim): the control points that act on each cell
    places: Indices  # of the control points, in an order that makes the normal equations banded
    bandwidth: int


def periodic_axes(topology: str, dim: int) -> tuple[bool, ...]:
    return tuple(axis < LOOPS[topology] for axis in range(dim))


def shape(topology: str, knots: tuple[int, ...]) -> list[int]:
    """The number of control points along each axis."""
    return [count if axis < LOOPS[topology] else count + 3 for axis, count in enumerate(knots)]


@functools.lru_cache(maxsize=32)  # a fit comes back to the same few nets many times
def layout(topology: str, knots: tuple[int, ...]) -> Layout:
    sizes = shape(topology, knots)
    net = np.indices([count + 3 for count in knots])
    if topology in FLIPPING:
        net[1] = np.where(net[0] >= sizes[0], knots[1] + 2 - net[1], net[1])
    index = np.asarray(np.ravel_multi_index(tuple(net), sizes, mode="wrap"))
    acting = np.lib.stride_tricks.sliding_window_view(index, (4,) * len(knots)).reshape(math.prod(knots), -1).copy()

    # A loop is folded in two, so that its neighbours stay close. Any axis may vary slowest; the narrowest band wins.
    points = np.indices(sizes).reshape(len(sizes), -1)
    for axis in range(LOOPS[topology]):
        points[axis] = np.minimum(2 * points[axis], 2 * (sizes[axis] - points[axis]) - 1)
    orders = [np.argsort(np.lexsort(np.roll(points, turn, axis=0))) for turn in range(len(sizes))]
    widths = [int(np.ptp(places[acting], axis=1).max()) for places in orders]
    return Layout(index, acting, orders[int(np.argmin(widths))], min(widths))


def roughness(spacing: Floats, order: int) -> Floats:
    """The quadratic form of a cell's control points that gives its mean sum of squared derivatives of this order."""
    orders, forms = _roughness_terms(len(spacing), order)
    return np.tensordot(np.prod(spacing ** (-2.0 * orders), axis=1), forms, 1)


@functools.cache
def _roughness_terms(dim: int, order: int) -> tuple[Indices, Floats]:
    """Each way to share the order among the axes, and its form on a unit cell, times how often that way occurs."""
    integrals = 1 / (1 + np.add.outer(np.arange(4), np.arange(4)))  # of the products of powers
    grams = [powers.T @ integrals[: len(powers), : len(powers)] @ powers for powers in _DERIVATIVES]
    shares = [orders for orders in itertools.product(range(order + 1), repeat=dim) if sum(orders) == order]
    counts = [math.factorial(order) / math.prod(map(math.factorial, orders)) for orders in shares]
    forms = [functools.reduce(np.kron, [grams[each] for each in orders]) for orders in shares]
    return np.array(shares), np.array(counts)[:, None, None] * np.array(forms)
