import numpy as np
import pytest
from scipy import sparse

import exactfit as ef
from exactfit._core.inputs import checked_input

ROWS = np.array([[0.0, 0], [0, 2], [9, 0], [9, 2], [4, 7], [5, 7]])
FITS = {
    "kmeans": lambda X, unit: ef.kmeans(X, 3),
    "certify": lambda X, unit: ef.certify(X, [0, 0, 1, 1, 2, 2]),
    "kmeans_path": lambda X, unit: ef.kmeans_path(X, [2, 3]),
    "fit_curve": lambda X, unit: ef.fit_curve(X, 5 * unit),
    "curve_path": lambda X, unit: ef.curve_path(X, [unit, 5 * unit]),
    "curve_batch": lambda X, unit: ef.fit_curve_batch([X], 5 * unit),
}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("call", FITS)
def test_a_spread_is_refused_or_fitted_as_at_any_other_scale(call, form):
    for unit in 1e-142, 1e-200, 5e-324:
        with pytest.raises(ValueError, match="underflow"):
            FITS[call](form(ROWS * unit), unit)
    small, plain = FITS[call](form(ROWS * 1e-140), 1e-140), FITS[call](form(ROWS), 1.0)
    np.testing.assert_allclose(small.loss, np.multiply(plain.loss, 1e-280), rtol=1e-5)


def test_manifolds_and_gram_matrices():
    with pytest.raises(ValueError, match="underflow"):
        ef.fit_manifold(ef.datasets.sphere(100, 1) * 1e-200, 1)
    with pytest.raises(ValueError, match="underflow"):
        ef.kmeans(ROWS * 1e-200, 3, kernel=lambda A, B: A @ B.T)
    with pytest.raises(ValueError, match="underflow"):
        ef.kmeans(ROWS @ ROWS.T * 1e-320, 3, kernel="precomputed")
    assert ef.kmeans(ROWS @ ROWS.T * 1e-200, 3, kernel="precomputed").loss * 1e200 == pytest.approx(0.75)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_constant_column_or_a_row_of_no_weight_hides_nothing(form):
    with pytest.raises(ValueError, match="differ by at most 9e-200"):
        ef.kmeans(form(np.c_[np.ones(6), ROWS * 1e-200]), 3)
    for place in 0, 3, 6:
        X = np.insert(ROWS * 1e-200, place, 1.0, axis=0)
        with pytest.raises(ValueError, match="differ by at most 9e-200"):
            checked_input(form(X), np.arange(7) != place)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_equal_rows_and_tiny_values_beside_ordinary_ones_are_valid(form):
    assert ef.kmeans(form(np.full((5, 2), 1e-200)), 2).loss == 0
    assert ef.kmeans(form(ROWS * [1e-200, 1]), 2).loss == pytest.approx(2 / 3)
    X = np.insert(np.tile(ROWS, (20, 1)) * 1e-200, 100, [0, 11], axis=0)
    assert ef.kmeans(form(X), 1).loss == pytest.approx(120 / 121)


def test_each_row_that_is_quantised_needs_a_spread():
    tiny = [0, 1e-200, 3e-200, 9e-200]
    for W, options in [
        ([[1, 2, 3, 4], tiny], {}),
        ([[1, 2, 3, 4], tiny], {"time_limit": 0}),
        ([[1, 2, 3, 4, 5], [*tiny, 1]], {"sample_weight": [1, 1, 1, 1, 0]}),
    ]:
        with pytest.raises(ValueError, match=r"row 1 of W .* underflow"):
            ef.quantize(W, 2, **options)
    assert ef.quantize([[1e-200] * 4, [0, 1e-200, 1, 3]], 2).loss == pytest.approx([0, 1 / 6])
    assert ef.quantize([[*tiny, 0, 1, 3, 9]], 2, group_size=4).codes.tolist() == [[0, 0, 0, 1] * 2]


@pytest.mark.parametrize(
    "call",
    [
        lambda X: ef.kmeans_batch([ef.datasets.sphere(9, 1), X[:9]], 2),
        lambda X: ef.kmeans_batch([sparse.csr_array(X[:9])], 2),
        lambda X: ef.kmeans_batch([np.r_[X[:3], [[1, 1]]]], 2, sample_weight=[1, 1, 1, 0]),
        lambda X: ef.manifold_test(X, ef.Points(2), max_loss=0.0),
        lambda X: ef.dimension_test(X),
        lambda X: ef.subsample_fit(X, ef.Points(2), eps=0.1),
        lambda X: ef.subsample_fit(lambda n, rng: rng.choice(X, n), ef.Points(2), eps=0.1),
    ],
)
def test_batches_and_statements_about_a_population(call):
    with pytest.raises(ValueError, match="underflow"):
        call(ef.datasets.sphere(500, 1) * 1e-200)


def test_a_batch_keeps_equal_rows_and_tiny_values_beside_ordinary_ones():
    assert ef.kmeans_batch([np.full((6, 2), 1e-200), ROWS * [1e-200, 1]], 2).loss == pytest.approx([0, 2 / 3])
