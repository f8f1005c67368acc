"""The inequality of the flatness bound: rows stray from their best plane by more than a manifold of reach 1 can bend.

Let M have reach at least 1 and dimension at most d, with or without a boundary. A cell is some rows with shares that
sum to 1, and means are taken with those. Write c for its mean, y = x - c and r = |y| for a row x, e = min(d(x, M), 1),
E for the root mean square of e, and g(e) = e - e^2 / 2, which rises on [0, 1]. Let q be a point of M nearest to c, and
write c - q = s n with |n| = 1. Then n is a normal at q, unless s = 0.

1. For each unit normal v at q, the open unit ball about q + v misses M (Federer). So 1 - e <= |x - q - v|, which is
   v . (x - q) <= g(e) + |x - q|^2 / 2. The normals form a convex cone. Let z be the length of the projection of x - q
   on it, which is the greatest v . (x - q), or 0. Then z <= g(e) + |x - q|^2 / 2.
2. The cone is the orthogonal sum of a subspace of codimension at most d and, at a boundary, a ray. The subspace adds
   to mean(z^2) the square of the part of s n in it, and at least `tail`, the sum of the covariance's eigenvalues after
   the d largest. The ray adds at least the square of the rest of s n, by Jensen. So mean(z^2) >= tail + s^2.
3. |x - q|^2 = r^2 + s^2 + 2 s n . y, and mean(y) = 0. With `top` the largest eigenvalue and `skew` = |mean(r^2 y)|,
   mean(|x - q|^4) <= P(s) = mean(r^4) + 4 skew s + (2 mean(r^2) + 4 top) s^2 + s^4.
4. g(e)^2 is concave in e^2, so rms(g(e)) <= g(E). Minkowski's inequality on step 1 now gives

       g(E) >= sqrt(tail + s^2) - sqrt(P(s)) / 2.

5. The mean of step 1 with v = n bounds g(E) for s <= 1. For s > 1, the unit ball about c misses M, which gives the same
   as s = 1. And every row has d(x, M) >= s - r, so e >= (s - r) / max(s, 1). Thus

       g(E) >= g(min(s, 1)) - mean(r^2) / 2,        E >= (s - mean(r)) / max(s, 1).

s is unknown, so the least is taken over intervals that cover all s >= 0. Step 5 rises with s, and is read at an
interval's lower end. In step 4, put the upper end for the s that multiplies `skew`, and use sqrt(P) <= (P / b + b) / 2,
which holds for any b > 0. What is left is concave in s^2, and so is least at one of the two ends.
"""

from typing import NamedTuple

import numpy as np

from exactfit._core.parallel import chunks
from exactfit._core.rounding import EPS
from exactfit._core.run import Run
from exactfit._core.types import Floats, Indices
from exactfit._solve.rates import Rate

from . import _bending

_CHUNK_CELLS = 128  # for one thread at a time: a few tenths of a millisecond

_MOMENTS = Rate("matrices", 100_000, cell=1000, row=40, entry=5, multiply_add=0.04, matrix_entry=40)
_BOUNDS = Rate("matrices", cell=1500, tail=250)


class Moments(NamedTuple):
    """Of cells, along the first axis. Each is rounded in the direction that weakens the bound."""

    mass: Floats
    mean_r: Floats
    mean_square: Floats
    rms_square: Floats
    skew: Floats
    top: Floats
    tails: Floats  # for each dimension from 0


def joined(parts: list[Moments], most: int) -> Moments:
    _, none = moments(np.zeros((0, 1, 1)), np.zeros((0, 1)), most, 1.0)  # gives the shapes if there are no parts
    return Moments(*(np.concatenate(values) for values in zip(none, *parts, strict=True)))


def moments_work(cells: float, rows: float, columns: int) -> float:
    """For one call of `moments`."""
    side = min(rows, columns)
    entries = cells * rows * columns
    return _MOMENTS(cells, cells * rows, entries, entries * side, cells * side * side)


def bounds_work(cells: float, tails: float) -> float:
    """For so many cells in a call of `cell_bounds`, with so many positive tails in all."""
    return _BOUNDS(cells, tails)


def moments(points: Floats, weights: Floats, most: int, unit: float) -> tuple[Indices, Moments]:
    """Which cells can prove something at a reach of at most `unit`, and their moments in that unit.

    `points` has the shape (cells, rows, columns), and `weights` (cells, rows). Each cell needs a positive weight.
    """
    count, rows, columns = points.shape
    mass = weights.sum(axis=1)
    shares = weights / mass[:, None]
    heaviest = points[np.arange(count), shares.argmax(axis=1)]
    points = np.subtract(points, heaviest[:, None], dtype=np.float64)  # so that an offset costs no digits
    points /= unit
    for _ in range(2):  # the second pass removes the rounding of the first
        points -= shares[:, None] @ points
    squares = np.einsum("cij,cij->ci", points, points)
    mean_square = np.einsum("ci,ci->c", shares, squares)
    in_range = (mean_square > 1e-100) & (squares.max(axis=1) <= 1e100)  # fourth powers neither vanish nor overflow
    kept = np.flatnonzero(_is_small(mean_square, 1.0) & in_range)
    points, shares, squares, mean_square = (values[kept] for values in (points, shares, squares, mean_square))

    rounding = 16 * (rows + columns) * EPS
    up = 1 + rounding
    rms_square = np.sqrt(np.einsum("ci,ci,ci->c", shares, squares, squares))
    third_moment = ((shares * squares)[:, None] @ points)[:, 0] / rms_square[:, None]  # scaled, as it is squared next
    skew = rms_square * (np.linalg.norm(third_moment, axis=1) + rounding * np.sqrt(mean_square))

    points *= np.sqrt(shares)[:, :, None]
    transposed = points.transpose(0, 2, 1)
    rising = np.linalg.eigvalsh(transposed @ points if rows > columns else points @ transposed)
    value_error = rounding * mean_square
    tails = rising.cumsum(axis=1)[:, ::-1][:, : most + 1] - min(rows, columns) * value_error[:, None]
    all_tails = np.zeros((len(kept), most + 1))
    all_tails[:, : tails.shape[1]] = np.maximum(tails, 0)
    return kept, Moments(
        mass=mass[kept] * (1 - rounding),
        mean_r=up * np.einsum("ci,ci->c", shares, np.sqrt(squares)),
        mean_square=up * mean_square,
        rms_square=up * rms_square,
        skew=up * skew,
        top=up * (rising[:, -1] + value_error),
        tails=all_tails,
    )


def cell_bounds(cells: Moments, t: float, run: Run) -> Floats:
    """For each cell and dimension, a lower bound on the weighted sum of min(distance / t, 1)^2 at the reach t <= 1."""
    bounds = np.zeros_like(cells.tails)
    useful = np.flatnonzero(_is_small(cells.mean_square, t))

    def fill(part: slice) -> None:
        bounds[useful[part]] = _bending.least_losses(cells, useful[part], t)

    run.map(fill, chunks(len(useful), max(len(useful) // 32, _CHUNK_CELLS)))
    return bounds


def _is_small(mean_square: Floats, t: float) -> np.ndarray:
    """A cell that is wider than this proves nothing at the reach t."""
    return mean_square < 4 * t * t
