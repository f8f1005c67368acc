"""The price rules under arbitrary prices, thresholds and branches, against every subset of the points."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from exactfit._core.stop import StopFlag
from exactfit.proofs import checker, writer

N = 9
SUBSETS = np.array(list(itertools.product([0.0, 1.0], repeat=N))[1:])


class Arrays(checker.Proof):
    def __init__(self, arrays):
        self.arrays = arrays

    def _read(self, name, kinds, shape):
        return np.asarray(self.arrays[name])


def instance(rng):
    points = checker.Points(rng.uniform(-1, 1, (N, rng.integers(1, 5))), rng.dirichlet(np.ones(N)), 0.0, Fraction(1))
    return points, rng.uniform(0, rng.choice([0.3, 3]), N)


def greatest_profit(points, prices, boxes):
    x, weights = points.coordinates, SUBSETS * points.masses
    boxes = boxes[((boxes[:, 0] <= x.max(axis=0)) & (boxes[:, 1] >= x.min(axis=0))).all(axis=1)]
    means = weights @ x / weights.sum(axis=1, keepdims=True)
    return max(
        [
            0.0,
            *(
                (weights * (prices - ((x - means.clip(*box)[:, None]) ** 2).sum(axis=2))).sum(axis=1).max()
                for box in boxes
            ),
        ]
    )


def random_branches(rng, k, r):
    steps, boxes, stack = [], [], [[(k, np.array([[[-np.inf] * r, [np.inf] * r]]))]]
    while stack:
        groups = stack.pop()
        steps.append(int(rng.integers(len(groups))) if len(boxes) < 3 and rng.random() < 0.7 else -1)
        if steps[-1] >= 0:
            boxes.append(np.sort(rng.uniform(-1, 1, (2, r)), axis=0))
            stack += checker.branches(groups, steps[-1], boxes[-1])[::-1]
    return np.array(steps), np.reshape(boxes, (-1, 2, r))


@pytest.mark.parametrize("seed", range(6))
def test_the_cases_hold_every_choice_of_centres(seed):
    rng = np.random.default_rng(seed)
    cases = list(checker.cases_of(3, *random_branches(rng, 3, 2)))
    for centers in rng.uniform(-1, 1, (40, 3, 2)):
        assert any(
            all(
                ((boxes[:, 0] <= center) & (center <= boxes[:, 1])).all(axis=1).any()
                for center, boxes in zip(order, [boxes for count, boxes in groups for _ in range(count)], strict=True)
            )
            for groups in cases
            for order in itertools.permutations(centers)
        )


def check_boxes(rng, monkeypatch):
    points, prices = instance(rng)
    steps, boxes = random_branches(rng, 3, points.coordinates.shape[1])
    exact = [
        np.array([greatest_profit(points, prices, pieces) for _, pieces in groups])
        for groups in checker.cases_of(3, steps, boxes)
    ]
    arrays = writer.boxes(
        points, 3, steps, boxes, [prices] * len(exact), [tops * rng.choice([0.5, 0.99]) for tops in exact], StopFlag()
    ).arrays
    found = []
    monkeypatch.setattr(checker, "price_bound", lambda *arguments: found.append(arguments[-1]) or 0.0)
    checker.by_boxes(Arrays(arrays), points, 3)
    assert np.concatenate(found) == pytest.approx(np.concatenate(exact), abs=1e-9)
    for changes in [
        {"tilts": rng.integers(-200, 200, arrays["tilts"].shape)},
        {"tilts": 0 * arrays["tilts"]},
        {"splits": np.where(arrays["splits"] < 0, -1, rng.integers(N, size=len(arrays["splits"])))},
    ]:
        found.clear()
        checker.by_boxes(Arrays(arrays | changes), points, 3)
        assert (np.concatenate(found) >= np.concatenate(exact)).all()


@pytest.mark.parametrize("seed", range(8))
def test_boxes_never_miss_a_cluster(seed, monkeypatch):
    check_boxes(np.random.default_rng(seed), monkeypatch)


def test_pairs_never_miss_a_cluster():
    rng = np.random.default_rng(0)
    for _ in range(30):
        points, prices = instance(rng)
        best = greatest_profit(points, prices, np.full((1, 2, 1), [[-np.inf], [np.inf]]))
        exact = points.masses @ prices - best
        arrays = writer.pairs(points, 1, prices, best + 1e-10, StopFlag()).arrays
        assert exact - 1e-9 <= checker.by_pairs(Arrays(arrays), points, 1) <= exact
        for low in (0, 0.9 * best, 0.999 * best):
            assert checker.by_pairs(Arrays(arrays | {"threshold": low}), points, 1) <= exact
            assert checker.by_pairs(Arrays(writer.pairs(points, 1, prices, low, StopFlag()).arrays), points, 1) <= exact


def test_the_line_rule_finds_the_best_interval():
    rng = np.random.default_rng(0)
    for n in range(2, 30):
        x, w, f = np.sort(rng.uniform(-1, 1, n)), rng.dirichlet(np.ones(n)), rng.uniform(0, 0.01, n + 1).cumsum()
        best = max(
            f[j] - f[i] - w[i:j] @ (x[i:j] - np.average(x[i:j], weights=w[i:j])) ** 2
            for i, j in itertools.combinations(range(n + 1), 2)
        )
        exact = f[-1] - f[0] - 2 * best
        line = checker.line_of(checker.Points(x[:, None], w, 0.0, Fraction(1)))
        assert exact - 1e-12 <= checker.line_bound(line, 2, f) <= exact


def test_potentials_add_up_along_their_starts():
    rng = np.random.default_rng(0)
    for n in range(1, 30):
        x, w, starts = np.sort(rng.uniform(-1, 1, n)), rng.dirichlet(np.ones(n)), rng.integers(np.arange(n) + 1)
        expected = [0.0]
        for j, i in enumerate(starts, 1):
            expected.append(expected[i] + 0.3 + w[i:j] @ (x[i:j] - np.average(x[i:j], weights=w[i:j])) ** 2)
        line = checker.line_of(checker.Points(x[::-1, None], w[::-1], 0.0, Fraction(1)))
        assert checker.potentials_of(line, starts, 0.3) == pytest.approx(expected)
