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
from ._instance cimport MAX_MEMBERS, MAX_POINTS, Members, cost_of, exhausted, single
from ._screen cimport screen_subsets, set_screen
from ._subsets cimport begin_listing, begin_minimising, scan_subsets, set_prices


cdef enum:  # for each point; with k more, they must fit in the pool
    NEW_COLUMNS = 4  # in a round: more save passes over the table, but slow the simplex
    KEPT_COLUMNS = 8  # between rounds: twice the new ones, so that few must be found again


cdef void prove(Instance *instance, const double *price, double minimum, double value) noexcept nogil:
    """Sums of n terms, each at most `size` for a unit of mass, feed n suffixes' minima, in each of k clusters."""
    cdef double size = instance.best + abs(minimum)
    cdef int i
    for i in range(instance.n):
        size += abs(price[i])
    instance.bound = max(instance.bound, value - 4 * DBL_EPSILON * instance.n * instance.n * instance.k * size)


cdef inline bint pass_over(Table *table) noexcept nogil:
    return screen_subsets(&table.screen) if table.screened else scan_subsets(&table.subsets)


cdef double evaluate(Instance *instance, Table *table, const double *price) noexcept nogil:
    """The bound at these prices, or -inf if the budget runs out. Subsets that hold it down join the pool."""
    cdef Subsets *subsets = &table.subsets
    cdef Master *master = &table.master
    cdef double total = total_of(price, instance.n), value
    cdef double wanted = (needed(instance) - total) / instance.k if instance.n <= MAX_MEMBERS else -INFINITY
    set_prices(subsets, instance, price)
    if table.screened:
        set_screen(&table.screen, subsets)
    subsets.tie = tie_of(instance)
    begin_minimising(subsets, wanted, master.pool + master.count, NEW_COLUMNS * instance.n)
    if not pass_over(table):
        return -INFINITY
    master.count += subsets.count
    value = total + instance.k * subsets.minimum
    prove(instance, price, subsets.minimum, value)
    return value


