"""The means and the loss of a given clustering, for dense or CSR rows."""

from typing import Any

import numpy as np

from . import narrow, sums
from .parallel import chunks
from .rounding import EPS
from .types import Floats, Indices

_CHUNK_ENTRIES = 1 << 18  # 2 MB of residuals at a time
_UNSEEN = 1e-14  # a share of the loss that its own rounding hides
_BAND_BITS = 16  # weights within a factor of 2^16 are summed together, which leaves the lightest 37 bits


def means(points: Any, weights: Floats, labels: Indices, k: int) -> tuple[Floats, Floats]:
    """Each cluster's mass and weighted mean; the origin for an empty one."""
    if isinstance(points, np.ndarray):
        pieces = (piece for _, piece in narrow.pieces(points)) if points.itemsize <= 2 else [points]
        return sums.means(pieces, weights, labels, k, points.shape[1])
    cells, entry_weights = _cells(points, weights, labels)
    mass = np.bincount(labels, weights, k).astype(np.float64, copy=False)
    totals = np.bincount(cells, entry_weights * points.data, k * points.shape[1]).reshape(k, -1)
    return mass, totals / np.where(mass > 0, mass, 1)[:, None]


def squared_norms(points: Any) -> Floats:
    return np.einsum("ij,ij->i", points, points) if isinstance(points, np.ndarray) else points.power(2).sum(axis=1)


def distances(points: Any, centers: Floats, labels: Indices) -> Floats:
    """Each row's squared distance to its own centre. For CSR rows, good to the rounding of the centre's norm."""
    if narrow.is_narrow(points):
        return np.concatenate([sums.distances(rows, centers, labels[part]) for part, rows in narrow.pieces(points)])
    if isinstance(points, np.ndarray):
        return sums.distances(points, centers, labels)
    rows = np.repeat(np.arange(len(labels)), np.diff(points.indptr))
    stored = np.bincount(rows, points.data * (points.data - 2 * centers[labels[rows], points.indices]), len(labels))
    return np.maximum(stored + np.einsum("ij,ij->i", centers, centers)[labels], 0)


def cost(points: Any, weights: Floats, labels: Indices, centers: Floats) -> float:
    """The weighted sum of squared distances from the rows to their own centres."""
    if isinstance(points, np.ndarray):
        total = 0.0
        for part in chunks(len(labels), _CHUNK_ENTRIES):
            terms = distances(points[part], centers, labels[part])
            total += float(np.multiply(terms, weights[part], out=terms).sum())
        return total
    # Stored entries and implicit zeros are summed apart, so that a full column with an offset cancels nothing.
    cells, entry_weights = _cells(points, weights, labels)
    stored = (entry_weights * (points.data - centers.ravel()[cells]) ** 2).sum()
    zeros = np.einsum("ij,ij,ij->", _mass_of_zeros(points, weights, labels, len(centers)), centers, centers)
    return float(stored + zeros)


def fit(points: Any, weights: Floats, labels: Indices, k: int) -> tuple[Floats, Floats, float]:
    """Each cluster's mass and mean, and the cost about the exact means, which the floats nearest to them may exceed."""
    mass, centers = means(points, weights, labels, k)
    loss = cost(points, weights, labels, centers)
    rounding_of_means = len(labels) * EPS * EPS * np.einsum("i,ij,ij->", mass, centers, centers)
    if rounding_of_means <= _UNSEEN * loss:
        return mass, centers, loss
    # At a large offset, refine the means once, and take off what their remaining error adds.
    centers += _mean_residuals(points, weights, labels, centers)
    left = _mean_residuals(points, weights, labels, centers)
    added = float(np.einsum("i,ij,ij->", mass, left, left))
    return mass, centers, max(cost(points, weights, labels, centers) - added, 0.0)


def _mean_residuals(points: Any, weights: Floats, labels: Indices, centers: Floats) -> Floats:
    k = len(centers)
    total = np.zeros_like(centers)
    if isinstance(points, np.ndarray):
        for part in chunks(len(labels), max(_CHUNK_ENTRIES // centers.shape[1], k)):
            offsets = narrow.widened(points[part]) - centers[labels[part]]
            mass, residuals = means(offsets, weights[part], labels[part], k)
            total += mass[:, None] * residuals
    else:
        cells, entry_weights = _cells(points, weights, labels)
        total += np.bincount(cells, entry_weights * (points.data - centers.ravel()[cells]), total.size).reshape(k, -1)
        total -= _mass_of_zeros(points, weights, labels, k) * centers
    masses = np.bincount(labels, weights, k)
    return total / np.where(masses > 0, masses, 1)[:, None]


def _mass_of_zeros(points: Any, weights: Floats, labels: Indices, k: int) -> Floats:
    """For each cluster and column. Weights of like size are taken together, so that no light row is cancelled away."""
    bands: Any = np.frexp(weights / weights.max())[1] // -_BAND_BITS
    total = np.zeros((k, points.shape[1]))
    for band in range(bands.min(), bands.max() + 1):
        if (alike := np.where(bands == band, weights, 0.0)).any():
            stored: Any = np.bincount(*_cells(points, alike, labels), total.size).reshape(k, -1)
            total += np.maximum(np.bincount(labels, alike, k)[:, None] - stored, 0.0)
    return total


def _cells(points: Any, weights: Floats, labels: Indices) -> tuple[Indices, Floats]:
    """For each stored entry, its place in the flattened centres and its row's weight."""
    lengths = np.diff(points.indptr)
    return np.repeat(labels * points.shape[1], lengths) + points.indices, np.repeat(weights, lengths)
