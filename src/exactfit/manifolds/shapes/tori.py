"""The ring torus of the paper's Figure 1, and flat tori of any dimension."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from exactfit import _volumes
from exactfit._core.results import public
from exactfit._core.types import Floats

from .round import Round, RoundLimits, algebraic_center, directions, squares

_LOG_TURN = math.log(2 * math.pi)
_MAX_FLAT_DIM = 12  # finding the planes takes a matrix with 4 d^4 entries


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class RingTorus(Round):
    """A tube of radius r about a circle of radius R.

    Its area is 4 pi^2 R r, and its curvature is greatest on the outer equator, 1 / (r (R + r)). Its reach is
    min(r, R - r), and closed geodesics of those two radii make its injectivity radius exactly pi times that.

    Parameters
    ----------
    center : array of shape (m,)
    axes : array of shape (3, m)
        Orthonormal rows, of which the last is the axis of revolution.
    radii : array of shape (2,)
        R and r, with r < R.
    """

    topology = "torus"

    def _is_consistent(self) -> bool:
        return len(self.axes) == 3 and len(self.radii) == 2 and self.radii[1] < self.radii[0]

    @property
    def dim(self) -> int:
        return 2

    @property
    def log_volume(self) -> float:  # type: ignore[override]
        return 2 * _LOG_TURN + float(np.log(self.radii).sum())

    @property
    def reach(self) -> float:
        return float(min(self.radii[1], self.radii[0] - self.radii[1]))

    @property
    def curvature(self) -> float:
        return 1 / (float(self.radii[1]) * self.outer_radius)

    @property
    def outer_radius(self) -> float:
        return float(self.radii.sum())

    @property
    def speeds(self) -> Floats:
        return np.array([self.outer_radius, self.radii[1]])

    def at(self, angles: Floats) -> Floats:
        (ring, tube), (around, across) = self.radii, angles.T
        width = ring + tube * np.cos(across)
        return np.column_stack([width * np.cos(around), width * np.sin(around), tube * np.sin(across)])

    def nearest(self, local: Floats) -> Floats:
        width, height = (self.radii[1] * directions(_section(local) - [self.radii[0], 0])).T
        return np.column_stack([(self.radii[0] + width)[:, None] * directions(local[:, :2]), height])

    def best_radii(self, local: Floats, limits: RoundLimits) -> Floats:
        """With each point's angle across the tube fixed, the loss is quadratic in (R, r). Try a grid of r."""
        section = _section(local)
        across = directions(section - [self.radii[0], 0])
        width, along, overlap = section[:, 0].mean(), (section * across).sum(axis=1).mean(), across[:, 0].mean()
        free = (along - overlap * width) / max(1 - overlap**2, 1e-9)
        tubes, least, most = _ring_ranges(limits, max(free, limits.least_loop))
        rings = np.maximum(np.minimum(width - overlap * tubes, most), least)
        losses = rings * (rings - 2 * width) + tubes * (tubes - 2 * along) + 2 * overlap * rings * tubes
        best = np.argmin(np.where(least <= most * (1 + 1e-11), losses, math.inf))
        return np.array([rings[best], tubes[best]])

    @classmethod
    def least_log_volume(cls, limits: RoundLimits, m: int) -> float:
        """R >= r + least_loop and R >= 1/(curvature r) - r. The area is least where the two meet, or at the least r."""
        if limits.dim != 2 or m < 3 or limits.curvature <= 0:
            return math.inf
        tube = _leanest_tube(limits)
        return 2 * _LOG_TURN + math.log(tube) + math.log(tube + limits.least_loop)

    @classmethod
    def guesses(cls, points: Floats, axes: Floats, limits: RoundLimits, rng: np.random.Generator) -> Iterator[Self]:
        """Revolve about each principal axis, through the mean or through the centre of the best circle."""
        for order in [0, 1, 2], [0, 2, 1], [1, 2, 0]:
            plane = points @ axes[order[:2]].T
            for center in np.zeros(2), algebraic_center(plane):
                ring = max(float(np.sqrt(squares(plane - center)).mean()), limits.least_loop)
                yield cls(center @ axes[order[:2]], axes[order], np.array([ring, ring / 2]))

    def __str__(self) -> str:
        return f"a ring torus with radii {self.radii[0]:.4g} and {self.radii[1]:.4g}"


def _section(local: Floats) -> Floats:
    """Distance from the axis of revolution, and height."""
    return np.column_stack([np.sqrt(squares(local[:, :2])), local[:, 2]])


