"""The state of the search for one connected manifold, which is the whole interface between its engines."""

import math
from typing import NamedTuple

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from .._solve.budget import Budget
from .._solve.ledger import Ledger
from .heuristics import naming, quadrics
from .heuristics.free import Free
from .heuristics.sample import Sample
from .heuristics.skeleton import Skeleton
from .heuristics.smoothing import Fit, Smoother, nearest, widest_noise

FLAT, FREE = "flat", "free"
_FLAT_WORTH = 0.03  # the flat, which has every reach, is preferred to a fit whose loss is within this share of its own
_FLAT_ENOUGH = 0.05  # of the variance
_MOST_TORN = 0.03  # of a curve's edges
_GRAIN = 0.15  # in deviations of the rows: rows that are taken at a few dozen settings have gaps about so wide
_NOISY_GAP = 3.5  # in deviations of the noise: projection can open such a gap where the rows have none
_EXACT = 1e-24  # of the variance: a smaller loss is rounding


class Candidate(NamedTuple):
    """A template that was fitted to the training rows."""

    name: str  # its topology, or FLAT
    fit: Fit
    objection: str | None = None  # to its name


class Yardstick(NamedTuple):
    """What the free fit says of each row or, where charts only follow noise, what the flat does."""

    feet: Floats
    squares: Floats
    cap: float  # a row with a greater squared distance is a stray
    noise: float  # the residuals' deviation along their widest direction

    @classmethod
    def of(cls, feet: Floats, squares: Floats, sample: Sample, dim: int) -> "Yardstick":
        cap = sample.cap(squares, sample.weights)
        return cls(feet, squares, cap, widest_noise(sample.points - feet, sample.weights * (squares <= cap), dim))


