"""Every dimension here is known by construction."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import sparse

import exactfit as ef
from exactfit._core.run import Run
from exactfit.inference.estimation import estimate


def sphere(dim, n=1500, noise=0.005, seed=0):
    return ef.datasets.sphere(n, dim, ambient_dim=20, noise=noise, rng=seed)


def circles(n, count, rng):
    angles = rng.uniform(0, 2 * np.pi, (n, count))
    return np.c_[np.cos(angles), np.sin(angles)]


def bent_box(n, dim, rng):
    points = rng.uniform(0, 3, (n, dim))
    return np.c_[points, 0.5 * np.sin(points @ rng.standard_normal((dim, 2 * dim)) / np.sqrt(dim))]


def three_boxes(rng, n=1000):
    truth = np.repeat([1, 3, 6], n)
    boxes = rng.random((3 * n, 6)) * (np.arange(6) < truth[:, None]) + truth[:, None]
    return ef.datasets.embed(boxes, 15, noise=0.0002), truth


def assert_same(first, second):
    for field in dataclasses.fields(first):
        np.testing.assert_array_equal(getattr(first, field.name), getattr(second, field.name))


def test_most_random_manifolds_get_exactly_their_dimension(rng):
    exact = []
    for _ in range(40):
        dim, n = int(rng.integers(1, 9)), int(rng.integers(400, 2000))
        points = [bent_box, circles][rng.integers(2)](n, dim, rng)
        X = ef.datasets.embed(points, 40, noise=rng.choice([0, 0.01]), rng=rng)
        exact.append(ef.estimate_dimension(X).dimension == dim)
    assert sum(exact) >= 37


@pytest.mark.parametrize("dim", [1, 2, 5, 20, 60])
@pytest.mark.parametrize("law", ["random", "standard_normal", "standard_exponential"])
def test_independent_columns_are_all_dimensions(dim, law, rng):
    assert ef.estimate_dimension(getattr(rng, law)((2000, dim))).dimension == dim


def test_quadrics_find_a_torus_that_no_neighbourhood_resolves(rng):
    result = ef.estimate_dimension(circles(2000, 10, rng))
    assert result.dimension == 10
    assert result.by_scale.min() > 12


@pytest.mark.parametrize("dim", [3, 30])
def test_the_growth_of_a_gaussian_cloud_is_its_dimension_at_every_scale(dim, rng):
    np.testing.assert_allclose(ef.estimate_dimension(rng.standard_normal((2000, dim))).by_scale, dim, rtol=0.12)


def test_the_scales_are_distances_to_neighbours(rng):
    result = ef.estimate_dimension(7 * circles(4096, 1, rng))
    ranks = 2 ** np.arange(3, 11)
    np.testing.assert_allclose(result.scales, 14 * np.sin(np.pi * ranks / 4096 / 2), rtol=0.1)


def test_noise_is_measured_and_read_past():
    result = ef.estimate_dimension(sphere(2, 4000, noise=0.05))
    assert result.dimension == 2
    assert result.noise == pytest.approx(0.05, rel=0.05)
    assert result.scale > 2 * result.noise
    assert ef.estimate_dimension(sphere(2, noise=0)).noise == 0


def test_noise_with_no_column_to_itself_is_read_past(rng):
    result = ef.estimate_dimension(circles(5000, 1, rng) + rng.normal(0, 0.04, (5000, 2)))
    assert result.dimension == 1
    assert result.by_scale[0] > 1.8


def test_short_sides_and_round_clusters_are_not_noise(rng):
    assert ef.estimate_dimension(rng.random((3000, 6)) * [1, 1, 0.4, 0.4, 0.4, 0.4]).dimension == 6
    centres = 10 * rng.standard_normal((3, 8))
    assert ef.estimate_dimension(centres[rng.integers(3, size=3000)] + rng.standard_normal((3000, 8))).dimension == 8


@pytest.mark.parametrize("apart", [10, 1000])
def test_separate_clumps_have_the_dimension_within_them(apart, rng):
    centres = apart * rng.standard_normal((5, 10))
    result = ef.estimate_dimension(centres[rng.integers(5, size=2000)] + rng.standard_normal((2000, 10)))
    assert result.dimension == 10
    assert "clumps" in result.note


def test_a_long_cloud_is_not_a_line(rng):
    points = rng.random((2500, 7))
    result = ef.estimate_dimension(np.c_[points, 6 * (points**2).sum(axis=1), np.sin(3 * points)])
    assert result.dimension == 7
    assert result.by_scale[-1] < 4


def test_the_axes_of_one_stratum_are_not_noise(rng):
    X = np.r_[np.c_[rng.random((2500, 4)), np.full((2500, 4), 3)], rng.random((2000, 8))]
    assert ef.estimate_dimension(X).strata == pytest.approx({4: 5 / 9, 8: 4 / 9})


def with_outliers(X, rng):
    return np.r_[X, rng.uniform(-2, 2, (60, X.shape[1]))]


SPOILERS = {
    "copies": lambda X, rng: X[rng.integers(len(X), size=10 * len(X))],
    "near copies": lambda X, rng: np.repeat(X[:600], 8, axis=0) + rng.normal(0, 1e-4, (4800, X.shape[1])),
    "mostly one row": lambda X, rng: np.r_[np.zeros((100_000, X.shape[1])), X],
    "outliers": with_outliers,
    "one far row": lambda X, rng: np.r_[np.full((1, X.shape[1]), 1e100), X],
    "a few fill values": lambda X, rng: np.where(rng.random(X.shape) < 0.002, -999, X),
    "fill values in most rows": lambda X, rng: np.where(rng.random(X.shape) < 0.05, 9.97e36, X),
    "an offset": lambda X, rng: X + 1e9,
    "tiny units": lambda X, rng: X * 1e-300,
    "tiny units and a far row": lambda X, rng: np.r_[X * 1e-300, np.full((1, X.shape[1]), 1e100)],
    "huge units": lambda X, rng: X * 1e130,
    "constant columns": lambda X, rng: np.c_[X, np.full((len(X), 30), 1e12)],
    "integers": lambda X, rng: np.rint(100 * X).astype(np.int8),
    "float16 by columns": lambda X, rng: np.asfortranarray(X, np.float16),
    "sparse": lambda X, rng: sparse.hstack([sparse.coo_array((len(X), 10**6)), sparse.coo_array(X)]),
    "wide": lambda X, rng: ef.datasets.embed(X[:500], 900, noise=0.005),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_ordinary_faults_of_data_do_not_change_the_dimension(spoiler, rng):
    X = SPOILERS[spoiler](sphere(3), rng)
    result = ef.estimate_dimension(X)
    assert result.dimension == 3
    assert result.local.shape == (X.shape[0],)
    assert np.mean(np.rint(result.local) == 3) > 0.9
    assert not result.cut_short
    assert ("far out" in result.note) == ("fill" in spoiler or "far" in spoiler)


def test_lengths_are_in_the_units_of_the_rows():
    plain, scaled = ef.estimate_dimension(sphere(2)), ef.estimate_dimension(sphere(2) * 2.0**-700)
    np.testing.assert_array_equal(plain.by_scale, scaled.by_scale)
    np.testing.assert_allclose([*plain.scales, plain.noise], np.r_[scaled.scales, scaled.noise] * 2.0**700)


def test_sparse_rows_give_what_dense_ones_do(rng):
    position = rng.uniform(0, 700, (900, 1))
    X = np.maximum(1 - ((np.arange(700) - position) / 40) ** 2, 0) ** 2
    dense, stored = ef.estimate_dimension(X), ef.estimate_dimension(sparse.csr_array(X))
    assert dense.dimension == stored.dimension == 1
    np.testing.assert_allclose(dense.local, stored.local, rtol=1e-5)


@pytest.mark.parametrize(
    "X", [np.ones((1, 3)), np.full((500, 4), 0.1), sparse.csr_array((50, 9)), np.eye(3)[[0, 1, 2] * 99]]
)
def test_a_few_points_have_dimension_zero(X):
    result = ef.estimate_dimension(X)
    assert result.dimension == 0
    np.testing.assert_array_equal(result.local, np.zeros(X.shape[0]))
    assert "about 0" in repr(result)


def test_few_wide_rows_are_not_held_to_their_span(rng):
    result = ef.estimate_dimension(rng.standard_normal((24, 300)))
    assert 100 < result.dimension <= 300
    assert "do not settle" in result.note
    assert ef.estimate_dimension(rng.standard_normal((24, 2)) @ rng.standard_normal((2, 700))).dimension == 2


def test_any_small_table_gets_an_answer_within_its_columns(rng):
    for _ in range(150):
        n, m = rng.integers(1, 80), rng.integers(1, 12)
        X = (
            rng.standard_normal((n, m)) * 10.0 ** rng.integers(-9, 9, m)
            if rng.random() < 0.5
            else rng.poisson(0.3, (n, m))
        )
        result = ef.estimate_dimension(X)
        assert 0 <= result.dimension <= m
        assert ((result.local >= 0) & (result.local <= m)).all()


def test_a_regular_grid_has_its_dimension():
    for dim, side in [(1, 500), (2, 40), (3, 12)]:
        assert ef.estimate_dimension(np.indices([side] * dim).reshape(dim, -1).T).dimension == dim


def test_strata_are_found_row_by_row(rng):
    X, truth = three_boxes(rng)
    result = ef.estimate_dimension(np.r_[X, X[:100]])
    assert np.mean(np.rint(result.local[:3000]) == truth) > 0.9
    np.testing.assert_array_equal(result.local[3000:], result.local[:100])
    assert result.strata == pytest.approx({1: 1 / 3, 3: 1 / 3, 6: 1 / 3}, abs=0.02)
    assert result.dimension == 3
    assert "differ in dimension" in repr(result)


def test_threads_and_pickling_change_no_bit(rng):
    X = three_boxes(rng, 7000)[0]
    result = ef.estimate_dimension(X, n_jobs=1)
    assert_same(result, pickle.loads(pickle.dumps(ef.estimate_dimension(X, n_jobs=3))))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.dimension = 0


@pytest.mark.parametrize("work", [0.01, 0.03, 0.1, 0.4])
@pytest.mark.parametrize("shape", [(100_000, 10), (2000, 600)])
def test_the_work_keeps_to_its_budget(work, shape, rng):
    X = ef.datasets.sphere(shape[0], 2, ambient_dim=shape[1], noise=0.001)
    with Run(n_jobs=1) as run:
        result, spent = estimate(X, work, rng, run)
    assert 0 < spent <= 1.5 * work
    assert result.dimension == 2
    assert result.cut_short or work > 0.1


def test_local_can_be_skipped():
    with Run() as run:
        whole, brief = (estimate(sphere(4), 9, np.random.default_rng(0), run, local=each) for each in (True, False))
    assert brief.work < whole.work
    assert_same(dataclasses.replace(whole.result, local=np.empty(0)), brief.result)


def test_no_time_still_gives_an_estimate_that_says_so():
    result = ef.estimate_dimension(sphere(2, 5000), time_limit=0)
    assert result.cut_short
    assert result.dimension in (2, 3)
    assert "ran out" in repr(result)


@pytest.mark.parametrize(
    ("X", "cause"), [([[0, np.nan]], "NaN in row 0"), ([1, 2], "2-D"), (np.empty((0, 2)), "empty")]
)
def test_bad_input_is_refused_with_its_cause(X, cause):
    with pytest.raises(ValueError, match=cause):
        ef.estimate_dimension(X)
