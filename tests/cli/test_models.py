import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exactfit as ef
from exactfit.cli import main

STORED = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    assert main(command.split()) == 0


def refusal(capsys, command):
    assert main(command.split()) == 2
    return capsys.readouterr().err


def sheet(dim):
    flat = np.random.default_rng(0).random((300, dim))
    return np.c_[flat, 0.2 * flat[:, 0] ** 2]


@pytest.mark.parametrize(
    ("fit", "X"),
    [
        ("kmeans -k 3", sheet(2)),
        ("curve -L 3", sheet(1)),
        ("curve -L 6 --closed", ef.datasets.sphere(60, 1)),
        ("tree --root-row 5", ef.datasets.tree(300, 1, noise=0.02)[0]),
        ("manifold -d 1 --topology circle", ef.datasets.sphere(300, 1)),
        ("manifold -d 3 --topology sheet", sheet(3)),
        ("manifold -d 2 --topology sheet --work-limit 0.2", sheet(2)),
        ("manifold -d 2 --topology sphere --work-limit 0.2", ef.datasets.sphere(300, 2)),
        ("manifold -d 2 --topology free", ef.datasets.sphere(300, 2)),
        ("manifold -d 1", np.r_[ef.datasets.sphere(200, 1), sheet(1) + 2]),
    ],
)
def test_a_saved_model_repeats_the_fit_on_shuffled_columns(capsys, fit, X):
    frame = pd.DataFrame(X * np.arange(1, X.shape[1] + 1) + 5).add_prefix("x")
    frame.to_csv("old.csv", index=False)
    frame.iloc[::-1, ::-1].assign(id=range(len(X))).to_parquet("new.parquet")
    run(f"{fit} old.csv --standardize --no-prove -j 1 --save-model model.json -o fitted.npy --json")
    run("apply model.json new.parquet -o applied.npy --json")
    fitted, applied = map(json.loads, capsys.readouterr().out.splitlines())
    np.testing.assert_allclose(np.load("applied.npy")[::-1], np.load("fitted.npy"), atol=1e-7)
    assert applied["loss"] == pytest.approx(fitted["loss"])
    run("apply model.json old.csv --project -o nearest.csv")
    squares = ((pd.read_csv("nearest.csv") - frame) / frame.std(ddof=0)) ** 2
    assert squares.sum(axis=1, skipna=False).mean() == pytest.approx(fitted["loss"])


@pytest.mark.parametrize(
    ("name", "rows", "options", "expected"),
    [
        # Centres at (0, 1000) and (1, 2000), with deviations of 0.5 and 500.
        ("kmeans", "y,x\n1600,0.1\n1400,0.9\n", "", [0, 1]),
        ("kmeans", "y,x\n1600,0.1\n", "--project", [[0, 1000]]),
        # From (0, 0) to (3, 0) to (3, 4).
        ("curve", "y,x\n-1,2\n1.5,7\n", "", [2, 4.5]),
        # The unit circle, and the unit sphere.
        ("circle", "y,x\n4,3\n-0.5,0\n", "--project", [[0.6, 0.8], [0, -1]]),
        ("sphere", "y,x,z\n1,2,-2\n", "--project", [[2 / 3, 1 / 3, -2 / 3]]),
    ],
)
def test_models_of_format_1_open(name, rows, options, expected):
    Path("new.csv").write_text(rows)
    assert main(["apply", str(STORED / f"format-1-{name}.json"), "new.csv", "-o", "out.npy", *options.split()]) == 0
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-3)


def test_a_model_of_format_2_opens():
    """It holds the union of a unit circle and a free fit of three arms, which leave (5, 0) at thirds of a turn."""
    Path("new.csv").write_text("y,x\n0.8,-0.6\n-2,0\n0.05,5.6\n")
    model = STORED / "format-2-union.json"
    assert main(["apply", str(model), "new.csv", "-o", "nearest.npy", "--project"]) == 0
    np.testing.assert_allclose(np.load("nearest.npy"), [[-0.6, 0.8], [0, -1], [5.6, 0]], atol=0.01)
    assert main(["apply", str(model), "new.csv", "-o", "places.csv"]) == 0
    assert pd.read_csv("places.csv")["piece"].tolist() == [0, 0, 1]


