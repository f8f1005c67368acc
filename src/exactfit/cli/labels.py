"""Files of labels: one for each row of a table, in order. Labels may be text, so their count tells the header."""

from pathlib import Path

import numpy as np

from . import lookalikes, spelling
from .delimiters import DELIMITERS, head_of
from .reading import binary_table
from .tables import Table, listed, names_rows
from .text import Record, name_of, read_text, records, tidied, with_blanks_as_cells


def read_labels(path: Path, n: int, encoding: str, column: str | None = None) -> np.ndarray:
    table = binary_table(path) or _read_label_text(path, n, encoding)
    if table.n_rows != n:
        raise ValueError(f"{table.source} has {table.n_rows:,} labels, but the table has {n:,} rows")
    if column is not None:
        return table.labels(table.find(column))
    if table.width > 1 and not (isinstance(table, _LabelText) and table.is_numbered):
        raise ValueError(
            f"{table.source}, {table.place(0)}: there are {table.width} columns "
            f"({listed(table.names[: table.width])}); say which holds the labels with --label-column"
        )
    return table.labels(table.width - 1)


def _delimiter(text: str) -> str:
    """The first that splits every row. A space may be part of a label, so it splits only where it parts two values."""
    for mark in DELIMITERS:
        rows = [row.cells for row in head_of(text, mark)[1:]]
        if rows and all(len(cells) > 1 and (mark != " " or sum(map(spelling.is_number, cells)) > 1) for cells in rows):
            return mark
    return "\t"


def _read_label_text(path: Path, n: int, encoding: str) -> "_LabelText":
    text = read_text(path, encoding)
    delimiter = _delimiter(text)
    rows = list(records(tidied(text, delimiter), delimiter))
    if not rows:
        raise ValueError(f"{name_of(path)} has no labels")
    width, first = len(rows[-1].cells), rows[0].cells
    if width == 1:  # blank lines are missing labels, if that makes the count right
        cells = records(with_blanks_as_cells(text), delimiter, rows[0].line, empty_width=1)
        with_blanks = [row for row in cells if row.line <= rows[-1].line]
        if len(with_blanks) == n + _is_header(first, rows[1:]) or len(with_blanks) == n:
            rows = with_blanks
    is_named = len(rows) == n + 1 and _is_header(first, rows[1:])
    rows = rows[is_named:]
    for line, row in rows:
        if len(row) != width:
            raise ValueError(f"{name_of(path)}, line {line}: it has {len(row)} fields where the last row has {width}")
    header = ([""] * width + first)[-width:] if is_named else None  # R writes no name for the first column
    return _LabelText(name_of(path), header, rows)


class _LabelText(Table):
    def __init__(self, source: str, header: list[str] | None, rows: list[Record]) -> None:
        given = header or [""] * len(rows[-1].cells)
        names = [name or str(j + 1) for j, name in enumerate(given)]
        super().__init__(source, names, len(rows), is_named=header is not None)
        self._header = header
        self._rows = rows

    @property
    def is_numbered(self) -> bool:
        """Whether it has two columns, of which the first is an index in order, as pandas and R write."""
        if self._header is None or self.width != 2:
            return False
        return names_rows(self._header[0]) and lookalikes.counts_up(self.numbers(0))

    def place(self, row: int) -> str:
        return f"line {self._rows[row].line}"

    def is_coordinate(self, column: int) -> bool:
        return False

    def numbers(self, column: int) -> np.ndarray:
        return np.array([spelling.rough_value(row.cells[column]) for row in self._rows])

    def labels(self, column: int) -> np.ndarray:
        return spelling.as_labels([row.cells[column] for row in self._rows])


def _is_header(first: list[str], rows: list[Record]) -> bool:
    return not first[0] or (not all(map(spelling.looks_numeric, first)) and all(row.cells != first for row in rows))
