"""The splitting bound: however the weights are shared among blocks, their optima add up to at most the whole's.

The whole's best centres serve every block, and each block's own best serve it no worse. Little is lost if all blocks
want the same centres. So each cluster of a good clustering is dealt out in groups whose residuals sum to nearly zero
and, if there is time, have nearly the same covariance. A cluster too small to go round is lent to several blocks at a
fraction of its weight.
"""

import functools
import math
import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from exactfit._core import moments
from exactfit._core.parallel import chunks
from exactfit._core.rounding import relative_gap
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.blocks import Blocks, solve_each, total
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine

from .._search import Search
from . import semidefinite, spectral
from ._gram import product_effort
from ._loops import balance
from .branching import BranchAndCut
from .semidefinite import Block, Evidence

STEPS = 20
_LEAST_STEPS, _MAX_STEPS = 10, 2560
_STEPS_PER_MEMBER = 1.5  # larger blocks pay only once there are this many steps for each row of a cluster
_SKETCH_WIDTH = 128  # wider points are balanced through a random projection
_TRIES, _MAX_TRIES = 6, 100  # swaps tried for each point; with more than the least, second moments are balanced too
_PRODUCT_AXES, _PRODUCT_WEIGHT = 12, 0.7
_DEALT_TOGETHER = 1 << 15
_LEAST_PER_CLUSTER = 6
_BUDGET_SHARE = 0.9
_LAST_TURN = 8  # a turn that is offered more than one part in so many of what is left takes it all
_CLOSE_GAP = 0.01  # an engine that has come this close will probably finish first
_PILOT_GAP = 0.05  # once another engine has come this close, a pilot block decides whether to compete
_LEAST_SPLITTING_LOSS = 0.05  # blocks with s rows a cluster seldom lose less than this share, over s


