"""Share the points of a search among blocks that all want the same centres.

Each cluster of a good clustering is split into groups whose residuals sum to nearly zero and, given more swaps, have
nearly the same covariance. A cluster too small to go round is lent to several blocks at a fraction of its weight.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from exactfit._core import moments
from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.blocks import Blocks

from .._search import KMeansSearch
from ._loops import balance
from .semidefinite import Block

TRIES, MAX_TRIES = 6, 100  # swaps tried for each point; with more than the least, second moments are balanced too
USUAL_STEPS = 20  # of ADMM on a block: enough for the first cuts, after which larger blocks gain more
_SKETCH_WIDTH = 128  # wider points are balanced through a random projection
_PRODUCT_AXES = 12  # the second moments of so many axes are 78 more columns to balance
_PRODUCT_WEIGHT = 0.7  # beside the residuals' 1, since the means matter more
_BALANCED_TOGETHER = 1 << 15  # rows, which bounds the memory and the time between polls


@dataclass(frozen=True)
class Partition:
    search: KMeansSearch
    count: int  # of blocks
    labels: Indices  # the clustering that it was balanced for
    centers: Floats
    groups: list[Indices]  # for each cluster, a table with a line for each group of its rows; -1 fills the gaps
    tol: float  # to which each block is bounded
    seed: int

    def members(self, index: int) -> tuple[Indices, Floats]:
        """A block's rows and their weights there. Of G groups, group g serves the blocks that equal g modulo G."""
        lines = [table[index % len(table)] for table in self.groups]
        uses = [len(range(index % len(table), self.count, len(table))) for table in self.groups]
        rows, divisors = np.concatenate(lines), np.repeat(uses, [len(line) for line in lines])
        rows, divisors = rows[rows >= 0], divisors[rows >= 0]
        return rows, self.search.weights[rows] / divisors

    def costs(self) -> Floats:
        """What each block costs under the clustering's centres, which is at least its optimum."""
        errors = self.search.weights * moments.distances(self.search.points, self.centers, self.labels)
        errors, blocks = np.append(errors, 0.0), np.arange(self.count)
        costs = np.zeros(self.count)
        for table in self.groups:
            group = blocks % len(table)
            costs += (errors[table].sum(axis=1) / np.bincount(group))[group]
        return costs

    def weights_outside(self, bounded: NDArray[np.bool_]) -> Floats:
        """What is left of each point's weight without the blocks that `bounded` marks."""
        shares = np.zeros(len(self.labels) + 1)
        for table in self.groups:
            group = np.arange(self.count) % len(table)
            shares[table] = (np.bincount(group, ~bounded) / np.bincount(group))[:, None]
        return shares[:-1] * self.search.weights

    def block(self, index: int, steps: int = USUAL_STEPS) -> Block:
        rows, weights = self.members(index)
        return Block(self.search.points[rows], weights, self.labels[rows], self.search.k, self.tol, steps, self.seed)


def partition_work(search: KMeansSearch, tries: int = TRIES) -> float:
    n = len(search.weights)
    swaps = rates.BALANCE(0, n * tries) if tries > TRIES else rates.BALANCE(n * tries, 0)
    return rates.PARTITION(n, search.k) + swaps


def balanced(search: KMeansSearch, count: int, run: Run, tries: int = TRIES) -> Partition:
    n, r = search.points.shape
    seed = int(search.rng.integers(1 << 32))
    centers = search.centers_of(search.labels)
    run.hold_blas()
    narrow = search.dense and r <= _SKETCH_WIDTH
    sketch = None if narrow or count == 1 else search.rng.standard_normal((r, min(r, _SKETCH_WIDTH // 2)))
    order = search.rng.permutation(n)
    order = order[np.argsort(search.labels[order], kind="stable")]
    clusters = [rows for rows in np.split(order, np.bincount(search.labels).cumsum()[:-1]) if len(rows)]
    least = max(n // (3 * count * search.k), 1)  # rows in a group, so that lending adds at most a third to a block

    def groups_of(rows: Indices) -> Indices:
        table = Blocks(rows, min(max(len(rows) // least, 1), count)).table()
        if len(table) > 1:
            _balance(table, search, centers[search.labels[rows[0]]], sketch, tries, run)
        return table

    # A wide gap does not feel the blocks' last digits.
    tol = search.tol / 2 if search.gap < 1e-2 or count == 1 else max(search.tol / 2, 1e-4)
    return Partition(search, count, search.labels, centers, run.map(groups_of, clusters), tol, seed)


def _balance(table: Indices, search: KMeansSearch, center: Floats, sketch: Floats | None, tries: int, run: Run) -> None:
    """Swap one cluster's rows between the lines of its table, in place."""
    for part in chunks(len(table), max(_BALANCED_TOGETHER // table.shape[1], 32)):
        if run.stopped:
            break
        members = table[part].ravel()
        points = search.points[members]
        residuals = points - center if sketch is None else points @ sketch - center @ sketch
        if tries > TRIES:
            residuals = _with_products(residuals)
        residuals *= (search.weights[members] * (members >= 0))[:, None]
        residuals /= np.abs(residuals).max() or 1.0
        vectors = residuals.reshape(*table[part].shape, -1).transpose(0, 2, 1)
        balance(np.ascontiguousarray(vectors, np.float32), table[part], tries, run.stop)


def _with_products(residuals: Floats) -> Floats:
    """The residuals, and the products of their leading principal coordinates less those products' means."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    leading = residuals @ axes[:, -_PRODUCT_AXES:]
    first, second = np.triu_indices(leading.shape[1])
    products = leading[:, first] * leading[:, second]
    products -= products.mean(axis=0)
    return np.hstack([residuals, products * (_PRODUCT_WEIGHT / math.sqrt(variances[-1] + 1e-300))])
