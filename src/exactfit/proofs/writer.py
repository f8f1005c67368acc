"""Write a proof file. A function gives the arrays for one of the checker's rules, and the bound that they prove."""

import json
import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from .._core.files import replacing
from .._core.stop import StopFlag
from .._core.types import Floats, Indices
from . import _trees, checker
from .checker import Points

_MAX_NODES = 1 << 24
_MAX_TILTS = 1 << 27
_SEPARATION_ROUNDS = 10
_HEADROOM = 1.2  # leaving out points moves the means, so leave out a few more than the present ones ask for
_MAX_COMPRESSED = 1 << 25  # bytes; the checker refuses a large file that unpacks to far more than its size


class Argument(NamedTuple):
    method: str
    arrays: dict[str, Any]
    bound: float  # on the points


class Frame(NamedTuple):
    """How the checker is to turn the rows into points; see `checker.points_of`."""

    merged: Indices
    origin: Floats
    exponent: int
    axes: Floats

    def points(self, X: Floats, weights: Floats) -> Points:
        return checker.points_of(X, weights, *self)

    def ordered(self, order: Indices) -> "Frame":
        """With only these points, in this order."""
        numbers = np.full(self.merged.max() + 2, -1)
        numbers[order] = np.arange(len(order))
        return self._replace(merged=numbers[self.merged])

    def turned(self, axes: Floats) -> "Frame":
        return self._replace(axes=self.axes @ axes if self.axes.size else axes)


class Written(NamedTuple):
    frame: Frame
    points: Points  # in that frame
    argument: Argument


def spectral(points: Points, k: int) -> Argument:
    return Argument("spectral", {}, checker.spectral_bound(points, k))


