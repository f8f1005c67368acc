import numpy as np
import pytest
from labelings import losses_of
from scipy import sparse
from searches import blobs, search_of, small_searches
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_digits, load_iris

import exactfit as ef
from exactfit._core.run import Run
from exactfit._core.stop import StopFlag
from exactfit.clustering.heuristics import Breeding
from exactfit.clustering.heuristics._hartigan import merged
from exactfit.clustering.heuristics.local import LocalSearch
from exactfit.clustering.heuristics.summary import summarise


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("m", "k"), [(1, 2), (3, 9), (19, 35), (20, 7), (45, 2)])
def test_a_descent_ends_where_no_single_move_gains(form, m, k, rng):
    X, weights = rng.normal(size=(60, m)), rng.uniform(0.1, 1, 60)
    labels = LocalSearch(form(X), weights, k, rng, Run(n_jobs=1), 0.0).settled(np.zeros(60, np.intp), 1.0)
    moved = np.tile(labels, (60 * k, 1))
    moved[np.arange(60 * k), np.arange(60 * k) // k] = np.arange(60 * k) % k
    losses = losses_of(np.broadcast_to(X, (60 * k, 60, m)), moved, weights)
    assert losses.min() >= losses_of([X], [labels], weights)[0] * (1 - 1e-7)


@pytest.mark.parametrize("m", [2, 30])
@pytest.mark.parametrize("k", [1, 5, 44])
def test_merging_is_wards(m, k, rng):
    X = rng.normal(size=(45, m))
    ours, theirs = merged(X, np.ones(45), k, StopFlag()), AgglomerativeClustering(k).fit_predict(X)
    assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_small_optima_are_found(rng):
    for search, optimum in small_searches(rng, 40):
        with Run(n_jobs=1) as run:
            Breeding(search).step(run, 0.02)
        assert np.sqrt(search.loss) <= np.sqrt(optimum * (1 + 1e-5) / search.unit) + 1e-15


def test_the_known_optimum_of_iris_is_found():
    search = search_of(load_iris().data.copy(), 10)
    with Run(n_jobs=1) as run:
        Breeding(search).step(run, 0.2)
    assert 150 * search.loss * search.unit == pytest.approx(25.834055)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: (load_digits().data, 25),
        lambda rng: (blobs(rng, 20_000, 8, 40, 4), 40),
        lambda rng: (rng.standard_t(2, (20_000, 2)), 30),
    ],
)
def test_no_worse_than_ten_restarts(make, rng):
    X, k = make(rng)
    assert ef.kmeans(X, k, prove=False).inertia <= KMeans(k, n_init=10, random_state=0).fit(X).inertia_ * (1 + 1e-9)


def test_a_small_distant_cluster_survives_sampling(rng):
    X = np.vstack([blobs(rng, 60_000, 8, 3, 5), 1e4 + rng.normal(size=(2, 8))])
    assert sorted(np.bincount(ef.kmeans(X, 4, prove=False).labels))[0] == 2


@pytest.mark.parametrize("m", [2, 20])
def test_a_summary_keeps_the_mass_and_the_mean(m, rng):
    search = search_of(blobs(rng, 20_000, m, 3, 2), 3, rng.exponential(size=20_000))
    distances = ((search.points - search.centers_of(search.labels)[search.labels]) ** 2).sum(axis=1)
    points, weights = summarise(search, distances, 2000)
    assert 250 <= len(points) <= 4000
    assert weights.sum() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(weights @ points, search.weights @ search.points, atol=0.02)
