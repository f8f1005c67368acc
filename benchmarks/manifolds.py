"""Fits of manifolds, and dimensions beside scikit-dimension's estimates: python benchmarks/manifolds.py"""

import time

import numpy as np
import skdim
from scipy import ndimage
from sklearn import datasets

import exactfit as ef

RNG = np.random.default_rng(0)
ESTIMATORS = {"MLE": skdim.id.MLE, "TwoNN": skdim.id.TwoNN, "local PCA": skdim.id.lPCA}


def turning_photo(n):
    grey = ndimage.gaussian_filter(datasets.load_sample_image("flower.jpg").mean(axis=2), 8)
    disc = np.array([x + 1j * y for x in range(-15, 16) for y in range(-15, 16) if x * x + y * y < 225])
    at = 12 * np.exp(2j * np.pi * RNG.random((n, 1))) * disc + 213 + 320j
    return ndimage.map_coordinates(grey, [at.real, at.imag]) + RNG.normal(0, 0.1, at.shape)


def bent(points, noise):
    """With eight random smooth functions of it as more columns, turned into 50 dimensions."""
    waves = RNG.standard_normal((points.shape[1], 8))
    return ef.datasets.embed(
        np.c_[points, 0.2 * np.sin(points @ (waves / np.linalg.norm(waves, axis=0)))], 50, noise=noise
    )


def fits():
    print(
        "| shape | rows | topology found | held-out loss over the noise | proven reach | seconds |",
        "\n|---|--:|---|--:|--:|--:|",
    )
    for name, n, dim, make in [
        ("spiral", 6000, 1, lambda n: ef.datasets.spiral(n)[0]),
        ("circle", 6000, 1, lambda n: ef.datasets.sphere(n, 1)),
        ("sphere", 6000, 2, ef.datasets.sphere),
        ("ring torus", 6000, 2, ef.datasets.torus),
        ("Klein bottle", 6000, 2, ef.datasets.klein_bottle),
        ("flat torus", 10**6, 2, ef.datasets.flat_torus),
    ]:
        X, started = bent(make(n + 2000), 0.01), time.perf_counter()
        fit = ef.fit_manifold(X[:n], dim)
        seconds, ratio = time.perf_counter() - started, fit.squared_distance(X[n:]).mean() / (1e-4 * (50 - dim))
        print(f"| {name} | {n:,} | {fit.topology} | {ratio:.2f} | {fit.reach:.2f} | {seconds:.1f} |", flush=True)


def dimensions():
    print(f"\n| data | shape | estimate | interval | at a reach of | seconds | {' | '.join(ESTIMATORS)} |")
    print("|---|---|--:|---|" + "--:|" * 5)
    for name, X in {
        "a turning photograph": turning_photo(6000),
        "swiss roll": datasets.make_swiss_roll(12_000, noise=0.05, random_state=0)[0],
        "Klein bottle": ef.datasets.klein_bottle(20_000, ambient_dim=50, noise=0.002),
        "3-sphere": ef.datasets.sphere(20_000, 3, ambient_dim=30, noise=0.002),
        "digits": datasets.load_digits().data,
        "noise": RNG.standard_normal((5000, 50)),
    }.items():
        started = time.perf_counter()
        result = ef.dimension_test(X)
        seconds, estimates = (
            time.perf_counter() - started,
            [kind().fit(X[:6000]).dimension_ for kind in ESTIMATORS.values()],
        )
        print(
            f"| {name} | {X.shape[0]:,} x {X.shape[1]} | {result.estimate} | {result.lower} to {result.upper} | "
            f"{result.reach:.3g} | {seconds:.1f} | {' | '.join(f'{each:.1f}' for each in estimates)} |",
            flush=True,
        )


if __name__ == "__main__":
    fits()
    dimensions()
