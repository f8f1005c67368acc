"""Split rows into blocks, and add up the blocks' bounds.

For any family and any partition of the rows, the blocks' least sums of squares add up to at most the whole's: the
whole's best fit serves every block, and each block's own best serves it no worse. A block that is not reached counts
as zero.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from .._core.rounding import EPS
from .._core.run import Run
from .._core.types import Floats, Indices

Item = TypeVar("Item")
Value = TypeVar("Value")


class Blocks:
    """Rows dealt like cards into `count` blocks, so that each block has one row from every stretch of their order.

    With `rng`, each stretch starts at a random block.
    """

    def __init__(self, order: Indices, count: int, rng: np.random.Generator | None = None) -> None:
        self._order, self._count, self._starts = order, count, np.arange(0, len(order), count)
        self._shifts = 0 if rng is None else rng.integers(count, size=len(self._starts))

    @classmethod
    def of_size(cls, order: Indices, most: int, rng: np.random.Generator | None = None) -> "Blocks":
        return cls(order, math.ceil(len(order) / most), rng)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, block: int) -> Indices:
        places = self._starts + (self._shifts + block) % self._count
        return self._order[places[places < len(self._order)]]

    def __iter__(self) -> Iterator[Indices]:
        return map(self.__getitem__, range(self._count))

    def table(self) -> Indices:
        """A line for each block, in which -1 fills the gap that the last stretch may leave."""
        places = self._starts + (self._shifts + np.arange(self._count)[:, None]) % self._count
        return np.append(self._order, -1)[np.minimum(places, len(self._order))]


def bound_each(
    bound: Callable[[Item, Run], float],
    blocks: Iterable[Item],
    count: int,
    run: Run,
    *,
    remote: bool = False,
    gap: float | None = None,
) -> Floats:
    """Each of `count` blocks' bounds, or zero once the run has stopped. The rest is as in `solve_each`."""
    found = solve_each(bound, blocks, count, run, remote=remote, gap=gap)
    return np.append(found, np.zeros(count - len(found)))


def solve_each(
    task: Callable[[Item, Run], Value],
    blocks: Iterable[Item],
    count: int,
    run: Run,
    *,
    remote: bool = False,
    gap: float | None = None,
) -> list[Value]:
    """The task's result for each of `count` blocks, or for the first few if the run stops.

    `remote` work pickles, and may go to an executor. `gap` is for the progress bar.
    """

    def reached() -> Iterator[Item]:
        for done, block in enumerate(blocks):
            if gap is not None:
                run.report(gap, done=done, total=count, note="blocks")
            yield block
            if run.stopped:
                return

    inner = run if count == 1 else run.part(serial=True)
    return run.spread(task, reached()) if remote else run.map(lambda block: task(block, inner), reached())


def total(bounds: Iterable[float]) -> float:
    """The sum, less what rounding may have added to it, or to a weight that several blocks share."""
    return math.fsum(bounds) * (1 - 8 * EPS)
