"""k-means with proofs."""

from ._batch import KMeansBatchResult, kmeans_batch
from ._certify import Certificate, certify
from ._kmeans import KMeansResult, kmeans, solve_kmeans

__all__ = ["Certificate", "KMeansBatchResult", "KMeansResult", "certify", "kmeans", "kmeans_batch", "solve_kmeans"]
