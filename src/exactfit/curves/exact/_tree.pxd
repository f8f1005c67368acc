cimport cython

from .._vertices cimport Curve
from ._branching cimport Branching
from ._chain cimport Chain


@cython.final
cdef class Tree:
    cdef Chain chain
    cdef Branching orders, cuts     # the latter is made when it is first needed
    cdef double[::1] core           # room for a point
    cdef Curve best                 # these three are set by `search`
    cdef double loss, bound

    cdef bint search(self, double tol, double floor, double work) noexcept nogil
    cdef bint attempt(self, Branching branching, double tol, double floor, double work) noexcept nogil
    cdef bint has_cuts(self) noexcept nogil
    cdef bint make_cuts(self) noexcept with gil
    cdef bint favours_cuts(self, double loss) noexcept nogil


cdef Py_ssize_t most_telling(const double *points, const double *weights, Py_ssize_t count,
                             Py_ssize_t dim) noexcept nogil
