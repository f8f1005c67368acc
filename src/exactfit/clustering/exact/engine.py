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


def suits(n: int, r: int) -> bool:
    """Whether these are the engines to try first on n points in r dimensions. For any k they are quick to give up."""
    return within_reach(n, r)


def solve(points: Floats, weights: Floats, k: int, tol: float, run: Run, effort: float) -> ExactFit:
    """A clustering, even if the run has stopped. The points must be dense, and may lie anywhere."""
    fits = Fits.empty(1, len(points), k, points.shape[1])
    work = solve_stack(
        points[None],
        None if (weights == weights[0]).all() else weights[None],
        fits,
        tol=tol,
        effort=effort,
        stop=run.stop,
    )
    return ExactFit(fits.labels[0], Bound(float(fits.lower_bound[0]), METHOD), work)


class ExactSearch(Engine):
    """Each step starts afresh, so only one with more work than the last can get further."""

    name = METHOD
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._needs = 0.0

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return search.dense and suits(*search.points.shape)

    def forecast(self) -> float:
        return self._needs

    def step(self, run: Run, work: float) -> float:
        search = self.search
        tol = search.tol if search.target is None else 0.0
        labels, bound, spent = solve(search.points, search.weights, search.k, tol, run, work)
        search.offer(labels)
        search.prove(bound)
        finished = bound.value >= (1 - 1e-9) * search.loss  # all but its margin for rounding
        self._needs = math.inf if finished else 1.5 * work
        return spent
