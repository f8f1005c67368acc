"""How often the intervals hold the truth, and how wide they are. Prints Markdown tables.

python benchmarks/intervals.py [repeats]                every table
python benchmarks/intervals.py --dimension [repeats]    only that of `dimension_test`
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import known_dimensions
from known_populations import POPULATIONS, excesses, intervals

DELTA = 0.05
RATIOS = [0.1, 0.99, 1.01, 1.25, 2]  # of max_loss to the shape's loss


def name_of(population) -> str:
    family = population.family
    return f"{population.name} | `{type(family).__name__}({', '.join(f'{v:.3g}' for v in vars(family).values())})`"


def print_losses(repeats: int) -> None:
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


def print_dimensions(repeats: int) -> None:
    print("\n| population | max_loss | runs | at most d | above d | wrong upper end | wrong lower end | wrong row |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for population in known_dimensions.POPULATIONS:
        is_flat = population.shape_reach == np.inf  # so that a tenth of a second finds its witness
        for ratio in [*RATIOS, None]:
            runs = repeats if is_flat and ratio in (0.99, 1.01) else max(repeats // 5, 1)
            options = {"work_limit": 0.1} if is_flat and ratio else {}
            counts = known_dimensions.counts(population, 2000, ratio, runs, delta=DELTA, **options)
            cells = [population.name, "chosen" if ratio is None else f"{ratio} L", runs, *counts]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:] if argument != "--dimension"]
    repeats = numbers[0] if numbers else 200
    if "--dimension" not in sys.argv:
        print_losses(repeats)
    print_dimensions(repeats)
