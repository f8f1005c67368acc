"""The engines of a search for one connected manifold: charts first, and then a template of each topology in turn."""

import math
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from .._core.run import Run
from .._solve.engine import Engine, Registry
from . import _rates
from ._search import FREE, Search
from .heuristics import free, naming, quadrics, starts
from .heuristics.skeleton import Skeleton
from .heuristics.smoothing import ROUGHLY, Fit, nearest
from .heuristics.starts import Start
from .maps import spline

_FIRST_ROWS = 1500  # show whether a start leads anywhere
_FIRST_STEPS, _TRIAL_STEPS = 2, 6  # alternations on those rows, before each of two looks at the shape
_FIRST_TORN = 0.06  # the share of the skeleton's edges that may be torn at the first look
_BENDS = 2.0 ** np.arange(2, -4, -1)  # the reaches that quadrics are fitted with, in deviations of the rows
_QUADRIC_PASSES = 3  # over the rows: to measure a fit, to test its shape, and for the result's loss if it wins
_QUADRIC_GAIN = 0.005  # a tighter bend must gain this share of the loss


class _OneStep(Engine):
    """A fit that is half done is of no use, so its one step runs to the end unless the search's whole budget does."""

    search: Search

    def forecast(self) -> float:
        return math.inf if self.name in self.search.tried or not self._is_wanted() else self._least_work()

    def step(self, run: Run, work: float) -> float:
        before = self.search.budget.spent
        self.search.tried.add(self.name)
        run.report(note=f"trying {self.name}")
        self._fit(run)
        return self.search.budget.spent - before

    def _is_wanted(self) -> bool:
        return True

    @abstractmethod
    def _least_work(self) -> float: ...

    @abstractmethod
    def _fit(self, run: Run) -> None: ...


class FreeFit(_OneStep):
    name = "charts"

    @classmethod
    def suits(cls, search: Search) -> bool:
        training = int(np.count_nonzero(~search.sample.held_out))
        return search.skeleton is None and training >= 2 * free.least_members(search.dim)

    def _least_work(self) -> float:
        return free.least_work(self.search.sample, self.search.dim)

    def _fit(self, run: Run) -> None:
        search = self.search
        if found := free.best_charts(search.sample, search.dim, search.budget.part(0.45), run.part(0.45)):
            parameters, squares = nearest(found.charts, search.sample.points, search.budget, run, tolerance=ROUGHLY)
            search.set_yardstick(np.ascontiguousarray(found.charts.at(parameters)), squares, found)


class _Template(_OneStep):
    """All forecast alike, so that the scheduler takes them in the order of the registry."""

    topologies: tuple[str, ...]
    dims: range

    @classmethod
    def suits(cls, search: Search) -> bool:
        wanted = search.topology is None or search.topology in cls.topologies
        return search.skeleton is not None and search.dim in cls.dims and wanted and search.topology != FREE

    @property
    def _skeleton(self) -> Skeleton:
        assert self.search.skeleton is not None
        return self.search.skeleton

    def _is_wanted(self) -> bool:
        return not self.search.named

    def _least_work(self) -> float:
        n, r = self.search.sample.points.shape
        acting = 4 ** min(self.search.dim, spline.MAX_DIM)
        fitting = 4 * _rates.SPLINE_SEARCH(n, n * r * acting, 0) + _rates.SCALING(len(self._skeleton.nodes) ** 2)
        return fitting + naming.work_of(self._skeleton)

    def _misshapen(self, fit: Fit, run: Run) -> str | None:
        """A topology that the user named needs no defence."""
        search = self.search
        if search.topology is not None:
            return None
        objection = naming.torn(fit.map, self._skeleton, search.torn_share(), search.budget, run)
        objection = objection or naming.doubled(
            fit, search.sample.points, self._skeleton, 2 * search.torn_share(), search.budget, run
        )
        return objection or naming.hollow(fit.map, search.support(), search.least_gap(), search.budget, run)

    def _offer(self, fit: Fit, run: Run) -> None:
        self.search.offer(fit, self._misshapen(fit, run))


