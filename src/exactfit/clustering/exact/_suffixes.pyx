"""The search: repetitive branch and bound (Brusco, 2006).

Merging two groups of points never lowers their sum of squares. So once the points up to i have labels,

    every completion costs at least  cost(the labelled points) + optimum(the points after i).

Solving ever longer suffixes of the order supplies the second term. It needs no prices, so it serves tiny samples and
large ones with clear clusters. The distances must be Euclidean.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from ._problem cimport MAX_POINTS, exhausted


cdef double TIE = 1e-12  # a branch within this share of the best is not explored


cdef struct Tree:
    Problem *problem
    int first                       # of the suffix being solved
    double best
    double limit                    # on the budget's `spent`, by the end of this suffix
    int best_label[MAX_POINTS]
    int label[MAX_POINTS]
    double mass[MAX_POINTS]
    double cost[MAX_POINTS]
    double optimum[MAX_POINTS + 1]  # of each suffix solved so far


cdef inline void link_to_clusters(const Tree *tree, int i, int start, int end, double *link) noexcept nogil:
    """Each cluster's sum of w_j D_ij, over its members j in range(start, end)."""
    cdef const Problem *problem = tree.problem
    cdef const double *row = problem.distance + i * problem.stride
    cdef int j
    memset(link, 0, problem.k * sizeof(double))
    for j in range(start, end):
        link[tree.label[j]] += problem.weight[j] * row[j]


cdef void branch(Tree *tree, int i, int used, double cost, const double *link) noexcept nogil:
    """Try each cluster for point i, whose links to them are given."""
    cdef Problem *problem = tree.problem
    cdef double next_link[MAX_POINTS]
    cdef double w = problem.weight[i], added, old_mass, old_cost, old_link
    cdef bint linked = False
    cdef int c
    for c in range(used + (used < problem.k)):
        old_mass, old_cost = tree.mass[c], tree.cost[c]
        added = w * (link[c] - old_cost) / (old_mass + w)
        if cost + added + tree.optimum[i + 1] >= tree.best * (1 - TIE):
            continue
        tree.label[i] = c
        if i + 1 == problem.n:
            tree.best = cost + added
            memcpy(tree.best_label, tree.label, problem.n * sizeof(int))
            continue
        if not linked:
            if exhausted(&problem.budget, 20 + 2 * problem.k + i - tree.first) or problem.budget.spent > tree.limit:
                return
            link_to_clusters(tree, i + 1, tree.first, i, next_link)
            linked = True
        old_link = next_link[c]
        next_link[c] += w * problem.distance[i * problem.stride + i + 1]
        tree.mass[c], tree.cost[c] = old_mass + w, old_cost + added
        branch(tree, i + 1, used + (c == used), cost + added, next_link)
        tree.mass[c], tree.cost[c], next_link[c] = old_mass, old_cost, old_link


cdef void extend_incumbent(Tree *tree) noexcept nogil:
    """Give the suffix's first point its cheapest home in the shorter suffix's optimum."""
    cdef const Problem *problem = tree.problem
    cdef double link[MAX_POINTS]
    cdef double w, total
    cdef int i, j, c
    memcpy(tree.label, tree.best_label, problem.n * sizeof(int))
    for i in range(tree.first + 1, problem.n):
        c, w, total = tree.label[i], problem.weight[i], 0
        for j in range(tree.first + 1, i):
            total += (tree.label[j] == c) * problem.weight[j] * problem.distance[i * problem.stride + j]
        tree.cost[c] += w * (total - tree.cost[c]) / (tree.mass[c] + w)
        tree.mass[c] += w
    link_to_clusters(tree, tree.first, tree.first + 1, problem.n, link)
    tree.best, w = INFINITY, problem.weight[tree.first]
    for c in range(problem.k):
        total = tree.optimum[tree.first + 1] + w * (link[c] - tree.cost[c]) / (tree.mass[c] + w)
        if total < tree.best:
            tree.best, tree.best_label[tree.first] = total, c
        tree.mass[c], tree.cost[c] = 0, 0


cdef bint search(Problem *problem, double pace) noexcept nogil:
    """Return whether the search finished. If not, the longest suffix that it solved gives the bound.

    It gives up once the suffixes up to any length have taken more work than `pace` times that length cubed.
    """
    cdef Tree tree
    cdef double no_link = 0, start = problem.budget.spent
    cdef int n = problem.n, k = problem.k, i
    cdef double certain = 1 - n * (TIE + 8 * n * DBL_EPSILON)  # each suffix may lose a tie and its rounding
    tree.problem, tree.best = problem, INFINITY
    for i in range(k):
        tree.best_label[n - 1 - i], tree.optimum[n - 1 - i], tree.mass[i], tree.cost[i] = i, 0, 0, 0
    tree.optimum[n] = 0
    for i in range(n - k - 1, -1, -1):
        tree.first, tree.limit = i, start + pace * (n - i + 8) * (n - i + 8) * (n - i + 8)
        extend_incumbent(&tree)
        branch(&tree, i, 0, 0, &no_link)
        if exhausted(&problem.budget, 0.4 * (n - i) * (n - i)) or problem.budget.spent > tree.limit:
            return False
        tree.optimum[i] = tree.best
        problem.bound = max(problem.bound, tree.best * certain)
    if tree.best < problem.best:
        problem.best = tree.best
        memcpy(problem.label, tree.best_label, n * sizeof(int))
    return True
