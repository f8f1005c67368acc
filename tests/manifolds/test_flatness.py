"""The flatness bound, unclipped, against the capped loss of shapes whose reach is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import exactfit as ef
from exactfit._core.run import Run
from exactfit.manifolds.bounds import bending, flatness, overlap


def measured(X, weights, most, reach, budget=np.inf, n_jobs=1):
    with Run(n_jobs=n_jobs) as run:
        return flatness.measure(X, weights / weights.sum(), most, reach, budget, np.random.default_rng(0), run)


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
    for _ in range(200):
        X, distances, dim, reach = about_a_shape(rng)
        weights = rng.choice([np.ones(len(X)), rng.random(len(X)), 10 ** rng.uniform(-9, 9, len(X))])
        loss = np.average(np.minimum(distances, reach) ** 2, weights=weights)
        ratios.append(bounds(X + rng.choice([0, 1e4]), weights, dim, reach)[dim] / loss)
    assert 0.8 < max(ratios) <= 1
    assert np.mean(np.array(ratios) > 0.05) > 0.2


def norms(X):
    return np.linalg.norm(X, axis=-1)


def from_sphere(X, dim):
    return np.hypot(norms(X[..., : dim + 1]) - 1, norms(X[..., dim + 1 :]))


def from_hemisphere(X, dim):
    return np.where(X[..., dim] >= 0, from_sphere(X, dim), from_sphere(X, dim - 1))


def from_disc(X, dim):
    return np.hypot(np.maximum(norms(X[..., :dim]) - 1, 0), norms(X[..., dim:]))


def from_flats(X, dim):
    """Through a lattice of spacing 2. For dimension 0, they are its points."""
    return norms(X[..., dim:] - 2 * np.round(X[..., dim:] / 2))


def from_torus(X, dim):
    """Its tube and its hole both have radius 1, and it has a saddle at the origin."""
    return np.hypot(np.hypot(np.hypot(X[..., 0] + 1, X[..., 1]) - 2, X[..., 2]) - 1, norms(X[..., 3:]))


def from_half_tube(X, dim):
    """A half circle times a ray, which has corners; with dimension 2."""
    return np.hypot(from_hemisphere(np.delete(X, 2, axis=-1), 1), np.maximum(X[..., 2], 0))


# Each has reach 1. The last two have a lower dimension than the bound allows.
SHAPES = [(from_sphere, dim, dim) for dim in (0, 1, 2)] + [(from_flats, dim, dim) for dim in (0, 1, 2)]
SHAPES += [(shape, dim, dim) for shape in (from_hemisphere, from_disc) for dim in (1, 2)]
SHAPES += [(from_torus, 2, 2), (from_half_tube, 2, 2), (from_sphere, 1, 2), (from_flats, 0, 1)]


def cell_bounds(points, weights, dim):
    """Of each cell along the first axis, at reach 1."""
    kept, moments = bending.moments(points, weights, dim, 1.0)
    found = np.zeros(len(points))
    with Run() as run:
        found[kept] = bending.cell_bounds(moments, 1.0, run)[:, dim]
    return found


def attack(distances, dim, rows, rng, cells=100, steps=150):
    """The greatest ratio of bound to loss that evolution finds. The last column is the weight's logarithm."""
    state = rng.standard_normal((cells, rows, dim + 3)) * rng.uniform(0.05, 0.5, (cells, 1, 1))
    state += 0.6 * rng.standard_normal((cells, 1, dim + 3))
    best = np.zeros(cells)
    for _ in range(steps):
        moves = rng.standard_normal(state.shape) + rng.standard_normal((cells, 1, dim + 3))
        tried = state + moves * 10 ** rng.uniform(-2.7, -0.7, (cells, 1, 1))
        points, weights = tried[..., :-1], np.exp(4 * tried[..., -1])
        losses = (weights * np.minimum(distances(points), 1) ** 2).sum(axis=1)
        ratios = np.r_[best, cell_bounds(points, weights, dim) / np.maximum(losses, 1e-300)]
        fittest = np.argsort(-ratios)[: cells // 10].repeat(10) if best.any() else cells + np.arange(cells)
        state, best = np.r_[state, tried][fittest], ratios[fittest]
    return best.max()


@pytest.mark.parametrize(("shape", "own_dim", "dim"), SHAPES)
def test_no_cell_that_is_optimised_against_a_known_shape_beats_its_loss(shape, own_dim, dim, rng):
    ratio = attack(lambda X: shape(X, own_dim), dim, dim + 3, rng)
    assert (0.6 if own_dim == dim else 0.2) < ratio <= 1


@pytest.mark.parametrize("height", [0.05, 0.1, 0.2])
def test_it_is_exact_for_a_tetrahedron_about_a_saddle(height):
    """Two rows lie in the tube and two in the hole. So a bound that was 1% higher would be false."""
    width = 2**0.5 * height
    X = np.array([[height, 0, width], [height, 0, -width], [-height, width, 0], [-height, -width, 0]])
    assert 0.995 < bounds(X, np.ones(4), 2, 1.0)[2] / np.mean(from_torus(X, 2) ** 2) <= 1


def test_a_cell_gets_nearly_the_least_of_its_inequalities_over_all_offsets(rng):
    """Steps 4 and 5 are worked out here on a fine grid. Each term is the one that decides in some of these cells."""
    s = np.r_[np.linspace(0, 4, 4001), 1e9]
    for _ in range(300):
        rows, columns = rng.integers(2, 12), rng.integers(1, 6)
        X, shares = rng.standard_normal((rows, columns)) ** rng.choice([1, 3]), rng.dirichlet(np.full(rows, 3))
        if rng.random() < 0.2:  # only so round a cell proves much at an offset above 1
            X, shares, columns = np.eye(30), np.full(30, 1 / 30), 10
        X -= shares @ X
        X *= rng.uniform(0.05, 1.2) / np.sqrt(shares @ norms(X) ** 2)
        r, values, dim = norms(X), np.linalg.eigvalsh((X.T * shares) @ X)[::-1], rng.integers(columns)
        fourth = shares @ (r[:, None] ** 2 + s**2) ** 2 + 4 * s * norms(shares * r**2 @ X) + 4 * s**2 * values[0]
        by_tail = np.sqrt(abs(values[dim:].sum()) + s**2) - np.sqrt(fourth) / 2
        by_ball = (1 - np.maximum(1 - s, 0) ** 2 - shares @ r**2) / 2
        roots = 1 - np.sqrt(1 - 2 * np.clip(np.maximum(by_tail, by_ball), 0, 0.5))
        least = np.maximum(roots, (s - shares @ r) / np.maximum(s, 1)).min()
        assert least - 0.04 <= np.sqrt(cell_bounds(X[None], shares[None], dim)[0]) <= least + 1e-12


def overlapping_alone(X, weights, dim):
    with Run() as run:
        return max(
            bending.cell_bounds(cover, 1.0, run)[:, dim].sum() for cover in measured(X, weights, dim, 1.0).covers
        )


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_overlapping_cells_stay_below_the_loss_of_flats_that_are_two_reaches_apart(dim, rng):
    for spread in 0, 1, 9:
        X = rng.uniform(-1, 1, (900, dim + 1))
        X[:, dim] = 2 * rng.integers(2, size=900) + rng.choice([-0.2, 0.2], 900) + 1e-3 * X[:, dim]
        weights = 10 ** rng.uniform(-spread, spread, 900)
        loss = np.average(from_flats(X, dim) ** 2, weights=weights)
        least = 0.2 if spread < 9 else 0
        assert least < overlapping_alone(X + 1e6, weights, dim) / loss <= 1


def test_the_tree_and_the_sets_of_overlapping_cells_are_not_added_together(rng):
    X = rng.uniform(-0.2, 0.2, (600, 3))
    cells = measured(X, np.ones(600), 2, 1.0)
    assert len(cells.covers) == 2
    assert 0.5 < cells.bounds(1.0)[0] / X.var(axis=0).sum() <= 1


def test_no_row_gives_its_cells_more_than_its_weight_and_most_give_nearly_all(monkeypatch, rng):
    X, weights = rng.random((600, 2)), rng.uniform(1, 2, 600)
    given, moments = np.zeros(600), bending.moments
    near = measured(X, weights, 1, 0.3).neighbourhoods

    def counting(points, weights, *rest):
        if len(points) > overlap.CELL_ROWS:  # the cells of the trials are fewer
            np.add.at(given, (points[..., :1] == X[:, 0]).argmax(axis=-1), weights)
        return moments(points, weights, *rest)

    monkeypatch.setattr(bending, "moments", counting)
    with Run(n_jobs=1) as run:
        near.covers(1.0, 1, run)
    shares = given / (weights / weights.sum())
    assert shares.max() <= 1 + 1e-12
    assert np.median(shares) > 0.99


@pytest.mark.parametrize(("dim", "reach", "least"), [(1, 0.1, 0.15), (2, 0.2, 0.05), (3, 0.3, 0.02), (4, 0.5, 0.008)])
def test_it_rules_out_one_dimension_less_for_a_box(dim, reach, least, rng):
    X = rng.random((1500, dim))
    cells = measured(X, np.ones(1500), dim, 4.0)
    with Run(n_jobs=1) as run:
        tuned = cells.tuned(reach, run).bounds(reach) / reach**2
    assert least < tuned[dim - 1] < 1 / 3
    assert tuned[dim] == 0
    assert (np.diff(tuned) <= 0).all()


def test_it_rules_out_half_the_dimension_of_a_cloud_that_is_wider_than_the_reach(rng):
    assert bounds(rng.standard_normal((1200, 12)), np.ones(1200), 11, 2.7)[5] > 0.01 * 2.7**2


def test_equal_rows_a_stopped_run_and_threads_do_no_harm(rng):
    X = np.repeat(rng.random((100, 3)), 40, axis=0)
    weights = np.full(4000, 1 / 4000)
    one, two = (measured(X, weights, 2, 1.0, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.bounds(1.0), two.bounds(1.0))
    assert one.bounds(1.0)[2] > 0.015
    with Run() as run:
        assert not one.tuned(1.0, run.part(0)).covers
    assert not bounds(np.ones((4000, 3)), weights, 2, 1.0).any()
    with Run() as run:
        assert not flatness.measure(X, weights, 2, 1.0, np.inf, rng, run.part(0)).bounds(1.0).any()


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
    assert 0.3 < full.work / flatness.forecast(form(X), 2000, 2) < 1.5
    for share in 0, 0.2, 0.5:
        short = measured(form(X), np.ones(2000), 2, 1e6, share * full.work)
        assert short.spent
        assert short.work <= share * full.work
        assert 0.3 * share * best <= short.bounds(1e6)[2] <= 1.5 * share * best


@pytest.mark.parametrize("columns", [2, 5, 60])
def test_the_forecast_pays_for_overlapping_cells_and_less_than_it_for_the_tree(columns, rng):
    X = rng.random((900, columns)) / columns**0.5
    budget = flatness.forecast(X, 900, columns - 1)
    full, short = (measured(X, np.ones(900), columns - 1, 0.5, share * budget) for share in (1, 0.9))
    assert full.covers
    assert not full.spent
    assert 0.3 * budget < full.work + full.bounds_work <= budget
    with Run(n_jobs=1) as run:
        assert 0 < full.tuned(0.4, run).work <= full.tuning_work
    assert short.spent
    assert short.work + short.bounds_work <= 0.9 * budget
    np.testing.assert_array_equal(short.bounds(0.5), replace(full, covers=[]).bounds(0.5))


def test_a_short_budget_goes_to_the_heaviest_rows(rng):
    X, weights = rng.standard_normal((3000, 3)), np.where(np.arange(3000) % 30, 1e-9, 1.0)
    short = measured(X, weights, 2, 1e6, 0.1 * flatness.forecast(X, 3000, 2))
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
