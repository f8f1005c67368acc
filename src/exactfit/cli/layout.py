"""Find a text table's title lines and header from its first rows, or say why that is ambiguous.

The header is the first row that names every numeric column. Every row below it is data, to be read or refused. What is
above it, or above the data, is a title only if it cannot be a row.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from . import lookalikes
from .delimiters import find_delimiter, head_of, usual_width
from .spelling import is_number, looks_missing, looks_numeric, mostly_numeric, rough_value
from .text import Record


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    first_line: int  # of the data
    header: list[str] | None  # one name a column; "" for none
    titles: list[int]  # lines passed over


def find_layout(text: str, delimiter: str | None, header: bool | None) -> Layout:
    """Raises ValueError, starting with the line if there is one to name."""
    chosen = delimiter or find_delimiter(text)
    if not (head := head_of(text, chosen)):
        raise ValueError("the file has no rows")
    width = usual_width(head)
    if delimiter is None and width > 1 and not (header and len(head[0].cells) > 1):
        _refuse_split_numbers(head, chosen)
    captions = _captions(head) if header is None and width > 1 else []
    head = head[len(captions) :]
    if header is None:
        named, start = _find_header(head, width, chosen)
    else:
        named, start = (0, 1) if header else (None, 0)
    if start == len(head):
        raise ValueError("the file has a header but no rows")
    rows = head[start:]
    first_line, names = rows[0].line, None
    if named is not None:
        quoted = text.split("\n", rows[0].line)[rows[0].line - 1].lstrip().startswith('"')
        names = _names(head[named], rows, width, chosen, quoted=quoted)
        if width == 1:  # a blank line below the header is a missing value
            first_line = head[named].line + 1 + names[0].count("\n")
    titles = captions + head[: start if named is None else named]
    return Layout(chosen, width, first_line, names, [row.line for row in titles])


def _captions(head: list[Record]) -> list[Record]:
    """Lone cells of text that an empty line sets apart from the table, or a spreadsheet's note of the delimiter."""
    count = 0
    for i, (row, below) in enumerate(itertools.pairwise(head)):
        if any(row.cells[1:]) or looks_numeric(row.cells[0]) or looks_missing(row.cells[0]):
            break
        if below.line > row.line + 1 or row.cells[0] == "sep=":
            count = i + 1
    return head[:count]


def _find_header(head: list[Record], width: int, delimiter: str) -> tuple[int | None, int]:
    """The places in `head` of the header, if any, and of the first row of data."""
    full = [row.cells for row in head if len(row.cells) == width and any(map(looks_numeric, row.cells))]
    numeric = [j for j, cells in enumerate(zip(*full, strict=True)) if mostly_numeric(cells)]
    if not numeric:
        raise ValueError("no rows of numbers were found; --delimiter and --skip say where to look")

    def in_numeric(cells: list[str]) -> list[str]:
        return [cells[j] for j in numeric] if len(cells) == width else []

    def is_data(cells: list[str]) -> bool:
        return len(cells) == width and all(map(looks_numeric, in_numeric(cells)))

    first = next((i for i, row in enumerate(head) if is_data(row.cells)), len(head) - 1)
    naming = [i for i in range(first) if _is_naming(_aligned(head[i].cells, head[first].cells, delimiter), numeric)]
    plain = [i for i in naming if not head[i].cells[0].startswith("#")]  # a comment is the header only if it is last
    exact = [i for i in plain if len(head[i].cells) >= width]
    if naming:
        named = exact[0] if exact else (plain or naming)[-1]
        for row, below in itertools.pairwise(head[: named + 1]):
            if any(map(looks_numeric, in_numeric(row.cells))) and below.line == row.line + 1:
                raise ValueError(
                    f"line {row.line}: it could be a title or a row; give --skip {head[named].line - 1} or --no-header"
                )
        return named, named + 1
    full_width = [i for i, row in enumerate(head) if len(row.cells) == width]
    start = next((i for i in full_width if i == first or not head[i].cells[0].startswith("# ")), 0)
    for line, cells in head[:start]:
        if any(map(looks_numeric, cells)) and not cells[0].startswith("#"):
            raise ValueError(
                f"line {line}: it has {len(cells)} fields where the rows below have {width}; "
                f"if it is a title, give --skip {line}"
            )
    return (start, start + 1) if _is_numbering(head[start:], numeric) else (None, start)


def _aligned(names: list[str], row: list[str], delimiter: str) -> list[str]:
    """A line as the names of this row's cells, or [] if it does not fit. R writes none for the first column."""
    if names[0] == "#" and delimiter == " " and len(names) != len(row):
        names = names[1:]
    elif names[0].startswith("# "):
        names = [names[0][2:], *names[1:]]
    if not any(names[len(row) :]) and not any(row[len(names) :]):
        return [*names, *[""] * len(row)][: len(row)]
    return ["", *names] if len(names) == len(row) - 1 else []


def _is_naming(names: list[str], numeric: list[int]) -> bool:
    """Only the first column may be nameless, as row numbers are."""
    given = [names[j] for j in numeric if j or names[j]] if names else []
    return all(given) and not any(map(looks_numeric, given)) and not all(map(looks_missing, given))


def _names(header: Record, rows: list[Record], width: int, delimiter: str, *, quoted: bool) -> list[str]:
    """A header that is one name short must be short of the name of a column that names the rows."""
    full = [row.cells for row in rows if len(row.cells) == width] or [[""] * width]
    names = _aligned(header.cells, full[0], delimiter)
    firsts = [cells[0] for cells in full]
    is_short = bool(names) and not names[0] and bool(header.cells[0])
    could_be_coordinate = (
        is_short
        and not quoted
        and mostly_numeric(firsts)
        and not lookalikes.counts_up(np.array([rough_value(cell) for cell in firsts]))
    )
    if not names or could_be_coordinate:
        raise ValueError(
            f"line {header.line}: it has {len(header.cells)} fields where the rows below have {width}; "
            f"name every column or, to go without names, give --skip {header.line}"
        )
    return names


def _is_numbering(rows: list[Record], numeric: list[int]) -> bool:
    """Whether the first row numbers the columns as pandas does. Other numbers that could be names are refused."""
    line, first = rows[0]
    columns = [j for j in numeric if j or first[j]]
    written = [[cells[j] for j in columns] for _, cells in rows if len(cells) == len(first)]
    values = np.array([[rough_value(cell) for cell in cells] for cells in written])
    if len(values) < 2 or not columns or not np.isfinite(values[0]).all():
        return False
    counts_from_zero = written[0] == list(map(str, range(len(columns))))
    above_fractions = len(columns) > 2 and (values[1:] > np.floor(values[1:])).any()
    if counts_from_zero and (not first[0] or above_fractions):
        return True
    is_whole = np.array([[cell.lstrip("-").isdecimal() for cell in cells] for cells in written])
    if lookalikes.could_be_names(values, is_whole):
        raise ValueError(
            f"line {line}: {', '.join(written[0][:4])} could be data or the columns' "
            "names; give --header or --no-header"
        )
    return False


def _refuse_split_numbers(head: list[Record], delimiter: str) -> None:
    """Unless it splits a header too, a comma or a space may be inside the numbers of a single column."""
    split = [row for row in head if len(row.cells) > 1]
    if split and all(is_number(delimiter.join(cells)) for _, cells in split):
        line, cells = split[0]
        raise ValueError(
            f"line {line}: {delimiter.join(cells)} could be two numbers or one; give --delimiter "
            f"{delimiter!r} for two, or --delimiter ';' for one"
        )
