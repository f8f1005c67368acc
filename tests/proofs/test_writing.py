"""`proof=` and `--proof`: the file proves what the result says."""

import json
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from labelings import losses_of
from scipy import sparse

import exactfit as ef
from exactfit.cli import main
from exactfit.clustering import _proving
from exactfit.clustering._engines import ENGINES
from exactfit.clustering.bounds import semidefinite
from exactfit.clustering.bounds.prices import Prices
from exactfit.proofs import checker


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cloud(n, m, clusters=1, apart=0.0):
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, m)) + apart * rng.standard_normal((clusters, m))[np.arange(n) % clusters]


def round_trip(X, k, weights=None, **options):
    fit = ef.kmeans(X, k, sample_weight=weights, proof="proof.npz", n_jobs=1, **options)
    checked = ef.verify(X, "proof.npz", sample_weight=weights)
    assert (checked.k, checked.same_data) == (k, True)
    # The file holds the labels. If the search was cut short, their means lose less than its centres.
    rows = X.toarray() if sparse.issparse(X) else X
    about_means = losses_of([rows], [fit.labels], weights)[0] if fit.status != "optimal" else fit.loss
    assert checked.loss == pytest.approx(about_means, rel=1e-9, abs=0)
    assert checked.loss <= fit.loss * (1 + 1e-9)
    assert checked.lower_bound == pytest.approx(fit.lower_bound, rel=1e-9, abs=0)
    assert os.listdir() == ["proof.npz"]
    return fit, checked


