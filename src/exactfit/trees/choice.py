"""The length and the leaves to use when they are not given.

Strays are set aside. Skeletons through ever more centres lose the twigs that are not prominent, and are charged for
their length and leaves as a curve's are for its default length. A thin twig that fine skeletons show beyond doubt is
kept whatever it costs. Resamples of the rows then vote: if nearly all of them have more leaves, the cheapest skeleton
with that many wins instead. It loses any twig that most of them lack.
"""

import math
from typing import NamedTuple

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from ..curves import _rates as curve_rates
from ..curves.forks.search import TreeShape
from ..curves.forks.skeleton import LEAST_ROWS_A_CENTER, Crowd
from ..curves.forks.tree import Tree
from ..curves.heuristics.default_length import Charges, Trial, noise_of
from ..curves.heuristics.strays import missed_strands
from ..curves.heuristics.summary import Summary
from ..kernels import nearest_centers
from . import _rates
from .descent import Descent, Fit
from .support import resampled_trees, support_of

_MOST_CENTERS = 400  # about ten points of a sketch for each
_FEW_ROWS = 1400  # settle the shape of a simple tree as well as all of the sketch does, in half the time
_ROWS_A_CENTER = 25  # that such a sample must have for the cheapest skeleton
_ALWAYS_TRIED = 50  # centres: so many resolve a small branch beside large ones
_PAST_THE_BEST = 2.0  # times its centres, finer skeletons only follow the noise
_CENTERS_A_BRANCH = 3  # with fewer on average, a branch cannot bend, and its leaf falls short
_COARSE = 0.2  # added to the cost of such a skeleton: on noisy rows, the costs of neighbouring ones differ by less
_STRUCTURE = 0.5  # a cost so far below a straight line's shows a shape; until then, a fine coil may look like a sheet
_EVIDENT = 5.0  # a prominence that the twigs in a filled sheet hardly ever have
_DISSENTING = 2  # resamples may have fewer leaves; with a bare majority, one small filled sheet in twelve got a branch
_NEIGHBOURS, _LANDMARKS = 4, 1500  # so many of so many points are about the nearest dozen in a sketch
_HEAVY, _SEVERAL = 0.01, 6  # a point with this share of the weight, and that of so many others, is a crowd in itself
_LONELY = 4.0  # times the spacing of all but the loneliest tenth
_ALOOF = 2.0  # times its neighbours' own spacing
_ONE_FORK = 3.0  # widths of the noise, within which the rows of two forks mingle
_REACH = 2.0  # times the greatest distance from the tree in the crowd; the full rows have somewhat longer tails
_NEAR = 0.25  # of the crowd's spread: a nearer row is no stray, as those just past a leaf are not if there is no noise


class Choice(NamedTuple):
    """In the coordinates of the sketch."""

    tree: Tree
    width: float  # the deviation of the noise, along its main direction
    reach: float  # a row farther than this from the tree is a stray
    resampled: list[Tree]
    dropped: int  # twigs that stood clear of the noise, but not in most resamples


class _Candidate(NamedTuple):
    cost: float
    centers: int
    fit: Fit


class _Verdict(NamedTuple):
    crowd: Crowd  # on which it was reached
    fit: Fit
    resampled: list[Tree]
    dropped: int


