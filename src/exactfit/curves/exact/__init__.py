"""Exact searches for a few points, and for points on a line."""
