import math

import numpy as np
import pytest

import exactfit as ef
from exactfit import bounds

FAMILIES = [
    ef.Points(3),
    ef.Curves(1.0),
    ef.Manifolds(1, 7, 0.5),
    ef.Manifolds(2, math.pi, 0.5),
    ef.IntrinsicManifolds(3, 5.0, 1.0, 0.5),
    ef.Covered(lambda r: 2 + r**-1.5),
]


def test_the_table_of_sample_sizes():
    assert bounds.min_dot_sample_size(3, 0.1, 0.05) == 7_598
    assert bounds.min_dot_deviation(3, 7_598, 0.05) <= 0.1 < bounds.min_dot_deviation(3, 7_597, 0.05)
    assert (
        bounds.uniform_deviation(ef.Points(3), 41_749, 0.05)
        <= 0.1
        < bounds.uniform_deviation(ef.Points(3), 41_748, 0.05)
    )
    assert bounds.sample_size(ef.Points(3), 0.1, 0.05) == 61_460
    assert bounds.sample_size(ef.Curves(1.0), 0.1, 0.05) == pytest.approx(1.76e7, rel=0.005)
    assert bounds.sample_size(ef.Manifolds(2, math.pi, 0.5), 0.1, 0.05) == pytest.approx(4.7e12, rel=0.01)


@pytest.mark.parametrize("length", [0, 0.01, 1, 30])
def test_curves_get_the_best_covering_radius(length):
    k = np.arange(math.floor(20 * length) + 1, 10_000)
    best = ((5 * k + math.sqrt(32 * math.log(20))) / (0.1 - 2 * length / k)).min() ** 2
    assert bounds.sample_size(ef.Curves(length), 0.1, 0.05) == pytest.approx(best, abs=1, rel=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_excess_risk_inverts_sample_size(family):
    n = bounds.sample_size(family, 0.2, 0.01, radius=2, slack=0.05)
    assert bounds.excess_risk(family, n, 0.01, radius=2, slack=0.05) == pytest.approx(0.2, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_sample_sizes_scale_with_the_data(scale):
    for unit, scaled in [
        (ef.Curves(1), ef.Curves(scale)),
        (ef.Manifolds(2, 4, 0.5), ef.Manifolds(2, 4 * scale**2, scale / 2)),
    ]:
        assert bounds.sample_size(scaled, 0.1 * scale**2, 0.05, radius=scale) == pytest.approx(
            bounds.sample_size(unit, 0.1, 0.05), rel=1e-4
        )


def test_sizes_past_the_largest_float_are_integers():
    assert 900 < math.log10(bounds.sample_size(ef.Manifolds(200, 1e3, 0.1), 0.1, 0.05)) < 1100
    assert bounds.excess_risk(ef.Manifolds(200, 1e3, 0.1), 10**6, 0.05) == 4


def test_the_deviation_holds_for_one_linear_function(rng):
    """The supremum over the unit ball is the length of the sample's mean."""
    deviations = [np.linalg.norm(ef.datasets.sphere(50, 200, rng=rng).mean(axis=0)) for _ in range(50)]
    assert max(deviations) < bounds.min_dot_deviation(1, 50, 0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": 3}, "family must be"),
        ({"eps": 0}, "eps must be above 0"),
        ({"delta": 1}, "delta must be below 1"),
        ({"slack": 0.1}, "slack must be below eps"),
        ({"radius": -1}, "radius must be above 0"),
        ({"family": ef.Covered(lambda r: math.inf)}, "covering number is infinite"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        bounds.sample_size(**{"family": ef.Points(2), "eps": 0.1, "delta": 0.05, **arguments})
