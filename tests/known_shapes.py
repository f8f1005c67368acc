"""Shapes of known topology and reach, and Federer's formula on a dense sample as an oracle for a fit's reach."""

import numpy as np

import exactfit as ef


def _band(u, v, turns):
    w = 0.3 * (v / np.pi - 1)
    return np.c_[
        (1 + w * np.cos(turns * u)) * np.cos(u), (1 + w * np.cos(turns * u)) * np.sin(u), w * np.sin(turns * u)
    ]


SHAPES = {  # from two angles: the topology, the dimension and the points
    "arc": ("sheet", 1, lambda u, v: np.c_[np.cos(0.7 * u), np.sin(0.7 * u), u / 9]),
    "ellipse": ("circle", 1, lambda u, v: np.c_[1.3 * np.cos(u), np.sin(u)]),
    "saddle": ("sheet", 2, lambda u, v: np.c_[u, v, (u - 3) * (v - 3) / 4] / 3),
    "cylinder": ("cylinder", 2, lambda u, v: np.c_[np.cos(u), np.sin(u), v / 4]),
    "mobius": ("mobius", 2, lambda u, v: _band(u, v, 0.5)),
    "egg": (
        "sphere",
        2,
        lambda u, v: np.c_[np.sqrt(v * (2 * np.pi - v))[:, None] * np.c_[np.cos(u), np.sin(u)], 1.3 * v] / np.pi,
    ),
    "torus": ("torus", 2, lambda u, v: np.c_[np.cos(u), np.sin(u), 0.7 * np.cos(v), 0.7 * np.sin(v)]),
    "klein": (
        "klein",
        2,
        lambda u, v: np.c_[
            np.cos(u), np.sin(u), 0.7 * np.cos(v), 0.7 * np.sin(v) * np.cos(u / 2), 0.7 * np.sin(v) * np.sin(u / 2)
        ],
    ),
}


def rows_of(name, n, noise, rng, m=7):
    return ef.datasets.embed(SHAPES[name][2](*rng.uniform(0, 2 * np.pi, (2, n))), m, noise=noise, rng=rng)


def frames(fit, coordinates):
    """Points, and their derivatives by central differences, of shape (n, dim, m)."""
    steps = 1e-6 * np.diag(fit.coordinate_limits[:, 1])
    return fit.inverse_transform(coordinates), np.stack(
        [
            (fit.inverse_transform(coordinates + step) - fit.inverse_transform(coordinates - step)) / (2 * step.sum())
            for step in steps
        ],
        axis=1,
    )


def sampled_measures(fit, rng, count=20_000):
    """An estimate of the reach from above, and one of the volume."""
    extents = fit.coordinate_limits[:, 1]
    points, derivatives = frames(fit, extents * rng.uniform(1e-5, 1 - 1e-5, (count, fit.dim)))
    volume = extents.prod() * np.sqrt(np.linalg.det(derivatives @ derivatives.transpose(0, 2, 1))).mean()
    least = np.inf
    for point, frame in zip(points[:150], derivatives, strict=False):
        chords, tangent = points - point, np.linalg.qr(frame.T)[0]
        squares, off = (chords**2).sum(axis=1), np.linalg.norm(chords - chords @ tangent @ tangent.T, axis=1)
        least = min(least, (squares / (2 * off + 1e-300))[squares > 1e-4 * squares.max()].min())
    return least, volume
