"""Draw distinct rows from input of any kind, and bring them to a moderate width and size, as dense numbers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._core import checks
from ..._core.parallel import chunks
from ..._core.rows import distinct_rows
from ..._core.run import Run
from ..._core.types import Floats, Indices
from .._budget import Budget
from . import _folding, _ranks, _rates

_MOST_ROWS = 16_384  # time grows in proportion, and the distance between neighbours shrinks only as a root
_LEAST_ROWS = 64  # drawn however small the budget is
_MOST_ENTRIES = 1 << 25  # 256 MB of drawn rows
_MOST_WIDTH, _LEAST_WIDTH = 512, 32  # folding to a width w turns a dimension d into about 1 / (1 / d + 1 / w)
_PASSES = 400  # about how many rows have their distances to all the others taken and sorted
_FAR = 100.0  # times the usual distance from the centre: past any tail that could be measured
_CENTRE_ROWS = 255  # odd, so that each median is a value of its column and never lies between two clusters


@dataclass(frozen=True)
class Frame:
    """Takes the user's rows to a sample's coordinates."""

    columns: Indices | None  # the only ones that are read, if any are left out
    fold: Any  # a sparse matrix that adds up columns with random signs, or None
    origin: Floats | float = 0.0
    unit: float = 1.0

    def folded(self, rows: Any) -> Floats:
        rows = rows if self.columns is None else rows[:, self.columns]
        rows = rows.astype(np.float64, copy=False)
        if checks.is_sparse(rows):
            return (rows if self.fold is None else rows @ self.fold).toarray()
        if self.fold is None:
            return rows
        targets = self.fold.indices.astype(np.intc, copy=False)
        return _folding.folded(np.require(rows, requirements="A"), targets, self.fold.data, self.fold.shape[1])

    def __call__(self, rows: Any) -> Floats:
        limit = _FAR * self.unit
        return np.clip(self.folded(rows) - self.origin, -limit, limit) / self.unit


@dataclass(frozen=True)
class Sample:
    points: Floats  # distinct, and in a random order
    frame: Frame
    columns: int  # how many of the user's columns vary, which bounds the dimension
    far_share: float  # of the distinct rows that were drawn; they are not among the points


def entries_per_row(X: Any) -> float:
    return X.size / X.shape[0]


def sample_of(X: Any, budget: Budget, rng: np.random.Generator, run: Run) -> Sample:
    """As large a sample as the whole estimate can afford. It has one point if all the rows that were seen are equal."""
    size, width = _affordable_shape(X, budget)
    rows = _distinct(X, size, budget, rng, run)
    if rows.shape[0] == 1:
        return Sample(np.zeros((1, 0)), Frame(None, None), 0, 0.0)

    varying = _varying_columns(rows)
    fold = _fold(len(varying), width, rng) if len(varying) > width else None
    frame = Frame(varying if len(varying) < X.shape[1] else None, fold)
    points = frame.folded(rows)
    origin = _ranks.below(points[:_CENTRE_ROWS], 0.5)
    points = points - origin
    sizes = np.abs(points).max(axis=1)
    unit = _usual_size(sizes, rows)
    near = sizes <= _FAR * unit
    budget.spend(_rates.COORDINATES(points.size + rows.size, 0))
    return Sample(points[near] / unit, replace(frame, origin=origin, unit=unit), len(varying), 1 - float(near.mean()))


def _affordable_shape(X: Any, budget: Budget) -> tuple[int, int]:
    """Rows and columns for which the axes take a fifth of the budget at most, and the passes over the rows two."""
    n, m = X.shape
    wanted_width = min(m, _MOST_WIDTH)
    width = budget.part(0.1).affordable(wanted_width, lambda w: _rates.EIGENVECTORS(w**2, w**3))
    width = max(width, min(m, _LEAST_WIDTH))

    def cost(size: int) -> float:
        preparing = _rates.DRAW(size, size * entries_per_row(X)) + 4 * _rates.COORDINATES(size * width, size * width**2)
        return preparing + _rates.SORT(size * _PASSES)

    fitting = math.ceil(_MOST_ENTRIES / max(entries_per_row(X), 1))
    wanted_size = min(n, _MOST_ROWS, max(fitting, _LEAST_ROWS))
    size = max(budget.part(0.4).affordable(wanted_size, cost), min(n, _LEAST_ROWS))
    budget.spend(fell_short=size < wanted_size or width < wanted_width)
    return size, width


def _distinct(X: Any, size: int, budget: Budget, rng: np.random.Generator, run: Run) -> Any:
    """Between half of `size` and `size` distinct rows as float64, if X has them and the budget lets them be found."""
    n = X.shape[0]
    for_drawing = budget.part(0.25)
    cost = _rates.DRAW(size, size * entries_per_row(X))

    def merged(chosen: Indices) -> tuple[Indices, Any]:
        rows = X[chosen].astype(np.float64, order="C", copy=False) if isinstance(X, np.ndarray) else X[chosen]
        one_each, point_of = distinct_rows(rows, slice(None))
        for_drawing.spend(cost * len(chosen) / size)
        if len(one_each) == len(chosen):
            return chosen, rows
        first = np.sort(np.unique(point_of, return_index=True)[1])
        return chosen[first], rows[first]

    chosen, rows = merged(rng.choice(n, size, replace=False))
    if size == n or 2 * len(chosen) >= size:
        return rows
    # Most rows are copies, so go through them all.
    order = rng.permutation(n)
    for part in chunks(n, size):
        if run.stopped or for_drawing.left < cost:
            budget.spend(fell_short=True)
            break
        chosen, rows = merged(np.r_[chosen, order[part]])
        if 2 * len(chosen) >= size:
            break
    return rows[rng.permutation(len(chosen))[:size]]


def _varying_columns(rows: Any) -> Indices:
    if not checks.is_sparse(rows):
        varies = rows[-1] != rows[0]  # which settles nearly every column of most tables
        varies[~varies] = (rows[:, ~varies] != rows[0, ~varies]).any(axis=0)
        return np.flatnonzero(varies)
    used = np.unique(rows.indices).astype(np.intp)
    stored = rows[:, used]
    return used[stored.max(axis=0).toarray() != stored.min(axis=0).toarray()]


def _fold(columns: int, width: int, rng: np.random.Generator) -> Any:
    """It keeps distances on average. Its columns are orthogonal and of nearly one length, so noise stays even."""
    signs = rng.choice([-1.0, 1.0], columns)
    return sparse.csr_array((signs, (np.arange(columns), rng.permutation(columns) % width)))


def _usual_size(sizes: Floats, rows: Any) -> float:
    """The upper quartile of the rows' distances from the centre, without the rows that hold a fill value.

    Those may be most of the rows. They are far out, and their greatest magnitude is one that other rows share exactly.
    """
    if not sizes.any():
        return 1.0
    counted = sizes > 0
    suspects = np.flatnonzero(sizes / _FAR > _ranks.below(sizes[counted], 0.1))
    if suspects.size:
        peaks = abs(rows[suspects]).max(axis=1)
        peaks = peaks.toarray() if checks.is_sparse(peaks) else peaks
        _, which, counts = np.unique(peaks, return_inverse=True, return_counts=True)
        counted[suspects[counts[which] > 1]] = False
    return float(_ranks.below(sizes[counted], 0.75))
