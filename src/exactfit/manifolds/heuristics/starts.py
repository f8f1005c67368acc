"""First parameters for the landmarks, for each topology that their graph suggests."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats, Indices

from ..maps.polynomial import Polynomial
from ..maps.spline import Spline
from .graph import Graph, Landmarks

_OVERLAP = 0.3  # of a turn, at each end of an unrolled strip
_STRETCHES = 12  # along a turn


class NoLoop(ValueError):
    pass


class Start(NamedTuple):
    template: Spline | Polynomial
    parameters: Floats


def starts(landmarks: Landmarks, dim: int, topology: str | None) -> Iterator[Start]:
    """For a curve or surface: the named topology, or the likeliest first."""
    if topology not in ("sheet", "sphere"):
        graph = landmarks.graph
        angle = graph.angle(landmarks.geodesics, insist=topology is not None and dim == 2)
        if angle is None and dim == 1 and (closed := _closed(landmarks, insist=topology is not None)):
            graph, angle = closed, closed.angle(closed.geodesics(), insist=topology is not None)
        if angle is not None:
            turns, windings = angle
            steps = np.abs(np.diff(turns[graph.edges], axis=1)[:, 0] + windings)
            length = float(np.sqrt((graph.lengths**2).sum() / dim / max((steps**2).sum(), 1e-12)))
            if dim == 1:
                yield Start(Spline("circle", (length,)), turns[:, None])
            else:
                yield from _bundles(landmarks, turns, windings, length, topology)
        elif topology is not None:
            raise NoLoop(f"the rows hold no loop for a {topology} to follow; leave topology out, or name a sheet")
    if topology == "sphere" or (topology is None and dim == 2):
        yield _sphere(landmarks)
    if topology in ("sheet", None):
        yield _sheet(landmarks, dim)


def _closed(landmarks: Landmarks, *, insist: bool) -> Graph | None:
    """The graph with its two ends joined, if the gap between them may be only for want of rows."""
    graph, ends = landmarks.graph, np.unravel_index(landmarks.geodesics.argmax(), landmarks.geodesics.shape)
    gap = float(np.linalg.norm(np.subtract(*landmarks.points[list(ends)])))
    if not (insist or gap < min(landmarks.widest_gap, landmarks.geodesics.max() / 4)):
        return None
    return Graph(graph.size, np.vstack([graph.edges, ends]), np.append(graph.lengths, min(gap, landmarks.widest_gap)))


def _scaling(distances: Floats, dim: int) -> Floats:
    """Classical multidimensional scaling."""
    squares = distances**2 - (distances**2).mean(axis=0)
    values, vectors = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    return (vectors * np.sqrt(np.maximum(values, 1e-12 * values[-1]) / 2))[:, : -dim - 1 : -1]


def _sheet(landmarks: Landmarks, dim: int) -> Start:
    """In the smallest rectangle."""
    flat = _scaling(landmarks.geodesics, dim)
    if dim == 2:
        turned = (flat @ [1, 1j])[:, None] * np.exp(1j * np.linspace(0, math.pi / 2, 45, endpoint=False))
        best = turned[:, (np.ptp(turned.real, axis=0) * np.ptp(turned.imag, axis=0)).argmin()]
        flat = np.c_[best.real, best.imag][:, :: 1 if np.ptp(best.real) >= np.ptp(best.imag) else -1]
    lengths = np.ptp(flat, axis=0) + 2 * landmarks.spacing
    return Start(Spline("sheet", tuple(lengths.tolist())), (flat - flat.min(axis=0) + landmarks.spacing) / lengths)


def _sphere(landmarks: Landmarks) -> Start:
    """On a round sphere, the cosines of the geodesic distances are the Gram matrix of its points."""
    radius = float(landmarks.geodesics.max(axis=1).mean()) / math.pi
    points = np.linalg.eigh(np.cos(np.minimum(landmarks.geodesics / radius, math.pi)))
    directions = points[1][:, -3:] * np.sqrt(np.abs(points[0][-3:]))
    return Start(Polynomial(2, 1, 3, radius=radius), directions / np.linalg.norm(directions, axis=1, keepdims=True))


def _bundles(
    landmarks: Landmarks, turns: Floats, windings: Floats, length: float, topology: str | None
) -> Iterator[Start]:
    """Cut the surface across its loop and unroll it a little more than once, into a tube or a strip.

    The two copies of the overlap then show whether the second coordinate comes back reflected.
    """
    strip, nodes, along = _unrolled(landmarks.graph, turns, windings)
    geodesics = strip.geodesics()
    angle = None if topology in ("cylinder", "mobius") else strip.angle(geodesics, insist=topology is not None)
    if angle is None and topology in ("torus", "klein"):
        raise ValueError(f"the rows hold no second loop for a {topology} to follow; leave topology out")
    for periodic in [False] if angle is None else [True] if topology else [True, False]:
        across = np.exp(2j * np.pi * angle[0]) if periodic and angle else _across(strip, along)
        early = np.flatnonzero((along < _OVERLAP) & (np.bincount(nodes)[nodes] == 2))
        late = np.array([np.flatnonzero(nodes == node)[-1] for node in nodes[early]], np.intp)
        kept, reflected = (across[late] * across[early].conj()).sum(), (across[late] * across[early]).sum()
        flips = abs(reflected) > abs(kept) if periodic else kept < 0
        flips = bool(flips) if topology is None else topology in ("klein", "mobius")
        if periodic:
            across = across * np.exp(-1j * (np.angle(reflected) / 2 if flips else np.angle(kept) * along))
        if flips:
            across = np.where(np.floor(along) % 2, across.conj() if periodic else -across, across)
        blended = np.zeros(len(turns), across.dtype)
        shares = np.minimum(np.minimum(along + _OVERLAP, 1 + _OVERLAP - along), 2 * _OVERLAP) + 1e-9
        np.add.at(blended, nodes, shares * across)
        blended /= np.maximum(np.bincount(nodes, shares, len(turns)), 1e-9)
        second = np.angle(blended) / (2 * np.pi) % 1 if periodic else 0.5 + 0.4 * blended
        alike = np.abs(along[:, None] - along) < 0.5 / _STRETCHES
        width = float(np.median((geodesics * alike).max(axis=1))) * (2 if periodic else 1.25)
        name = [["cylinder", "mobius"], ["torus", "klein"]][periodic][flips]
        yield Start(Spline(name, (length, width)), np.c_[turns, second])


def _unrolled(graph: Graph, turns: Floats, windings: Floats) -> tuple[Graph, Indices, Floats]:
    """The graph's cover over a little more than a turn; and for each of its nodes, the original and its turns."""
    laps = np.arange(3)[:, None]
    ends = laps + windings.astype(np.intp)
    edges = np.stack([laps * graph.size + graph.edges[:, 0], ends * graph.size + graph.edges[:, 1]], axis=2)
    valid, along = (ends >= 0) & (ends < 3), (laps - 1 + turns).ravel()
    inside = (along > -_OVERLAP) & (along < 1 + _OVERLAP)
    strip = Graph(3 * graph.size, edges[valid], np.tile(graph.lengths, (3, 1))[valid]).among(inside)
    labels = strip.components()
    main = labels == np.bincount(labels).argmax()
    return strip.among(main), (np.flatnonzero(inside) % graph.size)[main], along[inside][main]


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
