import math

import numpy as np
import pytest

import exactfit as ef
from exactfit import bounds


def spheres(n, dim=1, reach=0.25):
    return ef.Manifolds(dim, n * bounds.sphere_volume(dim, reach), reach)


def test_the_bound_is_the_formula():
    family, half_gap = spheres(10), math.sqrt((1 - 0.25**2) / 2)
    assert bounds.minimax_loss(family, 7) == pytest.approx(0.9**7 * half_gap**2)
    best = max(
        0.9**7 * (1 - family.covering_number(r) / 993) * (half_gap - r) ** 2 for r in np.linspace(1e-3, 0.6, 3000)
    )
    assert bounds.minimax_loss(family, 7, n_spheres=1000) == pytest.approx(best, rel=0.01)
    assert bounds.minimax_loss(family, 1000, n_spheres=1000) == 0


def test_a_learner_that_keeps_the_spheres_it_saw_does_not_beat_it():
    losses = []
    for seed in range(30):
        labels = ef.datasets.minimax_spheres(215, 1, 0.25, n_spheres=300, n_chosen=10, rng=seed)[1]
        losses.append(np.mean(~np.isin(labels[15:], labels[:15])) * 2 * (1 - 0.25**2))
    assert np.mean(losses) > bounds.minimax_loss(spheres(10), 15, n_spheres=300) > 0


@pytest.mark.parametrize("n", [1, 2, 50, 10**6])
def test_the_sample_size_inverts_the_loss(n):
    s = bounds.minimax_sample_size(spheres(n), 0.01)
    assert bounds.minimax_loss(spheres(n), s) <= 0.01 < bounds.minimax_loss(spheres(n), s - 1)


def test_both_families_of_theorem_6_agree():
    extrinsic, intrinsic = ef.Manifolds(2, 1e9, 0.1), ef.IntrinsicManifolds(2, 1e9, 100, 0.1 * math.pi)
    k = math.floor(1e9 / (2 * math.pi * (267**1.25 * 0.1) ** 2))
    assert [bounds.paper_minimax_sample_size(f, 0.001, 0.001) for f in (extrinsic, intrinsic)] == [k, k]
    assert bounds.minimax_sample_size(extrinsic, 0.001) == bounds.minimax_sample_size(intrinsic, 0.001) > k


def test_267_is_the_least_constant_that_the_proof_allows():
    def works(K, d):
        """With tau = 1, and the volume of the paper's unit of k. Rounding k down can halve it."""
        log_volume = math.log(d) + bounds.ball_volume(d, K**1.25, log=True)
        fits = d * math.log(K) + bounds.sphere_volume(d, log=True) <= log_volume
        covers = math.log(2) + log_volume - bounds.bishop_gunther_volume(d, 0.5, 1, log=True) <= 1.5 * d * math.log(K)
        return fits and covers

    assert all(works(267, d) for d in range(1, 201))
    assert not works(266, 2)


def test_the_conditions_of_theorem_6_are_checked():
    with pytest.raises(ValueError, match="below 1/\\(2 sqrt 2\\)"):
        bounds.paper_minimax_sample_size(ef.Manifolds(1, 10, 0.4), 1e-4, 1e-4)
    with pytest.raises(ValueError, match="eps \\+ 4 delta"):
        bounds.paper_minimax_sample_size(ef.Manifolds(1, 10, 0.1), 0.01, 0.005)
    with pytest.raises(ValueError, match="positive curvature"):
        bounds.minimax_loss(ef.IntrinsicManifolds(2, 10, 0, 0.1), 5)
