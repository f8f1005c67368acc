"""Fit k points or a curve to a sample, and bound how much worse that is than the best fit to the whole population.

The excess is the fit's population loss less the family's best. Each round fits the rows drawn so far and then draws new
ones, which bound the first from above (`_upper`) and the second from below (`_lower`). Given the past, the new rows are
independent of the fit, the ball and the plan, and each round has its own share of delta. So all rounds hold at once,
and any of them may be returned.
"""

import itertools
import math
import textwrap
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.checks import MAX_GRAM_ROWS
from .._core.results import Result, Status, public
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Seed
from ..bounds import excess_risk
from ..families import Curves, Points
from ._ball import Ball
from ._confidence import Shares, consistent, share_at_most
from ._lower import TOL, prove
from ._planning import Planner, budget_of
from ._shuffled import Shuffled
from ._solve import solve
from ._sources import Source, stacked
from ._upper import Upper, score, scorer_of_fit

if TYPE_CHECKING:
    from concurrent.futures import Executor

_FIRST_ROWS, _MAX_ROWS, _MAX_ENTRIES = 256, 1 << 20, 1 << 26
_PASSES = 5  # what cannot be cut short in a round takes about this many times as long as drawing its rows
_MAX_FIT_ROWS, _MAX_KERNEL_FIT_ROWS = 50_000, 1500
_MOST_OUTSIDE = 0.05  # a ball that may miss more of the population supports no "confident"
_FIT_EFFORT, _LOWER_EFFORT, _ATTEMPTS = 0.5, 5.0, 4  # nominal seconds, and rounds that may spend the second


@public()
@dataclass(frozen=True, repr=False, eq=False)
class SubsampleFit(Result):
    """With probability 1 - `delta`, the population loss of `fit` is within `excess_bound` of the family's best.

    Attributes
    ----------
    status : Status
        ``"confident"`` if ``excess_bound <= eps``, or ``"optimal"`` if that is certain because every row was used.
        Otherwise the reason for stopping short. It is never ``"confident"`` with an `outside_share` above 5%.
    excess_bound : float
        The bound that was reached.
    delta : float
        0 if the bound is certain.
    n_samples : int
        All the rows drawn.
    fit : KMeansResult or CurveResult
        Its own fields describe `sample`, not the population.
    lower, upper : float
        The family's best loss is at least `lower`, and the fit's loss at most `upper`. They are 0 and infinity for a
        fixed sample size, whose bound is on their difference alone.
    center : ndarray of shape (m,), or None under a kernel
    radius : float
        The ball that holds the population or, for a sampler with no radius, that the population is projected onto.
    outside_share : float
        A bound on the share of the population outside the ball; 0 for an array, or if the radius was given.
    sample : array or sparse matrix
        The rows that were fitted. Under a kernel, ``fit.coefficients`` refers to them; with a precomputed Gram matrix
        they are a column of row numbers.
    """

    status: Status
    excess_bound: float
    delta: float
    n_samples: int
    fit: Any
    lower: float
    upper: float
    center: Floats | None
    radius: float
    outside_share: float
    sample: Any = field(repr=False)

    def __repr__(self) -> str:
        if not self.outside_share:
            return super().__repr__()
        caveat = (
            f"No radius was given, so these bounds are for the population projected onto a ball of radius "
            f"{self.radius:.4g}. That may move up to {100 * self.outside_share:.3g}% of it, and what those rows "
            "add to the loss beyond the ball is left out."
        )
        return f"{super().__repr__()}\n{textwrap.fill(caveat, 100)}"


