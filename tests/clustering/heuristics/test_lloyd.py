"""k-means within a small budget, for many centres."""

import numpy as np
import pytest
from sklearn.cluster import KMeans

import exactfit as ef


def cost(X, centers, weights=None):
    return np.average(ef.nearest_center(X, centers)[1], weights=weights)


@pytest.mark.parametrize("weighted", [False, True])
def test_it_beats_one_run_of_kmeans_and_repeats(weighted, rng):
    X = (rng.standard_normal((300, 6))[rng.integers(300, size=20_000)] + 0.2 * rng.standard_normal((20_000, 6))).astype(
        "f4"
    )
    weights = rng.lognormal(size=len(X)) * rng.integers(2, size=len(X)) if weighted else None
    fits = [ef.kmeans(X + 1000, 150, sample_weight=weights, prove=False, work_limit=0.06, n_jobs=n) for n in (1, 2)]
    assert (fits[0].labels == fits[1].labels).all()
    assert fits[0].loss == pytest.approx(
        np.average(((X + 1000 - fits[0].centers[fits[0].labels]) ** 2).sum(axis=1), weights=weights)
    )
    assert fits[0].loss < cost(X, KMeans(150, random_state=0).fit(X, sample_weight=weights).cluster_centers_, weights)


@pytest.mark.parametrize("far", [1e3, 1e20])
def test_far_rows_that_no_sample_holds_get_centres(far, rng):
    X = rng.random((100_000, 3)).astype(np.float32)
    clean = ef.kmeans(X, 64, prove=False, work_limit=0.01).loss
    X[[5, 70_000]] = [[far, 0, 0], [0, -far, 0]]
    assert ef.kmeans(X, 64, prove=False, work_limit=0.01).loss < 1.15 * clean


def test_few_distinct_rows(rng):
    X = rng.random((20, 4))[rng.integers(20, size=30_000)]
    assert ef.kmeans(X, 100, prove=False, work_limit=0.01).loss < 1e-25


@pytest.mark.parametrize(
    "options",
    [
        {"prove": False, "work_limit": 0},
        {"prove": False, "work_limit": 0.02},
        {"time_limit": 0},
        {"work_limit": 0.05},
        {"prove": False},
    ],
)
def test_init_is_never_lost(options, rng):
    X = rng.standard_normal((3000, 5))
    start = ef.kmeans(X, 40, prove=False)
    assert ef.kmeans(X, 40, init=start.centers, rng=1, **options).loss <= start.loss * (1 + 1e-12)
    with pytest.raises(ValueError, match=r"init must have shape \(3, 5\)"):
        ef.kmeans(X, 3, init=start.centers)


def test_product_quantisation(rng):
    parts = rng.standard_normal((3, 4000, 4)).astype(np.float32)
    fits = ef.kmeans_batch(parts, 64, prove=False, work_limit=0.02)
    assert (fits.status == "work_limit").all()
    for part, centers in zip(parts, fits.centers, strict=True):
        assert cost(part, centers) < 1.01 * cost(part, KMeans(64, random_state=0).fit(part).cluster_centers_)


def test_passes_over_some_rows_at_a_time_give_the_same_fit(rng, monkeypatch):
    X, weights = rng.random((20_000, 3)), rng.exponential(size=20_000)
    X[17_000] = 1e4
    whole = ef.kmeans(X, 30, sample_weight=weights, work_limit=0.02)
    for module in "heuristics.lloyd", "_problem":
        monkeypatch.setattr(f"exactfit.clustering.{module}.PASS_ROWS", 3333)
    parted = ef.kmeans(X, 30, sample_weight=weights, work_limit=0.02)
    assert (parted.labels == whole.labels).all()
    assert (parted.labels == ef.nearest_center(X, parted.centers)[0]).all()
    assert parted.loss == pytest.approx(whole.loss, rel=1e-12)
    assert np.bincount(parted.labels)[parted.labels[17_000]] == 1
