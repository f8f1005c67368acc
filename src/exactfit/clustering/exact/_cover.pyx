"""Close the gap that prices leave, by trying every partition made of cheap subsets.

Call f(S) - min f the excess of a subset. A partition costs exactly

    (the sum of the prices) + k min f + (the sum of its clusters' excesses),

so one that beats the incumbent has a total excess below the gap. For small k its clusters are chosen in order of
excess: all but the last are below half of the gap, and the last is whatever remains. For large k that would try too
many combinations of the cheapest, so the search branches on the point that the fewest subsets can cover.
"""

from libc.math cimport INFINITY
from libc.string cimport memset

from ._instance cimport (MAX_MEMBERS, Members, cost_of, everyone, exhausted, first_member, hash_of, list_members,
                         member_count, paint, single, sum_of_products, sum_over)


cdef enum:
    SMALL_K = 5  # up to this many, `pack` serves, which needs a shorter list than `branch`
    FEW = 4  # choices of the last cluster but one, for which measuring each rest is the quickest
    MEMO = 1024  # remembered visits: more save repeats, but take longer to clear


cdef struct Visit:
    Members uncovered
    int left
    double excess


cdef struct Cover:
    Instance *instance
    const double *price
    double minimum
    double base         # the cost of a partition with no excess
    double allowance    # partitions with at least this excess are of no interest
    double limit
    bint abandoned
    Column *end         # of the room for lists. In a list, `cost` holds the excess, in rising order.
    Members chosen[MAX_MEMBERS]
    int memo_size       # a power of two; clearing all of it would cost more than a short search
    Visit memo[MEMO]


cdef double listing_share(int k) noexcept nogil:
    """The share of the allowance up to which `cover` needs every subset."""
    return 0.5 if k <= SMALL_K else 1.0


cdef void sort_by_cost(Column *columns, int count) noexcept nogil:
    """Shell sort: most lists are short."""
    cdef int step = 1, i, j
    cdef Column moving
    while step < count // 6:
        step = 3 * step + 1
    while step:
        for i in range(step, count):
            moving, j = columns[i], i
            while j >= step and columns[j - step].cost > moving.cost:
                columns[j] = columns[j - step]
                j -= step
            columns[j] = moving
        step //= 3


cdef inline bint out_of_work(Cover *state, double work) noexcept nogil:
    state.abandoned |= exhausted(&state.instance.budget, work) or state.instance.budget.spent > state.limit
    return state.abandoned


cdef void close(Cover *state, Members rest, double excess) noexcept nogil:
    """The points that remain are the last cluster."""
    cdef Instance *instance = state.instance
    cdef int c, size = member_count(rest)
    cdef double total = 0
    out_of_work(state, 10 + size * (4 + 0.4 * size))
    if not rest or excess + cost_of(instance, rest) - sum_over(rest, state.price) - state.minimum >= state.allowance:
        return
    state.chosen[0] = rest
    for c in range(instance.k):
        total += cost_of(instance, state.chosen[c])
    if total < instance.best:
        instance.best = total
        for c in range(instance.k):
            paint(instance.label, state.chosen[c], c)
        state.allowance = min(state.allowance, total * (1 - instance.slack) - state.base)


cdef inline int keep_disjoint(Cover *state, const Column *columns, int count, Members taken, double below,
                              Column *kept) noexcept nogil:
    cdef int i = 0, total = 0
    if kept + count > state.end:
        state.abandoned = True
        return 0
    while i < count and columns[i].cost < below:
        kept[total] = columns[i]
        total += not columns[i].members & taken
        i += 1
    out_of_work(state, 10 + 0.7 * i)
    return total


cdef void pair_off(Cover *state, const Column *columns, int count, Members uncovered, double excess) noexcept nogil:
    """`pack` for the last two clusters. The rest's sum over pairs follows from the other's, and rules most out."""
    cdef Instance *instance = state.instance
    cdef int point[MAX_MEMBERS]
    cdef double link[MAX_MEMBERS]  # w_i times the sum of w_j D_ij over the uncovered
    cdef int size = list_members(uncovered, point), i, j
    cdef double pairs = 0, mass = 0, price = 0, magnitude = abs(state.minimum) + state.allowance, own_mass, own_price
    cdef double rest_pairs, most
    cdef Members members
    for i in point[:size]:
        link[i] = instance.weight[i] * sum_of_products(instance, i, point, size)
        pairs += link[i] / 2
        mass += instance.weight[i]
        price += state.price[i]
        magnitude += abs(state.price[i])
    cdef double margin = 1e-8 * (pairs + mass * magnitude)  # far more than the rounding and the ties in an excess
    out_of_work(state, 0.4 * size * size)
    for j in range(count):
        if out_of_work(state, 10 + 0.6 * size) or excess + 2 * columns[j].cost >= state.allowance:
            return
        members = columns[j].members
        own_mass, own_price = sum_over(members, instance.weight), sum_over(members, state.price)
        rest_pairs = pairs - sum_over(members, link) + own_mass * (columns[j].cost + own_price + state.minimum)
        most = state.allowance - excess - columns[j].cost + price - own_price + state.minimum
        if rest_pairs - margin < most * (mass - own_mass):
            state.chosen[1] = members
            close(state, uncovered ^ members, excess + columns[j].cost)


