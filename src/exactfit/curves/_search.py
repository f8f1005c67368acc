"""The state of one curve search, which is the whole interface between the engines.

An engine calls `offer` with any curve that it finds, and `prove` with any bound that it proves.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import moments
from .._core.rounding import EPS, Distortion
from .._core.span import Span
from .._core.types import Floats, Indices
from .._solve.ledger import Ledger
from ..kernels import project_to_curve
from . import _vertices
from .exact._chain import Chain


def edge_lengths(vertices: Floats) -> Floats:
    edges = vertices[1:] - vertices[:-1]
    return np.sqrt(np.einsum("ij,ij->i", edges, edges))


def arc_positions(vertices: Floats) -> Floats:
    return np.concatenate([[0.0], edge_lengths(vertices).cumsum()])


def points_at(vertices: Floats, position: Floats) -> Floats:
    """The curve's points at these arc lengths. Past an end, that end."""
    place = np.interp(position, arc_positions(vertices), np.arange(len(vertices)))
    before = place.astype(np.intp)
    return vertices[before] + (place - before)[:, None] * np.diff(vertices, axis=0, append=vertices[-1:])[before]


@dataclass(frozen=True)
class Shape:
    """The curves allowed. A loop through a given point is an open curve with both ends pinned there.

    A curve is an array of vertices that includes its pins; a closed one repeats its first vertex at the end.
    """

    length: float
    closed: bool = False
    start: Floats | None = None
    end: Floats | None = None

    def __post_init__(self) -> None:
        for name in "start", "end":  # compiled code reads them in place
            if (pin := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.ascontiguousarray(pin, np.float64))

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

    @property
    def reversible(self) -> bool:
        return self.loops or not self.pins

    def with_pins(self, pins: Floats, scale: float = 1.0) -> "Shape":
        """The same shape in other coordinates, whose unit is `scale` and in which `self.pins` are the rows `pins`."""
        return replace(
            self,
            length=self.length / scale,
            start=None if self.start is None else pins[0],
            end=None if self.end is None else pins[0 if self.loops else -1],  # rounding must not open a loop
        )

    def with_pins_below(self, points: Any) -> Any:
        """The rows of `points`, dense or CSR, and then the pins."""
        if not self.pins:
            return points
        if isinstance(points, np.ndarray):
            return np.vstack([points, *self.pins])
        from scipy import sparse

        return sparse.vstack([points, sparse.csr_array(np.array(self.pins))], format="csr")

    def in_span(self, span: Span) -> "Shape":
        """The shape in a span whose last rows are the pins. More length makes up for the span's distortion."""
        pins = span.coordinates[span.coordinates.shape[0] - len(self.pins) :]
        shape = self.with_pins(pins if isinstance(pins, np.ndarray) else pins.toarray(), span.scale)
        return replace(shape, length=min(shape.length, 1e30)).allowing(span.distortion)

    def allowing(self, distortion: Distortion) -> "Shape":
        return replace(self, length=max(distortion.length(self.length), self.chord))

    def through(self, points: Floats) -> Floats:
        """The curve with these vertices between its terminals."""
        head = [] if self.start is None else [self.start]
        tail = [] if self.end is None else [self.end]
        return np.vstack([*head, points, *(points[:1] if self.closed else tail)])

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
        return _vertices.shortened(vertices, self)


class CurveSearch(Ledger):
    def __init__(
        self,
        points: Any,
        weights: Floats,
        shape: Shape,
        tol: float,
        rng: np.random.Generator,
        *,
        floor: float = 0.0,
        unit: float = 1.0,
    ) -> None:
        super().__init__("curve search", tol, floor=floor, noise=64 * EPS * math.sqrt(points.shape[1]), unit=unit)
        self.points = points  # (n, r), distinct: C-contiguous and centred, or CSR; with entries of at most about 1
        self.weights = weights  # (n,), positive, summing to 1
        self.shape, self.rng = shape, rng
        self.vertices: Floats = np.empty((0, 0))  # the best curve so far
        self.position: Floats = np.empty(0)  # of each point along it
        self.visits: Indices | None = None  # set if its inner vertices are all the points, in this order

    def offer(self, vertices: Floats, threads: int = 1, *, handicap: float = 0.0) -> bool:
        """Keep this curve, shortened if need be, if it is the best so far or within a share `handicap` of it."""
        if not np.isfinite(vertices).all():
            return False
        vertices = self.shape.shortened(vertices)
        position, squares = project_to_curve(self.points, vertices, n_jobs=threads)
        loss = float((squares * self.weights).sum())
        if not loss < self.loss * (1 + handicap):
            return False
        self.vertices, self.position = vertices, position
        self.record(loss)
        return True

    def offer_visits(self, order: Indices) -> bool:
        """Keep the curve through all the points in this order, if it is short enough."""
        vertices = self.shape.through(self.points[order])
        arcs = arc_positions(vertices)
        if arcs[-1] > self.shape.length:
            return False
        self.vertices, self.visits = vertices, order
        self.position = np.empty(len(order))
        self.position[order] = self.shape.inner(arcs)
        self.record(0.0)
        return True

    def adopt(self, other: "CurveSearch") -> None:
        """Start from the curve of a search of the same points with no more length."""
        self.vertices, self.position, self.visits = other.vertices, other.position, other.visits
        self.record(other.loss)

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def dense(self) -> bool:
        return isinstance(self.points, np.ndarray)

    @functools.cached_property
    def mean(self) -> Floats:
        return moments.means(self.points, self.weights, np.zeros(self.size, np.intp), 1)[1][0]

    @functools.cached_property
    def variance(self) -> float:
        return moments.cost(self.points, self.weights, np.zeros(self.size, np.intp), self.mean[None])
