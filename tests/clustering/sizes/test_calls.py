"""Every public call within limits on the sizes. The oracle is enumeration."""

import math
import pickle

import numpy as np
import pytest
from limited_instances import draw, limited_optimum, meets, sizes
from scipy import sparse
from searches import blobs
from sklearn.base import clone
from sklearn.datasets import load_iris
from small_instances import rounding_cost

import exactfit as ef
from exactfit.clustering import _engines
from exactfit.clustering._engines import ENGINES

OUTLIER = np.array([[0.0], [1], [2], [3], [4], [50]])


def inertia(X, labels, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    parts = [labels == label for label in np.unique(labels[weights > 0])]
    return sum(weights[p] @ ((X[p] - np.average(X[p], 0, weights[p])) ** 2).sum(axis=1) for p in parts)


def test_small_instances_equal_enumeration(rng):
    refused = 0
    for _ in range(150):
        X, weights, k, least, most, kind = draw(rng)
        optimum = limited_optimum(X, k, least, most, weights)
        if optimum == math.inf:
            with pytest.raises(ValueError, match="clusters can meet"):
                ef.kmeans(X, k, sample_weight=weights, min_size=least, max_size=most)
            refused += 1
            continue
        fit = ef.kmeans(X, k, sample_weight=weights, min_size=least, max_size=most)
        rounding = rounding_cost(X[None])[0]
        assert meets(fit.labels, k, least, most, weights), kind
        assert fit.lower_bound <= optimum * (1 + 1e-14), kind
        assert fit.loss <= optimum * (1 + 2e-6) + rounding, kind
        assert fit.status == "optimal" or rounding > 1e-7 * optimum, kind
    assert 10 < refused < 100


def test_equal_rows_may_part():
    fit = ef.kmeans([[0], [0], [0], [0], [0], [6]], 2, max_size=3)
    assert (fit.inertia, fit.status, fit.min_size, fit.max_size) == (pytest.approx(24), "optimal", None, 3)
    same = ef.kmeans(np.ones((3000, 2)), 30, min_size=100)
    assert (same.loss, same.status) == (0, "optimal")
    assert meets(same.labels, 30, 100, 100)


def test_iris_has_the_published_optimum():
    fit = ef.kmeans(load_iris().data, 3, min_size=50, max_size=50, tol=1e-4)
    assert (fit.inertia, fit.status) == (pytest.approx(81.2778), "optimal")


def test_limits_that_do_not_bind_change_nothing(rng):
    X = blobs(rng, 4000, 2, 4, 30)
    free, fit = ef.kmeans(X, 4), ef.kmeans(X, 4, min_size=10, max_size=3000)
    assert (fit.status, fit.loss) == ("optimal", pytest.approx(free.loss))
    assert (fit.labels == free.labels).all()
    assert ef.kmeans(X, 4, min_size=0, max_size=math.inf).max_size is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 2}, "hold at most 4, but there are 6 rows"),
        ({"min_size": 4}, "need at least 8"),
        ({"min_size": 1, "sample_weight": np.full(6, 1 / 6)}, "a size is a sum of weights"),
        ({"min_size": 4, "max_size": 3}, "is above max_size"),
        ({"max_size": 6, "sample_weight": [7, 1, 1, 1, 1, 1]}, "one row weighs 7"),
        ({"max_size": 9, "sample_weight": [5, 5, 5, 1, 1, 0]}, "cannot be shared out"),
        ({"max_size": 13, "sample_weight": [8, 8, 3, 3, 3, 1]}, "every way to share out the rows was tried"),
        ({"min_size": 1, "sample_weight": [9, 0, 0, 0, 0, 0]}, "one row weighs|none may be empty"),
        ({"min_size": -1}, "at least 0"),
        ({"max_size": 0}, "above 0"),
        ({"max_size": math.nan}, "must be finite"),
        ({"max_size": [3, 3]}, "must be a number"),
        ({"min_size": 2e-20, "sample_weight": [1e-20] * 5 + [1]}, "range too widely"),
    ],
)
def test_limits_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ef.kmeans(OUTLIER, 2, **options)


@pytest.mark.parametrize("n", [100, 1500])
def test_a_search_that_finds_no_way_says_so(n, rng):
    """No sum of these weights is within a billionth of half of their total, but nothing quick shows that."""
    weights = np.append(np.full(n - 1, 2.0), 2 + math.pi)
    with pytest.raises(ValueError, match="found no 2 clusters that meet max_size"):
        ef.kmeans(
            rng.normal(size=(n, 9)), 2, sample_weight=weights, max_size=weights.sum() / 2, prove=False, work_limit=0.01
        )


