"""Finite populations about a shape of known reach, on which each claim of `dimension_test` can be checked exactly.

An upper end is counted as wrong if its witness is not near the whole population, even though another manifold might be.
A lower end is wrong if it rules out the shape's dimension where the shape has the reach and is near.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import exactfit as ef

SIZE = 30_000  # of a population, so that a sample repeats few rows


class Population(NamedTuple):
    name: str
    dim: int
    shape_reach: float
    reach: float  # for the runs with a given scale
    make: Callable  # gives the rows, and their squared distances from the shape


def interval_about_point(rng):
    X = rng.uniform(-1, 1, (SIZE, 1))
    return X, X[:, 0] ** 2


def noisy_segment(rng):
    X = np.c_[rng.uniform(-9, 9, SIZE), rng.normal(0, 0.15, (SIZE, 2))]
    return X, (X[:, 1:] ** 2).sum(axis=1)


def square_with_strays(rng):
    """Each loss is zero or the cap, which leaves a confidence bound no slack."""
    is_stray = rng.random((SIZE, 1)) < 0.02
    X = np.c_[rng.uniform(-9, 9, (SIZE, 2)), is_stray * rng.normal(0, 100, (SIZE, 4))]
    return X, (X[:, 2:] ** 2).sum(axis=1)


def noisy_circle(rng):
    turn = rng.uniform(0, 2 * np.pi, SIZE)
    X = np.c_[np.cos(turn), np.sin(turn), np.zeros(SIZE)] + rng.normal(0, 0.05, (SIZE, 3))
    return X, (np.hypot(X[:, 0], X[:, 1]) - 1) ** 2 + X[:, 2] ** 2


POPULATIONS = [
    Population("an interval about a point", 0, math.inf, 4.0, interval_about_point),
    Population("a noisy segment", 1, math.inf, 1.0, noisy_segment),
    Population("a square with 2% of strays", 2, math.inf, 1.0, square_with_strays),
    Population("a noisy circle", 1, 1.0, 0.5, noisy_circle),
]


class Counts(NamedTuple):
    """Of runs."""

    at_most: int  # whose upper end is at most the shape's dimension
    above: int  # whose lower end is above it
    wrong_upper: int
    wrong_lower: int
    wrong_row: int  # whose row of `intervals` for the shape or the witness contradicts that one's loss


def counts(population, n, ratio, runs, **options):
    """`max_loss` is `ratio` times the shape's loss. With a ratio of None, each run chooses its own scale."""
    rows, squares = population.make(np.random.default_rng(0))
    if ratio is not None:
        options |= {"reach": population.reach, "max_loss": ratio * capped_mean(squares, population.reach)}
    outcomes = []
    for seed in range(runs):
        sample = rows[np.random.default_rng([1, seed]).integers(SIZE, size=n)]
        outcomes.append(outcome(ef.dimension_test(sample, n_jobs=1, rng=seed, **options), population, rows, squares))
    return Counts(*np.sum(outcomes, axis=0).tolist())


def outcome(test, population, rows, squares):
    dim = population.dim
    shape_loss = capped_mean(squares, test.reach) if test.reach <= population.shape_reach else math.inf
    witness_loss = 0.0 if test.witness is None else capped_mean(test.witness.squared_distance(rows), test.reach)
    is_too_high = dim < len(test.intervals) and test.intervals[dim, 0] > shape_loss
    is_too_low = test.witness is not None and test.intervals[test.upper, 1] < witness_loss
    return Counts(
        at_most=test.upper <= dim,
        above=test.lower > dim,
        wrong_upper=witness_loss > test.max_loss,
        wrong_lower=test.lower > dim and shape_loss <= test.max_loss,
        wrong_row=is_too_high or is_too_low,
    )


def capped_mean(squares, reach):
    return float(np.minimum(squares, reach * reach).mean())
