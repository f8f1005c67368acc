import math
import pickle

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.special import betainc, gamma

import exactfit as ef


def farthest_first(X, r):
    """Rows more than r apart that cover X. No cover by balls of radius r/2 is smaller."""
    chosen, distance = [0], cdist(X[:1], X)[0]
    while distance.max() > r:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, cdist(X[chosen[-1:]], X)[0])
    return X[chosen]


def test_the_table_of_covering_numbers():
    assert ef.Points(4).covering_number(1e-9) == 4
    assert [ef.Curves(1).covering_number(r) for r in (0.125, 0.12, 7)] == [4, 5, 1]
    assert ef.Curves(0).covering_number(0.1) == 1
    cap = 2 * math.pi * 0.25 * (1 - math.cos(0.1))
    assert ef.Manifolds(2, 5, 0.5).covering_number(0.1) == math.floor(5 / cap)
    assert ef.IntrinsicManifolds(2, 5, 4, 1).covering_number(0.1) == math.floor(5 / cap)
    assert ef.IntrinsicManifolds(2, 5, -1, 0.2).covering_number(1) == math.floor(5 / (math.pi * 0.04))
    assert ef.Manifolds(2, 3 * math.pi, 0.5).covering_number(100) == 3
    assert ef.Covered(lambda r: 1 / r).covering_number(0.3) == 4


@pytest.mark.parametrize("r", [0.15, 0.4, 1.0])
def test_real_manifolds_need_no_more_balls(r):
    for X, family in [
        (ef.datasets.sphere(3000, 2, radius=0.5), ef.Manifolds(2, math.pi, 0.5)),
        (ef.datasets.torus(3000), ef.Manifolds(2, 4 * math.pi**2 * 0.21, 0.3)),
        (ef.datasets.flat_torus(3000), ef.IntrinsicManifolds(2, (1.4 * math.pi) ** 2, 0, 0.7 * math.pi)),
    ]:
        assert len(farthest_first(X, r)) <= family.covering_number(r)


@pytest.mark.parametrize("loop", [2 * math.pi, 2.1 * math.pi])
def test_several_loops_each_need_their_own_arcs(loop):
    family = ef.Manifolds(1, 3 * loop, 1)
    for r in np.geomspace(0.01, 10, 50):
        assert 3 * math.ceil(loop / (2 * r)) <= family.covering_number(r) <= family.volume / (2 * r) + 3


@pytest.mark.parametrize(
    "family",
    [ef.Curves(1.1), ef.Manifolds(1, 7, 0.5), ef.Manifolds(3, 9e-90, 0.5e-30), ef.Covered(lambda r: 1 + 1 / r)],
)
def test_covering_radius_inverts_covering_number(family):
    for k in 3, 10, 1001:
        r = family.covering_radius(k)
        assert family.covering_number(r) <= k < family.covering_number(r * (1 - 1e-9))


def test_too_few_balls_have_no_radius():
    assert ef.Points(3).covering_radius(2) == ef.Manifolds(2, 10, 0.1).covering_radius(5) == math.inf


@pytest.mark.parametrize("r", [0.05, 0.3, 0.9])
def test_the_loss_bound_holds_point_by_point(r):
    """The worst case on a circle of radius 1/2: the point is outside, and the ball's centre a chord of r away."""
    angle = 2 * math.asin(r)
    for distance in 0.01, 0.5, 3:
        to_center = (0.5 + distance) ** 2 + 0.25 - (0.5 + distance) * math.cos(angle)
        assert ef.Manifolds(1, 4, 0.5).loss_bound(to_center, r) == pytest.approx(distance**2, rel=1e-9)
        assert ef.Curves(4).loss_bound(to_center, r) <= distance**2
        assert ef.Curves(4).loss_bound((distance + r) ** 2, r) == pytest.approx(distance**2)


