"""Find a text table's delimiter, title lines and header from its first rows, or say why that is ambiguous."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .spelling import looks_missing, looks_numeric

_DELIMITERS = "\t;|, "  # by precedence: a comma or a space may be part of a number
_HEAD_ROWS, _HEAD_CHARACTERS = 200, 1 << 18


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    first_line: int  # of the data
    header: list[str] | None
    titles: list[int]  # lines passed over


def records(text: str, delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """The rows that are not empty."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(itertools.islice(io.StringIO(text), max(first_line - 1, 0), None), delimiter=delimiter)
    line = first_line
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield Record(line, stripped)
        line = first_line + reader.line_num


def find_layout(text: str, skip: int, delimiter: str | None, header: bool | None) -> Layout:
    """Raises ValueError, starting with the line if there is one to name."""
    sample = _first_lines(text, skip)
    heads = {mark: list(itertools.islice(records(sample, mark, skip + 1), _HEAD_ROWS))
             for mark in delimiter or _DELIMITERS}
    chosen = delimiter or next((mark for mark in heads if _splits_numbers(heads[mark])), ";")
    head = heads[chosen]
    if not head:
        raise ValueError("the file has no rows")
    width = _usual_width(head)
    numeric = _numeric_columns(head, width)
    if header is None:
        start = next((i for i, record in enumerate(head) if _is_data(record, width, numeric)), None)
        if start is None:
            raise ValueError("no rows of numbers were found; --delimiter and --skip say where to look")
        named = _header_among(head[:start], head[start], numeric)
        if named is None and _is_numbering(head[start:], numeric):
            named = start
    else:
        start, named = int(header), 0 if header else None
    start = start if named is None else named + 1
    if start == len(head):
        raise ValueError("the file has a header but no rows")
    titles = head[:start] if named is None else head[:named]
    if named is None:
        _check_titles(titles, head[start:], guessed_comma=delimiter is None and chosen == ",")
    return Layout(chosen, width, head[start].line, None if named is None else head[named].cells,
                  [record.line for record in titles])


def _first_lines(text: str, skip: int) -> str:
    end = 0
    for count, match in enumerate(re.finditer("\n", text)):
        end = match.end()
        if count > skip + 20 and end > _HEAD_CHARACTERS:
            return text[:end]
    return text


def _usual_width(head: list[Record]) -> int:
    """Of the rows with numbers, if there are any. A tie goes to the later rows, since titles come first."""
    rows = [record for record in head if any(map(looks_numeric, record.cells))] or head
    return Counter(len(record.cells) for record in reversed(rows)).most_common(1)[0][0]


def _numeric_columns(head: list[Record], width: int) -> list[int]:
    rows = [record.cells for record in head if len(record.cells) == width and any(map(looks_numeric, record.cells))]
    return [j for j, cells in enumerate(zip(*rows, strict=True))
            if 2 * sum(map(looks_numeric, cells)) >= max(sum(not looks_missing(cell) for cell in cells), 1)]


def _splits_numbers(head: list[Record]) -> bool:
    if not head or (width := _usual_width(head)) < 2:
        return False
    later = head[len(head) // 2:]
    return 2 * sum(len(record.cells) > 1 for record in later) > len(later) and bool(_numeric_columns(head, width))


def _is_data(record: Record, width: int, numeric: list[int]) -> bool:
    if len(record.cells) != width:
        return False
    cells = [record.cells[j] for j in numeric if record.cells[j]]
    return bool(cells) and (any(map(looks_numeric, cells)) or all(map(looks_missing, cells)))


def _header_among(before: list[Record], first: Record, numeric: list[int]) -> int | None:
    """The last row that names the numeric columns. Only the first may be nameless, as row numbers are."""
    width = len(first.cells)
    for i, (_, cells) in reversed(list(enumerate(before))):
        fits = not any(cells[width:]) and not any(first.cells[len(cells):])
        named = [cells[j] for j in numeric if j < len(cells) and (j or cells[j])]
        if fits and named and all(named) and not all(map(looks_numeric, named)) and sum(map(bool, cells)) >= width / 2:
            return i
    return None


def _is_numbering(rows: list[Record], numeric: list[int]) -> bool:
    """Whether the first row is a header of column numbers, such as pandas writes. Years, or doubt, are refused."""
    line, first = rows[0]
    labels = [first[j] for j in numeric if j or first[j]]
    if len(rows) < 2 or not all(map(str.isdecimal, labels)) or not labels:
        return False
    start = int(labels[0])
    if [int(label) for label in labels] != list(range(start, start + len(labels))):
        return False
    whole = all(cell.lstrip("-").isdecimal() for _, cells in rows[1:] for cell in cells if looks_numeric(cell))
    if start == 0 and (not first[0] or (len(labels) > 2 and not whole)):
        return True
    years = 1900 <= start <= 2100 and len(labels) > 1
    if years or (start <= 1 and len(labels) > (3 if whole else 1 + start)):
        raise ValueError(f"line {line}: {', '.join(labels[:4])} could be data or the columns' names; "
                         "give --header or --no-header")
    return False


def _check_titles(titles: list[Record], rows: list[Record], *, guessed_comma: bool) -> None:
    """With no header to mark where the data starts, a title must not resemble a row."""
    for line, cells in titles:
        if any(map(looks_numeric, cells)):
            raise ValueError(f"line {line}: it has {len(cells)} fields where the rows below have "
                             f"{len(rows[0].cells)}; if it is a title, pass over it with --skip")
    if guessed_comma and titles and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(cells)) for _, cells in rows):
        raise ValueError(f"line {rows[0].line}: {','.join(rows[0].cells)} could be two numbers or one with a decimal "
                         "comma; give --delimiter , or --delimiter ';'")
