"""The means and the loss of a given clustering, for dense or CSR rows."""

from typing import Any

import numpy as np

from .._core.types import Floats, Indices
from . import _rows


def means(points: Any, weights: Floats, labels: Indices, k: int) -> tuple[Floats, Floats]:
    """Each cluster's mass and weighted mean; the origin for an empty one."""
    if isinstance(points, np.ndarray):
        return _rows.means(points, weights, labels, k)
    cells, entry_weights = _cells(points, weights, labels)
    mass = np.bincount(labels, weights, k).astype(np.float64, copy=False)
    sums = np.bincount(cells, entry_weights * points.data, k * points.shape[1]).reshape(k, -1)
    return mass, sums / np.where(mass > 0, mass, 1)[:, None]


def distances(points: Any, centers: Floats, labels: Indices) -> Floats:
    """Each row's squared distance to its own centre. For CSR rows, good to the rounding of the centre's norm."""
    if isinstance(points, np.ndarray):
        return _rows.distances(points, centers, labels)
    rows = np.repeat(np.arange(len(labels)), np.diff(points.indptr))
    stored = np.bincount(rows, points.data * (points.data - 2 * centers[labels[rows], points.indices]), len(labels))
    return np.maximum(stored + np.einsum("ij,ij->i", centers, centers)[labels], 0)


def cost(points: Any, weights: Floats, labels: Indices, centers: Floats) -> float:
    """The weighted sum of squared distances from the rows to their own centres."""
    if isinstance(points, np.ndarray):
        terms = _rows.distances(points, centers, labels)
        return float(np.multiply(terms, weights, out=terms).sum())
    # Stored entries and implicit zeros are summed apart, so that a full column with an offset cancels nothing.
    cells, entry_weights = _cells(points, weights, labels)
    stored = (entry_weights * (points.data - centers.ravel()[cells]) ** 2).sum()
    mass_of_zeros = (np.bincount(labels, weights, len(centers))[:, None]
                     - np.bincount(cells, entry_weights, centers.size).reshape(centers.shape))
    return float(stored + np.einsum("ij,ij,ij->", np.maximum(mass_of_zeros, 0), centers, centers))


def _cells(points: Any, weights: Floats, labels: Indices) -> tuple[Indices, Floats]:
    """For each stored entry, its place in the flattened centres and its row's weight."""
    lengths = np.diff(points.indptr)
    return np.repeat(labels * points.shape[1], lengths) + points.indices, np.repeat(weights, lengths)
