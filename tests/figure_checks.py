"""Find the texts of a figure that touch each other or a colour bar, or that leave the page."""

import itertools
from unittest import mock

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.path import Path


def outlines(figure):
    """Each line of text that is really drawn, with its turned rectangle in pixels."""
    found = []

    def record(renderer, gc, x, y, words, font, angle, ismath=False, mtext=None):
        width, height, descent = renderer.get_text_width_height_descent(words, font, ismath)
        corners = np.array([0, width, width + 1j * height, 1j * height, 0]) - 1j * descent
        corners = corners * np.exp(1j * np.radians(angle)) + x + 1j * (renderer.height - y)
        found.append((words, Path(np.c_[corners.real, corners.imag])))

    with mock.patch.object(RendererAgg, "draw_text", record):
        FigureCanvasAgg(figure).draw()
    return found


def faults(figure):
    texts = outlines(figure)
    bars = [
        ("a colour bar", Path(ax.bbox.corners()[[0, 1, 3, 2, 0]]))
        for ax in figure.axes
        if ax.get_label() == "<colorbar>"
    ]
    found = [f"{words!r} is cut off" for words, box in texts if figure.bbox.padded(1).count_contains(box.vertices) < 5]
    pairs = itertools.combinations(texts + bars, 2)
    return found + [f"{one!r} touches {other!r}" for (one, a), (other, b) in pairs if a.intersects_path(b)]
