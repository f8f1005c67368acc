"""Project wide sparse rows onto a polyline, in time that grows with their stored entries and not with their width.

For a segment from a along e, and t = (x - a) . e / |e|^2 clipped to [0, 1], the squared distance is
|x|^2 - 2 x . a + |a|^2 - t (2 (x - a) . e - t |e|^2). That cancels for a row near the curve, and cannot tell ties
apart. Such rows are handed back, to be measured from their differences.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.moments import squared_norms
from .._core.sparse import without_empty_columns
from .._core.types import Floats, Indices

LEAST_WIDTH = 512  # narrower rows are quicker to make dense
_CANCELLED = 1e-3  # a squared distance below this share of the squared norms has lost three digits
_TIED = 1e-12  # two that differ by less than this share could be in either order
_SAME_PLACE = 1e-5  # of the norms: segments that tie at their shared vertex are no rivals
_UNDERFLOW = 1e-200  # the shares above of smaller squares are near the least float


@dataclass(frozen=True)
class SparseCurve:
    """What every chunk of rows needs of the segments. Only the columns that X uses are kept."""

    X: Any
    corners: Floats  # each a, as a column
    edges: Floats  # each e, as a column
    corner_squares: Floats  # |a|^2
    edge_squares: Floats  # |e|^2
    offsets: Floats  # a . e
    lengths: Floats
    starts: Floats  # each corner's position along the curve

    @classmethod
    def of(cls, X: Any, vertices: np.ndarray, jumps: np.ndarray | None = None) -> "SparseCurve":
        """With `jumps`, the segments that end at those vertices are left out, and positions count vertices."""
        X, used = without_empty_columns(X.astype(np.float64, copy=False))
        vertices = vertices.astype(np.float64, copy=False)
        corners = vertices[:-1] if len(vertices) > 1 else vertices
        with np.errstate(all="ignore"):  # a bad value leaves its rows untrusted, and the dense pass names it
            edges = vertices[-len(corners) :] - corners
            lengths = np.sqrt(squared_norms(edges)) if jumps is None else np.ones(len(edges))
            starts = np.concatenate([[0.0], lengths[:-1].cumsum()])
            if jumps is not None:
                corners, edges, lengths, starts = (each[~jumps[1:]] for each in (corners, edges, lengths, starts))
            return cls(
                X,
                corners=corners.T[used],
                edges=edges.T[used],
                corner_squares=squared_norms(corners),
                edge_squares=squared_norms(edges),
                offsets=np.einsum("ij,ij->i", corners, edges),
                lengths=lengths,
                starts=starts,
            )

    def search(self, rows: slice, position: Floats, value: Floats) -> Indices:
        """Write these rows' results, and return the numbers of those whose results cannot be trusted."""
        X = self.X[rows]
        with np.errstate(all="ignore"):
            row_squares = squared_norms(X)
            along = X @ self.edges - self.offsets
            t = np.clip(along / np.where(self.edge_squares > 0, self.edge_squares, 1), 0, 1)
            squares = self.corner_squares - 2 * (X @ self.corners) - t * (2 * along - t * self.edge_squares)
            places = self.starts + t * self.lengths
            best = np.arange(len(row_squares)), squares.argmin(axis=1)
            position[rows] = places[best]
            value[rows] = row_squares + squares[best]

            sizes = row_squares + self.corner_squares.max() + self.edge_squares.max()
            is_tied = squares <= (squares[best] + _TIED * sizes)[:, None]
            is_elsewhere = np.abs(places - places[best][:, None]) > _SAME_PLACE * np.sqrt(sizes)[:, None]
            has_rival = (is_tied & is_elsewhere).any(axis=1)
            trusted = (value[rows] > _CANCELLED * sizes) & (sizes > _UNDERFLOW) & ~has_rival
        return rows.start + np.flatnonzero(~trusted)
