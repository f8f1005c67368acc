"""What the intervals of `manifold_test` and `subsample_fit` rest on: unseen rows, margins and shares of delta.

A simulation needs thousands of runs to notice a share of delta that is spent twice, so these tests follow the rows and
recompute the margins. The bounds on a mean that they use are tested in test_confidence.py.
"""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

import exactfit as ef
from exactfit._core.betting import mean_at_least, mean_at_most
from exactfit._core.run import Run
from exactfit.inference import _fixed_sample, _rounds, _sampling, hypothesis
from exactfit.inference._ball import Ball
from exactfit.inference._budget import Budget
from exactfit.inference._lower import BlockPlan, Reduction, prove
from exactfit.inference._planning import Planner
from exactfit.inference._shuffled import Shuffled
from exactfit.manifolds.bounds import flatness

DELTA = 0.1


@pytest.fixture
def spy(monkeypatch):
    """`spy(owner, name)` gives a list that gets each call's arguments by name, its result and its place among all."""
    log = []

    def watch(owner, name):
        function, calls = getattr(owner, name), []

        def recording(*args, **options):
            call = SimpleNamespace(**inspect.signature(function).bind(*args, **options).arguments, place=len(log))
            log.append(call)
            calls.append(call)
            call.result = function(*args, **options)
            return call.result

        monkeypatch.setattr(owner, name, recording)
        return calls

    return watch


def identities(rows):
    """Random rows differ in their first coordinate."""
    return set(rows[:][:, 0].tolist())


def chernoff(mean, n, worst, delta):
    p = mean / worst
    return worst * brentq(lambda q: n * rel_entr([p, 1 - p], [q, 1 - q]).sum() + np.log(delta), 1e-99, p)


def square(n, rng):
    return rng.uniform(-0.7, 0.7, (n, 2))


def upper_end(rows, centers, center, radius, delta):
    """From the rows as they are moved into the ball, and whatever that took off their mean loss."""
    radius *= 1 + 1e-6
    moved = center + (rows - center) / np.maximum(np.linalg.norm(rows - center, axis=1, keepdims=True) / radius, 1)
    losses, raw = (cdist(each, centers, "sqeuclidean").min(axis=1) for each in (moved, rows))
    worst = (radius + cdist([center], centers).min()) ** 2
    return mean_at_most(losses, worst, delta) + max((raw - losses).mean(), 0)


@pytest.mark.parametrize(("radius", "share"), [(1, 0.5), (None, 0.45)])
def test_a_test_chooses_on_some_rows_and_bounds_on_the_others(radius, share, spy, rng):
    fits, balls, plans = spy(hypothesis, "solve"), spy(Ball, "around"), spy(Planner, "choose")
    proofs = spy(hypothesis, "prove")
    X = square(600, rng)
    result = ef.manifold_test(X, ef.Points(2), max_loss=0, delta=DELTA, radius=radius, work_limit=0.5)

    seen = identities(fits[0].data) | identities(plans[0].self.training)
    seen |= set() if radius else identities(balls[0].rows)
    unseen = X[~np.isin(X[:, 0], list(seen))]
    assert (len(seen), len(unseen)) == (result.n_training, result.n_held_out)
    expected = upper_end(unseen, result.witness.centers, result.center, result.radius, share * DELTA)
    assert result.upper == pytest.approx(expected, rel=1e-9)

    [proof] = proofs
    assert identities(proof.rows) == identities(unseen)
    assert proof.delta == pytest.approx(share * DELTA)
    assert result.lower == proof.result.bound > 0
    if radius is None:
        outside = np.linalg.norm(unseen - result.center, axis=1) > result.radius
        assert result.outside_share == pytest.approx(mean_at_most(1.0 * outside, 1, 0.1 * DELTA))


@pytest.mark.parametrize("tilt", [None, 1.0])
def test_blocks_give_their_exact_optima_less_the_margin(tilt, rng):
    """One point's best loss is the variance. Block j has every 40th row from the jth."""
    X, family = square(400, rng), ef.Points(1)
    plan = BlockPlan(Reduction(family, family), size=10, count=40, effort=0.01, tilt=tilt)
    ball = Ball(np.zeros(2), 1.0, is_fitted=False)
    with Run(n_jobs=1) as run:
        bound = prove(plan, Shuffled.already(X), ball, DELTA, np.inf, Budget(np.inf), rng, run).bound
    optima = X.reshape(10, 40, 2).var(axis=0).sum(axis=1)
    if tilt is None:
        expected = mean_at_least(optima, DELTA) * 10 / 9
    else:  # the mean at which exp(tilt * sum / 4) / (1 - q + q e^tilt)^n reaches 1 / delta
        expected = 4 * brentq(
            lambda q: 100 * tilt * optima.mean() - 400 * np.log1p(q * np.expm1(tilt)) + np.log(DELTA), 0, 1
        )
    assert 0.997 * expected < bound <= expected


@pytest.mark.parametrize(("volume", "share"), [(None, 0.5), (50.0, 0.25)])
def test_flatness_is_bounded_on_held_out_rows_with_its_own_share(volume, share, spy, monkeypatch, rng):
    monkeypatch.setattr(hypothesis, "best_witness", lambda *_: None)
    measures, means = spy(flatness, "measure"), spy(flatness.Flatness, "bounds")
    flats, proofs = spy(hypothesis, "flat_bound"), spy(hypothesis, "prove")
    X = square(1500, rng)
    result = ef.manifold_test(X, ef.Manifolds(1, volume, 2.0), max_loss=9, delta=DELTA, radius=1, work_limit=4)

    trial, final = measures
    assert not (trial.weights * final.weights).any()
    assert identities(X[trial.weights > 0]) <= identities(flats[0].training)
    assert not identities(X[final.weights > 0]) & identities(flats[0].training)
    assert final.weights.sum() == pytest.approx(1)
    rows, reach, mean = np.count_nonzero(final.weights), means[-1].reach, means[-1].result[-1]
    expected = chernoff(mean, rows, reach**2, share * DELTA)
    assert 0.995 * expected < flats[0].result.bound <= expected
    assert [proof.delta for proof in proofs] == ([] if volume is None else [share * DELTA])
    assert result.lower == max(call.result.bound for call in flats + proofs)


