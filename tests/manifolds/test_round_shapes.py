import math

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import exactfit as ef
from exactfit import datasets
from exactfit._core.run import Run
from exactfit._solve.budget import Budget
from exactfit.inference import FlatTorus, RingTorus, Sphere, Union
from exactfit.manifolds.heuristics.rounds import best_round_member
from exactfit.manifolds.shapes.union import are_apart

AXES = np.linalg.qr(np.random.default_rng(0).standard_normal((6, 6)))[0]
SHAPES = [
    Sphere(np.ones(6), AXES[:2], 0.7),
    Sphere(np.ones(6), AXES[:3], 0.7),
    RingTorus(np.ones(6), AXES[:3], [0.8, 0.5]),
    FlatTorus(np.ones(6), AXES[:4], [0.4, 0.9]),
]


def mesh(shape, size):
    angles = np.stack(np.meshgrid(*[np.arange(size) * 2 * np.pi / size] * shape.dim), axis=-1).reshape(-1, shape.dim)
    return angles + 0.01, shape.center + shape.at(angles + 0.01) @ shape.axes


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_distances_match_a_fine_mesh(shape, rng):
    X = np.vstack([shape.center, shape.center + 0.6 * rng.standard_normal((30, 6))])
    on_mesh = cdist(X, mesh(shape, 200)[1], "sqeuclidean").min(axis=1)
    for rows in X, sparse.csr_array(X):
        assert (shape.squared_distance(rows) <= on_mesh + 1e-12).all()
        np.testing.assert_allclose(shape.squared_distance(rows), on_mesh, atol=1e-3)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_volume_and_reach_match_the_geometry(shape):
    """The volume is the integral of the metric, and the reach the least |q - p|^2 / (2 d(q, tangent space at p))."""
    angles, points = mesh(shape, 36)
    steps = 1e-5 * np.eye(shape.dim)
    tangents = np.stack([(shape.at(angles + h) - shape.at(angles - h)) @ shape.axes / 2e-5 for h in steps], axis=2)
    areas = np.sqrt(np.linalg.det(tangents.transpose(0, 2, 1) @ tangents))
    assert areas.mean() * (2 * np.pi) ** shape.dim == pytest.approx(shape.volume, rel=1e-3)
    assert (np.linalg.norm(tangents, axis=1) <= shape.speeds * (1 + 1e-8)).all()
    chords = points[None] - points[::7, None]
    squared, along = (chords**2).sum(axis=2), ((chords @ np.linalg.qr(tangents[::7])[0]) ** 2).sum(axis=2)
    apart = squared > 1e-4
    reach = (squared[apart] / (2 * np.sqrt(np.maximum(squared - along, 1e-30))[apart])).min()
    assert reach == pytest.approx(shape.reach, rel=1e-3)


def test_membership():
    torus = RingTorus(np.zeros(3), np.eye(3), [0.8, 0.5])
    assert torus.belongs_to(ef.Manifolds(2, 16, 0.3))
    assert torus.belongs_to(ef.IntrinsicManifolds(2, 16, 1.54, 0.3 * math.pi))
    for family in (
        ef.Manifolds(2, 15, 0.3),
        ef.Manifolds(2, 16, 0.31),
        ef.Manifolds(3, 16, 0.3),
        ef.Points(9),
        ef.IntrinsicManifolds(2, 16, 1.53, 0.9),
        ef.IntrinsicManifolds(2, 16, 2, 0.95),
    ):
        assert not torus.belongs_to(family)


def test_the_distance_between_linked_circles_is_proven_closely():
    a, b = Sphere(np.zeros(3), np.eye(3)[:2], 1), Sphere([0.8, 0, 0], np.eye(3)[[0, 2]], 1)
    assert are_apart(a, b, 0.79)
    assert not are_apart(a, b, 0.801)
    assert Union((a, b)).belongs_to(ef.Manifolds(1, 4 * math.pi, 0.39))
    assert not Union((a, b)).belongs_to(ef.Manifolds(1, 4 * math.pi, 0.41))
    assert not Union((a, b)).belongs_to(ef.Manifolds(1, 12, 0.39))
    assert not Union((a, Sphere([1, 0, 0], np.eye(3)[:2], 1))).belongs_to(ef.IntrinsicManifolds(1, 20, 0, 1))


