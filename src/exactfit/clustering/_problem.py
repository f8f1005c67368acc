"""k-means on a user's rows: turn them into the points of a search, and its labels and bound back into their terms.

Every loss here is measured on the rows themselves, so no loss is zero unless it is exactly that. Unless a given
clustering is being certified, it is the loss of the centres as they are returned, and each row has its nearest one.
"""

import copy
import math
import time
from typing import Any, NamedTuple, Self

import numpy as np

from .._core import checks, moments, sums
from .._core.contraction import close_gaps
from .._core.parallel import chunks
from .._core.rounding import EPS, Distortion, inner_tolerance
from .._core.rows import Rows, rows_of
from .._core.run import Run
from .._core.span import Span, working_span
from .._core.types import Floats, Indices
from .._solve import rates
from .._solve.ledger import Bound, Ledger
from ..kernels import nearest_center
from . import _engines
from ._search import KMeansSearch
from .exact import engine as exact
from .exact.stack import look_effort
from .heuristics.lloyd import PASS_ROWS, Lloyd
from .sizes.limits import Limits

_SORTED_BY_ENGINE = 10_000  # one column of more rows than this is left as it is: its engine sorts it anyway
_BISECTED = 400  # centres on a line, from which bisection is faster than comparing a row with each
_EXACT_ENTRIES = 1 << 22  # of sparse rows that are made dense for the exact engines
_FAR_APART = 1e-6  # a loss below this share of the variance is sought again with the gaps closed
_UNRESOLVED = (64 * EPS) ** 2  # and below this share it is lost in the coordinates' rounding


class Clustering(NamedTuple):
    labels: Indices  # one a row, numbered by first appearance
    model: Floats  # for each cluster in use, its centre, or under a kernel its coefficients
    mass: Floats
    loss: float
    is_mean: bool = True  # whether the centres are the clusters' means


class _Searched(NamedTuple):
    """What is kept of a search, whose copy of the rows is freed before its clustering is measured."""

    labels: Indices  # one a point
    bounds: list[Bound]  # in the rows' units
    is_resolved: bool  # whether its loss stayed above the floor


