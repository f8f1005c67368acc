"""Limits on the clusters' sizes: as a user gives them, and in whole units, in which sums are exact in any order.

A cluster's size is the sum of its rows' weights. So that ten weights of 0.1 fit in a size of 1, a size may pass a limit
by `SLACK` of that limit. Whole weights never pass it by a whole unit. `proofs/checker.py` has the same rule.
"""

import heapq
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from exactfit._core import checks
from exactfit._core.rounding import EPS
from exactfit._core.types import Floats, Indices

from ._shortlists import MAX_CENTERS

SLACK = 1e-9
_WHOLE_SLACK = 0.25  # the most, if all weights are whole numbers
_EXACT_TOTAL = 2.0**53  # below it, sums of whole numbers are exact
_TOTAL_BITS = 61  # of the total in units, so that sums and differences of two sizes fit in 64 bits

Units = NDArray[np.int64]


class Limits(NamedTuple):
    """In the units of the weights. `checked_limits` makes one."""

    least: float = 0.0
    most: float = math.inf

    def __str__(self) -> str:
        parts = [f"min_size={self.least:.12g}"] * (self.least > 0)
        return " and ".join(parts + [f"max_size={self.most:.12g}"] * (self.most < math.inf))


class Sizes(NamedTuple):
    """Each of k clusters must have from `least` to `most` units. `sizes_of` makes one."""

    units: Units  # of each point, at least 1
    k: int
    least: int
    most: int
    rounded: bool = False  # whether each point's units may be off by one

    @property
    def total(self) -> int:
        return int(self.units.sum())

    @property
    def equal(self) -> bool:
        """Whether sizes count the points."""
        return self.total == len(self.units)

    def masses(self, shares: Floats) -> tuple[float, float]:
        """The least and the most mass of a cluster, rounded outwards, for points with these shares of the weight."""
        n, total = len(self.units), self.total
        error = (n + self.k) * self.rounded
        margin = 8 * (n + 4) * EPS  # covers the rounding of the shares, and of any sum of them
        least = max((self.least - error) / (total + error), float(shares.min()) if self.least else 0.0)
        return least * (1 - margin), (self.most + error) / (total - error) * (1 + margin)

    def of(self, labels: Indices) -> Units:
        """Each cluster's size."""
        sizes = np.zeros(self.k, np.int64)
        np.add.at(sizes, labels, self.units)
        return sizes

    def violations(self, sizes: Units) -> Units:
        """By how much each size is above the most, or, as a negative number, below the least."""
        return sizes - sizes.clip(self.least, self.most)

    def allow(self, labels: Indices) -> bool:
        return not self.violations(self.of(labels)).any()

    def scaled(self, count: int) -> Self:
        """For so many points that were drawn by weight."""
        total = self.total
        return type(self)(np.ones(count, np.int64), self.k, self.least * count // total, -(-self.most * count // total))

    def dealt(self, rng: np.random.Generator) -> Indices:
        """Random labels whose sizes are even, to within a point. If points weigh the same, they meet the limits."""
        order = rng.permutation(len(self.units))
        units = self.units[order]
        labels = np.empty(len(order), np.intp)
        if self.equal:
            labels[order] = np.arange(len(order)) % self.k
        else:
            labels[order] = np.minimum((units.cumsum() - units / 2) * (self.k / self.total), self.k - 1)
        return labels

    def packed(self) -> Indices:
        """Graham's rule: the heaviest point that is left goes to the lightest cluster. It may break the limits."""
        labels = np.empty(len(self.units), np.intp)
        clusters = [(0, cluster) for cluster in range(self.k)]
        for point in np.argsort(-self.units, kind="stable").tolist():
            size, cluster = clusters[0]
            labels[point] = cluster
            heapq.heapreplace(clusters, (size + int(self.units[point]), cluster))
        return labels


def checked_limits(min_size: Any, max_size: Any) -> Limits | None:
    """None if they limit nothing."""
    least = 0.0 if min_size is None else checks.number(min_size, "min_size", low=0)
    most = math.inf if max_size is None else checks.number(max_size, "max_size", low=0, strict=True, finite=False)
    if least > most:
        raise ValueError(f"min_size={least:.12g} is above max_size={most:.12g}")
    return None if Limits(least, most) == Limits() else Limits(least, most)


def fields_of(limits: Limits | None) -> dict[str, Any]:
    """As results record them."""
    least, most = limits or Limits()
    return {"min_size": least or None, "max_size": most if most < math.inf else None}


def refuse_unless_possible(limits: Limits | None, weights: Floats | None, n: int, k: int) -> None:
    """For n rows, before any work is spent on them."""
    if limits is not None:
        sizes_of(limits, np.ones(n) if weights is None else weights[weights > 0], k)


def sizes_of(limits: Limits, weights: Floats, k: int) -> Sizes:
    """For points of these positive weights. It refuses limits that plainly cannot be met."""
    if k > MAX_CENTERS:
        raise ValueError(f"under limits on the sizes, k can be at most {MAX_CENTERS:,}")
    total = float(weights.sum())
    whole = total < _EXACT_TOTAL and bool((weights == np.floor(weights)).all())
    widest = _WHOLE_SLACK if whole else math.inf
    least = limits.least - min(SLACK * limits.least, widest)
    most = min(limits.most + min(SLACK * limits.most, widest), 2 * total)
    _refuse_totals(limits, weights, k, least, most)

    unit = _unit_of(weights, total, whole)
    units = np.maximum(np.rint(weights / unit), 1).astype(np.int64)
    rounded = not (units * unit == weights).all()
    if rounded and least > weights.min():
        most_rows = np.sort(weights).cumsum().searchsorted(least) + 1  # of a cluster whose size is in doubt
        if most_rows * unit > SLACK * least:
            raise ValueError(f"the weights range too widely to tell which of their sums reach {Limits(limits.least)}")
    count = int(units.sum())
    low = math.ceil(least / unit) if least > weights.min() else int(least > 0)
    high = math.floor(most / unit)
    # What the other clusters cannot hold, or must hold, limits each one further.
    sizes = Sizes(units, k, max(low, count - (k - 1) * high), min(high, count - (k - 1) * low), rounded)
    _refuse_packing(limits, sizes)
    return sizes


def _unit_of(weights: Floats, total: float, whole: bool) -> float:
    """The weights' greatest common divisor if they are equal or whole, and else the finest power of two that fits."""
    if weights.min() == weights.max():
        return float(weights[0])
    if whole:
        return float(np.gcd.reduce(weights.astype(np.int64)))
    return max(math.ldexp(1.0, math.frexp(total)[1] - _TOTAL_BITS), math.ulp(0.0))


def unmet(limits: Limits, k: int, reason: str) -> ValueError:
    return ValueError(f"no {k:,} clusters can meet {limits}: {reason}")


def _refuse_totals(limits: Limits, weights: Floats, k: int, least: float, most: float) -> None:
    total = float(weights.sum())
    are_counted = bool((weights == 1).all())
    held = f"there are {len(weights):,} rows" if are_counted else f"the weights add up to {total:.12g}"
    if k * most < total:
        raise unmet(limits, k, f"they hold at most {k * limits.most:.12g}, but {held}")
    if k * least > total:
        hint = "" if are_counted else " (a size is a sum of weights)"
        raise unmet(limits, k, f"they need at least {k * limits.least:.12g}, but {held}{hint}")
    if weights.max() > most:
        raise unmet(limits, k, f"one row weighs {weights.max():.12g}, and a row is never split")


def _refuse_packing(limits: Limits, sizes: Sizes) -> None:
    """Of the j k + 1 heaviest points, some cluster has j + 1. And some cluster has at most n / k points."""
    n, k = len(sizes.units), sizes.k
    if sizes.least > 0 and n < k:
        raise unmet(limits, k, f"none may be empty, but only {n:,} rows have any weight")
    heaviest = np.append(0, np.sort(sizes.units)[::-1].cumsum())
    j = np.arange((n - 1) // k + 1)
    overfull = (heaviest[j * k + 1] - heaviest[j * k - j] > sizes.most).any()
    underfull = heaviest[n // k] < sizes.least or (n == k and sizes.units.min() < sizes.least)
    if overfull or underfull or not k * sizes.least <= sizes.total <= k * sizes.most:
        raise unmet(limits, k, "the rows cannot be shared out so, since a row is never split")
