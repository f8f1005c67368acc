"""The dimension about each probe, the groups of probes in which it differs, and each row's nearest probe."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from ..._core.types import Floats, Indices
from .._budget import Budget
from ._cloud import squared_distances
from ._growth import Growth

_LEAST_SCALE = 2  # 32 neighbours, at which one probe's estimate is off by about a fifth
_POOLED = 8  # nearest probes, averaged three times over, which leaves about a twentieth
_BIN = 0.02  # of the logarithm of the dimension
_BANDWIDTH = 3  # in bins: about the error that is left
_LEAST_SHARE = 0.05  # of the probes in one stratum


def about_probes(points: Floats, growth: Growth, budget: Budget) -> Floats:
    """The local dimensions, up to a common factor."""
    scale = min(max(_LEAST_SCALE, growth.finest - 2), len(growth.ranks) - 1)
    log_ratios = growth.log_ratios[:, scale]
    probes = points[: len(log_ratios)]
    pooled = min(_POOLED, len(probes))
    nearest = squared_distances(probes, probes, budget).argpartition(pooled - 1, axis=1)[:, :pooled]
    log_ratios = np.median(log_ratios[nearest], axis=1)  # which first removes the few that lie beside a void
    for _ in range(2):
        log_ratios = log_ratios[nearest].mean(axis=1)
    return 1 / np.maximum(log_ratios, 1e-4)


def stratum_of(local: Floats) -> Indices:
    """Number the modes of the local dimensions from 0, in rising order, where deep valleys lie between them."""
    bins = np.rint(np.log(local / local.min()) / _BIN).astype(np.intp)
    density = gaussian_filter1d(np.bincount(bins).astype(float), _BANDWIDTH, mode="constant")
    stratum = np.zeros(len(local), np.intp)
    start = 0
    for valley in find_peaks(-density)[0]:
        below = (bins >= start) & (bins < valley)
        above = bins >= valley
        is_deep = density[valley] < min(density[start:valley].max(), density[valley:].max()) / 3
        if is_deep and min(below.mean(), above.mean()) >= _LEAST_SHARE:
            stratum += above
            start = valley
    return stratum
