"""The semidefinite bound of Peng and Wei, with cuts, for one block of rows.

Let G be the Gram matrix of the centred points scaled by the roots of their weights, and e those roots as a unit vector.
A clustering's cost is tr G - <G, Z>, where Z is a projection of rank k that fixes e and has no negative entry. It also
meets each cut <A_c, Z> <= 0 of `_cuts`. So for any symmetric N >= 0 and any m >= 0, with B = G + N - sum m_c A_c,

    cost >= tr G - <B, Z> >= tr G - e'Be - (the k - 1 largest eigenvalues of B on the complement of e).

If every cluster's weight is from l to u, each z_ij = Z_ij / sqrt(w_i w_j) is at most 1 / l and each z_ii at least
1 / u. N may then have any sign, and the least <N, Z> over that box is added to the bound.

N = 0 and m = 0 is the spectral bound. ADMM finds good multipliers in low precision from a few approximate eigenvectors.
None of that is trusted: the reported bound is the formula above, from a dense float64 decomposition, less a margin for
rounding.

**Evidence.** If `search.keeps_evidence`, a bound's evidence is a tuple with one `Evidence` for each block that counts,
and the bound is the sum of the formula over them. All is in the search's units. A point may be in several blocks, with
weights that add up to at most its own, to rounding. A cut (i, j, h) numbers points within its block, and with z for
the block's weights, its <A_c, Z> is z_ij + z_ih - z_jh - z_ii, or z_ij - z_ii if h is -1.
"""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.team import Team
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ._admm import BAND_ROWS, Admm
from ._cuts import NO_CUTS, combination
from ._gram import eigenvalue_bounds
from ._pool import Pool
from ._start import start_admm
from ._violations import violated
from .spectral import centred_gram, project_off

MAX_ROWS = 2048  # the decomposition cannot be interrupted, and takes about half a second here
LEAST_STEPS = 10  # before the first decomposition
_STEPS_FOR_SINGLETONS = 400  # with s rows a cluster, the bound is of little use before about so many steps over s
_FIRST_CUTS = 10  # steps before the first round of cuts
_ROUND = 10  # steps from one round of cuts to the next; half as many in the first few rounds
_STEPS_TO_STALL = 80  # before a bound can be called stalled
_ROWS_PER_STEP_TO_STALL = 4  # and more among many rows, whose cuts take more rounds to find
_MISSED = 0.15  # of the gap: an estimate that passes the bound by more has missed some eigenvectors
_SETTLING_STEPS, _SETTLING_SPARE = 6, 60  # with exact eigenvectors, and at least so many more of them than usual
_USUAL_CUTS = 40  # for each point
_OPTIMISM_DECAY = 0.7  # about how the estimate's error falls from one round to the next
_PARTNERS = 12  # of each point in the search for violated triangles, whose time is in proportion
_LIMITED_PARTNERS = 24  # under limits on the sizes, where more cuts count and the steps cost more
_FIRST_STARS = 50  # steps, by which most searches have ended and the triangles have done most of their work
_LEAST_VIOLATION = 1e-3  # a cut that is violated by less adds more to each step's cost than to the bound
_CUTS_PER_POINT = 200  # a pool with more gets no new ones, which bounds its memory
_ROWS_PER_THREAD = 3 * BAND_ROWS  # with fewer, a thread's share of a step is no longer than the wait for it
_SINGLE_GAP = 3e-5  # single precision reaches this gap
_ANY_SIZES = 0.0, math.inf


class Block(NamedTuple):
    points: Any  # dense or CSR
    weights: Floats
    labels: Indices  # a good clustering, which is only a starting point
    k: int
    tol: float  # stop within this share of the clustering's cost
    steps: int  # the effort allowed is that of so many usual steps
    seed: int
    sizes: tuple[float, float] = _ANY_SIZES  # the least and the most weight of a cluster


class Dual(NamedTuple):
    multipliers: Floats  # N
    cuts: Indices = NO_CUTS  # (c, 3), or (c, 4) with stars
    cut_multipliers: Floats = np.empty(0)  # m


class Evidence(NamedTuple):
    rows: Indices  # the block's points, by their numbers in the search
    weights: Floats  # theirs in this block
    multipliers: Floats  # and the rest as in `Dual`
    cuts: Indices
    cut_multipliers: Floats


