"""Bounds on the fat-shattering dimension of x -> min(v_1 . x, ..., v_k . x), with x and every v_j in the unit ball.

Suppose that u points are shattered with margin gamma. None of the three limits on u depends on the ambient dimension.

- **Projection**, the paper's argument. A random projection to g dimensions keeps half the patterns, at half the margin.
  There Sauer and Shelah allow u^(k (g+2)) of them, so u - 1 <= k (g+2) log2(u).
- **Perceptron.** Start from w = 0, and while w . x_i misses v . x_i by more than gamma, add or subtract gamma x_i. Each
  step takes more than gamma^2 off |w - v|^2, so there are at most T = ceil(1/gamma^2) - 1. Counting the w that T steps
  reach, 2^u <= (sum_j 2^j C(u,j) C(T,j))^k.
- **Rademacher.** The class fits any signs with a sum above u gamma, and on average at most k sqrt(u). So
  u < k^2/gamma^2.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Literal

import numpy as np

from .._core import checks

_LEAST_PERCEPTRON_GAMMA = 1e-4  # its sum has about 1/gamma terms that matter


def sauer_shelah(n: int, vc_dimension: int) -> int:
    """Lemma 10: the most subsets of `n` points that a class of this VC dimension can pick out, sum_i C(n, i).

    Half-spaces in g dimensions have a VC dimension of g + 1 (Theorem 9).
    """
    n, vc_dimension = checks.count(n, "n", low=0), checks.count(vc_dimension, "vc_dimension", low=0)
    if vc_dimension >= n:
        return 1 << n
    total = term = 1
    for i in range(vc_dimension):
        term = term * (n - i) // (i + 1)
        total += term
    return total


def johnson_lindenstrauss_dimension(n_pairs: int, error: float, *, delta: float = 0.5) -> int:
    """Lemma 11: a dimension in which a random projection keeps `n_pairs` dot products of the unit ball within `error`.

    A dot product is ``(|x+v|^2 - |x-v|^2) / 4``. Each of those squares is too long or too short by a share h with a
    chance of at most ``exp(-g (h^2 - 2h^3/3) / 4)`` (Dasgupta and Gupta), which makes four events for each pair.

    Parameters
    ----------
    n_pairs : int
        The number of dot products: u k for u points and k vectors.
    error : float
        Between 0 and 1. The paper takes gamma / 2.
    delta : float, default 0.5
        The chance that some product is farther off.

    Returns
    -------
    int
    """
    h = checks.number(error, "error", low=1e-100, high=1, strict=True)
    log_events = math.log(4 * checks.count(n_pairs, "n_pairs")) - math.log(checks.probability(delta))
    return math.ceil(4 * log_events / (h * h - 2 * h**3 / 3))


def fat_shattering_upper_bound(
    k: int, gamma: float, *, method: Literal["best", "projection", "perceptron", "rademacher"] = "best"
) -> int:
    """A number of points that no set shattered with margin `gamma` by minima of `k` linear functions exceeds.

    Parameters
    ----------
    k : int
        The number of vectors.
    gamma : float
        The margin, between 0 and 1.
    method : {"best", "projection", "perceptron", "rademacher"}
        The argument to use; see the module's docstring. "projection" is the paper's. "perceptron" needs a gamma of at
        least 1e-4. "best" is the least of those that apply.

    Returns
    -------
    int
    """
    k, gamma = checks.count(k, "k"), _margin(gamma)
    bounds = {"projection": _by_projection, "perceptron": _by_perceptron, "rademacher": _by_rademacher}
    if method == "best":
        return min(
            bound(k, gamma)
            for name, bound in bounds.items()
            if name != "perceptron" or gamma >= _LEAST_PERCEPTRON_GAMMA
        )
    if method not in bounds:
        raise ValueError(f'method must be "best", "projection", "perceptron" or "rademacher", not {method!r}')
    return bounds[method](k, gamma)


def fat_shattering_lower_bound(k: int, gamma: float) -> int:
    """A number of points that can be shattered with margin `gamma` by minima of `k` linear functions.

    It is k n for the largest n with gamma < 1 / (1 + sqrt(n)), the size of `exactfit.datasets.shattered_set`; or the
    largest n with gamma < 1 / sqrt(n), which one vector shatters on an orthonormal basis, if that is more.
    """
    k, gamma = checks.count(k, "k"), _margin(gamma)
    return max(k * (math.ceil((_inverse(gamma) - 1) ** 2) - 1), _by_rademacher(1, gamma))


def _margin(gamma: float) -> float:
    return checks.number(gamma, "gamma", low=1e-50, high=1, strict=True)


def _inverse(gamma: float) -> Fraction:
    """Exactly 1/gamma, for the decimal that was typed: the bounds jump where 1/gamma^2 is a whole number."""
    return 1 / Fraction(repr(gamma))


def _largest(possible: Callable[[int], bool]) -> int:
    """The end of the run of u >= 1 for which `possible` holds."""
    low, high = 1, 2
    while possible(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if possible(middle) else (low, middle)
    return low


def _by_projection(k: int, gamma: float) -> int:
    return _largest(lambda u: u - 1 <= k * (johnson_lindenstrauss_dimension(u * k, gamma / 2) + 2) * math.log2(u))


def _by_rademacher(k: int, gamma: float) -> int:
    return math.ceil((k * _inverse(gamma)) ** 2) - 1


def _by_perceptron(k: int, gamma: float) -> int:
    from scipy.special import betaln, logsumexp

    steps = _by_rademacher(1, checks.number(gamma, "gamma", low=_LEAST_PERCEPTRON_GAMMA))

    def log_choose(n: int, j: np.ndarray) -> np.ndarray:
        return -math.log(n + 1) - betaln(j + 1, float(n) - j + 1)

    def possible(u: int) -> bool:
        # The terms are log-concave, and those outside this window about their peak are below rounding.
        peak = 2 * u * steps / (u + steps + math.hypot(u, steps))
        half_width = 8 * math.sqrt(min(u, steps)) + 16
        j = np.arange(max(int(peak - half_width), 0), min(int(peak + half_width), u, steps) + 1)
        log_vectors = float(logsumexp(j * math.log(2) + log_choose(u, j) + log_choose(steps, j)))
        return u * math.log(2) <= k * log_vectors * (1 + 1e-12)

    return _largest(possible)
