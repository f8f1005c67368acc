"""Local search for subsets whose cost is far below their price. It only proposes them, and proves nothing."""

from libc.math cimport INFINITY
from libc.string cimport memset

from ._instance cimport below
from ._pairwise cimport tiles


cdef enum:
    BOLD_STEPS = 3  # in which every point that gains by moving does so; after them only the best, which cannot cycle
    STEPS = 8  # a climb that is not at a peak by then is seldom near a high one


cdef void start_at_ball(Climber *climber, const double *price) noexcept nogil:
    """The points that the next point in turn would serve as a centre, were their prices up to twice as high."""
    cdef const Instance *instance = climber.instance
    cdef int center = climber.next_point % instance.n, i
    cdef const double *row = instance.distance + center * instance.stride
    cdef double stretch = 1 + below(&climber.random, 100) / 100.0
    climber.next_point, climber.size = center + 1, 0
    for i in range(instance.n):
        climber.member[climber.size] = i
        climber.size += (instance.weight[i] * row[i] < stretch * price[i]) | (i == center)


cdef void start_at_cluster(Climber *climber) noexcept nogil:
    """One of the incumbent's, at random."""
    cdef const Instance *instance = climber.instance
    cdef int cluster = instance.label[below(&climber.random, instance.n)], i
    climber.size = 0
    for i in range(instance.n):
        climber.member[climber.size] = i
        climber.size += instance.label[i] == cluster


cdef void climb(Climber *climber, const double *price) noexcept nogil:
    """Move points in and out by Hartigan's rule, with their prices as a reward for being in."""
    cdef Instance *instance = climber.instance
    cdef const double *weight = instance.weight
    cdef double gain[MAX_POINTS]
    cdef int moving[MAX_POINTS]
    cdef int n = instance.n, count = climber.size, step, i, j, best
    cdef double mass, cost, paid, least_gain = 1e-12 * instance.best
    memset(climber.link, 0, instance.stride * sizeof(double))
    for i in range(n):
        climber.sign[i] = 1
    for j in range(count):
        moving[j] = climber.member[j]
    for step in range(STEPS + 1):
        for i in moving[:count]:
            tiles.add_row(climber.link, climber.sign[i] * weight[i], instance.distance + i * instance.stride, 0, n,
                          climber.link)
            climber.sign[i] = -climber.sign[i]
        instance.budget.spent += n * (1.6 + 0.12 * count) + 20
        climber.size, mass, cost, paid = 0, 0, 0, 0
        for i in range(n):
            climber.member[climber.size] = i
            climber.size += climber.sign[i] < 0
        for i in climber.member[:climber.size]:
            mass += weight[i]
            cost += weight[i] * climber.link[i]
            paid += price[i]
        if not climber.size:
            climber.cost, climber.f = 0, INFINITY
            return
        cost /= 2 * mass
        climber.cost, climber.f = cost, cost - paid
        for i in range(n):  # times the mass after the move, to save a division
            gain[i] = climber.sign[i] * (price[i] * (mass + climber.sign[i] * weight[i])
                                         - weight[i] * (climber.link[i] - cost))
        count = 0
        for i in range(n):
            moving[count] = i
            count += gain[i] > least_gain
        if not count:
            return
        if step >= BOLD_STEPS:
            best = moving[0]
            for i in moving[:count]:
                best = i if gain[i] > gain[best] else best
            moving[0], count = best, 1
