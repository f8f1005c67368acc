"""The length to use when none is given: the longest curve that follows the data's shape and not yet its noise.

Loss keeps falling with length, even on held-out rows, so it cannot choose. How fast it falls can. A curve that only
wanders within d-dimensional noise lowers the log of the mean distance by 1 / d for each unit of log length; one that is
still finding structure lowers it much faster. So each skeleton is charged a little more than that rate for its length,
and for its centres as in the Bayesian information criterion, and the cheapest one wins.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats
from exactfit.kernels import nearest_center, project_to_curve

from .. import _rates
from .._meter import Meter
from .._search import Search, Shape, edge_lengths, points_at
from ..exact import line
from .descent import Descent, Fit
from .ordering import short_order
from .summary import Sketch, Summary

_PRICE = 1.3
_MOST_CENTERS = 400
_LEAST_CROWD, _LONELY = 40, 3.0
_STRAY = 0.2  # a centre with less than this share of the average weight serves outliers


class _Trial(NamedTuple):
    extent: float  # the length, with the noise at both ends
    distance: float  # the mean distance, corrected for the centres fitted; outliers sway it less than the loss
    dimension: float  # of the noise: the loss over the variance along the main normal


def default_length(search: Search, summary: Summary, meter: Meter) -> float:
    """That of a free curve through the points that are not strays, and then the way to it from each pin."""
    if (axis := line.axis_of(search)) is not None:
        return line.spanning_length(search, axis) * (1 + 1e-12)
    summary.run.hold_blas()
    sketch = summary.sketch
    shape = sketch.shape
    kept = _not_strays(sketch.points)
    meter.charge(_rates.NEIGHBOURS(len(kept)))
    if shape.pins or not kept.all():
        weights = sketch.weights[kept] / sketch.weights[kept].sum()
        unpinned = Search(sketch.points[kept], weights, Shape(math.inf, shape.loops), 0.0, search.rng)
        summary = Summary(unpinned, summary.run, meter)
    vertices = _cheapest(summary, search.floor, meter)
    if not shape.pins:
        return _length(vertices)
    if shape.loops:
        return _length(vertices) + 2 * math.sqrt(project_to_curve(shape.pins[0][None], vertices, n_jobs=1)[1][0])
    return min(_length(shape.through(vertices)), _length(shape.through(vertices[::-1])))


def _length(vertices: Floats) -> float:
    return float(edge_lengths(vertices).sum())


def _not_strays(points: Floats) -> np.ndarray:
    """A stray is far from its third neighbour, as against all but the loneliest tenth of the points."""
    from scipy.spatial import KDTree

    if len(points) < _LEAST_CROWD:
        return np.ones(len(points), bool)
    leading = (
        points if points.shape[1] <= 4 else points @ np.linalg.svd(points[:500] - points.mean(axis=0), False)[2][:4].T
    )
    apart = KDTree(leading).query(leading, [4])[0][:, 0]
    return apart <= _LONELY * np.quantile(apart, 0.9)


def _cheapest(summary: Summary, floor: float, meter: Meter) -> Floats:
    sketch = summary.sketch
    size = len(sketch.weights)
    most = max(size // 2, 3 if sketch.shape.loops else 2)
    best, least_cost = sketch.points[:1], math.inf
    misfit = 0.0  # the log of the mean distance, each fall of it weighted by the dimension of the noise there
    last: _Trial | None = None
    for k in summary.counts(min(most, _MOST_CENTERS)):
        descent = Descent(sketch.points, sketch.weights, sketch.shape, summary.rng, summary.run, meter)
        fit = _relaxed(descent, summary.skeleton(k))
        noise = _noise(sketch, fit)
        meter.charge(_rates.RESIDUALS(size, sketch.points.size))
        if noise <= floor or k >= size:
            return fit.vertices
        distance = float(sketch.weights @ np.sqrt(fit.squares)) / (1 - k / size)
        trial = _Trial(_length(fit.vertices) + 2 * math.sqrt(noise), distance, fit.loss / noise)
        if last is not None:
            misfit += math.sqrt(trial.dimension * last.dimension) * math.log(trial.distance / last.distance)
        last = trial
        cost = misfit + _PRICE * math.log(trial.extent) + k * math.log(size) / (2 * size)
        if cost < least_cost:
            best, least_cost = fit.vertices, cost
        if descent.stopped:
            break
    return best


def _relaxed(descent: Descent, skeleton: Floats) -> Fit:
    """The skeleton less its strays, with its free ends drawn out over the points, after a few steps at that length."""
    shape = descent.shape
    centers = shape.inner(skeleton)
    mass = np.bincount(nearest_center(descent.points, centers, n_jobs=1)[0], descent.weights, len(centers))
    kept = centers[mass * len(centers) > _STRAY]
    if 2 < len(kept) < len(centers):
        skeleton = shape.through(kept[short_order(kept, shape, descent.rng, kicks=3, keep=True)])
    vertices = skeleton if shape.closed else _drawn_out(descent, skeleton)
    descent = replace(descent, shape=replace(shape, length=_length(vertices)))
    return descent.relax(descent.measure(vertices), len(vertices), 10)


def _drawn_out(descent: Descent, skeleton: Floats) -> Floats:
    """A centre lies in the middle of its points, so each end goes on by twice the mean overhang of those beyond it."""
    position = descent.measure(skeleton).position
    spans = edge_lengths(skeleton)
    vertices = skeleton.copy()
    for tip, inside, beyond in (0, 1, position <= 0), (-1, -2, position >= spans.sum() * (1 - 1e-9)):
        if beyond.any() and spans[tip] > 0:
            direction = (skeleton[tip] - skeleton[inside]) / spans[tip]
            overhang = (descent.points[beyond] - skeleton[tip]) @ direction
            vertices[tip] += min(2 * np.average(overhang, weights=descent.weights[beyond]), overhang.max()) * direction
    return vertices


def _noise(sketch: Sketch, fit: Fit) -> float:
    """The residuals' variance along the main normal.

    A bending curve's normal turns in a plane, so take the two main directions, and count isotropic noise only once.
    """
    feet = points_at(fit.vertices, fit.position)
    residuals = (sketch.points - feet) * np.sqrt(sketch.weights)[:, None]
    values = np.linalg.eigvalsh(residuals.T @ residuals)
    return float(values[-2:].sum() - (values[0] if len(values) > 2 else 0.0))
