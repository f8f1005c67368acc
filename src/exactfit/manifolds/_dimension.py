"""Witnesses for the dimension: shapes of every kind, each with its distances from some training rows.

Nothing here is a guarantee. The test scores what this proposes on other rows.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.moments import squared_norms
from .._core.rows import rows_of
from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from ..families import Manifolds
from . import _rates
from ._members import Limits, placed
from ._survey import survey, table_for
from .heuristics import quadrics
from .heuristics.pieces import count_pieces, point_set
from .heuristics.rounds import best_round_member
from .heuristics.sample import MOST_AXES, Sample, Table, far_rows, least_rows, sample_of
from .maps.polynomial import Polynomial
from .shapes.smooth import SmoothManifold

MOST_SMOOTH_DIM = 4  # above this, a search has only quadrics, which `graph` and `round` find for less
MOST_ROUND_DIM = 46  # `best_round_member` looks at 96 axes, and a torus takes two for each dimension
_CHECKED_ROWS = 1500  # forecast a witness's loss to a few per cent
_KEPT_AGAIN = 0.8  # of the rows; fewer would leave holes of their own
_UNSEEN_SHARE = 0.2  # of the rows; flats and graphs of many dimensions fit their own rows far better than others
_LEAST_ROUND_REACH = 1 / 64  # in deviations of the rows


class Proposal(NamedTuple):
    dim: int
    reach: float
    squares: Floats  # its squared distances from some training rows
    shape: Callable[[], Any]  # most flats are never needed, so a shape is made on demand


@dataclass(frozen=True)
class Proposer:
    """Lengths are in the units of the rows."""

    rows: Any  # in random order
    table: Table
    wide: Sample  # on many axes, without the far rows and the unseen ones
    unseen: Any
    pieces: int
    rng: np.random.Generator

    @property
    def deviation(self) -> float:
        return self.wide.frame.scale * math.sqrt(self.wide.variance)

    @property
    def most(self) -> int:
        """The highest dimension that is looked at."""
        return min(MOST_AXES, self.rows.shape[1] - 1)

    def points(self, reach: float, budget: Budget, run: Run) -> Proposal:
        return self._proposal(point_set(self.rows, reach, budget, run), self.rows[:_CHECKED_ROWS])

    def flats(self) -> list[Proposal]:
        """One of each dimension from 1, along the principal axes."""
        frame = self.wide.frame
        local, off_axes = frame.split(self.unseen)
        halves = quadrics.halves_about(self.wide.points)
        middle = (self.wide.points.max(axis=0) + self.wide.points.min(axis=0)) / 2
        beyond_edges = np.maximum(np.abs(local - middle) - halves, 0) ** 2
        return [
            Proposal(
                dim,
                math.inf,
                (beyond_edges[:, :dim].sum(axis=1) + squared_norms(local[:, dim:])) * frame.scale**2 + off_axes,
                lambda dim=dim: self._flat(dim),  # type: ignore[misc]
            )
            for dim in range(1, min(local.shape[1], self.most) + 1)
        ]

    def graph(self, dim: int, reach: float, budget: Budget, run: Run) -> Proposal | None:
        """A quadratic graph over the principal axes. None if there are too few rows or axes, or too little work."""
        sample = self.wide
        if len(sample.weights) < least_rows(1) or dim >= sample.points.shape[1] or run.stopped:
            return None
        if budget.exhausted(3 * quadrics.graph_work(sample, dim)):
            return None
        squares = squared_norms(sample.points[:, dim:])
        weights = sample.weights * (squares <= sample.cap(squares, sample.weights))
        bent = quadrics.best_graph(sample, dim, reach / sample.frame.scale, weights, budget)
        budget.spend(bent.search_work(self.unseen.shape[0]))
        return self._proposal(self._placed(bent, budget, run), self.unseen)

    def round(self, dim: int, reach: float, budget: Budget, run: Run) -> Proposal | None:
        """A sphere or a torus, or one for each piece. A reach of 0 asks for none in particular."""
        reach = reach or _LEAST_ROUND_REACH * self.deviation
        is_possible = reach and dim <= MOST_ROUND_DIM and len(self.table.masses) >= least_rows(dim)
        if not is_possible or run.stopped or budget.exhausted():
            return None
        near = self.table.take(~far_rows(self.table)).rows
        shape = best_round_member(near, Manifolds(dim, reach=reach), 0.0, budget, self.rng, run, most_parts=self.pieces)
        return None if shape is None else self._proposal(shape, self.rows[:_CHECKED_ROWS])

    def smooth(
        self, dim: int, reaches: Iterable[float], budget: Budget, run: Run, *, again: bool = False
    ) -> Iterator[Proposal]:
        """From one search, a fit as by `fit_manifold` for each reach, until there is none. 0 asks for its own.

        A search that is made `again` leaves some rows out, as the few that misled the last one may be among them.
        """
        table = self.table.take(self.rng.random(len(self.table.masses)) < _KEPT_AGAIN) if again else self.table
        if dim > MOST_SMOOTH_DIM or len(table.masses) < least_rows(dim) or run.stopped or budget.exhausted():
            return
        searched = survey(table, dim, None, budget, self.rng, run)
        for reach in reaches:
            found = searched.best(Limits(reach), run)
            if found is None:
                return
            checked = self.rows[:_CHECKED_ROWS]
            budget.spend(_rates.FINISH_MANIFOLD(checked.shape[0], checked.size))
            yield self._proposal(found.shape, checked)
            if run.stopped or budget.exhausted():
                return

    def _flat(self, dim: int) -> SmoothManifold:
        budget = Budget(math.inf)  # a flat costs nothing
        return self._placed(quadrics.graph(self.wide, dim, math.inf, self.wide.weights, budget), budget, Run(n_jobs=1))

    def _placed(self, shape: Polynomial, budget: Budget, run: Run) -> SmoothManifold:
        return placed(shape, shape.reach(budget, run), shape.log_volume(), self.wide)

    @staticmethod
    def _proposal(shape: Any, rows: Any) -> Proposal:
        return Proposal(shape.dim, shape.reach, shape.squared_distance(rows), lambda: shape)


def proposer_for(X: Any, budget: Budget, rng: np.random.Generator, run: Run) -> Proposer:
    """For float64 rows in random order."""
    unseen = min(math.ceil(_UNSEEN_SHARE * X.shape[0]), _CHECKED_ROWS)
    table = table_for(rows_of(X, None), budget, rng, run)
    seen = table_for(rows_of(X[unseen:], None), budget, rng, run)
    wide = sample_of(seen.take(~far_rows(seen)), 1, budget.part(0.3), rng, run, wanted_axes=MOST_AXES)
    return Proposer(X, table, wide, X[:unseen], count_pieces(table, budget.part(0.2), rng, run), rng)
