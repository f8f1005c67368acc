"""One dimension, at sizes past enumeration."""

import numpy as np
import pytest
from labelings import losses_of, optimal_loss_on_line, optimal_losses
from small_instances import ROWS, WEIGHTS, rounding_cost, solve

import exactfit as ef


def test_the_quadratic_oracle_agrees_with_enumeration(rng):
    values, weights = rng.normal(size=9), rng.integers(3, size=9)
    assert optimal_loss_on_line(values, 3, weights) == pytest.approx(optimal_losses([values[:, None]], 3, weights)[0])


@pytest.mark.parametrize("rows", ["normal", "far clusters", "offset", "any scale", "collinear", "near ties"])
@pytest.mark.parametrize("weighting", WEIGHTS)
def test_against_the_quadratic_programme(rng, rows, weighting):
    samples, weights = ROWS[rows](rng, (1, 200, 1)), WEIGHTS[weighting](rng, (1, 200))
    rounding = rounding_cost(samples)[0]
    for k in (2, 3, 7, 40, 150):
        fits, optimum = solve(samples, k, weights), optimal_loss_on_line(samples, k, weights)
        assert fits.lower_bound[0] <= optimum * (1 + 1e-13)
        assert fits.loss[0] == pytest.approx(losses_of(samples, fits.labels, weights)[0], rel=1e-9, abs=rounding)
        assert (
            fits.loss[0] - rounding
            <= optimum * (1 + 1e-9) + 1e-14 * np.sqrt(optimum) * samples.std() + 1e-27 * samples.var()
        )
        assert fits.lower_bound[0] > (1 - 1e-6) * optimum or optimum < 1e-15 * samples.var()


def test_evenly_spaced_points_tie_at_every_penalty():
    n = 150
    for k in range(1, n + 1):
        size, larger = divmod(n, k)
        optimum = (larger * ((size + 1) ** 3 - size - 1) + (k - larger) * (size**3 - size)) / 12
        fits = solve(np.arange(n)[None, :, None], k)
        assert fits.inertia[0] == pytest.approx(optimum, rel=1e-12)
        assert fits.gap[0] < 1e-6
        assert len(set(fits.labels[0])) == k


@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "random", "standard_exponential"])
def test_large_enough_for_a_coarse_copy(rng, draw, k):
    values = getattr(rng, draw)(1500)
    fits, optimum = solve(values[None, :, None], k), optimal_loss_on_line(values, k)
    assert optimum * (1 - 1e-9) <= fits.lower_bound[0] <= optimum <= fits.loss[0] * (1 + 1e-12)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_narrowing_loses_no_optimum(rng, weighting, offset):
    """The best single cut is found by trying all. Two far copies with twice the clusters have the same loss."""
    values = np.sort(rng.normal(size=30_000)) + offset
    weights = WEIGHTS[weighting](rng, (1, len(values)))
    w = np.ones(len(values)) if weights is None else weights[0]
    centred = values - offset - np.average(values - offset, weights=w)
    mass, moment = np.cumsum(w)[:-1], np.cumsum(w * centred)[:-1]
    cut = np.argmax(moment**2 / np.maximum(mass * (w.sum() - mass), 1)) + 1
    optimum = losses_of(values[None, :, None], [np.arange(len(values)) >= cut], weights)[0]
    fits = solve(values[None, :, None], 2, weights)
    assert optimum * (1 - 1e-8) <= fits.lower_bound[0] <= optimum == pytest.approx(fits.loss[0], rel=1e-11)
    for k in 3, 9:
        twice = np.r_[values - offset, values - offset + 100][None, :, None]
        whole = solve(twice, 2 * k, None if weights is None else np.tile(weights, 2))
        assert solve(values[None, :, None], k, weights).loss == pytest.approx(whole.loss, rel=1e-10)


@pytest.mark.parametrize("offset", [0, 2.0**40])
def test_through_kmeans(rng, offset):
    n, k = 120_000, 8
    fit = ef.kmeans(offset + rng.permutation(n)[:, None], k)
    assert fit.status == "optimal"
    assert fit.lower_bound <= ((n // k) ** 2 - 1) / 12 == pytest.approx(fit.loss, rel=1e-12)


def test_out_of_time(rng):
    samples = rng.normal(size=(1, 50_000, 1))
    fit = ef.kmeans_batch(samples, 5, time_limit=0)
    assert fit.status[0] == "time_limit"
    assert fit.loss[0] == pytest.approx(((samples[0] - fit.centers[0].T) ** 2).min(axis=1).mean())
    assert fit.lower_bound[0] <= ef.kmeans_batch(samples, 5).loss[0] <= fit.loss[0]