def choose(summary: Summary, leaves: int | None, floor: float, run: Run, budget: Budget) -> Choice:
    """With `leaves`, the tree has that many if any skeleton has."""
    summary.run.hold_blas()
    points, weights = summary.sketch.points, summary.sketch.weights
    is_heavy = weights > max(_HEAVY, _SEVERAL * float(np.median(weights)))
    is_kept = is_heavy | ~_are_strays(points, budget)
    crowd = _crowd_of(summary, is_kept, budget)
    verdict = _verdict(summary, crowd, leaves, floor, run)

    strands = missed_strands(points, weights, np.sqrt(verdict.fit.tree.project(points).squares))
    budget.spend(curve_rates.STRANDS(len(strands)))
    if not is_kept[strands].all():
        is_kept[strands] = True
        crowd = _crowd_of(summary, is_kept, budget)
        verdict = _verdict(summary, crowd, leaves, floor, run)

    judges, fit, resampled, dropped = verdict
    fit = _descent(judges, fit.tree).improve(fit, 2 * len(fit.tree.edges), 15, rounds=3)
    fit = _descent(crowd, fit.tree).measure(fit.tree)
    width = math.sqrt(max(_noise(crowd, fit), 0.0))
    spread = math.sqrt(crowd.weights @ ((crowd.points - crowd.weights @ crowd.points) ** 2).sum(axis=1))
    reach = max(_REACH * math.sqrt(fit.feet.squares.max()), _NEAR * spread)
    return Choice(_with_forks_merged(fit.tree, width), width, reach, resampled, dropped)


def _verdict(summary: Summary, crowd: Crowd, leaves: int | None, floor: float, run: Run) -> _Verdict:
    """From a sample of the crowd, unless the shape is too intricate for that or the resamples leave it in doubt."""
    few = crowd.thinned(_FEW_ROWS)
    if few is not crowd:
        candidates = _candidates(summary, few, leaves, floor)
        is_out_of_work = run.stopped or not crowd.budget.left
        if _ROWS_A_CENTER * _cheapest(candidates, leaves).centers <= _FEW_ROWS or is_out_of_work:
            verdict = _vote(few, candidates, leaves, run)
            dissenting = sum(tree.leaves != verdict.fit.tree.leaves for tree in verdict.resampled)
            if dissenting < _DISSENTING:
                return verdict
    return _vote(crowd, _candidates(summary, crowd, leaves, floor), leaves, run)


def _vote(crowd: Crowd, candidates: list[_Candidate], leaves: int | None, run: Run) -> _Verdict:
    _, centers, fit = _cheapest(candidates, leaves or _evident_leaves(crowd, candidates))
    resampled = resampled_trees(crowd, centers, run)
    if leaves is not None or not resampled:
        return _Verdict(crowd, fit, resampled, 0)
    agreed = sorted(tree.leaves for tree in resampled)[_DISSENTING]
    if agreed > fit.tree.leaves:
        fit = _cheapest(candidates, agreed).fit
    kept = _without_doubtful_twigs(crowd, fit, resampled)
    return _Verdict(crowd, kept, resampled, fit.tree.leaves - kept.tree.leaves)


def _cheapest(candidates: list[_Candidate], leaves: int | None) -> _Candidate:
    """Of those that come nearest to having at least so many leaves."""

    def rank(candidate: _Candidate) -> tuple[int, float]:
        tree = candidate.fit.tree
        is_coarse = tree.leaves > 2 and candidate.centers < _CENTERS_A_BRANCH * len(tree.branches)
        return max((leaves or 2) - tree.leaves, 0), candidate.cost + _COARSE * is_coarse

    return min(candidates, key=rank)


def _evident_leaves(crowd: Crowd, candidates: list[_Candidate]) -> int:
    """A thin twig hardly lowers the cost, and only fine skeletons find it. It counts if two show it beyond doubt."""
    cheapest = _cheapest(candidates, None)
    counts = [2, 2]
    for _, centers, (_, tree, _) in candidates:
        if centers > cheapest.centers and tree.leaves > cheapest.fit.tree.leaves:
            counts.append(sum(each.prominence > _EVIDENT for each in crowd.evidence(tree)))
    return sorted(counts)[-2]


def _without_doubtful_twigs(crowd: Crowd, fit: Fit, resampled: list[Tree]) -> Fit:
    while fit.tree.twigs:
        support = support_of(fit.tree, resampled).shares
        doubtful = min(fit.tree.twigs, key=lambda twig: support[twig.branch])
        if support[doubtful.branch] >= 0.5:
            break
        fit = _relaxed(crowd, fit.tree.without([doubtful]))
    return fit


