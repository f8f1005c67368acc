"""What every map from parameters to a sample's coordinates can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve.budget import Budget

from ..bounds.separation import Cover

# From dense points to the parameters of their nearest points on a map, and their squared distances.
Searcher = Callable[[Floats], tuple[Floats, Floats]]


class Map(ABC):
    """*Parameters* are the map's own. *Coordinates* are the user's: angles round a loop, and otherwise lengths."""

    topology: str
    dim: int
    chunk_rows: ClassVar[int] = 1024  # that one thread searches at a time: a few milliseconds

    @property
    @abstractmethod
    def closed(self) -> bool:
        """Whether it has no boundary."""

    @property
    @abstractmethod
    def angular(self) -> np.ndarray:
        """For each coordinate, whether it is an angle."""

    @property
    @abstractmethod
    def extents(self) -> Floats:
        """Each coordinate runs from zero to this."""

    @abstractmethod
    def at(self, parameters: Floats) -> Floats: ...

    @abstractmethod
    def searcher(self, tolerance: float) -> Searcher:
        """A search ends when a step of the parameters is below `tolerance`. Any number of threads may call it."""

    @abstractmethod
    def search_work(self, rows: int) -> float:
        """What a search for so many rows costs."""

    @abstractmethod
    def coordinates(self, parameters: Floats) -> Floats: ...

    @abstractmethod
    def parameters(self, coordinates: Floats) -> Floats:
        """Angles wrap, and anything beyond an edge gives that edge."""

    @abstractmethod
    def reach(self, budget: Budget, run: Run, least: float = 0.0) -> float:
        """A proven lower bound. The proof may give up, with zero, once the reach is seen to be below `least`."""

    @abstractmethod
    def log_volume(self) -> float:
        """A proven upper bound."""

    @abstractmethod
    def cover(self) -> Cover: ...


class Template(Map):
    """A map of a named topology, which is linear in its coefficients and so can be fitted by regression."""

    coefficients: Any  # (size, r), or None before it is fitted

    @property
    def width(self) -> int:
        """Of its points."""
        return self.coefficients.shape[1]

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coefficients of each of a point's coordinates."""

    @property
    @abstractmethod
    def longest_smoothing(self) -> float:
        """A longer one would change nothing more, or make a loop collapse."""

    @abstractmethod
    def resolving(self, smoothing: float) -> Self:
        """The unfitted template with enough coefficients for detail of this smoothing length."""

    @abstractmethod
    def regression(self, parameters: Floats, targets: Floats, weights: Floats, smoothing: float) -> Floats:
        """The coefficients of weighted least squares, under a penalty on detail below the smoothing length."""

    @abstractmethod
    def regression_work(self, rows: int, width: int) -> float: ...

    @abstractmethod
    def regauged(self, parameters: Floats, counted: np.ndarray, smoothing: float) -> tuple[Self, Floats]:
        """The template and the points' parameters for the next regression. Only `counted` points set its edges."""

    @abstractmethod
    def ways(self, parameters: Floats) -> Floats:
        """For every two points with these parameters, about the way between them along the manifold."""

    @abstractmethod
    def spread(self, count: int) -> Floats:
        """At least about so many parameters, spread evenly over the whole."""

    @abstractmethod
    def scaled(self, factor: float, center: Floats) -> Self: ...

    @abstractmethod
    def log_volume(self, *, quick: bool = False) -> float:
        """A proven upper bound or, if `quick`, an estimate."""
