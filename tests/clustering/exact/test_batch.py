"""`kmeans_batch` through its public interface."""

import multiprocessing
import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from labelings import losses_of, optimal_loss, optimal_losses
from scipy import sparse

import exactfit as ef
from exactfit import demo
from exactfit.clustering.exact import chunks

FIELDS = ["status", "loss", "lower_bound", "method", "gap", "inertia", "labels", "centers", "coefficients"]


def linear(A, B):
    return A @ B.T


def grams_of(samples):
    return samples @ samples.transpose(0, 2, 1)


def assert_identical(fit, other):
    for name in FIELDS:
        np.testing.assert_equal(getattr(fit, name), getattr(other, name), err_msg=name)


def assert_proven(fit, optimum):
    assert (fit.status == "optimal").all()
    assert (fit.lower_bound <= np.multiply(optimum, 1 + 1e-13)).all()
    np.testing.assert_allclose(fit.loss, optimum, rtol=1e-9)


@pytest.mark.parametrize("m", [1, 3, 40])
def test_fields(rng, m):
    samples, weights = rng.normal(size=(30, 9, m)), rng.uniform(0.1, 3, (30, 9))
    fit = ef.kmeans_batch(samples, 3, sample_weight=weights)
    assert_proven(fit, optimal_losses(samples, 3, weights))
    assert fit.status[0] is ef.Status.OPTIMAL
    assert len(fit) == 30
    assert fit.coefficients is None
    np.testing.assert_allclose(fit.inertia, fit.loss * weights.sum(axis=1))
    np.testing.assert_allclose(fit.gap, 1 - fit.lower_bound / fit.loss, atol=1e-15)
    distances = ((samples[:, :, None] - fit.centers[:, None]) ** 2).sum(axis=3)
    np.testing.assert_array_equal(fit.labels, distances.argmin(axis=2))
    np.testing.assert_allclose((weights * distances.min(axis=2)).sum(axis=1), fit.inertia)
    assert_identical(pickle.loads(pickle.dumps(fit)), fit)
    assert "lower_bound" in repr(fit)


@pytest.mark.parametrize(("m", "kernel"), [(1, None), (3, None), (3, linear)])
def test_whole_weights_are_repeats_and_zero_is_removal(rng, m, kernel):
    samples, weights = rng.normal(size=(40, 10, m)), np.array([0, 2, 1, 0, 3, 1, 1, 1, 0, 2])
    fit = ef.kmeans_batch(samples, 3, sample_weight=weights, kernel=kernel)
    repeated = ef.kmeans_batch(samples.repeat(weights, axis=1), 3)
    assert_proven(fit, repeated.loss)
    np.testing.assert_array_equal(fit.labels.repeat(weights, axis=1), repeated.labels)
    nearest = ((samples[:, :, None] - repeated.centers[:, None]) ** 2).sum(axis=3).argmin(axis=2)
    np.testing.assert_array_equal(fit.labels, nearest)
    assert all(list(dict.fromkeys(labels)) == [0, 1, 2] for labels in fit.labels[:, weights > 0])


@pytest.mark.parametrize("m", [1, 2])
def test_a_weightless_row_may_lie_anywhere(m):
    fit = ef.kmeans_batch(
        np.repeat([[[1e130], [0], [2e-30], [10e-30], [12e-30]]], m, 2), 2, sample_weight=[0, 1, 1, 1, 1]
    )
    assert_proven(fit, [m * 1e-60])


@pytest.mark.parametrize("m", [1, 4])
def test_weights_down_to_the_smallest_floats(rng, m):
    samples, weights = rng.normal(size=(200, 8, m)), 10.0 ** rng.uniform(-320, 0, (200, 8))
    weights[:100, :5] = 1
    fit, optimum = ef.kmeans_batch(samples, 3, sample_weight=weights), optimal_losses(samples, 3, weights)
    assert (fit.lower_bound <= optimum * (1 + 1e-13)).all()
    assert (fit.status[:100] == "optimal").all()
    np.testing.assert_allclose(fit.loss[:100], optimum[:100], rtol=1e-9)


