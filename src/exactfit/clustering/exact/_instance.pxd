# One small k-means problem, as every engine here sees it: distinct points, given by their squared distances.
#
# A cluster S costs the sum of w_i w_j D_ij over its pairs, divided by its mass. No term is negative, so the cost is
# accurate to a few ulps however far apart the clusters are, and neither the dimension nor a kernel enters.

from libc.stdint cimport uint64_t

from exactfit._core.stop cimport StopFlag


cdef extern from "pairwise/members.h" nogil:
    ctypedef unsigned long long Members  # really 128 bits
    Members single(int)
    Members everyone(int)
    int first_member(Members)
    int list_members(Members, int *)
    int member_count(Members)
    double sum_over(Members, const double *)
    uint64_t hash_of(Members)


cdef extern from *:
    const double UNDERFLOW "1e-250"  # a scaled sum of squares below this may have lost terms


cdef enum:
    MAX_POINTS = 128  # sizes the fixed arrays; exact search seldom finishes on more


cdef struct Budget:
    double spent        # operations, which are counted and never timed, so that results repeat
    double limit
    double next_poll
    bint stopped        # by the stop flag
    void *stop


cdef struct Instance:
    int n, k, stride    # k < n
    double *distance    # (n, stride), with entries of at most about 1 and finite padding
    double weight[MAX_POINTS]
    int label[MAX_POINTS]   # the incumbent, which has no empty cluster
    double best         # its sum of squares
    double bound        # proven, with the rounding margin taken
    double slack        # the share of `best` that need not be proven
    Budget budget


cdef struct Column:
    Members members
    double cost


cdef inline bint exhausted(Budget *budget, double work) noexcept nogil:
    """Charge `work`, and tell whether to give up."""
    budget.spent += work
    if budget.spent > budget.next_poll:
        budget.next_poll = budget.spent + 50e3
        budget.stopped = budget.stopped or (<StopFlag> budget.stop).poll()
    return budget.stopped or budget.spent > budget.limit


cdef inline double relative_weight(const double *weights, Py_ssize_t i, double heaviest) noexcept nogil:
    """NULL means equal weights. A row so light that products could underflow is left out, which only lowers a bound."""
    if not weights:
        return 1
    cdef double weight = weights[i] / heaviest
    return weight if weight >= 1e-100 else 0


cdef inline double cost_of(const Instance *instance, Members members) noexcept nogil:
    cdef int point[MAX_POINTS]
    cdef int size = list_members(members, point), i, j
    cdef double pairs = 0, mass = 0, link
    cdef const double *row
    for i in range(size):
        row, link = instance.distance + point[i] * instance.stride, 0
        for j in range(size):  # every pair twice, since loops of one length are predicted
            link += instance.weight[point[j]] * row[point[j]]
        pairs += instance.weight[point[i]] * link
        mass += instance.weight[point[i]]
    return pairs / (2 * mass)


cdef inline void paint(int *label, Members members, int cluster) noexcept nogil:
    while members:
        label[first_member(members)] = cluster
        members &= members - 1
