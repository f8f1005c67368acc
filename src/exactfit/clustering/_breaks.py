"""`natural_breaks`: Jenks's classes, which are the optimal k-means clusters of one column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._core.results import Result, Status, public
from .._core.types import Floats, Indices
from .._core.underflow import check_spread
from ._quantize import quantize


@public()
@dataclass(frozen=True, repr=False, eq=False)
class NaturalBreaks(Result):
    """Classes of values, from the lowest to the highest.

    Attributes
    ----------
    status : Status
        ``"optimal"`` if it is proven that no other classes have a lower loss, to within `tol`.
    breaks : ndarray of shape (k + 1,)
        The least value, and then each class's greatest, as in jenkspy. A value on a break belongs to the class below.
    labels : ndarray of shape (n,)
        Each value's class.
    centers : ndarray of shape (k,)
        Each class's weighted mean.
    loss : float
        The weighted mean squared distance from a value to its class's mean.
    lower_bound, gap, tol : float
        As in `KMeansResult`.
    explained : float
        The share of the variance that lies between the classes: Jenks's goodness of variance fit.
    """

    status: Status
    breaks: Floats
    labels: Indices
    centers: Floats
    loss: float
    lower_bound: float
    gap: float
    tol: float
    explained: float

    def predict(self, values: Any) -> Indices:
        """Each value's class. Those beyond the ends join the first or the last."""
        return self.breaks[1:-1].searchsorted(_column(values))


def natural_breaks(values: Any, k: int, *, sample_weight: Any = None) -> NaturalBreaks:
    """Cut values into the k classes that leave the least variance within them, as for a map's legend.

    Parameters
    ----------
    values : array-like of shape (n,) or (n, 1)
        In any order. Drop missing ones first.
    k : int
        The number of classes: at most that of the distinct values.
    sample_weight : array-like of shape (n,), optional
        Such as each region's population. A value of weight zero gets a class, but moves no mean.

    Returns
    -------
    NaturalBreaks

    Examples
    --------
    >>> import exactfit as ef
    >>> classes = ef.natural_breaks([9, 0, 2, 11, 30], 3)
    >>> classes.breaks.tolist(), classes.labels.tolist()
    ([0.0, 2.0, 11.0, 30.0], [1, 0, 0, 1, 2])
    """
    checks.same_index(values, "values", sample_weight=sample_weight)
    column = _column(values)
    weights = checks.weights(sample_weight, len(column))
    check_spread(column[:, None], weights, "values")
    k = checks.cluster_count(k, len(column))
    found = quantize(column, k, sample_weight=weights, progress=False)
    centers, labels = found.codebooks, found.codes.astype(np.intp)
    if (distinct := len(np.unique(centers))) < k:
        counted = "" if weights is None or weights.all() else " of positive weight"
        raise ValueError(f"k is {k:,}, but there are only {distinct:,} distinct values{counted}")
    breaks = np.full(k + 1, column.min())
    np.maximum.at(breaks[1:], labels, column)

    masses = np.bincount(labels, None if weights is None else weights / weights.max(), k)
    between = float(np.average((centers - np.average(centers, weights=masses)) ** 2, weights=masses))
    loss = float(found.loss)
    explained = between / (between + loss) if loss else 1.0
    return NaturalBreaks(
        found.status, breaks, labels, centers, loss, float(found.lower_bound), found.gap, found.tol, explained
    )


def _column(values: Any) -> Floats:
    array = checks.real_array(values, "values")
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"values must be one column of numbers, but has shape {array.shape}")
    column = array.astype(np.float64, copy=False).reshape(-1)
    if not len(column):
        raise ValueError("values is empty")
    checks.finite(column, "values")
    return column
