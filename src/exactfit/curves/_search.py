"""The state of one curve search, which is the whole interface between the engines.

An engine is a function `engine(search, run, effort)`. It calls `search.offer` with any curve that it finds and
`search.prove` with any bound that it proves. Effort is in nominal seconds on one thread, counted from the work done and
never read from a clock, so that results repeat; under a time limit it may be infinite.
"""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._core.results import EPS, relative_gap
from .._core.span import Span
from .._core.types import Floats, Indices
from ..clustering import _moments
from ..kernels import project_to_curve
from ._chain import Chain


def edge_lengths(vertices: Floats) -> Floats:
    edges = vertices[1:] - vertices[:-1]
    return np.sqrt(np.einsum("ij,ij->i", edges, edges))


def arc_positions(vertices: Floats) -> Floats:
    return np.concatenate([[0.0], edge_lengths(vertices).cumsum()])


@dataclass(frozen=True)
class Shape:
    """The curves allowed. A loop through a given point is an open curve with both ends pinned there.

    A curve is an array of vertices that includes its pins; a closed one repeats its first vertex at the end.
    """

    length: float
    closed: bool = False
    start: Floats | None = None
    end: Floats | None = None

    @property
    def pins(self) -> list[Floats]:
        return [pin for pin in (self.start, self.end) if pin is not None]

    @property
    def chord(self) -> float:
        """The least length that a curve can have."""
        return float(edge_lengths(np.array(self.pins))[0]) if len(self.pins) == 2 else 0.0

    @property
    def loops(self) -> bool:
        return self.closed or (len(self.pins) == 2 and np.array_equal(self.pins[0], self.pins[1]))

    def with_pins(self, pins: Floats, scale: float = 1.0) -> "Shape":
        """The same shape in other coordinates, whose unit is `scale` and in which `self.pins` are the rows `pins`."""
        return replace(self, length=self.length / scale, start=None if self.start is None else pins[0],
                       end=None if self.end is None else pins[-1])

    def with_pins_below(self, points: Any) -> Any:
        """The rows of `points`, dense or CSR, and then the pins."""
        if not self.pins:
            return points
        if isinstance(points, np.ndarray):
            return np.vstack([points, *self.pins])
        from scipy import sparse

        return sparse.vstack([points, sparse.csr_array(np.array(self.pins))], format="csr")

    def in_span(self, span: Span) -> "Shape":
        """The shape in a span whose last rows are the pins. More length makes up for the pins' rounding."""
        pins = span.coordinates[span.coordinates.shape[0] - len(self.pins) :]
        shape = self.with_pins(pins if isinstance(pins, np.ndarray) else pins.toarray(), span.scale)
        return replace(shape, length=max(min(shape.length, 1e30) + len(self.pins) * span.error, shape.chord))

    def through(self, points: Floats) -> Floats:
        """The curve with these vertices between its terminals."""
        head = [] if self.start is None else [self.start]
        return np.vstack([*head, points, *(points[:1] if self.closed else [] if self.end is None else [self.end])])

    def inner(self, vertices: np.ndarray) -> np.ndarray:
        """The inverse of `through`."""
        return vertices[int(self.start is not None) : len(vertices) - (self.closed or self.end is not None)]

    def chain(self, points: Floats, weights: Floats, *, newton: bool = True) -> tuple[Chain, Floats, Floats]:
        """A chain for these points, and those of them that are not its terminals: a loop starts at the first."""
        if self.closed:
            chain = Chain(len(points), points.shape[1], self.length, points[0], points[0], weights[0], newton)
            return chain, points[1:], weights[1:]
        return Chain(len(points), points.shape[1], self.length, self.start, self.end, 0.0, newton), points, weights

    def shortened(self, vertices: Floats) -> Floats:
        """The curve, contracted if need be towards a shortest one until its computed length is within the limit."""
        limit, margin = self.length * (1 - 4 * EPS), 2 * EPS  # room for any order of summation
        while (length := float(edge_lengths(vertices).sum())) > limit:
            chord = self.chord
            core = self.pins[0] if self.pins else vertices[0] + (vertices - vertices[0]).mean(axis=0)
            if limit <= chord or margin >= 1:
                return np.array(self.pins or [core])
            share = (limit - chord) / (length - chord) * (1 - margin)
            if chord:
                core = core + (arc_positions(vertices) / length)[:, None] * (self.pins[1] - core)
            vertices = self.through(self.inner(core + share * (vertices - core)))
            margin *= 4
        return vertices


@dataclass
class Search:
    points: Any  # (n, r), distinct: C-contiguous and centred, or CSR if large; with entries of at most about 1
    weights: Floats  # (n,), positive, summing to 1: every loss and bound is a weighted mean
    shape: Shape
    tol: float
    rng: np.random.Generator
    floor: float = 0.0  # a loss up to this is within rounding of zero
    vertices: Floats = field(default_factory=lambda: np.empty((0, 0)))  # the best curve so far
    position: Floats = field(default_factory=lambda: np.empty(0))  # of each point along it
    visits: Indices | None = None  # set if its inner vertices are all the points, in this order
    loss: float = math.inf
    lower_bound: float = 0.0

    def offer(self, vertices: Floats, threads: int = 1, *, handicap: float = 0.0) -> bool:
        """Keep this curve, shortened if need be, if it is the best so far or within a share `handicap` of it."""
        if not np.isfinite(vertices).all():
            return False
        vertices = self.shape.shortened(vertices)
        position, squares = project_to_curve(self.points, vertices, n_jobs=threads)
        loss = float((squares * self.weights).sum())
        if not loss < self.loss * (1 + handicap):
            return False
        self.vertices, self.position, self.loss = vertices, position, loss
        return True

    def offer_visits(self, order: Indices) -> bool:
        """Keep the curve through all the points in this order, if it is short enough."""
        vertices = self.shape.through(self.points[order])
        arcs = arc_positions(vertices)
        if arcs[-1] > self.shape.length:
            return False
        self.vertices, self.position, self.visits, self.loss = vertices, np.empty(len(order)), order, 0.0
        self.position[order] = self.shape.inner(arcs)
        return True

    def adopt(self, other: "Search") -> None:
        """Start from the curve of a search of the same points with no more length."""
        self.vertices, self.position, self.visits, self.loss = other.vertices, other.position, other.visits, other.loss

    def prove(self, bound: float) -> None:
        """Record a lower bound on the optimum, from which the engine has already taken its rounding margin."""
        self.lower_bound = max(self.lower_bound, float(bound))

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def dense(self) -> bool:
        return isinstance(self.points, np.ndarray)

    @functools.cached_property
    def mean(self) -> Floats:
        return _moments.means(self.points, self.weights, np.zeros(self.size, np.intp), 1)[1][0]

    @functools.cached_property
    def variance(self) -> float:
        return _moments.cost(self.points, self.weights, np.zeros(self.size, np.intp), self.mean[None])

    @property
    def gap(self) -> float:
        return relative_gap(self.loss, self.lower_bound, self.floor) if self.loss < math.inf else 1.0

    @property
    def done(self) -> bool:
        return self.loss < math.inf and self.gap <= self.tol
