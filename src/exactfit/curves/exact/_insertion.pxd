cimport cython

from ._groups cimport MOST_GAPS, GroupedChain


cdef struct Edges:  # one entry a gap in each array, so that the loops over them use vectors
    double give_a[MOST_GAPS]       # A and B
    double give_b[MOST_GAPS]
    double reach_a[MOST_GAPS]      # the longest that p and q may be: zero beyond a free end
    double reach_b[MOST_GAPS]
    double pooled[MOST_GAPS]       # 1 / (A + B)
    double present[MOST_GAPS]      # K, with the margin for rounding
    double gain[MOST_GAPS]         # of the point that was last tried
    double scale_p[MOST_GAPS]      # the factors that gave its p and q
    double scale_q[MOST_GAPS]


@cython.final
cdef class Insertion:
    cdef GroupedChain grouped
    cdef double[:, ::1] anchors_a, anchors_b
    cdef Edges edges

    cdef void start(self, bint alone) noexcept nogil
    cdef void try_point(self, const double *x, double weight) noexcept nogil
    cdef (double, double) stretches(self, Py_ssize_t e, double weight) noexcept nogil
    cdef double add_up(self, double *gains, Py_ssize_t points, double enough) noexcept nogil
