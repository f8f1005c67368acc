"""The exact engines as one engine of `kmeans` and `certify`."""

from ..._core.run import Run
from .._search import Search
from ._driver import Outcome
from ._stack import Fits, solve_stack, within_reach


def suits(n: int, r: int, k: int) -> bool:
    """Whether `solve` is the engine to try first on n points in r dimensions. For any k it is quick to give up."""
    return within_reach(n, r)


def solve(search: Search, run: Run, effort: float) -> None:
    """Always leave a clustering in `search`, even if the run has stopped. The points must be dense."""
    n, r = search.points.shape
    weights = None if (search.weights == search.weights[0]).all() else search.weights[None]
    fits = Fits.empty(1, n, search.k, r)
    solve_stack(search.points[None], weights, fits, tol=search.tol if search.target is None else 0.0, effort=effort,
                stop=run.stop)
    if fits.outcome[0] != Outcome.SKIPPED:
        search.offer(fits.labels[0])
        search.prove(fits.lower_bound[0])