class Deal:
    """`count` balanced blocks of the points of a search."""

    def __init__(self, search: Search, count: int, run: Run, tries: int = _TRIES) -> None:
        self.search, self.count, self._labels = search, count, search.labels
        n, self._seed = len(search.labels), int(search.rng.integers(1 << 32))
        self._centers = search.centers_of(search.labels)
        self._tol = search.tol / 2 if search.gap < 1e-2 or count == 1 else max(search.tol / 2, 1e-4)
        run.hold_blas()
        r = search.points.shape[1]
        narrow = isinstance(search.points, np.ndarray) and r <= _SKETCH_WIDTH
        self._sketch = None if narrow or count == 1 else search.rng.standard_normal((r, min(r, _SKETCH_WIDTH // 2)))
        order = search.rng.permutation(n)
        order = order[np.argsort(search.labels[order], kind="stable")]
        clusters = [rows for rows in np.split(order, np.bincount(search.labels).cumsum()[:-1]) if len(rows)]
        least = max(n // (3 * count * search.k), 1)
        self._groups = run.map(
            lambda rows: self._dealt(rows, min(max(len(rows) // least, 1), count), tries, run), clusters
        )

    def _dealt(self, rows: Indices, groups: int, tries: int, run: Run) -> Indices:
        """One cluster's rows as a table with a line for each group, in which -1 fills the gaps."""
        table = Blocks(rows, groups).table()
        for part in chunks(groups, max(_DEALT_TOGETHER // table.shape[1], 32)) if groups > 1 else []:
            if run.stopped:
                break
            members = table[part].ravel()
            points, center = self.search.points[members], self._centers[self._labels[rows[0]]]
            residuals = points - center if self._sketch is None else points @ self._sketch - center @ self._sketch
            if tries > _TRIES:
                residuals = _with_products(residuals)
            residuals *= (self.search.weights[members] * (members >= 0))[:, None]
            residuals /= np.abs(residuals).max() or 1.0
            vectors = residuals.reshape(*table[part].shape, -1).transpose(0, 2, 1)
            balance(np.ascontiguousarray(vectors, np.float32), table[part], tries, run.stop)
        return table

    def members(self, index: int) -> tuple[Indices, Floats]:
        """A block's rows and their weights there. Of G groups, group g serves the blocks that equal g modulo G."""
        lines = [table[index % len(table)] for table in self._groups]
        uses = [len(range(index % len(table), self.count, len(table))) for table in self._groups]
        rows, divisors = np.concatenate(lines), np.repeat(uses, [len(line) for line in lines])
        rows, divisors = rows[rows >= 0], divisors[rows >= 0]
        return rows, self.search.weights[rows] / divisors

    def costs(self) -> Floats:
        """What each block costs under the clustering's centres, which is at least its optimum."""
        errors = self.search.weights * moments.distances(self.search.points, self._centers, self._labels)
        errors, blocks = np.append(errors, 0.0), np.arange(self.count)
        costs = np.zeros(self.count)
        for table in self._groups:
            group = blocks % len(table)
            costs += (errors[table].sum(axis=1) / np.bincount(group))[group]
        return costs

    def weights_outside(self, bounded: NDArray[np.bool_]) -> Floats:
        """What is left of each point's weight without the blocks that `bounded` marks."""
        shares = np.zeros(len(self._labels) + 1)
        for table in self._groups:
            group = np.arange(self.count) % len(table)
            shares[table] = (np.bincount(group, ~bounded) / np.bincount(group))[:, None]
        return shares[:-1] * self.search.weights

    def block(self, index: int, steps: int = STEPS, seconds: float = math.inf) -> Block:
        rows, weights = self.members(index)
        return Block(
            self.search.points[rows], weights, self._labels[rows], self.search.k, self._tol, steps, self._seed, seconds
        )


def _with_products(residuals: Floats) -> Floats:
    """The residuals, and the products of their leading principal coordinates less those products' means."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    leading = residuals @ axes[:, -_PRODUCT_AXES:]
    first, second = np.triu_indices(leading.shape[1])
    products = leading[:, first] * leading[:, second]
    products -= products.mean(axis=0)
    return np.hstack([residuals, products * (_PRODUCT_WEIGHT / math.sqrt(variances[-1] + 1e-300))])


def block_effort(search: Search, size: int, steps: int = STEPS) -> float:
    return semidefinite.nominal_effort(size, search.k, steps) + size * size * product_effort(search.points)


def block_counts(search: Search) -> list[int]:
    """The useful numbers of blocks, from the fewest to the most."""
    n, least_size = len(search.weights), max(_LEAST_PER_CLUSTER * search.k, 80)
    counts = [1] if n <= semidefinite.MAX_ROWS else []
    count = max(math.ceil(1.34 * n / semidefinite.MAX_ROWS), 2)  # lending adds up to a third to a block
    while n // count >= least_size:
        counts.append(count)
        count = math.ceil(1.1 * count)
    return counts


def least_effort(search: Search) -> float:
    counts = block_counts(search)
    return deal_effort(search, counts[-1]) if counts else math.inf


def deal_effort(search: Search, count: int, steps: int = STEPS) -> float:
    return count * block_effort(search, math.ceil(len(search.weights) / count), steps)


class Plan(NamedTuple):
    blocks: int
    steps: int
    share: float = 1.0  # of the blocks that are bounded; the rest get the spectral bound together


def _plan(search: Search, counts: list[int], effort: float) -> Plan:
    """The best use of this effort: the largest blocks that get enough steps, or else some of the cheapest blocks."""
    n, k = len(search.weights), search.k
    for count in counts:
        steps = max(int(_STEPS_PER_MEMBER * n / count / k), STEPS)
        if deal_effort(search, count, steps) <= effort:
            while count == counts[0] and steps < _MAX_STEPS and deal_effort(search, count, 2 * steps) <= effort:
                steps *= 2
            return Plan(count, steps)
    efforts = [deal_effort(search, count, _LEAST_STEPS) for count in counts]
    count = next(count for count, needed in zip(counts, efforts, strict=True) if needed <= max(effort, min(efforts)))
    return Plan(count, _LEAST_STEPS, min(effort / min(efforts), 1.0))


class SemidefiniteBlocks(Engine):
    """Bounds the largest blocks that its effort allows, and hands over to `BranchAndCut` once that is all the points.

    Each deal starts afresh, so the turn that comes near the end of the `budget`, or of the time, takes most of it,
    unless the `rival` is favoured.
    """

    def __init__(self, search: Search, budget: float, rival: Engine | None = None) -> None:
        self.search, self._left, self._rival = search, _BUDGET_SHARE * budget, rival
        self.patience = min(4 * least_effort(search), budget / 2) if block_counts(search) else 0.0
        self._pace: float | None = None  # seconds on the clock for each nominal second; read only under a time limit
        self._effort = 0.0  # of the last turn that did anything
        self._best_gap: float | None = None  # a hopeful guess at what the relaxation can reach
        self._whole = BranchAndCut(search)

    def step(self, run: Run, effort: float) -> bool:
        search = self.search
        gap, n = relative_gap(search.loss, search.lower_bound), len(search.weights)
        counts = [count for count in block_counts(search) if _LEAST_SPLITTING_LOSS * search.k * (count - 1) / n < gap]
        if not counts:
            return False
        self.midway = self.midway and (search.bound.method or "").startswith("semidefinite")
        if gap < _CLOSE_GAP and not (search.bound.method or "").startswith(("semidefinite", spectral.METHOD)):
            effort /= 4
        if counts[0] == 1 and (self._whole.leaves or len(counts) == 1 or deal_effort(search, 1) <= 2 * effort):
            return self._step_whole(run, effort)
        if self._best_gap is None and gap < _PILOT_GAP and len(counts) > 4:
            self._best_gap = _pilot(search, run)
        if self._best_gap is not None and self._best_gap > gap:
            return False
        pace = self._pace or 1 / run.threads
        in_time = 0.85 * run.remaining / pace
        yields = self._rival is not None and self._rival.favoured
        last_turn = effort > (in_time / 3 if yields else min(in_time, self._left) / _LAST_TURN)
        plan = _plan(search, counts, min(in_time, self._left) if last_turn else effort)
        if plan.blocks == 1:
            return self._step_whole(run, effort)
        needed = plan.share * deal_effort(search, plan.blocks, plan.steps)
        self.needs = deal_effort(search, counts[0], _MAX_STEPS) if plan.steps < _MAX_STEPS else 0.0
        leads = search.bound.method in (None, spectral.METHOD) or plan.share > 1 - gap
        if needed < 1.3 * self._effort or (plan.share < 1 and not (last_turn and leads)):
            return True
        started, before = time.monotonic(), search.lower_bound
        by_clock = last_turn and in_time < self._left and run.executor is None and plan.steps > _LEAST_STEPS
        bound = bound_blocks(search, run, *plan, by_clock=by_clock)
        self._pace, self._effort = max((time.monotonic() - started) / needed, pace / 2), needed
        self._left, self.overdraft = self._left - needed, self.overdraft + max(needed - effort, 0.0)
        search.prove(bound)
        # The whole is far tighter than any blocks, so a poor deal is no reason to stop short of it.
        self.midway = counts[0] == 1 and search.bound.method == bound.method and 3 * deal_effort(search, 1) < self._left
        if plan.share == 1:
            self._best_gap = _hope(relative_gap(search.loss, bound.value), search.k * plan.blocks / n)
        if plan.blocks == counts[0] and bound.value > before:
            return plan.steps < _MAX_STEPS and bound.value - before > 0.03 * (search.loss - before)
        return True

    def _step_whole(self, run: Run, effort: float) -> bool:
        least = deal_effort(self.search, 1, _LEAST_STEPS)
        if not self._whole.leaves and least > 2 * effort and effort < run.remaining / 3:
            self.needs = least
            return True
        improvable = self._whole.step(run, effort)
        self.needs, self.midway = effort if improvable else 0.0, improvable and self._whole.leaves == 1
        return improvable


def _hope(gap: float, splitting: float) -> float:
    """What more steps and larger blocks might make of this gap, of which `splitting` may be due to small blocks."""
    return (gap - splitting) / 20


def _pilot(search: Search, run: Run) -> float:
    """The hope that one random block gives. It keeps hopeless work from starting."""
    n, k = len(search.weights), search.k
    rows = search.rng.choice(n, min(n, 40 * k, 400), replace=False)
    block = Block(search.points[rows], search.weights[rows], search.labels[rows], k, 1e-3, 2 * STEPS, 0)
    cost = moments.cost(*block[:3], moments.means(*block[:4])[1])
    return _hope(relative_gap(cost, semidefinite.bound(block, run)), k / len(rows)) if len(rows) > 10 * k else 0.0


def bound_blocks(
    search: Search, run: Run, count: int, steps: int, share: float = 1.0, *, by_clock: bool = False
) -> Bound:
    """Bound this `share` of `count` blocks. `by_clock` gives them equal parts of the time left in place of `steps`."""
    dealing = 0.15 * share * deal_effort(search, count, steps) / rates.BALANCE(len(search.weights))
    deal = Deal(search, count, run.part(0.3), int(np.clip(dealing, _TRIES, _MAX_TRIES)))
    keep, reached = search.keeps_evidence, math.ceil(share * count)
    seconds = 0.85 * run.remaining / math.ceil(reached / run.threads) if by_clock else math.inf
    blocks = (deal.block(index, steps, seconds) for index in range(reached))
    proofs = solve_each(
        functools.partial(semidefinite.proof, keep=keep),
        blocks,
        reached,
        run.part(0.93 if count > 1 else 1.0),
        remote=True,
        gap=search.gap,
    )
    bounds, rest = np.append([value for value, _ in proofs], np.zeros(count - len(proofs))), 0.0
    if count > 1 and not (bounds.all() or run.stopped or keep):
        rest = spectral.bound(search.points, deal.weights_outside(bounds > 0), search.k, run, min(run.remaining, 2.0))
    evidence = tuple(Evidence._make(deal.members(index) + dual) for index, (_, dual) in enumerate(proofs) if dual)
    return Bound(
        total([*bounds, rest]),
        "semidefinite" if count == 1 else "semidefinite on blocks",
        evidence=evidence if keep else None,
    )
