"""Find a text table's delimiter: the one that splits the most rows alike and sets the most numbers free."""

import itertools
import re
from collections import Counter

from .spelling import is_number, looks_numeric
from .text import Record, records, tidied

DELIMITERS = "\t;|, "  # by precedence: a comma or a space may be part of a number
_ONE_COLUMN = ";"
_HEAD_ROWS = 200  # are enough to outvote any title, and are split in Python once for each delimiter
_HEAD_CHARACTERS, _LEAST_LINES = 1 << 16, 20  # so a table with very long rows gets fewer


def head_of(text: str, delimiter: str) -> list[Record]:
    """The first rows that are not empty."""
    end, lines = len(text), re.compile(r"\S[^\n]*").finditer(text)
    for count, line in enumerate(lines):
        if count > 2 * _HEAD_ROWS or (count > _LEAST_LINES and line.end() > _HEAD_CHARACTERS):
            end = line.end()
            break
    return list(itertools.islice(records(tidied(text[:end], delimiter), delimiter), _HEAD_ROWS))


def usual_width(head: list[Record]) -> int:
    """Of the rows with numbers, if there are any. A tie goes to the later rows, since titles come first."""
    rows = [record for record in head if any(map(looks_numeric, record.cells))] or head
    return Counter(len(record.cells) for record in reversed(rows)).most_common(1)[0][0]


def find_delimiter(text: str) -> str:
    """Raises ValueError, starting with the line, if two delimiters find different numbers."""
    alike: dict[str, list[Record]] = {}
    for mark in DELIMITERS:
        head = head_of(text, mark)
        if not head or (width := usual_width(head)) < 2:
            continue
        later, rows = head[len(head) // 2 :], [row for row in head if len(row.cells) == width]
        if 2 * sum(len(row.cells) > 1 for row in later) >= len(later) and any(
            is_number(cell) for row in rows for cell in row.cells
        ):
            alike[mark] = rows
    rivals = [mark for mark in alike if len(alike[mark]) == max(map(len, alike.values()))]
    if len(rivals) < 2:
        return rivals[0] if rivals else _ONE_COLUMN
    digits = {mark: _digits_in_numbers(alike[mark]) for mark in rivals}
    for marks in (rivals, [mark for mark in rivals if mark != " "]):  # spaces are common inside cells
        for mark in marks:
            if all(digits[other] <= digits[mark] for other in marks):
                return mark
    raise ValueError(
        f"line {alike[rivals[0]][0].line}: either {rivals[0]!r} or {rivals[1]!r} could separate the "
        "columns; give --delimiter"
    )


def _digits_in_numbers(rows: list[Record]) -> set[tuple[int, int]]:
    """Each as its line and its place among that line's digits, which no delimiter changes."""
    found: set[tuple[int, int]] = set()
    for line, cells in rows:
        end = 0
        for cell in cells:
            start, end = end, end + sum(map(str.isdigit, cell))
            if is_number(cell):
                found |= {(line, place) for place in range(start, end)}
    return found
