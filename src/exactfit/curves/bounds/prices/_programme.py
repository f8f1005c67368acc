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

_STEPS = 150  # between restarts: more steps fit the pool better, and fewer let it fill its holes sooner


@dataclass
class Pool:
    """Places for one of the bound's two sums, of which it loses `factor` times the maximum."""

    weights: Floats  # of the points in this sum
    factor: float
    moving: bool  # whether it is the sum along the curve, and not the one at its ends
    matrix: Any  # CSR: a row for each place, with the factor in it
    mass: Floats
    box_work: Floats  # that each box took in the last pricing

    def renew(self, kept: np.ndarray, rows: Any) -> None:
        from scipy import sparse

        self.matrix = sparse.vstack([self.matrix[kept], rows], "csr")
        self.mass = np.r_[self.mass[kept], np.zeros(rows.shape[0])]


def climb(heights: Floats, gains: Floats, strides: Floats, pools: Sequence[Pool], run: Run) -> tuple[Floats, float]:
    """Better heights, and the work spent. The pools' masses move too.

    These are reflected primal-dual hybrid gradient steps with Halpern's anchor. `strides` are the primal step sizes,
    and the dual ones follow from the matrix's sums.
    """
    from scipy import sparse

    matrix = sparse.vstack([pool.matrix for pool in pools], "csr")
    columns = matrix.T
    borders = np.cumsum([len(pool.mass) for pool in pools])[:-1]
    primal, profit = strides.astype(np.float32), gains.astype(np.float32)
    sizes = (matrix @ (columns @ np.ones(matrix.shape[0], np.float32) * primal)).astype(np.float64)
    dual = 1 / (sizes + 1e-3 * sizes.mean() + 1e-300)
    pool_duals = np.split(dual, borders)
    anchor = point = new_heights = heights.astype(np.float32)
    anchor_mass = mass = new_mass = np.concatenate([pool.mass for pool in pools])
    for step in range(_STEPS):
        if run.stopped:
            break
        new_heights = (point + primal * (profit - columns @ mass.astype(np.float32))).clip(0, 1)
        point = 2 * new_heights - point
        moved = np.split(mass + dual * (matrix @ point), borders)
        new_mass = np.concatenate([_on_simplex(*pair) for pair in zip(moved, pool_duals, strict=True)])
        point += (anchor - point) / (step + 2)
        mass = (2 * new_mass - mass) * ((step + 1) / (step + 2)) + anchor_mass / (step + 2)
    if np.isfinite(new_heights).all() and np.isfinite(new_mass).all():
        heights = new_heights.astype(np.float64)
        for pool, own in zip(pools, np.split(new_mass, borders), strict=True):
            pool.mass = own
    return heights, _STEPS * _rates.PROFILE_STEP(matrix.nnz, len(heights), len(mass))


def _on_simplex(values: Floats, steps: Floats) -> Floats:
    """The nearest point whose entries are not negative and sum to 1, in the metric of the steps."""
    active, active_steps = values, steps
    while True:
        level = (active.sum() - 1) / active_steps.sum()
        above = active > level * active_steps
        if above.all() or not above.any():
            return np.maximum(values - level * steps, 0)
        active, active_steps = active[above], active_steps[above]
