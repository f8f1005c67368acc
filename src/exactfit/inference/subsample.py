"""Fit k points, a curve or a tree to a sample, and bound how much worse that is than the population's best fit.

`_rounds` and `_fixed_sample` say why their bounds hold.
"""

import math
import textwrap
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.names import named
from .._core.results import Result, Status, public
from .._core.run import Run
from .._core.types import Floats, Kernel, Seed
from ..families import Points, Solvable
from ._budget import budget_of
from ._fixed_sample import fit_fixed_sample
from ._rounds import MAX_ROWS, fit_in_rounds
from ._sampling import Outcome, Sampling
from ._sources import Source

if TYPE_CHECKING:
    from concurrent.futures import Executor


@public()
@dataclass(frozen=True, repr=False, eq=False)
class SubsampleFit(Result):
    """With probability 1 - `delta`, the population loss of `fit` is within `excess_bound` of the family's best.

    Attributes
    ----------
    status : Status
        ``"confident"`` if ``excess_bound <= eps``, or ``"optimal"`` if that is certain because every row was used.
        Otherwise the reason for stopping short, which is ``"stalled"`` if there are too few stretches or groups. It is
        never ``"confident"`` with an `outside_share` above 5%.
    excess_bound : float
        The bound that was reached.
    delta : float
        0 if the bound is certain.
    n_samples : int
        All the rows drawn, or all the stretches or groups.
    fit : KMeansResult, CurveResult or TreeResult
        Its own fields describe `sample`, not the population. It keeps the names of the source's columns.
    lower, upper : float
        The family's best loss is at least `lower`, and the fit's loss at most `upper`. They are 0 and infinity for a
        fixed sample size, whose bound is on their difference alone.
    center : ndarray of shape (m,), or None under a kernel
    radius : float
        The ball that holds the population or, for a sampler, stretches or groups with no radius, that the population
        is projected onto.
    outside_share : float
        A bound on the share of the population outside the ball; 0 for an array's own rows, or with a radius.
    sample : array or sparse matrix
        The rows that were fitted. Under a kernel, ``fit.coefficients`` refers to them; with a precomputed Gram matrix
        they are a column of row numbers.
    unit : str
        What counts as one independent draw: ``"rows"``, ``"stretches"`` or ``"groups"``.
    assumption : str or None
        For stretches or groups, what is taken to be independent, in words.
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
    unit: str = field(repr=False)
    assumption: str | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        caveats = [] if self.assumption is None else [self.assumption]
        if self.status == Status.STALLED:
            caveats.append(f"There are too few {self.unit} to prove more.")
        if self.outside_share:
            caveats.append(
                f"No radius was given, so these bounds are for the population projected onto a ball of radius "
                f"{self.radius:.4g}. That may move up to {100 * self.outside_share:.3g}% of it, and what those rows "
                "add to the loss beyond the ball is left out."
            )
        return "\n".join([super().__repr__(), *(textwrap.fill(caveat, 100) for caveat in caveats)])


def subsample_fit(
    source: Any,
    family: Solvable,
    *,
    eps: float | None = None,
    delta: float = 0.05,
    groups: Any = None,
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
    """Fit k points, a curve or a tree from as few random rows as it takes to prove an excess risk of at most `eps`.

    Parameters
    ----------
    source : array, sparse matrix, memory map, data frame, Arrow table, Dask array or frame, or callable
        Rows of shape (n, m), or ``sampler(n, rng)``, which returns n independent rows. With a `radius`, only the drawn
        rows are read, and some to check their order. An array that is no larger than the sample would be is fitted
        whole. A Dask frame is read once more, to count its rows.
    family : Points, Curves or Trees
    eps : float
        The excess mean squared distance allowed. It may be left out if `n_samples` is given.
    delta : float, default 0.05
        The chance that the bound is wrong.
    groups : array of shape (n,) or "rows", optional
        As in `manifold_test`. With groups, or with stretches of rows that look like a time series, the result is about
        the population behind the array, and `n_samples` and `max_samples` count those. With ``"rows"``, or rows that
        look independent, the array itself is the population.
    radius : float, optional
        The radius of a ball about `center` that holds the whole population. Without it, an array is read once to
        find one. For a sampler, a ball is drawn around the first rows, and the result is about the population projected
        onto that ball.
    center : array of shape (m,), optional
        By default the origin if `radius` is given, and otherwise the mean of the first rows. Under a kernel it is
        always the origin of the feature space, so that a Gaussian kernel has ``radius=1``. A Series is matched to the
        source's columns by name.
    kernel : "precomputed" or callable, optional
        `source` is a Gram matrix, or ``kernel(A, B)`` gives the dot products of two sets of rows.
    n_samples : int, optional
        Follow the paper instead: draw exactly this many rows, fit them all, and report `bounds.excess_risk`.
    max_samples : int, optional
        The most rows to draw. By default 2^20, or as many as take 512 MB, but at least 2,048.
    time_limit : float, optional
        Seconds for the whole call. Without it, the work is capped at a fixed amount, and results repeat.
    work_limit : float, optional
        That amount, in nominal seconds, for all rounds together. By default 20.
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
    if not isinstance(family, Solvable):
        raise ValueError(f"family must be Points, Curves or Trees, the families that can be fitted, not {family!r}")
    if eps is None and n_samples is None:
        raise ValueError("give eps, the excess risk to reach, or n_samples, a fixed number of rows")
    eps = math.inf if eps is None else checks.number(eps, "eps", low=0, strict=True)
    max_samples = None if max_samples is None else checks.count(max_samples, "max_samples", low=2)
    n_samples = None if n_samples is None else checks.count(n_samples, "n_samples", low=2)
    checks.same_index(source, "source", groups=groups)
    rows = Source(source, checks.kernel(kernel))
    if isinstance(family, Points):
        checks.cluster_count(family.k, int(min(rows.n_rows, n_samples or max_samples or MAX_ROWS)))
    delta = checks.probability(delta)
    with Run(
        "subsample_fit",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        run.hold_blas()
        draws = rows.dependent_draws(groups)
        generator = np.random.default_rng(rng)
        sampling = Sampling(rows, draws, family, eps, delta, radius, center, budget_of(run), generator)
        if draws is not None and draws.are_too_few:
            outcome = sampling.without_a_claim(n_samples or max_samples, run)
        elif n_samples is None:
            outcome = fit_in_rounds(sampling, max_samples, run)
        else:
            outcome = fit_fixed_sample(sampling, n_samples, run)
        return run.finish(
            SubsampleFit(
                status=_status(outcome, sampling, run),
                excess_bound=outcome.excess_bound,
                delta=0.0 if outcome.is_certain else delta,
                n_samples=sampling.drawn,
                fit=named(outcome.fit, rows.names),
                lower=outcome.lower,
                upper=outcome.upper,
                center=outcome.ball.center,
                radius=outcome.ball.radius,
                outside_share=outcome.outside_share,
                sample=outcome.sample,
                unit="rows" if draws is None else draws.unit,
                assumption=None if draws is None else draws.assumption,
            )
        )


def _status(outcome: Outcome, sampling: Sampling, run: Run) -> Status:
    if sampling.draws is not None and sampling.draws.are_too_few:
        return run.status(math.inf, 0.0, otherwise=Status.STALLED)
    if sampling.is_enough(outcome):
        return Status.OPTIMAL if outcome.is_certain else Status.CONFIDENT
    if sampling.drawn >= sampling.supply and not sampling.budget.fell_short:
        return run.status(math.inf, 0.0, otherwise=Status.STALLED)
    return run.status(math.inf, 0.0, otherwise=Status.TIME_LIMIT if sampling.out_of_time else Status.WORK_LIMIT)
