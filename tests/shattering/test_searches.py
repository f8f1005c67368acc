import numpy as np
import pytest

import exactfit as ef
from exactfit.shattering import _frame, largest_shattered_subset, shatter_coefficient


def test_the_search_finds_thresholds_that_shatter():
    X, _, margin = ef.datasets.shattered_set(3, 3)
    for points, gamma in (np.eye(5), 0.45), (X, 0.99 * margin):
        result = shatter_coefficient(points, 3, gamma)
        assert (result.lower_bound, result.status) == (2 ** len(points), "optimal")
        assert ef.shatter_count(points, 3, gamma, thresholds=result.thresholds).shattered


def test_copies_of_a_point_need_a_staircase_and_stay_a_lower_bound():
    result = shatter_coefficient(np.ones((4, 1)), 2, 0.1)
    assert result.lower_bound == 5
    assert result.status == "stalled"
    assert ef.shatter_count(np.ones((4, 1)), 2, 0.1, thresholds=result.thresholds).count == 5


def test_a_margin_wider_than_the_points_leaves_one_pattern():
    assert shatter_coefficient(np.eye(3), 2, 5.0).lower_bound == 1
    assert largest_shattered_subset(np.eye(3), 2, 5.0).lower_bound == 0


def test_a_shattered_set_is_found_among_useless_rows(rng):
    X, _, margin = ef.datasets.shattered_set(2, 3)
    X = rng.permutation(np.vstack([X, X[:2], rng.normal(0, 0.01, (80, X.shape[1]))]))
    result = largest_shattered_subset(X, 2, 0.95 * margin)
    assert 6 <= result.lower_bound == len(result.indices) <= ef.bounds.fat_shattering_upper_bound(2, 0.95 * margin)
    assert ef.shatter_count(X[result.indices], 2, 0.95 * margin, thresholds=result.thresholds).shattered


def test_one_vector_shatters_no_more_points_than_the_dimension():
    assert largest_shattered_subset(ef.datasets.sphere(7, 2), 1, 0.05).lower_bound == 3


def test_a_time_limit_is_reported():
    assert shatter_coefficient(np.eye(30), 2, 0.2, time_limit=0.05).status == "time_limit"
    assert largest_shattered_subset(np.eye(60), 2, 0.01, time_limit=0.05).status == "time_limit"


@pytest.mark.parametrize("search", [ef.shatter_count, shatter_coefficient, largest_shattered_subset])
@pytest.mark.parametrize(("dim", "k", "gamma"), [(63, 8, 0.08), (7, 4, 0.02), (3, 6, 0.002)])
@pytest.mark.parametrize("work_limit", [0.005, 0.03])
def test_a_work_limit_is_kept_and_reported(monkeypatch, search, dim, k, gamma, work_limit):
    spent, count_subtree = [], _frame.count_subtree

    def counted(*arguments):
        result = count_subtree(*arguments)
        spent.append(result[2])
        return result

    monkeypatch.setattr(_frame, "count_subtree", counted)
    assert search(ef.datasets.sphere(64, dim), k, gamma, work_limit=work_limit).status == "work_limit"
    assert 0 < sum(spent) <= 1.25 * work_limit * _frame.WORK_PER_SECOND
