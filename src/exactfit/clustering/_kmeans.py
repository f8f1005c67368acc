"""`kmeans`: the best clustering found, with a bound that no clustering can beat."""

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.inputs import checked_input
from .._core.names import Names, aligned, named
from .._core.narrow import is_narrow, widened
from .._core.results import Result, Status, html_table, public
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Matrix, Seed
from .._solve.budget import Solved
from ..kernels import nearest_center
from ._kernel import MAX_ROWS, KernelProblem, problem_of
from ._limited import problem_within
from ._problem import KMeansProblem
from ._proving import proving_problem
from .heuristics import lloyd
from .sizes.limits import Limits, checked_limits, fields_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

_DESCENT_EFFORT = 8.0  # the default budget of Lloyd's algorithm alone, in nominal seconds


@public()
@dataclass(frozen=True, repr=False, eq=False)
class KMeansResult(Result):
    """A clustering, and how far from the best one it can be.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if ``gap <= tol`` is proven, otherwise the reason for stopping.
    loss : float
        The weighted mean squared distance from a row to its centre.
    lower_bound : float
        No k centres have a lower loss.
    gap : float
        ``1 - lower_bound / loss``, or 0 for a loss of zero.
    inertia : float
        The weighted sum of squared distances.
    labels : ndarray of shape (n,)
        Each row's nearest centre, unless limits on the sizes send it to another. Clusters are numbered by their first
        row of positive weight.
    centers : ndarray of shape (k, m), or None under a kernel
        The clusters' means, or nearly those if a limit cut the search short.
        If fewer than k are in use, as when X has fewer distinct rows, the last is repeated, and no label names the
        repeats.
    coefficients : ndarray of shape (k, n), or None without a kernel
        Each centre as a combination of the rows.
    tol : float
        The gap that was asked for.
    method : str or None
        What proved `lower_bound`; None if that is zero.
    columns : tuple or None
        The names of X's columns, if it had any.
    min_size, max_size : float or None
        The limits on the clusters' sizes, if any. The bound is for the clusterings that meet them.
    """

    status: Status
    loss: float
    lower_bound: float
    gap: float
    inertia: float
    labels: Indices
    centers: Floats | None
    coefficients: Floats | None
    tol: float
    method: str | None
    columns: Names | None = None
    min_size: float | None = None
    max_size: float | None = None

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Indices:
        """Each row's nearest centre, whatever the limits on sizes. A DataFrame's columns are matched by name."""
        if self.centers is None:
            raise ValueError("a fit under a kernel has no centres to predict from; see its coefficients")
        return nearest_center(aligned(X, self.columns), self.centers, n_jobs=n_jobs)[0]

    def _repr_html_(self) -> str:
        if self.centers is None:
            return super()._repr_html_()
        shown, sizes = self.centers[:20, :12], np.bincount(self.labels, minlength=len(self.centers))
        header = ["cluster", "rows", *(self.columns or range(shown.shape[1]))[:12]]
        return super()._repr_html_() + html_table(
            "centers" if shown.size == self.centers.size else "centers, in part",
            [[j, sizes[j], *(f"{x:.6g}" for x in center)] for j, center in enumerate(shown)],
            header,
        )


