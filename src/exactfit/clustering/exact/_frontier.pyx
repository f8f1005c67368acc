"""The frontier: every labelling of the first few points that is still cheap enough, one more point at a time.

Adding a point never lowers a cluster's cost. So a labelling of the points up to i can only lead to an optimum if

    its cost + optimum(the points after i) <= the cost of a known clustering.

Taking all of them together, breadth first, leaves no branch to mispredict and fills vector registers. The second term
is zero, or for small k the optimum of a shorter suffix, found in the same way.

The search is in float32. A cost there is a sum of positive terms, with fewer than 200 roundings in any chain, so it is
within a share MARGIN / 4 of the true one. Every comparison allows MARGIN, and the labellings that end within it of the
least are measured again in float64. The distances must be Euclidean.
"""

from libc.math cimport INFINITY, powf
from libc.string cimport memcpy, memset

from ._pairwise cimport tiles as pair_tiles
from ._instance cimport MAX_POINTS


cdef extern from "frontier/frontier.h" nogil:
    ctypedef struct FrontierTiles:
        void load(Frontier *, const double *, const double *, int, double) noexcept nogil
        float guess(Frontier *, int) noexcept nogil
        int expand(Frontier *, int, int, float) noexcept nogil
        float costs(const Frontier *, float *) noexcept nogil
        void labels(const Frontier *, int, int *) noexcept nogil

    const FrontierTiles *choose_frontier_tiles()


cdef const FrontierTiles *tiles = choose_frontier_tiles()

cdef float MARGIN = 1e-4  # four times the error of a cost in float32, as above
cdef double LIGHTEST = 1e-5     # down to these weights and costs, float32 has range to spare
cdef float CHEAPEST = 1e-12  # a smaller cost could underflow, so it is left to another engine
cdef int MOST_FINALISTS = 64  # measured again in float64; more mean ties, which another engine handles


cdef bint within_reach(int n, int k) noexcept nogil:
    return tiles != NULL and 2 <= k <= FRONTIER_CLUSTERS and k < n <= FRONTIER_POINTS


cdef inline double affordable_nodes(int n, int k) noexcept nogil:
    """About as many as take the time that the subset table would."""
    return min(7.0 * n * n * n / k, 1.2e6 / (k * k * k))


cdef inline float unpruned_nodes(const Frontier *frontier, float guessed) noexcept nogil:
    """Any labelling of t points costs about a share (t - k) / (n - 1) of the spread, so until then none is pruned.

    This overstates the nodes that the search will meet, several times over.
    """
    cdef int n = frontier.n, k = frontier.k, c
    cdef float unpruned = powf(k, k + (n - 1) * guessed / frontier.spread)
    for c in range(2, k + 1):
        unpruned /= c
    return unpruned


cdef bint label_suffix(Frontier *frontier, int first, float known, const float *rest, double nodes) noexcept nogil:
    """Leave the labellings of the places from `first` that may cost at most `known`, unless `nodes` runs out.

    `rest[i]` is at most the optimum of the places from i.
    """
    cdef int place
    for place in range(first, frontier.n):
        if not tiles.expand(frontier, first, place, known * (1 + MARGIN) - rest[place + 1]):
            return False
        nodes -= frontier.count
        if nodes < 0:
            return False
    return frontier.count > 0


cdef double cost_of_labels(const Sample *sample, int k, const int *label) noexcept nogil:
    cdef double link[FRONTIER_CLUSTERS * MAX_POINTS]
    cdef double pairs[FRONTIER_CLUSTERS]
    cdef double mass[FRONTIER_CLUSTERS]
    cdef double total = 0
    cdef int i, c
    memset(link, 0, k * sample.stride * sizeof(double))
    memset(pairs, 0, sizeof(pairs))
    memset(mass, 0, sizeof(mass))
    pair_tiles.add_links(sample.distance, sample.weight, label, sample.rows, sample.stride, link)
    for i in range(sample.rows):
        pairs[label[i]] += sample.weight[i] * link[label[i] * sample.stride + i]
        mass[label[i]] += sample.weight[i]
    for c in range(k):
        total += pairs[c] / (2 * mass[c]) if mass[c] else 0
    return total


cdef double best_finalist(const Frontier *frontier, const Sample *sample, int *label) noexcept nogil:
    cdef float costs[FRONTIER_ROW]
    cdef int trial[FRONTIER_POINTS]
    cdef float least = tiles.costs(frontier, costs)
    cdef double best = INFINITY, cost
    cdef int node, finalists = 0
    if least < CHEAPEST:
        return -1
    for node in range(frontier.count):
        if costs[node] <= least * (1 + MARGIN):
            finalists += 1
            if finalists > MOST_FINALISTS:
                return -1
            tiles.labels(frontier, node, trial)
            cost = cost_of_labels(sample, frontier.k, trial)
            if cost < best:
                best = cost
                memcpy(label, trial, frontier.n * sizeof(int))
    return best


cdef void bound_suffixes(Frontier *frontier, float *rest, double nodes) noexcept nogil:
    """Solve the last half of the points, and of many points then the last three quarters, each within `nodes`."""
    cdef float costs[FRONTIER_ROW]
    cdef int first = frontier.n // 2, i
    cdef float optimum
    while label_suffix(frontier, first, tiles.guess(frontier, first), rest, nodes):
        optimum = tiles.costs(frontier, costs)
        for i in range(first + 1):
            rest[i] = optimum * (1 - MARGIN)
        if first < 22:
            return
        first //= 2


cdef double sweep(Frontier *frontier, const Sample *sample, int k, bint insist, int *label) noexcept nogil:
    """Return the optimal sum of squares and write its labels, or return -1 if another engine should do it.

    To `insist` is to go on for as long as there is room.
    """
    cdef float rest[FRONTIER_POINTS + 1]
    cdef int n = sample.rows, i
    cdef double largest = 0, lightest = 1, nodes = INFINITY if insist else affordable_nodes(n, k)
    for i in range(n):
        largest, lightest, rest[i + 1] = max(largest, sample.distance[i]), min(lightest, sample.weight[i]), 0
    if lightest < LIGHTEST or largest < 1e-290:
        return -1
    frontier.n, frontier.k = n, k
    tiles.load(frontier, sample.distance, sample.weight, sample.stride, 1 / largest)
    cdef float guessed = tiles.guess(frontier, 0), unpruned = unpruned_nodes(frontier, guessed) if n > 10 else 0
    if guessed < CHEAPEST or unpruned > nodes * (200 if k == 2 else 6):
        return -1
    if k <= 3 and (n >= 32 or (n >= 16 and unpruned > 300)):
        bound_suffixes(frontier, rest, nodes / 3)
    return best_finalist(frontier, sample, label) if label_suffix(frontier, 0, guessed, rest, nodes) else -1
