"""Exact k-means for small samples, alone or in masses, and for one dimension at any size."""

from ._batch import KMeansBatchResult, kmeans_batch
from ._engine import solve, suits

__all__ = ["KMeansBatchResult", "kmeans_batch", "solve", "suits"]
