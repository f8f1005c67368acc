"""`curve_path`: loss against length, to help choose the length."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.names import aligned, named, names_of
from .._core.run import Run
from .._core.types import Kernel, Matrix, Seed
from ._engines import DEFAULT_EFFORT, Engines
from ._fit import chosen_length
from ._problem import CurveProblem
from ._results import CurvePath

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
        checks.same_index(X, sample_weight=sample_weight)
        tol, kernel = checks.tolerance(tol), checks.kernel(kernel)
        names = None if kernel == "precomputed" else names_of(X)
        start, end = aligned(start, names, "start"), aligned(end, names, "end")
        X = checks.rows(X, kernel)
        problem = CurveProblem(
            X,
            checks.weights(sample_weight, X.shape[0]),
            run,
            kernel=kernel,
            closed=closed,
            start=start,
            end=end,
            strict=True,
        )
        generator, engines = np.random.default_rng(rng), Engines(run)
        if lengths is None:
            least = problem.search(math.inf, tol, generator).shape.chord * problem.span.scale
            lengths = least + (chosen_length(problem, engines, generator) - least) * _DEFAULT_SHARES
        if np.ndim(lengths) != 1 or not len(lengths):
            raise ValueError(f"lengths must be a list of at least one number, but has shape {np.shape(lengths)}")
        lengths = [checks.number(length, "length", low=0) for length in lengths]
        searches = [problem.search(length, tol, generator) for length in lengths]
        rising = [searches[i] for i in np.argsort(lengths, kind="stable")]

        effort = run.effort(DEFAULT_EFFORT) / len(lengths)
        for done, search in enumerate(rising):
            run.report(done=done, total=len(rising))
            warm = rising[done - 1].vertices if done else None
            if warm is not None:
                search.adopt(rising[done - 1])
            engines.solve(search, run.part(1 / (len(rising) - done + 0.3), quiet=True), effort, prove=prove, warm=warm)
        for longer, shorter in zip(rising[:0:-1], rising[-2::-1], strict=True):
            shorter.prove(longer.bounds[0])
        return run.finish(
            CurvePath.of(
                [
                    named(problem.result(search, length, tol, prove, run), names)
                    for search, length in zip(searches, lengths, strict=True)
                ]
            )
        )
