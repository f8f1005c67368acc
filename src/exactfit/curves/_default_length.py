"""The length to use when none is given: the longest curve that follows the data's shape and not yet its noise.

Loss keeps falling with length, even on held-out rows, so it cannot choose. How fast it falls can. Let s^2 be the variance
of the residuals in their main direction. A curve that only wanders within the noise lowers the loss by about 2 s^2 for
each unit of log length, in any dimension; one that is still finding structure lowers it much faster. So each skeleton is
charged `_PRICE` times that rate for its length, and the one with the least total wins.
"""

import math
from dataclasses import replace

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from ._descent import Descent, Fit
from ._search import Search, arc_positions, edge_lengths
from ._summary import Summary

_PRICE = 1.5
_MOST_CENTERS = 400
_POINTS_A_CENTER = 4


def default_length(search: Search, run: Run, summary: Summary) -> float:
    run.hold_blas()
    most = min(max(len(summary.weights) // _POINTS_A_CENTER, 3 if search.shape.loops else 2), _MOST_CENTERS)
    score, best, before = 0.0, (math.inf, 0.0), None
    for k in summary.counts(most):
        fit = _relaxed(summary, summary.skeleton(k))
        length, noise = float(edge_lengths(fit.vertices).sum()), _noise(summary, fit)
        if noise <= search.floor:
            return length
        extent = length + 2 * math.sqrt(noise)
        if before is not None:
            score += _PRICE * math.log(extent / before[0]) + (fit.loss - before[1]) / (2 * _log_mean(noise, before[2]))
        best, before = min(best, (score, length)), (extent, fit.loss, noise)
        if run.stopped:
            break
    return best[1]


def _relaxed(summary: Summary, skeleton: Floats) -> Fit:
    """The skeleton, with its free ends drawn out over the points beyond them, after a few steps at that length."""
    vertices, shape = skeleton.copy(), summary.shape
    descent = Descent(summary.points, summary.weights, shape, summary.rng, summary.run)
    fit = descent.measure(skeleton)
    spans = edge_lengths(skeleton)
    for tip, inside, pin, beyond in ((0, 1, shape.start, fit.position <= 0),
                                     (-1, -2, shape.end, fit.position >= spans.sum() * (1 - 1e-9))):
        if pin is None and not shape.closed and beyond.any() and spans[tip] > 0:
            direction = (skeleton[tip] - skeleton[inside]) / spans[tip]
            overhang = (summary.points[beyond] - skeleton[tip]) @ direction
            vertices[tip] += min(2 * np.average(overhang, weights=summary.weights[beyond]), overhang.max()) * direction
    descent.shape = replace(shape, length=float(edge_lengths(vertices).sum()))
    return descent.relax(descent.measure(vertices), len(vertices), 10)


def _noise(summary: Summary, fit: Fit) -> float:
    """The residuals' variance in their two main directions, since the normal of a bending curve turns in a plane."""
    place = np.interp(fit.position, arc_positions(fit.vertices), np.arange(len(fit.vertices)))
    segments = np.minimum(place.astype(np.intp), len(fit.vertices) - 2)
    feet = fit.vertices[segments] + (place - segments)[:, None] * np.diff(fit.vertices, axis=0)[segments]
    residuals = (summary.points - feet) * np.sqrt(summary.weights)[:, None]
    return float(np.linalg.eigvalsh(residuals.T @ residuals)[-2:].sum())


def _log_mean(a: float, b: float) -> float:
    return a if math.isclose(a, b) else (a - b) / math.log(a / b)
