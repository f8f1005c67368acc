"""The box of 3-D axes: equal along every edge, with room about it for its labels.

This module imports matplotlib, so it is itself imported only once there are axes.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.transforms import Bbox

from ._ticks import widest_label

_LEAST_SIDE = 0.7  # over the longest; matplotlib puts the labels of a flatter box on each other
_SPARE = 1.1  # a side over the extent of what is drawn
# Matplotlib centres the labels of ticks, and the axes' names, about so many points from the box, whatever their size.
_OWN_TICK_PAD, _OWN_NAME_PAD = 8, 21
# The margins away from the upright axis, beside it and below, over that distance. Labels move out along a diagonal.
_AWAY, _BESIDE, _BELOW = 0.7, 1.45, 1.25
_SLACK = 2  # points, since those distances vary with the point of view


class _Margin(Artist):
    """It draws nothing. A layout leaves out the names of 3-D axes, and leaves room for this in their place."""

    axes: Any

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        ax = self.axes
        reach = max(_OWN_NAME_PAD + axis.labelpad + _height(axis.label) / 2 for axis in (ax.xaxis, ax.yaxis, ax.zaxis))
        is_right = ax.azim % 180 > 90  # the side of the upright axis
        left, right = (_AWAY, _BESIDE) if is_right else (_BESIDE, _AWAY)
        margins = np.array([[-left * reach, -_BELOW * reach], [right * reach, _height(ax.title) + 2 * _SLACK]])
        # About the whole place of the axes, and not their square, so that the layout's first round settles it.
        place = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
        return Bbox(place.get_points() + margins * ax.figure.dpi / 72)


def equalize(ax: Any) -> None:
    """Size the box to what has been drawn in it."""
    axes = ax.xaxis, ax.yaxis, ax.zaxis
    limits = np.array([axis.get_data_interval() for axis in axes])
    sides = _SPARE * np.ptp(limits, axis=1)
    sides = np.maximum(sides, _LEAST_SIDE * sides.max() or 1.0)
    x, y, z = limits.mean(axis=1)[:, None] + np.outer(sides, [-0.5, 0.5])
    ax.set(xlim=x, ylim=y, zlim=z)
    ax.set_box_aspect(sides / sides.max())
    for axis in axes:
        _part_labels(axis)
    ax.add_artist(_Margin()).set_clip_on(False)


def _part_labels(axis: Any) -> None:
    """Move the ticks' labels clear of the box, and the name clear of them."""
    half_width = widest_label(axis, axis.get_ticklocs()) / 2
    tick_pad = max(half_width - _OWN_TICK_PAD, 0)
    axis.set_tick_params(pad=tick_pad)
    axis.labelpad = _OWN_TICK_PAD + tick_pad + half_width + _SLACK + _height(axis.label) / 2 - _OWN_NAME_PAD


def _height(text: Any) -> float:
    """In points. A line is 1.2 times as high as its font."""
    return 1.2 * text.get_fontsize() * (text.get_text().count("\n") + 1)
