"""`quantize`: an optimal codebook for each row, or each group of values, of a matrix."""

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._core import checks
from .._core.names import aligned, names_of
from .._core.narrow import pieces, widened
from .._core.parallel import chunks
from .._core.results import Result, Status, public
from .._core.rounding import EPS, inner_tolerance
from .._core.run import Run
from .._core.types import Floats, Seed
from .._core.underflow import LEAST_SPREAD, check_spread, has_tiny_values
from .._solve.ledger import settle
from ._kmeans import solve_kmeans
from ._runs import runs_of
from .exact import _codebooks

if TYPE_CHECKING:
    from concurrent.futures import Executor

_CHUNK_ENTRIES = 1 << 16  # in a piece: enough to hide the calls from Python, and few enough to stay in the cache
_PIECES_PER_THREAD = 64  # in a wave; more would even out the threads' loads, but more results would wait in memory
_LONGEST = (1 << 32) - 1  # a sort key holds a value's column in 32 bits
_WIDEST_KERNEL = 7  # of the usual convolutions
_LONG = 1 << 21  # a longer line is first shortened to runs, since the engine takes 70 bytes for each of its values
_UNSEEN = 1e-12  # a codebook's rounding is not measured if it adds less than this share to the loss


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
        The weighted mean squared error of each codebook as it is stored, and one that no k real numbers can beat.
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
        """Each value's entry of its codebook, shaped like W and rounded to the nearest value of `dtype`.

        Raises
        ------
        ValueError
            If an entry is outside the range of `dtype`.
        """
        rows = math.prod(self.codebooks.shape[: -1 if self.group_size is None else -2])
        n, k = self.codes.size // rows, self.codebooks.shape[-1]
        codes = self.codes.reshape(-1, n)
        entries = _rounded_to(self.codebooks, np.dtype(dtype)).reshape(len(codes), -1)
        result = np.empty(codes.shape, dtype)
        for columns in chunks(n, _CHUNK_ENTRIES):
            starts = np.arange(columns.start, columns.stop) // (self.group_size or n) * k
            for part in _row_chunks(*codes.shape):
                result[part, columns] = np.take_along_axis(entries[part], codes[part, columns] + starts, axis=1)
        return result.reshape(self.codes.shape)


def _rounded_to(entries: Floats, dtype: np.dtype) -> np.ndarray:
    """As `astype`, which would truncate fractions, and wrap or overflow what does not fit."""
    if dtype.kind in "fc" or (dtype.kind == "V" and "float" in dtype.name):  # as those of ml_dtypes are
        with np.errstate(over="ignore"):
            rounded = entries.astype(dtype, copy=False)
        fits = np.isfinite(rounded)
    elif dtype.kind in "iub":
        least, greatest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        whole = np.rint(entries)
        fits = (whole >= least) & (whole <= float(greatest))
        # As a float, the greatest 64-bit integer is one more than its type can hold.
        is_greatest = whole == float(greatest)
        rounded = np.where(fits & ~is_greatest, whole, 0).astype(dtype)
        rounded[is_greatest] = greatest
    else:
        return entries.astype(dtype)
    if not fits.all():
        raise ValueError(f"a codebook has the entry {entries[~fits][0]:g}, outside the range of {dtype}")
    return rounded


class _Piece(NamedTuple):
    values: np.ndarray
    weights: np.ndarray | None
    first_row: int


