"""The one call into the k-means and curve solvers, and what it costs."""

import math
from typing import Any, NamedTuple

from .._core.results import Status
from .._core.run import Run
from .._core.types import Kernel, Seed
from .._solve.rates import Rate
from ..clustering import solve_kmeans
from ..families import Curves, Points

TOL = 2e-3  # a block's gap costs that share of the bound, and the confidence margin is wider
FIT_WORK = 0.5  # for a fit that is only scored: more seldom moves its loss by as much as the confidence margin
_FIRST_FIT = Rate("passes", 1e6, row=10_000, product=20, span_entry=0.1)
_USED_IF_CLOSED = 0.25  # a guess at the share of its effort that a search has used if it ends early


class Solved(NamedTuple):
    fit: Any  # a KMeansResult or a CurveResult
    work: float


def freedom(family: Points | Curves) -> int:
    """About how many of a block's rows a fit absorbs."""
    return family.k if isinstance(family, Points) else 2


def first_fit_work(family: Points | Curves, rows: int, columns: int, width: int) -> float:
    """Roughly what rows of `width` stored entries cost before any proof: reducing them to their span, and one fit."""
    entries = rows * min(rows, columns)
    return _FIRST_FIT(rows, entries * freedom(family), entries * width)


def solve(
    data: Any, family: Points | Curves, kernel: Kernel, *, tol: float, prove: bool, rng: Seed, run: Run, effort: float
) -> Solved:
    fit: Any
    if isinstance(family, Points):
        fit = solve_kmeans(data, None, family.k, tol=tol, prove=prove, rng=rng, run=run, effort=effort, kernel=kernel)
    else:
        from ..curves import solve_curve

        fit = solve_curve(
            data, None, family.length, tol=tol, prove=prove, rng=rng, run=run, effort=effort, kernel=kernel
        )
    rows, columns = data.shape
    used = 1.0 if fit.status == Status.WORK_LIMIT else _USED_IF_CLOSED
    searched = used * effort if effort < math.inf else 0.0
    return Solved(fit, max(first_fit_work(family, rows, columns, data.size // rows), searched))
