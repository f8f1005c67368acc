"""Shatter counts, beside a brute force in cvxpy: pytest benchmarks/test_shattering.py"""

import numpy as np
import pytest
from shattering_oracles import brute_force_patterns, cvxpy_margin, orthonormal_count, polygon

import exactfit as ef

EIGHT = {"orthonormal": (np.eye(8), 2, 0.4), "random": (ef.datasets.sphere(8, 4), 2, 0.2)}


@pytest.mark.parametrize("solver", ["exactfit", "cvxpy"])
@pytest.mark.parametrize("name", EIGHT)
def test_eight_points(benchmark, name, solver):
    """The peer compiles its problem once, and never solves the same group twice."""
    X, k, gamma = EIGHT[name]
    benchmark.group = f"8 {name} points"
    if solver == "exactfit":
        assert benchmark(ef.shatter_count, X, k, gamma).status == "optimal"
    else:
        margin = cvxpy_margin(X, np.zeros(8))
        patterns = benchmark.pedantic(brute_force_patterns, (8, k, lambda high, low: margin(high, low) > gamma))
        assert len(patterns) == ef.shatter_count(X, k, gamma).count


@pytest.mark.parametrize("n_jobs", [1, None])
@pytest.mark.parametrize(("u", "k"), [(14, 2), (16, 3)])
def test_orthonormal(benchmark, u, k, n_jobs):
    result = benchmark.pedantic(ef.shatter_count, (np.eye(u), k, 0.31), {"n_jobs": n_jobs}, rounds=3)
    assert result.count == orthonormal_count(u, k, 0.31)


@pytest.mark.parametrize("u", [31, 63])
def test_polygon(benchmark, u):
    assert benchmark(ef.shatter_count, polygon(u), 3, 0.5 * np.sin(np.pi / (2 * u))).count == u * (u + 1) // 2 + 1


@pytest.mark.parametrize(("u", "dim", "k", "gamma"), [(16, 19, 3, 0.2), (18, 5, 3, 0.1), (40, 2, 4, 0.02)])
def test_random_points(benchmark, u, dim, k, gamma):
    result = benchmark.pedantic(ef.shatter_count, (ef.datasets.sphere(u, dim), k, gamma), {"n_jobs": 1}, rounds=3)
    assert result.status == "optimal"
