"""Random trees of known shape, and data that has no branches, for judging `fit_tree` by its rates."""

from typing import NamedTuple

import numpy as np

import exactfit as ef


class Drawn(NamedTuple):
    X: np.ndarray
    depth: np.ndarray  # from the root at the origin; NaN for a stray
    leaves: int


def _apart(starts, ends, parent, start, end, clearance):
    """Whether a new segment keeps clear of the others: by 40 degrees at its own fork, and by `clearance` elsewhere."""
    along = np.linspace(0, 1, 12)[:, None]
    new = start + along * (end - start)
    for other, (a, b) in enumerate(zip(starts, ends, strict=True)):
        if other == parent or (a == start).all():
            away = a - b if other == parent else b - a
            if away @ (end - start) > 0.77 * np.linalg.norm(away) * np.linalg.norm(end - start):
                return False
        elif np.linalg.norm(new[:, None] - (a + along * (b - a)), axis=2).min() < clearance:
            return False
    return True


def skeleton(forks, columns, rng):
    """Each segment's start, end and the depth of its start. One fork in five has three children."""
    starts, ends, depths, tips = [np.zeros(columns)], [np.eye(columns)[0]], [0.0], [0]
    for _ in range(forks):
        parent = tips.pop(rng.integers(len(tips)))
        for _ in range(3 if columns > 2 and rng.random() < 0.2 else 2):
            steps = rng.standard_normal((40, columns))
            steps *= rng.uniform(0.7, 1.5) / np.linalg.norm(steps, axis=1, keepdims=True)
            clear = (step for step in steps if _apart(starts, ends, parent, ends[parent], ends[parent] + step, 0.55))
            if (step := next(clear, None)) is None:
                return skeleton(forks, columns, rng)
            tips.append(len(starts))
            depths.append(depths[parent] + np.linalg.norm(ends[parent] - starts[parent]))
            starts.append(ends[parent])
            ends.append(ends[parent] + step)
    return np.array(starts), np.array(ends), np.array(depths), tips


def random_tree(rng, forks, rows, columns, noise, *, thin=None, strays=0.0):
    """`thin` is the density of one twig, as against the others. Strays fill the tree's box, and more."""
    starts, ends, depths, tips = skeleton(forks, columns, rng)
    lengths = np.linalg.norm(ends - starts, axis=1)
    shares = lengths * rng.uniform(1, 3, len(starts))
    if thin:
        shares[tips[0]] = thin * 2 * lengths[tips[0]]
    edge, along = rng.choice(len(starts), rows, p=shares / shares.sum()), rng.random(rows)
    bows = 0.08 * rng.standard_normal(starts.shape) / np.sqrt(columns)
    X = starts[edge] + along[:, None] * (ends - starts)[edge] + np.sin(np.pi * along)[:, None] * bows[edge]
    X += noise * rng.uniform(0.7, 1.3, len(starts))[edge, None] * rng.standard_normal(X.shape)
    depth = depths[edge] + along * lengths[edge]
    count = int(strays * rows)
    X[:count] = rng.uniform(X.min(axis=0) - 0.5, X.max(axis=0) + 0.5, (count, columns))
    depth[:count] = np.nan
    return Drawn(X, depth, len(tips) + 1)


def _size(rng):
    return int(np.exp(rng.uniform(np.log(600), np.log(8000))))


def _columns(rng):
    return int(rng.choice([2, 3, 5, 10, 20, 50]))


def plain(rng):
    return random_tree(rng, rng.integers(1, 5), _size(rng), _columns(rng), rng.uniform(0.01, 0.06))


def bushy(rng):
    return random_tree(rng, rng.integers(6, 13), 6000, max(_columns(rng), 3), rng.uniform(0.01, 0.05))


def thick(rng):
    """The shortest branches are five to ten deviations of the noise long, which leaves too rough an order to judge."""
    drawn = random_tree(rng, rng.integers(1, 3), 3000, max(_columns(rng), 3), rng.uniform(0.08, 0.12))
    return drawn._replace(depth=np.full(3000, np.nan))


def few_rows(rng):
    return random_tree(rng, rng.integers(1, 3), rng.integers(150, 400), _columns(rng), rng.uniform(0.01, 0.05))


def thin(rng):
    density = np.exp(rng.uniform(np.log(0.03), np.log(0.15)))
    return random_tree(rng, rng.integers(1, 3), 5000, _columns(rng), rng.uniform(0.01, 0.05), thin=density)


def with_strays(rng):
    share = rng.uniform(0.005, 0.05)
    return random_tree(rng, rng.integers(0, 4), _size(rng), _columns(rng), rng.uniform(0.01, 0.05), strays=share)


def _unbranched(rng, plane, noise):
    X = ef.datasets.embed(plane, max(_columns(rng), plane.shape[1]), noise=noise, rng=rng)
    return Drawn(X, np.full(len(X), np.nan), 2)


def curve(rng):
    """A spiral of up to three turns, or a wave."""
    t = rng.random(_size(rng))
    turn = 2 * np.pi * rng.uniform(0.5, 3) * np.sqrt(t)
    spiral = (0.3 + turn / 15)[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    wave = np.c_[4 * t, rng.uniform(0.1, 0.8) * np.sin(rng.uniform(4, 20) * t)]
    return _unbranched(rng, spiral if rng.random() < 0.5 else wave, rng.uniform(0.01, 0.05))


def cloud(rng):
    """Gaussian, heavy-tailed, skewed or uniform, with unequal axes."""
    shape = _size(rng) // rng.choice([1, 4]), _columns(rng)
    X = rng.standard_normal(shape)
    heavy = X / np.sqrt(rng.chisquare(4, (shape[0], 1)) / 4)
    X = [X, heavy, rng.gamma(4, size=shape), rng.random(shape)][rng.integers(4)]
    return _unbranched(rng, X * np.arange(1, shape[1] + 1) ** -rng.random(), 0)


def sheet(rng):
    """A filled triangle or rectangle, which is thin in the other columns."""
    size = _size(rng)
    triangle = rng.dirichlet(np.ones(3), size) @ [[0, 0], [1, 0], [rng.random(), rng.uniform(0.4, 1)]]
    return _unbranched(rng, triangle if rng.random() < 0.5 else rng.random((size, 2)) * [1, rng.uniform(0.1, 1)], 0.005)


def loop(rng):
    turn = 2 * np.pi * rng.random(_size(rng))
    return _unbranched(rng, np.c_[np.cos(turn), rng.uniform(0.5, 1) * np.sin(turn)], rng.uniform(0.01, 0.08))


def blobs(rng):
    """In a row, so that the right tree has two leaves and crosses gaps."""
    size, count = _size(rng), rng.integers(2, 7)
    centers = np.c_[np.arange(count), 0.15 * rng.standard_normal(count)]
    return _unbranched(rng, centers[rng.integers(count, size=size)], rng.uniform(0.02, 0.07))


KINDS = plain, bushy, few_rows, thin, with_strays, curve, cloud, sheet, loop, blobs, thick
