"""The length that is chosen when none is given, and the note on data that no curve suits."""

import numpy as np
import pytest
from curve_oracles import core_and_strand
from known_trees import random_tree

import exactfit as ef


@pytest.mark.parametrize("distance", [0.3, 3, 1e4])
def test_the_default_length_ignores_strays(distance, rng):
    X = ef.datasets.spiral(1500, noise=0.01)[0]
    assert ef.fit_curve(
        np.r_[X, X[:15] + distance * rng.standard_normal((15, 2))], prove=False
    ).max_length == pytest.approx(7.6, rel=0.06)


def default_length(X, **options):
    return ef.fit_curve(X, prove=False, n_jobs=1, **options).max_length


def test_a_thin_strand_beside_a_dense_core_is_followed(rng):
    ratios = np.array([default_length(X) / length for X, length in (core_and_strand(rng) for _ in range(16))])
    assert (ratios > 0.8).sum() >= 15
    assert (np.abs(ratios - 1) < 0.1).sum() >= 11


def test_a_loop_follows_its_sparse_side(rng):
    turn = np.r_[rng.uniform(0, 0.5, 2000), rng.uniform(0.5, 2 * np.pi, 100)]
    X = np.c_[np.cos(turn), np.sin(turn)] + 0.01 * rng.standard_normal((2100, 2))
    assert default_length(X, closed=True) == pytest.approx(2 * np.pi, rel=0.1)


@pytest.mark.parametrize("count", [15, 80])
@pytest.mark.parametrize("distance", [0.3, 1e3])
def test_a_cloud_of_strays_is_no_strand(count, distance, rng):
    along = 6 * rng.random(1500)
    X = np.c_[along, 0.3 * np.sin(2 * along)] + 0.01 * rng.standard_normal((1500, 2))
    strays = X[:count] + distance * rng.standard_normal((count, 2))
    assert default_length(np.r_[X, strays]) == pytest.approx(default_length(X), rel=0.05)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("far", [3.0, 1000.0])
@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_a_far_row_counts_only_if_it_is_on_the_line(far, noise, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random(500), noise * rng.standard_normal((500, 2))]
    assert default_length(np.r_[X, [[far, 0, 0], [0, far, 0]]]) == pytest.approx(far, rel=0.03)
    assert default_length(np.r_[X, [[far, far / 4, 0]]]) == pytest.approx(1, rel=0.1)


def test_a_pin_adds_only_the_way_to_it():
    X = ef.datasets.spiral(1500, noise=0.03)[0]
    assert ef.fit_curve(X, start=[31, 0], prove=False).max_length == pytest.approx(37.6, abs=0.5)


def test_branching_data_gets_a_note(rng):
    noted = 0
    for _ in range(8):
        arm, along = rng.integers(3, size=600) * 2 * np.pi / 3, rng.random(600)
        X = ef.datasets.embed(along[:, None] * np.c_[np.cos(arm), np.sin(arm)], 20, noise=0.03)
        noted += "fit_tree" in repr(ef.fit_curve(X, prove=False))
    assert noted == 8


def test_a_thick_fork_in_many_columns_gets_the_note(rng):
    """As in single cells: the noise is as large as a branch is long, and the curve may double back within it."""
    for _ in range(3):
        assert "fit_tree" in ef.fit_curve(random_tree(rng, 1, 500, 40, 0.1).X, prove=False).note


def test_other_data_gets_no_note(rng):
    along = rng.random(600)
    for X in (
        ef.datasets.spiral(600, noise=0.03)[0],
        np.c_[np.sin(6.3 * along), np.sin(12.6 * along)],
        rng.random((600, 2)),
    ):
        assert ef.fit_curve(X, prove=False).note is None
