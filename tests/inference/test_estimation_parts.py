import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import digamma

from exactfit.inference.estimation import _growth, _ranks, _sample


@pytest.mark.parametrize("n", [1, 2, 7, 20, 41])
def test_order_statistics_are_numpys(n, rng):
    values = rng.normal(size=(n, 3))
    for axis in 0, 1:
        np.testing.assert_array_equal(_ranks.median(values, axis), np.median(values, axis))
    for share in 0, 0.1, 0.5, 0.95, 1:
        np.testing.assert_array_equal(_ranks.below(values, share), np.quantile(values, share, 0, method="lower"))
        np.testing.assert_array_equal(_ranks.above(values, share), np.quantile(values, share, 0, method="higher"))


def test_dense_and_sparse_rows_fold_alike(rng):
    X, frame = rng.normal(size=(9, 50)), _sample.Frame(None, _sample._fold(50, 8, rng))
    for rows in X, np.asfortranarray(X), sparse.csr_array(X):
        np.testing.assert_allclose(frame.folded(rows), X @ frame.fold.toarray())


def test_a_gaussian_clouds_ratios_give_back_its_dimension():
    n, ranks = 3000, np.array([8, 64, 512])
    for dim in 0.3, 1, 6, 70, 2000:
        outer, inner = (stats.ncx2.ppf(np.exp(digamma(each) - digamma(n)), dim, dim) for each in (ranks, ranks // 4))
        np.testing.assert_allclose(_growth._matching_dimensions(np.log(outer / inner) / 2, ranks, n), dim, rtol=0.03)
    ends = _growth._matching_dimensions(np.array([0, 1e3]), ranks[:2], n)
    np.testing.assert_allclose(ends, [4096, 0.25])