class _Smoothed(_Template):
    """Templates that are fitted along a path of smoothing lengths."""

    @abstractmethod
    def _starts(self, run: Run) -> Iterator[Start]: ...

    def _fit(self, run: Run) -> None:
        for start in self._starts(run):
            self._follow(start, run)
            if self.search.named or run.stopped or self.search.budget.exhausted():
                break

    def _follow(self, start: Start, run: Run) -> None:
        """A start that is misshapen on a few rows is not tuned."""
        search, smoother = self.search, self.search.smoother(run)
        trial = smoother.head(_FIRST_ROWS)
        points = self._skeleton.nodes if start.points is None else start.points
        fit = trial.through(start.template, start.parameters, points, self._skeleton.detail)
        fit = trial.settled(fit, fit.smoothing, _FIRST_STEPS)
        objection = None if search.topology else naming.torn(fit.map, self._skeleton, _FIRST_TORN, search.budget, run)
        if objection is None:
            fit = trial.settled(fit, fit.smoothing, _TRIAL_STEPS)
            objection = self._misshapen(fit, run) if search.dim > 1 else None  # a curve costs little to tune
        fit = smoother.measured(fit.map, fit.smoothing)
        if objection:
            search.offer(fit, objection)
        else:
            self._offer(smoother.tuned(fit), run)


class Circle(_Smoothed):
    name, topologies, dims = "circle", ("circle",), range(1, 2)

    def _starts(self, run: Run) -> Iterator[Start]:
        yield starts.tour(self._skeleton, True, self.search.budget, self.search.rng)
        if self.search.topology:
            yield starts.round_circle(self.search.sample.points[:_FIRST_ROWS])


class Sheet(_Smoothed):
    name, topologies, dims = "sheet", ("sheet",), range(1, spline.MAX_DIM + 1)

    def _starts(self, run: Run) -> Iterator[Start]:
        search = self.search
        yield starts.sheet(self._skeleton, search.dim, search.budget)
        if search.dim == 1:
            yield starts.tour(self._skeleton, False, search.budget, search.rng)
        if search.topology:
            points = search.sample.points[:_FIRST_ROWS]
            yield starts.box_about(points[:, : search.dim], self._skeleton.spacing)._replace(points=points)


class Loops(_Smoothed):
    name, topologies, dims = "loops", ("cylinder", "mobius", "torus", "klein"), range(2, 3)

    def _starts(self, run: Run) -> Iterator[Start]:
        return starts.bundles(self._skeleton, self.search.topology, self.search.budget, run)


class Sphere(_Smoothed):
    name, topologies, dims = "sphere", ("sphere",), range(2, 3)

    def _starts(self, run: Run) -> Iterator[Start]:
        yield starts.sphere(self._skeleton, self.search.budget)


class Quadrics(_Template):
    """Sheets and spheres whose reach has a closed form, with ever tighter bends until those gain nothing."""

    name, topologies, dims = "quadrics", ("sheet", "sphere"), range(3, 1 << 30)

    def _fit(self, run: Run) -> None:
        for topology in [self.search.topology] if self.search.topology else self.topologies:
            if not (self.search.named or run.stopped):
                self._bend(topology, run)

    def _bend(self, topology: str, run: Run) -> None:
        search, sample, smoother = self.search, self.search.sample, self.search.smoother(run)
        weights, least = smoother.pulls(search.yardstick.squares), math.inf
        needed = _QUADRIC_PASSES * quadrics.fit_work(sample, search.dim + 1)
        fits = []
        for reach in [math.inf] * (topology == "sphere") + (_BENDS * math.sqrt(sample.variance)).tolist():
            if run.stopped or search.budget.exhausted(needed):
                break
            if topology == "sheet":
                shape = quadrics.graph(sample, search.dim, reach, weights, search.budget)
            else:
                shape = quadrics.sphere(sample, search.dim, reach, weights, search.budget, run)
            fits.append(fit := smoother.measured(shape, math.inf))
            loss = search.held_out_loss(fit.squares)
            if loss > (1 - _QUADRIC_GAIN) * least:
                fits.pop()
                break
            least = loss
        for fit in fits[:-1]:  # these have the greater reaches, in case one is asked for
            search.offer(fit, "a tighter bend fits better")
        for fit in fits[-1:]:
            self._offer(fit, run)


ENGINES = Registry(FreeFit, Circle, Quadrics, Sheet, Sphere, Loops)
