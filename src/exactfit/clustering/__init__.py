"""k-means with proofs."""

from ._batch import KMeansBatchResult, kmeans_batch
from ._breaks import NaturalBreaks, natural_breaks
from ._certify import Certificate, certify
from ._kmeans import KMeansResult, kmeans, solve_kmeans
from ._path import KMeansPath, kmeans_path
from ._quantize import Quantized, quantize

__all__ = [
    "Certificate",
    "KMeansBatchResult",
    "KMeansPath",
    "KMeansResult",
    "NaturalBreaks",
    "Quantized",
    "certify",
    "kmeans",
    "kmeans_batch",
    "kmeans_path",
    "natural_breaks",
    "quantize",
    "solve_kmeans",
]
