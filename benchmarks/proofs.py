"""Write and check proofs of the published k-means optima, and print what they cost as a Markdown table.

    python benchmarks/proofs.py FOLDER

FOLDER is as for optima.py. Times are CPU seconds on one thread, summed over a data set's instances.
"""

import csv
import itertools
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.optimize  # noqa: F401
from threadpoolctl import threadpool_limits

import exactfit as ef

TOL = 1e-4


def timed(call, *arguments, **keywords):
    start = time.process_time()
    return call(*arguments, **keywords), time.process_time() - start


def measure(X, k, path):
    plain = timed(ef.kmeans, X, k, tol=TOL, time_limit=60, n_jobs=1)[1]
    proving = timed(ef.kmeans, X, k, tol=TOL, time_limit=60, n_jobs=1, proof=path)[1]
    checked, checking = timed(ef.verify, X, path)
    return checked.gap <= TOL, plain, proving, checking, path.stat().st_size / 1e6


def main(folder):
    print(
        "| data | checked to 1e-4 | solving | with a proof | most added | longest check | largest file, MB |\n"
        "|---|--:|--:|--:|--:|--:|--:|"
    )
    with open(folder / "kmeans_optima.csv") as table, tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        path = Path(scratch, "proof.npz")
        measure(np.random.default_rng(0).random((100, 3)), 5, path)
        for name, rows in itertools.groupby(csv.DictReader(table), lambda row: row["dataset"]):
            X = np.loadtxt(folder / "kmeans" / f"{name}.csv", delimiter=",")
            proven, plain, proving, checking, size = np.array([measure(X, int(row["k"]), path) for row in rows]).T
            print(
                f"| {name} | {proven.sum():.0f} of {len(proven)} | {plain.sum():.2f} | {proving.sum():.2f} "
                f"| {(proving - plain).max():.2f} | {checking.max():.2f} | {size.max():.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
