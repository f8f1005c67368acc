"""Prove the reach and the volume of a curve or surface, over the whole of it.

A closed set has reach t exactly when any two points less than 2t apart are joined within it by a path no longer than
the arc of radius t on their chord (Boissonnat, Lieutier and Wintraecken). That follows from two conditions.

1. Shortest paths have curvature at most 1 / t. They bend as the second fundamental form does or, along the boundary, as
   that does. Then by Schur's comparison a path of length up to pi t is no longer than its chord's arc.
2. No pair more than pi t apart along the manifold is less than 2t apart in space. By the first condition the
   closest such pair would be a local minimum of the distance, so that its chord is normal at both ends. A pair of cells
   is cleared if it is far apart, or close along the manifold, or if moving within one cell is sure to shorten the
   chord.

The second also shows that the map is one to one. Both are checked on cells that are split until the bounds are tight.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget

from .. import _rates
from ._series import curvatures
from .cells import Atlas, Cells, Jets

_ACCURACY = 0.05  # halving it would take up to four times the cells
_MARGIN = 1e-6  # covers rounding in a frame whose metric has a condition number of up to 1e8
_MOST_LEVELS, _MOST_CELLS, _MOST_PAIRS = 14, 60_000, 1_500_000  # keep memory to some hundred megabytes
_CHUNK_CELLS, _CHUNK_PAIRS = 2048, 1 << 13


def proven_reach(atlas: Atlas, budget: Budget, run: Run, least: float = 0.0) -> float:
    """A lower bound on the reach. It gives up, with zero, once the reach is seen to be below `least`.

    A budget or a time limit that ends first leaves a lower bound, which may be zero.
    """
    run.hold_blas()
    curvature = _greatest_curvature(atlas, budget.part(0.6), run.part(0.6), 1 / least if least else math.inf)
    if curvature == math.inf:
        return 0.0
    radius = 1 / max(curvature, 1e-150)
    return min(radius, _narrowest_chord(atlas, radius, budget, run, 2 * least) / 2) * (1 - _MARGIN)


def log_volume(atlas: Atlas, *, quick: bool = False) -> float:
    """The logarithm of an upper bound or, if `quick`, of an estimate.

    With A the exterior product of the tangents and L its linear change, |A + L| <= |A| + A . L / |A| + |L|^2 / 2|A|,
    and the middle term has a mean of zero on the cell.
    """

    def of_cells(cells: Cells, jets: Jets) -> Floats:
        element = np.sqrt(np.maximum(np.linalg.det(jets.tangents @ jets.tangents.mT), 0))
        speeds, drift, rest = jets.speeds, jets.tangent_drift, jets.tangent_rest
        others = speeds[:, ::-1] if speeds.shape[1] == 2 else 1.0
        linear, both = (drift * others).sum(axis=1), drift.prod(axis=1) * (speeds.shape[1] == 2)
        curved = np.minimum(linear, linear**2 / np.maximum(2 * element, 1e-300) + (rest * others).sum(axis=1))
        return (2 * cells.halves).prod(axis=1) * (
            element if quick else element + curved + both + 1e-7 * speeds.prod(axis=1)
        )

    cells = atlas.cells(disjoint=True)
    while not quick and len(cells.charts) < 3000:
        cells = cells.split()
    volume = float(_over(atlas, cells, of_cells, Run(n_jobs=1)).sum())
    return math.log(max(volume, 1e-300)) + _MARGIN


def _jets_work(atlas: Atlas, cells: int) -> float:
    return _rates.JETS(cells, cells * atlas.width * atlas.terms)


def _over(atlas: Atlas, cells: Cells, measure: Callable[[Cells, Jets], Floats], run: Run) -> Floats:
    def of_part(part: slice) -> Floats:
        return measure(cells.take(part), atlas.jets(cells.take(part)))

    return np.concatenate(run.map(of_part, chunks(len(cells.charts), _CHUNK_CELLS)))


def _greatest_curvature(atlas: Atlas, budget: Budget, run: Run, hopeless: float) -> float:
    def of_cells(cells: Cells, jets: Jets) -> Floats:
        found = curvatures(jets.tangents, jets.seconds, jets.tangent_drift, jets.second_drift)
        on_edge = np.asarray(atlas.edges(cells).any(axis=1))
        for axis in range(2) if cells.halves.shape[1] == 2 else ():
            edge, along = on_edge[:, 1 - axis], slice(axis, axis + 1)
            found[edge] = np.maximum(
                found[edge],
                curvatures(
                    jets.tangents[edge, along],
                    jets.seconds[edge, along, along],
                    jets.tangent_drift[edge, along],
                    jets.second_drift[edge, along, along],
                ),
            )
        return found

    cells, seen, bound = atlas.cells(), 0.0, 0.0
    for level in range(_MOST_LEVELS + 1):
        values, bounds = _over(atlas, cells, of_cells, run).T
        budget.spend(_jets_work(atlas, len(bounds)))
        if (seen := max(seen, values.max())) > hopeless:
            return math.inf
        loose = bounds > max((1 + _ACCURACY) * seen, bound)
        loose[np.argsort(-bounds)[_MOST_CELLS >> cells.halves.shape[1] :]] = False
        if level == _MOST_LEVELS or not loose.any() or run.stopped:
            break
        if budget.exhausted(_jets_work(atlas, int(loose.sum()) << cells.halves.shape[1])):
            break
        bound, cells = max(bound, bounds[~loose].max(initial=0.0)), cells.take(loose).split()
        if bound == math.inf:
            break
    return max(bound, float(bounds.max()))


class _Level(NamedTuple):
    cells: Cells
    jets: Jets
    radii: Floats  # no point of a cell is farther from its middle, along the manifold
    edges: np.ndarray

    @classmethod
    def of(cls, atlas: Atlas, cells: Cells, run: Run) -> "_Level":
        parts = run.map(
            lambda part: atlas.jets(cells.take(part))._replace(seconds=cells.halves[part]),
            chunks(len(cells.charts), _CHUNK_CELLS),
        )  # the second derivatives would only take room
        jets = Jets(*map(np.concatenate, zip(*parts, strict=True)))
        return cls(
            cells, jets, ((jets.speeds + jets.tangent_drift) * cells.halves).sum(axis=1) + jets.rest, atlas.edges(cells)
        )


def _narrowest_chord(atlas: Atlas, radius: float, budget: Budget, run: Run, hopeless: float) -> float:
    """A lower bound on the chords that are normal at both ends, up to twice the least `radius` of curvature."""
    from scipy.spatial.distance import cdist

    level = _Level.of(atlas, atlas.cells(), run)
    finer = _Level.of(atlas, level.cells.split(), run).jets
    speeds, children = (finer.speeds + finer.tangent_drift).max(axis=0), 1 << level.cells.halves.shape[1]
    near = cdist(level.jets.points, level.jets.points) - level.radii - level.radii[:, None] < 2 * radius
    pairs, bound = np.argwhere(np.triu(near)), 2 * radius

    def of_pairs(part: slice) -> Any:
        return _chords(atlas, level, pairs[part, 0], pairs[part, 1], speeds, math.pi * radius)

    for depth in range(_MOST_LEVELS + 1):
        lengths, gaps = np.concatenate(run.map(of_pairs, chunks(len(pairs), _CHUNK_PAIRS)), axis=1)
        budget.spend(_jets_work(atlas, len(level.radii)) + _rates.CHORDS(len(pairs), len(pairs) * atlas.width))
        bound = min(bound, gaps[gaps >= (1 - _ACCURACY) * lengths].min(initial=math.inf))
        pairs, gaps = pairs[gaps < bound], gaps[gaps < bound]
        if not len(pairs) or bound < hopeless:
            return bound if bound >= hopeless else 0.0
        used, places = np.unique(pairs, return_inverse=True)
        count = len(pairs) * children**2
        if (
            depth == _MOST_LEVELS
            or count > _MOST_PAIRS
            or len(used) * children > _MOST_CELLS
            or run.stopped
            or budget.exhausted(_jets_work(atlas, len(used) * children) + _rates.CHORDS(count, count * atlas.width))
        ):
            break
        level, places = _Level.of(atlas, level.cells.take(used).split(), run), places.reshape(-1, 2)
        pairs = (children * places[:, None] + np.argwhere(np.ones((children, children)))).reshape(-1, 2)
        pairs = pairs[pairs[:, 0] <= pairs[:, 1]]
    return max(float(gaps.min()), 0.0)


def _chords(atlas: Atlas, level: _Level, first: Indices, second: Indices, speeds: Floats, near: float) -> Floats:
    """The distance between two cells' middles, and a lower bound on their normal chords: infinite if there is none."""
    cells, jets, result = level.cells, level.jets, np.full((2, len(first)), math.inf)
    radii = level.radii[first] + level.radii[second]
    apart = np.flatnonzero(atlas.path_lengths(cells.take(first), cells.take(second), speeds) + radii >= near)
    first, second, radii = first[apart], second[apart], radii[apart, None]
    chords = jets.points[second] - jets.points[first]
    lengths = np.sqrt(np.einsum("ij,ij->i", chords, chords))
    gaps, slanted = lengths.copy(), np.zeros(len(lengths), bool)
    for end, sign in (first, 1), (second, -1):
        tangents = jets.tangents[end]
        slopes = sign * np.einsum("ijk,ik->ij", tangents, chords)  # positive where moving up an axis shortens the chord
        doubt = np.sqrt(np.einsum("ijk,ijk->ij", tangents, tangents)) * radii + jets.tangent_drift[end] * (
            lengths[:, None] + radii
        )
        slanted |= ((slopes > doubt) & ~level.edges[end, 1] | (slopes < -doubt) & ~level.edges[end, 0]).any(axis=1)
        gaps -= (np.abs(slopes) * cells.halves[end]).sum(axis=1) / np.maximum(lengths, 1e-300) + jets.rest[end]
    result[:, apart] = lengths, np.where(slanted, math.inf, gaps)
    return result
