"""Titles, labels and legends, as plain text that is wrapped to the size of its axes."""

import math
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.results import status_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.text import Text

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # since names may hold $, _ and %
_SIDE_IN_FONTS = 20  # the axes' side over the font's size, at which the labels take about a third of a panel
_LEAST_FONT = 7  # points; journals ask for no less
_MOST_LINES = 3  # of one name; more would crowd out the axes
_LEAST_CHARACTERS = 12  # on a line, so that ordinary words stay whole
_MOST_LEGEND = 0.6  # the share of the axes' height that may be cleared for a legend
_FULL_GAP = 0.9995  # prints as 100%, and says only that nothing was proven


def room(ax: "Axes") -> tuple[float, float]:
    """The width and height of the axes, in points."""
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    return (min(width, height),) * 2 if ax.name == "3d" else (width, height)


def font_size(ax: "Axes", setting: Any = "axes.labelsize") -> float:
    """The size that one of matplotlib's settings asks for, or less on axes that it would crowd."""
    from matplotlib import font_manager, rcParams

    asked = font_manager.FontProperties(size=rcParams[setting]).get_size_in_points()
    return min(asked, max(math.sqrt(math.prod(room(ax))) / _SIDE_IN_FONTS, _LEAST_FONT))


def width_of(words: str, like: "Text", ismath: bool = False) -> float:
    """In points, on one line, in the font of `like`."""
    from matplotlib.textpath import text_to_path

    return text_to_path.get_text_width_height_descent(words, like.get_fontproperties(), ismath)[0]


def wrapped(name: Any, like: "Text", width: float) -> str:
    """A name on lines of about `width` points. Control characters, which would spoil an SVG file, become spaces."""
    words = "".join(letter if letter.isprintable() else " " for letter in str(name))
    needed = width_of(words, like)
    if needed <= width:
        return words
    characters = max(int(len(words) * width / needed), _LEAST_CHARACTERS)
    return textwrap.fill(words, characters, max_lines=_MOST_LINES, placeholder="…")


def set_label(axis: Any, name: Any, width: float, size: float) -> None:
    axis.label.set_fontsize(size)
    axis.set_label_text(wrapped(name, axis.label, width), **PLAIN)


def set_title(ax: "Axes", phrases: Iterable[str]) -> None:
    """Join the phrases by commas, and begin a new line wherever the next one would pass the axes' edge."""
    size = font_size(ax, "axes.titlesize")
    ax.title.set_fontsize(size)
    lines: list[str] = []
    for phrase in phrases:
        if lines and width_of(f"{lines[-1]}, {phrase}", ax.title) <= room(ax)[0]:
            lines[-1] += f", {phrase}"
        else:
            lines.append(phrase)
    ax.set_title("\n".join(lines), fontsize=size, usetex=False)  # to TeX, % begins a comment


def add_legend(ax: "Axes", **options: Any) -> None:
    """Put a legend at the top of the axes, in as many columns as fit, and raise their limit until it hides nothing."""
    style = {"frameon": False, "handlelength": 1.5, "handletextpad": 0.5, "columnspacing": 1, "borderaxespad": 0.2}
    style["fontsize"] = 0.9 * font_size(ax, "legend.fontsize")
    for columns in range(len(ax.get_legend_handles_labels()[0]), 0, -1):
        legend = ax.legend(ncols=columns, loc="upper right", **style, **options)
        for text in legend.get_texts():
            text.update(PLAIN)
        across, down = np.divide(legend.get_window_extent().size, ax.bbox.size)
        if across <= 0.85:  # the layout may yet narrow the axes
            break
    cleared = min(1.25 * down, _MOST_LEGEND)  # and lower them
    bottom = ax.get_ylim()[0]  # this also brings the limits up to date
    top = (ax.transScale + ax.transLimits).inverted().transform((0, 1 / (1 - cleared)))[1]
    ax.set_ylim(bottom, top)


def field(fit: Any, name: str, default: Any) -> Any:
    """A result's field, or the estimator's attribute of the same meaning."""
    return getattr(fit, f"{name}_", getattr(fit, name, default))


def confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.6g}% confidence"


def proof(fit: Any) -> list[str]:
    """The phrases for a fit's loss, and for what is proven about it, if anything is."""
    status = field(fit, "status", None)
    if not isinstance(status, str):
        return []
    loss, gap, delta = f"loss {field(fit, 'loss', 0):.4g}", field(fit, "gap", 0), field(fit, "delta", None)
    if status == "unproven" or not gap < _FULL_GAP:  # the gap is NaN where no family was named
        return [loss]
    if status_in_words(status, gap, None) == "optimal":
        return [loss, "proven optimal"]
    return [loss, f"gap {100 * gap:.3g}%", *([] if delta is None else [f"at {confidence(delta)}"])]
