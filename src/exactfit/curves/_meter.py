"""The count of one call's work, for the phases that come before the scheduler."""

import math


class Meter:
    """Work is in nominal seconds. A phase's meter has its own limit on the same count."""

    def __init__(self, limit: float = math.inf, count: list[float] | None = None) -> None:
        self.limit = limit
        self._count = count or [0.0]

    @property
    def spent(self) -> float:
        return self._count[0]

    @property
    def left(self) -> float:
        return max(self.limit - self.spent, 0.0)

    @property
    def exhausted(self) -> bool:
        return self.spent >= self.limit

    def charge(self, work: float) -> None:
        self._count[0] += work

    def part(self, share: float) -> "Meter":
        """A meter for a phase, with this share of what is left."""
        return Meter(self.spent + share * self.left, self._count)
