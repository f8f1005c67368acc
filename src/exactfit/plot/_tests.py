"""Figures of statements about the population."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._colors import BOUND, FIT, INK, LIMIT
from ._view import axes_of, label_axes
from ._words import PLAIN, add_legend, confidence, font_size, room, set_title, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAD = 0.15  # in dimensions, so that an interval of one dimension shows as a band
_ROW_UNITS = 5.5  # font sizes to a test: its bar, two lines of its family's name, and its share of the legend


def interval(test: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the interval of a `manifold_test`, or of each in a sequence, against its `max_loss`.

    An arrow says that no upper end is proven. The legend gives the lowest confidence among the tests.
    """
    tests = list(test) if isinstance(test, Sequence) else [test]
    if not tests:
        raise ValueError("test is empty")
    ax = axes_of(ax, figsize=(7, 1.5 + 0.6 * len(tests)))
    marks = [x for t in tests for x in (t.lower, t.upper, t.max_loss) if math.isfinite(x)]
    right = 1.2 * max(marks) or 1.0
    far = 0.95 * right  # where an open end has its arrow
    width, height = room(ax)
    unit = min(height / len(tests) / _ROW_UNITS, font_size(ax))  # the size of a font, in points
    for row, t in enumerate(tests):
        is_open = math.isinf(t.upper)
        bar: dict[str, Any] = {"linewidth": 0.6 * unit, "solid_capstyle": "butt", "markevery": [0] if is_open else None}
        ax.plot([t.lower, min(t.upper, far)], [row, row], "|-", color=FIT, markersize=1.2 * unit, **bar)
        if is_open:
            ax.plot(far, row, ">", color=FIT, markersize=1.2 * unit)
        ax.plot(t.max_loss, row, "d", color=LIMIT, markeredgecolor="white", markersize=unit)
        name = ax.annotate("", (0, row), (3, 0.8 * unit), textcoords="offset points", size=0.9 * unit, **PLAIN)
        name.set_text(wrapped(t.family, name, 0.9 * width))

    ax.plot([], [], color=FIT, linewidth=4, label=f"best loss ({100 * (1 - max(t.delta for t in tests)):.6g}%)")
    ax.plot([], [], "d", color=LIMIT, label="max_loss")
    label_axes(ax, ["mean squared distance"])
    ax.set_yticks(range(len(tests)), [t.verdict for t in tests], size=unit)
    ax.set(xlim=(0, right), ylim=(len(tests) - 0.6, -0.8))
    add_legend(ax)
    return ax


def dimension(result: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw an estimate of the dimension against scale. For a `dimension_test`, add its proven interval as a band.

    The band is proven at the test's reach, which a bar marks. Thin steps show the ends that the training rows forecast
    at other reaches.
    """
    ax = axes_of(ax)
    from . import _ticks

    is_test = hasattr(result, "estimation")
    estimate = result.estimation if is_test else result
    highest = 3.0  # so that a curve's figure has room above it
    title = []
    if estimate is not None:  # a test that an earlier release stored has none
        ax.plot(estimate.scales, estimate.by_scale, ".-", color=INK, label="by radius", zorder=3)
        ax.axhline(estimate.dimension, color=INK, linestyle=":", linewidth=1, label="estimate")
        highest = max(highest, estimate.dimension, *estimate.by_scale)
        title.append(f"estimate {estimate.dimension}")
    if is_test:
        _draw_forecast(result, ax)
        _draw_proven(result, ax)
        highest = max(highest, result.upper, result.band.max())
        title += [f"proven {_ends(result)}", f"at reach {result.reach:.3g}", confidence(result.delta)]

    label_axes(ax, ["radius or reach" if is_test else "radius", "dimension"])
    if is_test or len(estimate.scales):  # a few distinct points have no scales
        ax.set_xscale("log")
        _ticks.powers(ax.xaxis)
    ax.set_yscale("symlog", linthresh=4, base=2, linscale=2)
    ax.set_ylim(-0.25, 1.1 * highest)
    _ticks.among(ax.yaxis, [tick for tick in (0, 1, 2, 3, *(4 << j for j in range(30))) if tick <= 1.1 * highest])
    set_title(ax, title)
    add_legend(ax)
    return ax


def _ends(test: Any) -> str:
    if test.lower == test.upper:
        return str(test.lower)
    return f"at least {test.lower}" if test.witness is None else f"{test.lower} to {test.upper}"


def _draw_forecast(test: Any, ax: "Axes") -> None:
    for end, label in zip(test.band.T, ["forecast", None], strict=True):
        ax.step(test.scales, end, where="mid", color=BOUND, linewidth=1, label=label)
    ax.fill_between(test.scales, test.band[:, 0], test.band[:, 1], step="mid", color=BOUND, alpha=0.08, linewidth=0)


def _draw_proven(test: Any, ax: "Axes") -> None:
    """Where no upper end is proven, the bar ends in an arrow."""
    ax.axhspan(test.lower - _PAD, test.upper + _PAD, color=FIT, alpha=0.15, linewidth=0, label="proven")
    is_open = test.witness is None and test.lower < test.upper
    if is_open:
        ax.plot(test.reach, test.upper, "^", color=FIT, markersize=10)
    ax.plot(
        [test.reach] * 2, [test.lower, test.upper], "o-", color=FIT, linewidth=3, markevery=[0] if is_open else None
    )
