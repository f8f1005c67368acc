"""`certify`: how far anybody's clustering is from the optimum."""

import numbers
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks, sums
from .._core.inputs import checked_input
from .._core.results import Result, Status, public
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Matrix, Seed
from ._kernel import MAX_ROWS, problem_of
from ._proving import proving_problem
from .sizes.limits import checked_limits, fields_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

_BETTER = 1e-9  # a smaller share of the loss may be rounding


@public()
@dataclass(frozen=True, repr=False, eq=False)
class Certificate(Result):
    """How far a given clustering can be from the best one.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if ``gap <= tol`` is proven, and ``"confident"`` if it holds with probability ``1 - delta``.
        Otherwise ``"suboptimal"`` if `best_labels` is better than the given clustering, or the reason for stopping.
    k : int
        The bound holds for every clustering into at most this many clusters.
    loss : float
        The weighted mean squared distance from a row to the mean of its given cluster.
    lower_bound : float
        No k centres have a lower loss.
    gap : float
        ``1 - lower_bound / loss``, or 0 for a loss of zero.
    delta : float or None
        The chance that `lower_bound` is wrong, if it comes from a sample of blocks. None means that it is certain.
    best_loss : float
        The loss of the best clustering met on the way; at most `loss`.
    best_labels : ndarray of shape (n,)
        That clustering.
    tol : float
        The gap that was asked for.
    method : str or None
        What proved `lower_bound`; None if that is zero.
    min_size, max_size : float or None
        The limits on the clusters' sizes, if any. The bound is for the clusterings that meet them.
    """

    status: Status
    k: int
    loss: float
    lower_bound: float
    gap: float
    delta: float | None
    best_loss: float
    best_labels: Indices
    tol: float
    method: str | None
    min_size: float | None = None
    max_size: float | None = None


