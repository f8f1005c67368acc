"""Fit one topology at a range of smoothing lengths, by alternating projection with penalised regression.

Each rung minimises the mean squared distance plus its smoothing length to the fourth times the mean squared bending.
Held-out loss alone would favour a manifold that folds within the noise, so a rung's score also charges for its volume,
as the likelihood of noise about an evenly covered manifold does.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats

from .. import _rates
from ..maps.polynomial import Polynomial
from ..maps.spline import Spline
from .graph import Landmarks
from .sample import Sample
from .starts import Start

Map = Spline | Polynomial

_RATIO = 1.4  # of one rung's smoothing length to the next
_MOST_COEFFICIENTS, _ROWS_PER_COEFFICIENT = 1600, 1.5
_FIRST_STEPS, _STEPS, _SETTLED = 12, 6, 0.004
_MARGIN = 0.03  # an edge lies this share of the length beyond the last rows, or a smoothing length if that is less
_VOLUME_PRICE, _DETAIL_PRICE = 2.6, 0.03


class Rung(NamedTuple):
    map: Map
    smoothing: float
    parameters: Floats
    squares: Floats
    loss: float  # held out
    volume: float  # roughly

    def score(self, codimension: float) -> float:
        """`codimension` is the number of directions in which the noise could be folded into."""
        return (
            math.log(self.loss)
            + _VOLUME_PRICE * math.log(self.volume + 1e-300) / codimension
            - _DETAIL_PRICE * math.log(self.smoothing)
        )


def nearest(shape: Map, points: Floats, run: Run, tolerance: float = 1e-3) -> tuple[Floats, Floats]:
    search = shape.searcher(tolerance)
    found = run.map(lambda part: search(points[part]), chunks(len(points), 2048))
    parameters, squares = map(np.concatenate, zip(*found, strict=True))
    return parameters, squares


def rung_of(shape: Map, smoothing: float, sample: Sample, run: Run) -> Rung:
    parameters, squares = nearest(shape, sample.points, run)
    return Rung(
        shape,
        smoothing,
        parameters,
        squares,
        sample.held_out_loss(squares),
        math.exp(min(shape.log_volume(quick=True), 700)),
    )


def widest_noise(rung: Rung, sample: Sample) -> float:
    """The residuals' greatest variance along any one direction."""
    scaled = (sample.points - rung.map.at(rung.parameters)) * np.sqrt(sample.pulls(rung.squares, sample.weights))[
        :, None
    ]
    return float(np.linalg.eigvalsh(scaled.T @ scaled)[-1]) + 1e-300


