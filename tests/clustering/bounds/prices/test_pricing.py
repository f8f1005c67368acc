"""The search over clusters against every subset, in exact fractions, under arbitrary prices."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from small_instances import ROWS, WEIGHTS

from exactfit._core.run import Run
from exactfit.clustering.bounds.prices import _pricing
from exactfit.clustering.bounds.prices._pricing import PairPricing, Pricing, price_bound


def anywhere(points):
    return np.array([[[-np.inf], [np.inf]]]).repeat(points.shape[1], axis=2)


def search(points, weights, prices, profit=0.0, boxes=None, kind=Pricing, **options):
    return kind.within(points, weights, prices, anywhere(points) if boxes is None else boxes, profit, **options)


def exact_profits(points, weights, prices):
    """Each subset's profit, by its members, from its pairwise distances."""
    x, w, p = ([[Fraction(v) for v in row] for row in points], *([Fraction(v) for v in a] for a in (weights, prices)))
    pairs = [
        [w[i] * w[j] * sum((a - b) ** 2 for a, b in zip(x[i], x[j], strict=True)) for j in range(i)]
        for i in range(len(x))
    ]
    sums = {(): (0, 0, 0)}
    for i in range(len(x)):
        for members, (mass, price, spread) in list(sums.items()):
            sums[(*members, i)] = mass + w[i], price + w[i] * p[i], spread + sum(pairs[i][j] for j in members)
    return {members: price - spread / mass for members, (mass, price, spread) in sums.items() if members}


def instances(rows, count, n=8):
    rng = np.random.default_rng(sorted(ROWS).index(rows))
    for weighting in itertools.islice(itertools.cycle(["equal", "smooth", "wild"]), count):
        points = ROWS[rows](rng, (1, n, int(rng.integers(1, 6))))[0]
        weights = WEIGHTS[weighting](rng, (1, n))
        weights = np.full(n, 1 / n) if weights is None else weights[0] / weights.sum()
        distances = ((points[:, None] - points) ** 2).sum(axis=2)
        typical = np.quantile(distances[distances > 0], rng.random(), method="lower") if distances.any() else 1.0
        tied = distances[np.arange(n), rng.permutation(n)]
        prices = tied if rng.random() < 0.3 else typical * rng.exponential(size=n)
        yield points, weights, prices, exact_profits(points, weights, prices)


@pytest.mark.parametrize("kind", [Pricing, PairPricing])
@pytest.mark.parametrize("rows", ROWS)
def test_the_greatest_profit_is_bounded_tightly_and_the_listing_is_whole(rows, kind):
    for points, weights, prices, profits in instances(rows, 9):
        best, total = max(profits.values()), weights @ prices
        pricing = search(points, weights, prices, kind=kind).run(Run(n_jobs=1), math.inf)
        assert pricing.complete
        assert best <= pricing.ceiling <= float(best) + 1e-4 * total
        for leeway in pricing.ceiling * np.array([1e-3, 0.3, 1.0]) if best > 0 else ():
            listing = search(points, weights, prices, pricing.ceiling, kind=kind, leeway=leeway)
            assert listing.run(Run(n_jobs=1), 60, 10**6).complete
            listed = {tuple(sorted(members)) for members in listing.clusters}
            assert {members for members, profit in profits.items() if profit > listing.ceiling} <= listed
            assert all(profits[members] > listing.ceiling - 1e-4 * total for members in listed)


@pytest.mark.parametrize("kind", [Pricing, PairPricing])
@pytest.mark.parametrize("rows", ["normal", "lattice", "far clusters"])
def test_a_search_cut_short_or_into_tiny_tasks_still_bounds_every_profit(rows, kind, monkeypatch):
    monkeypatch.setattr(_pricing, "_TASK_WORK", 1)
    unfinished = 0
    for points, weights, prices, profits in instances(rows, 6, n=10):
        best = max(profits.values())
        for effort in (0, 1e-5, 1e-4, 1e-3, math.inf):
            pricing = search(points, weights, prices, kind=kind).run(Run(n_jobs=1), effort)
            assert pricing.ceiling >= best
            unfinished += not pricing.complete
        assert search(points, weights, prices, kind=kind).run(Run(time_limit=0), math.inf).ceiling >= best
        listing = search(points, weights, prices, pricing.ceiling, kind=kind, leeway=pricing.ceiling / 3)
        listed = {tuple(sorted(members)) for members in listing.run(Run(n_jobs=1), math.inf, 10**6).clusters}
        assert {members for members, profit in profits.items() if profit > listing.ceiling} <= listed
    assert unfinished > 10


