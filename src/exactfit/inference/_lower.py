"""The lower bound: proven bounds on the optima of disjoint blocks of rows.

Let M be the population's best set of k points, or its best curve. It lies in the ball. A block's optimum is at most M's
mean loss on that block, and the solver's bound is at most the optimum, however early the solver stopped. That leaves
two ways to a bound on M's population loss, and in neither does the size of the family enter.

- **Betting.** Shift M by a block's mean residual. That is another member, and its loss on a block of s rows has a mean
  of at most (s - 1)/s times M's population loss. These losses are independent and not negative. This is tight when
  there are many blocks whose optima vary little.
- **Chernoff.** M's losses on the rows are independent and at most (2 radius)^2. This needs only one block.

Other families are covered by k balls of radius r, which turns a bound on the k-means loss into one for them.

Both need independent rows, so a stretch or a group gives only one row.

One `BlockPlan` is carried out. It is chosen on the training rows, so choosing it spends no part of delta.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.betting import mean_at_least
from .._core.parallel import chunks
from .._core.run import Run
from .._core.types import Floats, Kernel
from .._solve.blocks import Blocks
from ..families import Family, Points, Solvable
from ._ball import Ball
from ._budget import Budget
from ._confidence import chernoff_at_least
from ._shuffled import Shuffled
from ._solve import TOL, solve

_PIECE_ROWS = 100  # small blocks travel together
_FIRST_WAVE = 8  # blocks: enough to keep threads busy, and about the fewest from which betting proves much
_PREFIXES = 8  # that are tried of a wave that ran out of time


class BlockResult(NamedTuple):
    """Zeros for a block that the time did not reach."""

    bound: float = 0.0
    loss: float = 0.0
    work: float = 0.0


@dataclass(frozen=True)
class Reduction:
    """What is solved on each block, and how a bound on its loss becomes one for the family under test."""

    family: Family
    solved: Solvable
    covering_radius: float | None = None

    def family_bound(self, bound: float) -> float:
        if self.covering_radius is None:
            return bound
        assert isinstance(self.solved, Points)
        return max(
            self.family.loss_bound(bound, self.covering_radius), self.family.quantization_bound(bound, self.solved.k)
        )


@dataclass(frozen=True)
class BlockPlan:
    reduction: Reduction
    size: int  # rows in a block
    count: int  # blocks, at most
    effort: float  # for each block
    tilt: float | None = None  # of the Chernoff bound; None for betting

    def bound(self, values: Floats, ball: Ball, delta: float, count: int | None = None) -> float:
        """The family's bound from the first blocks' values, or a forecast of it from `count` blocks like them."""
        count = count or len(values)
        if self.tilt is None:
            bound = mean_at_least(values, delta, repeat=count / len(values)) * self.size / max(self.size - 1, 1)
        else:
            bound = chernoff_at_least(float(values.mean()), count * self.size, ball.diameter**2, delta, self.tilt)
        return self.reduction.family_bound(bound)


@dataclass(frozen=True)
class Lower:
    bound: float = 0.0
    plan: BlockPlan | None = None
    blocks: int = 0
    estimate: float = 0.0  # the bound without its confidence margin
    ceiling: float = 0.0  # the same, had every block's gap closed
    flat_draws: str = ""  # if the bound is from flatness, what it rests on, as in "200 groups"

    def __str__(self) -> str:
        if self.flat_draws:
            return f"a manifold of this reach is too flat for the spread of {self.flat_draws} about it"
        if self.plan is None or not self.blocks:
            return "zero, which needs no proof"
        reduction, size = self.plan.reduction, self.plan.size
        problem = f"{reduction.solved.k}-means" if isinstance(reduction.solved, Points) else "the best curve"
        if reduction.covering_radius is not None:
            problem += f" (that many balls of radius {reduction.covering_radius:.3g} cover any member)"
        where = f"{self.blocks:,} blocks of {size:,} rows" if self.blocks > 1 else f"{size:,} rows"
        return f"proven bounds on {problem}, for {where}"


def prove(
    plan: BlockPlan | None,
    rows: Shuffled,
    ball: Ball,
    delta: float,
    goal: float,
    budget: Budget,
    rng: np.random.Generator,
    run: Run,
) -> Lower:
    """Solve blocks in growing waves, until the bound passes `goal` or the plan, the budget or the time ends."""
    if plan is None:
        return Lower()
    seed = int(rng.integers(1 << 63))
    results: list[BlockResult] = []
    best = Lower(plan=plan)
    while len(results) < plan.count and best.bound <= goal and not run.stopped:
        done = len(results)
        if done and not budget.left:
            budget.spend(fell_short=True)
            break
        wave = range(done, min(done + max(done // 2, _FIRST_WAVE), plan.count))
        results += solve_blocks(plan, rows, wave, ball, seed, budget, run)
        # A wave that ran out of time ends in weak bounds, and any prefix may be used.
        ends = np.linspace(wave.stop, done + 1, _PREFIXES if run.stopped else 1).astype(int)
        for end in np.unique(ends).tolist():
            lower = _lower_from(results[:end], plan, ball, delta)
            if lower.bound >= best.bound:
                best = lower
        run.report(done=len(results), total=plan.count, note=f"lower bound {best.bound:.4g}")
    return best


def _lower_from(results: list[BlockResult], plan: BlockPlan, ball: Ball, delta: float) -> Lower:
    bounds, losses, _ = np.array(results).T
    return Lower(
        plan.bound(bounds, ball, delta),
        plan,
        blocks=len(results),
        estimate=plan.reduction.family_bound(float(bounds.mean())),
        ceiling=plan.reduction.family_bound(float(losses.mean())),
    )


def solve_blocks(
    plan: BlockPlan, rows: Shuffled, blocks: range, ball: Ball, seed: int, budget: Budget, run: Run
) -> list[BlockResult]:
    def piece(part: slice) -> list[tuple[int, Any]]:
        return [(i, None if run.stopped else ball.for_solver(rows[dealt[i]])) for i in blocks[part]]

    run.hold_blas()
    count = len(rows) // plan.size
    dealt = Blocks(np.arange(count * plan.size), count)
    task = functools.partial(_solve_piece, plan.reduction.solved, ball.solver_kernel, plan.effort, seed)
    parts = chunks(len(blocks), max(_PIECE_ROWS // plan.size, 1))
    # A lone piece keeps all the threads.
    pieces = [task(piece(parts[0]), run.part(quiet=True))] if len(parts) == 1 else run.spread(task, map(piece, parts))
    results = [result for results in pieces for result in results]
    budget.spend(sum(result.work for result in results))
    return results


def _solve_piece(
    family: Solvable, kernel: Kernel, effort: float, seed: int, piece: list[tuple[int, Any]], run: Run
) -> list[BlockResult]:
    results = []
    for number, data in piece:
        if data is None or run.stopped:
            results.append(BlockResult())
            continue
        fit, work = solve(data, family, kernel, tol=TOL, prove=True, rng=[seed, number], run=run, effort=effort)
        results.append(BlockResult(fit.lower_bound, fit.loss, work))
    return results
