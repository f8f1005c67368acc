"""The one place that chooses a witness for a family of manifolds: a round shape, or a fit as by `fit_manifold`."""

import math
from typing import Any

import numpy as np

from .._core.rows import rows_of
from .._core.run import Run
from .._solve.budget import Budget
from ..families import IntrinsicManifolds, Manifolds, smallest_sphere
from ._members import Limits
from ._survey import MAX_DIM, survey, table_for
from .heuristics.rounds import best_round_member
from .heuristics.sample import least_rows
from .shapes.base import FittedManifold

_COMPARED_ROWS = 1000  # tell two witnesses apart wherever the choice matters


def best_witness(
    X: Any, family: Manifolds | IntrinsicManifolds, enough: float, budget: Budget, rng: np.random.Generator, run: Run
) -> FittedManifold | None:
    """The member with the least training loss. A round one within `enough` spares the dearer search."""

    def loss(shape: FittedManifold) -> float:
        return float(shape.squared_distance(X[:_COMPARED_ROWS]).mean())

    streams = rng.spawn(2)  # so that neither search's draws depend on the family through the other's
    round_member = best_round_member(X, family, enough, budget.part(0.3), streams[0], run.part(0.3))
    if round_member is not None and loss(round_member) <= enough:
        return round_member
    found = [round_member, _smooth_member(X, family, budget, streams[1], run)]
    return min((shape for shape in found if shape is not None and shape.belongs_to(family)), key=loss, default=None)


def _smooth_member(
    X: Any, family: Manifolds | IntrinsicManifolds, budget: Budget, rng: np.random.Generator, run: Run
) -> FittedManifold | None:
    """A family with a volume holds only closed manifolds."""
    rows, reach = rows_of(X, None), smallest_sphere(family)
    if reach == math.inf or rows.size < least_rows(family.dim) or family.dim > MAX_DIM or run.stopped:
        return None
    limits = Limits(reach) if family.volume is None else Limits(reach, math.log(family.volume), closed=True)
    found = survey(table_for(rows, budget, rng, run), family.dim, None, budget, rng, run).best(limits, run)
    return None if found is None else found.shape
