"""Leading principal axes of weighted rows, dense or CSR."""

from typing import Any

import numpy as np

from .types import Floats

_ITERATIONS = 3


def principal_axes(points: Any, weights: Floats, most: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The mean, and up to `most` orthonormal rows in order of falling variance. The caller holds BLAS.

    For many columns they come from randomised subspace iteration. Sparse rows are centred only implicitly.
    """
    (n, m), shares = points.shape, weights / weights.sum()
    dense = isinstance(points, np.ndarray)
    mean = points[0] + shares @ (points - points[0]) if dense else shares @ points
    rows, offset = (points - mean, np.zeros(m)) if dense else (points, mean)
    unit = float(abs(rows).max()) or 1.0
    rows, offset = rows / unit, offset / unit
    basis = np.eye(m) if m <= 4 * most else rng.standard_normal((m, min(most + 8, n)))
    for _ in range(0 if m <= 4 * most else _ITERATIONS):
        basis = np.linalg.qr(rows.T @ (shares[:, None] * (rows @ basis - offset @ basis)))[0]
    scaled = np.sqrt(shares)[:, None] * (rows @ basis - offset @ basis)
    return mean, np.ascontiguousarray((basis @ np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :most]).T)


def on_axes(points: Any, origin: Floats, axes: Floats) -> Floats:
    """The coordinates of dense or CSR rows."""
    return (points - origin) @ axes.T if isinstance(points, np.ndarray) else points @ axes.T - axes @ origin
