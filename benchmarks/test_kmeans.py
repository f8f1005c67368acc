"""`kmeans(prove=False)` beside scikit-learn's best of ten restarts. Each one's inertia is in its `extra_info`."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import exactfit as ef

DATA = {
    "clear": lambda rng, n, m, k: 3 * rng.normal(size=(k, m))[rng.integers(k, size=n)] + rng.normal(size=(n, m)),
    "overlapping": lambda rng, n, m, k: (
        3 / m**0.5 * rng.normal(size=(2 * k, m))[rng.integers(2 * k, size=n)] + rng.normal(size=(n, m))
    ),
    "heavy": lambda rng, n, m, k: rng.standard_t(3, (n, m)) * rng.lognormal(size=m),
    "sparse": lambda rng, n, m, k: sparse.csr_matrix(sparse.random_array((n, m), density=30 / m, rng=rng)),
}
CASES = [
    ("clear", 1000, 8, 6),
    ("overlapping", 1000, 30, 25),
    ("heavy", 10_000, 4, 12),
    ("overlapping", 10_000, 300, 10),
    ("sparse", 20_000, 5000, 12),
    ("overlapping", 100_000, 3, 40),
    ("heavy", 100_000, 20, 6),
    ("clear", 10**6, 16, 8),
    ("overlapping", 10**6, 4, 5),
]


@pytest.mark.parametrize("caller", ["exactfit", "scikit-learn"])
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_heuristic(benchmark, case, threads, caller):
    kind, n, m, k = case
    X = DATA[kind](np.random.default_rng(0), n, m, k)
    calls = {
        "exactfit": lambda: ef.kmeans(X, k, prove=False, n_jobs=threads).inertia,
        "scikit-learn": lambda: KMeans(k, n_init=10, random_state=0).fit(X).inertia_,
    }
    benchmark.group = f"{kind} n, m, k = {n, m, k}, {threads} threads"
    with threadpool_limits(threads):
        benchmark.extra_info["inertia"] = benchmark.pedantic(calls[caller], rounds=5 if n <= 10_000 else 1)


@pytest.mark.parametrize(("n", "m", "k"), [(10, 3, 3), (150, 4, 3), (10**6, 1, 8), (10**5, 32, 5)])
def test_proof(benchmark, n, m, k):
    X = DATA["clear"](np.random.default_rng(0), n, m, k)
    assert benchmark(ef.kmeans, X, k, n_jobs=1).status == "optimal"
