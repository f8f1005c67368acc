"""`fit_curve_batch`: one curve for each of many samples."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.run import Run
from .._core.types import Floats, Kernel, Seed
from .._solve.batch import better, naming_sample, solve_each
from .._solve.ledger import Ledger
from .._solve.samples import Group, groups_of
from ..kernels import project_to_curve
from . import _rates
from ._engines import DEFAULT_WORK
from ._fit import Method, checked_method, solve_curve
from ._problem import checked_ends
from ._results import CurveBatchResult, CurveResult
from .exact import stack

if TYPE_CHECKING:
    from concurrent.futures import Executor

_CHUNK_SECONDS, _REMOTE_CHUNK_SECONDS = 0.005, 0.05  # long beside handing a chunk out, short enough to balance
_FIRST_SHARE = 0.5  # of a sample's time: the most that its first try takes, since work is only a guess at time


class _Chunk(NamedTuple):
    settings: stack.Settings
    samples: Group
    lengths: Floats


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
        lengths = _checked_lengths(length, sum(map(len, groups)))
        tries = _first_tries(groups, lengths, options, run)
        return run.finish(CurveBatchResult.of(_finished(groups, tries, lengths, options, run)))


def _first_tries(groups: list[Group], lengths: Floats, options: dict[str, Any], run: Run) -> list[stack.Try]:
    """The compiled search's turn at every small dense sample, a chunk at a time."""
    tries = [stack.Try()] * len(lengths)
    if options["kernel"] is not None or options["method"] != "auto":
        return tries
    budget = DEFAULT_WORK if run.work_limit is None else run.work_limit
    fair_share = _FIRST_SHARE * run.remaining * run.threads / len(lengths)
    effort = min(stack.effort_within(budget, options["prove"]), fair_share)
    seconds = _CHUNK_SECONDS if run.executor is None else _REMOTE_CHUNK_SECONDS
    positions: list[int] = []

    def chunks_of_all() -> Iterator[_Chunk]:
        for group in groups:
            if group.sparse or not stack.within_reach(*group.shape):
                continue
            given = options["closed"], options["start"], options["end"]
            ends = naming_sample(group.positions[0], checked_ends, group.samples[0], None, *given)
            settings = stack.Settings(ends, bool(options["closed"]), options["tol"], options["prove"], effort)
            size = min(math.ceil(seconds / _usual_work(*group.shape)), group.chunk_size)
            start = 0
            while start < len(group):  # once the run has stopped there is no load to balance
                chunk = group[start : start + (group.chunk_size if run.stopped else size)]
                run.report(done=len(positions), total=len(lengths))
                positions.extend(chunk.positions)
                yield _Chunk(settings, chunk, lengths[chunk.positions])
                start += len(chunk)

    solved = run.spread(_try_chunk, chunks_of_all())
    for position, first in zip(positions, itertools.chain.from_iterable(solved), strict=True):
        tries[position] = first
    return tries


def _usual_work(rows: int, columns: int) -> float:
    """A rough guess at one sample's, to size the chunks. It doubles for every two rows or so."""
    return _rates.SMALL_CURVE(rows * columns, 2 ** (0.6 * min(rows, 32)))


def _try_chunk(chunk: _Chunk, run: Run) -> list[stack.Try]:
    return chunk.settings.solve(chunk.samples.stacked(), chunk.samples.stacked_weights(), chunk.lengths, run)


def _finished(
    groups: list[Group], tries: list[stack.Try], lengths: Floats, options: dict[str, Any], run: Run
) -> list[CurveResult]:
    """Every sample's fit, once the general solver has had those that the first try left open."""
    fits: list[Any] = [first.fit for first in tries]
    still_open = {
        position: (group, i)
        for group in groups
        for i, position in enumerate(group.positions)
        if not tries[position].is_settled
    }
    if run.stopped:  # those that have a fit keep it
        still_open = {position: place for position, place in still_open.items() if fits[position] is None}
    ones = [group[i : i + 1] for _, (group, i) in sorted(still_open.items())]
    spent = np.array([first.work for first in tries])
    solve = functools.partial(_solve_one, options, lengths, spent)
    for one, fit in zip(ones, solve_each(solve, ones, run, finished=len(fits) - len(ones)), strict=True):
        position = one.positions[0]
        if fit is not None:
            fits[position] = fit if fits[position] is None else better(fits[position], fit)
        elif fits[position] is None:
            fits[position] = naming_sample(position, _unsearched, options, lengths, spent, one, run.part(0.0))
    if run.stopped:
        ended = run.status(1.0, 0.0)
        for position, first in enumerate(tries):
            if fits[position] is first.fit and not first.is_settled and fits[position].status != ended:
                fits[position] = replace(fits[position], status=ended)
    return fits


def _checked_lengths(length: Any, count: int) -> Floats:
    if np.ndim(length) == 0:
        return np.broadcast_to(checks.number(length, "length", low=0), count)
    if len(length) != count:
        raise ValueError(f"length must have one entry for each of the {count} samples")
    return np.array([checks.number(each, "length", low=0) for each in length])


def _solve_one(options: dict[str, Any], lengths: Floats, spent: Floats, one: Group, run: Run) -> CurveResult:
    X, weights = one.sample(0, options["kernel"])
    length, first = float(lengths[one.positions[0]]), stack.Try(work=float(spent[one.positions[0]]))
    return solve_curve(X, weights, length, run=run, strict=True, first=first, **options).fit


def _unsearched(options: dict[str, Any], lengths: Floats, spent: Floats, one: Group, run: Run) -> CurveResult:
    """The shortest curve allowed, for a sample that the time did not reach. A callable kernel is not called."""
    kernel = options["kernel"]
    length = float(lengths[one.positions[0]])
    X, weights = one.sample(0, kernel)
    ends = checked_ends(X, kernel, options["closed"], options["start"], options["end"])
    if (kernel is not None and ends.pins) or ends.chord > length:
        return _solve_one(options, lengths, spent, one, run)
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
