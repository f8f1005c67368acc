"""The one place that chooses among the k-means engines.

The cheap engines run once. The others then take turns with growing effort, most of which goes to the one whose bound
leads, until none has more to give. Without a time limit the turns end with a budget of work, or when the gap stalls.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.results import EPS, relative_gap
from .._core.run import Run
from .._core.types import Indices
from . import exact, heuristic, prices
from ._search import Search
from .relaxations import blocks, neighbours, separation, spectral
from .relaxations.sampling import Sampler

DEFAULT_EFFORT = 12.0
_GROWTH = 2.5  # from one round's effort to the next
_HEURISTIC_SHARE = 0.35
_STALL = 0.75  # a round that leaves more than this share of the gap has stalled
_ROUNDING_GAP = 1e-10  # the margins for rounding keep any engine from doing much better


@dataclass
class _Contender:
    tighten: Callable[[Search, Run, float], bool]  # returns whether more effort could help
    share: float  # of a round's effort, while another engine leads
    patience: float = 0.0  # effort that it deserves before the gap may be called stalled


def solve(search: Search, run: Run, effort: float | None, *, prove: bool = True, start: Indices | None = None,
          sampler: Sampler | None = None) -> None:
    """Leave a clustering in `search`, however little time there is, and the best bound that `effort` buys."""
    n, r = search.points.shape
    first_effort = math.inf if effort is None else effort / 3 if prove else effort
    if effort is None or math.isinf(effort):
        effort = math.inf if run.timed else DEFAULT_EFFORT
    if search.k >= n or search.k == 1:
        _solve_trivial(search)
        return
    small = isinstance(search.points, np.ndarray) and exact.suits(n, r, search.k)
    if small:
        exact.solve(search, run, math.inf if r == 1 else min(effort, 0.02 if prove else 3e-4))
        if search.done or r == 1:
            return
    if start is not None and search.offer(start):
        _cheap_bounds(search, run.part(0.5), effort)
    if not search.done:
        heuristic.start(search, run.part(0.5 if prove else 1.0), first_effort, settle=prove or run.timed)
    if prove:
        _cheap_bounds(search, run, effort)
        _take_turns(search, run, effort, _contenders(search, effort, small, sampler))
    elif run.timed:
        _take_turns(search, run, effort, [])


def _solve_trivial(search: Search) -> None:
    """One cluster, or one for each point."""
    n, r = search.points.shape
    if search.k >= n:
        search.labels, search.loss = np.arange(n), 0.0
        return
    search.offer(np.zeros(n, np.intp))
    mean_error = 2 * EPS * (n + 2) * (np.linalg.norm(search.points[0]) + math.sqrt(r))
    search.prove(search.loss * (1 - 4 * (n + r + 8) * EPS) - mean_error**2)


def _cheap_bounds(search: Search, run: Run, effort: float) -> None:
    """Each keeps a note of its last turn, and repeats no work."""
    for tighten in (spectral.tighten, separation.tighten):
        if not (search.done or run.stopped):
            tighten(search, run.part(0.7), min(effort / 3, 5.0))
    run.report(search.gap)


def _contenders(search: Search, effort: float, small: bool, sampler: Sampler | None) -> list[_Contender]:
    flat = search.points.shape[1] <= 3
    least = min(blocks.least_effort(search), 2.0 if sampler else math.inf)
    patience = 4 * least if least < effort / 2 else 0.0
    contenders = [_Contender(prices.tighten, 1.0, patience=2.5),
                  _Contender(sampler.tighten if sampler else blocks.tighten, 0.1 if flat else 0.5, patience),
                  _Contender(neighbours.tighten, 0.1 if flat else 0.5)]
    if small:
        contenders.append(_Contender(_exact_turn, 0.5, patience=1.0))
    return contenders


def _exact_turn(search: Search, run: Run, effort: float) -> bool:
    exact.solve(search, run, effort)
    return effort < 1e4


def _take_turns(search: Search, run: Run, effort: float, contenders: list[_Contender]) -> None:
    turn, spent = min(max(0.05, 1e-4 * len(search.weights)), 3.0, run.remaining / 3 + 1e-3), 0.0
    leader, searching, prove = None, True, bool(contenders)
    while spent < 0.9 * effort and not _settled(search, run) and (contenders or searching):
        turn = min(turn, (effort - spent) / (1 + _HEURISTIC_SHARE), 1e6)
        gap = relative_gap(search.loss, search.lower_bound)
        for contender in list(contenders):
            if _settled(search, run):
                return
            bound, leads = search.lower_bound, leader in (None, contender) or len(contenders) == 1
            if not contender.tighten(search, run, turn if leads else contender.share * turn):
                contenders.remove(contender)
            if search.lower_bound > bound:
                leader = contender
            run.report(search.gap)
        if run.timed or searching:
            searching = heuristic.improve(search, run, turn * (_HEURISTIC_SHARE if contenders else 1.0))
        if prove:
            _cheap_bounds(search, run, effort)
        spent += turn * (1 + _HEURISTIC_SHARE)
        stalled = relative_gap(search.loss, search.lower_bound) > _STALL * gap and not prices.is_midway(search)
        if stalled and not run.timed and all(spent > contender.patience for contender in contenders):
            return
        turn *= _GROWTH


def _settled(search: Search, run: Run) -> bool:
    return search.done or run.stopped or search.lower_bound >= (1 - _ROUNDING_GAP) * search.loss
