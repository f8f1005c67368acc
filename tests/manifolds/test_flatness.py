"""The flatness bound, unclipped, against the capped loss of shapes whose reach is known."""

import numpy as np
import pytest
from scipy import sparse

import exactfit as ef
from exactfit._core.run import Run
from exactfit.manifolds.bounds import flatness


def measured(X, weights, most, reach, budget=np.inf):
    return flatness.measure(X, weights / weights.sum(), most, reach, budget, np.random.default_rng(0), Run(n_jobs=1))


def bounds(X, weights, most, reach):
    return measured(X, weights, most, reach).bounds(reach)


def about_a_shape(rng):
    """Rows, their distances from a sphere, a ring torus or a piece of a flat, and its dimension and reach."""
    n, kind, dim = int(rng.choice([12, 60, 400])), rng.integers(3), int(rng.integers(1, 4))
    extra = np.zeros((n, 4))
    if kind == 0:
        points, reach = ef.datasets.sphere(n, dim, rng=rng), 1.0
    elif kind == 1:
        points, dim, reach = ef.datasets.torus(n, rng=rng), 2, 0.3
    else:
        points, reach = rng.uniform(-1, 1, (n, dim)), 10 ** rng.uniform(-1, 4)
    X = np.c_[points, extra]
    X[:] = X[0] + (X - X[0]) * rng.choice([1, 1, 0.2, 0.02])  # or a small cloud
    X += 10 ** rng.uniform(-2.5, 0) * (
        rng.standard_normal(X.shape) * rng.random(X.shape[1]) + rng.standard_normal(X.shape[1]) * rng.integers(2)
    )
    inner, outer = X[:, : points.shape[1]], (X[:, points.shape[1] :] ** 2).sum(axis=1)
    own = [
        lambda: np.linalg.norm(inner, axis=1) - 1,
        lambda: np.hypot(np.hypot(*inner[:, :2].T) - 0.7, inner[:, 2]) - 0.3,
        lambda: np.linalg.norm(inner - inner.clip(-1, 1), axis=1),
    ][kind]()
    return X, np.sqrt(own**2 + outer), dim, reach


def test_no_shape_of_known_reach_beats_it_and_some_nearly_meet_it(rng):
    ratios = []
    for _ in range(400):
        X, distances, dim, reach = about_a_shape(rng)
        weights = rng.choice([np.ones(len(X)), rng.random(len(X)), 10 ** rng.uniform(-9, 9, len(X))])
        loss = np.average(np.minimum(distances, reach) ** 2, weights=weights)
        ratios.append(bounds(X + rng.choice([0, 1e4]), weights, dim, reach)[dim] / loss)
    assert 0.8 < max(ratios) <= 1
    assert np.mean(np.array(ratios) > 0.05) > 0.2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_at_a_large_reach_it_is_the_loss_of_principal_components(form, rng):
    """So a bound that was 1% higher would be false."""
    X = rng.standard_normal((500, 6)) * [5, 4, 3, 1, 0.5, 0.1]
    tails = np.linalg.eigvalsh(np.cov(X.T, bias=True)).cumsum()[::-1]
    ratios = bounds(form(X), np.ones(500), 5, 1e6) / tails
    assert ((ratios > 0.995) & (ratios <= 1)).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_short_budget_is_kept_and_costs_only_the_rows_left_out(form, rng):
    X = rng.standard_normal((2000, 6)) * [5, 4, 3, 1, 0.5, 0.1]
    best = np.linalg.eigvalsh(np.cov(X.T, bias=True))[:4].sum()
    full = measured(form(X), np.ones(2000), 2, 1e6)
    assert not full.spent
    assert 0.5 < full.work / flatness.forecast(form(X), 2000, 2) < 1.5
    for share in 0, 0.2, 0.5:
        short = measured(form(X), np.ones(2000), 2, 1e6, share * full.work)
        assert short.spent
        assert short.work <= share * full.work
        assert 0.3 * share * best <= short.bounds(1e6)[2] <= 1.5 * share * best


def test_a_short_budget_goes_to_the_heaviest_rows(rng):
    X, weights = rng.standard_normal((3000, 3)), np.where(np.arange(3000) % 30, 1e-9, 1.0)
    short = measured(X, weights, 2, 1e6, 0.2 * flatness.forecast(X, 3000, 2))
    assert short.bounds(1e6)[2] == pytest.approx(bounds(X, weights, 2, 1e6)[2], rel=0.01)


def test_a_far_row_costs_only_its_own_share(rng):
    X = rng.random((2000, 3))
    assert bounds(np.r_[X, [[1e30, 0, 0]]], np.ones(2001), 2, 0.5)[2] > 0.8 * bounds(X, np.ones(2000), 2, 0.5)[2] > 0


@pytest.mark.parametrize("dim", [1, 2])
def test_the_quantization_bound_holds_about_a_sphere(dim, rng):
    """Any fitted k-means loss is above the optimum, so the bound that it gives is at least the true one."""
    family, positive = ef.Manifolds(dim, ef.bounds.sphere_volume(dim), 1.0), 0
    for noise in 0.0, 0.05, 0.3:
        X = ef.datasets.sphere(4000, dim, ambient_dim=12, noise=noise, rng=rng)
        plane = np.linalg.svd(ef.datasets.sphere(50, dim, ambient_dim=12, rng=0), full_matrices=False)[2][: dim + 1]
        X = X if noise == 0 else ef.datasets.sphere(4000, dim, rng=rng) @ plane + noise * rng.standard_normal(X.shape)
        along = np.linalg.norm(X @ plane.T, axis=1) if noise else np.ones(len(X))
        loss = ((along - 1) ** 2 + (X**2).sum(axis=1) - along**2).mean()
        for k in 2, 8, 30:
            bound = family.quantization_bound(ef.kmeans(X, k, prove=False).loss, k)
            assert bound <= loss + 1e-12
            positive += bound > 0.3 * loss > 0
    assert positive
