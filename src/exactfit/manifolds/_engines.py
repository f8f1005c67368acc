"""The one place that chooses among topologies and smoothing lengths, and holds a fit to a reach and a volume."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _volumes
from .._core.run import Run
from . import _rates
from .heuristics import quadrics
from .heuristics.graph import Landmarks
from .heuristics.ladder import Ladder, Map, Rung, rung_of, widest_noise
from .heuristics.sample import Sample, least_rows
from .heuristics.starts import NoLoop, starts
from .shapes.smooth import SmoothManifold

MAX_DIM = 256
DEFAULT_EFFORT = 12.0
_UNFOLDED = 6.0  # a smoothing length of so many deviations of the noise leaves no room to fold within it
_SCATTER = 4.0  # the mean held-out loss of noise is below this many median training losses
_BEHIND = 1.5  # a topology whose first loss is this many times another's is not refined
_MOST_GROWTH = 1.5  # a shape is enlarged by at most this factor to meet a reach
_LEAST_REACH = 0.5  # in deviations of the noise: a manifold that comes closer to itself is no model of the rows
_CRAMPED_PRICE = 0.05  # on the logarithm of a reach below the smoothing length
_BENDS = (
    math.inf,
    *2.0 ** np.arange(3, -4, -1),
)  # the reaches that quadrics are fitted with, in deviations of the rows


@dataclass(frozen=True)
class Limits:
    """In the sample's units."""

    reach: float = 0.0
    volume: float = math.inf
    closed: bool = False

    @classmethod
    def of(
        cls, sample: Sample, dim: int, reach: float | None, volume: float | None, *, closed: bool = False
    ) -> "Limits":
        most = (
            math.inf if volume is None else _volumes.exp_unless(False, math.log(volume) - dim * math.log(sample.scale))
        )
        return cls((reach or 0.0) / sample.scale, most, closed)


class Candidate(NamedTuple):
    rung: Rung
    ladder: Ladder | None


def placed(shape: Map, reach: float, log_volume: float, sample: Sample) -> SmoothManifold:
    """A shape and its measures, from the sample's coordinates to the user's."""
    return SmoothManifold(
        topology=shape.topology,
        dim=shape.dim,
        reach=float(reach * sample.scale),
        log_volume=log_volume + shape.dim * math.log(sample.scale),
        origin=sample.origin,
        axes=sample.axes,
        scale=sample.scale,
        map=shape,
    )


def best_member(
    X: Any, dim: int, reach: float, volume: float | None, rng: np.random.Generator, run: Run
) -> SmoothManifold | None:
    """The best fit that `Manifolds(dim, volume, reach)` holds: given a volume, a closed one."""
    sample = Sample(X, None, 2 * dim + 2, rng, run)
    if sample.distinct < least_rows(dim) or dim > MAX_DIM or run.stopped:
        return None
    fitter = Fitter(sample, Landmarks(sample, rng, run.part(0.3)), dim, None, run, run.effort(DEFAULT_EFFORT))
    return fitter.best(Limits.of(sample, dim, reach, volume, closed=volume is not None))


