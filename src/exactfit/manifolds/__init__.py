"""Smooth manifolds of any topology, with a proven reach and volume."""

from ._engines import best_member
from ._fit import ManifoldResult, fit_manifold
from .maps.polynomial import Polynomial
from .maps.spline import Spline
from .shapes.smooth import SmoothManifold

__all__ = ["ManifoldResult", "Polynomial", "SmoothManifold", "Spline", "best_member", "fit_manifold"]
