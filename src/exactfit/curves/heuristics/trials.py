"""Independent random trials on threads, with the results and the work that one thread would give."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from exactfit._core.run import Run
from exactfit._solve.budget import Budget

Item = TypeVar("Item")
Value = TypeVar("Value")


def in_turn(
    trial: Callable[[Item, np.random.Generator, Budget], Value],
    items: Sequence[Item],
    rng: np.random.Generator,
    budget: Budget,
    run: Run,
    is_last: Callable[[Value], bool] = lambda _: False,
) -> Iterator[Value]:
    """The first item's result, and then each next one's until the budget or the time ends or one `is_last`.

    Each trial has a random stream and a count of work of its own, and is charged as its result is given. Threads may
    have begun a few more, which are dropped.
    """
    seeds, allowed = rng.integers(1 << 63, size=len(items)).tolist(), budget.left
    works: list[float] = []
    ends: list[bool] = []

    def attempt(number: int) -> tuple[Value, Budget]:
        own = Budget(allowed)
        value = trial(items[number], np.random.default_rng(seeds[number]), own)
        works.append(own.spent)
        ends.append(is_last(value))
        return value, own

    def is_wanted(number: int) -> bool:
        """Every trial that has ended comes before it. The margin covers the order in which their work was added."""
        return not number or not (any(ends) or sum(works) > allowed * (1 + 1e-9) or run.stopped)

    for number, (value, own) in enumerate(run.map(attempt, itertools.takewhile(is_wanted, range(len(items))))):
        budget.spend(own.spent, fell_short=own.fell_short)
        yield value
        if is_last(value) or (number + 1 < len(items) and budget.exhausted()):
            return
