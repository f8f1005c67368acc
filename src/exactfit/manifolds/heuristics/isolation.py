"""Find points whose neighbours are far more crowded than they are (the local outlier factor).

A thin strand is not isolated, however dense the rest: its points' neighbours are its own. Those next to the
crowd do look isolated, but no point is that is itself the neighbour of one that is not.
"""

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates

_MOST_AXES = 8  # a tree of more is slow
_CHUNK_ROWS = 512  # a few milliseconds
_ISOLATED = 2.5  # times the neighbours' own radii; the last point of a curve reaches 2


def are_isolated(points: Floats, dim: int, neighbours: int, budget: Budget, run: Run) -> np.ndarray:
    """A group of up to about half of `neighbours` points counts as isolated too."""
    from scipy.spatial import KDTree

    leading, count = points[:, : min(2 * dim + 2, _MOST_AXES)], min(neighbours, len(points) // 2)
    budget.spend(_rates.NEIGHBOURS(len(points), count * len(points), count * leading.size))
    tree, parts = KDTree(leading), chunks(len(points), _CHUNK_ROWS)
    found = run.map(lambda part: tree.query(leading[part], range(2, count + 2), eps=0.5), parts)
    radii = np.concatenate([distances[:, -1] for distances, _ in found])
    nearest = np.concatenate([rows for _, rows in found])
    usual = run.map(lambda part: np.median(radii[nearest[part]], axis=1), parts)
    isolated = radii > _ISOLATED * np.concatenate(usual)
    isolated[nearest[~isolated]] = False
    return isolated
