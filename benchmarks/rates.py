"""Measure the pace of each group of work rates on this machine: python benchmarks/rates.py [--write]

A probe does some of a group's work on one thread and returns the nominal seconds charged for it.
"""

import argparse
import math
import re
import time
from pathlib import Path

import numpy as np

from exactfit._core.rows import rows_of
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates
from exactfit._solve.budget import Budget
from exactfit.clustering import solve_kmeans
from exactfit.clustering._search import KMeansSearch
from exactfit.clustering.bounds import neighbours, semidefinite
from exactfit.clustering.bounds.prices import Prices
from exactfit.clustering.exact import engine as exact
from exactfit.clustering.heuristics.local import LocalSearch
from exactfit.curves._search import Shape
from exactfit.curves.exact.tree import tree_of
from exactfit.curves.heuristics.descent import Descent
from exactfit.datasets import torus
from exactfit.manifolds._members import Limits
from exactfit.manifolds._survey import survey, table_for
from exactfit.shattering._frame import frame_of, margins_of, tally

RNG = np.random.default_rng(0)
NOISE = RNG.uniform(-1, 1, (200_000, 20))


def rows(n: int, m: int) -> tuple[Floats, Floats]:
    return np.ascontiguousarray(NOISE[:n, :m]), np.full(n, 1 / n)


def clusterings(run: Run) -> float:
    searches = [LocalSearch(*rows(20_000, m), k, RNG, run, 1e-4) for m, k in [(2, 50), (20, 10), (20, 100)]]
    return sum(search.work for search in searches if search.breathe(search.seed(), 3))


def exact_engines(run: Run) -> float:
    return exact.solve(*rows(120, 20), 6, 0.0, run, 0.5).work


def matrices(run: Run) -> float:
    neighbours.bound(*rows(10_000, 20), 100, 1e-2, run)
    return 10_000**2 * (rates.PRODUCT(20) + rates.NEIGHBOUR_PAIR(1 / 100))


def admm(run: Run) -> float:
    semidefinite.bound(semidefinite.Block(*rows(1000, 20), np.arange(1000) % 8, 8, 1e-4, 20, 0), run)
    return semidefinite.nominal_effort(1000, 8, 20)


def prices(run: Run) -> float:
    search = KMeansSearch(*rows(3000, 3), 30, 0.0, RNG)
    search.offer(LocalSearch(search.points, search.weights, 30, RNG, run, 1e-4).seed().labels)
    return Prices(search).step(run, 1.0)


def curves(run: Run) -> float:
    descent = Descent(*rows(4000, 10), Shape(20.0), RNG, run)
    for start in range(100):
        descent.reroute(descent.measure(descent.points[start : start + 200]).vertices, kicks=1)
    return descent.work


def chains(run: Run) -> float:
    tree = tree_of(*rows(30, 10), Shape(20.0), run)
    tree.solve(0.0, 0.0, 0.5)
    return tree.chain.effort


def shattering(run: Run) -> float:
    return rates.SHATTERING(tally(margins_of(frame_of(np.eye(30), None, run), 3, 0.15, np.zeros(30)), run, 2e9).work)


def passes(run: Run) -> float:
    solve_kmeans(NOISE, None, 9, tol=0.0, prove=True, rng=0, run=run.part(0.0))
    return rates.FINISH_KMEANS(len(NOISE), NOISE.size)


def manifolds(run: Run) -> float:
    budget, rows = Budget(math.inf), rows_of(torus(6000, ambient_dim=20, noise=0.01), None)
    survey(table_for(rows, budget, RNG, run), 2, None, budget, RNG, run).best(Limits(), run)
    return budget.spent


PROBES = {
    "clusterings": clusterings,
    "exact": exact_engines,
    "matrices": matrices,
    "semidefinite": admm,
    "prices": prices,
    "curves": curves,
    "chains": chains,
    "shattering": shattering,
    "passes": passes,
    "manifolds": manifolds,
}


def pace_of(group: str) -> float:
    ratios = []
    with Run(n_jobs=1) as run:
        run.hold_blas()
        for _ in range(3):
            started = time.perf_counter()
            nominal = PROBES[group](run)
            ratios.append((time.perf_counter() - started) / nominal)
    return rates.PACES[group] * float(np.median(ratios))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="store the paces in the installed table")
    write, table = parser.parse_args().write, Path(rates.__file__)
    for name, stored in rates.PACES.items():
        print(f"{name:>12}: {(pace := pace_of(name)):.2f}, stored {stored:.2f}")
        if write:
            table.write_text(re.sub(rf'"{name}": [\d.]+,', f'"{name}": {pace:.2f},', table.read_text()))
