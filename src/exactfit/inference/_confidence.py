"""Confidence bounds, and the one place that divides delta among them.

The bounds on means rest on Ville's inequality: a non-negative supermartingale that starts at 1 ever reaches 1/delta
with a chance of at most delta. So each holds at every length of its sequence at once, and a caller may stop when it
likes, for any reason. Each also only weakens if a value is replaced by a worse one, such as a weaker lower bound.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._core.types import Floats

# The shares of its wealth that a gambler stakes, and the weight of each such gambler. Steady values favour the boldest.
_STAKES = np.array([0.99, 0.9, 0.7, *0.5 ** np.arange(1, 13)])
_WEIGHTS = np.array([0.35, 0.14, 0.09, *np.full(6, 0.055), *np.full(6, 0.015)])
_NODES = 512
_TILTS = np.geomspace(1e-4, 30, 120)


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


def mean_at_least(values: Floats, delta: float, *, repeat: float = 1.0) -> float:
    """A lower bound on the mean of independent, identically distributed values that are not negative.

    If the mean is at most m, then for a stake s in [0, 1] the wealth prod(1 - s + s x/m) is a supermartingale, and so
    is any mixture over s. The bound is the largest m at which the mixture has reached 1/delta. A large stake wins when
    the values vary little, so the bound adapts to their variance. `repeat` forecasts the bound from more such values.
    """
    if not len(values) or not values.max() > 0:
        return 0.0
    unit = float(values.max())
    nodes, counts = _histogram(values / unit)
    low, high = 0.0, float(nodes @ counts / counts.sum())
    for _ in range(44):
        middle = (low + high) / 2
        log_wealth = repeat * np.log1p(np.outer(_STAKES, nodes / middle - 1)) @ counts + np.log(_WEIGHTS)
        low, high = (middle, high) if np.logaddexp.reduce(log_wealth) >= -math.log(delta) else (low, middle)
    return low * unit


def mean_at_most(values: Floats, worst: float, delta: float, *, repeat: float = 1.0) -> float:
    """An upper bound on the mean of independent, identically distributed values that cannot exceed `worst`."""
    return worst - mean_at_least(np.maximum(worst - values, 0), delta, repeat=repeat)


def _histogram(values: Floats) -> tuple[Floats, Floats]:
    """Split each value between its two neighbours on a grid. The logarithm is concave, so this lowers wealth."""
    low, high = values.min(), values.max()
    if len(values) <= _NODES:
        return values, np.ones(len(values))
    position = (values - low) / ((high - low) or 1.0) * (_NODES - 1)
    below = np.minimum(position.astype(np.intp), _NODES - 2)
    above = position - below
    counts = np.bincount(below, 1 - above, _NODES) + np.bincount(below + 1, above, _NODES)
    return np.linspace(low, high, _NODES), counts.astype(np.float64)


def chernoff_at_least(mean: float, n: int, worst: float, delta: float, tilt: float) -> float:
    """A lower bound on the mean of values in [0, worst], when only a lower bound on the mean of n of them is known.

    With q the true mean over `worst`, exp(tilt * sum / worst) / (1 - q + q e^tilt)^n is a supermartingale. The tilt
    must be chosen without the values. At the best one this is the least q with n kl(mean/worst, q) <= ln(1/delta).
    """
    if not worst > 0:
        return 0.0
    return worst * max(math.expm1(tilt * min(mean / worst, 1.0) + math.log(delta) / n) / math.expm1(tilt), 0.0)


def best_tilt(mean: float, n: int, worst: float, delta: float) -> float:
    """The tilt for `chernoff_at_least` if the mean turns out to be this."""
    share = min(mean / worst, 1.0) if worst > 0 else 0.0
    return float(_TILTS[np.argmax(np.expm1(_TILTS * share + math.log(delta) / n) / np.expm1(_TILTS))])


def share_at_most(hits: int, n: int, delta: float) -> float:
    """An upper bound on a probability, from the hits among n trials."""
    return mean_at_most(np.repeat([1.0, 0.0], [hits, n - hits]), 1.0, delta)
