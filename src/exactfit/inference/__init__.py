"""Statements about the population that the rows were drawn from."""

from .hypothesis import ManifoldTest, Verdict, manifold_test
from .subsample import SubsampleFit, subsample_fit
from .witnesses import FlatTorus, Manifold, PointSet, Polyline, RingTorus, Shape, Sphere, Union, Witness

__all__ = [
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
    "manifold_test",
    "subsample_fit",
]
