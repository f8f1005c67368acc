cimport cython

from .._vertices cimport Ends


cdef enum:
    MOST_DISTINCT = 32              # rows; on more, the exact search seldom ends within its first try


cdef struct Distinct:
    Py_ssize_t count                # above MOST_DISTINCT if there are too many to list
    const double *rows[MOST_DISTINCT]
    double masses[MOST_DISTINCT]    # their shares of the weight


cdef void list_distinct(Distinct *distinct, const double *rows, const double *weights, Py_ssize_t s,
                        Py_ssize_t m) noexcept nogil


@cython.final
cdef class Frame:
    cdef Py_ssize_t size, m, dim    # `size` points, with the pins, have m columns and get `dim` coordinates
    cdef double[:, ::1] coordinates
    cdef double[:, ::1] reflectors  # if dim < m
    cdef double[::1] origin
    cdef double scale
    cdef double error, pin_error    # as in `Distortion`

    cdef void fit(self, const Distinct *distinct, Ends ends) noexcept nogil
    cdef void triangulate(self) noexcept nogil
    cdef void lift(self, const double *point, double *row) noexcept nogil