class KMeansProblem:
    """`explicit_problem` makes one, and `solve` sets `best`."""

    best: Clustering
    given: Clustering  # the one to certify, if there is one
    hints: dict[str, Any] | None = None  # see `KMeansSearch`
    exact_needs = 0.0  # the same; positive once the exact engines have had their first look
    limits: Limits | None = None  # see `LimitedProblem`

    def __init__(self, rows: Rows, k: int, tol: float, started: float) -> None:
        self._started = started  # when preparing the rows began, which tells how long a pass over them takes
        self.rows = rows
        self.k = k
        self.ledger = Ledger("k-means", tol)
        self.work = 0.0  # that its searches have spent

    @property
    def explicit(self) -> "KMeansProblem":
        """The problem on coordinates, which without a kernel is this one."""
        return self

    def with_k(self, k: int) -> Self:
        """An unsolved problem on the same prepared rows."""
        other = copy.copy(self)
        other.k, other.exact_needs = k, 0.0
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
        """`given` labels, numbered by first appearance, are the ones to certify."""
        rows, ledger = self.rows, self.ledger
        limit = self.work + _engines.budget_of(effort, run)
        if given is not None:
            self._take_given(given, run)
        if self.k >= rows.size:
            self._offer(np.arange(rows.size), run)
        elif exact.suits(rows.size, rows.X.shape[1]) and not (ledger.done or self.exact_needs):
            self._solve_exactly(run, min(limit - self.work, look_effort(limit - self.work, prove)))
        widest, resolved = math.inf, False
        while not (ledger.done or resolved):
            # Each round after the first closes the gaps further, or else is the last.
            width = self._gap_width() if ledger.loss < math.inf else math.inf
            last = widest < math.inf and width > widest / 16
            widest = min(width, 1e300)
            left = max(limit - self.work, 0.0)
            found = self._search(width, _UNRESOLVED if last else _FAR_APART, run, left, rng, prove, delta)
            self._offer(found.labels, run)
            for bound in found.bounds:
                ledger.prove(bound)
            resolved = last or found.is_resolved or run.stop.interrupted

    def descend(self, run: Run, effort: float, rng: np.random.Generator, centers: Floats | None) -> None:
        """Lloyd's algorithm alone, on dense rows as they are."""
        rows = self.rows
        if run.timed:
            finishing = rates.FINISH_KMEANS(rows.X.shape[0], 0)
            run = run.part(max(1 - finishing / max(run.remaining, 1e-9), 0.0))
        descent = Lloyd(rows.X, rows.weights, self.k, rng, run, effort)
        self._keep(self._about(*descent.fit(centers), run))
        self.ledger.limit = descent.limit
        self.work += descent.work

    def start_from(self, centers: Floats, run: Run) -> None:
        self._offer(_nearest(self.rows.X, centers, run)[self.rows.row_of], run)

    def _take_given(self, given: Indices, run: Run) -> None:
        self.given = self.best = self._measured(given, int(given.max()) + 1, run)
        self.ledger.target = self.given.loss
        self.ledger.record(self.given.loss)

    def _solve_exactly(self, run: Run, effort: float) -> None:
        """These engines take the rows as they are, since they work from differences."""
        points = self.rows.points()
        if checks.is_sparse(points):
            points = points[:, np.union1d(points.indices, [0])]
            if math.prod(points.shape) > _EXACT_ENTRIES:
                return
            points = points.toarray()
        tol = inner_tolerance(self.ledger.tol) if self.ledger.target is None else 0.0
        labels, bound, work, forecast = exact.solve(
            points, self.rows.masses, self.k, tol, run.part(0.5), effort, first_look=True
        )
        self.exact_needs = max(2 * work, forecast)
        self.work += work
        self._offer(labels, run)
        self.ledger.prove(bound._replace(value=self.rows.lower_bound(bound.value)))

    def _gap_width(self) -> float:
        """Too wide for a good clustering to join two clusters across it, or to send one row across."""
        rows, best = self.rows, self.best
        squares = (
            nearest_center(rows.X, best.model, n_jobs=1)[1]
            if checks.is_sparse(rows.X)  # which cancels nothing
            else moments.distances(rows.X, best.model, best.labels)
        )
        return 4 * max(math.sqrt(best.loss) / math.sqrt(best.mass.min()), math.sqrt(squares[rows.counted].max()))

    def _search(
        self,
        width: float,
        floor: float,
        run: Run,
        effort: float | None,
        rng: np.random.Generator,
        prove: bool,
        delta: float | None,
    ) -> _Searched:
        """Search with no gap much above `width`, and stop if the loss falls to a share `floor` of the variance."""
        rows, ledger = self.rows, self.ledger
        points, moved = rows.points(), Distortion()
        gaps_closed = width < math.inf and _extent(points) > 2 * width
        if gaps_closed:
            points, error = close_gaps(points, self.best.model[self.best.mass.argmax()], width)
            moved = Distortion(error)
        span = working_span(points, rows.masses, run, liftable=False)
        search = self._new_search(span, rng, gaps_closed=gaps_closed)
        search.floor = floor * float(np.einsum("i,i->", rows.masses, moments.squared_norms(span.coordinates)))
        search.target = None if ledger.target is None else ledger.target / span.scale / span.scale
        if run.timed:
            finishing = min(time.perf_counter() - self._started, rates.FINISH_KMEANS(rows.X.shape[0], rows.X.size))
            run = run.part(max(1 - finishing / max(run.remaining, 1e-9), 0.5))
        # Numbered by the points, so that the rows' order changes nothing.
        start = sums.renumbered(self.best.labels[rows.row_of], self.k)[0] if ledger.loss < math.inf else None
        self.work += _engines.solve(search, run, effort, prove=prove, start=start, delta=delta)
        ledger.limit = search.limit
        bounds = [
            bound._replace(value=rows.lower_bound(moved.bound(span.lower_bound(bound.value))))
            for bound in search.bounds
        ]
        return _Searched(search.labels, bounds, search.loss > search.floor)

    def _new_search(self, span: Span, rng: np.random.Generator, *, gaps_closed: bool) -> KMeansSearch:
        tol = inner_tolerance(self.ledger.tol)
        search = KMeansSearch(span.coordinates, self.rows.masses, self.k, tol, rng, unit=span.scale * span.scale)
        search.hints, search.exact_needs = self.hints, self.exact_needs
        return search

    def _offer(self, point_labels: Indices, run: Run) -> None:
        rows = self.rows
        labels, used = sums.renumbered(point_labels[rows.point_of], min(self.k, rows.size))
        found = self._measured(self._for_every_row(labels), used, run)
        if found.loss < self.ledger.loss and self.ledger.target is None:
            found = self._as_returned(found, run)
        self._keep(found)

    def _keep(self, found: Clustering) -> None:
        if found.loss < self.ledger.loss:
            self.best = found
            self.ledger.record(found.loss)

    def _as_returned(self, found: Clustering, run: Run) -> Clustering:
        """The same centres, as they are rounded, with each row at its nearest one. It changes the labels of `found`."""
        X, centers, labels = self.rows.X, found.model, found.labels
        moves = sum(_move_to_nearest(X[part], centers, labels[part], run) for part in chunks(len(labels), PASS_ROWS))
        loss = moments.cost(X, self.rows.weights, labels, centers)
        return self._about(centers, labels, loss, run) if moves else found._replace(loss=loss)

    def _about(self, centers: Floats, nearest: Indices, loss: float, run: Run) -> Clustering:
        """The clustering with these centres, which need not be its means. Those that serve no weight are dropped."""
        rows = self.rows
        numbered, used = sums.renumbered(nearest[rows.counted], len(centers))
        order = np.empty(used, np.intp)
        order[numbered] = nearest[rows.counted]
        centers = centers[order]
        labels = self._for_every_row(numbered)
        self._label_weightless(labels, centers, run)
        mass = np.bincount(labels, rows.weights, used).astype(np.float64, copy=False)
        return Clustering(labels, centers, mass, loss, is_mean=False)

    def _for_every_row(self, counted_labels: Indices) -> Indices:
        """With zeros for the rows that have no weight."""
        if isinstance(self.rows.counted, slice):
            return counted_labels
        labels = np.zeros(len(self.rows.weights), np.intp)
        labels[self.rows.counted] = counted_labels
        return labels

    def _label_weightless(self, labels: Indices, centers: Floats, run: Run) -> None:
        """Give rows of weight zero their nearest centre's label, in place."""
        if not isinstance(self.rows.counted, slice):
            rest = np.flatnonzero(self.rows.weights == 0)
            labels[rest] = _nearest(self.rows.X[rest], centers, run)

    def _measured(self, labels: Indices, k: int, run: Run) -> Clustering:
        """These labels about their exact means."""
        mass, centers, loss = moments.fit(self.rows.X, self.rows.weights, labels, k)
        self._label_weightless(labels, centers, run)
        return Clustering(labels, centers, mass, loss)


