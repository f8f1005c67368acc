"""The length to use when none is given: the longest curve that follows the data's shape and not yet its noise.

Loss keeps falling with length, even on held-out rows, so it cannot choose. How fast it falls can. A curve that only
wanders within d-dimensional noise lowers the log of the mean distance by 1 / d for each unit of log length; one that is
still finding structure lowers it much faster. So each skeleton is charged a little more than that rate for its length,
and for its centres as in the Bayesian information criterion, and the cheapest one wins.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center, project_to_curve

from .. import _rates
from .._search import CurveSearch, Shape, edge_lengths, points_at
from ..exact import line
from ..forks.skeleton import drawn_out
from ..forks.tree import Tree
from .descent import Descent, Fit
from .ordering import short_order
from .strays import are_lonely, missed_strands, overhang_on_a_line
from .summary import Summary
from .trials import in_turn

_PRICE = 1.3  # times the rate of wandering, so that chance alone does not pay for length
_MOST_CENTERS = 400  # about ten points of a sketch for each
_LIGHT = 0.2  # a centre with less than this share of the average weight serves outliers


class Trial(NamedTuple):
    """A skeleton, of a curve or a tree, after some descent."""

    centers: int
    length: float
    leaves: int  # each of which is charged as a length of the noise's width
    distance: float  # a mean distance from the points
    loss: float
    noise: float  # from `noise_of`


@dataclass
class Charges:
    """The costs of ever finer trials on so many points, which must be asked for in that order."""

    size: int
    _misfit: float = 0.0  # the log of the mean distance, each fall of it weighted by the dimension of the noise there
    _last: Trial | None = None

    def cost(self, trial: Trial) -> float:
        trial = trial._replace(distance=trial.distance / (1 - trial.centers / self.size))  # as on new rows
        if (last := self._last) is not None:
            dimension = math.sqrt(trial.loss / trial.noise * (last.loss / last.noise))
            self._misfit += dimension * math.log(trial.distance / last.distance)
        self._last = trial
        extent = trial.length + trial.leaves * math.sqrt(trial.noise)
        return self._misfit + _PRICE * math.log(extent) + trial.centers * math.log(self.size) / (2 * self.size)


def default_length(search: CurveSearch, summary: Summary, budget: Budget) -> float:
    """That of a free curve through the crowd and any strands beside it, and then the way to it from each pin."""
    if (axis := line.axis_of(search)) is not None:
        return line.spanning_length(search, axis) * (1 + 1e-12)
    summary.run.hold_blas()
    sketch = summary.sketch
    shape = sketch.shape
    is_lonely = are_lonely(sketch.points)
    budget.spend(_rates.NEIGHBOURS(len(is_lonely)))
    crowd = _summary_of(summary, ~is_lonely, closed=shape.loops) if shape.pins or is_lonely.any() else summary
    vertices = _cheapest(crowd, search.floor, budget)

    distances = np.sqrt(project_to_curve(sketch.points, vertices, n_jobs=1)[1])
    strands = missed_strands(sketch.points, sketch.weights, distances)
    if len(strands):
        budget.spend(_rates.STRANDS(len(strands)))
        along_strands = _cheapest(_summary_of(summary, strands, closed=False), search.floor, budget)
        vertices = _joined(vertices, along_strands, Shape(math.inf, shape.loops), search.rng)

    if shape.loops:
        to_the_pin = math.sqrt(project_to_curve(shape.pins[0][None], vertices, n_jobs=1)[1][0]) if shape.pins else 0.0
        return _length(vertices) + 2 * to_the_pin
    with_pins = min(_length(shape.through(vertices)), _length(shape.through(vertices[::-1])))
    if len(strands):
        return with_pins
    loss = float(np.mean(distances[~is_lonely] ** 2))
    overhang = overhang_on_a_line(sketch.points[~is_lonely], sketch.points[is_lonely], loss)
    # A pin may lie the same way as a far row on the line, so the longer way stands for both.
    return max(with_pins, _length(vertices) + overhang)


def _summary_of(summary: Summary, chosen: np.ndarray, *, closed: bool) -> Summary:
    """Of some of the sketch's points, with no pins."""
    points, weights = summary.sketch.points[chosen], summary.sketch.weights[chosen]
    search = CurveSearch(points, weights / weights.sum(), Shape(math.inf, closed), 0.0, summary.rng)
    return Summary(search, summary.trials_run, summary.budget)


def _joined(curve: Floats, other: Floats, shape: Shape, rng: np.random.Generator) -> Floats:
    """A short route through the vertices of both."""
    vertices = np.vstack([shape.inner(curve), other])
    return shape.through(vertices[short_order(vertices, shape, rng, kicks=10)])


def _length(vertices: Floats) -> float:
    return float(edge_lengths(vertices).sum())


def _cheapest(summary: Summary, floor: float, budget: Budget) -> Floats:
    sketch = summary.sketch
    size = len(sketch.weights)
    most = max(size // 2, 3 if sketch.shape.loops else 2)
    best, least_cost = sketch.points[:1], math.inf
    charges = Charges(size)

    def attempt(k: int, rng: np.random.Generator, own: Budget) -> tuple[Floats, Floats, Trial]:
        skeleton = summary.new_skeleton(k, own, rng)
        fit = _relaxed(Descent(sketch.points, sketch.weights, sketch.shape, rng, summary.run, own), skeleton)
        noise = noise_of(sketch.points - points_at(fit.vertices, fit.position), sketch.weights)
        own.spend(_rates.RESIDUALS(size, sketch.points.size))
        distance = float(sketch.weights @ np.sqrt(fit.squares))  # outliers sway it less than the loss
        return skeleton, fit.vertices, Trial(k, _length(fit.vertices), 2, distance, fit.loss, noise)

    def is_exact(found: tuple[Floats, Floats, Trial]) -> bool:
        return found[2].noise <= floor or found[2].centers >= size

    counts = summary.counts(min(most, _MOST_CENTERS))
    for found in in_turn(attempt, counts, summary.rng, budget, summary.trials_run, is_exact):
        skeleton, vertices, trial = found
        summary.keep(trial.centers, skeleton)
        if is_exact(found):
            return vertices
        if (cost := charges.cost(trial)) < least_cost:
            best, least_cost = vertices, cost
    return best


def _relaxed(descent: Descent, skeleton: Floats) -> Fit:
    """The skeleton less its strays, with its free ends drawn out over the points, after a few steps at that length."""
    shape = descent.shape
    centers = shape.inner(skeleton)
    mass = np.bincount(nearest_center(descent.points, centers, n_jobs=1)[0], descent.weights, len(centers))
    kept = centers[mass * len(centers) > _LIGHT]
    if 2 < len(kept) < len(centers):
        skeleton = shape.through(kept[short_order(kept, shape, descent.rng, kicks=3, keep=True)])
    vertices = skeleton
    if not shape.closed:
        vertices = drawn_out(Tree.along(skeleton), descent.points, descent.weights).vertices
        descent.budget.spend(_rates.projecting(descent.points, len(vertices)))
    descent = replace(descent, shape=replace(shape, length=_length(vertices)))
    return descent.relax(descent.measure(vertices), len(vertices), 10)


def noise_of(residuals: Floats, weights: Floats) -> float:
    """The residuals' variance along the main normal.

    A bending curve's normal turns in a plane, so take the two main directions, and count isotropic noise only once.
    """
    residuals = residuals * np.sqrt(weights)[:, None]
    values = np.linalg.eigvalsh(residuals.T @ residuals)
    return float(values[-2:].sum() - (values[0] if len(values) > 2 else 0.0))
