"""The empirical Rademacher complexity of minima of k linear functions: how well they can fit random signs."""

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.cholesky import factor
from .._core.gram import gram_of
from .._core.results import Result, public
from .._core.run import Run
from .._core.types import Floats, Kernel, Matrix, Seed
from ..kernels import min_dot

if TYPE_CHECKING:
    from concurrent.futures import Executor

_STEPS = 60  # of the ascent, each a pass over the rows; fewer would lower the estimate
_GRAM_ROWS = 2000  # wider-than-tall input up to this size is reduced to its span first


@public("exactfit.shattering")
@dataclass(frozen=True, repr=False, eq=False)
class RademacherEstimate(Result):
    """An estimate of E sup_f (1/n) sum_i s_i f(x_i), for random signs s_i.

    Attributes
    ----------
    estimate : float
        The mean over the draws of the best value found. For k > 1 the search is local, so this errs on the low side.
    standard_error : float
        Of that mean; NaN with fewer than two draws.
    upper_bound : float
        ``k sqrt(sum_i |x_i|^2) / n``, which is proven.
    n_draws : int
        The draws that were finished.
    """

    estimate: float
    standard_error: float
    upper_bound: float
    n_draws: int


def rademacher_complexity(
    X: Matrix,
    k: int,
    *,
    n_draws: int = 20,
    kernel: Kernel = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> RademacherEstimate:
    """Estimate the empirical Rademacher complexity of ``min(v_1 . x, ..., v_k . x)``, with every ``|v_j| <= 1``.

    Twice its expectation bounds the expected uniform deviation in Theorem 5.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
    k : int
        The number of vectors.
    n_draws : int, default 20
        The number of sign vectors to average over.
    kernel, time_limit, n_jobs, executor, progress
        As for `shatter_count`.
    rng : int or numpy.random.Generator, default 0
        The source of the signs.

    Returns
    -------
    RademacherEstimate
    """
    kernel = checks.kernel(kernel)
    k = checks.count(k, "k")
    n_draws = checks.count(n_draws, "n_draws")
    X = checks.points(X) if kernel is None else checks.rows(X, kernel)
    with Run("rademacher", time_limit=time_limit, n_jobs=n_jobs, executor=executor, progress=progress) as run:
        run.hold_blas()
        n = X.shape[0]
        if kernel is not None:
            X = factor(gram_of(X, kernel), run.part(0.5)).coordinates
        elif n <= min(X.shape[1], _GRAM_ROWS):
            X = factor(gram_of(X @ X.T, "precomputed"), run.part(0.5), terms=X.shape[1]).coordinates
        seeds = np.random.default_rng(rng).integers(1 << 63, size=n_draws).tolist()
        sums = run.spread(functools.partial(_best_fit, X, min(k, n)), seeds)
        values = np.array([total / n for total in sums if total is not None])
        finished = len(values)
        result = RademacherEstimate(
            estimate=float(values.mean()) if finished else math.nan,
            standard_error=float(values.std(ddof=1)) / math.sqrt(finished) if finished > 1 else math.nan,
            upper_bound=k * float(np.linalg.norm(X.data if checks.is_sparse(X) else X)) / n,
            n_draws=finished,
        )
        return run.finish(result)


def _unit_rows(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def _best_fit(X: Any, k: int, seed: int, run: Run) -> float | None:
    """Projected subgradient ascent on sum_i s_i min_j v_j . x_i, from the optimum for one vector."""
    from scipy import sparse

    if run.stopped:
        return None
    run.hold_blas()
    rng = np.random.default_rng(seed)
    n = X.shape[0]
    signs = rng.choice([-1.0, 1.0], n)
    total = X.T @ signs
    best = float(np.linalg.norm(total))
    vectors = _unit_rows(_unit_rows(total[None]) + _unit_rows(rng.standard_normal((k, X.shape[1]))) / 2)
    for step in range(_STEPS if k > 1 else 0):
        if run.stopped:
            return None
        index, values = min_dot(X, vectors, n_jobs=1)
        best = max(best, float(signs @ values))
        gradient = sparse.csc_array((signs, index, np.arange(n + 1)), shape=(k, n)) @ X
        vectors += _unit_rows(gradient.toarray() if checks.is_sparse(gradient) else gradient) / math.sqrt(1 + step)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return best