def test_no_held_out_row_changes_the_plan_for_blocks(spy, monkeypatch, rng):
    """Flatness has read them by then, and what it spent depends on them."""
    monkeypatch.setattr(hypothesis, "best_witness", lambda *_: None)
    plans = spy(Planner, "choose")
    X = rng.standard_normal((900, 30)) / 9
    options = {"family": ef.Manifolds(1, 3.5, 0.5), "max_loss": 9, "radius": 1, "work_limit": 2}
    ef.manifold_test(X, **options)
    X[np.setdiff1d(np.arange(900), plans[0].self.training.order)] = 0
    ef.manifold_test(X, **options)
    assert plans[0].result == plans[1].result is not None


@pytest.mark.parametrize("radius", [1, None])
def test_each_round_bounds_on_rows_that_nothing_has_seen_with_a_share_of_its_own(radius, spy):
    fits, balls, plans = spy(_sampling, "solve"), spy(Ball, "around"), spy(Planner, "choose")
    scores, proofs = spy(_rounds, "score"), spy(_rounds, "prove")
    options = {"eps": 0.03, "delta": DELTA, "radius": radius, "max_samples": 12_000}
    result = ef.subsample_fit(square, ef.Points(1), **options)
    assert len(scores) > 1
    assert proofs

    readers = [(call.place, call.data) for call in fits] + [(call.place, call.rows) for call in scores]
    readers += [] if radius else [(call.place, call.rows) for call in balls]
    for call in scores:
        assert not any(identities(rows) & identities(call.rows) for place, rows in readers if place < call.place)
    allowed = [DELTA * 3 / ((look + 3) * (look + 4)) for look in range(len(scores))]
    assert [sum(vars(call.shares).values()) for call in scores] == pytest.approx(allowed)
    for plan, proof in zip(plans, proofs, strict=True):
        scoring = [call for call in scores if call.place < proof.place][-1]
        assert identities(proof.rows) == identities(scoring.rows)
        assert not identities(plan.self.training) & identities(proof.rows)
        assert plan.goal != proof.goal  # only the second may follow the fresh rows
        assert proof.delta == scoring.shares.lower

    last = scores[-1]
    expected = upper_end(last.rows[:], result.fit.centers, result.center, result.radius, last.shares.upper)
    assert result.upper == pytest.approx(expected, rel=1e-9)
    assert result.lower == proofs[-1].result.bound > 0
    assert result.excess_bound == result.upper - result.lower


def test_a_fixed_sample_is_fitted_apart_from_the_rows_that_gave_its_ball(spy):
    balls, risks = spy(Ball, "around"), spy(_fixed_sample, "excess_risk")
    result = ef.subsample_fit(square, ef.Points(1), n_samples=1000, delta=DELTA)
    assert not identities(balls[0].rows) & identities(result.sample)
    assert (risks[0].n_samples, risks[0].delta) == (900, pytest.approx(0.9 * DELTA))
    assert result.excess_bound >= risks[0].result
    outside = np.linalg.norm(result.sample - result.center, axis=1) > result.radius
    assert result.outside_share == pytest.approx(mean_at_most(1.0 * outside, 1, 0.1 * DELTA))


def test_groups_give_their_mean_losses_to_the_upper_end_and_one_row_each_to_blocks(spy, rng):
    fits, proofs = spy(hypothesis, "solve"), spy(hypothesis, "prove")
    labels = rng.permutation(np.repeat(np.arange(300), rng.integers(1, 9, 300)))
    X = square(len(labels), rng)
    result = ef.manifold_test(X, ef.Points(2), max_loss=0, delta=DELTA, radius=1, groups=labels, work_limit=0.5)

    held_out = np.setdiff1d(labels, labels[np.isin(X[:, 0], fits[0].data[:, 0])])
    assert sorted(labels[proofs[0].rows.order]) == held_out.tolist()
    losses = cdist(X, result.witness.centers, "sqeuclidean").min(axis=1)
    means = np.array([losses[labels == label].mean() for label in held_out])
    worst = (1 + 1e-6 + np.linalg.norm(result.witness.centers, axis=1).min()) ** 2
    assert result.upper == pytest.approx(mean_at_most(means, worst, DELTA / 2), rel=1e-9)


def test_flatness_weighs_groups_equally_and_its_margin_counts_them(spy, monkeypatch, rng):
    monkeypatch.setattr(hypothesis, "best_witness", lambda *_: None)
    measures, means = spy(flatness, "measure"), spy(flatness.Flatness, "bounds")
    labels = np.repeat(np.arange(300), rng.integers(1, 9, 300))
    X = square(len(labels), rng)
    result = ef.manifold_test(X, ef.Manifolds(1, reach=2.0), max_loss=9, delta=DELTA, radius=1, groups=labels)

    trial, final = (np.bincount(labels, call.weights) for call in measures)
    assert not (trial * final).any()
    assert final[final > 0] == pytest.approx(np.full(200, 1 / 200))
    assert np.count_nonzero(measures[1].weights) == np.count_nonzero(final[labels])
    expected = chernoff(means[-1].result[-1], 200, means[-1].reach ** 2, DELTA / 2)
    assert 0.995 * expected < result.lower <= expected
    assert "200 groups" in result.lower_method
