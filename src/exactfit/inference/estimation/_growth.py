"""The dimension at which the number of neighbours grows with the radius, about some probes and at each scale.

On a manifold of dimension d, the logarithm of the ratio of the distances to neighbours k and k / 4 is about ln(4) / d
(Levina and Bickel's likelihood). In many dimensions the neighbours of a finite sample are far from local, and that
falls short: it gives about 40 for 70. So the ratio is instead matched to that of a Gaussian cloud with as many rows,
whose distances follow the noncentral chi-squared law.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import chndtrix, digamma

from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats, Indices
from .._budget import Budget
from . import _rates
from ._cloud import squared_distances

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

    @property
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

    def distances(part: slice) -> np.ndarray:
        return squared_distances(points[part], points, Budget(0.0)).astype(np.float32)

    def at_ranks(part: slice) -> np.ndarray:
        if part.start and run.stopped:
            return np.empty((0, 2, len(ranks)), np.float32)
        return np.sort(distances(part), axis=1)[:, [ranks // 4, ranks]]

    parts = chunks(probes, _CHUNK)
    measured = list(itertools.takewhile(len, run.map(at_ranks, parts)))
    inner, outer = np.maximum(np.concatenate(measured), _TINY, dtype=np.float64).transpose(1, 0, 2)
    log_ratios = np.log(outer / inner) / 2
    log_ratios = np.minimum(log_ratios, _GREATEST_RATIO * np.median(log_ratios, axis=0))
    return Growth(
        ranks=ranks,
        radii=np.sqrt(np.median(outer, axis=0)),
        dimensions=_matching_dimensions(log_ratios.mean(axis=0), ranks, n),
        log_ratios=log_ratios,
        neighbours=distances(parts[0]).argsort(axis=1)[:, : ranks[-1] + 1],
    )


def _matching_dimensions(log_ratios: Floats, ranks: Indices, n: int) -> Floats:
    """At each rank, the dimension of the Gaussian cloud of n rows that has this ratio about a typical row."""
    dims = _REFERENCE_DIMENSIONS[:, None]

    def squared_radii(rank: Indices) -> Floats:
        share = np.exp(digamma(rank) - digamma(n))  # the geometric mean of the mass within that neighbour
        return chndtrix(share, dims, dims)

    expected = np.log(squared_radii(ranks) / squared_radii(ranks // 4)) / 2
    found = [
        np.interp(-np.log(max(ratio, _TINY)), -np.log(column), np.log(_REFERENCE_DIMENSIONS))
        for ratio, column in zip(log_ratios, expected.T, strict=True)
    ]
    return np.exp(found)
