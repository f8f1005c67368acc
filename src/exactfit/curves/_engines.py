"""The stages of a curve search, and the registry of the engines that prove it."""

import math
from typing import NamedTuple

import numpy as np

from .._core.results import Status
from .._core.run import Run
from .._core.types import Floats
from .._solve.engine import Registry
from .._solve.scheduler import schedule
from ._meter import Meter
from ._search import Search
from .bounds import pins, spectral
from .bounds.blocks import CurveBlocks, SpanningTrees
from .bounds.covering import Covering
from .bounds.prices import CurvePrices
from .exact import line, tree
from .heuristics import first_curve
from .heuristics.summary import Summary

ENGINES = Registry(spectral.Spectral, tree.RisingCutoffs, SpanningTrees, CurvePrices, CurveBlocks, Covering)

DEFAULT_WORK = 6.0  # enough for the prices to come within some per cent on a few thousand rows
_QUICK_POINTS, _QUICK_PROOF = 20, 0.02  # the exact search alone often settles so few points with so little work
_QUICK_KICKING = 0.004  # without a proof or a time limit, the user wants a curve at once
_MOSTLY = 2 / 3  # the share of a budget that counts as spent, since the last step that fits may leave some
_CURVE_SHARE = 0.7  # the most that finding the curve may take from its proof


class Job(NamedTuple):
    """What one search may spend, and on what."""

    run: Run
    meter: Meter  # limits all of the work
    prove: bool
    effort: float = math.inf  # limits the work beyond a first good curve


def solve(search: Search, summary: Summary, job: Job, warm: Floats | None = None) -> None:
    """Leaves a curve in `search`, even if the run has stopped or there is no work to spend."""
    if _solve_directly(search, job.run):
        return
    is_finished = _find_curve(search, summary, job, warm)
    if job.prove and not search.done:
        _bound_directly(search, job.run)
        _prove(search, job)
    if job.run.timed and job.run.stopped:
        search.limit = Status.TIME_LIMIT
    elif not is_finished:
        search.limit = Status.WORK_LIMIT


def _prove(search: Search, job: Job) -> None:
    budget = min(job.effort, job.meter.left)
    spent = schedule(search, ENGINES.engines_for(search), budget, job.run)
    job.meter.charge(spent)
    # An engine that needs far more than the budget is no reason to say that the budget was spent.
    if search.limit == Status.WORK_LIMIT and spent < _MOSTLY * budget:
        search.limit = Status.STALLED


def _find_curve(search: Search, summary: Summary, job: Job, warm: Floats | None) -> bool:
    """Returns whether the meter let it finish."""
    run, meter = job.run, job.meter
    effort = min(job.effort, meter.left)
    if tree.RisingCutoffs.suits(search):
        if search.size <= _QUICK_POINTS:
            meter.charge(tree.solve(search, run, min(effort, _QUICK_PROOF)))
        if search.done and search.loss > search.floor:
            return True
        first_curve.visit_all(search, run, meter)
    if search.done or (run.stopped and search.loss < math.inf):
        return True
    if job.prove:
        kicking = min(effort, run.remaining) / 8
        return first_curve.find_curve(search, summary, run.part(_CURVE_SHARE), meter.part(_CURVE_SHARE), kicking, warm)
    kicking = min(effort / 8, run.remaining / 2 if run.timed else _QUICK_KICKING)
    return first_curve.find_curve(search, summary, run, meter, kicking, warm)


def _solve_directly(search: Search, run: Run) -> bool:
    """The cases that need no search: points on a line, and no length to spare."""
    if (axis := line.axis_of(search)) is not None:
        line.solve(search, run, axis)
        if search.done:
            return True
    spare = search.shape.length - search.shape.chord  # the points' entries are about 1 at most
    if spare < 1e-7:
        search.offer(np.array(search.shape.pins or [search.mean]), run.threads)
        _bound_directly(search, run)
    return search.done or spare < 1e-13


def _bound_directly(search: Search, run: Run) -> None:
    """The bounds that take one pass over the points, and so need no budget."""
    pins.tighten(search, run)
    spectral.by_variance(search)
