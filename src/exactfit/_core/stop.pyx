"""The one flag that long loops poll. It serves both Ctrl-C and `time_limit`."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport perf_counter as now  # on Windows before Python 3.13, `monotonic` ticks every 16 ms
from libc.math cimport INFINITY


cdef extern from "pythread.h":
    unsigned long PyThread_get_thread_ident() nogil


cdef double SIGNAL_PERIOD = 0.05  # seconds between looks for Ctrl-C: each takes the GIL, and a longer wait is felt


@cython.final
cdef class StopFlag:
    """Set once `seconds` have passed, the parent's time is up, or anyone in the family has called `interrupt`."""

    def __cinit__(self, double seconds=INFINITY, StopFlag parent=None):
        cdef double start = now()
        self.deadline = start + seconds
        if parent is None:
            self.own = Interruption(False, PyThread_get_thread_ident(), start + SIGNAL_PERIOD)
            self.shared = &self.own
        else:
            self.root = parent if parent.root is None else parent.root
            self.shared = parent.shared
            self.deadline = min(self.deadline, parent.deadline)

    cdef bint poll(self) noexcept nogil:
        """Whether to stop. It reads the clock (about 30 ns), so call it every few microseconds of work at most."""
        cdef double t = now()
        if PyThread_get_thread_ident() == self.shared.thread and t > self.shared.next_signal_check:
            self.shared.next_signal_check = t + SIGNAL_PERIOD
            self.run_signal_handlers()
        return self.shared.raised or t >= self.deadline

    cdef void run_signal_handlers(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.interrupt(error)

    def interrupt(self, error):
        """Stop the whole family. The outermost flag keeps the first `error`, for the caller to raise."""
        cdef StopFlag root = self if self.root is None else self.root
        if root.error is None:
            root.error = error
        self.shared.raised = True

    def is_set(self):
        return self.poll()

    @property
    def interrupted(self):
        return self.shared.raised

    @property
    def remaining(self):
        return 0.0 if self.shared.raised else max(self.deadline - now(), 0.0)
