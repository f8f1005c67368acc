"""The checks with which every fit of one table begins."""

from typing import Any, NamedTuple

from . import checks
from .names import Names, names_of
from .narrow import is_narrow
from .types import Floats, Kernel, Matrix


class Input(NamedTuple):
    X: Any  # as `checks.rows` leaves it
    weights: Floats | None
    kernel: Kernel
    names: Names | None  # of the columns


def checked_input(
    X: Matrix,
    sample_weight: Any,
    kernel: Kernel = None,
    *,
    kernel_limit: int = checks.MAX_GRAM_ROWS,
    narrow: bool = False,
) -> Input:
    """The rows, their weights and their kernel. The columns of a Gram matrix are rows, so their names are not kept.

    With `narrow`, rows of one or two bytes a value and no kernel are left as they are.
    """
    checks.same_index(X, sample_weight=sample_weight)
    kernel = checks.kernel(kernel)
    names = None if kernel == "precomputed" else names_of(X)
    narrow = narrow and kernel is None
    table = checks.table(X, narrow=narrow)
    weights = checks.weights(sample_weight, table.shape[0])
    if narrow and is_narrow(table):
        checks.finite(table)
        return Input(table, weights, kernel, names)
    rows = checks.rows(table, kernel, kernel_limit=kernel_limit, weights=weights)
    return Input(rows, weights, kernel, names)
