"""The search: repetitive branch and bound (Brusco, 2006).

Merging two groups of points never lowers their sum of squares. So once the points up to i have labels,

    every completion costs at least  cost(the labelled points) + optimum(the points after i).

Solving ever longer suffixes of the order supplies the second term. It needs no prices and no incumbent, so it is
the quickest on tiny samples. The distances must be Euclidean.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ._pairwise cimport tiles
from ._instance cimport MAX_POINTS, exhausted, first_member


cdef double TIE = 1e-12  # a branch within this share of the best is not explored


cdef inline double cost_to_join(const Group *group, double weight, double link) noexcept nogil:
    return weight * (link - group.cost) / (group.mass + weight)


cdef inline uint64_t homes_of(const Tree *tree, int i, int used, double cost) noexcept nogil:
    """The clusters that point i can join without reaching the cutoff, one bit each, with no branch or division."""
    cdef double weight = tree.instance.weight[i], room = tree.cutoff - cost - tree.optimum[i + 1]
    cdef uint64_t homes = 0
    cdef const Group *group
    cdef int c
    for c in range(tree.instance.k):
        group = &tree.group[c]
        homes |= (<uint64_t> (weight * (group.link[i] - group.cost) < room * (group.mass + weight))) << c
    return homes & (((<uint64_t> 2) << used) - 1)  # empty clusters are all alike


cdef void keep_best(Tree *tree, double cost) noexcept nogil:
    tree.best, tree.cutoff = cost, cost * (1 - TIE)
    memcpy(tree.best_label, tree.label, tree.instance.n * sizeof(int))
    memcpy(tree.best_group, tree.group, tree.instance.k * sizeof(Group))


cdef void branch(Tree *tree, int i, int used, double cost, uint64_t homes) noexcept nogil:
    """Try each of these clusters for point i."""
    cdef Instance *instance = tree.instance
    cdef double *link = tree.links + (i + 1) * instance.stride
    cdef double weight = instance.weight[i], added, old_mass, old_cost
    cdef const double *old_link
    cdef Group *group
    cdef uint64_t next_homes
    cdef int c
    while homes and not exhausted(&instance.budget, 8 + instance.k):
        c = first_member(homes)
        homes &= homes - 1
        group, tree.label[i] = &tree.group[c], c
        old_mass, old_cost, old_link = group.mass, group.cost, group.link
        added = cost_to_join(group, weight, old_link[i])
        group.mass, group.cost, group.link = old_mass + weight, old_cost + added, link
        if i + 1 < instance.n:
            tiles.add_row(old_link, weight, instance.distance + i * instance.stride, i + 1, instance.n, link)
            next_homes = homes_of(tree, i + 1, used + (c == used), cost + added)
            if next_homes:
                branch(tree, i + 1, used + (c == used), cost + added, next_homes)
        elif cost + added < tree.cutoff:
            keep_best(tree, cost + added)
        group.mass, group.cost, group.link = old_mass, old_cost, old_link


cdef void extend_best(Tree *tree, int first) noexcept nogil:
    """Give the suffix's first point its cheapest home in the shorter suffix's optimum."""
    cdef const Instance *instance = tree.instance
    cdef double link[MAX_POINTS]
    cdef double weight = instance.weight[first], least = INFINITY, added
    cdef int j, c, home = 0
    memset(link, 0, instance.k * sizeof(double))
    for j in range(first + 1, instance.n):
        link[tree.best_label[j]] += instance.weight[j] * instance.distance[first * instance.stride + j]
    for c in range(instance.k):
        added = cost_to_join(&tree.best_group[c], weight, link[c])
        home = c if added < least else home
        least = min(least, added)
    tree.best_label[first] = home
    tree.best_group[home].mass += weight
    tree.best_group[home].cost += least
    tree.best += least
    tree.cutoff = tree.best * (1 - TIE)


cdef bint search(Instance *instance, Tree *tree) noexcept nogil:
    """Return whether the search finished, and so set the incumbent. If not, its longest suffix gives the bound."""
    cdef int n = instance.n, k = instance.k, first, c
    cdef double certain = 1 - n * (TIE + 8 * n * DBL_EPSILON)  # each suffix may lose a tie and its rounding
    tree.instance, tree.best, tree.optimum[n] = instance, 0, 0
    memset(tree.links, 0, instance.stride * sizeof(double))
    for c in range(k):
        tree.group[c], tree.best_group[c] = Group(0, 0, &tree.links[0]), Group(instance.weight[n - 1 - c], 0, NULL)
        tree.best_label[n - 1 - c], tree.optimum[n - 1 - c] = c, 0
    for first in range(n - k - 1, -1, -1):
        extend_best(tree, first)
        branch(tree, first, 0, 0, 1)
        if exhausted(&instance.budget, n - first + 2):
            return False
        tree.optimum[first] = tree.best
        instance.bound = max(instance.bound, tree.best * certain)
    instance.best = tree.best
    memcpy(instance.label, tree.best_label, n * sizeof(int))
    return True
