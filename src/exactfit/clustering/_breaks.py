"""`natural_breaks`: Jenks's classes, which are the optimal k-means clusters of one column."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.results import Result, Status, public
from .._core.rounding import inner_tolerance, relative_gap
from .._core.types import Floats, Indices
from .._core.underflow import LEAST_SPREAD, check_spread
from . import _classes
from ._quantize import quantize, rounding_shows, weights_rounding

_TOL = 1e-6
_SLACK = inner_tolerance(_TOL)
_SHORT = 1 << 17  # values, which take some milliseconds; Ctrl-C can stop a longer column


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
        column = _column(values)
        checks.finite(column, "values")
        return self.breaks[1:-1].searchsorted(column)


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
    k = checks.cluster_count(k, len(column))
    found = _at_once(column, weights, k) or _with_care(column, weights, k)
    breaks, between = _classes.summary(column, weights, found.labels, found.centers)
    explained = between / (between + found.loss) if found.loss else 1.0
    return NaturalBreaks(
        found.status, breaks, found.labels, found.centers, found.loss, found.lower_bound, found.gap, _TOL, explained
    )


class _Found(NamedTuple):
    status: Status
    centers: Floats
    labels: Indices
    loss: float
    lower_bound: float
    gap: float


def _at_once(column: Floats, weights: Floats | None, k: int) -> _Found | None:
    """None unless the column is short, and the engine alone proves its classes, with digits to spare."""
    found = len(column) <= _SHORT and _classes.classes_of(column, weights, k, _SLACK, checks.LARGEST)
    if not found:
        return None
    centers, labels, loss, bound = found
    bound *= weights_rounding(len(column))
    if loss < LEAST_SPREAD**2 or rounding_shows(max(-centers.item(0), centers.item(-1)), loss):
        return None
    if bound > loss:  # that is for the ledger to judge
        return None
    gap = relative_gap(loss, bound)
    return _Found(Status.OPTIMAL, centers, labels, loss, bound, gap) if gap <= _TOL else None


def _with_care(column: Floats, weights: Floats | None, k: int) -> _Found:
    checks.finite(column, "values")
    check_spread(column[:, None], weights, "values")
    found = quantize(column, k, sample_weight=weights, tol=_TOL, progress=False)
    if (distinct := len(np.unique(found.codebooks))) < k:
        counted = "" if weights is None or weights.all() else " of positive weight"
        raise ValueError(f"k is {k:,}, but there are only {distinct:,} distinct values{counted}")
    labels = found.codes.astype(np.intp)
    return _Found(found.status, found.codebooks, labels, float(found.loss), float(found.lower_bound), found.gap)


def _column(values: Any) -> Floats:
    array = checks.real_array(values, "values")
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"values must be one column of numbers, but has shape {array.shape}")
    column = array.astype(np.float64, copy=not array.flags.aligned).reshape(-1)
    if not len(column):
        raise ValueError("values is empty")
    return column
