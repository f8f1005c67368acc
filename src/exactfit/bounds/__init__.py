"""The paper's theorems as numbers. A name that ends in `_rate` hides a constant; the others are guarantees."""

from ..families import Covered, Curves, Family, IntrinsicManifolds, Manifolds, Points, Trees
from .fat_shattering import (
    fat_shattering_lower_bound,
    fat_shattering_upper_bound,
    johnson_lindenstrauss_dimension,
    sauer_shelah,
)
from .guarantees import excess_risk, min_dot_deviation, min_dot_sample_size, sample_size, uniform_deviation
from .minimax import minimax_loss, minimax_sample_size, paper_minimax_sample_size
from .rates import (
    covering_rate,
    curve_rate,
    extrinsic_rate,
    fat_shattering_rate,
    intrinsic_rate,
    lower_kmeans_rate,
    min_dot_rate,
    quadratic_kmeans_rate,
    u_ext,
    u_int,
)
from .volumes import ball_volume, bishop_gunther_volume, covering_number, reach_ball_volume, sphere_volume

__all__ = [
    "Covered",
    "Curves",
    "Family",
    "IntrinsicManifolds",
    "Manifolds",
    "Points",
    "Trees",
    "ball_volume",
    "bishop_gunther_volume",
    "covering_number",
    "covering_rate",
    "curve_rate",
    "excess_risk",
    "extrinsic_rate",
    "fat_shattering_lower_bound",
    "fat_shattering_rate",
    "fat_shattering_upper_bound",
    "intrinsic_rate",
    "johnson_lindenstrauss_dimension",
    "lower_kmeans_rate",
    "min_dot_deviation",
    "min_dot_rate",
    "min_dot_sample_size",
    "minimax_loss",
    "minimax_sample_size",
    "paper_minimax_sample_size",
    "quadratic_kmeans_rate",
    "reach_ball_volume",
    "sample_size",
    "sauer_shelah",
    "sphere_volume",
    "u_ext",
    "u_int",
    "uniform_deviation",
]
