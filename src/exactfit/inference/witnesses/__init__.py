"""Witnesses: members of a family whose loss on held-out rows bounds the family's best loss from above."""

from ...families import Manifold
from .protocol import PointSet, Polyline, Shape, Witness
from .sphere import Sphere
from .tori import FlatTorus, RingTorus
from .union import Union

__all__ = ["FlatTorus", "Manifold", "PointSet", "Polyline", "RingTorus", "Shape", "Sphere", "Union", "Witness"]
