"""k-means with proofs."""

from ._certify import Certificate, certify
from ._kmeans import KMeansResult, kmeans, solve_kmeans

__all__ = ["Certificate", "KMeansResult", "certify", "kmeans", "solve_kmeans"]
