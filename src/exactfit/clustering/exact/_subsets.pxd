from ._pairwise cimport QuadraticForm
from ._problem cimport MAX_MEMBERS, Column, Problem


cdef struct Subsets:
    Problem *problem
    QuadraticForm form
    double price[MAX_MEMBERS]
    double least[MAX_MEMBERS]
    double strongest[MAX_MEMBERS]
    double after[MAX_MEMBERS * MAX_MEMBERS]
    double before[MAX_MEMBERS * MAX_MEMBERS]
    double pull[(MAX_MEMBERS + 1) * MAX_MEMBERS]    # a row for each depth
    double minimum      # of f, over the subsets seen so far
    double tie          # taken off each new minimum, so that equal subsets are not explored
    double wanted       # subsets with f below this are written to `found`, with their costs
    Column *found
    int count, capacity
    bint minimising, abandoned, full
    double limit        # on the budget's `spent`, for this pass


cdef void set_prices(Subsets *subsets, Problem *problem, const double *price) noexcept nogil
cdef bint minimise(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil
cdef bint list_below(Subsets *subsets, double wanted, Column *found, int capacity, double work) noexcept nogil
