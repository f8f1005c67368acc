"""k-means in a kernel's feature space, where centres are combinations of the rows.

The search sees the rows' projections onto the span of some of them: of as many as it takes, up to a few thousand rows
and given time. A clustering's cost is its cost there plus its cost in the orthogonal complement, so the two optima add
up to at most the whole's, and the second gets the spectral bound on blocks of rows. Losses are measured on the matrix
itself.
"""

import copy
import itertools
import math
import time
from typing import Any, Self

import numpy as np

from .._core.features import Features, features_of
from .._core.gram import TILE, WHOLE_ROWS
from .._core.parallel import chunks
from .._core.results import Status
from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Floats, Indices, Kernel
from .._solve import rates
from .._solve.blocks import Blocks, bound_each, total
from .._solve.ledger import Ledger
from . import _engines
from ._limited import problem_within
from ._problem import Clustering, KMeansProblem
from .bounds import spectral
from .sizes.limits import Limits, refuse_unless_possible

MAX_ROWS = 100_000  # the loss of a clustering takes a kernel value for every pair in a cluster
_COORDINATES = 1 << 24  # in all, which limits the dimension for many rows
_COMPLEMENT = 0.3  # the share of the budget, and of the time, for the bound outside the span


def problem_of(
    X: Any,
    weights: Floats | None,
    k: int,
    tol: float,
    run: Run,
    kernel: Kernel,
    *,
    strict: bool = False,
    limits: Limits | None = None,
) -> "KMeansProblem | KernelProblem":
    if kernel is None:
        return problem_within(limits, X, weights, k, tol)
    n = X.shape[0]
    refuse_unless_possible(limits, weights, n, k)
    most = math.inf if n <= WHOLE_ROWS else min(_COORDINATES // n, TILE)
    features = features_of(X, weights, kernel, run, most=most, strict=strict)
    explicit = problem_within(limits, features.coordinates, weights, k, tol if features.complete else tol / 2)
    return KernelProblem(features, explicit, tol)


class KernelProblem:
    """It is used as `KMeansProblem` is. `explicit` is the problem on the features' coordinates."""

    def __init__(self, features: Features, explicit: KMeansProblem, tol: float) -> None:
        self.features = features
        self.explicit = explicit
        self.rows = explicit.rows
        self.k = explicit.k
        self.ledger = Ledger("kernel k-means", tol)
        self._complement_work = 0.0

    @property
    def work(self) -> float:
        return self.explicit.work + self._complement_work

    def with_k(self, k: int) -> Self:
        """An unsolved problem on the same features."""
        other = copy.copy(self)
        other.k = k
        other.explicit = self.explicit.with_k(k)
        other.ledger = Ledger(f"{self.ledger.name}, k={k}", self.ledger.tol)
        return other

    def solve(
        self,
        run: Run,
        effort: float | None,
        rng: np.random.Generator,
        *,
        prove: bool = True,
        given: Indices | None = None,
        delta: float | None = None,
    ) -> None:
        explicit, features, ledger = self.explicit, self.features, self.ledger
        limit = self.work + _engines.budget_of(effort, run)
        complement = 0.0
        if prove and not features.complete:
            complement = self._complement(run.part(_COMPLEMENT), _COMPLEMENT * (limit - self.work))
        measuring = self._seconds_to_measure() * (1 if given is None else 2) if run.timed else 0.0
        in_time = measuring < 0.5 * run.remaining or features.gram.size <= WHOLE_ROWS
        explicit.solve(
            run.part(max(1 - 1.2 * measuring / max(run.remaining, 1e-9), 0.4) if in_time else 0.8),
            limit - self.work,
            rng,
            prove=prove,
            given=given,
            delta=delta,
        )
        self.best = self._measured(explicit.best, run, in_time)
        if given is not None:
            self.given = self.best if explicit.best is explicit.given else self._measured(explicit.given, run, in_time)
            self.best = min(self.given, self.best, key=lambda clustering: clustering.loss)
            ledger.target = self.given.loss
        ledger.record(self.best.loss)
        for bound in explicit.ledger.bounds:
            value = features.distortion.bound(bound.value + self.rows.lower_bound(complement))
            ledger.prove(bound._replace(value=value, method=bound.method or spectral.METHOD))
        ledger.limit = Status.TIME_LIMIT if features.cut_short or not in_time else explicit.ledger.limit

    def _complement(self, run: Run, work: float) -> float:
        """The spectral bound outside the span, on as many blocks as `work` allows."""
        counted = np.flatnonzero(self.rows.weights)
        size = min(max(32 * self.k, 256), TILE)  # a block of s rows loses about k / s of the bound
        blocks = Blocks.of_size(counted, size)
        span_work = rates.PRODUCT(self.features.coordinates.shape[1])
        block_work = size**2 * (rates.KERNEL_ENTRY() + span_work + rates.SPECTRAL_PAIR())
        count = int(min(len(blocks), work / block_work))
        self._complement_work += count * block_work
        serial = run.part(serial=True)  # a user's kernel need not be safe on threads
        return total(bound_each(self._block_bound, itertools.islice(blocks, count), count, serial))

    def _block_bound(self, block: Indices, run: Run) -> float:
        """The residual matrix's error moves its trace, and its product with a projection, by at most `noise` each."""
        if run.stopped:
            return 0.0
        features, weights = self.features, self.rows.weights[block]
        gram, points = features.gram.square(block), features.coordinates[block]
        noise = weights @ (features.errors[block] ** 2 + (points.shape[1] + 2) * EPS * gram.diagonal())
        return max(spectral.bound_from_gram(gram - points @ points.T, weights, self.k) - 2 * noise, 0.0)

    def _seconds_to_measure(self) -> float:
        """From the clock, so only for a time limit."""
        n, started = self.features.gram.size, time.perf_counter()
        some = np.arange(min(n, TILE // 2))
        self._pair_sum(some, some.copy(), np.ones(n))
        return (time.perf_counter() - started) / len(some) ** 2 * n * (0.7 * n / self.k + TILE / 2)

    def _measured(self, projected: Clustering, run: Run, in_time: bool) -> Clustering:
        """The same labels about their means. If there is no time for that, about the means' projections.

        A search that was cut short leaves centres that are not quite the means of their nearest rows. Those are kept
        if the span is whole, since the nearest there is then the nearest in feature space.
        """
        features, weights = self.features, self.rows.weights
        labels, mass = projected.labels.copy(), projected.mass
        members = [np.flatnonzero((labels == cluster) & (weights > 0)) for cluster in range(len(mass))]
        about_means = in_time and (projected.is_mean or not features.complete)
        costs = [self._cost(rows, run) for rows in members] if about_means else [math.nan]
        if math.isnan(loss := sum(costs)):
            loss = max(projected.loss + float(weights @ features.residuals), 0.0)
            return Clustering(labels, features.coefficients(projected.model), mass, loss, is_mean=False)
        coefficients = np.zeros((len(mass), len(labels)))
        coefficients[labels, np.arange(len(labels))] = weights / mass[labels]
        if len(rest := np.flatnonzero(weights == 0)):
            labels[rest] = np.argmin(
                [
                    self._distances(rest, rows, weights[rows] / each) - cost / each
                    for rows, each, cost in zip(members, mass, costs, strict=True)
                ],
                axis=0,
            )
        shares = np.maximum(1 - weights / mass[labels], 0)  # a row that is alone adds no noise
        noise = float((weights * shares) @ np.where(shares > 0, features.noise, 0))
        if features.is_zero(loss, noise, projected.model):
            loss = 0.0
        return Clustering(labels, coefficients, mass, abs(loss))  # only noise can be negative

    def _cost(self, rows: Indices, run: Run) -> float:
        """A cluster's sum of squares, from its pairs; NaN if it is large and the run stops."""
        weights, parts, pairs = self.rows.weights, chunks(len(rows), TILE), 0.0
        for index, part in enumerate(parts):
            for other in parts[: index + 1]:
                if self.features.gram.size > WHOLE_ROWS and run.stopped:
                    return math.nan
                pairs += self._pair_sum(rows[part], rows[other], weights) / (2 if other is part else 1)
        return pairs / float(weights[rows].sum())

    def _squared_distances(self, rows: Indices, columns: Indices) -> Floats:
        gram = self.features.gram
        entries = gram.entries(rows, columns)
        distances = (gram.diagonal[rows, None] - entries) + (gram.diagonal[columns] - entries)
        distances[rows[:, None] == columns] = 0
        return distances

    def _pair_sum(self, rows: Indices, columns: Indices, weights: Floats) -> float:
        return float(weights[rows] @ self._squared_distances(rows, columns) @ weights[columns])

    def _distances(self, others: Indices, rows: Indices, shares: Floats) -> Floats:
        """The mean squared distances from other rows to a cluster's members."""
        parts = chunks(len(others), max(TILE * TILE // len(rows), 1))
        return np.concatenate([self._squared_distances(others[part], rows) @ shares for part in parts])
