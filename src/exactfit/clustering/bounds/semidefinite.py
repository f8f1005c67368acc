"""The semidefinite bound of Peng and Wei, with cuts, for one block of rows.

Let G be the Gram matrix of the centred points scaled by the roots of their weights, and e those roots as a unit vector.
A clustering's cost is tr G - <G, Z>, where Z is a projection of rank k that fixes e and has no negative entry. It also
meets each cut <A_c, Z> <= 0 of `_cuts`. So for any symmetric N >= 0 and any m >= 0, with B = G + N - sum m_c A_c,

    cost >= tr G - <B, Z> >= tr G - e'Be - (the k - 1 largest eigenvalues of B on the complement of e).

N = 0 and m = 0 is the spectral bound. ADMM finds good multipliers in low precision from a few approximate eigenvectors.
None of that is trusted: the reported bound is the formula above, from a dense float64 decomposition, less a margin for
rounding.

**Evidence.** If `search.keeps_evidence`, a bound's evidence is a tuple with one `Evidence` for each block that counts,
and the bound is the sum of the formula over them. All is in the search's units. A point may be in several blocks, with
weights that add up to at most its own, to rounding. A cut (i, j, h) numbers points within its block, and with z_ij =
Z_ij / sqrt(w_i w_j) for the block's weights w, its <A_c, Z> is z_ij + z_ih - z_jh - z_ii, or z_ij - z_ii if h is -1.
"""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ._admm import Admm, separation_effort, start_admm, step_effort
from ._cuts import NO_CUTS, combination
from ._gram import eigenvalue_bounds
from .spectral import centred_gram, project_off

MAX_ROWS = 2048  # the decomposition cannot be interrupted, and takes about half a second here
LEAST_STEPS = 10  # before the first decomposition
_FIRST_CUTS = 10  # steps before the first round of cuts
_ROUND = 10  # steps from one round of cuts to the next; half as many in the first few rounds
_STEPS_TO_STALL = 160  # before a bound can be called stalled
_USUAL_CUTS = 60  # for each point
_CHECKING = 0.1  # the share of a long run that goes on decompositions
_SINGLE_GAP = 3e-5  # single precision reaches this gap


class Block(NamedTuple):
    points: Any  # dense or CSR
    weights: Floats
    labels: Indices  # a good clustering, which is only a starting point
    k: int
    tol: float  # stop within this share of the clustering's cost
    steps: int  # the effort allowed is that of so many usual steps
    seed: int


class Dual(NamedTuple):
    multipliers: Floats  # N
    cuts: Indices = NO_CUTS  # (c, 3)
    cut_multipliers: Floats = np.empty(0)  # m


class Evidence(NamedTuple):
    rows: Indices  # the block's points, by their numbers in the search
    weights: Floats  # theirs in this block
    multipliers: Floats  # and the rest as in `Dual`
    cuts: Indices
    cut_multipliers: Floats


def nominal_effort(size: int, k: int, steps: int) -> float:
    """The seconds that `bound` is allowed, apart from forming the Gram matrix. Cuts raise the rank of the iterates."""
    cuts = min(steps / 2, _USUAL_CUTS) * size
    cutting = step_effort(size, min(6 * k + size / 25, size / 2), cuts) + separation_effort(size, cuts) / _ROUND
    return (
        setup_effort(size, k)
        + _FIRST_CUTS * step_effort(size, min(3 * k + 10, size / 2))
        + (steps - _FIRST_CUTS) * cutting
        + (1 + math.log2(steps / LEAST_STEPS)) * check_effort(size)
    )


def setup_effort(size: int, k: int) -> float:
    """The seconds from a Gram matrix to the first step."""
    return rates.ADMM_SETUP(size**2, size**2 * (k + 12), size * (k + 12) ** 2)


def check_effort(size: int) -> float:
    return rates.DUAL_CHECK(size**2, size**3)


def bound(block: Block, run: Run) -> float:
    """A lower bound on the block's least weighted sum of squares."""
    return proof(block, run, keep=False)[0]


def proof(block: Block, run: Run, *, keep: bool = True) -> tuple[float, Dual | None]:
    """The same, with the multipliers that give it unless it is zero."""
    if run.stopped or (relaxation := Relaxation.of(block, run, keep=keep)) is None:
        return 0.0, None
    size = len(block.weights)
    effort = nominal_effort(size, block.k, block.steps) - setup_effort(size, block.k) - check_effort(size)
    relaxation.advance(run, effort, (1 - block.tol) * relaxation.cost)
    return relaxation.bound, relaxation.dual


