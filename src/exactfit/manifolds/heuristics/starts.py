"""First parameters for a skeleton's nodes, for each topology."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.curves._search import Shape
from exactfit.curves.heuristics.ordering import routing_cost, short_order

from ..maps.base import Template
from ..maps.polynomial import Polynomial
from ..maps.spline import Spline
from .coordinates import in_least_box, unfolded
from .graph import Angle, Graph
from .skeleton import Skeleton

_OVERLAP = 0.3  # of a turn, at each end of an unrolled strip
_KICKS = 10  # for each node of a tour
_STRETCHES = 12  # along a turn


class Start(NamedTuple):
    template: Template
    parameters: Floats
    points: Floats | None = None  # that have the parameters, if not the nodes


def sheet(skeleton: Skeleton, dim: int, budget: Budget) -> Start:
    return box_about(in_least_box(unfolded(skeleton.geodesics, dim, budget)), skeleton.spacing)


def box_about(flat: Floats, room: float) -> Start:
    lengths = np.ptp(flat, axis=0) + 2 * room
    return Start(Spline("sheet", tuple(lengths.tolist())), (flat - flat.min(axis=0) + room) / lengths)


def tour(skeleton: Skeleton, closed: bool, budget: Budget, rng: np.random.Generator) -> Start:
    """A curve along a short route through the nodes. On few rows that finds a loop where cohomology cannot."""
    order = short_order(skeleton.nodes, Shape(math.inf, closed), rng, kicks=_KICKS)
    budget.spend(routing_cost(skeleton.nodes, _KICKS))
    steps = np.linalg.norm(skeleton.nodes[order] - skeleton.nodes[np.roll(order, 1)], axis=1) + 1e-12
    positions = np.empty((len(order), 1))
    positions[order, 0] = steps.cumsum()
    if closed:
        return Start(Spline("circle", (float(steps.sum()),)), positions / steps.sum())
    return box_about(positions, skeleton.spacing)


def round_circle(points: Floats) -> Start:
    """By the angle in the plane of the two leading axes."""
    plane = points[:, :2] @ [1, 1j]
    length = 2 * math.pi * float(np.abs(plane).mean()) + 1e-12
    return Start(Spline("circle", (length,)), np.angle(plane)[:, None] / (2 * math.pi) % 1, points)


def sphere(skeleton: Skeleton, budget: Budget) -> Start:
    """On a round sphere, the cosines of the geodesic distances are the Gram matrix of its points."""
    radius = float(skeleton.geodesics.max(axis=1).mean()) / math.pi
    chords = 2 * np.sin(np.minimum(skeleton.geodesics / radius, math.pi) / 2)
    directions = unfolded(chords, 3, budget)
    norms = np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
    return Start(Polynomial(2, 1, 3, radius=radius), directions / norms)


def bundles(skeleton: Skeleton, topology: str | None, budget: Budget) -> Iterator[Start]:
    """Surfaces with a loop: the named one if the graph has its loops, or else those that the graph suggests.

    The surface is cut across its loop and unrolled a little more than once, into a tube or a strip. The two copies of
    the overlap then show whether the second coordinate comes back reflected.
    """
    graph, insist = skeleton.graph, topology is not None
    if (first := graph.angle(budget, insist=insist)) is None:
        return
    steps = np.abs(np.diff(first.turns[graph.edges], axis=1)[:, 0] + first.windings)
    length = float(np.sqrt((graph.lengths**2).sum() / 2 / max((steps**2).sum(), 1e-12)))
    strip = _unrolled(graph, first)
    geodesics = strip.graph.geodesics()
    alike = np.abs(strip.along[:, None] - strip.along) < 0.5 / _STRETCHES
    half_width = float(np.median((geodesics * alike).max(axis=1)))
    if topology not in ("cylinder", "mobius") and (second := strip.graph.angle(budget, insist=insist)):
        flips, across = _round_tube(strip, second, topology)
        yield Start(Spline("klein" if flips else "torus", (length, 2 * half_width)), np.c_[first.turns, across])
    if topology not in ("torus", "klein"):
        flips, across = _across_band(strip, topology)
        yield Start(Spline("mobius" if flips else "cylinder", (length, 1.25 * half_width)), np.c_[first.turns, across])


class _Strip(NamedTuple):
    """A graph's cover over a little more than a turn."""

    graph: Graph
    originals: Indices  # of its nodes
    along: Floats  # their turns
    size: int  # of the original graph

    def overlap(self) -> tuple[Indices, Indices]:
        """The two copies of each node that has two."""
        early = np.flatnonzero((self.along < _OVERLAP) & (np.bincount(self.originals)[self.originals] == 2))
        last_copy = np.zeros(self.size, np.intp)
        last_copy[self.originals] = np.arange(len(self.originals))
        return early, last_copy[self.originals[early]]

    def blended(self, values: np.ndarray) -> np.ndarray:
        """For each original node, a mean of its copies' values that passes smoothly from one to the other."""
        shares = np.minimum(np.minimum(self.along + _OVERLAP, 1 + _OVERLAP - self.along), 2 * _OVERLAP) + 1e-9
        totals = np.zeros(self.size, values.dtype)
        np.add.at(totals, self.originals, shares * values)
        return totals / np.maximum(np.bincount(self.originals, shares, self.size), 1e-9)


