"""Parts of a sample that have different dimensions."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..._core.run import Run
from ..._core.types import Floats, Indices
from .._budget import Budget
from ._local import nearest_probe, placing_cost
from ._reading import Reading, read
from ._sample import Sample

_BIN = 0.02  # of the logarithm of the dimension
_BANDWIDTH = 3  # in bins: about the error of a pooled probe
_LEAST_SHARE = 0.05  # of the probes in one stratum
_LEAST_STRATUM = 64  # rows


class Stratum(NamedTuple):
    reading: Reading
    share: float
    probes: Indices  # among those of the whole sample


def strata_of(sample: Sample, whole: Reading, about_probes: Floats, budget: Budget, run: Run) -> list[Stratum]:
    """In order of dimension. Groups of probes are strata only if their rows, read alone, differ as the probes do."""
    undivided = [Stratum(whole, 1.0, np.arange(len(about_probes)))]
    group_of_probe = _modes(about_probes)
    groups = group_of_probe.max() + 1
    if groups == 1:
        return undivided
    if run.stopped or budget.left < groups * budget.spent:
        budget.spend(fell_short=True)
        return undivided

    budget.spend(len(sample.points) * placing_cost(sample.points.shape[1], whole.cloud, len(about_probes)))
    group_of_row = group_of_probe[nearest_probe(sample.points, whole.cloud, len(about_probes))]
    if np.bincount(group_of_row, minlength=groups).min() < _LEAST_STRATUM:
        return undivided
    strata: list[Stratum] = []
    for group in range(groups):
        rows = group_of_row == group
        reading = read(sample.points[rows], sample.columns, budget.part(1 / (groups - group)), run)
        stratum = Stratum(reading, float(rows.mean()), np.flatnonzero(group_of_probe == group))
        if strata and reading.choice.dimension <= strata[-1].reading.choice.dimension:
            stratum = _joined(strata.pop(), stratum)
        strata.append(stratum)
    return strata if len(strata) > 1 else undivided


def _joined(first: Stratum, second: Stratum) -> Stratum:
    """With the first's reading, which keeps the strata in order."""
    return Stratum(first.reading, first.share + second.share, np.r_[first.probes, second.probes])


def _modes(local: Floats) -> Indices:
    """Number the modes of the local dimensions from 0, in rising order, where deep valleys lie between them."""
    bins = np.rint(np.log(local / local.min()) / _BIN).astype(np.intp)
    density = gaussian_filter1d(np.bincount(bins).astype(float), _BANDWIDTH, mode="constant")
    stratum = np.zeros(len(local), np.intp)
    start = 0
    slopes = np.diff(density)
    for valley in (np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0)) + 1).tolist():
        below = (bins >= start) & (bins < valley)
        above = bins >= valley
        is_deep = density[valley] < min(density[start:valley].max(), density[valley:].max()) / 3
        if is_deep and min(below.mean(), above.mean()) >= _LEAST_SHARE:
            stratum += above
            start = valley
    return stratum
