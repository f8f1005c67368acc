"""Volumes of balls and spheres, as logarithms: in a few hundred dimensions the volumes themselves underflow."""

import math

LOG_SLACK = 1e-12  # relative; covers the rounding of a sum of logarithms and of `lgamma`


def log_unit_ball(dim: int) -> float:
    """The logarithm of w_d, the volume of the unit ball of this dimension."""
    return dim / 2 * math.log(math.pi) - math.lgamma(dim / 2 + 1)


def log_sphere(dim: int, radius: float) -> float:
    """The logarithm of (d+1) w_(d+1) radius^d, the volume of a sphere whose own dimension is d."""
    return math.log(dim + 1) + log_unit_ball(dim + 1) + dim * math.log(radius)


def log_geodesic_ball(dim: int, radius: float, curvature: float) -> float:
    """The logarithm of the volume of a ball on the sphere of this curvature, or in flat space if it is not positive.

    A cap of angle t holds the share I(x; d/2, d/2) of its sphere, with x = sin(t/2)^2. That incomplete beta function is
    (x (1-x))^(d/2) times a hypergeometric series, which converges for x <= 1/2 and does not underflow.
    """
    angle = min(radius * math.sqrt(max(curvature, 0.0)), math.pi)
    if angle < 1e-12:
        return log_unit_ball(dim) + dim * math.log(radius)
    smaller, half = max(min(angle, math.pi - angle), 1e-300), dim / 2
    x, series, term, n = math.sin(smaller / 2) ** 2, 1.0, 1.0, 0
    while term > 1e-18:  # SciPy's hyp2f1 overflows in a few thousand dimensions
        term *= (dim + n) / (half + 1 + n) * x
        series, n = series + term, n + 1
    log_beta = 2 * math.lgamma(half) - math.lgamma(dim)
    log_share = dim * math.log(math.sin(smaller) / 2) + math.log(series / half) - log_beta
    if angle > math.pi / 2:
        log_share = math.log1p(-math.exp(log_share))
    return log_sphere(dim, 1 / math.sqrt(curvature)) + log_share


def padded(log: float) -> float:
    """A computed logarithm, raised to cover its rounding."""
    return log + LOG_SLACK * (1 + abs(log))


def floor_exp(log: float) -> int:
    """floor(exp(log)), to the precision of a float, as an integer of any size."""
    shift = max(int(log / math.log(2)) - 1000, 0)
    return math.floor(math.exp(log - shift * math.log(2))) << shift


def exp_unless(keep_log: bool, log: float) -> float:
    """The logarithm itself, or exp(log), which is infinite past the largest float."""
    return log if keep_log else math.exp(log) if log < 709.78 else math.inf


def exp_rounded_up(log: float) -> float:
    """exp(log) as an upper bound: never zero, and infinite past the largest float."""
    return math.nextafter(exp_unless(False, log), math.inf)


def format_exp(log: float) -> str:
    """exp(log) for a message, even where it is out of a float's range."""
    return f"{math.exp(log):.6g}" if abs(log) < 700 else f"10^{log / math.log(10):.1f}"
