"""A manifold of any topology, as overlapping charts that are blended into one surface (moving least squares).

Each chart is a graph over a box in its tangent space. About any point, the charts give a mean tangent space and a mean
height, with weights that fall smoothly to zero at their radii. The surface is where that height is zero, over the
boxes. Nothing is proven about it: its reach is given as zero and its volume as infinite.
"""

import math
from dataclasses import dataclass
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
from .unfolding import Unfolding

_NEIGHBOURS_PER_DIM, _MOST_NEIGHBOURS = 12, 48  # about eight charts overlap at a point, and several times that in a box
_LEAST_TOLERANCE = 1e-4  # in radii; the blend's derivatives are approximate, so smaller steps no longer descend
_INVERSE_STEPS = 6  # each leaves about a tenth of the error


def blend_work(rows: int, dim: int, terms: int, width: int) -> float:
    """What it costs to find the rows' nearest points."""
    return _rates.BLEND(rows, rows * terms * width, rows * dim * dim * width)


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class Charts(Map):
    """A point's parameters are the point itself."""

    coefficients: Floats  # (charts, terms, r): of 1, the chart's own coordinates and perhaps their products
    tangents: Floats  # (charts, dim, r), orthonormal
    boxes: Floats  # (charts, 2, dim): the least and the greatest of each own coordinate
    radii: Floats
    thicknesses: Floats  # a chart hardly pulls on a point that is several times this far from it
    neighbours: Indices  # (charts, k): the nearest centres, the chart's own first
    unfolding: Unfolding | None = None  # a search gives one only to the charts that it returns
    topology = "free"

    @classmethod
    def of(cls, coefficients: Floats, tangents: Floats, boxes: Floats, radii: Floats, thicknesses: Floats) -> Self:
        from scipy.spatial import KDTree

        count = min(_NEIGHBOURS_PER_DIM * tangents.shape[1], _MOST_NEIGHBOURS, len(radii))
        neighbours = KDTree(coefficients[:, 0]).query(coefficients[:, 0], range(1, count + 1))[1].astype(np.intp)
        return cls(coefficients, tangents, boxes, radii, thicknesses, neighbours)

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
    def _unfolding(self) -> Unfolding:
        assert self.unfolding is not None
        return self.unfolding

    @property
    def extents(self) -> Floats:
        return self._unfolding.extents

    def at(self, parameters: Floats) -> Floats:
        return parameters

    def coordinates(self, parameters: Floats) -> Floats:
        return self._unfolding.coordinates(parameters)

    def searcher(self, tolerance: float) -> Searcher:
        centers = np.ascontiguousarray(self.centers)

        def search(points: Floats) -> tuple[Floats, Floats]:
            nearest = nearest_center(points, centers, n_jobs=1)[0]
            return Blender(self).project(points, nearest, max(tolerance, _LEAST_TOLERANCE))

        return search

    def search_work(self, rows: int) -> float:
        return blend_work(rows, self.dim, *self.coefficients.shape[1:])

    def parameters(self, coordinates: Floats) -> Floats:
        """By Newton's method from the node with the nearest coordinates. Where they overlap, any one point is given."""
        unfolding, search = self._unfolding, self.searcher(0.0)
        nodes = nearest_center(coordinates, unfolding.places, n_jobs=1)[0]
        charts = nearest_center(unfolding.nodes, self.centers, n_jobs=1)[0]
        tangents = self.tangents[charts]
        moves = (np.linalg.pinv(tangents @ unfolding.gradients.mT) @ tangents)[nodes]
        best = search(unfolding.nodes[nodes])[0]
        errors = coordinates - self.coordinates(best)
        for _ in range(_INVERSE_STEPS):
            steps = np.einsum("ia,iar->ir", errors, moves)
            steps /= np.maximum(np.linalg.norm(steps, axis=1) / self.radii[charts[nodes]], 1)[:, None]
            trial = search(best + steps)[0]
            left = coordinates - self.coordinates(trial)
            closer = np.linalg.norm(left, axis=1) < np.linalg.norm(errors, axis=1)
            best[closer], errors[closer] = trial[closer], left[closer]
        return best

    def reach(self, budget: Budget, run: Run, least: float = 0.0) -> float:
        return 0.0

    def log_volume(self) -> float:
        return math.inf

    def cover(self) -> Cover:
        raise ValueError("a free fit has no proven extent, so it cannot be shown to keep its distance from another")
