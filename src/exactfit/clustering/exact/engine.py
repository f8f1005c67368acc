"""The exact engines as one engine of `kmeans` and `certify`."""

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine

from .._search import Search
from .stack import METHOD, Fits, solve_stack, within_reach

_HOPELESS = 1e4  # nominal seconds


def suits(n: int, r: int) -> bool:
    """Whether these are the engines to try first on n points in r dimensions. For any k they are quick to give up."""
    return within_reach(n, r)


def solve(points: Floats, weights: Floats, k: int, tol: float, run: Run, effort: float) -> tuple[Indices, Bound]:
    """A clustering, even if the run has stopped. The points must be dense, and may lie anywhere."""
    fits = Fits.empty(1, len(points), k, points.shape[1])
    solve_stack(
        points[None],
        None if (weights == weights[0]).all() else weights[None],
        fits,
        tol=tol,
        effort=effort,
        stop=run.stop,
    )
    return fits.labels[0], Bound(float(fits.lower_bound[0]), METHOD)


class ExactSearch(Engine):
    share, patience = 0.5, 1.0

    def __init__(self, search: Search) -> None:
        self.search = search

    def step(self, run: Run, effort: float) -> bool:
        search = self.search
        labels, bound = solve(
            search.points, search.weights, search.k, search.tol if search.target is None else 0.0, run, effort
        )
        search.offer(labels)
        search.prove(bound)
        return effort < _HOPELESS and bound.value < (1 - 1e-9) * search.loss
