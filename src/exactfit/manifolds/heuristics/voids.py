"""Tell a place where there are no rows from one that a sample only happened to miss.

Take a place on a manifold of dimension d, with its nearest row at a distance a and its k-th nearest at b. If the rows
are spread evenly about it, at whatever density, then -(k - 1) log(1 - (a / b)^d) has the standard exponential
distribution. The rows' own values calibrate that, since real rows may be more regular or more clumped than chance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates

_NEIGHBOURS = 20  # k: more would see past a change of density, and fewer would need a larger void to be sure
_AXES = 16  # a tree of more is slow, and the leading ones hold the shape
_CALIBRATING_ROWS = 500
_FALSE_ALARMS = 0.02  # for the whole sample
_LEAST_SPREAD = 0.35  # of the values' exponential tail; evenly spaced rows have none, and may still lack one or two
# Of the rows about a gap's sparser end. Noise puts about a sixth as many midway between pieces that are told apart.
_FILLED, _LEAST_FILLING = 0.5, 3
# Of a gap's length: rows farther to the side do not fill it. Pieces that curl about it pass its middle at 3/4 or more.
_TUBE = 0.5


class Coverage(NamedTuple):
    tree: Any
    dim: int
    neighbours: int
    threshold: float
    least_radius: float

    def are_void(self, places: Floats, budget: Budget) -> np.ndarray:
        radii, surprises = _surprises(self.tree, places, [1, self.neighbours], self.dim, budget)
        return (surprises > self.threshold) & (radii > self.least_radius)


def coverage_of(points: Floats, dim: int, least_gap: float, budget: Budget) -> Coverage:
    """A place less than `least_gap` across is never a void."""
    from scipy.spatial import KDTree

    tree = KDTree(points[:, :_AXES])
    count = max(min(_NEIGHBOURS, len(points) // 3), 2)
    own = _surprises(tree, points[:_CALIBRATING_ROWS], [2, count + 1], dim, budget)[1]
    median, high = np.quantile(own, [0.5, 0.9])
    spread = max((high - median) / math.log(5), _LEAST_SPREAD)
    threshold = median + spread * math.log(len(points) / _FALSE_ALARMS)
    return Coverage(tree, dim, count, float(threshold), least_gap / 2)


def is_filled(ends: Floats, rows: Floats, feet: Floats) -> bool:
    """Whether a gap between two places is only among the rows' projections, or `feet`, and not among the rows.

    At a fork, the charts of two arms can draw the first rows of the third onto themselves.
    """
    middle, span = ends.mean(axis=0), ends[1] - ends[0]
    beyond_noise = ((rows - middle) ** 2).sum(axis=1) - ((rows - feet) ** 2).sum(axis=1)
    along = (rows - middle) @ span / (span @ span)
    places = along[beyond_noise / (span @ span) - along**2 < _TUBE**2]
    first, midway, last = (np.count_nonzero(np.abs(places - place) < 1 / 6) for place in (-0.5, 0, 0.5))
    return bool(midway >= max(_FILLED * min(first, last), _LEAST_FILLING))


def _surprises(tree: Any, places: Floats, ranks: list[int], dim: int, budget: Budget) -> tuple[Floats, Floats]:
    """Each place's distance from its nearest row, and its value."""
    found = len(places) * ranks[1]
    budget.spend(_rates.NEIGHBOURS(tree.n, found, found * tree.m))
    near, far = tree.query(places[:, :_AXES], ranks)[0].T
    ratios = np.minimum(near / np.maximum(far, 1e-300), 1 - 1e-9)
    return near, -(ranks[1] - ranks[0]) * np.log1p(-(ratios**dim))
