"""What every map from parameters to a sample's coordinates can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats

from ..bounds.separation import Cover

# From dense points to the parameters of their nearest points on a map, and their squared distances.
Searcher = Callable[[Floats], tuple[Floats, Floats]]


class Map(ABC):
    """*Parameters* are the map's own. *Coordinates* are the user's: angles round a loop, and otherwise lengths."""

    topology: str
    dim: int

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
    def coordinates(self, parameters: Floats) -> Floats: ...

    @abstractmethod
    def parameters(self, coordinates: Floats) -> Floats:
        """Angles wrap, and anything beyond an edge gives that edge."""

    @abstractmethod
    def scaled(self, factor: float, center: Floats) -> Self: ...

    @abstractmethod
    def reach(self, run: Run, least: float = 0.0) -> float:
        """A proven lower bound. The proof may give up, with zero, once the reach is seen to be below `least`."""

    @abstractmethod
    def log_volume(self) -> float:
        """A proven upper bound."""

    @abstractmethod
    def cover(self) -> Cover: ...
