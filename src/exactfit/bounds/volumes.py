"""The volumes behind the covering numbers: a manifold holds few disjoint balls, because none of them can be small."""

import math

from .. import _volumes
from .._core import checks
from ..families import Family, check_family


def covering_number(family: Family, r: float) -> int:
    """A number of balls of radius `r` that is enough to cover any member: ``family.covering_number(r)``."""
    return check_family(family).covering_number(r)


def ball_volume(dim: int, radius: float = 1.0, *, log: bool = False) -> float:
    """The volume of a solid ball in `dim` dimensions, or with ``log=True`` its natural logarithm."""
    return bishop_gunther_volume(dim, radius, 0.0, log=log)


def sphere_volume(dim: int, radius: float = 1.0, *, log: bool = False) -> float:
    """The volume of a sphere whose own dimension is `dim`: the least that a manifold with this reach can have."""
    return _volumes.exp_unless(log, _volumes.log_sphere(checks.count(dim, "dim"), _positive(radius, "radius")))


def bishop_gunther_volume(dim: int, radius: float, curvature: float, *, log: bool = False) -> float:
    """Theorem 3: a lower bound on the volume of a geodesic ball, where the sectional curvature is at most `curvature`.

    Parameters
    ----------
    dim : int
        The manifold's dimension.
    radius : float
        The ball's radius, which must not exceed the injectivity radius. Past pi / sqrt(curvature) the bound stops
        growing.
    curvature : float
        If it is not positive, the bound is the volume of a flat ball.
    log : bool, default False
        Return the natural logarithm.

    Returns
    -------
    float
    """
    dim = checks.count(dim, "dim")
    radius = _positive(radius, "radius")
    curvature = checks.number(curvature, "curvature")
    return _volumes.exp_unless(log, _volumes.log_geodesic_ball(dim, radius, curvature))


def reach_ball_volume(dim: int, radius: float, reach: float, *, log: bool = False) -> float:
    """Lemma 7: a lower bound on the volume of the part of a manifold within `radius` of one of its points.

    Parameters
    ----------
    dim : int
        The manifold's dimension.
    radius : float
        A distance in the ambient space, below twice the reach.
    reach : float
        A lower bound on the manifold's reach.
    log : bool, default False
        Return the natural logarithm.

    Returns
    -------
    float
        The volume of a flat ball of radius ``radius * cos(arcsin(radius / (2 * reach)))``.
    """
    radius = checks.number(radius, "radius", low=0, high=2 * _positive(reach, "reach"), strict=True)
    return ball_volume(dim, radius * math.sqrt(1 - (radius / (2 * reach)) ** 2), log=log)


def _positive(value: float, name: str) -> float:
    return checks.number(value, name, low=0, strict=True)
