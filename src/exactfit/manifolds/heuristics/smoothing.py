"""Fit a template along a path of smoothing lengths, by alternating projection with penalised regression.

Generalised cross-validation chooses the length. A manifold can also gain by folding into the noise, so the length has a
floor as well. A wave of height e and frequency w changes the loss by e^2 (1 - sigma^2 w^2) and the penalty by
e^2 s^6 w^6, and no wave gains once the smoothing length s is above 0.73 sigma.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from ..maps.base import Map, Template
from .sample import Sample

ROUGHLY = 0.01  # a tolerance that serves for choosing among charts
_FLOOR = 1.0  # the least smoothing length, in deviations of the noise; dense rows are smoothed less than their mean
_RATIO = 1.35  # of one smoothing length to the next
_MOST_COEFFICIENTS = 1600  # the proof of the reach compares all pairs of their cells
_SETTLED = 0.01  # an alternation that gains less than this share of the loss is the last
_STEPS = 3  # at most, at each new length
_GAIN = 0.004  # of two lengths whose scores are within this share, the smoother has the better reach and wins
_FREEDOM_PRICE = 1.4  # plain cross-validation now and then smooths far too little (Kim and Gu)
_PROBES = 2  # random columns that are smoothed with the rows, to measure the degrees of freedom
_EXACT = 1e-7  # a loss below this share of the variance is not worth more coefficients
_UNRESOLVED = 2.5  # the length may be so many times shorter than the coefficients resolve; empty cells then go wild
_FINEST = 1e-3  # smoothing length; the rows' deviation is about 1
_UNSHARED_ROWS = 1024  # a search of fewer takes hardly longer than starting a thread
_COMPARED_ROWS = 4096  # about half a millisecond of evaluating


class Fit(NamedTuple):
    map: Template
    smoothing: float
    parameters: Floats  # of every row's nearest point
    squares: Floats
    score: float = math.inf  # the cross-validated loss


class _Regression(NamedTuple):
    map: Template
    smoothing: float
    inflation: float  # what cross-validation multiplies its loss by
    squares: Floats  # from each row to the point with the parameters that it had
    work: float  # for the caller to charge, since threads would add it up in any order


def nearest(shape: Map, points: Floats, budget: Budget, run: Run, tolerance: float = 2e-3) -> tuple[Floats, Floats]:
    """The default tolerance leaves a squared error far below any noise."""
    search = shape.searcher(tolerance)
    found = run.map(lambda part: search(points[part]), _even_chunks(len(points), shape.chunk_rows))
    budget.spend(shape.search_work(len(points)))
    parameters, squares = map(np.concatenate, zip(*found, strict=True))
    return parameters, squares


def _even_chunks(rows: int, most: int) -> list[slice]:
    """Of equal size and, if there are several, of even number, so that no thread is left with a last one alone."""
    count = 1 if rows <= _UNSHARED_ROWS else 2 * math.ceil(rows / most / 2)
    return chunks(rows, max(math.ceil(rows / count), 1))


def widest_noise(residuals: Floats, weights: Floats, dim: int) -> float:
    """The residuals' deviation along their widest normal."""
    scaled = residuals * np.sqrt(weights / weights.sum())[:, None]
    variances = np.linalg.eigvalsh(scaled.T @ scaled)
    mean = variances.sum() / max(len(variances) - dim, 1)  # a normal that turns spreads its variance over many axes
    return math.sqrt(max(variances[-1], mean, 0.0))


