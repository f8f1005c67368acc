"""Pickle one of everything that users can store: python tests/stored/write.py COMMIT, with that commit installed."""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import exactfit as ef

POINTS = np.array([[0.0, 0], [0, 2], [9, 0], [9, 2]])


def verification():
    with tempfile.TemporaryDirectory() as folder:
        ef.kmeans(POINTS, 2, proof=Path(folder, "proof.npz"))
        return ef.verify(POINTS, Path(folder, "proof.npz"))


def surfaces():
    """Each fit, with some rows and the answers that it gave for them."""
    turn, height = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 600))
    tube, egg = np.c_[np.cos(turn), np.sin(turn), height / 4], ef.datasets.sphere(600, 2) * [1, 1.2, 1.5]
    fits = [(ef.fit_manifold(X, 2), 1.1 * X[:5]) for X in (tube, egg + 0.1 * egg[:, ::-1] ** 3)]
    return [(fit, rows, fit.project(rows), fit.transform(rows)) for fit, rows in fits]


def one_of_everything():
    axes, inference = np.eye(4), ef.inference
    circles = tuple(inference.Sphere(9 * i * axes[0], axes[:2], 1.0) for i in range(2))
    return {
        "kmeans": ef.kmeans(POINTS, 2),
        "kernel": ef.kmeans(POINTS @ POINTS.T, 2, kernel="precomputed"),
        "kmeans_batch": ef.kmeans_batch([POINTS, POINTS[:3]], 2),
        "certify": ef.certify(POINTS, [0, 1, 0, 1]),
        "fit_curve": ef.fit_curve(POINTS, 7.0),
        "fit_curve_batch": ef.fit_curve_batch([POINTS], 7.0),
        "curve_path": ef.curve_path(POINTS, [0, 7]),
        "test_points": ef.manifold_test(np.tile(POINTS, (99, 1)), ef.Points(2), max_loss=9),
        "test_curves": ef.manifold_test(np.tile(POINTS, (99, 1)), ef.Curves(7), max_loss=9),
        "test_manifolds": ef.manifold_test(ef.datasets.sphere(400, 1), ef.Manifolds(1, 7, 0.5), max_loss=0.5),
        "fit_manifold": [ef.fit_manifold(ef.datasets.sphere(200, dim), dim) for dim in (1, 3)],
        "surfaces": surfaces(),
        "verify": verification(),
        "kmeans_path": ef.kmeans_path(POINTS, [1, 2]),
        "quantize": ef.quantize(POINTS.T, 2),
        "dimension_test": ef.dimension_test(ef.datasets.sphere(2000, 1)),
        "PrincipalManifold": ef.PrincipalManifold().fit(ef.datasets.sphere(200, 1)),
        "subsample_fit": ef.subsample_fit(POINTS, ef.Points(2), eps=0.1),
        "shatter_count": ef.shatter_count(np.eye(3), 3, 0.1),
        "shatter_coefficient": ef.shattering.shatter_coefficient(np.eye(2), 2, 0.1),
        "shattered_subset": ef.shattering.largest_shattered_subset(np.eye(2), 2, 0.1),
        "rademacher": ef.shattering.rademacher_complexity(np.eye(3), 1),
        "shapes": [
            inference.RingTorus(axes[0], axes[:3], [3, 1]),
            inference.FlatTorus(axes[0], axes, [1, 2]),
            inference.Union(circles),
        ],
        "families": [ef.IntrinsicManifolds(2, 20, 1, 1), ef.Covered(abs)],
        "ExactKMeans": ef.ExactKMeans(2).fit(POINTS),
        "PrincipalCurve": ef.PrincipalCurve(7.0).fit(POINTS),
    }


if __name__ == "__main__":
    Path(__file__).with_name(f"{sys.argv[1]}.pickle").write_bytes(pickle.dumps(one_of_everything()))
