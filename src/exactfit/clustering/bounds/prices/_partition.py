"""Choose k of some listed clusters that partition the points, with the least total cost, by branch and bound.

HiGHS solves the linear relaxations, but only to propose multipliers. For any multipliers y on the constraints A x = b,
the total is at least y . b plus the k most negative entries of costs - y A. That sum is computed here, with a
margin for its rounding, so no bound rests on the solver's tolerances. Branches keep a pair of points together or apart.
"""

import heapq
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

_PENALTY = 20.0  # the cost of violating a constraint, in leeways, which keeps every relaxation feasible
_ENTERING = 400  # columns that join the relaxation at a time
_FRACTIONAL = 1e-6  # an amount this near to 0 or 1 is whole: ten times HiGHS's feasibility tolerance
_DUAL_TOLERANCE = 1e-7  # HiGHS's default, so it would leave out a column with a smaller gain
_SETUP_ITERATIONS = 100  # what handing a program to HiGHS is charged as


@dataclass
class _Node:
    bound: float
    allowed: Indices  # columns
    working: Indices  # those of them to start the relaxation with


class Partitioning:
    """Choose k columns of `matrix` that add up to `totals`. Its first `points` rows are points, and the rest groups."""

    def __init__(self, matrix: Any, totals: Floats, costs: Floats, points: int, root: _Node) -> None:
        self._matrix = matrix
        self._totals = totals
        self._costs = costs
        self._points = points
        self._k = int(totals[points:].sum())
        self._serial = itertools.count()
        self._open = [(root.bound, next(self._serial), root)]
        self._closed = 1.0  # the least bound of a node that needs no more branching
        self.cutoff = 1.0  # the caller may lower it: a node with this bound is not worth branching on
        self.spent = 0.0  # nominal seconds
        self.cut_short = False  # whether the last step ran out of work
        self._limit = math.inf

    @property
    def bound(self) -> float:
        return min(self._closed, self.cutoff, self._open[0][0] if self._open else math.inf)

    @property
    def complete(self) -> bool:
        return not self._open or self._open[0][0] >= min(self._closed, self.cutoff)

    def step(self, run: Run, work: float = math.inf) -> tuple[Indices, Floats]:
        """Bound the weakest node and branch on it. Returns the columns that its relaxation uses, and their amounts."""
        self._limit = self.spent + work
        self.cut_short = False
        node = heapq.heappop(self._open)[2]
        used, amounts = self._relax(node, run)
        if node.bound >= self.cutoff:
            return used[:0], amounts[:0]
        pair = self._split_pair(used, amounts)
        if run.stopped or self.cut_short:
            self._push(node)
        elif pair is None:
            self._closed = min(self._closed, node.bound)
        else:
            indicator = np.zeros(len(self._totals))
            indicator[list(pair)] = 1
            held = indicator @ self._matrix
            for barred in (1, 2):
                self._push(
                    _Node(
                        node.bound,
                        node.allowed[held[node.allowed] != barred],
                        node.working[held[node.working] != barred],
                    )
                )
        return used, amounts

    def _push(self, node: _Node) -> None:
        heapq.heappush(self._open, (node.bound, next(self._serial), node))

    def _relax(self, node: _Node, run: Run) -> tuple[Indices, Floats]:
        """Solve over a few columns, and let in those that the multipliers favour. Raises the node's bound."""
        while (solution := self._solve(node.working, run)) is not None:
            amounts, multipliers = solution
            used, amounts = node.working[amounts > _FRACTIONAL], amounts[amounts > _FRACTIONAL]
            reduced = self._costs[node.allowed] - multipliers @ self._matrix[:, node.allowed]
            self.spent += rates.REDUCED_COSTS(self._matrix.nnz * len(node.allowed) / max(len(self._costs), 1))
            margin = 2 * EPS * (len(multipliers) + self._k) * (self._k + 1) * (np.abs(multipliers).sum() + 2)
            order = np.argsort(reduced, kind="stable")
            bound = float(multipliers @ self._totals + np.minimum(reduced[order[: self._k]], 0).sum() - margin)
            node.bound = max(node.bound, bound)
            ranked, reduced = node.allowed[order], reduced[order]
            entering = ranked[(reduced < -_DUAL_TOLERANCE) & ~np.isin(ranked, node.working)][:_ENTERING]
            node.allowed = ranked[bound + reduced < self.cutoff]
            if node.bound >= self.cutoff or not len(entering):
                node.working = node.allowed[: 2 * len(multipliers) + _ENTERING]
                return used, amounts
            node.working = np.concatenate([node.working, entering])
        return node.working[:0], np.empty(0)

    def _solve(self, columns: Indices, run: Run) -> tuple[Floats, Floats] | None:
        from scipy import optimize, sparse

        if run.stopped:
            return None
        slack = sparse.eye_array(len(self._totals), format="csc")
        matrix = sparse.hstack([self._matrix[:, columns], slack], format="csc")
        costs = np.append(self._costs[columns], np.full(len(self._totals), _PENALTY))
        iteration_work = rates.SIMPLEX(1, matrix.nnz) - rates.SIMPLEX(0, 0)
        iterations = int(np.clip((self._limit - self.spent) / iteration_work, 0, np.iinfo(np.intc).max))
        # HiGHS cannot poll the stop flag, so it is told both limits.
        result = optimize.linprog(
            costs,
            A_eq=matrix,
            b_eq=self._totals,
            method="highs-ds",
            options={"presolve": False, "maxiter": iterations, "time_limit": run.remaining},
        )
        charged = result.nit + _SETUP_ITERATIONS
        self.spent += rates.SIMPLEX(charged, charged * matrix.nnz)
        self.cut_short = result.status == 1
        return (result.x[: len(columns)], result.eqlin.marginals) if result.status == 0 else None

    def _split_pair(self, used: Indices, amounts: Floats) -> tuple[int, int] | None:
        """The two points that are nearest to being together half of the time, if any two are undecided."""
        partial = amounts < 1 - _FRACTIONAL
        columns = self._matrix[: self._points, used[partial]].tocsr()
        together = (columns.multiply(amounts[partial]) @ columns.T).tocoo()
        covered = together.diagonal()
        doubt = np.minimum(together.data, np.maximum(covered[together.row], covered[together.col]) - together.data)
        if not doubt.max(initial=0.0) > _FRACTIONAL / 2:
            return None
        return int(together.row[doubt.argmax()]), int(together.col[doubt.argmax()])


def partitioning_of(columns: Any, costs: Floats, groups: Indices, counts: Floats) -> Partitioning:
    """Choose counts[g] columns of each group g. Costs are in leeways, so only totals below 1 matter."""
    from scipy import sparse

    # Points that lie in the same clusters need one constraint. A chance match only drops one, which is safe.
    rows = np.unique(columns @ np.random.default_rng(0).random(len(costs)), return_index=True)[1]
    matrix = sparse.vstack([columns[rows], sparse.eye_array(len(counts), format="csc")[:, groups]], "csc")
    totals = np.append(np.ones(len(rows)), counts)
    cheapest = np.argsort(costs, kind="stable")[: 2 * len(rows) + _ENTERING]
    return Partitioning(matrix, totals, costs, len(rows), _Node(0.0, np.arange(len(costs)), cheapest))
