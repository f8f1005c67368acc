"""Checks on input. Each returns a clean value or raises an error that names the cause; none modifies its argument."""

import math
import numbers
import sys
from typing import Any, NoReturn

import numpy as np

from .narrow import BFLOAT16, is_narrow, pieces, untensored, widened
from .types import Floats, Kernel, Matrix
from .underflow import check_spread

LARGEST = 1e140  # sums of squares of anything smaller stay finite
MAX_GRAM_ROWS = 10_000  # a Gram matrix takes 8 n^2 bytes, and factoring it takes n^3 / 3 operations
_MAX_SPARE_CLUSTERS = 1_000_000  # a result holds k centres, so a mistyped k must not fill the memory


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array. Others, such as xarray's, have some of the same methods."""
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and isinstance(X, dask_array.Array)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def count(value: Any, name: str, *, low: int = 1) -> int:
    """A whole number of at least `low`."""
    if type(value) is not int and not (_is_number(value) and float(value).is_integer()):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    if value < low:
        raise ValueError(f"{name} must be at least {low}, not {value}")
    return int(value)


def number(
    value: Any, name: str, *, low: float = -math.inf, high: float = math.inf, strict: bool = False, finite: bool = True
) -> float:
    """A real number in [low, high], or in (low, high) if `strict`."""
    if type(value) is not float and not _is_number(value):
        raise ValueError(f"{name} must be a number, not {value!r}")
    result = float(value)
    if math.isnan(result) or (finite and math.isinf(result)):
        raise ValueError(f"{name} must be finite, not {result}")
    if result < low or (strict and result == low):
        raise ValueError(f"{name} must be {'above' if strict else 'at least'} {low:g}, not {value}")
    if result > high or (strict and result == high < math.inf):
        raise ValueError(f"{name} must be {'below' if strict else 'at most'} {high:g}, not {value}")
    return result


def probability(value: Any, name: str = "delta") -> float:
    return number(value, name, low=0, high=1, strict=True)


def tolerance(tol: Any) -> float:
    return number(tol, "tol", low=0, high=1)


def seed(rng: Any) -> int:
    """One seed for every sample of a batch, so that a sample's result does not depend on its place."""
    return count(rng, "rng", low=0) if type(rng) is int else int(np.random.default_rng(rng).integers(2**63))


def jobs(n_jobs: Any) -> int | None:
    """A thread count. As in joblib, -1 means every core and -2 all but one."""
    if n_jobs is None:
        return None
    if n_jobs == 0:
        raise ValueError("n_jobs must be a positive number of threads, or -1 or None for every core, not 0")
    return count(n_jobs, "n_jobs", low=-sys.maxsize)


def kernel(value: Any) -> Kernel:
    if value is None or callable(value) or (isinstance(value, str) and value == "precomputed"):
        return value
    raise ValueError(f'kernel must be None, "precomputed" or a callable kernel(A, B), not {value!r}')


def unmasked(values: Any, name: str) -> Any:
    """Refuse masked entries, whose masks `numpy.asarray` would drop. A Dask array is computed to find them."""
    values = values.compute() if is_dask(values) else values
    if _is_masked(values):
        raise ValueError(f"{name} has masked entries; fill or drop them first")
    return values


def _is_masked(values: Any) -> bool:
    if type(values) is np.ndarray or "numpy.ma" not in sys.modules:
        return False
    if not isinstance(values, list | tuple):
        return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))
    kinds = set(map(type, values))  # far quicker than asking each entry of a long list
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds) and any(map(_is_masked, values))


def real_array(values: Any, name: str, *, narrow: bool = False) -> np.ndarray:
    """A dense array of real numbers, of any shape and layout. A numeric array or CPU tensor is not copied.

    A type that is not NumPy's own, such as bfloat16, is widened, unless the caller reads `narrow` arrays itself.
    """
    if type(values) is not np.ndarray:
        values = unmasked(values, name)
        if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
            values = np.from_dlpack(values)
    try:
        array = np.asarray(untensored(values))
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if issubclass(array.dtype.type, np.floating | np.integer | np.bool_) and array.dtype.kind != "m":
        return array
    if array.dtype != BFLOAT16 and not np.can_cast(array.dtype, np.float32):
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array if narrow else widened(array)


def table(X: Matrix, name: str = "X", *, empty: bool = False, narrow: bool = False) -> Any:
    """A 2-D real array, or a canonical CSR array, whose values are not read, converted or copied if dense."""
    result = _csr(X, name) if is_sparse(X) else real_array(X, name, narrow=narrow)
    if type(X).__name__ == "Series":  # of pandas or polars; unlike a 1-D array, it cannot be one row
        result = result[:, None]
    if result.ndim != 2:
        hint = f"; for one column use {name}.reshape(-1, 1)" if result.ndim == 1 else ""
        raise ValueError(f"{name} must be 2-D, one row a point, but has shape {result.shape}{hint}")
    if result.shape[1] == 0 or (result.shape[0] == 0 and not empty):
        raise ValueError(f"{name} is empty: it has shape {result.shape}")
    return result


def _csr(X: Any, name: str) -> Any:
    from scipy import sparse

    if X.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {X.dtype}")
    if X.ndim != 2:
        return X
    result = X if isinstance(X, sparse.csr_array) else sparse.csr_array(X)
    if not result.has_canonical_format:
        result = result.astype(np.float64)
        result.sum_duplicates()
    return result


