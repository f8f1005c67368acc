"""Gram matrices as people compute them: in float32, at an offset, and with a far row."""

import numpy as np
import pytest
from labelings import losses_of, optimal_losses
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import exactfit as ef
from exactfit._core.cholesky import factor
from exactfit._core.gram import gram_of
from exactfit._core.run import Run


def linear(A, B):
    return A @ B.T


def single(A, B):
    return linear(A.astype("f4"), B.astype("f4"))


def clusters(n, rng):
    labels = np.arange(n) % 3
    return 30 * np.eye(3, 2)[labels] + rng.normal(size=(n, 2)), labels


def cost_on(gram, labels):
    blocks = [gram[np.ix_(labels == c, labels == c)].astype(float) for c in np.unique(labels)]
    return sum(block.trace() - block.sum() / len(block) for block in blocks)


@pytest.mark.parametrize("most", [2, np.inf])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(("n", "m"), [(25, 1), (25, 60), (700, 4)])
def test_coordinates_stretch_no_distance_by_more_than_is_charged(n, m, dtype, most, rng):
    for offset, far in (0, 1), (3, 1), (0, 20):
        X = rng.normal(size=(n, m)) + offset
        X[0] *= far
        with Run() as run:
            found = factor(gram_of(linear(X, X).astype(dtype), "precomputed"), run, most=most)
        squares, stretch = found.shifts()
        allowed = (1 + stretch) * (cdist(X, X, "sqeuclidean") + squares + squares[:, None])
        assert (cdist(found.coordinates, found.coordinates, "sqeuclidean") <= allowed).all()
        assert np.median(squares) < 1000 * np.finfo(dtype).eps * (X**2).sum(axis=1).mean()


@pytest.mark.parametrize("n", [9, 150, 3300])
@pytest.mark.parametrize("offset", [0, 100, 300])
def test_float32_noise_is_charged_and_the_loss_is_the_matrixs_own(n, offset, rng):
    X, labels = clusters(n, rng)
    rows = (X + offset).astype("f4")
    gram, optimum = linear(rows, rows), losses_of([rows], [labels])[0]
    for fit in ef.kmeans(gram, 3, kernel="precomputed"), ef.kmeans(rows, 3, kernel=single):
        assert fit.lower_bound <= optimum
        assert fit.inertia == pytest.approx(cost_on(gram, labels), rel=1e-6 if offset == 0 else 1e-2)
        assert fit.status == "stalled"
        assert offset or fit.gap < 0.02


def test_float32_batches_and_curves(rng):
    samples = (rng.normal(size=(300, 8, 3)) + 100).astype("f4")
    grams = samples @ samples.transpose(0, 2, 1)
    for fit in ef.kmeans_batch(grams, 3, kernel="precomputed"), ef.kmeans_batch(list(grams), 3, kernel="precomputed"):
        assert (fit.lower_bound <= optimal_losses(samples, 3)).all()
        assert (fit.status == "stalled").all()
    for X, gram in zip(samples[:20], grams, strict=False):
        for pins, rows in ({}, {}), ({"start": X[0]}, {"start": 0}):
            fit, true = ef.fit_curve(gram, 2.0, kernel="precomputed", **rows), ef.fit_curve(X, 2.0, **pins)
            assert 0.5 * true.loss < fit.lower_bound <= true.loss


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 3e8)])
def test_a_matrix_that_rounding_has_emptied_is_refused(dtype, offset, rng):
    X, labels = clusters(60, rng)
    gram = linear(*[(X + offset).astype(dtype)] * 2)
    for call in (
        lambda: ef.kmeans(gram, 3, kernel="precomputed"),
        lambda: ef.certify(gram, labels, kernel="precomputed"),
        lambda: ef.kmeans_batch([gram], 3, kernel="precomputed"),
        lambda: ef.fit_curve(gram, 60.0, kernel="precomputed", work_limit=0.3),
    ):
        with pytest.raises(ValueError, match="rounding has left too little"):
            call()


def test_a_true_loss_of_zero_is_not_refused(rng):
    X = rng.normal(size=(4, 7))[np.arange(200) % 4]
    fit = ef.kmeans(rbf_kernel(X), 4, kernel="precomputed")
    assert (fit.status, fit.loss) == ("optimal", 0)
    line = np.outer(rng.normal(size=50), [0.3, 0.7])
    assert ef.fit_curve(line, 20.0, kernel=linear).status == "optimal"


@pytest.mark.parametrize("n", [12, 150])
def test_one_far_row_under_a_cubic_kernel(n, rng):
    X, labels = clusters(n, rng)
    X = np.r_[X / 15, [[999, 0]]]
    fit = ef.kmeans(X, 4, kernel=polynomial_kernel)
    assert fit.status == "optimal"
    assert fit.inertia == pytest.approx(cost_on(polynomial_kernel(X[:-1]), labels))


def test_float32_noise_in_a_float64_matrix_is_found_and_charged(rng):
    X, labels = clusters(200, rng)
    gram = linear(*[X.astype("f4")] * 2).astype(float)
    fit = ef.kmeans(gram, 3, kernel="precomputed")
    assert 0.98 * fit.loss < fit.lower_bound <= min(fit.loss, losses_of([X], [labels])[0])


@pytest.mark.parametrize(
    "gram",
    [
        [[1, 2], [2, 1]],
        [[1, -2], [-2, 1]],
        [[0, 1], [1, 0]],
        [[-1, 0], [0, 1]],
        [[1, 0.5], [0, 1]],
        [[1, 0, 0], [0, 0, 1], [0, 1, 0]],
    ],
)
def test_an_indefinite_matrix_is_refused(gram):
    with pytest.raises(ValueError, match="positive semidefinite"):
        ef.kmeans(gram, 1, kernel="precomputed")


def test_with_no_time_few_entries_are_read_and_the_loss_is_still_true(rng):
    X, sizes = rng.normal(size=(4000, 5)), []

    def counted(A, B):
        sizes.append(len(A) * len(B))
        return rbf_kernel(A, B)

    clustered, curve = ef.kmeans(X, 3, kernel=counted, time_limit=0), ef.fit_curve(X, 1.0, kernel=counted, time_limit=0)
    assert sum(sizes) < len(X) ** 2 / 4
    assert clustered.status == curve.status == "time_limit"
    gram, centers, vertices = rbf_kernel(X), clustered.coefficients, curve.coefficients
    squares = 1 - 2 * gram @ centers.T + np.diag(centers @ gram @ centers.T)
    assert clustered.loss == pytest.approx(squares[np.arange(4000), clustered.labels].mean())
    values, vectors = np.linalg.eigh(vertices @ gram @ vertices.T)
    roots, vectors = np.sqrt(values[values > 1e-12]), vectors[:, values > 1e-12]
    rows = gram @ vertices.T @ vectors / roots
    assert curve.loss == pytest.approx(
        (ef.project_to_curve(rows, vectors * roots)[1] + 1 - (rows**2).sum(axis=1)).mean()
    )
