import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import exactfit as ef
from exactfit.cli import commands, main
from exactfit.cli.output import write_table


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


def test_path_gives_the_loss_for_each_k(table, capsys):
    code, result = run(capsys, "path points.csv -c 1-2 -k 4,1-2 --plot path.svg --require-proof --work-limit 1")
    assert (code, result["ks"], result["status"]) == (0, [1, 2, 4], ["optimal"] * 3)
    assert result["loss"] == pytest.approx([21.25, 1, 0])
    assert table.with_name("path.svg").exists()
    assert main(["path", "points.csv", "-k", "2-3"]) == 0
    assert "lower bound" in capsys.readouterr().out
    assert main(["path", "points.csv", "-k", "2-1000000000000"]) == 2
    assert "only 4 rows" in capsys.readouterr().err


def test_limits_on_sizes_reach_every_command(table, capsys):
    # The weights are 1, 3, 1 and 1, so the heavy row must be alone.
    options = "points.csv -c 1-2 -w w"
    code, result = run(capsys, f"kmeans {options} -k 2 --max-size 3 -o labels.csv --proof p.npz --require-proof")
    assert (code, result["sizes"], result["min_size"], result["max_size"]) == (0, [3, 3], None, 3)
    assert table.with_name("labels.csv").read_text() == "label\n0\n1\n0\n0\n"
    code, checked = run(capsys, "verify points.csv p.npz -c 1-2 -w w --tol 1e-6")
    assert (code, checked["max_size"], checked["loss"]) == (0, 3, pytest.approx(result["loss"]))
    assert run(capsys, f"certify {options} --labels labels.csv --min-size 3")[1]["status"] == "optimal"
    assert run(capsys, f"certify {options} --labels labels.csv")[1]["status"] == "suboptimal"
    assert run(capsys, f"path {options} -k 2-3 --max-size 3")[1]["loss"][0] == pytest.approx(result["loss"])
    assert main(f"kmeans {options} -k 2 --max-size 3".split()) == 0
    assert "weight" in capsys.readouterr().out
    assert main(f"certify {options} --labels group --max-size 3".split()) == 2
    assert "breaks max_size=3" in capsys.readouterr().err
    assert main(f"kmeans {options} -k 2 --min-size 4".split()) == 2
    assert "need at least 8" in capsys.readouterr().err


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


@pytest.mark.parametrize(
    ("k", "n", "code", "verdict"), [(2, 3000, 0, "near"), (1, 3000, 3, "far"), (2, 6, 4, "undecided")]
)
def test_the_exit_code_is_the_verdict(table, capsys, rng, k, n, code, verdict):
    np.save("two.npy", rng.choice([-0.9, 0.9], (n, 1)))
    got, result = run(capsys, f"test two.npy -k {k} --max-loss 0.2 --radius 1 --plot test.png")
    assert (got, result["verdict"]) == (code, verdict)


def test_bounds_go_both_ways(capsys):
    assert run(capsys, "bounds -k 3 --eps 0.1")[1]["n_samples"] == 61_460
    assert run(capsys, "bounds -k 3 -n 61460")[1]["eps"] == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("points.csv -k 2 -o points.csv", "is an input"),
        ("points.csv -k 2 -o link.csv", "is an input"),
        ("points.csv -k 2 -o .", "not an ordinary file"),
        ("points.csv -k 2 -o no/such.csv", "folder is missing"),
        ("points.csv -k 2 --plot fit.txt", "ends in .png"),
        ("points.csv -k 0", "k must be at least 1"),
        ("absent.csv -k 2", "absent.csv"),
    ],
)
def test_bad_arguments_lose_nothing(table, capsys, symlink, arguments, message):
    before = table.read_text()
    if "link.csv" in arguments:
        symlink(table, "link.csv")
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


def test_a_failed_write_loses_nothing(table, capsys, monkeypatch):
    read_input = commands.read_input
    monkeypatch.setattr(commands, "read_input", lambda options: (read_input(options), os.rmdir("gone"))[0])
    monkeypatch.setattr(tempfile, "tempdir", str(table.with_name("spare")))
    os.mkdir("gone")
    os.mkdir("spare")
    command = "kmeans points.csv -k 2 -w w --save-model gone/m.json -o labels.csv --json"
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    (copy,) = table.with_name("spare").glob("*/m.json")
    assert f"saved as {copy}" in printed.err
    assert json.loads(copy.read_text())["shape"]["centers"] == json.loads(printed.out)["centers"] == [[0, 1.5], [9, 1]]
    assert table.with_name("labels.csv").read_text() == "label\n0\n0\n1\n1\n"


