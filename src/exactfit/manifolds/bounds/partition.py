"""A tree of cells, each cut in two across its longest axis. Any partition is valid, so rough cuts serve."""

from typing import NamedTuple

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices

from ._cuts import halves


class Cell(NamedTuple):
    parent: int  # -1 for the root
    rows: Indices


def tree(points: Floats, least_split: int, run: Run) -> list[Cell]:
    """Cells of at least `least_split` rows are cut, if they can be. Parents come before their children."""
    points = np.ascontiguousarray(points)
    cells = [Cell(-1, np.arange(len(points)))]
    for number, cell in enumerate(cells):  # the list grows as it is read
        if len(cell.rows) < least_split or run.stopped:
            continue
        above, below = halves(points, cell.rows)
        if len(above) and len(below):
            cells += [Cell(number, above), Cell(number, below)]
    return cells


def leaves(cells: list[Cell]) -> list[Indices]:
    parents = {cell.parent for cell in cells}
    return [cell.rows for number, cell in enumerate(cells) if number not in parents]
