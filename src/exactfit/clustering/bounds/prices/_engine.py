"""Branch and price: always work on the choice of regions with the weakest bound, which is then the search's bound."""

import heapq
import itertools
import math
import sys
from dataclasses import dataclass

import numpy as np

from exactfit._core.run import Run
from exactfit._solve import rates
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine

from ..._search import Search
from ._context import Context
from ._evidence import Case, PriceEvidence
from ._layout import Layout, plan_for
from ._listing import Listing
from ._regions import best_branch
from ._relaxation import Relaxation

_LIST_PER_CLUSTER = 200
_MAX_OPEN_PRICES = 10_000_000  # over all open nodes, which bounds their memory


class Prices(Engine):
    """Raises the bound, and lowers the loss, of a search that has a clustering.

    If the search keeps evidence, its bounds carry a `PriceEvidence`, and it does without listing, which leaves none.
    """

    patience = 2.5

    def __init__(self, search: Search) -> None:
        self.search = search
        self._tree: _Tree | None = None

    def step(self, run: Run, effort: float) -> bool:
        search = self.search
        if not isinstance(search.points, np.ndarray):
            return False
        if search.done or run.stopped:
            return True
        run.hold_blas()
        if self._tree is None:
            if (plan := plan_for(search)) is None:
                return False
            self.favoured, layout = plan.quick, Layout(search, plan, run)
            if run.stopped:
                return True
            self._tree = _Tree(Context(search, layout, run))
        tree = self._tree
        improvable = tree.grow(run, effort)
        if tree.outdated:
            self._tree = None
            return self.step(run, tree.context.left)
        pricing = bool(tree.open and tree.open[0][2].relaxation.proof)
        self.midway = pricing and tree.context.left <= 0
        self.needs = tree.context.pricing_cost or effort if pricing else 0.0
        return improvable


@dataclass
class _Node:
    relaxation: Relaxation
    listing: Listing | None = None

    @property
    def bound(self) -> float:
        return max(self.relaxation.bound, self.listing.bound if self.listing else 0.0)


class _Tree:
    def __init__(self, context: Context) -> None:
        self.context, self._serial = context, itertools.count()
        self.open: list[tuple[float, int, _Node]] = []
        self.closed = math.inf  # the least bound of a node that is no longer worked on
        self.too_wide = math.inf  # the least leeway whose list was too long
        first = Relaxation.first(context)
        first.case = Case() if context.search.keeps_evidence else None
        self.evidence = first.case and PriceEvidence(context.layout, first.case)
        self._push(_Node(first))
        self._first_loss = context.search.loss

    def grow(self, run: Run, effort: float) -> bool:
        context, search, affordable = self.context, self.context.search, True
        context.resume(run, effort)
        while affordable and self._improvable and context.left > 0 and not (search.done or self.outdated):
            node = heapq.heappop(self.open)[2]
            if node.listing is not None:
                self._partition(node, node.listing)
            elif not node.relaxation.has_stalled(context):
                affordable = node.relaxation.advance(context)
                self._push(node)
            elif self.evidence is None and self._list(node):
                self._push(node)
            elif context.layout.plan.boxes:
                self._branch(node)
            else:  # a better incumbent may yet make the list short enough
                self._push(node)
                affordable = False
            weakest = min(self.closed, self.open[0][0] if self.open else math.inf)
            search.prove(Bound(context.layout.original_bound(weakest), "column generation", evidence=self.evidence))
            run.report(search.gap)
        return self._improvable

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
        return self.context.needed + 0.1 * (self.context.loss - self.context.needed) - base

    def _list(self, node: _Node) -> bool:
        """Try to list the clusters that could beat the incumbent, for about the cost of a few more nodes.

        Importing HiGHS takes long enough to break a short time limit.
        """
        context, relaxation = self.context, node.relaxation
        if relaxation.ceilings is None or (context.run.remaining < 1 and "scipy.optimize" not in sys.modules):
            return False
        leeway = self._leeway(relaxation.current_bound)
        if not 0 < leeway <= min(0.6 * self.too_wide, relaxation.ceilings.min()):
            return False
        effort = (0.1 + 10 * context.pricing_cost) * (1 if context.layout.plan.boxes else 5)
        listing = Listing(
            relaxation.ascent,
            relaxation.ceilings,
            leeway,
            _LIST_PER_CLUSTER * (context.search.k + 25),
            context.pricing_for(relaxation.ascent.regions),
            context.run,
            effort,
        )
        context.spent += listing.spent
        if listing.tree is not None:
            node.listing = listing
        elif not context.run.stopped:
            self.too_wide = leeway
        return True

    def _partition(self, node: _Node, listing: Listing) -> None:
        context, tree = self.context, listing.tree
        assert tree is not None
        tree.cutoff, before = min(tree.cutoff, self._leeway(listing.base) / listing.leeway), tree.spent
        used, amounts = tree.step(context.run)
        context.spent += tree.spent - before
        context.round_off(
            listing.means[used],
            amounts,
            listing.masses[used],
            node.relaxation.summary,
            optional=bool((amounts < 0.999).any()),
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
