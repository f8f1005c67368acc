cimport cython
from libc.math cimport INFINITY, fabs, fabsf

from ._subspace cimport real


cdef enum:  # a cut's numbers
    MULTIPLIER = 0
    SCALE = 1  # one over its norm, by which the entries have been multiplied
    ENTRIES = 2  # and on, one for each term


# The limits on z: its diagonal is at least `least`, and every entry is from zero to `most`.
cdef struct Box:
    double least, most


cdef inline bint has_limits(Box box) noexcept nogil:
    return box.least > 0 or box.most < INFINITY


@cython.final
cdef class Pool:
    cdef readonly Py_ssize_t count
    cdef readonly bint single
    cdef Py_ssize_t stride
    cdef readonly Py_ssize_t points, terms  # of each cut
    cdef const double[::1] scales
    cdef int[:, ::1] cuts, places
    cdef object number_array
    cdef void *numbers

    cdef Pool emptied(self, Py_ssize_t room)
    cdef void sweep(self, void *state, Box box) noexcept nogil
    cdef void subtract_from(self, void *triangle) noexcept nogil


cdef inline real positive(real value) noexcept nogil:
    """Without a branch, since the signs cannot be predicted."""
    if real is float:
        return (value + fabsf(value)) * <float>0.5
    else:
        return (value + fabs(value)) * 0.5
