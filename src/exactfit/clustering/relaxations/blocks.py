"""The splitting bound: however the weights are shared among blocks, their optima add up to at most the whole's.

The whole's best centres serve every block, and each block's own best serve it no worse. Little is lost if all blocks
want the same centres. So each cluster of a good clustering is dealt out in groups whose residuals sum to nearly zero,
and a cluster too small to go round is lent to several blocks at a fraction of its weight.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats, Indices
from .. import _moments
from .._search import Search
from . import semidefinite
from ._gram import product_effort
from ._loops import balance
from .semidefinite import Block

STEPS = 32
_SKETCH_WIDTH = 128  # wider points are balanced through a random projection
_DEALT_TOGETHER = 1 << 15
_LEAST_PER_CLUSTER = 6


class Deal:
    """`count` balanced blocks of the points of a search."""

    def __init__(self, search: Search, count: int, run: Run, tries: int = 6) -> None:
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
        table = np.append(rows, np.full(-len(rows) % groups, -1)).reshape(-1, groups).T.copy()
        for part in chunks(groups, max(_DEALT_TOGETHER // table.shape[1], 32)) if groups > 1 else []:
            if run.stopped:
                break
            members = table[part].ravel()
            points, center = self.search.points[members], self._centers[self._labels[rows[0]]]
            residuals = points - center if self._sketch is None else points @ self._sketch - center @ self._sketch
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
        errors = self.search.weights * _moments.distances(self.search.points, self._centers, self._labels)
        errors, blocks = np.append(errors, 0.0), np.arange(self.count)
        total = np.zeros(self.count)
        for table in self._groups:
            group = blocks % len(table)
            total += (errors[table].sum(axis=1) / np.bincount(group))[group]
        return total

    def block(self, index: int, steps: int = STEPS) -> Block:
        rows, weights = self.members(index)
        return Block(self.search.points[rows], weights, self._labels[rows], self.search.k, self._tol, steps, self._seed)


def block_effort(search: Search, size: int, steps: int = STEPS) -> float:
    return semidefinite.nominal_effort(size, search.k, steps) + size * size * product_effort(search.points)


def affordable_count(search: Search, effort: float, bounded: float = math.inf) -> int:
    """The fewest blocks that `effort` can bound, or bound `bounded` of; 0 if they would be too small to be of use."""
    n = len(search.weights)
    count = 1 if n <= semidefinite.MAX_ROWS else math.ceil(1.34 * n / semidefinite.MAX_ROWS)  # lending adds a third
    while count == 1 or n // count >= max(_LEAST_PER_CLUSTER * search.k, 48):
        if min(count, bounded) * block_effort(search, math.ceil(n / count)) <= effort:
            return count
        count = math.ceil(1.1 * count)
    return 0


def tighten(search: Search, run: Run, effort: float) -> None:
    """Bound every block, with the largest blocks that `effort` allows and then with the most steps."""
    n, count = len(search.weights), affordable_count(search, effort)
    if not count:
        return
    size, steps = math.ceil(n / count), STEPS
    while steps < 4096 and count * block_effort(search, size, 2 * steps) <= effort:
        steps *= 2
    last_count, last_steps, last_loss = search.memory.get("blocks", (math.inf, 0, math.inf))
    if count >= last_count and steps <= last_steps and search.loss >= last_loss:
        return
    search.memory["blocks"] = count, steps, search.loss
    deal = Deal(search, count, run)

    def blocks() -> Iterator[Block]:
        for index in range(count):
            if run.stopped:
                return
            run.report(search.gap, done=index, total=count, note="blocks")
            yield deal.block(index, steps)

    search.prove(math.fsum(run.spread(semidefinite.bound, blocks())))
