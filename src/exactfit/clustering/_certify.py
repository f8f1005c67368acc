"""`certify`: how far anybody's clustering is from the optimum."""

import numbers
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.results import Result, Status, relative_gap
from .._core.run import Run
from .._core.types import Indices, Kernel, Matrix, Seed
from . import _engines, _rows
from ._kernel import MAX_ROWS, problem_of
from ._problem import Problem
from ._search import Search
from .relaxations.sampling import Sampler

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True, repr=False, eq=False)
class Certificate(Result):
    """How far a given clustering can be from the best one.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if ``gap <= tol`` is proven, ``"confident"`` if it holds with probability ``1 - delta``, and
        ``"suboptimal"`` if a better clustering shows that it is false. Otherwise the reason for stopping.
    k : int
        The bound holds for every clustering into at most this many clusters.
    loss : float
        The weighted mean squared distance from a row to the mean of its given cluster.
    lower_bound : float
        No k centres have a lower loss.
    gap : float
        ``1 - lower_bound / loss``, or 0 for a loss within rounding of zero.
    delta : float or None
        The chance that `lower_bound` is wrong, if it comes from a sample of blocks. None means that it is certain.
    best_loss : float
        The loss of the best clustering met on the way; at most `loss`.
    best_labels : ndarray of shape (n,)
        That clustering.
    """

    status: Status
    k: int
    loss: float
    lower_bound: float
    gap: float
    delta: float | None
    best_loss: float
    best_labels: Indices


def certify(X: Matrix, labels: Any, *, k: int | None = None, sample_weight: Any = None, kernel: Kernel = None,
            delta: float | None = None, tol: float = 1e-6, time_limit: float | None = None, n_jobs: int | None = None,
            executor: "Executor | None" = None, rng: Seed = 0, progress: bool | None = None) -> Certificate:
    """Prove how close a clustering of the rows of X is to the best one with as many clusters.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        One point a row, or their Gram matrix if ``kernel="precomputed"``.
    labels : array-like of shape (n,), or a fitted estimator
        Numbers or strings that name the clusters. An estimator gives ``predict(X)`` if it can, or else ``labels_``.
    k : int, optional
        Compare with clusterings into this many clusters. By default, the number in `labels`.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    kernel : "precomputed" or callable, optional
        Measure in the feature space of ``kernel(A, B)``, which returns a Gram matrix. At most 100,000 rows.
    delta : float, optional
        Allow a bound that is wrong with at most this probability, which on large data is much tighter for its cost.
        The chance is over `rng`, and the bound is on the optimum for these rows, not for a population.
    tol : float, default 1e-6
        Stop once the gap is at most this, or once a better clustering is within this of the bound and shows that the
        given one is not.
    time_limit : float, optional
        Seconds for the whole call. Without it the search gets a work budget of some seconds, stops sooner if the gap
        stalls, and gives the same bits on any number of threads.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use, capped by ``OMP_NUM_THREADS``.
    executor : concurrent.futures.Executor, optional
        Bounds the blocks of a large input.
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
        If a row of positive weight has no label, or the label -1 that marks noise.
    KeyboardInterrupt
        On Ctrl-C, with the best certificate so far as its ``result`` attribute.

    Examples
    --------
    >>> import exactfit as ef
    >>> certificate = ef.certify([[0, 0], [0, 2], [9, 0], [9, 2]], ["low", "high", "low", "high"])
    >>> certificate.status, certificate.loss, certificate.best_loss
    ('suboptimal', 20.25, 1.0)
    """
    with Run("certify", time_limit=time_limit, n_jobs=n_jobs, executor=executor, progress=progress) as run:
        tol, kernel = checks.tolerance(tol), checks.kernel(kernel)
        sampler = None if delta is None else Sampler(checks.probability(delta))
        rows = checks.rows(X, kernel, kernel_limit=MAX_ROWS)
        weights = checks.weights(sample_weight, rows.shape[0])
        names = _names(labels, X, rows.shape[0])
        problem = problem_of(rows, weights, run, kernel)
        given, used = _numbered(names, problem)
        search = problem.search(_cluster_count(k, used, labels), tol, np.random.default_rng(rng))
        return run.finish(_certificate(problem, search, given, used, tol, sampler, run))


def _certificate(problem: Problem, search: Search, given: Indices, used: int, tol: float, sampler: Sampler | None,
                 run: Run) -> Certificate:
    best_labels, loss = given, problem.fit(given, used, run)[1]
    search.target, best_loss, run = problem.target(given, used, loss), loss, problem.search_run(run)
    problem.bound_the_rest(search.k, run.part(0.4))
    _engines.solve(search, run, None, start=given[problem.row_of], sampler=sampler)
    if search.loss < (1 - 1e-12) * search.target:
        found, count = problem.labels_of(search.labels, min(search.k, len(given)))
        found_loss = problem.fit(found, count, run)[1]
        best_labels, best_loss = (found, found_loss) if found_loss < loss else (given, loss)

    lower_bound = min(problem.lower_bound(search), best_loss)
    gap, best_gap = (relative_gap(value, lower_bound, problem.span.floor) for value in (loss, best_loss))
    delta = sampler.delta if sampler is not None and sampler.bound >= search.lower_bound > 0 else None
    status = run.status(gap, tol)
    if status == Status.OPTIMAL and delta is not None:
        status = Status.CONFIDENT
    elif status != Status.OPTIMAL and best_gap <= tol and best_loss < (1 - tol) * loss:
        status = Status.SUBOPTIMAL
    return Certificate(status, search.k, loss, lower_bound, gap, delta, best_loss, best_labels)


def _names(labels: Any, X: Matrix, n: int) -> np.ndarray:
    """One label a row, from an array or a fitted estimator."""
    if hasattr(labels, "predict"):
        labels = labels.predict(X)
    elif hasattr(labels, "labels_"):
        labels = labels.labels_
    elif hasattr(labels, "fit"):
        raise ValueError(f"this {type(labels).__name__} has no labels_; fit it first, or pass an array of labels")
    elif isinstance(labels, Result) and hasattr(labels, "labels"):
        labels = labels.labels
    if np.ma.is_masked(labels):
        raise ValueError("labels has masked entries; drop those rows first")
    names = np.asarray(labels)
    if names.shape != (n,):
        raise ValueError(f"labels must have one entry for each of the {n} rows of X, but has shape {names.shape}")
    return names


def _numbered(names: np.ndarray, problem: Problem) -> tuple[Indices, int]:
    """Labels numbered by first appearance, and their number. Rows of weight zero get label 0."""
    names = names[problem.counted]
    try:
        missing, noise = names != names, names == -1
        codes = np.unique(names, return_inverse=True)[1]
    except TypeError:
        raise ValueError("labels must be all numbers or all strings, with none missing") from None
    if missing.any():
        raise ValueError(f"labels is NaN for {missing.sum():,} rows; label them, or give them a sample_weight of zero")
    if noise.any():
        raise ValueError(f"labels marks {noise.sum():,} rows as noise (-1), but k-means puts every row in a cluster. "
                         "Leave them out with sample_weight=(labels != -1), or give them the label of a cluster")
    labels = np.zeros(len(problem.weights), np.intp)
    labels[problem.counted], used = _rows.renumbered(codes, len(codes))
    return labels, used


def _cluster_count(k: int | None, used: int, labels: Any) -> int:
    if k is None:
        wanted = getattr(labels, "n_clusters", None)
        return max(int(wanted), used) if isinstance(wanted, numbers.Integral) else used
    k = checks.count(k, "k")
    if k < used:
        raise ValueError(f"labels names {used} clusters, which is more than k={k}")
    return k
