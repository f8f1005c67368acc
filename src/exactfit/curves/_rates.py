"""What the work of the curves' engines costs, as `_solve.rates` describes."""

from typing import Any

import numpy as np

from .._solve.rates import Rate

PROJECT = Rate("curves", 50_000, distance=0.4, product=0.03)
REROUTE = Rate("curves", 100_000, pair=5, pair_entry=0.4, kick=2000)
RELAX = Rate("curves", 200_000, row=60)  # remeshing, besides what the chain counts
SPARSE_SUMS = Rate("curves", entry=30)
SPARSE_VERTEX = Rate("curves", row=15, entry=1, column=30)  # in one pass over the rows
SEEDING = Rate("curves", 500_000)  # besides what the local search counts
RESIDUALS = Rate("curves", 300_000, row=100, entry=10)
AXES = Rate("curves", 1e6, entry=20, column=5000)
NEIGHBOURS = Rate("curves", 500_000, row=2000)
STRANDS = Rate("curves", 1e6, row=30_000)
COVARIANCE = Rate("curves", 100_000, entry=4, multiply_add=0.03, cube=0.08)
COVERING = Rate("curves", 2e7, row=2000, entry=20, product=1, center_entry=600)  # the least for a k-means bound
BLOCK_SPAN = Rate("curves", 150_000, entry=10)
SPARSE_BLOCK_SPAN = Rate("curves", 650_000, entry=10, cube=0.2)
SORT = Rate("curves", row=100)
DISTANCES = Rate("curves", 40_000, pair=4, pair_entry=0.2)
SPANNING_TREE = Rate("curves", pair=2, row=20)
CURVE_VIEW = Rate("curves", 5e6, row=500, entry=2)
FIRST_CURVE_PRICING = Rate("curves", 5e6, row=15_000)
PLANE_WARM_UP = Rate("curves", 1e8, row=300_000)  # the rounds that a view takes before its bound says much
SPACE_WARM_UP = Rate("curves", 1e8, row=1_100_000)
CURVE_PRICING = Rate("curves", operation=2)
PROFILE_STEP = Rate("curves", 60_000, nonzero=1, height=1.5, place=15)
CHAIN = Rate("chains", operation=1)
ORDER_SEARCH = Rate("chains", 120_000)
SMALL_CURVE = Rate("chains", 5000, entry=50, node=2000)
FINISH_CURVE = Rate("passes", entry=20)


def projecting(points: Any, vertices: int) -> float:
    """The cost of one pass that projects dense or CSR points onto a curve."""
    size, width = points.shape
    if isinstance(points, np.ndarray):
        return PROJECT(vertices * size, vertices * points.size)
    return vertices * SPARSE_VERTEX(size, points.size, width)
