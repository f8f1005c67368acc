"""The splitting bound: however the weights are shared among blocks, their optima add up to at most the whole's.

The whole's best centres serve every block, and each block's own best serve it no worse. Little is lost if all blocks
want the same centres, which `partition` sees to. Each block gets the semidefinite bound, and the weight of those that
are not reached gets the spectral bound.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._solve import rates
from exactfit._solve.blocks import solve_each, total
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .._search import KMeansSearch
from . import semidefinite, spectral
from ._gram import product_effort
from .partition import MAX_TRIES, TRIES, USUAL_STEPS, Partition, balanced, partition_work
from .semidefinite import LEAST_STEPS, Evidence, useful_steps

_MAX_STEPS = 2560  # 128 times the usual number
_FINER = 1.1  # from one choice of blocks or steps to the next, so that a last sweep leaves little of a budget unused
_STEPS_PER_MEMBER = 0.6  # larger blocks pay only once there are this many steps for each row of a cluster
_HASTE = 8  # a short budget may take so many times fewer; with fewer still, larger blocks gain next to nothing
_LEAST_PER_CLUSTER, _LEAST_ROWS = 6, 80  # smaller blocks lose much to splitting, and their time goes on Python
_LEAST_SPLITTING_LOSS = 0.05  # blocks with s rows a cluster seldom lose less than this share, over s
_BALANCING = 0.15  # the share of a sweep's work that goes on its partition, of which half is set aside


def block_effort(search: KMeansSearch, size: int, steps: int = USUAL_STEPS, pair_work: float | None = None) -> float:
    """`pair_work` saves a pass over sparse points."""
    pair_work = product_effort(search.points) if pair_work is None else pair_work
    return semidefinite.nominal_effort(size, search.k, steps) + size * size * pair_work


def block_counts(search: KMeansSearch) -> list[int]:
    """The useful numbers of blocks, from the fewest to the most."""
    n = len(search.weights)
    least_size = max(_LEAST_PER_CLUSTER * search.k, _LEAST_ROWS)
    counts = []
    count = max(math.ceil(1.34 * n / semidefinite.MAX_ROWS), 2)  # lending adds up to a third to a block
    while n // count >= least_size:
        counts.append(count)
        count = math.ceil(_FINER * count)
    return counts


class Split(NamedTuple):
    """One way to bound all the points."""

    blocks: int
    steps: int
    block_work: float

    @property
    def work(self) -> float:
        return self.blocks * self.block_work


def splits_of(search: KMeansSearch) -> list[Split]:
    """The ways that are worth their work, from the cheapest to the tightest."""
    n, k = len(search.weights), search.k
    counts = block_counts(search)
    pair_work = product_effort(search.points)

    def split(count: int, steps: int) -> Split:
        size = math.ceil(n / count)
        steps = max(steps, useful_steps(size, k))
        return Split(count, steps, block_effort(search, size, steps, pair_work))

    usual = [split(count, max(int(_STEPS_PER_MEMBER * n / count / k), USUAL_STEPS)) for count in counts[::-1]]
    if not usual:
        return []
    # More points than one block holds can be bounded better only by more steps.
    while n > semidefinite.MAX_ROWS and usual[-1].steps < _MAX_STEPS:
        usual.append(split(counts[0], math.ceil(_FINER * usual[-1].steps)))
    hasty = [split(each.blocks, _hasty_steps(each.steps)) for each in usual[: len(counts)]]
    least_usual = min(each.work for each in usual)
    splits = [each for each in hasty if each.work < least_usual] + usual
    if (
        n <= semidefinite.MAX_ROWS
    ):  # then blocks are only for a budget that is too short for one programme on all points
        whole = block_effort(search, n, USUAL_STEPS, pair_work)
        splits = [each for each in splits if each.work < whole / 2]
    return [each for i, each in enumerate(splits) if all(each.work < tighter.work for tighter in splits[i + 1 :])]


def _hasty_steps(usual_steps: int) -> int:
    """A multiple of the least, since a few more steps would pay for a round of cuts and hardly use it."""
    return LEAST_STEPS * max(usual_steps // (_HASTE * LEAST_STEPS), 1)


@dataclass
class Sweep:
    """Bounds the blocks of one partition in turn, and can be resumed."""

    partition: Partition
    steps: int
    bounds: list[float] = field(default_factory=list)  # of the first blocks
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def left(self) -> int:
        return self.partition.count - len(self.bounds)

    def advance(self, count: int, run: Run) -> None:
        """Bound `count` more blocks."""
        partition, search = self.partition, self.partition.search
        indices = range(len(self.bounds), len(self.bounds) + count)
        blocks = (partition.block(index, self.steps) for index in indices)
        prove = functools.partial(semidefinite.proof, keep=search.keeps_evidence)
        proofs = solve_each(prove, blocks, count, run, remote=True, gap=search.gap)
        for index, (value, dual) in zip(indices, proofs, strict=False):
            self.bounds.append(value)
            if dual:
                self.evidence.append(Evidence._make(partition.members(index) + dual))

    def bound(self, run: Run, work: float) -> Bound:
        """`work` is for the spectral bound on the blocks that have none."""
        search = self.partition.search
        bounds = np.append(self.bounds, np.zeros(self.left))
        rest = 0.0
        if not (bounds.all() or run.stopped or search.keeps_evidence):
            rest = spectral.bound(search.points, self.partition.weights_outside(bounds > 0), search.k, run, work)
        evidence = tuple(self.evidence) if search.keeps_evidence else None
        return Bound(total([*bounds, rest]), SemidefiniteBlocks.name, evidence=evidence)


class SemidefiniteBlocks(Engine):
    """Sweeps the tightest split that a step allows. The cheapest one may take several steps."""

    name = "semidefinite on blocks"
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._sweep: Sweep | None = None
        self._split: Split | None = None  # that of the sweep
        self._expected = 0.0  # the bound of the whole sweep, going by its blocks so far

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return not search.few_columns and bool(block_counts(search))

    @functools.cached_property
    def _splits(self) -> list[Split]:
        return splits_of(self.search)

    def _promising(self) -> list[Split]:
        """The new splits that could pass the best bound."""
        search = self.search
        least_loss = _LEAST_SPLITTING_LOSS * search.k / len(search.weights)
        splits = [split for split in self._splits if least_loss * (split.blocks - 1) < search.proven_gap]
        if self._split is None:
            return splits
        least_work = self._split.work * max(search.lag(self._expected), 1.5)
        # After a hasty sweep of large blocks, far smaller ones lose more to splitting than their further steps gain.
        return [split for split in splits if split.work >= least_work and split.blocks <= 2 * self._split.blocks]

    def _blocks_to_lead(self, split: Split, expected: float) -> int:
        """How many blocks of a sweep that should reach `expected` it takes to pass the best bound."""
        return min(int(split.blocks * self.search.lower_bound / expected) + 1, split.blocks)

    @property
    def _resumable(self) -> bool:
        return self._sweep is not None and self._sweep.left > 0 and self._expected > self.search.lower_bound

    def forecast(self) -> float:
        if self._resumable:
            assert self._sweep is not None
            assert self._split is not None
            lacking = self._blocks_to_lead(self._split, self._expected) - len(self._sweep.bounds)
            return max(lacking, 1) * self._split.block_work
        if not (splits := self._promising()):
            return math.inf
        blocks = self._blocks_to_lead(splits[0], self.search.loss)
        return partition_work(self.search) + blocks * splits[0].block_work

    def step(self, run: Run, work: float) -> float:
        search = self.search
        splits = self._promising()
        affordable = [split for split in splits if partition_work(search) + (1 + _BALANCING / 2) * split.work <= work]
        spent = 0.0
        if affordable or not self._resumable:
            if not splits:
                return 0.0
            spent += self._begin(affordable[-1] if affordable else splits[0], run, work)
        sweep, split = self._sweep, self._split
        assert sweep is not None
        assert split is not None
        count = min(max(round((work - spent) / split.block_work), 1), sweep.left)
        sweep.advance(count, run)
        spent += count * split.block_work
        self._expected = math.fsum(sweep.bounds) * split.blocks / max(len(sweep.bounds), 1)
        for_the_rest = work / 5 if sweep.left and search.k <= search.points.shape[1] else 0.0
        search.prove(sweep.bound(run, for_the_rest))
        return spent + min(for_the_rest, spectral.covariance_work(search.points))

    def _begin(self, split: Split, run: Run, work: float) -> float:
        """Partition the points for a new sweep, and return the work of that."""
        spare = min(_BALANCING * split.work, work - split.work - partition_work(self.search, 0))
        tries = int(np.clip(spare / rates.BALANCE(0, len(self.search.weights)), TRIES, MAX_TRIES))
        self._split = split
        self._sweep = Sweep(balanced(self.search, split.blocks, run, tries), split.steps)
        return partition_work(self.search, tries)
