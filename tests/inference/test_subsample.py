import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import exactfit as ef
from exactfit import datasets

X, LABELS = datasets.blobs(30_000, 3, ambient_dim=6, noise=0.05)
BEST = sum(X[members].var(axis=0).sum() * members.mean() for members in np.eye(3, dtype=bool)[:, LABELS])


def loss(centers, rows=X):
    return cdist(rows, centers, "sqeuclidean").min(axis=1).mean()


def linear(A, B):
    return A @ B.T


def summary(result):
    return result.excess_bound, result.n_samples, result.fit.centers.tolist()


def test_the_sample_grows_until_eps_is_reached():
    coarse, fine = (ef.subsample_fit(X, ef.Points(3), eps=eps, radius=1.1) for eps in (0.1, 0.008))
    assert coarse.n_samples < fine.n_samples < len(X)
    assert coarse.n_samples < ef.bounds.sample_size(ef.Points(3), 0.1, 0.05) / 10
    for result, eps in (coarse, 0.1), (fine, 0.008):
        assert (result.status, result.delta) == ("confident", 0.05)
        assert result.lower <= BEST <= loss(result.fit.centers) <= result.upper
        assert result.upper - result.lower == result.excess_bound <= eps
    assert "excess_bound" in repr(pickle.loads(pickle.dumps(fine)))


def test_curves():
    result = ef.subsample_fit(lambda n, rng: datasets.spiral(n, noise=0.01, rng=rng)[0], ef.Curves(7.6), eps=0.01)
    true_loss = ef.project_to_curve(datasets.spiral(5000, noise=0.01, rng=9)[0], result.fit.vertices)[1].mean()
    assert true_loss < result.excess_bound <= 0.01


class Virtual:
    """10^12 rows that exist only when they are read."""

    shape, read = (10**12, 6), 0

    def __getitem__(self, numbers):
        self.read += len(numbers)
        return X[numbers % len(X)]


def test_only_the_drawn_rows_are_read():
    source = Virtual()
    result = ef.subsample_fit(source, ef.Points(3), eps=0.02, radius=1.1, groups="rows")
    assert source.read == result.n_samples < 5000
    checked = Virtual()
    assert summary(ef.subsample_fit(checked, ef.Points(3), eps=0.02, radius=1.1)) == summary(result)
    assert checked.read - source.read <= 4096
    with pytest.raises(ValueError, match="give a radius"):
        ef.subsample_fit(source, ef.Points(3), eps=0.02)


