"""Choose how to prove a lower bound, by trials on the training rows. Nothing here affects validity.

Small blocks are solved exactly, but a fit to few rows is too good. Large blocks are nearly unbiased, but few, and hard
to solve. More balls cover a shape more closely, but fit the data better. Every candidate first gets a hopeful forecast
from a quick fit. Those that could win are then tried on a few blocks, with little effort and then with more.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from .._solve import rates
from ..families import Curves, Family, Manifolds, Points
from ._ball import Ball
from ._confidence import best_tilt
from ._lower import TOL, Plan, Route, solve_blocks
from ._shuffled import Shuffled
from ._solve import solve

_FIRST_BUDGET, _GROWTH = 2.0, 8.0  # in nominal seconds
_MAX_BALLS = 4096
_MAX_GRAM_BLOCK = 1500
_TRIAL_BLOCKS = 48


@dataclass
class _Candidate:
    route: Route
    size: int
    level: float  # what a block's optimum is expected to be
    hope: float = 0.0
    forecast: float = 0.0
    values: Floats | None = None  # the trial's bounds
    is_exact: bool = False  # whether they were the optima


@dataclass
class Planner:
    family: Family
    training: Shuffled
    ball: Ball
    n: int  # the rows that the plan may use
    delta: float
    rng: np.random.Generator
    potential: float = 0.0  # about the most that any amount of rows and time could prove
    timed_out: bool = False
    could_refine: bool = False  # whether finer coverings were left untried for want of time

    def choose(self, goal: float, budget: float, run: Run, *, insist: bool = True) -> Plan | None:
        """The first plan that looks sure to pass `goal`, or else the best that `budget` can carry out.

        Unless `insist`, there is no plan where even a perfect solver would fall short.
        """
        candidates, seed = list(self._candidates(goal, budget, run)), int(self.rng.integers(1 << 63))
        best: tuple[float, Plan | None] = (0.0, None)
        for allowance in _allowances(budget):
            for candidate in candidates:
                candidate.hope = self._forecast(candidate, np.array([candidate.level]), allowance)[0]
            left = allowance / 2
            for candidate in sorted(candidates, key=lambda candidate: _priority(candidate, goal)):
                if candidate.hope <= max(best[0], 0 if insist else goal) or run.stopped:
                    continue
                if left > 0 and not candidate.is_exact:
                    left -= self._try(candidate, allowance, seed, run)
                if candidate.values is None:
                    continue
                candidate.forecast, plan = self._forecast(candidate, candidate.values, allowance)
                best = max(best, (candidate.forecast, plan), key=lambda entry: entry[0])
                if plan.bound(_cautious(candidate), self.ball, self.delta, plan.count) > goal:
                    return replace(plan, count=self._plan(candidate, budget).count)
        self.timed_out = run.stopped
        if best[1] is None and self.timed_out and candidates:  # an untried plan is still a valid one
            chosen = max(candidates, key=lambda candidate: candidate.hope / candidate.size**0.1)
            return self._forecast(chosen, np.array([chosen.level]), budget)[1]
        return best[1]

    def _candidates(self, goal: float, budget: float, run: Run) -> Iterator[_Candidate]:
        """For each block size, the family itself if it can be solved, and the two most promising coverings."""
        direct = isinstance(self.family, Points | Curves)
        routes = [] if isinstance(self.family, Points) else self._coverings(goal, budget, run)
        if isinstance(self.family, Points | Curves):
            routes.insert(0, (Route(self.family, self.family), self._level(self.family, run)))
        self.potential = max((route.family_bound(level) for route, level in routes), default=0.0)
        for size in self._sizes():
            options = [
                _Candidate(route, size, level * max(1 - _freedom(route.solved) / size, 0)) for route, level in routes
            ]
            coverings = sorted(options[direct:], key=lambda option: -option.route.family_bound(option.level))
            yield from (one for one in options[:direct] + coverings[:2] if one.route.family_bound(one.level))

    def _sizes(self) -> list[int]:
        """Sizes from 6 rows to all, or to as many as a trial can speak for. Few blocks should leave no rows over."""
        largest = min(self.n, 4 * len(self.training) if self.ball.kernel is None else _MAX_GRAM_BLOCK)
        wanted = [size for size in (6, *(12 * 3**j for j in range(16))) if size < largest / 1.5] + [largest]
        return sorted({min(self.n // (self.n // size), largest) for size in wanted})

    def _coverings(self, goal: float, budget: float, run: Run) -> list[tuple[Route, float]]:
        """Ever finer coverings with their k-means losses, until they are past their best, the goal or the budget."""
        found: list[tuple[Route, float]] = []
        spread, k, best, worse = math.sqrt(self._level(Points(1), run)), 0, 0.0, 0
        for r in (
            (spread * 0.85 ** np.arange(-4 if isinstance(self.family, Manifolds) else 1, 60)).tolist() if spread else []
        ):
            balls = self.family.covering_number(r)
            if balls > min(_MAX_BALLS, len(self.training) // 2) or worse == 2 or run.stopped:
                break
            if balls >= 1.4 * k:
                k, budget = balls, budget - self._least_effort(Points(balls), self._level_rows(Points(balls)))
                if budget < 0 and found:
                    self.could_refine = True
                    break
                route = Route(self.family, Points(k), min(r, self.family.covering_radius(k)))
                found.append((route, level := self._level(route.solved, run)))
                bound = route.family_bound(level)
                best, worse = max(best, bound), (worse + 1 if bound < 1.02 * best and r < spread else 0)
                if level <= best or best > 4 * goal + spread**2 / 100:
                    break
        return found

    def _level(self, solved: Points | Curves, run: Run) -> float:
        """An estimate of the population's best loss."""
        if isinstance(solved, Points) and solved.k >= self._level_rows(solved):
            return 0.0
        data = self.ball.for_solver(self.training[: self._level_rows(solved)])
        fit = solve(
            data,
            solved,
            self.ball.solver_kernel,
            tol=TOL,
            prove=False,
            rng=self.rng,
            run=run.part(quiet=True),
            effort=0.0,
        )
        return fit.loss / max(1 - _freedom(solved) / data.shape[0], 0.5)

    def _level_rows(self, solved: Points | Curves) -> int:
        """The family's own level is estimated once, so it gets more rows than each of its many coverings."""
        most = max(self.n // 8, 1000) if solved is self.family else 1000
        affordable = max(min(30_000, 500_000 // self._dimension(1000)), 4 * _freedom(solved))
        return min(max(most, 4 * _freedom(solved)), affordable, len(self.training))

    def _dimension(self, size: int) -> int:
        """Of the span of a block, which is where a solver works."""
        return size if self.ball.kernel is not None else min(size, self.training.table.shape[1])

    def _least_effort(self, solved: Points | Curves, size: int) -> float:
        """Roughly what a block costs before any proof: reducing it to its span, and a first fit."""
        entries = size * self._dimension(size)
        return rates.BLOCK_BEFORE_PROOF(size, entries * _freedom(solved), entries * self.training.width)

    def _plan(self, candidate: _Candidate, allowance: float) -> Plan:
        """As many blocks as the rows allow, and the allowance at the least that a block costs; not needlessly many."""
        size, least_effort = candidate.size, self._least_effort(candidate.route.solved, candidate.size)
        count = min(self.n // size, int(allowance / least_effort), max(64, (1 << 16) // size))
        return Plan(candidate.route, size, count, allowance / max(count, 1))

    def _forecast(self, candidate: _Candidate, values: Floats, allowance: float) -> tuple[float, Plan]:
        """The bound from blocks like these, and the plan with the better of the two confidence bounds."""
        betting = self._plan(candidate, allowance)
        if not betting.count:
            return 0.0, betting
        tilt = best_tilt(float(values.mean()), betting.count * betting.size, self.ball.diameter**2, self.delta)
        return max(
            (
                (plan.bound(values, self.ball, self.delta, plan.count), plan)
                for plan in (replace(betting, tilt=tilt), betting)
            ),
            key=lambda entry: entry[0],
        )

    def _try(self, candidate: _Candidate, allowance: float, seed: int, run: Run) -> float:
        """Solve a few blocks of training rows, and return the effort spent."""
        plan = self._plan(candidate, allowance)
        size = min(plan.size, len(self.training))
        blocks = max(min(plan.count // 16, _TRIAL_BLOCKS, len(self.training) // size), 1)
        trial = replace(plan, size=size, effort=min(plan.effort, allowance / 8))
        bounds, losses = solve_blocks(trial, self.training, range(blocks), self.ball, seed, run).T
        if run.stopped and candidate.values is not None:
            return 0.0
        unfinished = int((bounds < (1 - 2 * TOL) * losses).sum())
        freedom = _freedom(plan.route.solved)
        growth = (1 - freedom / plan.size) / (1 - freedom / size) if 2 * freedom <= size else 1.0
        if growth * losses.mean() > candidate.level:  # a few lucky rows must not win the plan
            growth = candidate.level / losses.mean()
        candidate.values, candidate.is_exact = bounds * growth, not unfinished
        return trial.effort * (unfinished + blocks / 10)


def budget_of(run: Run, default: float) -> float:
    """The effort for carrying out a plan: `default`, or under a time limit about half of what the threads can do."""
    return min(run.remaining * run.threads / 2, run.effort(default), 1e5)


def _allowances(budget: float) -> Iterator[float]:
    """Growing budgets for carrying out a plan, so that an easy question is answered quickly under any time limit."""
    allowance = _FIRST_BUDGET
    while allowance < budget / 2:
        yield allowance
        allowance *= _GROWTH
    yield budget


def _freedom(solved: Points | Curves) -> int:
    """About how many of a block's rows a fit absorbs."""
    return solved.k if isinstance(solved, Points) else 2


def _priority(candidate: _Candidate, goal: float) -> tuple[int, float]:
    """First the smallest untried blocks that could pass the goal, and then those with the best prospects."""
    if candidate.values is None and candidate.hope > goal:
        return 0, candidate.size
    return 1, -candidate.hope - (candidate.hope if candidate.values is None else candidate.forecast)


def _cautious(candidate: _Candidate) -> Floats:
    """The trial's values, less about two standard errors."""
    values = np.zeros(1) if candidate.values is None else candidate.values
    if not values.any():
        return values
    spread = max(float((values / values.mean()).std()), 1 / math.sqrt(candidate.size))
    return values * max(1 - 2 * spread / math.sqrt(len(values)), 0)