def test_sums_of_weights_are_not_lost_to_rounding(rng):
    X = rng.normal(size=(30, 2))
    assert (
        sizes(ef.kmeans(X, 3, sample_weight=np.full(30, 0.1), max_size=1, prove=False).labels, 3).tolist() == [10] * 3
    )
    tenths = np.tile([0.1, 0.2, 0.7], 10)
    assert meets(ef.kmeans(X, 5, sample_weight=tenths, min_size=2, prove=False).labels, 5, 2, 2, tenths)
    with pytest.raises(ValueError, match="can meet"):  # whole weights get no such grace
        ef.kmeans(X[:4], 2, sample_weight=1e12 + np.array([0, 0, 0, 2]), max_size=2e12 + 1)


def test_certify_compares_within_the_limits():
    even = [0, 0, 0, 1, 1, 1]
    assert ef.certify(OUTLIER, even).status == "suboptimal"
    certificate = ef.certify(OUTLIER, even, max_size=3)
    assert (certificate.status, certificate.max_size) == ("optimal", 3)
    worse = ef.certify(OUTLIER, [0, 1, 0, 1, 0, 1], max_size=3)
    assert (worse.status, worse.best_labels.tolist()) == ("suboptimal", even)
    with pytest.raises(ValueError, match="breaks max_size=3: the sizes of its 2 clusters are from 1 to 5"):
        ef.certify(OUTLIER, [0] * 5 + [1], max_size=3)
    with pytest.raises(ValueError, match="breaks min_size=1"):
        ef.certify(OUTLIER, even, k=3, min_size=1)


def test_certify_takes_the_limits_and_the_labels_of_a_fit():
    for fitted in ef.kmeans(OUTLIER, 2, min_size=3), ef.ExactKMeans(2, min_size=3).fit(OUTLIER):
        assert (ef.certify(OUTLIER, fitted).status, ef.certify(OUTLIER, fitted).min_size) == ("optimal", 3)
    assert ef.certify(OUTLIER, ef.kmeans(OUTLIER, 2, min_size=3), min_size=0).status == "suboptimal"


def test_predict_gives_the_nearest_centre():
    fit, model = ef.kmeans(OUTLIER, 2, min_size=3), clone(ef.ExactKMeans(2, min_size=3))
    assert model.fit_predict(OUTLIER[::-1]).tolist() == [1, 1, 1, 0, 0, 0]
    assert fit.predict(OUTLIER).tolist() == model.predict(OUTLIER).tolist() == [0, 0, 0, 0, 0, 1]
    assert model.cluster_centers_.ravel().tolist() == pytest.approx([1, 19])
    assert (model.inertia_, model.status_) == (pytest.approx(fit.inertia), "optimal")
    assert pickle.loads(pickle.dumps(fit)).min_size == 3


def test_a_batch_equals_enumeration(rng):
    samples, weights = rng.normal(size=(12, 7, 2)) ** 3, rng.integers(1, 3, (12, 7))
    fits = ef.kmeans_batch(samples, 2, sample_weight=weights, min_size=3, max_size=8)
    optima = [limited_optimum(X, 2, 3, 8, w) for X, w in zip(samples, weights, strict=True)]
    assert fits.loss == pytest.approx(optima)
    assert (fits.status == "optimal").all()
    assert (fits.loss > 1.01 * ef.kmeans_batch(samples, 2, sample_weight=weights).loss).any()
    with pytest.raises(ValueError, match="sample 1: no 2 clusters can meet"):
        ef.kmeans_batch([samples[0], samples[1, :3]], 2, min_size=2)


@pytest.mark.parametrize("kernel", [None, lambda A, B: A @ B.T])
def test_with_no_time_the_limits_still_hold(kernel, rng):
    samples = rng.normal(size=(30, 40, 3)) ** 3
    fits = ef.kmeans_batch(samples, 4, max_size=10, kernel=kernel, time_limit=0)
    assert all(meets(labels, 4, 10, 10) for labels in fits.labels)
    X, weights = rng.normal(size=(3000, 3)) ** 3, rng.integers(1, 9, 3000)
    for options in {"time_limit": 0}, {"work_limit": 0}, {"work_limit": 0, "prove": False}:
        fit = ef.kmeans(X, 7, sample_weight=weights, max_size=weights.sum() / 6.9, kernel=kernel, **options)
        assert meets(fit.labels, 7, 0, weights.sum() / 6.9, weights)
        assert fit.status in ("time_limit", "work_limit")


def test_a_path_may_rise_under_a_least_size():
    X = np.repeat([[0.0], [10]], 3, axis=0) + np.arange(6)[:, None] / 10
    path = ef.kmeans_path(X, [1, 2, 3], min_size=2)
    assert path.loss == pytest.approx([limited_optimum(X, k, 2, 6) for k in (1, 2, 3)])
    assert path.loss[2] > path.loss[1] > path.lower_bound[1] * (1 - 1e-6)
    assert (path.status == "optimal").all()
    capped = ef.kmeans_path(OUTLIER, [2, 3, 7], max_size=3)
    assert capped.loss == pytest.approx([limited_optimum(OUTLIER, 2, 0, 3), limited_optimum(OUTLIER, 3, 0, 3), 0])
    with pytest.raises(ValueError, match="no 4 clusters can meet"):
        ef.kmeans_path(X, [2, 4], min_size=2)


