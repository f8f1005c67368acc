"""The lower bound for manifolds of a given reach, from flatness.

It bounds the rows' least loss capped at the squared reach, which is at most the capped loss of the population's best
member. That lies between 0 and the cap, so Chernoff's bound needs no ball, and the true loss is no lower. A smaller
reach gives a wider family and a lower cap; the training rows choose among a few. Rows outside the ball count as zero,
so that the bound holds whether or not the population is projected onto it.

Where a draw has several rows they share its weight, and Chernoff's bound is for the draws' mean losses.
"""

from typing import Any

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from ..families import Manifolds
from ..manifolds.bounds import flatness
from ._ball import Ball
from ._budget import Budget
from ._confidence import kl_at_least
from ._lower import Lower
from ._shuffled import Shuffled

MOST_ROWS = 200_000  # the tree has no more leaves beyond this, and the margin is already a few percent
_FLAT = 64  # a reach of so many diameters of the ball proves as much as any larger one
_SHORTER = 0.5 ** np.arange(0, 10, 0.5)  # the shares of the family's reach that are tried


def affordable_rows(rows: Shuffled, budget: Budget) -> Shuffled:
    """The first draws, as many as the budget can measure. Chernoff's bound needs that count to ignore their values."""
    count = _measurable(rows.table, budget)
    budget.spend(fell_short=count < min(len(rows), MOST_ROWS))
    return rows.first(count)


def _measurable(table: Any, budget: Budget) -> int:
    """How many rows like this table's."""
    return budget.affordable(MOST_ROWS, lambda count: flatness.forecast(table, count, table.shape[1]))


def flatness_of(
    rows: Shuffled,
    most: int,
    largest: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
    counted: np.ndarray | float = 1.0,
) -> flatness.Flatness:
    """Its bounds are means over these draws. Only the rows that the table's mask `counted` marks add anything."""
    members = rows.members(_measurable(rows.table, budget))
    weights = np.zeros(rows.table.shape[0])
    weights[members.rows.order] = members.weights
    cells = flatness.measure(rows.table, weights * counted, most, largest, budget.left, rng, run)
    budget.spend(cells.work, fell_short=cells.spent)
    return cells


def mean_losses(cells: flatness.Flatness, reach: float, budget: Budget, run: Run) -> Floats:
    """For each dimension from 0, a lower bound on the measured rows' mean capped loss."""
    budget.spend(cells.bounds_work)
    return cells.bounds(reach, run)


def flat_bound(
    family: Manifolds,
    training: Shuffled,
    held_out: Shuffled,
    ball: Ball,
    delta: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> Lower:
    inside = ball.distances(held_out.table, run.threads) <= ball.limit if ball.is_fitted else 1.0
    reach = min(family.reach, _FLAT * ball.diameter or family.reach)
    if reach > ball.limit / 4:  # only then can the cap be so far above the losses that a lower one does better
        # Most of a trial's work is in trying the reaches.
        for_cells = budget.part(0.08)
        trial = flatness_of(
            affordable_rows(training, for_cells), family.dim, reach, for_cells, rng, run.part(0.3), inside
        )
        rows = min(len(held_out), MOST_ROWS)
        reach = max(
            reach * _SHORTER,
            key=lambda each: kl_at_least(mean_losses(trial, each, budget, run)[-1], rows, each * each, delta),
        )
    held_out = affordable_rows(held_out, budget)
    cells = flatness_of(held_out, family.dim, reach, budget, rng, run, inside)
    mean = float(mean_losses(cells, reach, budget, run)[-1])
    bound = kl_at_least(mean, len(held_out), reach * reach, delta)
    return Lower(bound, estimate=mean, ceiling=mean, flat_draws=f"{len(held_out):,} {held_out.unit}" if bound else "")
