"""The neighbour bound, for large k: a point must share its cluster with others, at best with its nearest ones.

A cluster of mass M costs the sum of w_i w_j D_ij / 2M over its pairs, and the shares w_i / M of all points sum to at
most k. So for any v >= 0

    cost >= sum_i w_i t_i - v k,    where t_i is the least of (v + sum of w_j D_ij / 2 over S) / (mass of S)

over all sets S. The best S holds the points with D_ij / 2 below t_i, so t_i is the level to which a volume v of water
fills them. The bound is concave in v. It is applied to random blocks as large as the effort allows, and their optima
add up to at most the whole's.
"""

import math
from typing import Any

from exactfit._core import moments
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.blocks import Blocks, bound_each, total
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine

from .._search import Search
from ._gram import product_effort, products
from ._loops import water_levels

_ENOUGH_PER_CLUSTER = 200  # larger blocks would add at most half a per cent
_MIN_ROWS, _MAX_ROWS = 256, 1 << 15
_PILOT_ROWS = 96
_CHUNK_ENTRIES = 1 << 21


class Neighbours(Engine):
    """Pilot rows set v, and show whether the rest are worth the work."""

    def __init__(self, search: Search) -> None:
        self.search, self._size = search, 0  # of the last blocks

    def step(self, run: Run, effort: float) -> bool:
        search = self.search
        n, k = len(search.weights), search.k
        largest = min(max(_ENOUGH_PER_CLUSTER * k, _MIN_ROWS), _MAX_ROWS, n)
        entries = min(effort, 0.6 * run.remaining * run.threads) / (
            product_effort(search.points) + rates.NEIGHBOUR_PAIR()
        )
        count = math.ceil(n / max(min(entries / n, largest), 1))
        size, more = n // count, count > math.ceil(n / largest)
        if size < min(max(2 * k, _MIN_ROWS, 1.3 * self._size), largest) and more:
            return True
        self._size = size
        run.hold_blas()
        order = search.rng.permutation(n)
        volume, share = _pilot(search, order[:size])
        if share * search.loss < search.lower_bound:
            return more and _pilot(search, order[:largest])[1] * search.loss > search.lower_bound

        def block_bound(rows: Indices, inner: Run) -> float:
            weights = search.weights[rows]
            return 0.0 if run.stopped else bound(search.points[rows], weights, k, volume * weights.sum(), inner)

        blocks = Blocks(order, count)
        large = size * size > 8 * _CHUNK_ENTRIES  # then the threads share each block
        bounds = [block_bound(rows, run) for rows in blocks] if large else bound_each(block_bound, blocks, count, run)
        search.prove(Bound(total(bounds), "neighbours"))
        return more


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


def _pilot(search: Search, block: Indices) -> tuple[float, float]:
    """From a block's first rows: the best v for each unit of its mass, and the bound as a share of the loss.

    At the best v, the rows' shares w_i / (mass of S) add up to k.
    """
    points, weights = search.points[block], search.weights[block] / search.weights[block].sum()
    pilot, halves = products(points[:_PILOT_ROWS], points), moments.squared_norms(points) / 2
    shares = weights[: len(pilot)] / weights[: len(pilot)].sum()
    low, high = 1e-4 * search.loss / search.k, 1e2 * search.loss / search.k
    for _ in range(10):
        volume = math.sqrt(low) * math.sqrt(high)
        levels, masses = water_levels(pilot, halves, weights, volume)
        low, high = (volume, high) if shares @ (1 / masses) > search.k else (low, volume)
    estimate = shares @ (levels + halves[: len(pilot)] - volume / masses)
    cost = shares @ moments.distances(
        points[: len(pilot)], search.centers_of(search.labels), search.labels[block[: len(pilot)]]
    )
    return volume, float(estimate / cost) if cost > 0 else 1.0
