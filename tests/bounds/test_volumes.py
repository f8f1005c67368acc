import math

import numpy as np
import pytest
from scipy.integrate import quad

from exactfit import bounds


def test_familiar_volumes():
    assert bounds.ball_volume(3, 2) == pytest.approx(32 * math.pi / 3)
    assert bounds.sphere_volume(2, 2) == pytest.approx(16 * math.pi)
    assert bounds.ball_volume(2000) == 0
    assert bounds.ball_volume(2000, log=True) == pytest.approx(1000 * math.log(math.pi) - math.lgamma(1001))


@pytest.mark.parametrize("dim", [1, 2, 5, 40])
@pytest.mark.parametrize("radius", [1e-4, 0.3, math.pi / 4, 1.2, 5])
def test_bishop_gunther_is_the_integral(dim, radius):
    integral = quad(lambda t: (math.sin(2 * t) / 2) ** (dim - 1), 0, min(radius, math.pi / 2), epsabs=0)[0]
    assert bounds.bishop_gunther_volume(dim, radius, 4) == pytest.approx(
        dim * bounds.ball_volume(dim) * integral, rel=1e-9, abs=0
    )


def test_a_hemisphere_in_many_dimensions():
    half = bounds.bishop_gunther_volume(5000, math.pi / 2, 1, log=True) - bounds.sphere_volume(5000, log=True)
    assert half == pytest.approx(-math.log(2))


@pytest.mark.parametrize("dim", [1, 2, 7])
def test_lemma_7_holds_on_a_sphere(dim):
    for chord in np.linspace(0.01, 0.99, 9):
        cap = bounds.bishop_gunther_volume(dim, math.asin(chord), 4)
        assert 0 < bounds.reach_ball_volume(dim, chord, 0.5) <= cap
    assert bounds.reach_ball_volume(2, 0.5, 0.5) == pytest.approx(math.pi * 0.25 * 0.75)
