"""Disjoint unions of manifolds.

The reach of a union is the least of its parts' reaches and half the distances between them.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfit._core import checks
from exactfit._core.results import public
from exactfit._core.types import Floats, Indices, Matrix
from exactfit.families import SLACK, Family, Manifolds

from ..bounds.separation import Placed, separation
from .base import FittedManifold, FramedManifold, Locator
from .smooth import SmoothManifold

_MOST_NAMED_PARTS = 3  # a longer list would not read as a sentence


@public("exactfit.inference")
@dataclass(frozen=True, repr=False, eq=False)
class Union(FittedManifold):
    """Several connected manifolds of one dimension, given as `parts`."""

    parts: tuple[FramedManifold, ...]
    topology = "union"

    @property
    def width(self) -> int:
        return self.parts[0].width

    @property
    def dim(self) -> int:
        return self.parts[0].dim

    @property
    def closed(self) -> bool:
        return all(part.closed for part in self.parts)

    @property
    def log_volume(self) -> float:  # type: ignore[override]
        return float(np.logaddexp.reduce([part.log_volume for part in self.parts]))

    @property
    def reach(self) -> float:
        """It is proven anew each time that it is asked for."""
        reach = min(part.reach for part in self.parts)
        for first, second in itertools.combinations(map(_placed, self.parts) if reach else (), 2):
            reach = min(reach, separation(first, second, enough=2 * reach) / 2)
        return reach

    def locator(self) -> Locator:
        """A row's parameters are the number of its part, and then that part's own, padded with NaN."""
        locators = [part.locator() for part in self.parts]

        def locate(rows: Any) -> tuple[Floats, Floats]:
            found = [each(rows) for each in locators]
            squares = np.array([own for _, own in found])
            nearest = squares.argmin(axis=0)
            parameters = np.full((len(nearest), 1 + max(own.shape[1] for own, _ in found)), np.nan)
            parameters[:, 0] = nearest
            for number, (own, _) in enumerate(found):
                parameters[nearest == number, 1 : 1 + own.shape[1]] = own[nearest == number]
            return parameters, squares.min(axis=0)

        return locate

    def by_part(self, parameters: Floats) -> list[tuple[Any, np.ndarray, Floats]]:
        """For each part that some rows are nearest to: the part, a mask of those rows, and their own parameters."""
        masks = [(part, parameters[:, 0] == number) for number, part in enumerate(self.parts)]
        owned = [(part, mask, parameters[mask, 1:]) for part, mask in masks if mask.any()]
        return [(part, mask, own[:, ~np.isnan(own[0])]) for part, mask, own in owned]

    def points_at(self, parameters: Floats) -> Floats:
        points = np.empty((len(parameters), self.width))
        for part, mask, own in self.by_part(parameters):
            points[mask] = part.points_at(own)
        return points

    def belongs_to(self, family: Family) -> bool:
        """Whether the union is proven to be a member. Parts that only just keep their distance may be refused."""
        if not all(part.belongs_to(family) for part in self.parts):
            return False
        if self.volume > (getattr(family, "volume", None) or math.inf) * (1 + SLACK):
            return False
        gap = 2 * family.reach if isinstance(family, Manifolds) else 0.0
        return all(are_apart(*pair, gap) for pair in itertools.combinations(self.parts, 2))

    def __str__(self) -> str:
        if len(self.parts) > _MOST_NAMED_PARTS:
            return f"a union of {len(self.parts)} pieces, of total volume {self.volume:.4g}"
        return "the union of " + " and ".join(map(str, self.parts))


@public("exactfit.manifolds")
@dataclass(frozen=True, repr=False, eq=False)
class SmoothUnion(Union):
    """A union whose parts have coordinates, each its own."""

    parts: tuple[SmoothManifold, ...]

    @property
    def coordinate_limits(self) -> Floats:
        """The least and the greatest value of each coordinate in any part, with shape (dim, 2)."""
        return np.max([part.coordinate_limits for part in self.parts], axis=0)

    def predict(self, X: Matrix, *, n_jobs: int | None = None) -> Indices:
        """The number of each row's nearest part."""
        return self.locate(X, n_jobs)[0][:, 0].astype(np.intp)

    def transform(self, X: Matrix, *, n_jobs: int | None = None) -> Floats:
        """Each row's coordinates on its nearest part."""
        parameters = self.locate(X, n_jobs)[0]
        coordinates = np.empty((len(parameters), self.dim))
        for part, mask, own in self.by_part(parameters):
            coordinates[mask] = part.coordinates_at(own)
        return coordinates

    def inverse_transform(self, coordinates: Matrix, pieces: Indices | int | None = None) -> Floats:
        """The points with these coordinates on these parts."""
        coordinates = checks.real_array(coordinates, "coordinates")
        numbers = np.asarray(-1 if pieces is None else pieces)
        if numbers.shape not in ((), coordinates.shape[:1]) or not np.isin(numbers, range(len(self.parts))).all():
            raise ValueError(
                f"each of the {len(self.parts)} pieces of a union has its own coordinates, so give pieces too: one "
                "number from 0 for all the rows or for each, as predict gives them"
            )
        numbers = np.broadcast_to(numbers, len(coordinates))
        points = np.empty((len(coordinates), self.width))
        for number in np.unique(numbers):
            points[numbers == number] = self.parts[int(number)].inverse_transform(coordinates[numbers == number])
        return points


def are_apart(first: FramedManifold, second: FramedManifold, gap: float) -> bool:
    """Whether every point of one is proven to be more than `gap` from every point of the other."""
    return separation(_placed(first), _placed(second), least=gap, enough=gap) > gap


def _placed(part: FramedManifold) -> Placed:
    return Placed(part.frame, part.cover())
