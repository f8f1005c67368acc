"""The public call, and the entry for other calls of the library."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core import checks
from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats, Indices, Matrix, Seed
from ...kernels import nearest_center
from .._budget import Budget, budget_of
from . import _rates, _strata
from ._choice import Choice, choose, evidence
from ._cloud import Cloud, cloud_of
from ._growth import Growth, growth_of
from ._result import DimensionEstimate
from ._sample import Sample, entries_per_row, sample_of
from ._spectra import local_spectra, quadric_spectra

if TYPE_CHECKING:
    from concurrent.futures import Executor

_LEAST_ROWS = 8  # fewer distinct rows are only so many points
_LEAST_STRATUM = 64  # rows
_LEAST_WORK = 0.01  # what an estimate from the fewest rows costs
_CHUNK_ENTRIES = 1 << 18  # 2 MB of the user's rows in one task


class Estimated(NamedTuple):
    result: DimensionEstimate
    work: float  # in nominal seconds


@dataclass(frozen=True)
class Reading:
    """Some points' dimension, and what it was read from."""

    cloud: Cloud
    growth: Growth
    signs: dict[str, Floats]
    choice: Choice


class Stratum(NamedTuple):
    reading: Reading
    share: float
    probes: Indices  # among those of the whole sample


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
    about_probes = _strata.about_probes(whole.cloud.points, whole.growth, budget)
    strata = _strata_of(sample, whole, about_probes, budget, run)
    for stratum in strata:
        about_probes[stratum.probes] *= stratum.reading.choice.unrounded / np.median(about_probes[stratum.probes])
    shares = [stratum.share for stratum in strata]
    middle = strata[int(np.searchsorted(np.cumsum(shares), 0.5))].reading

    run.report(done=3, total=4)
    about_rows = np.full(X.shape[0] if local else 0, float(middle.choice.dimension))
    if local:
        _fill_local(about_rows, X, sample, whole.cloud, np.minimum(about_probes, sample.columns), budget, run)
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


def read(points: Floats, columns: int, budget: Budget, run: Run) -> Reading:
    cloud = cloud_of(points, columns, budget, run)
    growth = growth_of(cloud.points, budget, run)
    local = local_spectra(cloud, growth, budget.part(0.6), run)
    quadrics = quadric_spectra(cloud, growth, budget.part(0.8), run)
    signs = evidence(cloud, growth, local, quadrics)
    return Reading(cloud, growth, signs, choose(signs, growth))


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


def _strata_of(sample: Sample, whole: Reading, about_probes: Floats, budget: Budget, run: Run) -> list[Stratum]:
    """In order of dimension. Groups of probes are strata only if their rows, read alone, differ as the probes do."""
    undivided = [Stratum(whole, 1.0, np.arange(len(about_probes)))]
    group_of_probe = _strata.stratum_of(about_probes)
    groups = group_of_probe.max() + 1
    if groups == 1:
        return undivided
    if run.stopped or budget.left < groups * budget.spent:
        budget.spend(fell_short=True)
        return undivided

    budget.spend(len(sample.points) * _placing_cost(sample.points.shape[1], whole.cloud, len(about_probes)))
    group_of_row = group_of_probe[_nearest_probe(sample.points, whole.cloud, len(about_probes))]
    if np.bincount(group_of_row, minlength=groups).min() < _LEAST_STRATUM:
        return undivided
    strata: list[Stratum] = []
    for group in range(groups):
        rows = group_of_row == group
        reading = read(sample.points[rows], sample.columns, budget.part(1 / (groups - group)), run)
        stratum = Stratum(reading, float(rows.mean()), np.flatnonzero(group_of_probe == group))
        if strata and reading.choice.dimension <= strata[-1].reading.choice.dimension:
            stratum = _joined(strata.pop(), stratum)
        strata.append(stratum)
    return strata if len(strata) > 1 else undivided


def _joined(first: Stratum, second: Stratum) -> Stratum:
    """With the first's reading, which keeps the strata in order."""
    return Stratum(first.reading, first.share + second.share, np.r_[first.probes, second.probes])


def _nearest_probe(points: Floats, cloud: Cloud, probes: int) -> Indices:
    return nearest_center(cloud.coordinates(points), cloud.points[:probes], n_jobs=1)[0]


def _placing_cost(entries: float, cloud: Cloud, probes: int) -> float:
    """Of finding the nearest probe of one row with so many entries."""
    width, axes = cloud.axes.shape
    return _rates.NEAREST_PROBE(entries + width, (width + probes) * axes)


def _fill_local(
    local: Floats, X: Any, sample: Sample, cloud: Cloud, about_probes: Floats, budget: Budget, run: Run
) -> None:
    """Give each row the dimension about its nearest probe, as far as the budget goes."""
    n = X.shape[0]
    cost = _placing_cost(entries_per_row(X), cloud, len(about_probes))
    reached = budget.affordable(n, lambda rows: rows * cost)
    budget.spend(reached * cost, fell_short=reached < n)

    def fill(part: slice) -> None:
        if not run.stopped:
            local[part] = about_probes[_nearest_probe(sample.frame(X[part]), cloud, len(about_probes))]

    row_size = max(entries_per_row(X), len(cloud.axes))
    run.map(fill, chunks(reached, int(_CHUNK_ENTRIES / row_size) + 1))


def _notes(sample: Sample, reading: Reading, strata: list[Stratum]) -> list[str]:
    choice = reading.choice
    notes = []
    if len(strata) > 1:
        parts = ", ".join(f"{each.share:.0%} have dimension {each.reading.choice.dimension}" for each in strata)
        notes.append(f"The rows differ in dimension: {parts}. This is the median row's; `local` has each row's own.")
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