class Search(Ledger):
    """Its loss is the held-out one of the answer so far, in the sample's units. A free fit pays for having no name."""

    def __init__(
        self, sample: Sample, dim: int, topology: str | None, flat: Fit, budget: Budget, rng: np.random.Generator
    ) -> None:
        super().__init__("manifold search", 0.0, floor=_EXACT * sample.variance, unit=sample.frame.scale**2)
        self.sample, self.dim, self.budget, self.rng = sample, dim, budget, rng
        self.topology = topology  # as the user named it
        self.candidates = [Candidate(FLAT, flat)]
        self.free: Free | None = None
        self.skeleton: Skeleton | None = None
        self.tried: set[str] = set()  # the engines that have had their turn
        self.exhaustive = False  # whether to go on once a template has earned its name
        self.closes = False  # whether a closed template had the rows' shape, whatever its loss
        self.yardstick: Yardstick
        self._weights = sample.testing_weights

    def set_yardstick(self, feet: Floats, squares: Floats, free: Free | None = None) -> None:
        self.free, self.yardstick = free, Yardstick.of(feet, squares, self.sample, self.dim)
        if free is not None:  # noise whose direction changes along the manifold is wider than it looks as a whole
            self.yardstick = self.yardstick._replace(noise=max(self.yardstick.noise, free.noise))
        self._update()

    def offer(self, fit: Fit, objection: str | None) -> None:
        """`objection` is any to the fit's shape. Its loss is judged here."""
        if objection is None and fit.map.closed:
            self.closes = True
        elif objection is None and self.closes and self.topology is None:
            objection = "the rows close up, with no edge for it to have"
        if objection is None and self.free is not None:
            free = self._losses(self.yardstick.squares)
            objection = naming.loses_too_much(self._losses(fit.squares), free, self._weights, self.sample.variance)
            objection = objection or naming.misses_rows(fit.squares, self.yardstick.squares, self.yardstick.cap)
        self.candidates.append(Candidate(fit.map.topology, fit, objection))
        self._update()

    def smoother(self, run: Run, *, every_row: bool = False) -> Smoother:
        weights = self.sample.weights if every_row else self.sample.training_weights
        trusted = (self.yardstick.squares <= self.yardstick.cap) & (self.free is not None)
        usual = float(np.median(self.yardstick.squares))
        noise = self.yardstick.noise
        if self.skeleton is not None and len(self.skeleton.nodes) == len(self.skeleton.points):
            noise = min(noise, self.skeleton.spacing / 2)  # so few rows are farther apart than their noise
        return Smoother(self.sample, weights / weights.sum(), trusted, noise, usual, self.budget, run)

    def torn_share(self) -> float:
        """How many of a skeleton's edges noise may tear, as it does at a curve's corners. A cloud tears far more."""
        return min(self.held_out_loss(self.yardstick.squares) / self.sample.variance / 2, _MOST_TORN) * (self.dim == 1)

    def support(self) -> Floats:
        """The points that a template must not stray from: the rows, unless the charts found no more than a flat.

        A loop can be laid through any thick cloud. The cloud's projection on that flat then does not go round it.
        """
        assert self.skeleton is not None
        found_shape = (
            self.held_out_loss(self.yardstick.squares) < self.held_out_loss(self.candidates[0].fit.squares) / 2
        )
        return self.sample.points[self.yardstick.squares <= self.yardstick.cap] if found_shape else self.skeleton.points

    def least_gap(self, projected: bool = False) -> float:
        """A narrower gap among the rows, or among their projections on the charts, is no part of the shape."""
        return max(_GRAIN * math.sqrt(self.sample.variance), _NOISY_GAP * self.yardstick.noise * projected)

    def held_out_loss(self, squares: Floats) -> float:
        return float(np.average(self._losses(squares), weights=self._weights))

    def eligible(self) -> list[Candidate]:
        """Those of the named topology or, if none was named, all. The best come first, and of equals the flat."""
        flat, *others = self.candidates
        others.sort(key=self.score)
        best = [each.fit.squares for each in others if self.topology or not each.objection][:1]
        rivals = best if self.topology else [*best, self.yardstick.squares]
        flat_wins = all(
            naming.comes_near(self._losses(flat.fit.squares), self._losses(rival), self._weights, _FLAT_WORTH, errors=1)
            for rival in rivals
        )
        if self.topology not in (None, "sheet"):
            return others
        if flat_wins:
            return [flat, *others]
        flat = flat._replace(objection="it is clearly farther from the held-out rows than a bent fit is")
        return sorted([*others, flat], key=self.score)

    def score(self, candidate: Candidate) -> tuple[bool, float]:
        return self.topology is None and candidate.objection is not None, self.held_out_loss(candidate.fit.squares)

    def winner(self) -> Candidate | None:
        """None if the answer is the free fit, or the named topology has no fit."""
        best = next(iter(self.eligible()), None)
        return best if best is not None and (self.topology or best.objection is None) else None

    @property
    def named(self) -> bool:
        """Whether the search may end. A flat that leaves much may only have a poor yardstick."""
        if self.exhaustive or self.topology is not None or (best := self.winner()) is None:
            return False
        return best.name != FLAT or self.held_out_loss(best.fit.squares) < _FLAT_ENOUGH * self.sample.variance

    def _losses(self, squares: Floats) -> Floats:
        """Those of strays are capped, so that they decide nothing."""
        cap = self.yardstick.cap
        return np.where(self.yardstick.squares <= cap, squares, np.minimum(squares, cap))

    def _update(self) -> None:
        if (best := self.winner()) is None:
            self.record((1 + naming.NEAR) * self.held_out_loss(self.yardstick.squares))
        else:
            self.record(self.held_out_loss(best.fit.squares))


def search_of(
    sample: Sample, dim: int, topology: str | None, budget: Budget, rng: np.random.Generator, run: Run
) -> Search:
    """A search that holds the flat, which is an answer however little time there is."""
    flat = quadrics.graph(sample, dim, math.inf, sample.weights, budget)
    fit = Fit(flat, math.inf, *nearest(flat, sample.points, budget, run))
    search = Search(sample, dim, topology, fit, budget, rng)
    search.set_yardstick(flat.at(fit.parameters), fit.squares)
    return search
