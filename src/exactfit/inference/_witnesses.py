"""What `manifold_test` asks of a witness. The built-in shapes are in `manifolds.shapes`."""

from typing import Protocol, runtime_checkable

from .._core.types import Floats, Matrix
from ..families import Family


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
