"""Independent rows in random order, one from each draw, which are read only when they are needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.types import Floats, Indices
from ._draws import Draws


@dataclass(frozen=True)
class Shuffled:
    table: Any  # dense or CSR, with finite values
    order: Indices
    draws: Draws | None = None  # None if each row stands for itself

    @classmethod
    def of(cls, table: Any, draws: Draws, rng: np.random.Generator) -> "Shuffled":
        return cls(table, draws.pick(rng.permutation(draws.count), rng), draws)

    @classmethod
    def already(cls, rows: Any) -> "Shuffled":
        """For rows that were drawn at random."""
        return cls(rows, np.arange(rows.shape[0]))

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, part: slice | Indices) -> Any:
        """These rows, in float64."""
        return checks.points(self.table[self.order[part]])

    @property
    def unit(self) -> str:
        return "rows" if self.draws is None else self.draws.unit

    def first(self, count: int) -> "Shuffled":
        return replace(self, order=self.order[:count])

    def after(self, count: int) -> "Shuffled":
        return replace(self, order=self.order[count:])

    def members(self, most: int) -> "Members":
        """More rows of the same draws: an equal allowance for each, out of `most` in all, but at least one."""
        if self.draws is None:
            return Members(self, np.ones(len(self), np.intp))
        numbers, counts = self.draws.companions(self.order, max(most // max(len(self), 1), 1))
        return Members(Shuffled(self.table, numbers), counts)

    def mixed(self, most: int, rng: np.random.Generator) -> "Shuffled":
        """The rows of `members`, in random order. They suit a fit, which needs no independence."""
        members = self.members(most).rows
        return self if len(members) == len(self) else Shuffled(self.table, rng.permutation(members.order))

    @cached_property
    def width(self) -> int:
        """The entries stored in one of these rows, on average."""
        if not checks.is_sparse(self.table):
            return self.table.shape[1]
        return max(int(np.diff(self.table.indptr)[self.order].sum()) // max(len(self), 1), 1)


class Members(NamedTuple):
    """Rows that are independent only between draws."""

    rows: Shuffled  # draw after draw
    counts: Indices  # in each draw

    @property
    def weights(self) -> Floats:
        """They give each draw an equal share of 1."""
        return np.repeat(1 / (self.counts * len(self.counts)), self.counts)

    def means(self, values: Floats) -> Floats:
        """From a value for each of the first rows, the mean of each draw that they cover whole."""
        counts = self.counts[np.cumsum(self.counts) <= len(values)]
        owners = np.repeat(np.arange(len(counts)), counts)
        return np.bincount(owners, values[: len(owners)]) / counts
