"""What `fit_curve` and `fit_curve_batch` promise for any input: invariance, clear errors, limits and interruption."""

import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from curve_oracles import assert_honest, noisy_arc
from scipy import sparse

import exactfit as ef
from exactfit.curves import _engines


def assert_same(a, b):
    assert (a.loss, a.lower_bound, a.status) == (b.loss, b.lower_bound, b.status)
    assert np.array_equal(a.vertices, b.vertices)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize(("n", "m"), [(12, 2), (15, 30), (400, 3)])
def test_weights_equal_repeated_rows_in_any_order(rng, n, m, closed):
    X, counts = rng.random((n, m)), rng.integers(4, size=n)
    rows = rng.permutation(np.repeat(np.arange(n), counts))
    weighted, repeated = ef.fit_curve(X, sample_weight=counts, closed=closed), ef.fit_curve(X[rows], closed=closed)
    assert np.array_equal(weighted.vertices, repeated.vertices)
    assert np.array_equal(weighted.position[rows], repeated.position)


@pytest.mark.parametrize("closed", [False, True])
def test_the_direction_depends_on_the_curve_alone(rng, closed):
    X = noisy_arc(10, 2, rng)
    fit = ef.fit_curve(X, 2.5, closed=closed)
    for shift in range(1, 6):
        moved = ef.fit_curve(X + shift, 2.5, closed=closed)
        assert np.allclose(moved.vertices - shift, fit.vertices, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-100, 3.0, 1e100])
def test_losses_scale(rng, scale):
    X = noisy_arc(9, 3, rng)
    fit = ef.fit_curve(X * scale, 2 * scale, start=X[0] * scale)
    assert fit.status == "optimal"
    assert fit.loss / scale**2 == pytest.approx(ef.fit_curve(X, 2.0, start=X[0]).loss, rel=2e-6)


def test_any_layout_gives_the_same_curve(rng):
    X = rng.integers(6, size=(9, 3)).astype(float)
    X.flags.writeable = False
    fit = ef.fit_curve(X, 6.0)
    for form in (
        X.tolist(),
        np.asfortranarray(X),
        X.astype(">f8"),
        X.astype(np.uint8),
        X.astype(np.float32),
        np.repeat(X, 2, axis=1)[:, ::2],
        sparse.coo_array(X),
        sparse.csr_matrix(X.astype(int)),
    ):
        assert np.allclose(ef.fit_curve(form, 6.0).position, fit.position)


def test_very_wide_sparse_rows(rng):
    X = sparse.random_array((7, 400_000), density=0.1, rng=rng)
    fit = ef.fit_curve(X, 500.0)
    assert_honest(fit, X.toarray(), 500.0)
    assert fit.status == "optimal"


@pytest.mark.parametrize("options", [{}, {"closed": True}, {"start": 2}, {"start": 0, "end": 4}])
def test_a_gram_matrix_gives_the_same_fit(rng, options):
    X, weights = noisy_arc(9, 20, rng)[[*range(9), 3]] + 5, np.r_[rng.random(8) + 0.1, 0, 1]
    pins = {name: value if name == "closed" else X[value] for name, value in options.items()}
    plain = ef.fit_curve(X, 2.2, sample_weight=weights, **pins)
    gram = ef.fit_curve(X @ X.T, 2.2, sample_weight=weights, kernel="precomputed", **options)
    called = ef.fit_curve(X, 2.2, sample_weight=weights, kernel=lambda A, B: A @ B.T, **pins)
    stacked = np.vstack([X, *(pin for name, pin in pins.items() if name != "closed")])
    for fit, rows in ((gram, X), (called, stacked)):
        assert (fit.vertices, fit.status) == (None, "optimal")
        assert fit.loss == pytest.approx(plain.loss, rel=2e-6)
        squares = ef.project_to_curve(X, fit.coefficients @ rows)[1]
        assert np.average(squares, weights=weights) == pytest.approx(fit.loss, rel=1e-8)


def test_the_direction_under_a_kernel_ignores_the_order_of_the_rows(rng):
    X, order = noisy_arc(60, 4, rng), rng.permutation(60)
    fit, other = (ef.fit_curve(A @ A.T, 2.5, kernel="precomputed", prove=False) for A in (X, X[order]))
    assert np.corrcoef(fit.position[order], other.position)[0, 1] > 0.999


