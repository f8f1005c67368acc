"""Find points whose neighbours are far more crowded than they are (the local outlier factor).

A thin strand is not isolated, however dense the rest: its points' neighbours are its own. Those next to the
crowd do look isolated, but no point is that is itself the neighbour of one that is not.
"""

import numpy as np

from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates

_MOST_AXES = 8  # a tree of more is slow
_ISOLATED = 2.5  # times the neighbours' own radii; the last point of a curve reaches 2


def are_isolated(points: Floats, dim: int, neighbours: int, budget: Budget) -> np.ndarray:
    """A group of up to about half of `neighbours` points counts as isolated too."""
    from scipy.spatial import KDTree

    leading, count = points[:, : min(2 * dim + 2, _MOST_AXES)], min(neighbours, len(points) // 2)
    budget.spend(_rates.NEIGHBOURS(len(points), count * len(points), count * leading.size))
    distances, nearest = KDTree(leading).query(leading, range(2, count + 2), eps=0.5)
    isolated = distances[:, -1] > _ISOLATED * np.median(distances[nearest, -1], axis=1)
    isolated[nearest[~isolated]] = False
    return isolated