class _Solution(NamedTuple):
    """The engine fills these in place. A *line* is the values that share a codebook: a row, or a group in one."""

    codebooks: Floats
    codes: np.ndarray
    errors: Floats  # each line's loss and its lower bound, along the last axis

    @classmethod
    def empty(cls, values: np.ndarray, lines: tuple[int, ...], k: int) -> "_Solution":
        codes = np.empty(values.shape, np.min_scalar_type(k - 1))
        return cls(np.empty((*lines, k)), codes, np.zeros((*lines, 2)))

    @property
    def loss(self) -> Floats:
        return self.errors[..., 0]

    @property
    def lower_bound(self) -> Floats:
        return self.errors[..., 1]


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
        Anything with ``__array__``, or with DLPack on the CPU, such as a torch parameter. It is read a piece at a
        time, in its own type, which may be bfloat16. With more axes, the rows run along the last. If that has at most
        7 values, as a convolution's does, or at most k, then each ``W[i]`` is one row.
    k : int
        The size of a codebook: 16 for four bits.
    sample_weight : array, optional
        It broadcasts against W, so shape (n,) gives each column an importance. A row or group whose weights are all
        zero is quantised without them. If W is a DataFrame, a Series's entries or a DataFrame's columns are matched to
        its columns by name, and a DataFrame must have its index.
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
        tol = checks.tolerance(tol)
        values = checks.real_array(W, "W", narrow=True)
        if not values.ndim or not values.size:
            raise ValueError(f"W must have at least one row of values, but has shape {values.shape}")
        k = checks.count(k, "k")
        is_convolution = values.ndim > 2 and values.shape[-1] <= max(k, _WIDEST_KERNEL)
        rows = values.shape[: 1 if is_convolution else -1]
        n = values.size // math.prod(rows)
        group_size = None if group_size is None else checks.count(group_size, "group_size")
        line_size = min(group_size or n, n)
        if line_size > _LONGEST:
            raise ValueError(f"a codebook can serve {_LONGEST:,} values at most, not {line_size:,}; give a group_size")
        k = checks.cluster_count(k, line_size)
        weights = _checked_weights(sample_weight, W, values.shape, n)

        solution = _solve_rows(values.reshape(-1, n), weights, k, line_size, tol, run)
        loss, lower_bound = solution.loss.flatten(), solution.lower_bound.flatten()
        gaps = np.empty_like(loss)
        settle(loss, lower_bound, gaps, "exact search")
        gap = float(gaps.max(initial=0, where=loss > 0))

        lines = rows if group_size is None else (*rows, -1)
        result = Quantized(
            status=run.status(gap, tol, otherwise=Status.STALLED),
            codebooks=solution.codebooks.reshape(*lines, k),
            codes=solution.codes.reshape(values.shape),
            loss=loss.reshape(lines),
            lower_bound=lower_bound.reshape(lines),
            gap=gap,
            group_size=group_size,
            tol=tol,
        )
        return run.finish(result)


def _checked_weights(sample_weight: Any, W: Any, shape: tuple[int, ...], n: int) -> np.ndarray | None:
    """One row of n weights for each row of W. Their values are checked a piece at a time."""
    if sample_weight is None:
        return None
    if getattr(sample_weight, "ndim", None) == len(shape):  # a Series against a DataFrame runs along its columns
        checks.same_index(W, "W", sample_weight=sample_weight)
    weights = checks.real_array(aligned(sample_weight, names_of(W), "sample_weight"), "sample_weight")
    try:
        return np.broadcast_to(weights, shape).reshape(-1, n)
    except ValueError:
        raise ValueError(f"sample_weight of shape {weights.shape} does not broadcast to that of W, {shape}") from None


