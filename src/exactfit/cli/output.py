"""Print results, and write files whole or not at all."""

import csv
import json
import math
import os
import shutil
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._core.extras import require
from .._core.results import status_in_words
from .tables import Selection, listed, printable

_MOST_ROWS, _MOST_COLUMNS = 20, 8  # of a printed table


def provenance(data: Selection) -> str:
    lines = [f"Read {len(data.X):,} rows. Columns used: {listed(data.names)}.", *data.notes]
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines) + "\n"


def show(as_json: bool, data: Selection, result: Any, fields: list[str], **more: Any) -> None:
    values = {name: getattr(result, name) for name in fields}
    if as_json:
        values |= {**more, "n_rows": len(data.X), "columns": data.names, "notes": data.notes}
        print(json.dumps({name: _plain(value) for name, value in values.items()}, allow_nan=False))
        return
    print(provenance(data))
    values["status"] = status_in_words(result.status, result.gap, result.tol)
    for name, value in values.items():
        if value is not None:
            text = f"{100 * value:.3g}%" if name == "gap" else f"{value:.9g}" if isinstance(value, float) else value
            print(f"{name.replace('_', ' '):<12} {text}")
    if "centers" in more:
        _show_centers(data.names, more["centers"], more["sizes"])


def _show_centers(names: list[str], centers: np.ndarray, sizes: np.ndarray) -> None:
    rows = [["cluster", "rows", *map(printable, names[:_MOST_COLUMNS])]]
    rows += [[str(j), str(sizes[j]), *(f"{x:.7g}" for x in center[:_MOST_COLUMNS])]
             for j, center in enumerate(centers[:_MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("", *("  ".join(map(str.rjust, row, widths)) for row in rows), sep="\n")
    if len(centers) > _MOST_ROWS or len(names) > _MOST_COLUMNS:
        print("(--json gives the whole table)")


def _plain(value: Any) -> Any:
    """JSON has no infinity or NaN; they become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | list | tuple) else str(value)


def check_destinations(column: Path | None, figure: Path | None, inputs: list[Path]) -> None:
    if column and figure and column.resolve() == figure.resolve():
        raise ValueError(f"--output and --plot are both {column}")
    for path in filter(None, (column, figure)):
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is an input, and will not be overwritten; choose another name")
        if path.exists() and not path.is_file():
            raise ValueError(f"cannot write {path}: it is not an ordinary file")
        if not path.resolve().parent.is_dir() or not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"cannot write {path}: its folder is missing or read-only")
    if column and column.suffix.lower() in (".parquet", ".pq", ".xlsx", ".json", ".gz"):
        raise ValueError(f"--output writes text or .npy, not {column.suffix}")
    if figure:
        formats = require("matplotlib.backend_bases", "plot", "--plot").FigureCanvasBase.get_supported_filetypes()
        if figure.suffix[1:].lower() not in formats:
            raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {figure.name}")


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place only once it is complete."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".exactfit-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def write_table(path: Path, titles: list[str], values: np.ndarray) -> None:
    """A title that a spreadsheet would run as a formula gets a leading apostrophe."""
    with _replacing(path) as draft:
        if path.suffix.lower() == ".npy":
            with draft.open("wb") as binary:
                np.save(binary, values)
            return
        with draft.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",", lineterminator="\n")
            writer.writerow(f"'{title}" if title.lstrip().startswith(tuple("=+-@")) else title for title in titles)
            writer.writerows(row.tolist() for row in values.reshape(len(values), -1))


def write_figure(path: Path, draw: Callable[[Any], object], size: tuple[float, float] = (6.4, 4.8)) -> None:
    figure = require("matplotlib.figure", "plot", "--plot").Figure(size, layout="constrained")
    draw(figure.add_subplot())
    with _replacing(path) as draft:
        figure.savefig(draft, dpi=150, format=path.suffix[1:].lower())
