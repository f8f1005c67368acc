import functools
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from exactfit._core import accelerate, blas, parallel
from exactfit._core.run import Run


def square_unless_stopped(item, run):
    return None if run.stopped else item * item


def wait_for_the_stop(item, run):
    while not run.stopped:
        time.sleep(0.001)
    return item


@pytest.mark.parametrize("n_jobs", [1, 2, 7, -1])
def test_results_come_in_order(n_jobs):
    with Run(n_jobs=n_jobs) as run:
        assert run.spread(square_unless_stopped, iter(range(500))) == [i * i for i in range(500)]


def test_an_executor_gives_the_same_results():
    with ThreadPoolExecutor(2) as pool, Run(executor=pool) as run:
        assert run.spread(square_unless_stopped, range(600)) == [i * i for i in range(600)]


def test_every_item_has_a_result_at_the_time_limit():
    with ThreadPoolExecutor(2) as pool, Run(executor=pool, time_limit=0.05) as run:
        assert run.spread(wait_for_the_stop, range(600)) == list(range(600))
        wait_for_the_stop(0, run)
        assert run.status(0.5, 1e-6) == "time_limit"


def test_the_earliest_failure_is_raised():
    def fail(item):
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"), Run(n_jobs=3) as run:
        run.map(fail, range(9))


def test_ctrl_c_carries_the_result_and_restores_the_handler():
    def solve():
        with Run() as run:
            signal.raise_signal(signal.SIGINT)
            wait_for_the_stop(0, run.part(0.5))
            return run.finish(run.status(1.0, 0.0))

    with pytest.raises(KeyboardInterrupt) as caught:
        solve()
    assert caught.value.result == "interrupted"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_is_heard_while_the_caller_waits_for_its_other_threads():
    """A signal that another thread raises wakes no wait, which is how every Ctrl-C comes on Windows."""
    both_have_a_task = threading.Barrier(2)

    def task(run):
        both_have_a_task.wait()
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.2)
            signal.raise_signal(signal.SIGINT)
            wait_for_the_stop(0, run)
            ended_by.append(run.status(1.0, 0.0))

    ended_by = []
    with pytest.raises(KeyboardInterrupt), Run(n_jobs=2, time_limit=30) as run:
        run.map(task, [run, run])
    assert ended_by == ["interrupted"]


def blas_threads():
    """Of NumPy's and SciPy's. Other packages, such as cvxpy's solvers, may bring their own."""
    return {
        library["num_threads"]
        for library in threadpool_info()
        if library.get("threading_layer") == "pthreads" and library["prefix"] == "libscipy_openblas"
    }


def test_overlapping_runs_share_one_blas_limit():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with Run() as outer:
            outer.part(serial=True).hold_blas()
            with Run() as inner:
                inner.hold_blas()
            assert blas_threads() <= {1}
        assert blas_threads() == before


def test_the_bar_shows_the_gap(capsys):
    with Run("kmeans", progress=True) as run:
        run.report(0.0125)
    assert "gap 1.250%" in capsys.readouterr().err


def test_any_thread_can_limit_blas_and_any_can_restore_it():
    def hold(run):
        run.hold_blas()
        return blas_threads()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before, runs = blas_threads(), [Run(), Run()]
        assert first.submit(hold, runs[0]).result() <= {1}
        assert second.submit(hold, runs[1]).result() <= {1}
        first.submit(runs[0].__exit__, None).result()
        assert blas_threads() <= {1}
        second.submit(runs[1].__exit__, None).result()
        assert blas_threads() == before


def test_a_limit_for_each_thread_is_set_on_every_thread_and_restored(monkeypatch):
    class PerThread(threading.local):
        num_threads = 8

        def set_num_threads(self, limit):
            self.num_threads = limit

    library = PerThread()
    monkeypatch.setattr(blas, "_libraries", lambda: ([], [library]))
    with Run(n_jobs=3) as run:
        run.hold_blas()
        assert set(run.map(lambda _: time.sleep(0.01) or library.num_threads, range(9))) == {1}
    assert library.num_threads == 8


class StandInForAccelerate(threading.local):
    """As Apple documents it: each thread has its own model, 0 for many threads and 1 for one."""

    model = 0

    def BLASGetThreading(self):
        return self.model

    def BLASSetThreading(self, model):
        self.model = model


@pytest.mark.parametrize("before", [0, 1])
def test_accelerate_is_held_to_one_thread_and_restored(monkeypatch, before):
    library = StandInForAccelerate()
    library.model = before
    monkeypatch.setattr(accelerate, "controllers", lambda: [accelerate.Accelerate(library)])
    monkeypatch.setattr(blas, "_libraries", functools.cache(blas._libraries.__wrapped__))
    with Run(n_jobs=3) as run:
        run.hold_blas()
        assert set(run.map(lambda _: time.sleep(0.01) or library.model, range(9))) == {1}
    assert library.model == before


@pytest.mark.parametrize(("library", "count"), [(StandInForAccelerate(), 1), (object(), 0)], ids=["15", "14"])
def test_accelerate_has_a_limit_only_on_the_macos_that_offers_one(monkeypatch, library, count):
    monkeypatch.setattr(accelerate, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(accelerate, "ctypes", SimpleNamespace(CDLL=lambda path: library))
    assert len(accelerate.controllers()) == count


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
def test_a_cgroup_quota_caps_the_threads(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    monkeypatch.setattr(parallel, "_allowed_cores", parallel._allowed_cores.__wrapped__)
    assert Run().threads == 1