def test_every_kind_of_input_gives_the_same_optimum(rng):
    X = rng.integers(4, size=(70, 5)) * (rng.random((70, 5)) < 0.5) + 9 * (np.arange(70) < 8)[:, None]
    options = {"min_size": 30, "tol": 1e-3}
    fit = ef.kmeans(X, 2, **options)
    others = [
        ef.kmeans(sparse.csr_array(X), 2, **options),
        ef.kmeans(X @ X.T, 2, kernel="precomputed", **options),
        ef.kmeans(X.astype(np.float32) + 1e4, 2, init=X[:2] + 1e4, **options),
        ef.kmeans(np.r_[X, X[:5] + 99], 2, sample_weight=np.arange(75) < 70, **options),
    ]
    for other in [fit, *others]:
        assert (other.status, other.loss) == ("optimal", pytest.approx(fit.loss, rel=1e-3))
        assert meets(other.labels[:70], 2, 30, 40)


def test_far_rows_that_may_stay_apart_hide_nothing(rng):
    X = np.r_[rng.normal(size=(8, 2)), [[1e30, 0]]]
    fit = ef.kmeans(X, 3, max_size=4)
    assert (fit.status, fit.inertia) == ("optimal", pytest.approx(8 * limited_optimum(X[:8], 2, 0, 4)))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_many_rows_are_fitted_as_they_are(dtype, rng, monkeypatch):
    monkeypatch.setattr(_engines, "solve", None)  # which would work on a float64 copy
    X = (blobs(rng, 20_000, 12, 3, 2) * 8 + 128).clip(0, 255).astype(dtype)
    options = {"min_size": 400, "max_size": 520, "prove": False, "work_limit": 0.025}
    fit = ef.kmeans(X, 40, n_jobs=1, **options)
    assert meets(fit.labels, 40, 400, 520)
    assert fit.inertia == pytest.approx(inertia(X.astype(float), fit.labels))
    assert fit.loss < 1.06 * ef.kmeans(X, 40, prove=False, work_limit=0.025).loss
    assert (ef.kmeans(X, 40, n_jobs=3, **options).labels == fit.labels).all()


@pytest.mark.parametrize(("k", "counted"), [(1, 3000), (8, 5), (8, 9), (8, 2000)])
def test_many_rows_of_which_few_count(k, counted, rng):
    X, weights = rng.normal(size=(3000, 4)).astype(np.float16), np.arange(3000) < counted
    fit = ef.kmeans(X, k, sample_weight=weights, max_size=-(-counted // k), prove=False, work_limit=0)
    assert meets(fit.labels, k, 0, -(-counted // k), weights)
    assert fit.inertia == pytest.approx(inertia(X.astype(float), fit.labels, weights))


def test_results_do_not_depend_on_the_threads(rng):
    X, weights = rng.normal(size=(2500, 4)), rng.uniform(1, 5, 2500)
    fits = [ef.kmeans(X, 9, sample_weight=weights, max_size=850, prove=False, n_jobs=jobs) for jobs in (1, 3)]
    assert (fits[0].labels == fits[1].labels).all()
    assert fits[0].inertia == pytest.approx(inertia(X, fits[0].labels, weights))


def test_the_heuristic_alone_mostly_finds_the_optimum(rng):
    found = tried = 0
    while tried < 40:
        X, weights = rng.normal(size=(9, 2)), rng.integers(1, 6, 9) if tried % 2 else np.ones(9)
        least, most = weights.sum() // 3 - 1, weights.sum() // 3 + 1
        if (optimum := limited_optimum(X, 3, least, most, weights)) < math.inf:
            with ENGINES.without("enumeration within limits"):
                fit = ef.kmeans(X, 3, sample_weight=weights, min_size=least, max_size=most, prove=False)
            assert meets(fit.labels, 3, least, most, weights)
            found, tried = found + (fit.loss < optimum * (1 + 1e-9)), tried + 1
    assert found >= 34


@pytest.mark.parametrize(("n", "k"), [(60, 12), (400, 20), (3000, 15)])
def test_capacities_with_no_room_to_spare_are_met(n, k, rng):
    weights = rng.integers(1, 20, n)
    weights[: -weights.sum() % k] += 1
    size, X = weights.sum() // k, rng.random((n, 2))
    fit = ef.kmeans(X, k, sample_weight=weights, min_size=size, max_size=size, prove=False)
    assert sizes(fit.labels, k, weights).tolist() == [size] * k
    assert fit.loss < (1.15 + 15 * k / n) * ef.kmeans(X, k, sample_weight=weights, prove=False).loss
