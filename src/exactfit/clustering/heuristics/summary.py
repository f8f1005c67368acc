"""A few weighted points on which clusterings rank much as they do on all the points."""

import math
from typing import Any

import numpy as np

from exactfit._core import moments
from exactfit._core.hashes import dense_hashes
from exactfit._core.types import Floats

from .._search import KMeansSearch

_COARSEST_CELL = 1.3  # in standard deviations of a cluster; past this a sample ranks clusterings better


def summarise(search: KMeansSearch, distances: Floats, size: int) -> tuple[Any, Floats]:
    """About `size` points, given each point's squared distance to a rough solution's centres."""
    errors = search.weights * distances
    r = search.points.shape[1]
    side = 4.5 / (size / search.k) ** (1 / r)
    if isinstance(search.points, np.ndarray) and side <= _COARSEST_CELL and errors.any():
        cells = _cell_means(search, side * math.sqrt(errors.sum() / r))
        if max(size / 8, 4 * search.k) <= len(cells[1]) <= 2 * size:
            return cells
    return _sample(search, errors, size)


def _cell_means(search: KMeansSearch, side: float) -> tuple[Floats, Floats]:
    corners = search.points / side
    corners += search.rng.random(corners.shape[1])
    distinct, cells = np.unique(dense_hashes(np.floor(corners, out=corners)), return_inverse=True)
    mass, means = moments.means(search.points, search.weights, cells, len(distinct))
    return means, mass


def _sample(search: KMeansSearch, errors: Floats, size: int) -> tuple[Any, Floats]:
    """A sample that favours heavy and distant points, with weights that undo the favour."""
    chances = search.weights + (errors / errors.sum() if errors.any() else search.weights)
    chances *= size / 3
    chances += size / 3 / len(chances)
    totals = (np.minimum(chances, 1, out=chances).cumsum() + search.rng.random()).astype(np.intp)
    rows = np.flatnonzero(np.diff(totals, prepend=0))
    return search.points[rows], search.weights[rows] / chances[rows]
