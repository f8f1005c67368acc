"""Compare every engine, on every instruction set, with an independent oracle: python benchmarks/soak.py

The exact k-means engines get `--instances` samples, and the others `--rounds` of each kind in tests/soak_rounds.py.
Each instruction set gets its own process and its own instances. The exit status is 1 if any instance has a fault.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from exactfit.kernels import instruction_set

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from small_instances import cross_round, soak_round
from soak_rounds import ROUNDS

INSTRUCTION_SETS = ["baseline", "avx2", "avx512"]
ROUND, LARGER_ROUND = 500, 10
CROSSED = 0.3  # of the larger rounds are beyond any oracle, and set two engines against each other


def soak(instances: int, seed: int) -> bool:
    rng = np.random.default_rng([seed, INSTRUCTION_SETS.index(instruction_set())])
    solved, faulty = Counter(), 0
    while solved["AUTO"] < instances:
        larger = rng.random() < 0.2
        count = LARGER_ROUND if larger else ROUND
        is_crossed = larger and rng.random() < CROSSED
        for engine, kind, faults in cross_round(rng, count) if is_crossed else soak_round(rng, count, larger=larger):
            solved[engine] += count
            if any(faults.values()):
                faulty += 1
                print(f"FAULT {instruction_set()} {engine}, {kind}: {faults}", flush=True)
    counts = ", ".join(f"{engine.lower()} {count:,}" for engine, count in solved.items())
    print(f"{instruction_set()}: {solved['AUTO']:,} instances, {faulty} rounds with faults. Solves by engine: {counts}")
    return not faulty


def soak_general(rounds: int, seed: int) -> bool:
    checked, faulty = Counter(), 0
    for number in range(rounds):
        for one_round in ROUNDS:
            key = [seed, INSTRUCTION_SETS.index(instruction_set()), number]
            for engine, kind, bound, optimum in one_round(np.random.default_rng(key)):
                checked[engine] += 1
                if not bound <= optimum:
                    faulty += 1
                    print(f"FAULT {engine}, seed {key}, {kind}: {bound!r} > {optimum!r}", flush=True)
    counts = ", ".join(f"{engine} {count:,}" for engine, count in checked.items())
    print(f"{instruction_set()}: {faulty} bounds too high. Bounds by engine: {counts}")
    return not faulty


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=1_000_000, help="in all")
    parser.add_argument("--rounds", type=int, default=3000, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--here", action="store_true", help="only the instruction set that is in use")
    args = parser.parse_args()
    if args.here:
        return not soak(args.instances, args.seed) & soak_general(args.rounds, args.seed)
    available = INSTRUCTION_SETS[: INSTRUCTION_SETS.index(instruction_set()) + 1]
    command = [
        sys.executable,
        __file__,
        "--here",
        f"--instances={-(-args.instances // len(available))}",
        f"--rounds={-(-args.rounds // len(available))}",
        f"--seed={args.seed}",
    ]
    return sum(subprocess.call(command, env={**os.environ, "EXACTFIT_ISA": name}) != 0 for name in available) > 0


if __name__ == "__main__":
    sys.exit(main())
