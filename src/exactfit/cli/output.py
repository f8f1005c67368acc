"""Write files whole or not at all."""

import csv
import io
import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from .._core.extras import require
from .._core.files import check_writable, replacing
from .._core.parallel import chunks
from .reading import FOREIGN, PARQUET
from .report import unless_closed
from .text import COMPRESSED, STANDARD_STREAM

_WRITTEN_TOGETHER = 4096  # rows


def check_destinations(given: dict[str, Path], inputs: list[Path]) -> None:
    """`given` has the files to write, by option."""
    for option, path in given.items():
        if path == STANDARD_STREAM and option != "--output":
            raise ValueError(f"{option} needs the name of a file")
    paths = {option: path for option, path in given.items() if path != STANDARD_STREAM}
    for first, second in itertools.combinations(paths, 2):
        if paths[first].resolve() == paths[second].resolve():
            raise ValueError(f"{first} and {second} are both {paths[first]}")
    for path in paths.values():
        if any(_is_part_of(path, source) for source in inputs):
            raise ValueError(f"{path} is an input, or inside one, and will not be written; choose another name")
        check_writable(path)
    table, figure, data = map(paths.get, ("--output", "--plot", "--save-data"))
    if data and data.suffix.lower() != ".npz":
        raise ValueError(f"--save-data needs a name that ends in .npz, not {data.name}")
    if table and table.suffix.lower() in (*PARQUET, *FOREIGN, *COMPRESSED):
        raise ValueError(f"--output writes text or .npy, not {table.suffix}")
    if figure:
        formats = require("matplotlib.backend_bases", "plot", "--plot").FigureCanvasBase.get_supported_filetypes()
        if figure.suffix[1:].lower() not in formats:
            raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {figure.name}")


def _is_part_of(path: Path, source: Path) -> bool:
    """Standard input may be redirected from the file, and a folder may hold a link to it."""
    if source != STANDARD_STREAM and source.is_dir():
        is_inside = path.resolve().is_relative_to(source.resolve())
        return is_inside or (
            path.exists() and any(_is_part_of(path, file) for file in source.rglob("*") if file.is_file())
        )
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if source == STANDARD_STREAM else source.stat())
    except OSError:
        return False


def write_table(path: Path, titles: list[str], values: np.ndarray) -> None:
    """A masked row is written as NaN, or as -1 in a .npy file of labels."""
    if path == STANDARD_STREAM:
        with unless_closed(sys.stdout) as stream:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", newline="")  # the same bytes as in a file, on every system
            _write_text(stream, ",", titles, values)
        return
    with replacing(path) as draft:
        if path.suffix.lower() == ".npy":
            with draft.open("wb") as binary:
                np.save(binary, np.ma.filled(values, np.nan if values.dtype.kind == "f" else -1))
            return
        with draft.open("w", encoding="utf-8", newline="") as file:
            _write_text(file, "\t" if path.suffix.lower() == ".tsv" else ",", titles, values)


def _write_text(file: TextIO, delimiter: str, titles: list[str], values: np.ndarray) -> None:
    """A title that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    writer.writerow(f"'{title}" if title.lstrip().startswith(tuple("=+-@")) else title for title in titles)
    for part in chunks(len(values), _WRITTEN_TOGETHER):
        rows = values[part].reshape(part.stop - part.start, -1).tolist()
        writer.writerows(["NaN"] * len(row) if row[0] is None else row for row in rows)


def write_data(path: Path, X: np.ndarray, weights: np.ndarray | None) -> None:
    """As the checker of proofs reads them."""
    arrays: dict[str, Any] = {"X": X} if weights is None else {"X": X, "weights": weights}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def write_figure(
    path: Path, draw: Callable[[Any], object], size: tuple[float, float] = (6.4, 4.8), projection: str | None = None
) -> None:
    """As journals ask: 300 dots an inch, and TrueType fonts in place of matplotlib's Type 3."""
    figure = require("matplotlib.figure", "plot", "--plot").Figure(size, layout="constrained")
    draw(figure.add_subplot(projection=projection))
    fonts = require("matplotlib", "plot", "--plot").rc_context({"pdf.fonttype": 42, "ps.fonttype": 42})
    with fonts, replacing(path) as draft:
        figure.savefig(draft, dpi=300, format=path.suffix[1:].lower())
