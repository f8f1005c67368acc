"""Finding a curve on threads gives the bits, and charges the work, that one thread does."""

import numpy as np
import pytest
from curve_oracles import noisy_arc

import exactfit as ef
from exactfit._core.run import Run
from exactfit._solve.budget import Budget
from exactfit.curves.heuristics.trials import in_turn


def draw(cost, rng, budget):
    budget.spend(cost)
    return cost, rng.random()


@pytest.mark.parametrize(
    ("allowed", "last", "taken"), [(100, None, [1, 2, 3, 4, 5]), (4, None, [1, 2, 3]), (0, None, [1]), (100, 2, [1, 2])]
)
def test_trials_end_where_one_thread_would_end_them(allowed, last, taken):
    results = []
    for threads in 1, 4:
        budget, run = Budget(allowed), Run(n_jobs=threads)
        found = in_turn(draw, [1, 2, 3, 4, 5], np.random.default_rng(0), budget, run, lambda each: each[0] == last)
        results.append(list(found))
        assert [cost for cost, _ in results[-1]] == taken
        assert (budget.spent, budget.fell_short) == (sum(taken), allowed < 15)
    assert results[0] == results[1]


@pytest.mark.parametrize("work_limit", [None, 0.15])
def test_a_large_fit_is_the_same_on_any_threads(rng, work_limit):
    X = noisy_arc(60_000, 6, rng)
    one, many = (ef.fit_curve(X, prove=False, work_limit=work_limit, n_jobs=threads) for threads in (1, 3))
    assert np.array_equal(one.vertices, many.vertices)
    assert one.status == many.status
