"""Forge and damage small proofs, and compare what the checker accepts with the exact optimum.

python benchmarks/fuzz_proofs.py [SECONDS [SEED]]
"""

import itertools
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from proof_rounds import LIMITED_RULES, RULES, fuzz_round


def main(seconds=60, first=0):
    warnings.simplefilter("error", RuntimeWarning)
    tally, rules = Counter(), RULES + LIMITED_RULES
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.takewhile(lambda _: time.process_time() < seconds, itertools.count(first)):
            try:
                found = fuzz_round(np.random.default_rng(seed), rules[seed % len(rules)], Path(folder, "p.npz"), 50)
            except Exception as error:
                found = Counter(["FALSE", repr(error)])
            if found["FALSE"]:
                print(f"seed {seed}: {dict(found)}", flush=True)
            tally += found
    print(dict(tally))
    return int(tally["FALSE"] > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
