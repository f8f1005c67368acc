"""How often the intervals hold the truth, and how wide they are. Prints Markdown tables.

python benchmarks/intervals.py [repeats]
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from known_populations import POPULATIONS, excesses, intervals

DELTA = 0.05


def name_of(population) -> str:
    family = population.family
    return f"{population.name} | `{type(family).__name__}({', '.join(f'{v:.3g}' for v in vars(family).values())})`"


def main(repeats: int) -> None:
    print("| population | family | best loss | rows | runs | too high | too low | lower | upper | width |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for population in POPULATIONS:
        for n, share in (500, 1), (20_000, 5):
            runs = max(repeats // share // (5 if population.is_slow else 1), 1)
            lower, truth, upper = intervals(population, n, DELTA, runs)
            print(
                f"| {name_of(population)} | {np.median(truth):.4f} | {n:,} | {runs} | {(lower > truth).sum()} | "
                f"{(upper < truth).sum()} | {np.median(lower):.4f} | {np.median(upper):.4f} | "
                f"{np.median(upper - lower):.4f} |",
                flush=True,
            )
    print("\n| population | family | eps | runs | bound broken | eps reached | largest true excess | rows drawn |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for population in POPULATIONS:
        for eps in (0.1, 0.02) if population.loss_of else ():
            excess, bound, rows = excesses(population, eps, DELTA, runs := max(repeats // 5, 1))
            print(
                f"| {name_of(population)} | {eps} | {runs} | {(excess > bound).sum()} | {(bound <= eps).sum()} | "
                f"{excess.max():.5f} | {np.median(rows):,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
