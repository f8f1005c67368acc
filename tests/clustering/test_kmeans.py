import _thread
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from labelings import losses_of, optimal_loss, optimal_loss_on_line
from scipy import sparse
from searches import blobs
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel
from small_instances import ROWS, WEIGHTS

import exactfit as ef
from exactfit.clustering import _kernel


def same(first, second):
    return (
        first.loss == second.loss
        and first.lower_bound == second.lower_bound
        and np.array_equal(first.labels, second.labels)
    )


def check_fields(fit, X, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    distances = ((X[:, None] - fit.centers) ** 2).sum(axis=2)
    assert fit.inertia == pytest.approx(weights @ distances[np.arange(len(X)), fit.labels], 1e-9)
    assert fit.loss == pytest.approx(fit.inertia / weights.sum(), 1e-12)
    assert 0 <= fit.lower_bound <= fit.loss
    assert fit.gap == pytest.approx(1 - fit.lower_bound / fit.loss, abs=1e-12)
    assert (np.diff(np.unique(fit.labels[weights > 0], return_index=True)[1]) > 0).all()
    return distances


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("rows", ROWS)
def test_small_input_against_brute_force(rows, weighting, rng):
    for m, k in [(1, 3), (2, 1), (3, 3), (20, 2)]:
        X, weights = ROWS[rows](rng, (1, 8, m))[0], WEIGHTS[weighting](rng, (1, 8))
        weights = None if weights is None else weights[0]
        fit, optimum = ef.kmeans(X, k, sample_weight=weights), optimal_loss(X, k, weights)
        assert fit.lower_bound <= optimum
        assert fit.loss == pytest.approx(losses_of([X], [fit.labels], weights)[0], rel=1e-6, abs=0)
        assert fit.status == "optimal"
        assert fit.loss <= optimum * (1 + 2e-6)


def test_one_long_column(rng):
    values, weights = rng.normal(size=(300, 1)), rng.integers(1, 100, 300)
    fit = ef.kmeans(rng.permutation(values.repeat(weights, axis=0)), 6)
    assert fit.status == "optimal"
    assert fit.lower_bound <= optimal_loss_on_line(values, 6, weights) == pytest.approx(fit.loss, 1e-6)


@pytest.mark.parametrize("n", [7, 14_000])
@pytest.mark.parametrize("m", [1, 3])
@pytest.mark.parametrize("k", [2, 3, 20])
def test_no_more_distinct_rows_than_clusters(n, m, k):
    X = np.where(np.arange(n)[:, None] % 7 < 4, 0.3, 0.1) * np.ones(m)
    fit = ef.kmeans(X, k)
    assert (fit.loss, fit.gap, fit.status, fit.centers.shape) == (0, 0, "optimal", (k, m))
    assert np.array_equal(fit.labels, np.arange(n) % 7 >= 4)
    assert np.array_equal(fit.centers[fit.labels], X)


@pytest.mark.parametrize("prove", [False, True])
def test_weights_repeats_and_row_order_are_one_problem(prove, rng):
    X, weights = rng.normal(size=(300, 30)), rng.integers(4, size=300)
    weighted = ef.kmeans(X, 6, sample_weight=weights, prove=prove, tol=0.1)
    rows = rng.permutation(np.arange(300).repeat(weights))
    repeated = ef.kmeans(X[rows], 6, prove=prove, tol=0.1)
    assert np.array_equal(*(labels[:, None] == labels for labels in (weighted.labels[rows], repeated.labels)))
    assert weighted.lower_bound == pytest.approx(repeated.lower_bound, 1e-11)
    assert np.array_equal(check_fields(weighted, X, weights).argmin(axis=1), weighted.labels)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e7)])
def test_scales_and_offsets(scale, offset, rng):
    X = blobs(rng, 500, 12, 4, 4)
    plain, moved = ef.kmeans(X, 4), ef.kmeans(X * scale + offset, 4)
    assert plain.status == moved.status == "optimal"
    assert moved.loss / scale**2 == pytest.approx(plain.loss, 1e-7)


