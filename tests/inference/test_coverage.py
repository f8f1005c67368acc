import numpy as np
import pytest
from known_populations import POPULATIONS, excesses, intervals
from scipy.stats import binom

DELTA = 0.2  # large, so that a few runs can show a fault


def name(population):
    return f"{population.name}-{type(population.family).__name__}"


@pytest.mark.parametrize("population", POPULATIONS, ids=name)
def test_intervals_hold_the_best_loss(population):
    repeats = 3 if population.is_slow else 25
    lower, truth, upper = intervals(population, 300, DELTA, repeats)
    assert ((lower > truth) | (upper < truth)).sum() <= binom.isf(0.01, repeats, DELTA / 2)
    assert np.median(lower) > 0
    assert np.median(upper / truth) < 4


@pytest.mark.parametrize("population", [p for p in POPULATIONS if p.loss_of], ids=name)
def test_excess_bounds_hold(population):
    excess, bound, _ = excesses(population, 0.1, DELTA, 10)
    assert (excess >= -1e-12).all()
    assert (excess <= bound).all()
    assert (bound <= 0.1).all()
