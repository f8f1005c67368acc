import itertools
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from shattering_oracles import brute_force_patterns, cvxpy_margin, least_distance_serves, orthonormal_count, polygon

import exactfit as ef
from exactfit.shattering import counting, realize_pattern


def counts(*args, **kwargs):
    result = ef.shatter_count(*args, **kwargs)
    return result.count, result.count_with_ties


def random_case(rng):
    u, m = rng.integers(1, 8), rng.integers(1, 9)
    X = rng.standard_normal((u, m)) / np.sqrt(m)
    if rng.random() < 0.4:  # repeated, opposite and zero rows
        X = X[rng.integers(u, size=u)] * rng.choice([1, 1, -1, 0.5, 0], (u, 1))
    return X, int(rng.integers(1, 4)), rng.uniform(0.01, 0.4), rng.normal(-0.1, 0.2, u) * rng.integers(2)


@pytest.mark.parametrize(("u", "k", "gamma"), [(5, 1, 0.4), (5, 1, 0.45), (5, 3, 0.6), (9, 2, 0.37), (12, 3, 0.36)])
def test_orthonormal_points_have_a_closed_form(u, k, gamma):
    assert counts(ef.datasets.embed(np.eye(u), 50), k, gamma) == (orthonormal_count(u, k, gamma),) * 2


@pytest.mark.parametrize(("u", "k"), [(5, 1), (31, 1), (31, 3), (63, 2)])
def test_odd_polygons_have_a_closed_form(u, k):
    assert counts(polygon(u), k, 0.5 * np.sin(np.pi / (2 * u))) == (2 * u if k == 1 else u * (u + 1) // 2 + 1,) * 2


def test_sixty_four_points_fill_the_mask():
    assert counts(np.ones((64, 1)), 2, 0.001, thresholds=np.linspace(-0.9, 0.9, 64)) == (65, 65)


def test_thresholds_matter():
    assert counts(np.eye(5), 3, 0.45) == (26, 26)
    assert ef.shatter_count(np.eye(5), 3, 0.45, thresholds=-0.12).shattered


@pytest.mark.parametrize("kernel", [None, "precomputed"])
def test_ties_are_bracketed(kernel):
    X = ef.datasets.embed(np.eye(4), 7)
    X = X if kernel is None else X @ X.T
    assert counts(X, 1, 0.5, kernel=kernel) == (0, 16)
    assert counts(X, 2, 0.5, kernel=kernel) == (11, 16)
    assert counts(X, 2, 0.5 - 1e-7, kernel=kernel) == (16, 16)
    assert counts(np.ones((3, 3 if kernel else 1)), 2, 0.25, thresholds=[-0.5, 0, 0.5], kernel=kernel) == (2, 4)


def test_zero_margin_counts_the_cells_of_an_arrangement(rng):
    assert counts(rng.standard_normal((9, 3)), 1, 0.0) == (2 * (1 + 8 + 28), 2**9)


def test_counts_match_brute_force(rng):
    for _ in range(150):
        X, k, gamma, t = random_case(rng)
        truth = len(brute_force_patterns(len(X), k, least_distance_serves(X, t, gamma)))
        assert counts(X, k, gamma, thresholds=t) == (truth, truth)
        assert counts(X @ X.T, k, gamma, thresholds=t, kernel="precomputed") == (truth, truth)


def test_counts_match_cvxpy(rng):
    X, t = rng.standard_normal((5, 3)) / 2, rng.normal(-0.1, 0.1, 5)
    margin = cvxpy_margin(X, t)
    truth = len(brute_force_patterns(5, 2, lambda high, low: margin(high, low) > 0.1))
    assert 1 < truth < 32
    assert counts(X, 2, 0.1, thresholds=t) == (truth, truth)


def test_vectors_realise_exactly_the_patterns_counted(rng):
    for _ in range(20):
        X, k, gamma, t = random_case(rng)
        result, found = ef.shatter_count(X, k, gamma, thresholds=t), 0
        for pattern in itertools.product([False, True], repeat=len(X)):
            if (vectors := result.vectors(pattern)) is not None:
                found += 1
                assert len(vectors) <= k
                assert np.linalg.norm(vectors, axis=1).max() <= 1 + 1e-12
                assert (np.where(pattern, 1, -1) * ((X @ vectors.T).min(axis=1) - t) > gamma).all()
        assert found == result.count


def test_vectors_for_sparse_and_kernel_input():
    X, pattern = sparse.csr_array(([1, 2, 0.5], [3, 7, 5000], [0, 1, 2, 3]), shape=(3, 10_000)), [True, False, False]
    direct = realize_pattern(X, 2, 0.3, pattern)
    through_kernel = realize_pattern(X, 2, 0.3, pattern, kernel=lambda A, B: (A @ B.T).toarray()) @ X
    for vectors in direct, through_kernel:
        np.testing.assert_allclose((X @ vectors.T).min(axis=1), [0.3, -0.3, -0.3], atol=1e-7)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_scale_changes_nothing(scale):
    assert counts(scale * np.eye(4), 2, 0.5 * scale) == (11, 16)


def test_threads_and_executors_change_nothing(monkeypatch):
    monkeypatch.setattr(counting, "_EFFORT", 0.06)
    X = ef.datasets.sphere(24, 30)
    with ThreadPoolExecutor(2) as executor:
        results = {counts(X, 2, 0.1, **how) for how in ({"n_jobs": 1}, {"n_jobs": 3}, {"executor": executor})}
    assert len(results) == 1
    assert ef.shatter_count(X, 2, 0.1).status == "work_limit"


@pytest.mark.parametrize("time_limit", [0, 0.1])
def test_a_count_cut_short_is_a_bracket(time_limit):
    result = ef.shatter_count(np.eye(40), 3, 0.2, time_limit=time_limit)
    assert result.status == "time_limit"
    assert result.count <= orthonormal_count(40, 3, 0.2) <= result.count_with_ties <= 2**40


def test_ctrl_c_carries_a_bracket():
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        ef.shatter_count(np.eye(60), 5, 0.17)
    result = caught.value.result
    assert result.status == "interrupted"
    assert result.count <= orthonormal_count(60, 5, 0.17) <= result.count_with_ties


def test_a_pattern_that_runs_out_of_time_is_not_called_impossible():
    with pytest.raises(TimeoutError):
        realize_pattern(np.eye(41), 10, 0.47, np.zeros(41), time_limit=0.05)


def test_results_pickle():
    result = pickle.loads(pickle.dumps(ef.shatter_count(np.eye(3), 2, 0.1)))
    assert result.vectors([1, 0, 0]).shape[1] == 3
    assert "count: 8" in repr(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.ones((65, 2))}, "limit of 64"),
        ({"X": [[1, np.nan]]}, "NaN"),
        ({"k": 0}, "k must be at least 1"),
        ({"gamma": -1}, "gamma must be at least 0"),
        ({"thresholds": [0, 0]}, "each of the 3 points"),
        ({"thresholds": np.inf}, "infinity"),
        ({"X": [[1, 2], [2, 1]], "kernel": "precomputed"}, "positive semidefinite"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ef.shatter_count(**{"X": np.eye(3), "k": 2, "gamma": 0.1, **arguments})
