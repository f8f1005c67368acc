"""`kmeans_batch` and its result."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core import checks
from .._core.results import Result, Status, public
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Seed
from .._solve.batch import better, naming_sample, solve_each
from .._solve.samples import Group, groups_of
from ._kernel import MAX_ROWS
from ._kmeans import KMeansResult, solve_kmeans
from .exact._driver import Outcome
from .exact.chunks import CompiledPass, Settings
from .exact.stack import METHOD, Fits, within_reach
from .heuristics import lloyd
from .sizes.limits import Limits, checked_limits, fields_of, sizes_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

_DEFAULT_EFFORT = 5.0  # nominal seconds a sample
# With no proof, a sample gets enough to breed if it is small, and else twice the steps that trainers of indexes take.
_UNPROVEN_EFFORT, _UNPROVEN_STEPS = 0.1, 50


@public()
@dataclass(frozen=True, repr=False, eq=False)
class KMeansBatchResult(Result):
    """The fields of `KMeansResult`, with one entry a sample. A field whose entries differ in shape is a list.

    Attributes
    ----------
    status : ndarray of Status, of shape (B,)
        ``status == "optimal"`` tells, for each sample, whether ``gap <= tol`` is proven.
    loss : ndarray of shape (B,)
        The weighted mean squared distance from a row to its centre.
    lower_bound : ndarray of shape (B,)
        No k centres have a lower loss on that sample.
    gap : ndarray of shape (B,)
        ``1 - lower_bound / loss``, or 0 for a loss of zero.
    inertia : ndarray of shape (B,)
        The weighted sum of squared distances.
    labels : ndarray of shape (B, s)
        Each row's nearest centre, unless limits on the sizes send it to another. Clusters are numbered by their first
        row of positive weight.
    centers : ndarray of shape (B, k, m), or None under a kernel
        If a sample has fewer than k distinct rows, its last centre is repeated, and no label names the repeats.
    coefficients : ndarray of shape (B, k, s), or None without a kernel
        Each centre as a combination of its sample's rows.
    tol : float
        The gap that was asked for.
    method : ndarray of str or None, of shape (B,)
        What proved each `lower_bound`; None where that is zero.
    min_size, max_size : float or None
        The limits on the clusters' sizes, if any. The bound is for the clusterings that meet them.
    """

    status: NDArray[np.object_]
    loss: Floats
    lower_bound: Floats
    gap: Floats
    inertia: Floats
    labels: Indices | list[Indices]
    centers: Floats | list[Floats] | None
    coefficients: Floats | list[Floats] | None
    tol: float
    method: NDArray[np.object_]
    min_size: float | None = None
    max_size: float | None = None

    def __len__(self) -> int:
        return len(self.loss)


def kmeans_batch(
    samples: Any,
    k: int,
    *,
    sample_weight: Any = None,
    min_size: float | None = None,
    max_size: float | None = None,
    kernel: Kernel = None,
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> KMeansBatchResult:
    """Solve k-means on each of many samples, to proven optimality.

    Samples of up to 256 rows in any dimension, and of any size in one dimension, go to compiled exact engines.
    The others, and any that those engines fail to prove, go on to the solver of `kmeans`.

    Parameters
    ----------
    samples : array-like of shape (B, s, m), or a list of B arrays or sparse matrices of any shapes
        One point a row in each sample, or their Gram matrix if ``kernel="precomputed"``.
    k : int
        The number of clusters.
    sample_weight : array-like of shape (B, s) or (s,), or a list of B arrays, optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    min_size, max_size : float, optional
        As in `kmeans`, for every sample. One whose best clustering breaks them goes on to the solver of `kmeans`, which
        takes milliseconds at least. Each gets a fit within them, even after `time_limit`.
    kernel : "precomputed" or callable, optional
        Cluster in the feature space of ``kernel(A, B)``, which returns a Gram matrix. It is called for each sample.
    prove : bool, default True
        If false, large samples get no bound, as for the subspaces of product quantisation. By default each then gets
        the work of about 50 steps of Lloyd's algorithm, and at least a tenth of a nominal second.
    tol : float, default 1e-6
        Stop once a sample's gap is at most this. At the default, the exact engines go on to a gap of about 1e-10.
    time_limit : float, optional
        Seconds for the whole call. Samples that it cuts off get a heuristic fit; those still not reached 0.05 s later
        get a single cluster, with an infinite loss if the kernel is a callable. Both have the status ``"time_limit"``.
        Without a limit each sample has a work budget of some seconds, and its fit depends neither on the threads nor on
        the other samples.
    work_limit : float, optional
        Nominal seconds for each sample.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use, capped by ``OMP_NUM_THREADS``.
    executor : concurrent.futures.Executor, optional
        Solves chunks of the batch, with the same results as threads.
    rng : int or numpy.random.Generator, default 0
        Anything that `numpy.random.default_rng` takes. Only the solver of `kmeans` uses it.
    progress : bool, optional
        Whether to show a bar. By default, for long calls on a terminal or in a notebook.

    Returns
    -------
    KMeansBatchResult

    Raises
    ------
    ValueError
        For NaN or infinity, a wrong shape, negative or all-zero weights, or a Gram matrix that is not positive
        semidefinite or whose rounding is as large as the loss, or limits on the sizes that are not met. The
        message names the sample.
    KeyboardInterrupt
        On Ctrl-C, with the best result so far as its ``result`` attribute.

    See Also
    --------
    kmeans : Solve one sample.

    Examples
    --------
    >>> import exactfit as ef
    >>> fit = ef.kmeans_batch([[[0], [2], [9]], [[0], [8], [9]]], 2)
    >>> fit.labels.tolist(), fit.inertia.tolist()
    ([[0, 0, 1], [0, 1, 1]], [2.0, 0.5])
    >>> bool((fit.status == "optimal").all())
    True
    """
    with Run(
        "kmeans_batch",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        tol = checks.tolerance(tol)
        kernel = checks.kernel(kernel)
        limits = checked_limits(min_size, max_size)
        groups = groups_of(samples, sample_weight, kernel, MAX_ROWS)
        k = checks.cluster_count(k, max(group.shape[0] for group in groups))
        compiled = CompiledPass(groups, k, kernel, tol, run, prove)
        if limits is None:
            compiled.solve()
        else:
            _solve_within(limits, compiled)
        general = _solve_the_rest(compiled, limits, prove, checks.seed(rng), run)
        model, labels, loss, inertia, lower_bound, gap, outcome = (
            _in_batch_order(groups, arrays) for arrays in zip(*compiled.fits, strict=True)
        )
        status, method = np.empty((2, len(gap)), object)
        status.fill(Status.OPTIMAL)
        method.fill(METHOD)
        method[lower_bound == 0] = None
        if (unproven := gap > tol).any():
            # What the general solver did not reach was late, though the clock may not quite have run out.
            cut_short = run.status(np.inf, tol, otherwise=Status.TIME_LIMIT if run.timed else Status.WORK_LIMIT)
            status[unproven] = np.array([cut_short], object)
            status[unproven & (outcome == int(Outcome.FINISHED))] = np.array([Status.STALLED], object)
        for position, result in general.items():
            status[position], method[position] = result.status, result.method
        centers, coefficients = (model, None) if kernel is None else (None, model)
        return run.finish(
            KMeansBatchResult(
                status, loss, lower_bound, gap, inertia, labels, centers, coefficients, tol, method, **fields_of(limits)
            )
        )


def _solve_within(limits: Limits, compiled: CompiledPass) -> None:
    """The exact engines know no limits, so only those of their fits that happen to meet them are kept."""
    samples = []
    for group, fits in zip(compiled.groups, compiled.fits, strict=True):
        for i, position in enumerate(group.positions):
            weights = np.ones(group.shape[0]) if group.weights is None else np.asarray(group.weights[i], np.float64)
            sizes = naming_sample(position, sizes_of, limits, weights[weights > 0], compiled.settings.k)
            samples.append((fits, i, weights > 0, sizes))
    compiled.solve()
    for fits, i, counted, sizes in samples:
        if fits.outcome[i] != Outcome.SKIPPED and not sizes.allow(fits.labels[i][counted]):
            fits.outcome[i] = Outcome.SKIPPED


def _solve_the_rest(
    compiled: CompiledPass, limits: Limits | None, prove: bool, seed: int, run: Run
) -> dict[int, KMeansResult]:
    """Give the general solver the samples that the exact engines left. Returns its results by position."""
    settings = compiled.settings
    places = [
        (group[i : i + 1], fits.view(slice(i, i + 1)))
        for group, fits in zip(compiled.groups, compiled.fits, strict=True)
        for i in _left_over(fits, settings, run)
    ]
    if not places:
        return {}
    effort = run.effort(_DEFAULT_EFFORT) if prove or run.timed or settings.kernel is not None else run.work_limit
    solve = functools.partial(_solve_one, settings, limits, prove, effort, seed)
    general = {}
    results = solve_each(solve, [one for one, _ in places], run, finished=compiled.total - len(places))
    for (one, fits), result in zip(places, results, strict=True):
        has_fit = fits.outcome[0] != Outcome.SKIPPED
        if result is None and not has_fit:  # the quickest valid answer
            if settings.kernel is not None and limits is None:
                settings.solve(one, fits, run, late=True)
                continue
            result = naming_sample(one.positions[0], solve, one, run)
        if result is not None:
            if has_fit:
                result = better(_first_result(fits, result), result)
            general[one.positions[0]] = result
            model = result.centers if settings.kernel is None else result.coefficients
            losses = result.loss, result.inertia, result.lower_bound, result.gap
            fits.assign(0, (model, result.labels, *losses, Outcome.UNFINISHED))
    return general


def _left_over(fits: Fits, settings: Settings, run: Run) -> list[int]:
    """A Gram matrix that was searched to the end is as proven as its rounding allows."""
    wanted = fits.outcome == int(Outcome.SKIPPED)
    if not run.stopped:
        wanted |= (fits.gap > settings.tol) & (settings.kernel is None or fits.outcome != int(Outcome.FINISHED))
    return np.flatnonzero(wanted).tolist()


def _solve_one(
    settings: Settings, limits: Limits | None, prove: bool, effort: float | None, seed: int, one: Group, run: Run
) -> KMeansResult:
    if effort is None:
        n, m = one.shape
        effort = min(max(_UNPROVEN_STEPS * n * lloyd.row_work(m, settings.k), _UNPROVEN_EFFORT), _DEFAULT_EFFORT)
    looked = settings.effort if within_reach(*one.shape) and limits is None and settings.kernel is None else 0.0
    return solve_kmeans(
        *one.sample(0, settings.kernel),
        settings.k,
        tol=settings.tol,
        prove=prove,
        rng=seed,
        run=run,
        effort=max(effort - looked, 0.0),
        kernel=settings.kernel,
        strict=True,
        limits=limits,
        looked=looked,
    ).fit


def _first_result(fits: Fits, like: KMeansResult) -> KMeansResult:
    model, labels, loss, inertia, lower_bound, gap, _ = (array[0] for array in fits)
    centers, coefficients = (None, model) if like.centers is None else (model, None)
    return KMeansResult(like.status, loss, lower_bound, gap, inertia, labels, centers, coefficients, like.tol, METHOD)


def _in_batch_order(groups: list[Group], arrays: tuple[Any, ...]) -> Any:
    """Join one array for each group into one array, or into a list if their entries differ in shape."""
    if len(groups) == 1:
        return arrays[0]
    total = sum(map(len, groups))
    if len({array.shape[1:] for array in arrays}) == 1:
        joined = np.empty((total, *arrays[0].shape[1:]), arrays[0].dtype)
        for group, array in zip(groups, arrays, strict=True):
            joined[group.positions] = array
        return joined
    entries = [None] * total
    for group, array in zip(groups, arrays, strict=True):
        for position, entry in zip(group.positions, array, strict=True):
            entries[position] = entry
    return entries
