"""Prove the optimum of a few points, or as much of it as the effort allows, by the search that suits them."""

import functools
import math
from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound
from exactfit.kernels import project_to_curve

from .. import _rates
from .._search import CurveSearch, Shape
from ._chain import Chain
from ._cuts import CutSearch
from ._orders import OrderSearch

MAX_POINTS = 96  # beyond this, even a low cutoff takes longer than the other bounds
_MAX_CUT_POINTS = 22  # about 90 MB of tables
_SHORT = 0.36  # cuts beat orders for a curve that leaves more than this share of the shortest curve's loss
_FIRST_TRY = 3e-4  # enough to dive to a curve, whose loss then chooses the search
_LONGEST_STRIDE = 1.3  # in powers of e, from one try's work to the next: a longer forecast is too often wrong
_TELLING = 5e-3  # a try with less work says little of how the work grows

Nodes = tuple[Chain, Floats, Floats]  # a chain, and the points and weights between its terminals


class Tree:
    """Branch and bound on one set of points, which may be run several times. `tree_of` makes one."""

    def __init__(self, points: Floats, weights: Floats, shape: Shape, nodes: Nodes, stop: StopFlag) -> None:
        self._points, self._weights, self._shape = points, weights, shape
        self._stop = stop
        self.chain = nodes[0]
        reversible = shape.loops or not shape.pins
        self._arguments = (*nodes, reversible, stop)

    @property
    def work(self) -> float:
        return self.chain.effort + _rates.ORDER_SEARCH()

    @functools.cached_property
    def _orders(self) -> OrderSearch:
        return OrderSearch(*self._arguments)

    @functools.cached_property
    def _cuts(self) -> CutSearch:
        return CutSearch(*self._arguments)

    @functools.cached_property
    def _loss_without_length(self) -> float:
        core = np.array(self._shape.pins or [(self._weights[:, None] * self._points).sum(axis=0)])
        return float((self._weights * project_to_curve(self._points, core, n_jobs=1)[1]).sum())

    def searches(self, loss: float) -> list[OrderSearch | CutSearch]:
        """The searches that apply, the likelier first, given roughly the optimal loss."""
        if not 2 < len(self._points) <= _MAX_CUT_POINTS:
            return [self._orders]
        return [self._cuts, self._orders] if loss > _SHORT * self._loss_without_length else [self._orders, self._cuts]

    def solve(self, tol: float, floor: float, work: float) -> tuple[Floats | None, float]:
        """The best curve found with no incumbent to start from, and a lower bound."""
        best, bound, completed = self._orders.run(math.inf, tol, floor, min(work, _FIRST_TRY))
        upper = self._orders.upper
        if completed or self._stop.is_set():
            return best, bound
        for branching, share in zip(self.searches(upper), (0.8, 0.2), strict=False):
            better, higher, completed = branching.run(upper, tol, floor, share * work)
            if better is not None:
                best = better
            bound = max(bound, higher)
            upper = branching.upper
            if completed:
                break
        return best, bound


def tree_of(points: Floats, weights: Floats, shape: Shape, run: Run) -> Tree:
    if shape.closed:  # the loop's fixed point should be one that matters
        farthest = (weights * np.einsum("ij,ij->i", points, points)).argmax()
        points = np.roll(points, -farthest, axis=0)
        weights = np.roll(weights, -farthest)
    return Tree(points, weights, shape, shape.chain(points, weights), run.stop)


def solve(search: CurveSearch, run: Run, work: float) -> float:
    """One try at the whole proof. Returns the work spent."""
    tree = tree_of(search.points, search.weights, search.shape, run)
    vertices, bound = tree.solve(search.tol, search.floor, work)
    if vertices is not None:
        search.offer(vertices)
    search.prove(Bound(bound, RisingCutoffs.name))
    return tree.work