def test_every_kind_of_array_gives_the_same_result(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    expected = summary(ef.subsample_fit(X, ef.Points(3), eps=0.012))
    assert summary(ef.subsample_fit(np.load(tmp_path / "rows.npy", mmap_mode="r"), ef.Points(3), eps=0.012)) == expected
    assert summary(ef.subsample_fit(pytest.importorskip("pandas").DataFrame(X), ef.Points(3), eps=0.012)) == expected
    for matrix in sparse.csr_matrix(X), sparse.coo_array(X):
        result = ef.subsample_fit(matrix, ef.Points(3), eps=0.012)
        assert loss(result.fit.centers) - BEST < result.excess_bound <= 0.012
        np.testing.assert_allclose(result.fit.centers, expected[2], atol=0.02)


def test_a_dask_array_is_never_loaded_whole():
    da, computed = pytest.importorskip("dask.array"), []

    def chunk(block_id=None):
        computed.append(block_id)
        return X[100 * (block_id[0] % 300) :][:100]

    source = da.map_blocks(chunk, chunks=((100,) * 3000, (6,)), meta=X[:0])
    result = ef.subsample_fit(source, ef.Points(3), eps=0.1, radius=1.1)
    assert summary(result) == summary(ef.subsample_fit(np.tile(X, (10, 1)), ef.Points(3), eps=0.1, radius=1.1))
    assert len(computed) <= result.n_samples + 2 * 256 < 3000  # the check of the order reads 256 short runs
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        ef.subsample_fit(source[source[:, 0] > 0], ef.Points(3), eps=0.1)


@pytest.mark.parametrize("family", [ef.Points(3), ef.Curves(2.5)])
def test_a_kernel_fit_is_scored_like_its_explicit_form(family):
    result = ef.subsample_fit(X, family, eps=0.05, radius=1.1, kernel=linear)
    points = result.fit.coefficients @ result.sample
    true_loss = loss(points) if isinstance(family, ef.Points) else ef.project_to_curve(X, points)[1].mean()
    assert result.center is None
    assert true_loss < result.upper < true_loss + 0.05


def test_a_kernel_gives_a_lower_bound_too():
    result = ef.subsample_fit(X, ef.Points(3), eps=0.012, kernel=linear)
    assert 0 < result.lower < BEST < result.upper <= result.lower + 0.012


def test_a_precomputed_gram_matrix_acts_as_its_kernel():
    rows = X[:1500]
    direct = ef.subsample_fit(rows, ef.Points(3), eps=0.1, kernel=linear)
    looked_up = ef.subsample_fit(linear(rows, rows), ef.Points(3), eps=0.1, kernel="precomputed")
    assert looked_up.excess_bound == pytest.approx(direct.excess_bound)
    np.testing.assert_array_equal(rows[looked_up.sample[:, 0].astype(int)], direct.sample)


def test_a_small_array_is_fitted_whole():
    result = ef.subsample_fit(X[:400], ef.Points(3), eps=1e-6)
    assert (result.status, result.delta, result.n_samples) == ("optimal", 0, 400)
    assert result.upper == pytest.approx(loss(result.fit.centers, X[:400]))


def test_a_fixed_sample_has_the_papers_guarantee():
    result = ef.subsample_fit(X, ef.Points(3), n_samples=2000, radius=1.1)
    assert result.n_samples == len(result.fit.labels) == 2000
    assert result.excess_bound == pytest.approx(ef.bounds.excess_risk(ef.Points(3), 2000, 0.05, radius=1.1), rel=1e-3)
    assert ef.subsample_fit(X, ef.Points(3), eps=0.01, n_samples=2000).status == "work_limit"


@pytest.mark.parametrize(
    ("limit", "status"), [({"max_samples": 1000}, "work_limit"), ({"time_limit": 0}, "time_limit")]
)
def test_a_budget_that_ends_first_is_reported(limit, status):
    result = ef.subsample_fit(X, ef.Points(3), eps=1e-4, radius=1.1, **limit)
    assert result.status == status
    assert result.n_samples <= 1000
    assert max(1e-4, loss(result.fit.centers) - BEST) < result.excess_bound


def test_projection_does_not_hide_far_rows():
    def sampler(n, rng):
        """The first draw, which fixes the ball, happens to have no far row."""
        rows = X[rng.integers(len(X), size=n)]
        rows[: n // 300] += 100
        return rows

    assert ef.subsample_fit(sampler, ef.Points(3), eps=0.1, max_samples=768).excess_bound > 100


def test_threads_and_executors_change_nothing():
    def run(**how):
        return summary(ef.subsample_fit(X, ef.Points(3), eps=0.008, **how))

    with ThreadPoolExecutor(2) as executor:
        assert run(n_jobs=1) == run(n_jobs=3) == run(executor=executor)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": ef.Manifolds(1, 7, 1)}, "Points, Curves or Trees"),
        ({"eps": None}, "give eps"),
        ({"source": X[0]}, "must be 2-D"),
        ({"source": np.insert(X[:99], 42, np.inf, axis=0)}, "infinity in row 42"),
        ({"source": sparse.csr_array(np.insert(X[:99], 42, np.nan, axis=0))}, "NaN in row 42"),
        ({"source": lambda n, rng: X[: n + 1]}, "must return shape"),
        ({"radius": 0.5}, r"row \d+ is .* outside the radius"),
        ({"source": lambda n, rng: X[:n], "radius": 0.5}, "a drawn row is"),
        ({"kernel": "precomputed"}, "square Gram matrix"),
        ({"kernel": linear, "center": X[0]}, "center cannot be given with a kernel"),
        ({"kernel": linear, "n_samples": 20_000}, "past the limit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ef.subsample_fit(**{"source": X, "family": ef.Points(3), "eps": 0.1, **arguments})


@pytest.mark.parametrize("options", [{"eps": 0.05, "max_samples": 5000}, {"n_samples": 2000}])
def test_rare_far_rows_of_an_array_are_in_the_ball(options):
    rows = np.r_[X, X[:1] + 300]
    result = ef.subsample_fit(rows, ef.Points(3), **options)
    assert result.outside_share == 0
    assert result.radius == pytest.approx(np.linalg.norm(rows[-1] - result.center))
    assert result.excess_bound > loss(result.fit.centers, rows)


def test_an_array_that_there_was_no_time_to_read_gets_no_bound():
    result = ef.subsample_fit(X, ef.Points(3), eps=1e9, time_limit=0)
    assert (result.status, result.excess_bound) == ("time_limit", np.inf)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"n_samples": 20}, "work_limit"),
        ({"n_samples": 5000}, "confident"),
        ({"eps": 9, "max_samples": 60}, "work_limit"),
        ({"eps": 9}, "confident"),
    ],
)
def test_a_samplers_ball_needs_enough_rows_and_says_what_it_leaves_out(options, status):
    result = ef.subsample_fit(lambda n, rng: rng.normal(size=(n, 2)), ef.Points(1), **options)
    assert result.status == status
    assert f"up to {100 * result.outside_share:.3g}%" in " ".join(repr(result).split())
