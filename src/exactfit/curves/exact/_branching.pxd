from exactfit._core.stop cimport StopFlag
from ._chain cimport Chain


cdef class Branching:
    cdef Chain chain
    cdef StopFlag stop
    cdef const double[:, ::1] points
    cdef const double[::1] weights
    cdef bint symmetric
    cdef readonly double upper      # the least loss so far
    cdef double cutoff              # a node with this bound is closed
    cdef double least_closed        # the least bound of any closed node
    cdef double tol, floor, work_limit
    cdef bint halted
    cdef readonly Py_ssize_t nodes
    cdef double[:, ::1] curve       # the best that this run has found
    cdef Py_ssize_t curve_size      # zero if there is none

    cdef void forget(self) noexcept nogil
    cdef void begin(self, double upper, double tol, double floor, double effort) noexcept nogil
    cdef double search(self) noexcept nogil
    cdef void keep_curve(self, double loss) noexcept nogil
    cdef void lower_the_cutoff(self, double loss) noexcept nogil
    cdef bint must_halt(self) noexcept nogil
