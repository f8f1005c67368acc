"""How often `fit_tree` finds the right tree with default settings, on random data of several kinds.

    python benchmarks/tree_rates.py [--count 100] [--seed 0] [--verbose] [KIND ...]

A fit is right if it has the true number of leaves and, on a tree, its positions have a rank correlation of at least
0.95 with the true depths. The generators are in tests/known_trees.py.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import exactfit as ef

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from known_trees import KINDS


def is_right(fit: ef.TreeResult, depth: np.ndarray, leaves: int) -> bool:
    known = ~np.isnan(depth)
    return fit.leaves == leaves and (not known.any() or spearmanr(fit.position[known], depth[known])[0] >= 0.95)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[kind.__name__ for kind in KINDS])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="describe each wrong fit")
    options = parser.parse_args()
    print(f"{'kind':<14}{'right':>7}{'with a note':>13}{'wrong':>7}{'with a note':>13}{'CPU seconds':>13}")
    for number, kind in enumerate(KINDS):
        if kind.__name__ not in options.kinds:
            continue
        counts = np.zeros((2, 2), int)  # by whether the fit is right, and whether it has a note
        seconds = 0.0
        for case in range(options.count):
            X, depth, leaves = kind(np.random.default_rng([options.seed, number, case]))
            seconds -= time.process_time()
            fit = ef.fit_tree(X, root=np.zeros(X.shape[1]), prove=False, n_jobs=1)
            seconds += time.process_time()
            right = is_right(fit, depth, leaves)
            counts[int(right), int(fit.note is not None)] += 1
            if options.verbose and not right:
                print(f"  case {case}, {X.shape}: {fit.leaves} leaves for {leaves}, {fit.support}, {fit.note}")
        wrong, good = counts
        mean = seconds / options.count
        print(f"{kind.__name__:<14}{good.sum():>7}{good[1]:>13}{wrong.sum():>7}{wrong[1]:>13}{mean:>13.2f}")


if __name__ == "__main__":
    main()
