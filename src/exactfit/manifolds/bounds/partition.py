"""A tree of cells, each cut in two across its longest axis. Any partition is valid, so rough cuts serve."""

from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices

_SPLITTING_ROWS = 256  # about so many of a cell's rows choose its cut, so that a large cell costs one pass


class Cell(NamedTuple):
    parent: int  # -1 for the root
    rows: Indices


def tree(points: Floats, least_split: int, run: Run) -> list[Cell]:
    """Cells of at least `least_split` rows are cut, if they can be. Parents come before their children."""
    cells = [Cell(-1, np.arange(len(points)))]
    for number, cell in enumerate(cells):  # the list grows as it is read
        if len(cell.rows) < least_split or run.stopped:
            continue
        above = _cut(points.take(cell.rows, axis=0))
        if _is_proper(above):
            cells += [Cell(number, cell.rows[above]), Cell(number, cell.rows[~above])]
    return cells


def leaves(cells: list[Cell]) -> list[Indices]:
    parents = {cell.parent for cell in cells}
    return [cell.rows for number, cell in enumerate(cells) if number not in parents]


def _cut(points: Floats) -> np.ndarray:
    """Which side each point is on, after a few steps of power iteration and of 2-means on some of them."""
    stride = len(points) // _SPLITTING_ROWS + 1
    some = points[::stride] - points[::stride].mean(axis=0)
    some /= np.abs(some).max() or 1.0
    direction = some[np.einsum("ij,ij->i", some, some).argmax()]
    for _ in range(3):
        direction = (some @ direction) @ some
    heights = points @ direction
    sampled = heights[::stride]
    cut = sampled.mean()
    for _ in range(2):
        if _is_proper(above := sampled > cut):
            cut = (sampled[above].mean() + sampled[~above].mean()) / 2
    return heights > cut


def _is_proper(side: np.ndarray) -> bool:
    return 0 < int(np.count_nonzero(side)) < len(side)
