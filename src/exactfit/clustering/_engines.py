"""The one place that chooses among the k-means engines.

The cheap engines run once. The others then take turns with growing effort, and most of it goes to the one whose bound
leads. Without a time limit the turns end with a budget of work, or as soon as the gap stalls.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.results import EPS, relative_gap
from .._core.run import Run
from .._core.types import Indices
from . import heuristic
from ._search import Search
from .relaxations import blocks, neighbours, separation, spectral
from .relaxations.sampling import Sampler

DEFAULT_EFFORT = 10.0
_GROWTH = 3.0
_STALL = 0.8  # a round that leaves more than this share of the gap has stalled


@dataclass
class _Contender:
    tighten: Callable[[Search, Run, float], None]
    share: float  # of a round's effort, while it leads or has not been tried


def solve(search: Search, run: Run, effort: float | None, *, prove: bool = True, start: Indices | None = None,
          sampler: Sampler | None = None) -> None:
    """Leave a clustering in `search`, however little time there is, and the best bound that `effort` buys."""
    n = len(search.weights)
    if effort is None or math.isinf(effort):
        effort = math.inf if run.timed else DEFAULT_EFFORT
    if search.k >= n or search.k == 1:
        _solve_trivial(search)
        return
    if start is not None:
        search.offer(start)
    heuristic.improve(search, run.part(0.6 if prove else 1.0), 0.0)
    if not prove:
        if run.timed:
            heuristic.improve(search, run, effort)
        return
    for engine in (spectral.tighten, separation.tighten):
        if not (search.done or run.stopped):
            engine(search, run, min(effort / 4, 5.0))
    contenders = [_Contender(neighbours.tighten, 0.3), _Contender(sampler.tighten if sampler else blocks.tighten, 1.0)]
    _take_turns(search, run, effort, contenders)


def _solve_trivial(search: Search) -> None:
    """One cluster, or one for each point."""
    n, r = search.points.shape
    if search.k >= n:
        search.labels, search.loss = np.arange(n), 0.0
        return
    search.offer(np.zeros(n, np.intp))
    search.prove(search.loss * (1 - 4 * (n + r + 8) * EPS))


def _take_turns(search: Search, run: Run, effort: float, contenders: list[_Contender]) -> None:
    turn = max(0.1, 2e-5 * len(search.weights))
    while not (search.done or run.stopped) and effort > 0:
        before = relative_gap(search.loss, search.lower_bound)
        heuristic.improve(search, run.part(0.3), 0.2 * turn)
        for contender in contenders:
            if not (search.done or run.stopped):
                contender.tighten(
                    search,
                    run,
                    min(turn * contender.share, effort, 0.8 * run.remaining * run.threads if run.timed else effort),
                )
                run.report(search.gap)
        effort -= turn
        if not run.timed and relative_gap(search.loss, search.lower_bound) > _STALL * before and turn > 1:
            return
        turn *= _GROWTH
        if turn > 1e5:
            return
