"""The one call into the k-means, curve and tree solvers, and what it costs."""

from typing import Any

from .._core.run import Run
from .._core.types import Kernel, Seed
from .._solve.budget import Solved
from .._solve.rates import Rate
from ..clustering import solve_kmeans
from ..families import Points, Solvable, Trees

TOL = 2e-3  # a block's gap costs that share of the bound, and the confidence margin is wider
ROWS_TO_FIT = 4000  # enough for a good witness of most families, and quickly fitted
_FIRST_FIT = Rate("passes", 1e6, row=10_000, product=20, span_entry=0.1)


def freedom(family: Solvable) -> int:
    """About how many of a block's rows a fit absorbs."""
    if isinstance(family, Trees):
        return family.leaves
    return family.k if isinstance(family, Points) else 2


def witness_work(family: Solvable) -> float:
    """The most to give a fit that is only scored. A long curve takes more than k points to settle."""
    return 0.5 if isinstance(family, Points) else 2.0


def first_fit_work(family: Solvable, rows: int, columns: int, width: int) -> float:
    """Roughly what rows of `width` stored entries cost before any proof: reducing them to their span, and one fit."""
    entries = rows * min(rows, columns)
    return _FIRST_FIT(rows, entries * freedom(family), entries * width)


def solve(
    data: Any, family: Solvable, kernel: Kernel, *, tol: float, prove: bool, rng: Seed, run: Run, effort: float
) -> Solved[Any]:
    """A solver's result. Its work is at least that of preparing the rows, which the solvers do not count."""
    rows, columns = data.shape
    least = first_fit_work(family, rows, columns, data.size // rows)
    limit = max(effort, least)
    fit: Any
    if isinstance(family, Points):
        fit, spent = solve_kmeans(
            data, None, family.k, tol=tol, prove=prove, rng=rng, run=run, effort=effort, kernel=kernel
        )
    elif isinstance(family, Trees):
        from ..trees import solve_tree

        fit, spent = solve_tree(
            data,
            None,
            family.length,
            family.leaves,
            tol=tol,
            prove=prove,
            rng=rng,
            run=run,
            work_limit=limit,
            kernel=kernel,
        )
    else:
        from ..curves import solve_curve

        fit, spent = solve_curve(
            data, None, family.length, tol=tol, prove=prove, rng=rng, run=run, work_limit=limit, kernel=kernel
        )
    return Solved(fit, max(least, spent))
