"""Print the gaps that `certify` proves for scikit-learn's clustering of large data, with time and peak memory.

python benchmarks/gaps.py [NAME ...]
"""

import sys
import time
import tracemalloc

import numpy as np
from sklearn import datasets
from sklearn.cluster import KMeans

import exactfit as ef


def blobs(n, spread):
    rng = np.random.default_rng(1)
    return spread * rng.standard_normal((5, 32))[rng.integers(5, size=n)] + rng.standard_normal((n, 32))


def noise():
    return np.random.default_rng(1).standard_normal((20_000, 100))


# name: data, k, the gap at which to stop, seconds, delta
CASES = {
    "digits": (lambda: datasets.load_digits().data, 10, 0.03, 30, None),
    "square": (lambda: np.random.default_rng(1).random((20_000, 2)), 4, 0.001, 30, None),
    "photo": (lambda: datasets.load_sample_image("china.jpg").reshape(-1, 3) / 255, 8, 0.01, 60, None),
    "blobs": (lambda: blobs(20_000, 1.5), 5, 0.005, 30, None),
    "many-blobs": (lambda: blobs(10**6, 1.5), 5, 0.02, 60, 0.01),
    "close-blobs": (lambda: blobs(20_000, 0.6), 5, 0.005, 30, None),
    "many-close-blobs": (lambda: blobs(10**6, 0.6), 5, 0.02, 60, 0.01),
    "noise": (noise, 200, 0.2, 30, None),
}


def main(names):
    print("| data | shape | k | asked for | gap | delta | seconds | peak MB |\n|---|---|---|---|---|---|---|---|")
    for name in names:
        make, k, tol, seconds, delta = CASES[name]
        X = make()
        labels = KMeans(k, n_init=10 if k < 100 else 1, random_state=0).fit_predict(X)
        start = time.perf_counter()
        certificate = ef.certify(X, labels, tol=tol, time_limit=seconds, delta=delta)
        took = time.perf_counter() - start
        tracemalloc.start()  # which slows the call, so memory has a run of its own
        ef.certify(X, labels, tol=tol, time_limit=seconds, delta=delta)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"| {name} | {X.shape} | {k} | {tol:.1%} | {certificate.gap:.3%} | {certificate.delta} | {took:.2f} "
            f"| {peak / 1e6:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or CASES)
