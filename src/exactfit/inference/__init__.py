"""Statements about the population that the rows were drawn from."""

from .dimension import DimensionTest, dimension_test
from .hypothesis import ManifoldTest, Verdict, manifold_test
from .subsample import SubsampleFit, subsample_fit
from .witnesses import FlatTorus, Manifold, PointSet, Polyline, RingTorus, Shape, Sphere, Union, Witness

__all__ = [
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
    "manifold_test",
    "subsample_fit",
]
