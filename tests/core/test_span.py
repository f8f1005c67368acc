import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from exactfit._core import span as module
from exactfit._core.run import Run
from exactfit._core.span import span_of


def reduce(X):
    with Run() as run:
        return span_of(X, np.full(X.shape[0], 1 / X.shape[0]), run)


@pytest.mark.parametrize("shape", [(30, 3), (8, 500), (1, 4), (2, 1)])
@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e7, 1), (0, 1e-100), (0, 1e100)])
def test_dense_rows_keep_their_distances_and_lift_back(shape, offset, unit, rng):
    X = (rng.standard_normal(shape) + offset) * unit
    span = reduce(X)
    assert span.coordinates.shape[1] <= min(shape)
    np.testing.assert_allclose(pdist(span.coordinates) * span.scale, pdist(X), rtol=1e-12)
    np.testing.assert_allclose(span.lift(span.coordinates), X, rtol=1e-12, atol=1e-12 * unit)


@pytest.mark.parametrize("dense_entries", [0, 1 << 22])
def test_sparse_rows_with_an_offset_column(dense_entries, rng, monkeypatch):
    monkeypatch.setattr(module, "_DENSE_ENTRIES", dense_entries)
    X = sparse.random_array((40, 3000), density=0.01, rng=rng).toarray()
    X[:, 5] = 1e7 + rng.standard_normal(40)
    span = reduce(sparse.csr_array(X))
    assert np.abs(pdist(span.coordinates) - pdist(X) / span.scale).max() < 1e-12
    np.testing.assert_allclose(span.lift(span.coordinates), X, atol=1e-6)
