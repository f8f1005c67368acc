"""A small dense stand-in for the points, on which the shape of the curve is settled, and the routes through it.

A *skeleton* is a short route through k cluster centres. Skeletons do not depend on the length, so one summary serves
the choice of a default length and every fit of a path.
"""

import math
from typing import Any

import numpy as np

from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.rows import thinned
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit.clustering.heuristics.local import LocalSearch

from .._search import Search, edge_lengths
from .ordering import MAX_POINTS, short_order

_ROWS = 4096
_WIDEST = 64  # wider points are projected onto their main axes
_AXES = 32


def sample(search: Search, size: int) -> tuple[Any, Floats]:
    """The search's own arrays, or about `size` of its points."""
    rows, weights = thinned(search.weights, size, search.rng)
    return search.points if isinstance(rows, slice) else search.points[rows], weights


class Summary:
    def __init__(self, search: Search, run: Run) -> None:
        self.rng, self.run, self.shape = search.rng, run.part(serial=True), search.shape
        self.points, self.weights = sample(search, _ROWS)
        self.origin: Floats | None = None
        if not search.dense or self.points.shape[1] > _WIDEST:
            self._project_on_main_axes()
        self.variance = float(
            np.average((self.points - np.average(self.points, 0, self.weights)) ** 2, 0, self.weights).sum()
        )
        self.complete = self.points is search.points
        self._skeletons: dict[int, Floats] = {}
        self.kmeans_loss: dict[int, float] = {}  # for each skeleton made

    def _project_on_main_axes(self) -> None:
        """The axes span the pins too."""
        self.run.hold_blas()
        self.origin, axes = principal_axes(self.points, self.weights, _AXES, self.rng)
        self.axes = np.linalg.qr(np.vstack([axes, *(pin - self.origin for pin in self.shape.pins)]).T)[0].T
        self.points = self.lower(self.points)
        if self.shape.pins:
            self.shape = self.shape.with_pins(self.lower(np.array(self.shape.pins)))

    def lower(self, points: Any) -> Floats:
        """Points of the search, in the summary's coordinates."""
        return points if self.origin is None else np.ascontiguousarray(on_axes(points, self.origin, self.axes))

    def lift(self, vertices: Floats) -> Floats:
        return vertices if self.origin is None else self.origin + vertices @ self.axes

    def counts(self, most: int = MAX_POINTS) -> list[int]:
        """Numbers of centres that grow by about half each time, up to one for each point."""
        most = min(most, len(self.weights))
        return sorted({min(math.ceil(1.99 * 1.5**power), most) for power in range(20)})

    def nearest_count(self, length: float) -> int:
        """Of the skeletons made so far, the number of centres of the one nearest to this length."""
        return min(self._skeletons, key=lambda k: abs(edge_lengths(self._skeletons[k]).sum() - length))

    def skeleton(self, k: int, *, fresh: bool = False) -> Floats:
        """A curve through k centres. A `fresh` one comes from a new random start."""
        if fresh or k not in self._skeletons:
            centers = self.points
            if k < len(self.weights):
                clusters = LocalSearch(self.points, self.weights, k, self.rng, self.run, 1e-2).seed()
                centers, self.kmeans_loss[k] = clusters.centers, clusters.loss
            order = short_order(centers, self.shape, self.rng, kicks=0 if self.run.stopped else 3)
            self._skeletons[k] = self.shape.through(centers[order])
        return self._skeletons[k]
