"""Prove the published k-means optima, and print the proofs as a Markdown table.

    python benchmarks/optima.py FOLDER [--tol 1e-4] [--jobs 1] [--summary] [--table FILE]

FOLDER holds kmeans_optima.csv, with the columns dataset, k and published (a sum of squares), and kmeans/DATASET.csv,
with one point a row and no header; it may be gzipped. `--table` names another file in place of kmeans_optima.csv. Each
time is that of one call of `kmeans`, after a first call that loads SciPy.
"""

import argparse
import csv
import itertools
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import exactfit as ef


class Proof(NamedTuple):
    name: str
    shape: str
    k: int
    published: float
    found: float
    gap: float
    seconds: float


def prove(folder, row, tol, jobs):
    X = np.loadtxt(next((folder / "kmeans").glob(f"{row['dataset']}.csv*")), delimiter=",")
    start = time.perf_counter()
    fit = ef.kmeans(X, int(row["k"]), tol=tol, time_limit=60, n_jobs=jobs)
    return Proof(
        row["dataset"],
        f"{X.shape[0]} x {X.shape[1]}",
        int(row["k"]),
        float(row["published"]),
        fit.inertia,
        fit.gap,
        time.perf_counter() - start,
    )


def print_each(proofs):
    print("| data | shape | k | published | found | proven gap | seconds |\n|---|---|--:|--:|--:|--:|--:|")
    for proof in proofs:
        print(
            f"| {proof.name} | {proof.shape} | {proof.k} | {proof.published:.7g} | {proof.found:.7g} "
            f"| {proof.gap:.1e} | {proof.seconds:.2f} |",
            flush=True,
        )


def print_summary(proofs, tol):
    print("| data | shape | k | proven | median seconds | most seconds |\n|---|---|---|--:|--:|--:|")
    for (name, shape), group in itertools.groupby(proofs, lambda proof: proof[:2]):
        *_, ks, _, _, gaps, seconds = zip(*group, strict=True)
        span = f"{min(ks)} to {max(ks)}" if len(ks) > 1 else ks[0]
        print(
            f"| {name} | {shape} | {span} | {sum(gap <= tol for gap in gaps)} of {len(ks)} "
            f"| {np.median(seconds):.2f} | {max(seconds):.2f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tol", type=float, default=1e-4, help="the gap to prove")
    parser.add_argument("--jobs", type=int, default=1, help="threads")
    parser.add_argument("--summary", action="store_true", help="one row for each data set")
    parser.add_argument("--table", type=Path, help="the instances to prove")
    options = parser.parse_args()
    import scipy.optimize  # noqa: F401

    ef.kmeans(np.random.default_rng(0).random((100, 3)), 5)
    with open(options.table or options.folder / "kmeans_optima.csv") as table:
        proofs = (prove(options.folder, row, options.tol, options.jobs) for row in csv.DictReader(table))
        if options.summary:
            print_summary(proofs, options.tol)
        else:
            print_each(proofs)


if __name__ == "__main__":
    main()
