"""First centres for rows of high dimension: about sqrt(k) coarse groups, and then fine clusters within each.

There a row is a worse centre than the mean of many, so centres that start on rows stay with one row each while a few
others take the rest. Clusters here start as sectors about a group's centre, which are of like size. Hartigan's method
then improves them, since it discounts a row's pull on its own centre, which holds Lloyd's algorithm still.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exactfit._core import moments
from exactfit._core.narrow import widened
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates
from exactfit.kernels import nearest_center, nearest_centers

from ._hartigan import Descent

_LEAST_CENTERS = 64  # with fewer, passes over all of them are cheap enough
_PROBES = 128  # rows, which give a median to about a tenth of the spread
_RIVALS, _NO_NEARER = 8, 0.75  # the first squared distance is this share of the eighth in about 16 dimensions
_STARVED, _FEW_COLUMNS = 1.0, 8  # under one pass, seeding sees too few rows to do better, unless they are so narrow
_COARSE_ROWS, _COARSE_PASSES = 64, 2  # rows for each group; the groups need only be rough
_ROWS = 16, 48, 150  # for each centre: the least, as many as are worth more than a pass, and the most
_MOST_PASSES = 12  # later ones gain less than a step with all the centres
_WITH_MOVES = 1.5  # the first passes move many rows, which adds this much to a visit
_FAR = 4  # times the median; a squared distance beyond that earns its group no more centres


class Plan(NamedTuple):
    rows: int
    passes: int
    work: float


def suits(points: Any, weights: Floats, k: int, passes: float, rng: np.random.Generator) -> bool:
    """Whether to start so, with work for so many passes. Rows are good centres in few dimensions, or among clumps.

    In both cases a row's nearest centre is far nearer than the next few.
    """
    if k < _LEAST_CENTERS or np.count_nonzero(weights) < 4 * k:
        return False
    if passes < _STARVED and points.shape[1] > _FEW_COLUMNS:
        return True
    drawn = points[rng.choice(len(points), k + _PROBES, replace=False)]
    squares = nearest_centers(drawn[:_PROBES], drawn[_PROBES:], _RIVALS, n_jobs=1)[1]
    return bool(np.mean(squares[:, 0] > _NO_NEARER * squares[:, -1]) > 0.5)


def planned(n: int, m: int, k: int, work: float) -> Plan:
    """What this work buys from n rows, or the least that gives usable centres."""
    fan = math.sqrt(k)
    start = 2 * (rates.ASSIGN(1, m, m * fan) - rates.ASSIGN(0, 0, 0)) + rates.GROUP_ROW(m)
    visit = _WITH_MOVES * rates.VISIT(1, fan, fan * m)
    coarse = _COARSE_ROWS * fan * (start / 2 + _COARSE_PASSES * visit)
    least, enough, most = (min(each * k, n) for each in _ROWS)
    left = work - coarse
    passes = int(min(max((left / enough - start) / visit, 0), _MOST_PASSES))
    rows = int(min(max(left / (start + passes * visit), least), most))
    return Plan(rows, passes, coarse + rows * (start + passes * visit))


def first_centers(points: Any, weights: Floats, k: int, passes: int, rng: np.random.Generator, run: Run) -> Floats:
    groups = round(math.sqrt(k))
    rows = rng.choice(len(points), min(_COARSE_ROWS * groups, len(points)), replace=False)
    sample = widened(points[rows])
    middle = np.median(sample[:_PROBES], axis=0)
    coarse = _sector_centers(sample, weights[rows], middle, groups, _COARSE_PASSES, rng, run)
    labels, squares = nearest_center(points, coarse, n_jobs=run.threads)
    sizes = np.bincount(labels, minlength=len(coarse))
    members = np.split(labels.argsort(kind="stable"), sizes.cumsum()[:-1])
    losses = np.bincount(labels, weights * np.minimum(squares, _FAR * np.median(squares)), len(coarse))
    counts = np.minimum(_apportioned(losses, k), sizes)
    streams = rng.spawn(len(coarse))

    def of_group(group: int) -> Floats:
        own = members[group]
        return _sector_centers(
            widened(points[own]), weights[own], coarse[group], counts[group], passes, streams[group], run
        )

    found = run.map(of_group, np.flatnonzero(counts).tolist())
    if lacking := k - sum(map(len, found)):
        found.append(widened(points[np.argpartition(weights * squares, -lacking)[-lacking:]]))
    return np.vstack(found, dtype=np.float64)


def _apportioned(shares: np.ndarray, total: int) -> Indices:
    running = shares.cumsum()
    return np.diff(np.rint(running / (running[-1] or 1) * total), prepend=0).astype(np.intp)


def _sector_centers(
    points: Any, weights: Floats, middle: Floats, k: int, passes: int, rng: np.random.Generator, run: Run
) -> Floats:
    """At most k centres. Each row starts with the one of k random rows whose direction is nearest to its own."""
    spokes = points[rng.choice(len(points), k, replace=False)] - middle.astype(np.float64)
    lengths = np.linalg.norm(spokes, axis=1, keepdims=True)
    spokes *= np.divide(np.median(lengths), lengths, out=np.zeros_like(lengths), where=lengths > 0)
    labels = nearest_center(points, (middle + spokes).astype(points.dtype), n_jobs=1)[0]
    mass, centers = moments.means(points, weights, labels, k)
    if passes and k > 1:
        descent = Descent(points.astype(np.float64, copy=False), weights, labels, centers, mass, run.stop)
        descent.run(0.0, passes, math.inf)
        mass, centers = moments.means(points, weights, labels, k)
    return centers[mass > 0]
