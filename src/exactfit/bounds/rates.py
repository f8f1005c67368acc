"""The paper's sample complexities. **These are rates, not guarantees**: each hides an unknown constant C.

Use them to compare orders of growth, and `exactfit.bounds.sample_size` for a number that can be relied on. All are for
data in the unit ball and eps below 1. They are computed in logarithms: ``log=True`` returns the natural logarithm, and
otherwise a value past the largest float is infinite.
"""

import math

import numpy as np

from .._core import checks
from .._volumes import exp_unless
from ..families import Curves, Family, IntrinsicManifolds, Manifolds, check_family, limited_volume


def _log_constant(C: float) -> float:
    return math.log(checks.number(C, "C", low=0, strict=True))


def _log_inverse(eps: float) -> float:
    return -math.log(checks.number(eps, "eps", low=0, high=1, strict=True))


def _rate(log_complexity: float, eps: float, delta: float, C: float, log: bool) -> float:
    """C (complexity + ln(1/delta)) / eps^2, the shape of every rate here."""
    log_confidence = math.log(-math.log(checks.probability(delta)))
    log_sum = float(np.logaddexp(log_complexity, log_confidence))
    return exp_unless(log, _log_constant(C) + log_sum + 2 * _log_inverse(eps))


def _theorem_5(log_k: float, eps: float, delta: float, C: float, log: bool) -> float:
    log_k, log_inverse = max(log_k, 0.0), _log_inverse(eps)
    return _rate(log_k + min(log_k, 4 * math.log(log_k + log_inverse) + 2 * log_inverse), eps, delta, C, log)


def min_dot_rate(k: int, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Theorem 5 and Section 8.1: C (k min(k, ln(k/eps)^4 / eps^2) + ln(1/delta)) / eps^2. A rate, not a guarantee.

    Parameters
    ----------
    k : int
        The number of linear functions, or of k-means centres.
    eps, delta : float
        The error and the chance of failure, both between 0 and 1.
    C : float, default 1
        The unknown constant.
    log : bool, default False
        Return the natural logarithm.

    Returns
    -------
    float
    """
    return _theorem_5(math.log(checks.count(k, "k")), eps, delta, C, log)


def quadratic_kmeans_rate(k: int, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Equation 11, the earlier upper rate of Maurer and Pontil: C (k^2 + ln(1/delta)) / eps^2. See `min_dot_rate`."""
    return _rate(2 * math.log(checks.count(k, "k")), eps, delta, C, log)


def lower_kmeans_rate(k: int, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """The known lower rate for k-means: C (k + ln(1/delta)) / eps^2. See `min_dot_rate` for the arguments."""
    return _rate(math.log(checks.count(k, "k")), eps, delta, C, log)


def fat_shattering_rate(dimension: int, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Theorem 8: C (u ln(u/eps)^2 + ln(1/delta)) / eps^2, where u is the fat-shattering `dimension` at scale eps/24.

    See `min_dot_rate` for the other arguments.
    """
    log_u = math.log(checks.count(dimension, "dimension"))
    return _rate(log_u + 2 * math.log(log_u + _log_inverse(eps)), eps, delta, C, log)


def covering_rate(family: Family, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Theorem 4, for any family: `min_dot_rate` with k the covering number at radius eps/16."""
    r = checks.number(eps, "eps", low=0, high=1, strict=True) / 16
    return _theorem_5(math.log(check_family(family).covering_number(r)), eps, delta, C, log)


def curve_rate(length: float, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Theorem 12, for curves: `min_dot_rate` with k = ceil(8 length / eps), where the paper has ceil(length / eps)."""
    return covering_rate(Curves(length), eps, delta, C=C, log=log)


def u_int(family: IntrinsicManifolds | Manifolds, eps: float, *, C: float = 1.0, log: bool = False) -> float:
    """U_int = V (C d / min(eps, iota, 1/sqrt(lambda)))^d, the order of the covering number. See `min_dot_rate`."""
    if not isinstance(family, IntrinsicManifolds | Manifolds):
        raise ValueError(f"family must be IntrinsicManifolds or Manifolds, not {family!r}")
    scale = min(family.injectivity_radius, family.curvature**-0.5 if family.curvature > 0 else math.inf)
    log_base = _log_constant(C) + math.log(family.dim) + max(_log_inverse(eps), -math.log(scale))
    return exp_unless(log, math.log(limited_volume(family)) + family.dim * log_base)


def u_ext(family: Manifolds, eps: float, *, C: float = 1.0, log: bool = False) -> float:
    """U_ext = V (C d / min(eps, tau))^d, the order of the covering number. See `min_dot_rate` for the arguments."""
    if not isinstance(family, Manifolds):
        raise ValueError(f"family must be Manifolds, not {family!r}")
    return u_int(family, eps, C=C, log=log)


def intrinsic_rate(family: IntrinsicManifolds, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Theorem 1: `min_dot_rate` with k = `u_int`. The same C is used in both."""
    return _theorem_5(u_int(family, eps, C=C, log=True), eps, delta, C, log)


def extrinsic_rate(family: Manifolds, eps: float, delta: float, *, C: float = 1.0, log: bool = False) -> float:
    """Theorem 2: `min_dot_rate` with k = `u_ext`. The same C is used in both."""
    return _theorem_5(u_ext(family, eps, C=C, log=True), eps, delta, C, log)
