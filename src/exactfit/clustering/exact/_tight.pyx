"""The subset table for larger samples, on which one pass over the subsets costs as much as thousands of local searches.

So local search finds the prices. `_repair` seeks ones that leave no gap, and a single pass is then the whole proof. If
there are none, the master finds the best that there are, and `_cover` closes the gap.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from exactfit._core.stop cimport StopFlag
from ._climbs cimport Climber, climb, start_at_ball
from ._guess cimport guess_prices
from ._instance cimport (MAX_MEMBERS, MAX_POINTS, Column, Members, exhausted, list_members, single, sum_over)
from ._master cimport Master, slack_in_use, start_master
from ._moves cimport restart
from ._repair cimport meet_rival, repair_prices, start_repair
from ._table cimport (LIST_ROOM, close_gap, consult_master, evaluate, needed, next_radius, prove,
                      put_dearest_first, restore_order, tie_of, total_of)

import numpy as np

from ._low_dimension import least_f


cdef enum:
    MAX_PASSES = 5  # in one repair: each finds a subset that local search missed, which seldom happens twice
    MAX_BOX_COLUMNS = 6

cdef enum Ending:
    PROVEN, GAP, OUT_OF_WORK

cdef double SETTLED = 0.02, LAST_SETTLED = 1e-3  # shares of the gap that prices may yet close when a pass is worth it
cdef double CLEAR_PASS = 60  # operations for each pair of points, of which a pass that falls behind spends a tenth
cdef double LISTING_PASSES = 12, LEAST_LISTING = 1e6  # the work of a first try at the gap; nine in ten need no more


cdef bint boxes_are_quicker(const Instance *instance) noexcept nogil:
    """Their time is exponential in the columns, and the screen's in a cluster's points."""
    if instance.rows == NULL or not 1e-200 < instance.unit < 1e200:
        return False
    return instance.columns <= MAX_BOX_COLUMNS and instance.n >= (4 * instance.columns + 6) * instance.k


cdef double evaluate_by_boxes(Instance *instance, Repair *repair) noexcept with gil:
    """Like `evaluate`, and leaves the climber at the subset that holds the bound down."""
    cdef Climber *climber = &repair.climber
    cdef int n = instance.n, i
    cdef double price[MAX_POINTS]
    cdef double allowed = min(instance.budget.limit - instance.budget.spent, instance.pass_limit)
    points = np.empty((n, instance.columns))
    cdef double[:, ::1] view = points
    for i in range(n):
        price[i] = max(repair.price[i], 0.0)
        memcpy(&view[i, 0], instance.rows + instance.row[i] * instance.columns, instance.columns * sizeof(double))
    minimum, members, work = least_f(
        points, np.array(<double[:n]> &instance.weight[0]), np.array(<double[:n]> &price[0]), instance.unit,
        repair.level - repair.tolerance, tie_of(instance), allowed, <StopFlag> instance.budget.stop)
    instance.budget.spent += work
    climber.size = len(members)
    for i in range(climber.size):
        climber.member[i] = members[i]
    cdef double value = total_of(price, n) + instance.k * minimum
    if value > -INFINITY:
        prove(instance, price, minimum, value)
    return value


cdef double evaluate_by_screen(Instance *instance, Table *table, Repair *repair) noexcept nogil:
    table.master.count = 0
    cdef double value = evaluate(instance, table, repair.price)
    repair.climber.size = table.screen.lowest_size if value > -INFINITY else 0
    memcpy(repair.climber.member, table.screen.lowest, repair.climber.size * sizeof(int))
    return value


cdef Ending seek_tight_prices(Instance *instance, Table *table, Repair *repair) noexcept nogil:
    cdef double value
    cdef int _
    for _ in range(MAX_PASSES):
        if not repair_prices(repair):
            break
        if boxes_are_quicker(instance):
            value = evaluate_by_boxes(instance, repair)
        else:
            value = evaluate_by_screen(instance, table, repair)
        if value == -INFINITY:
            return OUT_OF_WORK
        if value >= needed(instance):
            return PROVEN
        climb(&repair.climber, repair.price)
        if not (repair.climber.f < repair.level - repair.tolerance and meet_rival(repair)):
            break
    return OUT_OF_WORK if exhausted(&instance.budget, 0) else GAP


cdef inline Members members_of(Climber *climber) noexcept nogil:
    cdef Members members = 0
    cdef int i
    for i in climber.member[:climber.size]:
        members |= single(i)
    return members


cdef double least_in_pool(const Master *master, const double *price) noexcept nogil:
    cdef double least = 0
    cdef int i
    for i in range(master.count):
        least = min(least, master.pool[i].cost - sum_over(master.pool[i].members, price))
    return least


cdef bint is_pooled(const Master *master, int first, Members members) noexcept nogil:
    cdef int i
    for i in range(first, master.count):
        if master.pool[i].members == members:
            return True
    return False


cdef double estimate(Instance *instance, Master *master, Climber *climber, const double *price) noexcept nogil:
    """The least f that local search finds, from balls and from the basis. Subsets that beat the pool join it."""
    cdef double known = least_in_pool(master, price), least = known
    cdef int first = master.count, start
    cdef Members members
    for start in range(instance.n):
        members = master.basis[start].column.members
        if members and start % 2:
            climber.size = list_members(members, climber.member)
        else:
            start_at_ball(climber, price)
        climb(climber, price)
        if climber.f < known - tie_of(instance) and not is_pooled(master, first, members_of(climber)):
            master.pool[master.count] = Column(members_of(climber), climber.cost)
            master.count += 1
            least = min(least, climber.f)
    instance.budget.spent += 10.0 * master.count
    return least


cdef void hand_to_master(Instance *instance, Master *master, Repair *repair) noexcept nogil:
    cdef int c, j
    master.count = 0
    for c in range(repair.count):
        master.pool[master.count] = Column(0, repair.rivals[c].cost)
        for j in range(repair.rivals[c].size):
            master.pool[master.count].members |= single(repair.rivals[c].member[j])
        master.count += 1
    memcpy(master.center, repair.price, instance.n * sizeof(double))
    start_master(master, instance)


cdef bint generate_columns(Instance *instance, Table *table, Repair *repair, Clustering *clustering) noexcept nogil:
    """Column generation by local search, from the repair's prices."""
    cdef Master *master = &table.master
    cdef Climber *climber = &repair.climber
    cdef int n = instance.n, k = instance.k
    cdef double predicted, least, trial, promise, start, settled = SETTLED, work = 0
    hand_to_master(instance, master, repair)
    master.center[n] = min(estimate(instance, master, climber, master.center), repair.level - repair.tolerance)
    cdef double value = total_of(master.center, n) + k * master.center[n], radius = 0.7 * (instance.best - value) / n
    while not exhausted(&instance.budget, 0):
        predicted = consult_master(instance, master, clustering, radius, &climber.random)
        least = estimate(instance, master, climber, master.dual)
        trial = total_of(master.dual, n) + k * least
        master.center[n] = min(master.center[n], least_in_pool(master, master.center))
        value = total_of(master.center, n) + k * master.center[n]
        promise = (predicted - value) / (instance.best - value) + slack_in_use(master) / n
        radius = next_radius(instance, radius, value, predicted, trial)
        if trial > value:
            value, master.center[n] = trial, least
            memcpy(master.center, master.dual, n * sizeof(double))
        if value < needed(instance) and promise > settled:
            continue
        start = instance.budget.spent
        value = evaluate(instance, table, master.center)
        if value == -INFINITY or value >= needed(instance):
            return value > -INFINITY
        master.center[n] = table.subsets.minimum
        work = max(3 * work, LISTING_PASSES * (instance.budget.spent - start), LEAST_LISTING)
        if close_gap(instance, table, value, 1, work):
            return True
        if promise < LAST_SETTLED and table.subsets.count == LIST_ROOM // 2:
            return False
        settled = max(settled / 4, LAST_SETTLED)
    return False


