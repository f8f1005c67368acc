import math

import pytest

import exactfit as ef
from exactfit import bounds


def theorem_5(k, eps, delta, C):
    return C * (k / eps**2 * min(math.log(k / eps) ** 4 / eps**2, k) + math.log(1 / delta) / eps**2)


@pytest.mark.parametrize("k", [1, 5, 10**9])
def test_rates_for_k_functions(k):
    assert bounds.min_dot_rate(k, 0.2, 0.05, C=3) == pytest.approx(theorem_5(k, 0.2, 0.05, 3))
    assert bounds.quadratic_kmeans_rate(k, 0.2, 0.05) == pytest.approx((k * k + math.log(20)) / 0.04)
    assert bounds.lower_kmeans_rate(k, 0.2, 0.05) == pytest.approx((k + math.log(20)) / 0.04)
    assert bounds.fat_shattering_rate(k, 0.2, 0.05) == pytest.approx((k * math.log(5 * k) ** 2 + math.log(20)) / 0.04)


def test_rates_for_families():
    extrinsic, intrinsic = ef.Manifolds(2, 5, 0.05), ef.IntrinsicManifolds(3, 5, 400, 0.02)
    assert bounds.u_ext(extrinsic, 0.1, C=2) == pytest.approx(5 * (2 * 2 / 0.05) ** 2)
    assert bounds.u_int(intrinsic, 0.1) == pytest.approx(5 * (3 / 0.02) ** 3)
    assert bounds.u_int(ef.IntrinsicManifolds(2, 5, -1, 1), 0.1) == pytest.approx(5 * 20**2)
    assert bounds.extrinsic_rate(extrinsic, 0.1, 0.05, C=2) == pytest.approx(theorem_5(32_000, 0.1, 0.05, 2))
    assert bounds.intrinsic_rate(intrinsic, 0.1, 0.05) == pytest.approx(theorem_5(5 * 150**3, 0.1, 0.05, 1))
    assert bounds.curve_rate(2, 0.125, 0.05) == pytest.approx(theorem_5(128, 0.125, 0.05, 1))
    assert bounds.covering_rate(ef.Covered(lambda r: 1 / r), 0.25, 0.05) == pytest.approx(theorem_5(64, 0.25, 0.05, 1))


def test_logarithms_survive_overflow():
    family = ef.Manifolds(300, 1.0, 0.1)
    assert bounds.extrinsic_rate(family, 0.1, 0.05) == math.inf
    assert 0 < bounds.extrinsic_rate(family, 0.1, 0.05, log=True) - 300 * math.log(3000) < 50


def test_the_wrong_family_is_refused():
    with pytest.raises(ValueError, match="must be Manifolds"):
        bounds.u_ext(ef.IntrinsicManifolds(2, 5, 1, 1), 0.1)
