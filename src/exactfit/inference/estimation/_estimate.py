"""The public call, and the entry for other calls of the library."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import chndtrix, digamma

from ..._core import checks
from ..._core.rows import distinct_rows
from ..._core.run import Run
from ..._core.types import Matrix, Seed
from .._budget import Budget
from ._cloud import cloud_of
from ._result import DimensionEstimate

if TYPE_CHECKING:
    from concurrent.futures import Executor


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
    """Estimate the intrinsic dimension of the rows of X."""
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
        return run.finish(estimate(X, Budget.of(run).total, np.random.default_rng(rng), run).result)


def estimate(X: Any, work: float, rng: np.random.Generator, run: Run, *, local: bool = True) -> Estimated:
    """For rows that passed `checks.table` and `checks.finite`. Without `local`, the result's `local` is empty."""
    run.hold_blas()
    n = X.shape[0]
    rows = X[rng.permutation(n)[:16384]].astype(np.float64)
    rows = rows[np.sort(distinct_rows(rows, slice(None))[0])]
    if rows.shape[0] < 16:
        none = np.empty(0)
        zeros = np.zeros(n if local else 0)
        return Estimated(DimensionEstimate(0, 0.0, 1.0, zeros, none, none, 0.0, 0.0, {0: 1.0}, 0, False, ""), 0.0)
    cloud = cloud_of(rows, 512, rng)
    points = cloud.points
    size, axes = points.shape
    norms = (points * points).sum(axis=1)
    squares = norms[:384, None] + norms - 2 * points[:384] @ points.T
    order = squares[:48].argsort(axis=1)
    ranks = 2 ** np.arange(3, max(size // 4, 8).bit_length())
    squares = np.maximum(np.sort(squares, axis=1), 1e-30)
    slopes = np.log(squares[:, ranks] / squares[:, ranks // 4]).mean(axis=0) / 2
    dims = np.geomspace(0.5, 1000, 24)[:, None]
    outer, inner = (chndtrix(np.exp(digamma(k)) / size, dims, dims) for k in (ranks, ranks // 4))
    expected = np.log(outer / inner) / 2
    by_scale = np.exp(
        [np.interp(-np.log(s), -np.log(e), np.log(dims[:, 0])) for s, e in zip(slopes, expected.T, strict=True)]
    )
    at = int((by_scale * ranks**0.05).argmin())
    guess = min(by_scale[at], cloud.most)
    best, dimension = 1.2, axes if guess > 0.85 * axes and cloud.most == axes else max(round(guess), 1)
    for k in ranks[ranks <= max(256, ranks[at])]:
        near = points[order[:, : k + 1 : max(k // 128, 1)], :96]
        near -= near.mean(axis=1, keepdims=True)
        spectra = np.linalg.eigvalsh(near.mT @ near)[:, ::-1][:, : k // 2]
        spectrum = np.median(np.log(np.maximum(spectra / spectra[:, :1], 1e-12)), axis=0)
        for dim in range(max(int(0.7 * guess), 1), min(int(1.3 * guess + 0.7), len(spectrum) - 1) + 1):
            gap = min(spectrum[dim - 1] - spectrum[dim], 4) + (spectrum[dim - 1] - spectrum[max(dim - 2, 0)])
            if gap > best:
                best, dimension = gap, dim
    scales = cloud.unit * np.sqrt(np.median(squares[:, ranks], axis=0))
    result = DimensionEstimate(
        dimension=int(dimension),
        unrounded=float(guess),
        support=1.0,
        local=np.full(n if local else 0, float(dimension)),
        scales=scales,
        by_scale=by_scale,
        scale=float(scales[at]),
        noise=float(cloud.unit * cloud.noise**0.5),
        strata={int(dimension): 1.0},
        n_used=size,
        cut_short=False,
        note="",
    )
    return Estimated(result, 0.01 + 5e-6 * size)
