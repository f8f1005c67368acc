"""Witnesses: members of a family whose loss on held-out rows bounds the family's best loss from above."""

from ...families import Manifold
from ...manifolds.shapes.points import PointSet, Polyline
from ...manifolds.shapes.sphere import Sphere
from ...manifolds.shapes.tori import FlatTorus, RingTorus
from ...manifolds.shapes.union import Union
from ._protocol import Shape, Witness

__all__ = ["FlatTorus", "Manifold", "PointSet", "Polyline", "RingTorus", "Shape", "Sphere", "Union", "Witness"]
