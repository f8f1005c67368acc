"""The one place that chooses among the curve engines and shares the effort between them."""

import math

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from . import _blocks, _covering, _exact, _heuristic, _line, _reach, _spectral
from ._default_length import default_length
from ._search import Search
from ._summary import Summary

DEFAULT_EFFORT = 4.0
_LONGEST_PHASE = 1e4  # plans need a finite effort, even under an infinite time limit
_QUICK_KICKING = 0.004
_QUICK_POINTS = 20  # the exact search alone often settles so few
_PROVABLE_POINTS = 26


class Engines:
    """Searches of one set of points, for one length or several, which share a summary."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._summary: Summary | None = None

    def summary(self, search: Search) -> Summary:
        self._summary = self._summary or Summary(search, self.run)
        return self._summary

    def default_length(self, search: Search) -> float:
        if (axis := _line.axis_of(search)) is not None:
            return _line.spanning_length(search, axis) * (1 + 1e-12)
        return default_length(search, self.run, self.summary(search))

    def solve(self, search: Search, run: Run, effort: float, *, prove: bool, warm: Floats | None = None) -> None:
        """Leaves a curve in `search`, even if the run has stopped. An infinite effort means all of the run's time."""
        if _solve_directly(search, run):
            return
        small = search.dense and search.size <= _exact.MAX_POINTS
        if small and search.size <= _QUICK_POINTS:
            _exact.solve(search, run, min(effort, 0.02))
        if search.done and search.loss > search.floor:
            return
        if small:
            _heuristic.visit_all(search, run)
        if not (search.done or (run.stopped and search.loss < math.inf)):
            kicking = min(effort / 8, run.remaining / (8 if prove else 2) if prove or run.timed else _QUICK_KICKING)
            _heuristic.improve(search, run.part(0.7) if prove else run, kicking, self.summary(search), warm)
        if prove and not search.done:
            self._prove(search, run, effort, small)

    def _prove(self, search: Search, run: Run, effort: float, small: bool) -> None:
        def phase(share: float, threads: int = 1) -> tuple[Run, float]:
            return run.part(share), share * min(effort, run.remaining * threads, _LONGEST_PHASE)

        _reach.tighten(search, run)
        _spectral.tighten(search, run)
        share = 0.15 if small else 1.0  # for the bounds that cannot close the gap
        if small and not search.done:
            _exact.raise_bound(search, *phase(0.1))
        if not (search.done or run.stopped):
            _blocks.tighten(search, *phase(0.6 * share, run.threads))
        if not (search.done or run.stopped):
            _covering.tighten(search, *phase(share if run.timed else 0.4 * share), self.summary(search))
        if small and not search.done:
            _exact.raise_bound(search, run, effort * (0.7 if search.size <= _PROVABLE_POINTS else 0.1))


def _solve_directly(search: Search, run: Run) -> bool:
    """The cases that need no search: points on a line, and no length to spare."""
    if (axis := _line.axis_of(search)) is not None:
        _line.solve(search, run, axis)
        if search.done:
            return True
    spare = search.shape.length - search.shape.chord
    if spare < 1e-7:
        search.offer(np.array(search.shape.pins or [search.mean]), run.threads)
        _reach.tighten(search, run)
        _spectral.tighten(search, run)
    return search.done or spare < 1e-13
