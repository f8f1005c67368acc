"""How sure each branch is: the share of bootstrap resamples of the rows whose own tree has it, as in phylogenetics.

A resample gives each row a random weight (Rubin's Bayesian bootstrap), so that a small branch keeps all its rows. It
gets new centres, and a number of them of its own, so a branch that comes and goes with the resolution counts as
doubtful too.

Another tree has a twig if one of its leaves lies on it. It has an inner branch if one of its
own parts those twigs in the same way.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget, Solved
from ..curves.forks.skeleton import LEAST_ROWS_A_CENTER, Crowd
from ..curves.forks.tree import Tree

RESAMPLES = 10  # together they cost about as much as the choice itself
_FINER = 1.25, 1.9  # times the chosen centres, which may be only just enough
_LEAST_CENTERS = 12


class Support(NamedTuple):
    shares: Floats  # for each branch; NaN with no resamples
    more: float  # the share of the resamples that have more leaves


def resampled_trees(crowd: Crowd, centers: int, run: Run) -> list[Tree]:
    """All of them, or none if the budget or the time falls short: a share of fewer would mislead."""
    seeds = crowd.rng.integers(1 << 63, size=RESAMPLES)
    counts = np.geomspace(*_FINER, RESAMPLES) * max(centers, _LEAST_CENTERS)
    counts = np.minimum(counts, max(crowd.effective_size // LEAST_ROWS_A_CENTER, centers)).astype(int)

    def resample(number: int) -> Solved[Tree]:
        rng = np.random.default_rng(seeds[number])
        weights = crowd.weights * rng.exponential(size=len(crowd.weights))
        own = Crowd(crowd.points, weights / weights.sum(), rng, crowd.run, Budget(math.inf))
        return Solved(own.skeleton(int(counts[number])), own.budget.spent)

    if run.stopped or crowd.budget.exhausted():
        return []
    first, work = resample(0)
    crowd.budget.spend(work)
    if crowd.budget.exhausted(needed=(RESAMPLES - 1) * work):
        return []
    others = run.map(resample, itertools.takewhile(lambda _: not run.stopped, range(1, RESAMPLES)))
    crowd.budget.spend(sum(work for _, work in others))
    return [] if run.stopped else [first, *(tree for tree, _ in others)]


def support_of(tree: Tree, others: list[Tree]) -> Support:
    """`tree` has a leaf for its root. If it is a path, another tree supports it by being one."""
    if not others:
        return Support(np.full(len(tree.branches), np.nan), 0.0)
    more = float(np.mean([other.leaves > tree.leaves for other in others]))
    if tree.leaves == 2:
        return Support(np.array([1 - more]), more)
    return Support(np.mean([_are_shared(tree, other) for other in others], axis=0), more)


def _are_shared(tree: Tree, other: Tree) -> list[bool]:
    """For each branch, whether the other tree has it too."""
    twig_at = {int(twig.path[-1]): twig.branch for twig in tree.twigs}
    landed = tree.branch_of[tree.project(other.vertices[other.tips]).edge]
    # One leaf of the other tree for each twig on which any has landed.
    matched = {branch: tip for tip, branch in zip(other.tips.tolist(), landed.tolist(), strict=True)}
    found = frozenset(matched) & frozenset(twig_at.values())
    theirs = _sides(other, {matched[branch]: branch for branch in found})
    splits = set(theirs) | {found - side for side in theirs}
    shared = []
    for branch, side in enumerate(_sides(tree, twig_at)):
        near, far = found - side, found & side
        is_a_twig = branch in twig_at.values()
        shared.append(branch in found if is_a_twig else min(len(near), len(far)) >= 2 and far in splits)
    return shared


def _sides(tree: Tree, labels: dict[int, int]) -> list[frozenset[int]]:
    """For each branch, the labels of the vertices that lie beyond it."""
    beyond: list[set[int]] = [set() for _ in tree.branches]
    for vertex, label in labels.items():
        for branch in set(tree.branch_of[tree.path_to(vertex)[1:] - 1].tolist()):
            beyond[branch].add(label)
    return [frozenset(side) for side in beyond]
