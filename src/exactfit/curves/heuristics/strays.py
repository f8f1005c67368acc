"""Tell stray points, which the default length ignores, from sparse points that are part of the shape.

A point is first set aside if it is far from its neighbours as against the crowd. But the crowd may be a dense core
with a sparse strand beside it. So the points that the crowd's curve misses are then judged among themselves: a strand
is thin as against its own spacing, and a cloud of strays is not.
"""

import numpy as np

from exactfit._core.types import Floats, Indices

_LEAST_CROWD = 40  # fewer points have no usual spacing
_LONELY = 3.0  # times the spacing of the crowd
_MISSED = 6.0  # times the median distance to the curve, which is four deviations of noise in one dimension
_THIN = 0.25  # a line's greatest width for its extent: 12 points of a round cloud are so thin about once in 2,000
_NEIGHBOURHOODS = 12, 32, 96  # a strand with more noise looks thin only among more points
_ROUNDING = 1e-10  # of the coordinates' size: a smaller distance is only their error
_AXES = 4  # a k-d tree is slow in more dimensions


def are_lonely(points: Floats) -> np.ndarray:
    """Which points are far from their third neighbour, as against all but the loneliest tenth."""
    from scipy.spatial import KDTree

    if len(points) < _LEAST_CROWD:
        return np.zeros(len(points), bool)
    leading = _on_main_axes(points)
    spacing = KDTree(leading).query(leading, [4])[0][:, 0]
    return spacing > _LONELY * np.quantile(spacing, 0.9)


def missed_strands(points: Floats, weights: Floats, distances: Floats) -> Indices:
    """Of points at these distances from a curve, those that form a thin strand well away from it."""
    from scipy.spatial import KDTree

    usual = np.quantile(distances, 0.5, weights=weights, method="inverted_cdf")
    rounding = _ROUNDING * np.median(np.abs(points).max(axis=1))
    missed = np.flatnonzero(distances > _MISSED * max(usual, rounding))
    sizes = [size for size in _NEIGHBOURHOODS if size <= len(missed)]
    if not sizes:
        return missed[:0]
    leading = _on_main_axes(points[missed])
    neighbours = KDTree(leading).query(leading, sizes[-1])[1]
    in_line = np.zeros(len(missed), bool)
    for size in sizes:
        extent, width = _deviations(leading[neighbours[:, :size]])
        # Strays on both sides of a long curve are thin too, but no farther from it than they are wide.
        in_line |= (width <= _THIN * extent) & (distances[missed] > 3 * width)
    # A stray beside a strand has that strand for neighbours, but is not among theirs.
    nearest = neighbours[:, : sizes[0]]
    is_mutual = (nearest[nearest] == np.arange(len(missed))[:, None, None]).any(axis=2)
    strand = missed[in_line & ((is_mutual & in_line[nearest]).sum(axis=1) > sizes[0] // 3)]
    return strand if len(strand) >= sizes[0] else missed[:0]


def overhang_on_a_line(crowd: Floats, strays: Floats, loss: float) -> float:
    """If the crowd is a straight line, how far the strays that lie on it reach beyond its two ends.

    `loss` is the crowd's mean squared distance to its curve, which a line must nearly match.
    """
    if not len(strays):
        return 0.0
    extent, width = _deviations(crowd[None])
    if width[0] > _THIN * extent[0]:
        return 0.0
    mean = crowd.mean(axis=0)
    centred = crowd - mean
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = centred @ axis
    noise = ((centred - np.outer(along, axis)) ** 2).sum(axis=1).mean()
    rounding = (_ROUNDING * extent[0]) ** 2
    if noise > 2 * loss + rounding:
        return 0.0
    places = (strays - mean) @ axis
    misses = ((strays - mean - np.outer(places, axis)) ** 2).sum(axis=1)
    # Three deviations of a regression's prediction, which grow with the distance.
    on_the_line = places[misses <= 9 * max(noise, rounding) * (1 + places**2 / (along @ along))]
    return float(np.ptp(np.r_[along, on_the_line]) - np.ptp(along))


def _on_main_axes(points: Floats) -> Floats:
    if points.shape[1] <= _AXES:
        return points
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_AXES:]


def _deviations(groups: Floats) -> tuple[Floats, Floats]:
    """Each group of points' standard deviations along its first two principal axes."""
    centred = groups - groups.mean(axis=1, keepdims=True)
    variances = np.linalg.eigvalsh(centred.transpose(0, 2, 1) @ centred / groups.shape[1])
    return np.sqrt(variances[:, -1]), np.sqrt(variances[:, :-1].max(axis=1, initial=0))
