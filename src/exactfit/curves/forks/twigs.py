"""Tell a twig that follows a strand of rows from one that only wanders within the noise.

A real twig has empty space on both sides. So its rows are much farther from the rest of the tree than they are spread
about the twig, in the plane of the fork. The ratio of the two is the twig's *prominence*. It is judged on the outer
half of the twig, which the crowd at the fork does not reach. It has no unit, and does not depend on the twig's share of
the weight or on the number of columns. A twig in a Gaussian cloud has less than 2, and one of many that fill a sheet
seldom has 3.
"""

import itertools
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats, Indices
from exactfit.kernels.segments import Segments

from .tree import Tree, Twig

_PROMINENT = 2.7  # on real cells, forks have 3 to 10; resamples weed out most of a sheet's twigs that pass it
_LEAST_ROWS = 5  # on a twig's outer half: fewer can lie in line by chance
_CLOSE_SHARE = 0.2  # of its rows may be near the rest of the tree; in a filled sheet more are
_MEDIAN_DEVIATION = 0.6745  # of a standard normal variable


class Evidence(NamedTuple):
    twig: Twig
    gain: float  # by how much the loss would rise without it
    prominence: float


def evidence_for(tree: Tree, points: Floats, weights: Floats) -> list[Evidence]:
    """For each twig of a tree that has some."""
    twigs, feet = tree.twigs, tree.project(points)
    twig_of = np.full(len(tree.branches), len(twigs))
    twig_of[[twig.branch for twig in twigs]] = np.arange(len(twigs))
    owner = twig_of[tree.branch_of[feet.edge]]
    rows = owner.argsort(kind="stable")[: np.count_nonzero(owner < len(twigs))]
    points, weights, owner, edge, share = points[rows], weights[rows], owner[rows], feet.edge[rows], feet.share[rows]
    gains = np.maximum(_to_the_rest(tree, points, owner) - feet.squares[rows], 0)
    totals = np.bincount(owner, weights * gains, len(twigs))

    fork, leaf = tree.depths[np.array([twig.path[[0, -1]] for twig in twigs])[owner].T]
    depths = tree.depth_at(edge, share)
    outer = np.flatnonzero(np.abs(depths - fork) > np.abs(depths - leaf))
    residuals = points[outer] - tree.points(edge[outer], share[outer])
    prominences = _prominences(tree, residuals, gains[outer], weights[outer], owner[outer])
    return list(map(Evidence, twigs, totals.tolist(), prominences.tolist()))


def next_to_go(evidence: list[Evidence], leaves: int | None) -> list[Twig]:
    """Some of the twigs that are not prominent; or with `leaves`, some of those that there are too many."""
    if leaves is None:
        return _lesser_half([each for each in evidence if each.prominence < _PROMINENT], len(evidence))
    return _lesser_half(evidence, len(evidence) - leaves)


def _lesser_half(weak: list[Evidence], most: int) -> list[Twig]:
    """Two twigs may look weak only because they share one strand. So just the lesser half goes, one from each fork."""
    count = min((len(weak) + 1) // 2, most)
    lesser = sorted(weak, key=lambda each: each.gain)[:count]
    return list({int(each.twig.path[0]): each.twig for each in lesser[::-1]}.values())


def _to_the_rest(tree: Tree, points: Floats, owner: Indices) -> Floats:
    """Each point's squared distance from the tree without its own twig. They come in the order of their twigs."""
    squares = np.empty(len(points))
    borders = owner.searchsorted(np.arange(len(tree.twigs) + 1)).tolist()
    for twig, (first, end) in zip(tree.twigs, itertools.pairwise(borders), strict=True):
        if first < end:
            rest = Segments(tree.vertices, tree.edges[tree.branch_of != twig.branch])
            squares[first:end] = rest.project(points[first:end]).squares
    return squares


def _prominences(tree: Tree, residuals: Floats, gains: Floats, weights: Floats, owner: Indices) -> Floats:
    """From the points on the twigs' outer halves."""
    prominences = np.zeros(len(tree.twigs))
    if not len(owner):
        return prominences
    judged, twig, counts = np.unique(owner, return_inverse=True, return_counts=True)
    shares = weights / np.bincount(twig, weights)[twig]
    clearance = np.sqrt(_quantiles(gains, shares, twig, _CLOSE_SHARE))
    offsets = np.abs(np.einsum("ij,iaj->ai", residuals, _across(tree)[owner]))
    width = np.max([_quantiles(each, shares, twig, 0.5) for each in offsets], axis=0) / _MEDIAN_DEVIATION
    # Few rows may look narrow by chance, the more so since the twig was fitted to them. A resample's weights halve
    # their effective number, but add no such chance.
    rows = np.minimum(counts, 2 / np.bincount(twig, shares * shares))
    width *= 1 + 3 / np.sqrt(np.maximum(rows - 3, 0.1))
    prominences[judged] = np.where(counts >= _LEAST_ROWS, clearance / (width + 1e-150), 0)
    return prominences


def _across(tree: Tree) -> Floats:
    """For each twig, unit vectors at right angles to it, towards the other branches at its fork. Some may repeat."""
    ends = []
    for _, own in tree.twigs:
        # The twig's own number of edges along each, so that the plane is as wide as the twig is long.
        others = [int(path[: len(own)][-1]) for path in tree.arms[int(own[0])] if path[1] != own[1]]
        ends.append([own[0], own[-1], *itertools.islice(itertools.cycle(others), int(tree.degrees.max()) - 1)])
    places = tree.vertices[np.array(ends)]
    chords, arms = places[:, 1:2] - places[:, :1], places[:, 2:] - places[:, :1]
    arms -= chords * (arms * chords).sum(axis=2, keepdims=True) / ((chords**2).sum(axis=2, keepdims=True) + 1e-300)
    return arms / (np.linalg.norm(arms, axis=2, keepdims=True) + 1e-300)


def _quantiles(values: Floats, shares: Floats, group: Indices, level: float) -> Floats:
    """Of each group, whose shares sum to 1. The groups are numbered from zero, with none left out."""
    order = values.argsort()
    order = order[group[order].astype(np.uint16).argsort(kind="stable")]  # by radix; a skeleton has few twigs
    return values[order[shares[order].cumsum().searchsorted(np.arange(group[-1] + 1) + level)]]
