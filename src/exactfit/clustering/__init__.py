"""k-means with proofs."""

from ._certify import Certificate, certify
from ._kmeans import KMeansResult, kmeans, solve_kmeans
from .exact import KMeansBatchResult, kmeans_batch

__all__ = ["Certificate", "KMeansBatchResult", "KMeansResult", "certify", "kmeans", "kmeans_batch", "solve_kmeans"]
