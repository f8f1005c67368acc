"""Bring a search down to views of at most three dimensions, each with a modest number of points.

**Dimensions.** Split the space into a main plane p and other orthogonal axes x_j. With sum a_j^2 <= 1, the views
(a_j p, x_j) together stretch no distance. So a curve's losses in them add up to at most its own, and by
Minkowski's inequality its lengths there have sum L_j^2 <= L^2.

**Points.** Spreading them onto a grid raises every curve's loss by at most the added variance: see `_core.grid`.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.grid import spread
from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.types import Floats
from exactfit.kernels import project_to_curve

from ..._search import Search, Shape, edge_lengths, points_at
from ...heuristics.summary import sample

MOST_VIEWS, _AXIS_ROWS = 64, 4096
_NEGLIGIBLE = 0.01  # axes that hold this share of the loss between them get no view
MOST_POINTS = 40_000


class View(NamedTuple):
    points: Floats  # (n, 3), with zeros beyond `dim`
    weights: Floats
    dim: int
    vertices: Floats  # of the incumbent
    shape: Shape  # whose length is this view's likely part of the whole
    spread: float = 0.0  # by how much more a curve's loss can be here than on the search's points


class Views:
    """`error` is how far rounding can have moved the points and the pins, in mean square over all views together."""

    def __init__(self, search: Search) -> None:
        self.search, width = search, search.points.shape[1]
        self._origin, self._frames, self.error = np.zeros(width), [np.eye(width) if width <= 3 else np.empty(0)], 0.0
        if width > 3:
            self._origin, self._frames = _frames(search)
            far = math.sqrt(float(search.weights @ squared_norms(search.points))) + float(np.linalg.norm(self._origin))
            self.error = 4 * (width + 4) * EPS * math.sqrt(3 * len(self._frames)) * (far + search.shape.length)
        lengths = np.array([edge_lengths(self._seen(search.vertices, j)).sum() for j in range(len(self))]) + 1e-300
        self._lengths = search.shape.length * (lengths / lengths.max()) / np.linalg.norm(lengths / lengths.max())

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, j: int) -> View:
        search, shape = self.search, self.search.shape
        pins = self._seen(np.array(shape.pins), j) if shape.pins else np.empty(0)
        seen = Shape(float(self._lengths[j]), shape.closed, shape.start, shape.end).with_pins(pins)
        points = np.concatenate([self._seen(search.points[part], j) for part in chunks(search.size, 1 << 14)])
        return View(points, search.weights, len(self._frames[j]), self._seen(search.vertices, j), seen)

    def _seen(self, points: Floats, j: int) -> Floats:
        return np.pad(on_axes(points, self._origin, self._frames[j]), [(0, 0), (0, 3 - len(self._frames[j]))])


def _frames(search: Search) -> tuple[Floats, list[Floats]]:
    """The plane is the incumbent's, and each view gets as much of it as its axis has of the loss."""
    points, weights = sample(search, _AXIS_ROWS)
    origin, axes = principal_axes(points, weights, MOST_VIEWS + 2, search.rng)
    local, vertices = on_axes(points, origin, axes), on_axes(search.vertices, origin, axes)
    feet = points_at(vertices, project_to_curve(local, vertices, n_jobs=1)[0])
    turn = np.linalg.svd((feet - weights @ feet) * np.sqrt(weights)[:, None], full_matrices=len(feet) < len(axes))[2]
    residuals = (local - feet) @ turn[2:].T * np.sqrt(weights)[:, None]
    losses, vectors = np.linalg.eigh(residuals.T @ residuals)
    axes = np.vstack([turn[:2], vectors.T[::-1] @ turn[2:]]) @ axes
    axes /= np.linalg.norm(axes, 2) * (1 + 1e-11)
    losses = losses[losses.cumsum() > _NEGLIGIBLE * search.loss][::-1]
    return origin, [
        np.vstack([math.sqrt(loss / losses.sum()) * axes[:2], axes[2 + j]]) for j, loss in enumerate(losses) if loss > 0
    ] or [axes[:2]]


def on_grid(view: View, side: float) -> View:
    """The view on a grid of this side, or a coarser one if need be; or as it is, if that is as small."""
    n = len(view.points)
    grid = spread(view.points[:, : view.dim], view.weights, side, MOST_POINTS if n > MOST_POINTS else n << view.dim)
    if grid is None or 1.3 * len(grid.points) > n:
        return view
    loss = float(view.weights @ project_to_curve(view.points, view.vertices, n_jobs=1)[1])
    return view._replace(
        points=np.pad(grid.points, [(0, 0), (0, 3 - view.dim)]), weights=grid.weights, spread=grid.excess(loss)
    )
