import numpy as np
import pytest
from labelings import losses_of, optimal_loss
from scipy import sparse
from searches import blobs
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans

import exactfit as ef


@pytest.mark.parametrize("time_limit", [None, 0, 1e-4])
def test_any_labels_against_brute_force(time_limit, rng):
    for _ in range(25):
        X, weights = rng.integers(4, size=(9, 3)) + 2.0**20, rng.integers(4, size=9) + (np.arange(9) < 3)
        labels = np.append(np.arange(3), rng.integers(3, size=6))
        certificate = ef.certify(X, labels, sample_weight=weights, time_limit=time_limit)
        optimum = optimal_loss(X, 3, weights)
        assert certificate.lower_bound <= optimum
        assert certificate.loss == pytest.approx(losses_of([X], [labels], weights)[0])
        assert certificate.best_loss == pytest.approx(losses_of([X], [certificate.best_labels], weights)[0])
        assert (certificate.k, certificate.delta) == (3, None)
        if time_limit is None:
            assert certificate.best_loss == pytest.approx(optimum)
            assert certificate.status == ("optimal" if certificate.loss < optimum * (1 + 1e-6) else "suboptimal")


def test_every_form_of_labels(rng):
    X = blobs(rng, 400, 10, 3, 5)
    model = KMeans(3, n_init=3, random_state=0).fit(X)
    names = np.array(["a", "bb", "c"])[model.labels_]
    forms = [
        model,
        KMeans(3, n_init=3, random_state=0).fit(X[::-1]),
        AgglomerativeClustering(3).fit(X),
        names,
        names.astype(object),
        list(model.labels_ * 10.5 - 7),
        ef.kmeans(X, 3),
    ]
    for labels in forms:
        certificate = ef.certify(X, labels)
        assert (certificate.status, certificate.k) == ("optimal", 3)
        assert certificate.loss == pytest.approx(model.inertia_ / 400)
    assert ef.certify(sparse.csr_array(X), names).status == "optimal"
    assert ef.certify(X @ X.T, names, kernel="precomputed").loss == pytest.approx(model.inertia_ / 400)


def test_a_larger_k_and_split_duplicates():
    X = [[0], [0], [1], [5]]
    assert ef.certify(X, [0, 0, 0, 1]).status == "optimal"
    for certificate in (
        ef.certify(X, [0, 0, 0, 1], k=3),
        ef.certify(X, [0, 1, 1, 2]),
        ef.certify(X, [0, 0, 0, 1], k=9),
    ):
        assert (certificate.status, certificate.gap, certificate.best_loss) == ("suboptimal", 1, 0)


def test_a_sampled_bound_is_never_called_optimal(rng):
    X = blobs(rng, 100_000, 24, 3, 0.6)
    fit = ef.kmeans(X, 3, prove=False)
    certificate = ef.certify(X, fit, delta=0.05, tol=0.05)
    assert (certificate.status, certificate.delta) == ("confident", 0.05)
    assert 0 < certificate.gap <= 0.05


def test_a_certain_bound_has_no_delta(rng):
    X = blobs(rng, 2000, 16, 3, 4)
    certificate = ef.certify(X, ef.kmeans(X, 3, prove=False), delta=0.05)
    assert (certificate.status, certificate.delta) == ("optimal", None)


def test_noise_is_refused_with_advice_that_works(rng):
    X = np.vstack([blobs(rng, 200, 2, 2, 30), [[1e3, 1e3]]])
    model = DBSCAN(3).fit(X)
    with pytest.raises(ValueError, match=r"noise.*sample_weight=\(labels != -1\)"):
        ef.certify(X, model)
    assert ef.certify(X, model, sample_weight=model.labels_ != -1).status == "optimal"


@pytest.mark.parametrize(
    ("labels", "keywords", "message"),
    [
        ([0, 1], {}, "each of the 3 rows"),
        ([[0], [1], [1]], {}, "shape"),
        ([0, np.nan, 1], {}, "NaN"),
        (["a", None, "b"], {}, "none missing"),
        ([0, 1, 2], {"k": 2}, "more than k=2"),
        ([0, 1, 1], {"delta": 1}, "delta"),
        (AgglomerativeClustering(), {}, "fit it first"),
        (KMeans(), {}, "not fitted"),
    ],
)
def test_bad_input(labels, keywords, message):
    with pytest.raises(ValueError, match=message):
        ef.certify([[0], [1], [2]], labels, **keywords)


def test_a_better_clustering_is_reported_even_without_a_tight_bound(rng):
    certificate = ef.certify(rng.normal(size=(3000, 20)), np.arange(3000) % 7, time_limit=0.1)
    assert certificate.status == "suboptimal"
    assert certificate.lower_bound < 0.99 * certificate.best_loss < 0.99 * certificate.loss


def test_a_wide_tolerance_is_never_printed_as_optimal(rng):
    fit = ef.kmeans(rng.normal(size=(300, 100)), 2, tol=0.05)
    assert (fit.status, fit.tol, fit.method) == ("optimal", 0.05, "spectral")
    assert "status: within 5% of the best" in repr(fit)
    assert "status: optimal" in repr(ef.kmeans([[0], [1], [5]], 2, tol=0.05))
