"""From an assignment, which may split a few points, to labels that meet the limits and that no exchange improves.

With unequal weights that is bin packing, so it can fail. Clusters are mended from the farthest to one that has room,
each at the cost of its neighbours that are yet to come. What is left then goes to any cluster that can take it.
"""

from typing import Any

import numpy as np

from exactfit._core import moments
from exactfit._core.narrow import widened
from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices
from exactfit.kernels import nearest_centers

from . import _rates
from ._exchanges import Exchanges
from .limits import Sizes

MOVABLE = 48  # points of a cluster, the nearest to its boundary; a pair of clusters costs the square of this
_MOVABLE_ENTRIES = 1 << 24  # of all the movable points, which are copied as dense rows
_NEIGHBOURS = 8  # of a cluster, a few more than it touches in the plane
_SWEEPS = 6  # that do not lessen the violation, before it is given up
_EXCHANGES = 4  # for each movable point, which only guards against cycles from rounding


class Rounding:
    """Changes `labels` in place. `rounding_of` makes one."""

    def __init__(
        self,
        exchanges: Exchanges,
        sizes: Sizes,
        labels: Indices,
        movable: Indices,
        moved: Indices,
        centers: Floats,
        held: Any,
    ) -> None:
        self._exchanges = exchanges
        self._sizes = sizes
        self._labels = labels
        self._movable = movable
        self._moved = moved  # the movable points' labels, and each cluster's mean and size, which `exchanges` changes
        self._centers = centers
        self._held = held
        self._reliefs = 0

    @property
    def work(self) -> float:
        exchanges, width = self._exchanges, self._centers.shape[1]
        counts = len(self._labels), exchanges.pairs, exchanges.distances, exchanges.distances * width
        return _rates.EXCHANGE(*counts) + self._reliefs * _rates.RELIEVE()

    @property
    def changed(self) -> bool:
        return self._exchanges.exchanges > 0

    def mend(self, run: Run) -> bool:
        """Whether the labels now meet the limits."""
        k, least, fruitless = self._sizes.k, self._violation(), 0
        everyone = np.arange(k)
        if least:
            near = nearest_centers(self._centers, self._centers, min(_NEIGHBOURS + 1, k), n_jobs=run.threads)[0]
        while least and fruitless < _SWEEPS:
            self._sweep(near, fruitless)
            if fruitless:
                closed = np.zeros(k, np.uint8)
                for cluster in np.flatnonzero(self._sizes.violations(self._held)).tolist():
                    self._relieve(cluster, everyone, closed)
            fruitless += self._violation() >= least
            least = min(least, self._violation())
        self._labels[self._movable] = self._moved
        return not least

    def improve(self, rivals: Indices) -> None:
        """`rivals` has a row of other clusters for each point."""
        own = np.broadcast_to(self._moved[:, None], (len(self._moved), rivals.shape[1]))
        other = rivals[self._movable]
        pairs = np.unique((np.minimum(own, other) * self._sizes.k + np.maximum(own, other))[own != other])
        self._exchanges.improve(np.column_stack(np.divmod(pairs, self._sizes.k)), _EXCHANGES * len(self._moved))
        self._labels[self._movable] = self._moved

    def _violation(self) -> int:
        return int(np.abs(self._sizes.violations(self._held)).sum())

    def _sweep(self, near: Indices, rank: int) -> None:
        """Towards the cluster that has the most room for the net violation, or the one that is next by `rank`."""
        sizes = self._sizes
        is_excess = sizes.violations(self._held).sum() > 0
        root = np.argsort(self._held if is_excess else -self._held, kind="stable")[rank % sizes.k]
        order = np.argsort(-moments.squared_norms(self._centers - self._centers[root]), kind="stable")
        is_open = np.ones(sizes.k, np.uint8)
        for cluster in order.tolist():
            is_open[cluster] = False
            if not sizes.least <= self._held[cluster] <= sizes.most:
                partners = near[cluster]
                self._relieve(cluster, partners if is_open[partners].any() else np.append(partners, root), is_open)

    def _relieve(self, cluster: int, partners: Indices, is_open: Any) -> None:
        self._reliefs += 1
        self._exchanges.relieve(cluster, partners, is_open)


def rounding_of(
    points: Any, weights: Floats, sizes: Sizes, labels: Indices, margins: Floats, prices: Floats, stop: StopFlag
) -> Rounding:
    """`margins` says how loath each point is to leave its cluster."""
    k, m = sizes.k, points.shape[1]
    order = np.lexsort((margins, labels))
    ranks = np.arange(len(order)) - np.append(0, np.bincount(labels, minlength=k).cumsum())[labels[order]]
    movable = order[ranks < min(max(_MOVABLE_ENTRIES // (k * m), 2), MOVABLE)]
    moved, held = labels[movable], sizes.of(labels)
    mass, centers = moments.means(points, weights, labels, k)
    exchanges = Exchanges(
        dense_rows(points, movable),
        weights[movable],
        sizes.units[movable],
        moved,
        centers,
        mass,
        held,
        prices,
        sizes.least,
        sizes.most,
        stop,
    )
    return Rounding(exchanges, sizes, labels, movable, moved, centers, held)


def dense_rows(points: Any, rows: Indices) -> Floats:
    chosen = points[rows]
    return (widened(chosen) if isinstance(chosen, np.ndarray) else chosen.toarray()).astype(np.float64, copy=False)
