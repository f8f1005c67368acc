"""The dimension about each probe, which each row takes from its nearest."""

from typing import Any

import numpy as np

from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats, Indices
from ...kernels import nearest_center, nearest_centers
from .._budget import Budget
from . import _ranks, _rates
from ._cloud import Cloud
from ._growth import Growth
from ._sample import Sample, entries_per_row

_LEAST_SCALE = 2  # 32 neighbours, at which one probe's estimate is off by about a fifth
_POOLED = 8  # nearest probes, pooled three times over: more would blur the borders of strata
_CHANCE_DEVIATION = 0.1  # about how far edges and chance move the logarithm of a pooled probe
_CHUNK_ENTRIES = 1 << 18  # 2 MB of the user's rows in one task


def dimensions_about_probes(points: Floats, growth: Growth, budget: Budget) -> Floats:
    """The local dimensions, up to a common factor."""
    scale = min(max(_LEAST_SCALE, growth.plateau - 2), len(growth.ranks) - 1)
    log_ratios = growth.log_ratios[:, scale]
    probes = points[: len(log_ratios)]
    pooled = min(_POOLED, len(probes))
    budget.spend(_rates.DISTANCES(len(probes) ** 2, len(probes) * probes.size))
    nearest = nearest_centers(probes, probes, pooled, n_jobs=1)[0]
    log_ratios = _ranks.median(log_ratios[nearest], axis=1)  # which first removes the few that lie beside a void
    for _ in range(2):
        log_ratios = log_ratios[nearest].mean(axis=1)
    return 1 / np.maximum(log_ratios, 1e-4)


def centred_on(dimension: int, about_probes: Floats) -> Floats:
    """With this median, and drawn towards it by the share of their variance that one dimension alone would give."""
    deviations = np.log(about_probes / _ranks.median(about_probes))
    variance = deviations.var()
    return dimension * np.exp(deviations * variance / (variance + _CHANCE_DEVIATION**2))


def nearest_probe(points: Floats, cloud: Cloud, probes: int) -> Indices:
    return nearest_center(cloud.coordinates(points), cloud.points[:probes], n_jobs=1)[0]


def placing_cost(entries: float, cloud: Cloud, probes: int) -> float:
    """Of finding the nearest probe of one row with so many entries."""
    width, axes = cloud.axes.shape
    return _rates.NEAREST_PROBE(entries + width, (width + probes) * axes)


def fill_local(
    local: Floats, X: Any, sample: Sample, cloud: Cloud, about_probes: Floats, budget: Budget, run: Run
) -> None:
    """Give each row the dimension about its nearest probe, as far as the budget goes."""
    n = X.shape[0]
    cost = placing_cost(entries_per_row(X), cloud, len(about_probes))
    reached = budget.affordable(n, lambda rows: rows * cost)
    budget.spend(reached * cost, fell_short=reached < n)

    def fill(part: slice) -> None:
        if not run.stopped:
            local[part] = about_probes[nearest_probe(sample.frame(X[part]), cloud, len(about_probes))]

    row_size = max(entries_per_row(X), len(cloud.axes))
    run.map(fill, chunks(reached, int(_CHUNK_ENTRIES / row_size) + 1))
