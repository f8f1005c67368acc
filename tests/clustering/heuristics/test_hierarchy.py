import numpy as np
import pytest
from sklearn.cluster import KMeans

import exactfit as ef
from exactfit.clustering.heuristics import hierarchy

K = 128


def embeddings(rng, n=5000, m=96):
    return (rng.standard_normal((n, m)) * rng.uniform(0.7, 1.3, (n, 1)) / np.arange(1, m + 1) ** 0.25).astype("f4")


def imbalance(fit):
    return len(fit.centers) * ((np.bincount(fit.labels) / len(fit.labels)) ** 2).sum()


def test_any_budget_gives_even_lists_and_a_low_loss(rng):
    X = embeddings(rng)
    lloyds = KMeans(K, init="random", n_init=1, random_state=0).fit(X).inertia_ / len(X)
    for work_limit, excess in (0, 1.12), (0.01, 1.0), (0.05, 0.99):
        for seed in range(3):
            fit = ef.kmeans(X, K, prove=False, work_limit=work_limit, rng=seed)
            assert len(np.unique(fit.labels)) == K
            assert imbalance(fit) < 1.6
            assert fit.loss < excess * lloyds
            assert fit.loss == pytest.approx(((X - fit.centers[fit.labels]) ** 2).sum(axis=1).mean(), rel=1e-12)


def test_threads_do_not_change_the_centres(rng):
    X = embeddings(rng)
    first, second = (ef.kmeans(X, K, prove=False, work_limit=0.01, n_jobs=threads) for threads in (1, 3))
    np.testing.assert_array_equal(first.centers, second.centers)


def test_clumps_and_few_dimensions_are_seeded_from_rows(rng):
    clumps = rng.standard_normal((K, 96))[rng.integers(K, size=5000)] + 0.5 * rng.standard_normal((5000, 96))
    assert not hierarchy.suits(clumps, np.ones(5000), K, 9, rng)
    assert not hierarchy.suits(rng.standard_normal((5000, 4)) @ rng.standard_normal((4, 96)), np.ones(5000), K, 9, rng)
    assert hierarchy.suits(embeddings(rng), np.ones(5000), K, 9, rng)


@pytest.mark.parametrize("kind", ["far row", "offset", "weights", "mostly equal", "equal"])
def test_ordinary_trouble_does_no_harm(kind, rng):
    X = embeddings(rng).astype(float)
    plain = ef.kmeans(X, K, prove=False, work_limit=0.004).loss
    weights = np.r_[rng.lognormal(0, 5, 4000), np.zeros(1000)] if kind == "weights" else None
    changed = {
        "far row": np.vstack([X, np.full(96, 1e9)]),
        "offset": X + 1e8,
        "mostly equal": X * (np.arange(len(X)) % 5 == 0)[:, None],
        "equal": np.ones_like(X),
    }.get(kind, X)
    for work_limit in (0, 0.004):
        fit = ef.kmeans(changed, K, sample_weight=weights, prove=False, work_limit=work_limit)
        assert fit.loss < (1.02 if work_limit else 1.15) * plain
        assert len(np.unique(fit.labels)) >= (1 if kind == "equal" else 0.95 * K)
