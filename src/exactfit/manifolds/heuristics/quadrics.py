"""Sheets and spheres of any dimension, as quadratic maps whose reach has a closed form."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from .. import _rates
from ..maps.polynomial import Polynomial, monomials, newton_work
from ..shapes.smooth import SmoothManifold
from .sample import Sample
from .smoothing import nearest

_MOST_CURVED = 28  # leading axes that have quadratic terms; they make about 400 of those
_WIDEST_FLAT = 1e6  # in deviations of the rows: the coordinates of a wider one would lose their detail to rounding
_CHUNK_ENTRIES = 1 << 20
_ITERATIONS = 40  # of the projected gradients
_SPHERE_STEPS = 5  # alternations, which start from the best round sphere


def graph(sample: Sample, dim: int, reach: float, weights: Floats, budget: Budget) -> Polynomial:
    """A graph over the leading axes with at least this reach. It is flat for an infinite one."""
    base, heights = sample.points[:, :dim], sample.points[:, dim:]
    middle = (base.max(axis=0) + base.min(axis=0)) / 2
    curved = min(dim, _MOST_CURVED) if reach < math.inf and heights.size else 0
    template = Polynomial(dim, 2 if curved else 1, curved, halves_about(base))
    coefficients = np.zeros((template.size, sample.points.shape[1]))
    coefficients[0, :dim], coefficients[1 : dim + 1, :dim] = middle, np.eye(dim)
    if curved:
        budget.spend(graph_work(sample, dim))
        coefficients[:, dim:] = _regression(template, base - middle, heights, weights, (1 - 1e-6) / (2 * reach))
    return replace(template, coefficients=coefficients)


def halves_about(points: Floats) -> Floats:
    """The half sides of a box that holds these points, with room for new ones."""
    return (0.5 + 2 / math.sqrt(len(points))) * np.ptp(points, axis=0) + 1e-9


def graph_work(sample: Sample, dim: int) -> float:
    """What a quadratic regression on so many parameters costs."""
    (n, r), terms = sample.points.shape, len(monomials(dim, 2, min(dim, _MOST_CURVED)))
    return _rates.QUADRIC(n * (terms + r) * dim, terms**2 * (n + 8 * terms + _ITERATIONS * r), min(terms, r) ** 2)


def fit_work(sample: Sample, variables: int) -> float:
    """What a regression costs together with a search for the rows' nearest points on its result."""
    n, r = sample.points.shape
    terms = len(monomials(variables, 2, min(variables, _MOST_CURVED)))
    return graph_work(sample, variables) + newton_work(n, terms, variables, r)


def best_graph(sample: Sample, dim: int, reach: float, weights: Floats, budget: Budget) -> Polynomial:
    """Of a few graphs with at least this reach, the best on the held-out rows, which it then takes in."""

    def loss(shape: Polynomial) -> float:
        """By the heights above the graph, which is quick and near enough."""
        rows = sample.points[sample.held_out]
        above = rows - shape.at(rows[:, :dim] - shape.coefficients[0, :dim])
        return float(weights[sample.held_out] @ (above**2).sum(axis=1))

    training, best = weights * ~sample.held_out, (math.inf, math.inf)
    for tried in reach, 3 * reach, 9 * reach, math.inf:
        shape = graph(sample, dim, tried, training, budget)
        if (value := loss(shape)) >= best[0]:
            break
        best = value, tried
    return graph(sample, dim, best[1], weights, budget)


def sphere(sample: Sample, dim: int, reach: float, weights: Floats, budget: Budget, run: Run) -> Polynomial:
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
        if run.stopped or budget.exhausted(2 * fit_work(sample, dim + 1)):  # the caller will measure the result
            break
        parameters = nearest(shape, sample.points, budget, run)[0]
        budget.spend(graph_work(sample, dim + 1))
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


def widened(shape: SmoothManifold, X: Any, weights: Floats, cap: float) -> SmoothManifold:
    """A flat whose box holds every row within a squared distance `cap` of its span, however far out that lies.

    Any other shape is returned as it is. The cap is in the shape's own coordinates.
    """
    flat = shape.map
    if not (isinstance(flat, Polynomial) and flat.is_flat and flat.halves is not None):
        return shape
    middle = flat.coefficients[0, : flat.dim]
    low, high = middle - flat.halves, middle + flat.halves
    for part in chunks(X.shape[0], _CHUNK_ENTRIES // X.shape[1] + 16):
        local, off_axes = shape.frame.split(X[part].astype(np.float64))
        heights = squared_norms(local[:, flat.dim :]) + off_axes / shape.scale / shape.scale
        on_span = local[(heights <= cap + np.median(heights)) & (weights[part] > 0), : flat.dim]
        low, high = np.vstack([low, on_span]).min(axis=0), np.vstack([high, on_span]).max(axis=0)
    if np.abs(np.r_[low, high]).max() > _WIDEST_FLAT:
        return shape
    coefficients = flat.coefficients.copy()
    coefficients[0, : flat.dim] = (low + high) / 2
    flat = replace(flat, halves=(high - low) / 2 * (1 + 1e-12), coefficients=coefficients)
    return replace(shape, map=flat, log_volume=flat.log_volume() + flat.dim * math.log(shape.scale))
