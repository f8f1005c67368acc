"""The rows that a search works on: a bounded number of them, on the axes that hold any signal."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from exactfit._core import checks
from exactfit._core.axes import on_axes, principal_axes
from exactfit._core.moments import squared_norms
from exactfit._core.rows import Rows, thinned
from exactfit._core.run import Run
from exactfit._core.span import power_of_two
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..frame import Frame

MOST_ROWS = 16_000  # a fit's error falls as the number of its coefficients over this, and is then a few per cent
MOST_AXES = 160
_MOST_ENTRIES = 1 << 24  # of a float64 copy of the rows
_AXIS_ROWS = 4000
_ALL_AXES = 8  # so few cost little, and a weak bend may hide among them
_LOUD = 0.004  # an axis with this share of the variance is kept even if its equals make it look like noise
_HELD_OUT = 6  # one row in so many
_STRAY = 6.0  # times the upper quartile of the distances: seven deviations of noise along one normal
_LEAST_CAP = 1e-3  # of the variance: without noise, a row this near is missed by the fit and is no stray
_GULF = 4.0  # rows are far if none lies between them and this factor nearer to the middle


def least_rows(dim: int) -> int:
    """Distinct ones, for a fit of this dimension."""
    return 8 if dim == 1 else 4 * dim + 16


class Table(NamedTuple):
    """Distinct rows in random order, in float64, dense or CSR."""

    rows: Any
    masses: Floats  # positive shares of the whole input's weight

    def take(self, which: np.ndarray) -> "Table":
        return Table(self.rows[np.flatnonzero(which)], self.masses[which])


def table_of(rows: Rows, most: int, rng: np.random.Generator) -> Table:
    """All the distinct rows, or about `most` of them, or fewer if they are very wide."""
    entries_a_row = max(rows.X.size / rows.X.shape[0], 1)
    chosen, masses = thinned(rows.masses, min(most, max(int(_MOST_ENTRIES / entries_a_row), _AXIS_ROWS // 2)), rng)
    return Table(checks.points(rows.X[rows.row_of[chosen]]), masses)


def far_rows(table: Table) -> np.ndarray:
    """Which rows lie beyond a gulf, as fill values do. They would drown the others' detail in any common frame."""
    middle = table.rows[:: len(table.masses) // 200 + 1]
    middle = np.median(middle, axis=0) if isinstance(middle, np.ndarray) else np.zeros(middle.shape[1])
    squares = nearest_center(table.rows, middle[None], n_jobs=1)[1]
    outer = np.sort(squares)[max(len(squares) // 2, 1) :]
    gulfs = np.flatnonzero(outer[1:] > _GULF**2 * outer[:-1])
    return squares > (outer[gulfs[0]] if len(gulfs) else math.inf)


@dataclass(frozen=True)
class Sample:
    """Row i is `frame.place(points[i])`, but for a squared distance of `lost[i]` in the units of the points."""

    frame: Frame
    points: Floats
    lost: Floats
    weights: Floats  # they sum to 1
    held_out: np.ndarray
    variance: float  # of the whole rows, in the units of the points; between 1/4 and 1, or 0
    signal: int  # the leading axes that stand out from noise
    optimism: float = 1.0  # as the function of that name gives it, if it was measured

    @property
    def testing_weights(self) -> Floats:
        """Those of the held-out rows.

        A heavy row stands for many draws, some held out and some not, so it is shared.
        """
        return np.where(self.weights > _HELD_OUT * np.median(self.weights), 1 / _HELD_OUT, self.held_out) * self.weights

    @property
    def training_weights(self) -> Floats:
        return self.weights - self.testing_weights

    def cap(self, squares: Floats, weights: Floats) -> float:
        """The squared distance from a fit beyond which a row is a stray, given some rows' squared distances."""
        step = len(squares) // 2000 + 1
        usual = np.quantile(squares[::step], 0.75, weights=weights[::step], method="inverted_cdf")
        return max(_STRAY**2 * float(usual), _LEAST_CAP * self.variance)

    def narrowed(self, least_axes: int) -> Self:
        """The same rows on fewer axes."""
        count = max(self.signal, least_axes)
        return replace(
            self,
            frame=self.frame._replace(axes=self.frame.axes[:count]),
            points=np.ascontiguousarray(self.points[:, :count]),
            lost=self.lost + squared_norms(self.points[:, count:]),
        )

    def head(self, count: int) -> Self:
        """The first rows, which are a random sample."""
        weights = self.weights[:count] / self.weights[:count].sum()
        return replace(
            self, points=self.points[:count], lost=self.lost[:count], weights=weights, held_out=self.held_out[:count]
        )


def sample_of(
    table: Table, least_axes: int, budget: Budget, rng: np.random.Generator, run: Run, *, wanted_axes: int = 0
) -> Sample:
    """It keeps the axes of signal, and `wanted_axes` if it has found so many.

    A small budget buys fewer axes, from fewer rows.
    """
    run.hold_blas()
    n, m = table.rows.shape
    weights = table.masses / table.masses.sum()
    width = max(table.rows.size / n, 1)
    most_axes, axis_rows = max(min(MOST_AXES, m), least_axes), min(n, _AXIS_ROWS)
    while _axes_work(n, axis_rows, m, width, most_axes) > budget.left and most_axes > max(least_axes, _ALL_AXES):
        most_axes = max(most_axes // 2, least_axes)
        axis_rows = min(max(axis_rows // 2, 8 * most_axes), n)
    budget.spend(_axes_work(n, axis_rows, m, width, most_axes))
    origin, axes = principal_axes(table.rows[:axis_rows], weights[:axis_rows], most_axes, rng)
    squares = nearest_center(table.rows, origin[None], n_jobs=run.threads)[1]
    scale = power_of_two(math.sqrt(float(weights @ squares)))
    points = on_axes(table.rows, origin, axes) / scale
    squares = squares / scale / scale
    variance = float(weights @ squares)
    signal = _signal_axes(weights @ points**2, variance, axis_rows, m)
    lost = np.maximum(squares - squared_norms(points), 0)
    held_out = np.arange(n) % _HELD_OUT == _HELD_OUT - 1
    whole = Sample(Frame(origin, axes, scale), points, lost, weights, held_out, variance, signal)
    return whole.narrowed(max(least_axes, wanted_axes))


def optimism(table: Table, sample: Sample, dim: int, budget: Budget, rng: np.random.Generator) -> float:
    """The factor by which held-out losses are too low, because the held-out rows also helped to choose the axes.

    It is measured on the flat, which the axes alone decide. It matters only for wide, noisy rows.
    """
    training = np.flatnonzero(sample.training_weights[:_AXIS_ROWS])
    testing = np.flatnonzero(sample.testing_weights[:_AXIS_ROWS])
    n, m = table.rows.shape
    if m <= _ALL_AXES or not len(testing):
        return 1.0
    budget.spend(_axes_work(len(testing), len(training), m, table.rows.size / n, dim))
    origin, axes = principal_axes(table.rows[training], sample.training_weights[training], dim, rng)
    unseen = Frame(origin, axes).split(table.rows[testing])[1] / sample.frame.scale**2
    seen = squared_norms(sample.points[testing, dim:]) + sample.lost[testing]
    return max(float(np.median((unseen + 1e-300) / (seen + _LEAST_CAP * sample.variance + 1e-300))), 1.0)


def _axes_work(n: int, axis_rows: int, m: int, width: float, axes: int) -> float:
    return _rates.AXES(n * width, axes * width * (n + 8 * axis_rows), axes * axes * (m + axes))


def _signal_axes(variances: Floats, total: float, n: int, m: int) -> int:
    """How many axes stand out from the spectrum of noise with the mean variance of the rest (Marchenko and Pastur)."""
    rest = (total - np.r_[0, variances.cumsum()[:-1]]) / (m - np.arange(len(variances)))
    edge = 1.05 * (1 + math.sqrt(m / n)) ** 2  # with room for the largest eigenvalue's own scatter
    noisy = variances <= edge * rest + 1e-13 * total
    count = int(noisy.argmax()) if noisy.any() else len(variances)
    return max(count + 2, _ALL_AXES, int(np.count_nonzero(variances > _LOUD * total)))
