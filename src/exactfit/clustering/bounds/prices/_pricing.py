"""The price bound, with the greatest profit found by branch and bound.

For any prices p and weights w, call the sum over S of w (p - |x - c|^2) the profit of a cluster S with centre c: its
reduced cost, negated. Every clustering costs sum(w p) less its k clusters' profits, so

    loss >= sum(w p) - the sum over the k centres of the greatest profit of any cluster centred in that centre's region.

The greatest profit is bounded from above over all clusters, never taken from a pool. A search that is cut short counts
with the bounds of the nodes that it left open.
"""

import heapq
import itertools
import math
from typing import Self

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats
from exactfit._solve import rates

from ._boxes import Explorer
from ._pairs import PairExplorer, pair_table

_TASK_WORK = 20_000_000  # some milliseconds: long beside handing a task out, short enough to share thresholds
_BATCH = 16  # tasks between updates of the threshold; fixed, so that the thread count changes nothing
_MAX_STORED = 10_000_000  # indices held by open nodes
_PROBE_WORK = 200_000  # on each sampled node of a forecast: a hundredth of a task, so that it can go deep
DOUBT = 3  # the factor by which a forecast may be too long
_FORECAST_GROWTH = 8  # in the work between forecasts; one may double the work so far, so they must be rare
_BEYOND_HOPE = 30  # a forecast stops at so many times the work that is hopeless, which later steps will not reach
_NODE_ENTRIES = 100  # a node's Python objects take about as much memory as so many indices
_TASK_PASSES = 100  # over the points, the least in a task, which must first read its node's lists

Node = tuple[float, np.ndarray, np.ndarray, Floats]  # see Explorer


def price_bound(weights: Floats, prices: Floats, counts: Floats, ceilings: Floats) -> float:
    """The bound, less its own rounding, given that counts[g] of the clusters earn at most ceilings[g] >= 0."""
    total, profits = float((weights * prices).sum()), float((counts * ceilings).sum())
    return total - profits - EPS * ((len(prices) + 4) * total + (len(counts) + 4) * profits)


def _roots(points: Floats, weights: Floats, prices: Floats, boxes: Floats) -> list[Node]:
    """Means lie within the points' range, so a face beyond it is no limit. Widening lets every box be split."""
    low, high = np.array([(axis.min(), axis.max()) for axis in points.T]).T
    boxes = boxes + [[-1], [1]] * (64 * EPS * np.abs(boxes.clip(low, high)) + 1e-300)
    limits = np.where(np.stack([boxes[:, 0] > low, boxes[:, 1] < high], axis=1), boxes, [[-np.inf], [np.inf]])
    bound = float((weights * prices).sum()) * (1 + EPS * (len(prices) + 4))
    everyone, nobody = np.arange(len(prices), dtype=np.intc), np.empty(0, np.intc)
    return [
        (bound, everyone, nobody, np.vstack([limit.clip(low, high), np.zeros_like(low), limit]))
        for limit in limits
        if (limit[0] <= high).all() and (limit[1] >= low).all()
    ]


def greatest_profit(
    points: Floats, weights: Floats, prices: Floats, profit: float, slack: float, work: float, stop: StopFlag
) -> tuple[float, Floats, float]:
    """A `Pricing` in one piece, for a centre anywhere: its ceiling, its best centre and its work.

    The ceiling is infinite if the work runs out. The centre means nothing unless it earns more than `profit`.
    """
    anywhere = np.full((1, 2, points.shape[1]), [[-np.inf], [np.inf]])
    profit = max(profit, 0.0)
    explorer = Explorer(profit + slack, slack, profit, 0.0, int(min(work / rates.PRICING(1), 1e18)), stop)
    explorer.search(points, weights, prices, _roots(points, weights, prices, anywhere)[0])
    center = explorer.centers[0] if len(explorer.centers) else points[0]
    return math.inf if explorer.open else explorer.threshold, center, rates.PRICING(explorer.work)


def _entries(node: Node) -> int:
    return len(node[1]) + len(node[2]) + _NODE_ENTRIES