def _round_tube(strip: _Strip, angle: Angle, topology: str | None) -> tuple[bool, Floats]:
    """Whether the tube's angle comes back reflected, and each original node's turns round the tube."""
    across = np.exp(2j * np.pi * angle.turns)
    early, late = strip.overlap()
    kept, reflected = (across[late] * across[early].conj()).sum(), (across[late] * across[early]).sum()
    flips = bool(abs(reflected) > abs(kept)) if topology is None else topology == "klein"
    if flips:
        across *= np.exp(-0.5j * np.angle(reflected))
        across = np.where(np.floor(strip.along) % 2, across.conj(), across)
    else:
        across *= np.exp(-1j * np.angle(kept) * strip.along)
    return flips, np.angle(strip.blended(across)) / (2 * np.pi) % 1


def _across_band(strip: _Strip, topology: str | None) -> tuple[bool, Floats]:
    """Whether the way across the band comes back reflected, and each original node's place across it."""
    across = _across(strip.graph, strip.along)
    early, late = strip.overlap()
    flips = bool(across[late] @ across[early] < 0) if topology is None else topology == "mobius"
    if flips:
        across = np.where(np.floor(strip.along) % 2, -across, across)
    return flips, 0.5 + 0.4 * strip.blended(across)


def _unrolled(graph: Graph, angle: Angle) -> _Strip:
    turns, windings = angle
    laps = np.arange(3)[:, None]
    ends = laps + windings.astype(np.intp)
    edges = np.stack([laps * graph.size + graph.edges[:, 0], ends * graph.size + graph.edges[:, 1]], axis=2)
    valid, along = (ends >= 0) & (ends < 3), (laps - 1 + turns).ravel()
    inside = (along > -_OVERLAP) & (along < 1 + _OVERLAP)
    strip = Graph(3 * graph.size, edges[valid], np.tile(graph.lengths, (3, 1))[valid]).among(inside)
    labels = strip.components()
    main = labels == np.bincount(labels).argmax()
    return _Strip(strip.among(main), (np.flatnonzero(inside) % graph.size)[main], along[inside][main], graph.size)


def _across(strip: Graph, along: Floats) -> Floats:
    """From -1 to 1: the smoothest function that is no function of the turns, scaled alike in each stretch."""
    from scipy.linalg import null_space

    hats = np.maximum(1 - np.abs(_STRETCHES * along[:, None] - np.arange(-_STRETCHES, 2 * _STRETCHES)), 0)
    free = null_space(hats.T)
    if not free.size:
        return np.zeros(strip.size)
    values = free @ np.linalg.eigh(free.T @ strip.laplacian(np.ones(len(strip.edges))) @ free)[1][:, 0]
    sizes = hats @ (hats.T @ values**2 / np.maximum(hats.sum(axis=0), 1e-9))
    return np.arcsin(np.clip(values / np.sqrt(2 * sizes + 1e-300), -1, 1)) * 2 / np.pi
