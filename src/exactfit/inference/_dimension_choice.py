"""Choose the scale and the witnesses for `dimension_test`, on the training rows. Nothing here affects validity.

Each scale gets a forecast of both ends. The one with the least upper end wins, and then that with the greatest lower
end. Losses are shares of the cap, as in `_dimension_interval`.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.run import Run
from .._core.types import Floats, Indices
from ..families import Points
from ..manifolds._dimension import Proposer
from ..manifolds.bounds.flatness import Flatness
from ..manifolds.shapes.points import PointSet
from ._budget import Budget
from ._dimension_interval import Choice, loss_at_most, losses_at_least
from ._flat import affordable_rows, flatness_of, mean_losses
from ._shuffled import Shuffled
from ._solve import solve
from ._upper import search_work

_SCALES = 2.0 ** np.arange(1, -6.1, -0.5)  # the reaches tried, in deviations of the rows
_NEARBY = (0, -1, 1, -2, 2, 4, 8)  # the dimensions of the graphs that are scored, about the likeliest


@dataclass(frozen=True)
class ChoiceWithBand(Choice):
    scales: Floats
    band: Indices  # the forecast of both ends at each scale
    pieces: int


class _Known(NamedTuple):
    shape: Any
    squares: Floats  # its squared distances from some training rows


class _Forecast(NamedTuple):
    reach: float
    lower: int
    upper: int
    margin: float  # the factor by which the less sure end is expected to hold


@dataclass(frozen=True)
class Criterion:
    """What the held-out rows will ask of a bound."""

    share: float
    delta: float  # for each end
    rows: int

    def upper_loss(self, squares: Floats, reach: float) -> float:
        return loss_at_most(squares, reach, self.delta, self.rows)

    def passes(self, squares: Floats, reach: float) -> bool:
        return self.upper_loss(squares, reach) <= self.share

    def lower_end(self, means: Floats, reach: float) -> tuple[int, float]:
        """The lower end to expect, and by what factor it rules out the dimension below."""
        losses = losses_at_least(means, reach, self.rows, self.delta)
        lower = int(np.count_nonzero(losses > self.share))
        return lower, losses[lower - 1] / self.share if lower else math.inf


def choose(
    training: Shuffled, reach: float | None, criterion: Criterion, budget: Budget, rng: np.random.Generator, run: Run
) -> ChoiceWithBand:
    rows = training[:]
    for_shapes = budget.part(0.5)
    for_graphs = budget.part(0.3)
    for_cells = budget.part(0.05)  # bounding them at every scale then takes about twice as much
    for_points = budget.part(0.05, most=0.1)
    proposer = Proposer(rows, criterion.passes, rng, run, for_shapes)
    pieces = 1
    deviation = proposer.deviation or 1.0
    largest = reach or _SCALES[0] * deviation
    measured = affordable_rows(training, for_cells)
    cells = flatness_of(measured, proposer.most, largest, for_cells, rng, run.part(0.25))
    points = _point_set(rows, pieces, for_points, rng, run.part(0.1, quiet=True))
    shapes = _Shapes(proposer, points, criterion)

    if shapes.least_passing(reach or min(points.shape.reach, largest)) > 0:
        excluded = criterion.lower_end(mean_losses(cells, reach, budget), reach)[0] if reach else 0
        proposer.fit_free_forms(reach, excluded)
    own_reaches = [each.shape.reach for each in shapes.with_reach(0.0) if 0 < each.shape.reach < largest]
    scales = [reach] if reach else sorted({*(deviation * _SCALES), *own_reaches}, reverse=True)

    forecasts = _forecasts(scales, shapes, cells, training, for_shapes)
    best = min(forecasts, key=lambda each: (each.upper, -each.lower, -each.margin))
    witnesses = shapes.witnesses(best, training, for_graphs)
    return ChoiceWithBand(
        reach=float(best.reach),
        most=proposer.most,
        witnesses=witnesses,
        scales=np.array(scales),
        band=np.array([(each.lower, each.upper) for each in forecasts], np.intp),
        pieces=pieces,
    )


def _point_set(rows: Any, count: int, budget: Budget, rng: np.random.Generator, run: Run) -> _Known:
    fit, work = solve(rows, Points(count), None, tol=0.0, prove=False, rng=rng, run=run, effort=budget.left)
    budget.spend(work)
    shape = PointSet(fit.centers)
    return _Known(shape, shape.squared_distance(rows))


@dataclass(frozen=True)
class _Shapes:
    """The shapes that have been fitted so far, and the means to fit more."""

    proposer: Proposer
    points: _Known
    criterion: Criterion

    def with_reach(self, reach: float) -> list[_Known]:
        known = [self.points, *(_Known(*found) for found in self.proposer.found)]
        return [each for each in known if each.shape.reach >= reach]

    def least_passing(self, reach: float) -> float:
        """The least dimension of one that is likely to pass; infinite if none is."""
        dims = [shape.dim for shape, squares in self.with_reach(reach) if self.criterion.passes(squares, reach)]
        return min(dims, default=math.inf)

    def margin(self, reach: float, dim: int) -> float:
        """The factor by which the best of this dimension is expected to pass; 1 if there is none."""
        known = [squares for shape, squares in self.with_reach(reach) if shape.dim == dim]
        return max((self.criterion.share / self.criterion.upper_loss(squares, reach) for squares in known), default=1.0)

    def witnesses(self, forecast: _Forecast, training: Shuffled, budget: Budget) -> list[Any]:
        """The best of each dimension. If none is likely to pass in the forecast's, graphs fill in about that."""
        reach, upper = forecast.reach, forecast.upper
        worst_first = sorted(self.with_reach(reach), key=lambda each: -np.minimum(each.squares, reach**2).mean())
        best = {shape.dim: shape for shape, _ in worst_first if shape.dim <= upper}
        if upper == 0 or self.least_passing(reach) == upper:
            return list(best.values())
        nearby = dict.fromkeys(min(upper + step, self.proposer.most) for step in _NEARBY)
        dims = [dim for dim in nearby if dim >= max(forecast.lower, 1)]
        witnesses = [shape for dim, shape in best.items() if dim < min(dims, default=math.inf)]
        return witnesses + [self.proposer.graph(dim, reach) for dim in dims if _pay_for_graph(dim, training, budget)]


