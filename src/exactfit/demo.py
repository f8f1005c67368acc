"""Solve thousands of subsamples of scikit-learn's bundled data sets to proven optimality, and compare with KMeans."""

import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._core import checks
from ._core.run import Run
from ._core.types import Floats, Seed
from .clustering import kmeans_batch
from .kernels import instruction_set

# data set, rows in a subsample, k
CASES = (
    ("iris", 30, 3),
    ("wine", 20, 3),
    ("breast_cancer", 20, 2),
    ("diabetes", 20, 4),
    ("digits", 24, 4),
    ("digits", 24, 10),
)
_MISS = 1e-6  # KMeans has missed the optimum if its loss is higher by this share
_RESTARTS = 10  # KMeans's default before scikit-learn 1.4
_HEADER = (
    f"{'':45}{'KMeans missed the optimum':>41}\n"
    f"{'data set':<14}{'rows':>5}{'k':>4}{'solved':>8}{'proven':>8}{'solves/s':>10}"
    f"{'by default':>21}{f'n_init={_RESTARTS}':>16}"
)


class Trial(NamedTuple):
    """The outcome on one data set."""

    data_set: str
    rows: int
    k: int
    solved: int
    proven: int
    seconds: float
    compared: int  # how many of the subsamples KMeans was run on
    missed: int  # with its default settings
    missed_with_restarts: int

    def __str__(self) -> str:
        default, restarted = (
            f"{misses / self.compared:.0%} of {self.compared}" for misses in (self.missed, self.missed_with_restarts)
        )
        return (
            f"{self.data_set:<14}{self.rows:>5}{self.k:>4}{self.solved:>8,}{self.proven:>8,}"
            f"{self.solved / self.seconds:>10,.0f}{default:>21}{restarted:>16}"
        )


def run(
    *,
    samples: int = 10_000,
    compared: int = 150,
    n_jobs: int | None = None,
    rng: Seed = 0,
    show: Callable[[str], object] = print,
) -> list[Trial]:
    """Run the demonstration that ``exactfit demo`` prints.

    Parameters
    ----------
    samples : int, default 10000
        Subsamples to solve for each data set.
    compared : int, default 150
        How many of them scikit-learn's KMeans also clusters. It takes far longer than solving them.
    n_jobs : int, optional
        Threads. By default, the cores that this process may use, capped by ``OMP_NUM_THREADS``.
    rng : int or numpy.random.Generator, default 0
        Draws the subsamples.
    show : callable, default print
        Receives each line of the report as soon as it is ready.

    Returns
    -------
    list of Trial
    """
    from sklearn import datasets

    samples, compared = checks.count(samples, "samples"), checks.count(compared, "compared")
    generator = np.random.default_rng(rng)
    threads = Run(n_jobs=n_jobs).threads
    show(
        f"Exact k-means on subsamples of real data: instruction set {instruction_set()}, "
        f"{threads} thread{'s' * (threads > 1)}\n"
    )
    show(_HEADER)
    trials = []
    for name, rows, k in CASES:
        batch = _subsamples(getattr(datasets, f"load_{name}")().data, rows, samples, generator)
        start = time.perf_counter()
        fit = kmeans_batch(batch, k, n_jobs=threads, progress=False)
        seconds = time.perf_counter() - start
        head = batch[:compared]
        trial = Trial(
            name,
            rows,
            k,
            solved=samples,
            proven=int((fit.status == "optimal").sum()),
            seconds=seconds,
            compared=len(head),
            missed=_misses(head, k, fit.inertia, "auto"),
            missed_with_restarts=_misses(head, k, fit.inertia, _RESTARTS),
        )
        show(str(trial))
        trials.append(trial)
    show(_summary(trials))
    return trials


def _subsamples(X: Floats, rows: int, count: int, generator: np.random.Generator) -> Floats:
    return X[np.array([generator.choice(len(X), rows, replace=False) for _ in range(count)])]


def _misses(batch: Floats, k: int, optima: Floats, n_init: int | str) -> int:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = [KMeans(k, n_init=n_init, random_state=seed).fit(X).inertia_ for seed, X in enumerate(batch)]
    return int((found > optima[: len(batch)] * (1 + _MISS)).sum())


def _summary(trials: list[Trial]) -> str:
    solved = sum(trial.solved for trial in trials)
    proven = sum(trial.proven for trial in trials)
    seconds = sum(trial.seconds for trial in trials)
    compared = sum(trial.compared for trial in trials)
    missed = sum(trial.missed for trial in trials)
    missed_with_restarts = sum(trial.missed_with_restarts for trial in trials)
    return (
        f"\n{proven:,} of {solved:,} subsamples solved to proven optimality, at {solved / seconds:,.0f} solves "
        f"per second.\nscikit-learn's KMeans missed the optimum on {missed / compared:.0%} of the {compared:,} "
        f"that it was given, and on {missed_with_restarts / compared:.0%} with n_init={_RESTARTS}."
    )
