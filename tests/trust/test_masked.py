import dask.array as da
import numpy as np
import pytest

import exactfit as ef

CLEAN = np.array([[0.0, 1], [1, 0], [10, 3], [11, 2], [-9999, 0]])
MASKED = np.ma.masked_equal(CLEAN, -9999)
CALLS = {
    "kmeans": lambda X: ef.kmeans(X, 2),
    "certify": lambda X: ef.certify(X, [0, 0, 1, 1, 1]),
    "kmeans_batch": lambda X: ef.kmeans_batch([X], 2),
    "fit_curve": lambda X: ef.fit_curve(X, 1.0),
    "fit_curve_batch": lambda X: ef.fit_curve_batch([X], 1.0),
    "curve_path": lambda X: ef.curve_path(X),
    "fit_manifold": lambda X: ef.fit_manifold(X, 1),
    "kmeans_path": lambda X: ef.kmeans_path(X, [1, 2]),
    "quantize": lambda X: ef.quantize(X, 2),
    "init": lambda X: ef.kmeans(CLEAN, 5, init=X),
    "dimension_test": ef.dimension_test,
    "manifold_test": lambda X: ef.manifold_test(X, ef.Points(1), max_loss=1),
    "subsample_fit": lambda X: ef.subsample_fit(X, ef.Points(1), eps=1),
    "sampler": lambda X: ef.subsample_fit(lambda n, rng: X, ef.Points(1), eps=1),
    "shatter_count": lambda X: ef.shatter_count(X, 1, 0.1),
    "rows": lambda X: np.asarray(ef.nearest_center(X, CLEAN)[0]),
    "centers": lambda X: ef.project_to_curve(CLEAN, X),
    "kernel": lambda X: ef.kmeans(CLEAN, 2, kernel=lambda A, B: X),
    "fit": lambda X: ef.ExactKMeans(2).fit(X),
    "predict": lambda X: ef.ExactKMeans(2).fit(CLEAN).predict(X),
    "transform": lambda X: ef.PrincipalCurve(1.0).fit(CLEAN).transform(X),
}


@pytest.mark.parametrize(
    "form", [lambda X: X, list, lambda X: da.from_array(X, 2, asarray=False)], ids=["array", "list of rows", "dask"]
)
@pytest.mark.parametrize("call", CALLS)
def test_masked_values_are_refused(call, form):
    with pytest.raises(ValueError, match="masked"):
        CALLS[call](form(MASKED))


@pytest.mark.parametrize(
    "call",
    [
        lambda w: ef.kmeans(CLEAN, 2, sample_weight=w),
        lambda w: ef.certify(CLEAN, w),
        lambda w: ef.ExactKMeans(2).fit(CLEAN, sample_weight=w),
        lambda w: ef.kmeans_batch(CLEAN[None], 2, sample_weight=w),
        lambda w: ef.kmeans_batch([CLEAN], 2, sample_weight=w),
        lambda w: ef.fit_curve_batch([CLEAN], 1.0, sample_weight=[w]),
    ],
)
def test_masked_weights_and_labels_are_refused(call):
    with pytest.raises(ValueError, match="masked"):
        call(np.ma.masked_equal([1.0, 1, 2, 2, 9], 9))


def test_a_mask_that_hides_nothing_is_fine():
    assert ef.ExactKMeans(2).fit(np.ma.array(CLEAN, mask=False)).inertia_ == pytest.approx(106)