def _pay_for_graph(dim: int, training: Shuffled, budget: Budget) -> bool:
    """Charge the budget, unless it falls short. Most of the work is two searches for the rows' nearest points."""
    work = 2 * len(training) * search_work(dim, training.width)
    if work > budget.left:
        budget.spend(fell_short=True)
        return False
    budget.spend(work)
    return True


def _forecasts(
    scales: list[float], shapes: _Shapes, cells: Flatness, training: Shuffled, budget: Budget
) -> list[_Forecast]:
    """Graphs are fitted only at the scales where they could give the least upper end."""
    proposer = shapes.proposer
    columns = training.table.shape[1]
    uppers = []
    for reach in scales:
        flat = proposer.flat_dimension(reach)
        uppers.append(int(min(shapes.least_passing(reach), flat if flat <= proposer.most else columns)))
    forecasts = []
    for i, reach in enumerate(scales):
        lower, lower_margin = shapes.criterion.lower_end(mean_losses(cells, reach, budget), reach)
        to_beat = min(*uppers, proposer.most + 1)
        could_win = uppers[i] <= 3 * to_beat + 1  # bending seldom saves more than two dimensions in three
        if could_win and to_beat > max(lower, 1) and _pay_for_graph(to_beat - 1, training, budget):
            dim = proposer.graph_dimension(reach, lower, to_beat)
            if dim < to_beat:
                uppers[i] = dim
        margin = min(lower_margin, shapes.margin(reach, uppers[i]))
        forecasts.append(_Forecast(reach, min(lower, uppers[i]), uppers[i], margin))
    return forecasts
