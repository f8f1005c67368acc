"""Margins for rounding, and what a change of coordinates costs a bound."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .types import Floats

EPS = float(np.finfo(np.float64).eps)
_VISIBLE = 1e-4  # a distance above this share of the points' spacing is never put down to rounding
SPACED_POINTS = 32  # the first so many show the spacing


def precision_of(dtype: Any) -> float:
    """The relative spacing of numbers that were stored in this type and are then read as float64."""
    return max(float(np.finfo(dtype).eps), EPS) if np.dtype(dtype).kind == "f" else EPS


def inner_tolerance(tol: float) -> float:
    """What a search aims at: a little inside `tol`, which leaves room for the rounding charged to its bound."""
    return max(tol - 1e-7, tol / 2)


def relative_gap(loss: float, lower_bound: float, floor: float = 0.0) -> float:
    """`1 - lower_bound / loss`, or 0 for a loss of at most `floor`."""
    return 0.0 if loss <= floor else max(1.0 - float(lower_bound) / float(loss), 0.0)


def resolution(rounding: float, points: Any) -> float:
    """The distance that counts as zero: `rounding`, unless that would hide detail among these points, dense or CSR.

    One far row makes the rounding of anything that involves it as large as the other rows' whole spread.
    """
    head = points[:SPACED_POINTS]
    if not isinstance(head, np.ndarray):
        head = head[:, np.union1d(head.indices, [0])].toarray()
    steps = np.concatenate([head[1:] - head[:-1], head[2:] - head[:-2]]).astype(np.float64, copy=False)
    squares = np.einsum("ij,ij->i", steps, steps)
    return min(rounding, _VISIBLE * math.sqrt(squares[squares > 0].min())) if squares.any() else 0.0


@dataclass(frozen=True)
class Distortion:
    """How some coordinates y may differ from the true points x, in the coordinates' units.

    There are points z, within `error` of y in root mean square, and shifts t, whose mean square is `slack`, with

        |z_i - z_j|^2 <= (1 + stretch) (|x_i - x_j|^2 + t_i^2 + t_j^2).

    Moving each x_i by t_i along an axis of its own adds at most `slack` to a best loss. From there z is a contraction,
    up to the stretch; it extends to the whole space (Kirszbraun), so it takes any fit to one that is no worse and no
    longer. Moving on to y changes the root of a loss by at most `error`. A curve climbs its pins' new axes evenly along
    its length, which costs each point at most their squared shifts.
    """

    error: float = 0.0
    slack: float = 0.0
    stretch: float = 0.0
    pin_error: float = 0.0  # the sum of the pins' errors
    pin_slack: float = 0.0  # the sum of their squared shifts

    def bound(self, bound: float) -> float:
        """Turn a lower bound on a mean loss of the coordinates into one for the true points."""
        shrunk = max(math.sqrt(max(bound, 0.0)) - self.error, 0.0) ** 2 / (1 + self.stretch) * (1 - 8 * EPS)
        return max(shrunk - self.slack - self.pin_slack, 0.0)

    def length(self, length: float) -> float:
        """The length that a curve needs in the coordinates, to do whatever one of this length does."""
        return math.hypot(length, math.sqrt(self.pin_slack)) * math.sqrt(1 + self.stretch) + self.pin_error

    @classmethod
    def of_shifts(cls, squares: Floats, weights: Floats, stretch: float) -> "Distortion":
        """`squares` has each point's squared shift, and then each pin's."""
        if not np.isfinite(squares).all():
            return cls(slack=math.inf)
        of_points, of_pins = squares[: len(weights)], squares[len(weights) :]
        return cls(slack=float(weights @ of_points), stretch=stretch, pin_slack=float(of_pins.sum()))
