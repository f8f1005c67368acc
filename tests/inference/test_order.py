"""The check of the rows' order, by its rates on random processes."""

import numpy as np
import pytest
from known_processes import DEPENDENT, INDEPENDENT, autoregressive, noise, runs, smooth
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_wine

from exactfit.inference._draws import draws_in
from exactfit.inference._order import order_of


def order(X):
    return order_of(X.__getitem__, *X.shape)


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_raise_no_alarm(name, rng):
    for n, m in zip(np.geomspace(100, 6000, 12).astype(int), [1, 2, 3, 10] * 3, strict=True):
        assert order(INDEPENDENT[name](n, m, rng)).span == 1


@pytest.mark.parametrize("name", DEPENDENT)
def test_dependent_rows_are_noticed(name, rng):
    assert sum(order(DEPENDENT[name](3000, m, rng)).span > 1 for m in [1, 2, 3, 10] * 2) >= 7


def test_tables_of_every_small_size(rng):
    for n in range(1, 70):
        assert order(noise(n, 2, rng)).span == order(np.ones((n, 2))).span == 1
        assert n < 40 or order(np.arange(n)[:, None]).span > 1


@pytest.mark.parametrize(("load", "is_sorted"), [(load_digits, False), (load_iris, True), (load_wine, True)])
def test_real_files_of_classes(load, is_sorted):
    assert order(load().data) == (1, is_sorted)


@pytest.mark.parametrize("correlation", [-0.8, 0.6, 0.9, 0.98])
@pytest.mark.parametrize("series", [1, 3])
def test_the_span_is_about_where_the_correlation_falls_to_a_tenth(correlation, series, rng):
    X = autoregressive(30_000, 5 * series, rng, correlation).reshape(-1, 5)
    assert 0.7 < order(X).span / (series * np.log(0.1) / np.log(abs(correlation))) < 1.7


@pytest.mark.parametrize("count", [2, 5, 30])
def test_sorted_classes_that_are_each_a_series_keep_the_span_of_the_series(count, rng):
    span, is_sorted = order(autoregressive(12_000, 8, rng, 0.6) + 2 * runs(12_000, 8, rng, count, spread=0))
    assert 3 <= span <= 8
    assert is_sorted


def test_digits_sorted_by_class_are_counted_about_by_writer():
    X, y = load_digits(return_X_y=True)
    assert 80 < draws_in(X[np.argsort(y, kind="stable")], None).count < 200


def test_a_walk_and_a_long_cycle_leave_too_few_stretches(rng):
    turn = np.arange(5000) / 9
    for X in noise(5000, 3, rng).cumsum(axis=0), np.c_[np.cos(turn), np.sin(turn)]:
        assert draws_in(X, None).are_too_few


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e-130,
        lambda X: X * 1e130,
        lambda X: np.insert(X, [5, 900, 901], 1e12, axis=0),
        lambda X: (20 * X).astype(np.int8),
        lambda X: np.tile(X, 20).astype(np.float16),
        lambda X: sparse.hstack([sparse.csr_array((len(X), 100_000)), X], format="csr"),
    ],
)
def test_offsets_units_far_rows_and_formats_change_little(change, rng):
    assert 20 < draws_in(change(smooth(3000, 6, rng, 10)), None).span < 50
    assert draws_in(change(runs(3000, 6, rng, 10)), None).are_sorted
    assert not draws_in(change(noise(3000, 6, rng)), None).are_sorted


def test_a_huge_series_is_read_only_in_part(rng):
    levels, read = noise(10_007, 3, rng), []

    def rows(numbers):
        read.append(len(numbers))
        return levels[numbers // 10**8]

    assert 0.8e8 < order_of(rows, 10**12, 3).span < 2e8
    assert sum(read) < 250_000
