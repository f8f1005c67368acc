"""Prove the reach and the volume of a sheet of three or four dimensions: a map f from a box.

Measure the parameters in about the sheet's own lengths. Let H bound |f''(w, w)| and s be at most |f' w|, for every unit
vector w anywhere. Take two parameters u and v, a distance t apart, and let c be the chord between their images.

- The box is convex, so f'(u) (v - u) is in the tangent cone at f(u), and f(v) is within H t^2 / 2 of that cone.
- f' changes by at most H for a unit of length, so by comparison with its value halfway, c >= t (s - H t / 4).

Federer's condition for a reach r is that f(v) lies within c^2 / 2r of the cone. It holds if r <= (s - H t / 4)^2 / H,
and also if r <= c / 2. For t <= s / H the first allows 9 s^2 / 16 H, and from there up to t = 3 s / H the second allows
3 s^2 / 8 H. So the reach is at least the lesser of 3 s^2 / 8 H and half the least chord with t > 3 s / H, which a grid
bounds. That is a third of the true reach at best.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget

from .. import _rates

_STRETCH_CELLS = 20_000  # for s, which loses H times a cell's radius
_CHORD_CELLS, _CHUNK_ROWS = 2000, 250  # for the chords, whose pairs are all compared
_MARGIN = 1e-9


class Sheet(Protocol):
    """A polynomial of degree 3 in each parameter on each of a grid of pieces of the unit cube."""

    @property
    def lengths(self) -> tuple[float, ...]: ...

    @property
    def width(self) -> int: ...

    @property
    def knots(self) -> tuple[int, ...]: ...

    def derivative(self, parameters: Floats, orders: Sequence[int]) -> Floats: ...

    def derivative_bounds(self, orders: Indices) -> Floats:
        """On each piece, a bound on the derivative's norm."""


def proven_reach(sheet: Sheet, budget: Budget) -> float:
    work = _rates.SHEET_PROOF(4 ** len(sheet.lengths) * sheet.width)
    if budget.exhausted(work):
        return 0.0
    budget.spend(work)
    lengths = np.array(sheet.lengths)
    bends = _bends(sheet)
    middles, radius = _grid(lengths, _STRETCH_CELLS)
    metrics = _metrics(sheet, middles)
    values = np.linalg.eigvalsh(metrics)
    rounding = _MARGIN * float(values.max())
    drift = radius * _bends_about(bends, middles, radius / lengths)
    stretch = float((np.sqrt(np.maximum(values[:, 0] - rounding, 0)) - drift).min())
    if stretch <= 0:
        return 0.0
    bend = float(bends.max()) + 1e-100
    speed = float((np.sqrt(values[:, -1] + rounding) + drift).max())
    least_chord = _least_chord(sheet, 3 * stretch / bend, speed)
    return max(min(3 * stretch**2 / (8 * bend), least_chord / 2), 0.0) * (1 - _MARGIN)


def log_volume(sheet: Sheet) -> float:
    """With T the mean of the squared speeds along the axes, the volume element is at most T ** (d / 2).

    T is a polynomial of degree 6 in each parameter, so Gauss's rule of four points gives its mean on each piece.
    """
    dim, lengths = len(sheet.lengths), np.array(sheet.lengths)
    nodes, weights = np.polynomial.legendre.leggauss(4)
    within = np.array(list(itertools.product((nodes + 1) / 2, repeat=dim)))
    shares = np.array(list(itertools.product(weights / 2, repeat=dim))).prod(axis=1)
    places = (np.argwhere(np.ones(sheet.knots))[:, None] + within).reshape(-1, dim) / sheet.knots
    means, greatest = np.zeros((2, math.prod(sheet.knots)))
    for orders, length in zip(np.eye(dim, dtype=np.intp), lengths, strict=True):
        speeds = (sheet.derivative(places, orders.tolist()) ** 2).sum(axis=1).reshape(len(means), -1)
        means += speeds @ shares / (dim * length**2)
        greatest += sheet.derivative_bounds(orders).ravel() ** 2 / (dim * length**2)
    element = float((means * greatest ** (dim / 2 - 1)).mean())
    return math.log(max(element, 1e-300)) + float(np.log(lengths).sum()) + _MARGIN


def _bends(sheet: Sheet) -> Floats:
    """H on each piece: the norm of the matrix of bounds on the second derivatives."""
    dim, lengths = len(sheet.lengths), np.array(sheet.lengths)
    units = np.eye(dim, dtype=np.intp)
    bounds = np.array([[sheet.derivative_bounds(first + second) for second in units] for first in units])
    matrices = np.moveaxis(bounds, (0, 1), (-2, -1)) / np.outer(lengths, lengths)
    return np.linalg.eigvalsh(matrices)[..., -1] * (1 + _MARGIN)


def _bends_about(bends: Floats, middles: Floats, reaches: Floats) -> Floats:
    """The greatest H within so far of each middle along each axis."""
    from scipy.ndimage import maximum_filter

    pieces = np.ceil(reaches * bends.shape).astype(np.intp)
    return maximum_filter(bends, tuple(2 * pieces + 1), mode="nearest")[
        tuple((middles * bends.shape).astype(np.intp).T)
    ]


def _grid(lengths: Floats, count: int) -> tuple[Floats, float]:
    """The middles of at most so many cells that are nearly cubes, as parameters; and the cells' radius as a length."""
    counts = np.ones(len(lengths), np.intp)
    while True:
        finer = counts + (np.arange(len(counts)) == np.argmax(lengths / counts))
        if finer.prod() > count:
            return (np.argwhere(np.ones(counts)) + 0.5) / counts, float(np.linalg.norm(lengths / counts)) / 2
        counts = finer


def _metrics(sheet: Sheet, places: Floats) -> Floats:
    units = np.eye(len(sheet.lengths), dtype=np.intp).tolist()
    tangents = np.stack([sheet.derivative(places, orders) for orders in units], axis=1)
    tangents /= np.array(sheet.lengths)[:, None]
    return tangents @ tangents.mT


def _least_chord(sheet: Sheet, apart: float, speed: float) -> float:
    """A lower bound on the chords between parameters that are more than `apart` from each other."""
    from scipy.spatial.distance import cdist

    lengths = np.array(sheet.lengths)
    middles, radius = _grid(lengths, _CHORD_CELLS)
    points, places = sheet.derivative(middles, [0] * len(lengths)), middles * lengths
    least = math.inf
    for part in chunks(len(places), _CHUNK_ROWS):
        distant = cdist(places[part], places[part.start :]) + 2 * radius > apart
        least = min(least, cdist(points[part], points[part.start :])[distant].min(initial=math.inf))
    return least * (1 - _MARGIN) - 2 * speed * radius