cdef bint prove_in_order(Instance *instance, Table *table, Repair *repair, Clustering *clustering) noexcept nogil:
    """If there are no tight prices, a poor incumbent is the likeliest cause and the cheapest to mend."""
    cdef double before = INFINITY
    cdef int _
    cdef Ending ending
    while instance.best < before:
        before = instance.best
        guess_prices(instance, clustering, repair.price)
        start_repair(repair)
        ending = seek_tight_prices(instance, table, repair)
        if ending != GAP:
            return ending == PROVEN
        for _ in range(instance.n // 2):
            restart(instance, clustering, &repair.climber.random)
    return instance.n <= MAX_MEMBERS and generate_columns(instance, table, repair, clustering)


cdef bint is_clear(Instance *instance, Table *table, Repair *repair, Clustering *clustering) noexcept nogil:
    """Whether the first prices prove the first incumbent in a short pass, as for clusters that are far apart."""
    cdef double pass_limit = instance.pass_limit
    guess_prices(instance, clustering, repair.price)
    instance.pass_limit = min(pass_limit, CLEAR_PASS * instance.n * instance.n)
    cdef double value = evaluate_by_screen(instance, table, repair)
    instance.pass_limit, instance.forecast = pass_limit, 0
    return value >= needed(instance)


cdef bint prove_by_prices(Instance *instance, Table *table, Repair *repair, Clustering *clustering) noexcept nogil:
    """Improve the incumbent and the bound until they meet, and return whether they did within the budget."""
    cdef double price[MAX_POINTS]
    cdef int order[MAX_POINTS]
    cdef int _
    repair.price, table.screened = price, True
    repair.climber.instance, repair.climber.random, repair.climber.next_point = instance, 0, 0
    if is_clear(instance, table, repair, clustering):
        return True
    for _ in range(2 + 2 * instance.k):
        restart(instance, clustering, &repair.climber.random)
    guess_prices(instance, clustering, price)
    put_dearest_first(instance, table, price, order)
    cdef bint finished = prove_in_order(instance, table, repair, clustering)
    restore_order(instance, order)
    return finished
