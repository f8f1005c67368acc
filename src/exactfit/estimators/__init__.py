"""scikit-learn estimators."""

from ._curve import PrincipalCurve
from ._kmeans import ExactKMeans

__all__ = ["ExactKMeans", "PrincipalCurve"]
