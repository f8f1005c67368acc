"""Shattering by minima of k linear functions, the class at the heart of the paper's proof, and that proof's tools."""

from .counting import ShatterCount, realize_pattern, shatter_count
from .rademacher import RademacherEstimate, rademacher_complexity
from .reductions import lift_centers, lift_points, random_projection
from .searches import ShatterCoefficient, ShatteredSubset, largest_shattered_subset, shatter_coefficient

__all__ = [
    "RademacherEstimate",
    "ShatterCoefficient",
    "ShatterCount",
    "ShatteredSubset",
    "largest_shattered_subset",
    "lift_centers",
    "lift_points",
    "rademacher_complexity",
    "random_projection",
    "realize_pattern",
    "shatter_coefficient",
    "shatter_count",
]
