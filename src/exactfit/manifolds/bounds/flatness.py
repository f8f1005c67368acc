"""The flatness bound: a manifold of reach t is nearly flat at scales below t, whatever its volume.

`bending` bounds the loss, capped at t^2, of any one cell of weighted rows, for every dimension at once. Cells add up
if no row gives them more than its weight. There are two kinds, and the bound is the best of their sums:

- In a tree of cells (`partition`), each takes the better of its own bound and its children's sum. One tree serves
  every reach and dimension.
- Overlapping cells (`overlap`) are tuned to one reach and to the dimensions that are barely provable there, where they
  prove several times as much. They hold at other reaches too. They are made for dense tables of moderate length.

Any cell and any row may be left out, and then counts as zero. That is how the bound keeps to a budget or a deadline.
"""

import bisect
import itertools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import checks
from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.sparse import without_empty_columns
from exactfit._core.types import Floats, Indices
from exactfit._solve.rates import Rate

from . import bending, overlap, partition

METHOD = "flatness"
_LEAST_SPLIT = 10  # rows: the halves of a smaller cell lie in a flat of very few dimensions
_MOST_LEAVES = 2048  # about; each cell costs tens of microseconds of Python
_LARGEST_MATRIX = 1024  # with _MOST_ENTRIES, keeps each library call on a cell to a fraction of a second
_MOST_ENTRIES = 1 << 23
_BATCH_ENTRIES = 1 << 18  # equal cells are measured together, a few megabytes at a time
_AXIS_ROWS = 2000  # any cells are valid, so rough axes serve to choose them
_SPLITTING_AXES = 24
_THREADED_WORK = 0.5  # cells that cost less in all are mostly Python, which threads only slow
_SPARSE_WIDTH = 256  # the columns that a forecast expects a cell of sparse rows to use

_AXES = Rate("matrices", 1e6, sampled_entry=30, column=4000, entry=3)
_SPLIT = Rate("matrices", cell=25_000, row=30)
_SPARSE_CELL = Rate("matrices", 400_000)
_SUMS = Rate("matrices", 300_000, cell=2000)


class _Tree(NamedTuple):
    parents: Indices
    measured: Indices  # the cells that have moments
    moments: bending.Moments

    def bounds(self, t: float, run: Run) -> Floats:
        own = np.zeros((len(self.parents), self.moments.tails.shape[1]))
        own[self.measured] = bending.cell_bounds(self.moments, t, run)
        # The extra last line is the root's parent, -1.
        children = np.zeros((len(own) + 1, own.shape[1]))
        end = len(own)
        while end:  # cells come in the order of their parents, so none after the last one's parent has a child left
            start = int(self.parents[end - 1]) + 1
            np.add.at(children, self.parents[start:end], np.maximum(own[start:end], children[start:end]))
            end = start
        return children[-1]


@dataclass(frozen=True)
class Flatness:
    """Measured cells, good for any reach up to `largest` and any dimension up to `most`."""

    most: int
    largest: float  # the unit of all moments
    tree: _Tree
    neighbourhoods: overlap.Neighbourhoods | None
    covers: list[bending.Moments]  # sets of overlapping cells, each of which adds up
    work: float  # spent by the call that returned this, in nominal seconds
    tuning_work: float  # what a call of `tuned` costs at most
    spent: bool  # whether rows or cells were left out for want of budget

    @property
    def bounds_work(self) -> float:
        """What a call of `bounds` costs at most."""
        measured = [self.tree.moments, *self.covers]
        cells = sum(len(each.mass) for each in measured)
        tails = sum(int(np.count_nonzero(each.tails)) for each in measured)
        return bending.bounds_work(cells, tails) + _SUMS(len(self.tree.measured))

    def bounds(self, reach: float, run: Run | None = None) -> Floats:
        """For each dimension from 0, a lower bound on the weighted sum of min(distance, reach)^2."""
        t = reach / self.largest
        run = run or Run(n_jobs=1)
        sums = [self.tree.bounds(t, run), *(bending.cell_bounds(cover, t, run).sum(axis=0) for cover in self.covers)]
        return np.max(sums, axis=0) * reach * reach * (1 - 1e-9)

    def tuned(self, reach: float, run: Run) -> "Flatness":
        """The same, with overlapping cells that suit this reach. Those that `measure` makes suit `largest`."""
        if self.neighbourhoods is None:
            return replace(self, work=0.0)
        run.hold_blas()
        covers, work = self.neighbourhoods.covers(reach / self.largest, self.most, run)
        return replace(self, covers=covers, work=work)


