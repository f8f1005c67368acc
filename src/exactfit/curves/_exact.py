"""Prove the optimum of a few points, or as much of it as the effort allows, by the search that suits them."""

import functools
import math

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from ..kernels import project_to_curve
from ._cuts import CutSearch
from ._orders import OrderSearch
from ._search import Search, Shape

MAX_POINTS = 96
_MAX_CUT_POINTS = 22  # about 90 MB of tables
_SHORT = 0.36  # cuts beat orders for a curve that leaves more than this share of the shortest curve's loss
_FIRST_TRY = 3e-4


class Tree:
    """Branch and bound on one set of points, which may be run several times."""

    def __init__(self, points: Floats, weights: Floats, shape: Shape, run: Run) -> None:
        if shape.closed:  # the loop's fixed point should be one that matters
            order = np.roll(np.arange(len(points)), -(weights * np.einsum("ij,ij->i", points, points)).argmax())
            points, weights = points[order], weights[order]
        self._points, self._weights, self._shape = points, weights, shape
        self.chain, *rest = shape.chain(points, weights)
        self._arguments = (self.chain, rest[0], rest[1], shape.loops or not shape.pins, run.stop)
        self._orders = OrderSearch(*self._arguments)

    @functools.cached_property
    def _cuts(self) -> CutSearch:
        return CutSearch(*self._arguments)

    @functools.cached_property
    def _loss_without_length(self) -> float:
        core = np.array(self._shape.pins or [(self._weights[:, None] * self._points).sum(axis=0)])
        return float((self._weights * project_to_curve(self._points, core, n_jobs=1)[1]).sum())

    def engines(self, loss: float) -> list[OrderSearch | CutSearch]:
        """The searches that apply, the likelier first, given roughly the optimal loss."""
        if not 2 < len(self._points) <= _MAX_CUT_POINTS:
            return [self._orders]
        return [self._cuts, self._orders] if loss > _SHORT * self._loss_without_length else [self._orders, self._cuts]

    def solve(self, tol: float, floor: float, effort: float) -> tuple[Floats | None, float]:
        """The best curve found with no incumbent to start from, and a lower bound."""
        best, bound, completed = self._orders.run(math.inf, tol, floor, min(effort, _FIRST_TRY))
        upper = self._orders.upper
        for engine, share in zip(() if completed else self.engines(upper), (0.8, 0.2), strict=False):
            better, higher, completed = engine.run(upper, tol, floor, share * effort)
            best, bound, upper = best if better is None else better, max(bound, higher), engine.upper
            if completed:
                break
        return best, bound


def solve(search: Search, run: Run, effort: float) -> None:
    vertices, bound = Tree(search.points, search.weights, search.shape, run).solve(search.tol, search.floor, effort)
    if vertices is not None:
        search.offer(vertices)
    search.prove(bound)


def raise_bound(search: Search, run: Run, effort: float) -> None:
    """Prove ever higher cutoffs, up to the incumbent's loss, since a search that is cut short proves almost nothing.

    The work grows about exponentially with the cutoff. Each step aims at a few times the last one's work, or goes all
    the way if that looks affordable. The other search gets a short try at the whole proof after each.
    """
    tree = Tree(search.points, search.weights, search.shape, run)
    favourite, *others = tree.engines(search.loss)

    def attempt(engine: OrderSearch | CutSearch, cutoff: float, work: float) -> bool:
        vertices, bound, completed = engine.run(cutoff, search.tol, search.floor, work)
        if vertices is not None:
            search.offer(vertices)
        gained = bound > search.lower_bound
        search.prove(bound)
        run.report(search.gap)
        return completed and gained and not search.done

    step, last_work = (search.loss - search.lower_bound) / 4, math.inf
    while not (search.done or run.stopped) and (before := tree.chain.effort) < effort:
        going = attempt(favourite, min(search.lower_bound + step, search.loss), effort - before)
        work = tree.chain.effort - before + 1e-4
        if others and work > 0.01 and not search.done:
            attempt(others[0], search.loss, work / 4)
        if not going:
            return
        left = min(effort - tree.chain.effort, run.remaining)
        rate, last_work = max(math.log(work / last_work) if last_work < work else 0.0, 0.7) / step, work
        room = math.log(max(left / work, 1e-9))  # in powers of e
        if room < 0.5 and not run.timed:
            return
        to_go = search.loss - search.lower_bound
        step = to_go if work > 5e-3 and rate * to_go < room else min(max(room - 0.2, 0.3), 1.3) / rate
