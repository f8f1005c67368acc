"""Where the k centres may lie at one node of the search over regions, and how to branch from there.

The centres fall into groups. A group is a count of interchangeable centres and a union of closed boxes that holds them
all. Given a group and a box, either one of its centres is in the box or none is; these are the two branches.
"""

from dataclasses import dataclass

import numpy as np

from exactfit._core.types import Floats, Indices

_CANDIDATES = 100  # the most fractional centres, around which cubes are tried
_NEIGHBOURS = 150  # of a candidate, that score its cubes; only the nearest whole share of a centre counts
_RADII = 12  # tried for each cube; the score varies smoothly, so a coarse choice does
LEAST_SHARE = 1e-3  # smoothing gives every centre some share, and one below this is not in use
_NEARLY_ONE = 0.9  # the largest cube tried holds this share of a centre; with all of it, one branch would move nothing


@dataclass(frozen=True)
class Regions:
    counts: Floats  # one a group
    boxes: Floats  # (boxes, 2, r): low and high corners, which may be infinite
    starts: Indices  # group g has boxes[starts[g]:starts[g + 1]]

    @staticmethod
    def of(groups: list[tuple[float, Floats]]) -> "Regions":
        counts, boxes = zip(*groups, strict=True)
        return Regions(np.array(counts, float), np.concatenate(boxes), np.cumsum([0, *map(len, boxes)]))

    @staticmethod
    def anywhere(k: int, r: int) -> "Regions":
        return Regions.of([(k, np.array([[[-np.inf] * r, [np.inf] * r]]))])

    @property
    def unconfined(self) -> bool:
        return bool(np.isinf(self.boxes).all())

    def groups(self) -> list[tuple[float, Floats]]:
        return list(zip(self.counts, np.split(self.boxes, self.starts[1:-1]), strict=True))

    def branches(self, group: int, box: Floats) -> list["Regions"]:
        """Groups keep their numbers. A centre that leaves a larger group for the box forms a new last group."""
        groups = self.groups()
        count, pieces = groups[group]
        before, after = groups[:group], groups[group + 1 :]
        inside, outside = _intersection(pieces, box), _difference(pieces, box)
        with_one = [(1, inside), *after] if count == 1 else [(count - 1, pieces), *after, (1, inside)]
        return [
            Regions.of(before + rest)
            for rest in (with_one, [(count, outside), *after])
            if all(len(boxes) for _, boxes in rest)
        ]


def _intersection(pieces: Floats, box: Floats) -> Floats:
    common = np.stack([np.maximum(pieces[:, 0], box[0]), np.minimum(pieces[:, 1], box[1])], axis=1)
    return common[(common[:, 0] <= common[:, 1]).all(axis=1)]


def _difference(pieces: Floats, box: Floats) -> Floats:
    """Closed boxes that cover whatever of the pieces is outside the box."""
    apart = ((pieces[:, 1] < box[0]) | (pieces[:, 0] > box[1])).any(axis=1)
    parts, rest = [pieces[apart]], pieces[~apart]
    for axis in range(box.shape[1]):
        for side, sticks_out in enumerate([rest[:, 0, axis] < box[0, axis], rest[:, 1, axis] > box[1, axis]]):
            slabs = rest[sticks_out]
            slabs[:, 1 - side, axis] = rest[sticks_out, side, axis] = box[side, axis]
            parts.append(slabs)
    return np.concatenate(parts)


def best_branch(centers: Floats, groups: Indices, shares: Floats, masses: Floats) -> tuple[int, Floats] | None:
    """The group and cube whose two branches would both move this fractional choice of centres the most.

    Moving a share s of a centre of mass m by d costs about s m d^2. One branch moves the cube's share out of it, and
    the other moves in the nearest share that brings it to one.
    """
    used = np.flatnonzero(shares > LEAST_SHARE)
    candidates = used[np.argsort(-(shares * (1 - shares))[used], kind="stable")[:_CANDIDATES]]
    best, branch = 0.0, None
    for group in np.unique(groups[candidates]):
        members, middles = used[groups[used] == group], centers[candidates[groups[candidates] == group]]
        spans = np.zeros((len(middles), len(members)))
        for axis in range(centers.shape[1]):
            np.maximum(spans, np.abs(middles[:, axis, None] - centers[members, axis]), out=spans)
        nearest = members[np.argsort(spans, axis=1, kind="stable")[:, :_NEIGHBOURS]]
        offsets = np.abs(centers[nearest] - middles[:, None])
        distances, amounts = offsets.max(axis=2), shares[nearest]
        stakes = np.diff(np.minimum(amounts.cumsum(axis=1), 1), prepend=0) * masses[nearest]
        reach = np.where(amounts.cumsum(axis=1) - amounts < _NEARLY_ONE, distances, 0).max(axis=1)
        for radii in np.linspace(0, 1, _RADII + 2)[1:-1, None] * reach:
            leaving = (stakes * np.maximum(radii[:, None] - distances, 0) ** 2).sum(axis=1)
            entering = (stakes * (np.maximum(offsets - radii[:, None, None], 0) ** 2).sum(axis=2)).sum(axis=1)
            scores = leaving * entering
            j = scores.argmax()
            if scores[j] > best:
                best, branch = scores[j], (int(group), middles[j] + [[-radii[j]], [radii[j]]])
    return branch
