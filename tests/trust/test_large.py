"""Arrays of more than 2^31 entries. Their pages are never written, so they take no memory."""

import mmap

import numpy as np
import pytest
from scipy import sparse

import exactfit as ef

N, M = 2**21 + 100, 2**10


@pytest.fixture(scope="module")
def X():
    pages = mmap.mmap(-1, 4 * N * M, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        pages.madvise(mmap.MADV_HUGEPAGE)
    X = np.frombuffer(pages, np.float32).reshape(N, M)
    X[-2:, -1] = 3, 5
    return X


def test_the_kernels(X):
    targets = np.zeros((5, M))
    targets[:, -1] = 0, 2, 4.5, 7, 9
    assert [part[-3:].tolist() for part in ef.nearest_center(X, targets)] == [[0, 1, 2], [0, 1, 0.25]]
    assert ef.min_dot(X, -targets[:2])[1][-3:].tolist() == [0, -6, -10]
    assert ef.project_to_curve(X, targets)[0][-3:] == pytest.approx([0, 3, 5])


def test_kmeans(X):
    fit = ef.kmeans(X, 2)
    assert (fit.labels[-3:].tolist(), fit.inertia, fit.status) == ([0, 1, 1], pytest.approx(2), "optimal")


def test_a_sparse_matrix_with_that_many_cells():
    S = sparse.csr_array(([3.0, 5.0], ([99_998, 99_999], [10**6 - 1] * 2)), (100_000, 10**6))
    fit = ef.kmeans(S, 2)
    assert (fit.inertia, fit.status) == (pytest.approx(2), "optimal")
    assert ef.nearest_center(S, fit.centers)[0][-3:].tolist() == [0, 1, 1]
