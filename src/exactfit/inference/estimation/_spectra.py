"""Spectra that drop after the manifold's own directions. Each is the median over some probes of falling log variances.

A *local spectrum* is that of the covariance of a probe's neighbours. In many dimensions no neighbours are near, and
curvature fills the drop. A *quadric spectrum* needs no neighbours: it finds the quadratic polynomials that are nearly
constant on all the points, whose gradients at a probe are normal to the manifold.
"""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..._core.moments import squared_norms
from ..._core.run import Run
from ..._core.types import Floats
from .._budget import Budget
from . import _ranks, _rates
from ._cloud import Cloud
from ._growth import Growth

_MOST_LOCAL_AXES = 128  # the cost of a spectrum grows with the cube
_MEMBERS_PER_AXIS = 8  # of a large neighbourhood, which is thinned evenly
_LEAST_MEMBERS = 128
_MOST_QUADRIC_AXES = 44  # about 1,000 monomials
_QUADRIC_ROWS = 4096
_ROWS_PER_MONOMIAL = 1.5  # with fewer, chance alone makes some polynomials nearly constant
_QUADRIC_PROBES = 24
_RIDGE = 1e-4  # no polynomial counts as more constant than this, so that exact ones do not hide the others
_LEAST_VARIANCE = 1e-12  # of a spectrum's greatest


def local_spectra(cloud: Cloud, growth: Growth, budget: Budget, run: Run) -> list[Floats]:
    """For each scale with enough neighbours to show the dimension, as far as the budget goes."""
    axes = min(_enough_axes(cloud, growth), _MOST_LOCAL_AXES)
    points = np.ascontiguousarray(cloud.points[:, :axes])
    members = max(_LEAST_MEMBERS, _MEMBERS_PER_AXIS * axes)

    def neighbourhoods(scale: int) -> np.ndarray:
        rank = growth.ranks[scale]
        return growth.neighbours[:, : rank + 1 : max(rank // members, 1)]

    def spectrum(scale: int) -> Floats | None:
        if run.stopped:
            return None
        near = points[neighbourhoods(scale)]
        near -= near.mean(axis=1, keepdims=True)
        grams = near.mT @ near if near.shape[1] > axes else near @ near.mT
        variances = np.linalg.eigvalsh(grams)[:, ::-1]
        return _median_of_logs(variances)[: near.shape[1] // 2 + 1]  # the rest fall because the members are few

    scales = []
    for scale in np.flatnonzero(growth.ranks >= 1.5 * min(growth.dimension, axes)).tolist():
        probes, size = neighbourhoods(scale).shape
        side = min(size, axes)
        cost = probes * _rates.SPECTRUM(size * axes, size * axes * side, side**2)
        if cost > budget.left:
            budget.spend(fell_short=True)
            break
        budget.spend(cost)
        scales.append(scale)
    return [found for found in run.map(spectrum, scales) if found is not None]


def quadric_spectra(cloud: Cloud, growth: Growth, budget: Budget, run: Run) -> list[Floats]:
    """One with every axis that stands clear of the noise scaled alike, and one with only the leading axes so."""
    rows = min(len(cloud.points), _QUADRIC_ROWS)
    supported = int(math.sqrt(2 * rows / _ROWS_PER_MONOMIAL) - 1.5)
    axes = min(_enough_axes(cloud, growth), supported, _MOST_QUADRIC_AXES)
    if axes < 2 or (axes < cloud.most and axes < 0.8 * growth.dimension):
        return []
    monomials = axes * (axes + 3) // 2
    multiply_adds = monomials**2 * (rows + monomials / 3 + 4 * _QUADRIC_PROBES * axes)
    cost = 2 * _rates.QUADRICS(monomials * (rows + _QUADRIC_PROBES * axes), multiply_adds)
    if run.stopped or cost > budget.left:
        budget.spend(fell_short=True)
        return []
    budget.spend(cost)
    variances = cloud.variances[:axes]
    points = cloud.points[:rows, :axes]
    settings = [(10 * cloud.noise, 1), (variances[0] / 4, 2)]
    return run.map(lambda setting: _quadric_spectrum(points, variances, *setting), settings)


def _enough_axes(cloud: Cloud, growth: Growth) -> int:
    """A projection onto more than twice its dimension keeps a manifold's dimension."""
    return min(cloud.points.shape[1], int(2 * growth.dimension) + 6)


def _quadric_spectrum(points: Floats, variances: Floats, soft: float, power: int) -> Floats:
    """Axes whose variance is well above `soft` are scaled to a variance of 1, and the others stay smaller.

    The monomials are scaled to gradients of mean square 1, so that an eigenvalue of their covariance C is the mean
    squared distance from a quadric. With J their gradients at a probe, the square of C^-power J is large across
    the nearest quadrics.
    """
    scaled = points / np.sqrt(variances + soft)
    norms = squared_norms(scaled)
    scaled = scaled[norms <= _ranks.below(norms, 0.95)]  # the tails would decide the fourth moments
    axes = len(variances)
    spreads = variances / (variances + soft)
    left, right = np.nonzero(np.arange(axes)[:, None] <= np.arange(axes))
    weights = 1 / np.sqrt((spreads[left] + spreads[right]) * np.where(left == right, 2, 1))

    columns = np.ascontiguousarray(scaled.T)
    monomials = np.concatenate([columns, columns[left] * columns[right] * weights[:, None]])
    monomials -= monomials.mean(axis=1, keepdims=True)
    covariance = monomials @ monomials.T / len(scaled)
    covariance[np.diag_indices_from(covariance)] += _RIDGE

    probes = columns[:, :_QUADRIC_PROBES]
    gradients = np.zeros((len(monomials), axes, probes.shape[1]))
    gradients[np.arange(axes), np.arange(axes)] = 1
    products = axes + np.arange(len(left))
    gradients[products, left] += probes[right] * weights[:, None]
    gradients[products, right] += probes[left] * weights[:, None]
    factor = cho_factor(covariance, check_finite=False)
    solved = gradients.reshape(len(monomials), -1)
    for _ in range(power):
        solved = cho_solve(factor, solved, check_finite=False)
    normals = np.ascontiguousarray(solved.reshape(gradients.shape).transpose(2, 1, 0))
    stiffness = np.linalg.eigvalsh(normals @ normals.mT)
    return _median_of_logs(1 / np.maximum(stiffness, _LEAST_VARIANCE * stiffness[:, -1:]))


def _median_of_logs(variances: Floats) -> Floats:
    shares = variances / np.maximum(variances[:, :1], np.finfo(float).tiny)
    return _ranks.median(np.log(np.maximum(shares, _LEAST_VARIANCE)))