class Pricing:
    """One search over all clusters centred in some boxes, under prices that are not negative.

    Without a `leeway` it finds the greatest profit to within `slack`, starting from a profit believed to be reachable.
    Given that no cluster earns more than `profit`, a `leeway` up to `profit` makes it list those that come that close.
    """

    def __init__(
        self, points: Floats, weights: Floats, prices: Floats, profit: float, slack: float, leeway: float
    ) -> None:
        self._problem = points, weights, prices
        self._slack, self._profit = slack, max(profit, 0.0)
        self._threshold = self._lowest = self._profit + slack - leeway
        self._leeway = (self._profit - self._threshold) * (1 + 1e-9) if leeway else 0.0
        self._serial = itertools.count()
        self._task_effort = rates.PRICING(max(_TASK_WORK, _TASK_PASSES * points.size))
        self._forecast, self._next_forecast = 0.0, rates.FORECAST_DELAY(points.size)
        self._frontier: list[tuple[float, int, Node]] = []
        self._stored = 0
        self.centers = [points[:0]]  # of the best cluster and some others, if they earn more than `profit`
        self.clusters: list[np.ndarray] = []
        self.spent = 0.0  # nominal seconds

    @classmethod
    def within(
        cls,
        points: Floats,
        weights: Floats,
        prices: Floats,
        boxes: Floats,
        profit: float,
        *,
        slack: float = 0.0,
        leeway: float = 0.0,
    ) -> Self:
        """A search with one open node for each of these boxes that can hold a mean."""
        pricing = cls(points, weights, prices, profit, slack, leeway)
        pricing.add_nodes(_roots(points, weights, prices, boxes))
        return pricing

    @property
    def ceiling(self) -> float:
        """No cluster earns more than this, apart from those listed."""
        return max(self._threshold, -self._frontier[0][0]) if self._frontier else self._threshold

    @property
    def complete(self) -> bool:
        return self.ceiling == self._threshold

    @property
    def cost(self) -> float:
        """Of the whole search, as far as is known."""
        return self.spent if self.complete else max(self.spent, self._forecast)

    def run(self, run: Run, effort: float, most: int = 0, horizon: float = 0.0) -> Self:
        """Go on until complete, past `most` listed clusters or `effort` more is spent. A later call resumes.

        It stops early if it is forecast to need far more than that effort and the `horizon`.
        """
        limit, hopeless = self.spent + effort, DOUBT * max(effort, horizon)
        while not (self.complete or run.stopped) and self.spent < limit and len(self.clusters) <= most:
            if self.spent > self._next_forecast:
                self._forecast = self.spent + self._sampled_effort(run, min(_BEYOND_HOPE * hopeless, 1e9))
                self._next_forecast = _FORECAST_GROWTH * self.spent
            elif self._forecast - self.spent > hopeless:
                break
            else:
                self._run_batch(run, limit - self.spent)
        return self

    def _run_batch(self, run: Run, effort: float) -> None:
        """Explore the nodes with the highest bounds or, if the open nodes take much memory, the smallest."""
        task_effort = min(self._task_effort, effort)
        size = math.ceil(min(_BATCH, len(self._frontier), effort / task_effort, 1 + self.spent / task_effort / 2))
        if self._stored > _MAX_STORED + 10 * len(self._problem[0]):
            self._frontier.sort(key=lambda entry: len(entry[2][1]))
            nodes, self._frontier = [entry[2] for entry in self._frontier[:size]], self._frontier[size:]
            heapq.heapify(self._frontier)
        else:
            nodes = [heapq.heappop(self._frontier)[2] for _ in range(size)]
        self._stored -= sum(map(_entries, nodes))
        for explorer in self._explore(nodes, int(task_effort / rates.PRICING(1)), run):
            self._threshold = max(self._threshold, explorer.threshold)
            self.centers += [explorer.centers] if len(explorer.centers) else []
            self.clusters += explorer.clusters
            self.add_nodes(explorer.open)

    def add_nodes(self, nodes: list[Node]) -> None:
        for node in nodes:
            heapq.heappush(self._frontier, (-node[0], next(self._serial), node))
            self._stored += _entries(node)

    def _explorer(self, work: int, run: Run) -> Explorer | PairExplorer:
        return Explorer(self._threshold, self._slack, self._profit, self._leeway, work, run.stop)

    def _explore(self, nodes: list[Node], work: int, run: Run) -> list[Explorer | PairExplorer]:
        def explore(node: Node) -> Explorer | PairExplorer:
            explorer = self._explorer(work, run)
            explorer.search(*self._problem, node)
            return explorer

        explorers = run.map(explore, nodes)
        self.spent += rates.PRICING(sum(explorer.work for explorer in explorers))
        return explorers

    def _sampled_effort(self, run: Run, enough: float) -> float:
        """Estimate the effort left by following a random few of the open nodes, each standing for `scale` of them.

        Priority sampling, which favours nodes with high bounds since their subtrees are the largest, keeps it unbiased.
        """
        rng, nodes = np.random.default_rng(0), [entry[2] for entry in self._frontier]
        total, scales, tiny = 0.0, np.ones(len(nodes)), 1e-12 * self.ceiling
        limit = 2 * self.spent  # a forecast that is cut short errs on the low side
        while nodes and total < enough and self.spent < limit and not run.stopped:
            importance = scales * (np.maximum([node[0] - self._threshold for node in nodes], tiny) / tiny) ** 2
            priority = importance / (1 - rng.random(len(nodes)))
            picks, rest = np.split(np.argsort(-priority), [2 * _BATCH])
            scales = scales[picks] * np.maximum(priority[rest].max(initial=0.0) / importance[picks], 1)
            explorers = self._explore([nodes[j] for j in picks], _PROBE_WORK, run.part(serial=True))
            total += rates.PRICING((scales * [one.work - one.setup_work for one in explorers]).sum())
            nodes = [node for explorer in explorers for node in explorer.open]
            scales = np.repeat(scales, [len(explorer.open) for explorer in explorers])
        return total


class PairPricing(Pricing):
    """The same with the centre anywhere, by a search over members. It holds an n-by-n table from its first run on."""

    _pairs: Floats | None = None

    def _run_batch(self, run: Run, effort: float) -> None:
        if self._pairs is not None:
            super()._run_batch(run, effort)
            return
        points = self._problem[0]
        pairs = pair_table(*self._problem, run.stop)
        self._pairs = None if run.stopped else pairs
        self.spent += rates.PRICING(len(points) * (points.size + 10 * len(points)) / 2)
        self._next_forecast += self.spent

    def _explorer(self, work: int, run: Run) -> PairExplorer:
        assert self._pairs is not None
        return PairExplorer(self._pairs, self._lowest, self._slack, self._leeway, work, run.stop)
