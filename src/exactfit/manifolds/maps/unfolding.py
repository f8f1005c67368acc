"""Flat coordinates for a manifold that has no template, interpolated between nodes whose own are known."""

from dataclasses import dataclass

import numpy as np

from exactfit._core.moments import squared_norms
from exactfit._core.parallel import chunks
from exactfit._core.results import public
from exactfit._core.types import Floats

_CHUNK_ROWS = 1024


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class Unfolding:
    """Each node has a linear map to the coordinates. A point blends those of its nearest few (Shepard's method)."""

    nodes: Floats  # (count, r)
    places: Floats  # (count, dim)
    gradients: Floats  # (count, dim, r)
    extents: Floats  # (dim,): the coordinates are held between zero and these

    def coordinates(self, points: Floats) -> Floats:
        parts = chunks(len(points), _CHUNK_ROWS)
        return np.concatenate([self._blended(points[part]) for part in parts]).clip(0, self.extents)

    def _blended(self, points: Floats) -> Floats:
        """The weights fall to zero at the first node that is left out, so the coordinates are continuous."""
        count = min(self.places.shape[1] + 2, len(self.nodes) - 1)
        nearest = np.argpartition(squared_norms(self.nodes) - 2 * points @ self.nodes.T, count, axis=1)[:, : count + 1]
        offsets = points[:, None] - self.nodes[nearest]
        closeness = 1 / (np.linalg.norm(offsets, axis=2) + 1e-12)
        weights = (closeness - closeness[:, -1:]) ** 2 + 1e-300
        guesses = self.places[nearest] + (self.gradients[nearest] @ offsets[..., None])[..., 0]
        return np.einsum("ik,ika->ia", weights / weights.sum(axis=1, keepdims=True), guesses)
