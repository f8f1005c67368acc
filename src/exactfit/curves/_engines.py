"""The stages of a curve search, and the registry of the engines that prove it."""

import math
from typing import NamedTuple

import numpy as np

from .._core.results import Status
from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from .._solve.engine import Registry
from .._solve.scheduler import schedule
from ._search import CurveSearch
from .bounds import pins, spectral
from .bounds.blocks import CurveBlocks, SpanningTrees
from .bounds.covering import Covering
from .bounds.prices import CurvePrices
from .exact import line, tree
from .heuristics import first_curve
from .heuristics.summary import Summary

ENGINES = Registry(spectral.Spectral, tree.RisingCutoffs, SpanningTrees, CurvePrices, CurveBlocks, Covering)

DEFAULT_WORK = 8.0  # on 3,000 rows in space, the prices take four rounds of about 2 to give a close bound
_QUICK_POINTS, _QUICK_PROOF = 20, 0.02  # the exact search alone often settles so few points with so little work
_QUICK_KICKING = 0.004  # without a proof or a time limit, the user wants a curve at once
_CURVE_SHARE = 0.7  # the most that finding the curve may take from its proof


class Job(NamedTuple):
    """What one search may spend, and on what."""

    run: Run
    budget: Budget  # limits all of the work
    prove: bool
    effort: float = math.inf  # limits the work beyond a first good curve
    was_tried: bool = False  # whether the exact search has already had a first try


def solve(search: CurveSearch, summary: Summary, job: Job, warm: Floats | None = None) -> None:
    """Leaves a curve in `search`, even if the run has stopped or there is no work to spend."""
    if _solve_directly(search, job.run):
        return
    is_finished = _find_curve(search, summary, job, warm)
    if job.prove and not search.done:
        _bound_directly(search, job.run)
        work = min(job.effort, job.budget.left)
        job.budget.spend(schedule(search, ENGINES.engines_for(search), work, job.run))
    if job.run.timed and job.run.stopped:
        search.limit = Status.TIME_LIMIT
    elif not is_finished:
        search.limit = Status.WORK_LIMIT


def _find_curve(search: CurveSearch, summary: Summary, job: Job, warm: Floats | None) -> bool:
    """Returns whether the budget let it finish."""
    run, budget = job.run, job.budget
    effort = min(job.effort, budget.left)
    if tree.RisingCutoffs.suits(search):
        if search.size <= _QUICK_POINTS and not job.was_tried:
            budget.spend(tree.solve(search, run, min(effort, _QUICK_PROOF)))
        if search.done and search.loss > search.floor:
            return True
        first_curve.visit_all(search, run, budget)
    if search.done or (run.stopped and search.loss < math.inf):
        return True
    if job.prove:
        kicking = min(effort, run.remaining) / 8
        return first_curve.find_curve(search, summary, run.part(_CURVE_SHARE), budget.part(_CURVE_SHARE), kicking, warm)
    kicking = min(effort / 8, run.remaining / 2 if run.timed else _QUICK_KICKING)
    return first_curve.find_curve(search, summary, run, budget, kicking, warm)


def _solve_directly(search: CurveSearch, run: Run) -> bool:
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


def _bound_directly(search: CurveSearch, run: Run) -> None:
    """The bounds that take one pass over the points, and so need no budget."""
    pins.tighten(search, run)
    spectral.by_variance(search)
