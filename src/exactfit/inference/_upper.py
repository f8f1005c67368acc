"""The upper bound: a witness's loss on rows that it was not fitted to.

Given the training rows, the witness and the ball are fixed. The held-out losses are then independent and at most
(radius + the witness's distance from the centre)^2, so a bound on their mean bounds the witness's population loss, and
with it the family's best. Where a draw has several rows, their mean loss is its one value.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core import checks
from .._core.betting import mean_at_most
from .._core.gram import gram_matrix
from .._core.parallel import chunks
from .._core.run import Run
from .._core.types import Floats
from .._solve.rates import Rate
from ..manifolds import SmoothManifold
from ..manifolds.shapes.points import PointSet, PolygonalTree, Polyline
from ._ball import Ball
from ._budget import Budget
from ._confidence import Shares
from ._shuffled import Members, Shuffled
from ._witnesses import Shape

Value = TypeVar("Value")

_CHUNK_WORK = 0.02  # long beside a call's overhead, and short beside a time limit
_LEAST_CHUNK = 64  # rows
_PLENTY = 200_000  # rows: beyond these, more from the same draws would steady their means very little
_MOST_OUTSIDE = 0.5  # a ball that may miss this share of the population supports no upper bound

# For one row.
_SCORE = Rate("passes", 200, entry=8, point=2, product=0.1)
_SEARCH = Rate("manifolds", 2000, metric_entry=60, cube=0.1)  # Newton's method, for the nearest point of a fit
_FEATURES = Rate("passes", kernel_value=20, product=0.05)


class Losses(NamedTuple):
    projected: Floats  # of the rows as they are moved into the ball
    raw: Floats
    outside: Floats  # 1 for a row that was moved, and otherwise 0


def search_work(dim: int, width: int) -> float:
    """The cost of one row's distance from a fitted manifold."""
    return _SCORE(width, 0, 0) + _SEARCH(dim**2, dim**3)


def scoring_work(shape: Any, width: int) -> float:
    """The cost of one row's distance, for a row of so many stored entries. A user's shape counts as one point."""
    if isinstance(shape, SmoothManifold):
        return search_work(shape.dim, width)
    points = 1
    if isinstance(shape, PointSet | Polyline | PolygonalTree):
        points = len(shape.centers if isinstance(shape, PointSet) else shape.vertices)
    return _SCORE(width, points, points * width)


def rows_to_score(draws: Shuffled, row_work: float, budget: Budget, least: int = 0) -> Members:
    """As many draws as the budget allows, and with what is left, more rows of each."""
    count = max(budget.affordable(max(len(draws), _PLENTY), lambda count: count * row_work), least)
    return draws.first(count).members(count)


def in_order(task: Callable[[Any], Value], rows: Shuffled, row_work: float, run: Run) -> list[Value]:
    """The task's value for each chunk of the rows, up to the first that the time did not reach."""

    def of_part(part: slice) -> Value | None:
        return None if run.stopped else task(rows[part])

    run.hold_blas()
    size = max(int(_CHUNK_WORK / row_work), _LEAST_CHUNK)
    values = run.map(of_part, chunks(len(rows), size))
    return list(itertools.takewhile(lambda value: value is not None, values))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Scorer:
    """A shape and a ball in explicit coordinates, and under a kernel the map from rows to those coordinates."""

    shape: Shape
    ball: Ball
    features: Callable[[Any], Floats] | None = None
    error: float = 0.0  # in a distance
    kernel_rows: int = 0  # that `features` compares each row with

    def row_work(self, width: int) -> float:
        return scoring_work(self.shape, width) + _FEATURES(self.kernel_rows, self.kernel_rows * width)

    @property
    def worst(self) -> float:
        """The greatest loss of a point in the ball."""
        to_center = float(self._distances(self.ball.center[None])[0])
        return (self.ball.limit + to_center + self.error) ** 2

    def losses(self, rows: Any) -> Losses:
        rows = rows if self.features is None else self.features(rows)
        raw = self._distances(rows) ** 2
        outside = np.flatnonzero(self.ball.is_fitted and self.ball.distances(rows) > self.ball.limit)
        moved = np.zeros(len(raw))
        moved[outside] = 1
        projected = raw.copy()
        if len(outside):
            projected[outside] = self._distances(self.ball.project(rows[outside])) ** 2
        return Losses(projected, raw, moved)

    def _distances(self, rows: Any) -> Floats:
        squared = checks.real_array(self.shape.squared_distance(rows), "squared_distance(X)").astype(np.float64)
        if squared.shape != (rows.shape[0],) or not (np.isfinite(squared) & (squared >= 0)).all():
            raise ValueError("the witness's squared_distance(X) must return a finite, non-negative number a row")
        return np.sqrt(squared) + self.error


