"""The dimension at which the number of neighbours grows with the radius, about some probes and at each scale.

On a manifold of dimension d, the logarithm of the ratio of the distances to neighbours k and k / 4 is about ln(4) / d
(Levina and Bickel's likelihood). In many dimensions the neighbours of a finite sample are far from local, and that
falls short: it gives about 40 for 70. So the ratio is instead matched to that of a Gaussian cloud with as many rows,
whose distances follow the noncentral chi-squared law.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chndtrix, digamma

from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats, Indices
from .._budget import Budget
from . import _ranks, _rates
from ._cloud import from_each, to_each

_PROBES = 384  # the mean ratio at 8 neighbours is then known to about 2%
_CHUNK = 32  # probes in one task; the first task's probes also list their neighbours
_REFERENCE_DIMENSIONS = np.geomspace(1 / 4, 4096, 15)  # in logarithms, the ratio is nearly linear between them
_GREATEST_RATIO = 4.0  # times the median, so that a probe beside a void or a near copy does not decide the mean
_EDGE_FALL = 0.03  # edges alone lower the dimension by about this share for each doubling of the rank
_STEADY = 0.05  # a faster fall is noise that has not yet faded, or a cloud that ends in all but its longest axes
_UNSTEADY_COST = 4.0  # the least mean error on random manifolds, of 0, 2, 4, 6 and 10
_TINY = 1e-30  # stands for a squared distance that rounding took to zero


@dataclass(frozen=True)
class Growth:
    """The probes are the first of the points."""

    ranks: Indices  # the scales, as numbers of neighbours
    radii: Floats  # the median distance to the neighbour of each rank
    dimensions: Floats  # at each scale
    log_ratios: Floats  # for each probe and scale
    neighbours: Indices  # of the first few probes, nearest first, from the probe itself to the last rank

    @functools.cached_property
    def plateau(self) -> int:
        """The scale with the least steady dimension, since noise and curvature both raise it."""
        logs = np.log(self.dimensions)
        if len(logs) == 1:
            return 0
        steep_fall = np.maximum(-np.gradient(logs) - _STEADY, 0)
        return int((logs + _EDGE_FALL * np.arange(len(logs)) + _UNSTEADY_COST * steep_fall).argmin())

    @property
    def dimension(self) -> float:
        return float(self.dimensions[self.plateau])


def growth_of(points: Floats, budget: Budget, run: Run) -> Growth:
    """For five points or more."""
    n, axes = points.shape
    ranks = 2 ** np.arange(3, (n // 4).bit_length()) if n >= 32 else np.array([4])
    wanted = min(_PROBES, n)

    def cost(probes: int) -> float:
        sorting = _rates.SORT((probes + 3 * _CHUNK) * n)  # listing neighbours takes three times as long
        return _rates.DISTANCES(probes * n, probes * n * axes) + sorting + _rates.REFERENCE_AND_CHOICE()

    probes = max(budget.part(0.4).affordable(wanted, cost), min(_CHUNK, n))
    budget.spend(cost(probes), fell_short=probes < wanted)

    sources, targets = from_each(points[:probes]), to_each(points)

    def distances(part: slice) -> np.ndarray:
        return (sources[part] @ targets).astype(np.float32)

    def at_ranks(part: slice) -> np.ndarray:
        if part.start and run.stopped:
            return np.empty((0, 2, len(ranks)), np.float32)
        squares = distances(part)
        squares.sort(axis=1)
        return squares[:, [ranks // 4, ranks]]

    parts = chunks(probes, _CHUNK)
    measured = list(itertools.takewhile(len, run.map(at_ranks, parts)))
    inner, outer = np.maximum(np.concatenate(measured), _TINY, dtype=np.float64).transpose(1, 0, 2)
    log_ratios = np.log(outer / inner) / 2
    log_ratios = np.minimum(log_ratios, _GREATEST_RATIO * _ranks.median(log_ratios))
    return Growth(
        ranks=ranks,
        radii=np.sqrt(_ranks.median(outer)),
        dimensions=_matching_dimensions(log_ratios.mean(axis=0), ranks, n),
        log_ratios=log_ratios,
        neighbours=_nearest_first(distances(parts[0]), ranks[-1] + 1),
    )


def _nearest_first(squares: np.ndarray, count: int) -> Indices:
    """As `argsort`, but faster: a positive float32 sorts as its bits do, and leaves room for a column."""
    keys = np.maximum(squares, 0).view(np.int32).astype(np.int64) << 32 | np.arange(squares.shape[1])
    keys.sort(axis=1)
    return keys[:, :count] & 0xFFFFFFFF


def _matching_dimensions(log_ratios: Floats, ranks: Indices, n: int) -> Floats:
    """At each rank, the dimension of the Gaussian cloud of n rows that has this ratio about a typical row.

    The references are costly, so they are taken outwards from the likelihood's dimension until two bracket the ratio.
    """

    @functools.cache
    def log_radius(rank: int, reference: int) -> float:
        share = math.exp(digamma(rank) - digamma(n))  # the geometric mean of the mass within that neighbour
        dim = _REFERENCE_DIMENSIONS[reference]
        return math.log(chndtrix(share, dim, dim)) / 2

    def matching(rank: int, ratio: float) -> float:
        def expected(reference: int) -> float:
            return log_radius(rank, reference) - log_radius(rank // 4, reference)

        last = len(_REFERENCE_DIMENSIONS) - 1
        high = min(max(int(_REFERENCE_DIMENSIONS.searchsorted(math.log(4) / ratio)), 1), last)
        while high < last and expected(high) > ratio:
            high += 1
        while high > 1 and expected(high - 1) < ratio:
            high -= 1
        ends = [-math.log(expected(high - 1)), -math.log(expected(high))]
        return math.exp(np.interp(-math.log(ratio), ends, np.log(_REFERENCE_DIMENSIONS[high - 1 : high + 1])))

    return np.array(list(map(matching, ranks.tolist(), np.maximum(log_ratios, _TINY).tolist())))
