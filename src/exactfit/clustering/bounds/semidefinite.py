"""The semidefinite bound of Peng and Wei, for one block of rows.

Let G be the Gram matrix of the points scaled by the roots of their weights, and e those roots as a unit vector. A
clustering's cost is tr G - <G, Z>, where Z is a projection of rank k that fixes e and has no negative entry. So for any
symmetric N >= 0, with B = G + N,

    cost >= tr G - <B, Z> >= tr G - e'Be - (the k - 1 largest eigenvalues of B on the complement of e).

N = 0 is the spectral bound. ADMM finds a good N in low precision from a few approximate eigenvectors. None of that is
trusted: the reported bound is the formula above, from a dense float64 decomposition, less a margin for rounding.
"""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from ._gram import eigenvalue_bounds
from ._loops import admm_update
from .spectral import centred_gram, project_off

MAX_ROWS = 2048  # the decomposition cannot be interrupted, and takes about half a second here
_RELAXATION = 1.6
_SPARE_VECTORS = 6
_PENALTY = 1.6  # times the norm of the residuals' Gram matrix
_FIRST_CHECK = 10


class Block(NamedTuple):
    points: Any  # dense or CSR
    weights: Floats
    labels: Indices  # a good clustering, which is only a starting point
    k: int
    tol: float  # stop within this share of the clustering's cost
    steps: int
    seed: int


def nominal_effort(size: int, k: int, steps: int) -> float:
    """The seconds that `bound` takes, apart from forming the Gram matrix. High rank may double them."""
    check = rates.DUAL_CHECK(size**2, size**3)
    return steps * _step_effort(size, _usual_vectors(size, k)) + (2 + math.log2(steps / _FIRST_CHECK)) * check


def _usual_vectors(size: int, k: int) -> float:
    return min(3 * k + 10, size / 2)


def _step_effort(size: int, vectors: float) -> float:
    return rates.ADMM_STEP(size**2, vectors * (size**2 + 24 * size * vectors + 60 * vectors**2))


def bound(block: Block, run: Run) -> float:
    """A lower bound on the block's least weighted sum of squares."""
    if run.stopped or len(block.weights) <= block.k:
        return 0.0
    run.hold_blas()
    gram, rounding = centred_gram(block.points, block.weights)
    direction = np.sqrt(block.weights / block.weights.sum())
    members = _members(block.labels, direction)
    cost = float(np.trace(gram) - np.vdot(members, gram @ members))
    if cost <= 16 * rounding:
        return 0.0
    admm = _Admm(gram, direction, members, cost, block)
    best, check, reserve = 0.0, _FIRST_CHECK, rates.DUAL_CHECK_AT_WORST(len(gram) ** 3)
    effort = 2 * block.steps * _step_effort(len(gram), _usual_vectors(len(gram), block.k))
    for step in range(1, block.steps + 1):
        if run.stopped:
            break
        admm.step()
        effort -= _step_effort(*admm.vectors.shape)
        last = step == block.steps or effort < 0 or run.remaining < 2 * reserve
        if last or step == check:
            started, before = time.monotonic(), best
            best = max(best, certified(gram, admm.multipliers(), direction, block.k, rounding))
            check, reserve = 2 * check, time.monotonic() - started
            stalled = step > 2 * _FIRST_CHECK and 0 < best - before < 0.01 * (cost - best)
            if last or stalled or best >= (1 - block.tol) * cost:
                break
    return best


def certified(gram: Floats, multipliers: Floats, direction: Floats, k: int, rounding: float) -> float:
    """The bound for these multipliers, which are overwritten and need not be symmetric or non-negative."""
    matrix = np.maximum(multipliers, 0, out=multipliers)
    matrix += matrix.T
    matrix /= 2
    matrix += gram
    margin = 2 * rounding + 8 * k * (len(gram) + 8) * EPS * np.linalg.norm(matrix)
    if not math.isfinite(margin):
        return 0.0
    along = project_off(matrix, direction)
    return float(np.trace(gram) - along - eigenvalue_bounds(matrix)[::-1][: k - 1].sum() - margin)


def _members(labels: Indices, direction: Floats) -> Floats:
    """Orthonormal columns, one a cluster, whose outer products sum to the clustering's Z."""
    labels = np.unique(labels, return_inverse=True)[1]
    members = np.zeros((len(labels), labels.max() + 1))
    members[np.arange(len(labels)), labels] = direction
    return members / np.linalg.norm(members, axis=0)


