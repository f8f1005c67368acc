"""Curve fitting against the paper's algorithm and elpigraph: pytest benchmarks/test_curves.py -s

Each comparison prints its own line. The bus route and the cells are read from the folder named by EXACTFIT_DATA.
"""

import os
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

import exactfit as ef
from exactfit import datasets
from exactfit.curves._engines import ENGINES


def timed(call, *args, **kwargs):
    start = time.perf_counter()
    return call(*args, **kwargs), time.perf_counter() - start


def noisy_arc(s, m, seed):
    angle = 4.5 * np.random.default_rng(seed).random(s)
    return datasets.embed(0.7 * np.c_[np.cos(angle), np.sin(angle)], m, noise=0.17 / np.sqrt(m), rng=seed + 100)


def public(name, columns):
    if "EXACTFIT_DATA" not in os.environ:
        pytest.skip("EXACTFIT_DATA is not set")
    path = Path(os.environ["EXACTFIT_DATA"], "curves", f"{name}.csv")
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns)


def bus_route():
    """In kilometres."""
    latitude, longitude = public("bus_route14", (2, 3)).T
    return 111.195 * np.c_[longitude * np.cos(np.radians(latitude.mean())), latitude]


LARGE = {
    "spiral 2-D": lambda: datasets.spiral(2000, noise=0.04)[0],
    "spiral 50-D": lambda: datasets.spiral(10_000, ambient_dim=50, noise=0.04)[0],
    "bus route": bus_route,
    "cells": lambda: public("dendritic_cells_pca20", range(1, 21)),
}


def test_against_the_reference(benchmark):
    X = 0.4 * np.random.default_rng(0).standard_normal((7, 3))
    ef.fit_curve(X[:3], 0.1, method="cvxpy")
    reference, seconds = timed(ef.fit_curve, X, 1.5, method="cvxpy")
    fit = benchmark(ef.fit_curve, X, 1.5, n_jobs=1)
    print(f"\n7 points: cvxpy takes {seconds:.2f} s, {seconds / benchmark.stats['median']:,.0f} times as long")
    assert fit.loss == pytest.approx(reference.loss, rel=1e-5)


@pytest.mark.parametrize(
    ("s", "m", "length"),
    [(12, 2, 2.5), (12, 10, 2.5), (16, 2, 2.5), (16, 10, 2.5), (20, 2, 2.5), (12, 10_000, 2.5), (20, 2, 0.3)],
)
def test_time_to_a_proof(benchmark, s, m, length):
    samples, fits = iter([noisy_arc(s, m, seed) for seed in range(15)]), []
    benchmark.pedantic(lambda: fits.append(ef.fit_curve(next(samples), length, tol=1e-4, n_jobs=1)), rounds=15)
    proven = sum(fit.status == "optimal" for fit in fits)
    print(f"\ns={s} m={m} length={length}: median {1e3 * benchmark.stats['median']:.1f} ms, {proven} of 15 proven")
    assert proven > 7


@pytest.mark.parametrize(("s", "m", "count"), [(6, 3, 10_000), (8, 2, 3000), (12, 3, 500), (16, 2, 100), (20, 2, 30)])
def test_a_batch(benchmark, s, m, count):
    samples = np.stack([noisy_arc(s, m, seed) for seed in range(count)])
    fits = benchmark.pedantic(lambda: ef.fit_curve_batch(samples, 2.5, tol=1e-4, n_jobs=1), rounds=3)
    print(f"\ns={s} m={m}: {1e3 * benchmark.stats['min'] / count:.3f} ms a sample")
    assert (fits.status == "optimal").all()


@pytest.mark.parametrize("name", LARGE)
def test_against_elpigraph(benchmark, name):
    """At the length of elpigraph's own curve of 50 nodes, timed after its compilation."""
    elpigraph = pytest.importorskip("elpigraph")
    X = LARGE[name]()
    X = X - X.mean(axis=0)
    elpigraph.computeElasticPrincipalCurve(X[:200], 6)
    (graph,), seconds = timed(elpigraph.computeElasticPrincipalCurve, X, 50)
    edges = graph["NodePositions"][graph["Edges"][0]]
    length = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1).sum()
    loss = np.min([ef.project_to_curve(X, edge)[1] for edge in edges], axis=0).mean()
    fit = benchmark.pedantic(ef.fit_curve, (X, length), {"prove": False, "n_jobs": 1}, rounds=5, warmup_rounds=1)
    ours = benchmark.stats["median"]
    print(f"\n{name}, length {length:.4g}: {fit.loss:.5g} in {ours:.3f} s; elpigraph {loss:.5g} in {seconds:.2f} s")
    assert fit.loss <= loss


@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize("n", [10**4, 10**5, 10**6])
def test_a_large_spiral(benchmark, n, prove):
    X, position = datasets.spiral(n, ambient_dim=50, noise=0.04)
    fit = benchmark.pedantic(ef.fit_curve, (X, 7.5), {"prove": prove}, rounds=1)
    print(f"\n{n:,} rows in 50-D, prove={prove}: {benchmark.stats['median']:.2f} s, gap {fit.gap:.0%}")
    assert abs(spearmanr(fit.position, position)[0]) > 0.999


def noise(n, m):
    return np.random.default_rng(0).standard_normal((n, m))


WON_BY = {
    "spectral": lambda: (noise(2000, 60) * 0.9 ** np.arange(60), 2.0),
    "exact search": lambda: (noisy_arc(22, 10, 0), 2.5),
    "spanning trees": lambda: (noise(300, 20), 600.0),
    "prices": lambda: (datasets.spiral(2000, noise=0.04)[0], 7.3),
    "exact search on blocks": lambda: (bus_route(), 9.0),
    "covering": lambda: (noise(500, 30), 20.0),
}


@pytest.mark.parametrize("name", ENGINES.names)
def test_each_engine_wins_somewhere(benchmark, name):
    X, length = WON_BY[name]()
    fit = benchmark.pedantic(ef.fit_curve, (X, length), {"work_limit": 2}, rounds=1)
    with ENGINES.without(name):
        without = ef.fit_curve(X, length, work_limit=2)
    print(f"\n{name}: a gap of {fit.gap:.1%} with it, and {without.gap:.1%} without")
    assert fit.gap < without.gap


@pytest.mark.parametrize(
    ("n", "m", "length"), [(18, 18, 40), (2000, 2, 9), (3000, 3, 12), (50_000, 2, 400), (300, 5000, 1000)]
)
def test_a_budget_is_kept(benchmark, n, m, length):
    X = noise(n, m)
    ef.fit_curve(X, length, work_limit=0.1, n_jobs=1)
    benchmark.pedantic(ef.fit_curve, (X, length), {"work_limit": 1, "n_jobs": 1}, rounds=1)
    print(f"\n{n:,} x {m:,}: {benchmark.stats['median']:.2f} s for a budget of 1")
