"""What it takes for a manifold to belong to a family."""

import math
from abc import ABC, abstractmethod

from .._core.types import Floats, Matrix
from .sets import Family, IntrinsicManifolds, Manifolds

SLACK = 1e-9  # relative: a size that was clipped to the family's limit still belongs after rounding


class Manifold(ABC):
    """A base for manifolds. A subclass gives `squared_distance`, `dim`, `volume` and what it knows of the rest.

    Attributes
    ----------
    dim : int
    volume : float
        Or an upper bound on it.
    reach : float
        Or a lower bound on it.
    closed : bool
        Whether it has no boundary, as it has not by default.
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
    def closed(self) -> bool:
        return True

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
        if self.dim != family.dim:
            return False
        if family.volume is not None and not (self.closed and self.volume <= family.volume * (1 + SLACK)):
            return False
        if isinstance(family, Manifolds):
            return self.reach >= family.reach * (1 - SLACK)
        return self.injectivity_radius >= family.injectivity_radius * (1 - SLACK) and (
            self.dim == 1 or self.curvature <= family.curvature + SLACK * abs(family.curvature)
        )
