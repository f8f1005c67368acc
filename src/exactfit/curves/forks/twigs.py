"""Tell a twig that follows a strand of rows from one that only wanders within the noise.

A real twig has empty space on both sides. So its rows are much farther from the rest of the tree than they are spread
about the twig, in the plane of the fork. The ratio of the two is the twig's *prominence*. It is judged on the outer
half of the twig, which the crowd at the fork does not reach. It has no unit, and does not depend on the twig's share of
the weight or on the number of columns. A twig in a Gaussian cloud has about 2, and one of many that fill a sheet has 2
to 3.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats
from exactfit.kernels.segments import Feet, Segments

from .tree import Tree, Twig

PROMINENT = 2.7
LEAST_ROWS = 5  # on a twig's outer half: fewer can lie in line by chance
_CLOSE_SHARE = 0.2  # of its rows may be near the rest of the tree; in a filled sheet more are
_MEDIAN_DEVIATION = 0.6745  # of a standard normal variable


class Evidence(NamedTuple):
    twig: Twig
    gain: float  # by how much the loss would rise without it
    prominence: float


def evidence_for(tree: Tree, points: Floats, weights: Floats, feet: Feet) -> list[Evidence]:
    """For each twig. `feet` are those of the points."""
    branch = tree.branch_of[feet.edge]
    found = []
    for twig in tree.twigs:
        rows = np.flatnonzero(branch == twig.branch)
        own = Feet(feet.edge[rows], feet.share[rows], feet.squares[rows])
        found.append(_judged(tree, twig, points[rows], weights[rows], own))
    return found


def next_to_go(evidence: list[Evidence], leaves: int | None) -> list[Twig]:
    """Some of the twigs that are not prominent; or with `leaves`, some of those that there are too many."""
    if leaves is None:
        return _lesser_half([each for each in evidence if each.prominence < PROMINENT], len(evidence))
    return _lesser_half(evidence, len(evidence) - leaves)


def _lesser_half(weak: list[Evidence], most: int) -> list[Twig]:
    """Two twigs may look weak only because they share one strand. So just the lesser half goes, one from each fork."""
    count = min((len(weak) + 1) // 2, most)
    lesser = sorted(weak, key=lambda each: each.gain)[:count]
    return list({int(each.twig.path[0]): each.twig for each in lesser[::-1]}.values())


def _judged(tree: Tree, twig: Twig, points: Floats, weights: Floats, feet: Feet) -> Evidence:
    if not len(points):
        return Evidence(twig, 0.0, 0.0)
    rest = Segments(tree.vertices, tree.edges[tree.branch_of != twig.branch])
    gains = np.maximum(rest.project(points).squares - feet.squares, 0)
    gain = float(weights @ gains)

    fork, leaf = tree.depths[twig.path[[0, -1]]]
    depths = tree.depth_at(feet.edge, feet.share)
    outer = np.flatnonzero(np.abs(depths - fork) > np.abs(depths - leaf))
    if len(outer) < LEAST_ROWS:
        return Evidence(twig, gain, 0.0)
    residuals = points[outer] - tree.points(feet.edge[outer], feet.share[outer])
    offsets = _quantiles(np.abs(residuals @ _across(tree, twig).T), weights[outer], 0.5)
    clearance = math.sqrt(_quantiles(gains[outer, None], weights[outer], _CLOSE_SHARE)[0])
    # Few rows may look narrow by chance, the more so since the twig was fitted to them.
    effective = weights[outer].sum() ** 2 / (weights[outer] @ weights[outer])
    rows = min(len(outer), 2 * effective)  # a resample's weights halve the effective number, but add no chance
    width = offsets.max() / _MEDIAN_DEVIATION * (1 + 3 / math.sqrt(max(rows - 3, 0.1)))
    return Evidence(twig, gain, clearance / (width + 1e-150))


def _across(tree: Tree, twig: Twig) -> Floats:
    """Unit vectors at right angles to the twig, towards each of the other branches at its fork."""
    fork = twig.path[0]
    others = [path if path[0] == fork else path[::-1] for path in tree.branches if fork in (path[0], path[-1])]
    # A twig's own number of edges along each, so that the plane is as wide as the twig is long.
    ends = [path[min(len(twig.path), len(path)) - 1] for path in others if path[1] != twig.path[1]]
    own = tree.vertices[twig.path[-1]] - tree.vertices[fork]
    arms = tree.vertices[ends] - tree.vertices[fork]
    arms -= np.outer(arms @ own / (own @ own + 1e-300), own)
    return arms / (np.linalg.norm(arms, axis=1, keepdims=True) + 1e-300)


def _quantiles(values: Floats, weights: Floats, share: float) -> Floats:
    """Of each column. NumPy's weighted quantile takes many times as long on so few rows."""
    order = values.argsort(axis=0)
    middle = (weights[order].cumsum(axis=0) < share * weights.sum()).sum(axis=0)
    columns = np.arange(values.shape[1])
    return values[order[middle, columns], columns]
