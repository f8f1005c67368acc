"""Confidence bounds, and the one place that divides delta among them.

Like those of `_core.betting`, these bounds, `kl_at_least` apart, hold at every length of their sequence at once.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._solve.ledger import Bound, Ledger

_TILTS = np.geomspace(1e-4, 30, 120)  # steps of 11%, which lose under 1% of a bound


@dataclass(frozen=True)
class Shares:
    """The chance of failure that each statement of a result may spend. They add up to at most its delta."""

    upper: float
    lower: float
    outside: float

    @classmethod
    def of(cls, delta: float, *, ball_is_fitted: bool, look: int | None = None) -> "Shares":
        """`look` numbers, from 0, the rounds of a procedure that may go on: round j gets 3 / ((j+3) (j+4)) of delta."""
        if look is not None:
            delta *= 3 / ((look + 3) * (look + 4))
        outside = delta / 10 if ball_is_fitted else 0.0
        return cls((delta - outside) / 2, (delta - outside) / 2, outside)


def consistent(lower: float, method: str, upper: float, shares: Shares) -> float:
    """The lower end of an interval, or zero in the unlikely case that it passes the upper end."""
    ledger = Ledger("population", 0.0)
    ledger.record(upper)
    ledger.prove(Bound(lower, method, shares.lower))
    return ledger.lower_bound


def chernoff_at_least(mean: float, n: int, worst: float, delta: float, tilt: float) -> float:
    """A lower bound on the mean of values in [0, worst], when only a lower bound on the mean of n of them is known.

    With q the true mean over `worst`, exp(tilt * sum / worst) / (1 - q + q e^tilt)^n is a supermartingale. The tilt
    must be chosen without the values. At the best one this is the least q with n kl(mean/worst, q) <= ln(1/delta).
    """
    if not worst > 0:
        return 0.0
    return worst * max(math.expm1(tilt * min(mean / worst, 1.0) + math.log(delta) / n) / math.expm1(tilt), 0.0)


def kl_at_least(mean: float, n: int, worst: float, delta: float) -> float:
    """`chernoff_at_least` at its best tilt, which may follow the mean because n is fixed."""
    return chernoff_at_least(mean, n, worst, delta, best_tilt(mean, n, worst, delta)) if mean > 0 else 0.0


def best_tilt(mean: float, n: int, worst: float, delta: float) -> float:
    """The tilt for `chernoff_at_least` if the mean turns out to be this."""
    share = min(mean / worst, 1.0) if worst > 0 else 0.0
    return float(_TILTS[np.argmax(np.expm1(_TILTS * share + math.log(delta) / n) / np.expm1(_TILTS))])
