"""Spread many points of a few dimensions onto a grid.

The squared distance to any set, less |x|^2, is concave in x. So sharing a point's weight among the corners of its cell
in a grid, with the same mean, raises every fit's loss by at most the variance that is added. It raises the loss of a
fit by nearly that much, too, unless the cell lies across a boundary, so taking the variance off again loses little.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .moments import squared_norms
from .parallel import chunks
from .rounding import EPS
from .stop import StopFlag
from .types import Floats, Indices

_KEY_BITS = 60  # a corner's coordinates are packed into one signed 64-bit integer
_CHUNK = 1 << 17  # points between looks at the stop flag and at the grid's size


class Grid(NamedTuple):
    points: Floats  # the corners in use, and any points too far out to be spread
    weights: Floats  # each rounded down
    side: float
    variance: float  # that was added
    moved: float  # how far rounding can have moved the points, in root mean square

    def excess(self, loss: float) -> float:
        """By how much more a fit can lose here, if it loses at most `loss` on the points themselves."""
        return self.variance * (1 + 1e-9) + 4 * self.moved * (math.sqrt(loss + self.variance) + self.moved)


def spread(points: Floats, weights: Floats, side: float, most: int, stop: StopFlag | None = None) -> Grid | None:
    """The points on a grid of about this side, or a coarser one if it would have over `most`; None if stopped.

    The weights sum to one.
    """
    middle = np.median(points[:: len(points) // 1000 + 1], axis=0)  # any origin is valid, so a sample will do
    grid = None
    while grid is None and not (stop and stop.is_set()):
        side = 2.0 ** (math.ceil(4 * math.log2(side)) / 4)
        grid = _spread(points, weights, middle, side, most, stop)
        side *= 1.3  # with the rounding above, a step of sqrt(2)
    return grid


def _spread(
    points: Floats, weights: Floats, middle: Floats, side: float, most: int, stop: StopFlag | None
) -> Grid | None:
    dim = points.shape[1]
    bits = _KEY_BITS // max(dim, 3)
    half = 1 << (bits - 1)
    strides = 1 << bits * np.arange(dim)
    corners = np.array(list(itertools.product((0, 1), repeat=dim)))
    nodes: Indices = np.empty(0, np.intp)
    masses = np.empty(0)
    far = np.empty(0, np.intp)
    variance = squares = 0.0
    for part in chunks(len(points), _CHUNK):
        scaled = np.ascontiguousarray(((points[part] - middle) / side).T)
        own = weights[part]
        squares += float(own @ squared_norms(points[part]))
        near = (np.abs(scaled) < half - 2).all(axis=0)
        if not near.all():
            scaled, own = scaled[:, near], own[near]
            far = np.append(far, part.start + np.flatnonzero(~near))

        # Share each point among its cell's corners, multilinearly, and add the shares to the corners so far.
        floors = np.floor(scaled)
        keys, cell_of = np.unique(strides @ (floors.astype(np.intp) + half), return_inverse=True)
        above = scaled - floors
        shares = np.stack([1 - above, above])
        variance += float((shares[0] * above).sum(axis=0) @ own)
        added = [np.bincount(cell_of, own * shares[corner, np.arange(dim)].prod(axis=0)) for corner in corners]
        nodes, node_of = np.unique(np.append(nodes, (corners @ strides)[:, None] + keys), return_inverse=True)
        masses = np.bincount(node_of, np.concatenate([masses, *added])).astype(np.float64, copy=False)
        if len(nodes) + len(far) > most or (stop and stop.is_set()):
            return None
    places = (nodes[masses > 0, None] // strides % (2 * half) - half) * side + middle
    rounding = (len(points) + 4 * dim + 8) * EPS
    return Grid(
        points=np.vstack([places, points[far]]),
        weights=np.append(masses[masses > 0], weights[far]) * (1 - rounding),
        side=side,
        variance=side * side * variance * (1 + rounding),
        moved=8 * EPS * math.sqrt(squares + middle @ middle + dim * side * side),
    )
