"""Mend prices until no subset that local search can find has a lower f than the incumbent's clusters, which are level.

Such prices prove the incumbent optimal, and on real data they nearly always exist if it is. Each subset is one linear
inequality on them, and a few dozen decide. So this is the relaxation method of Agmon, Motzkin and Schoenberg: move past
the plane of any inequality that fails, and keep within the prices that leave the clusters level. It proves nothing.
"""

from libc.string cimport memset

from ._climbs cimport climb, start_at_ball, start_at_cluster
from ._instance cimport Instance, below, cost_of_list, exhausted


cdef double OVERSHOOT = 1.6  # past the plane: more ends sooner, but leaves the prices off centre for the next rival

cdef enum:
    MAX_SWEEPS = 150  # over the rivals after a new one; if they are not all met by then, they seldom can be
    RIVAL_STARTS = 30  # of a hundred climbs, which start at a known rival
    CLUSTER_STARTS = 10  # and at one of the incumbent's clusters; the others start at balls


cdef void start_repair(Repair *repair) noexcept nogil:
    """The prices must leave the incumbent's clusters level, as `guess_prices` does. The climber must be set up."""
    cdef const Instance *instance = repair.climber.instance
    cdef int i
    repair.count = 0
    repair.tolerance = 0.7 * instance.slack * instance.best / instance.k  # the rest of the slack is for ties
    memset(repair.mass, 0, instance.k * sizeof(double))
    for i in range(instance.n):
        repair.mass[instance.label[i]] += instance.weight[i]
    start_at_cluster(&repair.climber)
    repair.level = cost_of_list(instance, repair.climber.member, repair.climber.size)
    for i in repair.climber.member[:repair.climber.size]:
        repair.level -= repair.price[i]


cdef inline double lead_of(const Repair *repair, const Rival *rival) noexcept nogil:
    cdef double lead = repair.level - rival.cost
    cdef int j
    for j in range(rival.size):
        lead += repair.price[rival.member[j]]
    return lead


cdef void move_past(Repair *repair, const Rival *rival, double lead) noexcept nogil:
    """Lower the rival's prices in proportion to their weights, and raise each cluster's so that all stay level.

    For each unit of the step, a cluster of mass M that shares a mass m with the rival gets (m - d) / M back for each
    unit of weight, and its f rises by d. The shortest step that undoes the lead has those shares add up to one.
    """
    cdef Instance *instance = repair.climber.instance
    cdef double back[MAX_POINTS]
    cdef double shares = -1, inverses = 0, speed, rise, step
    cdef int c, i, j
    memset(back, 0, instance.k * sizeof(double))
    for j in range(rival.size):
        back[instance.label[rival.member[j]]] += instance.weight[rival.member[j]]
    for c in range(instance.k):
        shares += back[c] / repair.mass[c]
        inverses += 1 / repair.mass[c]
    rise = shares / inverses
    speed = -rise
    for c in range(instance.k):
        speed += back[c] * (1 - (back[c] - rise) / repair.mass[c])
        back[c] = (back[c] - rise) / repair.mass[c]
    instance.budget.spent += 30 + 6 * instance.k + instance.n
    if not speed > 1e-9 / inverses:  # it is one of the clusters, and leads only by rounding
        return
    step = OVERSHOOT * lead / speed
    for i in range(instance.n):
        repair.price[i] += step * instance.weight[i] * back[instance.label[i]]
    for j in range(rival.size):
        repair.price[rival.member[j]] -= step * instance.weight[rival.member[j]]
    repair.level += step * rise


cdef bint meet_rival(Repair *repair) noexcept nogil:
    """Add the set at which the climber stands, and return whether prices were found under which no rival leads."""
    cdef Climber *climber = &repair.climber
    cdef Rival *rival = &repair.rivals[repair.count]
    cdef int _, j
    cdef double lead
    cdef bint moved
    if repair.count == MAX_RIVALS:
        return False
    repair.count += 1
    rival.size, rival.cost = climber.size, climber.cost
    for j in range(climber.size):
        rival.member[j] = climber.member[j]
    for _ in range(MAX_SWEEPS):
        moved = False
        for j in range(repair.count - 1, -1, -1):
            lead = lead_of(repair, &repair.rivals[j])
            climber.instance.budget.spent += 4 + 0.7 * repair.rivals[j].size
            if lead > repair.tolerance:
                move_past(repair, &repair.rivals[j], lead)
                moved = True
        if not moved:
            return True
    return False


cdef bint repair_prices(Repair *repair) noexcept nogil:
    """Return whether as many climbs in a row as there are points have found no subset that leads."""
    cdef Climber *climber = &repair.climber
    cdef const Rival *rival
    cdef int quiet = 0, kind, j
    while quiet < climber.instance.n:
        kind = below(&climber.random, 100)
        if kind < RIVAL_STARTS and repair.count:
            rival = &repair.rivals[below(&climber.random, repair.count)]
            climber.size = rival.size
            for j in range(rival.size):
                climber.member[j] = rival.member[j]
        elif kind >= 100 - CLUSTER_STARTS:
            start_at_cluster(climber)
        else:
            start_at_ball(climber, repair.price)
        climb(climber, repair.price)
        quiet += 1
        if climber.f < repair.level - repair.tolerance:
            quiet = 0
            if not meet_rival(repair):
                return False
        if exhausted(&climber.instance.budget, 0):
            return False
    return True