@pytest.mark.parametrize("m", [1, 2])
@pytest.mark.parametrize("k", [2, 3, 9])
def test_no_more_distinct_rows_than_clusters(m, k):
    fit = ef.kmeans_batch(np.repeat([[[8], [3], [3], [8], [3]]], m, 2), k)
    assert_proven(fit, [0])
    assert fit.labels.tolist() == [[0, 1, 1, 0, 1]]
    assert fit.centers[0, :, 0].tolist() == [8] + [3] * (k - 1)


@pytest.mark.parametrize("m", [1, 3])
@pytest.mark.parametrize("scale", [1e-139, 1e-100, 1e100])
def test_scale(rng, m, scale):
    samples = rng.normal(size=(20, 11, m))
    fit, scaled = ef.kmeans_batch(samples, 3), ef.kmeans_batch(samples * scale, 3, sample_weight=1e-50)
    np.testing.assert_array_equal(scaled.labels, fit.labels)
    assert_proven(scaled, fit.loss * scale * scale)


def test_any_layout_or_type(rng, tmp_path):
    samples = rng.integers(50, size=(12, 9, 3))
    np.save(tmp_path / "samples.npy", samples * 1.0)
    expected = ef.kmeans_batch(samples * 1.0, 3)
    for form in [
        samples,
        samples.astype(np.float32),
        samples.astype(np.float16),
        samples.astype(">f8"),
        samples.astype(np.uint8),
        np.asfortranarray(samples),
        samples.repeat(2, axis=2)[:, :, ::2],
        samples.tolist(),
        iter(samples),
        np.load(tmp_path / "samples.npy", mmap_mode="r"),
    ]:
        assert_identical(ef.kmeans_batch(form, 3), expected)


def test_ragged(rng):
    samples = [rng.normal(size=(s, m)) for s, m in [(7, 2), (1, 2), (9, 1), (7, 2), (2, 5), (9, 30)]]
    weights = [rng.uniform(1, 2, len(X)) for X in samples]
    fit = ef.kmeans_batch(samples, 3, sample_weight=weights)
    assert_proven(fit, [optimal_loss(X, 3, w) for X, w in zip(samples, weights, strict=True)])
    assert [labels.shape for labels in fit.labels] == [X.shape[:1] for X in samples]
    assert [centers.shape for centers in fit.centers] == [(3, X.shape[1]) for X in samples]
    assert ef.kmeans_batch(samples[:2], 3).centers.shape == (2, 3, 2)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array])
def test_sparse(rng, form):
    samples = rng.normal(size=(6, 9, 40)) * (rng.random((6, 9, 40)) < 0.05)
    samples[0] = 0
    dense = ef.kmeans_batch(samples, 3)
    for given in [form(X) for X in samples], [samples[0], *map(form, samples[1:])], sparse.coo_array(samples):
        fit = ef.kmeans_batch(given, 3)
        assert_proven(fit, dense.loss)
        np.testing.assert_allclose(fit.centers, dense.centers)


@pytest.mark.parametrize(("s", "m", "k"), [(5, 2, 3), (10, 3, 2), (10, 30, 4), (9, 1, 3)])
def test_kernels(rng, s, m, k):
    samples = rng.normal(size=(20, s, m))
    samples[:, 1] = samples[:, 0]
    dense = ef.kmeans_batch(samples, k)
    for fit in ef.kmeans_batch(grams_of(samples), k, kernel="precomputed"), ef.kmeans_batch(samples, k, kernel=linear):
        assert_proven(fit, optimal_losses(samples, k))
        assert fit.centers is None
        np.testing.assert_allclose(fit.coefficients @ samples, dense.centers, atol=1e-12)


def test_rounding_in_a_gram_matrix_is_charged_to_the_bound(rng):
    samples = rng.normal(size=(50, 9, 3))
    fit = ef.kmeans_batch(grams_of(samples + 1e6), 3, kernel="precomputed")
    assert (fit.lower_bound <= optimal_losses(samples, 3)).all()
    assert (fit.gap < 0.05).all()
    rounded = ef.kmeans_batch(grams_of(samples.astype(np.float32)), 3, kernel="precomputed")
    np.testing.assert_allclose(rounded.loss, optimal_losses(samples, 3), rtol=1e-4)


