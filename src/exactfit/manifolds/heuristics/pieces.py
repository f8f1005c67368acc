"""The separate pieces of some rows: how many there are, and a point for each that is small enough to be one."""

from typing import Any

import numpy as np

from exactfit._core import checks
from exactfit._core.moments import squared_norms
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..shapes.points import PointSet
from .sample import Table, far_rows, sample_of

_ROWS = 1500  # every two are compared
_NEIGHBOURS = 20  # a gap between random rows on a curve is wider than so many others with a chance of 2^-20
_MOST_POINTS = 256
_MOST_LONE_ROWS = 32  # that may be met on the way; a few outliers in a hundred rows are met less often


def count_pieces(table: Table, budget: Budget, rng: np.random.Generator, run: Run) -> int:
    """The large components of the graph that joins mutual neighbours, in which an outlier bridges nothing."""
    from scipy.sparse.csgraph import connected_components

    table = table.take(np.arange(len(table.masses)) < _ROWS)
    n = len(table.masses)
    if n <= 2 * _NEIGHBOURS or run.stopped or budget.exhausted(_rates.LINKAGE(n * n, 0)):
        return 1
    far = far_rows(table)
    if far.any():
        sides = [side for side in (~far, far) if np.count_nonzero(side) > _NEIGHBOURS]
        return sum(count_pieces(table.take(side), budget, rng, run) for side in sides)
    points = sample_of(table, 1, budget, rng, run).points
    budget.spend(_rates.LINKAGE(n * n, 0))
    scores = squared_norms(points) - 2 * points @ points.T
    is_neighbour = scores <= np.partition(scores, _NEIGHBOURS, axis=1)[:, _NEIGHBOURS, None]
    labels = connected_components(is_neighbour & is_neighbour.T, directed=False)[1]
    return max(int(np.count_nonzero(np.bincount(labels) > _NEIGHBOURS)), 1)


def point_set(X: Any, reach: float, budget: Budget, run: Run) -> PointSet:
    """A point for each clump of rows within `reach` of one of them. The points are more than twice that apart.

    Rows come in random order, so the large clumps are met first. A reach of 0 gives the rows that are repeated.
    """
    X = X[:_ROWS]
    pass_work = _rates.FLAT_SEARCH(X.size, 0)

    def squares_from(point: Floats) -> Floats:
        budget.spend(pass_work)
        return nearest_center(X, point[None], n_jobs=1)[1]

    centers: list[Floats] = []
    is_free = np.ones(X.shape[0], bool)
    lone_rows = 0
    while is_free.any() and len(centers) < _MOST_POINTS and lone_rows < _MOST_LONE_ROWS:
        seed = int(is_free.argmax())
        center = _mean(X[[seed]])
        squares = squares_from(center)
        members = is_free & (squares <= max(reach * reach, squares[seed]))
        is_free &= ~members
        if reach:
            center = _mean(X[members])
        if np.count_nonzero(members) > 1 and all(np.linalg.norm(center - other) > 2 * reach for other in centers):
            centers.append(center)
        else:
            lone_rows += 1
        if is_free.any() and (run.stopped or budget.exhausted(pass_work)):
            break
    return PointSet(np.array(centers or [_mean(X)]))


def _mean(X: Any) -> Floats:
    """Of equal dense rows it is exact, however far they lie from the origin."""
    return np.ravel(X.mean(axis=0)) if checks.is_sparse(X) else X[0] + (X - X[0]).mean(axis=0)
