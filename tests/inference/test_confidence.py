import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import binom

from exactfit._core import betting
from exactfit._core.betting import mean_at_least, mean_at_most
from exactfit.inference._confidence import Shares, best_tilt, chernoff_at_least


@pytest.mark.parametrize("n", [5, 60, 600])
def test_exact_coverage_for_coin_flips(n):
    hits, delta = np.arange(n + 1), 0.1
    lower = np.array([mean_at_least(np.repeat([1.0, 0.0], [h, n - h]), delta) for h in hits])
    chernoff = np.array([chernoff_at_least(h / n, n, 1.0, delta, 0.3) for h in hits])
    for p in np.linspace(0.001, 0.999, 200):
        assert binom.pmf(hits, n, p)[lower > p].sum() <= delta
        assert binom.pmf(hits, n, p)[chernoff > p].sum() <= delta


def test_the_bound_holds_at_every_stopping_time(rng):
    """Lognormal values have no upper limit, and looking 12 times costs nothing more."""
    draws = rng.lognormal(0, 1, (60, 120))
    broken = [any(mean_at_least(row[:end], 0.3) > math.exp(0.5) for end in range(10, 121, 10)) for row in draws]
    assert np.mean(broken) <= 0.3


def test_the_bound_adapts_to_the_variance(rng):
    values = rng.uniform(0, 0.01, 10_000)
    hoeffding = 4 * math.sqrt(math.log(20) / 20_000)
    assert 0 < mean_at_most(values, 4.0, 0.05) - values.mean() < hoeffding / 20


def test_worse_values_never_give_a_better_bound(rng):
    for n in 30, 3000:
        values = rng.exponential(1, n)
        assert mean_at_least(values * (rng.random(n) < 0.9), 0.05) < mean_at_least(values, 0.05) < values.mean()


def test_the_histogram_errs_on_the_safe_side(rng, monkeypatch):
    values = rng.exponential(1, 5000)
    binned = mean_at_least(values, 0.05)
    monkeypatch.setattr(betting, "_NODES", 10_000)
    assert 0.9999 * mean_at_least(values, 0.05) < binned <= mean_at_least(values, 0.05)


@pytest.mark.parametrize(("mean", "n"), [(0.2, 100), (0.01, 10_000), (3.0, 50)])
def test_the_best_tilt_gives_the_kullback_leibler_bound(mean, n):
    p = mean / 4
    exact = 4 * brentq(lambda q: n * (rel_entr(p, q) + rel_entr(1 - p, 1 - q)) - math.log(20), 1e-12, p)
    assert 0.995 * exact < chernoff_at_least(mean, n, 4.0, 0.05, best_tilt(mean, n, 4.0, 0.05)) <= exact


@pytest.mark.parametrize("fitted", [False, True])
def test_the_shares_of_delta_add_up(fitted):
    def total(**look):
        return sum(vars(Shares.of(0.05, ball_is_fitted=fitted, **look)).values())

    assert total() == pytest.approx(0.05)
    assert 0.0499 < sum(total(look=look) for look in range(3000)) < 0.05
