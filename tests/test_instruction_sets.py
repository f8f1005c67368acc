"""The tests of everything that has vector tiles, again on each lesser instruction set that this processor has."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import exactfit as ef

ORDER = ["baseline", "avx2", "avx512"]
TILED = [
    "kernels",
    "clustering/test_quantize.py",
    "clustering/exact/test_engines.py",
    "clustering/heuristics",
    "clustering/bounds/prices/test_pricing.py",
]


@pytest.mark.parametrize("isa", ORDER[:-1])
def test_a_lesser_instruction_set(isa):
    if ORDER.index(isa) >= ORDER.index(ef.kernels.instruction_set()):
        pytest.skip("not below the one in use")
    paths = [str(Path(__file__).parent / path) for path in TILED]
    script = (
        f"import exactfit, pytest; assert exactfit.kernels.instruction_set() == {isa!r};"
        f"raise SystemExit(pytest.main(['-q', '-x', '-p', 'no:cacheprovider', *{paths!r}]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"EXACTFIT_ISA": isa}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
