"""Linear inequalities on a clustering's matrix Z, which the semidefinite relaxation does not imply.

Put z_ij = Z_ij / sqrt(w_i w_j). It is one over the cluster's weight if i and j share a cluster, and otherwise zero. A
cut is a row (i, j, h) of distinct points, or with a kind in place of h:

    (i, j, h)          z_ij + z_ih - z_jh - z_ii <= 0    if i is with j and with h, then j is with h
    (i, j, PAIR)       z_ij - z_ii <= 0
    (i, j, APART)      z_ij <= 0                         only in a branch that parts i from j
    (i, j, TOGETHER)   z_ii - z_ij <= 0                  only in a branch that joins them
"""

from typing import Any

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.types import Floats, Indices

PAIR, APART, TOGETHER = -1, -2, -3  # negative, so that none is taken for a triangle's third point
# The signs of z_ii, z_ij, z_ih and z_jh, halved off the diagonal: for a triangle, and then from the last kind up.
_SIGNS = np.array([[-1, 0.5, 0.5, -0.5], [1, -0.5, 0, 0], [0, 0.5, 0, 0], [-1, 0.5, 0, 0]])
NO_CUTS: Indices = np.empty((0, 3), np.intp)


def terms(cuts: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """Each cut as <A, Z> <= 0 for a symmetric A: four flat places in its lower triangle, and its entries there."""
    n, scales = len(weights), 1 / np.sqrt(weights)
    i, j, kind = cuts.T
    h = np.where(kind < 0, j, kind)
    rows, columns = np.stack([i, i, i, j], axis=1), np.stack([i, j, h, h], axis=1)
    places = np.maximum(rows, columns) * n + np.minimum(rows, columns)
    return places, _SIGNS[np.minimum(kind, 0)] * scales[rows] * scales[columns]


def combination(cuts: Indices, multipliers: Floats, weights: Floats) -> tuple[Floats, float]:
    """The sum of the cuts' matrices times these multipliers, and a bound on the Frobenius norm of its rounding."""
    n = len(weights)
    places, entries = terms(cuts, weights)
    entries *= multipliers[:, None]
    lower = np.bincount(places.ravel(), entries.ravel(), n * n).reshape(n, n)
    matrix: Any = lower + lower.T
    np.fill_diagonal(matrix, lower.diagonal())
    sizes = np.bincount(places.ravel(), np.abs(entries).ravel())
    summands = np.bincount(cuts[cuts >= 0]).max()  # no place has more terms than one of its points has cuts
    return matrix, 2 * (summands + 8) * EPS * float(np.linalg.norm(sizes))


class Pool:
    """The cuts in use, each scaled to unit norm for the compiled loops, with its multiplier."""

    def __init__(self, weights: Floats, dtype: Any) -> None:
        self._weights, self.cuts = weights, NO_CUTS
        self.places, self.norms = np.empty((0, 4), np.intc), np.empty(0)
        self.entries, self.multipliers = np.empty((0, 4), dtype), np.empty(0, dtype)

    def __len__(self) -> int:
        return len(self.cuts)

    def renew(self, fresh: Indices) -> None:
        """Drop the idle cuts, apart from a branch's own, and add these. They are kept in the order of their points."""
        n, kept = len(self._weights), np.flatnonzero((self.multipliers > 0) | (self.cuts[:, 2] < PAIR))
        places, entries = terms(fresh, self._weights)
        norms = np.sqrt(entries**2 @ [1, 2, 2, 2])
        cuts = np.concatenate([self.cuts, fresh])
        chosen = np.append(kept, np.arange(len(self), len(cuts)))
        keys = (cuts[:, 0] * n + cuts[:, 1]) * (n - TOGETHER) + cuts[:, 2]
        chosen = chosen[np.unique(keys[chosen], return_index=True)[1]]

        def joined(old: Any, new: Any) -> Any:
            return np.concatenate([old, new.astype(old.dtype, copy=False)]).take(chosen, axis=0)

        self.cuts, self.places = cuts.take(chosen, axis=0), joined(self.places, places)
        self.entries, self.norms = joined(self.entries, entries / norms[:, None]), joined(self.norms, norms)
        self.multipliers = joined(self.multipliers, np.zeros(len(fresh)))
