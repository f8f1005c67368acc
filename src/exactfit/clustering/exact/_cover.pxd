from ._problem cimport Column, Problem


cdef double listing_share(int k) noexcept nogil
cdef bint cover(Problem *problem, Column *columns, int count, int capacity, const double *price, double minimum,
                double allowance, double work) noexcept nogil
