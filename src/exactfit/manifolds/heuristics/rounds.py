"""Find a good member of a family of manifolds among spheres, tori and their unions.

The search is a heuristic on the training rows' leading principal components. Nothing depends on its being good: the
member that it returns is checked against the family, and then scored on other rows.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from exactfit import _volumes
from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.run import Run
from exactfit._core.span import power_of_two
from exactfit._core.types import Floats, Indices
from exactfit.clustering import solve_kmeans
from exactfit.families import IntrinsicManifolds, Manifolds, smallest_sphere
from exactfit.kernels import nearest_center

from ..shapes.round import Round, RoundLimits, squares
from ..shapes.sphere import Sphere
from ..shapes.tori import FlatTorus, RingTorus
from ..shapes.union import Union, are_apart

_KINDS: tuple[type[Round], ...] = (Sphere, RingTorus, FlatTorus)
_ROWS, _COMPONENTS, _MAX_PARTS = 3000, 96, 64
_TRIAL_ROWS, _TRIAL_STEPS, _STEPS = 400, 6, 80
_ANY_SIZE = 10.0  # without a volume, the logarithm of a side that is as good as any, in the rows' units
_ROUNDS = 2  # of giving each row to its nearest part, and fitting the parts again


def best_round_member(
    X: Any, family: Manifolds | IntrinsicManifolds, enough: float, rng: np.random.Generator, run: Run
) -> Round | Union | None:
    """The best member found, or None if no such shape fits the limits. It stops at a training loss of `enough`."""
    run.hold_blas()
    points, origin, basis, scale, lost = _principal_components(X[:_ROWS], max(_COMPONENTS, 2 * family.dim + 2), rng)
    if family.volume is None:
        log_volume = max(_ANY_SIZE * family.dim, _volumes.log_sphere(family.dim, smallest_sphere(family) / scale))
    else:
        log_volume = math.log(family.volume) - family.dim * math.log(scale)
    limits = RoundLimits(
        family.dim,
        log_volume,
        family.injectivity_radius / math.pi / scale,
        smallest_sphere(family) / scale,
        family.curvature * scale * scale,
        2 * family.reach / scale if isinstance(family, Manifolds) else 0,
    )
    least = min(kind.least_log_volume(limits, points.shape[1]) for kind in _KINDS)
    if least > _volumes.padded(limits.log_volume):
        return None
    most_parts = min(
        _volumes.floor_exp(_volumes.padded(limits.log_volume) - least),
        _MAX_PARTS,
        len(points) // (2 * family.dim + 4) + 1,
    )
    best: Round | Union | None = None
    best_loss = math.inf
    for groupings in (
        [np.zeros(len(points), np.intp)],
        _connected_groups(points, most_parts),
        _clusters(points, most_parts, rng, run),
    ):
        losses: list[float] = []
        for labels in groupings:
            parts, loss = _fit_union(points, labels, limits, least, rng, run)
            losses.append(loss)
            if loss < best_loss * 0.99:
                placed = [part.moved(origin, basis, scale) for part in parts]
                shape = placed[0] if len(placed) == 1 else Union(tuple(placed))
                if shape.belongs_to(family):
                    best, best_loss = shape, loss
            if run.stopped or (best_loss + lost) * scale * scale <= enough:
                return best
            if len(losses) > 2 and min(losses[-2:]) > min(losses[:-2]):
                break
    return best


def _principal_components(X: Any, most: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats, float, float]:
    """Points with X = origin + scale * points @ basis, nearly; and the variance lost, in the points' units."""
    origin, basis = principal_axes(X, np.ones(X.shape[0]), most, rng)
    points = on_axes(X, origin, basis)
    scale = power_of_two(float(np.abs(points).max()))
    points, variance = points / scale, float(nearest_center(X, origin[None], n_jobs=1)[1].mean()) / scale / scale
    return points, origin, basis, scale, max(variance - float(squares(points).mean()), 0.0)