def _with_forks_merged(tree: Tree, width: float) -> Tree:
    """Forks that the noise cannot tell apart become one, so that no branch lies between them."""
    is_short = np.bincount(tree.branch_of, tree.lengths) < _ONE_FORK * width
    vertices = tree.vertices.copy()
    for branch, path in enumerate(tree.branches):
        is_short[branch] &= tree.degrees[path[[0, -1]]].min() > 2
        if is_short[branch]:
            vertices[path[0]] = vertices[path].mean(axis=0)
    return tree.moved(vertices).contracted(is_short[tree.branch_of])


def _crowd_of(summary: Summary, is_kept: np.ndarray, budget: Budget) -> Crowd:
    weights = summary.sketch.weights[is_kept]
    return Crowd(summary.sketch.points[is_kept], weights / weights.sum(), summary.rng, summary.run, budget)


def _are_strays(points: Floats, budget: Budget) -> np.ndarray:
    """Those that are far from their neighbours, as against nearly all the points or as against those neighbours.

    A curve's test, on the four main axes, would miss the strays that lie off a tree in its other columns.
    """
    if len(points) <= 6 * _NEIGHBOURS:
        return np.zeros(len(points), bool)
    others = points[:_LANDMARKS]  # the points come shuffled
    pairs = len(points) * len(others)
    budget.spend(_rates.NEAREST_FEW(pairs, pairs * points.shape[1]))
    neighbours, squares = nearest_centers(points, others, _NEIGHBOURS + 1, n_jobs=1)
    spacing = np.sqrt(squares[:, -1])
    is_lonely = spacing > _LONELY * np.quantile(spacing, 0.9)
    return is_lonely | (spacing > _ALOOF * np.median(spacing[neighbours[:, 1:]], axis=1))


def _candidates(summary: Summary, crowd: Crowd, leaves: int | None, floor: float) -> list[_Candidate]:
    size = crowd.effective_size
    most = max(min(size // LEAST_ROWS_A_CENTER, _MOST_CENTERS), min(2 * (leaves or 1), len(crowd.weights)))
    charges = Charges(max(size, 2 * most))
    candidates: list[_Candidate] = []
    for k in summary.counts(most):
        fit = _relaxed(crowd, crowd.skeleton(k, leaves))
        noise = _noise(crowd, fit)
        if noise <= floor or k >= len(crowd.weights):
            return [_Candidate(0.0, k, fit)]
        # The root mean square, since a thin branch that is missed hardly moves the mean distance.
        cost = charges.cost(Trial(k, fit.tree.length, fit.tree.leaves, math.sqrt(fit.loss), fit.loss, noise))
        candidates.append(_Candidate(cost, k, fit))
        best = _cheapest(candidates, leaves)
        has_a_shape = best.fit.tree.leaves >= (leaves or 2) and best.cost < candidates[0].cost - _STRUCTURE
        is_past_the_best = has_a_shape and k > max(_PAST_THE_BEST * best.centers, _ALWAYS_TRIED)
        if is_past_the_best or crowd.run.stopped or crowd.budget.exhausted():
            break
    return candidates


def _descent(crowd: Crowd, tree: Tree) -> Descent:
    """That keeps this tree's length and leaves."""
    return Descent(crowd.points, crowd.weights, TreeShape(tree.length, leaves=tree.leaves), crowd.run, crowd.budget)


def _relaxed(crowd: Crowd, skeleton: Tree) -> Fit:
    descent = _descent(crowd, skeleton)
    return descent.relax(descent.measure(skeleton), len(skeleton.edges), 5)


def _noise(crowd: Crowd, fit: Fit) -> float:
    crowd.budget.spend(curve_rates.RESIDUALS(len(crowd.weights), crowd.points.size))
    return noise_of(crowd.points - fit.tree.points(fit.feet.edge, fit.feet.share), crowd.weights)
