"""The kernels beside faiss, scikit-learn, SciPy and NumPy, one thread each. Each group is one shape."""

import numpy as np
import pytest
from peers import kernel_calls, numpy_projection
from scipy import sparse
from threadpoolctl import threadpool_limits

import exactfit as ef

SHAPES = [
    (100, 6, 5),
    (400_000, 2, 10),
    (150_000, 4, 200),
    (100_000, 24, 24),
    (40_000, 100, 3),
    (30_000, 200, 100),
    (8_000, 1_000, 12),
    (4_000, 512, 2_000),
]
CALLERS = ["exactfit", "faiss", "scikit-learn", "scipy", "numpy"]


def time_one(benchmark, group, kernel, X, targets, caller):
    call = kernel_calls(kernel, X, targets).get(caller)
    if call is None:
        pytest.skip(f"{caller} is not installed, or does not take this input")
    benchmark.group = group
    with threadpool_limits(1):
        index = benchmark(call)
    assert np.mean(np.ravel(index) == getattr(ef, kernel)(X, targets)[0]) > 0.99


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kernel", ["nearest_center", "min_dot"])
def test_dense(benchmark, kernel, shape, dtype, caller):
    rng, (n, m, k) = np.random.default_rng(0), shape
    X, targets = rng.standard_normal((n, m), dtype), rng.standard_normal((k, m), dtype)
    time_one(benchmark, f"{kernel} {dtype} n, m, k = {shape}", kernel, X, targets, caller)


@pytest.mark.parametrize("caller", ["exactfit", "scikit-learn", "numpy"])
@pytest.mark.parametrize("shape", [(20_000, 1_000, 10), (20_000, 30_000, 50)], ids=str)
def test_sparse(benchmark, shape, caller):
    rng, (n, m, k) = np.random.default_rng(0), shape
    X = sparse.random_array((n, m), density=40 / m, format="csr", rng=rng)
    time_one(benchmark, f"nearest_center CSR n, m, k = {shape}", "nearest_center", X, rng.random((k, m)) / 50, caller)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_threads(benchmark, n_jobs):
    rng = np.random.default_rng(0)
    X, centers = rng.standard_normal((300_000, 128), "float32"), rng.standard_normal((256, 128), "float32")
    benchmark.group = "nearest_center threads"
    assert len(benchmark(ef.nearest_center, X, centers, n_jobs=n_jobs)[0]) == len(X)


@pytest.mark.parametrize("caller", ["exactfit", "numpy"])
@pytest.mark.parametrize("shape", [(200, 2, 20), (20_000, 2, 100), (10_000, 50, 50)], ids=str)
def test_projection(benchmark, shape, caller):
    rng, (n, m, v) = np.random.default_rng(0), shape
    X, vertices = rng.standard_normal((n, m)), 0.2 * rng.standard_normal((v, m)).cumsum(axis=0)
    benchmark.group = f"project_to_curve n, m, vertices = {shape}"
    with threadpool_limits(1):
        result = (
            benchmark(numpy_projection, X, vertices)
            if caller == "numpy"
            else benchmark(ef.project_to_curve, X, vertices, n_jobs=1)
        )
    np.testing.assert_allclose(result[1], ef.project_to_curve(X, vertices)[1], atol=1e-9)
