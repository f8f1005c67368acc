"""The least f for points in a few dimensions, where a search over boxes of centres beats one over members."""

import math

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.stop import StopFlag
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ..bounds.prices._pricing import greatest_profit


def least_f(
    points: Floats, weights: Floats, prices: Floats, unit: float, level: float, tie: float, work: float, stop: StopFlag
) -> tuple[float, Indices, float]:
    """A lower bound on f, within `tie` of its least value if that is below `level`; a set that has it; and the work.

    The prices are for whole points, and are not negative. They and f are in this `unit` of squared distance. If the
    work runs out, the bound is minus infinity.
    """
    scale = 2.0 ** -round(math.log2(unit) / 2)  # a power of two, so that no point moves
    points, unit = points * scale, unit * scale * scale
    each = prices * (unit * (1 + 8 * EPS)) / weights
    ceiling, center, spent = greatest_profit(points, weights, each, -level * unit, tie * unit, rates.EXACT(work), stop)
    members = np.flatnonzero(((points - center) ** 2).sum(axis=1) < each)
    return -ceiling / unit * (1 + 8 * EPS), members, spent / rates.EXACT(1)
