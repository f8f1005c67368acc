"""How often dependent rows are noticed, and how often the intervals then hold. Prints Markdown tables.

python benchmarks/dependence.py [repeats]
"""

import sys
from pathlib import Path

import numpy as np

from exactfit.inference._draws import draws_in

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from known_processes import BEST_LOSS, DEPENDENT, INDEPENDENT, SAMPLES, intervals, noise, smooth

DELTA = 0.05
SIZES = 300, 3000, 20_000
HARD = {"smoothed over 50 rows, with noise": lambda n, m, rng: smooth(n, m, rng, 50) + 0.5 * noise(n, m, rng)}


def alarms(process, n: int, repeats: int) -> int:
    rng = np.random.default_rng(n)
    return sum(draws_in(process(n, m, rng), None).unit != "rows" for m in rng.choice([1, 2, 3, 10, 20], repeats))


def main(repeats: int) -> None:
    print(f"| rows | {' | '.join(f'{n:,}' for n in SIZES)} |")
    print("|---|--:|--:|--:|")
    for name, process in (INDEPENDENT | DEPENDENT | HARD).items():
        print(f"| {name} | {' | '.join(f'{alarms(process, n, repeats) / repeats:.0%}' for n in SIZES)} |", flush=True)
    print("\n| sample | draws | runs | misses | width | misses as rows |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, sample in SAMPLES.items():
        lower, upper, draws = intervals(sample, DELTA, repeats)
        row_lower, row_upper, _ = intervals(sample, DELTA, repeats, as_rows=True)
        print(
            f"| {name} | {np.median(draws):,.0f} | {repeats} | {((lower > BEST_LOSS) | (upper < BEST_LOSS)).sum()} | "
            f"{np.median(upper - lower):.3f} | {((row_lower > BEST_LOSS) | (row_upper < BEST_LOSS)).sum()} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
