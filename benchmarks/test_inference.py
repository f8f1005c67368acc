"""The time to a verdict, and of a subsample fit as the data grows: pytest benchmarks/test_inference.py"""

import numpy as np
import pytest

import exactfit as ef
from exactfit import datasets

N = 20_000
QUESTIONS = {
    "blobs near 3 points": (lambda: datasets.blobs(N, ambient_dim=100, noise=0.01)[0], ef.Points(3), 0.02, "near"),
    "blobs far from 2": (lambda: datasets.blobs(N, ambient_dim=100, noise=0.01)[0], ef.Points(2), 0.18, "far"),
    "spiral near a long curve": (
        lambda: datasets.spiral(N, ambient_dim=50, noise=0.006)[0],
        ef.Curves(8),
        0.01,
        "near",
    ),
    "spiral far from a short": (lambda: datasets.spiral(N, ambient_dim=50, noise=0.006)[0], ef.Curves(1), 0.1, "far"),
    "torus near a surface": (
        lambda: datasets.torus(N, ambient_dim=100, noise=0.004),
        ef.Manifolds(2, 9, 0.2),
        0.01,
        "near",
    ),
    "noise far from surfaces": (lambda: datasets.sphere(N, 99), ef.Manifolds(2, 3.5, 0.5), 0.15, "far"),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_verdict(benchmark, name):
    generate, family, max_loss, verdict = QUESTIONS[name]
    result = benchmark.pedantic(ef.manifold_test, (generate(), family), {"max_loss": max_loss}, rounds=2)
    assert result.verdict == verdict


@pytest.mark.parametrize("n", [10**5, 10**8])
def test_subsample_of_a_file(benchmark, n, tmp_path):
    """The larger file takes 800 MB until the test ends. It is read from the page cache."""
    path, block = tmp_path / "rows.f4", datasets.blobs(10**5, ambient_dim=2, noise=0.1)[0].astype(np.float32)
    try:
        with path.open("wb") as file:
            for _ in range(n // len(block)):
                block.tofile(file)
        rows = np.memmap(path, np.float32, "r", shape=(n, 2))
        result = benchmark.pedantic(ef.subsample_fit, (rows, ef.Points(3)), {"eps": 0.05}, rounds=10, warmup_rounds=1)
    finally:
        path.unlink()
    benchmark.extra_info["n_samples"] = result.n_samples
    assert result.status == "confident"


@pytest.mark.parametrize("m", [10, 100, 1000, 10_000])
def test_subsample_by_dimension(benchmark, m):
    centers = 0.8 * np.eye(3, m)

    def sampler(n, rng):
        return centers[rng.integers(3, size=n)] + rng.normal(0, 0.1 / np.sqrt(m), (n, m))

    result = benchmark.pedantic(ef.subsample_fit, (sampler, ef.Points(3)), {"eps": 0.05, "radius": 1.1}, rounds=3)
    assert result.status == "confident"