class _Trend(NamedTuple):
    """The work of proving a cutoff grows about exponentially with it."""

    cutoff: float  # the last one proven
    work: float  # that it took
    growth: float  # of the work's logarithm, for each unit of the cutoff

    def cutoff_for(self, work: float) -> float:
        return self.cutoff + math.log(work / self.work) / self.growth

    def work_for(self, cutoff: float) -> float:
        return self.work * math.exp(min(self.growth * (cutoff - self.cutoff), 100))

    def after(self, cutoff: float, work: float) -> "_Trend":
        """Each try counts as having at least doubled the work, so that a lucky one cannot cause a leap."""
        if cutoff <= self.cutoff:  # a better curve has been found
            return self
        return _Trend(cutoff, work, math.log(max(work / self.work, 2)) / (cutoff - self.cutoff))


class RisingCutoffs(Engine):
    """Proves ever higher cutoffs, up to the incumbent's loss, since a search that is cut short proves almost nothing.

    Each try aims at a few times the last one's work, or goes all the way if that looks affordable. The other search
    gets a short try at the whole proof after each.
    """

    name = "exact search"
    search: CurveSearch

    def __init__(self, search: CurveSearch) -> None:
        super().__init__(search)
        self._tree: Tree | None = None
        self._trend: _Trend | None = None
        self._needs = _FIRST_TRY

    @classmethod
    def suits(cls, search: CurveSearch) -> bool:
        return search.dense and search.size <= MAX_POINTS

    def forecast(self) -> float:
        if self._trend is None:
            return self._needs
        return max(self._needs, 1.5 * self._trend.work_for(self.search.lower_bound))

    def step(self, run: Run, work: float) -> float:
        search = self.search
        tree = self._tree = self._tree or tree_of(search.points, search.weights, search.shape, run)
        favourite, *others = tree.searches(search.loss)
        limit = tree.work + work
        while not (search.done or run.stopped):
            before = tree.work
            self._try_cutoff(tree, favourite, limit - before)
            if others and (spent := tree.work - before) > 2 * _TELLING and not search.done:
                self._attempt(others[0], search.loss, spent / 4)
            run.report(search.gap)
            if tree.work + self.forecast() > limit:
                break
        return work + tree.work - limit

    def _try_cutoff(self, tree: Tree, branching: OrderSearch | CutSearch, work: float) -> None:
        search, trend = self.search, self._trend
        cutoff = self._next_cutoff(work / 2)  # which leaves room for a wrong forecast
        bound_before, work_before = search.lower_bound, tree.work
        completed = self._attempt(branching, cutoff, work)
        spent = tree.work - work_before + _rates.ORDER_SEARCH()
        if not completed:
            # It ran out of work, or else out of memory, which more work cannot mend.
            self._needs = 1.5 * spent if spent >= work else math.inf
            if trend is not None:
                self._trend = trend._replace(growth=max(trend.growth, trend.after(cutoff, 2 * spent).growth))
        elif search.lower_bound <= bound_before:  # only rounding is left
            self._needs = math.inf
        else:
            self._needs = _FIRST_TRY
            self._trend = (trend or _Trend(bound_before, spent, 1.0)).after(cutoff, spent)

    def _next_cutoff(self, work: float) -> float:
        search, trend = self.search, self._trend
        gap = search.loss - search.lower_bound
        if trend is None:
            return search.lower_bound + gap / 4
        if trend.work > _TELLING and trend.work_for(search.loss) < work:
            return search.loss
        aim = min(work, trend.work_for(search.lower_bound) * math.exp(_LONGEST_STRIDE))
        cutoff = max(trend.cutoff_for(aim), search.lower_bound + gap / 50)
        return min(cutoff, search.loss)

    def _attempt(self, branching: OrderSearch | CutSearch, cutoff: float, work: float) -> bool:
        """Returns whether the search was completed."""
        search = self.search
        vertices, bound, completed = branching.run(cutoff, search.tol, search.floor, work)
        if vertices is not None:
            search.offer(vertices)
        search.prove(Bound(bound, self.name))
        return completed
