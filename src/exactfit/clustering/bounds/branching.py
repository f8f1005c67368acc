"""Branch and cut on all the points: where the cuts stall, two points either share a cluster or do not.

Each branch is the semidefinite bound with that choice as further cuts. Every clustering is in some leaf, so the least
of the leaves' bounds is a bound. The weakest leaf is always the one worked on.
"""

import functools
import heapq
import itertools
import math
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from exactfit._core.run import Run
from exactfit._core.types import Indices
from exactfit._solve import rates
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .. import heuristics
from .._search import KMeansSearch
from ..sizes import breeding
from . import semidefinite
from ._cuts import APART, TOGETHER
from ._gram import product_effort, products
from .semidefinite import Block, Evidence, Relaxation

MAX_LIMITED_ROWS = 3072  # more than usual, since blocks cannot use limits on sizes; a decomposition takes two seconds
_STALL = 0.65  # a leaf is split once doubling its steps closes less than this share of its gap
_FEW_POINTS = 200  # among more, one pair matters less, and that share falls in proportion
_LIMITED_STALL = 0.2  # the same under limits on the sizes, where the steps converge more slowly
_LIMITED_PACE = 2.0  # there a step also takes about so many times what the rates say, for its box and its high rank
_LAST_STALL = 0.02  # or given up at this share, if it cannot be split
_LEAST_DOUBT = 1e-3  # less is the noise of the steps
_MAX_OPEN_BYTES = 1 << 28  # past this, a stalled leaf is given up rather than split


