"""Bring a search down to views of at most three dimensions, each with a modest number of points.

**Dimensions.** Split the space into a main plane p and other orthogonal axes x_j. With sum a_j^2 <= 1, the views
(a_j p, x_j) together stretch no distance. So a curve's losses in them add up to at most its own, and by
Minkowski's inequality its lengths there have sum L_j^2 <= L^2.

**Points.** The squared distance to any set, less |x|^2, is concave in x. So sharing a point's weight among the corners
of its cell in a grid, with the same mean, raises every curve's loss by at most the variance that is added.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.types import Floats, Indices
from exactfit.kernels import project_to_curve

from ..._search import Search, Shape, edge_lengths, points_at
from ...heuristics.summary import sample

MOST_VIEWS, _AXIS_ROWS = 64, 4096
_NEGLIGIBLE = 0.01  # axes that hold this share of the loss between them get no view
_CELL_BITS = 20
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
    return origin, [np.vstack([math.sqrt(loss / losses.sum()) * axes[:2], axes[2 + j]])
                    for j, loss in enumerate(losses) if loss > 0] or [axes[:2]]


def on_grid(view: View, side: float) -> View:
    """The view on a grid of this side, or a coarser one if need be; or as it is, if that is as small."""
    points, weights = view.points[:, : view.dim], view.weights
    middle = np.median(points[:: len(points) // 1000 + 1], axis=0)
    while True:
        side = 2.0 ** (math.ceil(4 * math.log2(side)) / 4)
        scaled = (points - middle) / side
        near = (np.abs(scaled) < (1 << (_CELL_BITS - 1)) - 2).all(axis=1)
        floors = np.floor(scaled[near])
        keys, cell_of = np.unique(_keys(floors), return_inverse=True)
        corners = np.array(list(itertools.product((0, 1), repeat=view.dim)))
        nodes, node_of = np.unique(keys[:, None] + _keys(corners) - _keys(0 * corners), return_inverse=True)
        if (count := len(nodes) + np.count_nonzero(~near)) <= MOST_POINTS or len(points) <= MOST_POINTS:
            break
        side *= 1.3
    if 1.3 * count > len(points):
        return view
    parts, masses, own = scaled[near] - floors, np.zeros(len(nodes)), weights[near]
    for corner, targets in zip(corners, node_of.reshape(len(keys), -1).T, strict=True):
        masses[targets] += np.bincount(cell_of, own * np.where(corner, parts, 1 - parts).prod(axis=1))
    places = ((nodes[:, None] >> _CELL_BITS * np.arange(view.dim)) % (1 << _CELL_BITS) - (1 << (_CELL_BITS - 1))) * side
    placed = np.pad(places[masses > 0] + middle, [(0, 0), (0, 3 - view.dim)])
    moved = 8 * EPS * math.sqrt(float(weights @ squared_norms(points)) + middle @ middle + 3 * side * side)
    spread = side * side * float(own @ (parts * (1 - parts)).sum(axis=1))
    loss = float(weights @ project_to_curve(view.points, view.vertices, n_jobs=1)[1]) + spread
    return view._replace(points=np.vstack([placed, view.points[~near]]),
                         weights=np.r_[masses[masses > 0], weights[~near]] * (1 - (len(points) + 8) * EPS),
                         spread=spread * (1 + 1e-9) + 4 * moved * (math.sqrt(loss) + moved))


def _keys(cells: Floats) -> Indices:
    return (cells.astype(np.intp) + (1 << (_CELL_BITS - 1))) @ (1 << _CELL_BITS * np.arange(cells.shape[1]))
