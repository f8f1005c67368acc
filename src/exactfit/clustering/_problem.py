"""Turn a user's rows into the points of a search, and a search's labels back into a clustering of the rows.

Rows of weight zero are dropped, equal rows are merged, and the rest are centred, scaled and reduced to their span.
"""

import time
from typing import Any

import numpy as np

from .._core import checks
from .._core.distinct import distinct_rows, gathered
from .._core.results import EPS, inner_tolerance
from .._core.run import Run
from .._core.span import Span, working_span
from .._core.types import Floats, Indices
from ..kernels import nearest_center
from . import _moments, _rows
from ._search import Search

_SORTED_BY_ENGINE = 10_000  # one column of more rows than this is left as it is: its engine sorts it anyway


class Problem:
    """`X` has passed `checks.rows`, and `weights` has passed `checks.weights`."""

    def __init__(self, X: Any, weights: Floats | None, run: Run) -> None:
        started = time.monotonic()
        given = np.ones(X.shape[0]) if weights is None else weights
        self.X, self.total = X, float(given.sum())
        self.weights = given / self.total
        self.counted: Any = slice(None) if weights is None or self.weights.all() else np.flatnonzero(self.weights)
        self.point_of: Any  # for each counted row, its point
        self.row_of: Any  # for each point, one of its rows
        if self._merges_rows():
            self.row_of, self.point_of = distinct_rows(X, self.counted)
            self.masses = np.bincount(self.point_of, given[self.counted]) / self.total
        else:
            self.row_of, self.point_of = self.counted, slice(None)
            self.masses = self.weights[self.counted]
        self.span = self._span(run)
        self._seconds_to_finish = min(time.monotonic() - started, 4e-9 * (X.size + 10 * X.shape[0]))

    def _merges_rows(self) -> bool:
        return self.X.shape[1] > 1 or self.X.shape[0] <= _SORTED_BY_ENGINE or checks.is_sparse(self.X)

    def _span(self, run: Run) -> Span:
        return working_span(gathered(self.X, self.row_of), run, liftable=False)

    def search(self, k: int, tol: float, rng: np.random.Generator) -> Search:
        return Search(self.span.coordinates, self.masses, k, inner_tolerance(tol), rng,
                      floor=self.span.floor / self.span.scale / self.span.scale)

    def search_run(self, run: Run) -> Run:
        """A run that ends early enough for the last passes over the rows to meet the time limit."""
        if not run.timed:
            return run
        return run.part(max(1 - self._seconds_to_finish / max(run.remaining, 1e-9), 0.5))

    def lower_bound(self, search: Search) -> float:
        """The search's bound, in the input's units. Each mass may be off by the rounding of a sum of weights."""
        return self.span.lower_bound(search.lower_bound) * (1 - 2 * len(self.weights) * EPS)

    def labels_of(self, point_labels: Indices, k: int) -> tuple[Indices, int]:
        """A label for each row, numbered by first appearance, and their number. Rows of weight zero get label 0."""
        counted_labels, used = _rows.renumbered(point_labels[self.point_of], k)
        if isinstance(self.counted, slice):
            return counted_labels, used
        labels = np.zeros(len(self.weights), np.intp)
        labels[self.counted] = counted_labels
        return labels, used

    def loss_of(self, labels: Indices, k: int) -> float:
        """The mean loss of a clustering of the rows, measured on the rows themselves."""
        return _moments.cost(self.X, self.weights, labels, _moments.means(self.X, self.weights, labels, k)[1])

    def fit(self, labels: Indices, k: int, run: Run) -> tuple[Floats, float]:
        """A clustering's centres and mean loss. Rows of weight zero get their nearest centre's label, in place."""
        centers = _moments.means(self.X, self.weights, labels, k)[1]
        if not isinstance(self.counted, slice):
            rest = np.flatnonzero(self.weights == 0)
            labels[rest] = nearest_center(self.X[rest], centers, n_jobs=run.threads)[0]
        return centers, _moments.cost(self.X, self.weights, labels, centers)

    def target(self, labels: Indices, k: int, loss: float) -> float:
        """The loss of a clustering of the rows, as the search would measure it."""
        return loss / self.span.scale / self.span.scale

    def bound_the_rest(self, k: int, run: Run) -> None:
        """Bound the part of the loss that lies outside the span, if there is one."""
