"""`fit_curve`: the best curve found within a length, with a bound that no such curve can beat."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._core import checks
from .._core.inputs import checked_input
from .._core.names import aligned, named
from .._core.results import Status
from .._core.run import Run
from .._core.types import Floats, Kernel, Matrix, Seed
from .._solve.batch import better
from .._solve.budget import Budget, Solved
from .._solve.samples import Group
from . import _rates
from ._engines import DEFAULT_WORK, Job, solve
from ._problem import Problem, checked_ends, problem_of
from ._results import CurveResult
from ._search import CurveSearch
from .exact import reference, stack
from .heuristics.branching import branching_note
from .heuristics.default_length import default_length
from .heuristics.summary import Summary

if TYPE_CHECKING:
    from concurrent.futures import Executor

Method = Literal["auto", "cvxpy"]

_GLANCE = 0.25  # the proof for a length that the user did not choose matters less than a quick answer


def fit_curve(
    X: Matrix,
    length: float | None = None,
    *,
    sample_weight: Any = None,
    kernel: Kernel = None,
    closed: bool = False,
    start: Any = None,
    end: Any = None,
    method: Method = "auto",
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> CurveResult:
    """Fit a curve of at most a given length to the rows of X, and prove how close to the optimum it is.

    Up to 9 to 25 distinct rows, depending on the data, the result is usually proven optimal. For more, the gap is
    some per cent in up to three dimensions, and wider in many.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        One point a row, or their Gram matrix if ``kernel="precomputed"``.
    length : float, optional
        The greatest length, in the units of X. By default, the length beyond which a curve would gain no more than it
        does by wandering within noise; the result has it as ``max_length``. See also `curve_path`.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    kernel : "precomputed" or callable, optional
        Fit in the feature space of ``kernel(A, B)``, which returns a Gram matrix. At most 10,000 rows.
    closed : bool, default False
        Fit a loop.
    start, end : array-like of shape (m,), optional
        Pin the curve's first or last vertex. With ``kernel="precomputed"``, give the number of a row.
    method : {"auto", "cvxpy"}, default "auto"
        ``"cvxpy"`` solves one convex programme for each order of the rows. It is a slow reference, for at most 9 rows.
    prove : bool, default True
        If false, skip the lower bound and return a good curve quickly.
    tol : float, default 1e-6
        Stop once the gap is at most this.
    time_limit : float, optional
        Seconds for the whole call. Without it the search gets a work budget of a few seconds, or less if `length` is
        not given, and returns the same bits on any number of threads.
    work_limit : float, optional
        That budget, in nominal seconds. It covers finding the curve too, but not reading and measuring the rows.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use, capped by ``OMP_NUM_THREADS``.
    executor : concurrent.futures.Executor, optional
        Takes the subsets of a large input whose lower bounds are proven separately.
    rng : int or numpy.random.Generator, default 0
        Anything that `numpy.random.default_rng` takes.
    progress : bool, optional
        Whether to show a bar with the gap. By default, for long calls on a terminal or in a notebook.

    Returns
    -------
    CurveResult
        Unless it is pinned, an open curve runs up the coordinate in which its two ends differ most.

    Raises
    ------
    ValueError
        If the length is negative, or less than the distance from `start` to `end`.
    KeyboardInterrupt
        On Ctrl-C, with the best result so far as its ``result`` attribute.

    See Also
    --------
    curve_path : Loss against length.
    fit_curve_batch : Many small samples.
    project_to_curve : Positions of new rows.

    Examples
    --------
    >>> import exactfit as ef
    >>> fit = ef.fit_curve([[0, 0], [2, 0], [4, 0]], 2.0)
    >>> fit.position.round(6).tolist(), round(fit.loss, 6), fit.status
    ([0.0, 1.0, 2.0], 0.666667, 'optimal')
    """
    with Run(
        "fit_curve", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        length = None if length is None else checks.number(length, "length", low=0)
        tol = checks.tolerance(tol)
        method = checked_method(method)
        X, weights, kernel, names = checked_input(X, sample_weight, kernel)
        fit, _ = solve_curve(
            X,
            weights,
            length,
            tol=tol,
            prove=prove,
            rng=rng,
            run=run,
            kernel=kernel,
            closed=closed,
            start=aligned(start, names, "start"),
            end=aligned(end, names, "end"),
            method=method,
            strict=True,
        )
        return run.finish(named(fit, names))


def checked_method(method: Any) -> Method:
    if method not in ("auto", "cvxpy"):
        raise ValueError(f'method must be "auto" or "cvxpy", not {method!r}')
    return method


def solve_curve(
    X: Any,
    weights: Floats | None,
    length: float | None,
    *,
    tol: float,
    prove: bool,
    rng: Seed,
    run: Run,
    effort: float | None = None,
    kernel: Kernel = None,
    closed: bool = False,
    start: Any = None,
    end: Any = None,
    method: Method = "auto",
    strict: bool = False,
    work_limit: float | None = None,
    first: stack.Try | None = None,
) -> Solved[CurveResult]:
    """`fit_curve` for checked input, inside another call's run.

    `work_limit` caps all the work, in nominal seconds on one thread, and is by default the run's own budget. A finite
    `effort` takes its place, and caps only the work beyond a first good curve. If `strict`, a Gram matrix whose
    rounding hides the loss is refused, and the result has a note if one is due. `first` is the compiled first try, if
    the caller has made it.
    """
    job = job_of(length, prove, run, work_limit, effort)
    if first is None and length is not None and kernel is None and method == "auto":
        first = _first_try(X, weights, length, closed, start, end, tol, job)
    first = first or stack.Try()
    job.budget.spend(first.work)
    job = job._replace(was_tried=first.work > 0)
    if first.fit is not None and first.is_settled:
        return Solved(first.fit, job.budget.spent)

    problem = problem_of(X, weights, run, kernel=kernel, closed=closed, start=start, end=end, strict=strict)
    job = leaving_time(job, problem)
    run = job.run

    generator = np.random.default_rng(rng)
    search = problem.search(math.inf if length is None else length, tol, generator)
    summary = Summary(search, run, job.budget)
    is_rough = False
    if length is None:
        length, is_rough = chosen_length(problem, search, summary)
        search = problem.search(length, tol, generator)
    if method == "cvxpy":
        reference.solve(search, run)
    else:
        solve(search, summary, job)
    if is_rough and search.limit != Status.TIME_LIMIT:
        search.limit = Status.WORK_LIMIT
    note = branching_note(search, summary) if strict else None
    fit = problem.result(search, length, tol, prove, run, note)
    return Solved(fit if first.fit is None else better(first.fit, fit), job.budget.spent)


def job_of(length: float | None, prove: bool, run: Run, work_limit: float | None, effort: float | None = None) -> Job:
    """For the arguments of `solve_curve`."""
    work_limit = run.work_limit if work_limit is None else work_limit
    if effort is not None and effort < math.inf:
        return Job(run, Budget(DEFAULT_WORK + effort), prove, effort)
    if work_limit is not None or run.timed:
        return Job(run, Budget(math.inf if work_limit is None else work_limit), prove)
    return Job(run, Budget(DEFAULT_WORK), prove, _GLANCE if length is None else math.inf)


def leaving_time(job: Job, problem: Problem) -> Job:
    """The job with less time, so that the result can still be measured."""
    run, finishing = job.run, _rates.FINISH_CURVE(problem.rows.X.size)
    if run.timed and finishing > 1e-3:
        return job._replace(run=run.part(1 - finishing / max(run.remaining, 2 * finishing)))
    return job


def _first_try(
    X: Any, weights: Floats | None, length: float, closed: bool, start: Any, end: Any, tol: float, job: Job
) -> stack.Try | None:
    if checks.is_sparse(X) or not stack.within_reach(*X.shape):
        return None
    effort = stack.effort_within(min(job.effort, job.budget.left, job.run.remaining), job.prove)
    settings = stack.Settings(checked_ends(X, None, closed, start, end), bool(closed), tol, job.prove, effort)
    one = Group(X[None], None if weights is None else weights[None], range(1), X.shape)
    return settings.solve(one.stacked(), one.stacked_weights(), np.array([length]), job.run)[0]


def chosen_length(problem: Problem, search: CurveSearch, summary: Summary) -> tuple[float, bool]:
    """The default length, from a search with no limit on it; and whether the work ran out before all were tried."""
    budget = summary.budget.part(0.5)
    length = max(default_length(search, summary, budget), search.shape.chord * (1 + 1e-12))
    return length * problem.span.scale, budget.exhausted()
