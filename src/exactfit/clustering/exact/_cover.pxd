from ._instance cimport Column, Instance


cdef double listing_share(int k) noexcept nogil
cdef bint cover(Instance *instance, Column *columns, int count, int capacity, const double *price, double minimum,
                double allowance, double work) noexcept nogil
