"""Project wide sparse rows onto a polyline, in time that grows with their stored entries and not with their width.

For a segment from a along e, and t = (x - a) . e / |e|^2 clipped to [0, 1], the squared distance is
|x|^2 - 2 x . a + |a|^2 - t (2 (x - a) . e - t |e|^2). That cancels for a row near the curve, and cannot tell ties
apart. Such rows are handed back, to be measured from their differences.
"""

from typing import Any

import numpy as np

from .._core.moments import squared_norms
from .._core.sparse import without_empty_columns
from .._core.types import Floats, Indices

LEAST_WIDTH = 512  # narrower rows are quicker to make dense
_CANCELLED, _TIED = 1e-3, 1e-12  # shares of the squared norms


class SparseCurve:
    def __init__(self, X: Any, vertices: np.ndarray) -> None:
        self._X, used = without_empty_columns(X.astype(np.float64, copy=False))
        vertices = vertices.astype(np.float64, copy=False)
        corners = vertices[:-1] if len(vertices) > 1 else vertices
        with np.errstate(all="ignore"):
            edges = vertices[-len(corners) :] - corners
            self._squares, self._norms = squared_norms(edges), squared_norms(corners)
            self._offsets, self._lengths = np.einsum("ij,ij->i", corners, edges), np.sqrt(self._squares)
            self._arcs = np.concatenate([[0.0], self._lengths[:-1].cumsum()])
        self._corners, self._edges = corners.T[used], edges.T[used]

    def search(self, rows: slice, position: Floats, value: Floats) -> Indices:
        """Write these rows' results, and return the numbers of those whose results cannot be trusted."""
        X = self._X[rows]
        with np.errstate(all="ignore"):
            norms, along = squared_norms(X), X @ self._edges - self._offsets
            shares = np.clip(along / np.where(self._squares > 0, self._squares, 1), 0, 1)
            squares = self._norms - 2 * (X @ self._corners) - shares * (2 * along - shares * self._squares)
            places, best = self._arcs + shares * self._lengths, (np.arange(len(norms)), squares.argmin(axis=1))
            position[rows], value[rows] = places[best], norms + squares[best]
            sizes = (norms + self._norms.max() + self._squares.max())[:, None]
            rivals = (squares <= squares[best][:, None] + _TIED * sizes) & (
                np.abs(places - places[best][:, None]) > 1e-5 * np.sqrt(sizes)
            )
            trusted = (value[rows] > _CANCELLED * sizes[:, 0]) & (sizes[:, 0] > 1e-200) & ~rivals.any(axis=1)
        return rows.start + np.flatnonzero(~trusted)