def _row_chunks(count: int, n: int) -> list[slice]:
    return chunks(count, max(_CHUNK_ENTRIES // n, 1))


def _solve_rows(
    rows: np.ndarray, weights: np.ndarray | None, k: int, line_size: int, tol: float, run: Run
) -> _Solution:
    count, n = rows.shape
    whole = _Solution.empty(rows, (count, math.ceil(n / line_size)), k)
    parts = _row_chunks(count, n)
    solve = functools.partial(_solve_piece, k, line_size, tol)
    for wave in chunks(len(parts), _PIECES_PER_THREAD * run.threads):
        pieces = [_Piece(rows[part], None if weights is None else weights[part], part.start) for part in parts[wave]]
        for part, found in zip(parts[wave], run.spread(solve, pieces), strict=True):
            whole.codebooks[part] = found.codebooks
            whole.codes[part] = found.codes
            whole.errors[part] = found.errors
        run.report(done=wave.stop, total=len(parts))
    return whole


def _solve_piece(k: int, line_size: int, tol: float, piece: _Piece, run: Run) -> _Solution:
    values, weights = _checked_piece(piece)
    count, n = values.shape
    solution = _solve_groups(values, weights, slice(n - n % line_size), line_size, k, tol, run)
    if short := n % line_size:
        last = _solve_groups(values, weights, slice(n - short, n), short, k, tol, run)
        solution = _Solution(*(np.concatenate(pair, axis=1) for pair in zip(solution, last, strict=True)))

    # Only a row with next to no loss can be too narrow, so this check costs least after the search.
    if solution.loss.min() < LEAST_SPREAD**2 and has_tiny_values(values):
        for i in range(count):
            check_spread(values[i, :, None], _line_weights(weights, i), f"row {piece.first_row + i} of W")
    return solution


def _checked_piece(piece: _Piece) -> tuple[np.ndarray, Floats | None]:
    values = widened(piece.values)
    checks.finite(values, "W", first_row=piece.first_row)
    if piece.weights is None:
        return values, None
    weights = np.require(piece.weights, np.float64, "A")
    if not 0 <= weights.min() <= weights.max() <= checks.LARGEST:
        checks.finite(weights, "sample_weight", first_row=piece.first_row)
        raise ValueError(f"sample_weight is negative in row {piece.first_row + (weights < 0).any(axis=1).argmax()}")
    return values, weights


def _line_weights(weights: Floats | None, line: int) -> Floats | None:
    return weights[line].copy() if weights is not None and weights[line].any() else None


def _solve_groups(
    values: np.ndarray, weights: Floats | None, columns: slice, line_size: int, k: int, tol: float, run: Run
) -> _Solution:
    """Cut these columns into lines of one size, and give the results back by row."""
    lines = np.ascontiguousarray(values[:, columns].reshape(-1, line_size))
    line_weights = None if weights is None else weights[:, columns].reshape(-1, line_size)
    found = _evenly_spaced(lines, line_weights, k) if run.stopped else _solve_lines(lines, line_weights, k, tol, run)
    count = len(values)
    return _Solution(
        found.codebooks.reshape(count, -1, k), found.codes.reshape(count, -1), found.errors.reshape(count, -1, 2)
    )


def _solve_lines(values: np.ndarray, weights: Floats | None, k: int, tol: float, run: Run) -> _Solution:
    if values.shape[1] <= _LONG:
        return _solve_whole(values, weights, k, tol, run)
    found = [_solve_long(line, _line_weights(weights, i), k, tol, run) for i, line in enumerate(values)]
    return _Solution(*map(np.concatenate, zip(*found, strict=True)))


def _solve_long(line: np.ndarray, weights: Floats | None, k: int, tol: float, run: Run) -> _Solution:
    """One line, by way of its runs if they prove enough."""

    def solved(values: np.ndarray, masses: Floats | None) -> _Solution:
        return _solve_whole(
            np.ascontiguousarray(values[None]), None if masses is None else masses[None], k, tol / 4, run
        )

    every = len(line) // max(_CHUNK_ENTRIES, 64 * k) + 1
    guess = solved(line[::every], None if weights is None else weights[::every]).loss[0]
    if runs := runs_of(line, weights, tol / 2 * guess):
        of_means = solved(runs.means, runs.masses)
        solution = _coded(line, weights, of_means.codebooks[0])
        solution.lower_bound[0] = runs.lower_bound(of_means.lower_bound[0])
        if run.stopped or solution.lower_bound[0] >= (1 - tol) * solution.loss[0]:
            return solution
    return _solve_whole(line[None], None if weights is None else weights[None], k, tol, run)


def _coded(line: np.ndarray, weights: Floats | None, codebook: Floats) -> _Solution:
    """Give each value its nearest entry, and measure the loss."""
    solution = _Solution.empty(line[None], (1,), len(codebook))
    solution.codebooks[0] = codebook
    shares = None if weights is None else weights / weights.max()
    boundaries, losses = (codebook[:-1] + codebook[1:]) / 2, []
    for part, piece in pieces(line):
        solution.codes[0, part] = codes = boundaries.searchsorted(piece)
        squares = (piece - codebook[codes]) ** 2
        losses.append((squares if shares is None else squares * shares[part]).sum())
    solution.loss[0] = math.fsum(losses) / (len(line) if shares is None else shares.sum())
    return solution


def _solve_whole(values: np.ndarray, weights: Floats | None, k: int, tol: float, run: Run) -> _Solution:
    if values.dtype == np.float32:
        order = _codebooks.keys_of(values)
        order.sort(axis=1)
    else:
        order = values.argsort(axis=1).view(np.uint64)
    solution = _Solution.empty(values, (len(values),), k)
    _codebooks.solve(values, order, weights, inner_tolerance(tol), run.stop, *solution)
    codebooks, codes, loss, lower_bound = solution.codebooks, solution.codes, solution.loss, solution.lower_bound
    lower_bound *= weights_rounding(values.shape[1])

    # A far value can swamp the others' digits, which the general solver recovers.
    unproven = [] if run.stopped else np.flatnonzero(lower_bound < (1 - tol) * loss).tolist()
    for i in unproven:
        fit = solve_kmeans(values[i, :, None], _line_weights(weights, i), k, tol=tol, prove=True, rng=0, run=run).fit
        assert fit.centers is not None
        codebooks[i] = np.sort(fit.centers[:, 0])
        codes[i] = codebooks[i].searchsorted(fit.centers[:, 0])[fit.labels]
        solution.errors[i] = fit.loss, fit.lower_bound
    np.maximum(lower_bound, 0, out=lower_bound)
    _measure_rounding(values, weights, solution)
    return solution


def weights_rounding(n: int) -> float:
    """The factor that lowers the engine's bound for n values."""
    return 1 - 2 * (n + 4) * EPS


def rounding_shows(largest_entry: Any, loss: Any) -> Any:
    """Whether storing the means as floats could add to the loss."""
    return (EPS * largest_entry) ** 2 > _UNSEEN * loss


def _measure_rounding(values: np.ndarray, weights: Floats | None, solution: _Solution) -> None:
    """The losses so far are about exact means. Storing a mean adds the square of its rounding, at most an ulp.

    Where that shows, measure the stored codebook. The bound stays, so the gap widens by what was lost.
    """
    largest_entry = np.maximum(-solution.codebooks[:, 0], solution.codebooks[:, -1])
    shows = rounding_shows(largest_entry, solution.loss)
    lines = np.flatnonzero(shows & (solution.loss > 0))  # with no loss, the entries are the values themselves
    if not len(lines):
        return
    values, codebooks = values[lines], solution.codebooks[lines]
    # Rounding can bring the next entry, on either side, nearer to a value than its own.
    choices = np.clip(solution.codes[lines] + np.array([0, -1, 1])[:, None, None], 0, codebooks.shape[1] - 1)
    squares = (values - np.take_along_axis(codebooks[None], choices, axis=2)) ** 2
    solution.codes[lines] = squares.argmin(axis=0).choose(choices)
    solution.loss[lines] = _weighted_means(squares.min(axis=0), None if weights is None else weights[lines])


def _evenly_spaced(values: np.ndarray, weights: Floats | None, k: int) -> _Solution:
    """The middles of k equal bins, with a bound of zero."""
    solution = _Solution.empty(values, (len(values),), k)
    low = values.min(axis=1, keepdims=True).astype(np.float64)
    width = values.max(axis=1, keepdims=True) - low
    solution.codebooks[:] = low + width * ((np.arange(k) + 0.5) / k)
    solution.codes[:] = np.minimum((values - low) / np.where(width > 0, width, math.inf) * k, k - 1)
    restored = np.take_along_axis(solution.codebooks, solution.codes, axis=1)
    solution.loss[:] = _weighted_means((values - restored) ** 2, weights)
    return solution


def _weighted_means(squares: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return squares.mean(axis=1)
    # In units of each line's heaviest weight, the products neither overflow nor all underflow.
    heaviest = weights.max(axis=1, keepdims=True)
    relative = np.divide(weights, heaviest, out=np.ones(weights.shape), where=heaviest > 0)
    return np.average(squares, axis=1, weights=relative)
