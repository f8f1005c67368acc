"""Seeded generators: the paper's constructions, and familiar shapes in any ambient dimension.

Each shape is built about the origin in the fewest coordinates that hold it, and lies in the unit ball with its default
sizes. These keywords mean the same everywhere:

ambient_dim : int, optional
    Turn the shape into a uniformly random position in this many dimensions.
noise : float, default 0
    The standard deviation of Gaussian noise in each coordinate. It adds about ``ambient_dim * noise**2`` to the mean
    squared distance from the shape.
rng : int or numpy.random.Generator, default 0
    The source of all randomness. A new seed gives a new position too, so draw training and test rows in one call.
"""

import math
from collections.abc import Callable

import numpy as np

from ._core import checks
from ._core.run import Run
from ._core.types import Floats, Indices, Matrix, Seed
from .shattering.reductions import random_frame

__all__ = [
    "blobs",
    "embed",
    "flat_torus",
    "klein_bottle",
    "minimax_spheres",
    "shattered_set",
    "sphere",
    "spiral",
    "torus",
    "tree",
]


def embed(X: Matrix, ambient_dim: int | None = None, *, noise: float = 0.0, rng: Seed = 0) -> Floats:
    """Turn the rows of X into a random position in `ambient_dim` dimensions, keeping all dot products, and add noise.

    Parameters
    ----------
    X : array of shape (n, m)
    ambient_dim, noise, rng
        See the module's docstring.

    Returns
    -------
    ndarray of shape (n, ambient_dim)
    """
    X = checks.points(X, dense=True)
    noise = checks.number(noise, "noise", low=0)
    rng = np.random.default_rng(rng)
    if ambient_dim is None:
        result = X.copy()
    else:
        with Run() as run:
            run.hold_blas()
            result = X @ random_frame(checks.count(ambient_dim, "ambient_dim", low=X.shape[1]), X.shape[1], rng)
    if noise:
        for block in np.array_split(result, 1 + result.size // 1_000_000):  # so that the noise is never held whole
            block += rng.normal(0, noise, block.shape)
    return result


def sphere(
    n: int, dim: int = 2, *, radius: float = 1.0, ambient_dim: int | None = None, noise: float = 0.0, rng: Seed = 0
) -> Floats:
    """Points uniform on a sphere.

    Parameters
    ----------
    n : int
        The number of points.
    dim : int, default 2
        The sphere's own dimension: 1 gives a circle.
    radius : float, default 1
    ambient_dim, noise, rng
        See the module's docstring. The sphere needs ``dim + 1`` coordinates.

    Returns
    -------
    ndarray of shape (n, ambient_dim)
    """
    rng = np.random.default_rng(rng)
    X = rng.standard_normal((checks.count(n, "n"), checks.count(dim, "dim") + 1))
    X *= _size(radius, "radius") / np.linalg.norm(X, axis=1, keepdims=True)
    return embed(X, ambient_dim, noise=noise, rng=rng)


def torus(
    n: int,
    *,
    ring_radius: float = 0.7,
    tube_radius: float = 0.3,
    ambient_dim: int | None = None,
    noise: float = 0.0,
    rng: Seed = 0,
) -> Floats:
    """Points uniform by area on a ring torus, the shape in the paper's Figure 1.

    Parameters
    ----------
    n : int
        The number of points.
    ring_radius, tube_radius : float, default 0.7 and 0.3
        With R and r for these, the area is 4 pi^2 R r and the reach is min(r, R - r).
    ambient_dim, noise, rng
        See the module's docstring. The torus needs 3 coordinates.

    Returns
    -------
    ndarray of shape (n, ambient_dim)
    """
    ring, tube = _radii(ring_radius, tube_radius)
    rng = np.random.default_rng(rng)
    across = _inverse_transform(n, lambda angle: ring + tube * np.cos(angle), 2 * math.pi, rng)[0]
    around = rng.uniform(0, 2 * math.pi, len(across))
    width = ring + tube * np.cos(across)
    X = np.column_stack([width * np.cos(around), width * np.sin(around), tube * np.sin(across)])
    return embed(X, ambient_dim, noise=noise, rng=rng)


def flat_torus(
    n: int, radii: tuple[float, ...] = (0.7, 0.7), *, ambient_dim: int | None = None, noise: float = 0.0, rng: Seed = 0
) -> Floats:
    """Points uniform on a product of circles in orthogonal planes.

    Parameters
    ----------
    n : int
        The number of points.
    radii : sequence of float, default (0.7, 0.7)
        One for each dimension of the torus. The reach is the least of them.
    ambient_dim, noise, rng
        See the module's docstring. The torus needs two coordinates for each circle.

    Returns
    -------
    ndarray of shape (n, ambient_dim)
    """
    if np.ndim(radii) != 1 or not len(radii):
        raise ValueError(f"radii must be a sequence with one radius for each circle, not {radii!r}")
    rng = np.random.default_rng(rng)
    return embed(np.hstack([sphere(n, 1, radius=r, rng=rng) for r in radii]), ambient_dim, noise=noise, rng=rng)


def klein_bottle(
    n: int,
    *,
    ring_radius: float = 0.7,
    tube_radius: float = 0.3,
    ambient_dim: int | None = None,
    noise: float = 0.0,
    rng: Seed = 0,
) -> Floats:
    """Points uniform by area on a Klein bottle: a tube that turns over, through a fourth dimension, once a lap.

    Parameters
    ----------
    n, ring_radius, tube_radius
        As for `torus`.
    ambient_dim, noise, rng
        See the module's docstring. The bottle needs 4 coordinates, and then does not cross itself.

    Returns
    -------
    ndarray of shape (n, ambient_dim)
    """
    ring, tube = _radii(ring_radius, tube_radius)
    rng = np.random.default_rng(rng)

    def area_element(angle: Floats) -> Floats:
        return np.hypot(ring + tube * np.cos(angle), tube * np.sin(angle) / 2)

    across, _ = _inverse_transform(n, area_element, 2 * math.pi, rng)
    around = rng.uniform(0, 2 * math.pi, len(across))
    width, height = ring + tube * np.cos(across), tube * np.sin(across)
    X = np.column_stack(
        [width * np.cos(around), width * np.sin(around), height * np.cos(around / 2), height * np.sin(around / 2)]
    )
    return embed(X, ambient_dim, noise=noise, rng=rng)


def spiral(
    n: int,
    *,
    turns: float = 2.0,
    radius: float = 1.0,
    ambient_dim: int | None = None,
    noise: float = 0.0,
    rng: Seed = 0,
) -> tuple[Floats, Floats]:
    """Points uniform by length on a plane spiral, which widens evenly from a fifth of `radius` to `radius`.

    Parameters
    ----------
    n : int
        The number of points.
    turns : float, default 2
    radius : float, default 1
        With both defaults the length is 7.59.
    ambient_dim, noise, rng
        See the module's docstring. The spiral needs 2 coordinates.

    Returns
    -------
    X : ndarray of shape (n, ambient_dim)
    position : ndarray of shape (n,)
        The length along the spiral from its inner end.
    """
    sweep = 2 * math.pi * _size(turns, "turns")
    radius = _size(radius, "radius")
    rng = np.random.default_rng(rng)
    t, position = _inverse_transform(n, lambda t: np.hypot(0.8, sweep * (0.2 + 0.8 * t)), 1.0, rng)
    X = radius * (0.2 + 0.8 * t)[:, None] * np.column_stack([np.cos(sweep * t), np.sin(sweep * t)])
    return embed(X, ambient_dim, noise=noise, rng=rng), radius * position


def tree(
    n: int, forks: int = 2, *, ambient_dim: int | None = None, noise: float = 0.0, rng: Seed = 0
) -> tuple[Floats, Floats, Indices]:
    """Points uniform by length on a plane tree, whose trunk forks in two, and whose twigs then fork in their turn.

    Parameters
    ----------
    n : int
        The number of points.
    forks : int, default 2
        The tree has ``forks + 2`` leaves, one of which is its root. Each branch is shorter than its parent.
    ambient_dim, noise, rng
        See the module's docstring. The tree needs 2 coordinates.

    Returns
    -------
    X : ndarray of shape (n, ambient_dim)
    position : ndarray of shape (n,)
        The distance from the root, along the tree.
    branch : ndarray of shape (n,)
        The trunk is 0, and the children of branch b are 2b + 1 and 2b + 2.
    """
    # As complex numbers. With this shrinkage and turn, no two branches ever meet and all stay within the unit ball.
    starts, steps, depths = [-0.7 + 0j], [0.6 + 0j], [0.0]
    for parent in range(checks.count(forks, "forks", low=0)):
        shrinkage = 0.58 if parent else 0.8
        for turn in (1j, -1j):
            starts.append(starts[parent] + steps[parent])
            depths.append(depths[parent] + abs(steps[parent]))
            steps.append(shrinkage * steps[parent] * np.exp(0.9 * turn))
    rng = np.random.default_rng(rng)
    lengths = np.abs(steps)
    branch = rng.choice(len(steps), checks.count(n, "n"), p=lengths / lengths.sum())
    along = rng.random(len(branch))
    plane = np.array(starts)[branch] + along * np.array(steps)[branch]
    X = embed(np.column_stack([plane.real, plane.imag]), ambient_dim, noise=noise, rng=rng)
    return X, np.array(depths)[branch] + along * lengths[branch], branch


def blobs(
    n: int, k: int = 3, *, radius: float = 0.8, ambient_dim: int | None = None, noise: float = 0.02, rng: Seed = 0
) -> tuple[Floats, Indices]:
    """Equally likely Gaussian clusters, with their centres on a sphere.

    Parameters
    ----------
    n : int
        The number of points.
    k : int, default 3
        The number of clusters.
    radius : float, default 0.8
        The centres' distance from the origin. They are mutually orthogonal if there are at least k coordinates, evenly
        spaced if there are one or two, and otherwise random.
    ambient_dim, noise, rng
        See the module's docstring. By default there are k coordinates, and a noise of 0.02.

    Returns
    -------
    X : ndarray of shape (n, ambient_dim)
    labels : ndarray of shape (n,)
    """
    k = checks.count(k, "k")
    radius = _size(radius, "radius")
    rng = np.random.default_rng(rng)
    m = k if ambient_dim is None else checks.count(ambient_dim, "ambient_dim")
    if m >= k:
        centers = embed(np.eye(k), ambient_dim, rng=rng)
    elif m > 2:
        centers = sphere(k, m - 1, rng=rng)
    else:
        angle = np.linspace(0, 2 * math.pi, k, endpoint=False)
        centers = np.column_stack([np.cos(angle), np.sin(angle)]) if m == 2 else np.linspace(-1, 1, k)[:, None]
    labels = rng.integers(k, size=checks.count(n, "n"), dtype=np.intp)
    return embed((radius * centers)[labels], noise=noise, rng=rng), labels


def minimax_spheres(
    n: int,
    dim: int,
    reach: float,
    *,
    n_spheres: int,
    n_chosen: int,
    ambient_dim: int | None = None,
    noise: float = 0.0,
    rng: Seed = 0,
) -> tuple[Floats, Indices]:
    """The hard population of the paper's Section 7: uniform on a random few of many small, far-apart spheres.

    Sphere i has its centre at ``sqrt(1 - reach**2)`` along axis i, and lies in the last ``dim + 1`` coordinates. All
    are on the unit sphere, and seeing some of the chosen ones says nothing about where the others are.

    Parameters
    ----------
    n : int
        The number of points.
    dim : int
        Each sphere's own dimension.
    reach : float
        Each sphere's radius, at most 1/sqrt(3), so that it is also the reach of their union.
    n_spheres, n_chosen : int
        How many spheres there are, and how many of them carry the population.
    ambient_dim, noise, rng
        See the module's docstring. The spheres need ``n_spheres + dim + 1`` coordinates.

    Returns
    -------
    X : ndarray of shape (n, ambient_dim)
    labels : ndarray of shape (n,)
        The sphere of each point, in ``range(n_spheres)``.
    """
    reach = checks.number(_size(reach, "reach"), "reach", high=1 / math.sqrt(3))
    n_chosen = checks.count(n_chosen, "n_chosen")
    rng = np.random.default_rng(rng)
    n_spheres = checks.count(n_spheres, "n_spheres", low=n_chosen)
    chosen = rng.choice(n_spheres, n_chosen, replace=False)
    labels = rng.choice(chosen, checks.count(n, "n")).astype(np.intp)
    X = np.hstack([np.zeros((len(labels), n_spheres)), sphere(n, dim, radius=reach, rng=rng)])
    X[np.arange(len(labels)), labels] = math.sqrt(1 - reach * reach)
    return embed(X, ambient_dim, noise=noise, rng=rng), labels


def shattered_set(
    k: int, n: int, *, ambient_dim: int | None = None, noise: float = 0.0, rng: Seed = 0
) -> tuple[Floats, float, float]:
    """k n unit vectors on which minima of k linear functions realise every pattern.

    With a = 1 / (1 + sqrt(n)), point i of group j is ``sqrt(1 - a) e_ji + sqrt(a) f_j``, for orthonormal e and f.
    Vector j is orthogonal to the other groups, and gives each point of its own the value 0 or -2a.

    Parameters
    ----------
    k, n : int
        The number of groups, and of points in each.
    ambient_dim, noise, rng
        See the module's docstring. The set needs ``k * (n + 1)`` coordinates, and noise eats into the margin.

    Returns
    -------
    X : ndarray of shape (k * n, ambient_dim)
    threshold : float
        The threshold of every point, -a.
    margin : float
        The set is shattered for every gamma below this, a.
    """
    k, n = checks.count(k, "k"), checks.count(n, "n")
    a = 1 / (1 + math.sqrt(n))
    X = np.hstack([math.sqrt(1 - a) * np.eye(k * n), math.sqrt(a) * np.repeat(np.eye(k), n, axis=0)])
    return embed(X, ambient_dim, noise=noise, rng=rng), -a, a


def _size(value: float, name: str) -> float:
    return checks.number(value, name, low=0, strict=True)


def _radii(ring_radius: float, tube_radius: float) -> tuple[float, float]:
    ring = _size(ring_radius, "ring_radius")
    return ring, checks.number(tube_radius, "tube_radius", low=0, high=ring, strict=True)


def _inverse_transform(
    n: int, density: Callable[[Floats], Floats], end: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draws from [0, end] in proportion to `density`, and the integral of `density` up to each."""
    grid = np.linspace(0, end, 4097)
    integral = np.append(0, np.cumsum(density((grid[1:] + grid[:-1]) / 2) * np.diff(grid)))
    levels = rng.uniform(0, integral[-1], checks.count(n, "n"))
    return np.interp(levels, integral, grid), levels
