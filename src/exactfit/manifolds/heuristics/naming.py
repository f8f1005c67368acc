"""The tests by which a template earns its name. Each gives its objection in words, or None.

A low loss is not enough. An arc follows a circle as closely as a circle does, and a sphere can hold a bowl. So a
template must also keep neighbours together, and must not close up over places where there are no rows.
"""

import math

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..maps.base import Template
from .skeleton import Skeleton, degree
from .smoothing import Fit, nearest
from .voids import coverage_of

NEAR = 0.15  # a name is worth this share of the loss
_SLACK = 1e-4  # of the variance: on rows without noise, charts beat any template by a large factor that means nothing
_ERRORS = 2.0  # standard errors, so that no four rows alone can deny a name
_FEW_ROWS = 6.0  # over the number of held-out rows: a further share, as few rows tell two fits apart only roughly
_TORN_RANKS = 6, 10, 20  # times the degree, for curves, surfaces and the rest: three to six times as far as a neighbour
_TORN_BLUR = 0.7  # in radii of the charts: in loud noise they leave the nodes in several strands, this far out of order
_MISSED = 0.004  # of the rows; noise alone puts almost none so far out
_DOUBLING_ROWS = 300  # tell a doubled stretch of a twentieth from none
_DOUBLED = 0.025  # a curve that only crosses itself, and strays, mislead fewer rows than this share
_MOST_STRESS = 0.13  # a hemisphere has 0.08, and a tube that is pressed flat into a ring 0.25
_MOST_STRETCH = 3.5  # true sheets have up to 2.2, beside a hole; one that is twisted onto a Möbius band has 6 or more
_COVERING_ROWS = 4000  # more would show only smaller voids than matter
_STRAY_TEARS = 3  # edges of a skeleton that may be wrong; the shortest seam or fold crosses more
_PROBES = 1500  # places on a template: thirty fall in the least void that counts
_VOID_SHARE = 0.02  # of a closed surface: a smaller hole does not change what one would call it


def work_of(skeleton: Skeleton) -> float:
    """About what the tests of one template's shape cost, with a second look at its tears."""
    count = len(skeleton.nodes)
    return 2 * _rates.SCALING(count**2) + _rates.SCALING((count + _DOUBLING_ROWS) ** 2)


def comes_near(
    losses: Floats, yardstick: Floats, weights: Floats, share: float, errors: float, slack: float = 0.0
) -> bool:
    """Whether the losses are within this share of the yardstick's, give or take so many standard errors."""
    shares = weights / weights.sum()
    excess = losses - yardstick
    mean = float(shares @ excess)
    draws = np.minimum(shares, np.median(shares[shares > 0]))  # a heavy row is many draws that agree
    error = math.sqrt(float(shares * draws @ (excess - mean) ** 2))
    loss = float(shares @ yardstick)
    return mean - min(errors * error, loss) <= share * loss + slack  # however few the rows, twice the loss is not near


def loses_too_much(losses: Floats, free: Floats, weights: Floats, variance: float) -> str | None:
    share = NEAR + _FEW_ROWS / np.count_nonzero(weights)
    if comes_near(losses, free, weights, share, _ERRORS, _SLACK * variance):
        return None
    return "it is clearly farther from the held-out rows than the free fit is"


def misses_rows(squares: Floats, free: Floats, cap: float) -> str | None:
    """A branch that a template leaves out may have too few held-out rows to show in their mean."""
    if np.count_nonzero((squares > cap) & (free < cap / 4)) > _MISSED * len(squares) + _STRAY_TEARS:
        return "it misses rows that the free fit reaches"
    return None


def torn(shape: Template, skeleton: Skeleton, allowed: float, budget: Budget, run: Run) -> str | None:
    """Two neighbours in the skeleton are torn apart if, along the template, many other nodes come before either.

    A share `allowed` of the edges may be torn, beyond those that are always put down to chance.
    """
    parameters = nearest(shape, skeleton.nodes, budget, run)[0]
    count, (first, second) = len(parameters), skeleton.graph.edges.T
    budget.spend(_rates.SCALING(count**2))
    ways = shape.ways(parameters)
    horizons = _horizons(ways, skeleton, shape.dim)
    are_torn = ways[first, second] > np.maximum(horizons[first], horizons[second])
    if shape.topology == "sheet" and shape.dim == 2:
        are_torn |= _are_stretched(ways[first, second], skeleton)
    if np.count_nonzero(are_torn) > allowed * len(first) + _STRAY_TEARS:
        return "it parts rows that are neighbours, along a seam or a fold"
    if shape.topology == "sheet" and _stress(ways, skeleton.geodesics) > _MOST_STRESS + allowed:
        return "its flat coordinates distort the distances along the rows"
    return None


def doubled(fit: Fit, points: Floats, skeleton: Skeleton, allowed: float, budget: Budget, run: Run) -> str | None:
    """Where a template passes the same place twice, the nodes may all keep to one layer. The noisy rows do not.

    `points` are the fit's first rows. A share `allowed` of them may be far along it from their nearest nodes.
    """
    nodes = nearest(fit.map, skeleton.nodes, budget, run)[0]
    points, count = points[:_DOUBLING_ROWS], len(nodes)
    budget.spend(_rates.SCALING((count + len(points)) ** 2))
    ways = fit.map.ways(np.vstack([nodes, fit.parameters[: len(points)]]))
    own = nearest_center(points, skeleton.nodes, n_jobs=1)[0]
    apart = ways[own, count + np.arange(len(points))] > _horizons(ways[:count, :count], skeleton, fit.map.dim)[own]
    return "it passes the same place twice" if apart.mean() > allowed + _DOUBLED else None


def _are_stretched(ways: Floats, skeleton: Skeleton) -> np.ndarray:
    """Which edges have these ways far longer than the rest do. A flat ring can hide a band's twist in a few such."""
    stretches = ways / np.maximum(skeleton.graph.lengths, skeleton.spacing)
    return stretches > _MOST_STRETCH * np.median(ways / skeleton.graph.lengths)


def _stress(ways: Floats, geodesics: Floats) -> float:
    """The relative error of the ways, at their best scale."""
    return math.sqrt(
        max(1 - np.vdot(ways, geodesics) ** 2 / (np.vdot(ways, ways) * np.vdot(geodesics, geodesics) + 1e-300), 0)
    )


def _horizons(ways: Floats, skeleton: Skeleton, dim: int) -> Floats:
    """For each node, how far along the template anything that is near it in space may be."""
    most = min(degree(dim) * _TORN_RANKS[min(dim, 3) - 1], len(ways) // 3)
    return np.maximum(np.partition(ways, most, axis=1)[:, most], _TORN_BLUR * skeleton.blur)


def hollow(shape: Template, points: Floats, least_gap: float, budget: Budget, run: Run) -> str | None:
    """Holes are ordinary in a surface with edges, and its box has empty corners, so only other shapes are tested."""
    if shape.dim > 1 and not shape.closed:
        return None
    parameters = nearest(shape, points[:_COVERING_ROWS], budget, run)[0]
    probes = shape.spread(_PROBES)
    if not shape.closed:  # an arc runs on a little beyond its last rows
        probes = probes.clip(parameters.min(), parameters.max())
    coverage = coverage_of(shape.at(parameters), shape.dim, least_gap, budget)
    if coverage.are_void(shape.at(probes), budget).mean() > (0 if shape.dim == 1 else _VOID_SHARE):
        return "it runs through a place where there are no rows"
    return None