def test_layouts_and_types_give_the_same_bits(rng):
    X = rng.integers(50, size=(200, 4)).astype(float)
    frozen = X.copy()
    frozen.flags.writeable = False
    expected = ef.kmeans(frozen, 3, prove=False)
    assert expected.status == "unproven"
    for form in (np.asfortranarray(X), X.astype(">f8"), X.astype("f4"), X.astype("u1"), X.tolist()):
        assert same(ef.kmeans(form, 3, prove=False), expected)
    for form in (sparse.coo_array, sparse.csc_matrix, sparse.lil_array):
        assert np.array_equal(ef.kmeans(form(X), 3, prove=False).labels, expected.labels)


@pytest.mark.parametrize(("n", "m"), [(40, 3000), (300, 3000), (700, 900)])
def test_wide_input(n, m, rng):
    X = blobs(rng, n, m, 3, 1) + 100
    fit = ef.kmeans(X, 3)
    assert fit.status == "optimal"
    check_fields(fit, X)
    assert fit.lower_bound < fit.loss


def test_sparse_input_matches_dense(rng):
    X = blobs(rng, 800, 600, 3, 3) * (rng.random((800, 600)) < 0.05)
    X[:, 0], X[:, 7], X[5] = 1e6 + rng.random(800), 0, X[6]
    weights = rng.integers(9, size=800)
    fit, dense = (ef.kmeans(form, 3, sample_weight=weights, tol=0.02) for form in (sparse.csr_array(X), X))
    check_fields(fit, X, weights)
    assert fit.status == "optimal"
    assert fit.lower_bound <= dense.loss == pytest.approx(fit.loss, 0.005)


