"""Prove the optimum of a few points, or as much of it as the effort allows, by the search that suits them."""

import math
from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .. import _rates
from .._search import CurveSearch, Shape
from ._branching import Branching
from ._tree import MAX_POINTS, Tree, loop_start

_FIRST_TRY = 3e-4  # enough for a few dozen nodes
_LONGEST_STRIDE = 1.3  # in powers of e, from one try's work to the next: a longer forecast is too often wrong
_TELLING = 5e-3  # a try with less work says little of how the work grows


def tree_of(points: Floats, weights: Floats, shape: Shape, run: Run) -> Tree:
    if shape.closed:
        first = loop_start(points, weights)
        points, weights = np.roll(points, -first, axis=0), np.roll(weights, -first)
    return Tree(*shape.chain(points, weights), shape.reversible, run.stop)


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

    def _try_cutoff(self, tree: Tree, branching: Branching, work: float) -> None:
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

    def _attempt(self, branching: Branching, cutoff: float, work: float) -> bool:
        """Returns whether the search was completed."""
        search = self.search
        vertices, bound, completed = branching.run(cutoff, search.tol, search.floor, work)
        if vertices is not None:
            search.offer(vertices)
        search.prove(Bound(bound, self.name))
        return completed
