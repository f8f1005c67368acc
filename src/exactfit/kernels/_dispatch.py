"""Check a kernel's input, cut its rows into chunks, and send those to the dense or sparse loops on threads."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import checks
from .._core.names import aligned, names_of
from .._core.narrow import float_type, widened
from .._core.parallel import chunks
from .._core.run import Run
from .._core.types import Matrix
from ._nearest import KIND_SEGMENT, DenseTargets, SparseSearch, cycles, outputs, sparse_cycles
from ._sparse_curve import LEAST_WIDTH, SparseCurve

MAX_SIDE = 2**31 - 1  # the tiles number their targets in 32 bits
_CHUNK_ENTRIES = 1 << 17  # of a chunk that has to be converted, so that its copy stays in the cache
_CHUNKS = 128  # enough to balance the threads
_LEAST_CYCLES, _MOST_CYCLES = 6e5, 2e7  # in a chunk: long enough to hide its turn with the GIL, and short for Ctrl-C
_PANEL = 48  # rows; a multiple of every instruction set's panel

Outputs = tuple[Any, Any]
# What searches some rows and tells whether they were finite, and the chunks.
Chunked = tuple[Callable[[slice], bool], list[slice]]


def as_targets(targets: Matrix, name: str, X: Any = None) -> np.ndarray:
    """A dense, native, C-contiguous float array. Its values are checked by the pass that reads them."""
    targets = aligned(targets, names_of(X), name)
    table = checks.table(targets, name)
    if max(table.shape) > MAX_SIDE:
        raise ValueError(f"{name} has shape {table.shape}, past the limit of {MAX_SIDE:,} rows or columns")
    return widened(table.toarray() if checks.is_sparse(table) else table)


def search(
    kind: int,
    X: Matrix,
    targets: np.ndarray,
    name: str,
    n_jobs: int | None,
    ranks: int | None = None,
    first_row: int = 0,
    source: str = "X",
    jumps: np.ndarray | None = None,
) -> Outputs:
    """Each row's best target or, along a second axis, its best `ranks`.

    An error calls the targets `name` and the rows `source`, and numbers those from `first_row`. A polyline skips
    the segments that end where `jumps` is true, and its positions then count vertices.
    """
    if checks.is_dask(X) and jumps is None:
        return _search_lazily(kind, X, targets, name, n_jobs, ranks)
    X = checks.table(X, empty=True, narrow=True)
    _check_columns(X, targets, name)
    n = X.shape[0]
    where, value = outputs(kind, n * (ranks or 1))
    if n == 0:
        checks.finite(targets, name)
    if ranks is not None:
        where, value = where.reshape(n, ranks), value.reshape(n, ranks)
    if ranks is None or ranks == 1:
        search_rows, pieces = _chunker(kind, X, jumps)(kind, X, targets, where.reshape(n), value.reshape(n))
    else:
        search_rows, pieces = _chunked_dense(kind, X, targets, where, value, ranks)

    def task(rows: slice) -> None:
        if not search_rows(rows):
            checks.finite(targets, name)
            chunk = X[rows] if checks.is_sparse(X) else widened(X[rows])
            checks.refuse_values(chunk, source, first_row=first_row + rows.start)

    if len(pieces) == 1:
        checks.jobs(n_jobs)
        task(pieces[0])
    else:
        with Run(n_jobs=n_jobs) as run:
            run.map(task, itertools.takewhile(lambda _: not run.stopped, pieces))
    return where, value


def _chunker(kind: int, X: Any, jumps: np.ndarray | None) -> Callable[..., Chunked]:
    if kind != KIND_SEGMENT:
        return _chunked_sparse if checks.is_sparse(X) else _chunked_dense
    is_wide_and_sparse = checks.is_sparse(X) and X.shape[1] >= LEAST_WIDTH
    return functools.partial(_chunked_sparse_curve if is_wide_and_sparse else _chunked_dense, jumps=jumps)


def _check_columns(X: Any, targets: np.ndarray, name: str) -> None:
    if X.shape[1] != targets.shape[1]:
        raise ValueError(f"X has {X.shape[1]} columns but {name} has {targets.shape[1]}")


def _chunk_rows(n: int, cost: float) -> int:
    """The rows in a chunk, if all n take `cost` cycles."""
    chunk_cost = min(max(cost / _CHUNKS, _LEAST_CYCLES), _MOST_CYCLES)
    return int(n * chunk_cost / (cost + 1))


def _chunked_dense(
    kind: int,
    X: Any,
    targets: np.ndarray,
    where: np.ndarray,
    value: np.ndarray,
    ranks: int = 1,
    jumps: np.ndarray | None = None,
) -> Chunked:
    n, m = X.shape
    dtype = float_type(X.dtype)
    sparse = checks.is_sparse(X)
    packed = DenseTargets(kind, targets, n, dtype is np.float32, ranks)
    if jumps is not None:
        packed.jump(jumps)
    size = _PANEL * (1 + _chunk_rows(n, cycles(n, m, len(targets), ranks)) // _PANEL)
    convert = sparse or X.dtype != dtype or not X.flags.aligned
    if convert:
        panel = min(_PANEL, 16 * _CHUNK_ENTRIES // m)  # wide rows get a larger copy, so as to fill a panel
        size = min(size, max(_CHUNK_ENTRIES // m, panel, 1))

    def search_rows(rows: slice) -> bool:
        chunk = X[rows].toarray() if sparse else X[rows]
        return packed.search(widened(chunk) if convert else chunk, where[rows], value[rows])

    return search_rows, chunks(n, size)


def _chunked_sparse(kind: int, X: Any, targets: np.ndarray, index: np.ndarray, value: np.ndarray) -> Chunked:
    index_type = np.promote_types(X.indices.dtype, X.indptr.dtype)
    packed = SparseSearch(
        kind,
        np.ascontiguousarray(X.data, float_type(X.dtype)),
        np.ascontiguousarray(X.indices, index_type),
        np.ascontiguousarray(X.indptr, index_type),
        targets,
    )
    n = len(index)
    size = 1 + _chunk_rows(n, sparse_cycles(n, len(X.data), len(targets)))
    return lambda rows: packed.search(rows.start, rows.stop, index, value), chunks(n, size)


def _chunked_sparse_curve(
    kind: int, X: Any, targets: np.ndarray, position: np.ndarray, value: np.ndarray, jumps: np.ndarray | None
) -> Chunked:
    curve = SparseCurve.of(X, targets, jumps)

    def search_rows(rows: slice) -> bool:
        if not len(again := curve.search(rows, position, value)):
            return True
        exact = outputs(kind, len(again))
        search_dense, pieces = _chunked_dense(kind, X[again], targets, *exact, jumps=jumps)
        finite = all(map(search_dense, pieces))
        position[again], value[again] = exact
        return finite

    return search_rows, chunks(len(value), max(_CHUNK_ENTRIES // len(targets), 64))


def _search_lazily(kind: int, X: Any, targets: np.ndarray, name: str, n_jobs: int | None, ranks: int | None) -> Outputs:
    """Two lazy Dask arrays. Dask's scheduler supplies the parallelism, unless `n_jobs` asks for more."""
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, one row a point, but has shape {X.shape}")
    _check_columns(X, targets, name)
    checks.finite(targets, name)
    X = X.rechunk({1: -1})
    arguments = kind, targets, name, checks.jobs(n_jobs) or 1, ranks
    both = X.map_blocks(_search_block, *arguments, chunks=(X.chunks[0], (2 * (ranks or 1),)), meta=np.empty((0, 2)))
    where, value = (both[:, 0], both[:, 1]) if ranks is None else (both[:, :ranks], both[:, ranks:])
    return where.astype(np.float64 if kind == KIND_SEGMENT else np.intp), value


def _search_block(
    block: Any, kind: int, targets: np.ndarray, name: str, n_jobs: int, ranks: int | None, block_info: Any = None
) -> Any:
    """Where Dask does not know the sizes of the earlier chunks, an error names the chunk and the row within it."""
    first_row = block_info[0]["array-location"][0][0]
    chunk = block_info[0]["chunk-location"][0]
    place = (0, f"chunk {chunk} of X") if np.isnan(first_row) else (int(first_row), "X")
    return np.column_stack(search(kind, block, targets, name, n_jobs, ranks, *place))
