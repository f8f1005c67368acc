"""Branch and price: always work on the choice of regions with the weakest bound, which is then the search's bound."""

import heapq
import itertools
import math
import sys
from dataclasses import dataclass

import numpy as np

from ..._core.run import Run
from .._search import Search
from ._job import Job
from ._layout import Layout, plan_for
from ._listing import Listing
from ._regions import best_branch
from ._relaxation import Relaxation

_LIST_PER_CLUSTER = 200
_MAX_OPEN_PRICES = 10_000_000  # over all open nodes, which bounds their memory


def tighten(search: Search, run: Run, effort: float) -> bool:
    """Raise the bound, and lower the loss, of a search that has a clustering. Returns whether more effort may help."""
    if not isinstance(search.points, np.ndarray):
        return False
    if search.done or run.stopped:
        return True
    run.hold_blas()
    if "prices" not in search.memory:
        plan = plan_for(search)
        layout = None if plan is None else Layout(search, plan, run)
        if run.stopped:
            return True
        search.memory["prices"] = layout and _Tree(Job(search, layout, run))
    tree = search.memory["prices"]
    if tree is None:
        return False
    improvable = tree.grow(run, effort)
    if tree.outdated:
        del search.memory["prices"]
        return tighten(search, run, tree.job.left)
    return improvable


def is_midway(search: Search) -> bool:
    """Whether the last turn ran out during an exact pricing, whose work shows in the bound only once it is finished."""
    tree = search.memory.get("prices")
    return bool(tree and tree.open and tree.job.left <= 0 and tree.open[0][2].relaxation.proof)


@dataclass
class _Node:
    relaxation: Relaxation
    listing: Listing | None = None

    @property
    def bound(self) -> float:
        return max(self.relaxation.bound, self.listing.bound if self.listing else 0.0)


class _Tree:
    def __init__(self, job: Job) -> None:
        self.job, self._serial = job, itertools.count()
        self.open: list[tuple[float, int, _Node]] = []
        self.closed = math.inf  # the least bound of a node that is no longer worked on
        self.too_wide = math.inf  # the least leeway whose list was too long
        self._push(_Node(Relaxation.first(job)))
        self._first_loss = job.search.loss

    def grow(self, run: Run, effort: float) -> bool:
        job, search, affordable = self.job, self.job.search, True
        job.resume(run, effort)
        while affordable and self._improvable and job.left > 0 and not (search.done or self.outdated):
            node = heapq.heappop(self.open)[2]
            if node.listing is not None:
                self._partition(node, node.listing)
            elif not node.relaxation.has_stalled(job):
                affordable = node.relaxation.advance(job)
                self._push(node)
            elif self._list(node):
                self._push(node)
            elif job.layout.plan.boxes:
                self._branch(node)
            else:  # a better incumbent may yet make the list short enough
                self._push(node)
                affordable = False
            search.prove(job.layout.original_bound(min(self.closed, self.open[0][0] if self.open else math.inf)))
            run.report(search.gap)
        return self._improvable

    @property
    def outdated(self) -> bool:
        """Whether the clustering that chose the axes and the temperatures has turned out to be a poor one."""
        return self.job.search.loss < self._first_loss / 2

    @property
    def _improvable(self) -> bool:
        return bool(self.open) and self.open[0][0] < min(self.closed, self.job.needed)

    def _push(self, node: _Node) -> None:
        """Among equal bounds the latest goes first, so that one node is finished before its sibling is begun."""
        if node.bound >= self.job.needed:
            self.closed = min(self.closed, node.bound)
        else:
            heapq.heappush(self.open, (node.bound, -next(self._serial), node))

    def _leeway(self, base: float) -> float:
        return self.job.needed + 0.1 * (self.job.loss - self.job.needed) - base

    def _list(self, node: _Node) -> bool:
        """Try to list the clusters that could beat the incumbent, for about the cost of a few more nodes.

        Importing HiGHS takes long enough to break a short time limit.
        """
        job, relaxation = self.job, node.relaxation
        if relaxation.ceilings is None or (job.run.remaining < 1 and "scipy.optimize" not in sys.modules):
            return False
        leeway = self._leeway(relaxation.current_bound)
        if not 0 < leeway <= min(0.6 * self.too_wide, relaxation.ceilings.min()):
            return False
        effort = (0.1 + 10 * job.pricing_cost) * (1 if job.layout.plan.boxes else 5)
        listing = Listing(relaxation.ascent, relaxation.ceilings, leeway, _LIST_PER_CLUSTER * (job.search.k + 25),
                          job.pricing_for(relaxation.ascent.regions), job.run, effort)
        job.spent += listing.spent
        if listing.tree is not None:
            node.listing = listing
        elif not job.run.stopped:
            self.too_wide = leeway
        return True

    def _partition(self, node: _Node, listing: Listing) -> None:
        job, tree = self.job, listing.tree
        assert tree is not None
        tree.cutoff, before = min(tree.cutoff, self._leeway(listing.base) / listing.leeway), tree.spent
        used, amounts = tree.step(job.run)
        job.spent += tree.spent - before
        job.round_off(listing.means[used], amounts, listing.masses[used], node.relaxation.summary,
                      optional=bool((amounts < 0.999).any()))
        if tree.complete:
            self.closed = min(self.closed, node.bound)
        else:
            self._push(node)

    def _branch(self, node: _Node) -> None:
        job, relaxation = self.job, node.relaxation
        ascent, pool = relaxation.ascent, relaxation.ascent.pool
        branch = best_branch(pool.centers, pool.groups, pool.shares, pool.masses)
        job.spent += 2e-3
        if (branch is None or job.loss - node.bound < relaxation.summary.lost
                or len(self.open) * (len(ascent.prices) + pool.centers.size) > _MAX_OPEN_PRICES):
            self.closed = min(self.closed, node.bound)
            return
        children = [_Node(relaxation.within(regions, branch[0], job)) for regions in ascent.regions.branches(*branch)]
        for child in [node] if job.run.stopped else children:
            self._push(child)
