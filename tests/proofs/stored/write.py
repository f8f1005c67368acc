"""Write one proof for each rule, in its present format. Run it once for a new format, and keep the earlier files.

PYTHONPATH=tests python tests/proofs/stored/write.py
"""

from pathlib import Path

import numpy as np
from proof_rounds import LIMITED_RULES, RULES, write

from exactfit.proofs import checker

HERE = Path(__file__).parent
BRANCHING = [[3, 1, 5], [4, 6, 8], [6, 3, 7], [5, 5, 1], [2, 4, 6], [1, 8, 4], [3, 7, 0], [2, 4, 3]]


def write_without_limits(version):
    rng, inputs = np.random.default_rng(0), {}
    for rule in RULES:
        k = 1 if rule == "spectral" else 3
        while True:
            X = rng.integers(9, size=(8, {"line": 1, "pairs": 12}.get(rule, 4))).astype(float)
            X, weights = X + 30 * (rule == "separation") * (np.arange(8) % 3)[:, None], rng.integers(1, 4, 8) * 1.0
            if rule == "boxes":
                X, weights = np.array(BRANCHING, float), np.ones(8)
            write(rule, X, weights, k, path := HERE / f"format-{version}-{rule}.npz")
            checked = checker.check(X, path, weights)
            if checked.method == rule and checked.gap < 1e-6 and len(np.load(path).get("cuts", [0])):
                break
        inputs[rule] = np.column_stack([weights, X])
    np.savez(HERE / f"inputs-{version}.npz", **inputs)


def write_within_limits(version):
    rng, inputs = np.random.default_rng(0), {}
    for rule in LIMITED_RULES:
        while True:
            X, weights = rng.integers(5, size=(8, 2)) ** 3.0, rng.permutation([1.0] * 4 + [2.0] * 4)
            fit = write(rule, X, weights, 3, path := HERE / f"format-{version}-{rule.split()[0]}.npz", 3, 4)
            checked = checker.check(X, path, weights)
            if checked.method == rule and fit.gap < 1e-6 and len(np.load(path).get("cuts", [0])):
                break
        inputs[rule] = np.column_stack([weights, X])
    np.savez(HERE / f"inputs-{version}.npz", **inputs)


if __name__ == "__main__":
    for version, write_all in (checker.LIMITED_FORMAT - 1, write_without_limits), (checker.FORMAT, write_within_limits):
        if not (HERE / f"inputs-{version}.npz").exists():
            write_all(version)
