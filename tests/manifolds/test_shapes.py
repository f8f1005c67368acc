"""What every built-in shape does in the same way."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import exactfit as ef
from exactfit._core.names import named
from exactfit.inference import FlatTorus, PointSet, Polyline, RingTorus, Sphere, Union
from exactfit.manifolds import SmoothManifold, Spline

AXES = np.eye(4)


def hoop(center, axes, radius):
    """A spline whose control points lie on a circle. Its own radius is smaller by a known factor."""
    turns = 2 * np.pi * np.arange(200) / 200
    circle = Spline("circle", (1.0,), (200,), np.c_[np.cos(turns), np.sin(turns)] * 3 / (2 + math.cos(turns[1])))
    measures = {"reach": 0.99 * radius, "log_volume": math.log(6.3 * radius)}
    return SmoothManifold(topology="circle", dim=1, origin=center, axes=axes, scale=radius, map=circle, **measures)


SHAPES = [
    PointSet(np.array([[0.0, 1, 2, 3], [1, 0, 0, 0]])),
    Polyline(np.array([[0.0, 1, 2, 3], [1, 0, 0, 0], [0, 0, 1, 0]])),
    Sphere(AXES[0], AXES[1:], 0.7),
    RingTorus(AXES[0], AXES[:3], [0.8, 0.5]),
    FlatTorus(AXES[0], AXES, [0.4, 0.9]),
    hoop(AXES[1], AXES[2:], 0.5),
    Union((Sphere(AXES[0], AXES[:2], 0.5), hoop(-AXES[0], AXES[2:], 0.5))),
]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: type(shape).__name__)
def test_projections_and_distances_agree_and_columns_are_matched_by_name(shape, rng):
    X = rng.normal(size=(200, 4))
    nearest = shape.project(X)
    np.testing.assert_allclose(
        ((X - nearest) ** 2).sum(axis=1), shape.squared_distance(sparse.csr_array(X)), atol=1e-12
    )
    np.testing.assert_allclose(shape.squared_distance(nearest), 0, atol=1e-12)
    frame, fitted = pd.DataFrame(X, columns=list("abcd")), pickle.loads(pickle.dumps(named(shape, tuple("abcd"))))
    np.testing.assert_allclose(fitted.project(frame[list("dbca")]), nearest, atol=1e-12)
    with pytest.raises(ValueError, match="lacks the columns 'd'"):
        fitted.squared_distance(frame[list("abc")])
    with pytest.raises(ValueError, match="3 columns but the shape has 4"):
        shape.project(X[:, :3])


@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_a_unions_reach_is_half_the_gap_between_linked_curves_of_any_kind(offset):
    first = hoop(np.full(4, offset), AXES[:2], 1.0)
    for second in hoop(offset + 0.8 * AXES[0], AXES[[0, 2]], 1.0), Sphere(offset + 0.8 * AXES[0], AXES[[0, 2]], 1.0):
        union = Union((first, second))
        assert 0.39 < union.reach <= 0.4
        assert union.belongs_to(ef.Manifolds(1, reach=0.398))
        assert not union.belongs_to(ef.Manifolds(1, reach=0.4001))
    assert Union((first, hoop(offset + AXES[0], AXES[:2], 1.0))).reach == 0


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_a_volume_beyond_the_range_of_floats_keeps_its_logarithm(unit, rng):
    X = rng.random((400, 6)) * [1, 1, 1, 1, 1, 0]
    fit, scaled = ef.fit_manifold(X, 5), ef.fit_manifold(unit * X, 5)
    assert scaled.log_volume == pytest.approx(fit.log_volume + 5 * math.log(unit), abs=0.5)
    assert scaled.volume > 0
    assert Sphere(np.zeros(6), np.eye(6), unit).volume > 0
