"""The k-means engines, and the order of one search: a first fit, and then the scheduler."""

import math

import numpy as np

from .._core.results import Status
from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Indices
from .._solve.engine import Engine, Registry
from .._solve.ledger import Bound
from .._solve.scheduler import schedule
from ._search import KMeansSearch
from .bounds.blocks import SemidefiniteBlocks
from .bounds.branching import MAX_LIMITED_ROWS, BranchAndCut
from .bounds.gridded import GriddedPrices
from .bounds.neighbours import Neighbours
from .bounds.prices import Prices
from .bounds.sampling import SampledBlocks
from .bounds.separation import Separation
from .bounds.spectral import Spectral
from .exact.engine import ExactSearch
from .heuristics import Breeding, first_fit
from .sizes import breeding, prices
from .sizes.breeding import LimitedBreeding
from .sizes.enumeration import LimitedEnumeration

DEFAULT_EFFORT = 16.0  # nominal seconds: about as long as one waits at a prompt
_FIRST_FIT = 1 / 3  # the share of the budget that the first fit may have if a proof is to follow
_FIRST_LOOK = 0.002  # the work of enumeration within limits before any fit, which is less than a fit of a few points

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
    LimitedEnumeration,
    prices.LimitedPrices,
    LimitedBreeding,
)


class NothingFound(Exception):
    """No clustering that was tried meets the limits. If `proven`, none does."""

    def __init__(self, proven: bool) -> None:
        self.proven = proven


def engines_for(search: KMeansSearch) -> list[Engine]:
    return [engine for engine in ENGINES.engines_for(search) if search.sizes is None or engine.suits_limits]


def can_use_limits(n: int, m: int) -> bool:
    """Whether some engine's bound on n rows of m columns gains from limits on the sizes."""
    return n <= MAX_LIMITED_ROWS or m <= prices.MAX_COLUMNS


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
    if search.sizes is not None:
        if start is not None:
            search.offer(start)
        spent = _solve_within_limits(search, run, budget, prove)
    elif search.dense and search.points.shape[1] == 1:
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
    engines = engines_for(search)
    spent = 0.0
    if search.loss < math.inf:  # a clustering that came with the search may need no more than a check
        checks = [engine for engine in engines if isinstance(engine, Spectral | Separation)]
        spent += schedule(search, checks, _FIRST_FIT * budget, run.part(0.5))
    if not search.done:
        spent += first_fit(search, run.part(0.5), _FIRST_FIT * budget)
    return spent + schedule(search, engines, budget - spent, run)


def _solve_within_limits(search: KMeansSearch, run: Run, budget: float, prove: bool) -> float:
    engines = engines_for(search)
    exact = [engine for engine in engines if isinstance(engine, LimitedEnumeration)]
    # With equal weights some fit is sure to be found, so only a proof needs this look.
    looks = exact if prove or not (search.sizes and search.sizes.equal) else []
    spent = math.fsum(engine.step(run, _FIRST_LOOK) for engine in looks)
    if not (search.done or any(engine.is_impossible for engine in exact)):
        share = _FIRST_FIT if prove else 1.0
        found = breeding.fit_search(search, run.part(0.5 if prove else 1.0), share * budget)
        search.limit = limit_of(found, run)
        spent += found.work
    heuristics = [engine for engine in engines if isinstance(engine, LimitedBreeding)]
    if search.loss == math.inf:
        spent += _seek_any_fit(search, exact, heuristics, run, budget - spent)
    if prove or run.timed:
        spent += schedule(search, engines if prove else heuristics, budget - spent, run)
    return spent


def limit_of(found: breeding.Found, run: Run) -> Status:
    """What ended a first fit within limits."""
    if found.settled:
        return Status.STALLED
    return Status.TIME_LIMIT if run.timed and run.work_limit is None else Status.WORK_LIMIT


def _seek_any_fit(
    search: KMeansSearch, exact: list[LimitedEnumeration], heuristics: list[LimitedBreeding], run: Run, budget: float
) -> float:
    """The scheduler judges steps by a gap, which needs a fit. Until there is one, the engines take growing turns."""
    spent, work = 0.0, _FIRST_LOOK
    while search.loss == math.inf:
        able = [engine for engine in [*exact, *heuristics] if engine.forecast() < math.inf]
        proven = any(engine.is_impossible for engine in exact)
        if proven or not able or spent >= budget or run.stopped:
            raise NothingFound(proven)
        work = min(2 * work, budget - spent)
        spent += math.fsum(engine.step(run, work) for engine in able if search.loss == math.inf)
    return spent


def _solve_one_cluster(search: KMeansSearch) -> None:
    n, r = search.points.shape
    search.offer(np.zeros(n, np.intp))
    mean_error = 2 * EPS * (n + 2) * math.sqrt(search.loss + float((search.centers_of(search.labels) ** 2).sum()))
    search.prove(Bound(search.loss * (1 - 4 * (n + r + 8) * EPS) - mean_error**2, "variance"))
