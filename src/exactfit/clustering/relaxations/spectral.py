"""The spectral bound: the loss is at least the variance less the k - 1 largest eigenvalues of the covariance.

k centres lie in an affine subspace of dimension k - 1, and a point is no nearer to a centre than to that subspace. The
best such subspace is spanned by the principal axes. Projecting the points first can only lower their optimum, so when
the covariance is too large to decompose, the bound is applied to blocks of rows, whose optima add up to at most the
whole's.
"""

import functools
import math
from typing import Any

import numpy as np

from ..._core.parallel import chunks
from ..._core.results import EPS
from ..._core.run import Run
from ..._core.types import Floats
from .._search import Search
from ._gram import OPERATIONS_PER_SECOND, eigenvalue_bounds, product_effort, products

_LARGEST_MATRIX = 1500
_CHUNK_ENTRIES = 1 << 20


def tighten(search: Search, run: Run, effort: float) -> None:
    n, r = search.points.shape
    if search.k > r:
        return
    run.hold_blas()
    by_columns = r * r * (n / 2 + 2 * r) / OPERATIONS_PER_SECOND
    if isinstance(search.points, np.ndarray) and r <= min(n, _LARGEST_MATRIX) and by_columns <= effort:
        search.prove(_from_covariance(search.points, search.weights, search.k, run))
        return
    size = int(min(effort / n / (product_effort(search.points) + 1e-7), 500, n))
    if size > search.k:
        blocks = chunks(n, math.ceil(n / math.ceil(n / size)))
        search.prove(math.fsum(run.map(functools.partial(_from_gram, search, run), blocks)))


def _from_covariance(points: Floats, weights: Floats, k: int, run: Run) -> float:
    """A stopped run leaves out the remaining rows, which keeps the bound valid."""
    n, r = points.shape
    mean = weights @ points
    scatter, moment, mass = np.zeros((r, r)), np.zeros(r), 0.0
    for part in chunks(n, max(_CHUNK_ENTRIES // r, 1)):
        roots = np.sqrt(weights[part])
        scaled = (points[part] - mean) * roots[:, None]
        scatter += scaled.T @ scaled
        moment += roots @ scaled
        mass += weights[part].sum()
        if run.stopped:
            break
    return _tail(scatter - np.outer(moment, moment) / mass, k, (n + 8) * EPS * np.trace(scatter))


def _from_gram(search: Search, run: Run, rows: slice) -> float:
    if run.stopped:
        return 0.0
    gram, rounding = centred_gram(search.points[rows], search.weights[rows])
    return max(_tail(gram, search.k, rounding), 0.0)


def _tail(matrix: Floats, k: int, rounding: float) -> float:
    return float(np.trace(matrix) - eigenvalue_bounds(matrix)[::-1][: k - 1].sum() - 8 * rounding)


def centred_gram(points: Any, weights: Floats) -> tuple[Floats, float]:
    """The Gram matrix of the centred points, scaled by the roots of their weights.

    The second value bounds the effect of rounding on the matrix's trace, and on its inner product with any entrywise
    non-negative projection.
    """
    roots = np.sqrt(weights)
    if isinstance(points, np.ndarray):
        points = points - weights @ points / weights.sum()
    gram = products(points, points)
    gram *= roots
    gram *= roots[:, None]
    rounding = 4 * (sum(points.shape) + 8) * EPS * float(np.trace(gram))
    project_off(gram, roots / np.linalg.norm(roots))
    return gram, rounding


def project_off(matrix: Floats, direction: Floats) -> float:
    """Replace a symmetric A by P A P, where P removes the unit vector e; return e'Ae."""
    image = matrix @ direction
    value = float(direction @ image)
    image -= value / 2 * direction
    matrix -= np.stack([image, direction], axis=1) @ np.stack([direction, image])
    return value
