"""The k-means engines, and the order of one search: a first fit, and then the scheduler."""

import math

import numpy as np

from .._core.results import Status
from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Indices
from .._solve.engine import Registry
from .._solve.ledger import Bound
from .._solve.scheduler import schedule
from ._search import KMeansSearch
from .bounds.blocks import SemidefiniteBlocks
from .bounds.branching import BranchAndCut
from .bounds.gridded import GriddedPrices
from .bounds.neighbours import Neighbours
from .bounds.prices import Prices
from .bounds.sampling import SampledBlocks
from .bounds.separation import Separation
from .bounds.spectral import Spectral
from .exact.engine import ExactSearch
from .heuristics import Breeding, first_fit

DEFAULT_EFFORT = 16.0  # nominal seconds: about as long as one waits at a prompt
_FIRST_FIT = 1 / 3  # the share of the budget that the first fit may have if a proof is to follow

ENGINES = Registry(
    Spectral,
    Separation,
    GriddedPrices,
    Prices,
    ExactSearch,
    BranchAndCut,
    SemidefiniteBlocks,
    SampledBlocks,
    Neighbours,
    Breeding,
)


def budget_of(effort: float | None, run: Run) -> float:
    """None or infinity means the run's own budget."""
    return run.effort(DEFAULT_EFFORT) if effort is None or math.isinf(effort) else effort


def solve(
    search: KMeansSearch,
    run: Run,
    effort: float | None,
    *,
    prove: bool = True,
    start: Indices | None = None,
    delta: float | None = None,
) -> float:
    """Leave a clustering in `search`, however little time there is, and the best bound that `effort` buys.

    Returns the work spent.
    """
    budget = budget_of(effort, run)
    search.delta = delta
    if search.k == 1:
        _solve_one_cluster(search)
        return 0.0
    if search.dense and search.points.shape[1] == 1:
        spent = ExactSearch(search).step(run, math.inf)  # dynamic programming, which costs about as much as sorting
    else:
        if start is not None:
            search.offer(start)
        spent = _fit_and_prove(search, run, budget) if prove else _fit(search, run, budget)
    if run.timed and run.stopped:
        search.limit = Status.TIME_LIMIT
    return spent


def _fit(search: KMeansSearch, run: Run, budget: float) -> float:
    """Only a time limit asks for more than the first fit."""
    spent = first_fit(search, run, budget, settle=run.timed)
    if run.timed:
        spent += schedule(search, [Breeding(search)], budget - spent, run)
    return spent


def _fit_and_prove(search: KMeansSearch, run: Run, budget: float) -> float:
    engines = ENGINES.engines_for(search)
    spent = 0.0
    if search.loss < math.inf:  # a clustering that came with the search may need no more than a check
        checks = [engine for engine in engines if isinstance(engine, Spectral | Separation)]
        spent += schedule(search, checks, _FIRST_FIT * budget, run.part(0.5))
    if not search.done:
        spent += first_fit(search, run.part(0.5), _FIRST_FIT * budget)
    return spent + schedule(search, engines, budget - spent, run)


def _solve_one_cluster(search: KMeansSearch) -> None:
    n, r = search.points.shape
    search.offer(np.zeros(n, np.intp))
    mean_error = 2 * EPS * (n + 2) * math.sqrt(search.loss + float((search.centers_of(search.labels) ** 2).sum()))
    search.prove(Bound(search.loss * (1 - 4 * (n + r + 8) * EPS) - mean_error**2, "variance"))
