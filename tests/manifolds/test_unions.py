"""Separate pieces get a fit each."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import exactfit as ef

GAP = 0.6


@pytest.fixture(scope="module")
def rows():
    """A ring of 900 rows, and a segment of 300 that starts `GAP` from it."""
    rng = np.random.default_rng(5)
    segment = np.c_[rng.uniform(1 + GAP, 4, 300), np.zeros(300)]
    return ef.datasets.embed(np.r_[ef.datasets.sphere(900, 1, rng=rng), segment], 4, noise=0.005, rng=rng)


@pytest.fixture(scope="module")
def fit(rows):
    return ef.fit_manifold(rows, 1)


def test_each_piece_has_its_own_name_and_rows(rows, fit):
    assert fit.topology == "union"
    assert [piece.topology for piece in fit.pieces] == ["circle", "sheet"]
    assert fit.predict(rows).tolist() == [0] * 900 + [1] * 300
    assert fit.loss == pytest.approx(0.75 * fit.pieces[0].loss + 0.25 * fit.pieces[1].loss)
    assert fit.loss == pytest.approx(3 * 0.005**2, rel=0.15)
    assert fit.volume == pytest.approx(sum(piece.volume for piece in fit.pieces))
    assert "separate pieces" in fit.withheld["free"]


def test_the_reach_is_at_most_half_the_gap(fit):
    first, second = (each.inverse_transform(np.linspace(*each.coordinate_limits[0], 3000)) for each in fit.pieces)
    half_gap = cdist(first, second).min() / 2
    assert 0.95 * half_gap < fit.reach <= half_gap


def test_coordinates_come_back_with_their_pieces(rows, fit):
    fit = pickle.loads(pickle.dumps(fit))
    places = fit.transform(rows)
    np.testing.assert_allclose(fit.inverse_transform(places, fit.predict(rows)), fit.project(rows), atol=1e-7)
    with pytest.raises(ValueError, match="give pieces"):
        fit.inverse_transform(places)


def test_only_a_union_that_keeps_its_distance_meets_a_reach(rows):
    assert ef.fit_manifold(rows, 1, reach=0.15, prove=False).topology == "union"
    wide = ef.fit_manifold(rows, 1, reach=GAP, prove=False)
    assert wide.topology != "union"
    assert wide.reach >= GAP


def test_a_named_topology_bridges_the_gap(rows):
    fit = ef.fit_manifold(rows, 1, topology="sheet")
    assert (fit.topology, len(fit.pieces), fit.predict(rows).max()) == ("sheet", 1, 0)


def test_a_piece_very_far_off_is_fitted_in_its_own_frame(rng):
    ring = ef.datasets.sphere(400, 1, ambient_dim=3, noise=0.01, rng=rng)
    fit = ef.fit_manifold(np.r_[ring, 1e7 + ring[:200]], 1)
    assert [piece.topology for piece in fit.pieces] == ["circle", "circle"]
    assert fit.loss == pytest.approx(2 * 0.01**2, rel=0.25)


def test_the_estimator_gives_the_pieces(rows):
    model = ef.PrincipalManifold().fit(rows)
    assert (model.topology_, model.piece_of(rows[[0, -1]]).tolist()) == ("union", [0, 1])
    assert model.explained_ > 0.999
    back = model.inverse_transform(model.transform(rows), model.piece_of(rows))
    np.testing.assert_allclose(back, model.project(rows), atol=1e-7)
