"""What a result promises under a limit, and that the work counted keeps to the budget."""

import logging
from fractions import Fraction

import numpy as np
import pytest
from labelings import optimal_loss
from scipy import sparse

import exactfit as ef
from exactfit._core.run import Run
from exactfit.clustering import _path, _problem
from exactfit.clustering._kernel import problem_of
from exactfit.clustering.exact import chunks

LIMITS = [{"time_limit": 0}, {"time_limit": 0.01}, {"work_limit": 0}, {"work_limit": 0.01}]


def assert_describes_its_centers(X, weights, labels, centers, loss, inertia):
    distances = ((X[:, None] - centers) ** 2).sum(axis=2)
    np.testing.assert_array_equal(labels, distances.argmin(axis=1))
    assert inertia == pytest.approx(weights @ distances.min(axis=1))
    assert loss == pytest.approx(inertia / weights.sum())
    in_order, firsts = np.unique(labels[weights > 0], return_index=True)
    assert in_order.tolist() == list(range(len(in_order)))
    assert (np.diff(firsts) > 0).all()


@pytest.mark.parametrize("limit", LIMITS, ids=str)
@pytest.mark.parametrize("prove", [True, False])
@pytest.mark.parametrize("form", ["dense", "sparse", "gram", "line"])
def test_labels_are_the_nearest_centres(form, prove, limit, rng):
    X = rng.normal(size={"gram": (400, 4), "line": (20_000, 1)}.get(form, (5000, 6)))
    weights = rng.integers(3, size=len(X)).astype(float)
    given = {"sparse": sparse.csr_array, "gram": lambda X: X @ X.T}.get(form, np.asarray)(X)
    kernel = "precomputed" if form == "gram" else None
    if form == "gram" and "time_limit" in limit:
        limit = {"work_limit": 1e-4}  # a factoring that is cut short leaves no whole span
    fit = ef.kmeans(given, 20, sample_weight=weights, kernel=kernel, prove=prove, **limit)
    centers = fit.coefficients @ X if kernel else fit.centers
    assert_describes_its_centers(X, weights, fit.labels, centers, fit.loss, fit.inertia)
    assert fit.status in limit or form == "line"  # which is solved outright if there is time


@pytest.mark.parametrize("limit", [{}, {"time_limit": 0}], ids=str)
def test_many_centres_on_a_line_are_found_by_bisection(limit, rng, monkeypatch):
    """Comparing each row with each centre would take far longer than the search."""
    monkeypatch.setattr(_problem, "nearest_center", None)
    X, weights = rng.normal(size=(4000, 1)), rng.integers(3, size=4000).astype(float)
    fit = ef.kmeans(X, 500, sample_weight=weights, init=rng.normal(size=(500, 1)) / 2, **limit)
    assert_describes_its_centers(X, weights, fit.labels, fit.centers, fit.loss, fit.inertia)


@pytest.mark.parametrize("limit", [*LIMITS, {"tol": 0.5}], ids=str)
@pytest.mark.parametrize("shape", [(30, 100, 12), (3, 3000, 1), (3, 1500, 4)])
def test_labels_are_the_nearest_centres_in_a_batch(shape, limit, rng):
    samples, weights = rng.normal(size=shape), rng.integers(3, size=shape[:2]).astype(float)
    fit = ef.kmeans_batch(samples, 7, sample_weight=weights, prove=False, **limit)
    for each in zip(samples, weights, fit.labels, fit.centers, fit.loss, fit.inertia, strict=True):
        assert_describes_its_centers(*each)


@pytest.mark.parametrize("shape", [(8, 1), (9, 2), (200, 2)])
def test_the_loss_is_that_of_the_rounded_centres(shape, rng):
    whole = rng.integers(4, size=shape) + 50.0 * rng.integers(2, size=(shape[0], 1))
    X = whole + 2.0**52
    fit, batch = ef.kmeans(X, 2), ef.kmeans_batch([X], 2)
    optimum = optimal_loss(whole, 2) if len(X) < 10 else ef.kmeans(whole, 2).loss
    for centers, loss, bound, status in [
        (fit.centers, fit.loss, fit.lower_bound, fit.status),
        (batch.centers[0], batch.loss[0], batch.lower_bound[0], batch.status[0]),
    ]:
        squares = [
            [sum((Fraction(a) - Fraction(b)) ** 2 for a, b in zip(x, c, strict=True)) for c in centers] for x in X
        ]
        assert loss == pytest.approx(float(sum(map(min, squares)) / len(X)), rel=1e-12)
        assert 0.999 * optimum < bound <= optimum < loss
        assert status == "stalled"


def test_a_late_codebook_says_so(rng, monkeypatch):
    monkeypatch.setattr(chunks, "_GRACE", -1.0)
    fit = ef.kmeans_batch(rng.normal(size=(4, 2000, 4)), 32, prove=False, time_limit=0)
    assert (fit.status == "time_limit").all()


def test_a_fit_that_ended_by_itself_is_unproven(rng):
    X = rng.normal(size=(500, 4))
    assert ef.kmeans(X, 3, prove=False).status == "unproven"
    assert ef.kmeans(X, 3, prove=False, work_limit=5, time_limit=600).status == "unproven"


@pytest.mark.parametrize(
    ("shape", "k", "density"), [((3000, 2), 200, 1), ((400, 300), 4, 1), ((20_000, 8), 8, 1), ((3000, 500), 10, 0.02)]
)
@pytest.mark.parametrize("budget", [0.1, 0.4])
def test_the_work_keeps_to_the_budget(shape, k, density, budget, rng):
    X = rng.normal(size=shape) if density == 1 else sparse.random_array(shape, density=density, format="csr", rng=rng)
    with Run(n_jobs=1) as run:
        problem = problem_of(X, None, k, 1e-9, run, None)
        problem.solve(run, budget, rng)
    assert problem.work <= 1.3 * budget
    assert problem.ledger.limit == "work_limit"


def test_no_work_goes_to_blocks_that_cannot_win(rng, caplog):
    with caplog.at_level(logging.DEBUG, "exactfit"):
        fit = ef.kmeans(rng.normal(size=(4000, 100)), 100, work_limit=0.8)
    table = [record.accounts for record in caplog.records if hasattr(record, "accounts")][-1]
    assert {row.engine.name: row.work for row in table}["semidefinite on blocks"] == 0
    assert fit.method == "neighbours"
    assert fit.gap < 0.27


def test_small_clusters_get_prices_within_a_short_budget(rng):
    fit = ef.kmeans(rng.normal(size=(400, 10)), 80, work_limit=1)
    assert fit.method == "column generation"
    assert fit.gap < 0.02


def test_a_path_has_one_budget_and_passes_on_what_is_left(rng, monkeypatch):
    """Only the least k is hard here: each of the others is solved outright, with a centre for every distinct row."""
    solved, solve = [], _path._solve
    monkeypatch.setattr(_path, "_DEFAULT_EFFORT", 0.6)
    monkeypatch.setattr(_path, "_solve", lambda rising, *rest: (solve(rising, *rest), solved.extend(rising)))
    path = ef.kmeans_path(np.tile(rng.normal(size=(600, 12)), (2, 1)), [9, 600, 601, 602, 603])
    assert path.status.tolist() == ["work_limit"] + ["optimal"] * 4
    assert 0.35 < solved[0].work < 0.6 * 1.3
