"""The spectral bound: the loss is at least the variance less the k - 1 largest eigenvalues of the covariance.

k centres lie in an affine subspace of dimension k - 1, and a point is no nearer to a centre than to that subspace. The
best such subspace is spanned by the principal axes. When the covariance is too large to decompose, the bound is applied
to blocks of rows, whose optima add up to at most the whole's.
"""

import functools
import math
from typing import Any

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.sparse import without_empty_columns
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit._solve.blocks import Blocks, bound_each, total
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from .._search import KMeansSearch
from ._gram import eigenvalue_bounds, product_effort, products

METHOD = "spectral"
_LARGEST_MATRIX = 1500  # its decomposition cannot be interrupted
_LEAST_BLOCK, _LARGEST_BLOCK = 32, 500  # rows; a block of s rows loses about k / s of the bound
_PASS = 60  # centring and scaling an entry takes as long as so many multiply-adds in a product
_CHUNK_ENTRIES = 1 << 20  # 8 MB of centred rows at a time: enough for an efficient product


class Spectral(Engine):
    """Decomposes the covariance if a step allows that, and until then the Gram matrices of ever larger blocks."""

    name = METHOD
    search: KMeansSearch

    def __init__(self, search: KMeansSearch) -> None:
        super().__init__(search)
        self._size = 0  # of the last blocks
        self._finished = False

    @classmethod
    def suits(cls, search: KMeansSearch) -> bool:
        return bool(search.k <= search.points.shape[1])

    @functools.cached_property
    def _work_per_size(self) -> float:
        return len(self.search.weights) * _pair_work(self.search.points)

    def forecast(self) -> float:
        if self._finished:
            return math.inf
        largest = min(_LARGEST_BLOCK, len(self.search.weights))
        size = min(max(_LEAST_BLOCK, 2 * self.search.k, 4 * self._size), largest)
        by_blocks = (size + 1) * self._work_per_size if size > max(self._size, self.search.k) else math.inf
        return min(covariance_work(self.search.points), by_blocks)

    def step(self, run: Run, work: float) -> float:
        search = self.search
        search.prove(Bound(bound(search.points, search.weights, search.k, run, work), METHOD))
        if (by_columns := covariance_work(search.points)) <= work:
            self._finished = not run.stopped
            return by_columns
        self._size = int(min(work / self._work_per_size, _LARGEST_BLOCK, len(search.weights)))
        return self._size * self._work_per_size


def covariance_work(points: Any) -> float:
    """The work of the bound from the covariance, or infinity if that is no way to get it."""
    n, r = points.shape
    if not isinstance(points, np.ndarray) or r > min(n, _LARGEST_MATRIX):
        return math.inf
    return rates.PRODUCT(r * r * (n / 2 + 2 * r) + _PASS * n * r)


def _pair_work(points: Any) -> float:
    return product_effort(points) + rates.SPECTRAL_PAIR()


def bound(points: Any, weights: Floats, k: int, run: Run, effort: float) -> float:
    """A lower bound on the least weighted sum of squares. Weights may be zero."""
    if k > points.shape[1] or not weights.any():
        return 0.0
    run.hold_blas()
    if covariance_work(points) < math.inf and covariance_work(points) <= effort:
        return max(_from_covariance(points, weights, k, run), 0.0)
    rows = np.flatnonzero(weights)
    size = int(min(effort / len(rows) / _pair_work(points), _LARGEST_BLOCK))
    if size <= k:
        return 0.0
    blocks = Blocks.of_size(rows, size)
    return total(bound_each(functools.partial(_from_gram, points, weights, k), blocks, len(blocks), run))


def _from_covariance(points: Floats, weights: Floats, k: int, run: Run) -> float:
    """A stopped run leaves out the remaining rows, which keeps the bound valid."""
    n, r = points.shape
    mean = weights @ points / weights.sum()
    scatter, moment, mass = np.zeros((r, r)), np.zeros(r), 0.0
    for part in chunks(n, max(_CHUNK_ENTRIES // r, 1)):
        roots = np.sqrt(weights[part])
        scaled = (points[part] - mean) * roots[:, None]
        scatter += scaled.T @ scaled
        moment += roots @ scaled
        mass += weights[part].sum()
        if run.stopped:
            break
    if mass == 0:
        return 0.0
    return _tail(scatter - np.outer(moment, moment / mass), k, (n + r + 8) * EPS * np.trace(scatter))


def _from_gram(points: Any, weights: Floats, k: int, rows: Indices, run: Run) -> float:
    if run.stopped or len(rows) <= k:
        return 0.0
    gram, rounding = centred_gram(points[rows], weights[rows])
    return max(_tail(gram, k, rounding), 0.0)


def bound_from_gram(gram: Floats, weights: Floats, k: int) -> float:
    """The bound for points with this Gram matrix, which is overwritten."""
    return _tail(gram, k, _centre(gram, weights, 0))


def _tail(matrix: Floats, k: int, rounding: float) -> float:
    return float(np.trace(matrix) - eigenvalue_bounds(matrix)[::-1][: k - 1].sum() - 8 * rounding)


def centred_gram(points: Any, weights: Floats) -> tuple[Floats, float]:
    """The Gram matrix of the centred points, scaled by the roots of their weights.

    The second value bounds the effect of rounding on the matrix's trace, and on its inner product with any entrywise
    non-negative projection.
    """
    dense = isinstance(points, np.ndarray)
    points = points - weights @ points / weights.sum() if dense else without_empty_columns(points)[0]
    gram = products(points, points)
    return gram, _centre(gram, weights, points.shape[1])


def _centre(gram: Floats, weights: Floats, terms: int) -> float:
    """Scale and centre, in place, a Gram matrix whose entries were sums of so many terms; return the rounding."""
    roots = np.sqrt(weights)
    gram *= roots
    gram *= roots[:, None]
    rounding = 4 * (len(gram) + terms + 8) * EPS * float(np.abs(gram.diagonal()).sum())
    project_off(gram, roots / np.linalg.norm(roots))
    return rounding


def project_off(matrix: Floats, direction: Floats) -> float:
    """Replace a symmetric A by P A P, where P removes the unit vector e; return e'Ae."""
    image = matrix @ direction
    value = float(direction @ image)
    image -= value / 2 * direction
    matrix -= np.stack([image, direction], axis=1) @ np.stack([direction, image])
    return value