class Ladder:
    """`rungs` have falling smoothing lengths. The first is left unsettled if it has no hope of the loss `rival`."""

    def __init__(self, start: Start, landmarks: Landmarks, sample: Sample, run: Run, rival: float) -> None:
        self.sample, self.run = sample, run
        smoothing = 0.7 * landmarks.spacing
        while self._too_fine(start.template.resolving(smoothing)) and smoothing < 1e3:
            smoothing *= _RATIO
        weights = landmarks.weights / landmarks.weights.sum()
        first = _regress(start.template.resolving(smoothing), smoothing, start.parameters, landmarks.points, weights)
        self.rungs = [self.settled(rung_of(first, smoothing, sample, run), smoothing, _FIRST_STEPS, rival=rival)]

    def _too_fine(self, template: Map) -> bool:
        return template.size > min(_MOST_COEFFICIENTS, max(len(self.sample.weights) / _ROWS_PER_COEFFICIENT, 50))

    def refine(self) -> bool:
        """Add a finer rung, unless it would have too many coefficients for the rows."""
        last = self.rungs[-1]
        if (
            self._too_fine(last.map.resolving(last.smoothing / _RATIO))
            or last.smoothing < self.rungs[0].smoothing / 100
        ):
            return False
        self.rungs.append(self.settled(last, last.smoothing / _RATIO, _STEPS))
        return True

    def coarsen(self) -> bool:
        """Add a smoother rung, unless nothing is left of the shape's bends."""
        first = self.rungs[0]
        if first.smoothing >= (0.7 if first.map.closed else 4) * math.sqrt(self.sample.variance):
            return False
        self.rungs.insert(0, self.settled(first, first.smoothing * _RATIO, _STEPS))
        return True

    def settled(
        self,
        rung: Rung,
        smoothing: float,
        steps: int,
        *,
        every_row: bool = False,
        volume: float = math.inf,
        rival: float = math.inf,
    ) -> Rung:
        """Alternate from a rung's parameters. After each regression, a shape above `volume` is shrunk to it."""
        sample, (shape, _, parameters, squares, _, _), before = self.sample, rung, math.inf
        for step in range(steps):
            if step and self.run.stopped:
                break
            weights = sample.pulls(squares, sample.weights if every_row else sample.training_weights)
            template, parameters = _regauged(shape, parameters, weights, smoothing)
            shape = _regress(template.resolving(smoothing), smoothing, parameters, sample.points, weights)
            if volume < math.inf and (share := volume / math.exp(min(shape.log_volume(quick=True), 700))) < 1:
                shape = shape.scaled(share ** (1 / shape.dim), weights @ sample.points)
            parameters, squares = nearest(shape, sample.points, self.run)
            sample.work += _rates.ALTERNATION(len(weights), sample.points.size, shape.size)
            before, gain = (loss := float(weights @ (squares + sample.lost))), before - loss
            if step and (gain < _SETTLED * loss or loss - 4 * gain > rival):
                break
        return Rung(
            shape,
            smoothing,
            parameters,
            squares,
            sample.held_out_loss(squares),
            math.exp(min(shape.log_volume(quick=True), 700)),
        )


def _regress(template: Map, smoothing: float, parameters: Floats, points: Floats, weights: Floats) -> Map:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    basis: Any = template.basis(parameters)
    weighted = basis.T * weights
    normal, right = weighted @ basis + smoothing**4 * template.bending(), weighted @ points
    if isinstance(template, Polynomial):  # monomials depend on one another on the sphere
        return replace(template, coefficients=np.linalg.solve(normal + 1e-11 * np.eye(len(normal)), right))
    normal = (normal + 1e-11 / template.size * sparse.eye_array(template.size)).tocsc()
    factors = splu(normal, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return replace(template, coefficients=np.ascontiguousarray(factors.solve(right)))


def _regauged(shape: Map, parameters: Floats, weights: Floats, smoothing: float) -> tuple[Map, Floats]:
    """Space the parameters evenly by length, and put each edge just beyond the last rows."""
    if isinstance(shape, Polynomial):
        return shape, parameters
    grid = shape.grid(2)
    points, result, lengths = shape.at(grid.reshape(-1, shape.dim)).reshape(*grid.shape[:-1], -1), parameters.copy(), []
    for axis, periodic in enumerate(shape.periodic):
        steps = np.moveaxis(np.linalg.norm(np.diff(points, axis=axis), axis=-1), axis, 0)
        steps = steps.reshape(len(steps), -1).mean(axis=1) + 1e-12
        mirrored = axis == 1 and shape.topology in ("klein", "mobius")
        arcs = np.r_[0, ((steps + steps[::-1]) / 2 if mirrored else steps).cumsum()]
        places = np.interp(parameters[:, axis], np.linspace(0, 1, len(arcs)), arcs)
        low, high = 0.0, float(arcs[-1])
        if not periodic:
            used = np.r_[places[weights > 0], high - places[weights > 0]] if mirrored else places[weights > 0]
            margin = min(_MARGIN * np.ptp(used), smoothing) + 2 * np.ptp(used) / len(used) ** (1 / shape.dim) / 4 + 1e-9
            low, high = used.min() - margin, used.max() + margin
        result[:, axis] = np.clip((places - low) / (high - low), 0, 1)
        lengths.append(float(high - low))
    return replace(shape, lengths=tuple(lengths)), result
