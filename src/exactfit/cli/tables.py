"""A file's columns, and their names. No value is ever guessed at."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NoReturn

import numpy as np

_MOST_NAMES = 24  # in a message

# What pandas, Dask and R call a column that only names the rows.
_ROW_NAMES = re.compile(r"|Unnamed: 0(\.\d+)?|row[._]?names?|__index_level_\d+__|__null_dask_index__", re.IGNORECASE)


def names_rows(name: str) -> bool:
    return bool(_ROW_NAMES.fullmatch(name))


def printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(printable, names[:_MOST_NAMES])) + more


class Table(ABC):
    """Columns without names are named by their numbers, from 1.

    A column of vectors stands for its `parts`, which follow the file's own `width` columns.
    """

    may_hold_identifiers = True

    def __init__(self, source: str, names: list[str], n_rows: int, *, is_named: bool) -> None:
        self.source = source
        self.names = list(names)
        self.n_rows = n_rows
        self.is_named = is_named
        self.width = len(names)
        self.parts: dict[int, list[int]] = {}
        self.notes: list[str] = []

    @abstractmethod
    def is_coordinate(self, column: int) -> bool:
        """Whether the column is used by default."""

    @abstractmethod
    def numbers(self, column: int) -> np.ndarray:
        """NaN where a value is missing."""

    def labels(self, column: int) -> np.ndarray:
        """Numbers, with NaN where one is missing, or strings, with "" there."""
        return self.numbers(column)

    def epsilon(self, column: int) -> float:
        """The relative spacing of the numbers that the column is stored in."""
        return float(np.finfo(float).eps)

    def matrix(self, columns: list[int]) -> np.ndarray:
        return np.column_stack([self.numbers(column) for column in columns])

    def refuse_totals(self, X: np.ndarray, rows: np.ndarray) -> None:  # noqa: B027
        """Refuse a row of totals among X, which holds these rows. Only tables that people lay out have them."""

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    def refuse(self, row: int, column: int, cause: str) -> NoReturn:
        raise ValueError(f"{self.source}, {self.place(row)}, column {printable(self.names[column])}: {cause}")

    def expanded(self, columns: Iterable[int]) -> list[int]:
        return [part for column in columns for part in self.parts.get(column, [column])]

    def parse(self, columns: str) -> list[int]:
        """A list of names, numbers and ranges."""
        chosen: list[int] = []
        for item in [columns] if columns in self.names else [item.strip() for item in columns.split(",")]:
            ends = None if item in self.names else re.fullmatch(r"(\d+)-(\d+)", item)
            if ends is None:
                chosen.append(self.find(item))
            elif int(ends[1]) <= int(ends[2]):
                chosen += range(self._numbered(ends[1]), self._numbered(ends[2]) + 1)
            else:
                raise ValueError(f"the range of columns {item} runs backwards")
        chosen = self.expanded(chosen)
        if len(set(chosen)) < len(chosen):
            raise ValueError(f"{columns} names a column twice")
        return chosen

    def find(self, name: str) -> int:
        """By name, or else by number."""
        column = self.named(name)
        return self._numbered(name) if column is None else column

    def named(self, name: str) -> int | None:
        matches = [j for j, own in enumerate(self.names) if own == name]
        if not matches:
            matches = [j for j, own in enumerate(self.names) if own.casefold() == name.casefold()]
        if len(matches) > 1:
            raise ValueError(f"{self.source} has {len(matches)} columns named {name!r}; give the number of one")
        return matches[0] if matches else None

    def _numbered(self, text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= self.width):
            raise ValueError(
                f"{self.source} has no column {text!r}; its columns, from 1, are {listed(self.names[: self.width])}"
            )
        return int(text) - 1
