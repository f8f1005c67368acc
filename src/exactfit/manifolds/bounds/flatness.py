"""The flatness bound: a manifold of reach t is nearly flat at scales below t, whatever its volume.

Let M have dimension at most d, with or without a boundary. The open ball of radius t that touches M at q along any
normal misses M (Federer). So with e = min(d(x, M), t) and g(e) = e - e^2 / 2t,

    d(x - q, the tangent cone at q) <= g(e) + |x - q|^2 / 2t.

Take any cell of rows, with mean c and distances r from it. Let q be the point of M nearest to c, at distance s, and E
the root mean square of the rows' e. Let `tail` be the sum of the covariance's eigenvalues after the d largest, and v
the largest. Then

    g(E) >= sqrt(tail + s^2) - sqrt((rms(r^2) + s^2)^2 + 4 s sqrt(v) sd(r^2) + 4 s^2 v) / 2t,
    g(E) >= g(min(s, t)) - mean(r^2) / 2t,
    E >= min(1, t / s) (s - mean(r)).

s is unknown, so the least is taken over intervals that cover all s >= 0. Cells add up, and in a tree of cells each
takes the better of its own bound and its children's sum. The bound is on the loss capped at t^2, for every d at once.

Any cell and any row may be left out, and then counts as zero. That is how the bound keeps to a budget or a deadline.
"""

import bisect
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import checks
from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.sparse import without_empty_columns
from exactfit._core.types import Floats, Indices
from exactfit._solve.rates import Rate

METHOD = "flatness"
_LEAST_SPLIT = 10  # rows: the halves of a smaller cell lie in a flat of very few dimensions
_MOST_LEAVES = 2048  # about; each cell costs tens of microseconds of Python
_LARGEST_MATRIX = 1024  # with _MOST_ENTRIES, keeps each library call on a cell to a fraction of a second
_MOST_ENTRIES = 1 << 23
_AXIS_ROWS, _SPLITTING_AXES, _SPLITTING_ROWS = 2000, 24, 256  # any partition is valid, so rough cuts serve
_INTERVALS = 96  # for s: each is bounded from its worse end, so fewer lose more
_THREADED_WORK = 0.5  # cells that cost less in all are mostly Python, which threads only slow
_SPARSE_WIDTH = 256  # the columns that a forecast expects a cell of sparse rows to use

_AXES = Rate("matrices", 1e6, sampled_entry=30, column=4000, entry=3)
_SPLIT = Rate("matrices", cell=25_000, row=30)
_SPREAD = Rate("matrices", cell=15_000, sparse_cell=400_000, row=80, entry=6)
_SPECTRUM = Rate("matrices", cell=15_000, multiply_add=0.04, matrix_entry=35)
_BOUNDS = Rate("matrices", 300_000, cell=8000, tail=1500)


class _Cell(NamedTuple):
    parent: int  # -1 for the root
    rows: Indices


class _Moments(NamedTuple):
    """Of one cell, or with a first axis for several. Each is rounded in the direction that weakens the bound."""

    mass: Any
    mean_r: Any
    mean_square: Any
    rms_square: Any
    sd_square: Any
    top: Any  # the largest eigenvalue
    tails: Any  # for each dimension from 0


