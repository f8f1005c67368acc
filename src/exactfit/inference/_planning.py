"""Choose how to prove a lower bound, by trials on the training rows. Nothing here affects validity.

Small blocks are solved exactly, but a fit to few rows is too good. Large blocks are nearly unbiased, but few, and hard
to solve. More balls cover a shape more closely, but fit the data better. Every candidate first gets a ceiling from a
quick fit. Those that could win are then tried on a few blocks, with little effort and then with more.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.run import Run
from .._core.types import Floats
from ..families import Family, Manifolds, Points, Solvable
from ._ball import Ball
from ._budget import Budget
from ._confidence import best_tilt
from ._lower import BlockPlan, Reduction, solve_blocks
from ._shuffled import Shuffled
from ._solve import TOL, first_fit_work, freedom, solve

_TRIAL_SHARE = 0.4  # of the lower bound's work and time; the rest carries out the plan
_FIRST_ALLOWANCE, _GROWTH = 2.0, 8.0  # nominal seconds, and so fast a growth that early trials cost little in all
_LONGEST = 1e5  # keeps an allowance finite when neither work nor time is limited
_MAX_BALLS = 4096  # the solvers prove little for more centres
_MAX_GRAM_BLOCK = 1500  # a block's Gram matrix is decomposed, at a cubic cost
_TRIAL_BLOCKS = 48  # their mean is then known to a seventh of their deviation
_LEVEL_ROWS = 1000  # for a rough estimate of a best loss


class _Level(NamedTuple):
    reduction: Reduction
    loss: float  # an estimate of the population's best, for what is solved


class _Forecast(NamedTuple):
    bound: float
    plan: BlockPlan


@dataclass
class _Candidate:
    reduction: Reduction
    size: int
    level: float  # what a block's optimum is expected to be
    ceiling: float = 0.0  # the bound to expect if every block is solved exactly
    forecast: float = 0.0  # the bound to expect from blocks like the trial's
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
    cut_short: bool = False  # whether a limit left promising candidates untried
    could_refine: bool = False  # whether it left finer coverings untried

    def choose(self, goal: float, budget: Budget, run: Run, *, insist: bool = True) -> BlockPlan | None:
        """The first plan that looks sure to pass `goal`, or else the best that the rest of the budget can carry out.

        Unless `insist`, there is no plan where even a perfect solver would fall short.
        """
        for_plan = min((1 - _TRIAL_SHARE) * budget.left, run.remaining * run.threads / 2, _LONGEST)
        trials = budget.part(_TRIAL_SHARE, most=for_plan)
        run = run.part(_TRIAL_SHARE)
        candidates = self._candidates(goal, trials.part(0.6), run)
        seed = int(self.rng.integers(1 << 63))
        best: _Forecast | None = None
        for allowance in _allowances(for_plan):
            for candidate in candidates:
                candidate.ceiling = self._forecast(candidate, np.array([candidate.level]), allowance).bound
            stage = trials.part(1.0, most=allowance / 2)
            for candidate in sorted(candidates, key=lambda candidate: _priority(candidate, goal)):
                to_beat = max(best.bound if best else 0.0, 0.0 if insist else goal)
                if candidate.ceiling <= to_beat or run.stopped:
                    continue
                if stage.left and not candidate.is_exact:
                    self._try(candidate, allowance, seed, stage, run)
                if candidate.values is None:
                    continue
                forecast = self._forecast(candidate, candidate.values, allowance)
                candidate.forecast, plan = forecast
                if forecast.bound > (best.bound if best else 0.0):
                    best = forecast
                if plan.bound(_cautious(candidate.values, candidate.size), self.ball, self.delta, plan.count) > goal:
                    return replace(plan, count=self._plan(candidate, for_plan).count)
        self.cut_short = run.stopped or not trials.left
        if best is None and self.cut_short and candidates:
            # An untried plan is still a valid one. Of two with about the same ceiling, smaller blocks are safer.
            chosen = max(candidates, key=lambda candidate: candidate.ceiling / candidate.size**0.1)
            if insist or chosen.ceiling > goal:
                best = self._forecast(chosen, np.array([chosen.level]), for_plan)
        return best.plan if best else None

    def _candidates(self, goal: float, budget: Budget, run: Run) -> list[_Candidate]:
        """For each block size, the family itself if it can be solved, and the two most promising coverings."""
        coverings = [] if isinstance(self.family, Points) else self._coverings(goal, budget, run)
        direct = []
        if isinstance(self.family, Solvable):
            direct.append(_Level(Reduction(self.family, self.family), self._level(self.family, budget, run)))
        self.potential = max((reduction.family_bound(loss) for reduction, loss in direct + coverings), default=0.0)

        candidates = []
        for size in self._sizes():
            candidates += [_candidate(level, size) for level in direct]
            candidates += sorted((_candidate(level, size) for level in coverings), key=_promise, reverse=True)[:2]
        return [candidate for candidate in candidates if _promise(candidate)]

    def _sizes(self) -> list[int]:
        """Sizes from 6 rows to all, or to as many as a trial can speak for. Few blocks should leave no rows over."""
        largest = min(self.n, 4 * len(self.training) if self.ball.kernel is None else _MAX_GRAM_BLOCK)
        wanted = [size for size in (6, *(12 * 3**j for j in range(16))) if size < largest / 1.5] + [largest]
        return sorted({min(self.n // (self.n // size), largest) for size in wanted})

    def _coverings(self, goal: float, budget: Budget, run: Run) -> list[_Level]:
        """Ever finer coverings with their k-means losses, until they are past their best, the goal or the budget."""
        found: list[_Level] = []
        spread = math.sqrt(self._level(Points(1), budget, run))
        if not spread:
            return found
        # With a reach, even balls that are wider than the rows can prove something.
        radii = spread * 0.85 ** np.arange(-4 if isinstance(self.family, Manifolds) else 1, 60)
        k, best, no_better = 0, 0.0, 0
        for r in radii.tolist():
            balls = self.family.covering_number(r)
            if balls > min(_MAX_BALLS, len(self.training) // 2) or no_better == 2 or run.stopped:
                break
            if balls < 1.4 * k:  # too like the last to be worth a fit
                continue
            k = balls
            if found and self._first_fit_work(Points(k), self._level_rows(Points(k))) > budget.left:
                self.could_refine = True
                break
            reduction = Reduction(self.family, Points(k), min(r, self.family.covering_radius(k)))
            loss = self._level(reduction.solved, budget, run)
            found.append(_Level(reduction, loss))
            bound = reduction.family_bound(loss)
            no_better = no_better + 1 if bound < 1.02 * best and r < spread else 0
            best = max(best, bound)
            if loss <= best or best > 4 * goal + spread**2 / 100:  # no finer covering can do better, or need
                break
        return found

    def _level(self, solved: Solvable, budget: Budget, run: Run) -> float:
        """An estimate of the population's best loss."""
        wanted = self._level_rows(solved)
        if isinstance(solved, Points) and solved.k >= wanted:
            return 0.0
        affordable = budget.affordable(wanted, lambda rows: self._first_fit_work(solved, rows))
        rows = min(max(affordable, 4 * freedom(solved), 64), wanted)
        data, kernel = self.ball.for_solver(self.training[:rows]), self.ball.solver_kernel
        fit, work = solve(data, solved, kernel, tol=TOL, prove=False, rng=self.rng, run=run.part(quiet=True), effort=0)
        budget.spend(work)
        return fit.loss / max(1 - freedom(solved) / rows, 0.5)

    def _level_rows(self, solved: Solvable) -> int:
        """The family's own level is estimated once, so it gets more rows than each of its many coverings."""
        wanted = max(self.n // 8, _LEVEL_ROWS) if solved is self.family else _LEVEL_ROWS
        quick = min(30_000, 500_000 // min(self._columns(_LEVEL_ROWS), _LEVEL_ROWS))
        return min(max(min(wanted, quick), 4 * freedom(solved)), len(self.training))

    def _columns(self, size: int) -> int:
        """Of what a solver is given for a block."""
        return size if self.ball.kernel is not None else self.training.table.shape[1]

    def _first_fit_work(self, solved: Solvable, size: int) -> float:
        return first_fit_work(solved, size, self._columns(size), self.training.width)

    def _plan(self, candidate: _Candidate, allowance: float) -> BlockPlan:
        """As many blocks as the rows allow, and the allowance at the least that a block costs."""
        size = candidate.size
        affordable = int(allowance / self._first_fit_work(candidate.reduction.solved, size))
        plenty = max(64, (1 << 16) // size)  # the margin is then smaller than the bias of such blocks
        count = min(self.n // size, affordable, plenty)
        return BlockPlan(candidate.reduction, size, count, allowance / max(count, 1))

    def _forecast(self, candidate: _Candidate, values: Floats, allowance: float) -> _Forecast:
        """The bound from blocks like these, and the plan with the better of the two confidence bounds."""
        betting = self._plan(candidate, allowance)
        if not betting.count:
            return _Forecast(0.0, betting)
        tilt = best_tilt(float(values.mean()), betting.count * betting.size, self.ball.diameter**2, self.delta)
        plans = replace(betting, tilt=tilt), betting
        forecasts = [_Forecast(plan.bound(values, self.ball, self.delta, plan.count), plan) for plan in plans]
        return max(forecasts, key=lambda forecast: forecast.bound)

    def _try(self, candidate: _Candidate, allowance: float, seed: int, budget: Budget, run: Run) -> None:
        """Solve a few blocks of training rows, and keep their bounds, scaled to the size of the plan's blocks."""
        plan = self._plan(candidate, allowance)
        size = min(plan.size, len(self.training))
        blocks = max(min(plan.count // 16, _TRIAL_BLOCKS, len(self.training) // size), 1)
        trial = replace(plan, size=size, effort=min(plan.effort, allowance / 8))
        results = solve_blocks(trial, self.training, range(blocks), self.ball, seed, budget, run)
        if run.stopped and candidate.values is not None:
            return
        bounds, losses, _ = np.array(results).T
        absorbed = freedom(plan.reduction.solved)
        growth = (1 - absorbed / plan.size) / (1 - absorbed / size) if 2 * absorbed <= size else 1.0
        if growth * losses.mean() > candidate.level:  # a few lucky rows must not win the plan
            growth = candidate.level / losses.mean()
        candidate.values = bounds * growth
        candidate.is_exact = bool((bounds >= (1 - 2 * TOL) * losses).all())


def _candidate(level: _Level, size: int) -> _Candidate:
    unabsorbed = max(1 - freedom(level.reduction.solved) / size, 0)
    return _Candidate(level.reduction, size, level.loss * unabsorbed)


def _promise(candidate: _Candidate) -> float:
    """Its bound with no margin and no gap."""
    return candidate.reduction.family_bound(candidate.level)


def _allowances(most: float) -> Iterator[float]:
    """Growing work for carrying out a plan, so that an easy question is answered quickly under any limit."""
    allowance = _FIRST_ALLOWANCE
    while allowance < most / 2:
        yield allowance
        allowance *= _GROWTH
    yield most


def _priority(candidate: _Candidate, goal: float) -> tuple[int, float]:
    """First the smallest untried blocks that could pass the goal, and then those with the best prospects."""
    if candidate.values is None and candidate.ceiling > goal:
        return 0, candidate.size
    expected = candidate.ceiling if candidate.values is None else candidate.forecast
    return 1, -candidate.ceiling - expected


def _cautious(values: Floats, size: int) -> Floats:
    """A trial's values, for blocks of this size, less about two standard errors."""
    if not values.any():
        return values
    spread = max(float((values / values.mean()).std()), 1 / math.sqrt(size))
    return values * max(1 - 2 * spread / math.sqrt(len(values)), 0)
