"""CSV and TSV files, read by Arrow as text and then converted cell by cell under one spelling of numbers."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv

from . import lookalikes, spelling
from .layout import find_layout
from .spelling import matches
from .tables import Table
from .text import Record, name_of, read_text, records, tidied, without_lines

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


class TextTable(Table):
    """With `keep_gaps`, a row of empty cells between two others is a row whose values are missing."""

    def __init__(
        self,
        path: Path,
        *,
        encoding: str = "utf-8-sig",
        skip: int = 0,
        ignore_lines: list[range] | None = None,
        delimiter: str | None = None,
        header: bool | None = None,
        decimal: str | None = None,
        keep_gaps: bool = False,
    ) -> None:
        self.source, self._decimal = name_of(path), decimal
        text = without_lines(read_text(path, encoding), [range(1, max(skip, 0) + 1), *(ignore_lines or [])])
        try:
            self._layout = layout = find_layout(text, delimiter, header)
        except ValueError as error:
            raise ValueError(f"{self.source}, {error}") from None
        self._text = tidied(text, layout.delimiter)
        self._columns = self._read_columns()
        gaps = self._drop_empty_rows(keep_gaps)
        given = layout.header or [""] * layout.width
        super().__init__(
            self.source,
            [name or str(j + 1) for j, name in enumerate(given)],
            len(self._filled),
            is_named=layout.header is not None,
        )
        self._row_names = self.is_named and layout.width > 1 and given[0] in ("", "Unnamed: 0")
        if layout.titles:
            self.notes.append(f"Lines taken as a title: {', '.join(map(str, layout.titles))}.")
        if self.is_named:
            self.notes.append(f"The data starts on line {layout.first_line}, below a header.")
        if gaps:
            self.notes.append(f"Rows of empty cells passed over: {gaps:,}.")
        for j, column in enumerate(self._columns if '"' in self._text else []):
            self._refuse_swallowed_rows(j, column)

    def _records(self) -> Iterator[Record]:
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
                pa_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid as error:
            ragged = next((record for record in self._records() if len(record.cells) != layout.width), None)
            if ragged is None:
                raise ValueError(f"{self.source}: {error}") from None
            raise ValueError(
                f"{self.source}, line {ragged.line}: it has {len(ragged.cells)} fields where the other "
                f"rows have {layout.width}; if it is not data, give "
                f"--ignore-lines {ragged.line}"
            ) from None
        return [pc.utf8_trim_whitespace(column) for column in table.columns]

    def _drop_empty_rows(self, keep_gaps: bool) -> int:
        """Returns how many of them were between other rows."""
        filled = np.logical_or.reduce([pc.not_equal(column, "").to_numpy() for column in self._columns])
        inner = np.logical_or.accumulate(filled[::-1])[::-1]
        kept = inner if keep_gaps else filled
        self._filled = filled[kept]
        if not kept.all():
            self._columns = [column.filter(kept) for column in self._columns]
        return int((inner & ~kept).sum())

    def _refuse_swallowed_rows(self, column: int, cells: Any) -> None:
        """A stray quote turns the following rows into one cell, without changing the number of fields."""
        mark = re.escape(self._layout.delimiter).replace("\\\t", "\t")
        swallowed = matches(cells, rf"\n(?:[^\n{mark}]*{mark}){{{min(self._layout.width - 1, 50)}}}")
        for row in np.flatnonzero(swallowed).tolist():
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
        return next(itertools.islice(self._records(), int(self._filled[:row].sum()), None)).line

    def place(self, row: int) -> str:
        return f"line {self._line(row)}"

    def is_coordinate(self, column: int) -> bool:
        return not (column == 0 and self._row_names) and spelling.mostly_numeric(self._columns[column])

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
            self.refuse(
                *doubt,
                f"the mark in {self._columns[doubt[1]][doubt[0]].as_py()!r} could be a decimal mark or "
                "separate thousands; give --decimal . or --decimal ,",
            )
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
                self.refuse(
                    row,
                    column,
                    f"{cells[row].as_py()[:40]!r} is not a plain number with the decimal mark "
                    f"{decimal!r}; {self._remedy(row)}",
                )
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
        return f"{remedy}; if this line names the columns, give {f'--skip {line - 1} ' * (line > 1)}--header"

    def labels(self, column: int) -> np.ndarray:
        return spelling.as_labels(self._columns[column].to_pylist())
