"""The one place that chooses among the exact engines."""

from libc.float cimport DBL_EPSILON
from libc.stdint cimport uint64_t

from ._frontier cimport within_reach
from ._moves cimport seed, tally
from ._pairwise cimport tiles
from ._instance cimport MAX_MEMBERS, MAX_POINTS, exhausted
from ._screen cimport can_screen
from ._suffixes cimport MAX_CLUSTERS, search
from ._table cimport price_and_cover
from ._tight cimport prove_by_prices

MAX_ROWS = MAX_POINTS

# The table's own scan is quicker on fewer points, and up to twice as many if a cluster has fewer members.
cdef int TIGHT_POINTS = 32, TIGHT_MEMBERS = 5


cdef bint tries_frontier(Engine wanted, int n, int k, bint euclidean) noexcept nogil:
    """Whether the frontier goes first, on the n rows as they are. It is quick to pass on a sample that it cannot do."""
    return euclidean and within_reach(n, k) and (wanted == FRONTIER or (wanted == AUTO and (k > 2 or n > 9)))


cdef Engine choose(Engine wanted, int n, int k, bint euclidean) noexcept nogil:
    """The engine for n distinct points. Tests and benchmarks may want one, and get it wherever it applies."""
    if k == 2 and 5 <= n <= (MAX_SPLIT if wanted == SPLIT else 13 if wanted == AUTO else 0):
        return SPLIT
    if euclidean and k <= MAX_CLUSTERS and (wanted == SEARCH or (wanted == AUTO and n <= 5)):
        return SEARCH
    cdef bint is_larger = n >= max(TIGHT_POINTS, min(TIGHT_MEMBERS * k, 2 * TIGHT_POINTS))
    if wanted == TIGHT or n > MAX_MEMBERS or (wanted == AUTO and is_larger):
        return TIGHT
    return TABLE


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
    if engine == SEARCH and search(instance, &workspace.tree):
        return True
    seed(instance, &workspace.clustering)
    if instance.k == 1 or instance.best == 0:
        instance.bound = instance.best * (1 - 8 * instance.n * DBL_EPSILON)
        return True
    if exhausted(&instance.budget, 0):
        return False
    if engine == TIGHT and can_screen(instance):
        return prove_by_prices(instance, &workspace.table, &workspace.repair, &workspace.clustering)
    return instance.n <= MAX_MEMBERS and price_and_cover(instance, &workspace.table, &workspace.clustering)