def test_large_sparse_input_stays_sparse(rng):
    X = sparse.random_array((5000, 10**6), density=1e-5, format="csr", rng=rng)
    tracemalloc.start()
    fit = ef.kmeans(X, 2, tol=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.status == "optimal"
    assert peak < 200e6


@pytest.mark.parametrize("n", [9, 150])
def test_a_linear_kernel_is_the_plain_problem(n, rng):
    X, weights = blobs(rng, n, 5, 3, 8), rng.integers(3, size=n)
    plain = ef.kmeans(X, 3, sample_weight=weights)
    for data, kernel in [(X @ X.T, "precomputed"), (X, lambda A, B: A @ B.T)]:
        fit = ef.kmeans(data, 3, sample_weight=weights, kernel=kernel)
        assert (fit.status, fit.centers) == ("optimal", None)
        assert fit.lower_bound <= plain.loss == pytest.approx(fit.loss, 1e-9)
        assert np.array_equal(fit.labels, plain.labels)
        np.testing.assert_allclose(fit.coefficients @ X, plain.centers, atol=1e-9)


def test_a_gaussian_kernel(rng):
    X = rng.normal(size=(120, 3))
    fit, gram = ef.kmeans(X, 4, kernel=rbf_kernel, tol=0.05), rbf_kernel(X)
    residuals = np.eye(120) - fit.coefficients[fit.labels]
    assert fit.loss == pytest.approx(np.trace(residuals @ gram @ residuals.T) / 120)
    assert fit.status == "optimal"


@pytest.mark.parametrize("precomputed", [False, True])
def test_landmarks_never_raise_the_bound_above_the_optimum(precomputed, rng, monkeypatch):
    """With three landmarks for nine rows, much of the loss lies in the complement."""
    monkeypatch.setattr(_kernel, "WHOLE_ROWS", 0)
    monkeypatch.setattr(_kernel, "_COORDINATES", 27)
    shares = []
    for m in [1, 2, 4, 30] * 8:
        X, weights = blobs(rng, 9, m, 2, rng.uniform(0, 4)) + 100, rng.integers(4, size=9) + (np.arange(9) < 3)
        data, kernel = (X @ X.T, "precomputed") if precomputed else (X, lambda A, B: A @ B.T)
        fit = ef.kmeans(data, 2, sample_weight=weights, kernel=kernel)
        assert fit.loss == pytest.approx(losses_of([X], [fit.labels], weights)[0])
        nearest = ((X[:, None] - fit.coefficients @ X) ** 2).sum(axis=2).argmin(axis=1)
        assert np.array_equal(fit.labels[weights == 0], nearest[weights == 0])
        shares.append(fit.lower_bound / optimal_loss(X, 2, weights))
    assert 0.1 < min(shares) <= max(shares) <= 1


def test_a_kernel_on_many_rows_forms_no_large_matrix(rng):
    X, sizes = blobs(rng, 5000, 3, 3, 8), []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return rbf_kernel(A, B, 0.02)

    fit = ef.kmeans(X, 3, kernel=kernel, tol=0.02)
    assert fit.status == "optimal"
    assert max(sizes) <= 1 << 20
    certificate = ef.certify(X, fit, kernel=kernel, tol=0.02)
    assert (certificate.status, certificate.loss) == ("optimal", fit.loss)
    with pytest.raises(ValueError, match="semidefinite"):
        ef.kmeans(X, 3, kernel=lambda A, B: np.tanh(A @ B.T))
    with pytest.raises(ValueError, match="limit of 100,000"):
        ef.kmeans(np.zeros((100_001, 1)), 3, kernel=kernel)


def test_digits_within_four_per_cent():
    X = load_digits().data
    fit = ef.kmeans(X, 10, tol=0.04)
    assert fit.status == "optimal"
    check_fields(fit, X)
    assert same(pickle.loads(pickle.dumps(fit)), fit)
    assert "lower_bound" in repr(fit)


def test_threads_and_executors_change_nothing(rng):
    X = blobs(rng, 6000, 24, 4, 0.6)
    alone = ef.kmeans(X, 4, tol=0.04, n_jobs=1)
    assert alone.status == "optimal"
    assert same(ef.kmeans(X, 4, tol=0.04, n_jobs=3), alone)
    submitted = []

    class Counting(ThreadPoolExecutor):
        def submit(self, task, *args):
            submitted.append(pickle.dumps((task, args)))
            return super().submit(task, *args)

    with Counting(2) as executor:
        assert same(ef.kmeans(X, 4, tol=0.04, executor=executor), alone)
    assert submitted


@pytest.mark.parametrize("time_limit", [0, 0.003, 0.1])
@pytest.mark.parametrize("n", [400, 20_000])
def test_a_time_limit_leaves_a_valid_result(n, time_limit, rng):
    X = rng.normal(size=(n, 20))
    fit = ef.kmeans(X, 7, time_limit=time_limit)
    assert fit.status == "time_limit"
    assert len(set(fit.labels)) == 7
    check_fields(fit, X)


def test_ctrl_c_carries_the_best_result(rng):
    X = rng.normal(size=(3000, 20))
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        ef.kmeans(X, 7, time_limit=60)
    assert caught.value.result.status == "interrupted"
    check_fields(caught.value.result, X)


def test_the_progress_bar_shows_the_gap(rng, capsys):
    ef.kmeans(rng.normal(size=(300, 20)), 4, time_limit=0.3, progress=True)
    assert "gap" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("X", "k", "keywords", "message"),
    [
        ([[0.0], [np.nan]], 1, {}, "NaN in row 1"),
        (np.array([[0], [np.inf]], "f4"), 1, {}, "infinity in row 1"),
        ([1, 2, 3], 1, {}, "2-D"),
        ([[1], [2]], 0, {}, "k must be at least 1"),
        ([[1], [2]], 1.5, {}, "whole number"),
        ([[1], [2]], 1, {"sample_weight": [1, -1]}, "negative"),
        ([[1], [2]], 1, {"kernel": "rbf"}, "kernel must be"),
        ([[1], [2]], 1, {"kernel": "precomputed"}, "square"),
        ([[1, 2], [2, 1]], 1, {"kernel": "precomputed"}, "semidefinite"),
    ],
)
def test_bad_input(X, k, keywords, message):
    with pytest.raises(ValueError, match=message):
        ef.kmeans(X, k, **keywords)
