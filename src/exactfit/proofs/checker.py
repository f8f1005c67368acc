"""Check a proof that no k centres have a loss below some bound. It needs only NumPy, and runs by itself:

    python checker.py DATA PROOF [WEIGHTS]

DATA is a .npy file, a plain text table, or the .npz file that `exactfit verify --save-data` writes for any other. The
loss is the weighted mean squared distance from a row to its centre. docs/proof-format.md has the format.
If a file states limits on the clusters' sizes, its bound is only for the clusterings that meet them, as its own must.

Nothing in a proof is believed. It holds only free choices, such as prices, multipliers and where to split a box, and
each rule below is true for any of them. So a wrong file can only be refused or give a weak bound.

Arithmetic is IEEE double precision, rounded outwards by margins. A sum of n terms, in any order, is off by less than
n EPS times the sum of their magnitudes, and each margin is a multiple of that. Coordinates are at most 1e6, masses at
most 1 and the file's numbers at most 1e30, so nothing overflows, and TINY covers whatever underflows. Nothing that
LAPACK returns is believed either. This file shares no code with the solver, on purpose.
"""

import csv
import hashlib
import json
import math
import os
import sys
import zipfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

FORMAT = 3  # the latest that this checker reads
LIMITED_FORMAT = 3  # the first with limits on the sizes; a file without any keeps to the one before
OTHER_DATA = 3  # the exit code if the proof was written for other rows or weights

# The margins for rounding rest on these.
EPS = 2.0**-52
TINY = 1e-200  # covers whatever underflows
LARGEST = 1e30  # of the file's numbers
LARGEST_COORDINATE = 1e6  # after centring and scaling, which keeps products of them from overflowing
LEAST_MASS = 1e-100  # a lighter point counts as absent, which can only lower the optimum

# These limit the memory and time that a forged file can ask for.
MAX_ORDER = 4096  # of a square matrix
MAX_DEPTH = 400  # of a tree of boxes
MAX_ENUMERATED = 64  # points
MAX_BOX_ENTRIES = 1 << 26  # over all cases

TILT_UNIT = 1 / 64  # of a box's greatest half width; part of the format
SIZE_SLACK, WHOLE_SLACK = 1e-9, 0.25  # see `allowed_sizes`; part of the format
BATCH = 1 << 16  # numbers that are worked on together: enough to hide NumPy's overhead, and few enough to stay in cache

Array = np.ndarray
Group = tuple[int, Array]  # so many centres lie in the union of these boxes, of shape (boxes, 2, r)
Nodes = dict[str, Array]


class Checked(NamedTuple):
    k: int
    loss: float  # of the file's clustering, rounded up
    lower_bound: float  # on the loss of any k centres, rounded down
    gap: float
    method: str
    same_data: bool  # whether the file says that it was written for these rows and weights; the bound holds regardless
    min_size: float | None = None  # the file's limits on a cluster's sum of weights; the bound is only within them
    max_size: float | None = None


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(f"not a valid proof for this data: {complaint}")


# Reading


class Proof:
    """The arrays of an .npz file. Each one's size is checked before it is read."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def _read(self, name: str, kinds: str, shape: tuple[int | None, ...]) -> Array:
        try:
            entry = self.archive.getinfo(f"{name}.npy")
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("unknown compression")
            with self.archive.open(entry) as file:
                if np.lib.format.read_magic(file) != (1, 0):
                    raise ValueError("not version 1.0 of .npy")
                found, fortran, dtype = np.lib.format.read_array_header_1_0(file)
                if dtype.kind not in kinds or dtype.itemsize > 8:
                    raise ValueError(f"it has the type {dtype}")
                fits = len(found) == len(shape) and all(
                    0 <= size < 1 << 40 and wanted in (None, size) for size, wanted in zip(found, shape, strict=True)
                )
                if not fits:
                    raise ValueError(f"it has the shape {found}, not {shape}".replace("None", "any"))
                size = math.prod(found) * dtype.itemsize
                if size != entry.file_size - file.tell():
                    raise ValueError("its length does not match its shape")
                return np.frombuffer(file.read(size), dtype).reshape(found, order="F" if fortran else "C")
        except Exception as error:  # a damaged archive raises errors of many types
            raise ValueError(f"not a valid proof for this data: cannot read {name!r}: {error}") from None

    def integers(self, name: str, shape: tuple[int | None, ...], low: int, high: int) -> Array:
        """In the file's own type, which may be narrow."""
        values = self._read(name, "iu", shape)
        require(
            not values.size or low <= int(values.min()) <= int(values.max()) <= high,
            f"{name!r} is not within {low} and {high}",
        )
        return values

    def indices(self, name: str, shape: tuple[int | None, ...], low: int, high: int) -> Array:
        return self.integers(name, shape, low, high).astype(np.int64)

    def floats(self, name: str, shape: tuple[int | None, ...], low: float = -LARGEST, high: float = LARGEST) -> Array:
        values = self._read(name, "f", shape).astype(np.float64)
        require(((low <= values) & (values <= high)).all(), f"{name!r} is not within {low:g} and {high:g}")
        return values

    def version(self) -> int:
        return int(self.integers("format", (), 1, 1 << 31))

    def text(self, name: str) -> str:
        return self.integers(name, (None,), 0, 127).astype(np.uint8).tobytes().decode()


# From the rows to points


class Points(NamedTuple):
    """What the rules work on. The rows' optimum is at least unit (sqrt(the points' optimum) - blur)^2."""

    coordinates: Array
    masses: Array
    blur: float
    unit: Fraction
    limits: tuple[float, float] = (0.0, math.inf)  # on each of the k clusters' masses, with room for their rounding

    def bound_on_rows(self, bound: float) -> float:
        require(not math.isnan(bound), "its bound is not a number")
        root = math.sqrt(min(max(bound - TINY, 0.0), LARGEST)) * (1 - 2 * EPS)
        return rounded(max(Fraction(root) - Fraction(self.blur), Fraction(0)) ** 2 * self.unit, -math.inf)


def rounded(value: Fraction, towards: float) -> float:
    if value > sys.float_info.max:
        raise ValueError("the loss is too large for double precision; rescale the data")
    nearest = float(value)
    wrong_side = nearest < value if towards > 0 else nearest > value
    return math.nextafter(nearest, towards) if wrong_side else nearest


def squares(vectors: Array) -> Array:
    return np.einsum("ij,ij->i", vectors, vectors)


def in_parts(values: Array, counts: Array) -> list[Array]:
    return np.split(values, counts.cumsum()[:-1])


def shares_of(weights: Array) -> Array:
    """The weights over their sum, each off by less than (their number + 2) EPS of itself, or by an underflow."""
    scaled = weights / weights.max()
    return scaled / scaled.sum()


def origin_of(X: Array, weights: Array, merged: Array) -> Array:
    """The mean of the rows that are not left out. Running sums have one order, so its bits are the same everywhere."""
    rows = np.flatnonzero((merged >= 0) & (weights > 0))
    require(len(rows), "it leaves out every row")
    shares = weights[rows] / weights[rows].max()
    shares /= shares.cumsum()[-1]
    anchor = X[rows[shares.argmax()]]
    terms = (X[rows] - anchor) * shares[:, None]
    return anchor + terms.cumsum(axis=0, out=terms)[-1]


