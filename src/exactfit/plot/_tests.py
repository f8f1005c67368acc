"""Figures of statements about the population."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._view import BOUND, FIT, LIMIT, axes_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PAD = 0.15  # in dimensions, so that an interval of one dimension shows as a band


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


def dimension(result: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw an estimate of the dimension against scale. For a `dimension_test`, add its proven interval as a band.

    The band is proven at the test's reach, which a bar marks. Thin steps show the ends that the training rows forecast
    at other reaches.
    """
    ax = axes_of(ax)
    is_test = hasattr(result, "estimation")
    estimate = result.estimation if is_test else result
    highest = 3.0  # so that a curve's figure has room above it
    if estimate is not None:  # a test that an earlier release stored has none
        ax.plot(estimate.scales, estimate.by_scale, ".-", color="black", label="estimate at each radius")
        ax.axhline(estimate.dimension, color="black", linestyle=":", label=f"estimate: {estimate.dimension}")
        highest = max(highest, estimate.dimension, *estimate.by_scale)
    if is_test:
        _draw_forecast(result, ax)
        _draw_proven(result, ax)
        highest = max(highest, result.upper, result.band.max())

    ax.set(xlabel="radius or reach" if is_test else "radius", ylabel="dimension")
    if is_test or len(estimate.scales):  # a few distinct points have no scales
        ax.set_xscale("log")
    ax.set_yscale("symlog", linthresh=4, base=2, linscale=2)
    ticks = [tick for tick in (0, 1, 2, 3, *(4 << j for j in range(30))) if tick <= highest]
    ax.set_yticks(ticks, list(map(str, ticks)))
    ax.set_ylim(-0.25, 1.15 * highest)
    ax.legend(frameon=False, ncols=2, fontsize="small", loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def _draw_forecast(test: Any, ax: "Axes") -> None:
    for end, label in zip(test.band.T, ["forecast ends at each reach", None], strict=True):
        ax.step(test.scales, end, where="mid", color=BOUND, linewidth=1, label=label)


def _draw_proven(test: Any, ax: "Axes") -> None:
    """Where no upper end is proven, the bar ends in an arrow."""
    if test.lower == test.upper:
        ends = str(test.lower)
    else:
        ends = f"at least {test.lower}" if test.witness is None else f"{test.lower} to {test.upper}"
    label = f"proven at reach {test.reach:.3g}: {ends} ({100 * (1 - test.delta):.6g}%)"
    ax.axhspan(test.lower - _PAD, test.upper + _PAD, color=FIT, alpha=0.15, linewidth=0, label=label)
    is_open = test.witness is None and test.lower < test.upper
    if is_open:
        ax.plot(test.reach, test.upper, "^", color=FIT, markersize=10)
    ax.plot(
        [test.reach] * 2, [test.lower, test.upper], "o-", color=FIT, linewidth=3, markevery=[0] if is_open else None
    )
