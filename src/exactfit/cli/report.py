"""Print a result, as text or as JSON."""

import errno
import io
import json
import math
import os
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np

from .. import __version__
from .._core.results import status_in_words, text_table
from .selection import Selection
from .tables import listed, printable
from .text import STANDARD_STREAM

_MOST_ROWS, _MOST_COLUMNS = 20, 8  # of a printed table
_CLOSED_PIPE = errno.EPIPE, errno.EINVAL  # the second is Windows' word for it


@contextmanager
def unless_closed(stream: TextIO | None) -> Iterator[TextIO]:
    """A reader that has seen enough, as `head` has, is no error."""
    stream = stream or io.StringIO()
    try:
        yield stream
        stream.flush()
    except OSError as error:
        if error.errno not in _CLOSED_PIPE:
            raise
        with open(os.devnull, "w") as nowhere:  # Python flushes once more as it exits
            os.dup2(nowhere.fileno(), stream.fileno())


def say(options: Namespace, text: str) -> None:
    """On standard output, unless --output has taken it."""
    with unless_closed(sys.stderr if getattr(options, "output", None) == STANDARD_STREAM else sys.stdout) as stream:
        encoding = stream.encoding or "utf-8"  # on Windows, a pipe or a file gets a code page, which lacks most letters
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def show(options: Namespace, values: dict[str, Any], text: str, data: Selection | None = None) -> None:
    """The values under --json, and otherwise the text, each with what was read."""
    if not options.json:
        say(options, text if data is None else f"{_provenance(data)}\n\n{text}")
        return
    if data is not None:
        values = {
            **values,
            "n_rows": len(data.X),
            "columns": data.names,
            "notes": data.notes,
            "skipped_rows": np.flatnonzero(~data.kept) + 1,
        }
    settings = {name: value for name, value in vars(options).items() if name not in ("run", "command", "json")}
    record = values | {"version": __version__, "command": options.command, "settings": settings}
    say(options, json.dumps(plain(record), allow_nan=False))


def _provenance(data: Selection) -> str:
    lines = [f"Read {len(data.kept):,} rows. Columns used: {listed(data.names)}.", *data.notes]
    return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def in_lines(values: dict[str, Any], tol: float | None = None) -> str:
    if "status" in values:
        values = {**values, "status": status_in_words(values["status"], values["gap"], tol)}
    lines, width = [], max([12, *map(len, values)])
    for name, value in values.items():
        if value is not None:
            lines.append(f"{name.replace('_', ' '):<{width}} {_printed(name, value)}")
    return "\n".join(lines)


def _printed(name: str, value: Any) -> str:
    if name == "gap":
        return f"{100 * value:.3g}%"
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def manifold_in_lines(fit: Any, names: list[str]) -> str:
    """What is not proven is said in words, or left out."""
    values = {name: getattr(fit, name) for name in names}
    values["reach"] = fit.reach or "none proven"
    values["volume"] = fit.volume if fit.log_volume < math.inf else "none proven"
    values["explained"] = f"{100 * fit.explained:.6g}% of the variance"
    if math.isnan(fit.gap):
        values |= {"lower_bound": None, "gap": None}
    losses = [[name, f"{loss:.4g}"] for name, loss in fit.candidates.items()]
    lines = [in_lines(values, fit.tol), "", *text_table([["candidate", "held-out loss"], *losses])]
    lines += [f"Not {name}, as {reason}." for name, reason in fit.withheld.items()]
    if len(fit.pieces) > 1:
        rows = [
            [str(j), piece.topology, f"{piece.reach:.4g}", f"{piece.loss:.4g}"] for j, piece in enumerate(fit.pieces)
        ]
        lines += ["", *text_table([["piece", "topology", "reach", "loss"], *rows[:_MOST_ROWS]])]
    return "\n".join(lines)


def branches_in_lines(fit: Any) -> str:
    """A branch's parent is the one from whose end it leaves."""
    lengths = np.bincount(fit.edge_branch, np.linalg.norm(np.subtract(*fit.vertices[fit.edges.T]), axis=1))
    sizes = np.bincount(fit.branch, minlength=len(lengths))
    rows = [["branch", "parent", "rows", "length", "support"]]
    for branch, support in enumerate(fit.support[:_MOST_ROWS]):
        fork = fit.edges[(fit.edge_branch == branch).argmax(), 0]
        parent = str(fit.edge_branch[fork - 1]) if fork else "root"
        shown = "unknown" if math.isnan(support) else f"{support:.0%}"
        rows.append([str(branch), parent, str(sizes[branch]), f"{lengths[branch]:.4g}", shown])
    return "\n".join(text_table(rows) + ["(--json gives every branch)"] * (len(lengths) > _MOST_ROWS))


def centers_in_lines(names: list[str], centers: np.ndarray, sizes: np.ndarray) -> str:
    """The sizes are counts of rows, or else sums of weights."""
    rows = [["cluster", "rows" if sizes.dtype.kind == "i" else "weight", *map(printable, names[:_MOST_COLUMNS])]]
    rows += [
        [str(j), f"{sizes[j]:.12g}", *(f"{x:.7g}" for x in center[:_MOST_COLUMNS])]
        for j, center in enumerate(centers[:_MOST_ROWS])
    ]
    lines = text_table(rows)
    if len(centers) > _MOST_ROWS or len(names) > _MOST_COLUMNS:
        lines.append("(--json gives the whole table)")
    return "\n".join(lines)


def classes_in_lines(classes: Any, sizes: np.ndarray) -> str:
    """A break is written in full, so that it can be copied into a legend."""
    rows = [
        [str(j), str(sizes[j]), repr(float(classes.breaks[j + 1])), f"{center:.7g}"]
        for j, center in enumerate(classes.centers)
    ]
    return "\n".join(text_table([["class", "rows", "up to", "mean"], *rows]))


def plain(value: Any) -> Any:
    """As JSON holds it. JSON has no infinity or NaN; they become null."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "fiub" and np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, dict):
        return {name: plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, range):
        return [value[0], value[-1]]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