def scaled_offsets(rows: Array, origin: Array, exponent: int) -> Array:
    with np.errstate(over="ignore"):
        offsets = np.ldexp(rows - origin, -exponent)
    require((np.abs(offsets) <= LARGEST_COORDINATE).all(), "its origin and scale do not suit the rows")
    return offsets


def basis_of(vectors: Array) -> Array:
    """As columns, what Gram-Schmidt makes of these rows: with a positive diagonal, a QR factorisation is unique.

    If each vector is the farthest from the span of the earlier ones, then a column is as uncertain as the data is thin
    in that direction, so the points' coordinates are the same to rounding under any LAPACK.
    """
    basis, triangle = np.linalg.qr(vectors.T)
    return basis * np.where(triangle.diagonal() < 0, -1.0, 1.0)


def derived_points(X: Array, weights: Array, merged: Array, exponent: int, pivots: Array, rotation: Array) -> Points:
    """About the rows' mean, and on the basis that the rows `pivots` give, if any, times `rotation`, if any.

    The origin and the axes are made of rows, so a file that held them would give those rows away.
    """
    origin = origin_of(X, weights, merged)
    axes = np.empty((X.shape[1], 0))
    if len(pivots):
        axes = basis_of(scaled_offsets(X[pivots], origin, exponent))
    if rotation.size:
        axes = axes @ rotation
    return points_of(X, weights, merged, origin, exponent, axes)


def read_points(proof: Proof, X: Array, weights: Array) -> Points:
    n, m = X.shape
    merged = proof.indices("merged", (n,), -1, n - 1)
    exponent = int(proof.integers("exponent", (), -1100, 1100))
    if proof.version() == 1:
        axes = proof.floats("axes", (m, None), -2, 2)
        require(axes.shape[1] <= min(m, MAX_ORDER), "it has too many axes")
        return points_of(X, weights, merged, proof.floats("origin", (m,), -1e300, 1e300), exponent, axes)
    pivots = proof.indices("pivots", (None,), 0, n - 1)
    rotation = proof.floats("rotation", (len(pivots), None), -2, 2)
    require(rotation.shape[1] <= len(pivots) <= min(m, MAX_ORDER), "it has too many axes")
    return derived_points(X, weights, merged, exponent, pivots, rotation)


def points_of(X: Array, weights: Array, merged: Array, origin: Array, exponent: int, axes: Array) -> Points:
    """Merge equal rows and leave out those marked -1; shift them, divide by 2^exponent and multiply by `axes`, if any.

    Leaving out rows never raises the optimum, and a matrix A multiplies it by at most the norm of A'A. The optimum's
    root is a distance from a set, so moving the points by `blur` in root mean square changes it by at most that.
    """
    rows, m = np.flatnonzero(merged >= 0), X.shape[1]
    one_row = np.full(merged.max() + 1, -1)
    one_row[merged[rows]] = rows
    require(len(rows) and one_row.min() >= 0, "the points are not numbered from 0 without gaps")
    distinct = X[one_row]
    require(len(rows) == len(one_row) or (distinct[merged[rows]] == X[rows]).all(), "it merges rows that differ")
    masses = np.bincount(merged[rows], shares_of(weights)[rows])
    masses[masses < LEAST_MASS] = 0
    shifted = scaled_offsets(distinct, origin, exponent)
    spread = math.sqrt(masses @ squares(shifted))
    blur = 2 * EPS * spread
    stretch = 1.0  # at least the norm of A'A
    if axes.size:
        size = float(squares(axes).sum())
        error = 2 * (m + axes.shape[1] + 2) * EPS
        row_sum = float(np.abs(axes.T @ axes).sum(axis=1).max())
        require(row_sum < 2, "its axes are far from orthonormal")
        stretch = max(row_sum * (1 + error) + error * size, 1.0)
        shifted = shifted @ axes
        blur = (m + 4) * EPS * math.sqrt(size) * spread
    unit = Fraction(4) ** exponent / Fraction(stretch) * (1 - (2 * len(X) + 8) * Fraction(EPS))
    return Points(np.ascontiguousarray(shifted), masses, blur + math.sqrt(TINY), unit)


def loss_of(X: Array, weights: Array, labels: Array) -> float:
    """At least the loss of some centres, one for each label. They are the clusters' means, as nearly as can be."""
    counted = weights > 0
    X, labels = X[counted], labels[counted]
    shares = np.maximum(shares_of(weights)[counted], sys.float_info.min)
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    anchors = X[first]  # about one of its rows, a cluster of equal rows costs exactly zero
    within = shares / np.bincount(labels, shares)[labels]
    means = np.stack([np.bincount(labels, within * column) for column in (X - anchors[labels]).T], axis=1)
    residuals = X - (anchors + means)[labels]
    if not residuals.any():
        return 0.0
    exponent = math.frexp(np.abs(residuals).max())[1]
    loss = float(shares @ squares(np.ldexp(residuals, -exponent))) * (1 + (2 * len(X) + X.shape[1] + 16) * EPS)
    return rounded(Fraction(loss + X.size * 1e-320) * Fraction(4) ** exponent, math.inf)


# Limits on sizes. A cluster's size is the sum of its rows' weights. Every rule without limits holds within any.


def allowed_sizes(weights: Array, least: float, most: float) -> tuple[float, float]:
    """A size may pass a limit by a hair, so that ten weights of 0.1 fit in 1. Whole weights never pass it by 1."""
    whole = weights.sum() < 2.0**53 and (weights == np.floor(weights)).all()
    widest = WHOLE_SLACK if whole else math.inf
    return least - min(SIZE_SLACK * least, widest), most + min(SIZE_SLACK * most, widest)


def require_sizes(weights: Array, labels: Array, k: int, least: float, most: float) -> None:
    labels, weights = labels[weights > 0], weights[weights > 0]
    counts = np.unique(labels, return_counts=True)[1]
    sizes = [math.fsum(part) for part in in_parts(weights[np.argsort(labels)], counts)] + [0.0] * (len(counts) < k)
    require(least <= min(sizes) and max(sizes) <= most, "its clustering breaks its limits on the sizes")


def within_limits(points: Points, merged: Array, weights: Array, k: int, least: float, most: float) -> Points:
    """Equal rows may part, and a row that was left out would still take up room. So each row must be its own point.

    A size is a multiple of the weights' greatest common divisor, and has what the other clusters cannot hold.
    """
    counted = weights > 0
    is_whole = ((merged >= 0) == counted).all() and len(points.masses) == counted.sum()
    require(is_whole and points.masses.all(), "within limits, each row that has weight must be a point of its own")
    values, counts = np.unique(weights[counted], return_counts=True)
    exact = [Fraction(value) for value in values.tolist()]
    total = Fraction(sum(value * count for value, count in zip(exact, counts.tolist(), strict=True)))
    step = Fraction(math.gcd(*(each.numerator for each in exact)), max(each.denominator for each in exact))
    # A sum that rounds to a limit passes `require_sizes`, so the limits are first widened by that rounding.
    low = math.ceil(Fraction(math.nextafter(least, 0)) / step) * step if least else Fraction(0)
    high = math.floor(Fraction(math.nextafter(min(most, 2 * float(total)), math.inf)) / step) * step
    low, high = max(low, total - (k - 1) * high, exact[0] if least else low), min(high, total - (k - 1) * low)
    margin = 16 * (len(weights) + 8) * EPS
    return points._replace(limits=(float(low / total) * (1 - margin), float(high / total) * (1 + margin)))


