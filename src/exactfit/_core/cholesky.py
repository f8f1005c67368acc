"""Coordinates for the rows of a Gram matrix, by pivoted Cholesky, with a bound on how wrong they can be.

Write s_i for the root of a diagonal entry. The stored matrix K is taken to be within v s_i s_j of a true one, G, where
v comes from its type. The coordinates Y are the projections onto the span of the pivots, and G = YY' + P + F for a
semidefinite P, with |F_ij| <= u_i u_j:

- if every entry of the residual K - YY' has been seen, and is at most r s_i s_j, then P = 0 and u = sqrt(v + r) s;
- otherwise, let T take from each row its projection's combination W of the pivots. Then K - YY' = T'KT, P = T'GT, and
  u = sqrt(2v) (s + |W| s).

So no squared distance in Y is more than 2 u_i^2 + 2 u_j^2 above G's. For a row that is at least s_i / 2 from every
other, such as one far row, that is at most a share 25 (u/s)^2 of the distance, which is charged in its place.
"""

import math
from dataclasses import dataclass

import numpy as np

from .gram import PSD_SLACK, TILE, WHOLE_ROWS, Gram
from .parallel import chunks
from .rounding import EPS
from .run import Run
from .types import Floats, Indices

NOISE = 2  # v, in units of the type's precision
_LEAST_PIVOT = 4  # times v: a smaller residual may be only noise
_PIVOT_SHARE = 0.01  # of the largest residual, which keeps the multipliers small
_FIRST_BLOCK, _LAST_BLOCK = 32, 512  # pivots; blocks double, so a low rank reads little and a high one runs in BLAS
_COARSER = 1000  # a matrix that is noisier than its type is tried again with this much more noise
_MOST_FAR_ROWS = 256  # they are compared in pairs


@dataclass(frozen=True)
class Factor:
    coordinates: Floats  # (n, r); those of the pivots form a lower triangle
    pivots: Indices
    residuals: Floats  # what the matrix leaves of each row's squared norm; rounding can make it negative
    errors: Floats  # u; infinite if the run was interrupted
    complete: bool  # whether the residuals are only noise

    def shifts(self) -> tuple[Floats, float]:
        """The squared shifts and the stretch of a `Distortion`."""
        from scipy.spatial.distance import cdist

        Y = self.coordinates
        squares = 2 * self.errors**2
        norms = np.sqrt(np.einsum("ij,ij->i", Y, Y) + np.maximum(self.residuals, 0))
        large = np.flatnonzero(norms > 4 * np.quantile(norms, 0.5, method="lower"))
        if not 0 < len(large) <= _MOST_FAR_ROWS or not np.isfinite(squares).all():
            return squares, 0.0
        apart = (cdist(Y[large], Y[large]) + np.diag(np.full(len(large), np.inf))).min(axis=1)
        apart = np.minimum(apart, norms[large] - np.delete(norms, large).max())
        ratio = float((self.errors / np.where(norms > 0, norms, 1)).max())
        far = large[apart > (0.5 + 8 * ratio) * norms[large]]
        squares[far] = 0
        return squares, 25 * ratio**2 if len(far) else 0.0

    def coefficients(self, points: Floats) -> Floats:
        """Points given in `coordinates`, as combinations of the pivots."""
        from scipy.linalg import solve_triangular

        if not len(self.pivots):
            return points[:, :0]
        return solve_triangular(self.coordinates[self.pivots], points.T, trans="T", lower=True, check_finite=False).T


def factor(
    gram: Gram,
    run: Run,
    *,
    rows: Indices | None = None,
    spanning: np.ndarray | None = None,
    most: float = math.inf,
    terms: int = 1,
) -> Factor:
    """Factor the block of these rows, with up to `most` pivots, or fewer if the run stops.

    Only rows that `spanning` marks become pivots. `terms` is the length of the dot products, where we computed them and
    so must answer for their rounding. Raises ValueError if the matrix is found not to be semidefinite.
    """
    run.hold_blas()
    rows = np.arange(gram.size) if rows is None else rows
    spanning = np.ones(len(rows), bool) if spanning is None else spanning
    diagonal = gram.diagonal[rows]
    noise = least_noise = NOISE * gram.precision * math.sqrt(terms)
    slack = max(PSD_SLACK, noise)
    if diagonal.min() < -slack * diagonal.max():
        raise ValueError(
            f"{gram.name} is not positive semidefinite: its diagonal is negative in row {rows[diagonal.argmin()]}"
        )
    sizes = np.sqrt(np.maximum(diagonal, 0))
    while True:
        # Noise beyond the type's is not from rounding each entry, and may fall on the small rows as on the large.
        units = np.maximum(sizes, np.median(sizes)) if noise > least_noise else sizes
        units = np.where(units > 0, units, sizes.max() * EPS or 1.0)
        attempt = _Elimination(gram, rows, units, noise, spanning)
        if (violation := attempt.run(most, run)) <= attempt.allowance:
            return attempt.result(run)
        if noise >= slack:
            raise ValueError(
                f"{gram.name} is not positive semidefinite: eliminating some rows leaves an impossible "
                f"entry of {violation:.3g} times the diagonal's size"
            )
        noise = min(noise * _COARSER, slack)


