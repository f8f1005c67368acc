"""A manifold of any topology, as overlapping charts that are blended into one surface (moving least squares).

Chart j is a graph over a box in its tangent space. The surface's point over a place in that box is the chart's own
point, moved along its normals by a weighted mean of the heights at which the charts around it pass. The weights fall
smoothly to zero at each chart's radius, so neighbouring boxes show very nearly the same surface. Nothing is proven
about it: its reach is given as zero and its volume as infinite.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from exactfit._core.results import public
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.budget import Budget
from exactfit.kernels import nearest_center

from .. import _rates
from ..bounds.separation import Cover
from ._charts import Blender
from .base import Map, Searcher

_NEIGHBOURS_PER_DIM, _MOST_NEIGHBOURS = 12, 48  # about eight charts overlap at a point, and several times that in a box
_LEAST_TOLERANCE = 1e-4  # in radii; the blend's derivatives are approximate, so smaller steps no longer descend
_INVERSE_STEPS = 6


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class Charts(Map):
    """A point's parameters are the point itself, followed by its coordinates."""

    coefficients: Floats  # (charts, terms, r): of 1, the chart's own coordinates and perhaps their products
    tangents: Floats  # (charts, dim, r), orthonormal
    boxes: Floats  # (charts, 2, dim): the least and the greatest of each own coordinate
    radii: Floats
    thicknesses: Floats  # a chart hardly pulls on a point that is several times this far from it
    neighbours: Indices  # (charts, k): the nearest centres, the chart's own first
    places: Floats  # (charts, dim): the manifold's coordinates at each centre
    gradients: Floats  # (charts, dim, r): and their gradients there
    topology = "free"

    @classmethod
    def of(cls, coefficients: Floats, tangents: Floats, boxes: Floats, radii: Floats, thicknesses: Floats) -> Self:
        """With no coordinates yet."""
        from scipy.spatial import KDTree

        count = min(_NEIGHBOURS_PER_DIM * tangents.shape[1], _MOST_NEIGHBOURS, len(radii))
        neighbours = KDTree(coefficients[:, 0]).query(coefficients[:, 0], range(1, count + 1))[1].astype(np.intp)
        places = np.zeros(tangents.shape[:2])
        return cls(coefficients, tangents, boxes, radii, thicknesses, neighbours, places, np.zeros_like(tangents))

    @property
    def dim(self) -> int:  # type: ignore[override]
        return self.tangents.shape[1]

    @property
    def centers(self) -> Floats:
        return self.coefficients[:, 0]

    @property
    def closed(self) -> bool:
        return False

    @property
    def angular(self) -> np.ndarray:
        return np.zeros(self.dim, bool)

    @property
    def extents(self) -> Floats:
        return (self.places + self._box_spans().max(axis=1).sum(axis=1)).max(axis=0)

    def _slopes(self) -> Floats:
        """From each chart's own coordinates to the manifold's."""
        return self.tangents @ self.gradients.mT

    def _box_spans(self) -> Floats:
        """For each chart, side of its box and own coordinate, what that adds to the manifold's coordinates."""
        return self.boxes[:, :, :, None] * self._slopes()[:, None]

    def with_coordinates(self, places: Floats, gradients: Floats) -> Self:
        """They are shifted so that none is negative."""
        charts = replace(self, gradients=np.ascontiguousarray(gradients))
        lowest = (places + charts._box_spans().min(axis=1).sum(axis=1)).min(axis=0)
        return replace(charts, places=places - lowest)

    def at(self, parameters: Floats) -> Floats:
        return parameters[:, : -self.dim]

    def coordinates(self, parameters: Floats) -> Floats:
        return parameters[:, -self.dim :].clip(0, self.extents)

    def searcher(self, tolerance: float) -> Searcher:
        centers = np.ascontiguousarray(self.centers)

        def search(points: Floats) -> tuple[Floats, Floats]:
            nearest = nearest_center(points, centers, n_jobs=1)[0]
            return Blender(self).project(points, nearest, max(tolerance, _LEAST_TOLERANCE))

        return search

    def search_work(self, rows: int) -> float:
        return _rates.BLEND(rows, rows * self.coefficients[0].size)

    def parameters(self, coordinates: Floats) -> Floats:
        """By Newton's method from the chart with the nearest coordinates.

        Where they overlap, any one point is given.
        """
        charts = nearest_center(coordinates, self.places, n_jobs=1)[0]
        moves = (np.linalg.pinv(self._slopes()) @ self.tangents)[charts]
        search = self.searcher(0.0)
        best = search(self.centers[charts])[0]
        for _ in range(_INVERSE_STEPS):
            errors = coordinates - best[:, -self.dim :]
            steps = np.einsum("ia,iar->ir", errors, moves)
            steps /= np.maximum(np.linalg.norm(steps, axis=1) / self.radii[charts], 1)[:, None]
            trial = search(self.at(best) + steps)[0]
            closer = np.linalg.norm(coordinates - trial[:, -self.dim :], axis=1) < np.linalg.norm(errors, axis=1)
            best[closer] = trial[closer]
        return best

    def reach(self, budget: Budget, run: Run, least: float = 0.0) -> float:
        return 0.0

    def log_volume(self) -> float:
        return math.inf

    def cover(self) -> Cover:
        raise ValueError("a free fit has no proven extent, so it cannot be shown to keep its distance from another")
