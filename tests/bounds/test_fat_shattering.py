import itertools
import math

import pytest

import exactfit as ef
from exactfit import bounds


def test_the_table_of_dimensions():
    upper = {
        method: bounds.fat_shattering_upper_bound(3, 0.1, method=method)
        for method in ("projection", "perceptron", "rademacher", "best")
    }
    assert upper == {"projection": 1_816_316, "perceptron": 1_999, "rademacher": 899, "best": 899}
    assert bounds.fat_shattering_lower_bound(3, 0.1) == 240


@pytest.mark.parametrize(("k", "gamma", "steps"), [(1, 0.5, 3), (4, 0.3, 11), (30, 0.2, 24), (2, 0.04, 624)])
def test_the_perceptron_bound_in_whole_numbers(k, gamma, steps):
    def possible(u):
        return 2**u <= sum(2**j * math.comb(u, j) * math.comb(steps, j) for j in range(steps + 1)) ** k

    u = bounds.fat_shattering_upper_bound(k, gamma, method="perceptron")
    assert possible(u)
    assert not possible(u + 1)


def test_lower_bounds_stay_below_upper_bounds():
    for k, gamma in itertools.product([1, 2, 7, 1000], [0.9, 0.5, 0.33, 0.02, 1e-6]):
        assert 1 <= bounds.fat_shattering_lower_bound(k, gamma) <= bounds.fat_shattering_upper_bound(k, gamma)
    assert bounds.fat_shattering_lower_bound(1, 0.1) == bounds.fat_shattering_upper_bound(1, 0.1) == 99


def test_the_lower_bound_is_attained():
    X, threshold, _ = ef.datasets.shattered_set(3, 4)
    assert bounds.fat_shattering_lower_bound(3, 0.33) == len(X)
    assert ef.shatter_count(X, 3, 0.33, thresholds=threshold).shattered


def test_sauer_shelah_is_attained_by_half_spaces(rng):
    assert [bounds.sauer_shelah(5, vc) for vc in range(7)] == [1, 6, 16, 26, 31, 32, 32]
    X, thresholds = rng.standard_normal((9, 3)), 1e-3 * rng.standard_normal(9)
    assert ef.shatter_count(X, 1, 0.0, thresholds=thresholds).count == bounds.sauer_shelah(9, 3)


@pytest.mark.parametrize(("m", "error"), [(500, 0.5), (10**4, 0.1), (10**7, 0.1), (10**7, 0.9)])
def test_the_projection_tails_against_their_exact_distribution(m, error):
    from scipy.stats import beta

    g = bounds.johnson_lindenstrauss_dimension(10, error)
    share = beta(g / 2, (m - g) / 2)  # of a squared length that the projection keeps
    assert 2 * 10 * (share.sf((1 + error) * g / m) + share.cdf((1 - error) * g / m)) <= 0.5