@pytest.mark.parametrize(("loops", "centres"), [(1, 40), (1, 300), (3, 40)])
@pytest.mark.parametrize("distance", [0.002, 0.1, 5])
def test_the_quantization_bound_is_tight_about_circles(loops, centres, distance):
    """Rows lie evenly on a wider circle about the loop that has the fewest centres, which are evenly spaced on it."""
    radius, k = 0.3, loops * (centres + 1) - 1
    mean_cosine = np.sinc(1 / centres)
    to_center = (radius + distance) ** 2 + radius**2 - 2 * radius * (radius + distance) * mean_cosine
    bound = ef.Manifolds(1, loops * 2 * math.pi * radius, radius).quantization_bound(to_center, k)
    assert 0.995 * distance**2 - 1e-7 <= bound <= distance**2


def spheres(count, dim, radius):
    volume = count * 2 * math.pi ** ((dim + 1) / 2) / gamma((dim + 1) / 2) * radius**dim
    return ef.Manifolds(dim, volume, radius)


def cap_share(dim, angle):
    return betainc(dim / 2, dim / 2, math.sin(min(angle, math.pi) / 2) ** 2)


@pytest.mark.parametrize(("count", "dim", "k"), [(1, 2, 2000), (1, 3, 10**5), (1, 5, 10**8), (4, 2, 10**4)])
@pytest.mark.parametrize("distance", [0.05, 0.3, 5])
def test_the_quantization_bound_is_tight_about_spheres(count, dim, k, distance):
    """The exact mean loss of centres drawn uniformly from the spheres, for a row at this distance outside one."""
    radius = 0.3

    def none_nearer(angle):
        return 2 * radius * (radius + distance) * math.sin(angle) * (1 - cap_share(dim, angle) / count) ** k

    to_center = distance**2 + quad(none_nearer, 0, math.pi, points=[0.03, 0.1, 0.3], epsabs=1e-12)[0]
    assert 0.995 * distance**2 <= spheres(count, dim, radius).quantization_bound(to_center, k) <= distance**2


@pytest.mark.parametrize(
    ("count", "dim", "k"), [(1, 2, 1), (1, 4, 3), (1.9, 2, 2), (1.9, 3, 30), (2, 2, 2), (6, 3, 9), (20, 2, 400)]
)
def test_few_centres_pay_for_every_component_and_for_its_diameter(count, dim, k):
    """Q by quadrature, for the volume of `count` spheres: the bound must begin between it and 1% above it."""
    radius, components = 0.3, int(count)
    drawn = k - components if components > 1 else k
    diameter = 2 * math.pi * (components + 1)

    def none_nearer(angle):
        return 2 * angle * (1 - cap_share(dim, angle) / count) ** drawn

    Q = radius**2 * quad(none_nearer, 0, diameter, points=[0.5, 1, math.pi])[0]
    family = spheres(count, dim, radius)
    assert family.quantization_bound(Q, k) == 0 < family.quantization_bound(1.01 * Q, k)


@pytest.mark.parametrize("dim", [1, 2])
def test_nothing_follows_from_too_few_centres_or_no_volume(dim):
    """Rows on five spheres that are far apart have no loss, and any k-means loss at all with four centres."""
    assert spheres(5, dim, 0.3).quantization_bound(1e30, 4) == 0
    assert ef.Manifolds(dim, reach=0.3).quantization_bound(1e30, 1000) == 0
    assert ef.Curves(1).quantization_bound(1e30, 1000) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ef.Points(2.5), "whole number"),
        (lambda: ef.Curves(-1), "length must be at least 0"),
        (lambda: ef.Manifolds(2, 3, 0.5), "volume of at least 3.14159"),
        (lambda: ef.Manifolds(2000, 1, 100), "at least 10\\^"),
        (lambda: ef.Manifolds(0, 3, 0.5), "dim must be at least 1"),
        (lambda: ef.IntrinsicManifolds(1, 1.9, 0, 1), "volume of at least 2"),
        (lambda: ef.IntrinsicManifolds(2, 3, 0, 1), "family is empty"),
        (lambda: ef.Covered(5), "function of the radius"),
        (lambda: ef.Covered(lambda r: math.nan).covering_number(1), "positive number"),
        (lambda: ef.Curves(1).covering_number(0), "r must be above 0"),
    ],
)
def test_impossible_parameters_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_families_are_values():
    assert pickle.loads(pickle.dumps(ef.Manifolds(2, 4, 0.5))) == ef.Manifolds(np.int64(2), 4.0, 0.5)
    assert repr(ef.Curves(2)) == "Curves(length=2.0)"
