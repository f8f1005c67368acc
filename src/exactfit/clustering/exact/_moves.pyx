"""Incumbents for the exact engines: seeding, then Hartigan's single moves on the matrix of distances."""

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from ._instance cimport below
from ._pairwise cimport tiles


cdef double tally(const Instance *instance, Clustering *clustering) noexcept nogil:
    """Fill in `clustering` from its labels, without cancellation, and return its sum of squares."""
    cdef int i, c
    cdef double total = 0
    memset(clustering.link, 0, instance.k * instance.stride * sizeof(double))
    tiles.add_links(instance.distance, instance.weight, clustering.label, instance.n, instance.stride, clustering.link)
    for c in range(instance.k):
        clustering.size[c], clustering.mass[c], clustering.cost[c] = 0, 0, 0
    for i in range(instance.n):
        c = clustering.label[i]
        clustering.size[c] += 1
        clustering.mass[c] += instance.weight[i]
        clustering.cost[c] += instance.weight[i] * clustering.link[c * instance.stride + i]
    for c in range(instance.k):
        clustering.cost[c] /= 2 * clustering.mass[c]
        total += clustering.cost[c]
    return total


cdef inline void transfer(const Instance *instance, Clustering *clustering, int i, int c, int sign,
                          double cost) noexcept nogil:
    cdef double w = sign * instance.weight[i]
    clustering.size[c] += sign
    clustering.mass[c] += w
    clustering.cost[c] += sign * cost
    cdef double *link = clustering.link + c * instance.stride
    cdef const double *row = instance.distance + i * instance.stride
    cdef int j
    for j in range(instance.stride):
        link[j] += w * row[j]


cdef inline bint move(const Instance *instance, Clustering *clustering, int i) noexcept nogil:
    """Move point i to the cluster that lowers the sum most, if one does."""
    cdef int c, home = clustering.label[i], target = home
    cdef double gain = gain_to_leave(instance, clustering, i), least = gain * (1 - 1e-12), cost
    for c in range(instance.k):
        cost = cost_to_join(instance, clustering, i, c)
        if (cost < least) & (c != home):
            least, target = cost, c
    if target == home or clustering.size[home] == 1:
        return False
    transfer(instance, clustering, i, home, -1, gain)
    transfer(instance, clustering, i, target, 1, least)
    clustering.label[i] = target
    return True


cdef void descend(Instance *instance, Clustering *clustering) noexcept nogil:
    """Improve labels that leave no cluster empty until no single move helps, and keep them if they are the best."""
    cdef int n = instance.n, i = 0, visits = 0, last_move = 0
    cdef double total = tally(instance, clustering)
    while visits - last_move < n and visits < 30 * n:
        visits += 1
        if move(instance, clustering, i):
            last_move = visits
        i = i + 1 if i + 1 < n else 0
    if last_move:
        total = tally(instance, clustering)
    instance.budget.spent += visits * (4 + instance.k) + 0.2 * n * n
    if total < instance.best:
        instance.best = total
        memcpy(instance.label, clustering.label, n * sizeof(int))


cdef inline void gather_round(const Instance *instance, const int *seeds, int *label) noexcept nogil:
    cdef int i, c, nearest
    cdef const double *row
    for i in range(instance.n):
        row, nearest = instance.distance + i * instance.stride, 0
        for c in range(1, instance.k):
            nearest = c if row[seeds[c]] < row[seeds[nearest]] else nearest
        label[i] = nearest
    for c in range(instance.k):
        label[seeds[c]] = c


cdef void seed(Instance *instance, Clustering *clustering) noexcept nogil:
    """The first incumbent. The points come farthest first, so the first k are well spread."""
    cdef int seeds[MAX_POINTS]
    cdef int c
    for c in range(instance.k):
        seeds[c] = c
    gather_round(instance, seeds, clustering.label)
    memcpy(instance.label, clustering.label, instance.n * sizeof(int))
    instance.best = INFINITY
    descend(instance, clustering)


cdef void restart(Instance *instance, Clustering *clustering, uint64_t *state) noexcept nogil:
    """Descend from one random member of each of the incumbent's clusters, with one swapped for any other point."""
    cdef int seeds[MAX_POINTS]
    cdef int seen[MAX_POINTS]
    cdef int i, c
    memset(seen, 0, instance.k * sizeof(int))
    for i in range(instance.n):
        c = instance.label[i]
        seen[c] += 1
        if below(state, seen[c]) == 0:
            seeds[c] = i
    i = below(state, instance.n)
    if seeds[instance.label[i]] != i:
        seeds[below(state, instance.k)] = i
    gather_round(instance, seeds, clustering.label)
    descend(instance, clustering)
