"""Populations whose best loss is known in closed form, and simulations of how often the intervals hold it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

import exactfit as ef


@dataclass(frozen=True)
class Population:
    name: str
    draw: Callable  # (n, rng) -> rows
    family: object
    best_loss: Callable  # result -> the best loss of the population in the result's ball
    radius: float | None = 1.0
    loss_of: Callable | None = None  # fit -> its population loss
    is_slow: bool = False  # its blocks have no quick exact solver


def _interval(n, rng):
    return rng.uniform(-1, 1, (n, 1))


def _loss_on_interval(starts, ends):
    """Of a union of sorted intervals inside [-1, 1], for the uniform population there."""
    return ((starts[0] + 1) ** 3 + (1 - ends[-1]) ** 3 + ((starts[1:] - ends[:-1]) ** 3).sum() / 4) / 6


def _clipped_gaussian_variance(result):
    a, b = result.center[0] - result.radius, result.center[0] + result.radius
    mean = a * norm.cdf(a) + b * norm.sf(b) + norm.pdf(a) - norm.pdf(b)
    square = a * a * norm.cdf(a) + b * b * norm.sf(b) + norm.cdf(b) - norm.cdf(a) + a * norm.pdf(a) - b * norm.pdf(b)
    return square - mean**2


POPULATIONS = [
    Population(
        "uniform interval",
        _interval,
        ef.Points(4),
        lambda _: 1 / 48,
        loss_of=lambda fit: _loss_on_interval(*[np.sort(fit.centers[:, 0])] * 2),
    ),
    Population(
        "uniform interval",
        _interval,
        ef.Curves(1.0),
        lambda _: 1 / 24,
        loss_of=lambda fit: _loss_on_interval(fit.vertices.min(axis=0), fit.vertices.max(axis=0)),
    ),
    Population(
        "2% far away",
        lambda n, rng: np.where(rng.random((n, 1)) < 0.02, 1.0, -1.0),
        ef.Points(1),
        lambda _: 4 * 0.02 * 0.98,
        loss_of=lambda fit: 4 * 0.02 * 0.98 + (fit.centers[0, 0] + 0.96) ** 2,
    ),
    Population(
        "sphere in 50-D",
        lambda n, rng: ef.datasets.sphere(n, 49, rng=rng),
        ef.Points(1),
        lambda _: 1.0,
        loss_of=lambda fit: 1 + (fit.centers**2).sum(),
    ),
    Population(
        "Gaussian, no radius",
        lambda n, rng: rng.standard_normal((n, 1)),
        ef.Points(1),
        _clipped_gaussian_variance,
        radius=None,
    ),
    # Three equal arcs are best, each served by its mean.
    Population(
        "circle",
        lambda n, rng: ef.datasets.sphere(n, 1, rng=rng),
        ef.Points(3),
        lambda _: 1 - (math.sin(math.pi / 3) / (math.pi / 3)) ** 2,
        is_slow=True,
    ),
    # The only members are circles of radius 1/4, and the concentric one is best.
    Population(
        "circle",
        lambda n, rng: ef.datasets.sphere(n, 1, rng=rng),
        ef.Manifolds(1, math.pi / 2, 0.25),
        lambda _: 0.75**2,
        is_slow=True,
    ),
]


def intervals(population, n, delta, repeats):
    """For each seed: the lower end, the truth and the upper end."""
    rows = []
    for seed in range(repeats):
        X = population.draw(n, np.random.default_rng([seed, n]))
        result = ef.manifold_test(
            X,
            population.family,
            max_loss=0,
            delta=delta,
            radius=population.radius,
            stop_early=False,
            n_jobs=1,
            rng=seed,
        )
        rows.append((result.lower, population.best_loss(result), result.upper))
    return np.array(rows).T


def excesses(population, eps, delta, repeats):
    """For each seed: the true excess, its bound and the rows drawn."""
    rows = []
    for seed in range(repeats):
        result = ef.subsample_fit(
            population.draw, population.family, eps=eps, delta=delta, radius=population.radius, n_jobs=1, rng=seed
        )
        rows.append(
            (population.loss_of(result.fit) - population.best_loss(result), result.excess_bound, result.n_samples)
        )
    return np.array(rows).T
