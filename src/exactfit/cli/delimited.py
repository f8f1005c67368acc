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

from . import lookalikes, spelling
from .layout import Layout, find_layout
from .spelling import matches
from .tables import Table, names_rows
from .text import name_of, read_text, records, tidied, with_blanks_as_cells, without_lines

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def read_delimited(
    path: Path,
    *,
    encoding: str = "utf-8-sig",
    skip: int = 0,
    ignore_lines: list[range] | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    keep_gaps: bool = False,
) -> "TextTable":
    """With `keep_gaps`, or in one column, a row of empty cells above the last row is a row whose values are missing."""
    source = name_of(path)
    whole = read_text(path, encoding)
    ignored = [range(1, max(skip, 0) + 1), *(ignore_lines or [])]
    text = without_lines(whole, ignored)
    try:
        layout = find_layout(text, delimiter, header)
        if layout.width == 1:
            text = without_lines(with_blanks_as_cells(whole), ignored)
        text = tidied(text, layout.delimiter)
        columns = _read_columns(text, layout)
    except ValueError as error:
        raise ValueError(f"{source}, {error}") from None

    filled = np.logical_or.reduce([pc.not_equal(column, "").to_numpy() for column in columns])
    inner = np.logical_or.accumulate(filled[::-1])[::-1]
    kept = inner if keep_gaps or layout.width == 1 else filled
    if not kept.all():
        columns = [column.filter(kept) for column in columns]
    table = TextTable(source, text, layout, columns, np.flatnonzero(kept), decimal)
    if layout.titles:
        table.notes.append(f"Lines taken as a title: {', '.join(map(str, layout.titles))}.")
    if table.is_named:
        table.notes.append(f"The data starts on line {layout.first_line}, below a header.")
    if gaps := int((inner & ~kept).sum()):
        table.notes.append(f"Rows of empty cells passed over: {gaps:,}.")
    if '"' in text:
        table.refuse_swallowed_rows()
    return table


