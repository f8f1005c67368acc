"""Branch and price: always work on the choice of regions with the weakest bound, which is then the search's bound."""

import heapq
import itertools
import math
import sys
from dataclasses import dataclass

import numpy as np

from exactfit._core.run import Run
from exactfit._core.team import Team
from exactfit._solve import rates
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from ..._search import KMeansSearch
from ._context import Context
from ._evidence import Case, PriceEvidence
from ._layout import MAX_COLUMNS, lay_out, layout_work, strategy_for
from ._listing import Listing, list_clusters
from ._pricing import DOUBT
from ._regions import LEAST_SHARE, best_branch
from ._relaxation import Relaxation

_POINTS_PER_THREAD = 250  # with fewer, a thread's share of an evaluation is no longer than the wait for it
_LIST_PER_CLUSTER = 200  # a longer list makes the linear programs slower than branching
_IMPORT_WORK = 0.3  # about what importing HiGHS takes
_MAX_OPEN_PRICES = 10_000_000  # over all open nodes, which bounds their memory
_LISTING_WORK, _LISTING_PRICINGS = 0.1, 10  # a listing is worth this work and so many pricings: a few nodes' cost
_LAST_RESORT = 5  # times as much where pairs do the pricing, since they cannot branch instead
_FIRST_GAP, _LATE_GAIN = 0.01, 0.1  # its first bounds leave at least that gap, so they seldom pass one that is closer
_WARM_UP = 4  # times the forecast work of the first bound, which is about half of what real data takes
_NARROWER = 0.6  # after a list was too long, only a leeway of this share of its own is likely to do


