"""Incumbents for the exact engines: seeding, then Hartigan's single moves on the matrix of distances."""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from ._pairwise cimport tiles


cdef double tally(const Problem *problem, Clustering *clustering) noexcept nogil:
    """Fill in `clustering` from its labels, without cancellation, and return its sum of squares."""
    cdef int i, c
    cdef double total = 0
    memset(clustering.link, 0, problem.k * problem.stride * sizeof(double))
    tiles.add_links(problem.distance, problem.weight, clustering.label, problem.n, problem.stride, clustering.link)
    for c in range(problem.k):
        clustering.size[c], clustering.mass[c], clustering.cost[c] = 0, 0, 0
    for i in range(problem.n):
        c = clustering.label[i]
        clustering.size[c] += 1
        clustering.mass[c] += problem.weight[i]
        clustering.cost[c] += problem.weight[i] * clustering.link[c * problem.stride + i]
    for c in range(problem.k):
        clustering.cost[c] /= 2 * clustering.mass[c]
        total += clustering.cost[c]
    return total


cdef inline void transfer(const Problem *problem, Clustering *clustering, int i, int c, int sign,
                          double cost) noexcept nogil:
    cdef double w = sign * problem.weight[i]
    clustering.size[c] += sign
    clustering.mass[c] += w
    clustering.cost[c] += sign * cost
    cdef double *link = clustering.link + c * problem.stride
    cdef const double *row = problem.distance + i * problem.stride
    cdef int j
    for j in range(problem.stride):
        link[j] += w * row[j]


cdef inline bint move(const Problem *problem, Clustering *clustering, int i) noexcept nogil:
    """Move point i to the cluster that lowers the sum most, if one does."""
    cdef int c, home = clustering.label[i], target = home
    cdef double gain = gain_to_leave(problem, clustering, i), least = gain * (1 - 1e-12), cost
    for c in range(problem.k):
        cost = cost_to_join(problem, clustering, i, c)
        if (cost < least) & (c != home):
            least, target = cost, c
    if target == home or clustering.size[home] == 1:
        return False
    transfer(problem, clustering, i, home, -1, gain)
    transfer(problem, clustering, i, target, 1, least)
    clustering.label[i] = target
    return True


cdef void descend(Problem *problem, Clustering *clustering) noexcept nogil:
    """Improve labels that leave no cluster empty until no single move helps, and keep them if they are the best."""
    cdef int n = problem.n, i = 0, visits = 0, last_move = 0
    cdef double total = tally(problem, clustering)
    while visits - last_move < n and visits < 30 * n:
        visits += 1
        if move(problem, clustering, i):
            last_move = visits
        i = i + 1 if i + 1 < n else 0
    if last_move:
        total = tally(problem, clustering)
    problem.budget.spent += visits * (4 + problem.k) + 0.2 * n * n
    if total < problem.best:
        problem.best = total
        memcpy(problem.label, clustering.label, n * sizeof(int))


cdef inline void gather_round(const Problem *problem, const int *seeds, int *label) noexcept nogil:
    cdef int i, c, nearest
    cdef const double *row
    for i in range(problem.n):
        row, nearest = problem.distance + i * problem.stride, 0
        for c in range(1, problem.k):
            nearest = c if row[seeds[c]] < row[seeds[nearest]] else nearest
        label[i] = nearest
    for c in range(problem.k):
        label[seeds[c]] = c


cdef void seed(Problem *problem, Clustering *clustering) noexcept nogil:
    """The first incumbent. The points come farthest first, so the first k are well spread."""
    cdef int seeds[MAX_POINTS]
    cdef int c
    for c in range(problem.k):
        seeds[c] = c
    gather_round(problem, seeds, clustering.label)
    memcpy(problem.label, clustering.label, problem.n * sizeof(int))
    problem.best = INFINITY
    descend(problem, clustering)


cdef inline int below(uint64_t *state, int limit) noexcept nogil:
    """Knuth's linear congruential generator."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return ((state[0] >> 32) * limit) >> 32


cdef void restart(Problem *problem, Clustering *clustering, uint64_t *state) noexcept nogil:
    """Descend from one random member of each of the incumbent's clusters, with one swapped for any other point."""
    cdef int seeds[MAX_POINTS]
    cdef int seen[MAX_POINTS]
    cdef int i, c
    memset(seen, 0, problem.k * sizeof(int))
    for i in range(problem.n):
        c = problem.label[i]
        seen[c] += 1
        if below(state, seen[c]) == 0:
            seeds[c] = i
    i = below(state, problem.n)
    if seeds[problem.label[i]] != i:
        seeds[below(state, problem.k)] = i
    gather_round(problem, seeds, clustering.label)
    descend(problem, clustering)
