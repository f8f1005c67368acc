"""Rows in random order, which are read only when they are needed."""

from dataclasses import dataclass
from typing import Any

from .._core import checks
from .._core.types import Indices


@dataclass(frozen=True)
class Shuffled:
    table: Any  # dense or CSR, with finite values
    order: Indices

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, part: slice | Indices) -> Any:
        """These rows, in float64."""
        return checks.points(self.table[self.order[part]])

    @property
    def width(self) -> int:
        """The entries stored in a row, on average."""
        return max(self.table.size // self.table.shape[0], 1)
