"""`verify`: the checker, for the library's kinds of input."""

import math
import os
from dataclasses import dataclass
from typing import Any

from .._core import checks
from .._core.results import Result, public
from .._core.types import Floats, Matrix
from . import checker

_MAX_FILLED_ENTRIES = 1 << 26  # of sparse rows that are made dense: 512 MB


@public()
@dataclass(frozen=True, repr=False, eq=False)
class Verification(Result):
    """What a proof file shows about some data. The numbers are recomputed, and none is taken from the file.

    Attributes
    ----------
    k : int
        The number of centres that the bound is for.
    loss : float
        The weighted mean squared distance under the file's clustering, rounded up.
    lower_bound : float
        No k centres have a lower loss. It is rounded down.
    gap : float
        ``1 - lower_bound / loss``, or 0 for a loss of zero.
    method : str
        The checker's rule that the file uses.
    same_data : bool
        Whether the file says that it was written for these rows and weights. The numbers hold either way; if it is
        false, that may explain a wide gap.
    min_size, max_size : float or None
        The limits on the clusters' sizes that the file states, if any. Its clustering meets them, and the bound is only
        for the clusterings that do.
    """

    k: int
    loss: float
    lower_bound: float
    gap: float
    method: str
    same_data: bool
    min_size: float | None = None
    max_size: float | None = None


def verify(X: Matrix, proof: str | os.PathLike[str], *, sample_weight: Any = None) -> Verification:
    """Recompute the loss and the lower bound from the data and a proof file, without the solver.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, m)
        The rows that the proof was written for, in the same order.
    proof : path
        A file written by ``kmeans(..., proof=)`` or ``certify(..., proof=)``. It need not be trusted.
    sample_weight : array-like of shape (n,), optional
        The weights that it was written for.

    Returns
    -------
    Verification

    Raises
    ------
    ValueError
        If the file is damaged or does not fit the data, or its clustering breaks its limits. One that passes for a
        proof gives a true bound, if a weak one.
    """
    checks.same_index(X, sample_weight=sample_weight)
    rows = dense_rows(checks.points(X))
    return Verification(*checker.check(rows, proof_path(proof), checks.weights(sample_weight, len(rows))))


def proof_path(proof: Any) -> str:
    if not isinstance(proof, str | os.PathLike):
        raise ValueError(f"proof must be the path of a file, not {type(proof).__name__}")
    return os.fsdecode(proof)


def dense_rows(X: Any) -> Floats:
    """Checked rows as the checker takes them."""
    if checks.is_sparse(X):
        if math.prod(X.shape) > _MAX_FILLED_ENTRIES:
            raise ValueError(
                f"proof files need dense rows, and this sparse X would have {math.prod(X.shape):,} "
                "entries; pass X.toarray() if that fits in memory"
            )
        X = X.toarray()
    return checker.as_floats(X, "X")
