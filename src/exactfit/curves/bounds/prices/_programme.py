"""The price bound over a pool of places is a linear programme in the profiles' heights h:

    maximise  gains . h - sum over the pools of max (matrix h),   0 <= h <= 1.

Its dual puts a unit of mass on each pool: a fractional curve. Nothing here needs to be exact, so it works in float32.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats

from ... import _rates
from ._steps import take_steps

_STEPS = 150  # between restarts: more steps fit the pool better, and fewer let it fill its holes sooner
_ENTRIES_A_THREAD = 20_000  # with fewer, a thread would mostly wait


@dataclass
class Pool:
    """Places for one of the bound's two sums, of which it loses `factor` times the maximum."""

    weights: Floats  # of the points in this sum
    factor: float
    moving: bool  # whether it is the sum along the curve, and not the one at its ends
    matrix: Any  # CSR: a row for each place, with the factor in it
    mass: Floats
    box_work: Floats  # that each box took in the last pricing

    def renew(self, kept: np.ndarray, rows: list[Any]) -> None:
        """Keep these places, and add those of some more matrices."""
        from scipy import sparse

        self.matrix = sparse.vstack([self.matrix[kept], *rows], "csr")
        self.mass = np.r_[self.mass[kept], np.zeros(self.matrix.shape[0] - kept.sum())]


def climb(heights: Floats, gains: Floats, strides: Floats, pools: Sequence[Pool], run: Run) -> tuple[Floats, float]:
    """Better heights, and the work spent. The pools' masses move too.

    `strides` are the primal step sizes, and the dual ones follow from the matrix's sums.
    """
    from scipy import sparse

    matrix = sparse.vstack([pool.matrix for pool in pools], "csr").tocsc()
    borders = np.cumsum([0, *(len(pool.mass) for pool in pools)], dtype=np.intp)
    primal, profit = strides.astype(np.float32), gains.astype(np.float32)
    sizes = (matrix @ (matrix.T @ np.ones(matrix.shape[0], np.float32) * primal)).astype(np.float64)
    dual = 1 / (sizes + 1e-3 * sizes.mean() + 1e-300)
    mass = np.concatenate([pool.mass for pool in pools])
    with run.team(matrix.nnz // _ENTRIES_A_THREAD) as team:
        new_heights, new_mass = take_steps(
            matrix, profit, primal, dual, heights.astype(np.float32), mass, borders, _STEPS, team, run.stop
        )
    if np.isfinite(new_heights).all() and np.isfinite(new_mass).all():
        heights = new_heights.astype(np.float64)
        for pool, own in zip(pools, np.split(new_mass, borders[1:-1]), strict=True):
            pool.mass = own
    return heights, _STEPS * _rates.PROFILE_STEP(matrix.nnz, len(heights), len(mass))
