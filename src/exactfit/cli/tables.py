"""A file's named columns, and the choice among them. No row is ever dropped or guessed at."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from .._core.types import Floats

_MOST_NAMES = 24  # in a message


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(printable, names[:_MOST_NAMES])) + more


@dataclass(frozen=True)
class Selection:
    X: np.ndarray
    names: list[str]
    notes: list[str]  # everything in the file that is not in X
    weights: Floats | None
    labels: np.ndarray | None


class Table(ABC):
    """Columns without names are named by their numbers, from 1."""

    def __init__(self, path: Path, names: list[str], notes: list[str] | None = None) -> None:
        self.path, self.names, self.notes = path, names, notes or []

    @abstractmethod
    def is_coordinate(self, column: int) -> bool:
        """Whether the column is used by default."""

    @abstractmethod
    def numbers(self, column: int) -> np.ndarray: ...

    def labels(self, column: int) -> np.ndarray:
        return self.numbers(column)

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    def matrix(self, columns: list[int]) -> np.ndarray:
        return np.column_stack([self.numbers(column) for column in columns])

    def refuse(self, row: int, column: int, cause: str) -> NoReturn:
        raise ValueError(f"{self.path}, {self.place(row)}, column {printable(self.names[column])}: {cause}")

    def select(self, columns: str | None, weights: str | None, labels: str | None) -> Selection:
        weight, label = (None if name is None else self._find(name) for name in (weights, labels))
        others = [j for j in range(len(self.names)) if j not in (weight, label)]
        used = [j for j in others if self.is_coordinate(j)] if columns is None else self._parse(columns)
        if not used:
            raise ValueError(f"{self.path} has no numeric column to use; its columns are {listed(self.names)}")
        unused = [self.names[j] for j in sorted(set(others) - set(used))]
        X = self._finite(self.matrix(used), used)
        notes = [*self.notes, f"Columns not used: {listed(unused)}."] if unused else self.notes
        return Selection(X, [self.names[j] for j in used], notes, None if weight is None else self._weights(weight),
                         None if label is None else self.labels(label))

    def _finite(self, values: np.ndarray, columns: list[int]) -> np.ndarray:
        if not (np.isfinite(float(values.min())) and np.isfinite(float(values.max()))):
            row, j = np.argwhere(~np.isfinite(values))[0]
            self.refuse(row, columns[j], f"the value is {'missing' if np.isnan(values[row, j]) else 'infinite'}")
        return values

    def _weights(self, column: int) -> Floats:
        weights = self._finite(self.matrix([column]), [column])[:, 0]
        if weights.min() < 0:
            self.refuse(int(np.argmax(weights < 0)), column, "the weight is negative")
        return weights

    def _parse(self, columns: str) -> list[int]:
        chosen: list[int] = []
        for item in [columns] if columns in self.names else [item.strip() for item in columns.split(",")]:
            ends = None if item in self.names else re.fullmatch(r"(\d+)-(\d+)", item)
            chosen += range(self._numbered(ends[1]), self._numbered(ends[2]) + 1) if ends else [self._find(item)]
        if len(set(chosen)) < len(chosen):
            raise ValueError(f"--columns {columns} names a column twice")
        return chosen

    def _find(self, name: str) -> int:
        matches = ([j for j, own in enumerate(self.names) if own == name]
                   or [j for j, own in enumerate(self.names) if own.casefold() == name.casefold()])
        if len(matches) > 1:
            raise ValueError(f"{self.path} has {len(matches)} columns named {name!r}; give the number of one")
        return matches[0] if matches else self._numbered(name)

    def _numbered(self, text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= len(self.names)):
            raise ValueError(f"{self.path} has no column {text!r}; its columns, from 1, are {listed(self.names)}")
        return int(text) - 1
