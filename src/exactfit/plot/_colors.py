"""Colours that readers with colour blindness can tell apart, and the bars that explain them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.types import Floats, Indices
from ._words import PLAIN, room, set_label, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Petroff, "Accessible color sequences for data visualization" (2021). Matplotlib has them only from 3.10 on.
DISTINCT = (
    "#3f90da",
    "#ffa90e",
    "#bd1f01",
    "#94a4a2",
    "#832db6",
    "#a96b59",
    "#e76300",
    "#b9ac70",
    "#717581",
    "#92dadd",
)
FIT, BOUND, LIMIT, INK = "#1f5fa8", "#e08600", "#bd1f01", "#111111"
TURN = 2 * math.pi

_SHADE = 0.87  # twilight begins and ends in a near white, which would vanish on paper
_NAME_SHARE = 0.3  # of the axes' width, for the names beside a key


def scale(values: Floats, period: float | None = None) -> dict[str, Any]:
    """The keywords with which `scatter` shows numbers. With a period, the colours come round to their start."""
    from matplotlib import colormaps, colors

    if period is None:
        norm = colors.Normalize()
        norm.autoscale(np.ma.masked_invalid(values))
        return {"c": values, "cmap": "viridis", "norm": norm}
    cycle = colors.ListedColormap(_SHADE * colormaps["twilight"](np.linspace(0, 1, 256))[:, :3])
    return {"c": values % period, "cmap": cycle, "norm": colors.Normalize(0, period)}


def add_scale(ax: "Axes", dots: Any, name: Any, *, angular: bool = False) -> None:
    """A colour bar for dots that were coloured by `scale`."""
    from . import _ticks

    axis = _add_bar(ax, dots.norm, dots.cmap, name)
    if angular:
        _ticks.angles(axis)
    else:
        _ticks.numbers(axis)


def of_groups(groups: Indices, points: Floats, count: int) -> np.ndarray:
    """Each point's colour. Where groups outnumber the colours, each takes the one whose nearest user is farthest."""
    from matplotlib.colors import to_rgba_array

    palette = to_rgba_array(DISTINCT)
    if count <= len(palette):
        return palette[groups]
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(groups, column) / sizes for column in points.T])
    clearance = np.full((len(palette), len(means)), np.inf)
    chosen = np.empty(len(means), np.intp)
    for group, mean in enumerate(means):
        chosen[group] = color = clearance[:, group].argmax()
        clearance[color] = np.minimum(clearance[color], np.square(means - mean).sum(axis=1))
    return palette[chosen[groups]]


def add_key(ax: "Axes", names: Sequence[Any], title: str) -> None:
    """A bar that names the colours of `of_groups`, if each stands for one of several groups."""
    from matplotlib import colors

    count = len(names)
    if not 1 < count <= len(DISTINCT):
        return
    width, height = room(ax)
    axis = _add_bar(ax, colors.Normalize(-0.5, count - 0.5), colors.ListedColormap(DISTINCT[:count]), title)
    words = [f"{name:.15g}" if isinstance(name, float) else name for name in names]  # 1, and not 1.0
    labels = [wrapped(name, axis.label, _NAME_SHARE * width) for name in words]
    lines = max(label.count("\n") + 1 for label in labels)
    size = min(axis.majorTicks[0].label1.get_fontsize(), 0.6 * height / (count * lines))  # leaves space between them
    axis.set_ticks(range(count), labels, fontsize=size, **PLAIN)
    axis.set_tick_params(length=0)
    axis.set_inverted(True)


def _add_bar(ax: Any, norm: Any, cmap: Any, name: Any) -> Any:
    """Return the bar's long axis. Beside 3-D axes it is shorter, and keeps clear of the third axis's name."""
    from matplotlib.cm import ScalarMappable

    shrink = 0.7 if ax.name == "3d" else 1.0
    pad = 0.15 if ax.name == "3d" and not ax.figure.get_constrained_layout() else 0.03
    length = 0.9 * shrink * room(ax)[1]
    bar = ax.figure.colorbar(ScalarMappable(norm, cmap), ax=ax, pad=pad, shrink=shrink, aspect=25, fraction=0.08)
    bar.ax.tick_params(labelsize=ax.xaxis.majorTicks[0].label1.get_fontsize())
    set_label(bar.ax.yaxis, name, length, ax.xaxis.label.get_fontsize())
    return bar.ax.yaxis
