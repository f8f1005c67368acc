"""Flat coordinates from geodesic distances."""

import itertools
import math

import numpy as np

from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..maps.charts import Charts
from .skeleton import Skeleton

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


def with_coordinates(charts: Charts, skeleton: Skeleton, budget: Budget) -> Charts:
    """Each chart takes the coordinates of the nodes about it, by ridge regression on their points."""
    count = min(3 * charts.dim + 3, len(skeleton.nodes))
    flat = _relaxed(unfolded(skeleton.geodesics, charts.dim, budget), skeleton.geodesics, budget)
    closest = nearest_center(charts.centers, skeleton.nodes, n_jobs=1)[0]
    around = np.argpartition(skeleton.geodesics, count - 1, axis=1)[:, :count]  # never across a fold
    middles, means = skeleton.nodes[around].mean(axis=1), flat[around].mean(axis=1)
    offsets = skeleton.nodes[around] - middles[:, None]
    grams = offsets @ offsets.mT
    grams += (_RIDGE * np.einsum("nii->n", grams)[:, None, None] + 1e-300) * np.eye(count)
    gradients = (np.linalg.solve(grams, flat[around] - means[:, None]).mT @ offsets)[closest]
    places = means[closest] + np.einsum("car,cr->ca", gradients, charts.centers - middles[closest])
    return charts.with_coordinates(places, gradients)
