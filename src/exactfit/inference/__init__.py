"""Statements about the population that the rows were drawn from."""

from ..families import Manifold
from ..manifolds.shapes.points import PointSet, PolygonalTree, Polyline
from ..manifolds.shapes.sphere import Sphere
from ..manifolds.shapes.tori import FlatTorus, RingTorus
from ..manifolds.shapes.union import Union
from ._witnesses import Shape, Witness
from .dimension import DimensionTest, dimension_test
from .estimation import DimensionEstimate, estimate_dimension
from .hypothesis import ManifoldTest, Verdict, manifold_test
from .subsample import SubsampleFit, subsample_fit

__all__ = [
    "DimensionEstimate",
    "DimensionTest",
    "FlatTorus",
    "Manifold",
    "ManifoldTest",
    "PointSet",
    "PolygonalTree",
    "Polyline",
    "RingTorus",
    "Shape",
    "Sphere",
    "SubsampleFit",
    "Union",
    "Verdict",
    "Witness",
    "dimension_test",
    "estimate_dimension",
    "manifold_test",
    "subsample_fit",
]
