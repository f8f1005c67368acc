"""Theorem 6: how many rows any learner needs, whatever its method.

Take N spheres of radius tau, Delta = sqrt(2 (1 - tau^2)) apart (`exactfit.datasets.minimax_spheres`), and a population
that is uniform on a random n of them, as many as the family's volume allows. The best loss is zero. After s rows, the
next lies on an unseen sphere with a chance of (1 - 1/n)^s, and is then equally likely on any of at least N - s. The
learner's manifold is covered by N(r) balls, each within Delta/2 of one sphere at most. So for any r < Delta/2 its
expected loss is at least

    (1 - 1/n)^s (1 - N(r) / (N - s)) (Delta/2 - r)^2.
"""

import math

import numpy as np

from .. import _volumes
from .._core import checks
from ..families import IntrinsicManifolds, Manifolds, limited_volume, smallest_sphere

_LARGEST_TAU = 1 / math.sqrt(3)  # beyond it, the spheres are closer together than twice their own reach


def minimax_loss(family: Manifolds | IntrinsicManifolds, n_samples: int, *, n_spheres: int | None = None) -> float:
    """An expected excess loss that no learner beats on every population in the unit ball: Theorem 6 without K.

    Parameters
    ----------
    family : Manifolds or IntrinsicManifolds
        The learner returns a member. The smallest sphere that it admits must have a radius of at most 1/sqrt(3).
    n_samples : int
        The rows that the learner sees.
    n_spheres : int, optional
        The number N of spheres in the construction, which needs N + dim + 1 coordinates. By default the ambient
        dimension is unlimited, and the result is the limit for large N.

    Returns
    -------
    float
    """
    s = checks.count(n_samples, "n_samples", low=0)
    n, half_gap = _construction(family)
    # (1 - 1/n)^s, through logarithms, since either may be past the largest float.
    unseen = math.exp(-math.exp(min(math.log(s) + _log_rate(n), 700))) if s else 1.0
    if n_spheres is None:
        return unseen * half_gap**2
    candidates = checks.count(n_spheres, "n_spheres", low=n) - s
    best = 0.0
    for r in (half_gap * np.geomspace(1e-6, 1, 400)).tolist():  # any r is valid; these are 3.5% apart
        if (balls := family.covering_number(r)) < candidates:
            best = max(best, (1 - balls / candidates) * (half_gap - r) ** 2)
    return unseen * best


def minimax_sample_size(family: Manifolds | IntrinsicManifolds, eps: float) -> int:
    """The fewest rows at which `minimax_loss` is at most `eps`: with fewer, no learner's expected excess is below it.

    It is about n ln((1 - tau^2) / (2 eps)), where n, the number of spheres that fit in the family's volume, is linear
    in the volume, polynomial in 1/tau and exponential in the dimension.
    """
    eps = checks.number(eps, "eps", low=0, strict=True)
    n, half_gap = _construction(family)
    if eps >= half_gap**2:
        return 0
    return 1 if n == 1 else _volumes.floor_exp(math.log(2 * math.log(half_gap) - math.log(eps)) - _log_rate(n)) + 1


def paper_minimax_sample_size(
    family: Manifolds | IntrinsicManifolds, eps: float, delta: float, *, K: float = 267
) -> int:
    """Theorem 6 in the paper's form: a number of rows from which no learner is within `eps` with chance 1 - delta.

    Parameters
    ----------
    family : Manifolds or IntrinsicManifolds
        The radius tau of the smallest sphere that it admits must be below 1 / (2 sqrt(2)).
    eps, delta : float
        They must satisfy eps + 4 delta < (1 / (2 sqrt(2)) - tau)^2 / 3.
    K : float, default 267
        The constant that the paper leaves open. The proof needs K^d k spheres to fit in the volume, and K^(3d/2) k
        balls of radius tau to cover any member. For `Manifolds`, 267 is the least whole number that does both in every
        dimension up to 200. With a smaller K the result is only a rate.

    Returns
    -------
    int
        k = floor(V / (d w_d (K^(5/4) tau)^d)).
    """
    tau = _sphere_radius(family)
    d = family.dim
    K = checks.number(K, "K", low=1)
    if tau >= 8**-0.5:
        raise ValueError(f"Theorem 6 needs spheres of a radius below 1/(2 sqrt 2) = 0.354, but the family's is {tau:g}")
    total = checks.number(eps, "eps", low=0, strict=True) + 4 * checks.probability(delta)
    limit = (8**-0.5 - tau) ** 2 / 3
    if total >= limit:
        raise ValueError(f"Theorem 6 needs eps + 4 delta below {limit:.4g} for this family, but it is {total:.4g}")
    return _volumes.floor_exp(
        math.log(limited_volume(family) / d) - _volumes.log_unit_ball(d) - d * math.log(K**1.25 * tau)
    )


def _sphere_radius(family: Manifolds | IntrinsicManifolds) -> float:
    if not isinstance(family, Manifolds | IntrinsicManifolds):
        raise ValueError(f"family must be Manifolds or IntrinsicManifolds, not {family!r}")
    if (radius := smallest_sphere(family)) == math.inf:
        raise ValueError("the construction uses spheres, so the family must allow a positive curvature")
    return radius


def _construction(family: Manifolds | IntrinsicManifolds) -> tuple[int, float]:
    """The number of spheres in a member, and half the distance between two spheres."""
    tau = _sphere_radius(family)
    if tau > _LARGEST_TAU:
        raise ValueError(f"the construction needs spheres of radius at most 1/sqrt(3), but the family's is {tau:g}")
    n = _volumes.floor_exp(_volumes.padded(math.log(limited_volume(family))) - _volumes.log_sphere(family.dim, tau))
    if n == 0:
        raise ValueError(f"the family's volume is too small for one sphere of radius {tau:g}")
    return n, math.sqrt((1 - tau * tau) / 2)


def _log_rate(n: int) -> float:
    """ln(-ln(1 - 1/n)), for an integer n of any size."""
    if n == 1:
        return math.inf
    return math.log(-math.log1p(-1 / n)) if n < 10**16 else -math.log(n)
