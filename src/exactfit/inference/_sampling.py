"""What `subsample_fit` was asked, and the drawing, enclosing and fitting of rows that each of its procedures needs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.names import aligned
from .._core.run import Run
from .._core.types import Indices
from .._core.underflow import check_spread
from ..families import Solvable
from ._ball import Ball
from ._budget import Budget
from ._draws import Draws
from ._solve import ROWS_TO_FIT, TOL, solve, witness_work
from ._sources import Source

_MOST_OUTSIDE = 0.05  # a ball that may miss more of the population supports no "confident"


class Outcome(NamedTuple):
    """A fit and what is known of it, as in `SubsampleFit`."""

    fit: Any
    sample: Any
    ball: Ball
    excess_bound: float
    lower: float = 0.0
    upper: float = math.inf
    outside_share: float = 0.0
    is_certain: bool = False


@dataclass
class Sampling:
    """With `draws`, the population is the one behind the array, and each stretch or group gives one row at most."""

    source: Source
    draws: Draws | None
    family: Solvable
    eps: float
    delta: float
    radius: float | None
    center: Any
    budget: Budget
    rng: np.random.Generator
    drawn: int = 0
    out_of_time: bool = False  # whether another round would overrun the time limit
    enclosing: Ball | None = None  # found by reading a whole array
    picked: Indices = field(default_factory=lambda: np.zeros(0, np.intp))  # the rows that `draws` have given

    @property
    def supply(self) -> float:
        """How many independent rows can be drawn in all."""
        return math.inf if self.draws is None else self.draws.count

    @property
    def population_rows(self) -> float:
        """Finite only if the array itself is the population."""
        return self.source.n_rows if self.draws is None else math.inf

    @property
    def ball_is_fitted(self) -> bool:
        return self.radius is None and self.enclosing is None

    def is_enough(self, outcome: Outcome) -> bool:
        return outcome.excess_bound <= self.eps and outcome.outside_share <= _MOST_OUTSIDE

    def enclose(self, first: Any, run: Run) -> bool:
        """Find a ball about the first rows' mean that holds all of an array. False if the run stops first."""
        if self.radius is not None or self.population_rows == math.inf:
            return True
        ball = self.ball_around(first)
        for rows in self.source.scan():
            if run.stopped:
                return False
            ball = replace(ball, radius=max(ball.radius, float(ball.distances(rows, run.threads).max())))
        self.enclosing = replace(ball, is_fitted=False)
        return True

    def unenclosed(self, rows: Any, run: Run) -> Outcome:
        """A fit with no bound, since the rows that were not read could be anywhere."""
        ball = self.ball_around(rows)
        return Outcome(self.fit(rows, ball, run, 0.0), rows, ball, math.inf, outside_share=1.0)

    def ball_around(self, rows: Any) -> Ball:
        if self.enclosing is not None:
            return self.enclosing
        return Ball.around(rows, self.radius, aligned(self.center, self.source.names, "center"), self.source.kernel)

    def draw(self, n: int) -> Any:
        if self.draws is None:
            return self._checked(*self.source.draw(n, self.rng))
        used = np.sort(self.draws.locate(self.picked)[0])
        ranks = self.rng.choice(self.draws.count - len(used), n, replace=False)  # among those that are not used
        fresh = ranks + np.searchsorted(used - np.arange(len(used)), ranks, side="right")
        numbers = self.draws.pick(fresh, self.rng)
        self.picked = np.r_[self.picked, numbers]
        return self._checked(self.source.read(numbers), numbers)

    def to_fit(self, first: Any) -> Any:
        """The first rows that were drawn or, if they are few, more rows of the same stretches or groups."""
        count = first.shape[0]
        if self.draws is None or 2 * count > ROWS_TO_FIT:
            return first
        numbers = self.rng.permutation(self.draws.companions(self.picked[:count], ROWS_TO_FIT // count)[0])
        return self._inside(self.source.read(numbers), numbers)

    def without_a_claim(self, most: int | None, run: Run) -> Outcome:
        """A fit with no bound, to rows from anywhere in the array."""
        n = int(self.source.n_rows)
        numbers = self.rng.choice(n, min(n, most or ROWS_TO_FIT, ROWS_TO_FIT), replace=False)
        rows = self._checked(self.source.read(numbers), numbers)
        ball = self.ball_around(rows)
        fit = self.fit(rows, ball, run, min(witness_work(self.family), self.budget.left))
        return Outcome(fit, rows, ball, math.inf, outside_share=float(ball.is_fitted))

    def read_all(self) -> Any:
        numbers = np.arange(int(self.source.n_rows))
        return self._checked(self.source.read(numbers), numbers)

    def _checked(self, rows: Any, numbers: Indices | None) -> Any:
        if not self.drawn:
            check_spread(rows, name="the rows drawn from source")
        self.drawn += rows.shape[0]
        return self._inside(rows, numbers)

    def _inside(self, rows: Any, numbers: Indices | None) -> Any:
        if self.radius is not None:
            self.ball_around(rows).check(rows, numbers)
        return rows

    def fit(self, rows: Any, ball: Ball, run: Run, effort: float, tol: float | None = None) -> Any:
        """With `tol`, the fit is proven too."""
        fit, work = solve(
            ball.for_solver(rows),
            self.family,
            ball.solver_kernel,
            tol=TOL if tol is None else tol,
            prove=tol is not None,
            rng=self.rng,
            run=run.part(quiet=tol is None),
            effort=effort,
        )
        self.budget.spend(work)
        return fit