@pytest.mark.parametrize(
    ("X", "k", "tol", "rule"),
    [
        (cloud(300, 2), 6, 1e-4, "boxes"),
        (cloud(100, 5, 4, 1).astype(np.float32), 8, 1e-2, "boxes"),
        (np.round(cloud(500, 2)), 5, 1e-6, None),
        (cloud(80, 40), 20, 2e-2, "pairs"),
        (cloud(150, 30, 3, 0.5), 3, 1e-2, "semidefinite"),
        (cloud(70, 200, 2, 0.3), 2, 1e-2, None),
        (cloud(3000, 30, 4, 3), 4, 1e-6, "separation"),
        (np.round(cloud(12_000, 1), 2), 9, 1e-6, "line"),
        (cloud(14, 6), 3, 1e-6, "enumeration"),
        (cloud(100, 3), 1, 1e-6, "spectral"),
        (cloud(5, 3), 7, 1e-6, "none"),
        (sparse.csr_array(np.maximum(cloud(50, 3), 0)), 4, 1e-4, None),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_file_proves_the_result(X, k, tol, rule, weighted):
    weights = np.random.default_rng(1).choice([0, 1e-80, 1, 1, 1, 1, 2.5], X.shape[0]) if weighted else None
    with ENGINES.without(*["branch and cut"] * (rule in ("boxes", "pairs"))):
        fit, checked = round_trip(X, k, weights, tol=tol)
    assert (fit.status, checked.gap <= tol) == ("optimal", True)
    assert weighted or rule in (None, checked.method)
    assert checked.lower_bound <= ef.kmeans(X, k, sample_weight=weights, prove=False, rng=1).loss


def test_blocks(monkeypatch):
    monkeypatch.setattr(semidefinite, "MAX_ROWS", 150)
    assert round_trip(cloud(500, 30, 3, 0.5), 3, tol=0.04)[1].gap <= 0.04
    assert len(np.load("proof.npz")["sizes"]) > 1


@pytest.mark.parametrize("limit", [{"time_limit": 0}, {"time_limit": 0.1}, {"work_limit": 0.1}])
def test_a_run_that_is_cut_short(limit):
    fit, _ = round_trip(cloud(1000, 4), 12, **limit)
    assert fit.status != "optimal"


def test_ctrl_c_leaves_a_proof(monkeypatch):
    prove = _proving._CheckableSearch.prove

    def interrupting(search, bound):
        prove(search, bound)
        if search.lower_bound and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    X, sent = cloud(300, 2), []
    monkeypatch.setattr(_proving._CheckableSearch, "prove", interrupting)
    with pytest.raises(KeyboardInterrupt) as interrupt:
        ef.kmeans(X, 6, proof="proof.npz", n_jobs=1)
    assert ef.verify(X, "proof.npz").lower_bound == pytest.approx(interrupt.value.result.lower_bound)
    assert interrupt.value.result.lower_bound > 0


def test_certify_keeps_the_given_clustering():
    X = cloud(100, 2)
    certificate = ef.certify(X, np.where(X[:, 0] > 1, "a", "b"), k=3, proof=Path("proof"), tol=1e-4)
    checked = ef.verify(X, "proof")
    assert (checked.k, certificate.status) == (3, "suboptimal")
    assert checked.loss == pytest.approx(
        sum(X[side].var(axis=0).sum() * side.mean() for side in (X[:, 0] > 1, X[:, 0] <= 1))
    )
    assert (1 - 1e-4) * certificate.best_loss <= checked.lower_bound <= certificate.best_loss
    assert json.loads(np.load("proof")["settings"].tobytes())["call"] == "certify"


def test_equal_calls_write_equal_files_on_any_threads():
    for jobs in (1, 2):
        ef.kmeans(cloud(200, 2), 4, proof=f"{jobs}.npz", n_jobs=jobs)
    assert Path("1.npz").read_bytes() == Path("2.npz").read_bytes()


def test_what_cannot_be_proved_is_refused_before_solving(monkeypatch):
    monkeypatch.setattr(_proving.ProvingProblem, "solve", None)
    X = cloud(20, 2)
    for options, complaint in [
        ({"kernel": np.inner}, "a kernel"),
        ({"prove": False}, "prove=False"),
        ({"proof": True}, "path of a file"),
        ({"proof": "no/proof.npz"}, "folder is missing"),
        ({"proof": "."}, "not an ordinary file"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            ef.kmeans(X, 2, **{"proof": "proof.npz"} | options)
    with pytest.raises(ValueError, match="delta"):
        ef.certify(X, X[:, 0] > 0, delta=0.01, proof="proof.npz")
    with pytest.raises(ValueError, match="dense rows"):
        ef.kmeans(sparse.eye_array(10_000, format="csr"), 2, proof="proof.npz")


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    ef.kmeans(cloud(20, 2), 3, proof="proof.npz")
    old = Path("proof.npz").read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", None)
    with pytest.raises(TypeError):
        ef.kmeans(cloud(20, 2), 2, proof="proof.npz")
    assert (os.listdir(), Path("proof.npz").read_bytes()) == (["proof.npz"], old)


@pytest.fixture
def vanishing(tmp_path, monkeypatch):
    """The folder `gone` is removed during the search, and the temporary folder is `spare`."""
    fit = _proving.ProvingProblem._fit
    monkeypatch.setattr(_proving.ProvingProblem, "_fit", lambda *arguments: (os.rmdir("gone"), fit(*arguments)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "spare"))
    os.mkdir("gone")
    os.mkdir("spare")


def test_a_proof_that_cannot_be_written_is_saved_elsewhere(vanishing):
    with pytest.raises(FileNotFoundError, match=r"cannot write gone.proof\.npz") as failure:
        ef.kmeans(X := cloud(20, 2), 2, proof="gone/proof.npz")
    (copy,) = Path("spare").resolve().glob("*/proof.npz")
    assert f"saved as {copy}" in str(failure.value)
    assert ef.verify(X, copy).gap <= 1e-6
    assert failure.value.result.loss == pytest.approx(ef.kmeans(X, 2).loss)


def test_a_fit_outlives_a_proof_that_can_be_written_nowhere(vanishing):
    os.rmdir("spare")
    with pytest.raises(FileNotFoundError, match="nor could it be saved") as failure:
        ef.certify([[0, 0], [0, 2], [9, 0], [9, 2]], [0, 1, 0, 1], proof="gone/proof.npz")
    assert failure.value.result.best_loss == 1


def test_the_command_delivers_a_fit_whose_proof_cannot_be_written(vanishing, capsys):
    np.save("X.npy", [[0.0, 0], [0, 2], [9, 0], [9, 2]])
    assert main(["kmeans", "X.npy", "-k", "2", "--proof", "gone/proof.npz", "-o", "labels.npy", "--json"]) == 2
    printed = capsys.readouterr()
    assert (json.loads(printed.out)["loss"], f"cannot write {Path('gone/proof.npz')}" in printed.err) == (1, True)
    assert np.load("labels.npy").tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("name", ["X.npy", "link", "X.npz"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_proof_never_replaces_data(dtype, name, symlink):
    np.save("X.npy", X := cloud(20, 2).astype(dtype))
    np.savez("X.npz", X=X)
    if name == "link":
        symlink("X.npy", name)
    with pytest.raises(ValueError, match="is not a proof"):
        ef.kmeans(np.load("X.npy", mmap_mode="r"), 2, proof=name)
    np.testing.assert_array_equal([np.load("X.npy"), np.load("X.npz")["X"]], [X, X])
    Path("empty").touch()
    for k in (2, 3):
        ef.kmeans(X, k, proof="empty")
        assert ef.verify(X, "empty").k == k


def test_pricing_that_was_left_unfinished(monkeypatch):
    step = Prices.step
    monkeypatch.setattr(Prices, "step", lambda self, run, work: work + step(self, run, 0.03))
    round_trip(cloud(200, 6, 5, 2), 8, work_limit=0.2)


def test_the_commands(capsys):
    def run(command):
        code, printed = main([*command.split(), "--json"]), capsys.readouterr()
        return code, json.loads(printed.out) if printed.out else printed.err

    Path("points.csv").write_text("x,y,w,group\n0,0,1,a\n0,2,3,b\n9,0,1,a\n9,2,1,b\n")
    assert run("kmeans points.csv -k 2 -w w --proof best.npz")[0] == 0
    code, result = run("verify points.csv best.npz -w w --tol 1e-6")
    assert (code, result["k"], result["same_data"]) == (0, 2, True)
    assert result["inertia_bound"] == pytest.approx(5)
    for other in ("-c x,y", "-c y,x -w w --tol 0.9", "-w w --standardize"):
        code, result = run(f"verify points.csv best.npz {other}")
        assert (code, result["same_data"]) == (3, False)
    assert run("certify points.csv -c x,y --labels group --proof given.npz --work-limit 1")[0] == 0
    assert run("verify points.csv given.npz -c x,y --tol 0.5")[0] == 4
    for command, complaint in [
        ("verify points.csv best.npz", "2 columns, not 4 and 3"),
        ("verify points.csv points.csv", "not a proof file"),
        ("kmeans points.csv -k 2 --proof points.csv", "is an input"),
        ("verify points.csv best.npz -w w --save-data best.npz", "is an input"),
        ("verify points.csv best.npz -w w --save-data rows.csv", "ends in .npz"),
        ("kmeans points.csv -k 2 --proof -", "needs the name of a file"),
        ("kmeans points.csv -k 2 --proof p --no-prove", "no bound to check"),
    ]:
        code, message = run(command)
        assert (code, complaint in message) == (2, True), message


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1.5,-2\n12.25,0.5\n3,4\n",
        '\ufeffname,x,y\r\n"a, b",1.5,-2\r\nc,12.25,0.5\r\nd,3,4\r\n\r\n',
        "Survey\n\nx;y\n1,5;-2\n12,25;0,5\n3;4\n",
        "\tx\ty\n0\t1.5\t-2\n1\t12.25\t0.5\n2\t3\t4\n",
        "rownames,x,y\n1,1.5,-2\n2,12.25,0.5\n3,3,4\n",
        '"x" "y"\n"1" 1.5 -2\n"2" 12.25 0.5\n"3" 3 4\n',
        "   1.50  -2.0\n  12.25   0.5 \n   3.00   4.0\n",
        "x\n1.5\n12.25\n3\n",
        np.array([1.5, 12.25, 3], np.float32),
    ],
)
def test_the_lone_checker_reads_plain_files(content, capsys):
    name = "data.txt" if isinstance(content, str) else "data.npy"
    Path(name).write_bytes(content.encode()) if isinstance(content, str) else np.save(name, content)
    assert main(["kmeans", name, "-k", "2", "--proof", "proof.npz", "--json"]) == 0
    loss = json.loads(capsys.readouterr().out)["loss"]
    checker.main([name, "proof.npz"])
    assert json.loads(capsys.readouterr().out)["lower_bound"] == pytest.approx(loss)


def test_the_lone_checker_takes_any_other_file_from_verify(capsys):
    pd.DataFrame({"x": [0, 0, None, 9, 9.5], "y": [0, 2, 1, 0, 2], "w": [1, 3, 1, 1, 1]}).to_parquet("t.parquet")
    options = ["-w", "w", "--standardize", "--skip-incomplete", "--json"]
    assert main(["kmeans", "t.parquet", "-k", "2", "--proof", "proof.npz", *options]) == 0
    loss = json.loads(capsys.readouterr().out)["loss"]
    with pytest.raises(SystemExit, match="--save-data"):
        checker.main(["t.parquet", "proof.npz"])
    assert main(["verify", "t.parquet", "proof.npz", "--save-data", "data.npz", *options]) == 0
    capsys.readouterr()
    checker.main(["data.npz", "proof.npz"])
    assert json.loads(capsys.readouterr().out)["lower_bound"] == pytest.approx(loss)
