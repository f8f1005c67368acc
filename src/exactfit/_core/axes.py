"""Leading principal axes of weighted rows, dense or CSR."""

from typing import Any

import numpy as np

from .moments import squared_norms
from .types import Floats

_ITERATIONS = 3  # of subspace iteration: each is two passes over the points, and only rough axes are needed
_FAR = 4.0  # times the distance that holds 95% of the weight: past ordinary tails, so only strays are left out


def principal_axes(
    points: Any, weights: Floats, most: int, rng: np.random.Generator, *, robust: bool = False
) -> tuple[Floats, Floats]:
    """The mean, and up to `most` orthonormal rows in order of falling variance. The caller holds BLAS.

    For many columns they come from randomised subspace iteration. Sparse rows are centred only implicitly. `robust`
    leaves out far outliers.
    """
    if robust:
        kept = np.flatnonzero(inliers(points, weights))
        points, weights = points[kept], weights[kept]
    (n, m), shares = points.shape, weights / weights.sum()
    if isinstance(points, np.ndarray):
        rows, offset = np.subtract(points, points[0], dtype=np.float64), np.zeros(m)
        rows -= (shift := shares @ rows)
        mean = points[0] + shift
    else:
        rows, mean = points.astype(np.float64), (offset := shares @ points)
    rows /= (unit := max(float(rows.max()), -float(rows.min())) or 1.0)
    offset = offset / unit
    basis = np.eye(m) if m <= 4 * most else rng.standard_normal((m, min(most + 8, n)))
    for _ in range(0 if m <= 4 * most else _ITERATIONS):
        basis = np.linalg.qr(rows.T @ (shares[:, None] * (rows @ basis - offset @ basis)))[0]
    scaled = np.sqrt(shares)[:, None] * (rows @ basis - offset @ basis)
    return mean, np.ascontiguousarray((basis @ np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, :most]).T)


def inliers(points: Any, weights: Floats) -> np.ndarray:
    """Which rows are not many times farther out than nearly all the rest."""
    dense, n = isinstance(points, np.ndarray), points.shape[0]
    squares = squared_norms(points - np.median(points[:: n // 200 + 1], axis=0) if dense else points)
    return squares <= _FAR**2 * (np.quantile(squares, 0.95, weights=weights, method="inverted_cdf") or np.inf)


def on_axes(points: Any, origin: Floats, axes: Floats) -> Floats:
    """The coordinates of dense or CSR rows."""
    return (points - origin) @ axes.T if isinstance(points, np.ndarray) else points @ axes.T - axes @ origin
