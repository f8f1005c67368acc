"""An atlas for a polynomial map from the 2-sphere.

In latitude and longitude the map is a trigonometric polynomial, whose coefficients bound every derivative. Two such
charts, at right angles, cover the sphere while keeping 45 degrees from their poles, as the halves of a tennis ball do.
"""

import math
from collections.abc import Callable

import numpy as np

from exactfit._core.types import Floats, Indices

from ..bounds.cells import Cells, Jets

_STEP = math.pi / 12  # the side of a first cell


def _on_sphere(charts: Indices, angles: Floats) -> Floats:
    latitude, longitude = angles.T
    points = np.c_[np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    return np.where(charts[:, None] == 0, points, points[:, [0, 2, 1]] * [-1, 1, 1])


def _stretch(by_latitude: float, by_longitude: float) -> float:
    """Within 45 degrees of a chart's equator, a unit step moves the longitude by at most sqrt(2)."""
    return math.hypot(by_latitude, 1.415 * by_longitude)


class Globe:
    def __init__(self, at: Callable[[Floats], Floats], degree: int) -> None:
        size = 2 * degree + 1
        angles = 2 * math.pi / size * np.argwhere(np.ones((size, size))).astype(np.float64)
        values = np.array(
            [at(_on_sphere(np.full(size * size, chart), angles)).reshape(size, size, -1) for chart in (0, 1)]
        )
        self._frequencies = np.fft.fftfreq(size, 1 / size)
        self._series = np.fft.fft2(values, axes=(1, 2)) / size**2
        powers = np.abs(self._frequencies) ** np.arange(5)[:, None]
        self._largest = powers @ np.linalg.norm(self._series, axis=3) @ powers.T  # each derivative's, anywhere
        self.width, self.terms = values.shape[3], size * size
        self._rates = np.full(2, float(degree))

    @property
    def stretch(self) -> float:
        """The most that the point moves for a unit step on the sphere."""
        return _stretch(self._largest[:, 1, 0].max(), self._largest[:, 0, 1].max())

    def cells(self, *, disjoint: bool = False) -> Cells:
        rows, columns, charts = (12, 24, 1) if disjoint else (6, 18, 2)
        places = np.argwhere(np.ones((charts, rows, columns)))
        middles = _STEP * (places[:, 1:] + 0.5 - [rows / 2, columns / 2])
        return Cells(places[:, 0], middles, np.full(middles.shape, _STEP / 2 * (1 if disjoint else 1 + 1e-9)))

    def jets(self, cells: Cells) -> Jets:
        """The series stops at the third order, and the fourth derivatives' bounds stand for the remainder."""
        n, size = len(cells.charts), len(self._frequencies)
        waves = (
            np.exp(1j * cells.middles[:, :, None, None] * self._frequencies)
            * (1j * self._frequencies) ** np.arange(4)[:, None]
        )
        derivatives = np.empty((n, 4, 4, self._series.shape[3]))
        for chart, series in enumerate(self._series):
            own = cells.charts == chart
            partial = (waves[own, 0].reshape(-1, size) @ series.reshape(size, -1)).reshape(-1, 4, *series.shape[1:])
            derivatives[own] = (waves[own, 1, None] @ partial).real
        orders, norms = np.add.outer(np.arange(5), np.arange(5)), np.zeros((n, 5, 5))
        norms[:, :4, :4] = np.linalg.norm(derivatives, axis=3)
        norms = np.where(orders < 4, norms, self._largest[cells.charts] * (orders == 4))
        return Jets.of(derivatives, norms, cells.halves, 1e-11 * float(self._largest[:, 0, 0].max()), self._rates)

    def edges(self, cells: Cells) -> np.ndarray:
        return np.zeros((len(cells.charts), 2, 2), bool)

    def path_lengths(self, first: Cells, second: Cells, speeds: Floats) -> Floats:
        """Along a great circle."""
        chords = np.linalg.norm(
            _on_sphere(first.charts, first.middles) - _on_sphere(second.charts, second.middles), axis=1
        )
        return 2 * np.arcsin(np.minimum(chords / 2, 1)) * _stretch(*speeds)
