"""One budget serves a whole call, and a result that it cut short says so."""

import numpy as np
import pytest

import exactfit as ef
from exactfit.inference import dimension, hypothesis, subsample
from exactfit.inference._budget import Budget

NOISE = np.random.default_rng(0).standard_normal((6000, 20))
CALLS = {
    "points": lambda **limit: ef.manifold_test(NOISE, ef.Points(8), max_loss=17, **limit),
    "curves": lambda **limit: ef.manifold_test(NOISE, ef.Curves(9), max_loss=17, **limit),
    "manifolds": lambda **limit: ef.manifold_test(NOISE, ef.Manifolds(1, 20, 2), max_loss=17, **limit),
    "subsample": lambda **limit: ef.subsample_fit(
        lambda n, rng: rng.random((n, 20)), ef.Points(8), eps=0.01, radius=5, **limit
    ),
    "dimension": lambda **limit: ef.dimension_test(NOISE, **limit),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_small_budget_is_kept_and_reported(name, monkeypatch):
    budget = Budget(0.2)
    for module in dimension, hypothesis, subsample:
        monkeypatch.setattr(module, "budget_of", lambda run: budget)
    result = CALLS[name](work_limit=0.2)
    assert 0.04 < budget.spent <= 0.3
    if name == "subsample":
        assert result.status == "work_limit"
    elif name == "dimension":
        assert result.cut_short
        assert "work_limit" in repr(result)
    else:
        assert "more time" in result.needs


@pytest.mark.parametrize("name", CALLS)
def test_a_time_limit_alone_sets_no_limit_on_work(name):
    result = CALLS[name](time_limit=0.3)
    assert 0 <= result.lower <= result.upper
    assert name != "subsample" or result.status == "time_limit"


def test_a_part_keeps_its_size_and_charges_the_whole():
    whole = Budget(8.0)
    first, second = whole.part(0.25), whole.part(0.75, most=5)
    first.part(0.5).spend(3.0, fell_short=True)
    assert (first.left, second.left, whole.left) == (0, 5, 5)
    assert (first.fell_short, second.fell_short, whole.fell_short) == (True, False, True)
    assert second.affordable(100, lambda count: count**2 / 5) == 5
