from libc.stdint cimport uint64_t

from ._instance cimport Members


cdef extern from "pairwise/pairwise.h" nogil:
    ctypedef struct QuadraticForm:
        int n, stride
        const double *weight
        const double *price
        const double *least
        double *after
        double *before
        double *strongest

    ctypedef struct PairwiseTiles:
        void add_distances(const double *, int, int, int, double *) noexcept nogil
        void add_links(const double *, const double *, const int *, int, int, double *) noexcept nogil
        void add_row(const double *, double, const double *, int, int, double *) noexcept nogil
        void set_form(const QuadraticForm *, const double *) noexcept nogil
        Members promising(const QuadraticForm *, int, const double *, double *, double, double, double) noexcept nogil
        uint64_t best_split(const double *, const double *, int, int, double *) noexcept nogil


cdef const PairwiseTiles *tiles
