"""The engine: give rounds to the views, and combine their lines."""

import functools
import math

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Indices
from exactfit._solve.ledger import Bound
from exactfit._solve.turns import Engine
from exactfit.kernels import project_to_curve

from ... import _rates
from ..._search import Search
from ._ascent import NARROW, WIDE, Ascent, Line
from ._views import MOST_POINTS, MOST_VIEWS, Views, on_grid

METHOD = "prices"
_FIRST_SPREAD, _LEAST_SPREAD = 0.02, 0.001  # the share of a view's loss that its grid may cost
_TRIAL_ROUNDS = 5
_TOO_SMALL = 1e-22  # a loss that rounding would hide


class CurvePrices(Engine):
    """Effort that is too little for a round is saved up. When every view has stalled, finer grids take over."""

    share = 0.7

    def __init__(self, search: Search) -> None:
        self.search, self._credit, self._spread = search, 0.0, _FIRST_SPREAD
        self._views: Views | None = None
        self._promising = False
        self._ascents: list[Ascent | None] = []
        self._lines: list[Line] = []

    def step(self, run: Run, effort: float) -> bool:
        search = self.search
        if not (search.loss > _TOO_SMALL and search.shape.length > 0 and len(search.vertices) > 1):
            return False
        self._credit += effort
        if self._views is None:
            views = min(max(search.points.shape[1] - 2, 1), MOST_VIEWS)
            self.needs = _rates.CURVE_VIEWS(search.size, search.points.size)
            whole = views * (self.needs + _rates.WHOLE_VIEW(min(search.size, MOST_POINTS))) if views > 1 else 0.0
            if whole > (run.remaining * run.threads if run.timed and run.work_limit is None else self._credit):
                self.needs = whole
                return not run.timed
            if self._credit < self.needs:
                return True
        run.hold_blas()
        if self._views is None:
            self._views = Views(search)
            self._ascents, self._lines = [None] * len(self._views), [Line()] * len(self._views)
        while not (search.done or run.stopped):
            waiting = [j for j, ascent in enumerate(self._ascents) if ascent is None or not ascent.stalled]
            if self._is_hopeless() or not (waiting or self._refine()):
                self.midway, self.needs = False, 0.0
                return False
            chosen = (
                waiting[:2]
                if len(self._lines) > 1 and not self._is_promising()
                else sorted(waiting, key=self._rounds)[:4]
            )
            self.needs = sum(ascent.cost for j in chosen if (ascent := self._ascents[j])) / 2
            if self._credit <= self.needs:
                break
            inner, seeds = (
                run.part(serial=len(chosen) > 1, quiet=True),
                search.rng.integers(1 << 63, size=len(self._lines)),
            )
            self._credit -= sum(run.map(functools.partial(self._advance, seeds, inner), chosen))
            self._prove()
            run.report(search.gap)
        self.midway = True
        return True

    def _is_promising(self) -> bool:
        """Whether the first views are tighter than the present bound, and so worth the others."""
        self._promising = self._promising or any(
            ascent and ascent.bound > (1 - self.search.gap) * ascent.loss for ascent in self._ascents[:2]
        )
        return self._promising

    def _is_hopeless(self) -> bool:
        return len(self._lines) > 1 and self._rounds(0) >= _TRIAL_ROUNDS and not self._is_promising()

    def _rounds(self, j: int) -> int:
        return -1 if (ascent := self._ascents[j]) is None else ascent.rounds

    def _advance(self, seeds: Indices, run: Run, j: int) -> float:
        assert self._views is not None
        with np.errstate(all="ignore"):
            if (ascent := self._ascents[j]) is not None:
                return ascent.round(run)
            view = self._views[j]
            loss = float(view.weights @ project_to_curve(view.points, view.vertices, n_jobs=1)[1]) + _TOO_SMALL
            spread = self._spread * (3 if view.dim == 3 else 1)
            self._ascents[j] = Ascent(
                on_grid(view, math.sqrt(6 * spread * loss)),
                self.search.loss,
                WIDE if len(self._views) == 1 else NARROW,
                np.random.default_rng(seeds[j]),
            )
        return _rates.CURVE_VIEWS(self.search.size, self.search.points.size)

    def _refine(self) -> bool:
        coarse = [j for j, ascent in enumerate(self._ascents) if ascent and ascent.view.spread and ascent.bound > 0]
        self._spread /= 3
        if self._spread < _LEAST_SPREAD:
            return False
        for j in coarse:
            self._ascents[j] = None
        return bool(coarse)

    def _prove(self) -> None:
        """A curve's lengths in the views have a norm of at most L, so the lines fall by L times their slopes' norm."""
        assert self._views is not None
        for j, ascent in enumerate(self._ascents):
            if ascent and ascent.bound > self._lines[j].height - self._lines[j].slope * ascent.view.shape.length:
                self._lines[j] = ascent.line
        heights, slopes = np.array(self._lines).T
        length = (self.search.shape.length + 2 * self._views.error) * (1 + 1e-12)
        value = max(float(heights.sum() * (1 - 1e-13) - length * np.linalg.norm(slopes)), 0.0)
        self.search.prove(Bound(max(math.sqrt(value) - 2 * self._views.error, 0.0) ** 2, METHOD))
