"""The tests of everything that has vector tiles, again on each lesser instruction set that this processor has."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy._core._multiarray_umath import __cpu_features__ as features

import exactfit as ef

ORDER = ["baseline", "avx2", "avx512"]
ROOT = Path(__file__).parent.parent
TILED = (ROOT / "tests" / "tiled.txt").read_text().split()


@pytest.mark.skipif("EXACTFIT_ISA" in os.environ, reason="a set was asked for by name")
def test_the_best_set_that_numpy_finds_usable_is_chosen():
    has_avx2 = features["AVX2"] and features["FMA3"]
    has_avx512 = has_avx2 and all(features[f"AVX512{part}"] for part in ("BW", "DQ", "VL", "VNNI"))
    assert ef.kernels.instruction_set() == ORDER[has_avx2 + has_avx512]


@pytest.mark.parametrize("isa", ORDER[:-1])
def test_a_lesser_instruction_set(isa):
    if ORDER.index(isa) >= ORDER.index(ef.kernels.instruction_set()):
        pytest.skip("not below the one in use")
    paths = [str(ROOT / path) for path in TILED]
    script = (
        f"import exactfit, pytest; assert exactfit.kernels.instruction_set() == {isa!r};"
        f"raise SystemExit(pytest.main(['-q', '-x', '-p', 'no:cacheprovider', *{paths!r}]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"EXACTFIT_ISA": isa}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