def forecast(X: Any, rows: int, most: int) -> float:
    """About what `measure` and one call of `bounds` cost on so many rows. It reads nothing of X but its shape."""
    overlapping = min(rows, overlap.MOST_ROWS)  # more rows get none, but a forecast must not fall as the rows grow
    return _tree_forecast(X, rows, most) + _overlap_work(X, overlapping, most)


def affordable_rows(X: Any, rows: int, most: int, budget: float) -> int:
    """How many of so many rows the budget is forecast to cover."""
    return bisect.bisect_right(range(1, rows + 1), budget, key=lambda count: forecast(X, count, most))


def measure(
    X: Any, weights: Floats, most: int, largest: float, budget: float, rng: np.random.Generator, run: Run
) -> Flatness:
    """Put dense or CSR rows in cells and measure those, leaving enough of the budget for one call of `bounds`.

    The weights need not sum to 1: bounds are weighted sums. A short budget goes to the tree alone, and a shorter one
    to the tree of the heaviest rows.
    """
    run.hold_blas()
    rows = np.flatnonzero(weights)
    wants_overlap = _can_overlap(X, len(rows))
    overlaps = wants_overlap and forecast(X, len(rows), most) <= budget
    count = bisect.bisect_right(range(1, len(rows) + 1), budget, key=lambda count: _tree_forecast(X, count, most))
    thinned = count < len(rows)
    if thinned:
        rows = rng.permutation(rows)
        rows = np.sort(rows[np.argsort(-weights[rows], kind="stable")[:count]])

    cells, work = [], 0.0
    if count and not run.stopped:
        points = _splitting_coordinates(X, rows, rng)
        cells = partition.tree(points, _least_split(count), run.part(0.5))
        cells = [partition.Cell(cell.parent, rows[cell.rows]) for cell in cells]
        work += _axes_work(count, X.shape[1], X.size / X.shape[0])
        work += _SPLIT(len(cells), sum(len(cell.rows) for cell in cells))

    for_tree = budget - work - (_overlap_work(X, count, most) if overlaps else 0.0)
    tree, tree_work, is_whole = _measured_tree(X, weights, cells, most, largest, for_tree, run)
    spent = thinned or not is_whole or overlaps != wants_overlap
    found = Flatness(most, largest, tree, None, [], work=work + tree_work, tuning_work=0.0, spent=spent)
    if not (overlaps and cells):
        return found

    near = overlap.neighbourhoods(X, rows, weights[rows], points, largest, rng, run)
    tuning_work = overlap.covers_work(count, _axis_count(X), X.shape[1], most)
    tuned = replace(found, neighbourhoods=near, tuning_work=tuning_work).tuned(largest, run)
    return replace(tuned, work=found.work + overlap.neighbourhoods_work(count, _axis_count(X)) + tuned.work)


def _measured_tree(
    X: Any, weights: Floats, cells: list[partition.Cell], most: int, unit: float, budget: float, run: Run
) -> tuple[_Tree, float, bool]:
    """The tree, the work of measuring it, and whether the budget covered every cell."""
    sparse = checks.is_sparse(X)
    batches = _batches(X, cells)
    measuring = np.array([_measuring_work(len(batch.cells), batch.rows, batch.width, sparse) for batch in batches])
    bounding = [_bounding_work(len(batch.cells), batch.rows, batch.width, most) for batch in batches]
    count = int(np.searchsorted(np.cumsum(measuring + bounding), budget - _SUMS(0), side="right"))
    work = float(measuring[:count].sum())

    def moments_of(batch: _Batch) -> tuple[Indices, bending.Moments] | None:
        if run.stopped:
            return None
        rows = np.array([cells[i].rows for i in batch.cells])
        points = without_empty_columns(X[rows[0]])[0].toarray()[None] if sparse else X[rows]
        kept, moments = bending.moments(points, weights[rows], most, unit)
        return batch.cells[kept], moments

    results = run.part(serial=work <= _THREADED_WORK).map(moments_of, batches[:count])
    found = [result for result in results if result is not None]
    measured = np.array([cell for numbers, _ in found for cell in numbers], np.intp)
    tree = _Tree(
        np.array([cell.parent for cell in cells], np.intp), measured, bending.joined([each for _, each in found], most)
    )
    return tree, work, count == len(batches)


