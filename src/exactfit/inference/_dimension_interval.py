"""The part of `dimension_test` that carries its guarantee, whatever chooses the scale and the witnesses.

The chooser sees only the training rows. Losses here are means of min(distance, reach)^2, as shares of that cap.
The split and both margins go by `_draws`. The chooser gets one row of each training draw, which makes them independent.

- **Lower.** If the dimension is d, one manifold of it is near enough. The flatness bound on the rows is at most that
  manifold's loss on them, which Chernoff's bound ties to its loss on the population. So d is ruled out with a chance of
  at most delta / 2.
- **Upper.** Witnesses are scored on held-out rows in a fixed order, from the highest dimension down, until one fails. A
  wrong upper end needs the first witness that is not near enough to pass, which also has a chance of at most delta / 2.
- **Each dimension's loss** is bounded above by one witness, the highest in dimension that it allows. The least of
  several witnesses' bounds would fail several times as often.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from .._core.betting import Stakes, mean_at_least
from .._core.run import Run
from .._core.types import Floats
from ._budget import Budget
from ._confidence import Shares, kl_at_least
from ._draws import Draws
from ._flat import MOST_ROWS, affordable_rows, flatness_of, mean_losses
from ._shuffled import Shuffled
from ._upper import in_order, rows_to_score, scoring_work

_MOST_TRAINING = 12_000  # the fits gain little from more
_STAKES = Stakes(np.array([0.999, 0.6, 0.15]), np.array([0.85, 0.1, 0.05]))  # most losses are far below the cap


class Scale(NamedTuple):
    reach: float
    share: float  # a manifold is near if its loss is at most this


@dataclass(frozen=True)
class Choice:
    """What the training rows choose."""

    scale: Scale
    most: int  # the highest dimension whose loss is bounded
    witnesses: Sequence[Any]  # shapes with `dim`, `reach` and `squared_distance`


Chosen = TypeVar("Chosen", bound=Choice)


@dataclass(frozen=True)
class Interval(Generic[Chosen]):
    lower: int
    upper: int
    witness: Any
    losses: Floats  # of shape (most + 1, 2): a lower and an upper bound for each dimension
    choice: Chosen
    n_training: int
    n_held_out: int


def dimension_interval(
    X: Any,
    draws: Draws,
    choose: Callable[[Shuffled, int, Budget, Run], Chosen],
    given: Scale | None,
    delta: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> Interval[Chosen]:
    """`choose` gets the training rows and the number held out. A given scale overrules the chosen one."""
    m = X.shape[1]
    size = min(draws.count // 2, _MOST_TRAINING)
    rows = Shuffled.of(X, draws, rng).first(size + MOST_ROWS)
    training, held_out = Shuffled.already(rows[:size]), rows.after(size)
    shares = Shares.of(delta, ball_is_fitted=False)

    # Most of the work may go to the choice. The upper end gets what that leaves.
    # Flatness proves more from all the cells of fewer rows than from some of many, so the time limits its rows too.
    for_lower, for_rest = budget.part(0.25, most=0.25 * run.remaining), budget.part(0.75)
    choice = choose(training, len(held_out), for_rest.part(0.85), run.part(0.7))
    reach, share = given or choice.scale
    run.report(note="testing")

    witnesses = _in_falling_order(choice.witnesses, reach)
    bounds = _witness_bounds(witnesses, held_out, training.width, reach, shares.upper, for_rest, run.part(0.5))
    witness = None
    for shape, bound in zip(witnesses, bounds, strict=True):
        if bound > share:
            break
        witness = shape
    upper = m if witness is None else witness.dim
    upper_losses = np.ones(choice.most + 1)
    for shape, bound in zip(witnesses[::-1], bounds[::-1], strict=True):
        upper_losses[shape.dim :] = bound

    # A given scale saw no rows, and the lower end needs no witness, so then it may use them all.
    counted = affordable_rows(held_out if given is None else rows, for_lower)
    cells = flatness_of(counted, choice.most, reach, for_lower, rng, run)
    lower_losses = losses_at_least(mean_losses(cells, reach, for_lower, run), reach, len(counted), shares.lower)
    lower = int(np.count_nonzero(lower_losses > share))
    if lower > upper:  # the unlikely case that delta allows for
        lower, lower_losses = 0, np.zeros_like(lower_losses)
    return Interval(lower, upper, witness, np.c_[lower_losses, upper_losses], choice, len(training), len(held_out))


def loss_at_most(squares: Floats, reach: float, delta: float, rows: int | None = None) -> float:
    """From a witness's losses on independent draws; with `rows`, a forecast from that many such draws."""
    spare = 1 - np.minimum(squares / reach / reach, 1)
    repeat = 1.0 if rows is None else rows / max(len(spare), 1)
    return 1 - mean_at_least(spare, delta, repeat=repeat, stakes=_STAKES)


def losses_at_least(means: Floats, reach: float, rows: int, delta: float) -> Floats:
    """From lower bounds on the mean capped losses of so many rows, in the rows' own units."""
    return np.array([kl_at_least(mean / reach / reach, rows, 1.0, delta) for mean in means])


def _in_falling_order(witnesses: Sequence[Any], reach: float) -> list[Any]:
    """Those that have the reach, from the highest dimension down."""
    return sorted((shape for shape in witnesses if shape.reach >= reach), key=lambda shape: -shape.dim)


def _witness_bounds(
    witnesses: list[Any], held_out: Shuffled, width: int, reach: float, delta: float, budget: Budget, run: Run
) -> list[float]:
    """Each one's bound, from as many rows as the budget allows for all. It is 1 for those that the time leaves out."""
    works = [scoring_work(shape, width) for shape in witnesses]
    members = rows_to_score(held_out, sum(works), budget)
    bounds = []
    for shape, row_work in zip(witnesses, works, strict=True):
        squares = np.concatenate([np.zeros(0), *in_order(shape.squared_distance, members.rows, row_work, run)])
        losses = members.means(np.minimum(squares, reach * reach))
        budget.spend(len(squares) * row_work, fell_short=len(losses) < len(held_out))
        bounds.append(loss_at_most(losses, reach, delta))
    return bounds
