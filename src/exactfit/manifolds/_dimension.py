"""Witnesses for the dimension: for each reach, the least dimension in which a manifold comes near enough to some rows.

Nothing here is a guarantee. The test scores what this proposes on other rows.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.rows import rows_of
from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from ._members import Limits, placed
from ._survey import survey, table_for
from .heuristics import quadrics
from .heuristics.sample import MOST_AXES, far_rows, least_rows, sample_of
from .shapes.smooth import SmoothManifold

_CHECKED_ROWS = 1500
_MOST_SMOOTH_DIM = 4

Test = Callable[[Floats, float], bool]  # whether a manifold at these squared distances is likely to pass at a reach


class Proposal(NamedTuple):
    shape: Any
    squares: Floats  # of some of the rows


class Proposer:
    """Lengths are in the units of the rows."""

    def __init__(self, X: Any, passes: Test, rng: np.random.Generator, run: Run, budget: Budget) -> None:
        self._passes, self._run, self._budget, self._rng = passes, run, budget, rng
        self._table = table_for(rows_of(X, None), budget, rng, run)
        self._table = self._table.take(~far_rows(self._table))
        self._wide = sample_of(self._table, 1, budget.part(0.3), rng, run, wanted_axes=MOST_AXES)
        self.deviation = self._wide.frame.scale * math.sqrt(self._wide.variance)
        self.most = min(self._wide.points.shape[1], X.shape[1] - 1)  # dimensions
        self._checked = np.flatnonzero(self._wide.held_out)[:_CHECKED_ROWS]
        self._graphs: dict[tuple[int, float], Proposal] = {}
        self.found: list[Proposal] = []

    def _proposal(self, shape: Any) -> Proposal:
        return Proposal(shape, shape.squared_distance(self._table.rows[self._checked]))

    def fit_free_forms(self, reach: float | None, excluded: int) -> None:
        """Fits from dimension `excluded` up, until one passes at its own or a given reach."""
        for dim in range(max(excluded, 1), min(self.most, _MOST_SMOOTH_DIM) + 1):
            if len(self._table.masses) < least_rows(dim) or self._run.stopped or self._budget.exhausted():
                return
            run = self._run.part(0.5)
            found = survey(self._table, dim, None, self._budget.part(0.4), self._rng, run).best(
                Limits(reach or 0.0), run
            )
            if found is not None and 0 < found.shape.reach < math.inf:
                self.found.append(proposal := self._proposal(found.shape))
                if self._passes(proposal.squares, reach or min(found.shape.reach, 2 * self.deviation)):
                    return

    def flat_dimension(self, reach: float) -> int:
        """The least in which a flat is likely to pass; `most` + 1 if there is none."""
        sample = self._wide
        tails = (sample.points[self._checked] ** 2)[:, ::-1].cumsum(axis=1)[:, ::-1] + sample.lost[self._checked, None]
        tails = np.c_[tails, sample.lost[self._checked]] * sample.frame.scale**2
        return _least(lambda dim: self._passes(tails[:, dim], reach), 1, self.most + 1)

    def graph_dimension(self, reach: float, low: int, high: int) -> int:
        """The least from `low` in which a quadratic graph is likely to pass, or else `high`."""

        def passes(dim: int) -> bool:
            if (dim, reach) not in self._graphs and not (self._run.stopped or self._budget.exhausted()):
                self._graphs[dim, reach] = self._proposal(self.graph(dim, reach, every_row=False))
            return (dim, reach) in self._graphs and self._passes(self._graphs[dim, reach].squares, reach)

        return _least(passes, max(low, 1), high - 1) if high > max(low, 1) and passes(high - 1) else high

    def graph(self, dim: int, reach: float, *, every_row: bool = True) -> SmoothManifold:
        """Flat or quadratic, whichever does better on rows that it was not fitted to."""
        sample, budget, run = self._wide, self._budget, self._run
        shape = quadrics.graph(sample, dim, math.inf, sample.weights, budget)
        if not run.stopped and len(sample.weights) >= least_rows(1):
            squares = shape.searcher(1e-3)(sample.points)[1]
            weights = sample.weights * (squares <= sample.cap(squares, sample.weights))
            bent = quadrics.best_graph(sample, dim, reach / sample.frame.scale, weights, budget, refit=every_row)
            shape = bent if bent.reach(budget, run) * sample.frame.scale >= reach else shape
        return placed(shape, shape.reach(budget, run), shape.log_volume(), sample)


def _least(passes: Callable[[int], bool], low: int, high: int) -> int:
    """By bisection, given that `high` passes."""
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if passes(middle) else (middle + 1, high)
    return high
