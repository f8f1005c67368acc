"""`quantize`: an optimal codebook for each row, or each group of values, of a matrix."""

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._core import checks
from .._core.parallel import chunks
from .._core.results import Result, Status, public
from .._core.rounding import EPS, inner_tolerance
from .._core.run import Run
from .._core.types import Floats, Seed
from .._solve.ledger import settle
from ._kmeans import solve_kmeans
from .exact import _codebooks

if TYPE_CHECKING:
    from concurrent.futures import Executor

_CHUNK_ENTRIES = 1 << 16
_LONGEST = (1 << 32) - 1


@public()
@dataclass(frozen=True, repr=False, eq=False)
class Quantized(Result):
    """Codebooks, and each value's place in its own.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if every codebook is proven to be within `tol` of the best.
    codebooks : ndarray of shape (rows, k), or (rows, groups, k)
        In ascending order. A row with fewer than k distinct values repeats its greatest.
    codes : ndarray
        Shaped like W, in the least unsigned type that holds k - 1.
    loss, lower_bound : ndarray of shape (rows,), or (rows, groups)
        Each codebook's weighted mean squared error, and one that no codebook can beat.
    gap : float
        The greatest ``1 - lower_bound / loss``.
    group_size : int or None
    tol : float
    """

    status: Status
    codebooks: Floats
    codes: np.ndarray
    loss: Floats
    lower_bound: Floats
    gap: float
    group_size: int | None
    tol: float

    def dequantize(self, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Each value's entry of its codebook, shaped like W."""
        n, k = self.codes.shape[-1], self.codebooks.shape[-1]
        codes = self.codes.reshape(-1, n)
        books, offsets = self.codebooks.reshape(len(codes), -1), np.arange(n) // (self.group_size or n) * k
        result = np.empty(codes.shape, dtype)
        for part in chunks(len(codes), max(_CHUNK_ENTRIES // n, 1)):
            result[part] = np.take_along_axis(books[part], codes[part] + offsets, axis=1)
        return result.reshape(self.codes.shape)


class _Piece(NamedTuple):
    values: np.ndarray
    weights: np.ndarray | None
    first_row: int


def quantize(
    W: Any,
    k: int,
    *,
    sample_weight: Any = None,
    group_size: int | None = None,
    tol: float = 1e-6,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    rng: Seed = 0,
    progress: bool | None = None,
) -> Quantized:
    """Give each row of W the k values that represent it with the least weighted squared error.

    Parameters
    ----------
    W : array of shape (rows, n)
        Anything with ``__array__``, or with DLPack on the CPU. It is read a piece at a time, in its own type. With
        other numbers of axes, the rows run along the last.
    k : int
        The size of a codebook: 16 for four bits.
    sample_weight : array, optional
        It broadcasts against W, so shape (n,) gives each column an importance. A row or group whose weights are all
        zero is quantised without them.
    group_size : int, optional
        Give each run of so many values in a row a codebook of its own. The last may be shorter.
    tol : float, default 1e-6
        The gap that counts as optimal.
    time_limit : float, optional
        Seconds. Rows that are not reached get evenly spaced codebooks, which takes one quick pass.
    n_jobs, executor, progress
        As in `kmeans`.
    work_limit, rng
        Accepted as by every search. This one is exact and draws nothing, so they have no effect.

    Returns
    -------
    Quantized

    Examples
    --------
    >>> import exactfit as ef
    >>> result = ef.quantize([[9, 0, 2, 11]], 2)
    >>> result.codebooks.tolist(), result.codes.tolist(), result.dequantize().tolist()
    ([[1.0, 10.0]], [[1, 0, 0, 1]], [[10.0, 1.0, 1.0, 10.0]])
    """
    with Run(
        "quantize", time_limit=time_limit, work_limit=work_limit, n_jobs=n_jobs, executor=executor, progress=progress
    ) as run:
        W, tol = _array(W, "W"), checks.tolerance(tol)
        if not W.ndim or not W.size:
            raise ValueError(f"W must have at least one row of values, but has shape {W.shape}")
        n = W.shape[-1]
        group_size = None if group_size is None else checks.count(group_size, "group_size")
        if (size := min(group_size or n, n)) > _LONGEST:
            raise ValueError(f"a codebook can serve {_LONGEST:,} values at most, not {size:,}; give a group_size")
        k, rows, weights = checks.cluster_count(k, size), W.reshape(-1, n), _weights(sample_weight, W.shape)
        groups, parts = -(-n // size), chunks(len(rows), max(_CHUNK_ENTRIES // n, 1))
        whole = (
            np.empty((len(rows), groups, k)),
            np.empty(rows.shape, np.min_scalar_type(k - 1)),
            np.empty((len(rows), groups, 2)),
        )
        for wave in chunks(len(parts), 64 * run.threads):
            pieces = [
                _Piece(rows[part], None if weights is None else weights[part], part.start) for part in parts[wave]
            ]
            for part, found in zip(
                parts[wave], run.spread(functools.partial(_solve_piece, k, size, tol), pieces), strict=True
            ):
                for array, own in zip(whole, found, strict=True):
                    array[part] = own
            run.report(done=wave.stop, total=len(parts))
        shape = W.shape[:-1] + (() if group_size is None else (groups,))
        (loss, bound), gaps = whole[2].reshape(-1, 2).T.copy(), np.empty(len(rows) * groups)
        settle(loss, bound, gaps, "exact search")
        gap = float(gaps.max(initial=0, where=loss > 0))
        return run.finish(
            Quantized(
                run.status(gap, tol, otherwise=Status.STALLED),
                whole[0].reshape(*shape, k),
                whole[1].reshape(W.shape),
                loss.reshape(shape),
                bound.reshape(shape),
                gap,
                group_size,
                tol,
            )
        )


def _array(values: Any, name: str) -> np.ndarray:
    by_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
    return checks.real_array(np.from_dlpack(values) if by_dlpack else values, name)


def _weights(sample_weight: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = _array(sample_weight, "sample_weight")
    try:
        return np.broadcast_to(weights, shape).reshape(-1, shape[-1])
    except ValueError:
        raise ValueError(f"sample_weight of shape {weights.shape} does not broadcast to that of W, {shape}") from None


def _solve_piece(k: int, size: int, tol: float, piece: _Piece, run: Run) -> tuple[Floats, np.ndarray, Floats]:
    values = np.require(
        piece.values, np.float32 if np.can_cast(piece.values.dtype, np.float32) else np.float64, ["C", "A"]
    )
    checks.finite(values, "W", first_row=piece.first_row)
    weights = None if piece.weights is None else np.require(piece.weights, np.float64, "A")
    if weights is not None and not 0 <= weights.min() <= weights.max() <= checks.LARGEST:
        checks.finite(weights, "sample_weight", first_row=piece.first_row)
        raise ValueError(f"sample_weight is negative in row {piece.first_row + (weights < 0).any(axis=1).argmax()}")
    (count, n), found = values.shape, []
    for columns in filter(lambda part: part.start < part.stop, (slice(0, n - n % size), slice(n - n % size, n))):
        width = min(size, columns.stop - columns.start)
        books, codes, sums = _solve_lines(
            np.ascontiguousarray(values[:, columns].reshape(-1, width)),
            None if weights is None else weights[:, columns].reshape(-1, width),
            k,
            tol,
            run,
        )
        found.append((books.reshape(count, -1, k), codes.reshape(count, -1), sums.reshape(count, -1, 2)))
    books, codes, sums = (np.concatenate(arrays, axis=1) for arrays in zip(*found, strict=True))
    return books, codes, sums


def _solve_lines(
    values: np.ndarray, weights: Floats | None, k: int, tol: float, run: Run
) -> tuple[Floats, np.ndarray, Floats]:
    """The codebooks, the codes, and each line's loss and bound."""
    books, codes = np.empty((len(values), k)), np.empty(values.shape, np.min_scalar_type(k - 1))
    sums = np.zeros((len(values), 2))
    if run.stopped:
        return _evenly_spaced(values, weights, books, codes, sums)
    if values.dtype == np.float32:
        order = _codebooks.keys_of(values)
        order.sort(axis=1)
    else:
        order = values.argsort(axis=1).view(np.uint64)
    _codebooks.solve(values, order, weights, inner_tolerance(tol), run.stop, books, codes, sums)
    sums[:, 1] *= 1 - 2 * (values.shape[1] + 4) * EPS  # for the rounding of the weights
    for i in np.flatnonzero(sums[:, 1] < (1 - tol) * sums[:, 0]) if not run.stopped else ():  # as with a far value
        fit = solve_kmeans(
            values[i, :, None],
            weights[i].copy() if weights is not None and weights[i].any() else None,
            k,
            tol=tol,
            prove=True,
            rng=0,
            run=run,
        )
        assert fit.centers is not None
        books[i], sums[i] = np.sort(fit.centers[:, 0]), (fit.loss, fit.lower_bound)
        codes[i] = books[i].searchsorted(fit.centers[:, 0])[fit.labels]
    return books, codes, np.maximum(sums, 0)


def _evenly_spaced(
    values: np.ndarray, weights: Floats | None, books: Floats, codes: np.ndarray, sums: Floats
) -> tuple[Floats, np.ndarray, Floats]:
    low = values.min(axis=1, keepdims=True).astype(np.float64)
    k, width = books.shape[1], values.max(axis=1, keepdims=True) - low
    books[:] = low + width * ((np.arange(k) + 0.5) / k)
    codes[:] = np.minimum((values - low) / np.where(width > 0, width, math.inf) * k, k - 1)
    counted = None if weights is None else np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    sums[:, 0] = np.average((values - np.take_along_axis(books, codes, axis=1)) ** 2, axis=1, weights=counted)
    return books, codes, sums
