"""Close a small duality gap by listing every cluster that a better clustering could use.

A clustering's loss is the price bound plus its clusters' reduced costs, each being the ceiling less the cluster's
profit. So once every cluster with a reduced cost below some leeway is listed,

    loss >= price bound + min(leeway, the least total reduced cost of a partition into k listed clusters).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates

from ._ascent import Ascent
from ._partition import Partitioning, partitioning_of
from ._pricing import Pricing, price_bound


@dataclass
class Listing:
    base: float  # the price bound
    leeway: float
    masses: Floats  # of the listed clusters
    means: Floats
    tree: Partitioning

    @property
    def bound(self) -> float:
        return self.base + self.leeway * self.tree.bound * (1 - 1e-9)


class Attempt(NamedTuple):
    listing: Listing | None
    work: float
    out_of_work: bool = False  # whether that, and not the length of the list, is why there is none


def list_clusters(
    ascent: Ascent, ceilings: Floats, leeway: float, most: int, kind: type[Pricing], run: Run, effort: float
) -> Attempt:
    """`ceilings` are proven for the ascent's prices, and at least `leeway`. A group may list `most` clusters."""
    points, weights, prices, counts = ascent.points, ascent.weights, ascent.prices, ascent.regions.counts
    spent = 0.0
    covered = leeway
    clusters: list[list[np.ndarray]] = []
    for (_, boxes), ceiling in zip(ascent.regions.groups(), ceilings, strict=True):
        pricing = kind.within(points, weights, prices, boxes, ceiling, leeway=leeway).run(run, effort - spent, most)
        spent += pricing.spent
        if not pricing.complete:
            return Attempt(None, spent, out_of_work=len(pricing.clusters) <= most)
        covered = min(covered, ceiling - pricing.ceiling)
        distinct = {members.tobytes(): members for members in map(np.sort, pricing.clusters)}
        clusters.append(list(distinct.values()))
    if not covered > 0:
        return Attempt(None, spent)
    groups = np.repeat(np.arange(len(counts)), [len(group) for group in clusters])
    columns = incidence([members for group in clusters for members in group], len(points))
    masses = weights @ columns
    means = columns.T @ (weights[:, None] * points) / masses[:, None]
    spent += rates.LIST_COLUMNS(len(groups), columns.nnz * points.shape[1])
    reduced_costs = np.maximum(ceilings[groups] - profits_of(columns, points, weights, prices), 0) / covered
    tree = partitioning_of(columns, reduced_costs, groups, counts)
    return Attempt(Listing(price_bound(weights, prices, counts, ceilings), covered, masses, means, tree), spent)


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