@dataclass(frozen=True)
class Flatness:
    """A measured tree of cells, good for any reach up to `largest` and any dimension up to `most`."""

    most: int
    largest: float
    parents: list[int]
    measured: Indices  # the cells that have moments
    moments: _Moments  # in units of `largest`
    work: float  # spent on measuring, in nominal seconds
    spent: bool  # whether rows or cells were left out for want of budget

    @property
    def bounds_work(self) -> float:
        """What a call of `bounds` costs at most."""
        return _BOUNDS(len(self.measured), int(np.count_nonzero(self.moments.tails)))

    def bounds(self, reach: float) -> Floats:
        """For each dimension from 0, a lower bound on the weighted sum of min(distance, reach)^2."""
        t = reach / self.largest
        useful = np.flatnonzero(_is_small(self.moments.mean_square, t))
        own = np.zeros((len(self.parents), self.most + 1))
        for part in chunks(len(useful), max(4096 // (self.most + 1), 1)):  # a few megabytes of intervals at a time
            cells = useful[part]
            own[self.measured[cells]] = _cell_bounds(_Moments(*(values[cells] for values in self.moments)), t)
        # The extra last line is the root's parent, -1.
        children = np.zeros((len(self.parents) + 1, self.most + 1))
        for cell in reversed(range(len(self.parents))):
            children[self.parents[cell]] += np.maximum(own[cell], children[cell])
        return children[-1] * reach * reach * (1 - 1e-9)


def forecast(X: Any, rows: int, most: int) -> float:
    """About what `measure` and one call of `bounds` cost on so many rows. It reads nothing of X but its shape."""
    sparse = checks.is_sparse(X)
    width = min(X.shape[1], _SPARSE_WIDTH) if sparse else X.shape[1]
    work = _axes_work(rows, X.shape[1], width)
    cells, size = 1, float(rows)
    while size >= 0.3 * _least_split(rows):  # cuts are uneven, so a tree goes deeper than halving would
        work += _SPLIT(cells, rows)
        if _is_measurable(size, width):
            work += cells * _cell_work(size, width, most, sparse)
        cells, size = 2 * cells, size / 2
    return work


def affordable_rows(X: Any, rows: int, most: int, budget: float) -> int:
    """How many of so many rows the budget is forecast to cover."""
    return bisect.bisect_right(range(1, rows + 1), budget, key=lambda count: forecast(X, count, most))


def measure(
    X: Any, weights: Floats, most: int, largest: float, budget: float, rng: np.random.Generator, run: Run
) -> Flatness:
    """Cut dense or CSR rows into cells and measure them, leaving enough of the budget for one call of `bounds`.

    The weights need not sum to 1: bounds are weighted sums. A short budget goes to the heaviest rows.
    """
    run.hold_blas()
    rows = np.flatnonzero(weights)
    count = affordable_rows(X, len(rows), most, budget)
    thinned = count < len(rows)
    if thinned:
        rows = rng.permutation(rows)
        rows = np.sort(rows[np.argsort(-weights[rows], kind="stable")[:count]])

    cells, work = [], 0.0
    if count and not run.stopped:
        cells = _tree(_splitting_coordinates(X, rows, rng), rows, run.part(0.5))
        work += _axes_work(count, X.shape[1], X.size / X.shape[0])
        work += _SPLIT(len(cells), sum(len(cell.rows) for cell in cells))

    # Children come before their parents here: small cells are cheap, and serve every reach.
    sparse = checks.is_sparse(X)
    shapes = {i: (len(cells[i].rows), _width(X, cells[i].rows)) for i in reversed(range(len(cells)))}
    wanted = [i for i, shape in shapes.items() if _is_measurable(*shape)]
    costs = np.cumsum([_cell_work(*shapes[i], most, sparse) for i in wanted])
    chosen = wanted[: np.searchsorted(costs, budget - work, side="right")]

    def moments_of(part: slice) -> list[_Moments | None]:
        return [None if run.stopped else _moments(X, weights, cells[i].rows, most, largest) for i in chosen[part]]

    threaded = bool(chosen) and costs[len(chosen) - 1] > _THREADED_WORK
    parts = run.part(serial=not threaded).map(moments_of, chunks(len(chosen), 16))
    results = [result for part in parts for result in part]
    found = {i: result for i, result in zip(chosen, results, strict=True) if result is not None}
    work += sum(_spread_work(*shapes[i], sparse) for i in chosen)
    work += sum(_spectrum_work(*shapes[i]) for i in found)
    return Flatness(
        most=most,
        largest=largest,
        parents=[cell.parent for cell in cells],
        measured=np.array(list(found), np.intp),
        moments=_Moments(*(np.array([getattr(each, name) for each in found.values()]) for name in _Moments._fields)),
        work=work,
        spent=thinned or len(chosen) < len(wanted),
    )


def _axes_work(rows: int, columns: int, width: float) -> float:
    return _AXES(min(rows, _AXIS_ROWS) * width, columns, rows * width)


def _spread_work(rows: float, width: int, sparse: bool) -> float:
    return _SPREAD(1, sparse, rows, rows * width)


def _spectrum_work(rows: float, width: int) -> float:
    side = min(rows, width)
    return _SPECTRUM(1, rows * width * side, side * side)


def _cell_work(rows: float, width: int, most: int, sparse: bool) -> float:
    """For measuring a cell, and for its part in one call of `bounds`."""
    bounding = _BOUNDS(1, min(rows, width, most + 1)) - _BOUNDS(0, 0)
    return _spread_work(rows, width, sparse) + _spectrum_work(rows, width) + bounding


def _width(X: Any, rows: Indices) -> int:
    """At least the number of columns that these rows use."""
    if not checks.is_sparse(X):
        return X.shape[1]
    return min(X.shape[1], int((X.indptr[rows + 1] - X.indptr[rows]).sum()))


def _is_measurable(rows: float, width: int) -> bool:
    return rows >= 2 and 0 < min(rows, width) <= _LARGEST_MATRIX and rows * width <= _MOST_ENTRIES


def _is_small(mean_square: Any, t: float) -> Any:
    """A cell that is wider than this proves nothing at the reach t."""
    return mean_square < 4 * t * t


def _moments(X: Any, weights: Floats, rows: Indices, most: int, unit: float) -> _Moments | None:
    """None if the cell is too wide to be of use, or its powers would leave the range of floats."""
    mass = float(weights[rows].sum())
    shares = weights[rows] / mass
    points = without_empty_columns(X[rows])[0].toarray() if checks.is_sparse(X) else X[rows]
    points = np.subtract(points, points[shares.argmax()], dtype=np.float64) / unit  # an offset costs no digits
    points -= shares @ points
    squares = np.einsum("ij,ij->i", points, points)
    mean_square = float(shares @ squares)
    if not (_is_small(mean_square, 1.0) and mean_square > 1e-100 and squares.max() <= 1e100):
        return None

    points *= np.sqrt(shares)[:, None]
    gram = points.T @ points if len(rows) > points.shape[1] else points @ points.T
    rising = np.linalg.eigvalsh(gram)
    rounding = 16 * (len(rows) + points.shape[1]) * EPS
    value_error = rounding * mean_square
    tails = np.maximum(rising.cumsum()[::-1] - len(rising) * value_error, 0)[: most + 1]
    rms_square = math.sqrt(shares @ squares**2)
    sd_square = math.sqrt(shares @ (squares - mean_square) ** 2)
    up = 1 + rounding
    return _Moments(
        mass=mass * (1 - rounding),
        mean_r=up * (shares @ np.sqrt(squares)),
        mean_square=up * mean_square,
        rms_square=up * rms_square,
        sd_square=up * (sd_square + rounding * rms_square),
        top=up * (rising[-1] + value_error),
        tails=np.concatenate([tails, np.zeros(most + 1 - len(tails))]),
    )


def _cell_bounds(cells: _Moments, t: float) -> Floats:
    """Each cell's bound for each dimension, in units of t. The last axis within is that of the intervals of s."""
    mean_r = cells.mean_r[:, None] / t
    mean_square = cells.mean_square[:, None] / t / t
    rms_square = cells.rms_square[:, None] / t / t
    sd_square = cells.sd_square[:, None] / t / t
    top = cells.top[:, None] / t / t
    dims = max(int(np.count_nonzero(cells.tails, axis=1).max()), 1)
    tails = cells.tails[:, :dims, None] / t / t

    # The intervals run from each edge to the next, and the last has no end. Only the last two inequalities serve it.
    edges = np.c_[np.zeros(len(mean_r)), np.geomspace(0.01 * np.minimum(mean_r[:, 0], 1), 30, _INTERVALS, axis=1)]
    low, high = edges[:, :-1], edges[:, 1:]
    bending = np.sqrt((rms_square + high**2) ** 2 + 4 * high * np.sqrt(top) * sd_square + 4 * high**2 * top) / 2
    by_tail = _g_inverse(np.sqrt(tails + low[:, None] ** 2) - bending[:, None])
    capped = np.minimum(edges, 1)
    by_mean_square = _g_inverse(capped - capped**2 / 2 - mean_square / 2)
    by_triangle = (edges - mean_r) / np.maximum(edges, 1)
    by_offset = np.maximum(by_mean_square, by_triangle)

    roots = np.minimum(np.maximum(by_tail, by_offset[:, None, :-1]).min(axis=2), by_offset[:, -1:])
    return np.pad(cells.mass[:, None] * roots**2, [(0, 0), (0, cells.tails.shape[1] - dims)])


def _g_inverse(values: Floats) -> Floats:
    """Rounded down."""
    values = np.clip(values * (1 - 1e-12) - 1e-14, 0, 0.5)
    return 2 * values / (1 + np.sqrt(1 - 2 * values))


def _splitting_coordinates(X: Any, rows: Indices, rng: np.random.Generator) -> Floats:
    """These rows on a few principal axes."""
    some = checks.points(X[rng.choice(rows, min(len(rows), _AXIS_ROWS), replace=False)])
    origin, axes = principal_axes(some, np.ones(some.shape[0]), _SPLITTING_AXES, rng, robust=True)
    size = max(_MOST_ENTRIES * X.shape[0] // max(X.size, 1), 1)
    return np.concatenate([on_axes(X[rows[part]], origin, axes) for part in chunks(len(rows), size)])


def _least_split(rows: int) -> int:
    return max(_LEAST_SPLIT, 2 * rows // _MOST_LEAVES)


def _tree(points: Floats, rows: Indices, run: Run) -> list[_Cell]:
    """Cells of these rows, which have these coordinates. Parents come before their children."""
    cells = [_Cell(-1, np.arange(len(rows)))]
    for number, cell in enumerate(cells):  # the list grows as it is read
        if len(cell.rows) < _least_split(len(rows)) or run.stopped:
            continue
        above = _cut(points.take(cell.rows, axis=0))
        if _is_proper(above):
            cells += [_Cell(number, cell.rows[above]), _Cell(number, cell.rows[~above])]
    return [_Cell(cell.parent, rows[cell.rows]) for cell in cells]


def _cut(points: Floats) -> np.ndarray:
    """Which side each point is on, after a few steps of power iteration and of 2-means on some of them."""
    stride = len(points) // _SPLITTING_ROWS + 1
    some = points[::stride] - points[::stride].mean(axis=0)
    some /= np.abs(some).max() or 1.0
    direction = some[np.einsum("ij,ij->i", some, some).argmax()]
    for _ in range(3):
        direction = (some @ direction) @ some
    heights = points @ direction
    sampled = heights[::stride]
    cut = sampled.mean()
    for _ in range(2):
        if _is_proper(above := sampled > cut):
            cut = (sampled[above].mean() + sampled[~above].mean()) / 2
    return heights > cut


def _is_proper(side: np.ndarray) -> bool:
    return 0 < int(np.count_nonzero(side)) < len(side)
