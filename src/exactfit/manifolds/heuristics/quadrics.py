"""Sheets and spheres of any dimension, as quadratic maps whose reach has a closed form."""

import math
from dataclasses import replace

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats

from .. import _rates
from ..maps.polynomial import Polynomial, monomials
from .ladder import nearest
from .sample import Sample

_MOST_CURVED = 28  # leading axes that have quadratic terms
_ITERATIONS, _SPHERE_STEPS = 40, 10


def graph(sample: Sample, dim: int, reach: float, weights: Floats) -> Polynomial:
    """A graph over the leading axes with at least this reach. It is flat for an infinite one."""
    base, heights = sample.points[:, :dim], sample.points[:, dim:]
    middle = (base.max(axis=0) + base.min(axis=0)) / 2
    halves = (0.5 + 2 / math.sqrt(len(base))) * np.ptp(base, axis=0) + 1e-9  # with room for new rows
    curved = min(dim, _MOST_CURVED) if reach < math.inf and heights.size else 0
    template = Polynomial(dim, 2 if curved else 1, curved, halves)
    coefficients = np.zeros((template.size, sample.points.shape[1]))
    coefficients[0, :dim], coefficients[1 : dim + 1, :dim] = middle, np.eye(dim)
    if curved:
        sample.work += _rates.QUADRIC(
            template.size**2 * (len(base) + 8 * template.size + _ITERATIONS * heights.shape[1])
        )
        coefficients[:, dim:] = _regression(template, base - middle, heights, weights, (1 - 1e-6) / (2 * reach))
    return replace(template, coefficients=coefficients)


def best_graph(sample: Sample, dim: int, reach: float, weights: Floats, *, refit: bool) -> Polynomial:
    """Of a few graphs with at least this reach, the best on the held-out rows. With `refit`, it then takes those in."""

    def loss(shape: Polynomial) -> float:
        """By the heights above the graph, which is quick and near enough."""
        rows = sample.points[sample.held_out]
        above = rows - shape.at(rows[:, :dim] - shape.coefficients[0, :dim])
        return float(weights[sample.held_out] @ (above**2).sum(axis=1))

    training, best = weights * ~sample.held_out, (math.inf, math.inf)
    for tried in reach, 3 * reach, 9 * reach, math.inf:
        shape = graph(sample, dim, tried, training)
        if (value := loss(shape)) >= best[0]:
            break
        best, chosen = (value, tried), shape
    return graph(sample, dim, best[1], weights) if refit else chosen


def sphere(sample: Sample, dim: int, reach: float, weights: Floats, run: Run) -> Polynomial:
    """An ellipsoid, bent out of its space by at most what this reach allows; round if that is infinite."""
    local = sample.points[:, : dim + 1]
    roots = np.sqrt(weights)[:, None]
    center = np.linalg.lstsq(
        roots * np.c_[2 * local, np.ones(len(local))], roots[:, 0] * (local**2).sum(axis=1), rcond=1e-8
    )[0][:-1]
    radius = float(weights @ np.linalg.norm(local - center, axis=1))
    axes = np.eye(dim + 1, sample.points.shape[1])
    shape = Polynomial(dim, 1, 0, None, np.vstack([center @ axes, radius * axes]), radius)
    template = replace(shape, degree=2, curved=min(dim + 1, _MOST_CURVED))
    for _ in range(_SPHERE_STEPS if reach < math.inf else 0):
        if run.stopped:
            break
        parameters = nearest(shape, sample.points, run)[0]
        sample.work += _rates.ALTERNATION(len(weights), sample.points.size, shape.size)
        linear = np.linalg.lstsq(roots * shape.basis(parameters, 1), roots * sample.points)[0]
        across = np.linalg.svd(linear[1:])[2][dim + 1 :]
        coefficients = (
            _regression(
                template,
                parameters,
                (sample.points - shape.basis(parameters, 1) @ linear) @ across.T,
                weights,
                radius**2 / (4 * reach),
            )
            @ across
        )
        coefficients[0] += linear[0]
        coefficients[1 : dim + 2] = linear[1:]
        shape = replace(template, coefficients=coefficients)
    return shape


def _regression(template: Polynomial, parameters: Floats, targets: Floats, weights: Floats, most: float) -> Floats:
    """Least squares with free linear terms, and a quadratic part of norm at most `most`, by projected gradients."""
    basis, roots, first = template.basis(parameters), np.sqrt(weights / weights.sum())[:, None], template.variables + 1
    units = np.array(
        [1.0 if i == j else math.sqrt(2) for i, j in monomials(template.variables, 2, template.curved)[first:]]
    )
    both = roots * np.c_[basis[:, first:] * units, targets]
    linear = np.linalg.lstsq(roots * basis[:, :first], both, rcond=1e-10)[0]
    features, rest = np.split(both - roots * basis[:, :first] @ linear, [len(units)], axis=1)
    normal, right = features.T @ features, features.T @ rest
    values, vectors = np.linalg.eigh(normal)
    ridge = 1e-9 * values[-1] + 1e-300
    bent = ahead = _clipped(vectors @ (vectors.T @ right / (values + ridge)[:, None]), most)
    for step in range(_ITERATIONS):
        before, bent = bent, _clipped(ahead - (normal @ ahead - right) / (values[-1] + ridge), most)
        ahead = bent + step / (step + 3) * (bent - before)
    return np.vstack([linear[:, len(units) :] - linear[:, : len(units)] @ bent, bent * units[:, None]])


def _clipped(matrix: Floats, most: float) -> Floats:
    if not matrix.size:
        return matrix
    if matrix.shape[0] < matrix.shape[1]:
        return _clipped(matrix.T, most).T
    squares, vectors = np.linalg.eigh(matrix.T @ matrix)
    return matrix @ (vectors * (most / np.sqrt(np.maximum(squares, most * most)))) @ vectors.T
