"""The upper bound: a witness's loss on rows that it was not fitted to.

Given the training rows, the witness and the ball are fixed. The held-out losses are then independent and at most
(radius + the witness's distance from the centre)^2, so a bound on their mean bounds the witness's population loss, and
with it the family's best.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core import checks
from .._core.betting import mean_at_most
from .._core.gram import gram_matrix
from .._core.parallel import chunks
from .._core.run import Run
from .._core.types import Floats
from ._ball import Ball
from ._confidence import Shares, share_at_most
from ._shuffled import Shuffled
from .witnesses import PointSet, Polyline, Shape

_CHUNK_ENTRIES, _KERNEL_ROWS = 1 << 20, 512
_MOST_OUTSIDE = 0.5  # a ball that may miss this share of the population supports no upper bound


@dataclass(frozen=True)
class Scorer:
    """A shape and a ball in explicit coordinates, and under a kernel the map from rows to those coordinates."""

    shape: Shape
    ball: Ball
    features: Callable[[Any], Floats] | None = None
    error: float = 0.0  # in a distance

    @property
    def worst(self) -> float:
        """The greatest loss of a point in the ball."""
        to_center = float(self._distances(self.ball.center[None])[0])
        return (self.ball.limit + to_center + self.error) ** 2

    def losses(self, rows: Any) -> tuple[Floats, Floats, int]:
        """The losses of the projected rows and of the rows themselves, and the number that were projected."""
        rows = rows if self.features is None else self.features(rows)
        raw = self._distances(rows) ** 2
        outside = np.flatnonzero(self.ball.is_fitted and self.ball.distances(rows) > self.ball.limit)
        projected = raw.copy()
        if len(outside):
            projected[outside] = self._distances(self.ball.project(rows[outside])) ** 2
        return projected, raw, len(outside)

    def _distances(self, rows: Any) -> Floats:
        squared = checks.real_array(self.shape.squared_distance(rows), "squared_distance(X)").astype(np.float64)
        if squared.shape != (rows.shape[0],) or not (np.isfinite(squared) & (squared >= 0)).all():
            raise ValueError("the witness's squared_distance(X) must return a finite, non-negative number a row")
        return np.sqrt(squared) + self.error


def scorer_of_fit(fit: Any, training: Any, ball: Ball) -> Scorer:
    """The scorer for a k-means or curve result that was fitted to `ball.for_solver(training)`.

    Under a kernel the fit's few points span a few dimensions. A row's coordinates in those, and its distance from them
    as one more coordinate, keep both its length and its distance to every point of the fit.
    """
    is_curve = hasattr(fit, "vertices")
    if (kernel := ball.kernel) is None:
        return Scorer(Polyline(fit.vertices) if is_curve else PointSet(fit.centers), ball)
    coefficients = fit.coefficients * ball.shrinkage(ball.distances(training))
    values, vectors = np.linalg.eigh(coefficients @ gram_matrix(training, kernel) @ coefficients.T)
    floor = 1e-13 * len(values) * ball.limit**2
    roots, vectors = np.sqrt(values[values > floor]), vectors[:, values > floor]
    to_coordinates, points = coefficients.T @ vectors / roots, np.column_stack([vectors * roots, np.zeros(len(values))])

    def features(rows: Any) -> Floats:
        inside = checks.points(kernel(rows, training), "kernel(A, B)", dense=True, kernel="precomputed")
        inside = inside @ to_coordinates
        return np.column_stack([inside, np.sqrt(np.maximum(ball.distances(rows) ** 2 - (inside**2).sum(axis=1), 0))])

    return Scorer(
        Polyline(points) if is_curve else PointSet(points),
        replace(ball, center=np.zeros(points.shape[1]), kernel=None),
        features,
        2 * math.sqrt(floor),
    )


@dataclass(frozen=True)
class Upper:
    """`bound` holds for the projected population, and is never below the mean loss of the unprojected rows."""

    bound: float
    mean: float  # of the unprojected rows; NaN if none was scored
    outside_share: float
    losses: Floats
    worst: float
    hidden: float  # how much of `mean` the projection removed

    def forecast(self, repeat: float, delta: float) -> float:
        """The bound that `repeat` times as many such rows would give."""
        return mean_at_most(self.losses, self.worst, delta, repeat=repeat) + self.hidden


def score(scorer: Scorer, rows: Shuffled, shares: Shares, run: Run) -> Upper:
    """Score the rows in order until they or the time run out. The bounds hold wherever that happens."""

    def score_part(part: slice) -> tuple[Floats, Floats, int] | None:
        return None if run.stopped else scorer.losses(rows[part])

    run.hold_blas()
    size = _KERNEL_ROWS if scorer.features else min(max(_CHUNK_ENTRIES // rows.width, 64), 1 << 15)
    parts, worst = chunks(len(rows), size), scorer.worst
    ours = type(scorer.shape).__module__.startswith("exactfit.") and scorer.features is None
    results = run.map(score_part, parts) if ours else list(map(score_part, parts))  # others may not be thread-safe
    scored = [result for result in results[: [*results, None].index(None)] if result]
    if not scored:
        return Upper(
            math.inf if scorer.ball.is_fitted else worst,
            math.nan,
            float(scorer.ball.is_fitted),
            np.zeros(0),
            worst,
            0.0,
        )
    losses, raw = (np.concatenate([result[i] for result in scored]) for i in (0, 1))
    if losses.max() > worst * (1 + 1e-6) and not ours:
        raise ValueError(
            "the witness's squared_distance is not a squared distance to a set: it grows faster, between "
            "the centre and a row, than the distance between them allows"
        )
    hidden = max(float((raw - losses).mean()), 0.0)
    outside = sum(result[2] for result in scored)
    share = share_at_most(outside, len(losses), shares.outside) if scorer.ball.is_fitted else 0.0
    bound = mean_at_most(losses, worst, shares.upper) + hidden if share < _MOST_OUTSIDE else math.inf
    return Upper(bound, float(raw.mean()), share, losses, worst, hidden)
