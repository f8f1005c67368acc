"""The one place that chooses a witness for a family of manifolds: a round shape, or a free-form fit."""

import math
from typing import Any

import numpy as np

from ..._core.run import Run
from ...families import IntrinsicManifolds, Manifolds, smallest_sphere
from ...manifolds import best_member
from ...manifolds.heuristics.rounds import best_round_member
from ._protocol import Shape


def best_witness(
    X: Any, family: Manifolds | IntrinsicManifolds, enough: float, rng: np.random.Generator, run: Run
) -> Shape | None:
    """The member with the least training loss. A round one within `enough` spares the dearer search."""
    streams = rng.spawn(2)  # so that neither search's draws depend on the family through the other's
    found: list[Any] = [best_round_member(X, family, enough, streams[0], run.part(0.3))]
    reach = smallest_sphere(family)
    if reach < math.inf and (found[0] is None or found[0].squared_distance(X).mean() > enough):
        found.append(best_member(X, family.dim, reach, family.volume, streams[1], run))
    members = [shape for shape in found if shape is not None and shape.belongs_to(family)]
    return min(members, key=lambda shape: float(shape.squared_distance(X).mean()), default=None)