cdef void pack(Cover *state, Column *columns, int count, Members uncovered, int left, double excess) noexcept nogil:
    """Choose the cheapest of the `left` clusters that are still to come."""
    cdef int i, kept
    cdef double spent
    if left == 2 and count > FEW and excess + 2 * columns[FEW].cost < state.allowance:
        pair_off(state, columns, count, uncovered, excess)
        return
    for i in range(count):
        if state.abandoned or excess + left * columns[i].cost >= state.allowance:
            return
        state.chosen[left - 1], spent = columns[i].members, excess + columns[i].cost
        if left == 2:
            close(state, uncovered ^ columns[i].members, spent)
        else:
            kept = keep_disjoint(state, columns + i + 1, count - i - 1, columns[i].members,
                                 (state.allowance - spent) / 2, columns + count)
            pack(state, columns + count, kept, uncovered ^ columns[i].members, left - 1, spent)


cdef inline bint seen_before(Cover *state, Members uncovered, int left, double excess) noexcept nogil:
    cdef Visit *visit = &state.memo[(hash_of(uncovered) + left) & (state.memo_size - 1)]
    if visit.uncovered == uncovered and visit.left == left and visit.excess <= excess:
        return True
    visit[0] = Visit(uncovered, left, excess)
    return False


cdef int scarcest_point(Cover *state, const Column *columns, int count, Members uncovered,
                        double room) noexcept nogil:
    """The point in the fewest subsets, or -1 if the points' least shares of a subset's excess add up to `room`."""
    cdef int options[MAX_MEMBERS]
    cdef double share[MAX_MEMBERS]
    cdef int i, point, size, work = 0, scarcest = first_member(uncovered)
    cdef int members[MAX_MEMBERS]
    cdef double each
    for point in range(state.instance.n):
        options[point], share[point] = 0, INFINITY
    for i in range(count):
        size = list_members(columns[i].members, members)
        each = columns[i].cost / size
        work += 5 + size
        for point in members[:size]:
            options[point] += 1
            share[point] = min(share[point], each)
    if out_of_work(state, work + 2 * state.instance.n) or sum_over(uncovered, share) >= room:
        return -1
    while uncovered:
        point = first_member(uncovered)
        uncovered &= uncovered - 1
        scarcest = point if options[point] < options[scarcest] else scarcest
    return scarcest


cdef void branch(Cover *state, Column *columns, int count, Members uncovered, int left, double excess) noexcept nogil:
    """Choose the cluster of one uncovered point."""
    cdef int i, kept, point
    cdef double spent
    if left == 1:
        close(state, uncovered, excess)
        return
    if member_count(uncovered) < left or seen_before(state, uncovered, left, excess):
        return
    point = scarcest_point(state, columns, count, uncovered, state.allowance - excess)
    if point < 0:
        return
    for i in range(count):
        spent = excess + columns[i].cost
        if state.abandoned or spent >= state.allowance:
            return
        if columns[i].members & single(point):
            state.chosen[left - 1] = columns[i].members
            kept = keep_disjoint(state, columns, count, columns[i].members, state.allowance - spent, columns + count)
            branch(state, columns + count, kept, uncovered ^ columns[i].members, left - 1, spent)


cdef bint cover(Instance *instance, Column *columns, int count, int capacity, const double *price, double minimum,
                double allowance, double work) noexcept nogil:
    """Offer the best partition whose excess is below `allowance`, and return whether that took at most `work`.

    `columns` is overwritten. It holds every subset whose excess is below `listing_share(k) * allowance`.
    """
    cdef Cover state
    cdef int i
    state.instance, state.price, state.minimum, state.allowance = instance, price, minimum, allowance
    state.base = sum_over(everyone(instance.n), price) + instance.k * minimum
    state.limit, state.abandoned, state.end = instance.budget.spent + work, False, columns + capacity
    for i in range(count):
        columns[i].cost = max(columns[i].cost - sum_over(columns[i].members, price) - minimum, 0)
    sort_by_cost(columns, count)
    instance.budget.spent += 40.0 * count
    if instance.k <= SMALL_K:
        pack(&state, columns, count, everyone(instance.n), instance.k, 0)
    else:
        state.memo_size = MEMO if count > 100 else 16
        memset(state.memo, 0, state.memo_size * sizeof(Visit))
        branch(&state, columns, count, everyone(instance.n), instance.k, 0)
    return not state.abandoned
