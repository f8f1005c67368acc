"""A small dense stand-in for the points, on which the shape of the curve is settled, and the routes through it.

A *skeleton* is a short route through k cluster centres. Skeletons do not depend on the length, so one summary serves
the choice of a default length and every fit of a path.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.rows import thinned
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit.clustering.heuristics.local import LocalSearch

from .. import _rates
from .._search import CurveSearch, Shape, edge_lengths
from .ordering import MAX_POINTS, routing_cost, short_order

_ROWS = 4096  # ten for each of the 400 centres of a fine skeleton
_THREADED_ROWS = 1500  # on fewer, a trial is mostly Python, and threads only wait for each other
_WIDEST, _AXES = 64, 32  # wider points are projected onto so many main axes, which then at least halves the work


class Clusters(NamedTuple):
    centers: Floats
    loss: float


class Sketch(NamedTuple):
    """A sample of the points, in coordinates of their own if they are sparse or wide."""

    points: Floats
    weights: Floats
    shape: Shape
    origin: Floats | None = None
    axes: Floats | None = None

    @property
    def variance(self) -> float:
        centred = self.points - np.average(self.points, 0, self.weights)
        return float(np.average(centred**2, 0, self.weights).sum())

    def lower(self, points: Any) -> Floats:
        """Points of the search, in the sketch's coordinates."""
        if self.origin is None or self.axes is None:
            return points
        return np.ascontiguousarray(on_axes(points, self.origin, self.axes))

    def lift(self, vertices: Floats) -> Floats:
        if self.origin is None or self.axes is None:
            return vertices
        return self.origin + vertices @ self.axes


def sample(search: CurveSearch, size: int) -> tuple[Any, Floats]:
    """The search's own arrays, or about `size` of its points."""
    rows, weights = thinned(search.weights, size, search.rng)
    return search.points if isinstance(rows, slice) else search.points[rows], weights


class Summary:
    """It makes its sketch and skeletons when they are first asked for. `budget` is that of the whole call."""

    def __init__(self, search: CurveSearch, run: Run, budget: Budget | None = None) -> None:
        self.rng = search.rng
        self.budget = budget or Budget(math.inf)
        self._search, self._run = search, run
        self._skeletons: dict[int, Floats] = {}

    @functools.cached_property
    def run(self) -> Run:
        """One step on a sketch is too small to gain from threads."""
        return self._run.part(serial=True)

    @functools.cached_property
    def trials_run(self) -> Run:
        """For whole trials on the sketch, each of which then has `run`."""
        return self._run.part(serial=len(self.sketch.weights) < _THREADED_ROWS)

    @functools.cached_property
    def sketch(self) -> Sketch:
        shape = self._search.shape
        points, weights = sample(self._search, _ROWS)
        if self._search.dense and points.shape[1] <= _WIDEST:
            return Sketch(points, weights, shape)
        self.run.hold_blas()
        self.budget.spend(_rates.AXES(points.size, points.shape[1]))
        origin, axes = principal_axes(points, weights, _AXES, self.rng)
        with_pins = np.vstack([axes, *(pin - origin for pin in shape.pins)])
        axes = np.linalg.qr(with_pins.T)[0].T
        if shape.pins:
            shape = shape.with_pins(on_axes(np.array(shape.pins), origin, axes))
        return Sketch(np.ascontiguousarray(on_axes(points, origin, axes)), weights, shape, origin, axes)

    def counts(self, most: int = MAX_POINTS) -> list[int]:
        """Numbers of centres that grow by about half each time, up to one for each point."""
        most = min(most, len(self.sketch.weights))
        return sorted({min(math.ceil(1.99 * 1.5**power), most) for power in range(20)})

    def nearest_count(self, length: float) -> int:
        """Of the skeletons made so far, the number of centres of the one nearest to this length."""
        return min(self._skeletons, key=lambda k: abs(edge_lengths(self._skeletons[k]).sum() - length))

    def clusters(self, k: int, budget: Budget, rng: np.random.Generator | None = None) -> Clusters:
        """From a new random start."""
        sketch = self.sketch
        if k >= len(sketch.weights):
            return Clusters(sketch.points, 0.0)
        local = LocalSearch(sketch.points, sketch.weights, k, rng or self.rng, self.run, 1e-2)
        found = local.seed()
        budget.spend(local.work + _rates.SEEDING())
        return Clusters(found.centers, found.loss)

    def skeleton(self, k: int, budget: Budget, *, fresh: bool = False) -> Floats:
        """A curve through k centres, charged to the phase that asks first. A `fresh` one has a new random start."""
        if fresh or k not in self._skeletons:
            self.keep(k, self.new_skeleton(k, budget, self.rng))
        return self._skeletons[k]

    def new_skeleton(self, k: int, budget: Budget, rng: np.random.Generator) -> Floats:
        """It changes nothing in the summary, so threads may call it."""
        shape, centers = self.sketch.shape, self.clusters(k, budget, rng).centers
        kicks = 0 if self.run.stopped else 3
        budget.spend(routing_cost(centers, kicks))
        return shape.through(centers[short_order(centers, shape, rng, kicks=kicks)])

    def keep(self, k: int, skeleton: Floats) -> None:
        self._skeletons[k] = skeleton
