"""Scan the table of f(S) = cost(S) - price(S) over all subsets, skipping the parts that provably hold no low entry.

Multiplied by the mass W(S), f is a quadratic form in the members, whatever the dimension:

    q(S) = W(S) f(S) = sum over pairs of Q_ij - sum of w_i p_i,    Q_ij = w_i w_j D_ij - w_i p_j - w_j p_i.

Let A hold points up to j, let B hold later ones, and suppose that f >= m on all such B. With A's pull on a point,
h_l = sum over i in A of Q_il, and any threshold T,

    W(A + B) (f(A + B) - T) = q(A) - T W(A) + sum over B of h_l + W(B) (f(B) - T)
                            >= q(A) - T W(A) + sum over l > j of min(0, h_l + w_l (m - T)).

If that is not negative, no subset that starts with A is below T. Taking the first member from last to first makes each m
known by the time that it is needed. The identity is algebra, so it holds for any symmetric D. The prices cancel the
large common part of distances in high dimension, which is what defeats the search.
"""

from libc.math cimport INFINITY

from ._pairwise cimport tiles
from ._problem cimport Members, exhausted, first_member, single


cdef double HUGE = 1e100


cdef void set_prices(Subsets *subsets, Problem *problem, const double *price) noexcept nogil:
    cdef int n = problem.n, stride = problem.stride, j, later
    cdef const double *weight = problem.weight
    cdef double *row
    subsets.problem = problem
    subsets.form = QuadraticForm(n, stride, weight, &subsets.price[0], &subsets.after[0], &subsets.before[0],
                                 &subsets.least[0])
    for j in range(stride):
        subsets.price[j] = price[j] if j < n else 0
        subsets.least[j] = subsets.pull[j] = 0
    for j in range(n):
        row = subsets.after + j * stride
        for later in range(stride):
            row[later] = (weight[later] * (weight[j] * problem.distance[j * stride + later] - price[j])
                          - weight[j] * subsets.price[later])
        for later in range(stride):
            subsets.before[j * stride + later] = row[later] if later < j else HUGE
    problem.budget.spent += 0.4 * n * stride


cdef inline void record(Subsets *subsets, Members members, double f, double price) noexcept nogil:
    if subsets.minimising and f < subsets.minimum:
        subsets.minimum = f - subsets.tie
    if subsets.count < subsets.capacity:
        subsets.found[subsets.count] = Column(members, f + price)
        subsets.count += 1
    elif subsets.minimising:
        # Keep the latest, which are the lowest, and stop looking for more.
        subsets.found[(members * 0x9E3779B97F4A7C15ULL >> 32) % subsets.capacity] = Column(members, f + price)
        subsets.wanted = -INFINITY
    else:
        subsets.abandoned = True


cdef void visit(Subsets *subsets, Members members, int last, double *pull, double form, double mass,
                double price) noexcept nogil:
    """Add `last` to the set with these members, pull, q, mass and price, and scan the sets that start so."""
    cdef Problem *problem = subsets.problem
    cdef int left = problem.n - 1 - last
    form += pull[last] - problem.weight[last] * subsets.price[last]
    mass += problem.weight[last]
    price += subsets.price[last]
    members |= single(last)
    if form < mass * max(subsets.wanted, subsets.minimum):
        record(subsets, members, form / mass, price)
    if not left:
        return
    if exhausted(&problem.budget, 12 + 0.5 * left + 0.03 * left * left) or problem.budget.spent > subsets.limit:
        subsets.abandoned = True
    cdef Members rest = tiles.promising(&subsets.form, last, pull, pull + problem.stride, form, mass,
                                        max(subsets.wanted, subsets.minimum))
    while rest and not subsets.abandoned:
        visit(subsets, members, first_member(rest), pull + problem.stride, form, mass, price)
        rest &= rest - 1


cdef bint scan(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil:
    cdef int first
    subsets.wanted, subsets.found, subsets.capacity, subsets.count = wanted, found, capacity, 0
    subsets.abandoned = False
    for first in range(subsets.problem.n - 1, -1, -1):
        visit(subsets, 0, first, subsets.pull, 0, 0, 0)
        if subsets.abandoned:
            return False
        if subsets.minimising and first:
            subsets.least[first - 1] = subsets.minimum
    return True


cdef bint minimise(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil:
    """Set `minimum` to a lower bound on f, within `tie` of its least value, unless the budget runs out first.

    Some of the subsets below `wanted` are written to `found`, the lowest among them.
    """
    subsets.minimising, subsets.minimum, subsets.limit = True, 0, INFINITY
    return scan(subsets, wanted, found, capacity)


cdef bint list_below(Subsets *subsets, double wanted, Column *found, int capacity, double work) noexcept nogil:
    """After `minimise`, write every subset with f below `wanted`, unless they need more room or more `work`."""
    subsets.minimising, subsets.limit = False, subsets.problem.budget.spent + work
    return scan(subsets, wanted, found, capacity)
