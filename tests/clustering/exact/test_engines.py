"""Each exact engine alone, against enumeration."""

import itertools

import numpy as np
import pytest
from labelings import losses_of, optimal_losses, optimal_losses_by_subsets
from small_instances import ROWS, WEIGHTS, cross_round, engines_for, faults, soak_round, solve

from exactfit.clustering.exact._choice import Engine


def assert_sound(fits, samples, weights, optimum):
    found = faults(fits, samples, weights, optimum)
    assert not any(found.values()), found


def test_the_oracles_agree_with_a_plain_loop(rng):
    X, weights = rng.normal(size=(6, 2)), rng.uniform(0.5, 2, 6)

    def loss(labels):
        means = {c: np.average(X[labels == c], 0, weights[labels == c]) for c in set(labels)}
        return np.average([((x - means[c]) ** 2).sum() for x, c in zip(X, labels, strict=True)], weights=weights)

    least = min(loss(np.array(labels)) for labels in itertools.product(range(3), repeat=6))
    assert optimal_losses([X], 3, weights) == pytest.approx([least], rel=1e-12)
    assert optimal_losses_by_subsets([X], 3, weights) == pytest.approx([least], rel=1e-12)


@pytest.mark.parametrize(
    ("engine", "m", "k"),
    [
        (Engine.SEARCH, 4, 3),
        (Engine.TABLE, 4, 3),
        (Engine.TABLE, 12, 5),
        (Engine.TIGHT, 4, 3),
        (Engine.TIGHT, 12, 5),
        (Engine.SPLIT, 4, 2),
        (Engine.LINE, 1, 3),
        (Engine.FRONTIER, 3, 2),
        (Engine.FRONTIER, 4, 3),
        (Engine.FRONTIER, 2, 6),
    ],
)
@pytest.mark.parametrize("rows", ROWS)
def test_every_kind_of_sample(rng, engine, m, k, rows):
    for weighting in WEIGHTS.values():
        samples, weights = ROWS[rows](rng, (20, 8, m)), weighting(rng, (20, 8))
        assert_sound(solve(samples, k, weights, engine=engine), samples, weights, optimal_losses(samples, k, weights))


@pytest.mark.parametrize("engine", [Engine.TABLE, Engine.TIGHT])
@pytest.mark.parametrize("k", [2, 3, 4, 5, 7])
def test_table_where_first_prices_are_not_enough(rng, k, engine):
    samples = np.r_[rng.normal(size=(25, 12, 60)), rng.integers(2, size=(15, 12, 60))]
    assert_sound(solve(samples, k, engine=engine), samples, None, optimal_losses_by_subsets(samples, k))


@pytest.mark.parametrize(("s", "m", "k"), [(16, 30, 3), (16, 8, 6), (24, 5, 3), (22, 3, 9), (33, 2, 3), (40, 2, 2)])
def test_table_and_search_agree_past_enumeration(rng, s, m, k):
    samples, weights = rng.normal(size=(8, s, m)), rng.uniform(0.7, 1, (8, s))
    searched = solve(samples, k, weights, engine=Engine.SEARCH)
    assert not searched.outcome.any()
    for engine in Engine.TABLE, Engine.TIGHT:
        assert_sound(solve(samples, k, weights, engine=engine), samples, weights, searched.loss)


@pytest.mark.parametrize("s", [16, 17, 24, 30, 31, 32, 33, 45, 60])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_frontier_and_table_agree_across_its_word_and_vector_sizes(rng, s, k):
    samples = rng.normal(size=(20, s, 2)) + s / 8 * rng.normal(size=(k, 2))[rng.integers(k, size=(20, s))]
    for weights in None, 10.0 ** rng.uniform(-2, 0, (20, s)):
        tabled = solve(samples, k, weights, engine=Engine.TABLE)
        assert_sound(solve(samples, k, weights, engine=Engine.FRONTIER), samples, weights, tabled.loss)


@pytest.mark.parametrize(("s", "k"), [(50, 3), (70, 4), (70, 12), (100, 20), (128, 45)])
def test_table_and_line_agree_on_many_points(rng, s, k):
    values, weights = rng.normal(size=(3, s, 1)), rng.uniform(0.5, 1, (3, s))
    for engine in Engine.TABLE, Engine.AUTO:
        samples = values * [0.6, 0.8]
        assert_sound(solve(samples, k, weights, engine=engine), samples, weights, solve(values, k, weights).loss)


