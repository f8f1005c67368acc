"""The shapes that k-means, curve and tree fits give."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfit._core.results import public
from exactfit._core.types import Floats, Indices
from exactfit.curves import points_at
from exactfit.families import SLACK, Curves, Family, Points, Trees
from exactfit.kernels import nearest_center, project_to_curve
from exactfit.kernels.segments import Segments

from .base import FittedShape, Locator


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class PointSet(FittedShape):
    """A few points, with `centers` of shape (k, m)."""

    centers: Floats
    dim = 0

    @property
    def width(self) -> int:
        return self.centers.shape[1]

    @property
    def reach(self) -> float:
        """Half the least distance between two of the points, rounded down."""
        from scipy.spatial.distance import pdist

        return float(pdist(np.unique(self.centers, axis=0)).min(initial=math.inf)) / 2 * (1 - SLACK)

    def locator(self) -> Locator:
        """A row's parameter is the number of its centre."""

        def locate(rows: Any) -> tuple[Any, Floats]:
            return nearest_center(rows, self.centers, n_jobs=1)

        return locate

    def points_at(self, parameters: Any) -> Floats:
        return self.centers[parameters]

    def belongs_to(self, family: Family) -> bool:
        return isinstance(family, Points) and len(self.centers) <= family.k

    def __str__(self) -> str:
        return "one point" if len(self.centers) == 1 else f"a set of {len(self.centers)} points"


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class Polyline(FittedShape):
    """A piecewise linear curve, with `vertices` of shape (v, m)."""

    vertices: Floats

    @property
    def width(self) -> int:
        return self.vertices.shape[1]

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.vertices, axis=0), axis=1).sum())

    def locator(self) -> Locator:
        """A row's parameter is its position along the curve."""
        return lambda rows: project_to_curve(rows, self.vertices, n_jobs=1)

    def points_at(self, parameters: Floats) -> Floats:
        return points_at(self.vertices, parameters)

    def belongs_to(self, family: Family) -> bool:
        return isinstance(family, Curves | Trees) and self.length <= family.length * (1 + SLACK)

    def __str__(self) -> str:
        return f"a curve of length {self.length:.4g}"


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class PolygonalTree(FittedShape):
    """A tree of segments, with `vertices` of shape (v, m) and `edges` of shape (v - 1, 2), as `fit_tree` gives them."""

    vertices: Floats
    edges: Indices

    @property
    def width(self) -> int:
        return self.vertices.shape[1]

    @property
    def length(self) -> float:
        return self._segments.length

    @property
    def leaves(self) -> int:
        return len(self._segments.tips)

    @property
    def _segments(self) -> Segments:
        return Segments(np.asarray(self.vertices, np.float64), np.asarray(self.edges, np.intp))

    def locator(self) -> Locator:
        """A row's parameters are the number of its edge, and its share of the way along that."""
        segments = self._segments

        def locate(rows: Any) -> tuple[Floats, Floats]:
            edge, share, squares = segments.project(rows)
            return np.column_stack([edge, share]), squares

        return locate

    def points_at(self, parameters: Floats) -> Floats:
        return self._segments.points(parameters[:, 0].astype(np.intp), parameters[:, 1])

    def belongs_to(self, family: Family) -> bool:
        if not isinstance(family, Curves | Trees) or not self._segments.is_a_tree:
            return False
        most_leaves = family.leaves if isinstance(family, Trees) else 2
        return self.leaves <= most_leaves and self.length <= family.length * (1 + SLACK)

    def __str__(self) -> str:
        return f"a tree of length {self.length:.4g} with {self.leaves} leaves"
