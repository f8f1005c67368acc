"""Flat coordinates from geodesic distances."""

import itertools
import math

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates
from ..maps.charts import Charts
from ..maps.unfolding import Unfolding
from .skeleton import Skeleton
from .smoothing import nearest

_STRESS_STEPS = 20  # most of the gain comes in the first few
_RIDGE = 3e-3  # of the nodes' variance: it shortens the coordinates by a per cent, and keeps the noise from them
_ANGLES = np.linspace(0, math.pi / 2, 30, endpoint=False)  # three degrees apart


def unfolded(geodesics: Floats, dim: int, budget: Budget) -> Floats:
    """Classical scaling, as in Isomap."""
    from scipy.linalg import eigh

    n = len(geodesics)
    budget.spend(_rates.SCALING(n * n))
    squares = geodesics**2 - (geodesics**2).mean(axis=0)
    values, vectors = eigh(squares.mean(axis=1, keepdims=True) - squares, subset_by_index=[max(n - dim, 0), n - 1])
    flat = np.zeros((n, dim))
    flat[:, : len(values)] = (vectors * np.sqrt(np.maximum(values, 1e-12 * values[-1]) / 2))[:, ::-1]
    return flat


def _relaxed(flat: Floats, geodesics: Floats, budget: Budget) -> Floats:
    """Lower the stress by majorisation (de Leeuw), trusting short geodesics more than long ones."""
    from scipy.spatial.distance import cdist

    budget.spend(_rates.SCALING(2 * geodesics.size))
    weights = (geodesics + 0.1 * np.median(geodesics)) ** -2.0
    np.fill_diagonal(weights, 0)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + weights.mean())
    wanted = weights * geodesics
    for _ in range(_STRESS_STEPS):
        pulls = wanted / (cdist(flat, flat) + 1e-12)
        flat = inverse @ (pulls.sum(axis=1)[:, None] * flat - pulls @ flat)
    return flat


def in_least_box(flat: Floats) -> Floats:
    """Turned, a pair of axes at a time, so that the box about them is small. Its longest side comes first."""
    flat = flat.copy()
    pairs = list(itertools.combinations(range(flat.shape[1]), 2))
    for pair in pairs * (1 if len(pairs) == 1 else 2):
        turned = (flat[:, pair] @ [1, 1j])[:, None] * np.exp(1j * _ANGLES)
        best = turned[:, (np.ptp(turned.real, axis=0) * np.ptp(turned.imag, axis=0)).argmin()]
        flat[:, pair] = np.c_[best.real, best.imag]
    return flat[:, np.argsort(-np.ptp(flat, axis=0))]


def unfolding_of(skeleton: Skeleton, charts: Charts, budget: Budget, run: Run) -> Unfolding:
    """Each node's gradients come from a ridge regression on the nodes about it, which are never across a fold."""
    dim, nodes = charts.dim, nearest(charts, skeleton.nodes, budget, run)[0]  # raw rows' nodes lie off the charts
    flat = _relaxed(unfolded(skeleton.geodesics, dim, budget), skeleton.geodesics, budget)
    count = min(3 * dim + 3, len(flat))
    around = np.argpartition(skeleton.geodesics, count - 1, axis=1)[:, :count]
    offsets = nodes[around] - nodes[:, None]
    grams = offsets @ offsets.mT
    grams += (_RIDGE * np.einsum("nii->n", grams)[:, None, None] + 1e-300) * np.eye(count)
    gradients = np.linalg.solve(grams, flat[around] - flat[:, None]).mT @ offsets
    room = 2 * skeleton.graph.lengths.max()  # rows lie beyond the last nodes
    return Unfolding(nodes, flat - flat.min(axis=0) + room, gradients, np.ptp(flat, axis=0) + 2 * room)
