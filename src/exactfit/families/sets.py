"""The families of shapes that data can be tested against, each with its covering number.

If k balls of radius r cover a shape, their centres are a k-means solution that is at most r farther from any point. So
a lower bound K on the k-means loss gives the lower bound (sqrt(K) - r)^2 for the whole family: see `Family.loss_bound`.
"""

import functools
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from .. import _volumes
from .._core import checks
from .._core.results import public
from .._core.rounding import EPS
from .._core.types import Floats

_RADII = (1e-150, 1e150)  # the range in which `covering_radius` searches; their squares are still floats
_BISECTIONS = 44  # they narrow a factor of 16 to one part in 10^13
_SUM_SLACK = 1e-9  # relative; far above the rounding of Q's terms and their sum
# Q is summed over radii that are 0.5% apart, which is then about its excess over the integral.
_BALLS, _LEAST_BALL = 1850, 1e-4


class Family(ABC):
    """A set of shapes, known through the number of balls that it takes to cover one."""

    UNBOUNDED = 1 << (1 << 16)  # the covering number where none is known

    def covering_number(self, r: float) -> int:
        """A number of closed balls of radius `r`, centred on a member, that is enough to cover any member.

        Parameters
        ----------
        r : float
            The balls' radius, above zero.

        Returns
        -------
        int
            An upper bound, which can be larger than any float.
        """
        return self._covering_number(checks.number(r, "r", low=0, strict=True))

    @abstractmethod
    def _covering_number(self, r: float) -> int: ...

    def covering_radius(self, k: int) -> float:
        """The least radius at which `covering_number` is at most `k`, rounded up; infinite if there is none."""
        k = checks.count(k, "k")
        low, high = 1.0, 1.0
        while self._covering_number(high) > k:
            low, high = high, high * 16
            if high > _RADII[1]:
                return math.inf
        while self._covering_number(low) <= k:
            low, high = low / 16, low
            if low < _RADII[0]:
                return high
        for _ in range(_BISECTIONS):
            middle = math.sqrt(low) * math.sqrt(high)
            low, high = (low, middle) if self._covering_number(middle) <= k else (middle, high)
        return high

    def loss_bound(self, kmeans_bound: float, r: float) -> float:
        """A lower bound on the mean squared distance from the data to any member.

        Parameters
        ----------
        kmeans_bound : float
            A lower bound on the data's mean k-means loss, for a k of at least ``covering_number(r)``.
        r : float
            The covering radius.

        Returns
        -------
        float
            ``max(sqrt(kmeans_bound) - r, 0) ** 2``, by the triangle inequality in mean square, less a rounding margin.
        """
        return max(math.sqrt(max(kmeans_bound, 0.0)) * (1 - 4 * EPS) - r, 0.0) ** 2 * (1 - 4 * EPS)

    def quantization_bound(self, kmeans_bound: float, k: int) -> float:
        """Another bound from one on the k-means loss, for any k. Most families have none, and give zero."""
        return 0.0

    def _store(self, **values: float | None) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


@public()
@dataclass(frozen=True)
class Points(Family):
    """All sets of at most `k` points: the family that k-means searches.

    Parameters
    ----------
    k : int
        The number of points.
    """

    k: int

    def __post_init__(self) -> None:
        self._store(k=checks.count(self.k, "k"))

    def _covering_number(self, r: float) -> int:
        return self.k

    def covering_radius(self, k: int) -> float:
        return 0.0 if checks.count(k, "k") >= self.k else math.inf


class _OfBoundedLength(Family):
    length: float

    @abstractmethod
    def radii_in(self, k: Any) -> Any:
        """The length that k balls of radius 1 can always cover, for a number or an array."""

    def covering_radius(self, k: int) -> float:
        r = self.length / float(self.radii_in(checks.count(k, "k")))
        return math.nextafter(r, math.inf) if r and self._covering_number(r) > k else r


@public()
@dataclass(frozen=True)
class Curves(_OfBoundedLength):
    """All curves of at most a given length. A ball of radius r covers an arc of length 2r.

    Parameters
    ----------
    length : float
        The greatest length, in the data's units.
    """

    length: float

    def __post_init__(self) -> None:
        self._store(length=checks.number(self.length, "length", low=0))

    def _covering_number(self, r: float) -> int:
        return max(1, _arcs(self.length, r))

    def radii_in(self, k: Any) -> Any:
        return 2 * k


