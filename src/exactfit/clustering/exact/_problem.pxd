# One small k-means problem, as every engine here sees it: distinct points, given by their squared distances.
#
# A cluster S costs the sum of w_i w_j D_ij over its pairs, divided by its mass. No term is negative, so the cost is
# accurate to a few ulps however far apart the clusters are, and neither the dimension nor a kernel enters.

from libc.stdint cimport uint64_t

from exactfit._core.stop cimport StopFlag

ctypedef uint64_t Members  # a subset, one bit a point


cdef extern from * nogil:
    int first_member "__builtin_ctzll"(Members)


cdef enum:
    MAX_POINTS = 128
    MAX_MEMBERS = 64


cdef struct Budget:
    double spent        # nominal nanoseconds, counted from the work done, so that results repeat
    double limit
    double next_poll
    bint stopped        # by the stop flag
    void *stop


cdef struct Problem:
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


cdef inline int member_count(Members members) noexcept nogil:
    """Without the instruction, which not every x86-64 has."""
    members -= members >> 1 & 0x5555555555555555ULL
    members = (members & 0x3333333333333333ULL) + (members >> 2 & 0x3333333333333333ULL)
    return ((members + (members >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56


cdef inline Members single(int i) noexcept nogil:
    return (<Members> 1) << i


cdef inline Members everyone(int n) noexcept nogil:
    return (~<Members> 0) >> (64 - n)


cdef inline double sum_over(Members members, const double *values) noexcept nogil:
    cdef double total = 0
    while members:
        total += values[first_member(members)]
        members &= members - 1
    return total


cdef inline double cost_of(const Problem *problem, Members members) noexcept nogil:
    cdef double pairs = 0, mass = 0, link
    cdef Members others
    cdef int i, j
    while members:
        i = first_member(members)
        members &= members - 1
        others, link = members, 0
        while others:
            j = first_member(others)
            others &= others - 1
            link += problem.weight[j] * problem.distance[i * problem.stride + j]
        pairs += problem.weight[i] * link
        mass += problem.weight[i]
    return pairs / mass


cdef inline void paint(int *label, Members members, int cluster) noexcept nogil:
    while members:
        label[first_member(members)] = cluster
        members &= members - 1