def _clusters(points: Floats, most: int, rng: np.random.Generator, run: Run) -> Iterator[Indices]:
    """k-means labels for a few k, the least first."""
    for k in np.unique(np.geomspace(2, most, min(most - 1, 7)).round().astype(int)).tolist():
        yield solve_kmeans(points, None, k, tol=0.0, prove=False, rng=rng, run=run, effort=0.0).labels


def _connected_groups(points: Floats, most: int) -> Iterator[Indices]:
    """The large components of single linkage, at the counts that last longest. They part nested and linked shapes.

    A label of -1 leaves a row out.
    """
    if most < 2:
        return
    from scipy.cluster.hierarchy import fcluster, linkage

    n = min(len(points), 1500)
    tree = linkage(points[:n], "single")
    found: dict[int, list[Indices]] = {}
    for height in np.linspace(np.median(tree[:, 2]), tree[-1, 2], 40, endpoint=False):
        labels = fcluster(tree, height, "distance")
        large = np.bincount(labels) >= max(4, n // (8 * most))
        if 1 < large.sum() <= most:
            labels = np.where(large, large.cumsum() - 1, -1)[labels]
            found.setdefault(int(large.sum()), []).append(np.append(labels, np.full(len(points) - n, -1)))
    for count in sorted(found, key=lambda count: -len(found[count]))[:3]:
        yield found[count][-1]


def _fit_union(
    points: Floats, labels: Indices, limits: RoundLimits, log_least: float, rng: np.random.Generator, run: Run
) -> tuple[list[Round], float]:
    """Parts that share the volume and keep their distance, and their mean loss."""
    best: tuple[list[Round], float] = ([], math.inf)
    for _ in range(_ROUNDS if labels.any() else 1):
        groups = sorted((points[labels == label] for label in np.unique(labels[labels >= 0])), key=len, reverse=True)
        parts: list[Round] = []
        for part in _share_volume(groups, limits, log_least, rng, run):
            if all(are_apart(part, other, limits.gap) for other in parts):
                parts.append(part)
        distances = np.array([part.squared_distance(points) for part in parts])
        labels, loss = distances.argmin(axis=0), float(distances.min(axis=0).mean())
        best = min(best, (parts, loss), key=lambda fit: fit[1])
    return best


def _share_volume(
    groups: list[Floats], limits: RoundLimits, log_least: float, rng: np.random.Generator, run: Run
) -> list[Round]:
    """Each group gets the least volume, and the rest is divided in proportion to what more each would like."""
    least = math.exp(log_least - limits.log_volume)  # volumes here are shares of the family's
    spare = max(1 - len(groups) * least, 0.0)

    def fit(group: Floats, extra: float) -> Round:
        log_volume = max(limits.log_volume + math.log(max(least + extra, 1e-300)), log_least)
        return _fit_part(group, replace(limits, log_volume=log_volume), rng)

    parts = [fit(group, spare) for i, group in enumerate(groups) if i == 0 or not run.stopped]
    wishes = np.maximum([math.exp(part.log_volume - limits.log_volume) - least for part in parts], 0)
    if wishes.sum() <= spare + 1e-12 or len(parts) == 1:
        return parts
    return [
        fit(group, wish * spare / wishes.sum())
        for i, (group, wish) in enumerate(zip(groups, wishes, strict=False))
        if i == 0 or not run.stopped
    ]


def _fit_part(points: Floats, limits: RoundLimits, rng: np.random.Generator) -> Round:
    """Try every guess for a few steps on a few rows, and finish the best, in the points' own leading directions."""
    mean = points.mean(axis=0)
    centred = points - mean
    basis = np.linalg.eigh(centred.T @ centred)[1].T[::-1][: 2 * limits.dim + 4]
    centred = centred @ basis.T
    trials = [
        guess.refined(centred[:_TRIAL_ROWS], limits, _TRIAL_STEPS)
        for kind in _KINDS
        if kind.least_log_volume(limits, len(basis)) <= _volumes.padded(limits.log_volume)
        for guess in kind.guesses(centred, np.eye(len(basis)), limits, rng)
    ]
    return min(trials, key=lambda trial: trial[1])[0].refined(centred, limits, _STEPS)[0].moved(mean, basis, 1.0)
