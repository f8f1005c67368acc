"""The length that is chosen when none is given, and the note on data that no curve suits."""

import numpy as np
import pytest

import exactfit as ef


@pytest.mark.parametrize("distance", [0.3, 3, 1e4])
def test_the_default_length_ignores_strays(distance, rng):
    X = ef.datasets.spiral(1500, noise=0.01)[0]
    assert ef.fit_curve(
        np.r_[X, X[:15] + distance * rng.standard_normal((15, 2))], prove=False
    ).max_length == pytest.approx(7.6, rel=0.06)


def test_a_pin_adds_only_the_way_to_it():
    X = ef.datasets.spiral(1500, noise=0.03)[0]
    assert ef.fit_curve(X, start=[31, 0], prove=False).max_length == pytest.approx(37.6, abs=0.5)


def test_branching_data_gets_a_note(rng):
    noted = 0
    for _ in range(8):
        arm, along = rng.integers(3, size=600) * 2 * np.pi / 3, rng.random(600)
        X = ef.datasets.embed(along[:, None] * np.c_[np.cos(arm), np.sin(arm)], 20, noise=0.03)
        noted += "branches" in repr(ef.fit_curve(X, prove=False))
    assert noted >= 6


def test_other_data_gets_no_note(rng):
    along = rng.random(600)
    for X in (
        ef.datasets.spiral(600, noise=0.03)[0],
        np.c_[np.sin(6.3 * along), np.sin(12.6 * along)],
        rng.random((600, 2)),
    ):
        assert ef.fit_curve(X, prove=False).note is None
