"""Prove the optimum of a few points, or as much of it as the effort allows, by the search that suits them."""

import functools
import math

import numpy as np

from exactfit._core.results import Status
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine
from exactfit.kernels import project_to_curve

from .._search import Search, Shape
from ._cuts import CutSearch
from ._orders import OrderSearch

METHOD = "exact search"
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
        self._points, self._weights, self._shape, self._run = points, weights, shape, run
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
        for engine, share in zip(
            () if completed or self._run.stopped else self.engines(upper), (0.8, 0.2), strict=False
        ):
            better, higher, completed = engine.run(upper, tol, floor, share * effort)
            best, bound, upper = best if better is None else better, max(bound, higher), engine.upper
            if completed:
                break
        return best, bound


def solve(search: Search, run: Run, effort: float) -> None:
    vertices, bound = Tree(search.points, search.weights, search.shape, run).solve(search.tol, search.floor, effort)
    if vertices is not None:
        search.offer(vertices)
    search.prove(Bound(bound, METHOD))


class RisingCutoffs(Engine):
    """Proves ever higher cutoffs, up to the incumbent's loss, since a search that is cut short proves almost nothing.

    The work grows about exponentially with the cutoff. Each try aims at a few times the last one's work, or goes all
    the way if that looks affordable. The other search gets a short try at the whole proof after each.
    """

    def __init__(self, search: Search, run: Run, budget: float) -> None:
        self.search, self._tree = search, Tree(search.points, search.weights, search.shape, run)
        self._favourite, *self._others = self._tree.engines(search.loss)
        self._budget = self.patience = budget
        self._rise, self._last_work = (search.loss - search.lower_bound) / 4, math.inf
        self._allowed = 0.0  # by the turns so far; a try may run ahead of them, since it cannot be resumed

    def step(self, run: Run, effort: float) -> bool:
        search, chain = self.search, self._tree.chain
        self._allowed += effort
        while not (search.done or run.stopped) and (before := chain.effort) < self._allowed:
            going = self._attempt(
                self._favourite, min(search.lower_bound + self._rise, search.loss), self._budget - before
            )
            work = chain.effort - before + 1e-4
            if self._others and work > 0.01 and not search.done:
                self._attempt(self._others[0], search.loss, work / 4)
            run.report(search.gap)
            left = min(self._budget - chain.effort, run.remaining)
            room = math.log(max(left / work, 1e-9))  # in powers of e
            if room < 0.5 and not run.timed:
                search.limit = Status.WORK_LIMIT
            if not going or search.limit == Status.WORK_LIMIT:
                return False
            growth = max(math.log(work / self._last_work) if self._last_work < work else 0.0, 0.7) / self._rise
            to_go, self._last_work = search.loss - search.lower_bound, work
            self._rise = to_go if work > 5e-3 and growth * to_go < room else min(max(room - 0.2, 0.3), 1.3) / growth
        return True

    def _attempt(self, engine: OrderSearch | CutSearch, cutoff: float, work: float) -> bool:
        search = self.search
        vertices, bound, completed = engine.run(cutoff, search.tol, search.floor, work)
        if vertices is not None:
            search.offer(vertices)
        gained = bound > search.lower_bound
        search.prove(Bound(bound, METHOD))
        return completed and gained and not search.done
