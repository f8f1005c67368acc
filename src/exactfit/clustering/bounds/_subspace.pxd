cimport cython

from exactfit._core.team cimport Team


cdef extern from "subspace/subspace.h" nogil:
    enum: SUBSPACE_PADDING

    ctypedef struct Product:
        Py_ssize_t height, depth, width
        const void *a
        Py_ssize_t a_down, a_across
        const void *b
        Py_ssize_t b_down
        void *c
        Py_ssize_t c_down
        bint adds


ctypedef fused real:
    float
    double


cdef enum:
    STRIP = 12  # rows of a triangle that are multiplied together: two of the tile's blocks
    BAND = 4 * STRIP  # rows in one piece of a team's job, which gives 16 threads a piece each from 768 rows on


# A symmetric matrix as L + L'. Each row of L has zeros from its diagonal to the end of its strip.
cdef struct Triangle:
    void *entries
    Py_ssize_t stride


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    """An odd number of cache lines, so that a column's entries do not compete for one set of the cache."""
    return ((size + SUBSPACE_PADDING - 1) // SUBSPACE_PADDING | 1) * SUBSPACE_PADDING


cdef inline Py_ssize_t bands_in(Py_ssize_t rows) noexcept nogil:
    return (rows + BAND - 1) // BAND


cdef inline Py_ssize_t strips_in(Py_ssize_t band, Py_ssize_t rows) noexcept nogil:
    return (min(rows - band * BAND, BAND) + STRIP - 1) // STRIP


cdef void multiply(Product product, bint single) noexcept nogil


@cython.final
cdef class Subspace:
    cdef readonly Py_ssize_t n, width
    cdef readonly bint single
    cdef Py_ssize_t stride
    cdef object tall, small         # own the arrays below
    cdef void *vectors              # (n, stride), like the next three
    cdef void *images
    cdef void *residuals
    cdef void *residual_images
    cdef void *mixture              # (stride, stride)
    cdef double *overlaps           # the same, like the next three
    cdef double *reduced
    cdef double *rotation
    cdef double *spare
    cdef double *values             # the Ritz values in falling order, after e's Rayleigh quotient
    cdef double *own                # a number for each vector, like the next three
    cdef double *other
    cdef double *lengths
    cdef double *quotients
    cdef Py_ssize_t[::1] order

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int assign(self, Subspace source) except -1 nogil
    cdef int refine(self, Triangle matrix, Py_ssize_t extra, double accuracy, Team team) except -1 nogil
