"""CSV and TSV files, read by Arrow as text and then converted cell by cell under one spelling of numbers."""

import io
import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv

from . import spelling
from .layout import Record, find_layout, records
from .tables import Table

_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def _text_of(path: Path, encoding: str) -> str:
    """A byte that the encoding lacks becomes an escape, so it can pass as part of a name but not of a number."""
    try:
        text = path.read_text(encoding, errors="backslashreplace")
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    if "\0" in text:
        raise ValueError(f"{path} is not text in {encoding}; if it is UTF-16, give --encoding utf-16")
    return text


def _matches(cells: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy()


def _as_labels(cells: list[str]) -> np.ndarray:
    """Numbers stay numbers, so that 1 and 1.0 are one cluster and -1 still marks noise."""
    numeric = all(re.fullmatch(r"-?\d{1,15}(\.0*)?|-?\d\.\d+[eE][-+]\d+", cell) for cell in set(cells))
    return np.array(cells, float if numeric else None)


def label_lines(path: Path, n: int, encoding: str) -> np.ndarray:
    cells = [",".join(record.cells) for record in records(_text_of(path, encoding), ",")]
    has_header = len(cells) == n + 1 and not spelling.looks_numeric(cells[0]) and cells[0] not in cells[1:]
    return _as_labels(cells[has_header:])


class TextTable(Table):
    def __init__(self, path: Path, *, encoding: str, skip: int, delimiter: str | None, header: bool | None,
                 decimal: str | None) -> None:
        self.path, self._text, self._decimal = path, _text_of(path, encoding), decimal
        try:
            self._layout = layout = find_layout(self._text, max(skip, 0), delimiter, header)
        except ValueError as error:
            raise ValueError(f"{path}, {error}") from None
        given = [*(layout.header or []), *[""] * layout.width][:layout.width]
        super().__init__(path, [name or str(j + 1) for j, name in enumerate(given)])
        self._row_numbers = layout.header is not None and layout.width > 1 and given[0] in ("", "Unnamed: 0")
        if layout.titles:
            self.notes.append(f"Lines taken as a title: {', '.join(map(str, layout.titles))}.")
        if layout.header is not None:
            self.notes.append(f"The data starts on line {layout.first_line}, below a header.")
        self._columns = self._read_columns()
        self._refuse_summary_row()

    def _records(self) -> Any:
        return records(self._text, self._layout.delimiter, self._layout.first_line)

    def _read_columns(self) -> list[Any]:
        layout, body = self._layout, self._text.split("\n", self._layout.first_line - 1)[-1]
        names = [str(j) for j in range(layout.width)]

        def on_ragged(row: Any) -> str:
            return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

        try:
            table = pa_csv.read_csv(
                io.BytesIO(body.encode()),
                pa_csv.ReadOptions(column_names=names, block_size=1 << 26, use_threads=False),
                pa_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
                pa_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())))
        except pa.ArrowInvalid as error:
            ragged: Record | None = next((r for r in self._records() if len(r.cells) != layout.width), None)
            raise ValueError(f"{self.path}: {error}" if ragged is None else
                             f"{self.path}, line {ragged.line}: it has {len(ragged.cells)} fields where the other rows "
                             f"have {layout.width}") from None
        columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
        filled = np.logical_or.reduce([pc.not_equal(column, "").to_numpy() for column in columns])
        columns = columns if filled.all() else [column.filter(filled) for column in columns]
        for j, column in enumerate(columns if '"' in body else []):
            self._refuse_swallowed_rows(j, column)
        return columns

    def _refuse_swallowed_rows(self, column: int, cells: Any) -> None:
        """A stray quote turns the following rows into one cell, without changing the number of fields."""
        mark = re.escape(self._layout.delimiter).replace("\\\t", "\t")
        swallowed = _matches(cells, rf"\n(?:[^\n{mark}]*{mark}){{{min(self._layout.width - 1, 50)}}}")
        for row in np.flatnonzero(swallowed).tolist():
            lost = re.split(rf"[\n{mark}]", cells[row].as_py().partition("\n")[2])
            if any(spelling.looks_numeric(cell.strip()) for cell in lost):
                self.refuse(row, column, "a quote is not closed, so the next rows would be lost in this cell")

    def _refuse_summary_row(self) -> None:
        for j, cells in enumerate(self._columns):
            last = cells[-1].as_py()
            if len(cells) > 2 and _SUMMARY.fullmatch(last) and pc.sum(pc.equal(cells, last)).as_py() == 1:
                self.refuse(len(cells) - 1, j, f"{last!r} looks like a row of totals; delete or rename it")

    def place(self, row: int) -> str:
        return f"line {next(itertools.islice(self._records(), int(row), None)).line}"

    def is_coordinate(self, column: int) -> bool:
        if column == 0 and self._row_numbers:
            return False
        cells = self._columns[column]
        if _matches(cells[:100], spelling.NUMBER["."]).all():
            return True
        numeric = (_matches(cells, spelling.NUMBER_LIKE) & ~_matches(cells, spelling.DATE)).sum()
        return 2 * numeric >= max((~_matches(cells, spelling.MISSING)).sum(), 1)

    def matrix(self, columns: list[int]) -> np.ndarray:
        self._decimal = self._decimal or self._decimal_mark(columns)
        return super().matrix(columns)

    def _decimal_mark(self, columns: list[int]) -> str | None:
        """The mark that the first telling cell has. 1,234 does not tell, nor does 1.234 beside semicolons."""
        doubt = None
        marks = "[.,]" if self._layout.delimiter == ";" else ","
        for part, column in itertools.product([slice(100), slice(None)], columns):
            cells = self._columns[column][part]
            point, comma = (_matches(cells, spelling.NUMBER[mark]) for mark in ".,")
            if (point != comma).any():
                return "." if point[np.argmax(point != comma)] else ","
            if doubt is None and (unclear := point & _matches(cells, marks)).any():
                doubt = int(np.argmax(unclear)), column
        if doubt is not None:
            self.refuse(*doubt, f"the mark in {self._columns[doubt[1]][doubt[0]].as_py()!r} could be a decimal mark or "
                                "separate thousands; give --decimal . or --decimal ,")
        return None

    def numbers(self, column: int) -> np.ndarray:
        cells, decimal = self._columns[column], self._decimal or "."
        if decimal == ".":
            try:
                return cells.cast(pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                pass  # the slower way below either reads the cell or names it
        valid = _matches(cells, spelling.NUMBER[decimal])
        if not valid.all():
            row = int(np.argmin(valid))
            cell = cells[row].as_py()
            hint = "; if this row names the columns, give --header" if row == 0 and not self._layout.header else ""
            self.refuse(row, column, f"the value is missing ({cell!r})" if spelling.looks_missing(cell) else
                        f"{cell[:40]!r} is not a plain number with the decimal mark {decimal!r}{hint}")
        plain = pc.replace_substring_regex(cells, spelling.GROUPING[decimal], "")
        plain = pc.replace_substring(pc.replace_substring(plain, decimal, "."), "\u2212", "-")
        return plain.cast(pa.float64()).to_numpy()

    def labels(self, column: int) -> np.ndarray:
        cells = self._columns[column].to_pylist()
        if "" in cells:
            self.refuse(cells.index(""), column, "the label is missing")
        return _as_labels(cells)