@public()
@dataclass(frozen=True)
class Trees(_OfBoundedLength):
    """All trees of at most a given total length and number of leaves. With two leaves they are `Curves`.

    Parameters
    ----------
    length : float
        The greatest sum of the edges' lengths, in the data's units.
    leaves : int
        The most ends, at least 2. A root that is an end counts as one.

    Notes
    -----
    A tree is made of ``leaves - 1`` paths, and each but one may cost a ball more than a curve would. And whatever its
    leaves, a ball that is centred r above its deepest point covers all that hangs from there, which is at least r of
    its length; the last ball covers 2r.
    """

    length: float
    leaves: int

    def __post_init__(self) -> None:
        self._store(
            length=checks.number(self.length, "length", low=0), leaves=checks.count(self.leaves, "leaves", low=2)
        )

    def _covering_number(self, r: float) -> int:
        by_paths = _arcs(self.length, r) + self.leaves - 2
        by_depth = math.ceil(Fraction(self.length) / Fraction(r)) - 1
        return max(1, min(by_paths, by_depth))

    def radii_in(self, k: Any) -> Any:
        return k + np.maximum(k - 2.0 * (self.leaves - 2), 1)


@public()
@dataclass(frozen=True, init=False, repr=False)
class Manifolds(Family):
    """Compact manifolds of bounded reach, which may be disconnected.

    With a volume they have no boundary, and are the paper's G_e. Without one they may have any size, and a boundary.

    Parameters
    ----------
    dim : int
        The manifold's exact dimension.
    volume : float, optional
        Its greatest `dim`-dimensional volume, which must be at least that of a sphere of radius `reach`.
    reach : float
        Its least reach: every point closer to it than this has a single nearest point on it.

    Notes
    -----
    A reach of tau bounds the sectional curvature by 1/tau^2 and the injectivity radius from below by pi tau, so these
    manifolds are covered as `IntrinsicManifolds` are.
    """

    dim: int
    volume: float | None
    reach: float

    def __init__(self, dim: int, volume: float | None = None, reach: float | None = None) -> None:
        if reach is None:
            raise ValueError("give a reach, as in Manifolds(2, reach=0.5): with none, some curve is near any data")
        self._store(
            dim=checks.count(dim, "dim"),
            volume=None if volume is None else checks.number(volume, "volume", low=0, strict=True),
            reach=checks.number(reach, "reach", low=_RADII[0], high=_RADII[1]),
        )
        _refuse_small_volume(self, _volumes.log_sphere(self.dim, self.reach), f"a reach of {self.reach:g}")

    def __repr__(self) -> str:
        volume = "" if self.volume is None else f"volume={self.volume}, "
        return f"Manifolds(dim={self.dim}, {volume}reach={self.reach})"

    @property
    def curvature(self) -> float:
        """The bound on sectional curvature that the reach implies."""
        return self.reach**-2

    @property
    def injectivity_radius(self) -> float:
        """The least injectivity radius that the reach allows."""
        return math.pi * self.reach

    def _covering_number(self, r: float) -> int:
        return _packing_number(self, r)

    def loss_bound(self, kmeans_bound: float, r: float) -> float:
        """As `Family.loss_bound`, but tighter, since the step to a ball's centre is nearly along the manifold.

        Let p be the member's nearest point to x, at distance d, and c a centre within r of p. Then x - p is normal at
        p, and c is within s = r^2 / (2 reach) of the tangent space (Federer), so ``|x - c|^2 <= d^2 + r^2 + 2 d s``.
        Taking means, ``K <= L + r^2 + 2 s sqrt(L)``.
        """
        plain = super().loss_bound(kmeans_bound, r)
        if plain == 0:
            return plain
        excess = max(kmeans_bound * (1 - 4 * EPS) - r * r, 0.0)
        root = _root_of_loss(excess, sag=r * (r / (2 * self.reach)))
        return max(plain, root * root * (1 - 16 * EPS))

    def quantization_bound(self, kmeans_bound: float, k: int) -> float:
        """Centres that are spread at random over a member serve it far better on average than a cover does at worst.

        With q the member's nearest point to x, at distance t, any centre c on it has
        ``|x - c|^2 <= t^2 + |q - c|^2 (1 + t / reach)`` (Federer). If the mean of ``|q - c|^2`` is at most Q wherever q
        is, then ``K <= L + Q (1 + sqrt(L) / reach)``.
        """
        quantization = _mean_quantization(self, k)
        excess = kmeans_bound * (1 - 4 * EPS) - quantization
        if not excess > 0:
            return 0.0
        return _root_of_loss(excess, sag=quantization / (2 * self.reach)) ** 2 * (1 - 16 * EPS)


