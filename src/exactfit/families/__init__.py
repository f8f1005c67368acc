"""The families of shapes that data can be tested against."""

from .member import SLACK, Manifold
from .sets import (
    Covered,
    Curves,
    Family,
    IntrinsicManifolds,
    Manifolds,
    Points,
    Solvable,
    Trees,
    check_family,
    limited_volume,
    smallest_sphere,
)

__all__ = [
    "SLACK",
    "Covered",
    "Curves",
    "Family",
    "IntrinsicManifolds",
    "Manifold",
    "Manifolds",
    "Points",
    "Solvable",
    "Trees",
    "check_family",
    "limited_volume",
    "smallest_sphere",
]