def test_separation_is_never_overstated(rng):
    for _ in range(25):
        a, b = (
            type(shape)(
                rng.normal(0, 0.6, 6), np.linalg.qr(rng.standard_normal((6, len(shape.axes))))[0].T, shape.radii
            )
            for shape in (SHAPES[i] for i in rng.integers(1, 4, 2))
        )
        distance = math.sqrt(b.squared_distance(mesh(a, 100)[1]).min())
        assert not are_apart(a, b, distance)
        assert distance < 0.1 or are_apart(a, b, distance - 0.08)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sphere(np.zeros(3), np.ones((2, 3)), 1), "orthonormal"),
        (lambda: Sphere(np.zeros(3), np.eye(3), -1), "do not describe a Sphere"),
        (lambda: RingTorus(np.zeros(3), np.eye(3), [1, 2]), "do not describe a RingTorus"),
    ],
)
def test_malformed_shapes_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def half(X):
    return X[X[:, 0] > 0]


def linked_circles():
    circle = np.column_stack([datasets.sphere(2000, 1, radius=0.5), np.zeros(2000)])
    return np.vstack([circle[:1000], circle[1000:, [0, 2, 1]] + [0.5, 0, 0]])


@pytest.mark.parametrize(
    ("X", "family", "kind"),
    [
        (datasets.sphere(2000, 6), ef.Manifolds(6, 34, 0.5), Sphere),
        (half(datasets.sphere(4000, 2)), ef.Manifolds(2, 13, 0.9), Sphere),
        (half(datasets.torus(4000)), ef.Manifolds(2, 9, 0.25), RingTorus),
        (datasets.torus(2000, ring_radius=0.6, tube_radius=0.4), ef.IntrinsicManifolds(2, 10, 2.6, 0.6), RingTorus),
        (datasets.flat_torus(2000, (0.5, 0.5, 0.5)), ef.IntrinsicManifolds(3, 32, 0, 1.5), FlatTorus),
        (linked_circles(), ef.Manifolds(1, 6.5, 0.2), Union),
        (
            np.vstack([datasets.sphere(1000, radius=0.4), datasets.sphere(1000, rng=1)]),
            ef.Manifolds(2, 15, 0.25),
            Union,
        ),
        (
            datasets.minimax_spheres(2000, 2, 0.25, n_spheres=99, n_chosen=8)[0],
            ef.Manifolds(2, 2 * math.pi, 0.25),
            Union,
        ),
    ],
)
def test_the_true_shape_is_recovered(X, family, kind):
    result = ef.manifold_test(datasets.embed(X, 120, noise=0.002), family, max_loss=0.03)
    assert result.verdict == "near"
    assert isinstance(result.witness, kind)
    assert result.witness_loss < 1.2 * 120 * 0.002**2


def test_fitted_shapes_belong_whatever_the_limits(rng):
    clouds = [
        datasets.torus(200, ambient_dim=4),
        datasets.flat_torus(200),
        rng.standard_normal((200, 4)),
        np.ones((9, 4)),
    ]
    for i in range(16):
        dim, reach = int(rng.integers(1, 4)), 10 ** rng.uniform(-1, 0.5)
        volume = ef.bounds.sphere_volume(dim, reach) * rng.choice([1, 1.5, 3.2, 7])
        family = (
            ef.Manifolds(dim, volume, reach)
            if i % 3
            else ef.IntrinsicManifolds(dim, 4 * volume, rng.uniform(0.8, 3) / reach**2, math.pi * reach)
        )
        with Run() as run:
            assert best_round_member(clouds[i % 4], family, 0.0, Budget(math.inf), rng, run).belongs_to(family)
