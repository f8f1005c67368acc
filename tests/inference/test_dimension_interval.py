"""The guarantee of `dimension_test`, under choosers that would exploit any lapse in it."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import beta, binom

from exactfit._core.run import Run
from exactfit.inference._budget import Budget
from exactfit.inference._dimension_interval import Choice, Scale, dimension_interval
from exactfit.inference._draws import draws_in
from exactfit.manifolds.bounds import flatness

DELTA = 0.1


@dataclass
class Fake:
    """A witness that claims any dimension, and whose loss is any function of the rows."""

    dim: int
    squared_distance: object
    reach: float = np.inf


def always(loss):
    return lambda rows: np.full(len(rows), float(loss))


def interval(X, witnesses_of, *, share=0.01, reach=1.0, given=False, work=np.inf, delta=DELTA, seed=0, groups="rows"):
    scale = Scale(reach, share)

    def choose(training, held_out, budget, run):
        return Choice(scale, X.shape[1] - 1, witnesses_of(training[:]))

    rng = np.random.default_rng(seed)
    draws = draws_in(X, groups)
    with Run(n_jobs=1) as run:
        return dimension_interval(X, draws, choose, scale if given else None, delta, Budget(work), rng, run)


@pytest.fixture
def measured(monkeypatch):
    """The weights and the cells of each call of the flatness bound."""
    calls, measure = [], flatness.measure

    def recording(X, weights, *rest):
        calls.append((weights, measure(X, weights, *rest)))
        return calls[-1][1]

    monkeypatch.setattr(flatness, "measure", recording)
    return calls


@pytest.mark.parametrize("given", [False, True])
def test_a_witness_that_learnt_the_training_rows_by_heart_gains_nothing(given, rng):
    def by_heart(training):
        return [Fake(0, lambda rows: 1.0 - np.isin(rows[:, 0], training[:, 0]))]

    result = interval(rng.random((1000, 2)), by_heart, share=0.999, given=given)
    assert (result.upper, result.witness, result.losses[0, 1]) == (2, None, 1)


def test_a_chosen_scale_is_judged_on_other_rows_and_a_given_one_on_all(measured, rng):
    X, seen = rng.random((400, 2)), []
    for given in False, True:
        interval(X, lambda training: seen.append(training) or [], given=given)
    (chosen, _), (given, _) = measured
    np.testing.assert_array_equal(chosen, ~np.isin(X[:, 0], seen[0][:, 0]) / 200)
    np.testing.assert_array_equal(given, 1 / 400)


@pytest.mark.parametrize("work", [np.inf, 0.03])
def test_the_lower_bounds_are_chernoffs_at_half_of_delta_for_the_rows_that_were_measured(work, measured, rng):
    result = interval(rng.random((2000, 3)), lambda _: [], reach=2.0, share=0.004, work=work)
    [(weights, cells)] = measured
    n = np.count_nonzero(weights)
    assert weights.sum() == pytest.approx(1)
    assert (n == 1000) == (work == np.inf)
    for bound, mean in zip(result.losses[:, 0], cells.bounds(2.0) / 4, strict=True):
        exact = brentq(lambda q, p=mean: n * rel_entr([p, 1 - p], [q, 1 - q]).sum() + np.log(DELTA / 2), 1e-99, mean)
        assert 0.98 * exact <= bound <= exact
    assert result.lower == np.count_nonzero(result.losses[:, 0] > 0.004) > 0


@pytest.mark.parametrize(("rate", "slack"), [(0, 1.1), (0.002, 2), (0.1, 1.3)])
def test_an_upper_bound_is_never_below_the_exact_binomial_one_at_half_of_delta(rate, slack, rng):
    hits = []

    def coin(rows):
        hits.extend(rows[:, 0] < rate)
        return 9.0 * (rows[:, 0] < rate)

    result = interval(rng.random((2000, 2)), lambda _: [Fake(1, coin)], share=0.5)
    exact = beta.isf(DELTA / 2, sum(hits) + 1, len(hits) - sum(hits))
    assert len(hits) == result.n_held_out
    assert exact <= result.losses[1, 1] <= slack * exact


@pytest.mark.parametrize(("losses", "upper"), [((0, 0, 0), 1), ((0, 1, 0), 3), ((0, 0, 1), 4), ((1, 0, 0), 2)])
def test_the_first_witness_to_fail_ends_the_descent(losses, upper):
    """The losses are those of dimensions 1, 2 and 3, and the chooser gives them out of order."""
    witnesses = [Fake(dim, always(losses[dim - 1])) for dim in (2, 1, 3)]
    assert interval(np.zeros((1000, 4)), lambda _: witnesses).upper == upper


def test_a_witness_without_the_reach_does_not_count():
    result = interval(np.zeros((1000, 3)), lambda _: [Fake(2, always(0)), Fake(1, always(0), reach=0.99)])
    assert (result.upper, result.losses[1, 1]) == (2, 1)


def test_each_dimension_is_bounded_by_the_highest_witness_that_it_allows():
    witnesses = [Fake(1, always(0.2)), Fake(3, always(0.6))]
    bounds = interval(np.zeros((1000, 5)), lambda _: witnesses).losses[:, 1]
    assert bounds == pytest.approx([1, 0.2, 0.2, 0.6, 0.6], abs=0.01)


def test_many_equally_good_witnesses_do_not_spoil_a_dimensions_interval():
    """Each has a loss of 0.3, on rows of its own. The least of their bounds would miss that in most runs."""
    witnesses = [Fake(dim, lambda rows, dim=dim: 1.0 * (rows[:, dim] < 0.3)) for dim in range(39)]
    misses = 0
    for seed in range(12):
        X = np.random.default_rng(seed).random((100, 40))
        misses += interval(X, lambda _: witnesses, delta=0.8, seed=seed).losses[-1, 1] < 0.3
    assert misses <= binom.isf(0.01, 12, 0.2)


def test_a_witness_that_learnt_the_training_groups_by_heart_gains_nothing(rng):
    def by_heart(training):
        return [Fake(0, lambda rows: 1.0 - np.isin(rows[:, 0], training[:, 0]))]

    labels = rng.integers(200, size=2000)
    assert interval(rng.random((200, 2))[labels], by_heart, share=0.999, groups=labels).losses[0, 1] == 1


def test_copies_within_groups_change_neither_margin(measured, rng):
    """The groups that the witness misses are the small ones, and each row's loss is capped before the mean."""
    X = rng.random((600, 2))
    labels = np.repeat(np.arange(600), np.where(X[:, 0] < 0.1, 2, 7))
    witnesses = [Fake(1, lambda rows: 9.0 * (rows[:, 0] < 0.1))]
    copied = interval(X[labels], lambda _: witnesses, groups=labels)
    assert copied.losses[1, 1] == pytest.approx(interval(X, lambda _: witnesses).losses[1, 1])

    weights, cells = measured[0]
    assert np.unique(np.bincount(labels, weights).round(12)) == pytest.approx([0, 1 / 300])
    mean = cells.bounds(1.0)[0]
    exact = brentq(lambda q: 300 * rel_entr([mean, 1 - mean], [q, 1 - q]).sum() + np.log(DELTA / 2), 1e-99, mean)
    assert 0.98 * exact <= copied.losses[0, 0] <= exact