def _read_columns(text: str, layout: Layout) -> list[Any]:
    """Raises ValueError, starting with the line if there is one to name."""
    body = text.split("\n", layout.first_line - 1)[-1]
    names = [str(j) for j in range(layout.width)]

    def on_ragged(row: Any) -> str:
        return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

    try:
        table = pa_csv.read_csv(
            io.BytesIO(body.encode()),
            pa_csv.ReadOptions(column_names=names, block_size=1 << 26, use_threads=False),
            pa_csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
            pa_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        for line, cells in records(text, layout.delimiter, layout.first_line):
            if len(cells) != layout.width:
                raise ValueError(
                    f"line {line}: it has {len(cells)} fields where the other rows have {layout.width}; "
                    f"if it is not data, give --ignore-lines {line}"
                ) from None
        raise
    return [pc.utf8_trim_whitespace(column) for column in table.columns]


class TextTable(Table):
    """`columns` hold the cells as text, and `rows` says which of the records that Arrow read they are."""

    def __init__(
        self, source: str, text: str, layout: Layout, columns: list[Any], rows: np.ndarray, decimal: str | None
    ) -> None:
        given = layout.header or [""] * layout.width
        names = [name or str(j + 1) for j, name in enumerate(given)]
        super().__init__(source, names, len(rows), is_named=layout.header is not None)
        self._text = text
        self._layout = layout
        self._columns = columns
        self._rows = rows
        self._decimal = decimal

    def refuse_swallowed_rows(self) -> None:
        """A stray quote turns the following rows into one cell, without changing the number of fields."""
        mark = re.escape(self._layout.delimiter).replace("\\\t", "\t")
        a_whole_row = rf"\n(?:[^\n{mark}]*{mark}){{{min(self.width - 1, 50)}}}"
        for column, cells in enumerate(self._columns):
            for row in np.flatnonzero(matches(cells, a_whole_row)).tolist():
                lost = re.split(rf"[\n{mark}]", cells[row].as_py().partition("\n")[2])
                if any(spelling.looks_numeric(cell.strip()) for cell in lost):
                    self.refuse(row, column, "a quote is not closed, so the next rows would be lost in this cell")

    def refuse_totals(self, X: np.ndarray, rows: np.ndarray) -> None:
        """By its arithmetic or, since a total may cover rows that are not in the file, by a last row's name."""
        if found := lookalikes.summary_row(X):
            row, cause = int(rows[found[0]]), f"its numbers are the {found[1]} of other rows"
        else:
            row, cause = int(rows[-1]), ""
            for cells in self._columns if len(rows) > 2 else []:
                if _TOTAL.fullmatch(last := cells[row].as_py()) and pc.sum(pc.equal(cells, last)).as_py() == 1:
                    cause = f"it is named {last!r}"
        if cause:
            raise ValueError(
                f"{self.source}, {self.place(row)}: this looks like a row of totals, since {cause}; give "
                f"--ignore-lines {self._line(row)}, or --keep-totals if it is data"
            )

    def _line(self, row: int) -> int:
        found = records(self._text, self._layout.delimiter, self._layout.first_line, empty_width=self.width)
        return next(itertools.islice(found, int(self._rows[row]), None)).line

    def place(self, row: int) -> str:
        return f"line {self._line(row)}"

    def is_coordinate(self, column: int) -> bool:
        header = self._layout.header
        if header and self.width > 1 and (header[column] or column == 0) and names_rows(header[column]):
            return False
        return spelling.mostly_numeric(self._columns[column])

    def matrix(self, columns: list[int]) -> np.ndarray:
        self._decimal = self._decimal or self._decimal_mark(columns)
        return super().matrix(columns)

    def _decimal_mark(self, columns: list[int]) -> str | None:
        """The mark that the first telling cell has. 1,234 does not tell, nor does 1.234 beside semicolons."""
        doubt = None
        marks = "[.,]" if self._layout.delimiter == ";" else ","
        for part, column in itertools.product([slice(100), slice(None)], columns):
            cells = self._columns[column][part]
            point, comma = (matches(cells, spelling.NUMBER[mark]) for mark in ".,")
            if (point != comma).any():
                return "." if point[np.argmax(point != comma)] else ","
            if doubt is None and (unclear := point & matches(cells, marks)).any():
                doubt = int(np.argmax(unclear)), column
        if doubt is not None:
            row, column = doubt
            cause = f"the mark in {self._columns[column][row].as_py()!r} could be a decimal mark or separate thousands"
            self.refuse(row, column, f"{cause}; give --decimal . or --decimal ,")
        return None

    def numbers(self, column: int) -> np.ndarray:
        cells, decimal = self._columns[column], self._decimal or "."
        if decimal == ".":
            try:
                return cells.cast(pa.float64()).to_numpy()
            except pa.ArrowInvalid:
                pass  # the slower way below either reads the cell or names it
        valid = matches(cells, f"{spelling.NUMBER[decimal]}|{spelling.INFINITE}")
        if not valid.all():
            if (bad := ~valid & ~matches(cells, spelling.MISSING)).any():
                row = int(bad.argmax())
                cause = f"{cells[row].as_py()[:40]!r} is not a plain number with the decimal mark {decimal!r}"
                self.refuse(row, column, f"{cause}; {self._remedy(row)}")
            cells = pc.if_else(valid, cells, None)
        plain = pc.replace_substring_regex(cells, spelling.GROUPING[decimal], "")
        plain = pc.replace_substring(pc.replace_substring(plain, decimal, "."), "\u2212", "-")
        return plain.cast(pa.float64()).to_numpy()

    def _remedy(self, row: int) -> str:
        line = self._line(row)
        remedy = f"correct it, or leave it out with --ignore-lines {line} or --exclude"
        has_numbers = any(spelling.is_number(cells[row].as_py()) for cells in self._columns)
        if row > 10 or (has_numbers and (row or self.is_named)):
            return remedy
        skip = f"--skip {line - 1} " if line > 1 else ""
        return f"{remedy}; if this line names the columns, give {skip}--header"

    def labels(self, column: int) -> np.ndarray:
        return spelling.as_labels(self._columns[column].to_pylist())
