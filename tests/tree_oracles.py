"""Independent answers for trees: distances by NumPy, and the best tree of a few points by cvxpy."""

import cvxpy as cp
import numpy as np


def to_segments(X, vertices, edges):
    """Each row's squared distance to each segment, and the share along it."""
    first, step = vertices[edges[:, 0]], vertices[edges[:, 1]] - vertices[edges[:, 0]]
    offsets = X[:, None] - first
    share = np.clip(np.einsum("nej,ej->ne", offsets, step) / np.maximum((step**2).sum(axis=1), 1e-300), 0, 1)
    return ((offsets - share[..., None] * step) ** 2).sum(axis=2), share


def measured(X, fit, weights=None):
    """The loss, the length and the leaves, from the vertices and edges alone."""
    loss = np.average(to_segments(np.asarray(X, float), fit.vertices, fit.edges)[0].min(axis=1), weights=weights)
    length = np.linalg.norm(np.subtract(*fit.vertices[fit.edges.T]), axis=1).sum()
    return loss, length, int((np.bincount(fit.edges.ravel()) == 1).sum())


def full_topologies(n):
    """Lists of edges, in which vertices below n are leaves and the rest have three edges."""
    topologies = [[(0, 1)]]
    for leaf in range(2, n):
        fork = n + leaf - 2
        topologies = [
            [*(other for other in edges if other != (a, b)), (a, fork), (b, fork), (leaf, fork)]
            for edges in topologies
            for a, b in edges
        ]
    return topologies


def best_tree_loss(X, length, weights=None):
    """The least loss of any tree of this length, with any number of leaves."""
    n = len(X)
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    vertices, incidence = cp.Variable((2 * n - 2, X.shape[1])), cp.Parameter((2 * n - 3, 2 * n - 2))
    loss = cp.sum_squares(cp.multiply(np.sqrt(shares)[:, None], vertices[:n] - X))
    problem = cp.Problem(cp.Minimize(loss), [cp.sum(cp.norm(incidence @ vertices, axis=1)) <= length])
    losses = []
    for edges in full_topologies(n):
        incidence.value = np.subtract(*np.eye(2 * n - 2)[np.array(edges).T])
        losses.append(problem.solve(cp.CLARABEL))
    return min(losses)


def corners(count):
    """Of a regular polygon in the unit circle."""
    turn = 2 * np.pi * np.arange(count) / count
    return np.c_[np.cos(turn), np.sin(turn)]


def star(arms, rows, noise, rng):
    return rng.random((rows, 1)) * corners(arms)[rng.integers(arms, size=rows)] + rng.normal(0, noise, (rows, 2))
