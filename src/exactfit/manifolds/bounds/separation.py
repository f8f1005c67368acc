"""Prove how far apart two manifolds are.

The distance to one of them changes no faster than a point moves on the other. So if a cell of the other's parameters
lies within r of its middle, and the middle is at least s away, the whole cell is at least s - r away. Cells that could
hold the least distance are split until the bound is tight.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats
from exactfit.kernels import nearest_center

from ..frame import Frame

_MOST_CELLS = 20_000  # at one time, and in a net; this keeps a proof to some hundredths of a second
_SPLITS_PER_AXIS = 40  # past this, cells are as small as rounding allows
_ACCURACY = 0.02  # the share of the distance that a bound may give away
_ROUNDING = 1e-7  # of the manifolds' size: a squared distance near zero keeps half its digits


class Cover(NamedTuple):
    """A map from the unit cube onto a manifold, under which a step h moves a point by at most ``|speeds * h|``."""

    at: Callable[[Floats], Floats]
    speeds: Floats
    center: Floats
    outer_radius: float  # no point is farther from the centre
    distances: Callable[[Floats], Floats]  # from any points to the manifold, or lower bounds on those

    @classmethod
    def by_net(cls, at: Callable[[Floats], Floats], speeds: Floats) -> "Cover":
        """For a manifold whose distances have no closed form: each of its points is near one of a grid."""
        counts = np.ones(len(speeds), np.intp)
        while 2 * math.prod(counts.tolist()) <= _MOST_CELLS:
            counts[np.argmax(speeds / counts)] *= 2
        cut = np.flatnonzero(counts > 1)
        places = np.zeros((counts.prod(), len(counts)))
        places[:, cut] = np.argwhere(np.ones(counts[cut]))
        net = at((places + 0.5) / counts)
        net_radius = float(np.linalg.norm(speeds / counts)) / 2
        center = net.mean(axis=0)

        def distances(points: Floats) -> Floats:
            return np.maximum(np.sqrt(nearest_center(points, net, n_jobs=1)[1]) - net_radius, 0)

        return cls(at, speeds, center, float(np.linalg.norm(net - center, axis=1).max()) + net_radius, distances)


class Placed(NamedTuple):
    frame: Frame
    cover: Cover

    @property
    def outer_radius(self) -> float:
        return self.frame.scale * self.cover.outer_radius

    @property
    def center(self) -> Floats:
        return self.frame.place(self.cover.center[None])

    def distances(self, points: Floats) -> Floats:
        local, off_axes = self.frame.split(points)
        return np.hypot(self.frame.scale * self.cover.distances(local), np.sqrt(off_axes))


def separation(first: Placed, second: Placed, *, least: float = 0.0, enough: float = math.inf) -> float:
    """A lower bound on the distance between any point of one manifold and any point of the other.

    The proof ends early once the bound is above `enough`, or the distance is seen to be at most `least`. It never
    settles for a bound of `least` or less while finer cells could do better.
    """
    small, large = sorted(_in_common_span(first, second), key=lambda each: each.outer_radius)
    rounding = _ROUNDING * (small.outer_radius + large.outer_radius)
    by_balls = max(
        float(large.distances(small.center)[0]) - small.outer_radius,
        float(small.distances(large.center)[0]) - large.outer_radius,
    )
    if by_balls - rounding > enough:
        return by_balls - rounding
    return max(by_balls, _by_cells(small, large, least + rounding, enough + rounding), rounding) - rounding


def _in_common_span(first: Placed, second: Placed) -> tuple[Placed, Placed]:
    step = first.frame.origin - second.frame.origin
    basis = np.linalg.qr(np.vstack([first.frame.axes, second.frame.axes, step]).T)[0]

    def moved(placed: Placed, origin: Floats) -> Placed:
        return Placed(Frame(origin @ basis, placed.frame.axes @ basis, placed.frame.scale), placed.cover)

    return moved(first, step), moved(second, np.zeros_like(step))


def _by_cells(cut: Placed, other: Placed, least: float, enough: float) -> float:
    speeds = cut.frame.scale * cut.cover.speeds
    middles, halves = np.full((1, len(speeds)), 0.5), np.full(len(speeds), 0.5)
    cleared = seen = math.inf  # the least bound of the cells that were left, and the least distance of a middle
    for _ in range(_SPLITS_PER_AXIS * len(speeds)):
        distances = other.distances(cut.frame.place(cut.cover.at(middles)))
        bounds = distances - np.linalg.norm(speeds * halves)
        seen = min(seen, float(distances.min()))
        loose = bounds <= min(max((1 - _ACCURACY) * seen, least), enough)
        if seen <= least or not 0 < np.count_nonzero(loose) <= _MOST_CELLS:
            break
        cleared = min(cleared, float(bounds[~loose].min(initial=math.inf)))
        widest = np.argmax(speeds * halves)
        halves[widest] /= 2
        shift = halves * (np.arange(len(speeds)) == widest)
        middles = np.vstack([middles[loose] - shift, middles[loose] + shift])
    return min(cleared, float(bounds.min()))