def _leanest_tube(limits: RoundLimits) -> float:
    loop = limits.least_loop
    return max(loop, (math.sqrt(loop * loop + 8 / limits.curvature) - loop) / 4)


def _ring_ranges(limits: RoundLimits, wanted: float) -> tuple[Floats, Floats, Floats]:
    """Tube radii to try, and for each the least and the greatest ring radius that the limits allow."""
    product, leanest = _volumes.exp_unless(False, limits.log_volume - 2 * _LOG_TURN), _leanest_tube(limits)
    tubes = np.append(np.linspace(limits.least_loop, max(wanted, leanest), 200), [wanted, leanest])
    loop = np.maximum(limits.least_loop, 1e-6 * tubes)  # a smaller hole would be lost to rounding
    return tubes, np.maximum(tubes + loop, 1 / (limits.curvature * tubes) - tubes), product / tubes


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class FlatTorus(Round):
    """A product of d circles in orthogonal planes. It has no curvature, and its reach is its least radius.

    Parameters
    ----------
    center : array of shape (m,)
    axes : array of shape (2 d, m)
        Orthonormal rows, two for each circle.
    radii : array of shape (d,)
    """

    topology = "torus"

    def _is_consistent(self) -> bool:
        return len(self.axes) == 2 * len(self.radii)

    @property
    def dim(self) -> int:
        return len(self.radii)

    @property
    def log_volume(self) -> float:  # type: ignore[override]
        return self.dim * _LOG_TURN + float(np.log(self.radii).sum())

    @property
    def reach(self) -> float:
        return float(self.radii.min())

    @property
    def curvature(self) -> float:
        return 0.0

    @property
    def outer_radius(self) -> float:
        return math.hypot(*self.radii)

    @property
    def speeds(self) -> Floats:
        return self.radii

    def at(self, angles: Floats) -> Floats:
        return (self.radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=2)).reshape(len(angles), -1)

    def nearest(self, local: Floats) -> Floats:
        return (self.radii[:, None] * directions(local.reshape(len(local), -1, 2))).reshape(local.shape)

    def best_radii(self, local: Floats, limits: RoundLimits) -> Floats:
        """Where the volume binds, shrink every radius towards the least allowed, in logarithms."""
        wanted = np.sqrt(squares(local.reshape(len(local), -1, 2))).mean(axis=0)
        above = np.log(np.maximum(wanted / limits.least_loop, 1))
        room = max(limits.log_volume - self.least_log_volume(limits, len(self.axes)), 0.0)
        return limits.least_loop * np.exp(above * (room / above.sum() if above.sum() > room else 1.0))

    @classmethod
    def least_log_volume(cls, limits: RoundLimits, m: int) -> float:
        possible = 2 <= limits.dim <= min(m // 2, _MAX_FLAT_DIM) and limits.curvature >= 0
        return limits.dim * (_LOG_TURN + math.log(limits.least_loop)) if possible else math.inf

    @classmethod
    def guesses(cls, points: Floats, axes: Floats, limits: RoundLimits, rng: np.random.Generator) -> Iterator[Self]:
        """Principal axes cannot tell equal circles apart, but quadrics can.

        Each circle gives a quadric that is constant on the torus. A random mix of the d most nearly constant quadrics
        has a double eigenvalue for each circle, with its plane as the eigenspace.
        """
        d, axes = limits.dim, axes[: 2 * limits.dim]
        local = points @ axes.T
        local /= math.sqrt(squares(local).mean()) or 1.0
        i, j = np.triu_indices(2 * d)
        terms = np.hstack([local[:, i] * local[:, j] * np.where(i == j, 1, math.sqrt(2)), local])
        terms -= terms.mean(axis=0)
        quadrics = np.linalg.eigh(terms.T @ terms)[1][: len(i), :d] / np.where(i == j, 1, math.sqrt(2))[:, None]
        for attempt in range(5):
            mix = np.zeros((2 * d, 2 * d))
            mix[j, i] = quadrics @ rng.standard_normal(d)
            planes = np.linalg.eigh(mix)[1].T @ axes if attempt else axes
            center = np.concatenate([algebraic_center(points @ plane.T) for plane in planes.reshape(d, 2, -1)])
            yield cls(center @ planes, planes, np.ones(d))

    def __str__(self) -> str:
        return f"a flat torus with radii {', '.join(f'{radius:.4g}' for radius in self.radii)}"
