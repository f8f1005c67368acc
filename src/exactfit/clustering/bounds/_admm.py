"""ADMM for the semidefinite relaxation with cuts. It only proposes multipliers, and nothing here is trusted."""

import copy
from typing import Any, Self

import numpy as np

from exactfit._core.types import Floats, Indices
from exactfit._solve import rates

from . import _sweeps
from ._cuts import Pool

_RELAXATION = 1.6  # over-relaxation, within the 1.5 to 1.8 that is usual for ADMM
_SPARE_VECTORS = 6  # followed beyond the rank, so that it can grow; each widens every product
_PENALTY = 6.0  # times the norm of the residuals' Gram matrix, over k
_SWEEPS = 2  # over the cuts in a step: few suffice, since their multipliers carry over
_PARTNERS = 20  # of each point in the search for violated triangles, whose time is in proportion
_LEAST_VIOLATION = 1e-3  # a cut that is violated by less adds more to each step's cost than to the bound
_CUTS_PER_POINT = 200  # which bounds the pool's memory
_LIGHTEST = 1e-12  # points with less than this share of the weight are in no cut


def step_effort(size: int, vectors: float, cuts: float = 0.0) -> float:
    return rates.ADMM_STEP(size**2, vectors * (size**2 + 16 * size * vectors + 40 * vectors**2), cuts)


def separation_effort(size: int, cuts: float) -> float:
    return rates.SEPARATE(size**2 * _PARTNERS, cuts)


