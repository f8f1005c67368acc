"""A search keeps to its work, as that is counted, and says what ended it."""

import math

import numpy as np
import pytest
from curve_oracles import assert_honest, noisy_arc, project
from scipy import sparse

import exactfit as ef
from exactfit._core.run import Run
from exactfit._solve.budget import Budget
from exactfit.curves._engines import ENGINES
from exactfit.curves._problem import problem_of
from exactfit.curves.heuristics import trials


@pytest.fixture
def charges(monkeypatch):
    """All the work that is counted during the test."""
    seen, spend = [], Budget.spend

    class OfTrial(Budget):
        """What a trial has spent is charged again, to the call, when its result is taken."""

    def recorded(budget, work=0.0, **options):
        if budget.whole is None and not isinstance(budget, OfTrial):
            seen.append(work)
        spend(budget, work, **options)

    monkeypatch.setattr(Budget, "spend", recorded)
    monkeypatch.setattr(trials, "Budget", OfTrial)
    return seen


CALLS = {
    "few rows": lambda rng, **limit: ef.fit_curve(rng.standard_normal((18, 18)), 40.0, **limit),
    "a spiral": lambda rng, **limit: ef.fit_curve(ef.datasets.spiral(800, noise=0.04)[0], 7.0, **limit),
    "no length": lambda rng, **limit: ef.fit_curve(noisy_arc(20_000, 10, rng), **limit),
    "a long curve": lambda rng, **limit: ef.fit_curve(rng.random((10_000, 2)), 60.0, prove=False, **limit),
    "sparse": lambda rng, **limit: ef.fit_curve(
        sparse.random_array((3000, 5000), density=2e-3, rng=rng), 30.0, **limit
    ),
    "a path": lambda rng, **limit: ef.curve_path(noisy_arc(1000, 3, rng), **limit),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_counted_work_keeps_to_the_limit(name, charges, rng):
    CALLS[name](rng, work_limit=0.4)
    assert 0.05 < sum(charges) <= 1.25 * 0.4


@pytest.mark.parametrize("length", [None, 2.5])
def test_a_fit_that_the_work_cut_short_says_so(length, rng):
    X = noisy_arc(3000, 3, rng)
    rough = ef.fit_curve(X, length, prove=False, work_limit=0.001)
    assert_honest(rough, X, rough.max_length)
    assert rough.status == "work_limit"
    assert ef.fit_curve(X, length, prove=False).status == "unproven"
    assert ef.fit_curve(X, length, prove=False, time_limit=0).status == "time_limit"


def test_work_limit_means_that_the_work_was_done(charges, rng):
    """In so many columns the prices need far more than this, and the other engines soon have nothing left."""
    fit = ef.fit_curve(rng.standard_normal((300, 60)) * 0.9 ** np.arange(60), 0.5, work_limit=3)
    assert fit.status == "stalled" or sum(charges) >= 2


@pytest.mark.parametrize("name", ENGINES.names)
def test_each_engine_alone_proves_something_with_the_work_that_it_asks_for(name, rng):
    X = noisy_arc(40, 2, rng)
    fit = ef.fit_curve(X, 1.0, prove=False)
    with Run(n_jobs=1) as run, ENGINES.without(*set(ENGINES.names) - {name}):
        problem = problem_of(X, None, run)
        search = problem.search(1.0, 1e-6, rng)
        search.offer(search.points[[0, 1]])
        (engine,) = ENGINES.engines_for(search)
        work = max(engine.forecast(), 0.2)
        assert work < math.inf
        assert 0 < engine.step(run, work) <= 1.5 * work
    assert search.bounds[0].method == name
    assert 0 < problem.span.lower_bound(search.bounds[0].value) <= fit.loss


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [9, 500, 9000])
def test_the_loss_is_that_of_the_vertices_as_returned(n, dtype, rng):
    """Far from the origin, rounding moves the vertices by a good part of the distances."""
    X = (noisy_arc(n, 3, rng) + 1e-3 / np.finfo(dtype).eps).astype(dtype)
    fit = ef.fit_curve(X, 2.5, work_limit=0.2)
    origin = X[0].astype(np.float64)
    assert fit.loss == pytest.approx(project(X - origin, fit.vertices - origin)[1].mean(), rel=1e-9)
