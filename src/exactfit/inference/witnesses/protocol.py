"""What `manifold_test` asks of a witness, and the shapes that k-means and curve fits give."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from ..._core.results import Result, public
from ..._core.types import Floats, Matrix
from ...families import Curves, Family, IntrinsicManifolds, Manifolds, Points
from ...kernels import nearest_center, project_to_curve

SLACK = 1e-9  # relative: a size that was clipped to the family's limit still belongs after rounding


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


class Manifold(ABC):
    """A base for closed manifolds. A subclass gives `squared_distance`, `dim`, `volume` and what it knows of the rest.

    Attributes
    ----------
    dim : int
    volume : float
        Or an upper bound on it.
    reach : float
        Or a lower bound on it.
    curvature, injectivity_radius : float
        An upper and a lower bound. By default they are those that the reach implies.
    """

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @property
    @abstractmethod
    def volume(self) -> float: ...

    @property
    def reach(self) -> float:
        return 0.0

    @property
    def curvature(self) -> float:
        return self.reach**-2 if self.reach else math.inf

    @property
    def injectivity_radius(self) -> float:
        return math.pi * self.reach

    @abstractmethod
    def squared_distance(self, X: Matrix) -> Floats:
        """Each row's squared distance to the manifold."""

    def belongs_to(self, family: Family) -> bool:
        """Whether the manifold meets the family's limits, to one part in 10^9."""
        if not isinstance(family, Manifolds | IntrinsicManifolds):
            return False
        if self.dim != family.dim or not self.volume <= family.volume * (1 + SLACK):
            return False
        if isinstance(family, Manifolds):
            return self.reach >= family.reach * (1 - SLACK)
        return (self.injectivity_radius >= family.injectivity_radius * (1 - SLACK)
                and (self.dim == 1 or self.curvature <= family.curvature + SLACK * abs(family.curvature)))


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class PointSet(Result):
    """A few points, with `centers` of shape (k, m)."""

    centers: Floats

    def squared_distance(self, X: Matrix) -> Floats:
        return nearest_center(X, self.centers, n_jobs=1)[1]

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

    def belongs_to(self, family: Family) -> bool:
        return isinstance(family, Curves) and self.length <= family.length * (1 + SLACK)

    def __str__(self) -> str:
        return f"a curve of length {self.length:.4g}"
