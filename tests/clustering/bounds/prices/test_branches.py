"""Both kinds of branching: regions must lose no placement of the centres, and partitions no choice of clusters."""

import itertools

import numpy as np
import pytest

from exactfit._core.run import Run
from exactfit.clustering.bounds.prices._listing import incidence
from exactfit.clustering.bounds.prices._partition import partitioning_of
from exactfit.clustering.bounds.prices._regions import Regions, best_branch


def admits(regions, centers):
    slots = [boxes for count, boxes in regions.groups() for _ in range(int(count))]
    fits = [[((boxes[:, 0] <= c) & (c <= boxes[:, 1])).all(axis=1).any() for c in centers] for boxes in slots]
    return any(all(fits[slot][c] for slot, c in enumerate(order)) for order in itertools.permutations(range(3)))


@pytest.mark.parametrize("r", [1, 2, 4])
def test_some_branch_admits_whatever_its_parent_does(r, rng):
    """Centres and faces share a lattice, so centres often lie on faces."""
    refusals = 0
    for _ in range(40):
        centers, regions = rng.integers(5, size=(3, r)) * 1.0, Regions.anywhere(3, r)
        for _ in range(6):
            box = np.sort(rng.integers(5, size=(2, r)), axis=0) * 1.0
            branches = regions.branches(rng.integers(len(regions.counts)), box)
            assert all(branch.counts.sum() == 3 for branch in branches)
            admitting = [branch for branch in branches if admits(branch, centers)]
            refusals += len(branches) - len(admitting)
            regions = admitting[rng.integers(len(admitting))]
    assert refusals > 50


def test_the_branch_separates_halves_of_a_centre():
    centers, groups = np.array([[0.0, 0], [1, 0], [9, 9]]), np.zeros(3, np.intp)
    _, box = best_branch(centers, groups, np.array([0.5, 0.5, 1]), np.ones(3))
    assert ((box[0] < centers) & (centers < box[1])).all(axis=1).tolist() in ([1, 0, 0], [0, 1, 0])
    assert best_branch(centers, groups, np.ones(3), np.ones(3)) is None


def test_the_partition_bound_rises_to_the_best_exact_cover(rng):
    branched = 0
    for _ in range(25):
        clusters = [np.sort(rng.permutation(8)[: rng.integers(2, 4)]) for _ in range(36)]
        reduced_costs, groups = 0.5 * rng.random(36) ** 2, rng.integers(2, size=36)
        best = min(
            (
                reduced_costs[list(chosen)].sum()
                for chosen in itertools.combinations(range(36), 3)
                if groups[list(chosen)].sum() == 1
                and sorted(np.concatenate([clusters[j] for j in chosen])) == list(range(8))
            ),
            default=np.inf,
        )
        tree, steps = partitioning_of(incidence(clusters, 8), reduced_costs, groups, np.array([2.0, 1])), 0
        tree.step(Run(time_limit=0))
        while not tree.complete:
            assert tree.bound <= best
            tree.step(Run())
            steps += 1
        assert min(best, 1) - 1e-6 <= tree.bound <= best
        branched += steps > 1
    assert branched > 5
