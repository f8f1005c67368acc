"""A proof holds nothing in the data's own coordinates, and rests on no one LAPACK's signs or bits."""

from pathlib import Path

import numpy as np
import pytest
from proof_rounds import RULES
from scipy.stats import ortho_group

import exactfit as ef


def cloud(n, m, clusters=1, apart=0.0):
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, m)) + apart * rng.standard_normal((clusters, m))[np.arange(n) % clusters]


def embedded(X, m):
    return X @ ortho_group.rvs(m, random_state=1)[: X.shape[1]]


def moved(X, seed):
    m = X.shape[1]
    turn = ortho_group.rvs(m, random_state=seed) if m > 1 else np.eye(1)
    return X @ turn + np.random.default_rng(seed).normal(0, 10, m)


GRID = np.argwhere(np.ones((9, 9))) * 1.0  # whose principal axes could be any
CASES = {
    "tall": (cloud(200, 3, 5, 2), 5, 1e-4),
    "grid": (GRID, 4, 1e-4),
    "tall in a plane": (embedded(cloud(200, 2), 6), 5, 1e-4),
    "wide in a plane": (embedded(cloud(90, 2), 120), 6, 1e-4),
    "wide, many clusters": (cloud(50, 60), 25, 2e-2),
    "wide, few rows": (cloud(10, 50), 2, 1e-6),
    "wide, one cluster": (cloud(10, 50), 1, 1e-6),
    "wide noise": (cloud(70, 200, 2, 0.2), 3, 2e-3),
    "apart": (cloud(3000, 30, 4, 3), 4, 1e-6),
    "one column": (cloud(300, 1), 5, 1e-6),
}


@pytest.mark.parametrize("case", CASES)
def test_a_proof_cannot_tell_its_rows_from_a_moved_copy(case, tmp_path):
    """Turning the rows also changes every sign and bit that LAPACK sees."""
    X, k, tol = CASES[case]
    fit = ef.kmeans(X, k, tol=tol, proof=(path := tmp_path / "proof.npz"), n_jobs=1)
    for seed in range(3):
        checked = ef.verify(moved(X, seed), path)
        assert not checked.same_data
        assert checked.lower_bound == pytest.approx(fit.lower_bound, rel=1e-8)
        assert checked.gap <= tol
    assert not {"origin", "axes", "potentials"} & set(np.load(path))


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_holds_for_a_moved_copy(rule):
    stored = Path(__file__).with_name("stored")
    table = np.load(stored / "inputs-2.npz")[rule]
    for seed in range(3):
        assert (
            ef.verify(moved(table[:, 1:], seed), stored / f"format-2-{rule}.npz", sample_weight=table[:, 0]).gap < 1e-6
        )


def test_a_line_is_proved_by_whole_numbers_and_one_penalty(tmp_path):
    ef.kmeans(X := cloud(300, 1), 5, proof=tmp_path / "proof.npz")
    arrays = np.load(tmp_path / "proof.npz")
    assert sum(values.size for values in arrays.values() if values.dtype.kind == "f") == 1
    assert abs(np.corrcoef(arrays["merged"], X[:, 0])[0, 1]) < 0.2


@pytest.mark.parametrize("m", [1, 2])
def test_the_numbers_of_the_points_say_nothing_of_their_values(m, tmp_path):
    numberings = []
    for X in np.random.default_rng(0).standard_normal((2, 200, m)):
        ef.kmeans(X, 5, tol=1e-3, proof=tmp_path / "proof.npz", n_jobs=1)
        numberings.append(np.load(tmp_path / "proof.npz")["merged"])
    np.testing.assert_array_equal(*numberings)
