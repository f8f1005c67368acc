"""Budgets, and rows that hold no manifold."""

import numpy as np
import pytest
from known_shapes import rows_of

import exactfit as ef
from exactfit._solve.budget import Budget
from exactfit.manifolds import _fit

CASES = {
    "a Klein bottle": (lambda rng: rows_of("klein", 6000, 0.01, rng), 2),
    "wide noise": (lambda rng: rng.standard_normal((2000, 400)), 2),
    "a high dimension": (lambda rng: rng.standard_normal((1500, 150)), 60),
    "many pieces": (lambda rng: np.tile(ef.datasets.sphere(200, 1), (12, 1)) + 4 * np.arange(2400)[:, None] // 800, 1),
}


@pytest.mark.parametrize("limit", [0.1, 0.5])
@pytest.mark.parametrize("name", CASES)
def test_the_work_that_is_counted_keeps_to_the_budget(name, limit, rng, monkeypatch):
    budgets = []
    monkeypatch.setattr(_fit, "Budget", lambda total: budgets.append(Budget(total)) or budgets[-1])
    make, dim = CASES[name]
    X = make(rng)
    fit = ef.fit_manifold(X, dim, work_limit=limit)
    assert budgets[0].spent <= 1.5 * limit
    assert fit.status == ("work_limit" if budgets[0].fell_short else "unproven")
    assert fit.loss < X.var(axis=0).sum()


def test_a_fit_of_fewer_rows_than_wanted_says_that_it_was_cut_short(rng):
    X = rows_of("ellipse", 16_000, 0.01, rng)
    assert [ef.fit_manifold(X, 1, work_limit=limit).status for limit in (1, None)] == ["work_limit", "unproven"]


def test_a_named_topology_with_no_time_is_refused_for_that_reason(rng):
    with pytest.raises(ValueError, match="no time"):
        ef.fit_manifold(rows_of("torus", 2000, 0.01, rng), 2, topology="torus", work_limit=0)


@pytest.mark.parametrize(
    ("make", "dim"),
    [
        (lambda rng: np.eye(12)[rng.integers(12, size=400)], 1),
        (lambda rng: np.eye(40)[rng.integers(40, size=400)], 2),
        (lambda rng: np.r_[rows_of("arc", 60, 0.01, rng), np.ones((3000, 7))], 1),
        (lambda rng: rng.standard_normal((200, 3)) @ rng.standard_normal((3, 40)), 20),
        (lambda rng: rng.standard_normal((200, 1)) * np.ones(4), 2),
        (lambda rng: rng.integers(0, 4, (2000, 3)), 2),
        (lambda rng: rng.standard_cauchy((500, 4)), 1),
    ],
    ids=["one-hot", "wider one-hot", "mostly equal", "a low rank", "a line", "a lattice", "heavy tails"],
)
def test_degenerate_rows_get_a_fit_that_beats_their_mean(make, dim, rng):
    X = make(rng)
    fit = ef.fit_manifold(X, dim)
    assert fit.loss == pytest.approx(((X - fit.project(X)) ** 2).sum(axis=1).mean(), rel=1e-9, abs=1e-18)
    assert fit.loss < X.var(axis=0).sum()
    assert np.isfinite(fit.transform(X)).all()


def test_a_fill_value_is_named_and_can_be_weighted_out(rng):
    X = rows_of("ellipse", 300, 0.01, rng)
    X[7, 2] = 9.97e36
    with pytest.raises(ValueError, match=r"row 7 of X.*fill value"):
        ef.fit_manifold(X, 1)
    assert ef.fit_manifold(X, 1, sample_weight=np.arange(300) != 7).topology == "circle"


def test_extreme_weights_change_no_name(rng):
    X = rows_of("ellipse", 800, 0.01, rng)
    weights = np.r_[np.ones(790), np.full(5, 1e-200), np.full(5, 100.0)]
    fit = ef.fit_manifold(X, 1, sample_weight=weights)
    assert fit.topology == "circle"
    assert fit.squared_distance(X).mean() < 1.5 * 6 * 0.01**2


@pytest.mark.parametrize("topology", [None, "free"])
def test_threads_change_no_bit(topology, rng):
    X = rows_of("cylinder", 3000, 0.02, rng)
    first, second = (ef.fit_manifold(X, 2, topology=topology, n_jobs=threads) for threads in (1, 3))
    assert (first.loss, first.reach) == (second.loss, second.reach)
    np.testing.assert_array_equal(first.transform(X), second.transform(X))
