"""Scan the table of f(S) = cost(S) - price(S) over all subsets, skipping the parts that provably hold no low entry.

Multiplied by the mass W(S), f is the quadratic form q of csrc/pair_form.h, whose pair coefficients are Q_ij.

Let A hold points up to j, let B hold later ones, and suppose that f >= m on all such B. With the linear coefficients
h_l = sum over i in A of Q_il, and any threshold T,

    W(A + B) (f(A + B) - T) = q(A) - T W(A) + sum over B of h_l + W(B) (f(B) - T)
                            >= q(A) - T W(A) + sum over l > j of min(0, h_l + w_l (m - T)).

If that is not negative, no subset that starts with A is below T. Taking the first member from last to first makes each
m known by the time that it is needed. The identity is algebra, so it holds for any symmetric D. The prices cancel the
large common part of distances in high dimension, which is what defeats the search.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from ._pairwise cimport tiles
from ._instance cimport MAX_MEMBERS, exhausted, first_member, single, sum_over


cdef void set_prices(Subsets *subsets, Instance *instance, const double *price) noexcept nogil:
    cdef int n = instance.n, j
    subsets.instance = instance
    subsets.form = QuadraticForm(n, instance.stride, &instance.weight[0], &subsets.price[0], &subsets.least[0],
                                 &subsets.after[0], &subsets.before[0], &subsets.strongest[0])
    for j in range(instance.stride):
        subsets.price[j] = price[j] if j < n else 0
        subsets.least[j] = subsets.linear[j] = 0
    tiles.set_form(&subsets.form, instance.distance)
    instance.budget.spent += 0.2 * n * n


cdef inline double threshold_of(const Subsets *subsets) noexcept nogil:
    return subsets.minimum if subsets.full else max(subsets.wanted, subsets.minimum)


cdef void visit(Subsets *subsets, Members members, int last, double *linear, double form, double mass,
                double price) noexcept nogil:
    """Add `last` to the set with these members, linear, q, mass and price, and scan the sets that start so."""
    cdef Instance *instance = subsets.instance
    cdef int left = instance.n - 1 - last
    form += linear[last] - instance.weight[last] * subsets.price[last]
    mass += instance.weight[last]
    price += subsets.price[last]
    members |= single(last)
    if form < mass * threshold_of(subsets):
        record(subsets, members, form / mass, price)
    if not left:
        return
    if exhausted(&instance.budget, 25 + 0.7 * left + 0.01 * left * left) or instance.budget.spent > subsets.limit:
        subsets.abandoned = True
    cdef double threshold = threshold_of(subsets)
    cdef Members rest = tiles.promising(&subsets.form, last, linear, linear + instance.stride, form, mass, threshold)
    while rest and not subsets.abandoned:
        visit(subsets, members, first_member(rest), linear + instance.stride, form, mass, price)
        rest &= rest - 1
        if rest and threshold_of(subsets) < threshold:
            threshold = threshold_of(subsets)
            rest &= tiles.promising(&subsets.form, last, linear, linear + instance.stride, form, mass, threshold)


cdef struct Tail:  # the members of one of the incumbent's clusters that the scan has reached
    Members members
    double form, mass, price


cdef inline void extend_tail(Subsets *subsets, Tail *tail, int first) noexcept nogil:
    """The tail is often the suffix's minimum, and knowing that from the start prunes its rivals."""
    cdef double weight = subsets.instance.weight[first]
    tail.form += sum_over(tail.members, subsets.after + first * subsets.instance.stride) - weight * subsets.price[first]
    tail.mass += weight
    tail.members |= single(first)
    tail.price += subsets.price[first]
    if tail.form < tail.mass * subsets.minimum:
        record(subsets, tail.members, tail.form / tail.mass, tail.price)


cdef bint scan_subsets(Subsets *subsets) noexcept nogil:
    """Do the pass that `begin_minimising` or `begin_listing` has set up, and return whether it was finished."""
    cdef Tail tails[MAX_MEMBERS]
    cdef int first
    memset(tails, 0, subsets.instance.k * sizeof(Tail))
    for first in range(subsets.instance.n - 1, -1, -1):
        if subsets.minimising:
            extend_tail(subsets, &tails[subsets.instance.label[first]], first)
        visit(subsets, 0, first, subsets.linear, 0, 0, 0)
        if subsets.abandoned:
            return False
        if subsets.minimising and first:
            subsets.least[first - 1] = subsets.minimum
    return True


cdef inline void begin(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil:
    subsets.wanted, subsets.found, subsets.capacity, subsets.count = wanted, found, capacity, 0
    subsets.abandoned = subsets.full = False


cdef void begin_minimising(Subsets *subsets, double wanted, Column *found, int capacity) noexcept nogil:
    """The pass will set `minimum` to a lower bound on f, within `tie` of its least value.

    Some of the subsets below `wanted` are written to `found`, the lowest among them.
    """
    subsets.minimising, subsets.minimum, subsets.limit = True, 0, INFINITY
    begin(subsets, wanted, found, capacity)


cdef void begin_listing(Subsets *subsets, double wanted, Column *found, int capacity, double work) noexcept nogil:
    """After a minimising pass, the next will write every subset with f below `wanted`, given room and `work`."""
    subsets.minimising, subsets.limit = False, subsets.instance.budget.spent + work
    begin(subsets, wanted, found, capacity)
