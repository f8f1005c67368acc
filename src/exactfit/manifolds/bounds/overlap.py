"""Small overlapping cells for the flatness bound, with each row's weight shared among them to suit one reach.

A cell proves most when its rows lie on a shell of the right radius and spread evenly in more directions than the
manifold has. So each cell starts as the neighbours of one row, and every row then moves its weight, by multiplicative
steps, towards the cells that gain most from it. The bound needs only that no row gives out more than it has.
"""

import bisect
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.rates import Rate
from exactfit.kernels import nearest_centers

from . import _overlap, bending, partition

CELL_ROWS = _overlap.CELL_ROWS
LEAST_ROWS = 200  # a budget for fewer would go mostly to the fixed cost of the rounds, and does more for a tree
MOST_ROWS = 1 << 15  # costs a second or two; more rows fill the cells of a tree, and shrink Chernoff's margin
_MOST_DIM = 12  # a cell needs a few times as many rows as the dimension
_ROWS_A_CELL = 3  # 2 proved up to 20% more than 4, and 8 up to 30% less; the cost follows the cells
_THINNING = 3  # each level finds neighbours among this many times fewer rows, and so has wider cells
_BLOCK = 3000  # neighbours are sought within blocks of about so many near rows, which keeps the cost linear
_RADIUS = 1.2  # over sqrt(dim + 2), in reaches: about the best shell for rows of one dimension more
_WIDEST = 2.0  # in reaches: wider cells are not tried
_SPARE_AXES = 10  # beyond the dimension; the tail along further ones still counts, but does not steer
_ROUNDS = 24  # 50 proved about 5% more than 20, and 12 about 7% less
_FIRST_STEP = 1.5  # long steps shed poor rows soon, and short ones let the shares settle
_LAST_STEP = 0.35
_CELLS_A_THREAD = 16  # their rounds take a few times as long as starting it
_TRIAL_CELLS = 32  # their rounds cost about as much as the calls that they make
_FEW_ROWS = 5  # Chernoff's margin takes about all of a bound that is worth fewer rows at the cap
_ENOUGH = 0.01  # of the cap: however few the rows, a bound of this size is worth having
_CHUNK_ENTRIES = 1 << 18  # a few megabytes at a time

_NEIGHBOURS = Rate("matrices", fold=100_000, pair=4, entry=4)
_ROUND = Rate("matrices", 50_000, cell=600, axis=40, rotation=9)


class Cover(NamedTuple):
    moments: bending.Moments
    work: float


@dataclass(frozen=True)
class Neighbourhoods:
    """The cells that some rows could have, at several levels of width. Lengths are in units of `unit`."""

    table: np.ndarray
    rows: Indices  # of the table; the rest is by position among these
    weights: Floats
    points: Floats  # on a few axes
    members: Indices  # (levels, cells, CELL_ROWS)
    radii: Floats  # (levels, cells); infinite where a level has no such cell
    unit: float

    def covers(self, t: float, most: int, run: Run) -> tuple[list[bending.Moments], float]:
        """The moments of up to two sets of cells, each of which adds up to a bound, and the work that they took.

        They suit the highest dimension that seems provable at the reach t, and the one below.
        """
        trials: list[Cover] = []

        def fails(dim: int) -> bool:
            trials.append(self._trial(t, dim, run))
            cells = trials[-1].moments
            losses = bending.cell_bounds(cells, t, run)[:, dim] / cells.mass
            tried = min(_TRIAL_CELLS, self.members.shape[1])
            return bool(losses.sum() / tried < min(_FEW_ROWS / len(self.rows), _ENOUGH))

        provable = bisect.bisect_left(_dimensions(self.points.shape[1], most), True, key=fails)
        dims = range(provable)[-2:] if provable <= most else [most]
        covers = [self._cover(t, dim, most, run) for dim in dims]
        return [cover.moments for cover in covers], sum(cover.work for cover in trials + covers)

    def _cover(self, t: float, dim: int, most: int, run: Run) -> Cover:
        members, radii = self._cells(t, dim, slice(None))
        shares, work = _shares(self.points / t, self.weights, members, radii / t, dim, run)
        return self._measured(members, shares, most, work, run)

    def _trial(self, t: float, dim: int, run: Run) -> Cover:
        """A few cells, each with copies of its rows. They do not add up to a bound."""
        members, radii = self._cells(t, dim, slice(_TRIAL_CELLS))
        copied = members.ravel()
        copies = np.arange(members.size).reshape(members.shape)
        shares, work = _shares(self.points[copied] / t, self.weights[copied], copies, radii / t, dim, run)
        return self._measured(members, shares, dim, work, run)

    def _cells(self, t: float, dim: int, which: slice) -> tuple[Indices, Floats]:
        """The members and radii of these cells, each at its widest level that is not too wide, or else its least."""
        radii = self.radii[:, which]
        narrow = radii <= _RADIUS * t / math.sqrt(dim + 2)
        levels = np.where(narrow.any(axis=0), np.where(narrow, radii, 0).argmax(axis=0), radii.argmin(axis=0))
        cells = np.flatnonzero(radii.min(axis=0) <= _WIDEST * t)
        return self.members[:, which][levels[cells], cells], radii[levels[cells], cells]

    def _measured(self, members: Indices, shares: Floats, most: int, work: float, run: Run) -> Cover:
        weights = shares * self.weights[members]
        cells = np.flatnonzero(weights.any(axis=1))

        def moments_of(part: slice) -> bending.Moments:
            some = cells[:0] if run.stopped else cells[part]
            return bending.moments(self.table[self.rows[members[some]]], weights[some], most, self.unit)[1]

        columns = self.table.shape[1]
        parts = run.map(moments_of, chunks(len(cells), _chunk_cells(columns)))
        return Cover(bending.joined(parts, most), work + _measuring_work(len(cells), columns))


