"""Turn rows of any kind into a cloud: distinct, dense, of moderate size and width, and without its floor of noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..._core import checks
from ..._core.rounding import EPS
from ..._core.types import Floats, Indices

_FAR = 100.0  # times the median distance from the centre: past any heavy tail, and still safe to square and subtract
_AXIS_ROWS = 4096  # enough to find the axes of the widest cloud
_LEAST_FLOOR_AXES = 3  # fewer equal variances are too often a coincidence
_FLOOR_HEIGHT = 1 / 6  # of the greatest variance: anything higher is taken for dimensions


@dataclass(frozen=True)
class Frame:
    """The affine map from the user's rows to a cloud's coordinates."""

    columns: Indices
    origin: Floats
    sketch: Any
    unit: float
    axes: Floats


@dataclass(frozen=True)
class Cloud:
    points: Floats  # on their principal axes, in a random order
    unit: float  # the length, in the user's units, of 1
    noise: float  # the variance of the floor along one axis
    most: int  # the greatest dimension that the rows can have


def cloud_of(rows: Any, width: int, rng: np.random.Generator) -> Cloud:
    if checks.is_sparse(rows):
        rows = rows[:, np.unique(rows.indices)]
    m = rows.shape[1]
    if m > width:
        sketch = sparse.csr_array((rng.choice([-1.0, 1.0], m), (np.arange(m), rng.permutation(m) % width)))
        rows = rows @ sketch
    rows = rows.toarray() if checks.is_sparse(rows) else rows
    rows = rows - np.median(rows[:256], axis=0)
    sizes = np.abs(rows).max(axis=1)
    unit = float(np.median(sizes[sizes > 0]))
    rows = rows[sizes <= _FAR * unit] / unit
    rows -= rows.mean(axis=0)
    head = rows[:_AXIS_ROWS]
    variances, axes = np.linalg.eigh(head.T @ head / len(head))
    variances, axes = variances[::-1], axes[:, ::-1]
    rank = int((variances > 100 * EPS * variances[0]).sum())
    columns = rank if rank < len(head) - 1 else len(variances)
    tails = np.arange(columns, 0, -1)
    means = variances[:columns][::-1].cumsum()[::-1] / tails
    edges = means * (1 + np.sqrt(tails / len(head)) + 2 / math.sqrt(len(head))) ** 2
    first = int((variances[:columns] <= edges).argmax())
    if rank - first >= _LEAST_FLOOR_AXES and variances[first] < _FLOOR_HEIGHT * variances[0]:
        return Cloud(rows @ axes[:, :first], unit, means[first], first)
    return Cloud(rows @ axes[:, :rank], unit, 0.0, columns)
