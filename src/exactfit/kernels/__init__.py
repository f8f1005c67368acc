"""Nearest centre, least dot product and projection onto a polyline."""

from typing import Any

import numpy as np

from .._core import checks


def instruction_set() -> str:
    return "baseline"


def nearest_center(X: Any, centers: Any, *, n_jobs: int | None = None) -> tuple[Any, Any]:
    from scipy.spatial.distance import cdist

    D = cdist(checks.points(X, dense=True), checks.points(centers, "centers", dense=True), "sqeuclidean")
    return D.argmin(axis=1), D.min(axis=1)


def min_dot(X: Any, vectors: Any, *, n_jobs: int | None = None) -> tuple[Any, Any]:
    D = checks.points(X) @ checks.points(vectors, "vectors", dense=True).T
    return D.argmin(axis=1), D.min(axis=1)


def project_to_curve(X: Any, vertices: Any, *, closed: bool = False, n_jobs: int | None = None) -> tuple[Any, Any]:
    X, vertices = checks.points(X, dense=True), checks.points(vertices, "vertices", dense=True)
    vertices = np.vstack([vertices, vertices[:1]]) if closed else vertices
    position, best, start = np.zeros(len(X)), ((X - vertices[0]) ** 2).sum(axis=1), 0.0
    for corner, edge in zip(vertices, np.diff(vertices, axis=0), strict=False):
        if length := float(np.linalg.norm(edge)):
            along = np.clip((X - corner) @ (edge / length), 0, length)
            sqdist = ((X - corner - along[:, None] * (edge / length)) ** 2).sum(axis=1)
            position, best = np.where(sqdist < best, start + along, position), np.minimum(sqdist, best)
        start += length
    return position, best
