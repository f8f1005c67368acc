import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from exactfit.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "points.csv"
    path.write_text("$x_$,y,w,group\n0,0,1,a\n0,2,3,b\n9,0,1,a\n9,2,1,b\n")
    return path


def run(capsys, command):
    code = main([*command.split(), "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_kmeans_writes_labels_and_a_figure(table, capsys):
    code, result = run(capsys, "kmeans points.csv -k 2 -w w -o labels.csv --plot fit.svg --require-proof")
    assert (code, result["status"], result["columns"]) == (0, "optimal", ["$x_$", "y"])
    assert result["inertia"] == pytest.approx(5)
    assert table.with_name("labels.csv").read_text() == "label\n0\n0\n1\n1\n"
    assert "$x_$" in table.with_name("fit.svg").read_text()
    assert sorted(os.listdir()) == ["fit.svg", "labels.csv", "points.csv"]
    assert run(capsys, "certify points.csv -c 1-2 --labels labels.csv")[1]["status"] == "optimal"


def test_readable_output_says_what_was_used(table, capsys):
    assert main(["kmeans", "points.csv", "-k", "2", "-c", "1,y"]) == 0
    printed = capsys.readouterr().out
    for text in ("Read 4 rows", "Columns used: $x_$, y", "not used: w, group", "optimal"):
        assert text in printed


def test_certify_refutes_a_column_of_labels(table, capsys):
    code, result = run(capsys, "certify points.csv -c 1,2 --labels group --require-proof --plot c.png")
    assert (code, result["status"], result["loss"], result["best_loss"]) == (3, "suboptimal", 20.25, 1)


def test_curve_writes_positions(table, capsys):
    np.save("line.npy", [[1.0, 0], [2, 0], [3, 0]])
    code, result = run(capsys, "curve line.npy -L 2 --start=0,0 -o position.npy --plot curve.png")
    assert (code, result["loss"]) == (0, pytest.approx(1 / 3, rel=1e-5))
    np.testing.assert_allclose(np.load("position.npy"), [1, 2, 2], atol=1e-4)


@pytest.mark.parametrize(("k", "n", "code", "verdict"), [(2, 3000, 0, "near"), (1, 3000, 3, "far"),
                                                         (2, 6, 4, "undecided")])
def test_the_exit_code_is_the_verdict(table, capsys, rng, k, n, code, verdict):
    np.save("two.npy", rng.choice([-0.9, 0.9], (n, 1)))
    got, result = run(capsys, f"test two.npy -k {k} --max-loss 0.2 --radius 1 --plot test.png")
    assert (got, result["verdict"]) == (code, verdict)


def test_bounds_go_both_ways(capsys):
    assert run(capsys, "bounds -k 3 --eps 0.1")[1]["n_samples"] == 61_460
    assert run(capsys, "bounds -k 3 -n 61460")[1]["eps"] == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize(("arguments", "message"), [
    ("points.csv -k 2 -o points.csv", "is an input"), ("points.csv -k 2 -o link.csv", "is an input"),
    ("points.csv -k 2 -o .", "not an ordinary file"), ("points.csv -k 2 -o no/such.csv", "folder is missing"),
    ("points.csv -k 2 --plot fit.txt", "ends in .png"), ("points.csv -k 0", "k must be at least 1"),
    ("absent.csv -k 2", "absent.csv")])
def test_bad_arguments_lose_nothing(table, capsys, arguments, message):
    before = table.read_text()
    os.symlink(table, "link.csv")
    assert main(["kmeans", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert table.read_text() == before


def test_a_failed_write_keeps_the_old_file(table, monkeypatch):
    def fail(file, values):
        file.write(b"half")
        raise OSError("disk full")

    table.with_name("labels.npy").write_text("old")
    monkeypatch.setattr(np, "save", fail)
    assert main(["kmeans", "points.csv", "-k", "2", "-o", "labels.npy"]) == 2
    assert table.with_name("labels.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["labels.npy", "points.csv"]


def test_a_missing_extra_gets_its_install_command(table, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.backend_bases", None)
    assert main(["kmeans", "points.csv", "-k", "2", "--plot", "fit.png"]) == 2
    assert 'pip install ".[plot]"' in capsys.readouterr().err


def test_ctrl_c_prints_the_best_result_so_far(table, rng):
    np.save("noise.npy", rng.standard_normal((3000, 20)))
    command = [sys.executable, "-m", "exactfit", "kmeans", "noise.npy", "-k", "9", "-t", "600", "--json", "--progress"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stderr.read(1)  # the bar appears once the search is under way
        child.send_signal(signal.SIGINT)
        result = json.loads(child.communicate(timeout=60)[0])
    assert (child.returncode, result["status"]) == (130, "interrupted")
    assert 0 <= result["lower_bound"] <= result["loss"] < 20


def test_the_demo_proves_every_sample(capsys):
    code, result = run(capsys, "demo --samples 3")
    assert code == 0
    assert {(trial["solved"], trial["proven"]) for trial in result["trials"]} == {(3, 3)}


def test_manifold_and_dimension(table, capsys):
    turn = np.random.default_rng(0).uniform(0, 2 * np.pi, 2500)
    np.savetxt("ring.csv", np.c_[np.cos(turn), np.sin(turn)], delimiter=",", header="=x,y", comments="")
    code, result = run(capsys, "manifold ring.csv -d 1 -o angles.npy --plot ring.png")
    assert (code, result["topology"], np.load("angles.npy").shape) == (0, "circle", (2500, 1))
    assert main(["manifold", "ring.csv", "-d", "1", "--topology", "Circle", "--project", "-o", "clean.csv"]) == 0
    assert "circle" in capsys.readouterr().out
    assert table.with_name("clean.csv").read_text().startswith("'=x,y\n")
    np.testing.assert_allclose(np.loadtxt("clean.csv", delimiter=",", skiprows=1)[:, 0], np.cos(turn), atol=1e-3)
    code, result = run(capsys, "dimension ring.csv --plot band.svg")
    assert (code, result["lower"], result["upper"]) == (0, 1, 1)
    assert run(capsys, "test ring.csv --manifolds 1 inf 0.5 --max-loss 0.1")[1]["verdict"] == "near"
