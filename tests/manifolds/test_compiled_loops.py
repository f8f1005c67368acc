"""The loops that threads share, against SciPy and NumPy, and on any number of threads."""

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import exactfit as ef
from exactfit._core.run import Run
from exactfit.manifolds.bounds._series import curvatures
from exactfit.manifolds.heuristics.graph import Graph


@pytest.mark.parametrize("limit", [np.inf, 1.5])
def test_geodesics_match_scipy(rng, limit):
    edges = np.argwhere(np.triu(rng.random((90, 90)) < 0.03, 1))
    graph = Graph(90, edges, rng.random(len(edges)))
    expected = dijkstra(graph.matrix(graph.lengths), directed=False, limit=limit)
    np.testing.assert_allclose(graph.geodesics(Run(n_jobs=2), limit), expected, rtol=1e-14)


@pytest.mark.parametrize("dim", [1, 2])
def test_a_curvature_is_just_above_the_greatest_over_many_directions(rng, dim):
    tangents, seconds = rng.standard_normal((50, dim, 5)), rng.standard_normal((50, dim, dim, 5))
    seconds += seconds.transpose(0, 2, 1, 3)
    found = curvatures(tangents, seconds, np.zeros((50, dim)), np.zeros((50, dim, dim)))
    for jacobian, hessian, (value, bound) in zip(tangents, seconds, found, strict=True):
        basis, triangle = np.linalg.qr(jacobian.T)
        units = rng.standard_normal((2000, dim))
        steps = np.linalg.solve(triangle, (units / np.linalg.norm(units, axis=1, keepdims=True)).T).T
        bends = np.einsum("ki,kj,ijr->kr", steps, steps, hessian)
        greatest = np.linalg.norm(bends - bends @ basis @ basis.T, axis=1).max()
        assert greatest * (1 - 1e-9) <= value == bound <= 1.01 * greatest


def test_a_cell_whose_tangents_are_parallel_has_no_bound():
    found = curvatures(np.ones((1, 2, 3)), np.zeros((1, 2, 2, 3)), np.zeros((1, 2)), np.zeros((1, 2, 2)))
    assert np.isinf(found).all()


def test_a_fit_and_its_bound_are_the_same_on_any_threads(rng):
    X = rng.standard_normal((5000, 3))
    X = X / np.linalg.norm(X, axis=1, keepdims=True) * [1, 1.2, 0.9] + 0.03 * rng.standard_normal(X.shape)
    one, many = (ef.fit_manifold(X, 2, reach=0.2, n_jobs=threads) for threads in (1, 3))
    assert (one.loss, one.lower_bound, one.reach) == (many.loss, many.lower_bound, many.reach)
    assert one.candidates == many.candidates
