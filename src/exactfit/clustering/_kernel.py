"""k-means in a kernel's feature space, where centres are combinations of the rows.

Up to a few thousand rows, the whole Gram matrix is factored into coordinates. Beyond that the search sees only the
projection onto the span of some landmark rows. A clustering's cost is its cost there plus its cost in the orthogonal
complement, so the two optima add up to at most the whole's, and the second gets the spectral bound on blocks of rows.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.gram import factor_gram, gram_matrix
from .._core.parallel import chunks
from .._core.results import EPS
from .._core.run import Run
from .._core.span import Span, centred_span, span_of
from .._core.types import Floats, Indices, Kernel
from . import _moments
from ._problem import Problem
from ._search import Search
from .relaxations import spectral

MAX_ROWS = 100_000  # the loss of a clustering takes a kernel value for every pair in a cluster
FACTORED_ROWS = 3000
_COORDINATES = 1 << 24  # in all, which sets the number of landmarks
_TILE = 1024


def problem_of(X: Any, weights: Floats | None, run: Run, kernel: Kernel) -> Problem:
    if kernel is None:
        return Problem(X, weights, run)
    checks.gram_rows(X.shape[0], MAX_ROWS)
    if kernel == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"the Gram matrix must be square, but has shape {X.shape}")
    counted = X.shape[0] if weights is None else np.count_nonzero(weights)
    return (KernelProblem if counted <= FACTORED_ROWS else LandmarkProblem)(X, weights, run, kernel)


class KernelProblem(Problem):
    """Its `fit` gives each centre's coefficients in place of the centre."""

    def __init__(self, X: Any, weights: Floats | None, run: Run, kernel: Kernel) -> None:
        self.kernel: Any = kernel
        super().__init__(X, weights, run)

    def _merges_rows(self) -> bool:
        return callable(self.kernel)

    def _span(self, run: Run) -> Span:
        return span_of(self._data(self.row_of), run, self.kernel)

    def _data(self, rows: Any) -> Any:
        """What `kernel` needs for the Gram matrix of these rows."""
        if callable(self.kernel) or isinstance(rows, slice):
            return self.X[rows]
        return self.X[np.ix_(rows, rows)]

    def _entries(self, rows: Indices, columns: Indices) -> Floats:
        values = self.kernel(self.X[rows], self.X[columns]) if callable(self.kernel) else self.X[np.ix_(rows, columns)]
        values = checks.points(values, "kernel(A, B)", dense=True, kernel="precomputed")
        if values.shape != (len(rows), len(columns)):
            raise ValueError(f"kernel(A, B) must have shape {len(rows), len(columns)}, but has shape {values.shape}")
        return values

    def _clusters(self, labels: Indices, k: int) -> Iterator[tuple[Indices, Floats, float]]:
        """Each cluster's rows, their shares of its mass, and that mass."""
        for cluster in range(k):
            rows = np.flatnonzero((labels == cluster) & (self.weights > 0))
            mass = float(self.weights[rows].sum())
            yield rows, self.weights[rows] / mass, mass

    def _norms(self, rows: Indices, shares: Floats) -> tuple[float, float]:
        """The rows' mean squared norm, and the squared norm of their mean, a tile of the Gram matrix at a time."""
        parts, mean_square, square_of_mean = chunks(len(rows), _TILE), 0.0, 0.0
        for index, part in enumerate(parts):
            for other in parts[: index + 1]:
                tile = self._entries(rows[part], rows[other])
                square_of_mean += (1 if other is part else 2) * float(shares[part] @ tile @ shares[other])
            mean_square += float(shares[part] @ tile.diagonal())
        return mean_square, square_of_mean

    def loss_of(self, labels: Indices, k: int) -> float:
        points, weights, labels = self.span.coordinates[self.point_of], self.weights[self.counted], labels[self.counted]
        centers = _moments.means(points, weights, labels, k)[1]
        return _moments.cost(points, weights, labels, centers) * self.span.scale**2

    def fit(self, labels: Indices, k: int, run: Run) -> tuple[Floats, float]:
        coefficients = np.zeros((k, len(labels)))
        coefficients[labels, np.arange(len(labels))] = self.weights
        rest = np.flatnonzero(self.weights == 0)
        if len(rest):
            distances = [self._distances(rest, *cluster[:2]) for cluster in self._clusters(labels, k)]
            labels[rest] = np.argmin(distances, axis=0)
        return coefficients / coefficients.sum(axis=1, keepdims=True), self.loss_of(labels, k)

    def _distances(self, others: Indices, rows: Indices, shares: Floats) -> Floats:
        """The squared distances from other rows to a cluster's mean, less their own squared norms."""
        parts = chunks(len(others), max(_TILE * _TILE // len(rows), 1))
        products = np.concatenate([self._entries(others[part], rows) @ shares for part in parts])
        return self._norms(rows, shares)[1] - 2 * products


class LandmarkProblem(KernelProblem):
    """No Gram matrix larger than a tile is formed, so only some blocks of it are checked to be semidefinite."""

    _complement = 0.0  # a lower bound on the optimum there

    def _span(self, run: Run) -> Span:
        """Rounding in the kernel's values leaves the basis off by their noise over its least eigenvalue."""
        run.hold_blas()
        self._rows = np.arange(len(self.weights))[self.row_of]
        n = len(self._rows)
        landmarks = self._rows[:: math.ceil(n / min(_COORDINATES // n, _TILE))]
        gram = gram_matrix(self._data(landmarks), self.kernel)
        factor_gram(gram)
        means, size = gram.mean(axis=0), float(np.abs(gram).max())
        values, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
        self._noise = max(8 * EPS * len(gram) * size, -float(values[0]))
        kept = values > max(math.sqrt(self._noise) * math.sqrt(max(values[-1], 0)), 8 * self._noise)
        basis = (vectors[:, kept] - vectors[:, kept].mean(axis=0)) / np.sqrt(values[kept])
        coordinates, started = np.zeros((n, max(kept.sum(), 1))), time.monotonic()
        for part in chunks(n, _TILE):
            entries = self._entries(self._rows[part], landmarks)
            size = max(size, float(np.abs(entries).max()))
            coordinates[part, : kept.sum()] = (entries - means) @ basis
        self._seconds_an_entry = (time.monotonic() - started) / n / len(landmarks)
        least = float(values[kept][0]) if kept.any() else math.inf
        self._distortion = 2 * self._noise / least
        self._noise = max(self._noise, 8 * EPS * len(gram) * size)
        span = centred_span(coordinates, overwrite=True)
        return replace(span, error=span.error + self._noise / math.sqrt(least) / span.scale, floor=64 * EPS * size)

    def search(self, k: int, tol: float, rng: np.random.Generator) -> Search:
        """Half of `tol` is left for the complement."""
        self._seconds_to_finish = self._seconds_an_entry * len(self._rows) ** 2 / (2 * k)
        return super().search(k, tol / 2, rng)

    def bound_the_rest(self, k: int, run: Run) -> None:
        n = len(self._rows)
        count = math.ceil(n / min(max(32 * k, 256), _TILE))
        self._complement = math.fsum(self._block_bound(np.arange(first, n, count), k)
                                     for first in range(count) if not run.stopped)

    def _block_bound(self, block: Indices, k: int) -> float:
        gram, weights = gram_matrix(self._data(self._rows[block]), self.kernel), self.masses[block]
        factor_gram(gram)
        points, error = self.span.scale * self.span.coordinates[block], self.span.scale * self.span.error
        mass, energy = weights.sum(), float(np.einsum("i,ij,ij->", weights, points, points))
        slack = (2 * self._distortion * energy + 2 * error * math.sqrt(mass * energy)
                 + mass * (2 * error**2 + self._noise + 8 * EPS * len(gram) * np.abs(gram).max()))
        return max(spectral.bound_from_gram(gram - points @ points.T, weights, k) - 2 * slack, 0.0)

    def lower_bound(self, search: Search) -> float:
        return (super().lower_bound(search) * (1 - self._distortion) + self._complement) * (1 - 2 * MAX_ROWS * EPS)

    def target(self, labels: Indices, k: int, loss: float) -> float:
        return super().target(labels, k, super().loss_of(labels, k))

    def loss_of(self, labels: Indices, k: int) -> float:
        return sum(mass * max(float(np.subtract(*self._norms(rows, shares))), 0.0)
                   for rows, shares, mass in self._clusters(labels, k))