class _Batch(NamedTuple):
    cells: Indices
    rows: int  # of each cell
    width: int


def _batches(X: Any, cells: list[partition.Cell]) -> list[_Batch]:
    """The cells that can be measured, the smallest first: those are cheap, and serve every reach."""
    shapes = [(len(cell.rows), _width(X, cell.rows)) for cell in cells]
    wanted = sorted((i for i, shape in enumerate(shapes) if _is_measurable(*shape)), key=shapes.__getitem__)
    batches = []
    for (rows, width), group in itertools.groupby(wanted, key=shapes.__getitem__):
        numbers = np.array(list(group))
        size = _batch_size(rows, width, checks.is_sparse(X))
        batches += [_Batch(numbers[part], rows, width) for part in chunks(len(numbers), size)]
    return batches


def _batch_size(rows: float, width: int, sparse: bool) -> int:
    """Each cell of sparse rows has columns of its own."""
    return 1 if sparse else max(int(_BATCH_ENTRIES / (rows * width)), 1)


def _tree_forecast(X: Any, rows: int, most: int) -> float:
    sparse = checks.is_sparse(X)
    width = min(X.shape[1], _SPARSE_WIDTH) if sparse else X.shape[1]
    work = _axes_work(rows, X.shape[1], width) + _SUMS(0)
    cells = 1
    size = float(rows)
    while size >= 0.3 * _least_split(rows):  # cuts are uneven, so a tree goes deeper than halving would
        work += _SPLIT(cells, rows)
        if _is_measurable(size, width):
            sizes = min(cells, size)  # about how many different ones a level has
            batches = max(sizes, cells / _batch_size(size, width, sparse))
            work += batches * _measuring_work(cells / batches, size, width, sparse)
            work += _bounding_work(cells, size, width, most)
        cells *= 2
        size /= 2
    return work


def _can_overlap(X: Any, rows: int) -> bool:
    return not checks.is_sparse(X) and overlap.LEAST_ROWS <= rows <= overlap.MOST_ROWS


def _overlap_work(X: Any, rows: int, most: int) -> float:
    """At most, for making the overlapping cells and for their part in one call of `bounds`."""
    if not _can_overlap(X, rows):
        return 0.0
    axes = _axis_count(X)
    making = overlap.neighbourhoods_work(rows, axes) + overlap.covers_work(rows, axes, X.shape[1], most)
    return making + overlap.bounds_work(rows, X.shape[1], most)


def _axis_count(X: Any) -> int:
    return min(X.shape[1], _SPLITTING_AXES)


def _axes_work(rows: int, columns: int, width: float) -> float:
    return _AXES(min(rows, _AXIS_ROWS) * width, columns, rows * width)


def _measuring_work(cells: float, rows: float, width: int, sparse: bool) -> float:
    """For one batch."""
    return bending.moments_work(cells, rows, width) + sparse * _SPARSE_CELL()


def _bounding_work(cells: int, rows: float, width: int, most: int) -> float:
    """For these cells' part in one call of `bounds`."""
    return bending.bounds_work(cells, cells * min(rows, width, most + 1)) + _SUMS(cells) - _SUMS(0)


def _width(X: Any, rows: Indices) -> int:
    """At least the number of columns that these rows use."""
    if not checks.is_sparse(X):
        return X.shape[1]
    return min(X.shape[1], int((X.indptr[rows + 1] - X.indptr[rows]).sum()))


def _is_measurable(rows: float, width: int) -> bool:
    return rows >= 2 and 0 < min(rows, width) <= _LARGEST_MATRIX and rows * width <= _MOST_ENTRIES


def _splitting_coordinates(X: Any, rows: Indices, rng: np.random.Generator) -> Floats:
    """These rows on a few principal axes."""
    some = checks.points(X[rng.choice(rows, min(len(rows), _AXIS_ROWS), replace=False)])
    origin, axes = principal_axes(some, np.ones(some.shape[0]), _SPLITTING_AXES, rng, robust=True)
    size = max(_MOST_ENTRIES * X.shape[0] // max(X.size, 1), 1)
    return np.concatenate([on_axes(X[rows[part]], origin, axes) for part in chunks(len(rows), size)])


def _least_split(rows: int) -> int:
    return max(_LEAST_SPLIT, 2 * rows // _MOST_LEAVES)
