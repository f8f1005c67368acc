import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import exactfit as ef
from exactfit.shattering import lift_centers, lift_points, rademacher_complexity, random_projection


def test_the_lift_turns_distances_into_dot_products():
    X, centers = ef.datasets.sphere(30, 4), ef.datasets.sphere(5, 4, rng=1)
    for points in X, sparse.coo_array(X):
        lifted = 1 + 4 * lift_points(points) @ lift_centers(centers).T
        np.testing.assert_allclose(lifted, cdist(X, centers, "sqeuclidean"), atol=1e-14)
    np.testing.assert_allclose((lift_points(X) ** 2).sum(axis=1), 1)
    np.testing.assert_allclose((lift_centers(centers) ** 2).sum(axis=1), 5 / 8)


def test_the_projection_is_a_scaled_orthogonal_one():
    R = random_projection(np.eye(40), 10)
    np.testing.assert_allclose(R.T @ R, 4 * np.eye(10), atol=1e-13)
    np.testing.assert_array_equal(random_projection(sparse.eye_array(40), 10), R)
    np.testing.assert_array_equal(random_projection(R, 10), R)


def test_the_johnson_lindenstrauss_dimension_is_enough():
    X, dim = ef.datasets.sphere(10, 3, ambient_dim=400), ef.bounds.johnson_lindenstrauss_dimension(55, 0.5)
    projected = [random_projection(X, dim, rng=seed) for seed in range(6)]
    assert dim < 400
    assert np.mean([np.abs(Y @ Y.T - X @ X.T).max() <= 0.5 for Y in projected]) >= 0.5


def test_rademacher_complexity_of_orthonormal_points():
    """One vector gets sqrt(n) for any signs. With a vector for each negative point, only the worst of them pays."""
    assert rademacher_complexity(np.eye(16), 1).estimate == pytest.approx(1 / 4)
    several = rademacher_complexity(np.eye(16), 4)
    assert 1.3 / 4 < several.estimate < several.upper_bound == pytest.approx(1)


def test_rademacher_complexity_against_a_grid_search():
    x = np.array([1.0, -0.8, 0.5, -0.3, 0.9])
    slopes = np.array(list(itertools.product([-1, 1], repeat=2)))  # the optimum is at a corner
    values = (slopes[:, :, None] * x).min(axis=1)
    truth = np.mean([(values @ signs).max() for signs in itertools.product([-1, 1], repeat=5)]) / 5
    result = rademacher_complexity(x[:, None], 2, n_draws=100)
    assert abs(result.estimate - truth) < 4 * result.standard_error


def test_rademacher_complexity_is_the_same_on_threads_and_for_any_form_of_input():
    X = ef.datasets.sphere(50, 4)
    dense = rademacher_complexity(X, 3, n_draws=4, n_jobs=1)
    assert rademacher_complexity(X, 3, n_draws=4, n_jobs=3).estimate == dense.estimate
    assert rademacher_complexity(sparse.csr_array(X), 3, n_draws=4).estimate == pytest.approx(dense.estimate)
    assert rademacher_complexity(X @ X.T, 1, kernel="precomputed").estimate == pytest.approx(
        rademacher_complexity(X, 1).estimate
    )
