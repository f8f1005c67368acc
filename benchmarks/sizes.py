"""k-means within limits on the sizes, on one thread, in CPU seconds.

python benchmarks/sizes.py peer [CASES [SEED]]    against k-means-constrained's ten starts, on random and real inputs
python benchmarks/sizes.py gaps                   the proven gaps under the default budget
python benchmarks/sizes.py large                  a million rows, and the capped lists of an index
"""

import math
import sys
import time

import numpy as np
from heuristic import KINDS
from sklearn import datasets
from threadpoolctl import threadpool_limits

import exactfit as ef

SLACKS = [(1.0, 1.0), (0.9, 1.1), (0.5, 2.0), (0.0, 1.2), (0.7, math.inf)]  # the least and most size, over the mean
REAL = {"iris": 3, "wine": 3, "breast_cancer": 2, "diabetes": 8, "digits": 10}


def real(name):
    return getattr(datasets, f"load_{name}")().data


def limits(n, k, slack):
    return int(slack[0] * n / k), math.ceil(min(slack[1] * n / k, n))


def timed(function, *args, **keywords):
    started = time.process_time()
    return function(*args, **keywords), time.process_time() - started


def race(X, k, slack):
    """How many times as fast, and the loss over the peer's."""
    from k_means_constrained import KMeansConstrained

    least, most = limits(len(X), k, slack)
    ef.kmeans(X, k, min_size=least, max_size=most, prove=False, n_jobs=1)  # which may load more of SciPy
    fit, ours = timed(ef.kmeans, X, k, min_size=least, max_size=most, prove=False, n_jobs=1)
    model, theirs = timed(KMeansConstrained(k, least, most, random_state=0).fit, X)
    loss = sum(
        X[model.labels_ == label].var(axis=0).sum() * count for label, count in enumerate(np.bincount(model.labels_))
    )
    return theirs / ours, fit.inertia / loss


def peer(cases=20, seed=0):
    rng = np.random.default_rng(seed)
    race(rng.random((100, 2)), 3, SLACKS[0])  # which loads both libraries

    def drawn(n, count):
        for case in range(count):
            m, k = rng.choice([2, 3, 8, 16, 50]), int(rng.choice([3, 5, 8, 12, 25]))
            yield list(KINDS.values())[case % len(KINDS)](rng, n, m, k), k, SLACKS[rng.integers(len(SLACKS))]

    print("| inputs | cases | speed: median | least | loss: median | worst | higher loss |\n|---|" + "--:|" * 6)
    for name, inputs in [
        ("300 rows", drawn(300, cases)),
        ("2,000 rows", drawn(2000, cases // 2)),
        ("scikit-learn's tables", ((real(name), k, SLACKS[0]) for name, k in REAL.items())),
    ]:
        speeds, losses = np.array([race(*each) for each in inputs]).T
        print(
            f"| {name} | {len(speeds)} | {np.median(speeds):.0f}x | {speeds.min():.0f}x | {np.median(losses):.4f} "
            f"| {losses.max():.4f} | {(losses > 1 + 1e-9).sum()} |",
            flush=True,
        )


def row(name, X, k, slack, weights=None, **options):
    least, most = limits(len(X) if weights is None else weights.sum(), k, slack)
    fit, seconds = timed(ef.kmeans, X, k, sample_weight=weights, min_size=least, max_size=most, n_jobs=1, **options)
    free = ef.kmeans(X, k, sample_weight=weights, prove=False, n_jobs=1)
    gap = f"{fit.gap:.2%}" if fit.method else "none"
    print(
        f"| {name} | {X.shape[0]:,} x {X.shape[1]} | {k} | {least:,} to {most:,} | {fit.loss / free.loss:.3f} | {gap} "
        f"| {seconds:.1f} |",
        flush=True,
    )


HEADER = "| input | shape | k | sizes | loss over the unlimited | gap | seconds |\n|---|" + "--:|" * 6


def gaps():
    rng = np.random.default_rng(0)
    print(HEADER)
    for name in "iris", "wine", "breast_cancer":
        row(name, real(name), REAL[name], SLACKS[0], tol=1e-4)
    row(
        "heavy tails, weighted",
        KINDS["heavy tails"](rng, 1000, 2, 10),
        10,
        SLACKS[1],
        rng.integers(1, 10, 1000),
        tol=0.01,
    )
    row("too few clumps", KINDS["too few"](rng, 20_000, 2, 15), 15, SLACKS[1], tol=0.01)


def large():
    rng = np.random.default_rng(0)
    print(HEADER)
    for n, m, k, slack in (10**6, 150, 50, SLACKS[0]), (200_000, 64, 1024, (0.0, 1.5)):
        X = rng.standard_normal((n, m), np.float32)
        X += rng.standard_normal((k, m), np.float32)[rng.choice(k, n, p=rng.dirichlet(np.ones(k)))]
        row("clumps of uneven size", X, k, slack, prove=False)


if __name__ == "__main__":
    with threadpool_limits(1):
        {"peer": peer, "gaps": gaps, "large": large}[sys.argv[1]](*map(int, sys.argv[2:]))
