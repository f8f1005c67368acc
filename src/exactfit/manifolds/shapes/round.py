"""What spheres and tori share: a centre, orthonormal axes, a few radii, and one way of being fitted."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from exactfit._core import checks
from exactfit._core.types import Floats
from exactfit.families import SLACK

from ..bounds.separation import Cover
from ..frame import Frame
from .base import FramedManifold, Locator

_SETTLED = 1e-4  # a step that gains less than this share of the loss is the last


@dataclass(frozen=True)
class RoundLimits:
    """A family's limits on one component, in the units of the points being fitted."""

    dim: int
    log_volume: float
    least_loop: float  # the radius of the shortest closed geodesic allowed
    least_sphere: float
    curvature: float
    gap: float  # the least distance between two components


@dataclass(frozen=True, repr=False, eq=False)
class Round(FramedManifold):
    """A shape that is described in local coordinates y, and placed at ``center + y @ axes``."""

    center: Floats
    axes: Floats
    radii: Floats

    def __post_init__(self) -> None:
        axes = checks.points(self.axes, "axes", dense=True)
        radii = np.atleast_1d(checks.real_array(self.radii, "radii")).astype(np.float64)
        self.__dict__.update(center=checks.point(self.center, axes.shape[1], "center"), axes=axes, radii=radii)
        if np.abs(axes @ axes.T - np.eye(len(axes))).max() > SLACK:
            raise ValueError("axes must have orthonormal rows")
        if radii.ndim != 1 or not ((radii > 0) & (radii < math.inf)).all() or not self._is_consistent():
            raise ValueError(f"{len(axes)} axes and the radii {radii} do not describe a {type(self).__name__}")

    @property
    def frame(self) -> Frame:
        return Frame(self.center, self.axes)

    def local_locator(self) -> Locator:
        """A point's parameters are its local coordinates."""

        def locate(local: Floats) -> tuple[Floats, Floats]:
            nearest = self.nearest(local)
            return nearest, squares(local - nearest)

        return locate

    def local_points_at(self, parameters: Floats) -> Floats:
        return parameters

    def cover(self) -> Cover:
        return Cover(
            lambda places: self.at(2 * math.pi * places),
            2 * math.pi * self.speeds,
            np.zeros(len(self.axes)),
            self.outer_radius,
            lambda local: np.sqrt(squares(local - self.nearest(local))),
        )

    def moved(self, origin: Floats, basis: Floats, scale: float) -> Self:
        """The image under x -> origin + scale * x @ basis."""
        return type(self)(origin + scale * self.center @ basis, self.axes @ basis, scale * self.radii)

    def refined(self, points: Floats, limits: RoundLimits, steps: int) -> tuple[Self, float]:
        """Alternate nearest points with the best rigid motion and the best radii. Returns the mean loss too."""
        mean = points.mean(axis=0)
        centred = points - mean
        variance = float(squares(centred).mean())
        shape, loss = self, math.inf
        for step in range(steps + 1):
            offset = shape.axes @ (mean - shape.center)
            local = centred @ shape.axes.T + offset
            shape = replace(shape, radii=shape.best_radii(local, limits))
            nearest = shape.nearest(local)
            off_axes = variance + float(squares(mean - shape.center) - squares(local).mean())
            before, loss = loss, off_axes + float(squares(local - nearest).mean())
            if step == steps or loss > before - _SETTLED * abs(before) - 1e-12:
                break
            left, _, right = np.linalg.svd(nearest.T @ centred, full_matrices=False)
            shape = replace(shape, axes=left @ right, center=mean - nearest.mean(axis=0) @ left @ right)
        return shape, loss

    @abstractmethod
    def _is_consistent(self) -> bool: ...

    @property
    @abstractmethod
    def outer_radius(self) -> float:
        """The greatest distance from the centre."""

    @property
    @abstractmethod
    def speeds(self) -> Floats:
        """For each angle of `at`, the most that the point moves for one radian. These moves are orthogonal."""

    @abstractmethod
    def at(self, angles: Floats) -> Floats:
        """Local coordinates from `dim` angles in [0, 2 pi], which reach the whole shape."""

    @abstractmethod
    def nearest(self, local: Floats) -> Floats:
        """The shape's nearest points, in local coordinates."""

    @abstractmethod
    def best_radii(self, local: Floats, limits: RoundLimits) -> Floats:
        """Radii within the limits that suit these points."""

    @classmethod
    @abstractmethod
    def least_log_volume(cls, limits: RoundLimits, m: int) -> float:
        """Of the shapes of this kind in m dimensions that meet the other limits; infinite if there is none."""

    @classmethod
    @abstractmethod
    def guesses(cls, points: Floats, axes: Floats, limits: RoundLimits, rng: np.random.Generator) -> Iterator[Self]:
        """Starts for `refined`, from centred points and their principal axes."""


def squares(vectors: Floats) -> Floats:
    return np.einsum("...j,...j->...", vectors, vectors)


def directions(vectors: Floats) -> Floats:
    """Unit vectors along the last axis. From the centre of a sphere, any direction leads to a nearest point."""
    lengths = np.sqrt(squares(vectors))[..., None]
    return np.where(lengths > 1e-150, vectors / np.maximum(lengths, 1e-150), np.eye(1, vectors.shape[-1])[0])


def algebraic_center(points: Floats) -> Floats:
    """The c for which |x|^2 - 2 x . c is most nearly constant. It is right even if the points cover only a cap."""
    mean = points.mean(axis=0)
    return mean + np.linalg.lstsq(2 * (points - mean), squares(points - mean), rcond=1e-8)[0]
