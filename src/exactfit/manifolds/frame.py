"""Where a few coordinates lie in the space of the rows."""

from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.axes import on_axes
from .._core.moments import squared_norms
from .._core.types import Floats
from ..kernels import nearest_center


class Frame(NamedTuple):
    """The point with the coordinates y is ``origin + scale * y @ axes``. The axes are orthonormal rows."""

    origin: Floats
    axes: Floats
    scale: float = 1.0

    def place(self, local: Floats) -> Floats:
        return self.origin + self.scale * local @ self.axes

    def split(self, rows: Any) -> tuple[Floats, Floats]:
        """The coordinates of dense or CSR rows, and their squared distances, in their own units, from the span."""
        if checks.is_sparse(rows):
            along = on_axes(rows, self.origin, self.axes)
            from_origin = nearest_center(rows, self.origin[None], n_jobs=1)[1]
            off_axes = np.maximum(from_origin - squared_norms(along), 0)
        else:
            residuals = np.subtract(rows, self.origin, order="C")
            along = residuals @ self.axes.T
            residuals -= along @ self.axes
            off_axes = squared_norms(residuals)
        return np.ascontiguousarray(along / self.scale), off_axes
