"""Fill values, timestamps and huge entries get the answer that the same rows get without them."""

import numpy as np
import pytest
from labelings import losses_of, optimal_loss_on_line
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from searches import blobs

import exactfit as ef
from exactfit._core.contraction import close_gaps

FILLS = [1e9, 1e20, -3e38, 1e140]


def assert_optimal(fit, inertia):
    assert fit.status == "optimal"
    assert fit.inertia == pytest.approx(inertia, rel=2e-6, abs=0)


@pytest.mark.parametrize("fill", FILLS)
def test_a_fill_value_on_a_short_line(fill):
    X = np.c_[[1, 2, 11, 12, 21, 22, fill]]
    assert_optimal(ef.kmeans(X, 4), 1.5)
    assert ef.kmeans_batch([X, X * [1, 0]], 4).inertia.tolist() == pytest.approx([1.5, 1.5])
    poor = ef.certify(X, [0, 1, 2, 0, 1, 2, 3])
    assert (poor.status, poor.best_loss) == ("suboptimal", pytest.approx(1.5 / 7))


@pytest.mark.parametrize("fill", FILLS)
def test_fill_values_on_a_long_line(fill, rng):
    values = rng.normal(size=(300, 1))
    X, inertia = np.r_[values, [[fill]] * 3], 300 * optimal_loss_on_line(values, 4)
    assert_optimal(ef.kmeans(X, 5), inertia)
    batch = ef.kmeans_batch([X], 5)
    assert (batch.status[0], batch.inertia[0]) == ("optimal", pytest.approx(inertia))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize(("n", "m"), [(400, 2), (3000, 12), (200, 700)])
def test_far_rows_and_filled_cells_among_clusters(n, m, fill, form, rng):
    labels, weights = np.arange(n) % 3, rng.uniform(0.5, 2, n)
    X = rng.normal(size=(n, m)) + 60 * np.eye(3, m)[labels]
    X[0], labels[0] = fill, 3
    X[3:60:3, 1], labels[3:60:3] = -fill / 7, 4
    inertia = losses_of([X], [labels], weights)[0] * weights.sum()
    assert_optimal(ef.kmeans(form(X), 5, sample_weight=weights), inertia)
    assert ef.kmeans(form(X), 5, sample_weight=weights, prove=False).inertia == pytest.approx(inertia)
    assert ef.certify(form(X), labels, sample_weight=weights).status == "optimal"
    assert ef.certify(form(X), np.where(labels < 3, np.arange(n) // 3 % 3, labels)).status == "suboptimal"


def test_far_rows_at_several_scales(rng):
    X = blobs(rng, 500, 2, 4, 5)
    assert_optimal(ef.kmeans(np.r_[X, [[1e10, 0], [0, 1e20], [3e38, 3e38]]], 7), ef.kmeans(X, 4).inertia)


def test_one_large_entry_in_rows_that_stay_sparse(rng):
    X, labels = sparse.random_array((900, 30_000), density=1e-3, format="lil", rng=rng), np.arange(900) % 3
    X[np.arange(900), labels] = 20
    X[0, 5], labels[0] = 1e20, 3
    assert np.array_equal(ef.kmeans(X, 4, tol=0.05).labels[1:], (labels[1:] + 2) % 3 + 1)


def test_a_light_sparse_row_is_not_cancelled_away():
    X, weights = sparse.csr_array([[3.0, 0], [0, 4]]), [1, 1e-30]
    assert ef.kmeans(X, 1, sample_weight=weights).inertia == pytest.approx(25e-30, rel=1e-9, abs=0)


def test_squares_too_small_for_the_range_are_not_called_zero():
    X = np.c_[[1e-30, 2e-30, 11e-30, 12e-30, 1e140]]
    for rows in X, X * [1, 1]:
        assert ef.kmeans_batch([rows], 3).inertia[0] == pytest.approx(1e-60 * rows.shape[1], rel=1e-9, abs=0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_closing_gaps_lengthens_no_distance_and_keeps_the_short_ones(form, rng):
    for _ in range(50):
        X = rng.normal(size=(30, 3)) + rng.choice([0, 0, 0, 7, -30, 1e9, -1e20], (30, 3))
        closed, error = close_gaps(form(X), X[0], 5.0)
        before, after = pdist(X), pdist(sparse.csr_array(closed).toarray())
        assert (after <= before + 2 * error).all()
        assert (after >= np.minimum(before, 5) - 2 * error).all()
        assert after.max() < 200
        assert error < 1e-11


@pytest.mark.parametrize("n", [9, 150])
def test_a_constant_column_of_timestamps_changes_nothing(n, rng):
    X = blobs(rng, n, 3, 3, 2)
    stamped = np.c_[X, np.full(n, 1.7e18)]
    assert_optimal(ef.kmeans(stamped, 3), ef.kmeans(X, 3).inertia)
    fit = ef.fit_curve(stamped, 3.0, tol=0.3)
    assert fit.loss == pytest.approx(ef.fit_curve(X, 3.0, tol=0.3).loss, rel=0.3)
    assert fit.gap == pytest.approx(1 - fit.lower_bound / fit.loss)


@pytest.mark.parametrize("fill", [1e9, 1e20])
def test_a_far_row_gives_a_curve_no_false_proof(fill, rng):
    X = np.r_[rng.normal(size=(200, 2)), [[fill, fill]]]
    for length, weights in (3.0, None), (3.0, np.r_[np.ones(200), 1 / fill**2]), (2**0.5 * fill, None):
        fit = ef.fit_curve(X, length, sample_weight=weights, time_limit=0.2)
        assert fit.loss == pytest.approx(np.average(ef.project_to_curve(X, fit.vertices)[1], weights=weights))
        assert fit.loss == 0 or fit.gap == pytest.approx(1 - fit.lower_bound / fit.loss)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_transform_is_right_at_any_offset(form, rng):
    X = np.r_[rng.normal(size=(20, 2)), 1.7e12 + rng.normal(size=(20, 2)), [[1e20, 0]]]
    model = ef.ExactKMeans(7, prove=False).fit(X)
    np.testing.assert_allclose(model.transform(form(X)), cdist(X, model.cluster_centers_), rtol=1e-10)


def test_inertia_is_the_cost_of_the_labels_when_the_search_is_cut_short(rng):
    X, weights = rng.normal(size=(20_000, 8)), rng.random(20_000)
    model = ef.ExactKMeans(50, time_limit=0).fit(X, sample_weight=weights)
    assert model.inertia_ == pytest.approx(weights @ ((X - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1))
    assert model.loss_ == pytest.approx(model.inertia_ / weights.sum())
