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
    MAX_POINTS = 256  # sizes the fixed arrays; the search for subsets seldom finishes on more
    MAX_MEMBERS = 128  # points that a `Members` can name, and so the most for the engines that store subsets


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
    double pass_limit   # on the operations of one pass over the subsets of a larger sample
    double forecast     # of those that the last pass would have needed, if it gave up; otherwise zero
    Budget budget
    const double *rows  # (any, columns), or NULL if the points have no coordinates
    Py_ssize_t columns
    double unit         # of `distance`, in the rows' own
    int row[MAX_POINTS]     # one for each point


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


cdef inline int below(uint64_t *state, int limit) noexcept nogil:
    """A random number, by Knuth's linear congruential generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return ((state[0] >> 32) * limit) >> 32


cdef inline double cost_of(const Instance *instance, Members members) noexcept nogil:
    cdef int point[MAX_MEMBERS]
    return cost_of_list(instance, point, list_members(members, point))


cdef inline double sum_of_products(const Instance *instance, int i, const int *point, int size) noexcept nogil:
    """The sum of w_j D_ij over these points j."""
    cdef const double *row = instance.distance + i * instance.stride
    cdef double link = 0
    cdef int j
    for j in range(size):
        link += instance.weight[point[j]] * row[point[j]]
    return link


cdef inline double cost_of_list(const Instance *instance, const int *point, int size) noexcept nogil:
    cdef int i
    cdef double pairs = 0, mass = 0
    for i in range(size):  # every pair twice, since loops of one length are predicted
        pairs += instance.weight[point[i]] * sum_of_products(instance, point[i], point, size)
        mass += instance.weight[point[i]]
    return pairs / (2 * mass)


cdef inline void paint(int *label, Members members, int cluster) noexcept nogil:
    while members:
        label[first_member(members)] = cluster
        members &= members - 1
