"""Turn a file, a compressed file or standard input into text, and text into rows of cells."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

STANDARD_STREAM = Path("-")
_WORD = re.compile(r'(?:"[^"]*"|[^ \t])+')


def _open_zstd(path: Path, mode: str) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(path.open(mode), "zstd")


COMPRESSED: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def read_text(path: Path, encoding: str) -> str:
    """A byte that the encoding lacks becomes an escape, so it can pass as part of a name but not of a number."""
    if path == STANDARD_STREAM and sys.stdin is None:
        raise ValueError("standard input is closed")
    opener = COMPRESSED.get(path.suffix.lower(), open)
    with io.BytesIO(sys.stdin.buffer.read()) if path == STANDARD_STREAM else opener(path, "rb") as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, errors="backslashreplace").read()
        except LookupError:
            raise ValueError(f"there is no encoding named {encoding!r}") from None
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{name_of(path)} is damaged, or is not what its name says: {error}") from None
    if "\0" in text:
        raise ValueError(f"{name_of(path)} is not text in {encoding}; if it is UTF-16, give --encoding utf-16")
    return text


def without_lines(text: str, spans: list[range]) -> str:
    """Lines are numbered from 1. They are emptied, so that the others keep their numbers."""
    if not any(spans):
        return text
    lines = text.split("\n")
    for span in spans:
        part = slice(span.start - 1, span.stop - 1)
        lines[part] = [""] * len(lines[part])
    return "\n".join(lines)


def tidied(text: str, delimiter: str) -> str:
    """Between columns that spaces align, any run of blanks becomes one space."""
    if delimiter != " " or not any(blanks in f"\n{text}\n" for blanks in ("  ", "\t", "\n ", " \n")):
        return text
    return "\n".join(" ".join(_WORD.findall(line)) for line in text.split("\n"))


def with_blanks_as_cells(text: str) -> str:
    """For a table of one column, where a blank line is how an empty cell is saved."""
    return re.sub(r"(?m)^[ \t]*\n", '""\n', text)


def records(text: str, delimiter: str, first_line: int = 1, *, empty_width: int | None = None) -> Iterator[Record]:
    """The rows that are not empty, and those that have `empty_width` empty cells."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(itertools.islice(io.StringIO(text), first_line - 1, None), delimiter=delimiter)
    line = first_line
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped) or len(cells) == empty_width:
            yield Record(line, stripped)
        line = first_line + reader.line_num
