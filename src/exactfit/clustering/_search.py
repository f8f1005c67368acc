"""The state of one k-means search, which is the whole interface between the engines.

An engine is a function `engine(search, run, effort)`. It calls `search.offer` with any clustering that it finds and
`search.prove` with any bound that it proves, and returns once `search.done`, `run.stopped`, or it has spent `effort`.
Effort is in nominal seconds on one thread, counted from the work done and never read from a clock, so that results
repeat; under a time limit it may be infinite. An engine may get several turns, with growing effort; one that does
returns whether more effort could help.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._core.results import relative_gap
from .._core.types import Floats, Indices
from . import _moments


@dataclass
class Search:
    points: Floats  # (n, r), C-contiguous, centred, with entries of at most about 1; CSR only where an engine says so
    weights: Floats  # (n,), positive, summing to 1: every loss and bound is a weighted mean
    k: int  # below n
    tol: float
    rng: np.random.Generator
    target: float | None = None  # the loss of the clustering being certified, if that is the job
    floor: float = 0.0  # a loss up to this is within rounding of zero
    labels: Indices = field(default_factory=lambda: np.empty(0, np.intp))  # the best clustering so far
    loss: float = math.inf
    lower_bound: float = 0.0
    memory: dict[str, Any] = field(default_factory=dict)  # what each engine keeps for its next turn, by its name

    def offer(self, labels: Indices) -> bool:
        """Keep this clustering, with labels in range(k), if it is the best so far."""
        loss = self.loss_of(labels)
        if not loss < self.loss:
            return False
        self.labels, self.loss = np.array(labels, np.intp), loss
        return True

    def prove(self, bound: float) -> None:
        """Record a lower bound on the optimum, from which the engine has already taken its rounding margin."""
        self.lower_bound = max(self.lower_bound, float(bound))

    def centers_of(self, labels: Indices) -> Floats:
        """Each cluster's weighted mean; the origin for an empty one."""
        return _moments.means(self.points, self.weights, np.ascontiguousarray(labels, np.intp), self.k)[1]

    def loss_of(self, labels: Indices) -> float:
        return _moments.cost(self.points, self.weights, np.ascontiguousarray(labels, np.intp), self.centers_of(labels))

    @property
    def needed(self) -> float:
        """The bound that would end the search. A target that no bound can certify gives way to the best loss."""
        reachable = self.target is not None and (1 - self.tol) * self.target < self.loss
        return (1 - self.tol) * (self.target if self.target is not None and reachable else self.loss)

    @property
    def gap(self) -> float:
        return relative_gap(self.loss if self.target is None else self.target, self.lower_bound, self.floor)

    @property
    def done(self) -> bool:
        return self.loss <= self.floor or self.lower_bound >= self.needed
