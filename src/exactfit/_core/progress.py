"""The progress bar. It appears only once a call has run for a while, so short calls never import tqdm."""

import functools
import sys
import threading
import time
from typing import Any

_DELAY = 1.0  # seconds; a shorter call is over before a bar could be read
_PERIOD = 0.1  # seconds between drawings, as in tqdm


@functools.cache
def _bar_type() -> Any:
    """tqdm with only its lock for threads. Making its lock for processes would fix multiprocessing's start method."""
    from tqdm.auto import tqdm
    from tqdm.std import TqdmDefaultWriteLock

    class Bar(tqdm):
        monitor_interval = 0

    Bar.set_lock(TqdmDefaultWriteLock.th_lock)
    return Bar


class Progress:
    """`show=None` means on a terminal or in a notebook only."""

    def __init__(self, label: str, show: bool | None) -> None:
        self._label, self._show = label, show
        self._start = time.perf_counter()
        self._next = self._start + (0 if show else _DELAY)
        self._lock = threading.Lock()
        self._bar: Any = None

    def update(self, gap: float | None, done: int | None, total: int | None, note: str) -> None:
        if self._show is False or time.perf_counter() < self._next:
            return
        with self._lock:
            self._next = time.perf_counter() + _PERIOD
            if self._show is None:
                self._show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
            if self._show:
                self._draw(gap, done, total, note)

    def _draw(self, gap: float | None, done: int | None, total: int | None, note: str) -> None:
        if self._bar is None:
            self._bar = _bar_type()(desc=self._label, total=1.0, leave=False, bar_format="{l_bar}{bar}|{postfix}")
        parts = [
            f"{done:,} of {total:,}" if done is not None and total else "",
            "" if gap is None else f"gap {gap:.3%}",
            note,
            f"{time.perf_counter() - self._start:.0f} s",
        ]
        if done is not None and total:
            self._bar.n = min(done / total, 1.0)
        elif gap is not None:
            self._bar.n = min(max(1 - gap, 0.0), 1.0)
        self._bar.set_postfix_str(", ".join(filter(None, parts)))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
