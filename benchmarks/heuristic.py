"""Compare `kmeans(prove=False)` with scikit-learn's best of ten restarts on random inputs, one thread each.

python benchmarks/heuristic.py [CASES [SEED]]
"""

import sys
import time

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import exactfit as ef

KINDS = {
    "clear": lambda rng, n, m, k: 3 * rng.normal(size=(k, m))[rng.integers(k, size=n)] + rng.normal(size=(n, m)),
    "too few": lambda rng, n, m, k: KINDS["clear"](rng, n, m, 1 + k // 2),
    "overlapping": lambda rng, n, m, k: (
        3 / m**0.5 * rng.normal(size=(2 * k, m))[rng.integers(2 * k, size=n)] + rng.normal(size=(n, m))
    ),
    "uniform": lambda rng, n, m, k: rng.random((n, m)),
    "heavy tails": lambda rng, n, m, k: rng.standard_t(3, (n, m)) * rng.lognormal(size=m),
}


def compare(X, k):
    """Our time and loss, each over scikit-learn's."""
    start = time.perf_counter()
    ours = ef.kmeans(X, k, prove=False, n_jobs=1).inertia
    middle = time.perf_counter()
    theirs = KMeans(k, n_init=10, random_state=0).fit(X).inertia_
    return (middle - start) / (time.perf_counter() - middle), ours / theirs


def main(cases=40, seed=0):
    rng = np.random.default_rng(seed)
    print("| rows | cases | time: median | worst | loss: median | worst | higher loss |\n|--:|" + "--:|" * 6)
    compare(rng.random((2000, 5)), 9)
    for n, count in [(10**3, 2 * cases), (10**4, cases), (10**5, cases // 2), (10**6, cases // 8)]:
        sizes = 4 if n == 10**6 else 5
        shapes = zip(
            rng.choice([2, 3, 8, 16, 50][:sizes], count), rng.choice([3, 5, 8, 12, 25][:sizes], count), strict=True
        )
        times, losses = np.array(
            [compare(list(KINDS.values())[i % len(KINDS)](rng, n, m, k), k) for i, (m, k) in enumerate(shapes)]
        ).T
        print(
            f"| {n:,} | {count} | {np.median(times):.2f} | {times.max():.2f} | {np.median(losses):.5f} "
            f"| {losses.max():.5f} | {(losses > 1 + 1e-9).sum()} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
