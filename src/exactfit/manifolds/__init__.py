"""Manifolds of any topology, with a proven reach and volume where they have a name."""

from ._fit import fit_manifold
from ._results import ManifoldResult
from ._witness import best_witness
from .maps.charts import Charts
from .maps.polynomial import Polynomial
from .maps.spline import Spline
from .maps.unfolding import Unfolding
from .shapes.smooth import SmoothManifold
from .shapes.union import SmoothUnion

__all__ = [
    "Charts",
    "ManifoldResult",
    "Polynomial",
    "SmoothManifold",
    "SmoothUnion",
    "Spline",
    "Unfolding",
    "best_witness",
    "fit_manifold",
]
