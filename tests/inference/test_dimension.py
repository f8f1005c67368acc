import known_dimensions
import numpy as np
import pytest
from known_shapes import rows_of
from scipy.stats import binom
from sklearn.datasets import make_swiss_roll

import exactfit as ef
from exactfit.inference import dimension
from exactfit.manifolds._dimension import Proposer


def words(result):
    return " ".join(repr(result).split())


def linked_circles(rng):
    circle = ef.datasets.sphere(3000, 1, rng=rng)
    first, second = np.c_[circle[:1500], np.zeros(1500)], np.c_[circle[1500:, 0] + 1, np.zeros(1500), circle[1500:, 1]]
    return rng.permutation(np.vstack([first, second]))


def saddle(rng, dim, n):
    base = rng.standard_normal((n, dim))
    return np.c_[base, 0.1 * base**2 @ (-1) ** np.arange(dim), np.zeros(n)]


def helix(rng):
    turn = rng.uniform(0, 12 * np.pi, 3000)
    return np.c_[np.cos(turn), np.sin(turn), turn / 20]


def test_a_swiss_roll_has_two_dimensions_whatever_a_few_outliers_say(rng):
    X = make_swiss_roll(10_000, noise=0.05, random_state=1)[0]
    X[:9] = rng.standard_normal((9, 3)) * rng.choice([30, 1e9], (9, 1))
    result = ef.dimension_test(X)
    assert (result.lower, result.upper, result.witness.topology) == (2, 2, "sheet")
    assert not result.cut_short
    assert result.witness.reach >= result.reach
    assert result.intervals[1, 0] > result.max_loss >= result.intervals[2, 1]
    assert repr(result).startswith("The dimension is about 2. At the scale given below, it is 2, with probability")


@pytest.mark.parametrize(
    ("make", "dim", "kind"),
    [
        (helix, 1, "an arc"),
        (linked_circles, 1, "the union"),
        (lambda rng: ef.datasets.flat_torus(4000, (1, 1, 1), ambient_dim=8, rng=rng), 3, "a flat torus"),
        (lambda rng: ef.datasets.sphere(4000, 3, ambient_dim=6, rng=rng), 3, "3-sphere"),
        (lambda rng: saddle(rng, 3, 3000), 3, "a sheet"),
        (lambda rng: saddle(rng, 4, 4000), 4, "a sheet"),
        (lambda rng: saddle(rng, 5, 6000), 5, "a sheet"),
    ],
    ids=["helix", "union", "3-torus", "3-sphere", "3-sheet", "4-sheet", "5-sheet"],
)
def test_the_default_scale_pins_shapes_of_every_kind(make, dim, kind, rng):
    X = make(rng)
    result = ef.dimension_test(X[200:])
    assert (result.estimate, result.lower, result.upper) == (dim, dim, dim)
    assert kind in str(result.witness)
    assert result.witness.reach >= result.reach
    assert np.minimum(result.witness.squared_distance(X[:200]), result.reach**2).mean() <= result.max_loss


def test_the_held_out_rows_choose_nothing(monkeypatch, rng):
    """They are replaced by noise, which changes the interval and nothing else."""
    X, seen, choose = rows_of("ellipse", 2000, 0.002, rng), [], dimension.choose
    monkeypatch.setattr(dimension, "choose", lambda rows, *rest: seen.append(rows[:]) or choose(rows, *rest))
    first = ef.dimension_test(X, groups="rows")
    is_held_out = ~np.isin(X[:, 0], seen[0][:, 0])
    assert is_held_out.sum() == first.n_held_out == 1000
    X[is_held_out] = rng.standard_normal((1000, 7))
    second = ef.dimension_test(X, groups="rows")
    assert (first.estimate, first.reach, first.max_loss) == (second.estimate, second.reach, second.max_loss)
    np.testing.assert_array_equal(first.band, second.band)
    assert (first.upper, second.upper) == (1, 7)


@pytest.mark.parametrize("population", known_dimensions.POPULATIONS[:3], ids=lambda population: population.name)
def test_coverage_on_both_sides_of_the_threshold(population):
    options = {"delta": 0.1, "work_limit": 0}
    barely_far = known_dimensions.counts(population, 1000, 0.995, 20, **options)
    assert max(barely_far.wrong_upper, barely_far.wrong_row) <= binom.isf(0.01, 20, 0.05)
    clearly_near = known_dimensions.counts(population, 1000, 3, 2, **options)
    assert clearly_near == (2, 0, 0, 0, 0)


def test_a_failed_search_is_reported_and_no_upper_end_is_claimed(monkeypatch, rng):
    monkeypatch.setattr(Proposer, "smooth", lambda *_, **__: iter(()))
    result = ef.dimension_test(make_swiss_roll(2500, random_state=0)[0])
    assert (result.estimate, result.lower, result.upper, result.witness) == (2, 2, 3, None)
    assert "is at least 2, with probability 0.95. No upper end is proven." in words(result)
    assert "No fit of dimension 2 with a proven reach was found" in words(result)


def test_a_search_that_ran_out_says_that_the_scale_may_differ(rng):
    result = ef.dimension_test(helix(rng), work_limit=0.1)
    assert result.cut_short
    assert "The search for this scale was cut short" in words(result)


@pytest.mark.parametrize("far", [30, 1e9])
@pytest.mark.parametrize(("noise", "scale"), [(0, {}), (0, {"reach": 1}), (0.01, {"reach": 1})])
def test_a_few_outliers_do_not_spoil_the_witness_of_dimension_zero(noise, scale, far, rng):
    centers = 5 * np.eye(3, 6)
    X = centers[rng.integers(3, size=4000)] + noise * rng.standard_normal((4000, 6))
    X[:8] = far * rng.standard_normal((8, 6))
    result = ef.dimension_test(X, **scale)
    assert (result.lower, result.upper) == (0, 0)
    np.testing.assert_allclose(np.unique(result.witness.centers.round(1), axis=0), centers[::-1])


@pytest.mark.parametrize("shape", [(24, 700), (20, 5000), (40, 161)])
@pytest.mark.parametrize("scale", [{}, {"reach": 10}])
def test_few_wide_rows_get_no_upper_end(shape, scale, rng):
    result = ef.dimension_test(rng.standard_normal(shape), **scale)
    assert result.lower < shape[0]
    assert (result.upper, result.witness) == (shape[1], None)
    assert "No upper end is proven" in words(result)


def test_loud_noise_is_not_counted_as_dimensions(rng):
    X = ef.datasets.embed(rng.uniform(-1.7, 1.7, (4000, 5)), 23, noise=0.15, rng=rng)
    result = ef.dimension_test(X)
    assert (result.estimate, result.upper) == (5, 5)
    assert result.lower >= 3


def test_noise_gets_a_wide_honest_interval(rng):
    result = ef.dimension_test(rng.standard_normal((3000, 12)))
    assert 7 <= result.lower <= 12
    assert result.upper >= 10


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
    assert "too few rows" in words(ef.dimension_test(circle[:100]))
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
