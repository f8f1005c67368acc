"""The stages of a tree search, and the registry of the engines that prove it."""

import numpy as np

from .._core.results import Status
from .._solve.engine import Registry
from .._solve.scheduler import schedule
from ..curves import _engines as curve_engines
from ..curves._engines import Job
from ..curves._search import CurveSearch, Shape
from ..curves.bounds import spectral
from ..curves.bounds.covering import Covering
from ..curves.bounds.prices import CurvePrices
from ..curves.exact import line
from ..curves.forks.search import TreeSearch
from ..curves.forks.tree import Tree
from ..curves.heuristics.summary import Summary
from . import first_tree
from .choice import Choice
from .steiner import SteinerTopologies

ENGINES = Registry(spectral.Spectral, SteinerTopologies, CurvePrices, Covering)

_TREE_SHARE = 0.7  # the most that finding the tree may take from its proof
_KICKING, _QUICK_KICKING = 0.3, 0.03  # with a proof, and without one; a time limit allows more
_NO_LENGTH = 1e-13  # the points' entries are about 1 at most


def solve(search: TreeSearch, summary: Summary, job: Job, choice: Choice | None, *, is_chosen: bool) -> None:
    """Leaves a tree in `search`, even if the run has stopped. `is_chosen` says that its length is the choice's."""
    run, budget = job.run, job.budget
    if search.shape.leaves == 2 and not (is_chosen and choice):
        curve = _as_a_curve(search)
        curve_engines.solve(curve, summary, job)
        _take_over(search, curve)
        return
    _find_tree(search, summary, job, choice, is_chosen)
    is_finished = not budget.fell_short
    if job.prove and not search.done:
        spectral.by_variance(search)
        budget.spend(schedule(search, ENGINES.engines_for(search), min(job.effort, budget.left), run))
    if run.timed and run.stopped:
        search.limit = Status.TIME_LIMIT
    elif not is_finished:
        search.limit = Status.WORK_LIMIT


def _find_tree(search: TreeSearch, summary: Summary, job: Job, choice: Choice | None, is_chosen: bool) -> None:
    share = _TREE_SHARE if job.prove else 1.0
    run, budget = job.run.part(share), job.budget.part(share)
    if is_chosen and choice:
        first_tree.follow_choice(search, summary, choice, run, budget)
    elif (axis := line.axis_of(search)) is not None:  # a tree's shadow on the line is an interval that is no longer
        curve = _as_a_curve(search)
        line.solve(curve, run, axis)
        _take_over(search, curve)
    elif search.shape.length < _NO_LENGTH:
        search.offer_tree(Tree.along(search.mean[None]), run.threads)
    else:
        kicking = min(run.remaining, budget.left) / 8 if run.timed else _KICKING if job.prove else _QUICK_KICKING
        warm = None if choice is None else choice.tree
        first_tree.find_tree(search, summary, run, budget, min(kicking, job.effort / 8), warm)


def _as_a_curve(search: TreeSearch) -> CurveSearch:
    shape = Shape(search.shape.length)
    return CurveSearch(
        search.points, search.weights, shape, search.tol, search.rng, floor=search.floor, unit=search.unit
    )


def _take_over(search: TreeSearch, curve: CurveSearch) -> None:
    """The curve, and its bound, which must hold for the search's trees too."""
    search.offer_tree(Tree.along(np.ascontiguousarray(curve.vertices)))
    search.prove(curve.bounds[0])
    search.limit = curve.limit
