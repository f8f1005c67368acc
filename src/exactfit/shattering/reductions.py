"""The two maps in the paper's proof: from squared distances to dot products, and from there to few dimensions."""

import math
from typing import Any

import numpy as np

from .._core import checks
from .._core.run import Run
from .._core.types import Floats, Matrix, Seed


def lift_points(X: Matrix) -> Any:
    """The map x -> (x, 1) / sqrt(2), which keeps the unit ball inside the unit ball.

    Together with `lift_centers`, ``|x - c|^2 = |x|^2 + 4 lift_points(x) . lift_centers(c)``. So a k-means loss is, up
    to a term that no centre affects, a minimum of k linear functions.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)

    Returns
    -------
    array of shape (n, m + 1), sparse if X is
    """
    X = checks.points(X)
    ones = np.ones((X.shape[0], 1))
    if checks.is_sparse(X):
        from scipy import sparse

        return sparse.hstack([X, sparse.csr_array(ones)], format="csr") / math.sqrt(2)
    return np.hstack([X, ones]) / math.sqrt(2)


def lift_centers(centers: Matrix) -> Floats:
    """The map ``c -> (-c, |c|^2 / 2) / sqrt(2)``. In the unit ball, an image has a squared length of at most 5/8.

    Parameters
    ----------
    centers : array of shape (k, m)

    Returns
    -------
    ndarray of shape (k, m + 1)
    """
    centers = checks.points(centers, "centers", dense=True)
    return np.column_stack([-centers, np.einsum("ij,ij->i", centers, centers) / 2]) / math.sqrt(2)


def random_frame(ambient_dim: int, dim: int, rng: np.random.Generator) -> Floats:
    """`dim` orthonormal rows, uniformly distributed. QR gives that only once its signs are fixed."""
    basis, triangle = np.linalg.qr(rng.standard_normal((ambient_dim, dim)))
    return (basis * np.where(triangle.diagonal() < 0, -1, 1)).T


def random_projection(X: Matrix, dim: int, *, rng: Seed = 0) -> Floats:
    """Project onto a uniformly random subspace, scaled by sqrt(m / dim) so that dot products keep their mean.

    This is the map of Lemma 11. `exactfit.bounds.johnson_lindenstrauss_dimension` gives a `dim` that is enough.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, m)
    dim : int
        The subspace's dimension. If it is at least m, the map is the identity.
    rng : int or numpy.random.Generator, default 0
        The same seed, m and `dim` give the same map, so points and vectors can be projected in separate calls.

    Returns
    -------
    ndarray of shape (n, min(dim, m))
    """
    X, dim = checks.points(X), checks.count(dim, "dim")
    m = X.shape[1]
    if dim >= m:
        return X.toarray() if checks.is_sparse(X) else X.copy()
    with Run() as run:
        run.hold_blas()
        return X @ random_frame(m, dim, np.random.default_rng(rng)).T * math.sqrt(m / dim)