def kmeans_rows(X: Any, weights: Floats | None, *, merge: bool = True) -> Rows:
    """`X` has passed `checks.rows`, and `weights` has passed `checks.weights`."""
    is_long_column = X.shape[1] == 1 and X.shape[0] > _SORTED_BY_ENGINE and not checks.is_sparse(X)
    return rows_of(X, weights, merge=merge and not is_long_column)


def explicit_problem(X: Any, weights: Floats | None, k: int, tol: float, *, merge: bool = True) -> KMeansProblem:
    """The problem on rows that have coordinates, as `kmeans_rows` takes them."""
    started = time.perf_counter()
    return KMeansProblem(kmeans_rows(X, weights, merge=merge), k, tol, started)


def _move_to_nearest(X: Any, centers: Floats, labels: Indices, run: Run) -> int:
    """Change the labels in place, except on a tie, and return how many changed."""
    nearest = _nearest(X, centers, run)
    moved = np.flatnonzero(nearest != labels)
    if len(moved) and not checks.is_sparse(X):
        own, other = (moments.distances(X[moved], centers, each[moved]) for each in (labels, nearest))
        moved = moved[other < own]
    labels[moved] = nearest[moved]
    return len(moved)


def _nearest(X: Any, centers: Floats, run: Run) -> Indices:
    """Each row's nearest centre. One column is solved in time that hardly grows with k, so this must keep pace."""
    if X.shape[1] > 1 or len(centers) < _BISECTED or checks.is_sparse(X):
        return nearest_center(X, centers, n_jobs=run.threads)[0]
    values = X[:, 0]
    order = centers[:, 0].argsort()
    ascending = centers[order, 0]
    above = ascending.searchsorted(values).clip(1, len(order) - 1)
    is_below_nearer = values - ascending[above - 1] <= ascending[above] - values
    return order[above - is_below_nearer]


def _extent(points: Any) -> float:
    return float(np.ptp(points, axis=0).max() if isinstance(points, np.ndarray) else abs(points).max())