class _Admm:
    """Douglas-Rachford splitting between {Z >= 0 entrywise} and {0 <= Z <= I, Ze = e, tr Z = k}.

    One matrix holds both iterates: its positive part is Z, and its negative part is N over the penalty.
    """

    def __init__(self, gram: Floats, direction: Floats, members: Floats, cost: float, block: Block) -> None:
        n, self.k, self.rng = len(gram), block.k, np.random.default_rng(block.seed)
        single = block.tol > 1e-5 and np.trace(gram) < 1e3 * cost
        self.dtype: Any = np.float32 if single else np.float64
        axes, spread = _residual_axes(gram, members, self.rng)
        self.penalty = _PENALTY * max(spread, cost / n)
        self.state: Any = (members @ members.T - _first_multipliers(gram, direction, members) / self.penalty).astype(
            self.dtype
        )
        self.objective: Any = (gram / self.penalty).astype(self.dtype)
        self.matrix = np.abs(self.state) + self.objective
        self.direction = direction[:, None].astype(self.dtype)
        self.vectors = self._orthonormal(np.hstack([members[:, 1:], axes]).astype(self.dtype))

    def multipliers(self) -> Floats:
        return np.multiply(self.state, -self.penalty, dtype=np.float64)

    def step(self) -> None:
        values, vectors = self._leading_eigenpairs()
        shares = _capped_simplex(values.astype(np.float64), self.k - 1)
        rank = np.count_nonzero(shares)
        factor = np.hstack([self.direction, vectors[:, -rank:] * np.sqrt(shares[-rank:], dtype=self.dtype)])
        np.matmul(factor, factor.T.copy(), out=self.matrix)
        admm_update(self.state, self.matrix, self.objective, _RELAXATION)
        self.vectors = np.ascontiguousarray(vectors[:, -(rank + _SPARE_VECTORS + rank // 8):])

    def _leading_eigenpairs(self) -> tuple[Floats, Floats]:
        """Ritz pairs on the complement of e, from the last step's vectors and their images."""
        basis = self._orthonormal(np.hstack([self.vectors, self.matrix @ self.vectors]))
        values, rotation = np.linalg.eigh(basis.T @ (self.matrix @ basis))
        return values, basis @ rotation

    def _orthonormal(self, columns: Floats) -> Floats:
        from scipy.linalg import qr

        return qr(np.hstack([self.direction, columns]), mode="economic", overwrite_a=True, check_finite=False)[0][:, 1:]


def _residual_axes(gram: Floats, members: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Roughly the leading eigenvectors of the residuals' Gram matrix, and its norm, which sets the scale of N."""
    axes = rng.standard_normal((len(gram), members.shape[1] + 2 * _SPARE_VECTORS))
    for _ in range(3):
        axes = gram @ (axes - members @ (members.T @ axes))
        axes, triangle = np.linalg.qr(axes - members @ (members.T @ axes))
    return axes, float(np.linalg.norm(triangle, 2))


def _first_multipliers(gram: Floats, direction: Floats, members: Floats) -> Floats:
    """The N that proves well separated clusters optimal (see `separation`), clipped at zero where they overlap."""
    labels = members.argmax(axis=1)
    averaging = members / (direction @ members)
    products = gram @ averaging  # [i, b] is e_i x_i . c_b
    between = averaging.T @ products
    norms = between.diagonal()
    scores = direction[:, None] * norms - 2 * products
    margins = np.maximum(scores - scores[np.arange(len(labels)), labels, None], 0)
    separations = np.maximum(norms + norms[:, None] - 2 * between, 1e-12 * np.trace(gram))
    halves = (margins / np.sqrt(2 * separations[labels]))[:, labels]
    return np.minimum(halves * halves.T, 4 * np.trace(gram))


def _capped_simplex(values: Floats, total: int) -> Floats:
    """The nearest vector with entries in [0, 1] and this sum."""
    shifts = np.sort(np.concatenate([values, values - 1]))
    sums = np.clip(values - shifts[:, None], 0, 1).sum(axis=1)
    return np.clip(values - np.interp(-total, -sums, shifts), 0, 1)