class BranchAndCut(Engine):
    """It does not branch if the search keeps evidence."""

    name = "branch and cut"
    suits_limits = True
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._serial = itertools.count()
        self._open: list[tuple[float, int, Relaxation]] = []
        self._closed = math.inf  # the least bound of a leaf that is no longer worked on
        self._undivided: WeakSet[Relaxation] = WeakSet()  # leaves that have no doubtful pair to split on
        self._spent = 0.0
        self.leaves = 0

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        if search.sizes is not None:
            return len(search.weights) <= MAX_LIMITED_ROWS
        return not search.few_columns and len(search.weights) <= semidefinite.MAX_ROWS

    @functools.cached_property
    def _gram_work(self) -> float:
        return len(self.search.weights) ** 2 * product_effort(self.search.points)

    def forecast(self) -> float:
        search, n = self.search, len(self.search.weights)
        if not self.leaves:
            steps = semidefinite.useful_steps(n, search.k)
            return self._gram_work + semidefinite.nominal_effort(n, search.k, steps)
        if not self._improvable:
            return math.inf
        # Each step ends with a decomposition, which should be a small part of it.
        return max(3 * semidefinite.check_effort(n), self._spent * (search.lag(self._open[0][0]) - 1))

    def step(self, run: Run, work: float) -> float:
        search, n = self.search, len(self.search.weights)
        if run.stopped:
            return 0.0
        run.hold_blas()
        spent = 0.0 if self.leaves else self._plant_root(run)
        usable = work - semidefinite.check_effort(n)
        while self._improvable and not (run.stopped or search.done):
            leaf = heapq.heappop(self._open)[2]
            has_room = (len(self._open) + 2) * leaf.admm.nbytes <= _MAX_OPEN_BYTES
            may_split = has_room and not search.keeps_evidence and leaf not in self._undivided
            stall = max(self._stall, _LAST_STALL) if may_split else _LAST_STALL
            if not leaf.stalled(search.needed, stall):
                pace = 1.0 if search.sizes is None else _LIMITED_PACE
                spent += pace * leaf.advance(run, (usable - spent) / pace, search.needed, stall=stall)
                self._push(leaf)
            else:
                self._leave(leaf, may_split, run)
                spent += rates.SPLIT_LEAF(n**2)
            self._report(leaf, run)
            if spent >= usable:
                break
        self._spent += spent
        return spent

    def _plant_root(self, run: Run) -> float:
        search = self.search
        seed = int(search.rng.integers(1 << 32))
        block = Block(search.points, search.weights, search.labels, search.k, search.tol, 0, seed)
        if search.sizes is not None:
            block = block._replace(sizes=search.sizes.masses(search.weights))
        self.leaves = 1
        if (root := Relaxation.of(block, run, keep=search.keeps_evidence)) is not None:
            self._push(root)
        return self._gram_work + semidefinite.setup_effort(len(search.weights), search.k)

    @property
    def _stall(self) -> float:
        share = _STALL if self.search.sizes is None else _LIMITED_STALL
        return share * min(_FEW_POINTS / len(self.search.weights), 1)

    @functools.cached_property
    def _stakes(self) -> Any:
        """How much it matters whether two points share a cluster. Under limits, far points are made to."""
        if self.search.sizes is None:
            return 1.0
        points = self.search.points
        inner = products(points, points)
        return np.sqrt(np.maximum(inner.diagonal() + inner.diagonal()[:, None] - 2 * inner, 0)).astype(np.float32)

    @property
    def _improvable(self) -> bool:
        return bool(self._open) and self._open[0][0] < self._closed

    def _push(self, leaf: Relaxation) -> None:
        if leaf.bound >= self.search.needed:
            self._closed = min(self._closed, leaf.bound)
        else:
            heapq.heappush(self._open, (leaf.bound, -next(self._serial), leaf))

    def _leave(self, leaf: Relaxation, may_split: bool, run: Run) -> None:
        """Look for a better clustering near a stalled leaf's solution, and split the leaf if that is not enough."""
        rows = leaf.admm.embedding()
        z = rows @ rows.T
        polish = heuristics.polish if self.search.sizes is None else breeding.polish
        polish(self.search, run, _rounded(z, self.search.k))
        if may_split and leaf.bound < self.search.needed and (pair := _most_doubtful(z, self._stakes)):
            i, j = pair
            self.leaves += 1
            for cuts in ([i, j, APART],), ([i, j, TOGETHER], [j, i, TOGETHER]):
                self._push(leaf.branch(np.array(cuts, np.intp)))
        elif may_split:  # its solution is a clustering already, so it lacks only steps
            self._undivided.add(leaf)
            self._push(leaf)
        else:
            self._closed = min(self._closed, leaf.bound)

    def _report(self, leaf: Relaxation, run: Run) -> None:
        search = self.search
        evidence = (Evidence(np.arange(len(search.weights)), search.weights, *leaf.dual),) if leaf.dual else None
        method = "semidefinite" if self.leaves == 1 else "semidefinite with branching"
        search.prove(Bound(min(self._closed, self._open[0][0] if self._open else math.inf), method, evidence=evidence))
        run.report(search.gap)


def _most_doubtful(z: NDArray[np.float32], stakes: Any) -> tuple[int, int] | None:
    """The pair that is farthest both from z_ij = 0 and from z_ij = z_ii = z_jj, for its stakes, if any is."""
    own = z.diagonal()
    sums = own + own[:, None]
    doubts = np.minimum(z, sums / 2 - z) / (sums + 1e-30)
    i, j = divmod(int(np.where(doubts > _LEAST_DOUBT, doubts * stakes, -1).argmax()), len(z))
    return (i, j) if doubts[i, j] > _LEAST_DOUBT else None


def _rounded(z: NDArray[np.float32], k: int) -> Indices:
    """Take k points in turn, each the least tied to those before it, and give every point to the likest."""
    lengths = np.sqrt(z.diagonal()) + 1e-15
    likeness = z / lengths / lengths[:, None]
    leaders = [int((likeness**2).sum(axis=1).argmax())]
    ties = likeness[leaders[0]].copy()
    for _ in range(k - 1):
        leaders.append(int(ties.argmin()))
        ties += likeness[leaders[-1]]
    return likeness[leaders].argmax(axis=0)