cdef bint close_gap(Instance *instance, Table *table, double value, double share, double work) noexcept nogil:
    """Rule out the partitions within `share` of the gap from `value`, the bound at the prices last evaluated."""
    cdef Subsets *subsets = &table.subsets
    cdef double allowance = share * (needed(instance) - value), limit = instance.budget.spent + work
    begin_listing(subsets, subsets.minimum + listing_share(instance.k) * allowance, table.listed,
                  <int> min(work / 80, LIST_ROOM // 2), work)
    if not (pass_over(table) and cover(instance, table.listed, subsets.count, LIST_ROOM, subsets.price,
                                       subsets.minimum, allowance, limit - instance.budget.spent)):
        return False
    prove(instance, subsets.price, subsets.minimum, min(value + allowance, needed(instance)))
    return True


cdef bint close_in_stages(Instance *instance, Table *table, double value, double work) noexcept nogil:
    """A short list often holds a better incumbent, which shortens the full list."""
    cdef double share = 0.125, gap
    while True:
        gap = needed(instance) - value
        if not close_gap(instance, table, value, share, work):
            return False
        if share == 1 or needed(instance) - value <= share * gap:
            return True
        share = min(1.5 * share * gap / (needed(instance) - value), 1)


cdef void pool_incumbent(Instance *instance, Master *master) noexcept nogil:
    cdef Members members[MAX_MEMBERS]
    cdef int i, c
    memset(members, 0, instance.k * sizeof(Members))
    for i in range(instance.n):
        members[instance.label[i]] |= single(i)
    for c in range(instance.k):
        master.pool[master.count + c] = Column(members[c], cost_of(instance, members[c]))
    master.count += instance.k


cdef bint try_center(Instance *instance, Table *table, double *value) noexcept nogil:
    """Set `value` to the bound at the master's centre, and return whether a little work closed the gap."""
    cdef double start = instance.budget.spent
    value[0] = evaluate(instance, table, table.master.center)
    if value[0] == -INFINITY or value[0] >= needed(instance):
        return value[0] > -INFINITY
    return close_gap(instance, table, value[0], 1, 12e3 + 1.5 * (instance.budget.spent - start))


cdef double consult_master(Instance *instance, Master *master, Clustering *clustering, double radius,
                           uint64_t *random_state) noexcept nogil:
    """Set the master's best prices within the radius, and return the bound that it predicts. Also seek an incumbent."""
    pool_incumbent(instance, master)
    cdef double predicted = solve_master(master, instance, radius)
    trim_pool(master, KEPT_COLUMNS * instance.n)
    if round_master(master, instance, clustering.label):
        descend(instance, clustering)
    restart(instance, clustering, random_state)
    return predicted


cdef double next_radius(const Instance *instance, double radius, double value, double predicted,
                        double trial) noexcept nogil:
    """The bound was `value` at the centre. The master's prices were `predicted` to give one bound, and gave `trial`."""
    radius *= 0.6 if trial <= value else 1.5 if trial - value > 0.7 * (predicted - value) else 1
    return max(min(radius, instance.best), 0.05 * (instance.best - max(value, trial)) / instance.n)


cdef bint improve_prices(Instance *instance, Table *table, Clustering *clustering, double value,
                         uint64_t *random_state) noexcept nogil:
    """Column generation in a trust region about the master's centre, where the bound is `value`."""
    cdef Master *master = &table.master
    cdef int n = instance.n
    cdef double radius = 0.7 * (instance.best - value) / n, pricing = 0, tried = 0, start, scan, trial, predicted
    cdef double gap, promise, work
    master.center[n] = table.subsets.minimum
    start_master(master, instance)
    while not exhausted(&instance.budget, 0):
        start = instance.budget.spent
        predicted = consult_master(instance, master, clustering, radius, random_state)
        gap, scan = instance.best - value, instance.budget.spent
        promise = (predicted - value) / gap + slack_in_use(master) / n  # the share of the gap that prices may yet close
        trial = evaluate(instance, table, master.dual)
        scan, pricing = instance.budget.spent - scan, pricing + instance.budget.spent - start
        radius = next_radius(instance, radius, value, predicted, trial)
        if trial > value:
            value = trial
            memcpy(master.center, master.dual, n * sizeof(double))
            master.center[n] = table.subsets.minimum
        if value >= needed(instance):
            return True
        work = 3 * max(pricing, tried) if promise < 1e-3 else pricing * (2 if promise < 0.1 else 0.75)
        if work < 1.5 * max(scan, tried if trial == value else 2 * tried) and promise >= 1e-3:
            continue
        if trial < value and evaluate(instance, table, master.center) == -INFINITY:
            return False
        tried = work
        if close_in_stages(instance, table, value, work) if promise < 0.1 else close_gap(instance, table, value, 1,
                                                                                         work):
            return True
        if promise < 1e-3 and table.subsets.count == LIST_ROOM // 2:
            return False
    return False


cdef void put_dearest_first(Instance *instance, Table *table, double *prices, int *order) noexcept nogil:
    """Renumber the points by falling price, which shortens the scan of large clusters. New point i was order[i]."""
    cdef double price[MAX_POINTS]
    cdef double weight[MAX_POINTS]
    cdef int label[MAX_POINTS]
    cdef int row[MAX_POINTS]
    cdef double *distance = table.subsets.after
    cdef int n = instance.n, stride = instance.stride, i, j, rank
    for i in range(n):
        price[i], weight[i], label[i] = prices[i], instance.weight[i], instance.label[i]
        row[i], order[i] = instance.row[i], i
    for i in range(1, n):
        rank = i
        while rank and price[order[rank - 1]] < price[i]:
            order[rank] = order[rank - 1]
            rank -= 1
        order[rank] = i
    memcpy(distance, instance.distance, n * stride * sizeof(double))
    for i in range(n):
        prices[i], instance.row[i] = price[order[i]], row[order[i]]
        instance.weight[i], instance.label[i] = weight[order[i]], label[order[i]]
        for j in range(n):
            instance.distance[i * stride + j] = distance[order[i] * stride + order[j]]


cdef void restore_order(Instance *instance, const int *order) noexcept nogil:
    """Of the incumbent's labels alone, once the search is over."""
    cdef int label[MAX_POINTS]
    cdef int i
    memcpy(label, instance.label, instance.n * sizeof(int))
    for i in range(instance.n):
        instance.label[order[i]] = label[i]


cdef bint from_first_guess(Instance *instance, Table *table, Clustering *clustering,
                           uint64_t *random_state) noexcept nogil:
    """If the guess fails, a poor incumbent is the likeliest cause and the cheapest to mend."""
    cdef double value, guessed_from
    cdef int _
    table.master.count = 0
    if try_center(instance, table, &value):
        return True
    guessed_from = instance.best
    for _ in range(instance.n // 6):
        restart(instance, clustering, random_state)
    if instance.best < guessed_from:
        guess_prices(instance, clustering, table.master.center)
        if try_center(instance, table, &value):
            return True
    return value > -INFINITY and improve_prices(instance, table, clustering, value, random_state)


cdef bint price_and_cover(Instance *instance, Table *table, Clustering *clustering) noexcept nogil:
    """Improve the incumbent and the bound until they meet, and return whether they did within the budget."""
    cdef uint64_t random_state = 0
    cdef int order[MAX_POINTS]
    cdef int _
    cdef bint finished
    table.screened = False
    for _ in range(instance.n // 10):
        restart(instance, clustering, &random_state)
    guess_prices(instance, clustering, table.master.center)
    if instance.n < max(20, 7 * instance.k):
        return from_first_guess(instance, table, clustering, &random_state)
    put_dearest_first(instance, table, table.master.center, order)
    finished = from_first_guess(instance, table, clustering, &random_state)
    restore_order(instance, order)
    return finished
