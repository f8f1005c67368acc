"""Exact k-means for small samples, alone or in masses, and for one dimension at any size."""
