from ._pairwise cimport QuadraticForm
from ._instance cimport MAX_MEMBERS, MAX_POINTS, Column, Instance, Members, hash_of


cdef struct Subsets:
    Instance *instance
    QuadraticForm form
    double price[MAX_POINTS]
    double least[MAX_POINTS]
    double strongest[MAX_POINTS]
    double after[MAX_POINTS * MAX_POINTS]
    double before[MAX_POINTS * MAX_POINTS]
    double linear[(MAX_MEMBERS + 1) * MAX_MEMBERS]    # a row for each depth
    double minimum      # of f, over the subsets seen so far
    double tie          # taken off each new minimum, so that equal subsets are not explored
    double wanted       # subsets with f below this are written to `found`, with their costs
    Column *found
    int count, capacity
    bint minimising, abandoned, full
    double limit        # on the budget's `spent`, for this pass


cdef void set_prices(Subsets *subsets, Instance *instance, const double *price) noexcept nogil
cdef void begin_minimising(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil
cdef void begin_listing(Subsets *subsets, double wanted, Column *found, int capacity, double work) noexcept nogil
cdef bint scan_subsets(Subsets *subsets) noexcept nogil


cdef inline void record(Subsets *subsets, Members members, double f, double price) noexcept nogil:
    if subsets.minimising and f < subsets.minimum:
        subsets.minimum = f - subsets.tie
    if f >= subsets.wanted:
        return
    if subsets.count < subsets.capacity:
        subsets.found[subsets.count] = Column(members, f + price)
        subsets.count += 1
    elif subsets.minimising:
        # Keep the latest, which are the lowest, and from now on look only for a new minimum.
        subsets.found[hash_of(members) % subsets.capacity] = Column(members, f + price)
        subsets.full = True
    else:
        subsets.abandoned = True
