"""The one place that chooses among the k-means engines."""

import math

import numpy as np

from .._core.results import Status
from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Indices
from .._solve import rates
from .._solve.ledger import Bound
from .._solve.turns import Engine, run_once, take_turns
from ._search import Search
from .bounds import gridded
from .bounds.blocks import SemidefiniteBlocks
from .bounds.neighbours import Neighbours
from .bounds.prices import Prices
from .bounds.sampling import SampledBlocks
from .bounds.separation import Separation
from .bounds.spectral import Spectral
from .exact.engine import ExactSearch, suits
from .heuristics import Breeding

DEFAULT_EFFORT = 12.0


def solve(
    search: Search,
    run: Run,
    effort: float | None,
    *,
    prove: bool = True,
    start: Indices | None = None,
    delta: float | None = None,
) -> None:
    """Leave a clustering in `search`, however little time there is, and the best bound that `effort` buys."""
    n, r = search.points.shape
    if effort is None or math.isinf(effort):
        effort = run.effort(DEFAULT_EFFORT)
    first_effort = effort / 3 if prove else effort
    if search.k == 1:
        _solve_one_cluster(search)
        return
    dense = isinstance(search.points, np.ndarray)
    if dense and r == 1:
        ExactSearch(search).step(run, math.inf)
        return
    breeding, checks = Breeding(search), [Spectral(search), Separation(search)] if prove else []
    if start is not None and search.offer(start):
        run_once(search, run.part(0.5), min(effort / 3, 5.0), checks)
    if not search.done:
        breeding.start(run.part(0.5 if prove else 1.0), first_effort, settle=prove or run.timed)
    run_once(search, run, min(effort / 3, 5.0), checks)
    if (prove or run.timed) and not search.done:
        turn = min(max(0.05, rates.FIRST_TURN(n)), 3.0, run.remaining / 3 + 1e-3)
        provers = _provers(search, effort, dense and suits(n, r), delta) if prove else []
        take_turns(search, run, effort, turn, provers, searcher=breeding, checks=checks)
    if run.timed and run.stopped:
        search.limit = Status.TIME_LIMIT


def _provers(search: Search, effort: float, small: bool, delta: float | None) -> list[Engine]:
    prices = gridded.GriddedPrices(search) if gridded.suits(search) else Prices(search)
    blocks = SemidefiniteBlocks(search, effort, prices)
    engines = [blocks if delta is None else SampledBlocks(blocks, delta, effort), Neighbours(search)]
    for engine in engines:
        engine.share = 0.1 if search.points.shape[1] <= 3 else 0.5
    return [prices, *engines, *([ExactSearch(search)] if small else [])]


def _solve_one_cluster(search: Search) -> None:
    n, r = search.points.shape
    search.offer(np.zeros(n, np.intp))
    mean_error = 2 * EPS * (n + 2) * math.sqrt(search.loss + float((search.centers_of(search.labels) ** 2).sum()))
    search.prove(Bound(search.loss * (1 - 4 * (n + r + 8) * EPS) - mean_error**2, "variance"))
