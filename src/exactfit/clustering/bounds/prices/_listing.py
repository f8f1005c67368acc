"""Close a small duality gap by listing every cluster that a better clustering could use.

A clustering's loss is the price bound plus its clusters' reduced costs, each being the ceiling less the cluster's
profit. So once every cluster with a reduced cost below some leeway is listed,

    loss >= price bound + min(leeway, the least total reduced cost of a partition into k listed clusters).
"""

from typing import Any

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates

from ._ascent import Ascent
from ._partition import Partitioning
from ._pricing import Pricing, price_bound


class Listing:
    """`ceilings` are proven for the ascent's prices, and at least `leeway`. Without a `tree`, the list was too long."""

    def __init__(
        self, ascent: Ascent, ceilings: Floats, leeway: float, most: int, kind: type[Pricing], run: Run, effort: float
    ) -> None:
        points, weights, prices, counts = ascent.points, ascent.weights, ascent.prices, ascent.regions.counts
        self.base, self.leeway = price_bound(weights, prices, counts, ceilings), leeway
        self.spent = 0.0
        self.tree: Partitioning | None = None
        clusters: list[list[np.ndarray]] = []
        for (_, boxes), ceiling in zip(ascent.regions.groups(), ceilings, strict=True):
            search = kind(points, weights, prices, boxes, ceiling, leeway=leeway).run(run, effort - self.spent, most)
            self.spent += search.spent
            if not search.complete:
                return
            self.leeway = min(self.leeway, ceiling - search.ceiling)
            clusters.append(list({members.tobytes(): members for members in map(np.sort, search.clusters)}.values()))
        groups = np.repeat(np.arange(len(counts)), [len(group) for group in clusters])
        columns = incidence([members for group in clusters for members in group], len(points))
        self.masses = weights @ columns
        self.means = columns.T @ (weights[:, None] * points) / self.masses[:, None]
        self.spent += rates.LIST_COLUMNS(len(groups), columns.nnz * points.shape[1])
        if self.leeway > 0:
            reduced_costs = np.maximum(ceilings[groups] - profits_of(columns, points, weights, prices), 0) / self.leeway
            self.tree = Partitioning(columns, reduced_costs, groups, counts)

    @property
    def bound(self) -> float:
        return self.base + (self.leeway * self.tree.bound * (1 - 1e-9) if self.tree else 0.0)


def incidence(clusters: list[np.ndarray], n: int) -> Any:
    """A CSC array with one row a point and one column a cluster."""
    from scipy import sparse

    starts = np.cumsum([0, *map(len, clusters)])
    members = np.concatenate([np.empty(0, np.intc), *clusters])
    return sparse.csc_array((np.ones(len(members)), members, starts), shape=(n, len(clusters)))


def profits_of(columns: Any, points: Floats, weights: Floats, prices: Floats) -> Floats:
    """An upper bound on each column's profit. Sums are taken about a member, so they cancel little."""
    sizes = np.diff(columns.indptr)
    starts, members = columns.indptr[:-1], columns.indices
    member_weights, masses = weights[members], weights @ columns
    totals, costs, magnitudes = (weights * prices) @ columns, np.zeros(len(sizes)), np.zeros(len(sizes))
    for axis in points.T:
        offsets = axis[members] - np.repeat(axis[members[starts]], sizes)
        first, second = (np.add.reduceat(member_weights * power, starts) for power in (offsets, offsets * offsets))
        costs += second - first * first / masses
        magnitudes += second
    return totals - costs + 4 * EPS * (sizes + points.shape[1] + 4) * (totals + magnitudes)
