"""How near `estimate_dimension` comes on random manifolds of known dimension, and the fit of its weights."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

DIMENSIONS = [1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 11, 13, 15, 19, 23, 30, 45, 70]


def directions(n, m, rng):
    points = rng.standard_normal((n, m))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


# Each of these draws n rows from a manifold of `dim` dimensions.


def box(n, dim, rng):
    return rng.random((n, dim))


def gaussian(n, dim, rng):
    return rng.standard_normal((n, dim))


def ball(n, dim, rng):
    return directions(n, dim, rng) * rng.random((n, 1)) ** (1 / dim)


def skewed(n, dim, rng):
    return rng.beta(*np.exp(rng.uniform(-0.5, 2, 2)), (n, dim))


def heavy_tailed(n, dim, rng):
    if rng.random() < 0.5:
        return np.exp(rng.uniform(0.3, 0.8) * gaussian(n, dim, rng))
    return gaussian(n, dim, rng) / np.sqrt(rng.chisquare(rng.uniform(3, 8), (n, 1)))


def clusters(n, dim, rng):
    count = rng.integers(2, 7)
    which = rng.integers(count, size=n)
    widths = rng.uniform(0.4, 1, (count, 1))
    return 4 * directions(count, dim, rng)[which] + widths[which] * gaussian(n, dim, rng)


def sphere(n, dim, rng):
    """Round, or of another norm, and perhaps crowded towards one pole."""
    points = gaussian(n, dim + 1, rng) + rng.choice([0, 0, 1.5]) * directions(1, dim + 1, rng)
    return points / np.linalg.norm(points, rng.choice([1, 2, 2, 2, 5]), axis=1, keepdims=True)


def product_of_spheres(n, dim, rng):
    factors = np.array_split(np.arange(dim), -(-dim // rng.choice([1, 1, 2, 3])))
    return np.hstack([directions(n, len(factor) + 1, rng) for factor in factors])


def rolled(n, dim, rng):
    """A box with one side wound into a spiral or a helix."""
    turns = rng.uniform(1, 1 + 7 / dim**2)
    along = rng.random(n)
    circle = np.c_[np.cos(2 * np.pi * turns * along), np.sin(2 * np.pi * turns * along)]
    wound = circle * (0.3 + along[:, None]) if rng.random() < 0.5 else np.c_[circle, rng.uniform(1.5, 4) * along]
    return np.c_[wound, 2 * box(n, dim - 1, rng)]


def ruled(n, dim, rng):
    """A box that spins about a circle as it goes round it."""
    angle = rng.uniform(0, 2 * np.pi, (n, 1))
    across = np.c_[rng.uniform(-0.6, 0.6, (n, dim - 1)), np.zeros(n)]
    spin = np.exp(1j * rng.integers(1, 5) * angle) * (across[:, :1] if dim > 1 else 0.4)
    return np.c_[(1 + spin.real) * np.cos(angle), (1 + spin.real) * np.sin(angle), spin.imag, 2 * across[:, 1:-1]]


# Each of these bends standardised rows, smoothly and without changing their dimension.


def unbent(points, rng):
    return points


def waves(points, rng):
    m = points.shape[1]
    phases = points @ directions(rng.integers(1, 3 * m + 6), m, rng).T * rng.uniform(0.5, 2)
    return np.c_[points, rng.uniform(0.2, 0.9) * np.sin(phases + rng.uniform(0, 7, phases.shape[1]))]


def network(points, rng):
    for _ in range(rng.integers(1, 3)):
        m = points.shape[1]
        units = int(rng.uniform(1.5, 2.5) * m) + 4
        points = np.tanh(points @ directions(units, m, rng).T * rng.uniform(0.6, 1.5) + rng.normal(0, 0.5, units))
        points /= points.std()
    return points


def products(points, rng):
    m = points.shape[1]
    left, right = rng.integers(m, size=(2, rng.integers(1, 2 * m + 1)))
    return np.c_[points, rng.uniform(0.2, 1) * points[:, left] * np.tanh(points[:, right])]


def arcs(points, rng):
    """Each coordinate goes along a curve of its own."""
    angles = rng.uniform(0.7, 1.6) * points
    return np.c_[np.cos(angles), np.sin(angles), rng.uniform(0.1, 0.5) * points]


def bumps(points, rng):
    """The responses of many local sensors, as in the pixels of a moving object."""
    squares = cdist(points, points[: rng.integers(3, 6) * points.shape[1] + 30], "sqeuclidean")
    return np.exp(-squares / (rng.uniform(0.3, 1) * np.median(squares)))


SHAPES = [box, box, gaussian, ball, skewed, heavy_tailed, clusters, sphere, sphere, product_of_spheres, rolled, ruled]
BENDS = [unbent, unbent, unbent, waves, waves, network, products, arcs, bumps]
NOISES = ["none", "none", "none", "floor", "floor", "floor", "uneven", "few columns", "thick"]


class Case(NamedTuple):
    X: np.ndarray
    dim: int
    kinds: dict[str, str]


def draw(seed):
    rng = np.random.default_rng([seed, 5])
    dim = int(rng.choice(DIMENSIONS))
    n = int(np.exp(rng.uniform(np.log(150 + 20 * dim), np.log(12_000))))
    shape = rng.choice(SHAPES)
    bend = rng.choice(BENDS if dim <= 30 else BENDS[:4])
    noise = rng.choice(NOISES[: len(NOISES) - (dim > 3) - (dim > 6)])
    X = shape(n, dim, rng)
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    if stretched := rng.random() < 0.3:
        X *= rng.uniform(0.25, 0.7) ** rng.random(X.shape[1])
    X = noisy(bend(X, rng), noise, rng)
    if rng.random() < 0.15:
        strays = int(rng.uniform(0.002, 0.04) * n)
        X[n - strays :] = X.mean(axis=0) + rng.uniform(1, 4) * X.std() * gaussian(strays, X.shape[1], rng)
    kinds = {"shape": shape.__name__, "bend": bend.__name__, "noise": str(noise), "stretched": str(stretched)}
    return Case(X, dim, kinds)


def draw_scarce(seed):
    """Far too few rows for the dimension, which is up to 400."""
    rng = np.random.default_rng([seed, 6])
    dim = int(np.exp(rng.uniform(0, np.log(400))))
    n = int(np.exp(rng.uniform(np.log(20), np.log(150 + 4 * dim))))
    shape = rng.choice([box, gaussian, ball, skewed])
    bend = rng.choice([unbent, waves]) if dim <= 100 else unbent
    X = shape(n, dim, rng)
    X = bend((X - X.mean(axis=0)) / X.std(axis=0), rng)
    return Case(X, dim, {"shape": shape.__name__, "bend": bend.__name__, "noise": "none", "stretched": "False"})


def noisy(X, kind, rng):
    """The noise moves two rows apart by up to 1.3 times the distance to the tenth neighbour, unless it is thick."""
    if kind == "none":
        return X
    n, m = X.shape
    columns = (
        m + rng.integers(3) if kind in ("few columns", "thick") else int(rng.uniform(1.5, 3) * m) + rng.integers(4, 20)
    )
    spacing = np.median(np.sort(cdist(X[:50], X), axis=1)[:, 10])
    deviation = rng.uniform(0.05, 1.3 if kind == "floor" else 0.7) * spacing / np.sqrt(2 * columns)
    if kind == "thick":
        deviation = rng.uniform(0.01, 0.08) * X.std()
    if kind == "uneven":
        deviation *= rng.uniform(0.5, 1.5, columns)
    return X @ np.linalg.qr(gaussian(columns, m, rng))[0].T + deviation * gaussian(n, columns, rng)
