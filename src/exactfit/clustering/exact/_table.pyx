"""The subset table. For any prices p, each of a partition's k clusters costs at least its price plus min f, so

    sum of squares >= sum(p) + k min f,    f(S) = cost(S) - price(S).

`_subsets` finds min f, `_master` proposes better prices, and `_cover` closes the gap that is left. Better prices leave
fewer subsets to cover with, so each round tries to close the gap with about as much work as the prices have had.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ._cover cimport cover, listing_share
from ._master cimport solve_master, start_master, trim_pool
from ._moves cimport cost_to_join, gain_to_leave, restart, tally
from ._problem cimport MAX_MEMBERS, Members, cost_of, everyone, exhausted, single, sum_over
from ._subsets cimport list_below, minimise, set_prices


cdef void guess_prices(Problem *problem, Clustering *clustering, double *price) noexcept nogil:
    """Prices that give the incumbent's clusters equal f, each between a point's gain to leave and cost to join."""
    cdef double spread[MAX_MEMBERS]
    cdef double total_spread[MAX_MEMBERS]
    cdef double surplus[MAX_MEMBERS]    # -f of each cluster at the lowest prices
    cdef double dearest = 0, level = INFINITY, join
    cdef int i, c
    memcpy(clustering.label, problem.label, problem.n * sizeof(int))
    tally(problem, clustering)
    for c in range(problem.k):
        surplus[c], total_spread[c] = -clustering.cost[c], 0
        dearest = max(dearest, clustering.cost[c])
    for i in range(problem.n):
        price[i] = min(max(gain_to_leave(problem, clustering, i), 0), dearest)
        join = price[i] + 2 * dearest
        for c in range(problem.k):
            join = join if c == clustering.label[i] else min(join, cost_to_join(problem, clustering, i, c))
        spread[i] = max(join - price[i], 1e-3 * price[i] + 1e-9 * dearest)
        surplus[clustering.label[i]] += price[i]
        total_spread[clustering.label[i]] += spread[i]
    for c in range(problem.k):
        level = min(level, surplus[c] + (0.5 if clustering.size[c] > 1 else 1) * total_spread[c])
    level = min(level, dearest)
    for i in range(problem.n):
        c = clustering.label[i]
        price[i] += spread[i] * (level - surplus[c]) / total_spread[c]
    problem.budget.spent += problem.n * (10 + problem.k + 0.1 * problem.n)


cdef inline double needed(const Problem *problem) noexcept nogil:
    return problem.best * (1 - problem.slack)


cdef void prove(Problem *problem, const Subsets *subsets, double value) noexcept nogil:
    """Sums of n terms, each at most `size` for a unit of mass, feed n suffixes' minima, in each of k clusters."""
    cdef double size = problem.best + abs(subsets.minimum)
    cdef int i
    for i in range(problem.n):
        size += abs(subsets.price[i])
    problem.bound = max(problem.bound, value - 4 * DBL_EPSILON * problem.n * problem.n * problem.k * size)


cdef double evaluate(Problem *problem, Table *table, const double *price) noexcept nogil:
    """The bound at these prices, or -inf if the budget runs out. Subsets that hold it down join the pool."""
    cdef Subsets *subsets = &table.subsets
    cdef Master *master = &table.master
    cdef double total = sum_over(everyone(problem.n), price), value
    set_prices(subsets, problem, price)
    subsets.tie = problem.best * min(problem.slack, 1e-9) / (4 * problem.k)
    if not minimise(subsets, (needed(problem) - total) / problem.k, master.pool + master.count, 2 * problem.n):
        return -INFINITY
    master.count += subsets.count
    value = total + problem.k * subsets.minimum
    prove(problem, subsets, value)
    return value


cdef bint close_gap(Problem *problem, Table *table, double value, double share, double work) noexcept nogil:
    """Rule out the partitions within `share` of the gap from `value`, the bound at the prices last evaluated."""
    cdef Subsets *subsets = &table.subsets
    cdef double allowance = share * (needed(problem) - value), limit = problem.budget.spent + work
    if not (list_below(subsets, subsets.minimum + listing_share(problem.k) * allowance, table.listed,
                        <int> min(work / 80, LIST_ROOM // 2), work)
            and cover(problem, table.listed, subsets.count, LIST_ROOM, subsets.price, subsets.minimum, allowance,
                      limit - problem.budget.spent)):
        return False
    prove(problem, subsets, min(value + allowance, needed(problem)))
    return True


cdef bint close_in_stages(Problem *problem, Table *table, double value, double work) noexcept nogil:
    """A short list often holds a better incumbent, which shortens the full list."""
    cdef double share = 0.125, gap
    while True:
        gap = needed(problem) - value
        if not close_gap(problem, table, value, share, work):
            return False
        if share == 1 or needed(problem) - value <= share * gap:
            return True
        share = min(1.5 * share * gap / (needed(problem) - value), 1)


cdef void pool_incumbent(Problem *problem, Master *master) noexcept nogil:
    cdef Members members[MAX_MEMBERS]
    cdef int i, c
    memset(members, 0, problem.k * sizeof(Members))
    for i in range(problem.n):
        members[problem.label[i]] |= single(i)
    for c in range(problem.k):
        master.pool[master.count + c] = Column(members[c], cost_of(problem, members[c]))
    master.count += problem.k


cdef bint price_and_cover(Problem *problem, Table *table, Clustering *clustering) noexcept nogil:
    """Improve the incumbent and the bound until they meet, and return whether they did within the budget."""
    cdef Master *master = &table.master
    cdef int n = problem.n, rounds = 0, _
    cdef uint64_t random_state = 0
    cdef double start = problem.budget.spent, closing = 0, before, value, trial, predicted, radius, work
    cdef bint settled
    guess_prices(problem, clustering, master.center)
    master.count = 0
    value = evaluate(problem, table, master.center)
    if value == -INFINITY:
        return False
    if value >= needed(problem):
        return True
    work = 1 * n * n * n
    if close_gap(problem, table, value, 1, work):
        return True
    master.center[n] = table.subsets.minimum
    start_master(master, problem)
    radius = 1 * (problem.best - value) / n
    while not exhausted(&problem.budget, 0):
        rounds += 1
        for _ in range(2):
            restart(problem, clustering, &random_state)
        pool_incumbent(problem, master)
        predicted = solve_master(master, problem, radius)
        trim_pool(master, 8 * n)
        trial = evaluate(problem, table, master.dual)
        settled = predicted - max(value, trial) < 0.02 * (problem.best - value)
        if trial > value:
            if trial - value > 0.5 * (predicted - value):
                radius *= 2
            value = trial
            memcpy(master.center, master.dual, n * sizeof(double))
            master.center[n] = table.subsets.minimum
        else:
            radius *= 0.7
        if max(value, trial) >= needed(problem):
            return True
        if trial == value or settled:
            before = problem.budget.spent
            work = (before - start - closing) * 2 * 0.25 - closing
            if settled:
                if trial < value and evaluate(problem, table, master.center) == -INFINITY:
                    return False
                if close_in_stages(problem, table, value, 2 * (before - start)):
                    return True
                radius = max(radius, (problem.best - value) / n)
            elif work > n * n * n * 1 and close_gap(problem, table, value, 1, work):
                return True
            closing += problem.budget.spent - before
    return False
