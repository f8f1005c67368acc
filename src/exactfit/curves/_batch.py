"""`fit_curve_batch`: one curve for each of many samples."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.run import Run
from .._core.types import Floats, Kernel, Seed
from .._solve.batch import naming_sample, solve_each
from .._solve.ledger import Ledger
from .._solve.samples import Group, groups_of
from ..kernels import project_to_curve
from ._fit import Method, checked_method, solve_curve
from ._problem import checked_ends
from ._results import CurveBatchResult, CurveResult

if TYPE_CHECKING:
    from concurrent.futures import Executor


def fit_curve_batch(
    samples: Any,
    length: Any,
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
) -> CurveBatchResult:
    """Fit a curve to each sample, as `fit_curve` does, in parallel.

    Parameters
    ----------
    samples : array-like of shape (B, s, m), or a list of B matrices of any sizes
    length : float or array-like of shape (B,)
        The greatest length, for all samples or for each.
    sample_weight : array-like of shape (B, s) or (s,), or a list of B arrays, optional
    kernel, closed, start, end, method, prove, tol, n_jobs, rng, progress
        As in `fit_curve`, for every sample.
    time_limit : float, optional
        Seconds for the whole batch. Every sample gets a fair share first, and what is left goes to the unproven ones.
        A sample that is not reached gets the shortest curve, with an infinite loss if the kernel is a callable.
        Without it, each sample gets the work budget of one `fit_curve`.
    work_limit : float, optional
        That budget, in nominal seconds.
    executor : concurrent.futures.Executor, optional
        Runs the samples, with the same results.

    Returns
    -------
    CurveBatchResult

    Examples
    --------
    >>> import exactfit as ef
    >>> ef.fit_curve_batch([[[0], [4]], [[0], [1], [8]]], 2.0).status.tolist()
    ['optimal', 'optimal']
    """
    with Run(
        "fit_curve_batch",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        options = {
            "tol": checks.tolerance(tol),
            "kernel": checks.kernel(kernel),
            "method": checked_method(method),
            "closed": closed,
            "start": start,
            "end": end,
            "prove": prove,
            "rng": checks.seed(rng),
            "work_limit": run.work_limit,  # an executor's runs do not have it
        }
        groups = groups_of(samples, sample_weight, kernel, checks.MAX_GRAM_ROWS)
        ones = [group[i : i + 1] for group in groups for i in range(len(group))]
        ones.sort(key=lambda one: one.positions[0])
        lengths = _checked_lengths(length, len(ones))
        fits = solve_each(functools.partial(_solve_one, options, lengths), ones, run)
        for i, one in enumerate(ones):
            if fits[i] is None:
                fits[i] = naming_sample(i, _unsearched, options, lengths, one, run.part(0.0))
        return run.finish(CurveBatchResult.of(fits))


def _checked_lengths(length: Any, count: int) -> Floats:
    if np.ndim(length) == 0:
        return np.broadcast_to(checks.number(length, "length", low=0), count)
    if len(length) != count:
        raise ValueError(f"length must have one entry for each of the {count} samples")
    return np.array([checks.number(each, "length", low=0) for each in length])


def _solve_one(options: dict[str, Any], lengths: Floats, one: Group, run: Run) -> CurveResult:
    X, weights = one.sample(0, options["kernel"])
    return solve_curve(X, weights, float(lengths[one.positions[0]]), run=run, strict=True, **options).fit


def _unsearched(options: dict[str, Any], lengths: Floats, one: Group, run: Run) -> CurveResult:
    """The shortest curve allowed, for a sample that the time did not reach. A callable kernel is not called."""
    kernel = options["kernel"]
    length = float(lengths[one.positions[0]])
    X, weights = one.sample(0, kernel)
    ends = checked_ends(X, kernel, options["closed"], options["start"], options["end"])
    if (kernel is not None and ends.pins) or ends.chord > length:
        return _solve_one(options, lengths, one, run)
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    ledger = Ledger("curve", options["tol"])
    vertices = None
    position = np.zeros(len(shares))
    if kernel is None:
        vertices = np.array(ends.pins or [shares @ X])
        position, squares = project_to_curve(X, vertices, n_jobs=1)
        ledger.record(float(shares @ squares))
    elif not callable(kernel):
        ledger.record(abs(float(shares @ X.diagonal() - shares @ (X @ shares))))
    return CurveResult(
        **ledger.outcome(run),
        length=ends.chord,
        max_length=length,
        closed=bool(options["closed"]),
        vertices=vertices,
        position=position,
        coefficients=None if kernel is None else shares[None],
    )