class Prices(Engine):
    """Raises the bound, and lowers the loss, of a search that has a clustering.

    If the search keeps evidence, its bounds carry a `PriceEvidence`, and it does without listing, which leaves none.
    """

    name = "column generation"
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._tree: _Tree | None = None
        self._first_bound: float | None = None  # its forecast work, once known; infinite if no pricing can finish

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        n, r = search.points.shape
        return search.dense and r <= MAX_COLUMNS and n <= np.iinfo(np.intc).max

    def forecast(self) -> float:
        if self._tree is None or self._tree.outdated:
            return layout_work(self.search) + (self._first_bound or 0.0)
        return self._tree.forecast()

    def most_gain(self) -> float:
        is_late = self._tree is None and self.search.gap < _FIRST_GAP
        return _LATE_GAIN if is_late else 1.0

    def is_warming_up(self) -> bool:
        if self._tree is None or self._first_bound is None:
            return False
        return self._tree.context.spent < _WARM_UP * self._first_bound

    def step(self, run: Run, work: float) -> float:
        search = self.search
        spent = 0.0
        run.hold_blas()
        while not (search.done or run.stopped):
            if self._tree is None or self._tree.outdated:
                spent += layout_work(search)
                self._tree = self._planted(run, work)
                if self._tree is None:
                    break
            with run.team(len(search.weights) // _POINTS_PER_THREAD) as team:
                spent += self._tree.grow(run, team, work - spent)
            if not self._tree.outdated or spent + layout_work(search) > work:
                break
        return spent

    def _planted(self, run: Run, work: float) -> "_Tree | None":
        """None if the step is too short to be worth beginning, which only the points' axes can tell."""
        strategy = strategy_for(self.search)
        is_known = self._first_bound is not None
        self._first_bound = math.inf if strategy is None else strategy.work
        if strategy is None or (strategy.work > work and not is_known):
            return None
        layout = lay_out(self.search, strategy, run)
        if run.stopped:
            return None
        context = Context(self.search, layout, run)
        return _Tree(context, Relaxation.first(context))


@dataclass
class _Node:
    relaxation: Relaxation
    listing: Listing | None = None

    @property
    def bound(self) -> float:
        return max(self.relaxation.bound, self.listing.bound if self.listing else 0.0)


class _Tree:
    def __init__(self, context: Context, first: Relaxation) -> None:
        self.context = context
        self._serial = itertools.count()
        self._needs = 0.0  # the work of a step in which the weakest node can get on, if the last was too short
        self._stuck_at = math.nan  # the loss at which only a better incumbent can help
        self.open: list[tuple[float, int, _Node]] = []
        self.closed = math.inf  # the least bound of a node that is no longer worked on
        self.too_wide = math.inf  # the least leeway whose list was too long
        first.case = Case() if context.search.keeps_evidence else None
        self.evidence = first.case and PriceEvidence(context.layout, first.case)
        self._push(_Node(first))
        self._first_loss = context.search.loss

    def forecast(self) -> float:
        if not self._improvable or self.context.search.loss == self._stuck_at:
            return math.inf
        return self._needs

    def grow(self, run: Run, team: Team, work: float) -> float:
        """Returns the work spent."""
        context, search = self.context, self.context.search
        before = context.spent
        context.resume(run, team, work)
        self._needs = 0.0
        while not self.forecast() and context.left > 0 and not (run.stopped or search.done or self.outdated):
            self._work_on(heapq.heappop(self.open)[2])
            weakest = min(self.closed, self.open[0][0] if self.open else math.inf)
            search.prove(Bound(context.layout.original_bound(weakest), "column generation", evidence=self.evidence))
            run.report(search.gap)
        return context.spent - before

    def _work_on(self, node: _Node) -> None:
        context, relaxation = self.context, node.relaxation
        if node.listing is not None:
            self._partition(node, node.listing)
        elif not relaxation.has_stalled(context):
            if not relaxation.advance(context) and context.left > 0:
                # The last step was too short, so the next must be clearly longer.
                self._needs = max(relaxation.pricing_left(context) / DOUBT, 1.5 * context.step_work)
            self._push(node)
        elif self.evidence is None and self._list(node):
            self._push(node)
        elif context.layout.strategy.boxes:
            self._branch(node)
        else:  # a better incumbent may yet make the list short enough
            self._push(node)
            self._stuck_at = context.search.loss

    @property
    def outdated(self) -> bool:
        """Whether the clustering that chose the axes and the temperatures has turned out to be a poor one."""
        return self.context.search.loss < self._first_loss / 2

    @property
    def _improvable(self) -> bool:
        return bool(self.open) and self.open[0][0] < min(self.closed, self.context.needed)

    def _push(self, node: _Node) -> None:
        """Among equal bounds the latest goes first, so that one node is finished before its sibling is begun."""
        if node.bound >= self.context.needed:
            self.closed = min(self.closed, node.bound)
        else:
            heapq.heappush(self.open, (node.bound, -next(self._serial), node))

    def _leeway(self, base: float) -> float:
        """A tenth of the tolerance more than is needed, so that margins for rounding do not leave the bound short."""
        return self.context.needed + 0.1 * (self.context.loss - self.context.needed) - base

    def _list(self, node: _Node) -> bool:
        """Try to list the clusters that could beat the incumbent, for about the cost of a few more nodes.

        Returns whether it tried, or will in a longer step.
        """
        context, relaxation = self.context, node.relaxation
        if relaxation.ceilings is None:
            return False
        leeway = self._leeway(relaxation.current_bound)
        if not 0 < leeway <= min(_NARROWER * self.too_wide, relaxation.ceilings.min()):
            return False
        if context.run.timed and context.step_work < _IMPORT_WORK and "scipy.optimize" not in sys.modules:
            # The import could break a short time limit.
            self._needs = 0.0 if context.layout.strategy.boxes else _IMPORT_WORK + layout_work(context.search)
            return bool(self._needs)
        worth = _LISTING_WORK + _LISTING_PRICINGS * context.pricing_cost
        if not context.layout.strategy.boxes:
            worth *= _LAST_RESORT
        allowed = min(worth, context.left)
        most = _LIST_PER_CLUSTER * (context.search.k + 25)  # a list of some thousands is quick for any k
        kind = context.pricing_for(relaxation.ascent.regions)
        attempt = list_clusters(relaxation.ascent, relaxation.ceilings, leeway, most, kind, context.run, allowed)
        context.spent += attempt.work
        node.listing = attempt.listing
        if attempt.out_of_work and allowed < worth:
            self._needs = 2 * allowed
        elif attempt.listing is None and not context.run.stopped:
            self.too_wide = leeway
        return True

    def _partition(self, node: _Node, listing: Listing) -> None:
        context, tree = self.context, listing.tree
        tree.cutoff = min(tree.cutoff, self._leeway(listing.base) / listing.leeway)
        before = tree.spent
        used, amounts = tree.step(context.run, context.left)
        if tree.cut_short:
            self._needs = 2 * (tree.spent - before)
        context.spent += tree.spent - before
        context.round_off(
            listing.means[used],
            amounts,
            listing.masses[used],
            node.relaxation.summary,
            optional=bool((amounts < 1 - LEAST_SHARE).any()),
        )
        if tree.complete:
            self.closed = min(self.closed, node.bound)
        else:
            self._push(node)

    def _branch(self, node: _Node) -> None:
        context, relaxation = self.context, node.relaxation
        ascent, pool = relaxation.ascent, relaxation.ascent.pool
        branch = best_branch(pool.centers, pool.groups, pool.shares, pool.masses)
        context.spent += rates.BRANCH()
        if (
            branch is None
            or context.loss - node.bound < relaxation.summary.lost
            or len(self.open) * (len(ascent.prices) + pool.centers.size) > _MAX_OPEN_PRICES
        ):
            self.closed = min(self.closed, node.bound)
            return
        children = [
            _Node(relaxation.within(regions, branch[0], context)) for regions in ascent.regions.branches(*branch)
        ]
        if relaxation.case and not context.run.stopped:
            relaxation.case.branch = branch
            relaxation.case.children = [child.relaxation.case for child in children if child.relaxation.case]
        for child in [node] if context.run.stopped else children:
            self._push(child)