def scorer_of_fit(fit: Any, training: Any, ball: Ball) -> Scorer:
    """The scorer for a k-means, curve or tree result that was fitted to `ball.for_solver(training)`.

    Under a kernel the fit's few points span a few dimensions. A row's coordinates in those, and its distance from them
    as one more coordinate, keep both its length and its distance to every point of the fit.
    """
    if (kernel := ball.kernel) is None:
        return Scorer(_shape_of(fit, fit.vertices if hasattr(fit, "vertices") else fit.centers), ball)
    coefficients = fit.coefficients * ball.shrinkage(ball.distances(training))
    values, vectors = np.linalg.eigh(coefficients @ gram_matrix(training, kernel) @ coefficients.T)
    floor = 1e-13 * len(values) * ball.limit**2  # rounding hides smaller eigenvalues, so they go into the error
    roots, vectors = np.sqrt(values[values > floor]), vectors[:, values > floor]
    to_coordinates = coefficients.T @ vectors / roots
    points = np.column_stack([vectors * roots, np.zeros(len(values))])

    def features(rows: Any) -> Floats:
        inside = checks.points(kernel(rows, training), "kernel(A, B)", dense=True, kernel="precomputed")
        inside = inside @ to_coordinates
        return np.column_stack([inside, np.sqrt(np.maximum(ball.distances(rows) ** 2 - (inside**2).sum(axis=1), 0))])

    return Scorer(
        _shape_of(fit, points),
        replace(ball, center=np.zeros(points.shape[1]), kernel=None),
        features,
        error=2 * math.sqrt(floor),
        kernel_rows=training.shape[0],
    )


def _shape_of(fit: Any, points: Floats) -> Shape:
    """The fit, with these points for its centres or vertices."""
    if hasattr(fit, "edges"):
        return PolygonalTree(points, fit.edges)
    return Polyline(points) if hasattr(fit, "vertices") else PointSet(points)


@dataclass(frozen=True)
class Upper:
    """`bound` holds for the projected population, and is never below the mean loss of the unprojected rows."""

    bound: float
    mean: float  # of the unprojected rows; NaN if none was scored
    outside_share: float
    losses: Floats  # one for each draw
    worst: float
    hidden: float  # how much of `mean` the projection removed

    def forecast(self, repeat: float, delta: float) -> float:
        """The bound that `repeat` times as many such rows would give."""
        return mean_at_most(self.losses, self.worst, delta, repeat=repeat) + self.hidden


def score(scorer: Scorer, rows: Shuffled, shares: Shares, row_work: float, budget: Budget, run: Run) -> Upper:
    """Score the rows in order until they, the budget or the time run out. The bounds hold wherever that happens."""
    worst, is_fitted = scorer.worst, scorer.ball.is_fitted
    ours = type(scorer.shape).__module__.startswith("exactfit.") and scorer.features is None
    members = rows_to_score(rows, row_work, budget, least=_LEAST_CHUNK)
    # A user's shape or kernel may not be thread-safe.
    parts = in_order(scorer.losses, members.rows, row_work, run.part(serial=not ours))
    of_rows = Losses(*np.concatenate([np.zeros((len(Losses._fields), 0)), *parts], axis=1))
    losses, raw, outside = map(members.means, of_rows)
    budget.spend(len(of_rows.raw) * row_work, fell_short=len(losses) < len(rows))
    if not len(losses):
        return Upper(math.inf if is_fitted else worst, math.nan, float(is_fitted), np.zeros(0), worst, 0.0)

    if of_rows.projected.max() > worst * (1 + 1e-6) and not ours:
        raise ValueError(
            "the witness's squared_distance is not a squared distance to a set: it grows faster, between "
            "the centre and a row, than the distance between them allows"
        )
    hidden = max(float((raw - losses).mean()), 0.0)
    share = mean_at_most(outside, 1.0, shares.outside) if is_fitted else 0.0
    bound = mean_at_most(losses, worst, shares.upper) + hidden if share < _MOST_OUTSIDE else math.inf
    return Upper(bound, float(raw.mean()), share, losses, worst, hidden)
