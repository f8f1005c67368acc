"""The neighbour bound, for large k: a point must share its cluster with others, at best with its nearest ones.

A cluster of mass M costs the sum of w_i w_j D_ij / 2M over its pairs, and the shares w_i / M of all points sum to at
most k. So for any v >= 0

    cost >= sum_i w_i t_i - v k,    where t_i is the least of (v + sum of w_j D_ij / 2 over S) / (mass of S)

over all sets S. The best S holds the points with D_ij / 2 below t_i, so t_i is the level to which a volume v of water
fills them. The bound is concave in v. It is applied to random blocks as large as the effort allows, and their optima
add up to at most the whole's.
"""

import functools
import math
from typing import Any

from exactfit._core import moments
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.blocks import Blocks, bound_each, total
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .._search import KMeansSearch
from ._gram import product_effort, products
from ._loops import water_levels

_ENOUGH_PER_CLUSTER = 200  # larger blocks would add at most half a per cent
_MIN_ROWS, _MAX_ROWS = 256, 1 << 15  # in a block: fewer cost mostly overhead, and time is quadratic in more
_MANY_CLUSTERS = 100  # in a few columns the bound is weak, and serves only where any better one is slow to come
_PILOT_ROWS = 96  # enough to tell the bound to a few per cent
_BISECTIONS = 10  # of the range of v, whose logarithm they fix to about 1%
_CHUNK_ENTRIES = 1 << 21  # distances held at a time, which bounds each thread's memory


class Neighbours(Engine):
    """Pilot rows set v, and show whether the rest are worth the work."""

    name = "neighbours"
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._largest = min(max(_ENOUGH_PER_CLUSTER * search.k, _MIN_ROWS), _MAX_ROWS, len(search.weights))
        self._count: float = math.inf  # of the last blocks
        self._reach = math.inf  # the share of the loss that the largest blocks should prove, once a pilot has shown it

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return not search.few_columns or search.k >= _MANY_CLUSTERS

    @functools.cached_property
    def _pair_work(self) -> float:
        return product_effort(self.search.points) + rates.NEIGHBOUR_PAIR(1 / self.search.k)

    def _pilot_work(self, size: int) -> float:
        search = self.search
        pairs = _PILOT_ROWS * size * (self._pair_work + _BISECTIONS * rates.NEIGHBOUR_PAIR(1 / self.search.k))
        return pairs + rates.MEANS(len(search.weights), search.points.size, search.k * search.points.shape[1])

    def _work(self, count: int) -> float:
        n = len(self.search.weights)
        return n * (n // count) * self._pair_work + self._pilot_work(n // count)

    def _next_count(self) -> int:
        """The most blocks that are worth trying."""
        n = len(self.search.weights)
        size = max(2 * self.search.k, _MIN_ROWS, 1.5 * n / self._count)
        return max(int(n / size), math.ceil(n / self._largest))

    def forecast(self) -> float:
        search = self.search
        if self._reach == math.inf:
            return self._pilot_work(self._largest) + self._work(self._next_count())
        if self._reach * search.loss < search.lower_bound or self._next_count() >= self._count:
            return math.inf
        return self._work(self._next_count())

    def step(self, run: Run, work: float) -> float:
        search = self.search
        n, k = len(search.weights), search.k
        run.hold_blas()
        order = search.rng.permutation(n)
        spent = 0.0
        if self._reach == math.inf:
            self._reach = _pilot(search, order[: self._largest])[1]
            spent += self._pilot_work(self._largest)
            if self._reach * search.loss < search.lower_bound:
                return spent
        affordable = math.ceil(n * n * self._pair_work / max(work - spent, EPS))
        count = min(max(affordable, math.ceil(n / self._largest)), self._next_count())
        self._count = count
        size = n // count
        volume, share = _pilot(search, order[:size])
        if share * search.loss < search.lower_bound:
            return spent + self._pilot_work(size)

        def block_bound(rows: Indices, inner: Run) -> float:
            weights = search.weights[rows]
            return 0.0 if run.stopped else bound(search.points[rows], weights, k, volume * weights.sum(), inner)

        blocks = Blocks(order, count)
        large = size * size > 8 * _CHUNK_ENTRIES  # then the threads share each block
        bounds = [block_bound(rows, run) for rows in blocks] if large else bound_each(block_bound, blocks, count, run)
        search.prove(Bound(total(bounds), self.name))
        return spent + self._work(count)


def bound(points: Any, weights: Floats, k: int, volume: float, run: Run) -> float:
    """A lower bound on the least weighted sum of squares, for any positive volume."""
    n, r = points.shape
    rounding = 8 * (n + r + 8) * EPS
    halves = moments.squared_norms(points) / 2 * (1 - rounding)  # rounding moves D_ij by a share of |x_i|^2 + |x_j|^2

    def level_sum(rows: slice) -> float:
        if run.stopped:
            return 0.0
        levels = water_levels(products(points[rows], points), halves, weights, volume)[0] + halves[rows]
        return float(weights[rows] @ levels)

    levels = math.fsum(run.map(level_sum, chunks(n, max(_CHUNK_ENTRIES // n, 32))))
    return max(levels - volume * k - rounding * (levels + volume * k + float(weights @ halves)), 0.0)


def _pilot(search: KMeansSearch, block: Indices) -> tuple[float, float]:
    """From a block's first rows: the best v for each unit of its mass, and the bound as a share of the loss.

    At the best v, the rows' shares w_i / (mass of S) add up to k.
    """
    points, weights = search.points[block], search.weights[block] / search.weights[block].sum()
    pilot, halves = products(points[:_PILOT_ROWS], points), moments.squared_norms(points) / 2
    shares = weights[: len(pilot)] / weights[: len(pilot)].sum()
    low, high = 1e-4 * search.loss / search.k, 1e2 * search.loss / search.k
    for _ in range(_BISECTIONS):
        volume = math.sqrt(low) * math.sqrt(high)
        levels, masses = water_levels(pilot, halves, weights, volume)
        low, high = (volume, high) if shares @ (1 / masses) > search.k else (low, volume)
    estimate = shares @ (levels + halves[: len(pilot)] - volume / masses)
    cost = shares @ moments.distances(
        points[: len(pilot)], search.centers_of(search.labels), search.labels[block[: len(pilot)]]
    )
    return volume, float(estimate / cost) if cost > 0 else 1.0
