"""`curve_path`: loss against length, to help choose the length."""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.inputs import checked_input
from .._core.names import aligned, named
from .._core.run import Run
from .._core.types import Kernel, Matrix, Seed
from .._solve.budget import Budget
from ._engines import DEFAULT_WORK, Job, solve
from ._fit import chosen_length
from ._problem import problem_of
from ._results import CurvePath
from ._search import CurveSearch
from .heuristics.summary import Summary

if TYPE_CHECKING:
    from concurrent.futures import Executor

_DEFAULT_SHARES = np.arange(1, 13) / 8  # of the default length


def curve_path(
    X: Matrix,
    lengths: Any = None,
    *,
    sample_weight: Any = None,
    kernel: Kernel = None,
    closed: bool = False,
    start: Any = None,
    end: Any = None,
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> CurvePath:
    """Fit a curve for each of several lengths. Look for the length at which the loss stops falling steeply.

    The fits share their clusterings and routes, and each also starts from the curve before it.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
    lengths : array-like of shape (p,), optional
        By default, twelve even steps of which the eighth is the default length of `fit_curve`.
    sample_weight, kernel, closed, start, end, prove, tol, n_jobs, executor, rng, progress
        As in `fit_curve`.
    time_limit : float, optional
        Seconds for the whole path. Without it, the fits share the work budget of one `fit_curve`.
    work_limit : float, optional
        That budget, in nominal seconds.

    Returns
    -------
    CurvePath

    Examples
    --------
    >>> import exactfit as ef
    >>> ef.curve_path([[0, 0], [4, 0]], [0, 2, 4]).loss.round(6).tolist()
    [4.0, 1.0, 0.0]
    """
    with Run(
        "curve_path", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        tol = checks.tolerance(tol)
        if lengths is not None:
            lengths = _checked_lengths(lengths)
        X, weights, kernel, names = checked_input(X, sample_weight, kernel)
        start, end = aligned(start, names, "start"), aligned(end, names, "end")
        problem = problem_of(X, weights, run, kernel=kernel, closed=closed, start=start, end=end, strict=True)
        generator = np.random.default_rng(rng)
        unlimited = problem.search(math.inf, tol, generator)
        summary = Summary(unlimited, run, Budget(run.effort(DEFAULT_WORK)))
        if lengths is None:
            least = unlimited.shape.chord * problem.span.scale
            default = chosen_length(problem, unlimited, summary)[0]
            lengths = (least + (default - least) * _DEFAULT_SHARES).tolist()
        searches = [problem.search(length, tol, generator) for length in lengths]
        _solve_rising([searches[i] for i in np.argsort(lengths, kind="stable")], summary, run, prove)
        fits = [
            named(problem.result(search, length, tol, prove, run), names)
            for search, length in zip(searches, lengths, strict=True)
        ]
        return run.finish(CurvePath.of(fits))


def _checked_lengths(lengths: Any) -> list[float]:
    if np.ndim(lengths) != 1 or not len(lengths):
        raise ValueError(f"lengths must be a list of at least one number, but has shape {np.shape(lengths)}")
    return [checks.number(length, "length", low=0) for length in lengths]


def _solve_rising(searches: list[CurveSearch], summary: Summary, run: Run, prove: bool) -> None:
    """Each gets an equal share of what is left. A curve serves any greater length, and a bound any smaller one."""
    for done, search in enumerate(searches):
        run.report(done=done, total=len(searches))
        warm = None
        if done:
            search.adopt(searches[done - 1])
            warm = search.vertices
        left = len(searches) - done
        # Some time is kept back for measuring the results.
        job = Job(run.part(1 / (left + 0.3), quiet=True), summary.budget.part(1 / left), prove)
        solve(search, summary, job, warm)
    for longer, shorter in itertools.pairwise(reversed(searches)):
        shorter.prove(longer.bounds[0])