@pytest.mark.parametrize("form", ["dense", "sparse", "gram", "callable"])
def test_large_samples_go_to_the_general_solver(rng, form):
    truth = [np.arange(s) % 3 for s in (140, 9, 200)]
    samples = [rng.normal(size=(len(labels), 3)) + 40 * np.eye(3)[labels] for labels in truth]
    given = {"sparse": map(sparse.csr_array, samples), "gram": [X @ X.T for X in samples]}.get(form, samples)
    fit = ef.kmeans_batch(given, 3, kernel={"gram": "precomputed", "callable": linear}.get(form))
    assert_proven(fit, [losses_of([X], [labels])[0] for X, labels in zip(samples, truth, strict=True)])
    np.testing.assert_equal(fit.labels, truth)


def test_unproven_samples_go_to_the_general_solver(rng, monkeypatch):
    monkeypatch.setattr(chunks, "look_effort", lambda *_: 0.0)
    samples = rng.normal(size=(40, 10, 4))
    assert_proven(ef.kmeans_batch(samples, 3), optimal_losses(samples, 3))


def test_threads_executors_and_neighbours_change_nothing(rng):
    large = rng.normal(size=(2, 130, 2)) + 50 * (np.arange(130) % 3)[:, None]
    samples = [*rng.integers(4, size=(1500, 14, 3)), *large]
    expected = ef.kmeans_batch(samples, 3, n_jobs=1)
    assert_identical(ef.kmeans_batch(samples, 3, n_jobs=3), expected)
    for executor in ThreadPoolExecutor(2), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")):
        with executor:
            assert_identical(ef.kmeans_batch(samples, 3, executor=executor), expected)
    np.testing.assert_array_equal(ef.kmeans_batch(samples[::-1], 3).lower_bound[::-1], expected.lower_bound)


@pytest.mark.parametrize("kernel", [None, "precomputed", linear])
@pytest.mark.parametrize("grace", [-1.0, 60.0])
def test_out_of_time_every_sample_has_a_valid_fit(rng, monkeypatch, kernel, grace):
    monkeypatch.setattr(chunks, "_GRACE", grace)
    samples, weights = rng.normal(size=(50, 14, 5)), rng.uniform(1, 2, (50, 14))
    given = grams_of(samples) if kernel == "precomputed" else samples
    fit = ef.kmeans_batch(given, 3, sample_weight=weights, kernel=kernel, time_limit=0)
    assert (fit.status == "time_limit").all()
    assert fit.labels.max() == (2 if grace > 0 else 0)
    unevaluated = callable(kernel) and grace < 0
    np.testing.assert_allclose(fit.loss, np.inf if unevaluated else losses_of(samples, fit.labels, weights))
    assert (fit.lower_bound <= ef.kmeans_batch(samples, 3, sample_weight=weights).loss).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, "gram"])
def test_out_of_time_with_large_samples(rng, monkeypatch, form):
    monkeypatch.setattr(chunks, "_GRACE", -1.0)
    samples = rng.normal(size=(3, 150, 4))
    given, kernel = (grams_of(samples), "precomputed") if form == "gram" else (map(form, samples), None)
    fit = ef.kmeans_batch(given, 3, kernel=kernel, time_limit=0)
    assert (fit.status == "time_limit").all()
    centers = fit.coefficients @ samples if form == "gram" else fit.centers
    distances = ((samples[:, :, None] - centers[:, None]) ** 2).sum(axis=3)
    own = np.take_along_axis(distances, fit.labels[:, :, None], axis=2)[:, :, 0]
    np.testing.assert_allclose(own, distances.min(axis=2))  # a repeated centre ties, up to the product's rounding
    np.testing.assert_allclose(fit.loss, own.mean(axis=1))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c(rng, n_jobs):
    samples = rng.normal(size=(50, 60, 300))
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            ef.kmeans_batch(samples, 3, n_jobs=n_jobs)
    finally:
        timer.cancel()
    fit = caught.value.result
    assert fit.status[-1] == "interrupted"
    np.testing.assert_allclose(fit.loss, losses_of(samples, fit.labels))


