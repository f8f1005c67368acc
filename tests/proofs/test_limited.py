"""Proof files with limits on the sizes. The oracle is the exact optimum in fractions."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from proof_rounds import LIMITED_RULES, attack, fuzz_round, optimum
from searches import blobs
from sklearn.datasets import load_iris

import exactfit as ef
from exactfit.proofs import checker

STORED = Path(__file__).with_name("stored")
OUTLIER = np.array([[0.0], [0], [0], [3], [4], [50]])


def changed(path, **arrays):
    np.savez(path, **dict(np.load(path)) | arrays)
    return path


@pytest.mark.parametrize("rule", LIMITED_RULES)
def test_stored_files_open_and_withstand_forgery(rule, tmp_path):
    table = np.load(STORED / "inputs-3.npz")[rule]
    X, weights = table[:, 1:], table[:, 0]
    path = Path(shutil.copy(STORED / f"format-3-{rule.split()[0]}.npz", tmp_path))
    checked = ef.verify(X, path, sample_weight=weights)
    best = optimum(X, weights, checked.k, checked.min_size, checked.max_size)
    assert checked.method == rule
    assert best / 1.001 < checked.lower_bound <= best <= checked.loss
    assert best > 1.05 * optimum(X, weights, checked.k)
    tally = attack(X, weights, best, path, np.random.default_rng(0), 100)
    assert not tally["FALSE"]
    assert tally["true"]


@pytest.mark.parametrize("rule", LIMITED_RULES)
def test_a_slice_of_the_fuzzing(rule, tmp_path):
    tallies = [fuzz_round(np.random.default_rng(seed), rule, tmp_path / "p.npz", 15) for seed in range(8)]
    assert not any(tally["FALSE"] for tally in tallies)
    assert any(tally[rule] for tally in tallies)


def test_iris_in_equal_parts(tmp_path):
    X = load_iris().data  # two of its rows are equal
    fit = ef.kmeans(X, 3, min_size=50, max_size=50, tol=1e-3, proof=tmp_path / "p.npz")
    checked = ef.verify(X, tmp_path / "p.npz")
    assert (checked.min_size, checked.max_size, checked.method) == (50, 50, "semidefinite within limits")
    assert checked.gap <= 1e-3
    assert checked.lower_bound == pytest.approx(fit.lower_bound, rel=1e-8)
    assert checked.lower_bound > 1.02 * ef.kmeans(X, 3).loss


def test_a_bound_without_limits_serves_where_they_do_not_bind(tmp_path, rng):
    X = blobs(rng, 300, 2, 3, 30).repeat(2, axis=0)
    certificate = ef.certify(X, ef.kmeans(X, 3).labels, min_size=5, proof=tmp_path / "p.npz")
    checked = ef.verify(X, tmp_path / "p.npz")
    assert (certificate.status, checked.min_size, checked.max_size) == ("optimal", 5, None)
    assert checked.method in checker.RULES
    assert checked.gap <= 1e-6


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": [0, 0, 0, 0, 0, 1]}, "breaks its limits"),
        ({"max_size": 2.0}, "breaks its limits"),
        ({"min_size": 1.0, "k": 3}, "breaks its limits"),
        ({"format": 2}, "needs limits"),
        ({"merged": [0, 0, 0, 1, 2, 3]}, "a point of its own"),
        ({"merged": [-1, 0, 1, 2, 3, 4]}, "a point of its own"),
    ],
)
def test_the_checker_holds_a_file_to_its_limits(arrays, message, tmp_path):
    ef.kmeans(OUTLIER, 2, max_size=3, proof=(path := tmp_path / "p.npz"))
    assert ef.verify(OUTLIER, path).gap < 1e-9
    with pytest.raises(ValueError, match=message):
        ef.verify(OUTLIER, changed(path, **arrays))


def test_wider_limits_in_the_file_weaken_its_bound(tmp_path):
    ef.kmeans(OUTLIER, 2, max_size=3, proof=(path := tmp_path / "p.npz"))
    assert ef.verify(OUTLIER, changed(path, max_size=5.0)).lower_bound <= optimum(OUTLIER, np.ones(6), 2, 0, 5)


def test_an_earlier_checker_refuses_only_files_with_limits(tmp_path, monkeypatch):
    ef.kmeans(OUTLIER, 2, proof=tmp_path / "free.npz")
    ef.kmeans(OUTLIER, 2, min_size=1, proof=tmp_path / "limited.npz")
    monkeypatch.setattr(checker, "FORMAT", 2)
    assert ef.verify(OUTLIER, tmp_path / "free.npz").min_size is None
    with pytest.raises(ValueError, match="has format 3"):
        ef.verify(OUTLIER, tmp_path / "limited.npz")
