import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import exactfit as ef


def best_by_enumeration(values, weights, k):
    distinct = np.unique(values)
    best = np.inf, None
    for inner in itertools.combinations(distinct[:-1], k - 1):
        labels = np.searchsorted(inner, values)
        means = np.bincount(labels, weights * values) / np.bincount(labels, weights)
        loss = np.average((values - means[labels]) ** 2, weights=weights)
        best = min(best, (loss, [distinct[0], *inner, distinct[-1]]))
    return best


@pytest.mark.parametrize("k", [1, 2, 4])
def test_the_breaks_are_the_best_of_all(k, rng):
    for _ in range(10):
        values, weights = rng.lognormal(size=12)[rng.integers(12, size=25)], rng.lognormal(size=25)
        loss, breaks = best_by_enumeration(values, weights, k)
        classes = ef.natural_breaks(values, k, sample_weight=weights)
        assert (classes.status, classes.breaks.tolist()) == ("optimal", breaks)
        assert classes.loss == pytest.approx(loss)
        assert classes.explained == pytest.approx(1 - loss / np.cov(values, aweights=weights, bias=True), abs=1e-12)
        assert (np.diff(classes.centers) > 0).all()
        np.testing.assert_array_equal(classes.labels, pd.cut(values, breaks, labels=False, include_lowest=True))
        np.testing.assert_array_equal(classes.labels, pickle.loads(pickle.dumps(classes)).predict(values))


def test_a_column_of_any_kind_gives_the_same_classes():
    frame = pd.DataFrame({"x": [9, 0, 2, 11]}, index=list("abcd"))
    for values in (frame, frame["x"], frame["x"].astype("Int64"), frame.to_numpy(np.uint8), [9, 0, 2, 11]):
        assert ef.natural_breaks(values, 2).breaks.tolist() == [0, 2, 11]
    assert ef.natural_breaks(frame, 2).predict([-5, 2, 2.1, 99]).tolist() == [0, 0, 1, 1]


def test_values_of_no_weight_lie_within_the_breaks():
    classes = ef.natural_breaks([-50, 0, 2, 4, 9, 11, 70], 2, sample_weight=[0, 1, 1, 0, 1, 1, 0])
    assert (classes.breaks.tolist(), classes.centers.tolist()) == ([-50, 4, 70], [1, 10])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 1, 2, 2], "only 2 distinct values"),
        ([1, 2, np.nan, 4], "values has NaN in row 2"),
        (np.ones((4, 2)), "one column"),
        ([], "empty"),
        (["a", "b", "c"], "real numbers"),
    ],
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        ef.natural_breaks(values, 3)


@pytest.mark.parametrize("seed", range(40))
def test_short_columns_get_the_classes_that_quantize_gives(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(30, 400), rng.integers(1, 9)
    values = (rng.standard_t(2, 2 * n) * 10.0 ** rng.integers(-130, 130) + (seed % 5 == 0) * 1e9)[::2]
    values = rng.permutation(n) % 12 * 1.0 if seed % 4 == 0 or len(set(values)) < 20 else values
    weights = np.r_[np.ones(20), rng.integers(3, size=n - 20) * 1e40] if seed % 2 else None
    classes, expected = (
        ef.natural_breaks(values, k, sample_weight=weights),
        ef.quantize(values, k, sample_weight=weights),
    )
    np.testing.assert_array_equal(classes.labels, expected.codes)
    np.testing.assert_allclose(classes.centers, expected.codebooks, rtol=1e-12)
    np.testing.assert_allclose([classes.loss, classes.lower_bound], [expected.loss, expected.lower_bound], rtol=1e-9)
    assert classes.status == expected.status