def points(X: Matrix, name: str = "X", *, dense: bool = False, kernel: Kernel = None) -> Any:
    """Finite rows as a C-contiguous float64 array, or as a float64 CSR array if X is sparse and `dense` is false.

    With `kernel="precomputed"` they are a kernel's values, which are squares already.
    """
    result = table(X, name)
    if is_sparse(result) and not dense:
        result = result.astype(np.float64, copy=False)
    else:
        result = np.require(result.toarray() if is_sparse(result) else result, np.float64, ["C", "A", "E"])
    finite(result, name, largest=largest(kernel))
    return result


def largest(kernel: Kernel) -> float:
    return LARGEST**2 if kernel == "precomputed" else LARGEST


def rows(
    X: Matrix, kernel: Kernel, *, kernel_limit: int = MAX_GRAM_ROWS, name: str = "X", weights: Floats | None = None
) -> Any:
    """A solver's input: as `points`, but a kernel's limit comes first, and float32 rows keep their type.

    A Gram matrix keeps a narrow floating type, which tells how much to trust it. The rows of positive weight must be
    equal, or far enough apart to square their distances.
    """
    X = table(X, name)
    if kernel is not None:
        gram_rows(X.shape[0], kernel_limit)
    if kernel == "precomputed" and X.dtype.kind == "f" and X.dtype.itemsize < 8:
        finite(X, name)
        return X if is_sparse(X) else np.require(X, X.dtype.newbyteorder("="), ["C", "A", "E"])
    is_float32 = isinstance(X, np.ndarray) and X.dtype == np.float32
    if kernel is None and is_float32:
        finite(X, name)
        return widened(X)
    X = points(X, name, kernel=kernel)
    check_spread(X, weights, name, kernel=kernel)
    return X


def gram_rows(n: int, limit: int = MAX_GRAM_ROWS) -> None:
    if n > limit:
        raise ValueError(
            f"{n:,} rows need a Gram matrix past the limit of {limit:,} rows; "
            "fit a subsample, or map the rows to explicit features first"
        )


def cluster_count(k: Any, n: int) -> int:
    """k may exceed the number of rows, but the result repeats a centre for each cluster to spare."""
    k = count(k, "k")
    if k > max(n, _MAX_SPARE_CLUSTERS):
        raise ValueError(f"k is {k:,} for {n:,} rows; the limit is the number of rows or {_MAX_SPARE_CLUSTERS:,}")
    return k


def finite(X: Any, name: str = "X", *, largest: float = LARGEST, first_row: int = 0) -> None:
    """Refuse NaN, infinity and values whose squares overflow, in an array of any shape or a CSR array."""
    if is_narrow(X):  # NumPy compares such floats slowly, if at all
        for part, piece in pieces(X) if X.dtype.kind not in "iub" else ():
            finite(piece, name, largest=largest, first_row=first_row + part.start)
        return
    values = X.data if is_sparse(X) else X
    if values.size and not (-largest <= float(values.min()) and float(values.max()) <= largest):
        refuse_values(X, name, largest=largest, first_row=first_row)


def refuse_values(X: Any, name: str, *, largest: float = LARGEST, first_row: int = 0) -> NoReturn:
    """Raise for the first bad value of X, whose rows are numbered from `first_row`."""
    values = X.data if is_sparse(X) else X
    is_good = np.abs(values) <= np.float64(largest)
    where = [int(i) for i in np.unravel_index(is_good.argmin(), values.shape)]
    value = float(values[tuple(where)])
    if is_sparse(X):
        where = [int(np.searchsorted(X.indptr, where[0], side="right")) - 1, int(X.indices[where[0]])]
    where[0] += first_row
    axes = ("sample", "row", "column") if len(where) > 2 else ("row", "column")
    place = ", ".join(f"{axis} {i}" for axis, i in zip(axes, where, strict=False))
    if math.isfinite(value):
        raise ValueError(
            f"{name} has the value {value:g} in {place}, which could overflow once squared and summed; "
            f"rescale the data to at most {largest:g}"
        )
    raise ValueError(f"{name} has {'NaN' if math.isnan(value) else 'infinity'} in {place}")


def point(value: Any, m: int, name: str) -> Floats:
    """One finite point with m coordinates."""
    if is_sparse(value):
        value = value.toarray().ravel()
    result = np.atleast_1d(real_array(value, name)).astype(np.float64)
    if result.shape != (m,):
        raise ValueError(f"{name} must be one point with {m} coordinates, but has shape {result.shape}")
    finite(result[None], name)
    return result


def same_index(X: Any, table: str = "X", /, **columns: Any) -> None:
    """Refuse a pandas column whose index is not that of a pandas X, since rows are matched by position.

    Aligning them would be a guess: a Series made from an array has a new index, which says nothing about X's rows.
    """
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(X, indexed := (pandas.DataFrame, pandas.Series)):
        return
    for name, values in columns.items():
        if isinstance(values, indexed) and len(values) == len(X) and not values.index.equals(X.index):
            raise ValueError(
                f"the index of {name} is not that of {table}, or is in another order; pass {name}.loc[{table}.index] "
                f"to match rows by their index, or {name}.to_numpy() to match them by position"
            )


def weights(sample_weight: Any, n: int, name: str = "sample_weight") -> Floats | None:
    """One finite, non-negative float64 weight a row, not all zero. None stays None."""
    if sample_weight is None:
        return None
    result = real_array(sample_weight, name)
    result = np.full(n, result, np.float64) if result.ndim == 0 else np.require(result, np.float64, ["C", "A", "E"])
    if result.shape != (n,):
        raise ValueError(f"{name} must have one entry for each of the {n} rows, but has shape {result.shape}")
    finite(result, name)
    if result.min() < 0:
        raise ValueError(f"{name} is negative in row {np.argmax(result < 0)}")
    if result.max() == 0:
        raise ValueError(f"{name} is all zero; at least one weight must be positive")
    return result
