"""scikit-learn estimators."""

from ._curve import PrincipalCurve
from ._kmeans import ExactKMeans
from ._manifold import PrincipalManifold

__all__ = ["ExactKMeans", "PrincipalCurve", "PrincipalManifold"]