class _Elimination:
    """Blocked and left-looking, on the matrix scaled to a unit diagonal. It reads only the pivots' columns."""

    def __init__(self, gram: Gram, rows: Indices, units: Floats, noise: float, spanning: np.ndarray) -> None:
        self.gram = gram
        self.rows = rows
        self.units = units
        self.noise = noise
        self.spanning = spanning
        self.allowance = max(200 * noise, 1e-12)  # noise, once grown by elimination, is no proof of a bad matrix
        self.residuals = gram.diagonal[rows] / units / units
        self.columns = np.empty((0, len(rows)))
        self.pivots = np.empty(0, np.intp)
        self.largest: float | None = None  # of the residual's entries, if all were seen

    def run(self, most: float, run: Run) -> float:
        """Returns how far the residual was seen to be from semidefinite."""
        rng = np.random.default_rng(0)
        size = _LAST_BLOCK if len(self.rows) <= _LAST_BLOCK else _FIRST_BLOCK
        while len(self._open) and len(self.pivots) < most and not (len(self.pivots) and run.stopped):
            self._eliminate(int(min(size, most - len(self.pivots))), rng)
            if self.residuals.min() < -self.allowance:
                return -float(self.residuals.min())
            size = min(2 * size, _LAST_BLOCK)
        return self._inspect_residual(run)

    def _inspect_residual(self, run: Run) -> float:
        """In a semidefinite matrix, no entry passes the roots of its two diagonal ones. A large one is only sampled."""
        rest = np.setdiff1d(np.flatnonzero(self.spanning), self.pivots)
        whole = len(rest) <= WHOLE_ROWS and not (len(rest) > _LAST_BLOCK and run.stopped)
        seen = rest if whole else rest[: _LAST_BLOCK // 2]
        entries = np.abs(self._residual(seen)) if len(seen) else np.zeros((0, 0))
        if whole and not len(self._open):
            self.largest = float(entries.max(initial=0.0))
        roots = np.sqrt(np.maximum(self.residuals[seen], 0))
        return float((entries - np.outer(roots, roots)).max(initial=0.0))

    @property
    def _open(self) -> Indices:
        return np.flatnonzero((self.residuals > self._least_pivot) & self.spanning)

    @property
    def _least_pivot(self) -> float:
        return _LEAST_PIVOT * self.noise + len(self.pivots) * EPS

    def _residual(self, which: Indices) -> Floats:
        known = self.columns[:, which]
        return self.gram.square(self.rows[which]) / self.units[which] / self.units[which, None] - known.T @ known

    def _eliminate(self, size: int, rng: np.random.Generator) -> None:
        """Candidates are the worst served row, and others drawn in proportion to their residuals."""
        from scipy.linalg import solve_triangular
        from scipy.linalg.lapack import dpstrf

        candidates, least = self._open, self._least_pivot
        if len(candidates) > size:
            residuals = self.residuals[candidates]
            keys = rng.exponential(size=len(candidates)) / residuals
            keys[residuals.argmax()] = 0
            least = max(least, _PIVOT_SHARE * residuals.max())
            candidates = candidates[np.argsort(keys)[:size]]
        block = self._residual(candidates)
        if not block.diagonal().max() > least:  # the diagonal, read again, differs by more than its noise
            self.residuals[candidates] = np.minimum(block.diagonal(), self.residuals[candidates])
            return
        triangle, order, rank, _ = dpstrf(block, tol=least, lower=1)
        chosen = candidates[order[:rank] - 1]  # LAPACK counts from one
        triangle = np.tril(triangle[:rank, :rank])
        new = np.empty((rank, len(self.rows)))
        for part in chunks(len(self.rows), TILE * TILE // rank):
            entries = self.gram.entries(self.rows[chosen], self.rows[part])
            entries = entries / self.units[chosen, None] / self.units[part]
            entries -= self.columns[:, chosen].T @ self.columns[:, part]
            new[:, part] = solve_triangular(triangle, entries, lower=True, overwrite_b=True, check_finite=False)
        new[:, self.pivots] = 0
        new[:, chosen] = triangle.T
        self.columns = np.vstack([self.columns, new])
        self.pivots = np.append(self.pivots, chosen)
        self.residuals -= np.einsum("ij,ij->j", new, new)
        self.residuals[chosen] = 0

    def result(self, run: Run) -> Factor:
        from scipy.linalg import solve_triangular

        rank = len(self.pivots)
        errors = np.full(len(self.rows), math.inf)
        own = (rank + 1) * EPS / 2  # the elimination's rounding
        if self.largest is not None:
            errors[:] = math.sqrt(self.noise + own + self.largest)
        elif rank:
            triangle = self.columns[:, self.pivots]
            noise = self.noise + own + max(-self.residuals.min(), 0)
            for part in chunks(len(self.rows), TILE):
                if not run.stop.interrupted:
                    mix = solve_triangular(triangle, self.columns[:, part], check_finite=False)
                    errors[part] = math.sqrt(2 * noise) * (1 + np.abs(mix).sum(axis=0))
        coordinates = np.ascontiguousarray(self.columns.T) if rank else np.zeros((len(self.rows), 1))
        coordinates *= self.units[:, None]
        residuals = self.residuals * self.units**2
        return Factor(coordinates, self.pivots, residuals, errors * self.units, complete=not len(self._open))
