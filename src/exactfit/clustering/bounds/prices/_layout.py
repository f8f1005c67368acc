"""The search's points as the price engine wants them: on principal axes, in tree order, and summarised by cells.

Neither projecting onto orthonormal axes nor leaving out points raises a clustering's loss, so a bound on what is left
bounds the search.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exactfit._core import moments
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ..._search import KMeansSearch
from ._tree import sort_into_tree

_MOST_FOR_BOXES = 13  # boxes take time exponential in the number of effective axes
_LEAST_FOR_PAIRS = 4  # with fewer effective axes, boxes are quick and need no rival
_AXIS_GROWTH, _MEMBER_GROWTH = 1.9, 1.3  # of the time, with each effective axis and each point in a cluster
_MAX_BOX_AXES = 32  # kept for boxes: minor axes cost time at every node, and add little to the bound
MAX_COLUMNS = 1024  # the decomposition that finds the axes cannot be interrupted
_MAX_PAIR_POINTS = 2048  # the table of pairs then takes 34 MB
_MAX_PAIR_CLUSTER = 14  # points in an average cluster; pairs take time exponential in that
_MAX_PAIR_ASCENT = 100_000_000  # entries of the points times k, which is about the work of one round
_NEGLIGIBLE_WEIGHT = 1e-60  # lighter points are left out, so that no product of weights underflows
_SAMPLE_ENTRIES = 1 << 19  # of the rows from which the axes are estimated
_EFFECTIVE_SCATTER = 0.9  # a data set's effective axes hold this share of the scatter within its clusters
_DROPPED = 0.05  # the share of the tolerance that leaving out axes may use up, since each axis slows the pricing


class Strategy(NamedTuple):
    axes: Floats  # as columns
    boxes: bool  # whether pricing by boxes may finish, which listing and branching need
    pairs: bool  # whether pricing by pairs may finish
    work: float = 0.0  # about the least in which the first bound can come


def layout_work(search: KMeansSearch) -> float:
    """The work of `strategy_for` and of laying the points out."""
    n, r = search.points.shape
    sample = n if n <= _MAX_PAIR_POINTS else min(n, 2 * _SAMPLE_ENTRIES // r)
    return rates.LAYOUT(n, n * r, r * r * (sample + 2 * r))


def strategy_for(search: KMeansSearch) -> Strategy | None:
    """The principal axes worth keeping and the ways to price; or None if no pricing can finish and beat the bound."""
    n, r = search.points.shape
    rows = slice(None, None, max(n * r // _SAMPLE_ENTRIES, 1) if n > _MAX_PAIR_POINTS else 1)
    points, roots = search.points[rows], np.sqrt(search.weights[rows] / search.weights[rows].sum())[:, None]
    residuals = roots * (points - search.centers_of(search.labels)[search.labels[rows]])
    within = residuals.T @ residuals
    held = np.linalg.eigvalsh(within)[::-1].cumsum()
    effective = 1 + int(np.count_nonzero(held < _EFFECTIVE_SCATTER * within.trace()))
    boxes = effective <= _MOST_FOR_BOXES
    pairs = (
        effective >= _LEAST_FOR_PAIRS
        and n <= min(_MAX_PAIR_POINTS, _MAX_PAIR_CLUSTER * search.k)
        and n * r * search.k <= _MAX_PAIR_ASCENT
    )
    if not (boxes or pairs):
        return None
    axes = np.linalg.eigh((roots * points).T @ (roots * points))[1][:, ::-1]
    tails = np.append(((roots * points @ axes) ** 2).sum(axis=0)[::-1].cumsum()[::-1], 0)
    kept = min(max(int(np.argmax(tails <= _DROPPED * search.tol * search.loss)), 1), r if pairs else _MAX_BOX_AXES)
    if tails[kept] > 0.5 * (search.loss - search.lower_bound):  # the axes left out would keep half of the gap open
        return None
    boxes = boxes and kept <= _MAX_BOX_AXES
    work = _first_bound_work(n, search.k, effective if boxes else math.inf, pairs)
    return Strategy(np.ascontiguousarray(axes[:, :kept]), boxes, pairs, work)


def _first_bound_work(n: int, k: int, axes: float, pairs: bool) -> float:
    """About half of what real data took, on 60 to 1,500 rows. On far more, the ascent works on summaries."""
    by_boxes = rates.FIRST_BOUND(min(n, 20_000) ** 0.7) * _AXIS_GROWTH ** max(axes - 2, 1)
    by_pairs = rates.FIRST_BOUND(n / 4) * _MEMBER_GROWTH ** (n / k) if pairs else math.inf
    return float(min(by_boxes, by_pairs))


@dataclass
class Summary:
    """The means of consecutive cells of the layout's points."""

    points: Floats
    weights: Floats
    starts: Indices
    scatters: Floats  # each cell's mean squared distance from its mean

    @property
    def lost(self) -> float:
        """The loss within the cells."""
        return float((self.weights * self.scatters).sum())


