"""Notice rows that a tree follows and no single path does."""

import math

import numpy as np

from exactfit._core.types import Floats
from exactfit.kernels import nearest_center

from .._search import CurveSearch, Shape, edge_lengths
from .ordering import short_order
from .summary import Summary

_LEAST_POINTS = 100  # about three for each centre
_CENTERS = 36  # enough for several along each of a few branches
_DETOUR = 1.14  # the least length of a route through branches, over that of their spanning tree
_LEAST_SHARE = 0.05  # of the rows, off the trunk


def branching_note(search: CurveSearch, summary: Summary) -> str | None:
    """The trunk is the longest path in the spanning tree of some cluster centres."""
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
    from scipy.spatial.distance import cdist

    if search.size < _LEAST_POINTS or search.points.shape[1] < 2 or summary.run.stopped:
        return None
    centers, masses, spread = _crowded_clusters(summary)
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


def _crowded_clusters(summary: Summary) -> tuple[Floats, Floats, float]:
    """The centres that serve more than a few outliers, their masses, and the variance about them in its main plane."""
    sketch = summary.sketch
    centers = sketch.shape.inner(summary.skeleton(_CENTERS, summary.budget))
    labels = nearest_center(sketch.points, centers, n_jobs=1)[0]
    residuals = (sketch.points - centers[labels]) * np.sqrt(sketch.weights)[:, None]
    spread = float(np.linalg.eigvalsh(residuals.T @ residuals)[-2:].sum())
    masses = np.bincount(labels, sketch.weights, len(centers)).astype(np.float64)
    crowded = masses > 0.2 / len(centers)
    return centers[crowded], masses[crowded], spread