class Fitter:
    """Every fit of one dimension to one sample. The fits do not depend on the limits, so wider ones never do worse."""

    def __init__(
        self,
        sample: Sample,
        landmarks: Landmarks | None,
        dim: int,
        topology: str | None,
        run: Run,
        effort: float = DEFAULT_EFFORT,
    ) -> None:
        self.sample, self.dim, self.topology, self.run = sample, dim, topology, run
        self._limit, self._ladders = sample.work + effort, list[Ladder]()
        self._quadrics: list[Rung] = []
        self.codimension, self._noise, fitting = 1.0, 0.0, run.part(0.6)
        if landmarks is not None and dim <= 2 and not (run.stopped and topology in (None, "sheet")):
            self._climb(landmarks, fitting)
            for other in landmarks.others(sample, fitting):
                if fitting.stopped or self.spent or self._is_smooth():
                    break
                with contextlib.suppress(NoLoop):
                    self._climb(other, fitting)
        if dim > 2 or topology in (None, "sheet"):
            self._bend(fitting)
        self.cut_short = fitting.stopped

    @property
    def spent(self) -> bool:
        return self.sample.work > self._limit

    def _climb(self, landmarks: Landmarks, run: Run) -> None:
        for start in starts(landmarks, self.dim, self.topology):
            if self._ladders and (run.stopped or self.spent):
                break
            rival = _BEHIND * min((other.rungs[0].loss for other in self._ladders), default=math.inf)
            self._ladders.append(ladder := Ladder(start, landmarks, self.sample, run, rival))
            self._take_codimension([rung for each in self._ladders for rung in each.rungs])
            run.report(note=f"trying a {start.template.topology}")
            while ladder.rungs[0].loss < rival and not (run.stopped or self.spent) and ladder.refine():
                if self._score(ladder.rungs[-1]) > self._score(ladder.rungs[-2]):
                    break
        for ladder in self._ladders:
            ladder.run = self.run

    def _is_smooth(self) -> bool:
        """Whether the best fit's held-out residuals look like noise. A wrong topology leaves a few far larger."""
        best = min((rung for ladder in self._ladders for rung in ladder.rungs), key=self._score)
        squares, held_out = best.squares + self.sample.lost, self.sample.held_out
        spacing = (best.volume / len(squares)) ** (1 / self.dim)
        typical = min(
            float(np.median(squares[~held_out])) * _SCATTER, (spacing / 2) ** 2 if self.dim == 2 else math.inf
        )
        return bool(squares[held_out].mean() < typical)

    def _take_codimension(self, rungs: list[Rung]) -> None:
        """A normal turns as the manifold bends, so the residuals seem to have up to d + 1 times more directions."""
        best = min(rungs, key=lambda rung: rung.loss)
        self._noise = widest_noise(best, self.sample)
        self.codimension = max(best.loss / self._noise / (self.dim + 1), 1.0)

    def _bend(self, run: Run) -> None:
        """Below three dimensions, only the flat sheet: it meets any reach."""
        sample, deviation = self.sample, math.sqrt(self.sample.variance)
        for kind in ("sheet", "sphere") if self.topology is None and self.dim > 2 else (self.topology or "sheet",):
            before = math.inf
            for bend in _BENDS if self.dim > 2 else _BENDS[:1]:
                if self._quadrics and (run.stopped or self.spent):
                    break
                weights = sample.training_weights
                shape = (
                    quadrics.graph(sample, self.dim, bend * deviation, weights)
                    if kind == "sheet"
                    else quadrics.sphere(sample, self.dim, bend * deviation, weights, run)
                )
                self._quadrics.append(rung := rung_of(shape, min(bend, 16) * deviation, sample, run))
                sample.work += _rates.ALTERNATION(len(weights), self.dim * sample.points.size, shape.size)
                if rung.loss > 0.995 * before and bend < 4:
                    break
                before = rung.loss
        if not self._ladders:
            self._take_codimension(self._quadrics)

    def _score(self, rung: Rung) -> float:
        """Smoothing earns nothing by shrinking a shape that was not folded. A quadric cannot fold at all."""
        unfolded = [
            other.volume
            for ladder in self._ladders
            for other in ladder.rungs
            if other.map.topology == rung.map.topology and other.smoothing**2 > _UNFOLDED**2 * self._noise
        ]
        volume = max(rung.volume, *unfolded[-1:], 1e-300)
        return rung._replace(volume=volume).score(self.codimension if self.dim <= 2 else math.inf)

    def best(self, limits: Limits) -> SmoothManifold | None:
        """The best fit whose proven measures are within the limits."""
        found: tuple[float, Map, float, float] | None = None
        for candidate in self._candidates(limits):
            if found is not None and (self._score(candidate.rung) >= found[0] or self.run.stopped):
                break
            if (member := self._proven(candidate, limits)) is not None and (found is None or member[0] < found[0]):
                found = member
        return None if found is None else placed(*found[1:], self.sample)

    def _candidates(self, limits: Limits) -> Iterator[Candidate]:
        """In order of score. A ladder grows upwards whenever its top rung is the best that is left."""
        ladders = [ladder for ladder in self._ladders if ladder.rungs[0].map.closed or not limits.closed]
        waiting = [Candidate(rung, ladder) for ladder in ladders for rung in ladder.rungs]
        waiting += [Candidate(rung, None) for rung in self._quadrics if rung.map.closed or not limits.closed]
        while waiting:
            best = min(waiting, key=lambda candidate: self._score(candidate.rung))
            ladder = best.ladder
            if ladder and best.rung is ladder.rungs[0] and not (self.run.stopped or self.spent) and ladder.coarsen():
                waiting.append(Candidate(ladder.rungs[0], ladder))
                continue
            waiting = [candidate for candidate in waiting if candidate is not best]
            yield best

    def _proven(self, candidate: Candidate, limits: Limits) -> tuple[float, Map, float, float] | None:
        """The candidate's score, shape, reach and volume, once it is fitted to every row and scaled into the limits."""
        sample, (rung, ladder) = self.sample, candidate
        least = limits.reach / (_MOST_GROWTH if rung.map.closed else 1) or _LEAST_REACH * math.sqrt(
            widest_noise(rung, sample)
        )
        shape, score = rung.map, self._score(rung)
        if ladder and not self.run.stopped:
            too_large = rung.volume > limits.volume
            shape = ladder.settled(
                rung, rung.smoothing, 8 if too_large else 2, every_row=True, volume=limits.volume
            ).map
            sample.work += _rates.REACH_PROOF(shape.coefficients.size)
        reach = shape.reach(self.run, least)
        if not reach >= least > 0:
            return None
        score += _CRAMPED_PRICE * math.log(max(rung.smoothing / reach, 1))
        volume = math.exp(min(shape.log_volume(), 700))
        factor = max(
            limits.reach / reach * (1 + 1e-12), min((limits.volume / volume) ** (1 / self.dim) * (1 - 1e-12), 1)
        )
        if factor**self.dim * volume > limits.volume:
            return None
        if factor != 1 or rung.volume > limits.volume:
            shape = shape.scaled(factor, sample.weights @ sample.points)
            score += max(math.log(rung_of(shape, rung.smoothing, sample, self.run).loss / rung.loss), 0)
        return score, shape, reach * factor * (1 - 1e-13), math.log(max(volume, 1e-300) * factor**self.dim) + 1e-13
