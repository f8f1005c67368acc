"""Hold BLAS to one thread, so that results do not depend on its thread count and our threads are not oversubscribed.

threadpoolctl acts on the whole process, so overlapping calls share one reference-counted limit.
"""

import functools
import os
import threading
from typing import Any


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  SciPy brings its own BLAS, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _Limiter:
    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._limit: Any = None
        os.register_at_fork(after_in_child=self._replace_lock)

    def _replace_lock(self) -> None:
        self._lock = threading.Lock()

    def acquire(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _controller().limit(limits=1)
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()


limiter = _Limiter()
