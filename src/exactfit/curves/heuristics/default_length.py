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

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit.kernels import nearest_center, project_to_curve

from .._search import Search, Shape, edge_lengths, points_at
from .descent import Descent, Fit
from .ordering import short_order
from .summary import Summary

_PRICE = 1.3
_MOST_CENTERS = 400
_LEAST_CROWD, _LONELY = 40, 3.0
_STRAY = 0.2  # a centre with less than this share of the average weight serves outliers


class _Trial(NamedTuple):
    extent: float  # the length, with the noise at both ends
    distance: float  # the mean distance, corrected for the centres fitted; outliers sway it less than the loss
    dimension: float  # of the noise: the loss over the variance along the main normal


def default_length(search: Search, run: Run, summary: Summary) -> float:
    """That of a free curve through the points that are not strays, and then the way to it from each pin."""
    run.hold_blas()
    shape, kept = summary.shape, _not_strays(summary.points)
    if shape.pins or not kept.all():
        summary = Summary(
            Search(
                summary.points[kept],
                summary.weights[kept] / summary.weights[kept].sum(),
                Shape(math.inf, shape.loops),
                0.0,
                search.rng,
            ),
            run,
        )
    vertices = _cheapest(summary, search.floor, run)
    length = float(edge_lengths(vertices).sum())
    if shape.loops and shape.pins:
        return length + 2 * math.sqrt(project_to_curve(shape.pins[0][None], vertices, n_jobs=1)[1][0])
    return (
        min(float(edge_lengths(shape.through(way)).sum()) for way in (vertices, vertices[::-1]))
        if shape.pins
        else length
    )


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


def _cheapest(summary: Summary, floor: float, run: Run) -> Floats:
    size = len(summary.weights)
    fit_cost, best, last = 0.0, (math.inf, summary.points[:1]), None
    for k in summary.counts(min(max(size // 2, 3 if summary.shape.loops else 2), _MOST_CENTERS)):
        fit = _relaxed(summary, summary.skeleton(k))
        length, noise = float(edge_lengths(fit.vertices).sum()), _noise(summary, fit)
        if noise <= floor or k >= size:
            return fit.vertices
        distance = float(summary.weights @ np.sqrt(fit.squares)) / (1 - k / size)
        trial = _Trial(length + 2 * math.sqrt(noise), distance, fit.loss / noise)
        if last is not None:
            fit_cost += math.sqrt(trial.dimension * last.dimension) * math.log(trial.distance / last.distance)
        cost = fit_cost + _PRICE * math.log(trial.extent) + k * math.log(size) / (2 * size)
        best, last = min(best, (cost, fit.vertices), key=lambda pair: pair[0]), trial
        if run.stopped:
            break
    return best[1]


def _relaxed(summary: Summary, skeleton: Floats) -> Fit:
    """The skeleton less its strays, with its free ends drawn out over the points, after a few steps at that length."""
    shape = summary.shape
    descent = Descent(summary.points, summary.weights, shape, summary.rng, summary.run)
    centers = shape.inner(skeleton)
    mass = np.bincount(nearest_center(summary.points, centers, n_jobs=1)[0], summary.weights, len(centers))
    if 2 < (kept := mass * len(centers) > _STRAY).sum() < len(centers):
        skeleton = shape.through(centers[kept][short_order(centers[kept], shape, summary.rng, kicks=3, keep=True)])
    vertices = skeleton.copy()
    fit = descent.measure(skeleton)
    spans = edge_lengths(skeleton)
    for tip, inside, beyond in (0, 1, fit.position <= 0), (-1, -2, fit.position >= spans.sum() * (1 - 1e-9)):
        if not shape.closed and beyond.any() and spans[tip] > 0:
            direction = (skeleton[tip] - skeleton[inside]) / spans[tip]
            overhang = (summary.points[beyond] - skeleton[tip]) @ direction
            vertices[tip] += min(2 * np.average(overhang, weights=summary.weights[beyond]), overhang.max()) * direction
    descent.shape = replace(shape, length=float(edge_lengths(vertices).sum()))
    return descent.relax(descent.measure(vertices), len(vertices), 10)


def _noise(summary: Summary, fit: Fit) -> float:
    """The residuals' variance along the main normal.

    A bending curve's normal turns in a plane, so take the two main directions, and count isotropic noise only once.
    """
    feet = points_at(fit.vertices, fit.position)
    residuals = (summary.points - feet) * np.sqrt(summary.weights)[:, None]
    values = np.linalg.eigvalsh(residuals.T @ residuals)
    return float(values[-2:].sum() - (values[0] if len(values) > 2 else 0.0))
