"""Bring a search down to views of at most three dimensions, each with a modest number of points.

**Dimensions.** Split the space into a main plane p and other orthogonal axes x_j. With sum a_j^2 <= 1, the views
(a_j p, x_j) together stretch no distance. So a curve's losses in them add up to at most its own, and by
Minkowski's inequality its lengths there have sum L_j^2 <= L^2.

**Points.** Spreading them onto a grid raises every curve's loss by at most the added variance: see `_core.grid`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.grid import spread
from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.types import Floats
from exactfit.kernels.segments import Segments

from ..._search import CurveSearch, Shape
from ...forks.search import incumbent_of
from ...heuristics.summary import sample

MOST_VIEWS = 64  # each takes seconds
MOST_POINTS = 40_000  # in a view, so that a round stays well under a second
_AXIS_ROWS = 4096  # enough to estimate the axes, and any axes are sound
_NEGLIGIBLE = 0.01  # axes that hold this share of the loss between them get no view
_CHUNK_ROWS = 1 << 14  # centred at a time, so that wide points are never copied whole


class View(NamedTuple):
    points: Floats  # (n, 3), with zeros beyond `dim`
    weights: Floats
    dim: int
    incumbent: Segments
    shape: Shape  # whose length is this view's likely part of the whole
    spread: float = 0.0  # by how much more a curve's loss can be here than on the search's points

    def incumbent_loss(self) -> float:
        return float(self.weights @ self.incumbent.project(self.points).squares)


class Frames(NamedTuple):
    """The linear maps that make the views. Stacked, they stretch no distance."""

    origin: Floats
    maps: list[Floats]  # each with at most three rows
    error: float = 0.0  # how far rounding can have moved the points and the pins, in root mean square over all views

    def apply(self, points: Floats, j: int) -> Floats:
        """Points of the search in view j, with three columns."""
        seen = on_axes(points, self.origin, self.maps[j])
        return np.pad(seen, [(0, 0), (0, 3 - seen.shape[1])])

    def view(self, search: CurveSearch, j: int) -> View:
        shape = replace(search.shape, length=self._likely_length(search, j))
        if shape.pins:
            shape = shape.with_pins(self.apply(np.array(shape.pins), j))
        points = np.concatenate([self.apply(search.points[part], j) for part in chunks(search.size, _CHUNK_ROWS)])
        return View(points, search.weights, len(self.maps[j]), self._incumbent(search, j), shape)

    def _incumbent(self, search: CurveSearch, j: int) -> Segments:
        return Segments(self.apply(search.vertices, j), incumbent_of(search).edges)

    def _likely_length(self, search: CurveSearch, j: int) -> float:
        """The length allowed, shared as the incumbent shares its own. It only guides the choice of profiles."""
        lengths = np.array([self._incumbent(search, i).length for i in range(len(self.maps))])
        lengths = (lengths + 1e-300) / (lengths.max() + 1e-300)
        return float(search.shape.length * lengths[j] / np.linalg.norm(lengths))


def frames_of(search: CurveSearch) -> Frames:
    width = search.points.shape[1]
    if width <= 3:
        return Frames(np.zeros(width), [np.eye(width)])
    origin, maps = _split_about_a_plane(search)
    size = math.sqrt(float(search.weights @ squared_norms(search.points))) + float(np.linalg.norm(origin))
    error = 4 * (width + 4) * EPS * math.sqrt(3 * len(maps)) * (size + search.shape.length)
    return Frames(origin, maps, error)


def _split_about_a_plane(search: CurveSearch) -> tuple[Floats, list[Floats]]:
    """The plane is the incumbent's, and each view gets as much of it as its axis has of the loss."""
    points, weights = sample(search, _AXIS_ROWS)
    roots = np.sqrt(weights)[:, None]
    origin, axes = principal_axes(points, weights, MOST_VIEWS + 2, search.rng)
    local = on_axes(points, origin, axes)
    incumbent = Segments(on_axes(search.vertices, origin, axes), incumbent_of(search).edges)
    feet = incumbent.points(*incumbent.project(local)[:2])
    turn = np.linalg.svd((feet - weights @ feet) * roots, full_matrices=len(feet) < len(axes))[2]
    residuals = (local - feet) @ turn[2:].T * roots
    losses, vectors = np.linalg.eigh(residuals.T @ residuals)

    axes = np.vstack([turn[:2], vectors.T[::-1] @ turn[2:]]) @ axes
    axes /= np.linalg.norm(axes, 2) * (1 + 1e-11)
    plane, others = axes[:2], axes[2:]
    losses = losses[(losses.cumsum() > _NEGLIGIBLE * search.loss) & (losses > 0)][::-1]
    if not len(losses):
        return origin, [plane]
    shares = np.sqrt(losses / losses.sum())
    return origin, [np.vstack([share * plane, axis]) for share, axis in zip(shares, others, strict=False)]


def on_grid(view: View, side: float) -> View:
    """The view on a grid of this side, or a coarser one if need be; or as it is, if that is about as small."""
    n = len(view.points)
    most = MOST_POINTS if n > MOST_POINTS else n << view.dim
    grid = spread(view.points[:, : view.dim], view.weights, side, most)
    if grid is None or 1.3 * len(grid.points) > n:
        return view
    points = np.pad(grid.points, [(0, 0), (0, 3 - view.dim)])
    return view._replace(points=points, weights=grid.weights, spread=grid.excess(view.incumbent_loss()))
