"""Forks, threads, joblib workers, Ctrl-C, leaks and memory caps."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import exactfit as ef

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and relies on RLIMIT_AS")


def a_bit_of_everything(seed):
    import numpy as np

    import exactfit as ef

    rng = np.random.default_rng(seed)
    X = rng.standard_normal((30_000, 12))
    return [
        ef.nearest_center(X, X[:200], n_jobs=2)[1].sum(),
        ef.kmeans(X[:80, :2], 3, n_jobs=2).lower_bound,
        ef.kmeans_batch(X[:6000].reshape(500, 12, 12), 3, n_jobs=2).loss.sum(),
        ef.fit_curve(X[:9], 4.0, n_jobs=2).loss,
        ef.shatter_count(X[:6] / 9, 2, 0.1, n_jobs=2).count,
    ]


@pytest.fixture(scope="module")
def expected():
    return [a_bit_of_everything(seed) for seed in range(3)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_fork(expected):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(a_bit_of_everything(0)), daemon=True)
    child.start()
    assert ours.poll(120)
    assert ours.recv() == expected[0]
    child.join()


def test_from_several_threads(expected):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(a_bit_of_everything, range(3))) == expected


def test_inside_joblib_workers(expected):
    task = type(a_bit_of_everything)(a_bit_of_everything.__code__, {"__name__": "__main__"})  # pickles by value
    assert joblib.Parallel(2)(joblib.delayed(task)(seed) for seed in range(3)) == expected


ENDLESS = {
    "kmeans": lambda X: ef.kmeans(X, 30, tol=0, time_limit=900),
    "prices": lambda X: ef.kmeans(X[:, :4], 30, tol=0, time_limit=900),
    "certify": lambda X: ef.certify(X, np.arange(len(X)) % 9, tol=0, time_limit=900),
    "kmeans_batch": lambda X: ef.kmeans_batch(X.reshape(50, 100, -1), 9, tol=0, time_limit=900),
    "fit_curve": lambda X: ef.fit_curve(X[:60], 50.0, tol=0, time_limit=900),
    "fit_curve_batch": lambda X: ef.fit_curve_batch(X.reshape(100, 50, -1), 50.0, time_limit=900),
    "curve_path": lambda X: ef.curve_path(X, [10, 50], tol=0, time_limit=900),
    "shatter_count": lambda X: ef.shatter_count(np.eye(50), 3, 0.15, time_limit=900),
    "manifold_test": lambda X: ef.manifold_test(X, ef.Curves(30), max_loss=9, stop_early=False, time_limit=900),
    "fit_manifold": lambda X: ef.fit_manifold(X, 2, time_limit=900),
    "kmeans_path": lambda X: ef.kmeans_path(X, [9, 30], tol=0, time_limit=900),
    "dimension_test": lambda X: ef.dimension_test(X, time_limit=900),
    "subsample_fit": lambda X: ef.subsample_fit(X, ef.Points(30), eps=1e-4, time_limit=900),
}


@pytest.mark.parametrize("call", ENDLESS)
def test_ctrl_c_gives_a_result_and_leaves_the_library_usable(call, rng):
    X = rng.standard_normal((5000, 30))
    for name in ef.__all__:
        getattr(ef, name)  # so that the signal does not land in an import
    timer = threading.Timer(0.4, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            ENDLESS[call](X)
    finally:
        timer.cancel()
    result = pickle.loads(pickle.dumps(caught.value.result))
    assert repr(result)
    assert np.all(getattr(result, "lower_bound", 0) <= getattr(result, "loss", 0))
    assert ef.kmeans([[0], [1], [5]], 2).inertia == pytest.approx(0.5)


def in_a_new_process(script):
    prelude = """
        import resource
        import numpy as np, pytest, scipy.linalg, scipy.optimize, exactfit as ef
        from scipy import sparse
        rng = np.random.default_rng(0)
        def megabytes(field):
            return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize() / 2**20
        def allow(more):
            ef.kmeans(rng.random((9, 20)), 2), ef.fit_curve(np.eye(3), 1.0), ef.shatter_count(np.eye(3), 1, 0.1)
            resource.setrlimit(resource.RLIMIT_AS, (int((megabytes(0) + more) * 2**20), -1))
    """
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(prelude) + textwrap.dedent(script)],
        text=True,
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


@linux_only
def test_a_long_loop_does_not_leak():
    in_a_new_process("""
        X = rng.standard_normal((100, 40))
        S, plane = sparse.csr_array(X), X[:50, :2]
        def calls(rounds):
            for i in range(rounds):
                ef.nearest_center(X, X), ef.min_dot(S, X), ef.project_to_curve(X, X), ef.kmeans(X[:15], 3)
                ef.kmeans_batch(X.reshape(10, 10, 40), 3), ef.fit_curve(X[:6], 9.0), ef.kmeans(X[:, :1], 4)
                ef.shatter_count(np.eye(5), 2, 0.3)
                if i % 10 == 0:
                    ef.kmeans(plane, 3), ef.fit_curve(plane, 3.0, prove=False)
        calls(60)
        before = megabytes(1)
        calls(300)
        assert megabytes(1) - before < 1.5, megabytes(1) - before
    """)


@linux_only
def test_a_failed_allocation_raises_memory_error():
    in_a_new_process("""
        X, line = np.ones((4000, 4000), "f4"), rng.random((3_000_000, 1))
        allow(40)
        for call in (lambda: ef.nearest_center(X, X, n_jobs=1), lambda: ef.kmeans(line, 50, n_jobs=1),
                     lambda: ef.min_dot(sparse.eye_array(4000), X, n_jobs=1)):
            with pytest.raises(MemoryError):
                call()
        assert ef.kmeans([[0], [1], [5]], 2).status == "optimal"
    """)


@linux_only
def test_input_past_a_limit_is_refused_before_it_takes_memory():
    in_a_new_process("""
        def linear(A, B):
            return A @ B.T
        def huge(*shape):
            return np.broadcast_to(1.0, shape)
        rows = rng.random((200_000, 2))
        allow(150)
        for call in (lambda: ef.kmeans(huge(200_000, 200_000), 2, kernel="precomputed"),
                     lambda: ef.certify(huge(200_000, 200_000), np.zeros(200_000), kernel="precomputed"),
                     lambda: ef.fit_curve(huge(200_000, 200_000), 1.0, kernel="precomputed"),
                     lambda: ef.kmeans_batch(huge(2, 200_000, 200_000), 2, kernel="precomputed"),
                     lambda: ef.kmeans(rows, 2, kernel=linear),
                     lambda: ef.fit_curve(rows, 1.0, kernel=linear),
                     lambda: ef.fit_curve(rows, 1.0, method="cvxpy"),
                     lambda: ef.kmeans(rows[:5], 10**12),
                     lambda: ef.kmeans_batch([rows[:5]], 10**12),
                     lambda: ef.shatter_count(huge(10**6, 10**4), 2, 0.1),
                     lambda: ef.subsample_fit(rows, ef.Points(2), n_samples=10**6, kernel=linear),
                     lambda: ef.nearest_center(rows, huge(2**31, 2))):
            with pytest.raises(ValueError, match="limit|more than 200,000"):
                call()
    """)
