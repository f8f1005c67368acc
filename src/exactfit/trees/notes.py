"""What a user should know before trusting a tree's branches."""

import numpy as np

from .._core.types import Floats
from ..curves.forks.tree import Tree
from ..kernels.segments import Feet

DOUBTFUL = 0.75  # a branch with less support is named
_OFTEN = 0.3  # the share of the resamples from which their further branches are mentioned
_GAP_WIDTHS = 4.0  # of the noise: a shorter stretch with no rows is bridged by the rows beside it
_GAP_SPACINGS = 15.0  # of its branch's rows: even ones leave so long a stretch once in three million
_NEAR_WIDTHS = 6.0  # of the noise: each end of a cut loop falls short by up to half of this
_ROUNDABOUT = 6.0  # times as far along the tree as straight across

BLURRED = "Some rows lie so far away that rounding may hide the branches of the others: remove them."
CUT_SHORT = "The time or the work ran out before the branches were settled, so some may be missing or spurious."
TOO_FEW = "There are too few distinct rows to tell a branch from noise, so this is a curve. Give leaves to allow more."


def on_support(support: Floats, more: float, leaves: int, dropped: int) -> list[str]:
    notes = []
    doubtful = np.flatnonzero(support < DOUBTFUL).tolist()
    if doubtful and leaves > 2:
        named = f"Branch {doubtful[0]} is" if len(doubtful) == 1 else f"Branches {', '.join(map(str, doubtful))} are"
        notes.append(f"{named} doubtful: see support.")
    if more >= _OFTEN:
        notes.append(f"A branch may be missing: {more:.0%} of the resamples of the rows have more leaves.")
    elif dropped:
        notes.append(f"A doubtful branch was left out: give leaves={leaves + dropped} to see it.")
    return notes


def on_shape(tree: Tree, feet: Feet, width: float) -> list[str]:
    """`feet` are those of a sample, and `width` is the noise's deviation."""
    notes = []
    if _crosses_a_gap(tree, feet, width):
        notes.append("The tree crosses a gap with no rows, so the data may be clusters, which do not fix their order.")
    if _nearly_closes(tree, len(feet.edge), width):
        notes.append(
            "A leaf nearly touches a distant part of the tree, so the data may hold a loop, which a tree cuts."
        )
    return notes


def on_strays(count: int, share: float) -> list[str]:
    """For strays that hold this share of the loss."""
    if share < 0.1:
        return []
    rows = "1 stray row" if count == 1 else f"{count:,} stray rows"
    return [f"The tree ignores {rows}, with {share:.0%} of the loss. Give a length to fit every row."]


def _crosses_a_gap(tree: Tree, feet: Feet, width: float) -> bool:
    position, branch = tree.position(feet.edge, feet.share), tree.branch_of[feet.edge]
    borders = np.concatenate([[0.0], np.bincount(tree.branch_of, tree.lengths).cumsum()])
    for number in range(len(borders) - 1):
        gaps = np.diff(np.sort(np.concatenate([position[branch == number], borders[number : number + 2]])))
        usual = (gaps.sum() - gaps.max()) / max(len(gaps) - 1, 1)
        if gaps.max() > max(_GAP_WIDTHS * width, _GAP_SPACINGS * usual):
            return True
    return False


def _nearly_closes(tree: Tree, rows: int, width: float) -> bool:
    near = _NEAR_WIDTHS * width + _GAP_SPACINGS * tree.length / rows
    for tip in tree.tips.tolist():
        across = np.linalg.norm(tree.vertices - tree.vertices[tip], axis=1)
        if (tree.distances_from(tip)[across < near] > _ROUNDABOUT * near).any():
            return True
    return False
