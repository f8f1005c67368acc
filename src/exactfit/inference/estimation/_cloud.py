"""Put a sample on its principal axes, without its stray rows, its near copies and its floor of noise."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from ..._core.moments import squared_norms
from ..._core.parallel import chunks
from ..._core.run import Run
from ..._core.types import Floats
from .._budget import Budget
from . import _ranks, _rates

_AXIS_ROWS = 4096  # eight for each column of the widest sample
_RESOLVED = 1e-13  # of the greatest variance: anything less is the rounding of the covariance matrix
_STRAY_CHANCE = 1e-6  # that a Gaussian row is taken for a stray
_MOST_STRAYS = 0.1  # more rows than this share are a part of the data
_LEAST_FLOOR_AXES = 3  # fewer equal variances are too often a coincidence
_FLOOR_HEIGHT = 1 / 3  # of the greatest variance; equal variances above it count as dimensions
_LOW_FLOOR = 1 / 100  # below which they are noise whatever their law
_UNEVEN_NOISE = math.log(9)  # so long as its size differs between rows by less than about three times
_VOID = 1.5  # from the last row of a clump to the next row; past the 64th neighbour, chance makes no such step
_CHECKED_ROWS = 64  # whose distances to all the others show clumps
_MOST_COPIES = 64  # a larger clump is measured like any other part of the data
_COPY_JUMP = 6.0  # from the last copy to the next neighbour; on a line, a fifth of the rows have one by chance
_COPIED_SHARE = 0.4  # twice that chance


@dataclass(frozen=True)
class Cloud:
    points: Floats  # centred, on the axes, and in a random order
    mean: Floats
    axes: Floats  # one a column, in order of falling variance
    variances: Floats
    most: int  # the greatest dimension that the points can stand for; more than the axes if there are few rows
    noise: float = 0.0  # the variance of the floor along one axis

    def coordinates(self, points: Floats) -> Floats:
        return (points - self.mean) @ self.axes


def cloud_of(points: Floats, columns: int, budget: Budget, run: Run) -> Cloud:
    """`points` are at least two distinct rows, which stand for this many varying columns."""
    cloud = _on_principal_axes(points, columns, budget)
    ordinary = _ordinary(cloud.points)
    if not ordinary.all() and not run.stopped:
        cloud = _on_principal_axes(points[ordinary], columns, budget)
    cloud = _without_floor(cloud, budget)
    return replace(cloud, points=_without_near_copies(cloud.points, budget, run))


def largest_clump(points: Floats, budget: Budget) -> np.ndarray | None:
    """Its rows, if most rows are in large clumps with wide voids between them."""
    squares = squared_distances(points[:_CHECKED_ROWS], points[:_AXIS_ROWS], budget)
    budget.spend(_rates.SORT(squares.size))
    ranked = np.maximum(np.sort(squares.astype(np.float32), axis=1), _RESOLVED)
    # The last rows are left out, or a few strays would make one clump of all the rest.
    ranked = ranked[:, _MOST_COPIES : int((1 - _MOST_STRAYS) * squares.shape[1])]
    is_void = ranked[:, 1:] > _VOID**2 * ranked[:, :-1]
    if is_void.any(axis=1).mean() <= 0.5:
        return None
    last_inside = np.where(is_void.any(axis=1), is_void.argmax(axis=1), -1)
    row = int(last_inside.argmax())
    return squared_distances(points[row : row + 1], points, budget)[0] <= _VOID * ranked[row, last_inside[row]]


def squared_distances(some: Floats, points: Floats, budget: Budget) -> Floats:
    pairs = len(some) * len(points)
    budget.spend(_rates.DISTANCES(pairs, pairs * points.shape[1]))
    return from_each(some) @ to_each(points)


def from_each(some: Floats) -> Floats:
    """Its product with `to_each` of other points has their squared distances, with no further pass over them."""
    return np.column_stack([-2 * some, np.ones(len(some)), squared_norms(some)])


def to_each(points: Floats) -> Floats:
    return np.column_stack([points, squared_norms(points), np.ones(len(points))]).T


def _on_principal_axes(points: Floats, columns: int, budget: Budget) -> Cloud:
    n, width = points.shape
    mean = points[:_AXIS_ROWS].mean(axis=0)
    centred = points - mean
    head = centred[:_AXIS_ROWS]
    variances, axes = np.linalg.eigh(head.T @ head / len(head))
    kept = np.flatnonzero(variances >= _RESOLVED * variances[-1])[::-1]
    axes = axes[:, kept]
    budget.spend(_rates.EIGENVECTORS(width**2, width**3) + _rates.COORDINATES(points.size, 1.5 * n * width**2))
    fills_its_room = len(kept) >= min(n - 1, width)
    return Cloud(centred @ axes, mean, axes, variances[kept], columns if fills_its_room else len(kept))


def _ordinary(points: Floats) -> np.ndarray:
    """Strays lie far off the leading axes or far along them. A few of them would hide a floor of noise."""
    ordinary = np.ones(len(points), bool)
    for part in np.array_split(points, min(2, points.shape[1]), axis=1):
        squares = squared_norms(part)
        middle, high = _ranks.above(squares, 0.5), _ranks.above(squares, 1 - _MOST_STRAYS / 2)
        gaussian = chdtri(part.shape[1], _STRAY_CHANCE) / chdtri(part.shape[1], 0.5)
        ordinary &= squares <= max(middle * max(gaussian, 2), high)
    return ordinary


def _without_floor(cloud: Cloud, budget: Budget) -> Cloud:
    """The floor is the longest run of last variances that even noise would give: the Marchenko-Pastur bulk."""
    rows = min(len(cloud.points), _AXIS_ROWS)
    width, rank = cloud.axes.shape
    # Noise reaches every column, but for a few constraints, such as rows that sum to one.
    if rank < 0.9 * min(width, rows - 1):
        return cloud
    floor_axes = (width if rank >= rows - 1 else rank) - np.arange(rank)
    levels = cloud.variances[::-1].cumsum()[::-1] / floor_axes
    edges = levels * (1 + np.sqrt(floor_axes / rows) + 2 / math.sqrt(rows)) ** 2  # the last term is slack for chance
    first = int((cloud.variances <= edges).argmax())
    if rank - first < _LEAST_FLOOR_AXES or levels[first] > _FLOOR_HEIGHT * cloud.variances[0] or not first:
        return cloud

    if rank < rows - 1:  # with fewer rows than columns, every row has nearly the same norm on these axes
        # Equal variances could also be the end of a slow decay, a box's short sides, or one stratum's own axes.
        is_distinct = cloud.variances[first - 1] > 2 * levels[first] or 2 * floor_axes[first] >= first
        spread, gaussian = _log_spreads(cloud.points[:, first:])
        is_gaussian = 0.8 * gaussian < spread < 1.2 * gaussian + 0.1  # a box has 0.63 times a Gaussian's
        is_low = levels[first] < _LOW_FLOOR * cloud.variances[0] and spread < gaussian + _UNEVEN_NOISE
        if not (is_low or (is_distinct and is_gaussian)):
            return cloud
    points = np.ascontiguousarray(cloud.points[:, :first])
    if _is_only_blobs(points, levels[first], budget):
        return cloud
    return Cloud(points, cloud.mean, cloud.axes[:, :first], cloud.variances[:first], first, float(levels[first]))


def _log_spreads(points: Floats) -> tuple[float, float]:
    """The logarithm of a high squared norm over a low one, for these points and for a Gaussian cloud."""
    low, high = np.maximum(np.quantile(squared_norms(points), [0.15, 0.85]), np.finfo(float).tiny)
    axes = points.shape[1]
    return math.log(high) - math.log(low), math.log(chdtri(axes, 0.15) / chdtri(axes, 0.85))


def _is_only_blobs(points: Floats, noise: float, budget: Budget) -> bool:
    """Whether the points are a few round clusters as wide as the floor, which is then all the shape that they have."""
    squares = squared_distances(points[:_CHECKED_ROWS], points[:_AXIS_ROWS], budget)
    squared_width = 2 * noise * chdtri(points.shape[1], 0.05)  # holds 95% of the pairs in one cluster
    inside = (squares <= squared_width).sum(axis=1)
    within_twice = (squares <= 4 * squared_width).sum(axis=1)
    is_large = np.median(inside) > min(_MOST_COPIES, squares.shape[1] / 32)
    return bool(is_large and np.median(within_twice / np.maximum(inside, 1)) < 1.5)  # it is 2 on a curve


def _without_near_copies(points: Floats, budget: Budget, run: Run) -> Floats:
    """If many rows come in tight little clumps, as repeated measurements do, keep the first of each clump."""
    n, axes = points.shape
    copies = min(_MOST_COPIES, n // 32)
    if not copies:
        return points
    squares = squared_distances(points[:_CHECKED_ROWS], points, budget).astype(np.float32)
    squares.partition(copies + 1, axis=1)
    nearest = np.sort(squares[:, : copies + 2], axis=1)[:, 1:]
    nearest = np.maximum(nearest, _RESOLVED)
    jumps = nearest[:, 1:] / nearest[:, :-1]
    copied = np.flatnonzero(jumps.max(axis=1) > _COPY_JUMP**2)
    if len(copied) < _COPIED_SHARE * len(squares):
        return points
    last = jumps[copied].argmax(axis=1)
    squared_radius = np.median(np.sqrt(nearest[copied, last] * nearest[copied, last + 1]))

    for_copies = budget.part(0.3)
    is_first = np.zeros(n, bool)
    for part in chunks(n, 256):
        earlier = np.r_[points[is_first], points[part]]
        pairs = len(earlier) * (part.stop - part.start)
        if part.start and (run.stopped or for_copies.left < _rates.DISTANCES(pairs, pairs * axes)):
            budget.spend(fell_short=True)
            break
        first_near = (squared_distances(points[part], earlier, for_copies) <= squared_radius).argmax(axis=1)
        is_first[part] = first_near == np.arange(is_first.sum(), len(earlier))
    return points[is_first]
