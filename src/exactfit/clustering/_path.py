"""`kmeans_path`: loss against k, to help choose k."""

import itertools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks, moments
from .._core.inputs import checked_input
from .._core.names import named
from .._core.parallel import chunks
from .._core.results import Result, Status, html_table, public, status_in_words, text_table
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Matrix, Seed
from ._kernel import MAX_ROWS, KernelProblem, problem_of
from ._kmeans import KMeansResult, result_of
from ._problem import KMeansProblem
from .sizes.limits import checked_limits

if TYPE_CHECKING:
    from concurrent.futures import Executor

Problem = KMeansProblem | KernelProblem

_DEFAULT_EFFORT = 9.0  # nominal seconds for the whole path: a bend shows through gaps of a few per cent
_RETRY = 1.5  # a search starts afresh, so it is run again only with so many times as much
_SMALL = 3000  # one search of so few rows keeps few threads busy, so several run side by side
_CHAIN = 4  # values of k that then follow each other on one thread: more reuse more prices, but balance worse


@public()
@dataclass(frozen=True, repr=False, eq=False)
class KMeansPath(Result):
    """Loss against k. Neither the loss nor the bound ever rises with k, unless there is a `min_size`.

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

    def _table(self) -> list[list[str]]:
        rows = [
            [str(k), f"{loss:.9g}", f"{bound:.9g}", f"{100 * gap:.3g}%", status_in_words(status, gap, self.tol)]
            for k, loss, bound, gap, status in zip(
                self.ks, self.loss, self.lower_bound, self.gap, self.status, strict=True
            )
        ]
        return [["k", "loss", "lower bound", "gap", "status"], *rows]

    def __repr__(self) -> str:
        return "\n".join(text_table(self._table()))

    def _repr_html_(self) -> str:
        header, *rows = self._table()
        return html_table("KMeansPath", rows, header)


def kmeans_path(
    X: Matrix,
    ks: Any,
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
) -> KMeansPath:
    """Cluster the rows for each of several k. Look for the k at which the loss stops falling steeply.

    The rows are prepared, and a kernel factored, once. Each search starts from what the one before it found,
    and each bound also serves every smaller k.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
    ks : iterable of int
    sample_weight, kernel, prove, tol, n_jobs, executor, rng, progress
        As in `kmeans`.
    min_size, max_size : float, optional
        As in `kmeans`. They are the same for every k, and every k must be able to meet them.
    time_limit, work_limit : float, optional
        Seconds, on the clock or nominal, for the whole path. By default it has 9 nominal seconds. What easy
        values of k leave goes to the others.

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
        tol = checks.tolerance(tol)
        limits = checked_limits(min_size, max_size)
        X, weights, kernel, names = checked_input(X, sample_weight, kernel, kernel_limit=MAX_ROWS)
        ks = _checked_ks(ks, X.shape[0])
        first = problem_of(X, weights, min(ks), tol, run, kernel, strict=True, limits=limits)
        rising = [first.with_k(k) for k in sorted(set(ks))]
        _solve(rising, run, np.random.default_rng(rng), prove)
        if limits is None or not limits.least:
            _share_results(rising)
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


def _checked_ks(ks: Any, n: int) -> list[int]:
    listed = [] if isinstance(ks, str) or not np.iterable(ks) else [checks.cluster_count(k, n) for k in ks]
    if not listed:
        raise ValueError("ks must list at least one number of clusters, as range(1, 11) does")
    return listed


def _solve(rising: list[Problem], run: Run, rng: np.random.Generator, prove: bool) -> None:
    """Pass over the values of k, and again over those that their share cut short while what is left buys more."""
    budget = run.effort(_DEFAULT_EFFORT)
    pending, last_share = rising, 0.0
    while pending:
        left = max(budget - sum(problem.work for problem in rising), 0.0)
        share = min(left, run.remaining) / len(pending)
        if last_share and (run.stopped or share <= _RETRY * last_share):
            break
        _one_pass(pending, left, run, rng, prove, finished=len(rising) - len(pending))
        last_share = share or math.inf
        pending = [problem for problem in pending if _was_cut_short(problem)]


def _share_results(rising: list[Problem]) -> None:
    """If clusters may be empty, a fit serves every greater k, and a bound every smaller one."""
    for fewer, more in itertools.pairwise(rising):
        if fewer.ledger.loss < more.ledger.loss:
            more.best = fewer.best
            more.ledger.record(fewer.ledger.loss)
    for more, fewer in itertools.pairwise(rising[::-1]):
        fewer.ledger.prove(more.ledger.bounds[0])


def _was_cut_short(problem: Problem) -> bool:
    return not problem.ledger.done and problem.ledger.limit in (Status.WORK_LIMIT, Status.TIME_LIMIT)


def _one_pass(
    rising: list[Problem], budget: float, run: Run, rng: np.random.Generator, prove: bool, *, finished: int
) -> None:
    """Each search gets an equal share of what its chain has left. `finished` others count as progress.

    The chains do not depend on the number of threads. A user's kernel need not be safe on threads.
    """
    abreast = isinstance(rising[0], KMeansProblem) and rising[0].rows.size <= _SMALL
    chains = chunks(len(rising), _CHAIN if abreast else len(rising))[::-1]  # the slowest first
    lanes = min(run.threads, len(chains))
    seeds = rng.integers(1 << 62, size=len(rising))
    done = itertools.count(finished + 1)

    def follow(turn: int) -> None:
        chain = chains[turn]
        hints: dict[str, Any] = {}
        left = budget * (chain.stop - chain.start) / len(rising)
        own = run.part(1 / math.ceil((len(chains) - turn) / lanes), serial=lanes > 1, quiet=True)
        for index in range(chain.start, chain.stop):
            problem, generator = rising[index], np.random.default_rng(seeds[index])
            problem.explicit.hints = hints
            if index > chain.start:
                _start(problem.explicit, rising[index - 1].explicit, own, generator)
            waiting = chain.stop - index
            before = problem.work
            problem.solve(own.part(1 / (waiting + 0.1)), left / waiting, generator, prove=prove)
            left = max(left - (problem.work - before), 0.0)
            run.report(done=next(done), total=finished + len(rising))

    run.map(follow, range(len(chains)))


def _start(problem: KMeansProblem, before: KMeansProblem, run: Run, rng: np.random.Generator) -> None:
    """Start from the centres before, and from rows drawn in proportion to what they lose under those."""
    rows, best = problem.rows, before.best
    if rows.X.shape[1] == 1 or problem.k >= rows.size:  # these are solved outright
        return
    losses = rows.weights * np.maximum(moments.distances(rows.X, best.model, best.labels), 0)
    drawn = np.argsort(-losses / rng.exponential(size=len(losses)))[: problem.k - len(best.model)]
    added = rows.X[drawn]
    problem.start_from(np.vstack([best.model, added.toarray() if checks.is_sparse(added) else added]), run)
