"""What an engine is, and the registry in which a family lists its engines.

Work is in nominal seconds on one thread. It is counted by the rates of `rates` and never read from a clock, so that
results repeat.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from .._core.run import Run


class Engine(ABC):
    """One way to lower a ledger's loss or raise its bound.

    It is made from the search alone, cheaply, and keeps its own state from step to step. It knows no other engine and
    reads no clock: it only polls `run.stopped`.
    """

    name: ClassVar[str]
    suits_limits: ClassVar[bool] = False  # whether it is sound when only fits within limits, as on sizes, count

    def __init__(self, search: Any) -> None:
        self.search = search

    @classmethod
    def suits(cls, search: Any) -> bool:
        """Whether it applies to this search at all."""
        return True

    @abstractmethod
    def forecast(self) -> float:
        """The least work with which its next step can change the ledger, or infinity if it has nothing to do.

        The scheduler asks before every step of any engine, so this must be cheap. The answer may follow the ledger: a
        check that has seen the best fit has nothing to do until there is a better one.
        """

    def most_gain(self) -> float:
        """About the greatest share of the gap that its next step could close."""
        return 1.0

    def is_warming_up(self) -> bool:
        """Whether its steps so far only lead up to its first result, so that their lack of gain says nothing."""
        return False

    @abstractmethod
    def step(self, run: Run, work: float) -> float:
        """Spend up to about `work`, which is finite and at least the forecast, and return what was really spent."""


class Registry:
    """A family's engines. Of two that are otherwise equal, the scheduler prefers the one that is listed first."""

    def __init__(self, *classes: type[Engine]) -> None:
        self.classes = classes
        self._off: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        return [engine.name for engine in self.classes]

    def engines_for(self, search: Any) -> list[Engine]:
        """A new engine of each class that suits the search and is not switched off."""
        return [engine(search) for engine in self.classes if engine.name not in self._off and engine.suits(search)]

    @contextmanager
    def without(self, *names: str) -> Iterator[None]:
        """Switch these engines off, in every thread of this process, so that their worth can be measured."""
        if unknown := set(names) - set(self.names):
            raise ValueError(f"no engine is named {min(unknown)!r}; the engines are {self.names}")
        before = self._off
        self._off = before | set(names)
        try:
            yield
        finally:
            self._off = before