@pytest.mark.parametrize("closed", [False, True])
def test_degenerate_input(rng, closed):
    for X in ([[2.0, 3]], np.full((50, 3), 7.0), np.zeros((2, 1))):
        for length in (None, 0, 1):
            fit = ef.fit_curve(X, length, closed=closed)
            assert (fit.loss, fit.length, fit.status, fit.position.any()) == (0, 0, "optimal", False)
    X = rng.standard_normal((500, 3))
    fit = ef.fit_curve(X, 0, closed=closed)
    assert (fit.loss, fit.status) == (pytest.approx(X.var(axis=0).sum()), "optimal")
    assert np.allclose(fit.vertices, X.mean(axis=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": -1}, "length must be at least 0"),
        ({"length": np.nan}, "length must be finite"),
        ({"length": 4.9, "start": [0, 0], "end": [3, 4]}, "start and end are 5 apart"),
        ({"start": [0, 0, 0]}, "start must be one point with 2 coordinates"),
        ({"end": [0, np.nan]}, "end has NaN"),
        ({"closed": True, "start": [0, 0], "end": [0, 1]}, "start and end differ"),
        ({"kernel": "precomputed", "start": [1, 0]}, "must be the number of a row"),
        ({"kernel": "precomputed", "start": 0, "end": 1, "length": 1}, "start and end are 1.414"),
        ({"method": "fast"}, "method must be"),
        ({"sample_weight": [0, 0]}, "all zero"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ef.fit_curve(np.eye(2), **options)


def test_threads_and_executors_change_nothing(rng):
    X = noisy_arc(3000, 3, rng)
    with ThreadPoolExecutor(2) as pool:
        one, *others = (ef.fit_curve(X, **how) for how in ({"n_jobs": 1}, {"n_jobs": 3}, {"executor": pool}))
    assert one.lower_bound > 0
    for other in others:
        assert_same(one, other)


@pytest.mark.parametrize("n", [18, 60, 9000])
def test_no_time_still_gives_an_honest_curve(rng, n):
    X = rng.standard_normal((n, 8))
    for length in (None, 15.0):
        fit = ef.fit_curve(X, length, time_limit=0)
        assert_honest(fit, X, fit.max_length)
        assert fit.status == "time_limit"


def test_ctrl_c_hands_over_the_best_curve(rng, monkeypatch):
    monkeypatch.setattr(_engines.spectral, "by_variance", lambda *_: signal.raise_signal(signal.SIGINT))
    X, previous = rng.standard_normal((200, 8)), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            ef.fit_curve(X)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert_honest(caught.value.result, X, caught.value.result.max_length)
    assert caught.value.result.status == "interrupted"


def test_a_batch_equals_its_single_fits(rng):
    samples = [noisy_arc(s, m, rng) for s, m in [(1, 2), (8, 2), (5, 40), (10, 3)]]
    lengths, weights = [1.0, 2.0, 0.5, 2.5], [rng.random(len(X)) + 0.1 for X in samples]
    with ThreadPoolExecutor(2) as pool:
        batch = pickle.loads(pickle.dumps(ef.fit_curve_batch(samples, lengths, sample_weight=weights, executor=pool)))
    for i, X in enumerate(samples):
        assert_same(batch[i], ef.fit_curve(X, lengths[i], sample_weight=weights[i]))
    assert (batch.status == "optimal").all()
    assert batch.loss.tolist() == [fit.loss for fit in batch]
    assert "lower_bound" in repr(batch)


@pytest.mark.parametrize("time_limit", [0, 0.2])
def test_a_batch_out_of_time_answers_for_every_sample(rng, time_limit):
    samples = rng.standard_normal((40, 16, 16))
    batch = ef.fit_curve_batch(samples, 20.0, time_limit=time_limit, start=np.zeros(16))
    assert batch.position.shape == (40, 16)
    assert set(batch.status) <= {"time_limit", "work_limit"}
    for X, fit in zip(samples, batch, strict=True):
        assert_honest(fit, X, 20.0, start=np.zeros(16))


@pytest.mark.parametrize(
    ("samples", "length", "message"),
    [
        (np.zeros((3, 2)), 1, r"shape \(samples, rows, columns\)"),
        ([], 1, "samples is empty"),
        ([[[0.0]], [[np.nan]]], 1, "sample 1 has NaN"),
        (np.zeros((3, 2, 2)), [1, 2], "one entry for each of the 3 samples"),
    ],
)
def test_bad_batches_are_named(samples, length, message):
    with pytest.raises(ValueError, match=message):
        ef.fit_curve_batch(samples, length)


@pytest.mark.parametrize("form", [np.asarray, list])
@pytest.mark.parametrize("weights", [2.0, [1, 1, 1, 1, 100], np.arange(1, 26).reshape(5, 5)])
def test_a_batch_takes_weights_as_kmeans_batch_does(weights, form, rng):
    samples = rng.normal(size=(5, 5, 2))
    alone = [
        ef.fit_curve(X, 1.0, sample_weight=w).loss
        for X, w in zip(samples, np.broadcast_to(weights, (5, 5)), strict=True)
    ]
    assert ef.fit_curve_batch(form(samples), 1.0, sample_weight=weights).loss.tolist() == alone
