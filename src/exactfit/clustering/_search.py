"""The state of one k-means search, which is the whole interface between the engines.

An engine calls `offer` with any clustering that it finds, and `prove` with any bound that it proves.
"""

import math
from typing import Any

import numpy as np

from .._core import moments
from .._core.rounding import EPS, relative_gap
from .._core.types import Floats, Indices
from .._solve.ledger import Ledger
from .sizes.limits import Sizes


class KMeansSearch(Ledger):
    exact_needs = 0.0  # the least work in which an exact search may finish, going by a first look
    keeps_evidence = False  # whether each bound must come with what a checker needs
    sizes: Sizes | None = None  # the limits, if only clusterings within some count
    free_labels: Indices | None = None  # a good clustering that need not meet them

    def __init__(
        self, points: Any, weights: Floats, k: int, tol: float, rng: np.random.Generator, *, unit: float = 1.0
    ) -> None:
        super().__init__("k-means search", tol, unit=unit)
        self.points = points  # (n, r), C-contiguous, centred, with entries of at most about 1; or CSR
        self.weights = weights  # (n,), positive, summing to 1
        self.k = k
        self.rng = rng
        self.delta: float | None = None  # the chance with which a bound may be wrong, if any is allowed
        self.trial_work = 0.0  # of one trial of local search on all the points, as the first fit found it
        self.hints: dict[str, Any] | None = None  # by engine, from and for searches of these points with another k
        self.labels: Indices = np.empty(0, np.intp)  # the best clustering so far

    @property
    def dense(self) -> bool:
        return isinstance(self.points, np.ndarray)

    @property
    def few_columns(self) -> bool:
        """Whether the points lie in so few dimensions that bounds from their Gram matrix are far from the best."""
        return self.dense and self.points.shape[1] <= 3

    @property
    def proven_gap(self) -> float:
        """The gap of the best clustering, which under `certify` need not be the given one."""
        return relative_gap(self.loss, self.lower_bound)

    def lag(self, bound: float) -> float:
        """About how many times its work so far a relaxation with this bound needs in order to pass the best one.

        It is hopeful: the gap is taken to fall with the square of the work.
        """
        return math.sqrt(relative_gap(self.loss, bound) / max(self.proven_gap, EPS))

    def offer(self, labels: Indices, *, copy: bool = True) -> bool:
        """Keep this clustering, with labels in range(k), if it meets any limits and is the best so far."""
        if self.sizes is not None and not self.sizes.allow(labels):
            return False
        loss = self.loss_of(labels)
        if not loss < self.loss:
            return False
        self.labels = labels.astype(np.intp, copy=copy)
        self.record(loss)
        return True

    def centers_of(self, labels: Indices) -> Floats:
        """Each cluster's weighted mean; the origin for an empty one."""
        return moments.means(self.points, self.weights, np.ascontiguousarray(labels, np.intp), self.k)[1]

    def loss_of(self, labels: Indices) -> float:
        return moments.cost(self.points, self.weights, np.ascontiguousarray(labels, np.intp), self.centers_of(labels))
