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
from ._guess cimport guess_prices
from ._master cimport round_master, slack_in_use, solve_master, start_master, trim_pool
from ._moves cimport descend, restart
from ._problem cimport MAX_POINTS, Members, cost_of, everyone, exhausted, single, sum_over
from ._subsets cimport list_below, minimise, set_prices


cdef enum:  # for each point; with k more, they must fit in the pool
    NEW_COLUMNS = 4
    KEPT_COLUMNS = 8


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
    if not minimise(subsets, (needed(problem) - total) / problem.k, master.pool + master.count,
                    NEW_COLUMNS * problem.n):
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
    cdef Members members[MAX_POINTS]
    cdef int i, c
    memset(members, 0, problem.k * sizeof(Members))
    for i in range(problem.n):
        members[problem.label[i]] |= single(i)
    for c in range(problem.k):
        master.pool[master.count + c] = Column(members[c], cost_of(problem, members[c]))
    master.count += problem.k


cdef bint try_center(Problem *problem, Table *table, double *value) noexcept nogil:
    """Set `value` to the bound at the master's centre, and return whether a little work closed the gap."""
    cdef double start = problem.budget.spent
    value[0] = evaluate(problem, table, table.master.center)
    if value[0] == -INFINITY or value[0] >= needed(problem):
        return value[0] > -INFINITY
    return close_gap(problem, table, value[0], 1, 12e3 + 1.5 * (problem.budget.spent - start))


cdef bint improve_prices(Problem *problem, Table *table, Clustering *clustering, double value,
                         uint64_t *random_state) noexcept nogil:
    """Column generation in a trust region about the master's centre, where the bound is `value`."""
    cdef Master *master = &table.master
    cdef int n = problem.n
    cdef double radius = 0.7 * (problem.best - value) / n, pricing = 0, tried = 0, start, scan, trial, predicted
    cdef double gap, promise, work
    master.center[n] = table.subsets.minimum
    start_master(master, problem)
    while not exhausted(&problem.budget, 0):
        start = problem.budget.spent
        pool_incumbent(problem, master)
        predicted = solve_master(master, problem, radius)
        trim_pool(master, KEPT_COLUMNS * n)
        if round_master(master, problem, clustering.label):
            descend(problem, clustering)
        restart(problem, clustering, random_state)
        gap, scan = problem.best - value, problem.budget.spent
        promise = (predicted - value) / gap + slack_in_use(master) / n  # the share of the gap that prices may yet close
        trial = evaluate(problem, table, master.dual)
        scan, pricing = problem.budget.spent - scan, pricing + problem.budget.spent - start
        radius *= 0.6 if trial <= value else 1.5 if trial - value > 0.7 * (predicted - value) else 1
        if trial > value:
            value = trial
            memcpy(master.center, master.dual, n * sizeof(double))
            master.center[n] = table.subsets.minimum
        if value >= needed(problem):
            return True
        radius = max(min(radius, problem.best), 0.05 * (problem.best - value) / n)
        work = 3 * max(pricing, tried) if promise < 1e-3 else pricing * (2 if promise < 0.1 else 0.75)
        if work < 1.5 * max(scan, tried if trial == value else 2 * tried) and promise >= 1e-3:
            continue
        if trial < value and evaluate(problem, table, master.center) == -INFINITY:
            return False
        tried = work
        if close_in_stages(problem, table, value, work) if promise < 0.1 else close_gap(problem, table, value, 1, work):
            return True
        if promise < 1e-3 and table.subsets.count == LIST_ROOM // 2:
            return False
    return False


cdef void put_dearest_first(Problem *problem, Table *table, int *order) noexcept nogil:
    """Renumber the points by falling price, which shortens the scan of large clusters. New point i was order[i]."""
    cdef double price[MAX_POINTS]
    cdef double weight[MAX_POINTS]
    cdef int label[MAX_POINTS]
    cdef double *distance = table.subsets.after
    cdef int n = problem.n, stride = problem.stride, i, j, rank
    for i in range(n):
        price[i], weight[i], label[i] = table.master.center[i], problem.weight[i], problem.label[i]
        order[i] = i
    for i in range(1, n):
        rank = i
        while rank and price[order[rank - 1]] < price[i]:
            order[rank] = order[rank - 1]
            rank -= 1
        order[rank] = i
    memcpy(distance, problem.distance, n * stride * sizeof(double))
    for i in range(n):
        table.master.center[i], problem.weight[i], problem.label[i] = price[order[i]], weight[order[i]], label[order[i]]
        for j in range(n):
            problem.distance[i * stride + j] = distance[order[i] * stride + order[j]]


cdef bint from_first_guess(Problem *problem, Table *table, Clustering *clustering,
                           uint64_t *random_state) noexcept nogil:
    """If the guess fails, a poor incumbent is the likeliest cause and the cheapest to mend."""
    cdef double value, guessed_from
    cdef int _
    table.master.count = 0
    if try_center(problem, table, &value):
        return True
    guessed_from = problem.best
    for _ in range(problem.n // 6):
        restart(problem, clustering, random_state)
    if problem.best < guessed_from:
        guess_prices(problem, clustering, table.master.center)
        if try_center(problem, table, &value):
            return True
    return value > -INFINITY and improve_prices(problem, table, clustering, value, random_state)


cdef bint price_and_cover(Problem *problem, Table *table, Clustering *clustering) noexcept nogil:
    """Improve the incumbent and the bound until they meet, and return whether they did within the budget."""
    cdef uint64_t random_state = 0
    cdef int order[MAX_POINTS]
    cdef int i, _
    cdef bint finished
    for _ in range(problem.n // 10):
        restart(problem, clustering, &random_state)
    guess_prices(problem, clustering, table.master.center)
    if problem.n < max(20, 7 * problem.k):
        return from_first_guess(problem, table, clustering, &random_state)
    put_dearest_first(problem, table, order)
    finished = from_first_guess(problem, table, clustering, &random_state)
    memcpy(clustering.label, problem.label, problem.n * sizeof(int))
    for i in range(problem.n):
        problem.label[order[i]] = clustering.label[i]
    return finished
