"""The exact engines as one engine of `kmeans` and `certify`."""

import math
from typing import NamedTuple

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .._search import KMeansSearch
from .stack import METHOD, Fits, solve_stack, within_reach


class ExactFit(NamedTuple):
    labels: Indices
    bound: Bound
    work: float
    forecast: float  # see `Searched`


def suits(n: int, r: int) -> bool:
    """Whether these are the engines to try first on n points in r dimensions. For any k they are quick to give up."""
    return within_reach(n, r)


def solve(
    points: Floats, weights: Floats, k: int, tol: float, run: Run, effort: float, *, first_look: bool = False
) -> ExactFit:
    """A clustering, even if the run has stopped. The points must be dense, and may lie anywhere."""
    fits = Fits.empty(1, len(points), k, points.shape[1])
    searched = solve_stack(
        points[None],
        None if (weights == weights[0]).all() else weights[None],
        fits,
        tol=tol,
        effort=effort,
        stop=run.stop,
        first_look=first_look,
    )
    return ExactFit(fits.labels[0], Bound(float(fits.lower_bound[0]), METHOD), *searched)


class ExactSearch(Engine):
    """Each step starts afresh, so only one with more work than the last can get further."""

    name = METHOD
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._needs = search.exact_needs

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return search.dense and suits(*search.points.shape)

    def forecast(self) -> float:
        return self._needs

    def step(self, run: Run, work: float) -> float:
        search = self.search
        tol = search.tol if search.target is None else 0.0
        labels, bound, spent, forecast = solve(search.points, search.weights, search.k, tol, run, work)
        search.offer(labels)
        search.prove(bound)
        finished = bound.value >= (1 - 1e-9) * search.loss  # all but its margin for rounding
        self._needs = math.inf if finished else max(1.5 * work, forecast)
        return spent