@pytest.mark.parametrize(("s", "k", "m"), [(129, 3, 2), (200, 4, 3), (256, 7, 2), (256, 10, 8), (150, 8, 8)])
def test_tight_prices_and_line_agree_past_the_stored_subsets(rng, s, k, m):
    """By boxes in few columns, and by the screen in more. Points on a line always have tight prices."""
    values, weights = rng.normal(size=(6, s, 1)), rng.uniform(0.5, 1, (6, s))
    samples = 1e4 + values * np.linalg.qr(rng.normal(size=(m, 1)))[0].T
    fits, optimum = solve(samples, k, weights), solve(values, k, weights).loss
    assert (fits.lower_bound <= optimum * (1 + 1e-10)).all()
    assert (fits.lower_bound > optimum * (1 - 1e-6)).sum() >= 3


@pytest.mark.parametrize("engine", [Engine.AUTO, Engine.TIGHT])
@pytest.mark.parametrize("k", [2, 3, 5, 12, 23])
def test_ties_everywhere(k, engine):
    """Every partition of a regular simplex costs n - k, as does any of a cross-polytope that parts opposite corners."""
    for X in np.eye(24), np.r_[np.eye(12), -np.eye(12)]:
        fits = solve(X[None], k, engine=engine)
        assert fits.inertia[0] == pytest.approx(24 - k)
        assert fits.gap[0] < 1e-8


@pytest.mark.parametrize("engine", [Engine.AUTO, Engine.SEARCH, Engine.TABLE])
@pytest.mark.parametrize("s", [63, 64, 65, 128])
def test_clear_clusters_at_the_size_limits(rng, s, engine):
    truth = np.arange(s) % 4
    samples = rng.normal(size=(3, s, 6)) + 30 * np.eye(6)[truth]
    fits = solve(samples, 4, engine=engine)
    assert (fits.labels == truth).all()
    assert_sound(fits, samples, None, losses_of(samples, [truth] * 3))


@pytest.mark.parametrize("engine", [Engine.SEARCH, Engine.TABLE, Engine.TIGHT])
@pytest.mark.parametrize("k", [3, 5])
def test_cut_short_anywhere_the_answer_is_valid(rng, engine, k):
    samples = rng.normal(size=(30, 12, 80))
    optimum, unfinished = optimal_losses_by_subsets(samples, k), 0
    for effort in [0, *np.geomspace(1e-6, 1e-3, 25)]:
        fits = solve(samples, k, engine=engine, effort=effort)
        found = faults(fits, samples, None, optimum)
        assert found["bound too high"] == found["wrong loss"] == 0
        assert (fits.gap[fits.outcome == 0] < 1e-8).all()
        unfinished += found["unproven"]
    assert unfinished > len(samples)


@pytest.mark.parametrize("decades", [20, 45, 120, 300])
@pytest.mark.parametrize(("m", "k"), [(1, 2), (1, 4), (3, 2), (3, 3), (3, 5)])
def test_weights_too_far_apart_to_prove_keep_the_bound_valid(rng, decades, m, k):
    samples, weights = rng.normal(size=(300, 8, m)), 10.0 ** rng.uniform(-decades, 0, (300, 8))
    optimum = optimal_losses(samples, k, weights)
    for engine in engines_for(8, m, k):
        fits = solve(samples, k, weights, engine=engine, effort=1e-3)
        assert faults(fits, samples, weights, optimum)["bound too high"] == 0, engine


@pytest.mark.parametrize("tol", [1e-3, 0.03, 0.5, 1.0])
def test_a_loose_tolerance_keeps_the_bound_valid(rng, tol):
    samples = rng.normal(size=(100, 10, 20))
    fits = solve(samples, 4, tol=tol)
    assert (fits.lower_bound <= optimal_losses(samples, 4)).all()
    assert (fits.gap <= tol).all()


def test_a_slice_of_the_soak(rng):
    for turn in range(60):
        for engine, kind, found in soak_round(rng, 3 if turn < 5 else 30, larger=turn < 5):
            assert not any(found.values()), (engine, kind, found)


def test_the_two_scans_agree_on_every_kind_of_larger_sample(rng):
    for _ in range(40):
        for engine, kind, found in cross_round(rng, 3):
            assert not any(found.values()), (engine, kind, found)
