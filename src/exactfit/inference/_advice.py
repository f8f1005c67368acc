"""What could settle an undecided test."""

import math

from ..families import Solvable
from ._confidence import Shares
from ._lower import Lower
from ._planning import Planner
from ._upper import Upper

ROWS, TIME, WITNESS = "more rows", "more time", "a better witness"
_FACTORS = (1.5, *(2**j for j in range(1, 20)))


def advise(
    max_loss: float, upper: Upper | None, lower: Lower, planner: Planner, shares: Shares, cut_short: bool
) -> tuple[tuple[str, ...], str]:
    """The remedies, most likely first, and the reason for them."""
    if upper is not None and len(upper.losses) < planner.n:
        return (TIME,), "the time or the work ran out before the witness was scored on every held-out row"
    if upper is not None and upper.bound == math.inf:
        return (ROWS,), f"so few {planner.training.unit} cannot show that the ball holds most of the population"
    if upper is not None and upper.mean < max_loss:
        factor = next((factor for factor in _FACTORS if upper.forecast(factor, shares.upper) <= max_loss), 0)
        guess = f", and about {factor:,} times as many {planner.training.unit} should close it" if factor else ""
        return (ROWS,), f"the witness's loss is below max_loss, so only the confidence margin is in the way{guess}"
    used_all = lower.plan is None or (lower.blocks + 1) * lower.plan.size > planner.n
    if lower.estimate > max_loss:
        return (
            (ROWS,) if used_all else (TIME,),
            f"the rows' bounds point to {lower.estimate:.4g}, so only the confidence margin is in the way",
        )
    if lower.ceiling > max_loss:
        return (TIME,), f"the blocks' best fits point to {lower.ceiling:.4g}, but their proofs are unfinished"
    if cut_short or planner.cut_short:
        return (TIME,), "the time or the work ran out before the lower bound had been taken as far as it goes"
    if isinstance(planner.family, Solvable) or planner.potential > max_loss:
        return (
            (ROWS, TIME) if used_all else (TIME, ROWS),
            "the best loss seems to be above max_loss, but showing it takes larger blocks",
        )
    if upper is None:
        return (WITNESS,), "no built-in shape belongs to this family, and the lower bound cannot prove enough"
    if getattr(planner.family, "volume", 0) is None:
        return (WITNESS, ROWS), f"the witness is too far from the rows, and flatness proves only {lower.bound:.2g}"
    reach = f"can prove only about {planner.potential:.2g}" if planner.potential else "proves nothing"
    more = TIME if planner.could_refine else ROWS
    return (WITNESS, more), f"the witness is too far from the rows, and without {more} covering by balls {reach}"
