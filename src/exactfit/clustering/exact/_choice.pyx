"""The one place that chooses among the exact engines."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ._frontier cimport within_reach
from ._moves cimport seed, tally
from ._pairwise cimport tiles
from ._instance cimport MAX_POINTS, exhausted
from ._suffixes cimport MAX_CLUSTERS, search
from ._table cimport price_and_cover

MAX_ROWS = MAX_POINTS

cdef double CLEAR_CLUSTERS = 2  # the search's pace on them, in nanoseconds for each point cubed


cdef bint tries_frontier(Engine wanted, int n, int k, bint euclidean) noexcept nogil:
    """Whether the frontier goes first, on the n rows as they are. It is quick to pass on a sample that it cannot do."""
    return euclidean and within_reach(n, k) and (wanted == FRONTIER or (wanted == AUTO and (k > 2 or n > 9)))


cdef Engine choose(Engine wanted, int n, int k, bint euclidean) noexcept nogil:
    """The engine for n distinct points. Tests and benchmarks may want one, and get it wherever it applies.

    AUTO means the search for as long as it keeps the pace that it has on clear clusters, and then the table.
    """
    if k == 2 and 5 <= n <= (MAX_SPLIT if wanted == SPLIT else 13 if wanted == AUTO else 0):
        return SPLIT
    if not euclidean or k > MAX_CLUSTERS:
        return TABLE
    if wanted == SEARCH or (wanted == AUTO and n <= 5):
        return SEARCH
    return AUTO if wanted == AUTO and n >= max(48, 12 * k) else TABLE


cdef void split(Instance *instance, Workspace *workspace) noexcept nogil:
    """For two clusters of a few points, the whole table is cheaper than any pruning."""
    cdef uint64_t side = tiles.best_split(instance.distance, instance.weight, instance.n, instance.stride,
                                          workspace.split_table)
    cdef int i
    for i in range(instance.n):
        workspace.clustering.label[i] = instance.label[i] = side >> i & 1
    instance.best = tally(instance, &workspace.clustering)
    instance.bound = instance.best * (1 - 16 * instance.n * DBL_EPSILON)
    instance.budget.spent += 0.2 * (1 << instance.n)


cdef bint solve(Instance *instance, Workspace *workspace, Engine engine) noexcept nogil:
    """Leave an incumbent and a bound in `instance`, and return whether they met."""
    instance.bound = 0
    if engine == SPLIT:
        split(instance, workspace)
        return True
    if engine != TABLE and search(instance, &workspace.tree, INFINITY if engine == SEARCH else CLEAR_CLUSTERS):
        return True
    seed(instance, &workspace.clustering)
    if instance.k == 1 or instance.best == 0:
        instance.bound = instance.best * (1 - 8 * instance.n * DBL_EPSILON)
        return True
    return not exhausted(&instance.budget, 0) and price_and_cover(instance, &workspace.table, &workspace.clustering)
