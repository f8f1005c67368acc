"""Confidence bounds on a mean, by betting.

They rest on Ville's inequality: a non-negative supermartingale that starts at 1 ever reaches 1/delta with a chance of
at most delta. So each holds at every length of its sequence at once, and a caller may stop when it likes, for any
reason. Each also only weakens if a value is replaced by a worse one, such as a weaker lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from .types import Floats


class Stakes(NamedTuple):
    """A mixture of constant bets."""

    fractions: Floats  # of the wealth, bet on each value; steady values favour the largest
    weights: Floats  # summing to at most 1


# A stake of weight w costs ln(1/w) beside ln(1/delta). Halving stakes leave one close to the best for any variance.
CAUTIOUS = Stakes(
    np.array([0.99, 0.9, 0.7, *0.5 ** np.arange(1, 13)]),
    np.array([0.35, 0.14, 0.09, *np.full(6, 0.055), *np.full(6, 0.015)]),
)
BOLD = Stakes(np.array([0.9999, 0.9, 0.6, 0.3]), np.array([3, 1, 1, 1]) / 6)  # for a few values that vary little
_NODES = 512  # of the histogram, which makes a bisection's cost independent of the number of values
_BISECTIONS = 44  # to 13 digits, and so no further than rounding in the wealth allows


def mean_at_least(values: Floats, delta: float, *, repeat: float = 1.0, stakes: Stakes = CAUTIOUS) -> float:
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
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        factors = 1 + np.outer(stakes.fractions, nodes / middle - 1)
        log_wealth = repeat * np.log(factors) @ counts + np.log(stakes.weights)
        if np.logaddexp.reduce(log_wealth) >= -math.log(delta):
            low = middle
        else:
            high = middle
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
