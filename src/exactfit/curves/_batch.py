"""`fit_curve_batch`: one curve for each of many samples."""

import functools
import itertools
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.parallel import chunks
from .._core.results import Status, relative_gap
from .._core.run import Run
from .._core.types import Floats, Kernel, Seed
from ..kernels import project_to_curve
from ._fit import Method, checked_method, solve_curve
from ._problem import checked_ends
from ._results import CurveBatchResult, CurveResult

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Sample(NamedTuple):
    X: Any
    weights: Floats | None
    length: float


def fit_curve_batch(samples: Any, length: Any, *, sample_weight: Any = None, kernel: Kernel = None,
                    closed: bool = False, start: Any = None, end: Any = None, method: Method = "auto",
                    prove: bool = True, tol: float = 1e-6, time_limit: float | None = None, n_jobs: int | None = None,
                    executor: "Executor | None" = None, rng: Seed = 0,
                    progress: bool | None = None) -> CurveBatchResult:
    """Fit a curve to each sample, as `fit_curve` does, in parallel.

    Parameters
    ----------
    samples : array-like of shape (B, s, m), or a list of B matrices of any sizes
    length : float or array-like of shape (B,)
        The greatest length, for all samples or for each.
    sample_weight : array-like of shape (B, s), or a list of B arrays, optional
    kernel, closed, start, end, method, prove, tol, n_jobs, rng, progress
        As in `fit_curve`, for every sample.
    time_limit : float, optional
        Seconds for the whole batch. Every sample gets a fair share first, and what is left goes to the unproven ones.
        Without it, each sample gets the work budget of one `fit_curve`.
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
    with Run("fit_curve_batch", time_limit=time_limit, n_jobs=n_jobs, executor=executor, progress=progress) as run:
        seed = rng if isinstance(rng, int) else int(np.random.default_rng(rng).integers(1 << 62))
        options = {"tol": checks.tolerance(tol), "kernel": checks.kernel(kernel), "method": checked_method(method),
                   "closed": closed, "start": start, "end": end, "prove": prove, "rng": seed}
        checked = _checked_samples(samples, length, sample_weight, kernel)
        fits = _fit_all(checked, options, run, finished=0)
        again = [i for i, fit in enumerate(fits) if fit.status == Status.TIME_LIMIT]
        if 0 < len(again) < len(fits) and not run.stopped:
            for i, fit in zip(again, _fit_all([checked[i] for i in again], options, run, len(fits) - len(again)),
                              strict=True):
                best, bound = min(fit, fits[i], key=lambda fit: fit.loss), max(fit.lower_bound, fits[i].lower_bound)
                gap = min(fit.gap, relative_gap(best.loss, bound))
                fits[i] = replace(best, lower_bound=min(bound, best.loss), gap=gap,
                                  status=Status.OPTIMAL if gap <= tol else fit.status)
        return run.finish(CurveBatchResult.of(fits))


def _checked_samples(samples: Any, length: Any, sample_weight: Any, kernel: Kernel) -> list[Sample]:
    if checks.is_sparse(samples) or (isinstance(samples, np.ndarray) and samples.dtype != object and samples.ndim != 3):
        raise ValueError(f"samples must have shape (B, s, m) or be a list of matrices, but has shape {samples.shape}")
    tables = [checks.rows(X, kernel, name=f"sample {i}") for i, X in enumerate(samples)]
    if not tables:
        raise ValueError("samples is empty")
    lengths = [length] * len(tables) if np.ndim(length) == 0 else length
    weights = [None] * len(tables) if sample_weight is None else sample_weight
    for name, values in (("length", lengths), ("sample_weight", weights)):
        if not hasattr(values, "__len__") or len(values) != len(tables):
            raise ValueError(f"{name} must have one entry for each of the {len(tables)} samples")
    return [Sample(X, checks.weights(w, X.shape[0], f"sample_weight of sample {i}"),
                   checks.number(size, "length", low=0))
            for i, (X, w, size) in enumerate(zip(tables, weights, lengths, strict=True))]


def _fit_all(samples: list[Sample], options: dict[str, Any], run: Run, finished: int) -> list[CurveResult]:
    def groups() -> Any:
        for part in chunks(len(samples), min(len(samples) // 64 + 1, 32)):
            run.report(done=finished + part.start, total=finished + len(samples))
            yield samples[part]

    seconds = run.remaining * min(run.threads / len(samples), 1)
    return list(itertools.chain.from_iterable(run.spread(functools.partial(_fit_group, options, seconds), groups())))


def _fit_group(options: dict[str, Any], seconds: float, samples: list[Sample], run: Run) -> list[CurveResult]:
    """`seconds` is each sample's share of the time."""
    fits = []
    for sample in samples:
        if run.stopped and options["kernel"] is None:
            fits.append(_unsearched(sample, options, run))
        else:
            share = seconds / max(run.remaining, seconds, 1e-9) if seconds < math.inf else 1.0
            fits.append(solve_curve(*sample, run=run.part(share), **options))
    return fits


def _unsearched(sample: Sample, options: dict[str, Any], run: Run) -> CurveResult:
    """The shortest curve allowed, for a sample that the time did not reach."""
    X, weights, length = sample
    ends = checked_ends(X, None, options["closed"], options["start"], options["end"])
    if ends.chord >= length:
        return solve_curve(*sample, run=run, **options)
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    vertices = np.array(ends.pins or [shares @ X])
    position, squares = project_to_curve(X, vertices, n_jobs=1)
    loss = float(shares @ squares)
    gap = float(loss > 0)
    return CurveResult(run.status(gap, options["tol"]), loss, 0.0, gap, ends.chord, length, bool(options["closed"]),
                       vertices, position)
