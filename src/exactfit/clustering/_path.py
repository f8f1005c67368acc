"""`kmeans_path`: loss against k, to help choose k."""

import copy
import itertools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks, moments
from .._core.names import named, names_of
from .._core.parallel import chunks
from .._core.results import Result, public
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Matrix, Seed
from .._solve.ledger import Ledger
from ._kernel import MAX_ROWS, KernelProblem, problem_of
from ._kmeans import KMeansResult, result_of
from ._problem import KMeansProblem

if TYPE_CHECKING:
    from concurrent.futures import Executor

Problem = KMeansProblem | KernelProblem

_SMALL = 3000  # one search of so few rows keeps few threads busy, so several run side by side
_CHAIN = 8  # values of k that then follow each other on one thread


@public()
@dataclass(frozen=True, repr=False, eq=False)
class KMeansPath(Result):
    """Loss against k. Neither the loss nor the bound ever rises with k.

    Attributes
    ----------
    ks : ndarray of shape (p,)
        The numbers of clusters, in the order given.
    loss, lower_bound, gap, status, method : ndarray of shape (p,)
        As in `KMeansResult`.
    fits : tuple of KMeansResult
    tol : float
    """

    ks: Indices
    loss: Floats
    lower_bound: Floats
    gap: Floats
    status: np.ndarray
    method: np.ndarray
    fits: tuple[KMeansResult, ...] = field(repr=False)
    tol: float


def kmeans_path(
    X: Matrix,
    ks: Any,
    *,
    sample_weight: Any = None,
    kernel: Kernel = None,
    prove: bool = True,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> KMeansPath:
    """Cluster the rows for each of several k. Look for the k at which the loss stops falling steeply.

    The rows are prepared, and a kernel factored, once. Each search starts from the centres and prices of the one before
    it, and each bound also serves every smaller k.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
    ks : iterable of int
    sample_weight, kernel, prove, tol, n_jobs, executor, rng, progress
        As in `kmeans`.
    time_limit, work_limit : float, optional
        Seconds, on the clock or nominal, for the whole path. With neither, each k gets the budget of one `kmeans`.

    Returns
    -------
    KMeansPath

    Examples
    --------
    >>> import exactfit as ef
    >>> ef.kmeans_path([[0, 0], [0, 2], [8, 0], [8, 2]], [1, 2, 4]).loss.tolist()
    [17.0, 1.0, 0.0]
    """
    with Run(
        "kmeans_path", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        checks.same_index(X, sample_weight=sample_weight)
        tol, kernel = checks.tolerance(tol), checks.kernel(kernel)
        names = None if kernel == "precomputed" else names_of(X)
        X = checks.rows(X, kernel, kernel_limit=MAX_ROWS)
        if isinstance(ks, str) or not np.iterable(ks) or not (ks := [checks.cluster_count(k, X.shape[0]) for k in ks]):
            raise ValueError("ks must list at least one number of clusters, as range(1, 11) does")
        first = problem_of(X, checks.weights(sample_weight, X.shape[0]), min(ks), tol, run, kernel, strict=True)
        rising = [_with_k(first, k) for k in sorted(set(ks))]
        _solve(rising, run, np.random.default_rng(rng), prove)
        by_k = {problem.k: named(result_of(problem, run, prove), names) for problem in rising}
        fits = tuple(by_k[k] for k in ks)
        loss, lower_bound, gap = np.array([(fit.loss, fit.lower_bound, fit.gap) for fit in fits]).T
        return run.finish(
            KMeansPath(
                np.array(ks),
                loss,
                lower_bound,
                gap,
                np.array([fit.status for fit in fits], object),
                np.array([fit.method for fit in fits], object),
                fits,
                tol,
            )
        )


def _solve(rising: list[Problem], run: Run, rng: np.random.Generator, prove: bool) -> None:
    """The chains do not depend on the number of threads. A user's kernel need not be safe on threads."""
    abreast = isinstance(rising[0], KMeansProblem) and rising[0].rows.size <= _SMALL
    chains = chunks(len(rising), _CHAIN if abreast else len(rising))[::-1]  # the slowest first
    lanes = min(run.threads, len(chains))
    effort = None if run.work_limit is None else run.work_limit / len(rising)
    seeds, finished = rng.integers(1 << 62, size=len(rising)), []

    def follow(turn: int) -> None:
        chain = chains[turn]
        hints: dict[str, Any] = {}
        own = run.part(1 / math.ceil((len(chains) - turn) / lanes), serial=lanes > 1, quiet=True)
        for index in range(chain.start, chain.stop):
            problem, generator = rising[index], np.random.default_rng(seeds[index])
            _explicit(problem).hints = hints
            if index > chain.start:
                _start(_explicit(problem), _explicit(rising[index - 1]), own, generator)
            problem.solve(own.part(1 / (chain.stop - index + 0.1)), effort, generator, prove=prove)
            finished.append(index)
            run.report(done=len(finished), total=len(rising))

    run.map(follow, range(len(chains)))
    for fewer, more in itertools.pairwise(rising):
        if fewer.ledger.loss < more.ledger.loss:
            more.best = fewer.best
            more.ledger.record(fewer.ledger.loss)
    for more, fewer in itertools.pairwise(rising[::-1]):
        fewer.ledger.prove(more.ledger.bounds[0])


def _with_k(problem: Any, k: int) -> Any:
    """An unsolved problem on the same prepared rows."""
    other = copy.copy(problem)
    other.k, other.ledger = k, Ledger(f"{problem.ledger.name}, k={k}", problem.ledger.tol)
    if isinstance(problem, KernelProblem):
        other._explicit = _with_k(problem._explicit, k)
    return other


def _explicit(problem: Problem) -> Any:
    return problem._explicit if isinstance(problem, KernelProblem) else problem


def _start(problem: KMeansProblem, before: KMeansProblem, run: Run, rng: np.random.Generator) -> None:
    """Start from the centres before, and from rows drawn in proportion to what they lose under those."""
    rows, best = problem.rows, before.best
    if rows.X.shape[1] == 1 or problem.k >= rows.size:  # these are solved outright
        return
    losses = rows.weights * np.maximum(moments.distances(rows.X, best.model, best.labels), 0)
    drawn = np.argsort(-losses / rng.exponential(size=len(losses)))[: problem.k - len(best.model)]
    added = rows.X[drawn]
    problem.start_from(np.vstack([best.model, added.toarray() if checks.is_sparse(added) else added]), run)
