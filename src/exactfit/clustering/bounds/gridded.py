"""Prices for very many points in a few dimensions, on a grid that stands for them.

Spreading the points onto a grid raises the best loss by at most the variance that it adds (see `_core.grid`). So a
bound for the grid, less that variance, bounds the points. After one pass, the work does not depend on their number.
"""

import math

from exactfit._core.grid import Grid, spread
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._solve import rates
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound
from exactfit.kernels import nearest_center

from .. import heuristics
from .._search import KMeansSearch
from .prices import Prices

METHOD = "column generation on a grid"
_LEAST_POINTS = 100_000  # fewer are priced themselves about as quickly
_MAX_COLUMNS = 4  # each point is shared among 2 ** columns corners
_FIRST_SIDE = 0.25  # times the root of the loss along one axis
_FIRST_NODES, _NODES_PER_CLUSTER = 10_000, 300  # few enough to price quickly, yet many to a cluster
_REFINEMENT = 6  # from one grid's number of nodes to the next's
_LEAST_SAVING = 4  # points for each node, below which they are priced themselves


class GriddedPrices(Engine):
    """Refines the grid whenever it accounts for a third of the gap, until it would save little."""

    name = METHOD
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._most = max(_FIRST_NODES, _NODES_PER_CLUSTER * search.k)  # nodes in the next grid
        self._grid: Grid | None = None
        self._prices: Prices | None = None  # on the grid, until that has done its part
        self._adopted = math.inf  # the search's loss when the grid last took over its clustering

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        n, r = search.points.shape
        return search.dense and n >= _LEAST_POINTS and r <= _MAX_COLUMNS and not search.keeps_evidence

    def forecast(self) -> float:
        n, r = self.search.points.shape
        if self._prices is not None:
            return self._prices.forecast()
        return rates.SPREAD(n, n << r) if _LEAST_SAVING * self._most <= n else math.inf

    def step(self, run: Run, work: float) -> float:
        spent = 0.0
        while spent < 0.9 * work and self.forecast() <= work - spent and not (run.stopped or self.search.done):
            if self._prices is None:
                spent += self._refine(run)
                continue
            left = work - spent
            turn = left if left < 1 else max(left / 2, self.forecast())  # so that a grid is left once it has done
            spent += self._price(run, turn)
        return spent

    def _refine(self, run: Run) -> float:
        """Spread the points onto the next grid, and return the work of that."""
        search = self.search
        n, r = search.points.shape
        if self._grid is None:
            side = _FIRST_SIDE * math.sqrt(search.loss / r)
        else:
            side = self._grid.side / _REFINEMENT ** (1 / r)
        run.hold_blas()
        grid = spread(search.points, search.weights, side, self._most, run.stop) if side > 0 else None
        if grid is None or len(grid.weights) <= search.k:
            self._most = n  # which ends the refinement
        else:
            inner = KMeansSearch(grid.points, grid.weights, search.k, 0.7 * search.tol, search.rng, unit=search.unit)
            inner.name = "k-means on a grid"
            self._grid = grid
            self._prices = Prices(inner)
            self._adopted = math.inf
            self._most = max(_REFINEMENT * len(grid.weights), 3 * self._most // 2)
        return rates.SPREAD(n, n << r)

    def _price(self, run: Run, work: float) -> float:
        search, prices, grid = self.search, self._prices, self._grid
        assert prices is not None
        assert grid is not None
        inner = prices.search
        n, entries = len(search.weights), search.points.size
        spent = 0.0
        if search.loss < self._adopted:
            labels = nearest_center(inner.points, search.centers_of(search.labels), n_jobs=1)[0]
            spent += heuristics.polish(inner, run, labels, search.loss) + rates.MEANS(n, entries, 0)
        self._adopted = search.loss
        before = inner.loss
        spent += prices.step(run, work)
        if before - inner.loss > 0.02 * (inner.loss - inner.lower_bound) and not run.stopped:
            search.offer(nearest_center(search.points, inner.centers_of(inner.labels), n_jobs=run.threads)[0])
            spent += rates.ASSIGN(n, entries, entries * search.k) + 2 * rates.MEANS(n, entries, 0)
        excess = grid.excess(search.loss)
        search.prove(Bound((inner.bounds[0].value - excess) * (1 - 4 * EPS), METHOD))
        lost = search.loss - (inner.loss - excess)
        if inner.done or prices.forecast() == math.inf or 2 * lost > inner.loss - inner.lower_bound:
            self._prices = None
        return spent
