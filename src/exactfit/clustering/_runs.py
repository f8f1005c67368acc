"""Shorten a long line of values to runs of neighbours, at a proven cost to the bound.

A value's squared distance to its nearest centre is its square plus a concave function, whose slope falls by twice the
step between two centres at the boundary between them. On a run that holds no boundary, the loss is therefore that of
the run's mean plus its scatter. A boundary within a run of mass m and width w saves at most m w / 2 times the step. The
best centres lie within the range R of the values, so all their boundaries save at most R max(m w) / 2.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._core import moments
from .._core.narrow import widened
from .._core.rounding import EPS
from .._core.types import Floats, Indices

_CHUNK = 1 << 18  # values that are converted at a time
_SHORTENING = 2  # runs are worth having only if they are so many times fewer than the values


class Runs(NamedTuple):
    means: Floats
    masses: Floats  # which sum to 1
    scatter: float  # the values' mean squared distance to their own run's mean
    saving: float  # the most that boundaries within runs can take off the loss
    blur: float  # how far rounding may have moved a mean
    rounding: float  # the relative error of the masses and the scatter

    def lower_bound(self, of_means: float) -> float:
        """A bound on the values' loss, from one on that of the means.

        The scatter was measured about rounded means. A root mean square changes by no more than its points move.
        """
        between, within = (max(math.sqrt(part) - self.blur, 0.0) ** 2 for part in (of_means, self.scatter))
        return max((between + within) * (1 - self.rounding) - self.saving * (1 + self.rounding), 0.0)


def runs_of(values: np.ndarray, weights: Floats | None, saving: float) -> Runs | None:
    """Runs within which boundaries save about `saving` at most, or None if those would be too many."""
    if weights is None:
        line = np.sort(widened(values))
    else:
        order = values.argsort()
        order = order if weights.all() else order[weights[order] > 0]
        line, weights = widened(values[order]), weights[order] / weights.max()
    span = float(line[-1]) - float(line[0])
    cuts = _cuts(line, weights, 2 * saving / span) if span else None
    if cuts is None:
        return None
    masses, means, scatters = np.empty((3, len(cuts) - 1))
    firsts = np.unique(cuts.searchsorted(np.r_[0 : len(line) : _CHUNK, len(line)]))
    for first, end in itertools.pairwise(firsts.tolist()):
        part = slice(cuts[first], cuts[end])
        labels = np.repeat(np.arange(end - first), np.diff(cuts[first : end + 1]))
        own = np.ones(len(labels)) if weights is None else weights[part]
        masses[first:end], centers = moments.means(line[part, None], own, labels, end - first)
        means[first:end] = centers[:, 0]
        scatters[first:end] = np.bincount(labels, own * moments.distances(line[part, None], centers, labels))
    total, widths, longest = masses.sum(), _widths(line, cuts[:-1], cuts[1:]), int(np.diff(cuts).max())
    return Runs(
        means,
        masses / total,
        scatter=float(scatters.sum() / total),
        saving=float((masses * widths).max() / total) * span / 2,
        blur=EPS * math.sqrt(float((masses * (np.abs(means) + 4 * (longest + 2) * widths) ** 2).sum() / total)),
        rounding=4 * EPS * (longest + len(cuts) + 8),
    )


def _widths(line: np.ndarray, starts: Indices, ends: Indices) -> Floats:
    return np.subtract(line[ends - 1], line[starts], dtype=np.float64)


def _cuts(line: np.ndarray, weights: Floats | None, most: float) -> Indices | None:
    """Halve runs until none has a share of the mass times a width above `most`."""
    totals = None if weights is None else np.r_[0, weights.cumsum()] / weights.sum()
    starts, ends = np.array([0]), np.array([len(line)])
    cuts, count = [starts, ends], 1
    while len(starts):
        shares = (ends - starts) / len(line) if totals is None else totals[ends] - totals[starts]
        wide = shares * _widths(line, starts, ends) > most
        middles = (starts[wide] + ends[wide]) // 2
        starts, ends = np.r_[starts[wide], middles], np.r_[middles, ends[wide]]
        cuts.append(middles)
        if (count := count + len(middles)) > len(line) // _SHORTENING:
            return None
    return np.sort(np.concatenate(cuts))
