"""Sample sizes with explicit constants, for any population in a ball of any dimension.

In the unit ball, one linear function has a Rademacher complexity of at most 1/sqrt(s), and c -> |c|^2 - 2 x . c of at
most 2.5/sqrt(s). A minimum of k functions has at most k times that, and the expected deviation is at most twice the
complexity. McDiarmid's inequality adds b sqrt(ln(1/delta) / 2s) for a quantity that one row can move by b/s. So, with
probability 1 - delta:

    minima of k linear functions, deviation  <=  (2k + sqrt(2 ln(2/delta))) / sqrt(s)
    k-means, deviation                       <=  (5k + sqrt(8 ln(2/delta))) / sqrt(s)
    k-means, excess risk                     <=  (5k + sqrt(32 ln(1/delta))) / sqrt(s) + slack

Replacing a shape by the centres of N(r) balls that cover it raises each squared distance by between 0 and 4r. So any
family has the k-means bounds with k = N(r), plus 4r, for the best r. In a ball of radius R, losses scale with R^2.
"""

import math
from collections.abc import Callable

import numpy as np

from .. import _volumes
from .._core import checks
from ..families import Family, Points, check_family

_GRID, _ZOOMS = 33, 5  # each zoom is 16 times finer, so the last finds the radius to about one part in 10^4
_POLISH = 64  # covering numbers tried on either side of the grid's best, while they still gain
_LOG_RANGE = 80.0  # the covering radii tried reach down to exp(-80) times the largest useful one


def sample_size(family: Family, eps: float, delta: float, *, radius: float = 1.0, slack: float = 0.0) -> int:
    """A number of rows from which empirical risk minimisation is within `eps` of the family's best loss.

    This is a guarantee, with no hidden constant, for every population in the ball. It does not look at the data, so it
    is large: `exactfit.subsample_fit` proves the same from far fewer rows.

    Parameters
    ----------
    family : Points, Curves, Trees, Manifolds, IntrinsicManifolds or Covered
        Its members are taken to lie in the ball.
    eps : float
        The excess mean squared distance allowed.
    delta : float
        The chance of failure.
    radius : float, default 1
        The radius of a ball that holds the population.
    slack : float, default 0
        How far the fit's mean loss on the sample may be above the best: ``fit.loss - fit.lower_bound``.

    Returns
    -------
    int
        Of any size; `math.log10` gives its order of magnitude.

    Examples
    --------
    >>> sample_size(Points(3), eps=0.1, delta=0.05)
    61460
    """
    family = check_family(family)
    radius = _radius(radius)
    confidence = _confidence(32, 1, delta)
    eps = checks.number(eps, "eps", low=0, strict=True)
    slack = checks.number(slack, "slack", low=0)
    if slack >= eps:
        raise ValueError(f"slack must be below eps, which includes it, but slack is {slack:g} and eps is {eps:g}")
    room = (eps - slack) / radius  # in units of length, like r

    def log_root(k: int, r: float) -> float:
        left = room - 4 * r
        return _log_complexity(k, confidence) + math.log(radius) - math.log(left) if left > 0 else math.inf

    return _rows(_best_cover(family, room / 4, log_root))


def excess_risk(family: Family, n_samples: int, delta: float, *, radius: float = 1.0, slack: float = 0.0) -> float:
    """The `eps` that `n_samples` rows guarantee: the inverse of `sample_size`, which describes the arguments."""
    slack = checks.number(slack, "slack", low=0)
    return min(_error(family, n_samples, _confidence(32, 1, delta), radius) + slack, 4 * radius * radius)


def uniform_deviation(family: Family, n_samples: int, delta: float, *, radius: float = 1.0) -> float:
    """A bound, with probability 1 - delta, on how far any member's loss on the sample is from its population loss.

    This is Theorem 4 with its constants. See `sample_size` for the arguments.
    """
    return min(_error(family, n_samples, _confidence(8, 2, delta), radius), 4 * radius * radius)


def min_dot_sample_size(k: int, eps: float, delta: float, *, radius: float = 1.0) -> int:
    """A number of rows from which every minimum of k linear functions has a sample mean within `eps` of its mean.

    This is Theorem 5 with its constants.

    Parameters
    ----------
    k : int
        The number of vectors, each in the unit ball.
    eps, delta : float
        The deviation allowed, and the chance of failure.
    radius : float, default 1
        The radius of a ball about the origin that holds the population.

    Returns
    -------
    int
    """
    eps = checks.number(eps, "eps", low=0, strict=True)
    return _rows(math.log(min_dot_deviation(k, 1, delta, radius=radius)) - math.log(eps))


def min_dot_deviation(k: int, n_samples: int, delta: float, *, radius: float = 1.0) -> float:
    """The `eps` that `n_samples` rows guarantee: the inverse of `min_dot_sample_size`."""
    log_root = math.log(checks.count(n_samples, "n_samples")) / 2
    return _radius(radius) * (2 * checks.count(k, "k") + _confidence(2, 2, delta)) * math.exp(-log_root)


def _radius(radius: float) -> float:
    return checks.number(radius, "radius", low=0, high=checks.LARGEST, strict=True)


def _confidence(factor: int, sides: int, delta: float) -> float:
    return math.sqrt(factor * (math.log(sides) - math.log(checks.probability(delta))))


def _log_complexity(k: int, confidence: float) -> float:
    """ln(5k + confidence), for an integer k of any size."""
    return float(np.logaddexp(math.log(5 * k), math.log(confidence)))


def _rows(log_root: float) -> int:
    if log_root == math.inf:
        raise ValueError("no sample size is known: the covering number is infinite at every useful radius")
    return _volumes.floor_exp(_volumes.padded(2 * log_root)) + 1


def _error(family: Family, n_samples: int, confidence: float, radius: float) -> float:
    family = check_family(family)
    radius = _radius(radius)
    log_root = math.log(checks.count(n_samples, "n_samples")) / 2

    def error(k: int, r: float) -> float:
        return 4 * r / radius + math.exp(min(_log_complexity(k, confidence) - log_root, 700))

    return radius * radius * _best_cover(family, radius, error)


def _best_cover(family: Family, largest: float, cost: Callable[[int, float], float]) -> float:
    """The least `cost(N(r), r)` found for r up to `largest`. Any r is valid, so the search only has to be good.

    Covering numbers are steps. A shrinking grid finds the right step, and a walk over its neighbours the best corner.
    """
    if isinstance(family, Points):
        return cost(family.k, 0.0)
    best, best_k = math.inf, 0
    low, high = -_LOG_RANGE, 0.0
    for _ in range(_ZOOMS):
        grid = np.linspace(low, high, _GRID)
        radii = np.maximum(largest * np.exp(grid), 1e-300).tolist()
        counts = [family.covering_number(r) for r in radii]
        costs = [math.inf if k == family.UNBOUNDED else cost(k, r) for k, r in zip(counts, radii, strict=True)]
        at = int(np.argmin(costs))
        if costs[at] < best:
            best, best_k = costs[at], counts[at]
        low, high = grid[max(at - 1, 0)], grid[min(at + 1, _GRID - 1)]
    if 0 < best_k < 10**6:
        best = min(best, cost(best_k, family.covering_radius(best_k)))
        for direction in (-1, 1):
            for k in range(best_k + direction, max(best_k + direction * _POLISH, 0), direction):
                if not (value := cost(k, family.covering_radius(k))) < best:
                    break
                best = value
    return best
