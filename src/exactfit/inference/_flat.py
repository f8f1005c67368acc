"""The lower bound for manifolds of a given reach, from flatness.

It bounds the rows' least loss capped at the squared reach, which is at most the capped loss of the population's best
member. That lies between 0 and the cap, so Chernoff's bound needs no ball, and the true loss is no lower. A smaller
reach gives a wider family and a lower cap; the training rows choose among a few. Rows outside the ball count as zero,
so that the bound holds whether or not the population is projected onto it.
"""

import numpy as np

from .._core.run import Run
from ..families import Manifolds
from ..manifolds.bounds.flatness import Flatness, measure
from ._ball import Ball
from ._confidence import kl_at_least
from ._shuffled import Shuffled

_MOST_ROWS = 200_000


def flatness_of(
    rows: Shuffled, most: int, largest: float, rng: np.random.Generator, run: Run, counted: np.ndarray | float = 1.0
) -> Flatness:
    """Its bounds are means over these rows, of which only those that the table's mask `counted` marks add anything."""
    weights = np.zeros(rows.table.shape[0])
    weights[rows.order] = 1 / len(rows)
    return measure(rows.table, weights * counted, most, largest, np.inf, rng, run)


def flat_bound(
    family: Manifolds,
    training: Shuffled,
    held_out: Shuffled,
    ball: Ball,
    delta: float,
    rng: np.random.Generator,
    run: Run,
) -> tuple[float, float]:
    """The bound, and what it would be without its confidence margin."""
    held_out = Shuffled(held_out.table, held_out.order[:_MOST_ROWS])
    inside = ball.distances(held_out.table, run.threads) <= ball.limit if ball.is_fitted else 1.0
    reach = min(family.reach, 64 * ball.diameter or family.reach)
    if reach > ball.limit / 4:
        trial = flatness_of(training, family.dim, reach, rng, run.part(0.3), inside)
        reach = max(
            reach * 0.5 ** np.arange(0, 10, 0.5),
            key=lambda each: kl_at_least(trial.bounds(each)[-1], len(held_out), each * each, delta),
        )
    mean = float(flatness_of(held_out, family.dim, reach, rng, run, inside).bounds(reach)[-1])
    return kl_at_least(mean, len(held_out), reach * reach, delta), mean
