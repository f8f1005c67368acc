"""Figures of fits and tests, in matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes."""

from ._fits import clusters, curve, loss_path, tree
from ._manifolds import coordinates, surface
from ._tests import dimension, interval

__all__ = ["clusters", "coordinates", "curve", "dimension", "interval", "loss_path", "surface", "tree"]
