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
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import checks
from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.sparse import without_empty_columns
from exactfit._core.types import Floats, Indices

METHOD = "flatness"
_LEAST_ROWS, _MOST_LEAVES = 5, 2048
_LARGEST_MATRIX = 1024
_MOST_ENTRIES = 1 << 23  # of a cell that is measured
_SPLITTING_AXES, _SPLITTING_ROWS = 24, 256
_INTERVALS = 96


class _Cell(NamedTuple):
    parent: int
    rows: Indices


class Flatness:
    """A tree of cells of some rows, dense or CSR, good for any reach up to `largest` and any dimension up to `most`.

    The weights need not sum to 1: bounds are weighted sums. Cells that the time does not reach count as zero.
    """

    def __init__(self, X: Any, weights: Floats, most: int, largest: float, rng: np.random.Generator, run: Run) -> None:
        run.hold_blas()
        self._X, self._weights, self._most, self._largest = X, weights, most, largest
        rows = np.flatnonzero(weights)
        cells = (
            _tree(_splitting_coordinates(X, rows, rng), rows, run.part(0.5)) if len(rows) and not run.stopped else []
        )
        self._parents = [cell.parent for cell in cells]
        self._moments = np.zeros((len(cells), 6 + most + 1))
        order = np.arange(len(cells))[::-1]  # the small cells first

        def measure(part: slice) -> None:
            for i in order[part]:
                if not run.stopped:
                    self._moments[i] = self._measured(cells[i].rows)

        (run if X.size > 1 << 21 else run.part(serial=True)).map(measure, chunks(len(cells), 16))

    def _measured(self, rows: Indices) -> Floats | float:
        """The mass, mean(r), mean(r^2), rms(r^2), sd(r^2), v and the tails. Zero if the cell is too large to use."""
        sparse = checks.is_sparse(self._X)
        width = (
            self._X.shape[1]
            if not sparse
            else min(self._X.shape[1], math.ceil(len(rows) * self._X.nnz / self._X.shape[0]))
        )
        if min(len(rows), width) > _LARGEST_MATRIX or len(rows) * width > _MOST_ENTRIES or len(rows) < 2:
            return 0.0
        mass = float(self._weights[rows].sum())
        shares = self._weights[rows] / mass
        points = without_empty_columns(self._X[rows])[0].toarray() if sparse else self._X[rows]
        points = np.subtract(points, points[shares.argmax()], dtype=np.float64) / self._largest
        points -= shares @ points
        squares = np.einsum("ij,ij->i", points, points)
        if not 1e-100 < (mean := float(shares @ squares)) < 4 or squares.max() > 1e100:
            return 0.0
        points *= np.sqrt(shares)[:, None]
        values = np.linalg.eigvalsh(points.T @ points if len(rows) > points.shape[1] else points @ points.T)[::-1]
        rounding = 16 * (len(rows) + points.shape[1]) * EPS
        tails = np.zeros(self._most + 1)
        tails[: len(values)] = np.maximum(values[::-1].cumsum()[::-1] - len(values) * rounding * mean, 0)[: len(tails)]
        fourth, spread = math.sqrt(shares @ squares**2), math.sqrt(shares @ (squares - mean) ** 2)
        return np.r_[
            mass * (1 - rounding),
            (1 + rounding)
            * np.array(
                [shares @ np.sqrt(squares), mean, fourth, spread + rounding * fourth, values[0] + rounding * mean]
            ),
            tails,
        ]

    def bounds(self, reach: float) -> Floats:
        """For each dimension from 0, a lower bound on the weighted sum of min(distance, reach)^2."""
        t, totals = reach / self._largest, np.zeros((len(self._parents) + 1, self._most + 1))
        useful = np.flatnonzero((self._moments[:, 0] > 0) & (self._moments[:, 2] < 4 * t * t))
        own = np.zeros((len(self._parents), self._most + 1))
        for part in chunks(len(useful), max((1 << 12) // (self._most + 1), 1)):
            own[useful[part]] = _cell_bounds(self._moments[useful[part]], t)
        for cell in range(len(own) - 1, -1, -1):
            totals[self._parents[cell]] += np.maximum(own[cell], totals[cell])
        return totals[-1] * reach * reach * (1 - 1e-9)


def _cell_bounds(moments: Floats, t: float) -> Floats:
    """In units of t."""
    mass, mean_r, mean, fourth, spread, top = (moments[:, :6] / t ** np.array([0, 1, 2, 2, 2, 2])).T[:, :, None]
    dims = max(int((moments[:, 6:] > 0).sum(axis=1).max()), 1)
    tails = moments[:, 6 : 6 + dims, None] / t / t
    low = np.c_[np.zeros(len(moments)), np.geomspace(0.01 * np.minimum(mean_r[:, 0], 1), 30, _INTERVALS, axis=1)]
    high = low[:, 1:]
    bent = np.sqrt((fourth + high**2) ** 2 + 4 * high * np.sqrt(top) * spread + 4 * high**2 * top) / 2
    near = np.minimum(low, 1)
    anyway = np.maximum(_g_inverse(near - near**2 / 2 - mean / 2), (low - mean_r) / np.maximum(low, 1))
    flat = _g_inverse(np.sqrt(tails + low[:, None, :-1] ** 2) - bent[:, None])
    roots = np.minimum(np.maximum(flat, anyway[:, None, :-1]).min(axis=2), anyway[:, -1:])
    return np.pad(mass * roots**2, [(0, 0), (0, moments.shape[1] - 6 - dims)])


def _g_inverse(values: Floats) -> Floats:
    values = np.clip(values * (1 - 1e-12) - 1e-14, 0, 0.5)
    return 2 * values / (1 + np.sqrt(1 - 2 * values))


def _splitting_coordinates(X: Any, rows: Indices, rng: np.random.Generator) -> Floats:
    """Any partition is valid, so a few axes serve to choose one."""
    some = checks.points(X[rng.choice(rows, min(len(rows), 2000), replace=False)])
    origin, axes = principal_axes(some, np.ones(some.shape[0]), _SPLITTING_AXES, rng, robust=True)
    return np.concatenate([on_axes(X[part], origin, axes) for part in chunks(X.shape[0], 1 << 14)])


def _tree(points: Floats, rows: Indices, run: Run) -> list[_Cell]:
    """Parents come before their children. Each cell is cut in two by a few steps of 2-means on some of its rows."""
    cells, least = [_Cell(-1, rows)], max(2 * _LEAST_ROWS, 2 * len(rows) // _MOST_LEAVES)
    for number, cell in enumerate(cells):
        if len(cell.rows) < least or run.stopped:
            continue
        own = points.take(cell.rows, axis=0)
        some = own[:: len(own) // _SPLITTING_ROWS + 1]
        middle = some.mean(axis=0)
        some = (some - middle) / (np.abs(some - middle).max() or 1.0)
        direction = some[np.einsum("ij,ij->i", some, some).argmax()]
        for _ in range(3):
            direction = (some @ direction) @ some
        heights = own @ direction
        sampled = heights[:: len(own) // _SPLITTING_ROWS + 1]
        cut = sampled.mean()
        for _ in range(2):
            if 0 < np.count_nonzero(above := sampled > cut) < len(sampled):
                cut = (sampled[above].mean() + sampled[~above].mean()) / 2
        if 0 < np.count_nonzero(above := heights > cut) < len(own):
            cells += [_Cell(number, cell.rows[above]), _Cell(number, cell.rows[~above])]
    return cells