def test_a_stored_tree_opens_and_a_tangled_one_does_not(capsys):
    """Its root is (0, 0), and it forks at (2, 0) to (5, 4) and to (2, -1)."""
    Path("new.csv").write_text("y,x\n0.5,1\n9,9\n-0.5,1.9\n")
    model = STORED / "format-2-tree.json"
    assert main(["apply", str(model), "new.csv", "-o", "places.csv"]) == 0
    assert pd.read_csv("places.csv").to_dict("list") == {"position": [1, 7, 2.5], "branch": [0, 1, 2]}
    for edge in "[3, 3]", "[1, 4]", "[0.5, 3]":
        Path("model.json").write_text(resealed(model.read_text().replace("[1, 3]", edge)))
        assert "damaged: edges must" in refusal(capsys, "apply model.json new.csv")


def test_a_trees_root_row_counts_the_rows_that_were_skipped(capsys):
    Path("rows.csv").write_text("x,y\n1.5,\n0.5,0\n4.5,3\n4.5,-3\n")
    run("tree rows.csv --skip-incomplete -L 9 --leaves 3 --root-row 3 -o places.npy --require-proof")
    assert re.search(r"0 +root +1 .*\n +1 +0 +1 .*\n +2 +0 +1 ", capsys.readouterr().out)
    assert np.nanargmin(np.load("places.npy")[:, 0]) == 2
    assert "was skipped" in refusal(capsys, "tree rows.csv --skip-incomplete --root-row 1")
    assert "from 1 to 4" in refusal(capsys, "tree rows.csv --skip-incomplete --root-row 5")
    run("bounds --length 2 --leaves 5 --eps 0.2")
    assert "Trees(length=2.0, leaves=5)" in capsys.readouterr().out
    assert "needs --length" in refusal(capsys, "bounds --points 2 --leaves 5 --eps 0.2")


def test_columns_are_never_matched_by_a_guess(capsys):
    Path("named.csv").write_text("x,y\n0.5,1\n9.5,2\n")
    Path("other.csv").write_text("b,x\n1,9\n2,1\n")
    Path("numbered.csv").write_text(",0,1,2\n0,1,2,3\n1,5,3,1\n")
    np.save("bare.npy", [[9.0, 1], [1, 2]])
    np.save("wide.npy", np.eye(3))
    run("kmeans named.csv -k 2 --save-model named.json")
    run("kmeans bare.npy -k 2 --save-model bare.json")
    assert "lacks the model's columns y" in refusal(capsys, "apply named.json other.csv")
    assert "has 2 columns, but --columns names 1" in refusal(capsys, "apply named.json other.csv -c x")
    for pair in ("named.json bare.npy", "bare.json named.csv", "bare.json numbered.csv", "bare.json wide.npy"):
        assert "give --columns" in refusal(capsys, f"apply {pair}")
    for pair, labels in [("named.json other.csv -c x,b", "1 0"), ("bare.json bare.npy", "0 1")]:
        run(f"apply {pair} -o -")
        assert capsys.readouterr().out.split() == ["label", *labels.split()]
    Path("twice.csv").write_text("x,x\n0.5,1\n9.5,2\n")
    assert "several are named x" in refusal(capsys, "kmeans twice.csv -k 2 --save-model twice.json")
    assert "is an input" in refusal(capsys, "apply named.json named.csv -o named.json")
    assert "are both" in refusal(capsys, "kmeans named.csv -k 2 -o a --save-model a")


def resealed(text):
    record = json.loads(text)
    del record["sha256"]
    digest = hashlib.sha256(json.dumps(record, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    return json.dumps({**record, "sha256": digest})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[1]", "not an exactfit"),
        (lambda text: text.replace("0.", "1.", 3), "checksum"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 3'), "format 3, .*upgrade"),
        (lambda text: resealed(text.replace('"axes"', '"other"')), "damaged: it lacks 'axes'"),
        (lambda text: resealed(text.replace('"knots": [', '"knots": [1')), "damaged: coefficients has shape"),
    ],
)
def test_a_damaged_model_gets_a_clear_error(capsys, damage, message):
    Path("new.csv").write_text("x,y\n1,2\n")
    Path("model.json").write_text(damage((STORED / "format-1-circle.json").read_text()))
    assert re.search(message, refusal(capsys, "apply model.json new.csv"))


def test_a_failed_save_keeps_the_old_model_and_prints_the_result(capsys, monkeypatch):
    def fail(path, text, encoding, newline):
        path.write_bytes(b"{")
        raise OSError("disk full")

    Path("old.csv").write_text("x,y\n0.5,1\n9.5,2\n")
    Path("model.json").write_text("old")
    monkeypatch.setattr(Path, "write_text", fail)
    assert main(["kmeans", "old.csv", "-k", "2", "--save-model", "model.json"]) == 2
    assert (Path("model.json").read_text(), "optimal" in capsys.readouterr().out) == ("old", True)
