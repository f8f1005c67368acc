"""Notice rows that a tree follows and no single path does."""

import math

import numpy as np

from exactfit.kernels import nearest_center

from .._search import Search, Shape, edge_lengths
from .ordering import short_order
from .summary import Summary

LEAST_POINTS = 100
_CENTERS = 36
_DETOUR = 1.14  # the least length of a route through branches, over that of their spanning tree
_LEAST_SHARE = 0.05


def branching_note(search: Search, summary: Summary) -> str | None:
    """The trunk is the longest path in the spanning tree of some cluster centres."""
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from scipy.spatial.distance import cdist

    centers = summary.shape.inner(summary.skeleton(_CENTERS))
    labels = nearest_center(summary.points, centers, n_jobs=1)[0]
    residuals = (summary.points - centers[labels]) * np.sqrt(summary.weights)[:, None]
    masses = np.bincount(labels, summary.weights, len(centers))
    crowded = masses > 0.2 / len(centers)
    centers, masses, spread = (
        centers[crowded],
        masses[crowded],
        float(np.linalg.eigvalsh(residuals.T @ residuals)[-2:].sum()),
    )
    if len(centers) < 8 or search.loss < 0.1 * spread:
        return None
    distances = cdist(centers, centers)
    tree = minimum_spanning_tree(distances / distances.max())
    along = shortest_path(tree, directed=False)
    first, last = np.unravel_index(along.argmax(), along.shape)
    trunk = along[first] + along[last] <= along[first, last] * (1 + 1e-9)
    share = float(masses[distances[:, trunk].min(axis=1) > 3 * math.sqrt(spread)].sum())
    if share < _LEAST_SHARE:
        return None
    route = centers[short_order(centers, Shape(math.inf), np.random.default_rng(0), kicks=10)]
    if edge_lengths(route).sum() < _DETOUR * tree.sum() * distances.max():
        return None
    return (
        f"One curve is a poor model: about {share:.0%} of the rows lie on branches off the main path, so the curve "
        "must skip them or double back. Fit each branch alone."
    )
