import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import exactfit as ef
from exactfit import datasets

GENERATORS = [
    lambda **how: datasets.sphere(200, 3, **how),
    lambda **how: datasets.torus(200, **how),
    lambda **how: datasets.flat_torus(200, **how),
    lambda **how: datasets.klein_bottle(200, **how),
    lambda **how: datasets.spiral(200, **how)[0],
    lambda **how: datasets.blobs(200, **how)[0],
    lambda **how: datasets.minimax_spheres(200, 2, 0.3, n_spheres=9, n_chosen=3, **how)[0],
    lambda **how: datasets.shattered_set(4, 9, **how)[0],
]


@pytest.mark.parametrize("generate", GENERATORS)
def test_generators_are_seeded_and_take_any_ambient_dimension(generate):
    clean, noisy = generate(ambient_dim=60, noise=0), generate(ambient_dim=60, noise=0.1)
    assert clean.shape[1] == 60
    assert np.linalg.norm(clean, axis=1).max() <= 1 + 1e-12
    assert (noisy - clean).std() == pytest.approx(0.1, rel=0.05)
    np.testing.assert_array_equal(generate(ambient_dim=60, noise=0.1), noisy)
    assert not np.allclose(generate(ambient_dim=60, noise=0, rng=1), clean)


def test_embedding_keeps_dot_products():
    flat, turned = datasets.torus(50), datasets.torus(50, ambient_dim=500)
    np.testing.assert_allclose(turned @ turned.T, flat @ flat.T, atol=1e-14)
    with pytest.raises(ValueError, match="ambient_dim must be at least 3"):
        datasets.torus(5, ambient_dim=2)


def test_the_torus_is_uniform_by_area():
    X = datasets.torus(40_000)
    width = np.hypot(X[:, 0], X[:, 1])
    np.testing.assert_allclose(np.hypot(width - 0.7, X[:, 2]), 0.3)
    assert np.mean(width > 0.7) == pytest.approx(0.5 + 0.3 / (0.7 * math.pi), abs=0.01)


def test_the_klein_bottle_turns_over_once_a_lap():
    X = datasets.klein_bottle(500)
    ring, height = X[:, 0] + 1j * X[:, 1], X[:, 2] + 1j * X[:, 3]
    np.testing.assert_allclose(np.hypot(abs(ring) - 0.7, abs(height)), 0.3)
    np.testing.assert_allclose((height / abs(height)) ** 2, ring / abs(ring), atol=1e-12)


def test_spiral_positions_are_lengths():
    X, position = datasets.spiral(5000)
    order = np.argsort(position)
    assert np.linalg.norm(np.diff(X[order], axis=0), axis=1).sum() == pytest.approx(np.ptp(position), rel=1e-4)
    assert position.max() == pytest.approx(7.59, abs=0.02)


@pytest.mark.parametrize("ambient_dim", [1, 2, 3, 5])
def test_blobs_have_distinct_centres(ambient_dim):
    X, labels = datasets.blobs(100, 4, ambient_dim=ambient_dim, noise=0)
    np.testing.assert_array_equal(cdist(X, X) < 1e-9, labels[:, None] == labels)


def test_minimax_spheres_are_far_apart_on_the_unit_sphere():
    X, labels = datasets.minimax_spheres(600, 1, 0.3, n_spheres=20, n_chosen=4)
    np.testing.assert_allclose(np.linalg.norm(X, axis=1), 1)
    assert len(set(labels)) == 4
    assert cdist(X, X)[labels[:, None] != labels].min() == pytest.approx(math.sqrt(2 * 0.91), abs=1e-6)
    assert np.linalg.matrix_rank(X[labels == labels[0]]) == 3


def test_the_shattered_set_is_shattered_below_its_margin():
    X, threshold, margin = datasets.shattered_set(2, 3, ambient_dim=30)
    assert ef.shatter_count(X, 2, 0.999 * margin, thresholds=threshold).shattered
    assert not ef.shatter_count(X, 2, 1.5 * margin, thresholds=threshold).shattered


@pytest.mark.parametrize("forks", [0, 3, 30])
def test_a_tree_lies_in_the_unit_ball_and_its_positions_are_lengths_along_it(forks):
    X, position, branch = datasets.tree(3000, forks)
    assert np.linalg.norm(X, axis=1).max() <= 1
    assert branch.max() == 2 * forks
    for own in branch == 0, branch == 2 * forks:
        assert np.linalg.norm(X[own] - X[own][0], axis=1) == pytest.approx(np.abs(position[own] - position[own][0]))
