"""The one place that chooses among the exact engines."""

from libc.float cimport DBL_EPSILON

from ._moves cimport seed, tally
from ._pairwise cimport tiles
from ._problem cimport MAX_MEMBERS, MAX_POINTS, Members, exhausted
from ._suffixes cimport search
from ._table cimport price_and_cover

MAX_ROWS = MAX_POINTS

cdef double CLEAR_CLUSTERS = 10e6  # nanoseconds: on many points the search ends quickly or not at all


cdef Engine choose(Engine wanted, int n, int k, bint euclidean) noexcept nogil:
    """The engine for n distinct points. Tests and benchmarks may want one, and get it wherever it applies."""
    if k == 2 and 5 <= n <= (MAX_SPLIT if wanted == SPLIT else 12 if wanted == AUTO else 0):
        return SPLIT
    if n > MAX_MEMBERS or (euclidean and (wanted == SEARCH or (wanted == AUTO and n <= 7))):
        return SEARCH
    return TABLE


cdef void split(Problem *problem, Workspace *workspace) noexcept nogil:
    """For two clusters of a few points, the whole table is cheaper than any pruning."""
    cdef Members side = tiles.best_split(problem.distance, problem.weight, problem.n, problem.stride,
                                         workspace.split_table)
    cdef int i
    for i in range(problem.n):
        workspace.clustering.label[i] = problem.label[i] = side >> i & 1
    problem.best = tally(problem, &workspace.clustering)
    problem.bound = problem.best * (1 - 16 * problem.n * DBL_EPSILON)
    problem.budget.spent += 0.2 * (1 << problem.n)


cdef bint solve(Problem *problem, Workspace *workspace, Engine engine, bint euclidean) noexcept nogil:
    """Leave an incumbent and a bound in `problem`, and return whether they met."""
    problem.bound = 0
    if engine == SPLIT:
        split(problem, workspace)
        return True
    seed(problem, &workspace.clustering)
    if problem.k == 1 or problem.best == 0:
        problem.bound = problem.best * (1 - 8 * problem.n * DBL_EPSILON)
        return True
    if exhausted(&problem.budget, 0):
        return False
    if engine == SEARCH:
        if problem.n > MAX_MEMBERS:
            problem.budget.limit = min(problem.budget.limit, CLEAR_CLUSTERS)
        return euclidean and search(problem)
    return price_and_cover(problem, &workspace.table, &workspace.clustering)