def useful_steps(size: int, k: int) -> int:
    return max(LEAST_STEPS, _STEPS_FOR_SINGLETONS * k // size)


def nominal_effort(size: int, k: int, steps: int) -> float:
    """The seconds that `bound` is allowed, apart from forming the Gram matrix. Cuts raise the rank of the iterates."""
    cuts = min(steps / 2, _USUAL_CUTS) * size
    vectors = min(5 * k + size / 50, size / 2)
    between_rounds = separation_effort(size, cuts) + step_effort(size, vectors)  # the latter for an estimate
    cutting = step_effort(size, vectors, cuts) + between_rounds / (_ROUND if steps > 10 * _ROUND else _ROUND // 2)
    return (
        setup_effort(size, k)
        + _FIRST_CUTS * step_effort(size, min(3 * k + 10, size / 2))
        + (steps - _FIRST_CUTS) * cutting
        + check_effort(size)
    )


def step_effort(size: int, vectors: float, cuts: float = 0.0) -> float:
    return rates.ADMM_STEP(size**2, vectors * size * (size + 2 * vectors), vectors**3, cuts)


def separation_effort(size: int, cuts: float, partners: int = _PARTNERS) -> float:
    return rates.SEPARATE(size * partners, size**2 * partners, cuts)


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

    def __init__(
        self, gram: Floats, rounding: float, admm: Admm, cost: float, block: Block, keep: bool, rng: np.random.Generator
    ) -> None:
        self.admm = admm
        self.cost = cost  # of the block's clustering
        self._gram = gram
        self._rounding = rounding
        self._block = block
        self._keep = keep
        self._rng = rng
        self.bound, self.steps = 0.0, 0
        self._earlier_steps = 0  # of the relaxations that it is a branch of
        self.dual: Dual | None = None
        # After each round, the steps taken and the best estimate that they gave. A branch starts with its parent's
        # `bound`, which would hide its progress until it had caught up.
        self._history = [(0, 0.0)]
        self._optimism = 0.0  # by how much the estimate passed the bound at the last check
        self._misses_vectors = False  # whether a check has shown that the steps do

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
        rng = np.random.default_rng(block.seed)
        admm = start_admm(gram, block.weights, members, cost, block.k, _box(block.sizes), dtype, rng)
        return cls(gram, rounding, admm, cost, block, keep, rng)

    def branch(self, cuts: Indices) -> Self:
        """The relaxation for the clusterings that meet these cuts too."""
        other = copy.copy(self)
        other.admm = self.admm.branch(cuts)
        other._earlier_steps, other.steps = self._earlier_steps + self.steps, 0
        other._history = [(0, 0.0)]
        return other

    def stalled(self, needed: float, share: float) -> bool:
        """Whether the latter half of the steps closed less than this share of what the bound then lacked."""
        earlier = next(bound for steps, bound in reversed(self._history) if 2 * steps <= self.steps)
        least_steps = max(_STEPS_TO_STALL, len(self._gram) // _ROWS_PER_STEP_TO_STALL)
        return self.steps >= least_steps and self._history[-1][1] - earlier < share * (needed - earlier)

    def advance(self, run: Run, effort: float, needed: float, *, stall: float = 0.02) -> float:
        """Step until the bound is `needed` or stalls, the effort is spent or the run stops; return the effort spent.

        A cheap estimate of the bound says when a decomposition is due.
        """
        spent = 0.0
        with run.team(len(self._gram) // _ROWS_PER_THREAD) as team:
            while True:
                round_effort = self._round(run, team)
                spent += round_effort
                if run.stopped:
                    break
                estimate = self.admm.estimate(team)
                spent += step_effort(len(self._gram), self.admm.width)
                self._history.append((self.steps, max(estimate - self._optimism, self._history[-1][1])))
                kept_back = self._settling_effort() * self._misses_vectors
                last = spent + round_effort / 2 + kept_back >= effort or self.stalled(needed, stall)
                self._optimism *= _OPTIMISM_DECAY
                if last or estimate - self._optimism >= needed:
                    spent += self._conclude(estimate, needed, run, team)
                if last or self.bound >= needed:
                    break
                if self.admm.single and (1 - _SINGLE_GAP) * self.cost < min(estimate, needed):
                    self.admm = self.admm.widened()
        return spent

    def _round(self, run: Run, team: Team) -> float:
        """Exchange the idle cuts for some that are violated, and take some steps. Returns the effort spent."""
        admm, size = self.admm, len(self._gram)
        spent = 0.0
        steps = _FIRST_CUTS
        if self.steps >= _FIRST_CUTS:
            spent += self._renew_cuts(team)
            steps = _ROUND if self.steps >= 5 * _ROUND else _ROUND // 2
        taken = admm.advance(steps, team, run.stop)
        self.steps += taken
        return spent + taken * step_effort(size, admm.width, admm.cut_count)

    def _renew_cuts(self, team: Team) -> float:
        """There are no stars if the checker is to follow the bound, since it does not know them."""
        admm, size = self.admm, len(self._gram)
        rows = admm.embedding()
        partners = _PARTNERS if self._block.sizes == _ANY_SIZES else _LIMITED_PARTNERS
        if admm.cut_count >= _CUTS_PER_POINT * size:
            partners = 0

        def renewed(pool: Pool) -> Pool:
            seed = int(self._rng.integers(1 << 62))
            return pool.renewed(violated(rows, pool.points, partners, _LEAST_VIOLATION, seed, team))

        admm.pool = renewed(admm.pool)
        spent = separation_effort(size, admm.cut_count, partners)
        if not self._keep and self._earlier_steps + self.steps >= _FIRST_STARS:
            admm.stars = renewed(admm.stars)
            spent += separation_effort(size, 0, partners)
        return spent

    def _conclude(self, estimate: float, needed: float, run: Run, team: Team) -> float:
        """Turn the multipliers into a bound, and return the effort spent.

        In a branch, or under limits on the sizes, many eigenvalues crowd about the least that counts. The steps lose
        track of some, which then rise and can cost the bound most of its gap. A few steps with all bring them down.
        """
        spent, value = 0.0, -math.inf
        if not self._misses_vectors:
            value = self._check()
            spent += check_effort(len(self._gram))
            is_mature = self._earlier_steps + self.steps >= _STEPS_TO_STALL
            self._misses_vectors = is_mature and value < needed and estimate - value > _MISSED * (needed - value)
        if self._misses_vectors and not run.stopped:
            admm = self.admm
            spent += self._settling_effort() + check_effort(len(self._gram))
            admm.spare = self._settling_spare()
            admm.renew_vectors(admm.width + admm.spare, team)
            self.steps += admm.advance(_SETTLING_STEPS, team, run.stop)
            admm.spare = 0
            value = self._check()
        self._optimism = max(estimate - max(value, self.bound * self._misses_vectors), 0.0)
        return spent

    def _settling_spare(self) -> int:
        return min(max(self.admm.width // 2, _SETTLING_SPARE), len(self._gram) // 4)

    def _settling_effort(self) -> float:
        size, width = len(self._gram), self.admm.width + self._settling_spare()
        return 2 * check_effort(size) + _SETTLING_STEPS * step_effort(size, width, self.admm.cut_count)

    def _check(self) -> float:
        """The bound of the present multipliers, which is kept if it is the best."""
        block = self._block
        dual = Dual(*self.admm.multipliers())
        value = certified(self._gram, dual, block.weights, block.k, self._rounding, block.sizes)
        if value > self.bound:
            self.bound, self.dual = value, dual if self._keep else None
        return value


def certified(
    gram: Floats, dual: Dual, weights: Floats, k: int, rounding: float, sizes: tuple[float, float] = _ANY_SIZES
) -> float:
    """The bound for these multipliers, which need not be symmetric or have the right signs."""
    least, most = _box(sizes)
    matrix = dual.multipliers + dual.multipliers.T
    matrix /= 2
    in_box = 0.0
    if most < math.inf:
        roots = np.sqrt(weights)
        in_box += most * float(roots @ np.minimum(matrix, 0) @ roots) * (1 + 4 * (len(gram) + 8) * EPS)
    else:
        np.maximum(matrix, 0, out=matrix)
    in_box += least * float(np.maximum(matrix.diagonal(), 0) @ weights) * (1 - 4 * (len(gram) + 8) * EPS)
    matrix += gram
    margin = 2 * rounding + 4 * EPS * abs(in_box)
    if len(dual.cuts):
        cuts, error = combination(dual.cuts, np.maximum(dual.cut_multipliers, 0), weights)
        margin += math.sqrt(k) * (error + 4 * EPS * float(np.linalg.norm(matrix)))  # Z has norm sqrt(k)
        matrix -= cuts
    margin += 8 * k * (len(gram) + 8) * EPS * float(np.linalg.norm(matrix))
    if not math.isfinite(margin):
        return 0.0
    direction = np.sqrt(weights / weights.sum())
    along = project_off(matrix, direction)
    if least:  # eigenvalues that count may then be negative, so e's own is moved from zero to below them all
        depth = float(np.linalg.norm(matrix))
        matrix -= np.outer(depth * direction, direction)
        margin += 8 * k * (len(gram) + 8) * EPS * depth
    return float(np.trace(gram) + in_box - along - eigenvalue_bounds(matrix)[::-1][: k - 1].sum() - margin)


def _box(sizes: tuple[float, float]) -> tuple[float, float]:
    """The least z_ii and the most z_ij."""
    return 1 / sizes[1], 1 / sizes[0] if sizes[0] > 0 else math.inf


def _members(labels: Indices, direction: Floats) -> Floats:
    """Orthonormal columns, one a cluster, whose outer products sum to the clustering's Z."""
    labels = np.unique(labels, return_inverse=True)[1]
    members = np.zeros((len(labels), labels.max() + 1))
    members[np.arange(len(labels)), labels] = direction
    return members / np.linalg.norm(members, axis=0)
