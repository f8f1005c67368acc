"""Statements about the population that the rows were drawn from."""

from .dimension import DimensionTest, dimension_test
from .estimation import DimensionEstimate, estimate_dimension
from .hypothesis import ManifoldTest, Verdict, manifold_test
from .subsample import SubsampleFit, subsample_fit
from .witnesses import FlatTorus, Manifold, PointSet, Polyline, RingTorus, Shape, Sphere, Union, Witness

__all__ = [
    "DimensionEstimate",
    "DimensionTest",
    "FlatTorus",
    "Manifold",
    "ManifoldTest",
    "PointSet",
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