def certify(
    X: Matrix,
    labels: Any,
    *,
    k: int | None = None,
    sample_weight: Any = None,
    min_size: float | None = None,
    max_size: float | None = None,
    kernel: Kernel = None,
    delta: float | None = None,
    tol: float = 1e-6,
    proof: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> Certificate:
    """Prove how close a clustering of the rows of X is to the best one with as many clusters.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        One point a row, or their Gram matrix if ``kernel="precomputed"``.
    labels : array-like of shape (n,), or a fitted estimator
        Numbers or strings that name the clusters. An estimator gives ``predict(X)`` if it can, or else ``labels_``.
        Under limits on the sizes, ``labels_`` comes first.
    k : int, optional
        Compare with clusterings into this many clusters. By default, the number in `labels`.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    min_size, max_size : float, optional
        Compare only with the clusterings that meet these limits, as in `kmeans`. By default, those of `labels` if it
        is a fit or an estimator of this library. ``min_size=0`` then drops them.
    kernel : "precomputed" or callable, optional
        Measure in the feature space of ``kernel(A, B)``, which returns a Gram matrix. At most 100,000 rows.
    delta : float, optional
        Allow a bound that is wrong with at most this probability, which on large data is much tighter for its cost.
        The chance is over `rng`, and the bound is on the optimum for these rows, not for a population.
    tol : float, default 1e-6
        Stop once the gap is at most this, or once a better clustering is within this of the bound and shows that the
        given one is not.
    proof : path, optional
        Write a file from which `verify` recomputes the loss and the bound. Not with `kernel` or `delta`.
    time_limit : float, optional
        Seconds for the whole call. Without it the search gets a work budget of some seconds, stops sooner if the gap
        stalls, and gives the same bits on any number of threads.
    work_limit : float, optional
        That budget, in nominal seconds on one thread.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use, capped by ``OMP_NUM_THREADS``.
    executor : concurrent.futures.Executor, optional
        Takes the subsets of a large input whose lower bounds are proven separately.
    rng : int or numpy.random.Generator, default 0
        Anything that `numpy.random.default_rng` takes.
    progress : bool, optional
        Whether to show a bar with the gap. By default, for long calls on a terminal or in a notebook.

    Returns
    -------
    Certificate

    Raises
    ------
    ValueError
        If a row of positive weight has no label, or the label -1 that marks noise, or if the labels break the
        limits on the sizes.
    OSError
        If the proof cannot be written, with the certificate as its ``result`` attribute.
    KeyboardInterrupt
        On Ctrl-C, with the best certificate so far as its ``result`` attribute.

    Examples
    --------
    >>> import exactfit as ef
    >>> certificate = ef.certify([[0, 0], [0, 2], [9, 0], [9, 2]], ["low", "high", "low", "high"])
    >>> certificate.status, certificate.loss, certificate.best_loss
    ('suboptimal', 20.25, 1.0)
    """
    with Run(
        "certify", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        checks.same_index(X, labels=labels, sample_weight=sample_weight)
        tol = checks.tolerance(tol)
        delta = None if delta is None else checks.probability(delta)
        rows, weights, kernel, _ = checked_input(X, sample_weight, kernel, kernel_limit=MAX_ROWS)
        if min_size is None and max_size is None:
            min_size, max_size = _own_limits(labels)
        limits = checked_limits(min_size, max_size)
        given, used = _numbered(_names(labels, X, rows.shape[0], as_fitted=limits is not None), weights)
        k = _cluster_count(k, used, labels)
        problem = (
            problem_of(rows, weights, k, tol, run, kernel, strict=True, limits=limits)
            if proof is None
            else proving_problem(rows, weights, k, tol, proof, rng=rng, kernel=kernel, delta=delta, limits=limits)
        )
        problem.solve(run, run.work_limit, np.random.default_rng(rng), given=given, delta=delta)

        outcome = problem.ledger.outcome(run)
        better = problem.best.loss < (1 - _BETTER) * problem.given.loss
        best = problem.best if better else problem.given
        if better and problem.given.is_mean and outcome["gap"] > tol:
            outcome["status"] = Status.SUBOPTIMAL
        return run.finish(
            Certificate(
                **outcome,
                k=problem.k,
                delta=problem.ledger.bound.delta or None,
                best_loss=best.loss,
                best_labels=best.labels,
                **fields_of(limits),
            )
        )


def _own_limits(labels: Any) -> tuple[Any, Any]:
    if type(labels).__module__ != "exactfit":
        return None, None
    return getattr(labels, "min_size", None), getattr(labels, "max_size", None)


def _names(labels: Any, X: Matrix, n: int, *, as_fitted: bool) -> np.ndarray:
    """One label a row, from an array or a fitted estimator. Its predictions need not keep to the sizes of its fit."""
    prefers_own = as_fitted and np.shape(getattr(labels, "labels_", ())) == (n,)
    if hasattr(labels, "predict") and not (isinstance(labels, Result) or prefers_own):
        labels = labels.predict(X)
    elif hasattr(labels, "labels_"):
        labels = labels.labels_
    elif hasattr(labels, "fit"):
        raise ValueError(f"this {type(labels).__name__} has no labels_; fit it first, or pass an array of labels")
    elif isinstance(labels, Result) and hasattr(labels, "labels"):
        labels = labels.labels
    names = np.asarray(checks.unmasked(labels, "labels"))
    if names.shape != (n,):
        raise ValueError(f"labels must have one entry for each of the {n} rows of X, but has shape {names.shape}")
    return names


def _numbered(names: np.ndarray, weights: Floats | None) -> tuple[Indices, int]:
    """Labels numbered by first appearance, and their number. Rows of weight zero get label 0."""
    labels = np.zeros(len(names), np.intp)
    counted = slice(None) if weights is None else weights / weights.sum() > 0
    names = names[counted]
    try:
        missing, noise = names != names, names == -1
        codes = np.unique(names, return_inverse=True)[1]
    except TypeError:
        raise ValueError("labels must be all numbers or all strings, with none missing") from None
    if missing.any():
        raise ValueError(f"labels is NaN for {missing.sum():,} rows; label them, or give them a sample_weight of zero")
    if noise.any():
        raise ValueError(
            f"labels marks {noise.sum():,} rows as noise (-1), but k-means puts every row in a cluster. "
            "Leave them out with sample_weight=(labels != -1), or give them the label of a cluster"
        )
    labels[counted], used = sums.renumbered(codes, len(codes))
    return labels, used


def _cluster_count(k: int | None, used: int, labels: Any) -> int:
    if k is None:
        wanted = getattr(labels, "n_clusters", None)
        return max(int(wanted), used) if isinstance(wanted, numbers.Integral) else used
    k = checks.count(k, "k")
    if k < used:
        raise ValueError(f"labels names {used} clusters, which is more than k={k}")
    return k
