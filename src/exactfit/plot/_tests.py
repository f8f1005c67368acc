"""Figures of statements about the population."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._view import BOUND, FIT, LIMIT, axes_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def interval(test: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the interval of a `manifold_test`, or of each in a sequence, against its `max_loss`."""
    tests = list(test) if isinstance(test, Sequence) else [test]
    ax = axes_of(ax, figsize=(7, 1.5 + 0.6 * len(tests)))
    marks = [x for t in tests for x in (t.lower, t.upper, t.max_loss) if math.isfinite(x)]
    right = 1.15 * max(marks) or 1.0  # with room for the arrow of an open end
    for row, t in enumerate(tests):
        end = min(t.upper, right)
        first = row == 0
        ax.plot(
            [t.lower, end],
            [row, row],
            color=FIT,
            linewidth=7,
            solid_capstyle="butt",
            marker="|",
            markersize=14,
            markevery=None if math.isfinite(t.upper) else [0],
            clip_on=False,
            label=f"best loss, at {100 * (1 - t.delta):.6g}% confidence" if first else None,
        )
        if math.isinf(t.upper):
            ax.plot(end, row, ">", color=FIT, markersize=14, clip_on=False)
        ax.plot([t.max_loss] * 2, [row - 0.4, row + 0.4], "--", color=LIMIT, label="max_loss" if first else None)
    ax.set_yticks(range(len(tests)), [f"{t.family}\n{t.verdict}" for t in tests], parse_math=False)
    ax.set(xlabel="mean squared distance", xlim=(0, right), ylim=(len(tests) - 0.4, -0.6))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def dimension(test: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the interval of a `dimension_test`, over the band that its training rows forecast at each scale."""
    ax = axes_of(ax)
    lower, upper = test.band.T
    ax.fill_between(test.scales, lower, upper, step="mid", color=BOUND, alpha=0.25, linewidth=0, label="forecast")
    for end in lower, upper:
        ax.step(test.scales, end, where="mid", color=BOUND, linewidth=1)
    ax.plot(
        [test.reach] * 2,
        [test.lower, test.upper],
        "o-",
        color=FIT,
        linewidth=3,
        label=f"at {100 * (1 - test.delta):.6g}% confidence",
    )
    ax.set(xlabel="reach", ylabel="dimension", xscale="log")
    ax.set_yscale("symlog", linthresh=4, base=2, linscale=2)
    ticks = [tick for tick in (0, 1, 2, 3, *(4 << j for j in range(30))) if tick <= max(upper.max(), test.upper, 3)]
    ax.set_yticks(ticks, list(map(str, ticks)))
    ax.legend(frameon=False)
    return ax
