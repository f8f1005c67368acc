"""What must not change a proven loss: where the data lies, its units, its order, its storage and the thread count."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import special_ortho_group

import exactfit as ef


def gram(X):
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
    with np.errstate(all="ignore"):
        return (X - X[0]) @ (X - X[0]).T


# name: rows, columns, and a solver that takes the data's unit of length. Between them they reach every exact engine.
SOLVERS = {
    "one dimension": (300, 1, lambda X, unit, **more: ef.kmeans(X, 5, **more)),
    "search": (14, 3, lambda X, unit, **more: ef.kmeans(X, 3, **more)),
    "subset table": (18, 40, lambda X, unit, **more: ef.kmeans(X, 4, **more)),
    "prices": (120, 2, lambda X, unit, **more: ef.kmeans(X, 5, **more)),
    "certify": (15, 3, lambda X, unit, **more: ef.certify(X, np.arange(15) % 3, **more)),
    "batch": (12, 4, lambda X, unit, **more: ef.kmeans_batch([X], 3, **more)),
    "kernel": (70, 2, lambda X, unit, **more: ef.kmeans(gram(X), 3, kernel="precomputed", **more)),
    "kernel batch": (12, 4, lambda X, unit, **more: ef.kmeans_batch([gram(X)], 3, kernel="precomputed", **more)),
    "kernel curve": (8, 3, lambda X, unit, **more: ef.fit_curve(gram(X), 60 * unit, kernel="precomputed", **more)),
    "curve": (9, 3, lambda X, unit, **more: ef.fit_curve(X, 60 * unit, **more)),
    "wide loop": (7, 30, lambda X, unit, **more: ef.fit_curve(X, 200 * unit, closed=True, **more)),
    "curve batch": (8, 2, lambda X, unit, **more: ef.fit_curve_batch([X], 50 * unit, **more)),
}


def optimum(solver, X, unit=1.0):
    fit = solver(X, unit)
    loss = np.ravel(getattr(fit, "best_loss", fit.loss))[0]
    assert loss * (1 - 1.01e-6) <= np.ravel(fit.lower_bound)[0] <= loss
    return loss / unit / unit


@pytest.fixture(params=SOLVERS)
def case(request, rng):
    n, m, solver = SOLVERS[request.param]
    X = rng.integers(0, 60, (n, m)).astype(float)
    return X, solver, pytest.approx(optimum(solver, X), rel=2e-6)


def test_shifting_rotating_and_reordering(case, rng):
    X, solver, truth = case
    turned = X @ special_ortho_group.rvs(X.shape[1], random_state=0) if X.shape[1] > 1 else -X
    for moved in (X + 1e7, turned, rng.permutation(X)):
        assert optimum(solver, moved) == truth


@pytest.mark.parametrize("unit", [1e-100, 1e-30, 1e30, 1e100])
def test_scaling(case, unit):
    X, solver, truth = case
    assert optimum(solver, X * unit, unit) == truth


def test_squares_that_overflow_are_refused(case):
    X, solver, _ = case
    with pytest.raises(ValueError, match=r"overflow|infinity|NaN"):
        solver(X * 1e200, 1e200)


def test_any_storage(case, tmp_path):
    X, solver, truth = case
    np.save(tmp_path / "X.npy", X)
    frozen, wide = X.copy(), sparse.csr_array(X)
    frozen.flags.writeable = False
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    forms = [
        frozen,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.tolist(),
        wide,
        wide.astype(np.int8),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        *(X.astype(t) for t in (">f8", "f4", "f2", "u1", "i8")),
        *(sparse.csr_matrix(X).asformat(f) for f in ("csr", "csc", "coo", "lil", "dok", "bsr")),
    ]
    if len(X) < 100:
        forms.append(sparse.dia_array(X))
    for form in forms:
        assert optimum(solver, form) == truth
    np.testing.assert_array_equal(wide.toarray(), X)


LONG_CALLS = {
    "heuristic": lambda X, **on: ef.kmeans(
        np.tile(X, (8, 1)) + np.linspace(0, 1, 8 * len(X))[:, None], 9, prove=False, **on
    ),
    "blocks": lambda X, **on: ef.kmeans(X, 4, tol=0.01, **on),
    "prices": lambda X, **on: ef.kmeans(X[:800, :2], 4, tol=1e-4, **on),
    "sampled blocks": lambda X, **on: ef.certify(X, ef.kmeans(X, 4, prove=False).labels, delta=0.1, tol=0.1, **on),
    "exact curve": lambda X, **on: ef.fit_curve(X[:14], 3.0, **on),
    "large curve": lambda X, **on: ef.fit_curve(X, 1.0, tol=0.3, **on),
    "test": lambda X, **on: ef.manifold_test(X, ef.Points(2), max_loss=0.2, **on),
    "shattering": lambda X, **on: ef.shatter_count(X[:11] / 2, 2, 0.05, **on),
}


@pytest.mark.parametrize("call", LONG_CALLS)
def test_the_thread_count_changes_no_bit(call):
    X = ef.datasets.blobs(3000, 4, ambient_dim=20, noise=0.1)[0]
    one, three = (LONG_CALLS[call](X, n_jobs=n_jobs) for n_jobs in (1, 3))
    for field in dataclasses.fields(one):
        if field.name != "witness" and not field.name.startswith("_"):
            np.testing.assert_equal(getattr(one, field.name), getattr(three, field.name), field.name)