def test_progress(rng, capsys):
    ef.kmeans_batch(rng.normal(size=(5, 8, 2)), 2, progress=True)
    assert "5 of 5" in capsys.readouterr().err


def test_memory_beyond_the_output_does_not_grow_with_the_batch(rng):
    samples = rng.normal(size=(200_000, 6, 4)).astype(np.float32)
    ef.kmeans_batch(samples[:9], 2)
    tracemalloc.start()
    fit = ef.kmeans_batch(samples, 2, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(getattr(fit, name).nbytes for name in FIELDS[:-1]) + 2e6


def spoiled(value):
    samples = np.ones((4000, 5, 8))
    samples[3456, 2, 1] = value
    return samples


GOOD = np.arange(24.0).reshape(2, 4, 3)


@pytest.mark.parametrize(
    ("samples", "keywords", "message"),
    [
        (spoiled(np.nan), {}, "sample 3456 has NaN in row 2, column 1"),
        (list(spoiled(-np.inf)), {}, "sample 3456 has infinity in row 2"),
        (spoiled(1e200), {}, "overflow"),
        ([sparse.csr_array(X) for X in spoiled(np.nan)[3455:3457]], {}, "sample 1 has NaN in row 2, column 1"),
        (GOOD[0], {}, "must have shape"),
        (3, {}, "3-D array or a list"),
        ([GOOD[0], GOOD[0, 0]], {}, "sample 1 must be 2-D"),
        ([GOOD[0], GOOD[0, :0]], {}, "sample 1 is empty"),
        ([], {}, "empty"),
        (GOOD[:, :0], {}, "empty"),
        (GOOD * 1j, {}, "real numbers"),
        (GOOD, {"k": 0}, "k must be at least 1"),
        (GOOD, {"k": 2.5}, "whole number"),
        (GOOD, {"tol": -1}, "tol"),
        (GOOD, {"sample_weight": [1, 1]}, "must have shape"),
        (list(GOOD), {"sample_weight": [[1] * 4]}, "each of the 2 samples"),
        (list(GOOD), {"sample_weight": [[1] * 4, [1] * 3]}, "sample 1 must have one entry"),
        (GOOD, {"sample_weight": [[1] * 4, [1, 1, -1, 1]]}, "sample 1 is negative in row 2"),
        (GOOD, {"sample_weight": [[1] * 4, [0] * 4]}, "sample 1 is all zero"),
        (GOOD, {"sample_weight": [1, np.nan, 1, 1]}, "NaN in row 1"),
        (GOOD, {"kernel": "rbf"}, "kernel must be"),
        (GOOD, {"kernel": "precomputed"}, "must be square"),
        ([np.eye(2), [[1, 2], [2, 1]]], {"kernel": "precomputed"}, "sample 1: .* not positive semidefinite"),
        ([np.eye(2), [[0, 1], [1, 0]]], {"kernel": "precomputed"}, "sample 1: .* not positive semidefinite"),
        ([np.eye(2), [[1, 0], [0.5, 1]]], {"kernel": "precomputed"}, "sample 1: .* not symmetric"),
        ([np.eye(130) - 0.5], {"kernel": "precomputed"}, "sample 0: .* not positive semidefinite"),
        (GOOD, {"kernel": lambda A, B: -A @ B.T}, "sample 0: .* not positive semidefinite"),
        (GOOD, {"kernel": lambda A, B: A}, "must be square"),
    ],
)
def test_bad_input(samples, keywords, message):
    with pytest.raises(ValueError, match=message):
        ef.kmeans_batch(samples, **{"k": 2, **keywords})


def test_demo():
    lines = []
    trials = demo.run(samples=20, compared=3, show=lines.append)
    assert all(trial.proven == trial.solved == 20 for trial in trials)
    assert 0 < sum(trial.missed for trial in trials) <= 3 * len(trials)
    assert ef.kernels.instruction_set() in lines[0]
    assert "solves per second" in lines[-1]