def boxes(
    points: Points,
    k: int,
    steps: Sequence[int],
    branch_boxes: Sequence[Floats],
    prices: Sequence[Floats],
    thresholds: Sequence[Floats],
    stop: StopFlag,
) -> Argument:
    """`prices` and `thresholds` have one entry for each case."""
    x, r = points.coordinates, points.coordinates.shape[1]
    branch_array = np.reshape(branch_boxes, (-1, 2, r))
    cases = list(checker.cases_of(k, np.array(steps), branch_array))
    roots = [[list(zip(*checker.root_boxes(pieces, x), strict=True)) for _, pieces in groups] for groups in cases]
    forest = _trees.BoxForest(
        x, points.masses, sum(len(group) for case in roots for group in case), min(_MAX_NODES, _MAX_TILTS // r), stop
    )
    bound = math.inf
    for groups, case, row, limits in zip(cases, roots, prices, thresholds, strict=True):
        ceilings = [
            max([limit, *(forest.grow(row, limit, *root) for root in group)])
            for group, limit in zip(case, limits, strict=True)
        ]
        bound = min(bound, checker.price_bound(points.masses, row, [count for count, _ in groups], ceilings))
    order, splits = forest.in_levels()
    return Argument(
        "boxes",
        {
            "steps": steps,
            "boxes": branch_array,
            "prices": prices,
            "splits": splits,
            "thresholds": np.concatenate(thresholds),
            "tilts": forest.tilts[order],
        },
        bound,
    )


def pairs(points: Points, k: int, prices: Floats, threshold: float, stop: StopFlag) -> Argument:
    forest = _trees.PairForest(*checker.pair_terms(points, prices, threshold), points.masses, _MAX_NODES, stop)
    ceiling = (threshold + forest.rise) * (1 + 4 * (len(prices) + 8) * checker.EPS)
    return Argument(
        "pairs",
        {"prices": prices, "threshold": threshold, "splits": forest.in_levels()[1]},
        checker.price_bound(points.masses, prices, [k], [ceiling]),
    )


def semidefinite(points: Points, k: int, blocks: Sequence[Any], dtype: Any) -> Argument:
    """Each block has `rows`, `weights`, `multipliers`, which are stored as `dtype`, `cuts` and `cut_multipliers`."""

    def upper(matrix: Floats) -> Floats:
        both = np.maximum(matrix, 0) + np.maximum(matrix.T, 0)
        np.fill_diagonal(both, both.diagonal() / 2)
        return both[np.triu_indices(len(both))].astype(dtype)

    members = np.concatenate([block.rows for block in blocks])
    arrays = {
        "sizes": np.array([len(block.rows) for block in blocks]),
        "members": members,
        "shares": np.minimum(np.concatenate([block.weights for block in blocks]) / points.masses[members], 1),
        "multipliers": np.concatenate([upper(block.multipliers) for block in blocks]),
        "cut_counts": np.array([len(block.cuts) for block in blocks]),
        "cuts": np.concatenate([block.cuts for block in blocks]).astype(np.intp),
        "strengths": np.maximum(np.concatenate([block.cut_multipliers for block in blocks]), 0, dtype=float),
    }
    exact = arrays | {"multipliers": arrays["multipliers"].astype(float)}
    return Argument("semidefinite", arrays, checker.blocks_bound(points, k, **exact))


def separation(X: Floats, weights: Floats, frame: Frame, k: int, labels: Indices) -> Written | None:
    """Leave out the points that are too near another cluster, until the rest pass. None if that leads nowhere."""
    for _ in range(_SEPARATION_ROUNDS):
        if not np.bincount(labels, minlength=k).all():
            return None
        points = frame.points(X, weights)
        clusters = checker.Separated(points, k, labels)
        level = float(clusters.spreads.sum())
        while level < (needed := 1.001 * clusters.least_level(level)) < math.inf:
            level = 1.01 * needed
        if needed == math.inf:
            return None
        if clusters.have_margins(1.001 * level).all():
            return Written(frame, points, Argument("separation", {"clusters": labels, "level": level}, clusters.bound))
        kept = np.flatnonzero(clusters.have_margins(_HEADROOM * level))
        frame, labels = frame.ordered(kept), labels[kept]
    return None


def line(points: Points, k: int, penalty: float) -> Argument:
    """For sorted points. The bound is tight if k clusters are best when each costs `penalty` more."""
    masses, moments, seconds = checker.line_sums(points)
    potentials = _trees.potentials(points.coordinates[:, 0], masses, moments, seconds, penalty)
    return Argument("line", {"potentials": potentials}, checker.line_bound(points, k, potentials))


def enumeration(points: Points, k: int, tol: float, most: int, stop: StopFlag) -> tuple[Argument, Indices]:
    """Also the best clustering met. Once `most` nodes are used, the earlier points add little to the bound."""
    costs, masses, n = checker.pair_costs(points), points.masses, len(points.masses)
    k, bounds, labels, trees = min(k, n), np.zeros(n + 1), np.zeros(n, np.intp), []

    def cost_with(first: int, label: int) -> float:
        labels[first] = label
        members = np.eye(k)[labels[first:]]
        return float(
            (
                ((costs[first:, first:] @ members) * members).sum(axis=0)
                / np.maximum(2 * masses[first:] @ members, checker.TINY)
            ).sum()
        )

    for first in reversed(range(n)):
        cost = cost_with(first, int(np.argmin([cost_with(first, label) for label in range(k)])))
        tree = _trees.AssignmentTree(costs, masses, bounds, k, first, labels, cost, tol / n, max(most, 0), stop)
        bounds[first], most = tree.bound * checker.enumeration_rounding(points) ** 2, most - tree.size
        trees.append(_levels(tree.in_levels()[1].astype(np.int8)))
    children = [levels[depth] for depth in range(n) for levels in reversed(trees) if depth < len(levels)]
    return Argument("enumeration", {"children": np.concatenate(children)}, float(bounds[0])), labels


def _levels(children: np.ndarray) -> list[np.ndarray]:
    levels, size = [], 1
    while size:
        levels.append(children[:size])
        children, size = children[size:], int(levels[-1].sum(dtype=np.intp))
    return levels


def save(
    path: Path, X: Floats, weights: Floats, k: int, labels: Indices, settings: dict[str, Any], proof: Written | None
) -> None:
    """Equal proofs give equal bytes."""
    texts = {
        "method": proof.argument.method if proof else "none",
        "version": __version__,
        "settings": json.dumps(settings),
        "digest": checker.digest(X, weights),
    }
    arrays = {"format": checker.FORMAT, "shape": X.shape, "k": k, "labels": labels}
    arrays |= {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    arrays |= proof.frame._asdict() | proof.argument.arrays if proof else {}
    narrow = {name: _narrowed(np.asarray(values)) for name, values in arrays.items()}
    room = _MAX_COMPRESSED
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in narrow.items():
            packed = values.nbytes <= room and name not in ("prices", "potentials")
            room -= values.nbytes * packed
            archive.compression = zipfile.ZIP_DEFLATED if packed else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=values.nbytes > 1 << 30) as file:
                np.lib.format.write_array(file, values, (1, 0), allow_pickle=False)


def _narrowed(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "i":
        return values
    return values.astype(np.min_scalar_type(-1 - int(np.abs(values).max(initial=0))))