def subsample_fit(
    source: Any,
    family: Points | Curves,
    *,
    eps: float | None = None,
    delta: float = 0.05,
    radius: float | None = None,
    center: Any = None,
    kernel: Kernel = None,
    n_samples: int | None = None,
    max_samples: int | None = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> SubsampleFit:
    """Fit k points or a curve from as few random rows as it takes to prove an excess risk of at most `eps`.

    Parameters
    ----------
    source : array, sparse matrix, memory map, data frame, Arrow table, Dask array or frame, or callable
        Rows of shape (n, m), or ``sampler(n, rng)``, which returns n independent rows. With a `radius`, only the drawn
        rows are read. An array that is no larger than the sample would be is fitted whole. A Dask frame is read once
        more, to count its rows.
    family : Points or Curves
    eps : float
        The excess mean squared distance allowed. It may be left out if `n_samples` is given.
    delta : float, default 0.05
        The chance that the bound is wrong.
    radius : float, optional
        The radius of a ball about `center` that holds the whole population. Without it, an array is read once to
        find one. For a sampler, a ball is drawn around the first rows, and the result is about the population projected
        onto that ball.
    center : array of shape (m,), optional
        By default the origin if `radius` is given, and otherwise the mean of the first rows. Under a kernel it is
        always the origin of the feature space, so that a Gaussian kernel has ``radius=1``.
    kernel : "precomputed" or callable, optional
        `source` is a Gram matrix, or ``kernel(A, B)`` gives the dot products of two sets of rows.
    n_samples : int, optional
        Follow the paper instead: draw exactly this many rows, fit them all, and report `bounds.excess_risk`.
    max_samples : int, optional
        The most rows to draw. By default 2^20, or as many as take 512 MB, but at least 2,048.
    time_limit : float, optional
        Seconds for the whole call. Without it, the work is capped at a fixed amount, and results repeat.
    work_limit : float, optional
        A budget in nominal seconds, in place of the default one.
    n_jobs : int, optional
        Threads; every available core by default.
    executor : concurrent.futures.Executor, optional
        Solves the blocks of the lower bound. The result is the same.
    rng : int or numpy.random.Generator, default 0
        Draws the rows and seeds the solvers.
    progress : bool, optional
        Show a progress bar; by default, for long calls on a terminal or in a notebook.

    Returns
    -------
    SubsampleFit
        If the budget ends first, `excess_bound` is above `eps` and `status` says why. Ctrl-C raises
        `KeyboardInterrupt` with the result so far as its ``.result``.
    """
    if not isinstance(family, Points | Curves):
        raise ValueError(f"family must be Points or Curves, the families that can be fitted, not {family!r}")
    if eps is None and n_samples is None:
        raise ValueError("give eps, the excess risk to reach, or n_samples, a fixed number of rows")
    eps = math.inf if eps is None else checks.number(eps, "eps", low=0, strict=True)
    max_samples = None if max_samples is None else checks.count(max_samples, "max_samples", low=2)
    n_samples = None if n_samples is None else checks.count(n_samples, "n_samples", low=2)
    rows = Source(source, checks.kernel(kernel))
    if isinstance(family, Points):
        checks.cluster_count(family.k, int(min(rows.n_rows, n_samples or max_samples or _MAX_ROWS)))
    sampling = _Sampling(rows, family, eps, checks.probability(delta), radius, center, np.random.default_rng(rng))
    with Run(
        "subsample_fit",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        run.hold_blas()
        result = _grow(sampling, max_samples, run) if n_samples is None else _fit_fixed(sampling, n_samples, run)
        reached = Status.CONFIDENT if result.delta else Status.OPTIMAL
        status = reached if sampling.is_enough(result) else run.status(math.inf, 0.0)
        status = Status.TIME_LIMIT if sampling.out_of_time and status == Status.WORK_LIMIT else status
        return run.finish(replace(result, status=status, n_samples=sampling.drawn))


@dataclass
class _Sampling:
    source: Source
    family: Points | Curves
    eps: float
    delta: float
    radius: float | None
    center: Any
    rng: np.random.Generator
    drawn: int = 0
    attempts: float = 0  # at a lower bound
    out_of_time: bool = False  # whether another round would overrun the time limit
    enclosing: Ball | None = None  # found by reading a whole array

    @property
    def ball_is_fitted(self) -> bool:
        return self.radius is None and self.enclosing is None

    def is_enough(self, result: "SubsampleFit") -> bool:
        return result.excess_bound <= self.eps and result.outside_share <= _MOST_OUTSIDE

    def enclose(self, first: Any, run: Run) -> bool:
        """Find a ball about the first rows' mean that holds all of an array. False if the run stops first."""
        if self.radius is not None or self.source.n_rows == math.inf:
            return True
        ball = self.ball_around(first)
        for rows in self.source.scan():
            if run.stopped:
                return False
            ball = replace(ball, radius=max(ball.radius, float(ball.distances(rows, run.threads).max())))
        self.enclosing = replace(ball, is_fitted=False)
        return True

    def unenclosed(self, rows: Any, run: Run) -> "SubsampleFit":
        """A fit with no bound, since the rows that were not read could be anywhere."""
        ball = self.ball_around(rows)
        return _result(math.inf, self.delta, self.fit(rows, ball, run, 0.0), 0.0, math.inf, ball, 1.0, rows)

    def ball_around(self, rows: Any) -> Ball:
        return self.enclosing or Ball.around(rows, self.radius, self.center, self.source.kernel)

    def checked(self, rows: Any, numbers: Indices | None) -> Any:
        self.drawn += rows.shape[0]
        if self.radius is not None:
            self.ball_around(rows).check(rows, numbers)
        return rows

    def draw(self, n: int) -> Any:
        return self.checked(*self.source.draw(n, self.rng))

    def fit(self, rows: Any, ball: Ball, run: Run, effort: float | None, tol: float | None = None) -> Any:
        """With `tol`, the fit is proven too."""
        return solve(
            ball.for_solver(rows),
            self.family,
            ball.solver_kernel,
            tol=TOL if tol is None else tol,
            prove=tol is not None,
            rng=self.rng,
            run=run.part(quiet=tol is None),
            effort=effort,
        )


def _result(
    excess: float, delta: float, fit: Any, lower: float, upper: float, ball: Ball, outside: float, sample: Any
) -> SubsampleFit:
    return SubsampleFit(
        Status.WORK_LIMIT, excess, delta, 0, fit, lower, upper, ball.center, ball.radius, outside, sample
    )


def _in_order(rows: Any) -> Shuffled:
    return Shuffled(rows, np.arange(rows.shape[0]))


def _grow(sampling: _Sampling, max_samples: int | None, run: Run) -> SubsampleFit:
    """Run ever larger rounds until one reaches eps, the budget ends, or it is cheaper to read the whole array."""
    first = max(_FIRST_ROWS, 10 * sampling.family.k if isinstance(sampling.family, Points) else 0)
    whole_rows = min(max_samples or _MAX_ROWS, MAX_GRAM_ROWS // 2 if sampling.source.kernel else math.inf)
    if sampling.source.n_rows <= min(3 * first, whole_rows):
        return _fit_whole(sampling, run)
    training = sampling.draw(first if max_samples is None else max(min(first, max_samples // 3), 1))
    if not sampling.enclose(training, run):
        return sampling.unenclosed(training, run)
    most = max_samples or max(min(_MAX_ROWS, _MAX_ENTRIES // _in_order(training).width), 2048, 3 * first)
    size, upper, best = min(2 * first, most - sampling.drawn), None, None
    for look in itertools.count():
        shares = Shares.of(sampling.delta, ball_is_fitted=sampling.ball_is_fitted, look=look)
        started = time.monotonic()
        fresh, attempts = sampling.draw(size), sampling.attempts
        seconds_a_row = _PASSES * (time.monotonic() - started + 1e-6) / max(size, 1)
        result, upper = _round(sampling, training, fresh, upper, shares, sampling.drawn >= most, run)
        best = _better(best, result, sampling, run)
        run.report(done=sampling.drawn, total=most, note=f"excess at most {best.excess_bound:.4g}")
        if sampling.is_enough(best) or sampling.drawn >= most or run.stopped:
            break
        growth = max(
            _growth(upper, sampling.eps, shares), 4 if sampling.attempts > attempts else 2
        )  # attempts are dear
        affordable = run.remaining / seconds_a_row  # infinite without a time limit
        size = int(min(size * growth, most - sampling.drawn, affordable))
        if sampling.source.n_rows <= min(sampling.drawn + size, whole_rows, affordable):
            return _better(best, _fit_whole(sampling, run), sampling, run)
        sampling.out_of_time = affordable < fresh.shape[0] / 2
        if sampling.out_of_time or (sampling.attempts >= _ATTEMPTS and not run.timed):
            break
        training = stacked(training, fresh)
    assert best is not None
    return best


def _round(
    sampling: _Sampling, training: Any, fresh: Any, previous: Upper | None, shares: Shares, is_last: bool, run: Run
) -> tuple[SubsampleFit, Upper]:
    """Fit the training rows and bound the excess on the fresh ones. Only a last round proves what cannot reach eps."""
    ball, rows = sampling.ball_around(training), _in_order(fresh)
    sample = training[: _MAX_FIT_ROWS if sampling.source.kernel is None else _MAX_KERNEL_FIT_ROWS]
    fit = sampling.fit(sample, ball, run.part(0.3), _FIT_EFFORT)
    upper, lower = score(scorer_of_fit(fit, sample, ball), rows, shares, run.part(0.5)), 0.0
    if upper.bound > sampling.eps and (is_last or upper.bound - upper.mean < sampling.eps):
        # The plan must not depend on the fresh rows, so it aims at a forecast of their upper bound.
        expected = (
            previous.forecast(len(rows) / len(previous.losses), shares.upper)
            if previous is not None and len(previous.losses)
            else fit.loss + sampling.eps / 2
        )
        phase = run.part(1.0 if is_last else 0.5)
        plan = Planner(sampling.family, _in_order(training), ball, len(rows), shares.lower, sampling.rng).choose(
            expected - sampling.eps, budget_of(phase, _LOWER_EFFORT), phase.part(0.45), insist=is_last
        )
        proof = prove(plan, rows, ball, shares.lower, upper.bound - sampling.eps, sampling.rng, phase)
        lower = proof.bound
        if plan is not None:  # blocks that were solved to the end did not use all their effort
            sampling.attempts += 1 if proof.estimate < (1 - 2 * TOL) * proof.ceiling else 0.5
    lower = consistent(lower, "blocks", upper.bound - upper.hidden, shares)
    return _result(
        upper.bound - lower, sampling.delta, fit, lower, upper.bound, ball, upper.outside_share, sample
    ), upper


def _better(old: SubsampleFit | None, new: SubsampleFit, sampling: _Sampling, run: Run) -> SubsampleFit:
    """With a fitted ball, a finished round always replaces the last: its rows may show what the old ball had hidden."""
    if old is None or new.excess_bound < old.excess_bound or (sampling.ball_is_fitted and not run.stopped):
        return new
    return old


def _growth(upper: Upper, eps: float, shares: Shares) -> int:
    """How many times as many rows would leave at least half of eps for the lower bound, or need none at all."""
    target = max(upper.mean + eps / 2, 0.9 * eps)
    return next((factor for factor in (2, 3, 4, 6) if upper.forecast(factor, shares.upper / 2) <= target), 8)


def _fit_whole(sampling: _Sampling, run: Run) -> SubsampleFit:
    """With every row in hand nothing is left to chance: the excess is at most the solver's gap."""
    numbers = np.arange(int(sampling.source.n_rows))
    rows = sampling.checked(sampling.source.read(numbers), numbers)
    ball = sampling.ball_around(rows)
    loss = sampling.fit(rows, ball, run.part(0.2), 0.0).loss
    fit = sampling.fit(rows, ball, run, None, tol=min(0.9 * sampling.eps / loss, 1.0) if loss else 1.0)
    return _result(fit.loss - fit.lower_bound, 0.0, fit, fit.lower_bound, fit.loss, ball, 0.0, rows)


def _fit_fixed(sampling: _Sampling, n: int, run: Run) -> SubsampleFit:
    """Sections 8.1 and 8.2. Without a radius, a tenth of the rows fix the ball and are not fitted."""
    if sampling.source.kernel is not None and n > MAX_GRAM_ROWS:
        raise ValueError(f"n_samples is {n:,}, past the limit of {MAX_GRAM_ROWS:,} rows under a kernel")
    aside = sampling.draw(max(n // 10, 1)) if sampling.radius is None else None
    if aside is not None and not sampling.enclose(aside, run):
        return sampling.unenclosed(aside, run)
    rows = sampling.draw(n - sampling.drawn)
    ball = sampling.ball_around(rows if aside is None else aside)
    shares, size = Shares.of(sampling.delta, ball_is_fitted=ball.is_fitted), rows.shape[0]
    fit = sampling.fit(rows, ball, run, None, tol=TOL)
    excess = (
        excess_risk(
            sampling.family, size, shares.upper + shares.lower, radius=ball.limit, slack=fit.loss - fit.lower_bound
        )
        if ball.radius
        else 0.0
    )
    projected, raw, outside = scorer_of_fit(fit, rows, ball).losses(rows)
    if ball.kernel is not None:
        fit = replace(fit, coefficients=fit.coefficients * ball.shrinkage(ball.distances(rows)))
    return _result(
        excess + max(float((raw - projected).mean()), 0.0),
        sampling.delta,
        fit,
        0.0,
        math.inf,
        ball,
        share_at_most(outside, size, shares.outside) if ball.is_fitted else 0.0,
        rows,
    )
