"""Round spheres of any dimension."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from exactfit import _volumes
from exactfit._core.results import public
from exactfit._core.types import Floats

from .round import Round, RoundLimits, algebraic_center, directions, squares


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class Sphere(Round):
    """A sphere of dimension d. Its reach is its radius.

    Parameters
    ----------
    center : array of shape (m,)
    axes : array of shape (d + 1, m)
        Orthonormal rows.
    radii : float, or array of shape (1,)
    """

    def _is_consistent(self) -> bool:
        return len(self.radii) == 1 and len(self.axes) > 1

    @property
    def topology(self) -> str:  # type: ignore[override]
        return "circle" if self.dim == 1 else "sphere"

    @property
    def dim(self) -> int:
        return len(self.axes) - 1

    @property
    def log_volume(self) -> float:  # type: ignore[override]
        return _volumes.log_sphere(self.dim, self.reach)

    @property
    def reach(self) -> float:
        return float(self.radii[0])

    @property
    def outer_radius(self) -> float:
        return self.reach

    @property
    def speeds(self) -> Floats:
        return np.full(self.dim, self.reach)

    def at(self, angles: Floats) -> Floats:
        angles = angles * np.append(np.full(self.dim - 1, 0.5), 1)  # latitudes run over half a turn
        ones = np.ones((len(angles), 1))
        return self.reach * np.hstack([ones, np.cumprod(np.sin(angles), axis=1)]) * np.hstack([np.cos(angles), ones])

    def nearest(self, local: Floats) -> Floats:
        return self.reach * directions(local)

    def best_radii(self, local: Floats, limits: RoundLimits) -> Floats:
        return np.array([_clipped(float(np.sqrt(squares(local)).mean()), limits)])

    @classmethod
    def least_log_volume(cls, limits: RoundLimits, m: int) -> float:
        return _volumes.log_sphere(limits.dim, limits.least_sphere) if m > limits.dim else math.inf

    @classmethod
    def guesses(cls, points: Floats, axes: Floats, limits: RoundLimits, rng: np.random.Generator) -> Iterator[Self]:
        """About the mean; about the algebraic centre; and the largest sphere that is tangent at the mean."""
        axes = axes[: limits.dim + 1]
        local = points @ axes.T
        center = algebraic_center(local)
        radius = float(np.sqrt(squares(local - center)).mean())
        allowed, largest = _clipped(radius, limits), _clipped(1e3 * max(radius, 1.0), limits)
        for guess in 0 * center, center + (allowed - radius) * directions(center), largest * np.eye(len(axes))[-1]:
            yield cls(guess @ axes, axes, np.array([allowed]))

    def __str__(self) -> str:
        return f"a {'circle' if self.dim == 1 else f'{self.dim}-sphere'} of radius {self.reach:.4g}"


def _clipped(radius: float, limits: RoundLimits) -> float:
    largest = _volumes.exp_unless(False, (limits.log_volume - _volumes.log_sphere(limits.dim, 1.0)) / limits.dim)
    return max(min(radius, largest), limits.least_sphere)
