"""Boxes of parameters, and bounds on a map over each from its Taylor series at the middle."""

import itertools
from typing import NamedTuple, Protocol

import numpy as np

from exactfit._core.types import Floats, Indices

from ._series import tails


class Cells(NamedTuple):
    charts: Indices
    middles: Floats  # (n, d)
    halves: Floats  # (n, d): half of each side

    def take(self, which: np.ndarray | slice) -> "Cells":
        return Cells(self.charts[which], self.middles[which], self.halves[which])

    def split(self) -> "Cells":
        """Each cell's 2^d children, in consecutive places."""
        signs = np.array(list(itertools.product([-0.5, 0.5], repeat=self.middles.shape[1])))
        middles = self.middles[:, None] + signs * self.halves[:, None]
        return Cells(
            self.charts.repeat(len(signs)),
            middles.reshape(-1, signs.shape[1]),
            self.halves.repeat(len(signs), axis=0) / 2,
        )


class Jets(NamedTuple):
    """A map's derivatives at the middles of cells, and how far from those they can be within each cell."""

    points: Floats  # (n, r)
    tangents: Floats  # (n, d, r)
    seconds: Floats  # (n, d, d, r)
    tangent_drift: Floats  # (n, d)
    tangent_rest: Floats  # (n, d): the part of that drift which is not linear
    second_drift: Floats  # (n, d, d)
    rest: Floats  # (n,): how far the map is from its linear part

    @classmethod
    def of(cls, derivatives: Floats, norms: Floats, halves: Floats, rounding: float, rates: Floats) -> "Jets":
        """`derivatives[:, a, b]` is taken a times along the first axis and b times along the second, if there is one.

        `norms` are those of all the terms of the series, the remainder's among them. Rounding has moved a point by at
        most `rounding`, and a derivative by `rates` times more for each time that it was taken along an axis.
        """
        d = halves.shape[1]
        units = np.eye(2, dtype=np.intp)[:d]
        sides, rates = np.c_[halves, np.zeros((len(halves), 2 - d))], np.append(rates, [0.0] * (2 - d))
        twice = (units[:, None] + units).reshape(-1, 2)
        orders = np.vstack([units, units, twice, [0, 0]])
        least = np.repeat([1, 2, 1, 2], [d, d, d * d, 1])
        bounds = tails(norms, sides, np.c_[orders, least].astype(np.intp)) + rounding * (rates**orders).prod(axis=1)
        tangent_drift, tangent_rest, second_drift, rest = np.split(bounds, [d, 2 * d, -1], axis=1)
        return cls(
            derivatives[:, 0, 0],
            np.stack([derivatives[:, a, b] for a, b in units], axis=1),
            np.stack([derivatives[:, a, b] for a, b in twice], axis=1).reshape(len(halves), d, d, -1),
            tangent_drift,
            tangent_rest,
            second_drift.reshape(-1, d, d),
            rest[:, 0],
        )

    @property
    def speeds(self) -> Floats:
        return np.linalg.norm(self.tangents, axis=2)


class Atlas(Protocol):
    """A curve or surface, given by charts that are twice continuously differentiable."""

    @property
    def width(self) -> int:
        """Of its points."""

    @property
    def terms(self) -> int:
        """How many coefficients act on a cell, which sets what its jets cost."""

    def cells(self, *, disjoint: bool = False) -> Cells:
        """Cells that cover it. `disjoint` ones do not overlap, but their chart may be singular."""

    def jets(self, cells: Cells) -> Jets: ...

    def edges(self, cells: Cells) -> np.ndarray:
        """For each cell, side (low or high) and axis, whether it touches the boundary there."""

    def path_lengths(self, first: Cells, second: Cells, speeds: Floats) -> Floats:
        """Upper bounds on the way between cells' middles, given that no speed along an axis is above `speeds`."""
