"""Rows in orders of known kinds, and dependent samples of a population whose best loss is known."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.special import ndtr

import exactfit as ef

BEST_LOSS = 1 / 3  # of one point, for the uniform population between -1 and 1


def noise(n, m, rng):
    return rng.standard_normal((n, m))


def autoregressive(n, m, rng, correlation):
    """Stationary from its first row, with a variance of 1."""
    shocks = noise(n, m, rng)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=0)


def smooth(n, m, rng, width):
    """With a variance of 1."""
    return gaussian_filter1d(noise(n, m, rng), width, axis=0, mode="wrap") * np.sqrt(2 * np.sqrt(np.pi) * width)


def runs(n, m, rng, count, spread=0.3):
    """Few are classes, and many are subjects with repeated measurements. The variance is 1."""
    return (noise(count, m, rng)[np.arange(n) * count // n] + spread * noise(n, m, rng)) / np.hypot(1, spread)


def periodic(n, m, rng):
    period = np.exp(rng.uniform(np.log(2.5), np.log(n / 3)))
    phases = 2 * np.pi / period * np.outer(np.arange(n), rng.integers(1, 3, m)) + rng.uniform(0, 7, m)
    return np.sin(phases) + 0.05 * noise(n, m, rng)


def by_column(X):
    return X[np.argsort(X[:, 0])]


INDEPENDENT = {
    "normal": noise,
    "Cauchy": lambda n, m, rng: rng.standard_cauchy((n, m)),
    "rare events": lambda n, m, rng: rng.random((n, m)) < 0.02,
    "2 sorted classes": lambda n, m, rng: runs(n, m, rng, 2),
    "sorted classes of 50 rows": lambda n, m, rng: runs(n, m, rng, min(n // 50, 100), spread=0.03),
    "3 classes in turn": lambda n, m, rng: noise(3, m, rng)[np.arange(n) % 3] + 0.1 * noise(n, m, rng),
    "sorted by a column": lambda n, m, rng: by_column(noise(n, m + 1, rng)),
}
DEPENDENT = {
    **{f"AR(1), {c}": lambda n, m, rng, c=c: autoregressive(n, m, rng, c) for c in (-0.9, 0.3, 0.9, 0.999)},
    "smoothed over 3 rows": lambda n, m, rng: smooth(n, m, rng, 3),
    "smoothed over 50 rows": lambda n, m, rng: smooth(n, m, rng, 50),
    "random walk": lambda n, m, rng: noise(n, m, rng).cumsum(axis=0),
    "2 measurements a subject": lambda n, m, rng: runs(n, m, rng, n // 2),
    "10 measurements a subject": lambda n, m, rng: runs(n, m, rng, n // 10),
    "periodic": periodic,
    "3 series in turn": lambda n, m, rng: autoregressive(n // 3, 3 * m, rng, 0.9).reshape(-1, m),
}


def uniform(normal):
    return 2 * ndtr(normal) - 1


def unequal_groups(rng):
    """Each group is at one place, and those near the middle are far larger, which would bias a mean over rows."""
    places = rng.uniform(-1, 1, 300)
    labels = rng.permutation(np.repeat(np.arange(300), np.where(abs(places) < 0.3, 30, 2)))
    return places[labels, None], labels


# Each gives rows of the uniform population, and their groups.
SAMPLES = {
    "AR(1), 0.5": lambda rng: (uniform(autoregressive(3000, 1, rng, 0.5)), None),
    "AR(1), 0.95": lambda rng: (uniform(autoregressive(6000, 1, rng, 0.95)), None),
    "smoothed over 15 rows": lambda rng: (uniform(smooth(6000, 1, rng, 15)), None),
    "20 measurements a subject": lambda rng: (uniform(runs(6000, 1, rng, 300, spread=0.1)), None),
    "groups of 2 and 30": unequal_groups,
}


def intervals(sample, delta, repeats, *, as_rows=False):
    """The lower and upper ends for one point, and the count of draws. `as_rows` ignores the dependence."""
    found = []
    for seed in range(repeats):
        X, groups = sample(np.random.default_rng(seed))
        result = ef.manifold_test(
            X,
            ef.Points(1),
            max_loss=0,
            delta=delta,
            groups="rows" if as_rows else groups,
            radius=1,
            work_limit=0.2,
            n_jobs=1,
            rng=seed,
        )
        found.append((result.lower, result.upper, result.n_training + result.n_held_out))
    return np.transpose(found)
