"""Rows in random order, which are read only when they are needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks
from .._core.types import Indices


@dataclass(frozen=True)
class Shuffled:
    table: Any  # dense or CSR, with finite values
    order: Indices

    @classmethod
    def already(cls, rows: Any) -> "Shuffled":
        """For rows that were drawn at random."""
        return cls(rows, np.arange(rows.shape[0]))

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, part: slice | Indices) -> Any:
        """These rows, in float64."""
        return checks.points(self.table[self.order[part]])

    def first(self, count: int) -> "Shuffled":
        return Shuffled(self.table, self.order[:count])

    def after(self, count: int) -> "Shuffled":
        return Shuffled(self.table, self.order[count:])

    @cached_property
    def width(self) -> int:
        """The entries stored in one of these rows, on average."""
        if not checks.is_sparse(self.table):
            return self.table.shape[1]
        return max(int(np.diff(self.table.indptr)[self.order].sum()) // max(len(self), 1), 1)
