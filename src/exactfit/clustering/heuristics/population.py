"""A population of local optima on one set of points, and how it breeds."""

import math
from typing import Any

import numpy as np

from exactfit._core.run import Run
from exactfit._core.types import Floats
from exactfit._solve import rates

from .local import LocalSearch, Solution

_THREADED_WORK = 4e-4  # shorter tasks would spend their time waiting for the GIL
_SAME = 1e-6  # losses this close, relative to their size, are taken for one solution's
_LARGEST_MATCHING = 300  # centres; matching them is cubic, and cannot be interrupted


class Population:
    """The best distinct solutions so far, best first.

    Children come in broods whose size and random streams do not depend on the number of threads.
    """

    def __init__(
        self, points: Any, weights: Floats, k: int, rng: np.random.Generator, precision: float, limit: float = math.inf
    ) -> None:
        self.limit = limit  # on the work of one descent
        self.points, self.weights, self.k, self.rng, self.precision = points, weights, k, rng, precision
        self.members: list[Solution] = []
        self.capacity = 2
        self.work, self.passes = 0.0, 0
        self.trials = self.last_gain = 0  # children so far, and when the best last changed
        self.starts = 0  # trials that inherited nothing
        self.repeats = 0  # trials that ended at the best solution again
        self._streams = [rng]

    @property
    def trial_work(self) -> float:
        return self.work / self.trials if self.trials else rates.FIRST_TRIAL(self.points.size)

    def restart(self, capacity: int) -> None:
        self.members = []
        self.capacity = capacity
        self.starts = 0
        self.last_gain = self.trials

    def adopt(self, centers: list[Floats], run: Run) -> None:
        """Add the local optima that these centres lead to."""
        self._brood([(LocalSearch.from_centers, each) for each in centers], run)

    def breed(self, count: int, run: Run, *, greedy: bool) -> None:
        """Make `count` children. A greedy population works mostly on its best member."""
        self._brood([self._move(greedy) for _ in range(count)], run)

    def _move(self, greedy: bool) -> tuple[Any, ...]:
        """A move of `LocalSearch`, and its arguments."""
        if self.starts < self.capacity or not self.members:
            self.starts += 1
            plain = self.starts % 2 == 0 and (self.k < 5 or not greedy)
            return (LocalSearch.scatter if plain else LocalSearch.seed,)
        kind, one, other, depth = self.rng.random(4)
        first = self.members[int((one**4 if greedy else one) * len(self.members))]
        others = [member for member in self.members if member is not first]
        if not others or kind < (0.7 if greedy else 0.25):
            if kind < (min(0.4, 6 / self.k) if greedy else 0.15):
                return LocalSearch.swap, first
            return LocalSearch.breathe, first, 1 + int((self.k / 5 + 2) * depth)
        second = others[int(other * len(others))]
        if depth < (0.75 if greedy else 0.15):
            return LocalSearch.cross, first, second
        can_match = not greedy and self.k <= _LARGEST_MATCHING
        return LocalSearch.mix if can_match and depth < 0.5 else LocalSearch.graft, first, second

    def _brood(self, moves: list[tuple[Any, ...]], run: Run) -> None:
        while len(self._streams) < len(moves):
            self._streams.append(np.random.default_rng(self.rng.integers(1 << 62)))
        inner = run if len(moves) == 1 else run.part(serial=True)

        def child(index: int) -> tuple[Solution, LocalSearch] | None:
            if run.stopped and (index or self.members):
                return None
            local = LocalSearch(
                self.points, self.weights, self.k, self._streams[index], inner, self.precision, self.limit
            )
            return moves[index][0](local, *moves[index][1:]), local

        threaded = self.trial_work > _THREADED_WORK
        for solution, local in filter(None, (run.map if threaded else map)(child, range(len(moves)))):
            self.work += local.work
            self.passes += local.passes
            self.trials += 1
            self._admit(solution)

    def _admit(self, child: Solution) -> None:
        if not self.members or child.loss < (1 - _SAME) * self.members[0].loss:
            self.last_gain, self.repeats = self.trials, 0
        for index, member in enumerate(self.members):
            if abs(child.loss - member.loss) <= _SAME * child.loss:
                self.members[index] = min(member, child, key=_loss)
                self.repeats += index == 0
                return
        self.members = sorted([*self.members, child], key=_loss)[: self.capacity]


def _loss(solution: Solution) -> float:
    return solution.loss
