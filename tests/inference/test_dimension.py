import numpy as np
import pytest
from known_shapes import rows_of
from scipy.stats import binom
from sklearn.datasets import make_swiss_roll

import exactfit as ef


def test_a_swiss_roll_has_two_dimensions_whatever_a_few_outliers_say(rng):
    X = make_swiss_roll(10_000, noise=0.05, random_state=1)[0]
    X[:9] = rng.standard_normal((9, 3)) * rng.choice([30, 1e9], (9, 1))
    result = ef.dimension_test(X)
    assert (result.lower, result.upper, result.witness.topology) == (2, 2, "sheet")
    assert not result.cut_short
    assert result.witness.reach >= result.reach
    assert result.intervals[1, 0] > result.max_loss >= result.intervals[2, 1]
    assert repr(result).startswith("The dimension is about 2. At the scale below it is 2, with probability 0.95.")


def test_noise_gets_a_wide_honest_interval(rng):
    result = ef.dimension_test(rng.standard_normal((3000, 12)))
    assert 7 <= result.lower <= 12
    assert result.upper >= 10


def test_coverage_when_a_line_is_barely_not_near():
    """No curve of this reach is 1% nearer to the three rails than the middle one, whose loss is 0.05."""

    def upper(seed, max_loss):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.uniform(-9, 9, 2000), rng.choice([-0.5, 0, 0.5], 2000, p=[0.1, 0.8, 0.1])]
        return ef.dimension_test(X, reach=1.0, max_loss=max_loss, delta=0.1, work_limit=0, rng=seed).upper

    assert sum(upper(seed, 0.0495) < 2 for seed in range(30)) <= binom.isf(0.01, 30, 0.05)
    assert [upper(seed, 0.075) for seed in range(3)] == [1, 1, 1]


def test_each_dimensions_interval_holds_a_known_loss():
    """A point is the best 0-dimensional member here, and no distance from it reaches the cap."""
    misses = 0
    for seed in range(30):
        X = np.random.default_rng(seed).uniform(-1, 1, (400, 1))
        lower, upper = ef.dimension_test(X, reach=4.0, max_loss=0.01, delta=0.2, rng=seed).intervals[0]
        misses += not lower <= 1 / 3 <= upper
        assert lower > 0.01
    assert misses <= binom.isf(0.01, 30, 0.2)


def test_the_printout_names_what_is_in_the_way(rng):
    circle = rows_of("ellipse", 3000, 0.002, rng)
    assert "too few rows" in " ".join(repr(ef.dimension_test(circle[:100])).split())
    assert "allow more time" in repr(ef.dimension_test(circle, time_limit=0))


def test_equal_rows_have_dimension_zero():
    result = ef.dimension_test(np.ones((2000, 3)))
    assert (result.lower, result.upper) == (0, 0)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [(5, {}, "5 rows"), (50, {"reach": 1, "max_loss": 1}, "below the squared reach"), (50, {"reach": 0}, "reach")],
)
def test_errors(rows, options, message, rng):
    with pytest.raises(ValueError, match=message):
        ef.dimension_test(rng.random((rows, 3)), **options)


def test_manifold_test_takes_free_forms_and_flatness(rng):
    X = rows_of("klein", 12_000, 0.01, rng)
    near = ef.manifold_test(X, ef.Manifolds(2, reach=0.3), max_loss=0.02)
    assert (near.verdict, near.witness.topology) == ("near", "klein")
    assert ((X - near.witness.project(X)) ** 2).sum(axis=1).mean() < 1e-3
    far = ef.manifold_test(X, ef.Manifolds(1, reach=0.8), max_loss=0.004)
    assert far.verdict == "far"
    assert "too flat" in far.lower_method


def test_a_larger_family_gives_no_worse_a_witness(rng):
    X = rows_of("ellipse", 1500, 0.01, rng)
    families = [
        ef.Manifolds(1, 6.5, 1.0),
        ef.Manifolds(1, 7.5, 1.0),
        ef.Manifolds(1, 7.5, 0.5),
        ef.Manifolds(1, reach=0.5),
    ]
    tests = [ef.manifold_test(X, family, max_loss=0, work_limit=1) for family in families]
    losses = np.array([test.witness_loss for test in tests])
    assert (losses[1:] <= 1.01 * losses[:-1]).all()
    assert all(test.witness.belongs_to(test.family) and test.lower <= 6.5e-4 for test in tests[2:])


@pytest.mark.parametrize(
    "call",
    [
        lambda family: ef.bounds.sample_size(family, 0.1, 0.1),
        lambda family: ef.bounds.u_ext(family, 0.1),
        lambda family: ef.bounds.minimax_loss(family, 9),
    ],
)
def test_no_sample_size_is_enough_without_a_volume(call):
    with pytest.raises(ValueError, match=r"needs a volume|no sample size"):
        call(ef.Manifolds(2, reach=0.1))
