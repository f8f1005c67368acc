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
ROWS_TO_FIT = 4000  # enough for a good witness of most families, and quickly fitted
_FIRST_FIT = Rate("passes", 1e6, row=10_000, product=20, span_entry=0.1)
_USED_IF_CLOSED = 0.25  # a guess at the share of its effort that a search has used if it ends early


class Solved(NamedTuple):
    fit: Any  # a KMeansResult or a CurveResult
    work: float


def freedom(family: Points | Curves) -> int:
    """About how many of a block's rows a fit absorbs."""
    return family.k if isinstance(family, Points) else 2


def witness_work(family: Points | Curves) -> float:
    """The most to give a fit that is only scored. A long curve takes more than k points to settle."""
    return 0.5 if isinstance(family, Points) else 2.0


def first_fit_work(family: Points | Curves, rows: int, columns: int, width: int) -> float:
    """Roughly what rows of `width` stored entries cost before any proof: reducing them to their span, and one fit."""
    entries = rows * min(rows, columns)
    return _FIRST_FIT(rows, entries * freedom(family), entries * width)


def solve(
    data: Any, family: Points | Curves, kernel: Kernel, *, tol: float, prove: bool, rng: Seed, run: Run, effort: float
) -> Solved:
    """Neither solver tells what it spent, so the work is inferred from how its search ended."""
    rows, columns = data.shape
    least = first_fit_work(family, rows, columns, data.size // rows)
    fit: Any
    if isinstance(family, Points):
        fit, _ = solve_kmeans(
            data, None, family.k, tol=tol, prove=prove, rng=rng, run=run, effort=effort, kernel=kernel
        )
    else:
        from ..curves import solve_curve

        limit = max(effort, least)
        fit, _ = solve_curve(
            data, None, family.length, tol=tol, prove=prove, rng=rng, run=run, work_limit=limit, kernel=kernel
        )
    used = 1.0 if fit.status == Status.WORK_LIMIT else _USED_IF_CLOSED
    searched = used * effort if effort < math.inf else 0.0
    return Solved(fit, max(least, searched))