@public()
@dataclass(frozen=True)
class IntrinsicManifolds(Family):
    """Compact manifolds without boundary, bounded in intrinsic terms only: the paper's G_i. They may be disconnected.

    Parameters
    ----------
    dim : int
        The manifold's exact dimension.
    volume : float
        Its greatest `dim`-dimensional volume.
    curvature : float
        Its greatest sectional curvature, of either sign. A curve has none, so with ``dim=1`` it has no effect.
    injectivity_radius : float
        Its least injectivity radius: geodesics up to this length are shortest paths.
    """

    dim: int
    volume: float
    curvature: float
    injectivity_radius: float

    def __post_init__(self) -> None:
        self._store(
            dim=checks.count(self.dim, "dim"),
            volume=checks.number(self.volume, "volume", low=0, strict=True),
            curvature=checks.number(self.curvature, "curvature"),
            injectivity_radius=checks.number(self.injectivity_radius, "injectivity_radius", low=0, strict=True),
        )
        # A member holds one whole geodesic ball, and is no smaller than the sphere of its injectivity radius (Berger).
        least = max(_log_least_ball(self, math.inf), _volumes.log_sphere(self.dim, self.injectivity_radius / math.pi))
        _refuse_small_volume(
            self,
            least,
            f"a curvature of at most {self.curvature:g} and an injectivity radius of {self.injectivity_radius:g}",
        )

    def _covering_number(self, r: float) -> int:
        return _packing_number(self, r)


@public()
@dataclass(frozen=True, init=False)
class Covered(Family):
    """Any family at all, given by its covering number, as in Section 5 of the paper.

    Parameters
    ----------
    covering_number : callable
        ``covering_number(r)`` is a number of balls of radius r, centred on a member, that is enough to cover any
        member. It must not grow with r, and may be ``math.inf`` where nothing is known.
    """

    function: Callable[[float], float]

    def __init__(self, covering_number: Callable[[float], float]) -> None:
        if not callable(covering_number):
            raise ValueError(f"covering_number must be a function of the radius r, not {covering_number!r}")
        object.__setattr__(self, "function", covering_number)

    def __repr__(self) -> str:
        return f"Covered({getattr(self.function, '__name__', 'covering_number')})"

    def _covering_number(self, r: float) -> int:
        try:
            value = self.function(r)
        except OverflowError:
            value = math.inf
        if not isinstance(value, numbers.Real) or not value > 0:
            raise ValueError(f"covering_number({r:g}) must be a positive number, not {value!r}")
        return self.UNBOUNDED if value == math.inf else math.ceil(value)


Solvable = Points | Curves | Trees  # the families whose best member the library searches for


def check_family(family: object) -> Family:
    if not isinstance(family, Family):
        raise ValueError(
            f"family must be Points, Curves, Trees, Manifolds, IntrinsicManifolds or Covered, not {family!r}"
        )
    return family


def limited_volume(family: Manifolds | IntrinsicManifolds) -> float:
    if family.volume is None:
        raise ValueError(f"{family} needs a volume here: without one, no number of rows is enough for every population")
    return family.volume


def smallest_sphere(family: Manifolds | IntrinsicManifolds) -> float:
    """The radius of the smallest sphere that meets the family's conditions, volume aside; infinite if none does."""
    if isinstance(family, Manifolds):
        return family.reach
    by_injectivity = family.injectivity_radius / math.pi
    if family.dim == 1:
        return by_injectivity
    return max(by_injectivity, family.curvature**-0.5) if family.curvature > 0 else math.inf


