"""Prices for very many points in a few dimensions, on a grid that stands for them.

Spreading the points onto a grid raises the best loss by at most the variance that it adds (see `_core.grid`). So a
bound for the grid, less that variance, bounds the points. After one pass, the work does not depend on their number.
"""

import math

import numpy as np

from exactfit._core.grid import Grid, spread
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._solve import rates
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine
from exactfit.kernels import nearest_center

from .. import heuristics
from .._search import Search
from .prices import Prices

METHOD = "column generation on a grid"
_LEAST_POINTS, _MAX_COLUMNS = 100_000, 4
_FIRST_SIDE = 0.25  # times the root of the loss along one axis
_FIRST_NODES, _NODES_PER_CLUSTER = 10_000, 300
_REFINEMENT = 6  # from one grid's number of nodes to the next's
_LEAST_SAVING = 4  # points for each node, below which they are priced themselves


def suits(search: Search) -> bool:
    n, r = search.points.shape
    return (
        isinstance(search.points, np.ndarray) and n >= _LEAST_POINTS and r <= _MAX_COLUMNS and not search.keeps_evidence
    )


class GriddedPrices(Engine):
    """Refines the grid whenever it accounts for a third of the gap, and in the end prices the points themselves."""

    patience, favoured = Prices.patience, True

    def __init__(self, search: Search) -> None:
        self.search, self._most = search, max(_FIRST_NODES, _NODES_PER_CLUSTER * search.k)
        self._grid: Grid | None = None
        self._prices: Prices | None = None
        self._adopted = math.inf  # the search's loss when the grid last took over its clustering

    def step(self, run: Run, effort: float) -> bool:
        search, improvable = self.search, True
        while improvable and effort > 0 and not (run.stopped or search.done):
            if self._prices is None:
                effort -= self._refine(run)
                continue
            prices = self._prices
            if self._grid is None:
                improvable, effort = prices.step(run, effort), 0.0
            else:
                turn = effort if effort < 1 else effort / 2  # so that a grid that has done its part is soon left
                improvable, effort = self._price(prices, self._grid, run, turn), effort - turn
            self.midway, self.needs = prices.midway or prices is not self._prices, prices.needs
        return improvable

    def _refine(self, run: Run) -> float:
        """Returns the effort spent."""
        search, (n, r) = self.search, self.search.points.shape
        side = _FIRST_SIDE * math.sqrt(search.loss / r)
        if self._grid is not None:
            side = self._grid.side / _REFINEMENT ** (1 / r)
            self._most = max(_REFINEMENT * len(self._grid.weights), 3 * self._most // 2)
        self._grid, self._prices, self._adopted = None, Prices(search), math.inf
        if _LEAST_SAVING * self._most > n or not side > 0:
            return 0.0
        run.hold_blas()
        grid = spread(search.points, search.weights, side, self._most, run.stop)
        if grid is not None and len(grid.weights) > search.k:
            inner = Search(grid.points, grid.weights, search.k, 0.7 * search.tol, search.rng, unit=search.unit)
            inner.name = "k-means on a grid"
            self._grid, self._prices = grid, Prices(inner)
        return rates.SPREAD(n, n << r)

    def _price(self, prices: Prices, grid: Grid, run: Run, effort: float) -> bool:
        search, inner = self.search, prices.search
        if search.loss < self._adopted:
            labels = nearest_center(inner.points, search.centers_of(search.labels), n_jobs=1)[0]
            heuristics.polish(inner, run, labels, search.loss)
        before, self._adopted = inner.loss, search.loss
        improvable = prices.step(run, effort)
        if before - inner.loss > 0.02 * (inner.loss - inner.lower_bound) and not run.stopped:
            search.offer(nearest_center(search.points, inner.centers_of(inner.labels), n_jobs=run.threads)[0])
        excess = grid.excess(search.loss)
        search.prove(Bound((inner.bounds[0].value - excess) * (1 - 4 * EPS), METHOD))
        lost = search.loss - (inner.loss - excess)
        if inner.done or not improvable or 2 * lost > inner.loss - inner.lower_bound:
            self._prices = None
        return True