@dataclass(frozen=True)
class Smoother:
    sample: Sample
    weights: Floats  # zero for the rows that are held out
    trusted: np.ndarray  # rows that are known to be no strays, and so pull however far a poor fit is from them
    noise: float  # its deviation along the widest normal
    usual_square: float  # the median squared distance from the fit that measured the noise
    budget: Budget
    run: Run

    def head(self, count: int) -> "Smoother":
        weights = self.weights[:count] / self.weights[:count].sum()
        return replace(self, sample=self.sample.head(count), weights=weights, trusted=self.trusted[:count])

    def pulls(self, squares: Floats) -> Floats:
        """The weights, summing to 1, without those of strays from a fit at these squared distances."""
        kept = np.where(self.trusted | (squares <= self.sample.cap(squares, self.sample.weights)), self.weights, 0.0)
        return kept / kept.sum() if kept.any() else self.weights / self.weights.sum()

    def measured(self, shape: Template, smoothing: float) -> Fit:
        return Fit(shape, smoothing, *nearest(shape, self.sample.points, self.budget, self.run))

    def through(self, template: Template, parameters: Floats, points: Floats, smoothing: float) -> Fit:
        """A first fit, to some points whose parameters are given, with this smoothing length or the least allowed."""
        smoothing = min(max(smoothing, _FLOOR * self.noise), template.longest_smoothing)
        template, smoothing = self._resolved(template, smoothing)
        self.budget.spend(template.regression_work(*points.shape))
        shape = _regressed(template, parameters, points, np.full(len(points), 1 / len(points)), smoothing)
        return self.measured(shape, smoothing)

    def settled(self, fit: Fit, smoothing: float, steps: int, *, log_volume: float = math.inf) -> Fit:
        """Alternate from a fit's parameters. After each regression, a shape above `log_volume` is shrunk to it."""
        score = math.inf
        for step in range(steps):
            if step and self._must_stop():
                break
            weights = self.pulls(fit.squares)
            shape, smoothing, inflation, _, work = self._refitted(fit, weights, smoothing, self.run)
            self.budget.spend(work)
            if log_volume < math.inf and (excess := shape.log_volume(quick=True) - log_volume) > 0:
                shape = shape.scaled(math.exp(-excess / shape.dim), weights @ self.sample.points)
            fit = self.measured(shape, smoothing)
            before, score = score, self._score(weights, fit.squares, inflation)
            fit = fit._replace(score=score)
            if before - score < _SETTLED * score:
                break
        return fit

    def tuned(self, fit: Fit) -> Fit:
        """Move to finer lengths while they gain or, if the first does not, to smoother ones that lose nothing."""
        first = best = self.settled(fit, fit.smoothing, _STEPS)
        while not self._must_stop() and (smoothing := self._finer_length(best)):
            best = self.settled(best, smoothing, _STEPS)
        least = best.score
        while best.smoothing >= first.smoothing and (smoother := self.smoother(best)):
            if smoother.score > (1 + _GAIN) * least:
                break
            best, least = smoother, min(least, smoother.score)
        return best

    def _finer_length(self, fit: Fit) -> float | None:
        """The next shorter length, if it gains while the rows keep their parameters, so that no fold can flatter it."""
        smoothing = self._resolved(fit.map, self._floored(fit.smoothing / _RATIO, fit))[1]
        weights = self.pulls(fit.squares)
        if smoothing > fit.smoothing / math.sqrt(_RATIO):
            return None
        alone = self.run.part(serial=True)
        lengths = fit.smoothing, smoothing
        now, finer = self.run.map(lambda length: self._refitted(fit, weights, length, alone), lengths)
        self.budget.spend(now.work + finer.work)
        scores = [self._score(weights, each.squares, each.inflation) for each in (now, finer)]
        return smoothing if scores[1] < (1 - _GAIN) * scores[0] and finer.smoothing < now.smoothing else None

    def _refitted(self, fit: Fit, weights: Floats, smoothing: float, run: Run) -> _Regression:
        template, parameters = fit.map.regauged(fit.parameters, weights > 0, smoothing)
        template, smoothing = self._resolved(template, smoothing)
        targets = self._with_probes
        both = _regressed(template, parameters, targets, weights, smoothing)
        squares, agreements = np.empty((2, len(weights)))

        def compare(part: slice) -> None:
            images = both.at(parameters[part])
            squares[part] = squared_norms(images[:, :-_PROBES] - self.sample.points[part])
            agreements[part] = np.einsum("ij,ij->i", images[:, -_PROBES:], targets[part, -_PROBES:])

        run.map(compare, chunks(len(weights), _COMPARED_ROWS))
        leverage = float(weights @ agreements) / _PROBES
        return _Regression(
            replace(both, coefficients=both.coefficients[:, :-_PROBES].copy()),
            smoothing,
            max(1 - _FREEDOM_PRICE * leverage, 0.05) ** -2,
            squares,
            template.regression_work(*targets.shape),
        )

    @functools.cached_property
    def _with_probes(self) -> Floats:
        """The rows, and then columns of random signs, which are the same for every length."""
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.weights), _PROBES))
        return np.hstack([self.sample.points, probes])

    def _score(self, weights: Floats, squares: Floats, inflation: float) -> float:
        return (float(weights @ squares) + _EXACT * self.sample.variance) * inflation

    def smoother(self, fit: Fit) -> Fit | None:
        """At the next longer length, unless nothing is left of the shape's bends or of the budget."""
        if fit.smoothing * _RATIO > fit.map.longest_smoothing or self._must_stop():
            return None
        return self.settled(fit, fit.smoothing * _RATIO, _STEPS)

    def _floored(self, smoothing: float, fit: Fit) -> float:
        """A fit that beats the one that measured the noise shows that there is less of it, and lowers the floor."""
        remaining = min(float(np.median(fit.squares)) / (self.usual_square + 1e-300), 1.0)
        return max(smoothing, _FLOOR * self.noise * math.sqrt(remaining))

    def _must_stop(self) -> bool:
        return self.run.stopped or self.budget.exhausted()

    def _resolved(self, template: Template, smoothing: float) -> tuple[Template, float]:
        """The template with the coefficients that this length needs, or as many as are allowed; and the length to use.

        A template that is as coarse as it can be is allowed, however few the rows.
        """
        most = max(min(_MOST_COEFFICIENTS, len(self.weights)), template.resolving(1e9).size)
        detail = max(smoothing, _FINEST)
        while template.resolving(detail).size > most:
            detail *= 1.1
        return template.resolving(detail), max(smoothing, detail / _UNRESOLVED)


def _regressed(template: Any, parameters: Floats, targets: Floats, weights: Floats, smoothing: float) -> Any:
    return replace(template, coefficients=template.regression(parameters, targets, weights, smoothing))