def _arcs(length: float, r: float) -> int:
    """The number of arcs of length 2r that make up `length`, without rounding."""
    return math.ceil(Fraction(length) / (2 * Fraction(r)))


def _log_least_ball(family: Manifolds | IntrinsicManifolds, radius: float) -> float:
    """Bishop and Günther: within the injectivity radius, a geodesic ball is no smaller than on the model sphere."""
    curvature = family.curvature if family.dim > 1 else 0.0
    return _volumes.log_geodesic_ball(family.dim, min(radius, family.injectivity_radius), curvature)


def _packing_number(family: Manifolds | IntrinsicManifolds, r: float) -> int:
    """A maximal set of points more than r apart is an r-cover, and its balls of radius r/2 are disjoint.

    In one dimension the member is a few closed curves, and it is cheaper to cut each into arcs.
    """
    if family.volume is None:
        return family.UNBOUNDED
    log_ratio = _volumes.padded(math.log(family.volume)) + _volumes.padded(-_log_least_ball(family, r / 2))
    balls = _volumes.floor_exp(log_ratio)
    if family.dim == 1:
        loops = math.floor(family.volume / (2 * family.injectivity_radius) * (1 + _volumes.LOG_SLACK))
        balls = min(balls, _arcs(family.volume, r) + max(loops, 1) - 1)
    return max(balls, 1)


def _mean_quantization(family: Manifolds, k: int) -> float:
    """Q. Closed curves get evenly spaced centres from a random start, and each further curve may cost a centre.

    Otherwise, if there may be several components each gets a centre, and the rest are drawn uniformly. All of those
    miss a geodesic ball of radius r with a chance of at most (1 - its share of the volume)^drawn. Q is the integral of
    that chance over r^2, up to a component's diameter. The chance only falls, so the sum below is above the integral.
    """
    if family.volume is None:
        return math.inf
    log_volume = _volumes.padded(math.log(family.volume))
    log_least_component = -_volumes.padded(-_volumes.log_sphere(family.dim, family.reach))
    components = max(_volumes.floor_exp(log_volume - log_least_component), 1)
    if components > k:
        return math.inf
    if family.dim == 1:
        spacing = family.volume / (k - components + 1)
        return spacing**2 / 12 * (1 + _SUM_SLACK)

    drawn = k if components == 1 else k - components
    # Along a shortest path, balls of the injectivity radius are disjoint, and each holds a sphere's volume.
    diameter = 2 * family.injectivity_radius * (components + 1)
    if diameter * diameter == math.inf:
        return math.inf
    radii, shares = _ball_shares(family, log_volume)
    miss_chances = np.exp(float(drawn) * np.log1p(-shares))
    return math.fsum(np.diff(radii**2, append=diameter * diameter) * miss_chances) * (1 + _SUM_SLACK)


@functools.lru_cache(64)
def _ball_shares(family: Manifolds, log_volume: float) -> tuple[Floats, Floats]:
    """Radii from zero to the injectivity radius, and the least share of a member that a geodesic ball of each holds."""
    radii = family.injectivity_radius * np.geomspace(_LEAST_BALL, 1, _BALLS)
    log_balls = np.array([_log_least_ball(family, radius) for radius in radii.tolist()])
    shares = np.minimum(np.exp(log_balls - log_volume), 1) * (1 - _SUM_SLACK)
    return np.r_[0, radii], np.r_[0, shares]


def _root_of_loss(excess: float, sag: float) -> float:
    """The positive root t of t^2 + 2 sag t = excess, in the form that cancels nothing."""
    return excess / (math.hypot(math.sqrt(excess), sag) + sag)


def _refuse_small_volume(family: Manifolds | IntrinsicManifolds, log_least: float, cause: str) -> None:
    if family.volume is not None and _volumes.padded(math.log(family.volume)) < log_least:
        raise ValueError(
            f"the family is empty: a closed manifold of dimension {family.dim} with {cause} has a volume "
            f"of at least {_volumes.format_exp(log_least)}, but volume is {family.volume:g}"
        )
