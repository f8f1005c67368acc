"""The tests by which a template earns its name. Each gives its objection in words, or None.

A low loss is not enough. An arc follows a circle as closely as a circle does, and a sphere can hold a bowl. So a
template must also keep neighbours together, and must not close up over places where there are no rows.
"""

import math

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates
from ..maps.base import Template
from .skeleton import Skeleton, degree
from .smoothing import nearest
from .voids import GRAIN, coverage_of

NEAR = 0.15  # a name is worth this share of the loss
_SLACK = 1e-4  # of the variance: on rows without noise, charts beat any template by a large factor that means nothing
_ERRORS = 2.0  # standard errors, so that no four rows alone can deny a name
_FEW_ROWS = 6.0  # over the number of held-out rows: a further share, as few rows tell two fits apart only roughly
_TORN_RANKS = 6, 10, 20  # times the degree, for curves, surfaces and the rest: three to six times as far as a neighbour
_RAW_TEARS = 0.03  # the share of the edges between a few raw rows that may be wrong; in a cloud, several times more are
_COVERING_ROWS = 4000
_STRAY_TEARS = 3  # edges of a skeleton that may be wrong; the shortest seam or fold crosses more
_PROBES = 1500
_VOID_SHARE = 0.02  # of a closed surface: a smaller hole does not change what one would call it


def comes_near(
    losses: Floats, yardstick: Floats, weights: Floats, share: float, errors: float, slack: float = 0.0
) -> bool:
    """Whether the losses are within this share of the yardstick's, give or take so many standard errors."""
    shares = weights / weights.sum()
    excess = losses - yardstick
    mean = float(shares @ excess)
    draws = np.minimum(shares, np.median(shares[shares > 0]))  # a heavy row is many draws that agree
    error = math.sqrt(float(shares * draws @ (excess - mean) ** 2))
    return mean - errors * error <= share * float(shares @ yardstick) + slack


def loses_too_much(losses: Floats, free: Floats, weights: Floats, variance: float) -> str | None:
    share = NEAR + _FEW_ROWS / np.count_nonzero(weights)
    if comes_near(losses, free, weights, share, _ERRORS, _SLACK * variance):
        return None
    return "it is clearly farther from the held-out rows than the free fit is"


def torn(shape: Template, skeleton: Skeleton, allowed: float, budget: Budget, run: Run) -> str | None:
    """Two neighbours in the skeleton are torn apart if, along the template, many other nodes come before either.

    A share `allowed` of the edges may be torn, beyond those that are always put down to chance.
    """
    parameters = nearest(shape, skeleton.nodes, budget, run)[0]
    count, (first, second) = len(parameters), skeleton.graph.edges.T
    budget.spend(_rates.SCALING(count**2))
    ways = shape.ways(parameters)
    most = min(degree(shape.dim) * _TORN_RANKS[min(shape.dim, 3) - 1], count // 3)
    horizons = np.partition(ways, most, axis=1)[:, most]
    tears = np.count_nonzero(ways[first, second] > np.maximum(horizons[first], horizons[second]))
    if skeleton.is_raw:
        allowed += _RAW_TEARS
    if tears > allowed * len(first) + _STRAY_TEARS:
        return "it parts rows that are neighbours, along a seam or a fold"
    return None


def hollow(shape: Template, skeleton: Skeleton, deviation: float, budget: Budget, run: Run) -> str | None:
    """Holes are ordinary in a surface with edges, and its box has empty corners, so only other shapes are tested."""
    if shape.dim > 1 and not shape.closed:
        return None
    parameters = nearest(shape, skeleton.points[:_COVERING_ROWS], budget, run)[0]
    probes = shape.spread(_PROBES)
    if not shape.closed:  # an arc runs on a little beyond its last rows
        probes = probes.clip(parameters.min(), parameters.max())
    coverage = coverage_of(shape.at(parameters), shape.dim, GRAIN * deviation, budget)
    if coverage.are_void(shape.at(probes), budget).mean() > (0 if shape.dim == 1 else _VOID_SHARE):
        return "it runs through a place where there are no rows"
    return None
