"""Ticks whose labels never touch, whatever size, limits or point of view the axes come to have.

This module imports matplotlib, so it is itself imported only once there are axes.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from matplotlib import ticker
from mpl_toolkits.mplot3d import proj3d

from .._core.types import Floats
from ._words import width_of

_BINS = (7, 5, 4, 3, 2, 1)  # the spacings to try, finest first
_DIGITS = 12  # enough to tell apart ticks far from zero, and too few to show their rounding
_PLAIN_RANGE = (1e-4, 1e6)  # of numbers that need no exponent
_SPACE = 0.7  # between two labels, in the font's size
_LINE = 1.3  # from one label to the next above it, in the font's size
_CORNER = 0.08  # the share of a 3-D axis at each end where a label would meet those of the next axis


def on_page(ax: Any, points: Floats) -> Floats:
    """Where points of the data lie in the figure, in typographic points."""
    if ax.name == "3d":
        points = np.column_stack(proj3d.proj_transform(*points.T, ax.get_proj())[:2])
    return ax.transData.transform(points) * 72 / ax.figure.dpi


def widest_label(axis: Any, ticks: Floats) -> float:
    """In points."""
    labels = axis.get_major_formatter().format_ticks(ticks)
    return max((width_of(label, axis.majorTicks[0].label1, ismath="$" in label) for label in labels), default=0)


class Spaced(ticker.Locator):
    """The ticks of the first of several locators whose labels have room, chosen anew at each drawing.

    One tick shows no scale, so the ends of a crowded choice come before that.
    """

    axis: Any

    def __init__(self, choices: Sequence[ticker.Locator]) -> None:
        self.choices = choices

    def __call__(self) -> Any:
        return self.tick_values(*self.axis.get_view_interval())

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        self.choices[0].set_axis(self.axis)
        return self.choices[0].nonsingular(v0, v1)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted([vmin, vmax])
        span = high - low
        margin = _CORNER * span if self.axis.axes.name == "3d" else -(10.0**-_DIGITS) * span
        ends = np.empty(0)
        for choice in self.choices:
            ticks = np.array(choice.tick_values(low, high), float)
            ticks = ticks[(low + margin <= ticks) & (ticks <= high - margin)]
            if low <= 0:
                ticks[np.abs(ticks) < 10.0**-_DIGITS * span] = 0
            if len(ticks) > 1 and self._have_room(ticks):
                return ticks
            if len(ticks) > 1 or len(ends) < len(ticks):
                ends = np.unique(ticks[[0, -1]])
        return ends if len(ends) > 1 and self._have_room(ends) else ends[:1]

    def _have_room(self, ticks: Floats) -> bool:
        ax, font = self.axis.axes, self.axis.majorTicks[0].label1
        names = "xyz" if ax.name == "3d" else "xy"
        points = np.tile([np.mean(getattr(ax, f"get_{name}lim")()) for name in names], (len(ticks), 1))
        points[:, names.index(self.axis.axis_name)] = ticks
        across, down = np.abs(np.diff(on_page(ax, points), axis=0)).T
        width = widest_label(self.axis, ticks)
        size = font.get_fontsize()
        return bool(np.all((across >= width + _SPACE * size) | (down >= _LINE * size)))


def _number(value: float, _: int | None = None) -> str:
    """Each label is whole in itself, since a shared exponent or offset would lie on the title or the axis's name."""
    if value == 0 or _PLAIN_RANGE[0] <= abs(value) < _PLAIN_RANGE[1]:
        return ticker.Formatter.fix_minus(f"{value:.{_DIGITS}g}")
    words = np.format_float_scientific(value, _DIGITS - 1, trim="-", exp_digits=1, unique=False)
    return ticker.Formatter.fix_minus(words.replace("+", ""))


def _angle(value: float, _: int | None = None) -> str:
    turns = Fraction(round(2 * value / math.pi), 2)
    if turns == 0:
        return "0"
    multiple = "" if turns.numerator == 1 else turns.numerator
    return rf"${multiple}\pi$" if turns.denominator == 1 else rf"${multiple}\pi/2$"


def _set(axis: Any, choices: Sequence[ticker.Locator], words: Any = _number) -> None:
    axis.set_major_locator(Spaced(choices))
    axis.set_major_formatter(ticker.FuncFormatter(words))
    axis.set_minor_formatter(ticker.NullFormatter())


def _even(integer: bool = False) -> list[ticker.Locator]:
    return [ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=1) for bins in _BINS]


def numbers(axis: Any, integer: bool = False) -> None:
    _set(axis, _even(integer))


def angles(axis: Any) -> None:
    _set(axis, [ticker.MultipleLocator(step * math.pi) for step in (0.5, 1, 2)], _angle)


def powers(axis: Any) -> None:
    """For a logarithmic axis, which may span far less than a decade."""
    within_decades = [ticker.LogLocator(subs=subs, numticks=_BINS[0]) for subs in [(1, 2, 5), (1, 3)]]
    _set(axis, [*within_decades, *(ticker.LogLocator(numticks=bins + 1) for bins in _BINS), *_even()])


def among(axis: Any, values: Sequence[float]) -> None:
    """All of the values, or every second or third."""
    _set(axis, [ticker.FixedLocator(values[::stride]) for stride in (1, 2, 3)])
    axis.set_minor_locator(ticker.NullLocator())
