"""Exact k-means on small samples and on a line, one thread each: pytest benchmarks/test_batch.py

`extra_info` in pytest-benchmark's JSON has the time for one sample, and how often scikit-learn missed the optimum.
"""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from sklearn import datasets
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import exactfit as ef

# a dimension for Gaussian noise or a data set, s, k, samples
GRID = [
    (3, 10, 2, 20_000),
    (5, 12, 3, 5_000),
    (5, 16, 3, 2_000),
    (5, 20, 3, 1_000),
    (2, 32, 4, 300),
    (200, 16, 3, 500),
    (1000, 24, 3, 50),
    (1000, 24, 8, 50),
    (10, 32, 5, 50),
    (2, 64, 8, 20),
    (1, 100, 5, 2_000),
    ("iris", 30, 3, 1_000),
    ("wine", 40, 3, 200),
    ("digits", 16, 4, 1_000),
    ("digits", 24, 4, 300),
    ("digits", 24, 10, 300),
    ("digits", 48, 10, 20),
    ("iris", 100, 5, 50),
    ("wine", 128, 4, 20),
    ("breast_cancer", 200, 3, 20),
    ("digits", 64, 5, 20),
    ("digits", 160, 10, 20),
]


def draw(source, s, count):
    rng = np.random.default_rng(1)
    if isinstance(source, int):
        return rng.normal(size=(count, s, source))
    X = getattr(datasets, f"load_{source}")().data
    return X[[rng.choice(len(X), s, replace=False) for _ in range(count)]]


def time_each(benchmark, call, count):
    result = benchmark.pedantic(call, rounds=3)
    if benchmark.stats:
        benchmark.extra_info["microseconds a sample"] = 1e6 * benchmark.stats["min"] / count
    return result


@pytest.mark.parametrize(("source", "s", "k", "count"), GRID)
def test_grid(benchmark, source, s, k, count):
    samples = draw(source, s, count)
    benchmark.group = "whole batches"
    assert (time_each(benchmark, lambda: ef.kmeans_batch(samples, k, n_jobs=1), count).status == "optimal").all()


@pytest.mark.parametrize("n_jobs", [1, None])
def test_threads(benchmark, n_jobs):
    samples = draw(5, 12, 100_000)
    benchmark.group = "100,000 samples of 12 rows"
    time_each(benchmark, lambda: ef.kmeans_batch(samples, 3, n_jobs=n_jobs), len(samples))


def set_partitioning(X, k):
    """The exact peer: every subset as a column for HiGHS."""
    members = np.arange(1, 1 << len(X))[:, None] >> np.arange(len(X)) & 1
    costs = members @ (X**2).sum(axis=1) - ((members @ X) ** 2).sum(axis=1) / members.sum(axis=1)
    totals = np.r_[np.ones(len(X)), k]
    return milp(
        costs,
        integrality=1,
        bounds=(0, 1),
        options={"presolve": False, "mip_rel_gap": 1e-9},
        constraints=LinearConstraint(np.c_[members, np.ones(len(members))].T, totals, totals),
    ).fun


SOLVERS = {
    "exactfit": lambda samples, k: ef.kmeans_batch(samples, k, n_jobs=1).inertia,
    "KMeans, 10 starts": lambda samples, k: [KMeans(k, n_init=10, random_state=0).fit(X).inertia_ for X in samples],
    "HiGHS": lambda samples, k: [set_partitioning(X, k) for X in samples],
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("source", "s", "k"), [("iris", 12, 3), ("digits", 12, 4)])
def test_beside_peers(benchmark, source, s, k, solver):
    samples = draw(source, s, 20)
    benchmark.group = f"20 samples of {source}, s={s}, k={k}"
    with threadpool_limits(1):
        excess = time_each(benchmark, lambda: SOLVERS[solver](samples, k), 20) / SOLVERS["exactfit"](samples, k) - 1
    benchmark.extra_info["missed"] = float((excess > 1e-6).mean())
    assert (excess > -1e-6).all()


@pytest.mark.parametrize("solver", ["exactfit", "ckmeans", "ckwrap"])
@pytest.mark.parametrize("k", [2, 3, 8, 30])
def test_a_million_points_on_a_line(benchmark, k, solver):
    values = draw(1, 10**6, 1).ravel()
    benchmark.group = f"a million points on a line, k={k}"
    if solver == "exactfit":
        assert benchmark.pedantic(ef.kmeans, (values[:, None], k), {"n_jobs": 1}, rounds=3).status == "optimal"
    else:
        benchmark.pedantic(pytest.importorskip(solver).ckmeans, (values, k), rounds=3)