# Trees


def first_children(children: Array, roots: int) -> Array:
    """Where each node's children start. The roots come first, and then everyone's children in turn.

    So no node has two parents and no root has one, and what can be reached from the roots is a forest.
    """
    require(roots + int(children.sum(dtype=np.int64)) == len(children), "a tree has the wrong number of nodes")
    return roots + children.cumsum(dtype=np.int64) - children


def take(nodes: Nodes, which: Any) -> Nodes:
    return {name: values[which] for name, values in nodes.items()}


def walk(nodes: Nodes, lists: Nodes, width: int, visit: Callable[[Nodes, Nodes], tuple[Nodes, Nodes]]) -> None:
    """Visit these nodes and their descendants, in batches. `visit` returns a batch's children.

    Each node has `count` consecutive entries of `lists`, and an entry takes about `width` numbers of work.
    """
    stack = [(nodes, lists)]
    while stack:
        nodes, lists = stack.pop()
        size = len(nodes["count"])
        if size > 1 and (size + nodes["count"].sum()) * width > 4 * BATCH:
            cut = nodes["count"][: size // 2].sum()
            stack.append((take(nodes, slice(size // 2, None)), take(lists, slice(cut, None))))
            stack.append((take(nodes, slice(size // 2)), take(lists, slice(cut))))
        elif size:
            stack.append(visit(nodes, lists))


def joined(first: Nodes, second: Nodes) -> Nodes:
    return {name: np.concatenate([first[name], second[name]]) for name in first}


# Prices. The profit of a cluster S with centre c is the sum over S of w (p - |x - c|^2). A clustering costs sum(w p)
# less its clusters' profits, so ceilings on the profits give a bound.


def price_bound(masses: Array, prices: Array, counts: list[int], ceilings: Any) -> float:
    total, profits = math.fsum(masses * prices), math.fsum(np.multiply(counts, ceilings))
    return total - profits - 4 * EPS * (total + profits)


def branches(groups: list[Group], index: int, box: Array) -> list[list[Group]]:
    """Either one of this group's centres is in the box, or none is. A case with nowhere to put a centre is left out."""
    count, pieces = groups[index]
    before, after = groups[:index], groups[index + 1 :]
    common = np.stack([np.maximum(pieces[:, 0], box[0]), np.minimum(pieces[:, 1], box[1])], axis=1)
    meets = (common[:, 0] <= common[:, 1]).all(axis=1)
    outside, rest = [pieces[~meets]], pieces[meets]
    for axis in range(box.shape[1]):  # cut off the slabs that stick out, until what is left is in the box
        for side, sticks_out in enumerate([rest[:, 0, axis] < box[0, axis], rest[:, 1, axis] > box[1, axis]]):
            slabs = rest[sticks_out]
            slabs[:, 1 - side, axis] = rest[sticks_out, side, axis] = box[side, axis]
            outside.append(slabs)
    one = (1, common[meets])
    with_one = [*before, one, *after] if count == 1 else [*before, (count - 1, pieces), *after, one]
    with_none = [*before, (count, np.concatenate(outside)), *after]
    return [case for case in (with_one, with_none) if all(len(boxes) for _, boxes in case)]


def cases_of(k: int, steps: Array, boxes: Array, most: float = math.inf) -> Iterator[list[Group]]:
    """Cases that together hold every choice of k centres. Depth first, a step branches on a group or, if -1, ends."""
    require((boxes[:, 0] <= boxes[:, 1]).all(), "a box is inside out")
    anywhere = np.full((1, 2, boxes.shape[2]), [[-np.inf], [np.inf]])
    stack, unused = [[(k, anywhere)]], iter(boxes)
    made = 0  # numbers held in boxes, and some for each group's own overhead
    for step in steps:
        require(stack and step < len(stack[-1]), "a branch names no case or no group")
        groups = stack.pop()
        made += sum(8 + pieces.size for _, pieces in groups)
        slabs = groups[step][1].size * 2 * boxes.shape[2] if step >= 0 else 0
        require(made + slabs <= most, "its branches make too many boxes")
        if step < 0:
            yield groups
        else:
            stack += branches(groups, step, next(unused))[::-1]
    require(not stack, "a case is left open")


def root_boxes(pieces: Array, points: Array) -> tuple[Array, Array]:
    """The pieces within the points' range, where the best centres lie; and which faces cut into that range."""
    low, high = points.min(axis=0), points.max(axis=0)
    pieces = pieces[(pieces[:, 0] <= high).all(axis=1) & (pieces[:, 1] >= low).all(axis=1)]
    return pieces.clip(low, high), np.stack([pieces[:, 0] > low, pieces[:, 1] < high], axis=1)


class Boxes(NamedTuple):
    """Ceilings on the profit of a cluster whose centre is in a root box, by splitting that box.

    Take the best such centre c. Its cluster S is the points with |x - c|^2 < p, and c is S's mean moved into the root
    box. A node holds the case that c is in its box, and that S has its inside points and some of its undecided ones.
    Measure x and c from the box's middle, and let h be its half widths. On each axis S's mean is c, so for any tilt t

        profit = sum over S of w (p - |x|^2 + |c|^2) <= sum over S of w (p - |x|^2 + 2 t.x + |h|^2 + 2 |t|.h).

    At a face that cuts into the points' range the mean may lie beyond c, and the same holds if t is at least h towards
    that face. Call a point's term its surplus. The inside points' surpluses and the positive ones of the undecided
    bound the node. A point is decided if its distance from the box settles it, or if to go against the sign of its
    surplus would bring the bound down to the threshold.
    """

    points: Array
    masses: Array
    prices: Array  # one row a case
    thresholds: Array  # one a group
    ceilings: Array  # one a group; they start at the thresholds, and `visit` raises them
    splits: Array  # for each node: none, an axis, or r + a point
    tilts: Array
    first_child: Array

    def visit(self, nodes: Nodes, lists: Nodes) -> tuple[Nodes, Nodes]:
        """The inside points are held as `mass`, `moment` = sum w x and `value` = sum w (p - |x|^2), about `middle`."""
        n, r = self.points.shape
        size, depth = len(nodes["id"]), int(nodes["depth"].max())
        require(depth <= MAX_DEPTH, "a tree of boxes is too deep")
        nodes, half = recentred(nodes)
        mass, threshold = nodes["mass"], self.thresholds[nodes["group"]]

        least = np.where(nodes["cuts"][:, 1], half, -np.inf)
        most = np.where(nodes["cuts"][:, 0], -half, np.inf)
        tilt = self.tilts[nodes["id"]] * (TILT_UNIT * half.max(axis=1))[:, None]
        tilt = np.minimum(np.maximum(tilt, least), most)
        bonus = (half * (half + 2 * np.abs(tilt))).sum(axis=1)

        # From here on, one entry for each undecided point of each node.
        owner, point = np.repeat(np.arange(size), nodes["count"]), lists["point"]
        p = self.prices[nodes["case"][owner], point]
        x = self.points.take(point, axis=0) - nodes["middle"].take(owner, axis=0)
        h = half.take(owner, axis=0)
        near, far = squares(np.maximum(np.abs(x) - h, 0)), squares(np.abs(x) + h)
        outside = near * (1 - (r + 8) * EPS) > p + TINY
        inside = far * (1 + (r + 8) * EPS) + TINY < p
        w = np.where(outside, 0.0, self.masses[point])
        own, magnitude = w * (p - squares(x)), w * (p + far)
        surplus = own + w * (2 * np.einsum("ij,ij->i", x, tilt.take(owner, axis=0)) + bonus[owner])

        def total(terms: Array) -> Array:
            return np.bincount(owner, terms, size)

        def admitting(nodes: Nodes, chosen: Array) -> Nodes:
            at, terms = owner[chosen], {"mass": w, "value": own, "magnitude": magnitude}
            sums = {name: np.bincount(at, terms[name][chosen], size) for name in terms}
            moments = [np.bincount(at, column, size) for column in (w[chosen, None] * x[chosen]).T]
            sums["moment"] = np.stack(moments, axis=1)
            return nodes | {name: nodes[name] + sums[name] for name in sums}

        # `magnitude` was taken when each inside point joined, and bounds all its terms in any smaller box.
        rounding = 16 * EPS * (n + (depth + 1) * (r + 8))
        margin = rounding * (nodes["magnitude"] + total(magnitude) + (mass + total(w)) * squares(tilt)) + TINY
        held = nodes["value"] + 2 * (tilt * nodes["moment"]).sum(axis=1) + mass * bonus
        bound = held + margin + total(np.where(inside, surplus, np.maximum(surplus, 0)))
        bound[(least > most).any(axis=1)] = np.inf  # no tilt suits two opposite faces

        forced = ~(inside | outside) & (np.abs(surplus) >= (bound - threshold)[owner])
        inside |= forced & (surplus > 0)
        undecided = ~(inside | outside | forced)
        nodes = admitting(nodes, inside)

        # With no point undecided, the profit is a quadratic in c.
        center = np.clip(nodes["moment"] / np.maximum(nodes["mass"], TINY)[:, None], -half, half)
        exact = nodes["value"] + (center * (2 * nodes["moment"] - nodes["mass"][:, None] * center)).sum(axis=1)
        exact = exact + rounding * nodes["magnitude"] + TINY
        bound = np.where(total(undecided) == 0, np.minimum(bound, exact), bound)

        split = np.where(bound <= threshold, -1, self.splits[nodes["id"]])
        np.maximum.at(self.ceilings, nodes["group"][split < 0], bound[split < 0])
        chosen = undecided & (point == split[owner] - r)
        kept = undecided & ~chosen & (split >= 0)[owner]
        nodes["count"] = np.bincount(owner[kept], minlength=size)
        nodes["depth"] = nodes["depth"] + 1
        nodes["id"] = self.first_child[nodes["id"]]
        return children_of(nodes, admitting(nodes, chosen), split), {"point": np.tile(point[kept], 2)}


def recentred(nodes: Nodes) -> tuple[Nodes, Array]:
    """The nodes with their sums about their own boxes' middles, and those boxes' half widths, rounded up."""
    low, high = nodes["box"][:, 0], nodes["box"][:, 1]
    middle = 0.5 * (low + high)
    half = np.maximum(high - middle, middle - low) * (1 + 16 * EPS)
    shift = middle - nodes["middle"]
    value = nodes["value"] + 2 * (shift * nodes["moment"]).sum(axis=1) - nodes["mass"] * squares(shift)
    moment = nodes["moment"] - nodes["mass"][:, None] * shift
    return nodes | {"middle": middle, "value": value, "moment": moment}, half


def children_of(lacking: Nodes, having: Nodes, split: Array) -> Nodes:
    """The first child has the lower half or lacks the point. The second has the upper half or has the point."""
    first, second = take(lacking, split >= 0), take(having, split >= 0)
    second["id"] += 1
    split = split[split >= 0]
    halved = np.flatnonzero(split < lacking["middle"].shape[1])
    for child, side in (first, 1), (second, 0):
        child["box"][halved, side, split[halved]] = child["middle"][halved, split[halved]]
        child["cuts"][halved, side, split[halved]] = False
    return joined(first, second)


def by_boxes(proof: Proof, points: Points, k: int) -> float:
    """The least, over cases that hold every choice of centres, of the case's price bound."""
    n, r = points.coordinates.shape
    steps = proof.indices("steps", (None,), -1, k - 1)
    prices = proof.floats("prices", (int((steps < 0).sum()), n), 0)
    thresholds = proof.floats("thresholds", (None,), 0)  # one for each group of each case
    branch_boxes = proof.floats("boxes", (int((steps >= 0).sum()), 2, r))
    cases = list(cases_of(k, steps, branch_boxes, MAX_BOX_ENTRIES))
    case_of = np.repeat(np.arange(len(cases)), [len(groups) for groups in cases])
    require(len(case_of) == len(thresholds), "it needs one threshold for each group")
    roots = [root_boxes(pieces, points.coordinates) for groups in cases for _, pieces in groups]
    boxes, cuts = (np.concatenate(part) for part in zip(*roots, strict=True))
    group_of = np.repeat(np.arange(len(roots)), [len(root[0]) for root in roots])

    splits = proof.indices("splits", (None,), -1, r + n - 1)
    tilts = proof.integers("tilts", (len(splits), r), -(1 << 15), 1 << 15)
    first_child = first_children(2 * (splits >= 0), len(boxes))
    forest = Boxes(points.coordinates, points.masses, prices, thresholds, thresholds.copy(), splits, tilts, first_child)
    together = max(16 * BATCH // (n * r), 1)
    for start in range(0, len(boxes), together):
        ids = np.arange(start, min(start + together, len(boxes)))
        nodes = {
            "id": ids,
            "group": group_of[ids],
            "case": case_of[group_of[ids]],
            "box": boxes[ids],
            "cuts": cuts[ids],
            "count": np.full(len(ids), n),
            "middle": boxes[ids, 0],
            "moment": np.zeros((len(ids), r)),
        }
        nodes |= {name: np.zeros(len(ids)) for name in ("depth", "mass", "value", "magnitude")}
        walk(nodes, {"point": np.tile(np.arange(n), len(ids))}, r + 2, forest.visit)

    ceilings = np.split(forest.ceilings, np.flatnonzero(np.diff(case_of)) + 1)
    counts = [[count for count, _ in groups] for groups in cases]
    return float(np.min([price_bound(points.masses, *case) for case in zip(prices, counts, ceilings, strict=True)]))


def pair_terms(points: Points, prices: Array, threshold: float) -> tuple[Array, Array]:
    """The terms of Q in `by_pairs`, for points and for pairs, each raised by more than any sum of them can lose."""
    x, w = points.coordinates, points.masses
    n, r = x.shape
    require(n <= MAX_ORDER and w.all(), "there are too many points for pairs, or one has no weight")
    rounding = 16 * EPS * (n + r + 8)
    each = (1 + rounding) * prices - (1 - rounding) * squares(x) + LEAST_MASS
    alone = w * ((1 + rounding) * w * prices - (1 - rounding) * threshold + TINY)
    pairs = (each[:, None] + each + 2 * (x @ x.T)) * w * w[:, None]
    return alone, pairs


def by_pairs(proof: Proof, points: Points, k: int) -> float:
    """A ceiling on the profit of any cluster, by branching on its members. For a threshold T, let

        Q(S) = mass(S) (profit(S) - T) = sum of w (w p - T) + sum over pairs of w w' (p + p' - |x - x'|^2).

    If Q is positive for any set then it is for a minimal one, S. Root i holds the sets whose first point is i. If S has
    a node's members M, then Q(S - M) <= 0, so Q(S) is at most Q(M) plus the links of S - M, where a candidate's link is
    the sum of its pair terms with M. Q(M) plus the positive links is the node's excess. A candidate whose link would
    cancel that is dropped. If a leaf has an excess, raising T by excess / mass(M) removes it and undoes nothing.
    """
    n, w = len(points.masses), points.masses
    prices, threshold = proof.floats("prices", (n,), 0), float(proof.floats("threshold", (), 0))
    alone, pairs = pair_terms(points, prices, threshold)
    splits = proof.indices("splits", (None,), -1, n - 1)
    first_child = first_children(2 * (splits >= 0), n)
    rises = [0.0]

    def visit(nodes: Nodes, lists: Nodes) -> tuple[Nodes, Nodes]:
        size, point, link = len(nodes["id"]), lists["point"], lists["link"]
        owner = np.repeat(np.arange(size), nodes["count"])
        excess = nodes["value"] + np.bincount(owner, np.maximum(link, 0), size)
        kept = excess[owner] + np.minimum(link, 0) > 0
        split = splits[nodes["id"]]
        chosen = kept & (point == split[owner])
        parents = np.bincount(owner[chosen], minlength=size) > 0  # a split on no candidate is no split
        rises.append((excess / nodes["mass"])[~parents].max(initial=0.0))
        kept &= parents[owner] & ~chosen
        without = take(nodes | {"count": np.bincount(owner[kept], minlength=size)}, parents)
        without["id"] = first_child[without["id"]]
        new = point[chosen]
        having = without | {
            "id": without["id"] + 1,
            "mass": without["mass"] + w[new],
            "value": without["value"] + alone[new] + link[chosen],
        }
        rest = take(lists, kept)
        linked = rest | {"link": rest["link"] + pairs[split[owner[kept]], rest["point"]]}
        return joined(without, having), joined(rest, linked)

    first, later = np.triu_indices(n, 1)
    roots = {"id": np.arange(n), "count": np.arange(n)[::-1], "mass": w, "value": alone}
    walk(roots, {"point": later, "link": pairs[first, later]}, 4, visit)
    return price_bound(w, prices, [k], [(threshold + np.max(rises)) * (1 + (n + 8) * EPS)])


# Eigenvalues


def greatest_product(matrix: Array, rank: int) -> float:
    """A bound on <M, Z> over symmetric Z with 0 <= Z <= I and trace at most `rank`.

    For any V, R and level >= 0, let E = level I + VV' - RR' - M. Then <M, Z> <= level rank + |V|^2 + |E| sqrt(rank), in
    Frobenius norms. An eigendecomposition only proposes V and R.
    """
    n = len(matrix)
    rank = min(rank, n)
    if rank == 0:
        return 0.0
    values, vectors = np.linalg.eigh(matrix)
    level = max(float(values[-rank]), 0.0)
    scaled = vectors * np.sqrt(np.abs(values - level))
    V, R = np.ascontiguousarray(scaled[:, values > level]), np.ascontiguousarray(scaled[:, values <= level])
    residual = np.linalg.norm(level * np.eye(n) + V @ V.T - R @ R.T - matrix) + 1 / LARGEST**5
    rounding = 2 * (n + 8) * EPS * (level * math.sqrt(n) + squares(scaled).sum() + np.linalg.norm(matrix))
    return float(level * rank + squares(V).sum() + (2 * residual + rounding) * math.sqrt(rank)) * (1 + 4 * n * EPS)


def spectral_bound(points: Points, k: int) -> float:
    """k centres lie in a flat of dimension k - 1, which can take only so much of the scatter matrix's trace."""
    w = points.masses
    n, r = points.coordinates.shape
    require((k == 1 or r <= MAX_ORDER) and w.any(), "there are too many columns, or no weight")
    x = points.coordinates - w @ points.coordinates / w.sum()
    second, moment = float(w @ squares(x)), w @ x
    taken = greatest_product((x.T * w) @ x, k - 1) if k > 1 else 0.0  # this matrix is at least the scatter matrix
    return second - moment @ moment / w.sum() - taken - 16 * (n + r + 8) * EPS * (second + taken)


def block_bound(
    x: Array, w: Array, k: int, upper: Array, cuts: Array, strengths: Array, limits: tuple[float, float] | None = None
) -> float:
    """The semidefinite bound. With e the roots of the weights, a clustering has a matrix Z_ij = e_i e_j z_ij, where
    z_ij is 1 / (their cluster's mass) if i and j are together and otherwise 0. Its cost is tr G - <G, Z>, for G the
    Gram matrix of the points e_i x_i. Z has no negative entry, and it meets each cut (i, j, h):

        z_ij + z_ih <= z_ii + z_jh,    or z_ij <= z_ii if h is -1.

    So the cost is at least tr G - <B, Z>, where B is G, plus any N >= 0, plus the cuts' slacks times any strengths.
    Z is uu' for the unit vector u along e, plus a projection Z' of rank below k with Z'e = 0. And <B, Z'> is not
    changed by adding ey' + ye' to B, for any y.

    If the clusters' masses have `limits` l and u, then 1/u <= z_ii <= 1/l and 0 <= z_ij <= 1/l. So N may have any sign,
    if the least <N, Z> in that box is added. Then Z' has the rank k - 1 exactly: either no cluster may be empty, or
    else one can be split at no cost. So a multiple of I - uu' adds a known amount to <B, Z'>.
    """
    n, r = x.shape
    e = np.sqrt(w) * (1 - 2 * EPS)  # the weights are now e^2 exactly, which is no more than they were
    scaled = (x - w @ x / w.sum()) * e[:, None]
    trace = float(squares(scaled).sum())
    added = np.zeros((n, n))
    added[np.triu_indices(n)] = upper
    magnitude = np.linalg.norm(upper)
    i, j, h = cuts.T
    third = strengths * (h >= 0)
    for a, b, amount in (i, i, strengths), (i, j, -strengths), (i, h, -third), (j, h, third):
        terms = amount / (e[a] * e[b])
        np.add.at(added, (a, b), terms)
        magnitude += np.linalg.norm(np.bincount(a * n + b % n, np.abs(terms))) if len(cuts) else 0.0
    require(magnitude <= LARGEST, "a cut is too strong")
    matrix = scaled @ scaled.T + (added + added.T) / 2
    u = e / math.sqrt(e @ e)
    along = float(u @ matrix @ u)
    y = matrix @ u - along / 2 * u
    matrix = matrix - np.outer(u, y) - np.outer(y, u)
    if limits is None:
        taken = along + greatest_product(matrix, k - 1)
    else:
        shift = float(np.linalg.norm(matrix))
        taken = along + greatest_product(matrix + shift * (np.eye(n) - np.outer(u, u)), k - 1) - shift * (k - 1)
        taken -= least_in_box(upper, e, *limits)
        magnitude += shift * k
    return trace - taken - 32 * (n + r + len(cuts) + 8) * EPS * math.sqrt(min(k, n)) * (trace + magnitude)


def least_in_box(upper: Array, e: Array, least: float, most: float) -> float:
    """The least <N, Z> in `block_bound`, rounded down. A cluster that has a point weighs at least the lightest."""
    i, j = np.triu_indices(len(e))
    least = max(least, float(e.min()) ** 2)
    terms = upper * e[i] * e[j] * np.where(upper < 0, 1 / least, (i == j) / most)
    return float(terms.sum() - (len(terms) + 8) * EPS * np.abs(terms).sum())


def limited_block_bound(points: Points, k: int, multipliers: Array, cuts: Array, strengths: Array) -> float:
    """Parts of the points have no limits of their own, so there is one block."""
    require(k <= len(points.masses) and (cuts[:, :2] >= 0).all(), "there are too few points, or a cut names none")
    return block_bound(points.coordinates, points.masses, k, multipliers, cuts, strengths, points.limits)


def by_limited_block(proof: Proof, points: Points, k: int) -> float:
    n = len(points.masses)
    require(n <= MAX_ORDER, "there are too many points for one block")
    cuts = proof.indices("cuts", (None, 3), -1, n - 1)
    multipliers = proof.floats("multipliers", (n * (n + 1) // 2,))
    return limited_block_bound(points, k, multipliers, cuts, proof.floats("strengths", (len(cuts),), 0))


def blocks_bound(
    points: Points,
    k: int,
    sizes: Array,
    members: Array,
    shares: Array,
    multipliers: Array,
    cut_counts: Array,
    cuts: Array,
    strengths: Array,
) -> float:
    """However each point's mass is shared among blocks, their optima add up to at most the whole's."""
    uses = np.bincount(members)[members]
    masses = points.masses[members] * shares / np.maximum(np.bincount(members, shares), 1)[members]
    masses *= 1 - (uses + 8) * EPS
    require((masses >= LEAST_MASS).all(), "a block has a point of no weight")
    in_block = (cuts < np.repeat(sizes, cut_counts)[:, None]).all() and (cuts[:, :2] >= 0).all()
    require(in_block, "a cut names a point outside its block")
    blocks = zip(
        in_parts(members, sizes),
        in_parts(masses, sizes),
        in_parts(multipliers, sizes * (sizes + 1) // 2),
        in_parts(cuts, cut_counts),
        in_parts(strengths, cut_counts),
        strict=True,
    )
    bounds = [block_bound(points.coordinates[rows], w, k, upper, cuts, m) for rows, w, upper, cuts, m in blocks]
    return math.fsum(np.maximum(bounds, 0)) * (1 - 2 * EPS)


def by_blocks(proof: Proof, points: Points, k: int) -> float:
    sizes = proof.indices("sizes", (None,), 1, MAX_ORDER)
    require(len(sizes), "there is no block")
    size = int(sizes.sum())
    cut_counts = proof.indices("cut_counts", sizes.shape, 0, 1 << 24)
    return blocks_bound(
        points,
        k,
        sizes,
        proof.indices("members", (size,), 0, len(points.masses) - 1),
        proof.floats("shares", (size,), 0, 1),
        proof.floats("multipliers", (int((sizes * (sizes + 1) // 2).sum()),), 0),
        cut_counts,
        proof.indices("cuts", (int(cut_counts.sum()), 3), -1, MAX_ORDER),
        proof.floats("strengths", (int(cut_counts.sum()),), 0),
    )


class Clusters(NamedTuple):
    """k clusters with means c_a and masses m_a, whose scatter matrices have norms of at most s_a. For a level t, write
    h = |c_a - c_b|^2 and z = t (1/m_a + 1/m_b). No clustering costs less than this one if, for all a != b,

        z < h;    g_ib = |x_i - c_b|^2 - |x_i - c_a|^2 >= z for each i in a;    t >= s_a + sum_b s_b (h + z) / (h - z).

    With Z as in `block_bound`, Z0 this clustering's and R the residuals times e, another costs more by the sum over i
    in a and j in b != a of e_i e_j Z_ij (g_ib + g_ja - h) / 2, less <Z, RR'>. The same sum with z for the bracket is
    t <Z, I - Z0>. And (h - z)(g_ib + g_ja - h - z) >= -(g_ib - h)(g_ja - h), which with RR' makes a matrix on the range
    of I - Z0 with blocks R_a (I - 2dd' / (h - z)) R_b', for d = c_a - c_b. By Schur's test its norm is at most t.

    Each cluster is taken as moved, by at most `error`, so that its computed centre is its exact mean.
    """

    members: list[Array]
    masses: Array
    centers: Array
    residuals: Array
    spreads: Array  # s, rounded up
    separations: Array  # h, rounded down
    rounding: float  # relative, of a sum
    error: float
    bound: float  # their cost, rounded down

    def least_margins(self, level: float) -> Array:
        return level * (1 / self.masses + 1 / self.masses[:, None]) * (1 + self.rounding) + TINY

    def least_level(self, level: float) -> float:
        """The right side of the last condition. It is infinite if z is not below 0.9 h."""
        apart = ~np.eye(len(self.masses), dtype=bool)
        z = self.least_margins(level) * apart
        h = np.where(apart, self.separations, 1)
        if not (z < 0.9 * h).all():
            return math.inf
        return float((((h + z) / (h - z)) @ self.spreads).max()) * (1 + 4 * self.rounding)

    def have_margins(self, level: float) -> Array:
        """For each point, whether g >= z against every other cluster."""
        passes = np.zeros(len(self.residuals), bool)
        needed = self.least_margins(level)
        for a, rows in enumerate(self.members):
            others = np.arange(len(needed)) != a
            steps = (self.centers - self.centers[a])[others]
            room = self.separations[a, others] - needed[a, others] - 8 * self.error * np.sqrt(squares(steps) + TINY)
            passes[rows] = (2 * self.residuals[rows] @ steps.T <= room).all(axis=1)
        return passes


def clusters_of(points: Points, k: int, labels: Array) -> Clusters:
    x, w = points.coordinates, points.masses
    n, r = x.shape
    require(k <= min(n, MAX_ORDER) and np.bincount(labels, w, k).all(), "a cluster is empty")
    members = in_parts(np.argsort(labels, kind="stable"), np.bincount(labels))
    masses = np.bincount(labels, w)
    centers = np.array([w[rows] @ x[rows] for rows in members]) / masses[:, None]
    residuals = x - centers[labels]
    rounding = 4 * (n + r + 8) * EPS
    error = rounding * (math.sqrt(squares(x).max()) + math.sqrt(squares(residuals).max())) + LEAST_MASS
    spreads = np.zeros(k)
    for a, rows in enumerate(members):
        require(min(len(rows), r) <= MAX_ORDER, "a cluster is too large")
        scaled = residuals[rows] * np.sqrt(w[rows])[:, None]
        scatter = scaled.T @ scaled if len(rows) > r else scaled @ scaled.T
        spreads[a] = greatest_product(scatter, 1) + rounding * np.trace(scatter)
    separations = np.array([squares(centers - center) for center in centers]) * (1 - rounding) - TINY
    bound = max(math.sqrt(w @ squares(residuals)) * (1 - rounding) - 4 * error, 0.0) ** 2
    return Clusters(members, masses, centers, residuals, spreads, separations, rounding, error, bound)


def by_separation(proof: Proof, points: Points, k: int) -> float:
    clusters = clusters_of(points, k, proof.indices("clusters", points.masses.shape, 0, k - 1))
    level = float(proof.floats("level", (), 0))
    require(clusters.least_level(level) <= level and clusters.have_margins(level).all(), "its clusters are not apart")
    return clusters.bound


# One column


def running_sums(terms: Array) -> Array:
    """From zero on. The terms' parts on a coarse grid add up exactly, and the rest is too small to lose much."""
    grid = 2.0 ** (math.frexp(float(np.abs(terms).sum()) + TINY)[1] - 51)
    coarse = np.round(terms / grid) * grid
    return np.append(0.0, coarse.cumsum() + (terms - coarse).cumsum())


class Line(NamedTuple):
    """Values in ascending order, and the running sums of w, w x and w x^2."""

    x: Array
    masses: Array
    moments: Array
    seconds: Array

    def cost(self, i: Array, j: Array) -> Array:
        """Of each interval [i, j) as one cluster."""
        mass = np.maximum(self.masses[j] - self.masses[i], TINY)
        moment = self.moments[j] - self.moments[i]
        center = np.clip(moment / mass, self.x[i], self.x[j - 1])
        return self.seconds[j] - self.seconds[i] - center * (2 * moment - center * mass)


def line_of(points: Points) -> Line:
    require(points.coordinates.shape[1] == 1, "the points are not one column")
    order = np.argsort(points.coordinates[:, 0], kind="stable")
    x, w = points.coordinates[order, 0], points.masses[order]
    return Line(x, running_sums(w), running_sums(w * x), running_sums(w * x * x))


def potentials_of(line: Line, starts: Array, penalty: float) -> Array:
    """f_0 = 0, and f_j = f_i + cost(i, j) + penalty for j's start i. A file that held f would give the values away."""
    ends = np.arange(1, len(starts) + 1)
    require((starts < ends).all(), "an interval ends before it starts")
    potentials = np.append(0.0, line.cost(starts, ends) + penalty)
    reached = np.append(0, starts)
    while reached.any():  # each round doubles the number of intervals that a potential has added up
        potentials = potentials + potentials[reached]
        reached = reached[reached]
    return potentials


def line_bound(line: Line, k: int, potentials: Array) -> float:
    """The best clusters of sorted values are intervals [i, j). If f_j - f_i - cost(i, j) is never above a ceiling, the
    loss is at least f_n - f_0 - k ceiling, for any potentials f.

    Costs of intervals obey the quadrangle inequality. So if i is the best start for the end j, to within some error,
    then earlier ends need no later start and later ends no earlier one, to within the same error. Each round settles
    the middle end of every range, and the errors add up over the rounds.
    """
    x, n = line.x, len(line.x)
    first_end, last_end, first_start, last_start = (np.array([value]) for value in (1, n, 0, n - 1))
    ceiling = 0.0
    while len(first_end):
        end = (first_end + last_end) // 2
        counts = np.minimum(last_start, end - 1) - first_start + 1
        offsets = counts.cumsum() - counts
        i = np.arange(counts.sum()) + np.repeat(first_start - offsets, counts)
        j = np.repeat(end, counts)
        profits = potentials[j] - potentials[i] - line.cost(i, j)
        best = np.maximum.reduceat(profits, offsets)
        start = np.minimum.reduceat(np.where(profits == np.repeat(best, counts), i, n), offsets)
        ceiling = max(ceiling, float(best.max()))
        halves = np.concatenate([[first_end, end - 1, first_start, start], [end + 1, last_end, start, last_start]], 1)
        first_end, last_end, first_start, last_start = halves[:, halves[0] <= halves[1]]
    error = (16 + 16 * n * n * EPS) * EPS * (max(-x[0], x[-1]) ** 2 + np.abs(potentials).max()) + TINY
    return potentials[-1] - potentials[0] - min(k, n) * (ceiling + (2 * n.bit_length() + 2) * error)


def by_line(proof: Proof, points: Points, k: int) -> float:
    line, n = line_of(points), len(points.masses)
    if proof.version() == 1:
        return line_bound(line, k, proof.floats("potentials", (n + 1,)))
    starts = proof.indices("starts", (n,), 0, n - 1)
    return line_bound(line, k, potentials_of(line, starts, float(proof.floats("penalty", (), 0))))


# Small samples


def pair_costs(points: Points) -> Array:
    """A cluster costs the sum of these over its pairs, divided by its mass."""
    x, w = points.coordinates, points.masses
    require(len(w) <= MAX_ENUMERATED, "there are too many points to enumerate")
    costs = np.array([squares(x - row) for row in x]) * w * w[:, None]
    return np.where(costs < LEAST_MASS**3, 0.0, costs)


def enumeration_rounding(points: Points) -> float:
    """The factor that each tree's bound is lowered by. Its sums have no negative term."""
    return 1 - 4 * (sum(points.coordinates.shape) + 8) * EPS


def supplies(points: Points, s: int) -> Array:
    """For each t, the mass of the points before s and from t on, rounded up."""
    w = points.masses
    return (w[:s].sum() + np.append(w[::-1].cumsum()[::-1], 0)) / enumeration_rounding(points)


def can_meet(limits: tuple[float, float], masses: Array, supply: float) -> Array:
    """For each row of k clusters' masses, whether so much more mass could bring them within the limits."""
    return (masses <= limits[1]).all(axis=-1) & (np.maximum(limits[0] - masses, 0).sum(axis=-1) <= supply)


def by_enumeration(proof: Proof, points: Points, k: int) -> float:
    """Bound the optimum of the points from s on, for s = n - 1 down to 0, each by a tree of assignments.

    A node has assigned the points s to t - 1, and its children put point t in each cluster in use, or in a new one. Any
    completion costs at least the assigned points' cost plus the optimum of the points from t on.

    Within limits, each optimum is over the clusterings that the points before s could still make meet them. That allows
    more as s grows, so the same holds. A node that has no such completion does not count.
    """
    costs, w, n = pair_costs(points), points.masses, len(points.masses)
    k = min(k, n)
    bounds = np.zeros(n + 1)
    children = proof.integers("children", (None,), 0, k).astype(np.int8)
    first_child = first_children(children, n)

    def visit(nodes: Nodes, lists: Nodes) -> tuple[Nodes, Nodes]:
        labels, counts = nodes["labels"], children[nodes["id"]].astype(np.int64)
        t = s + labels.shape[1]
        needed = np.minimum(labels.max(axis=1) + 2, k) if t < n else 0
        require(((counts == 0) | (counts == needed)).all(), "a node lacks some of its children")
        cost = (nodes["sums"] / np.maximum(nodes["masses"], LEAST_MASS)).sum(axis=1)
        is_leaf = (counts == 0) & can_meet(points.limits, nodes["masses"], supply[t])
        bounds[s] = min(bounds[s], (cost[is_leaf] + bounds[t]).min(initial=np.inf))
        nodes = take(nodes, np.repeat(np.arange(len(counts)), counts))
        each = np.arange(counts.sum())
        if len(each):
            label = each - np.repeat(counts.cumsum() - counts, counts)
            nodes["sums"][each, label] += (nodes["labels"] == label[:, None]) @ costs[t, s:t]
            nodes["masses"][each, label] += w[t]
            nodes["id"] = first_child[nodes["id"]] + label
            nodes["labels"] = np.column_stack([nodes["labels"], label.astype(np.int8)])
        return nodes, lists

    for s in reversed(range(n)):
        bounds[s], supply = np.inf, supplies(points, s)
        root = {
            "id": np.array([s]),
            "count": np.zeros(1, int),
            "labels": np.zeros((1, 1), np.int8),
            "sums": np.zeros((1, k)),
            "masses": w[s] * np.eye(1, k),
        }
        walk(root, {}, n, visit)
        bounds[s] *= enumeration_rounding(points)
    return float(bounds[0])


# The whole check

RULES: dict[str, Callable[[Proof, Points, int], float]] = {
    "boxes": by_boxes,
    "pairs": by_pairs,
    "semidefinite": by_blocks,
    "line": by_line,
    "enumeration": by_enumeration,
    "separation": by_separation,
    "spectral": lambda proof, points, k: spectral_bound(points, k),
}
LIMITED_RULES: dict[str, Callable[[Proof, Points, int], float]] = {
    "semidefinite within limits": by_limited_block,
    "enumeration within limits": by_enumeration,
}


def digest(X: Array, weights: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(X + 0.0, "<f8").tobytes() + weights.astype("<f8").tobytes()).hexdigest()


def as_floats(values: Any, name: str) -> Array:
    if np.ma.is_masked(values) or np.iscomplexobj(values):
        raise ValueError(f"{name} must be real, with no masked entries")
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has NaN or infinite entries")
    return array


def check(X: Any, path: Any, weights: Any = None) -> Checked:
    """The loss and the bound that the file at `path` proves for the rows of X, taken in double precision."""
    X = as_floats(X, "X")
    if X.ndim != 2 or not X.size or np.abs(X).max() > 1e300:
        raise ValueError(f"X must have one point a row, and no entry above 1e300; its shape is {X.shape}")
    weights = np.ones(len(X)) if weights is None else as_floats(weights, "the weights")
    if weights.shape != (len(X),) or weights.min() < 0 or not weights.any():
        raise ValueError(f"there must be {len(X)} weights, none negative and not all zero")
    with open(os.fspath(path), "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except Exception as error:
            raise ValueError(f"{path} is not a proof file, or is damaged: {error}") from None
        unpacked = sum(entry.file_size for entry in archive.infolist())
        require(unpacked <= (1 << 26) + 100 * os.fstat(file.fileno()).st_size, f"it would unpack to {unpacked:,} bytes")
        return check_proof(X, weights, Proof(archive))


def check_proof(X: Array, weights: Array, proof: Proof) -> Checked:
    if (version := proof.version()) > FORMAT:
        raise ValueError(f"the proof has format {version}, and this checker knows up to {FORMAT}; use a later one")
    n, m = X.shape
    rows, columns = proof.indices("shape", (2,), 1, 1 << 62)
    require((rows, columns) == (n, m), f"it is for {rows} rows and {columns} columns, not {n} and {m}")
    k = int(proof.integers("k", (), 1, 1 << 31))
    method = proof.text("method")
    require(method == "none" or method in RULES | LIMITED_RULES, f"the method {method[:40]!r} is unknown")
    labels = proof.indices("labels", (n,), 0, k - 1)
    least, most = 0.0, math.inf
    if version >= LIMITED_FORMAT:
        least, most = float(proof.floats("min_size", (), 0, 1e300)), float(proof.floats("max_size", (), 0, math.inf))
        require(weights.max() <= 1e280, "the weights are too large to add up")
        require_sizes(weights, labels, k, *allowed_sizes(weights, least, most))
    else:
        require(method not in LIMITED_RULES, "its method needs limits on the sizes, and it states none")
    loss = loss_of(X, weights, labels)
    bound = 0.0
    if method != "none":
        points = read_points(proof, X, weights)
        if method in LIMITED_RULES:
            merged = proof.indices("merged", (n,), -1, n - 1)
            points = within_limits(points, merged, weights, k, *allowed_sizes(weights, least, most))
        bound = points.bound_on_rows((RULES | LIMITED_RULES)[method](proof, points, k))
    gap = 1 - bound / loss if loss else 0.0
    same_data = proof.text("digest") == digest(X, weights)
    return Checked(k, loss, bound, gap, method, same_data, least or None, most if most < math.inf else None)


# Running alone

ADVICE = (
    "`exactfit verify FILE PROOF --save-data data.npz` writes the rows and weights that the command reads, as DATA."
)


def read_text_table(name: str) -> Array:
    """The columns that end in a number, except row names, from the first line on which they all hold one."""
    with open(name, encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip(" \n") for line in file if line.strip()] or [""]
    delimiter = next((mark for mark in "\t;,|" if mark in lines[-1]), " ")
    table = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))

    def value(cell: str) -> float:
        try:
            return float(cell.replace(",", ".") if delimiter == ";" else cell)
        except ValueError:
            return math.nan

    columns = [j for j, cell in enumerate(table[-1]) if not math.isnan(value(cell))]
    width = len(table[-1])
    values = np.array([[value(cells[j]) if len(cells) == width else math.nan for j in columns] for cells in table])
    first = int(np.isfinite(values).all(axis=1).argmax())
    header = table[first - 1] if first else None
    has_row_names = header and 0 in columns and (len(header) == width - 1 or header[0] in ("", "rownames"))
    return values[first:, 1:] if has_row_names else values[first:]


def read_data(name: str) -> tuple[Array, Array | None]:
    """The rows, and their weights if the file has any."""
    if name.lower().endswith(".npz"):
        with np.load(name) as arrays:
            return arrays["X"], arrays.get("weights")
    X = np.load(name) if name.lower().endswith(".npy") else read_text_table(name)
    return X[:, None] if X.ndim == 1 else X, None


def main(arguments: list[str]) -> None:
    if len(arguments) not in (2, 3):
        sys.exit("usage: python checker.py DATA PROOF [WEIGHTS]")
    try:
        X, weights = read_data(arguments[0])
        if len(arguments) == 3:
            weights = read_data(arguments[2])[0].ravel()
        checked = check(X, arguments[1], weights)
    except (ValueError, OSError, KeyError, EOFError, csv.Error, zipfile.BadZipFile) as error:
        sys.exit(f"{error}\n{ADVICE}")
    print(json.dumps(checked._asdict(), indent=1))
    if not checked.same_data:
        print(f"The proof was written for other rows or weights.\n{ADVICE}", file=sys.stderr)
        sys.exit(OTHER_DATA)


if __name__ == "__main__":
    main(sys.argv[1:])
