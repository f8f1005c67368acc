"""`fit_tree`: the best tree found within a length and a number of leaves, with a bound that no such tree can beat."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.inputs import checked_input
from .._core.names import aligned, named
from .._core.results import Status
from .._core.rounding import SPACED_POINTS
from .._core.run import Run
from .._core.types import Floats, Kernel, Matrix, Seed
from .._solve.budget import Solved
from ..curves._fit import chosen_length, job_of, leaving_time
from ..curves._problem import Problem, problem_of
from ..curves._search import CurveSearch
from ..curves.exact import line
from ..curves.forks.search import TreeSearch, TreeShape
from ..curves.heuristics.summary import Summary
from . import notes
from ._assembly import Limits, assembled, noted, on_ignored_rows, on_rounding, with_support
from ._engines import solve
from ._results import TreeResult
from .choice import Choice, choose

if TYPE_CHECKING:
    from concurrent.futures import Executor


_LEAST_POINTS = 40  # to find a fork: each of three twigs needs five on its outer half, in most resamples
_STRAIGHT = 1e-3  # the greatest width of a line, for its extent


def fit_tree(
    X: Matrix,
    length: float | None = None,
    *,
    leaves: int | None = None,
    root: Any = None,
    sample_weight: Any = None,
    kernel: Kernel = None,
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> TreeResult:
    """Fit a tree of bounded total length to the rows of X, and prove how close to the optimum it is.

    It gives pseudotime for data that branches. Up to about ten distinct rows, the result is usually proven optimal. For
    more, the gap is 10% to 15% in the plane, and wide in many dimensions.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        One point a row, or their Gram matrix if ``kernel="precomputed"``.
    length : float, optional
        The greatest sum of the edges' lengths, in the units of X. By default, the length beyond which a tree would gain
        no more than it does by wandering within noise. The tree then ignores stray rows, though its loss counts them.
    leaves : int, optional
        The most ends, at least 2. A root that is an end counts as one, so a single fork has three. By default, as many
        as stand clear of the noise in most resamples of the rows.
    root : array-like of shape (m,), or int, optional
        A point, or the number of a row; under a kernel, only the latter. Positions are measured from the tree's
        nearest point to it, and it has no effect on the fit. By default, an end of the longest path, which says
        nothing of the direction of time.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    prove : bool, default True
        If false, skip the lower bound.
    kernel, tol, time_limit, work_limit, n_jobs, executor, rng, progress
        As in `fit_curve`.

    Returns
    -------
    TreeResult
        Its bound is for the trees within its ``max_length`` and ``max_leaves``, whether given or chosen.

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C, with the best result so far as its ``result`` attribute.

    See Also
    --------
    fit_curve : Two leaves, with pins and loops.

    Examples
    --------
    >>> import exactfit as ef
    >>> fit = ef.fit_tree([[0, 0], [4, 3], [4, -2]], 8.0, leaves=3, root=0)
    >>> fit.position.round(2).tolist(), fit.branch.tolist(), fit.status
    ([0.0, 5.53, 4.93], [0, 1, 2], 'optimal')
    """
    with Run(
        "fit_tree", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        length = None if length is None else checks.number(length, "length", low=0)
        leaves = None if leaves is None else checks.count(leaves, "leaves", low=2)
        tol = checks.tolerance(tol)
        X, weights, kernel, names = checked_input(X, sample_weight, kernel)
        root = _checked_root(aligned(root, names, "root"), X, kernel)
        fit, _ = solve_tree(
            X, weights, length, leaves, tol=tol, prove=prove, rng=rng, run=run, kernel=kernel, root=root, strict=True
        )
        return run.finish(named(fit, names))


def _checked_root(root: Any, X: Any, kernel: Kernel) -> Floats | int | None:
    if root is None:
        return None
    if isinstance(root, int | np.integer) and not isinstance(root, bool):
        if not 0 <= root < X.shape[0]:
            raise ValueError(f"root must be a point, or the number of a row from 0 to {X.shape[0] - 1}, not {root!r}")
        return int(root)
    if kernel is not None:
        raise ValueError("under a kernel, root must be the number of a row")
    return checks.point(root, X.shape[1], "root")


def solve_tree(
    X: Any,
    weights: Floats | None,
    length: float | None,
    leaves: int | None,
    *,
    tol: float,
    prove: bool,
    rng: Seed,
    run: Run,
    kernel: Kernel = None,
    root: Floats | int | None = None,
    strict: bool = False,
    work_limit: float | None = None,
) -> Solved[TreeResult]:
    """`fit_tree` for checked input, inside another call's run.

    `work_limit` is by default the run's own. If `strict`, a Gram matrix whose rounding hides the loss is refused, and
    the result has its support and notes even when both limits are given.
    """
    problem = problem_of(X, weights, run, kernel=kernel, strict=strict)
    if isinstance(root, int):
        root = checks.points(problem.rows.X[[root]], dense=True)[0]
    job = leaving_time(job_of(length, prove, run, work_limit), problem)
    free = problem.search(math.inf, tol, np.random.default_rng(rng))
    summary = Summary(free, job.run, job.budget)
    is_straight = _is_straight(free)
    can_judge = free.size >= _LEAST_POINTS and not is_straight
    needs_a_length = length is None and (leaves or 2) > 2 and not is_straight
    choice = None
    if needs_a_length or (can_judge and (strict or length is None or leaves is None)):
        choice = choose(summary, leaves, free.floor, job.run, job.budget.part(0.5))
    limits = _limits(length, leaves, choice, problem, free, summary)
    is_rough = job.budget.fell_short

    search = _tree_search(problem.search(limits.length, tol, free.rng), limits.leaves)
    solve(search, summary, job, choice, is_chosen=length is None)
    if is_rough and search.limit != Status.TIME_LIMIT:
        search.limit = Status.WORK_LIMIT

    found = assembled(problem, search, limits, root, tol, job)
    fit = with_support(found, problem, search, summary.sketch, choice) if choice and can_judge else found.fit
    remarks = on_rounding(problem)
    if choice and length is None:
        remarks += on_ignored_rows(found, problem, choice)
    if leaves is None and not (can_judge or is_straight):
        remarks.append(notes.TOO_FEW)
    elif leaves is None and choice and not choice.resampled:
        remarks.append(notes.CUT_SHORT)
    return Solved(noted(fit, remarks), job.budget.spent)


def _limits(
    length: float | None,
    leaves: int | None,
    choice: Choice | None,
    problem: Problem,
    free: CurveSearch,
    summary: Summary,
) -> Limits:
    """Those given, or else those chosen. With no choice they are a curve's."""
    if choice is None:
        return Limits(chosen_length(problem, free, summary)[0] if length is None else length, leaves or 2)
    return Limits(choice.tree.length * problem.span.scale if length is None else length, leaves or choice.tree.leaves)


def _is_straight(search: CurveSearch) -> bool:
    """Whether the points lie on a line, and do not only seem to beside one that is very far away."""
    if line.axis_of(search) is None:
        return False
    near = search.points[:SPACED_POINTS] - np.median(search.points[:SPACED_POINTS], axis=0)
    near = near[np.linalg.norm(near, axis=1).argsort()[: SPACED_POINTS // 2]]
    widths = np.linalg.svd(near - near.mean(axis=0), compute_uv=False)
    return not widths[1:].sum() > _STRAIGHT * widths[0]


def _tree_search(curve: CurveSearch, leaves: int) -> TreeSearch:
    # The feet of n points are joined by a subtree with at most n leaves, so more are of no use.
    shape = TreeShape(curve.shape.length, leaves=min(leaves, max(curve.size, 2)))
    return TreeSearch(curve.points, curve.weights, shape, curve.tol, curve.rng, floor=curve.floor, unit=curve.unit)
