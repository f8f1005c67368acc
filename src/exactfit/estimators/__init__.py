"""scikit-learn estimators."""

from ._curve import PrincipalCurve
from ._kmeans import ExactKMeans
from ._manifold import PrincipalManifold
from ._tree import PrincipalTree

__all__ = ["ExactKMeans", "PrincipalCurve", "PrincipalManifold", "PrincipalTree"]
