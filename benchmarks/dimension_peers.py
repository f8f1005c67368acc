"""The dimension of the field's 24 benchmark manifolds, beside scikit-dimension. Prints Markdown tables.

python benchmarks/dimension_peers.py [seed]
"""

import sys
import time
import warnings

import numpy as np
import skdim
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

import exactfit as ef

ROWS = 2500
ESTIMATORS = {
    "`estimate_dimension`": lambda X: ef.estimate_dimension(X, n_jobs=1).dimension,
    "TwoNN": lambda X: skdim.id.TwoNN().fit(X).dimension_,
    "MLE": lambda X: skdim.id.MLE().fit(X).dimension_,
}


def manifolds(seed):
    """By name, the rows and their dimension."""
    source = skdim.datasets.BenchmarkManifolds(random_state=seed)
    dims = source.truth["Intrinsic Dimension"]
    return {name: (np.array(X, float), int(dims[name])) for name, X in source.generate(n=ROWS).items()}


def in_noise(X, level, rng):
    """In three times the columns. The noise parts two rows by `level` times the distance to the tenth neighbour."""
    if not level:
        return X
    columns = 3 * X.shape[1]
    spacing = np.median(KDTree(X).query(X[:200], 11)[0][:, 10])
    return ef.datasets.embed(X, columns, noise=level * spacing / np.sqrt(2 * columns), rng=rng)


def print_errors(cases, rng):
    print(f"| noise | {' | '.join(ESTIMATORS)} |\n|---|--:|--:|--:|")
    for level in 0, 0.4, 1:
        noisy = [(in_noise(X, level, rng), dim) for X, dim in cases.values()]
        errors = [np.mean([abs(estimate(X) / dim - 1) for X, dim in noisy]) for estimate in ESTIMATORS.values()]
        print(f"| {level} | {' | '.join(f'{error:.1%}' for error in errors)} |", flush=True)


def print_seconds(rng):
    print(f"\n| rows | columns | {' | '.join(ESTIMATORS)} |\n|--:|--:|--:|--:|--:|")
    for n, m in (5000, 30), (20_000, 200):
        X = ef.datasets.sphere(n, 7, ambient_dim=m, noise=0.001, rng=rng)
        seconds = []
        for estimate in ESTIMATORS.values():
            started = time.process_time()
            estimate(X)
            seconds.append(time.process_time() - started)
        print(f"| {n:,} | {m} | {' | '.join(f'{each:.2f} s' for each in seconds)} |", flush=True)


def print_intervals(cases):
    print("\n| manifold | columns | dimension | estimate | proven |\n|---|--:|--:|--:|---|")
    for name, (X, dim) in cases.items():
        test = ef.dimension_test(X, n_jobs=1)
        ends = f"{test.lower} or more" if test.witness is None else f"{test.lower} to {test.upper}"
        proven = test.lower if test.lower == test.upper else ends
        print(f"| {name} | {X.shape[1]} | {dim} | {test.estimate} | {proven} |", flush=True)


if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    cases, rng = manifolds(seed), np.random.default_rng(seed)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_errors(cases, rng)
        print_seconds(rng)
        print_intervals(cases)