def neighbourhoods(
    table: np.ndarray, rows: Indices, weights: Floats, points: Floats, unit: float, rng: np.random.Generator, run: Run
) -> Neighbourhoods:
    """For these rows of the table, which have these weights and these coordinates on a few axes."""
    points = np.ascontiguousarray(np.clip(points / unit, -1e50, 1e50))  # so that squares do not overflow
    order = rng.permutation(len(rows))
    count = len(rows) // _ROWS_A_CELL  # the first so many in that order each get a cell
    levels = _fold_counts(len(rows))
    members = np.zeros((len(levels), count, CELL_ROWS), np.intp)
    radii = np.full((len(levels), count), np.inf)

    def fill(block: tuple[int, Indices]) -> None:
        level, places = block  # in the order
        if not run.stopped:
            cells = places[places < count]
            nearest, radii[level, cells] = _nearest(points[order[places]], places < count)
            members[level, cells] = order[places[nearest]]

    run.map(
        fill,
        (
            (level, fold + folds * block)
            for level, folds in enumerate(levels)
            for fold in range(folds)
            for block in _blocks(points[order[fold::folds]], run)
        ),
    )
    radii[radii < 1e-50] = np.inf  # equal rows prove nothing
    return Neighbourhoods(table, rows, weights, points, members, radii, unit)


def neighbourhoods_work(rows: int, axes: int) -> float:
    cells = rows // _ROWS_A_CELL
    return sum(
        _NEIGHBOURS(folds, cells * min(rows / folds, _BLOCK), cells * CELL_ROWS * axes) for folds in _fold_counts(rows)
    )


def covers_work(rows: int, axes: int, columns: int, most: int) -> float:
    """What a call of `covers` costs at most."""
    dims = _dimensions(axes, most)
    cells = rows // _ROWS_A_CELL
    rank = min(dims[-1] + _SPARE_AXES, axes)
    trial = _sharing_work(_TRIAL_CELLS, rank, dims[-1]) + _measuring_work(_TRIAL_CELLS, columns)
    cover = _sharing_work(cells, rank, dims[-1]) + _measuring_work(cells, columns)
    return len(dims).bit_length() * trial + _most_covers(most) * cover


def bounds_work(rows: int, columns: int, most: int) -> float:
    """What the cells of `covers` add to a call of `bounds` at most."""
    cells = _most_covers(most) * (rows // _ROWS_A_CELL)
    return bending.bounds_work(cells, cells * min(CELL_ROWS, columns, most + 1))


def _most_covers(most: int) -> int:
    return 1 if most <= 1 else 2


def _dimensions(axes: int, most: int) -> range:
    return range(min(most, axes - 1, _MOST_DIM) + 1)


def _fold_counts(rows: int) -> list[int]:
    """For each level, into how many random folds the rows are dealt."""
    return [_THINNING**level for level in range(rows.bit_length()) if rows // _THINNING**level >= CELL_ROWS]


def _chunk_cells(columns: int) -> int:
    return max(_CHUNK_ENTRIES // (CELL_ROWS * columns), 1)


def _measuring_work(cells: int, columns: int) -> float:
    calls = max(math.ceil(cells / _chunk_cells(columns)), 1)
    return calls * bending.moments_work(cells / calls, CELL_ROWS, columns)


def _sharing_work(cells: int, rank: float, dim: int) -> float:
    return _ROUNDS * _ROUND(cells, cells * rank, cells * rank * (dim + 1))


def _blocks(points: Floats, run: Run) -> list[Indices]:
    """Groups of near rows, each enough for a cell. None once the run has stopped."""
    if run.stopped:
        return []
    leaves = partition.leaves(partition.tree(points, _BLOCK + 1, run))
    blocks = [block for leaf in leaves for block in np.array_split(leaf, math.ceil(len(leaf) / _BLOCK))]
    return [block for block in blocks if len(block) >= CELL_ROWS]


def _nearest(points: Floats, is_centre: np.ndarray) -> tuple[Indices, Floats]:
    """The rows nearest to each centre, and their root mean square distance from their own mean."""
    nearest = nearest_centers(points[is_centre], points, CELL_ROWS, n_jobs=1)[0]
    offsets = points[nearest] - points[nearest[:, :1]]
    offsets -= offsets.mean(axis=1, keepdims=True)
    return nearest, np.sqrt(np.einsum("cij,cij->c", offsets, offsets) / CELL_ROWS)


def _shares(
    points: Floats, weights: Floats, members: Indices, radii: Floats, dim: int, run: Run
) -> tuple[Floats, float]:
    """The share of its weight that each member gives its cell, and the work. A row's shares sum to at most 1."""
    weights = np.maximum(weights / weights.max(initial=0.0), 1e-100)  # no cell's mass underflows
    sharing = _overlap.Sharing(points, weights, members, radii, dim, min(dim + _SPARE_AXES, points.shape[1]))
    with run.team(len(members) // _CELLS_A_THREAD) as team:
        shares, rank = sharing.run(np.geomspace(_FIRST_STEP, _LAST_STEP, _ROUNDS), team, run.stop)
    return shares, _sharing_work(len(members), rank, dim)
