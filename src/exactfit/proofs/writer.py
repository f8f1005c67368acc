"""Write a proof file. A function gives the arrays for one of the checker's rules, and the bound that they prove."""

import json
import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from .._core.files import check_writable, replacing
from .._core.stop import StopFlag
from .._core.types import Floats, Indices
from . import _trees, checker
from .checker import Points

_MAX_NODES = 1 << 24  # of a file's trees, which trades the bound against the checker's time and memory
_MAX_TILTS = 1 << 27  # two bytes each
_SEPARATION_ROUNDS = 10  # of leaving out points; each costs an eigendecomposition for every cluster
_SLACK = 1.001  # on the level, so that the conditions still hold under another machine's rounding
_HEADROOM = 1.2  # leaving out points moves the means, so leave out a few more than the present ones ask for
_MAX_COMPRESSED = 1 << 25  # bytes; the checker refuses a large file that unpacks to far more than its size


class Argument(NamedTuple):
    method: str
    arrays: dict[str, Any]
    bound: float  # on the points


class Frame(NamedTuple):
    """How the checker is to turn the rows into points; see `checker.derived_points`."""

    merged: Indices
    exponent: int
    pivots: Indices = np.empty(0, np.intp)
    rotation: Floats = np.empty((0, 0))

    def points(self, X: Floats, weights: Floats) -> Points:
        return checker.derived_points(X, weights, *self)

    def ordered(self, order: Indices) -> "Frame":
        """With only these points, in this order."""
        numbers = np.full(self.merged.max() + 2, -1)  # the last is for the rows that are left out already
        numbers[order] = np.arange(len(order))
        return self._replace(merged=numbers[self.merged])

    def offsets(self, X: Floats, weights: Floats, rows: Indices) -> Floats:
        return checker.scaled_offsets(X[rows], checker.origin_of(X, weights, self.merged), self.exponent)

    def spanned(self, X: Floats, weights: Floats) -> "Frame":
        """On a basis of the points' span. Each pivot is the row that is farthest from the span of the earlier ones."""
        from scipy.linalg import qr

        points, rows = np.unique(self.merged, return_index=True)
        rows = rows[points >= 0]
        columns = self.offsets(X, weights, rows).T
        if len(columns) > len(rows):  # pivoting is slow, and this square matrix has the same distances
            columns = np.asarray(np.linalg.qr(columns, mode="r"))
        pivots = rows[qr(columns, mode="r", pivoting=True)[1][: len(columns)]]
        return self._replace(pivots=pivots, rotation=np.empty((len(pivots), 0)))

    def turned(self, X: Floats, weights: Floats, axes: Floats) -> "Frame":
        """On these axes, which are given as columns in the present coordinates."""
        if len(self.pivots):
            return self._replace(rotation=axes)
        frame = self.spanned(X, weights)
        basis = checker.basis_of(frame.offsets(X, weights, frame.pivots))
        return frame._replace(rotation=basis.T @ axes)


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
    x = points.coordinates
    r = x.shape[1]
    branch_array = np.reshape(branch_boxes, (-1, 2, r))
    cases = list(checker.cases_of(k, np.array(steps), branch_array))
    roots = [[list(zip(*checker.root_boxes(pieces, x), strict=True)) for _, pieces in groups] for groups in cases]
    root_count = sum(len(group) for case in roots for group in case)
    forest = _trees.BoxForest(x, points.masses, root_count, min(_MAX_NODES, _MAX_TILTS // r), stop)
    bound = math.inf
    for groups, case_roots, case_prices, case_thresholds in zip(cases, roots, prices, thresholds, strict=True):
        ceilings = [
            max((forest.grow(case_prices, threshold, *root) for root in group), default=threshold)
            for group, threshold in zip(case_roots, case_thresholds, strict=True)
        ]
        counts = [count for count, _ in groups]
        bound = min(bound, checker.price_bound(points.masses, case_prices, counts, ceilings))
    order, splits = forest.in_levels()
    arrays = {
        "steps": steps,
        "boxes": branch_array,
        "prices": prices,
        "splits": splits,
        "thresholds": np.concatenate(thresholds),
        "tilts": forest.tilts[order],
    }
    return Argument("boxes", arrays, bound)


def pairs(points: Points, k: int, prices: Floats, threshold: float, stop: StopFlag) -> Argument:
    forest = _trees.PairForest(*checker.pair_terms(points, prices, threshold), points.masses, _MAX_NODES, stop)
    ceiling = (threshold + forest.grow()) * (1 + 4 * (len(prices) + 8) * checker.EPS)
    arrays = {"prices": prices, "threshold": threshold, "splits": forest.in_levels()[1]}
    return Argument("pairs", arrays, checker.price_bound(points.masses, prices, [k], [ceiling]))


def semidefinite(points: Points, k: int, blocks: Sequence[Any], dtype: Any) -> Argument:
    """Each block has `rows`, `weights`, `multipliers`, which are stored as `dtype`, `cuts` and `cut_multipliers`."""

    members = np.concatenate([block.rows for block in blocks])
    arrays = {
        "sizes": np.array([len(block.rows) for block in blocks]),
        "members": members,
        "shares": np.minimum(np.concatenate([block.weights for block in blocks]) / points.masses[members], 1),
        "multipliers": np.concatenate([_upper(np.maximum(block.multipliers, 0), dtype) for block in blocks]),
        "cut_counts": np.array([len(block.cuts) for block in blocks]),
        "cuts": np.concatenate([block.cuts for block in blocks]).astype(np.intp),
        "strengths": np.maximum(np.concatenate([block.cut_multipliers for block in blocks]), 0, dtype=float),
    }
    exact = arrays | {"multipliers": arrays["multipliers"].astype(float)}
    return Argument("semidefinite", arrays, checker.blocks_bound(points, k, **exact))


def limited_semidefinite(points: Points, k: int, block: Any, dtype: Any) -> Argument:
    """For one block of all the points, in their order. Its multipliers may have any sign."""
    upper, cuts = _upper(block.multipliers, dtype), block.cuts.astype(np.intp).reshape(-1, 3)
    strengths = np.maximum(block.cut_multipliers, 0, dtype=float)
    bound = checker.limited_block_bound(points, k, upper.astype(float), cuts, strengths)
    return Argument("semidefinite within limits", {"multipliers": upper, "cuts": cuts, "strengths": strengths}, bound)


def _upper(matrix: Floats, dtype: Any) -> np.ndarray:
    both = matrix + matrix.T
    np.fill_diagonal(both, both.diagonal() / 2)
    return both[np.triu_indices(len(both))].astype(dtype)


def separation(X: Floats, weights: Floats, frame: Frame, k: int, labels: Indices) -> Written | None:
    """Leave out the points that are too near another cluster, until the rest pass. None if that leads nowhere."""
    for _ in range(_SEPARATION_ROUNDS):
        if not np.bincount(labels, minlength=k).all():
            return None
        points = frame.points(X, weights)
        clusters = checker.clusters_of(points, k, labels)
        level = float(clusters.spreads.sum())
        while level < (needed := _SLACK * clusters.least_level(level)) < math.inf:
            level = 1.01 * needed  # past the fixed point, which plain iteration would only approach
        if needed == math.inf:
            return None
        if clusters.have_margins(_SLACK * level).all():
            return Written(frame, points, Argument("separation", {"clusters": labels, "level": level}, clusters.bound))
        kept = np.flatnonzero(clusters.have_margins(_HEADROOM * level))
        frame, labels = frame.ordered(kept), labels[kept]
    return None


def line(points: Points, k: int, penalty: float) -> Argument:
    """The bound is tight if k clusters are best when each costs `penalty` more."""
    values = checker.line_of(points)
    starts = _trees.best_starts(*values, penalty)
    bound = checker.line_bound(values, k, checker.potentials_of(values, starts, penalty))
    return Argument("line", {"starts": starts, "penalty": penalty}, bound)


def farthest_first(coordinates: Floats) -> Indices:
    """The order for enumeration: the points that are farthest apart go first, where they prune the most."""
    order = [int(checker.squares(coordinates).argmax())]
    distances = np.full(len(coordinates), np.inf)
    while len(order) < len(distances):
        distances = np.minimum(distances, checker.squares(coordinates - coordinates[order[-1]]))
        distances[order] = -1
        order.append(int(distances.argmax()))
    return np.array(order)


class Enumerated(NamedTuple):
    bound: float  # infinite if nothing meets the limits
    labels: Indices | None  # the best clustering met
    nodes: int
    trees: list[Any]  # from the last point's to the first's


def enumerated(points: Points, k: int, tol: float, most: int, stop: StopFlag, known: float = math.inf) -> Enumerated:
    """Once `most` nodes are used, the earlier points add little to the bound. `known` is some clustering's cost."""
    costs, masses = checker.pair_costs(points), points.masses
    n = len(masses)
    k = min(k, n)
    bounds = np.zeros(n + 1)
    labels = np.zeros(n, np.intp)
    trees = []
    nodes = 0

    def costs_with(first: int, supply: float) -> Floats:
        """Of the points from `first` on, for each label of that one."""
        members = np.tile(np.eye(k)[labels[first:]], (k, 1, 1))
        members[:, 0] = np.eye(k)
        loads = masses[first:] @ members
        pair_sums = ((costs[first:, first:] @ members) * members).sum(axis=1)
        totals = (pair_sums / np.maximum(2 * loads, checker.TINY)).sum(axis=1)
        return np.where(checker.can_meet(points.limits, loads, supply), totals, np.inf)

    for first in reversed(range(n)):
        supply = checker.supplies(points, first)
        extended = costs_with(first, supply[n])
        labels[first] = extended.argmin()
        cost, room = min(extended.min(), known), max(most - nodes, 0)
        tree = _trees.AssignmentTree(
            costs, masses, bounds, k, first, labels, cost, tol / n, room, stop, *points.limits, supply
        )
        bounds[first] = tree.grow() * checker.enumeration_rounding(points) ** 2
        nodes += tree.size
        trees.append(tree)
    return Enumerated(float(bounds[0]), labels if tree.best < known else None, nodes, trees)


def enumeration(found: Enumerated, method: str) -> Argument:
    trees = [_levels(tree.in_levels()[1].astype(np.int8)) for tree in reversed(found.trees)]
    children = [levels[depth] for depth in range(len(trees)) for levels in trees if depth < len(levels)]
    return Argument(method, {"children": np.concatenate(children)}, found.bound)


def _levels(children: np.ndarray) -> list[np.ndarray]:
    levels, size = [], 1
    while size:
        levels.append(children[:size])
        children = children[size:]
        size = int(levels[-1].sum(dtype=np.intp))
    return levels


def check_destination(path: Path) -> None:
    """Only a proof is replaced by a proof. Any other file could be the data, which may be mapped from it."""
    check_writable(path)
    if not path.exists() or not path.stat().st_size:
        return
    try:
        with zipfile.ZipFile(path) as archive:
            is_proof = {"format.npy", "method.npy", "digest.npy"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        is_proof = False
    if not is_proof:
        raise ValueError(f"{path} exists and is not a proof, so it will not be replaced; choose another name")


def save(
    path: Path,
    X: Floats,
    weights: Floats,
    k: int,
    labels: Indices,
    settings: dict[str, Any],
    proof: Written | None,
    limits: tuple[float, float] | None = None,
) -> None:
    """Equal proofs give equal bytes. Only a file with `limits` on the sizes needs a checker that knows of them."""
    texts = {
        "method": proof.argument.method if proof else "none",
        "version": __version__,
        "settings": json.dumps(settings),
        "digest": checker.digest(X, weights),
    }
    arrays: dict[str, Any] = {"format": checker.LIMITED_FORMAT - 1, "shape": X.shape, "k": k, "labels": labels}
    if limits is not None:
        arrays |= {"format": checker.LIMITED_FORMAT, "min_size": limits[0], "max_size": limits[1]}
    arrays |= {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    if proof:
        arrays |= proof.frame._asdict() | proof.argument.arrays
    narrow = {name: _narrowed(np.asarray(values)) for name, values in arrays.items()}
    room = _MAX_COMPRESSED
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, values in narrow.items():
            packed = values.nbytes <= room and name != "prices"  # which have no pattern to compress
            room -= values.nbytes * packed
            archive.compression = zipfile.ZIP_DEFLATED if packed else zipfile.ZIP_STORED
            with archive.open(f"{name}.npy", "w", force_zip64=values.nbytes > 1 << 30) as file:
                np.lib.format.write_array(file, values, (1, 0), allow_pickle=False)


def _narrowed(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "i":
        return values
    return values.astype(np.min_scalar_type(-1 - int(np.abs(values).max(initial=0))))
