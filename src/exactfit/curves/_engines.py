"""The one place that chooses among the curve engines."""

import math

import numpy as np

from .._core.results import Status
from .._core.run import Run
from .._core.types import Floats
from .._solve.turns import Engine, take_turns
from ._search import Search
from .bounds import pins, spectral
from .bounds.blocks import CurveBlocks
from .bounds.covering import Covering
from .bounds.prices import CurvePrices
from .exact import line, tree
from .heuristics import branching, schedule
from .heuristics.default_length import default_length
from .heuristics.summary import Summary

DEFAULT_EFFORT = 4.0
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
        if (axis := line.axis_of(search)) is not None:
            return line.spanning_length(search, axis) * (1 + 1e-12)
        return default_length(search, self.run, self.summary(search))

    def note(self, search: Search) -> str | None:
        """What a user should know if one curve is plainly the wrong model."""
        if search.size < branching.LEAST_POINTS or search.points.shape[1] < 2 or self.run.stopped:
            return None
        return branching.branching_note(search, self.summary(search))

    def solve(self, search: Search, run: Run, effort: float, *, prove: bool, warm: Floats | None = None) -> None:
        """Leaves a curve in `search`, even if the run has stopped. An infinite effort means all of the run's time."""
        if _solve_directly(search, run):
            return
        small = search.dense and search.size <= tree.MAX_POINTS
        if small and search.size <= _QUICK_POINTS:
            tree.solve(search, run, min(effort, 0.02))
        if search.done and search.loss > search.floor:
            return
        if small:
            schedule.visit_all(search, run)
        if not (search.done or (run.stopped and search.loss < math.inf)):
            kicking = min(effort / 8, run.remaining / (8 if prove else 2) if prove or run.timed else _QUICK_KICKING)
            schedule.improve(search, run.part(0.7) if prove else run, kicking, self.summary(search), warm)
        if prove and not search.done:
            self._prove(search, run, effort, small)

    def _prove(self, search: Search, run: Run, effort: float, small: bool) -> None:
        pins.tighten(search, run)
        spectral.tighten(search, run)
        if search.done:
            return
        provers: list[Engine] = [CurveBlocks(search), Covering(search, self.summary(search))]
        if search.size > _PROVABLE_POINTS:
            provers.insert(0 if search.points.shape[1] <= 3 else 2, CurvePrices(search))
        turn = min(effort, DEFAULT_EFFORT, run.remaining) * (0.08 if small else 0.5)
        if small:  # only the exact search can close the gap
            budget = effort * (0.8 if search.size <= _PROVABLE_POINTS else 0.2)
            for engine in provers:
                engine.share = 0.05
            provers.insert(0, tree.RisingCutoffs(search, run, budget))
        take_turns(search, run, effort, turn, provers)
        if run.timed and run.stopped:
            search.limit = Status.TIME_LIMIT


def _solve_directly(search: Search, run: Run) -> bool:
    """The cases that need no search: points on a line, and no length to spare."""
    if (axis := line.axis_of(search)) is not None:
        line.solve(search, run, axis)
        if search.done:
            return True
    spare = search.shape.length - search.shape.chord
    if spare < 1e-7:
        search.offer(np.array(search.shape.pins or [search.mean]), run.threads)
        pins.tighten(search, run)
        spectral.tighten(search, run)
    return search.done or spare < 1e-13