@pytest.mark.parametrize("option", ["--output", "--save-model", "--proof", "--plot"])
def test_no_option_writes_over_what_a_folder_links_to(table, capsys, symlink, option):
    pd.DataFrame({"x": [1.5, 2, 9]}).to_parquet("part")
    os.mkdir("parts")
    symlink("../part", "parts/0.parquet")
    assert main(["kmeans", "parts", "-k", "2", option, "part"]) == 2
    assert "is an input" in capsys.readouterr().err


def test_a_missing_extra_gets_its_install_command(table, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.backend_bases", None)
    assert main(["kmeans", "points.csv", "-k", "2", "--plot", "fit.png"]) == 2
    assert 'pip install ".[plot]"' in capsys.readouterr().err


def press_ctrl_c(child):
    """Windows sends it to every process on a console, so a process that joins the child's console presses it."""
    if sys.platform != "win32":
        child.send_signal(signal.SIGINT)
        return
    script = (
        "import ctypes; system = ctypes.windll.kernel32; system.FreeConsole();"
        f"assert system.AttachConsole({child.pid}); system.SetConsoleCtrlHandler(None, True);"
        "assert system.GenerateConsoleCtrlEvent(0, 0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_ctrl_c_prints_the_best_result_so_far(table, rng):
    np.save("noise.npy", rng.standard_normal((3000, 20)))
    command = [sys.executable, "-m", "exactfit", "kmeans", "noise.npy", "-k", "9", "-t", "600", "--json", "--progress"]
    own_console = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, creationflags=own_console) as child:
        child.stderr.read(1)  # the bar appears once the search is under way
        press_ctrl_c(child)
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


def test_dimension_leads_with_the_estimate_and_can_stop_there(table, capsys):
    np.save("ball.npy", ef.datasets.sphere(600, 3, ambient_dim=8))
    assert main(["dimension", "ball.npy", "--work-limit", "0.5"]) == 0
    assert "\n\nThe dimension is about 3." in capsys.readouterr().out
    code, result = run(capsys, "dimension ball.npy --estimate-only -o local.csv --plot scales.svg")
    assert (code, result["estimate"], result["estimation"]["n_used"], "lower" in result) == (0, 3, 600, False)
    local = pd.read_csv("local.csv")["dimension"]
    assert (len(local), round(local.median())) == (600, 3)
    assert os.path.getsize("scales.svg")
    for options in ["-o", "local.csv"], ["--estimate-only", "--reach", "1"]:
        assert main(["dimension", "ball.npy", *options]) == 2
        assert "--estimate-only" in capsys.readouterr().err


def test_dependent_rows_are_noticed_grouped_or_declared_independent(table, capsys):
    turn = np.linspace(0, 2 * np.pi, 600)
    frame = pd.DataFrame({"subject": np.arange(600) % 50, "x": np.cos(turn), "y": np.sin(turn)})
    frame.to_csv("path.csv", index=False)
    question = "test path.csv -k 1 --max-loss 3 --radius 1"
    code, result = run(capsys, f"{question} -x subject")
    assert (code, result["unit"], result["upper"]) == (4, "stretches", None)
    code, result = run(capsys, f"{question} -x subject --independent")
    assert (code, result["unit"], result["n_held_out"]) == (0, "rows", 400)
    code, result = run(capsys, f"{question} --groups subject")
    assert (code, result["unit"], result["n_held_out"], result["columns"]) == (0, "groups", 34, ["x", "y"])

    assert main(["dimension", "path.csv", "-x", "subject"]) == 2
    assert "--independent" in capsys.readouterr().err
    assert run(capsys, "dimension path.csv --groups subject --work-limit 0.1")[1]["n_held_out"] == 25
    assert main(["dimension", "path.csv", "--groups", "nobody"]) == 2
    assert "no column 'nobody'" in capsys.readouterr().err


def test_json_records_the_version_and_settings(table, capsys):
    result = run(capsys, "kmeans points.csv -k 2 -x w --seed 7 --ignore-lines 20-30 --tol 0.01")[1]
    assert (result["version"], result["command"], result["columns"]) == (ef.__version__, "kmeans", ["$x_$", "y"])
    expected = {"file": "points.csv", "k": 2, "exclude": ["w"], "seed": 7, "ignore_lines": [[20, 30]], "tol": 0.01}
    assert expected.items() <= result["settings"].items()
    assert run(capsys, "bounds -k 3 --eps 0.1")[1]["settings"]["points"] == 3


def test_a_work_limit_reaches_the_search(table, capsys):
    assert main(["test", "points.csv", "-k", "1", "--max-loss", "1", "--work-limit", "-1"]) == 2
    assert "work_limit must be at least 0" in capsys.readouterr().err


def test_standardizing_undoes_the_units(table, capsys):
    table.write_text("x,y,same,w\n0,1000,0.1,1\n0,3000,0.1,3\n1,1000,0.1,1\n1,3500,0.1,1\n0,2000,0.1,1\n1,2000,0.1,1\n")
    assert run(capsys, "kmeans points.csv -k 2 -w w")[1]["centers"][0][1] == pytest.approx(1500)
    result = run(capsys, "kmeans points.csv -k 2 -w w --standardize --plot fit.svg")[1]
    repeated = np.repeat(np.loadtxt(table, delimiter=",", skiprows=1)[:, :2], [1, 3, 1, 1, 1, 1], axis=0)
    np.testing.assert_allclose(result["standardization"]["scale"], [*repeated.std(axis=0), 1])
    np.testing.assert_allclose(result["centers"], [[0, 2400, 0.1], [1, 6500 / 3, 0.1]], atol=1e-9)
    assert result["inertia"] == pytest.approx((3.2e6 + 9.5e6 / 3) / repeated[:, 1].var())
    curve = run(capsys, "curve points.csv -c x,y --standardise -L 1 --start=0,1000 --no-prove")[1]
    np.testing.assert_allclose(curve["vertices"][0], [0, 1000], atol=1e-9)


@pytest.mark.parametrize(
    "noise",
    [
        [0.3, 0.1 + 0.2] * 2,
        [1, 0.999999999999999, 1.00000000000001, 1],
        [3e20, (0.1 + 0.2) * 1e21] * 2,
        [0, 0.1 + 0.2 - 0.3, 0, 0.1 + 0.7 - 0.8],
        np.float32([1, 0.99999994, 1, 1.0000001]),
    ],
)
def test_rounding_noise_is_not_standardised(table, capsys, noise):
    x = [1.5, 2.5, 8.5, 9.5]
    pd.DataFrame({"x": x, "total": noise}).to_parquet("t.parquet")
    result = run(capsys, "kmeans t.parquet -k 2 --standardize --save-model m.json")[1]
    assert result["inertia"] == pytest.approx(1 / np.var(x))
    assert "Columns that are constant, to rounding: total." in result["notes"]
    assert run(capsys, "apply m.json t.parquet")[1]["loss"] == pytest.approx(result["loss"])


@pytest.mark.parametrize(("offset", "unit"), [(1.7e12, 1), (0, 1.6e-19), (45, 1e-9), (0, 1 / 1024)])
def test_small_differences_are_standardised(table, capsys, offset, unit):
    np.save("t.npy", offset + unit * np.array([0.0, 1, 7, 8]))
    assert run(capsys, "kmeans t.npy -k 2 --standardize")[1]["inertia"] == pytest.approx(1 / 12.5, rel=1e-4)


@pytest.mark.parametrize("blank", ["", "  ", '""'])
def test_a_blank_cell_in_one_column_keeps_its_place(table, capsys, blank):
    table.write_text(f"x\n{blank}\n1.5\n{blank}\nnote\n1.7\n9.5\n9.7\n\n\n")
    options = "points.csv -k 2 --ignore-lines 5 --skip-incomplete"
    assert run(capsys, f"kmeans {options} -o labels.csv")[1]["skipped_rows"] == [1, 3]
    assert table.with_name("labels.csv").read_text() == "label\nNaN\n0\nNaN\n0\n1\n1\n"


@pytest.mark.parametrize("command", ["kmeans -k 9", "path -k 8-9"])
def test_a_limit_changes_the_exit_code_only_if_a_proof_is_required(table, capsys, rng, command):
    np.save("noise.npy", rng.standard_normal((500, 20)))
    for option, code in [("--no-prove", 0), ("", 0), ("--require-proof", 4)]:
        assert run(capsys, f"{command} noise.npy --work-limit 0.01 {option}")[0] == code


def test_outputs_line_up_around_skipped_rows(table, capsys):
    table.write_text("x,y,w\nNA,5,1\n0,0,1\n,,\n0,2,1\n9,0,\n9,0,1\n9,2,1\n3,,1\n,,\n")
    assert main(["kmeans", "points.csv", "-k", "2"]) == 2
    assert "--skip-incomplete" in capsys.readouterr().err
    options = "points.csv -k 2 -w w --skip-incomplete"
    result = run(capsys, f"kmeans {options} -o labels.csv")[1]
    assert (result["n_rows"], result["skipped_rows"], result["inertia"]) == (4, [1, 3, 5, 8], pytest.approx(4))
    assert table.with_name("labels.csv").read_text() == "label\nNaN\n0\nNaN\n0\nNaN\n1\n1\nNaN\n"
    assert run(capsys, f"certify {options} --labels labels.csv -o labels.npy")[1]["status"] == "optimal"
    assert np.load("labels.npy").tolist() == [-1, 0, -1, 0, -1, 1, 1, -1]
    assert run(capsys, f"certify {options} --labels labels.npy")[1]["loss"] == pytest.approx(1)
    run(capsys, "curve points.csv -L 1 -w w --skip-incomplete --no-prove -o position.npy")
    assert np.flatnonzero(np.isnan(np.load("position.npy"))).tolist() == [0, 2, 4, 7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,\n2,oops\n3,4\n5,6\n", "line 3, column y: 'oops'"),
        ("x,y\n1,\n,\n2,inf\n", "line 4, column y: the value is infinite"),
        ("x,y\n1,\n,2\n", "no complete row"),
    ],
)
def test_only_missing_values_are_skipped(table, capsys, content, message):
    table.write_text(content)
    assert main(["kmeans", "points.csv", "-k", "1", "--skip-incomplete"]) == 2
    assert message in capsys.readouterr().err