class Relaxation:
    """One block's bound, which can be resumed. With `keep`, `dual` holds the multipliers that give it."""

    def __init__(self, gram: Floats, rounding: float, admm: Admm, cost: float, block: Block, keep: bool) -> None:
        self.admm = admm
        self.cost = cost  # of the block's clustering
        self._gram = gram
        self._rounding = rounding
        self._block = block
        self._keep = keep
        self.bound, self.steps = 0.0, 0
        self.dual: Dual | None = None
        # At each check, the steps taken and the best bound that they gave. A branch starts with its parent's `bound`,
        # which would hide its progress until it had caught up.
        self._history = [(0, 0.0)]

    @classmethod
    def of(cls, block: Block, run: Run, *, keep: bool = False) -> Self | None:
        """None if the clustering's cost is lost in rounding."""
        if len(block.weights) <= block.k:
            return None
        run.hold_blas()
        gram, rounding = centred_gram(block.points, block.weights)
        members = _members(block.labels, np.sqrt(block.weights / block.weights.sum()))
        cost = float(np.trace(gram) - np.vdot(members, gram @ members))
        if not cost > 16 * rounding:
            return None
        dtype = np.float32 if np.trace(gram) < 1e3 * cost else np.float64  # else single precision would lose the cost
        admm = start_admm(gram, block.weights, members, cost, block.k, dtype, block.seed)
        return cls(gram, rounding, admm, cost, block, keep)

    def branch(self, cuts: Indices) -> Self:
        """The relaxation for the clusterings that meet these cuts too."""
        other = copy.copy(self)
        other.admm = self.admm.branch(cuts)
        other.steps = 0
        other._history = [(0, 0.0)]
        return other

    def stalled(self, needed: float, share: float) -> bool:
        """Whether the latter half of the steps closed less than this share of what the bound then lacked."""
        earlier = next(bound for steps, bound in reversed(self._history) if 2 * steps <= self.steps)
        return self.steps >= _STEPS_TO_STALL and self._history[-1][1] - earlier < share * (needed - earlier)

    def advance(self, run: Run, effort: float, needed: float, *, stall: float = 0.02) -> float:
        """Step until the bound is `needed` or stalls, the effort is spent or the run stops; return the effort spent."""
        admm = self.admm
        start = checked = admm.spent
        while not run.stopped:
            if self.steps >= _FIRST_CUTS and self.steps % (_ROUND if self.steps > 5 * _ROUND else _ROUND // 2) == 0:
                admm.separate()
            admm.step()
            self.steps += 1
            last = admm.spent - start >= effort and self.steps >= LEAST_STEPS
            overdue = _CHECKING * (admm.spent - checked) > check_effort(len(self._gram))
            due = self.steps >= max(2 * self._history[-1][0], 2 * LEAST_STEPS) or overdue
            if last or (due and self.steps % _ROUND == 0):
                self._check(needed)
                checked = admm.spent
                if last or self.bound >= needed or self.stalled(needed, stall):
                    break
        return admm.spent - start

    def _check(self, needed: float) -> None:
        admm = self.admm
        dual = Dual(*admm.multipliers())
        value = certified(self._gram, dual, self._block.weights, self._block.k, self._rounding)
        if value > self.bound:
            self.bound, self.dual = value, dual if self._keep else None
        if admm.dtype == np.float32 and (1 - _SINGLE_GAP) * self.cost < self.bound < needed:
            admm.set_precision(np.float64)
        self._history.append((self.steps, max(value, self._history[-1][1])))
        admm.spent += check_effort(len(self._gram))


def certified(gram: Floats, dual: Dual, weights: Floats, k: int, rounding: float) -> float:
    """The bound for these multipliers, which need not be symmetric or non-negative."""
    matrix = np.maximum(dual.multipliers, 0)
    matrix += matrix.T
    matrix /= 2
    matrix += gram
    margin = 2 * rounding
    if len(dual.cuts):
        cuts, error = combination(dual.cuts, np.maximum(dual.cut_multipliers, 0), weights)
        margin += math.sqrt(k) * (error + 4 * EPS * float(np.linalg.norm(matrix)))  # Z has norm sqrt(k)
        matrix -= cuts
    margin += 8 * k * (len(gram) + 8) * EPS * float(np.linalg.norm(matrix))
    if not math.isfinite(margin):
        return 0.0
    along = project_off(matrix, np.sqrt(weights / weights.sum()))
    return float(np.trace(gram) - along - eigenvalue_bounds(matrix)[::-1][: k - 1].sum() - margin)


def _members(labels: Indices, direction: Floats) -> Floats:
    """Orthonormal columns, one a cluster, whose outer products sum to the clustering's Z."""
    labels = np.unique(labels, return_inverse=True)[1]
    members = np.zeros((len(labels), labels.max() + 1))
    members[np.arange(len(labels)), labels] = direction
    return members / np.linalg.norm(members, axis=0)
