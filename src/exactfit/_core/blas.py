"""Hold BLAS to one thread, so that results do not depend on its thread count and our threads are not oversubscribed.

On Windows it is also a matter of safety: OpenBLAS's pool may hang or crash there if two threads give it work at once.

MKL, Accelerate, and OpenBLAS on OpenMP, have a limit for each calling thread. The others have one for the whole
process, which overlapping calls share by counting references. threadpoolctl lets only one thread at a time control
OpenBLAS's, and silently ignores the rest, so control is taken for each change and given up straight after it.
"""

import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@functools.cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """The controllers whose limit is for the process, and those whose limit is for the calling thread."""
    import scipy.linalg  # noqa: F401  SciPy brings its own BLAS, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    from . import accelerate

    found = ThreadpoolController().select(user_api="blas").lib_controllers
    by_thread = [
        library
        for library in found
        if library.internal_api == "mkl" or (library.internal_api == "openblas" and library.threading_layer == "openmp")
    ]
    return [library for library in found if library not in by_thread], by_thread + accelerate.controllers()


def _set(libraries: list[Any], limits: list[int]) -> list[int]:
    """Returns the limits as they were."""
    before = [library.num_threads for library in libraries]
    for library, limit in zip(libraries, limits, strict=True):
        library.set_num_threads(limit)
    return before


class _ProcessLimit:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._before: list[int] = []
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._replace_lock)

    def _replace_lock(self) -> None:
        self._lock = threading.Lock()

    def acquire(self) -> None:
        shared = _libraries()[0]
        with self._lock:
            if not self._holders:
                with _in_control():
                    self._before = _set(shared, [1] * len(shared))
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                with _in_control():
                    _set(_libraries()[0], self._before)


@contextmanager
def _in_control() -> Iterator[None]:
    from threadpoolctl import OpenBLASController

    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


_process_limit = _ProcessLimit()


class Hold:
    """One call's hold. Any of its threads may `take` it. The caller's releases it, once the others have ended."""

    def __init__(self) -> None:
        self._references: list[None] = []  # a count that threads can raise without a lock
        self._before: dict[threading.Thread, list[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._references)

    def take(self) -> None:
        if not self._references:
            _process_limit.acquire()
            self._references.append(None)
        if (own := _libraries()[1]) and threading.current_thread() not in self._before:
            self._before[threading.current_thread()] = _set(own, [1] * len(own))

    def release(self) -> None:
        while self._references:
            self._references.pop()
            _process_limit.release()
        if self._before and (before := self._before.pop(threading.current_thread(), None)):
            _set(_libraries()[1], before)