def kmeans(
    X: Matrix,
    k: int,
    *,
    sample_weight: Any = None,
    min_size: float | None = None,
    max_size: float | None = None,
    kernel: Kernel = None,
    init: Matrix | None = None,
    prove: bool = True,
    tol: float = 1e-6,
    proof: str | os.PathLike[str] | None = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> KMeansResult:
    """Cluster the rows of X around k centres, and prove how close to the optimum the result is.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        One point a row, or their Gram matrix if ``kernel="precomputed"``.
    k : int
        The number of clusters.
    sample_weight : array-like of shape (n,), optional
        An integer weight equals repeated rows, and a zero weight equals removal.
    min_size, max_size : float, optional
        Limits on each cluster's size, which is the sum of its rows' weights. A row is never split, but equal rows may
        part. The bound is then for the clusterings that meet the limits, and a row's label need not name its nearest
        centre. With a positive `min_size`, none of the k clusters is empty.
    kernel : "precomputed" or callable, optional
        Cluster in the feature space of ``kernel(A, B)``, which returns a Gram matrix. At most 100,000 rows.
    init : array-like of shape (k, m), optional
        Centres to start from. The result is never worse than they are, unless there are limits on the sizes.
    prove : bool, default True
        If false, skip the lower bound and return a good clustering quickly; with `time_limit`, keep improving it.
    tol : float, default 1e-6
        Stop once the gap is at most this.
    proof : path, optional
        Write a file from which `verify` recomputes the loss and the bound. Not with `kernel` or ``prove=False``.
    time_limit : float, optional
        Seconds for the whole call. Without it the search gets a work budget of some seconds, stops sooner if the gap
        stalls, and gives the same bits on any number of threads.
    work_limit : float, optional
        That budget, in nominal seconds. One is the counted work that takes a recent core about a second.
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
    KMeansResult

    Raises
    ------
    ValueError
        If a Gram matrix is not positive semidefinite, or its rounding is as large as the loss. Also if the
        limits on the sizes cannot be met, or the search finds no way to meet them.
    OSError
        If the proof cannot be written, with the result as its ``result`` attribute.
    KeyboardInterrupt
        On Ctrl-C, with the best result so far as its ``result`` attribute.

    See Also
    --------
    certify : Bound the gap of a clustering that you already have.
    kmeans_batch : Solve many small samples at once.

    Examples
    --------
    >>> import exactfit as ef
    >>> fit = ef.kmeans([[0, 0], [0, 2], [9, 0], [9, 2]], 2)
    >>> fit.labels.tolist(), fit.loss, fit.status
    ([0, 0, 1, 1], 1.0, 'optimal')
    """
    with Run(
        "kmeans", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        tol = checks.tolerance(tol)
        limits = checked_limits(min_size, max_size)
        X, weights, kernel, names = checked_input(X, sample_weight, kernel, kernel_limit=MAX_ROWS, narrow=not prove)
        k = checks.cluster_count(k, X.shape[0])
        fit, _ = solve_kmeans(
            X,
            weights,
            k,
            tol=tol,
            prove=prove,
            rng=rng,
            run=run,
            kernel=kernel,
            effort=run.work_limit,
            strict=True,
            init=_checked_init(aligned(init, names, "init"), X, k, kernel),
            proof=proof,
            limits=limits,
        )
        return run.finish(named(fit, names))


def _checked_init(init: Matrix | None, X: Any, k: int, kernel: Kernel) -> Floats | None:
    if init is None:
        return None
    if kernel is not None:
        raise ValueError("init gives centres, which have no coordinates under a kernel")
    centers = checks.points(init, "init", dense=True)
    if centers.shape != (k, X.shape[1]):
        raise ValueError(f"init must have shape {(k, X.shape[1])}, one row for each centre, not {centers.shape}")
    return centers


def solve_kmeans(
    X: Any,
    weights: Floats | None,
    k: int,
    *,
    tol: float,
    prove: bool,
    rng: Seed,
    run: Run,
    effort: float | None = None,
    kernel: Kernel = None,
    strict: bool = False,
    init: Floats | None = None,
    proof: Any = None,
    limits: Limits | None = None,
    looked: float = 0.0,
) -> Solved[KMeansResult]:
    """`kmeans` for checked input, inside another call's run.

    `effort` caps the work, in nominal seconds on one thread. None or infinity means all the time of a timed run, and
    otherwise the default budget. If `strict`, a Gram matrix whose rounding hides the loss is refused. `looked` is the
    work in which the exact engines have already failed on these rows, if they have.
    """
    generator = np.random.default_rng(rng)
    descent_budget = run.effort(_DESCENT_EFFORT) if effort is None or math.isinf(effort) else effort
    descends = not prove and kernel is None and proof is None and lloyd.suits(X, k, descent_budget, run)
    problem: KMeansProblem | KernelProblem
    if is_narrow(X) and kernel is None and not descends:
        X = widened(X)
    if descends:
        problem = problem_within(limits, X, weights, k, tol, merge=False)
    elif proof is None:
        problem = problem_of(X, weights, k, tol, run, kernel, strict=strict, limits=limits)
    else:
        problem = proving_problem(X, weights, k, tol, proof, rng=rng, kernel=kernel, prove=prove, limits=limits)
    problem.explicit.exact_needs = looked
    if init is not None:
        problem.explicit.start_from(init, run)
    if descends:
        problem.explicit.descend(run, descent_budget, generator, init)
    else:
        problem.solve(run, effort, generator, prove=prove)
    return Solved(result_of(problem, run, prove), problem.work)


def result_of(problem: KMeansProblem | KernelProblem, run: Run, prove: bool) -> KMeansResult:
    labels, model, loss = problem.best.labels, problem.best.model, problem.best.loss
    if len(model) < problem.k:  # the last centre is repeated
        model = model[np.minimum(np.arange(problem.k), len(model) - 1)]
    centers, coefficients = (None, model) if isinstance(problem, KernelProblem) else (model, None)
    return KMeansResult(
        **problem.ledger.outcome(run, prove=prove),
        inertia=loss * problem.rows.total,
        labels=labels,
        centers=centers,
        coefficients=coefficients,
        **fields_of(problem.explicit.limits),
    )
