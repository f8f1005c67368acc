"""First parameters for a skeleton's nodes, for each topology."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.curves._search import Shape
from exactfit.curves.heuristics.ordering import routing_cost, short_order

from ..maps.base import Template
from ..maps.control_net import FLIPPING
from ..maps.polynomial import Polynomial
from ..maps.spline import Spline
from .coordinates import in_least_box, unfolded
from .graph import Angle, Graph
from .skeleton import Skeleton

_OVERLAP = 0.3  # of a turn, at each end of an unrolled strip
_CLEAR_AGREEMENT = 0.6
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
    nodes, shape = skeleton.nodes, Shape(math.inf, closed)
    by_tree = _along_spanning_tree(nodes)  # a greedy start strands a few nodes, and local moves cannot fetch them
    orders = (
        short_order(nodes, shape, rng, kicks=_KICKS),
        by_tree[short_order(nodes[by_tree], shape, rng, kicks=_KICKS, keep=True)],
    )
    budget.spend(3 * routing_cost(nodes, _KICKS))
    order = min(orders, key=lambda order: _steps(nodes[order])[0 if closed else 1 :].sum())
    steps = _steps(nodes[order])
    positions = np.empty((len(order), 1))
    positions[order, 0] = steps.cumsum()
    if closed:
        return Start(Spline("circle", (float(steps.sum()),)), positions / steps.sum())
    return box_about(positions, skeleton.spacing)


def _steps(points: Floats) -> Floats:
    """To each point from the one before, and to the first from the last."""
    return np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1) + 1e-12


def _along_spanning_tree(nodes: Floats) -> Indices:
    """The nodes in the order in which they hang from the longest path of their least spanning tree."""
    from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
    from scipy.spatial.distance import cdist

    tree = minimum_spanning_tree(cdist(nodes, nodes) + 1e-6)  # a smaller length would mean no edge
    from_first = dijkstra(tree, directed=False, indices=dijkstra(tree, directed=False, indices=0).argmax())
    from_last = dijkstra(tree, directed=False, indices=from_first.argmax())
    return np.argsort(from_first - from_last)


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


def bundles(skeleton: Skeleton, topology: str | None, budget: Budget, run: Run) -> Iterator[Start]:
    """Surfaces with a loop: the named one if the graph has its loops, or else those that the graph suggests.

    The surface is cut across its loop and unrolled a little more than once, into a tube or a strip. The two copies of
    the overlap then show whether the second coordinate comes back reflected.
    """
    graph, insist = skeleton.graph, topology is not None
    if (first := graph.angle(budget, run, insist=insist)) is None:
        return
    steps = np.abs(np.diff(first.turns[graph.edges], axis=1)[:, 0] + first.windings)
    length = float(np.sqrt((graph.lengths**2).sum() / 2 / max((steps**2).sum(), 1e-12)))
    strip = _unrolled(graph, first)
    geodesics = strip.graph.geodesics(run)
    alike = np.abs(strip.along[:, None] - strip.along) < 0.5 / _STRETCHES
    half_width = float(np.median((geodesics * alike).max(axis=1)))
    if topology not in ("cylinder", "mobius") and (second := strip.graph.angle(budget, run, insist=insist)):
        for flips in _flips(_tube_agreement(strip, second), topology):
            template = Spline("klein" if flips else "torus", (length, 2 * half_width))
            yield Start(template, np.c_[first.turns, _round_tube(strip, second, flips)])
    if topology not in ("torus", "klein"):
        across = _across(geodesics, strip.along, budget)
        early, late = strip.overlap()
        for flips in _flips(
            float(across[late] @ across[early]) / float(across[early] @ across[early] + 1e-300), topology
        ):
            signs = np.where(flips & (np.floor(strip.along) % 2 == 1), -1, 1)
            template = Spline("mobius" if flips else "cylinder", (length, 1.25 * half_width))
            yield Start(template, np.c_[first.turns, 0.5 + 0.4 * strip.blended(signs * across)])


def _flips(agreement: float, topology: str | None) -> list[bool]:
    """Whether to reflect, likeliest first, if the two copies of the overlap agree so well: from -1 to 1."""
    if topology is not None:
        return [topology in FLIPPING]
    return [agreement < 0] if abs(agreement) > _CLEAR_AGREEMENT else [agreement < 0, agreement >= 0]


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


def _overlap_turns(strip: _Strip, angle: Angle) -> tuple[complex, complex]:
    """The mean turn between the overlap's two copies round the tube, if it comes back as it was and if reflected."""
    early, late = (np.exp(2j * np.pi * angle.turns[nodes]) for nodes in strip.overlap())
    return (late @ early.conj()) / max(len(early), 1), (late @ early) / max(len(early), 1)


def _tube_agreement(strip: _Strip, angle: Angle) -> float:
    kept, reflected = _overlap_turns(strip, angle)
    return abs(kept) - abs(reflected)


def _round_tube(strip: _Strip, angle: Angle, flips: bool) -> Floats:
    """Each original node's turns round the tube."""
    across, (kept, reflected) = np.exp(2j * np.pi * angle.turns), _overlap_turns(strip, angle)
    if flips:
        across *= np.exp(-0.5j * np.angle(reflected))
        across = np.where(np.floor(strip.along) % 2, across.conj(), across)
    else:
        across *= np.exp(-1j * np.angle(kept) * strip.along)
    return np.angle(strip.blended(across)) / (2 * np.pi) % 1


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


def _across(geodesics: Floats, along: Floats, budget: Budget) -> Floats:
    """From -1 to 1: each short stretch of a band is unfolded by itself, and turned to agree with those before it."""
    totals, weights = np.zeros((2, len(along)))
    for middle in np.arange(along.min(), along.max() + 1 / _STRETCHES, 1 / _STRETCHES):
        hat = 1 - np.abs(along - middle) * _STRETCHES / 1.5
        if len(own := np.flatnonzero(hat > 0)) < 4:
            continue
        flat, ends = unfolded(geodesics[np.ix_(own, own)], 2, budget), np.c_[np.ones(len(own)), along[own]]
        rest = flat - ends @ np.linalg.lstsq(ends, flat)[0]
        values = np.linalg.svd(rest, full_matrices=False)[0][:, 0]
        values = 2 * (values - values.min()) / (np.ptp(values) + 1e-300) - 1
        totals[own] += hat[own] * values * (-1 if totals[own] @ values < 0 else 1)
        weights[own] += hat[own]
    return totals / np.maximum(weights, 1e-300)