@pytest.mark.parametrize("rows", ["normal", "lattice", "circle", "unscaled columns"])
def test_centres_confined_to_boxes(rows, rng):
    """A cluster's best centre in a box is its mean moved into the box. Some boxes are flat, open or out of range."""
    for points, weights, prices, profits in instances(rows, 30, n=7):
        boxes = points[rng.integers(7, size=(2, 2))]
        boxes += rng.choice([0, 0.5]) * points.std(axis=0) * rng.normal(size=(2, 2, 1))
        boxes = np.where(rng.random((2, 2, points.shape[1])) < 0.3, anywhere(points), np.sort(boxes, axis=1))
        reachable = boxes[((boxes[:, 0] <= points.max(axis=0)) & (boxes[:, 1] >= points.min(axis=0))).all(axis=1)]
        best, within, rounding = 0.0, {}, 1e-12 * (weights @ prices)
        for members, profit in profits.items():
            mean = np.average(points[list(members)], axis=0, weights=weights[list(members)])
            distance = min((((mean - mean.clip(*box)) ** 2).sum() for box in reachable), default=np.inf)
            best = max(best, profit - weights[list(members)].sum() * distance)
            within |= {members: profit} if distance == 0 else {}
        pricing = search(points, weights, prices, boxes=boxes).run(Run(n_jobs=1), 60)
        assert best - rounding <= pricing.ceiling <= best + 1e6 * rounding
        if best > 0:
            listing = search(points, weights, prices, pricing.ceiling, boxes, leeway=best / 2).run(Run(), 60, 10**6)
            listed = {tuple(sorted(members)) for members in listing.clusters}
            assert {members for members, profit in within.items() if profit > listing.ceiling} <= listed


def test_long_lists_agree_with_every_interval_of_a_line(rng):
    """With one price for all, the best cluster on a line is an interval, however the line lies in space."""
    values, weights = np.sort(rng.normal(size=700)), rng.uniform(0.5, 1, 700) / 700
    mass, first, second = (np.append(0, (weights * values**power).cumsum()) for power in range(3))
    i, j = np.triu_indices(701, 1)
    mass, first, second = (sums[j] - sums[i] for sums in (mass, first, second))
    best = (0.3 * mass - second + first**2 / mass).max()
    points = values[:, None] * np.array([2, -1, 2]) / 3
    pricing = search(points, weights, np.full(700, 0.3)).run(Run(), math.inf)
    assert pricing.ceiling == pytest.approx(best, 1e-9)
    surpluses = 0.3 - ((np.concatenate(pricing.centers)[:, None] - points) ** 2).sum(axis=2)
    assert (np.maximum(surpluses, 0) @ weights).max() == pytest.approx(best, 1e-9)


def test_boxes_and_pairs_agree_beyond_brute_force(rng):
    for _ in range(10):
        problem = rng.normal(size=(120, 4)), rng.uniform(0.5, 1, 120) / 120, rng.uniform(0.3, 1.2, 120)
        ceilings = [search(*problem, kind=kind).run(Run(), math.inf).ceiling for kind in (Pricing, PairPricing)]
        assert ceilings[0] == pytest.approx(ceilings[1], 1e-8)
        lists = [
            search(*problem, max(ceilings), kind=kind, leeway=ceilings[0] / 5).run(Run(), math.inf, 10**6).clusters
            for kind in (Pricing, PairPricing)
        ]
        assert {frozenset(members) for members in lists[0]} == {frozenset(members) for members in lists[1]}


def test_the_bound_is_rounded_down(rng):
    for _ in range(100):
        weights, prices, ceiling = rng.random(50), rng.random(50), rng.random()
        exact = sum(Fraction(w) * Fraction(p) for w, p in zip(weights, prices, strict=True)) - 7 * Fraction(ceiling)
        assert exact - Fraction(1e-12) < price_bound(weights, prices, np.array([7.0]), np.array([ceiling])) <= exact


def test_a_hopeless_search_is_dropped_early(rng):
    points = rng.normal(size=(200, 30))
    pricing = search(points, np.full(200, 1 / 200), np.full(200, 31.0)).run(Run(), 30)
    assert not pricing.complete
    assert pricing.spent < 1
