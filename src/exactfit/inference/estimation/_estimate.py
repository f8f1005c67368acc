"""The public call, and the entry for other calls of the library."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core import checks
from ..._core.run import Run
from ..._core.types import Matrix, Seed
from .._budget import Budget, budget_of
from ._local import centred_on, dimensions_about_probes, fill_local
from ._reading import Reading, read
from ._result import DimensionEstimate
from ._sample import Sample, sample_of
from ._strata import Stratum, strata_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

_LEAST_ROWS = 8  # fewer distinct rows are only so many points
_LEAST_WORK = 0.01  # what an estimate from the fewest rows costs


class Estimated(NamedTuple):
    result: DimensionEstimate
    work: float  # in nominal seconds


def estimate_dimension(
    X: Matrix,
    *,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> DimensionEstimate:
    """Estimate the intrinsic dimension of the rows of X, as a whole, about each row and at each scale.

    It joins the rate at which the number of neighbours grows with the radius, corrected for the number of rows, with
    the drops in the spectra of the neighbourhoods and of the quadrics that the rows lie near. Noise, repeated rows,
    outliers and rows with fill values are set aside first.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
        Distances are Euclidean, so the columns should be in comparable units. Up to 16,384 distinct rows are measured.
    time_limit, work_limit
        As in `manifold_test`. Under a tight limit fewer rows are measured, and the rows that `local` does not reach
        get `dimension`.
    n_jobs, progress
        As in `fit_manifold`.
    executor : concurrent.futures.Executor, optional
        Taken as by the other searches, but nothing here is long enough to send to it.
    rng : int or numpy.random.Generator, default 0
        Draws the rows that are measured.

    Returns
    -------
    DimensionEstimate
        It prints in plain words. Ctrl-C raises `KeyboardInterrupt` with the estimate so far as its ``.result``.

    Examples
    --------
    >>> import exactfit as ef
    >>> ef.estimate_dimension(ef.datasets.sphere(2000, 7, ambient_dim=30, noise=0.02)).dimension
    7
    """
    with Run(
        "estimate_dimension",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        X = checks.table(X)
        checks.finite(X)
        return run.finish(estimate(X, budget_of(run).total, np.random.default_rng(rng), run).result)


def estimate(X: Any, work: float, rng: np.random.Generator, run: Run, *, local: bool = True) -> Estimated:
    """For rows that passed `checks.table` and `checks.finite`. Without `local`, the result's `local` is empty.

    It spends about `work` nominal seconds at most, or 0.01 if that is more.
    """
    run.hold_blas()
    budget = Budget(max(min(work, run.remaining), _LEAST_WORK))
    sample = sample_of(X, budget, rng, run)
    if len(sample.points) < _LEAST_ROWS:
        return Estimated(_of_points(sample, X.shape[0] if local else 0, budget), budget.spent)

    run.report(done=1, total=4)
    whole = read(sample.points, sample.columns, budget, run)
    run.report(done=2, total=4)
    about_probes = dimensions_about_probes(whole.cloud.points, whole.growth, budget)
    strata = strata_of(sample, whole, about_probes, budget, run)
    for stratum in strata:
        about_probes[stratum.probes] = centred_on(stratum.reading.choice.dimension, about_probes[stratum.probes])
    shares = [stratum.share for stratum in strata]
    middle = strata[int(np.searchsorted(np.cumsum(shares), 0.5))].reading

    run.report(done=3, total=4)
    about_rows = np.full(X.shape[0] if local else 0, float(middle.choice.dimension))
    if local:
        fill_local(about_rows, X, sample, whole.cloud, np.minimum(about_probes, sample.columns), budget, run)
    unit = sample.frame.unit
    result = DimensionEstimate(
        dimension=middle.choice.dimension,
        unrounded=middle.choice.unrounded,
        support=middle.choice.support,
        local=about_rows,
        scales=unit * whole.growth.radii,
        by_scale=np.minimum(whole.growth.dimensions, sample.columns),
        scale=unit * middle.choice.radius,
        noise=unit * whole.cloud.noise**0.5,
        strata={stratum.reading.choice.dimension: stratum.share for stratum in strata},
        n_used=len(whole.cloud.points),
        cut_short=budget.fell_short or run.stopped,
        note=" ".join(_notes(sample, middle, strata)),
    )
    return Estimated(result, budget.spent)


def _of_points(sample: Sample, n: int, budget: Budget) -> DimensionEstimate:
    count = len(sample.points)
    found = "All the rows that were read are equal." if count == 1 else f"The rows are only {count} distinct points."
    return DimensionEstimate(
        dimension=0,
        unrounded=0.0,
        support=1.0,
        local=np.zeros(n),
        scales=np.empty(0),
        by_scale=np.empty(0),
        scale=0.0,
        noise=0.0,
        strata={0: 1.0},
        n_used=count,
        cut_short=budget.fell_short,
        note=" ".join([found, *_far_rows(sample)]),
    )


def _notes(sample: Sample, reading: Reading, strata: list[Stratum]) -> list[str]:
    choice = reading.choice
    notes = []
    if len(strata) > 1:
        parts = ", ".join(f"{each.share:.0%} have dimension {each.reading.choice.dimension}" for each in strata)
        notes.append(f"The rows differ in dimension: {parts}. This is the median row's; `local` has each row's own.")
    if reading.clumped and len(strata) == 1:
        notes.append("The rows lie in separate clumps, and this is the dimension within the largest.")
    if choice.low < choice.high:
        notes.append(f"The rows do not settle it: anything from {choice.low} to {choice.high} has some support.")
    if not choice.has_plateau:
        notes.append("No range of scales shows this dimension steadily; see `by_scale`.")
    if sample.frame.fold is not None and choice.dimension > (width := sample.points.shape[1]) / 10:
        notes.append(f"The columns were folded into {width}, which lowers so high a dimension.")
    return notes + _far_rows(sample)


def _far_rows(sample: Sample) -> list[str]:
    if not sample.far_share:
        return []
    return [f"{100 * sample.far_share:.2g}% of the rows lie far out, as fill values do, and were not measured."]
