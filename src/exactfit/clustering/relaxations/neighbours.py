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

import numpy as np

from ..._core.parallel import chunks
from ..._core.results import EPS
from ..._core.run import Run
from ..._core.types import Floats
from .._search import Search
from ._gram import product_effort, products, squared_norms
from ._loops import water_levels

_ENOUGH_PER_CLUSTER = 200  # larger blocks would add at most half a per cent
_PILOT_ROWS = 128
_CHUNK_ENTRIES = 1 << 21
_MAX_ROWS = 1 << 16


def tighten(search: Search, run: Run, effort: float) -> bool:
    """Returns whether larger blocks could help. The first block shows whether the others are worth their work."""
    n, k = len(search.weights), search.k
    largest = min(_ENOUGH_PER_CLUSTER * k, _MAX_ROWS, n)
    size = min(effort, 0.7 * run.remaining) / n / (product_effort(search.points) + 2e-9)
    count = math.ceil(n / max(min(size, largest), 1))
    if n // count <= max(2 * k, search.memory.get("neighbours", 0)) and count > 1:
        return size < largest
    search.memory["neighbours"] = n // count
    run.hold_blas()
    order, total = search.rng.permutation(n), 0.0
    for first in range(count):
        rows = order[first::count]
        rival = search.lower_bound * search.weights[rows].sum()
        total += bound(search.points[rows], search.weights[rows], k, run, rival if first == 0 else 0.0)
        if first == 0 and total < 0.95 * rival:
            return size < largest and n // count < 20 * k
        if run.stopped:
            break
    search.prove(total)
    return size < largest


def bound(points: Any, weights: Floats, k: int, run: Run, rival: float = 0.0) -> float:
    """A lower bound on the least weighted sum of squares of shuffled points, or 0 if it is clearly below `rival`."""
    n, r = points.shape
    halves = squared_norms(points) / 2
    pilot = products(points[:_PILOT_ROWS], points)
    volume, estimate = _best_volume(pilot, halves, weights, k)
    if estimate < 0.85 * rival:
        return 0.0
    parts = chunks(n, max(_CHUNK_ENTRIES // n, 32))
    total = math.fsum(run.map(functools.partial(_level_sum, points, halves, weights, volume, run), parts))
    return max(total - volume * k - 8 * (n + r + 8) * EPS * (total + volume * k + float(weights @ halves)), 0.0)


def _level_sum(points: Any, halves: Floats, weights: Floats, volume: float, run: Run, rows: slice) -> float:
    """The sum of w_i t_i over some rows. Rounding moves D_ij by a share of |x_i|^2 + |x_j|^2, which is taken off."""
    if run.stopped:
        return 0.0
    shrunk = halves * (1 - 8 * (sum(points.shape) + 8) * EPS)
    levels = water_levels(products(points[rows], points), shrunk, weights, volume)[0] + shrunk[rows]
    return float(weights[rows] @ levels)


def _best_volume(pilot: Floats, halves: Floats, weights: Floats, k: int) -> tuple[float, float]:
    """The v at which the first rows' clusters would number k, and the bound that those rows suggest."""
    shares = weights[: len(pilot)] * weights.sum() / weights[: len(pilot)].sum()
    high = max(2 * float(weights @ halves) / k, np.finfo(float).tiny)
    low = 1e-9 * high
    for _ in range(11):
        volume = math.sqrt(low) * math.sqrt(high)
        levels, masses = water_levels(pilot, halves, weights, volume)
        low, high = (volume, high) if shares @ (1 / masses) > k else (low, volume)
    return volume, float(shares @ (levels + halves[: len(pilot)])) - volume * k
