cimport cython


cdef struct Interruption:
    bint raised
    unsigned long thread        # the caller's: only there can Python's signal handlers run
    double next_signal_check


@cython.final
cdef class StopFlag:
    cdef readonly double deadline
    cdef readonly object error
    cdef StopFlag root
    cdef Interruption own
    cdef Interruption *shared

    cdef bint poll(self) noexcept nogil
    cdef void run_signal_handlers(self) noexcept with gil