@dataclass
class Layout:
    strategy: Strategy
    order: Indices  # of the search's points that count, along the tree
    points: Floats  # in that order, on the strategy's axes
    weights: Floats
    cuts: Floats  # how well each place in the order divides the points, by which summaries choose their cells
    stretch: float  # how far the axes are from orthonormal
    blur: float  # how far rounding moved the points, in root mean square
    _summaries: dict[int, Summary] = field(default_factory=dict)

    def original_bound(self, bound: float) -> float:
        """The bound on the search's points that follows from this one."""
        return max(math.sqrt(max(bound, 0.0)) - self.blur, 0.0) ** 2 * (1 - self.stretch - 8 * EPS)

    def needed_for(self, bound: float) -> float:
        """The inverse of `original_bound`, rounded up."""
        return (math.sqrt(bound / (1 - self.stretch - 32 * EPS)) + self.blur) ** 2

    def loss_of(self, search: KMeansSearch) -> float:
        """The loss of the search's clustering on these axes."""
        labels = search.labels[self.order]
        centers = moments.means(self.points, self.weights, labels, search.k)[1]
        return moments.cost(self.points, self.weights, labels, centers)

    def summary(self, size: int) -> Summary:
        """So many cells, or every point as its own if that is not many more."""
        if size not in self._summaries:
            self._summaries[size] = self._summarised(size)
        return self._summaries[size]

    def _summarised(self, size: int) -> Summary:
        n = len(self.weights)
        if 2 * size > n:
            return Summary(self.points, self.weights, np.arange(n), np.zeros(n))
        starts = np.union1d(np.argpartition(self.cuts, -size)[-size:], [0])
        cells = np.repeat(np.arange(len(starts)), np.diff(starts, append=n))
        weights, means = moments.means(self.points, self.weights, cells, len(starts))
        scatters = np.add.reduceat(self.weights * moments.distances(self.points, means, cells), starts) / weights
        return Summary(means, weights, starts, scatters)


def lay_out(search: KMeansSearch, strategy: Strategy, run: Run) -> Layout:
    """If the run stops, the order is unfinished, and the layout should be dropped."""
    k, axes = search.k, strategy.axes
    clusters = np.arange(k)  # are put in tree order themselves, and then their points within each
    sort_into_tree(search.centers_of(search.labels) @ axes, np.ones(k), clusters, np.array([0, k]), run.stop)
    ranks = np.argsort(clusters).astype(np.min_scalar_type(k))[search.labels]
    order = np.argsort(ranks, kind="stable")
    order = order[(search.weights > _NEGLIGIBLE_WEIGHT)[order]]
    points = (search.points @ axes).take(order, axis=0)
    weights = search.weights[order]
    edges = np.append(0, np.bincount(ranks[order]).cumsum())
    cuts = sort_into_tree(points, weights, order, edges, run.stop)

    r, kept = axes.shape
    stretch = float(np.linalg.norm(axes.T @ axes - np.eye(kept))) + EPS * (r + 2) * kept
    blur = EPS * r * math.sqrt(kept * np.einsum("i,ij,ij->", search.weights, search.points, search.points))
    return Layout(strategy, order, points, weights, cuts, stretch, blur)
