"""A shattering question in the form that the Cython search takes, and the tally of its patterns."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._core.cholesky import factor
from .._core.gram import Gram, gram_of
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel, Matrix
from .._solve import rates
from ._grouping import Grouping
from ._separator import Separator
from ._tree import count_subtree

MAX_POINTS = 64  # a set of points is one machine word
WORK_PER_SECOND = round(1 / rates.SHATTERING(1))
_TIE = 1e-9  # relative to the largest of a point's length, its threshold and gamma
_QUOTA = WORK_PER_SECOND // 50  # the work in one piece: enough to repay starting it with no proofs remembered
_PIECES = 64  # the most in one round, and so the most threads that a count can use
_UNLIMITED = 1 << 62  # fits the search's 64-bit counter


@dataclass(frozen=True)
class Frame:
    """Points in an orthonormal basis of their linear span. Shattering depends on the origin, so nothing is centred."""

    directions: Floats  # (u, r): each point over its length
    lengths: Floats
    error: float  # on a row of `directions`
    basis: Floats | None = None  # (r, len(columns)); None under a kernel
    columns: Indices | slice | None = None  # those of the input that `basis` uses
    n_features: int = 0

    def take(self, rows: list[int]) -> "Frame":
        return Frame(np.linalg.qr(self.directions[rows].T).R.T, self.lengths[rows], self.error)

    def lift(self, vectors: Floats) -> Floats:
        """Vectors in the input's own space or, under a kernel, as combinations of its rows."""
        if self.basis is None:
            return np.linalg.lstsq(self.directions.T, vectors.T)[0].T / np.where(self.lengths > 0, self.lengths, np.inf)
        result = np.zeros((len(vectors), self.n_features))
        result[:, self.columns] = vectors @ self.basis
        return result


def frame_of(X: Matrix, kernel: Kernel, run: Run, limit: int = MAX_POINTS) -> Frame:
    X, kernel = checks.table(X), checks.kernel(kernel)
    if X.shape[0] > limit:
        raise ValueError(f"X has {X.shape[0]:,} rows, past the limit of {limit:,} points")
    X = checks.points(X) if kernel is None else checks.rows(X, kernel)
    run.hold_blas()
    return _frame_of_rows(X) if kernel is None else _frame_of_gram(gram_of(X, kernel), run)


def _frame_of_rows(X: Any) -> Frame:
    columns: Indices | slice = slice(None)
    dense = X
    if checks.is_sparse(X):
        columns = np.union1d(X.indices, [0])
        dense = X[:, columns].toarray()
    basis, triangle = np.linalg.qr(dense.T)
    lengths = np.hypot.reduce(np.abs(triangle), axis=0)  # which squares nothing, so any scale will do
    directions = (triangle / np.where(lengths > 0, lengths, 1.0)).T
    return Frame(directions, lengths, error=0.0, basis=basis.T, columns=columns, n_features=X.shape[1])


def _frame_of_gram(gram: Gram, run: Run) -> Frame:
    found = factor(gram, run)
    lengths = np.sqrt(np.abs(gram.diagonal))
    units = np.where(lengths > 0, lengths, lengths.max() or 1.0)
    directions = found.coordinates / units[:, None]
    error = float((found.errors / units).max())
    if len(found.pivots) == len(units):  # then the entries' error moves the points only to first order
        least_singular_value = np.linalg.svd(directions, compute_uv=False)[-1]
        error = min(error, len(units) * error**2 / least_singular_value)
    return Frame(directions, lengths, error)


@dataclass(frozen=True)
class Margins:
    """Point i is high if v . points[i] > high[i], and low if -v . points[i] > low[i]. Each row has its own unit."""

    points: Floats
    high: Floats
    low: Floats
    k: int
    tolerance: float

    def separator(self, side: float) -> Separator:
        return Separator(self.points, self.high, self.low, side * self.tolerance)

    def grouping(self, side: float, run: Run, work_limit: float) -> Grouping:
        """The strict test for ``side=1``, and the lenient one for ``side=-1``."""
        return Grouping(self.separator(side), self.k, run.stop, int(min(work_limit, _UNLIMITED)))


def margins_of(frame: Frame, k: int, gamma: float, thresholds: Floats) -> Margins:
    u, r = frame.directions.shape
    units = np.maximum(np.maximum(frame.lengths, np.abs(thresholds)), max(gamma, 1e-300))
    points = np.zeros((u, r + -r % 4))  # the search takes coordinates four at a time
    points[:, :r] = frame.directions * (frame.lengths / units)[:, None]
    return Margins(
        points,
        high=(gamma + thresholds) / units,
        low=(gamma - thresholds) / units,
        k=min(k, u),
        tolerance=max(_TIE, 8 * frame.error),
    )


def check_thresholds(thresholds: Any, u: int) -> Floats:
    values = checks.real_array(0.0 if thresholds is None else thresholds, "thresholds").astype(np.float64)
    if values.shape not in ((), (u,)):
        raise ValueError(f"thresholds must be one number, or one for each of the {u} points, not shape {values.shape}")
    values = np.full(u, values)
    checks.finite(values, "thresholds")
    return values


@dataclass
class Tally:
    clear: int = 0  # patterns realised with room to spare
    tied: int = 0  # patterns that only the tolerance admits
    unseen: int = 0  # patterns that the search did not reach
    work: int = 0


def tally(margins: Margins, run: Run, budget: float) -> Tally:
    """Count in rounds of pieces. A piece that uses up its quota hands back the prefixes that it did not reach.

    The deepest prefixes go first, which keeps their stack short. Nothing here depends on the number of threads.
    """
    u = len(margins.points)
    total = Tally(unseen=1 << u)
    stack = [(0, 0)]  # each prefix's depth, and its high points as a mask
    quota = _QUOTA // 4  # the first piece runs alone, so it soon hands out work for the other threads
    while stack and total.work < budget and not run.stopped:
        # Each piece overshoots a little, so the last of a budget goes to few pieces, not to many small ones.
        left = budget - total.work
        count = int(max(min(left / quota, _PIECES), 1))
        pieces, stack = stack[-count:], stack[:-count]
        share = left / len(pieces)
        task = functools.partial(_count_piece, margins, int(min(quota, share)), share)
        results = [task(pieces[0], run)] if len(pieces) == 1 else run.spread(task, pieces)
        for clear, tied, work, waiting in results:
            total.clear += clear
            total.tied += tied
            total.work += work
            stack += reversed(waiting)
        total.unseen = sum(1 << (u - depth) for depth, _ in stack)
        quota = _QUOTA
        run.report(done=(100 * ((1 << u) - total.unseen)) >> u, total=100, note=f"{total.clear:,} patterns")
    return total


def _count_piece(
    margins: Margins, quota: int, work_limit: float, prefix: tuple[int, int], run: Run
) -> tuple[int, int, int, list[tuple[int, int]]]:
    return count_subtree(margins.grouping(1, run, work_limit), margins.grouping(-1, run, work_limit), *prefix, quota)
