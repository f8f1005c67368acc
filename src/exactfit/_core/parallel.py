"""Run independent pieces of work on threads or on a user's executor, and return their results in order.

Pools are made for the call: a module-level pool, like OpenMP, would hang after `fork`.
"""

import functools
import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from .stop import StopFlag
from .team import Team

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Value = TypeVar("Value")

# Pieces handed to an executor at a time. The number grows as results come back, so that little is sent that a stop
# would leave undone, and its limit bounds the memory that their inputs take.
_FIRST_IN_FLIGHT, _IN_FLIGHT = 16, 256
_POLL_SECONDS = 0.02  # the longest that a stop goes unnoticed while waiting for other threads or an executor


@functools.cache
def _allowed_cores(affinity: int) -> int:
    """Reading the quota takes as long as a small call, so it is read again only if the affinity has changed."""
    import joblib

    from .cgroups import cpu_quota

    return math.ceil(min(joblib.cpu_count(), cpu_quota()))


def default_threads() -> int:
    """The cores this process may use, capped by its cgroups' quotas and by OMP_NUM_THREADS."""
    cores = _allowed_cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def chunks(n: int, size: int) -> list[slice]:
    """Cut range(n) into consecutive slices. Never derive `size` from the thread count."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def on_threads(
    task: Callable[[Item], Value],
    items: Iterable[Item],
    threads: int,
    stop: StopFlag,
    prepare: Callable[[], None] | None = None,
) -> list[Value]:
    """`[task(item) for item in items]` on up to `threads` threads, the caller's among them. New ones call `prepare`.

    Items are drawn lazily and in order. A failure sets `stop`, and the earliest failed item's error is raised.
    """
    source = iter(items)
    head = list(itertools.islice(source, threads))
    if len(head) < 2:
        return [task(item) for item in itertools.chain(head, source)]
    from concurrent.futures import ThreadPoolExecutor, wait

    numbered = enumerate(itertools.chain(head, source))
    lock = threading.Lock()
    values: dict[int, Value] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        position = -1
        try:
            while not errors:
                with lock:
                    drawn = next(numbered, None)
                if drawn is None:
                    return
                position, item = drawn
                values[position] = task(item)
        except BaseException as error:
            errors[position] = error
            stop.interrupt(error)

    with ThreadPoolExecutor(len(head) - 1, "exactfit", prepare) as pool:
        helpers = [pool.submit(work) for _ in head[1:]]
        work()
        while wait(helpers, timeout=_POLL_SECONDS).not_done:
            pass  # on Windows, Ctrl-C is heard only between waits
    if errors:
        raise errors[min(errors)]
    return [values[position] for position in range(len(values))]


@contextmanager
def team_of(size: int) -> Iterator[Team]:
    """A team that the caller's thread leads, and whose other threads end with the block."""
    team = Team(size)
    helpers = []
    try:
        for member in range(1, size):
            helper = threading.Thread(target=team.serve, args=(member,), name="exactfit")
            helper.start()
            helpers.append(helper)
        yield team
    finally:
        team.dismiss()
        for helper in helpers:
            helper.join()


def on_executor(
    executor: "Executor",
    remote: Callable[[Item], Value],
    local: Callable[[Item], Value],
    items: Iterable[Item],
    stop: StopFlag,
) -> Iterator[Value]:
    """Yield `remote(item)` for each item; once `stop` is set, `local(item)` for those that have not come back."""
    from concurrent.futures import wait

    source = iter(items)
    window = _FIRST_IN_FLIGHT
    pending: deque[tuple[Item, Future[Value]]] = deque()
    try:
        while True:
            while len(pending) < window and not stop.is_set() and (drawn := list(itertools.islice(source, 1))):
                pending.append((drawn[0], executor.submit(remote, drawn[0])))
            if not pending:
                break
            item, future = pending[0]
            while not future.done() and not stop.is_set():
                wait([future], timeout=_POLL_SECONDS)
            window = min(window + 1, _IN_FLIGHT)
            if not future.done():
                for _, later in pending:
                    later.cancel()
            pending.popleft()
            yield future.result() if future.done() and not future.cancelled() else local(item)
        yield from map(local, source)
    finally:
        for _, future in pending:
            future.cancel()
