"""Witnesses for the dimension: for each reach, the least dimension in which a manifold comes near enough to some rows.

Nothing here is a guarantee. The test scores what this proposes on other rows.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from ..kernels import nearest_center
from ._engines import Fitter, Limits, placed
from .heuristics import quadrics
from .heuristics.graph import Landmarks
from .heuristics.ladder import Map
from .heuristics.sample import MOST_AXES, Sample, least_rows
from .shapes.smooth import SmoothManifold

_CHECKED_ROWS = 1500
_LARGEST_SPHERE = 16
_THICK = 0.03  # of the variance
_SMOOTHER = 1.4, 2.0, 2.8  # times a fit's own reach

Test = Callable[[Floats, float], bool]  # whether a manifold at these squared distances is likely to pass at a reach


class Proposal(NamedTuple):
    shape: SmoothManifold
    squares: Floats  # of rows that it was fitted to little or not at all


class Proposer:
    """Lengths are in the units of the rows."""

    def __init__(self, X: Any, passes: Test, rng: np.random.Generator, run: Run, effort: float) -> None:
        self._wide = Sample(X, None, MOST_AXES, rng, run)
        self._sample, self._passes, self._run, self._effort = self._wide.narrowed(6), passes, run, effort
        self.deviation = self._wide.scale * math.sqrt(self._wide.variance)
        self.most = min(self._wide.points.shape[1], X.shape[1] - 1)  # dimensions
        enough = self._wide.distinct >= least_rows(2) and not run.stopped
        self.landmarks = Landmarks(self._sample, rng, run.part(0.2)) if enough else None
        self._checked = np.flatnonzero(self._wide.held_out)[:_CHECKED_ROWS]
        self._graphs: dict[tuple[int, float], Proposal] = {}
        self.found: list[Proposal] = []

    @property
    def _spent(self) -> bool:
        return self._run.stopped or self._sample.work + self._wide.work > self._effort

    def _proposal(self, shape: SmoothManifold, sample: Sample) -> Proposal:
        squares = shape.map.searcher(1e-3)(sample.points[self._checked])[1] + sample.lost[self._checked]
        return Proposal(shape, squares * sample.scale * sample.scale)

    def fit_free_forms(self, reach: float | None, excluded: int) -> None:
        """Curves, surfaces and spheres from dimension `excluded` up, until one passes at its own or a given reach."""
        for dim in range(max(excluded, 1), min(self.most, _LARGEST_SPHERE) + 1):
            sample = self._sample if dim <= 2 else self._wide.narrowed(dim + 2)
            if self._spent or (dim <= 2 and self.landmarks is None) or (dim > 2 and not self._is_roundish(sample, dim)):
                continue
            if dim <= 2 and self._is_thick(dim):
                continue
            fitter = Fitter(
                sample, self.landmarks, dim, None if dim <= 2 else "sphere", self._run.part(0.5), self._effort / 3
            )
            shape = fitter.best(Limits.of(sample, dim, reach, None))
            wanted = [factor * shape.reach for factor in _SMOOTHER] if shape and reach is None else []
            while shape is not None and shape.reach < math.inf:
                self.found.append(proposal := self._proposal(shape, sample))
                if self._passes(proposal.squares, reach or min(shape.reach, 2 * self.deviation)):
                    return
                wanted = [each for each in wanted if each > shape.reach and self._passes(proposal.squares, each)]
                shape = fitter.best(Limits.of(sample, dim, wanted[0], None)) if wanted and not self._spent else None

    def _is_thick(self, dim: int) -> bool:
        """Whether the rows about each landmark spread in so many directions that no fit of `dim` can follow."""
        assert self.landmarks is not None
        points = self._sample.points[:8000]
        labels = nearest_center(points, self.landmarks.points, n_jobs=1)[0]
        cells = [points[labels == j] for j in np.flatnonzero(np.bincount(labels) > 3 * dim)[:64]]
        spectra = [np.linalg.svd(cell - cell.mean(axis=0), compute_uv=False) ** 2 for cell in cells]
        off = sum(spectrum[dim:].sum() for spectrum in spectra) / max(sum(map(len, cells)), 1)
        return bool(off > _THICK * self._sample.variance)

    def _is_roundish(self, sample: Sample, dim: int) -> bool:
        sphere = quadrics.sphere(sample, dim, math.inf, sample.weights, self._run)
        squares = sphere.searcher(1e-3)(sample.points[self._checked])[1] + sample.lost[self._checked]
        off_flat = (sample.points[self._checked, dim:] ** 2).sum(axis=1) + sample.lost[self._checked]
        return bool(np.median(squares) < min(0.05 * sample.variance, 0.5 * np.median(off_flat)))

    def flat_dimension(self, reach: float) -> int:
        """The least in which a flat is likely to pass; `most` + 1 if there is none."""
        sample = self._wide
        tails = (sample.points[self._checked] ** 2)[:, ::-1].cumsum(axis=1)[:, ::-1] + sample.lost[self._checked, None]
        tails = np.c_[tails, sample.lost[self._checked]] * sample.scale * sample.scale
        return _least(lambda dim: self._passes(tails[:, dim], reach), 1, self.most + 1)

    def graph_dimension(self, reach: float, low: int, high: int) -> int:
        """The least from `low` in which a quadratic graph is likely to pass, or else `high`."""

        def passes(dim: int) -> bool:
            if (dim, reach) not in self._graphs and not self._spent:
                self._graphs[dim, reach] = self._proposal(self.graph(dim, reach, every_row=False), self._wide)
            return (dim, reach) in self._graphs and self._passes(self._graphs[dim, reach].squares, reach)

        return _least(passes, max(low, 1), high - 1) if high > max(low, 1) and passes(high - 1) else high

    def graph(self, dim: int, reach: float, *, every_row: bool = True) -> SmoothManifold:
        """Flat or quadratic, whichever does better on rows that it was not fitted to."""
        sample = self._wide
        shape: Map = quadrics.graph(sample, dim, math.inf, sample.weights)
        if not self._run.stopped and sample.distinct >= least_rows(1):
            weights = sample.pulls(shape.searcher(1e-3)(sample.points)[1], sample.weights)
            bent = quadrics.best_graph(sample, dim, reach / sample.scale, weights, refit=every_row)
            shape = bent if bent.reach(self._run) * sample.scale >= reach else shape
        return placed(shape, shape.reach(self._run), shape.log_volume(), sample)


def _least(passes: Callable[[int], bool], low: int, high: int) -> int:
    """By bisection, given that `high` passes."""
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if passes(middle) else (middle + 1, high)
    return high
