"""The two passes that prove larger samples, at arbitrary prices, against the table of all subsets."""

import itertools

import numpy as np
import pytest
from small_instances import ROWS

from exactfit._core.stop import StopFlag
from exactfit.clustering.exact._low_dimension import least_f
from exactfit.clustering.exact._screen import screen_alone

SIZE = 13
SUBSETS = np.array(list(itertools.product([0.0, 1.0], repeat=SIZE)))[1:]


def problem(rng, rows, m):
    """Points, their squared distances, weights and prices, and the f of every subset."""
    X = ROWS[rows](rng, (1, SIZE, m))[0]
    distances = ((X[:, None] - X) ** 2).sum(axis=2)
    weights = 10.0 ** rng.uniform(-rng.choice([0, 1, 5]), 0, SIZE)
    typical = np.quantile(distances[distances > 0], rng.uniform(0.05, 0.8))
    prices = weights * typical * rng.uniform(0.2, 1, SIZE)
    masses = SUBSETS * weights
    f = ((masses @ distances) * masses).sum(axis=1) / (2 * masses.sum(axis=1)) - SUBSETS @ prices
    return X, distances, weights, prices, f


@pytest.mark.parametrize("rows", ROWS)
def test_the_screen_finds_the_least_f_and_lists_all_near_it(rng, rows):
    for _ in range(25):
        _, distances, weights, prices, f = problem(rng, rows, rng.choice([2, 5, 20]))
        leeway, noise = rng.choice([0.003, 0.05, 0.3]) * -f.min(), 1e-11 * prices.sum()
        minimum, listed = screen_alone(distances, weights, prices, leeway)
        assert minimum == pytest.approx(f.min(), abs=noise, rel=0)
        surely, perhaps = (
            {tuple(np.flatnonzero(subset)) for subset in SUBSETS[f < minimum + leeway + side * noise]}
            for side in (-1, 1)
        )
        assert len(listed) == len(set(listed))
        assert surely <= set(listed) <= perhaps


def test_the_screen_tells_apart_subsets_that_floats_cannot(rng):
    """The pairs of a regular polygon's neighbours tie, until the prices move by far less than a float's precision."""
    turns = 2 * np.pi * np.arange(40) / 40
    X = np.c_[np.cos(turns), np.sin(turns)]
    distances = ((X[:, None] - X) ** 2).sum(axis=2)
    for _ in range(20):
        prices = distances[0, 1] * (1 + 1e-10 * rng.random(40))
        least = (distances[0, 1] / 2 - prices - np.roll(prices, 1)).min()
        assert screen_alone(distances, np.ones(40), prices, 0)[0] == pytest.approx(least, rel=1e-13)


@pytest.mark.parametrize("n", [17, 63, 64, 65, 129, 200, 256])
def test_the_screen_works_in_every_lane(rng, n):
    """The points that matter are scattered among far and cheap ones."""
    for _ in range(6):
        _, distances, weights, prices, f = problem(rng, "normal", 3)
        places = rng.choice(n, SIZE, replace=False)
        wide, wide_weights, wide_prices = np.full((n, n), 1e9), np.ones(n), np.zeros(n)
        wide[np.ix_(places, places)], wide_weights[places], wide_prices[places] = distances, weights, prices
        np.fill_diagonal(wide, 0)
        assert screen_alone(wide, wide_weights, wide_prices, 0)[0] == pytest.approx(f.min(), rel=1e-11)


@pytest.mark.parametrize("rows", ["normal", "heavy tails", "lattice", "any scale", "unscaled columns"])
def test_boxes_bound_the_least_f_tightly(rng, rows):
    for _ in range(10):
        X, distances, weights, prices, f = problem(rng, rows, 3)
        unit = distances.max()
        minimum = least_f(X, weights, prices / unit, unit, 0.0, -1e-9 * f.min() / unit, np.inf, StopFlag())[0]
        assert f.min() * (1 + 1e-7) < minimum * unit <= f.min()
