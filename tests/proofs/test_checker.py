"""The checker, on stored files and on what an adversary makes of them. The oracle is the exact optimum in fractions."""

import ast
import io
import json
import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from proof_rounds import RULES, attack, fuzz_round, optimum

import exactfit as ef
from exactfit.proofs import checker

STORED = Path(__file__).with_name("stored")


def stored(rule, version=checker.LIMITED_FORMAT - 1):
    table = np.load(STORED / f"inputs-{version}.npz")[rule]
    return table[:, 1:], table[:, 0], dict(np.load(STORED / f"format-{version}-{rule}.npz"))


def checked(X, weights, arrays, folder):
    np.savez(folder / "proof.npz", **arrays)
    return ef.verify(X, folder / "proof.npz", sample_weight=weights)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("version", range(1, checker.LIMITED_FORMAT))
def test_every_format_opens_and_withstands_forgery(rule, version, tmp_path):
    X, weights, _ = stored(rule, version)
    path = Path(shutil.copy(STORED / f"format-{version}-{rule}.npz", tmp_path))
    result = ef.verify(X, path, sample_weight=weights)
    best = optimum(X, weights, result.k)
    assert (result.method, result.same_data) == (rule, True)
    assert (1 - 1e-6) * result.loss <= result.lower_bound <= best <= result.loss
    tally = attack(X, weights, best, path, np.random.default_rng(0), 50)
    assert set(tally) == {"refused", "true"}


@pytest.mark.parametrize("rule", RULES)
def test_fuzzing(rule, tmp_path):
    for seed in range(3):
        assert "FALSE" not in fuzz_round(np.random.default_rng(seed), rule, tmp_path / "proof.npz", 10)


@pytest.mark.parametrize(
    ("rule", "name", "factor"),
    [
        ("boxes", "prices", 1.001),
        ("boxes", "prices", 2),
        ("boxes", "thresholds", 0.999),
        ("boxes", "thresholds", 0),
        ("boxes", "tilts", -1),
        ("pairs", "prices", 1.001),
        ("pairs", "threshold", 0.999),
        ("pairs", "threshold", 0),
        ("semidefinite", "multipliers", 1.1),
        ("semidefinite", "strengths", 3),
        ("line", "penalty", 1.001),
        ("line", "penalty", 3),
        ("line", "starts", 0),
        ("boxes", "rotation", 1.2),
        *((rule, "k", 2) for rule in ("pairs", "semidefinite", "line", "spectral")),
        ("spectral", "exponent", 2),
    ],
)
def test_inflated_numbers_gain_nothing(rule, name, factor, tmp_path):
    X, weights, arrays = stored(rule)
    result = checked(X, weights, arrays | {name: arrays[name] * factor}, tmp_path)
    assert result.lower_bound <= optimum(X, weights, result.k)


def test_a_block_counts_once_and_stretched_axes_gain_nothing(tmp_path):
    X, weights, arrays = stored("semidefinite")
    best = optimum(X, weights, 3)
    names = ("sizes", "members", "shares", "multipliers", "cut_counts", "cuts", "strengths")
    twice = {name: np.concatenate([arrays[name]] * 2) for name in names}
    assert checked(X, weights, arrays | twice, tmp_path).lower_bound <= best
    X, weights, arrays = stored("enumeration", 1)
    result = checked(X, weights, arrays | {"axes": 1.2 * np.eye(4)}, tmp_path)
    assert 0.999 * result.loss <= result.lower_bound <= optimum(X, weights, 3)


@pytest.mark.parametrize(
    ("rule", "changes", "complaint"),
    [
        ("boxes", {"format": 4}, "has format 4"),
        ("boxes", {"shape": [9, 3]}, "for 9 rows and 3 columns, not 8 and 3"),
        ("boxes", {"merged": [0, 0, 1, 2, 3, 4, 5, 6]}, "merges rows that differ"),
        ("boxes", {"rotation": 1.9 * np.eye(3)}, "far from orthonormal"),
        ("boxes", {"pivots": [0, 1, 2, 3], "rotation": np.eye(4)}, "too many axes"),
        ("boxes", {"pivots": [0, 1, 8]}, "'pivots' is not within"),
        ("boxes", {"merged": [-1] * 8}, "leaves out every row"),
        ("line", {"starts": [0, 2, 0, 0, 0, 0, 0, 0], "merged": np.arange(8)}, "ends before it starts"),
        ("boxes", {"steps": [0, -1], "prices": np.ones((1, 8))}, "a case is left open"),
        ("boxes", {"prices": np.full((2, 8), np.nan)}, "'prices' is not within"),
        ("boxes", {"labels": np.arange(8)}, "'labels' is not within 0 and 2"),
        ("boxes", {"prices": np.array([print])}, "cannot read 'prices'"),
        ("boxes", {"method": np.frombuffer(b"trust", np.uint8)}, "'trust' is unknown"),
        ("pairs", {"splits": np.zeros(8, int)}, "wrong number of nodes"),
        ("enumeration", {"children": [1, *[0] * 8]}, "lacks some of its children"),
        ("enumeration", {"k": 4}, "lacks some of its children"),
        ("semidefinite", {"shares": np.full(8, 1.1)}, "'shares' is not within"),
        ("separation", {"k": 4}, "a cluster is empty"),
        ("separation", {"level": 0.0}, "not apart"),
        ("separation", {"clusters": [0, 0, 0, 1, 1, 1, 2, 2]}, "not apart"),
    ],
)
def test_refusals_name_their_cause(rule, changes, complaint, tmp_path):
    X, weights, arrays = stored(rule)
    with pytest.raises(ValueError, match=complaint):
        checked(X, weights, arrays | changes, tmp_path)


def test_sizes_are_checked_before_anything_is_allocated(tmp_path):
    X, _, arrays = stored("line")
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": (1 << 36,)})
    for contents, complaint in (header.getvalue(), "length does not match"), (bytes(1 << 27), "would unpack"):
        np.savez(tmp_path / "proof.npz", **{name: arrays[name] for name in arrays if name != "method"})
        with zipfile.ZipFile(tmp_path / "proof.npz", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("method.npy", contents)
        tracemalloc.start()
        try:
            with pytest.raises(ValueError, match=complaint):
                ef.verify(X, tmp_path / "proof.npz")
            assert tracemalloc.get_traced_memory()[1] < 1 << 20
        finally:
            tracemalloc.stop()


def test_the_checker_stands_alone(tmp_path):
    source = Path(checker.__file__).read_text()
    imported = {
        (getattr(node, "module", None) or node.names[0].name).split(".")[0]
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert imported - sys.stdlib_module_names == {"numpy"}
    assert len(source.splitlines()) <= 1150
    np.savetxt(tmp_path / "X.csv", stored("boxes")[0], delimiter=",")
    command = [sys.executable, "-I", shutil.copy(checker.__file__, tmp_path), "X.csv", STORED / "format-2-boxes.npz"]
    assert json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)["gap"] < 1e-6
    np.savetxt(tmp_path / "X.csv", stored("boxes")[0] + 1, delimiter=",")
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == checker.OTHER_DATA


def test_verify_loads_no_compiled_module():
    script = (
        "import sys, exactfit; exactfit.verify; print(*[name for name, module in sys.modules.items() "
        "if name.startswith('exactfit') and module.__file__.endswith('.so')])"
    )
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()