def test_labels_that_are_all_different_certify_nothing(table, capsys):
    table.with_name("labels.txt").write_text("a 0\nb 1\nc 0\nd 1\n")
    assert main(["certify", "points.csv", "--labels", "labels.txt"]) == 2
    assert "every row its own cluster" in capsys.readouterr().err
    assert run(capsys, "certify points.csv --labels labels.txt -k 4")[1]["loss"] == 0


def test_standard_input_and_output(table, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table.read_bytes())))
    assert main(["kmeans", "-", "-k", "2", "-x", "w", "-o", "-"]) == 0
    printed = capsys.readouterr()
    assert (printed.out, os.listdir()) == ("label\n0\n0\n1\n1\n", ["points.csv"])
    assert "optimal" in printed.err


def test_a_file_on_standard_input_is_not_overwritten(table):
    with table.open() as file:
        done = subprocess.run(
            [sys.executable, "-m", "exactfit", "kmeans", "-", "-k", "2", "-o", table],
            stdin=file,
            capture_output=True,
            text=True,
            timeout=60,
        )
    assert (done.returncode, "is an input" in done.stderr) == (2, True)


def test_files_are_written_though_standard_output_closes(table):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "exactfit", "kmeans", table, "-k", "2", "-x", "w", "-o", "labels.csv"],
        stdout=writer,
        stderr=subprocess.PIPE,
        timeout=60,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert table.with_name("labels.csv").read_text() == "label\n0\n0\n1\n1\n"


