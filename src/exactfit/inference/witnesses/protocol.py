"""What `manifold_test` asks of a witness, and the shapes that k-means and curve fits give."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from ..._core.results import Result, public
from ..._core.types import Floats, Matrix
from ...curves import points_at
from ...families import SLACK, Curves, Family, Points
from ...kernels import nearest_center, project_to_curve


@runtime_checkable
class Shape(Protocol):
    """One fitted set of points."""

    def squared_distance(self, X: Matrix) -> Floats:
        """Each row's squared distance to the set. It must not err on the low side, nor depend on the other rows."""

    def belongs_to(self, family: Family) -> bool:
        """Whether the set is a member of the family."""


@runtime_checkable
class Witness(Protocol):
    """A way to fit a shape. It must know nothing about the rows under test except through `fit`."""

    def fit(self, X: Matrix, family: Family) -> Shape:
        """Fit a member of the family to the rows X. The result may be the witness itself."""


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class PointSet(Result):
    """A few points, with `centers` of shape (k, m)."""

    centers: Floats
    dim = 0

    @property
    def reach(self) -> float:
        """Half the least distance between two of the points, rounded down."""
        from scipy.spatial.distance import pdist

        return float(pdist(np.unique(self.centers, axis=0)).min(initial=math.inf)) / 2 * (1 - SLACK)

    def squared_distance(self, X: Matrix) -> Floats:
        return nearest_center(X, self.centers, n_jobs=1)[1]

    def project(self, X: Matrix) -> Floats:
        """Each row's nearest point."""
        return self.centers[nearest_center(X, self.centers, n_jobs=1)[0]]

    def belongs_to(self, family: Family) -> bool:
        return isinstance(family, Points) and len(self.centers) <= family.k

    def __str__(self) -> str:
        return "one point" if len(self.centers) == 1 else f"a set of {len(self.centers)} points"


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class Polyline(Result):
    """A piecewise linear curve, with `vertices` of shape (v, m)."""

    vertices: Floats

    @property
    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.vertices, axis=0), axis=1).sum())

    def squared_distance(self, X: Matrix) -> Floats:
        return project_to_curve(X, self.vertices, n_jobs=1)[1]

    def project(self, X: Matrix) -> Floats:
        """Each row's nearest point."""
        return points_at(self.vertices, project_to_curve(X, self.vertices, n_jobs=1)[0])

    def belongs_to(self, family: Family) -> bool:
        return isinstance(family, Curves) and self.length <= family.length * (1 + SLACK)

    def __str__(self) -> str:
        return f"a curve of length {self.length:.4g}"
