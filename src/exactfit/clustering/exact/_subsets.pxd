from ._pairwise cimport QuadraticForm
from ._instance cimport MAX_POINTS, Column, Instance


cdef struct Subsets:
    Instance *instance
    QuadraticForm form
    double price[MAX_POINTS]
    double least[MAX_POINTS]
    double strongest[MAX_POINTS]
    double after[MAX_POINTS * MAX_POINTS]
    double before[MAX_POINTS * MAX_POINTS]
    double linear[(MAX_POINTS + 1) * MAX_POINTS]    # a row for each depth
    double minimum      # of f, over the subsets seen so far
    double tie          # taken off each new minimum, so that equal subsets are not explored
    double wanted       # subsets with f below this are written to `found`, with their costs
    Column *found
    int count, capacity
    bint minimising, abandoned, full
    double limit        # on the budget's `spent`, for this pass


cdef void set_prices(Subsets *subsets, Instance *instance, const double *price) noexcept nogil
cdef bint minimise(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil
cdef bint list_below(Subsets *subsets, double wanted, Column *found, int capacity, double work) noexcept nogil
