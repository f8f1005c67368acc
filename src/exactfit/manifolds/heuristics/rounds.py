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
from exactfit._core import checks
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.clustering.heuristics.local import LocalSearch
from exactfit.families import IntrinsicManifolds, Manifolds, smallest_sphere

from .. import _rates
from ..shapes.round import Round, RoundLimits
from ..shapes.sphere import Sphere
from ..shapes.tori import FlatTorus, RingTorus
from ..shapes.union import Union, are_apart
from .sample import Table, sample_of

_KINDS: tuple[type[Round], ...] = (Sphere, RingTorus, FlatTorus)
_ROWS, _AXES = 3000, 96  # a round shape has few parameters, but each part of a union may need axes of its own
_MAX_PARTS = 64  # every two must be proven apart
_TRIAL_ROWS, _TRIAL_STEPS = 400, 6  # rank the guesses
_STEPS = 80
_LINKED_ROWS = 1500  # single linkage takes the square of these
_ANY_SIZE = 10.0  # without a volume, the logarithm of a side that is as good as any, in the rows' units
_ROUNDS = 2  # of giving each row to its nearest part, and fitting the parts again
_GAIN = 0.01  # more parts must lower the loss by this share


def best_round_member(
    X: Any,
    family: Manifolds | IntrinsicManifolds,
    enough: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
    *,
    most_parts: int = _MAX_PARTS,
) -> Round | Union | None:
    """The best member found, or None if no such shape fits the limits. It stops at a training loss of `enough`."""
    rows = checks.points(X[:_ROWS])
    table = Table(rows, np.ones(rows.shape[0]))
    sample = sample_of(table, 2 * family.dim + 4, budget.part(0.4), rng, run, wanted_axes=_AXES)
    points, (origin, axes, scale) = sample.points, sample.frame
    limits = _limits_of(family, scale)
    least = min(kind.least_log_volume(limits, points.shape[1]) for kind in _KINDS)
    if least > _volumes.padded(limits.log_volume):
        return None
    by_volume = _volumes.floor_exp(_volumes.padded(limits.log_volume) - least)
    most_parts = min(by_volume, most_parts, _MAX_PARTS, len(points) // (2 * family.dim + 4) + 1)

    best: Round | Union | None = None
    best_loss = math.inf
    one_group = [np.zeros(len(points), np.intp)]
    for groupings in (
        one_group,
        _connected_groups(points, most_parts, budget),
        _clusters(points, most_parts, budget, rng, run),
    ):
        losses: list[float] = []
        for labels in groupings:
            parts, loss = _fit_union(points, labels, limits, least, budget, rng, run)
            losses.append(loss)
            if loss < (1 - _GAIN) * best_loss:
                placed = [part.moved(origin, axes, scale) for part in parts]
                shape = placed[0] if len(placed) == 1 else Union(tuple(placed))
                if shape.belongs_to(family):
                    best, best_loss = shape, loss
            if (best_loss + sample.lost.mean()) * scale * scale <= enough or run.stopped or budget.exhausted():
                return best
            if len(losses) > 2 and min(losses[-2:]) > min(losses[:-2]):  # twice in a row, more parts did not help
                break
    return best


def _limits_of(family: Manifolds | IntrinsicManifolds, scale: float) -> RoundLimits:
    least_sphere = smallest_sphere(family) / scale
    if family.volume is None:
        log_volume = max(_ANY_SIZE * family.dim, _volumes.log_sphere(family.dim, least_sphere))
    else:
        log_volume = math.log(family.volume) - family.dim * math.log(scale)
    return RoundLimits(
        dim=family.dim,
        log_volume=log_volume,
        least_loop=family.injectivity_radius / math.pi / scale,
        least_sphere=least_sphere,
        curvature=family.curvature * scale * scale,
        gap=2 * family.reach / scale if isinstance(family, Manifolds) else 0,
    )


def _clusters(points: Floats, most: int, budget: Budget, rng: np.random.Generator, run: Run) -> Iterator[Indices]:
    """k-means labels for a few k, the least first."""
    for k in np.unique(np.geomspace(2, most, min(most - 1, 7)).round().astype(int)).tolist():
        search = LocalSearch(points, np.full(len(points), 1 / len(points)), k, rng, run, 1e-4)
        labels = search.seed().labels
        budget.spend(search.work)
        yield labels


def _connected_groups(points: Floats, most: int, budget: Budget) -> Iterator[Indices]:
    """The large components of single linkage, at the counts that last longest. They part nested and linked shapes.

    A label of -1 leaves a row out.
    """
    n = min(len(points), _LINKED_ROWS)
    work = _rates.LINKAGE(n * n, n * n * points.shape[1])
    if most < 2 or budget.exhausted(work):
        return
    from scipy.cluster.hierarchy import fcluster, linkage

    budget.spend(work)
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
    points: Floats,
    labels: Indices,
    limits: RoundLimits,
    log_least: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> tuple[list[Round], float]:
    """Parts that share the volume and keep their distance, and their mean loss."""
    best: tuple[list[Round], float] = ([], math.inf)
    for _ in range(_ROUNDS if labels.any() else 1):
        groups = sorted((points[labels == label] for label in np.unique(labels[labels >= 0])), key=len, reverse=True)
        parts: list[Round] = []
        for part in _share_volume(groups, limits, log_least, budget, rng, run):
            if all(are_apart(part, other, limits.gap) for other in parts):
                parts.append(part)
        distances = np.array([part.squared_distance(points) for part in parts])
        budget.spend(len(parts) * _rates.ROUND_STEP(points.size) + _rates.SEPARATION(len(parts) ** 2))
        labels, loss = distances.argmin(axis=0), float(distances.min(axis=0).mean())
        best = min(best, (parts, loss), key=lambda fit: fit[1])
    return best


def _share_volume(
    groups: list[Floats], limits: RoundLimits, log_least: float, budget: Budget, rng: np.random.Generator, run: Run
) -> list[Round]:
    """Each group gets the least volume, and the rest is divided in proportion to what more each would like."""
    least = math.exp(log_least - limits.log_volume)  # volumes here are shares of the family's
    spare = max(1 - len(groups) * least, 0.0)

    def fit(group: Floats, extra: float) -> Round:
        log_volume = max(limits.log_volume + math.log(max(least + extra, 1e-300)), log_least)
        return _fit_part(group, replace(limits, log_volume=log_volume), budget, rng)

    parts = [fit(group, spare) for i, group in enumerate(groups) if i == 0 or not (run.stopped or budget.exhausted())]
    wishes = np.maximum([math.exp(part.log_volume - limits.log_volume) - least for part in parts], 0)
    if wishes.sum() <= spare + 1e-12 or len(parts) == 1:
        return parts
    return [
        fit(group, wish * spare / wishes.sum())
        for i, (group, wish) in enumerate(zip(groups, wishes, strict=False))
        if i == 0 or not (run.stopped or budget.exhausted())
    ]


def _fit_part(points: Floats, limits: RoundLimits, budget: Budget, rng: np.random.Generator) -> Round:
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
    budget.spend(len(trials) * _TRIAL_STEPS * _rates.ROUND_STEP(centred[:_TRIAL_ROWS].size))
    budget.spend(
        _TRIAL_STEPS * _rates.ROUND_STEP(centred.size)
        + _rates.AXES(points.size, points.size * len(mean), len(mean) ** 3)
    )
    return min(trials, key=lambda trial: trial[1])[0].refined(centred, limits, _STEPS)[0].moved(mean, basis, 1.0)
