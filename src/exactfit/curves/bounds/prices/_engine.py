"""The engine: give rounds to the views, and combine their lines."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Indices
from exactfit._solve.engine import Engine
from exactfit._solve.ledger import Bound

from ... import _rates
from ..._search import CurveSearch
from ...forks.search import leaves_of
from ._ascent import Ascent, Line, start_ascent
from ._knots import NARROW, WIDE
from ._views import MOST_POINTS, MOST_VIEWS, Frames, frames_of, on_grid

_FIRST_SPREAD, _LEAST_SPREAD = 0.02, 0.001  # the share of a view's loss that its grid may cost
_TRIAL_VIEWS, _TRIAL_ROUNDS = 2, 5  # these must be tighter than the ledger before the other views are begun
_VIEWS_AT_ONCE = 4  # however many threads there are
_LEAST_POINTS = 27  # a curve through fewer can often be solved exactly, which no prices can match
_MOST_OF_A_ROUND = 0.75  # enough work to begin one: in space, one more round can halve the gap, but half of one cannot
_TOO_SMALL = 1e-22  # a loss that rounding would hide


class CurvePrices(Engine):
    """When every view has stalled, finer grids take over."""

    name = "prices"
    search: CurveSearch

    def __init__(self, search: CurveSearch) -> None:
        super().__init__(search)
        self._frames: Frames | None = None
        self._ascents: list[Ascent | None] = []
        self._lines: list[Line] = []  # each view's best, on any grid
        self._spread = _FIRST_SPREAD
        self._promising = False
        self._finished = False

    @classmethod
    def suits(cls, search: CurveSearch) -> bool:
        is_a_curve = search.shape.length > 0 and len(search.vertices) > 1
        is_large = search.size >= _LEAST_POINTS or leaves_of(search.shape) > 2
        return is_a_curve and search.loss > _TOO_SMALL and is_large

    def forecast(self) -> float:
        if self._finished:
            return math.inf
        if self._frames is None:
            return _warm_up_cost(self.search)
        return _MOST_OF_A_ROUND * sum(map(self._cost, self._next_views()))

    def step(self, run: Run, work: float) -> float:
        search = self.search
        spent = 0.0
        run.hold_blas()
        if self._frames is None:
            self._frames = frames_of(search)
            self._ascents = [None] * len(self._frames.maps)
            self._lines = [Line()] * len(self._frames.maps)
            spent += _rates.CURVE_VIEW(search.size, search.points.size)
        while not (self._finished or search.done or run.stopped):
            chosen = self._next_views()
            seeds = search.rng.integers(1 << 63, size=len(self._lines))
            # A view for each thread wastes least, unless that would leave most threads idle. The bits are the same.
            is_by_view = len(chosen) > 1 and 2 * len(chosen) > run.threads
            inner = run.part(serial=is_by_view, quiet=True)
            advance = functools.partial(self._advance, self._frames, seeds, inner, (work - spent) / len(chosen))
            spent += sum(run.map(advance, chosen) if is_by_view else map(advance, chosen))
            self._prove(self._frames)
            self._take_stock()
            run.report(search.gap)
            if spent + self.forecast() > work:
                break
        return spent

    def _next_views(self) -> list[int]:
        waiting = [j for j, ascent in enumerate(self._ascents) if ascent is None or not ascent.stalled]
        if not self._promising:
            return waiting[:_TRIAL_VIEWS]
        return sorted(waiting, key=self._rounds)[:_VIEWS_AT_ONCE]

    def _rounds(self, j: int) -> int:
        ascent = self._ascents[j]
        return -1 if ascent is None else ascent.rounds

    def _cost(self, j: int) -> float:
        ascent = self._ascents[j]
        return _rates.CURVE_VIEW(self.search.size, self.search.points.size) if ascent is None else ascent.cost

    def _advance(self, frames: Frames, seeds: Indices, run: Run, allowance: float, j: int) -> float:
        """Begin view j, or give it a round. Returns the work spent."""
        cost = self._cost(j)
        with np.errstate(all="ignore"):
            if (ascent := self._ascents[j]) is not None:
                # A pricing that is cut short proves little, so each may cost a little more than the last.
                return ascent.round(run, max(allowance, 1.3 * cost))
            view = frames.view(self.search, j)
            spread = self._spread * (3 if view.dim == 3 else 1)  # in three dimensions, a fine grid has too many points
            # A grid adds a variance of side^2 / 6 along each axis.
            view = on_grid(view, side=math.sqrt(6 * spread * (view.incumbent_loss() + _TOO_SMALL)))
            extent = WIDE if len(frames.maps) == 1 else NARROW
            self._ascents[j] = start_ascent(view, self.search.loss, extent, np.random.default_rng(seeds[j]))
        return cost

    def _prove(self, frames: Frames) -> None:
        for j, ascent in enumerate(self._ascents):
            if ascent and ascent.bound > self._lines[j].at(ascent.view.shape.length):
                self._lines[j] = ascent.line
        self.search.prove(Bound(bound_from_lines(self._lines, self.search.shape.length, frames.error), self.name))

    def _take_stock(self) -> None:
        """Finish if the trial has failed, or if every view has stalled and no finer grid can help."""
        tightness = 1 - self.search.gap
        trials = [ascent for ascent in self._ascents[:_TRIAL_VIEWS] if ascent]
        if len(self._ascents) == 1 or any(ascent.bound > tightness * ascent.loss for ascent in trials):
            self._promising = True
        if not self._promising and self._rounds(0) >= _TRIAL_ROUNDS:
            self._finished = True
        elif not self._next_views():
            self._spread /= 3
            coarse = [j for j, ascent in enumerate(self._ascents) if ascent and ascent.view.spread and ascent.bound > 0]
            self._finished = self._spread < _LEAST_SPREAD or not coarse
            for j in coarse:
                self._ascents[j] = None


def bound_from_lines(lines: Sequence[Line], length: float, error: float) -> float:
    """A curve's lengths in the views have a norm of at most L, so the lines fall by L times their slopes' norm."""
    heights, slopes = np.array(lines).T
    longest = (length + 2 * error) * (1 + 1e-12)
    value = max(float(heights.sum() * (1 - 1e-13) - longest * np.linalg.norm(slopes)), 0.0)
    return max(math.sqrt(value) - 2 * error, 0.0) ** 2


def _warm_up_cost(search: CurveSearch) -> float:
    """The work after which the bound usually begins to show. Every view must have had some rounds by then."""
    width = search.points.shape[1]
    views = min(max(width - 2, 1), MOST_VIEWS)
    # The first grid fills a tube about the curve, with some 60 points for each root of the loss along it.
    on_a_grid = 60 * (search.shape.length / math.sqrt(search.loss) + 4)
    points = min(search.size, on_a_grid, MOST_POINTS)
    rounds = _rates.PLANE_WARM_UP(points) if width <= 2 else _rates.SPACE_WARM_UP(points)
    return views * (_rates.CURVE_VIEW(search.size, search.points.size) + rounds)