def test_names_outside_the_code_page_are_escaped_in_a_report_and_kept_in_a_table(table):
    table.write_text("größe,高度\n0,0\n1,1.5\n2,2\n", "utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "exactfit", "kmeans", table, "-k", "2"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        timeout=60,
    )
    assert (done.returncode, r"größe, \u9ad8\u5ea6" in done.stdout.decode("cp1252")) == (0, True)

    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")) as stream:
        write_table(Path("-"), ["高度"], np.ones(1))
    assert stream.buffer.getvalue() == "高度\n1.0\n".encode()


def test_breaks_cuts_one_column(table, capsys):
    table.write_text("town,income,people\na,9,1\nb,0,3\nc,2,1\nd,11,1\ne,30.25,1\n")
    code, result = run(capsys, "breaks points.csv -k 3 -w people -o classes.csv")
    assert (code, result["status"], result["breaks"]) == (0, "optimal", [0, 2, 11, 30.25])
    assert (result["centers"], result["sizes"]) == ([0.5, 10, 30.25], [2, 2, 1])
    assert table.with_name("classes.csv").read_text() == "label\n1\n0\n0\n1\n2\n"
    assert main(["breaks", "points.csv", "-k", "3", "-c", "income"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["2", "1", "30.25", "30.25"]
    assert main(["breaks", "points.csv", "-k", "3"]) == 2
    assert "choose one with --columns" in capsys.readouterr().err
