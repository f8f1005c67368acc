"""One budget of work for a whole call, in nominal seconds, and the parts of it that its phases get."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

Fit = TypeVar("Fit")


class Solved(NamedTuple, Generic[Fit]):
    """A solver's result, and the work for its caller to charge."""

    fit: Fit
    work: float


@dataclass
class Budget:
    """A part keeps the size that it was given, whatever other parts spend afterwards.

    That matters to the guarantees: a phase that chooses must not learn of the held-out rows from the work that they
    took, so its part is set aside before they are touched.
    """

    total: float
    whole: "Budget | None" = None
    spent: float = 0.0
    fell_short: bool = False  # whether this or any part of it left work undone

    @property
    def left(self) -> float:
        """Infinite if only time is limited, even after a phase has been charged all of its part."""
        return math.inf if self.total == math.inf else max(self.total - self.spent, 0.0)

    def exhausted(self, needed: float = 0.0) -> bool:
        """Whether no more than `needed` is left. Ask only before work that is wanted: a yes is noted as a shortfall."""
        if self.left <= needed:
            self.spend(fell_short=True)
        return self.left <= needed

    def part(self, share: float, *, most: float = math.inf) -> "Budget":
        """This share of what is left. What it spends is charged here too."""
        return Budget(min(share * self.left, most), self)

    def spend(self, work: float = 0.0, *, fell_short: bool = False) -> None:
        self.spent += work
        self.fell_short |= fell_short
        if self.whole is not None:
            self.whole.spend(work, fell_short=fell_short)

    def affordable(self, wanted: int, cost: Callable[[int], float]) -> int:
        """The largest count up to `wanted` whose cost, which rises with it, is within what is left."""
        return bisect.bisect_right(range(1, wanted + 1), self.left, key=cost)