class Admm:
    """Douglas-Rachford splitting between {Z >= 0 entrywise, and the cuts} and {0 <= Z <= I, Ze = e, tr Z = k}.

    One matrix holds both iterates: its positive part is Z, and its negative part is N over the penalty. The projection
    onto the cuts is inexact, but starts from the last step's multipliers. `spent` counts nominal seconds.
    `start_admm` makes one.
    """

    def __init__(
        self,
        gram: Floats,
        direction: Floats,
        k: int,
        penalty: float,
        *,
        state: Any,
        vectors: Any,
        factor: Any,
        pool: Pool,
        rng: np.random.Generator,
    ) -> None:
        self._gram = gram
        self._direction = direction  # e
        self.k = k
        self.penalty = penalty
        self.state = state
        self.vectors = vectors  # near the leading eigenvectors of the next step
        self.factor = factor  # of the last projection onto the second set
        self.pool = pool
        self.rng = rng
        self.spent = 0.0

    def set_precision(self, dtype: Any) -> None:
        self.dtype, pool = dtype, self.pool
        self.state, self.vectors = self.state.astype(dtype), self.vectors.astype(dtype)
        pool.entries, pool.multipliers = pool.entries.astype(dtype), pool.multipliers.astype(dtype)
        self.objective: Any = (self._gram / self.penalty).astype(dtype)
        self.direction = self._direction[:, None].astype(dtype)
        self._matrix = np.empty_like(self.state)

    @property
    def nbytes(self) -> int:
        """About the memory that a branch takes."""
        return self.state.nbytes + 80 * len(self.pool)

    def branch(self, cuts: Indices) -> Self:
        """A copy with these cuts too. It shares its workspace, so only one of the two may step at a time."""
        other = copy.copy(self)
        other.state, other.pool = self.state.copy(), copy.copy(self.pool)
        other.pool.renew(cuts)
        return other

    def multipliers(self) -> tuple[Floats, Indices, Floats]:
        """N, the cuts that are not idle, and their multipliers."""
        pool, lower = self.pool, np.tril(np.minimum(self.state, 0))
        lower += np.tril(lower, -1).T
        used = pool.multipliers > 0
        return (
            np.multiply(lower, -self.penalty, dtype=np.float64),
            pool.cuts[used],
            self.penalty * (pool.multipliers[used] / pool.norms[used]),
        )

    def step(self) -> None:
        pool, matrix = self.pool, self._matrix
        _sweeps.reflect(self.state, self.objective, pool.places, pool.entries, pool.multipliers, matrix)
        values, basis, rotation = self._leading_eigenpairs()
        shares = _capped_simplex(values, self.k - 1)
        rank = np.count_nonzero(shares)
        self.vectors = basis @ rotation[:, -(rank + _SPARE_VECTORS + rank // 8) :].astype(self.dtype)
        self.factor = np.hstack([self.direction, self.vectors[:, -rank:] * np.sqrt(shares[-rank:]).astype(self.dtype)])
        np.matmul(self.factor, self.factor.T.copy(), out=matrix)
        _sweeps.relax(self.state, matrix, _RELAXATION)
        _sweeps.sweep(self.state, pool.places, pool.entries, pool.multipliers, _SWEEPS)
        self.spent += step_effort(len(matrix), self.vectors.shape[1], len(pool))

    def embedding(self) -> Any:
        """Rows whose inner products are the z of the last step, for weights that sum to one."""
        heavy = self._direction**2 > _LIGHTEST
        return (self.factor * (heavy / np.where(heavy, self._direction, 1))[:, None]).astype(np.float32)

    def separate(self) -> None:
        """Exchange the idle cuts for some that the last step violates."""
        rows = self.embedding()
        cuts, shares = _sweeps.violated(
            rows @ rows.T.copy(), _PARTNERS, _LEAST_VIOLATION, int(self.rng.integers(1 << 62))
        )
        usable = np.append(rows[:, 0] > 0, True)[cuts].all(axis=1)
        cuts, shares = cuts[usable], shares[usable]
        room = max(_CUTS_PER_POINT * len(rows) - int(np.count_nonzero(self.pool.multipliers)), 0)
        self.pool.renew(cuts if len(cuts) <= room else cuts[np.argsort(-shares, kind="stable")[:room]])
        self.spent += separation_effort(len(rows), len(self.pool))

    def _leading_eigenpairs(self) -> tuple[Floats, Any, Floats]:
        """Ritz values on the complement of e, from the last step's vectors and their residuals.

        Their vectors are the basis times the rotation. The ridge disarms residuals that depend on the others.
        """
        vectors, e = self.vectors, self.direction
        vectors = vectors - e @ (e.T @ vectors)
        images = self._matrix @ vectors
        known = np.hstack([e, vectors])
        residuals = (images - known @ (known.T @ images))[:, : len(known) - known.shape[1]]
        residuals -= known @ (known.T @ residuals)
        residuals /= np.linalg.norm(residuals, axis=0) + 1e-30
        basis = np.hstack([vectors, residuals])
        overlaps = (basis.T @ basis).astype(np.float64)
        ridge = 100 * np.finfo(self.dtype).eps * basis.shape[1]
        overlaps[np.diag_indices_from(overlaps)] += np.repeat([0, ridge], [vectors.shape[1], residuals.shape[1]])
        whitening = np.linalg.inv(np.linalg.cholesky(overlaps))
        reduced = basis.T @ np.hstack([images, self._matrix @ residuals])
        values, rotation = np.linalg.eigh(whitening @ reduced @ whitening.T)
        return values, basis, whitening.T @ rotation


def start_admm(gram: Floats, weights: Floats, members: Floats, cost: float, k: int, dtype: Any, seed: int) -> Admm:
    """Start from the clustering that has these `members` and this `cost`, with no cuts."""
    rng = np.random.default_rng(seed)
    direction = np.sqrt(weights / weights.sum())
    axes, spread = _residual_axes(gram, members, rng)
    penalty = _PENALTY * max(spread, cost / len(gram)) / k
    state = members @ members.T - _first_multipliers(gram, direction, members) / penalty
    vectors = np.linalg.qr(np.hstack([direction[:, None], members[:, 1:], axes]))[0][:, 1:]
    pool = Pool(weights, dtype)
    admm = Admm(gram, direction, k, penalty, state=state, vectors=vectors, factor=members, pool=pool, rng=rng)
    admm.set_precision(dtype)
    return admm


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
