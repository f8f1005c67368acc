import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import exactfit as ef
from exactfit._core.stop import StopFlag
from exactfit.clustering.sizes._restarts import Restarts


def scatter_of(X, labels):
    return sum(((X[labels == label] - X[labels == label].mean(axis=0)) ** 2).sum() for label in set(labels.tolist()))


@pytest.mark.parametrize("seed", range(20))
def test_a_few_rows_get_the_optimum_without_a_proof(seed):
    rng = np.random.default_rng(seed)
    n, k = 8, int(rng.integers(2, 4))
    X = rng.integers(0, 4, (n, rng.integers(1, 4))) ** 2.0
    least, most = rng.integers(n // k + 1), -(-n // k) + rng.integers(2)
    every = map(np.array, itertools.product([0], *[range(k)] * (n - 1)))
    allowed = [each for each in every if least <= min(sizes := np.bincount(each, minlength=k)) and max(sizes) <= most]
    fit = ef.kmeans(sparse.csr_array(X) if seed % 2 else X, k, min_size=least, max_size=most, prove=False)
    sizes = np.bincount(fit.labels, minlength=k)
    assert least <= min(sizes) <= max(sizes) <= most
    assert fit.inertia == pytest.approx(min(scatter_of(X, labels) for labels in allowed))


@pytest.mark.parametrize("exchanging", [False, True])
def test_each_best_is_measured_and_is_the_best_assignment_to_its_means(exchanging, rng):
    X, k, size = rng.standard_t(3, (90, 3)), 6, 15
    search = Restarts(X, k, size, size, 0.0, exchanging, StopFlag())
    for trial, chances in enumerate(rng.random((12, k))):
        search.relocate(chances) if trial % 2 else search.scatter(chances, spread=trial % 4 == 0)
        labels = search.best_labels
        assert np.bincount(labels).tolist() == [size] * k
        assert search.best_loss == pytest.approx(scatter_of(X, labels))
        if not exchanging:
            seats = np.repeat([X[labels == label].mean(axis=0) for label in range(k)], size, axis=0)
            costs = ((X[:, None] - seats) ** 2).sum(axis=2)
            assert costs[linear_sum_assignment(costs)].sum() == pytest.approx(search.best_loss)


def test_a_budget_that_is_spent_still_gives_a_fit_within_the_limits(rng):
    fit = ef.kmeans(rng.random((300, 4)), 10, min_size=30, prove=False, work_limit=1e-9)
    assert np.bincount(fit.labels).tolist() == [30] * 10
    assert fit.status == "work_limit"
