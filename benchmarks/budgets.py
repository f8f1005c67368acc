"""How well k-means keeps to its budget, and what each engine is worth.

python benchmarks/budgets.py [--work 1]     CPU time over the budget, on a range of shapes
python benchmarks/budgets.py --worth        the gap and CPU time with each engine switched off in turn
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, sparse  # noqa: F401, so that no case pays for importing HiGHS
from sklearn.metrics.pairwise import rbf_kernel

import exactfit as ef
from exactfit.clustering._engines import ENGINES

Case = Callable[[float], Any]  # takes the work limit


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape)


def blobs(n: int, m: int, k: int, spread: float) -> np.ndarray:
    return spread * noise(k, m)[np.arange(n) % k] + np.random.default_rng(1).standard_normal((n, m))


def counts(n: int, m: int, density: float) -> Any:
    return sparse.random_array((n, m), density=density, format="csr", rng=np.random.default_rng(0))


def case(call: Callable[..., Any], X: Any, k: Any, **options: Any) -> Case:
    return lambda work: call(X, k, work_limit=work, n_jobs=1, **options)


def cases() -> dict[str, Callable[[], Case]]:
    """Each makes its rows when it is called."""
    return {
        "small": lambda: case(ef.kmeans, noise(100, 20), 5),
        "small clusters": lambda: case(ef.kmeans, noise(400, 10), 80),
        "one block": lambda: case(ef.kmeans, noise(2000, 30), 4),
        "wide": lambda: case(ef.kmeans, noise(1000, 5000), 5),
        "square": lambda: case(ef.kmeans, noise(5000, 1000), 10),
        "tall": lambda: case(ef.kmeans, noise(200_000, 8), 8),
        "clear clusters": lambda: case(ef.kmeans, blobs(50_000, 32, 5, 1.5), 5),
        "large k": lambda: case(ef.kmeans, noise(10_000, 100), 200),
        "1 column": lambda: case(ef.kmeans, noise(1_000_000, 1), 100),
        "2 columns": lambda: case(ef.kmeans, noise(1_000_000, 2), 8),
        "2 columns, large k": lambda: case(ef.kmeans, noise(20_000, 2), 1000),
        "3 columns": lambda: case(ef.kmeans, noise(5000, 3), 50),
        "sparse": lambda: case(ef.kmeans, counts(20_000, 20_000, 1e-3), 10),
        "sparse, large k": lambda: case(ef.kmeans, counts(5000, 5000, 4e-3), 200),
        "kernel": lambda: case(ef.kmeans, noise(5000, 5), 6, kernel=rbf_kernel),
        "no proof": lambda: case(ef.kmeans, noise(100_000, 16), 20, prove=False),
        "no proof, large k": lambda: case(ef.kmeans, noise(100_000, 32), 1000, prove=False),
        "certify, sampled": lambda: case(ef.certify, blobs(200_000, 16, 4, 0.8), np.arange(200_000) % 4, delta=0.01),
        "path": lambda: case(ef.kmeans_path, noise(4000, 16), range(2, 11)),
        "batch of one": lambda: case(ef.kmeans_batch, noise(1, 60, 200), 3),
    }


def timed(call: Case, work: float) -> tuple[Any, float]:
    started = time.process_time()
    result = call(work)
    return result, time.process_time() - started


def keeping(name: str, call: Case, work: float) -> None:
    """A budget of zero shows what no budget can save: reading the rows, seeding, and measuring the loss."""
    _, fixed = timed(call, 0.0)
    result, seconds = timed(call, work)
    gap, status = np.max(result.gap), np.atleast_1d(result.status)[-1]
    print(f"{name:<20}{fixed:>8.2f}{seconds:>8.2f}{(seconds - fixed) / work:>8.2f}{gap:>10.2g}  {status}", flush=True)


def worth(name: str, call: Case, work: float) -> None:
    """Only the engines whose absence changes the result are listed."""
    everyone, seconds = timed(call, work)
    print(f"{name:<52}{np.mean(everyone.gap):>10.3g}{seconds:>8.2f}", flush=True)
    for engine in ENGINES.names:
        with ENGINES.without(engine):
            result, seconds = timed(call, work)
        if np.any(result.gap != everyone.gap):
            print(f"    without {engine:<40}{np.mean(result.gap):>10.3g}{seconds:>8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="the cases to run; by default, all")
    parser.add_argument("--work", type=float, default=1.0, help="the budget, in nominal seconds")
    parser.add_argument("--worth", action="store_true", help="switch each engine off in turn")
    options = parser.parse_args()
    if options.worth:
        print(f"{'case':<52}{'gap':>10}{'CPU s':>8}")
    else:
        print(f"{'case':<20}{'fixed s':>8}{'CPU s':>8}{'ratio':>8}{'gap':>10}  status")
    for name in options.names or cases():
        (worth if options.worth else keeping)(name, cases()[name](), options.work)


if __name__ == "__main__":
    main()
