"""Solve each of many samples, on threads or an executor, with fair shares of one time limit."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._core.parallel import chunks
from .._core.results import Status
from .._core.run import Run
from .ledger import Bound, Ledger
from .samples import Group

Solve = Callable[[Group, Run], Any]  # gives the result for a group of one sample; it must pickle

_PIECES = 64  # for an executor: enough to balance its workers
_LARGEST_PIECE = 32  # samples, so that a late piece holds few others up


def solve_each(solve: Solve, samples: Sequence[Group], run: Run, *, finished: int = 0) -> list[Any]:
    """Each sample's result, or None for one that the time did not reach. `finished` others count as progress.

    A sample gets an equal share of the time that is left when its turn comes. What the easy ones leave goes to those
    that their share cut short.
    """
    results = _one_pass(solve, samples, run, finished)
    again = [i for i, result in enumerate(results) if result is not None and result.status == Status.TIME_LIMIT]
    if 0 < len(again) < len(results) and not run.stopped:
        retried = _one_pass(solve, [samples[i] for i in again], run, finished + len(results) - len(again))
        for i, result in zip(again, retried, strict=True):
            results[i] = results[i] if result is None else better(results[i], result)
    return results


def better(old: Any, new: Any) -> Any:
    """Of two results for one sample, the better fit with the better bound."""
    best = new if new.loss <= old.loss or new.gap == 0 else old
    ledger = Ledger("sample", new.tol, floor=best.loss if best.gap == 0 else 0.0)
    ledger.record(best.loss)
    for result in old, new:
        ledger.prove(Bound(result.lower_bound, result.method))
    return replace(
        best,
        lower_bound=ledger.lower_bound,
        method=ledger.bound.method,
        gap=ledger.gap,
        status=Status.OPTIMAL if ledger.gap <= new.tol else new.status,
    )


def naming_sample(position: int, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Call the function, and name the sample in any refusal."""
    try:
        return function(*args, **keywords)
    except ValueError as error:
        raise ValueError(f"sample {position}: {error}") from error


def _one_pass(solve: Solve, samples: Sequence[Group], run: Run, finished: int) -> list[Any]:
    def pieces() -> Iterator[tuple[Sequence[Group], int]]:
        for part in chunks(len(samples), min(len(samples) // _PIECES + 1, _LARGEST_PIECE if run.executor else 1)):
            if run.stopped:
                return
            run.report(done=finished + part.start, total=finished + len(samples))
            yield samples[part], len(samples) - part.start

    task = functools.partial(_solve_piece, solve, run.threads)
    solved = [task((samples, 1), run.part(quiet=True))] if len(samples) == 1 else run.spread(task, pieces())
    results = list(itertools.chain.from_iterable(solved))
    return results + [None] * (len(samples) - len(results))


def _solve_piece(solve: Solve, threads: int, piece: tuple[Sequence[Group], int], run: Run) -> list[Any]:
    """The piece comes with the number of samples that are left, its own among them."""
    samples, left = piece
    return [
        None
        if run.stopped
        else naming_sample(one.positions[0], solve, one, run.part(min(threads / (left - i), 1 / (len(samples) - i))))
        for i, one in enumerate(samples)
    ]
