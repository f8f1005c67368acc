"""One call's resources: its clock, stop flag, threads, executor and progress bar.

A public function opens one `Run` and passes it down::

    with Run("kmeans", time_limit=time_limit, n_jobs=n_jobs, executor=executor, progress=progress) as run:
        return run.finish(solve(problem, run))

Ctrl-C acts as a time limit of now: the solver sees `run.stopped`, returns what it has, and `finish` raises
`KeyboardInterrupt` with that as `.result`. A second Ctrl-C raises at once.
"""

import copy
import functools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self, TypeVar

from . import checks
from .blas import Hold
from .parallel import default_threads, on_executor, on_threads, team_of
from .progress import Progress
from .results import Status
from .stop import StopFlag
from .team import Team

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Value = TypeVar("Value")

_REMOTE_SHARE = 0.95  # of the time left, so that remote results are back by the deadline


class Run:
    """See the module's docstring. Cython loops take `run.stop` and call its `poll()`."""

    def __init__(
        self,
        label: str = "",
        *,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        executor: "Executor | None" = None,
        progress: bool | None = False,
        work_limit: float | None = None,
    ) -> None:
        seconds = math.inf if time_limit is None else checks.number(time_limit, "time_limit", low=0, finite=False)
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}")
        self.work_limit = None if work_limit is None else checks.number(work_limit, "work_limit", low=0)
        self.stop = StopFlag(seconds)
        self.timed = time_limit is not None  # otherwise solvers spend a deterministic work budget
        # A Dask client would otherwise hash every piece of work before it sends it.
        self.executor = (
            executor.get_executor(pure=False) if executor and hasattr(executor, "get_executor") else executor
        )
        self._n_jobs = checks.jobs(n_jobs)
        self._progress: Progress | None = None if progress is False else Progress(label, progress)
        self._blas = Hold()
        self._handles_sigint = False
        self._failure: OSError | None = None

    def __enter__(self) -> Self:
        if (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        ):
            signal.signal(signal.SIGINT, self._on_sigint)
            self._handles_sigint = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._handles_sigint:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        self._blas.release()
        if self._progress is not None:
            self._progress.close()
        if kind is None and self.stop.error is not None:
            raise self.stop.error

    def _on_sigint(self, *_: object) -> None:
        if self.stop.interrupted:
            raise KeyboardInterrupt
        self.stop.interrupt(KeyboardInterrupt())

    def fail_at_finish(self, error: OSError) -> None:
        """Have `finish` raise this failure to write a file, so that it can carry the result."""
        self._failure = error

    def finish(self, result: Value) -> Value:
        """Return `result`, and attach it to the `KeyboardInterrupt` that leaving the run will raise, if any."""
        if self._failure is not None:
            self._failure.result = result  # type: ignore[attr-defined]
            raise self._failure
        if isinstance(self.stop.error, KeyboardInterrupt):
            self.stop.error.result = result  # type: ignore[attr-defined]
        return result

    @property
    def stopped(self) -> bool:
        return self.stop.is_set()

    @property
    def remaining(self) -> float:
        """Seconds left; infinite without a time limit. Results may depend on it only if `timed`."""
        return self.stop.remaining

    @property
    def threads(self) -> int:
        if self._n_jobs is None or self._n_jobs < 0:
            self._n_jobs = max(default_threads() + 1 + (self._n_jobs or -1), 1)
        return self._n_jobs

    def effort(self, default: float) -> float:
        """The call's budget in nominal seconds: the one given, or else all the time of a timed run, or the default."""
        if self.work_limit is not None:
            return self.work_limit
        return math.inf if self.timed else default

    def status(self, gap: float, tol: float, *, prove: bool = True, otherwise: Status = Status.WORK_LIMIT) -> Status:
        """The status of a search that ends now with this proven gap.

        `otherwise` is what ended it, unless the clock has. A search for no proof that ended by itself has not stalled.
        """
        if gap <= tol:
            return Status.OPTIMAL
        if self.stop.interrupted:
            return Status.INTERRUPTED
        if self.timed and self.stopped:
            return Status.TIME_LIMIT
        if not prove and otherwise == Status.STALLED:
            return Status.UNPROVEN
        return otherwise

    def part(self, share: float = 1.0, *, serial: bool = False, quiet: bool = False) -> "Run":
        """A run for one phase, with this share of the time left. It is not entered or finished.

        `serial` gives it one thread and no executor, for use inside a task; `quiet` keeps it off the progress bar.
        """
        child = copy.copy(self)
        child.stop = StopFlag(self.remaining * share if share > 0 else 0.0, self.stop)
        if serial:
            child._n_jobs = 1
            child.executor = None
        if serial or quiet:
            child._progress = None
        return child

    def hold_blas(self) -> None:
        """Keep BLAS on one thread until the call ends. Call it before any matrix product or LAPACK routine."""
        self._blas.take()

    def report(
        self, gap: float | None = None, *, done: int | None = None, total: int | None = None, note: str = ""
    ) -> None:
        """Update the progress bar, if there is one. Cheap, and safe from any thread."""
        if self._progress is not None:
            self._progress.update(gap, done, total, note)

    def map(self, task: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """`task(item)` for every item, on this call's threads, in order. Tasks poll the stop flag themselves."""
        return on_threads(task, items, self.threads, self.stop, self._blas.take if self._blas else None)

    def team(self, most: int) -> AbstractContextManager[Team]:
        """Up to `most` of this call's threads, for a compiled loop that shares each of its short steps among them."""
        return team_of(min(self.threads, most) if most > 1 else 1)

    def spread(self, task: Callable[[Item, "Run"], Value], items: Iterable[Item]) -> list[Value]:
        """`task(item, serial_run)` for every item, on the executor if there is one and otherwise on threads.

        The task and items must pickle. Given a run that has stopped, the task must return a valid result at once.
        """
        local = functools.partial(_run_here, task, self.part(serial=True))
        if self.executor is None:
            return self.map(local, items)
        deadline = time.time() + _REMOTE_SHARE * self.remaining if self.timed else None
        remote = functools.partial(_run_remotely, task, deadline)
        return list(on_executor(self.executor, remote, local, items, self.stop))


def _run_here(task: Callable[[Any, Run], Value], run: Run, item: Any) -> Value:
    return task(item, run)


def _run_remotely(task: Callable[[Any, Run], Value], deadline: float | None, item: Any) -> Value:
    with Run(time_limit=None if deadline is None else max(deadline - time.time(), 0.0), n_jobs=1) as run:
        return task(item, run)
