"""First prices, read off the incumbent. On most small samples they are the only ones needed.

Prices that prove an incumbent give all its clusters the same f = cost - price, and put each point's price between what
its cluster would gain by losing it and what another would pay to take it. That leaves one level, -f, to choose. Too low
a level makes parts of clusters look cheap, and too high a one their unions. The shares below were tuned for speed on
Gaussian and real data, and affect nothing else.
"""

from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy

from ._moves cimport cost_to_join, gain_to_leave, tally
from ._instance cimport MAX_POINTS


cdef double USUAL_SHARE = 0.45, HIGHEST_SHARE = 0.7     # of the way from the gain to leave to the cost to join
cdef double WIDEST_SPREAD = 0.9, HIGHEST_LEVEL = 1.2    # of the dearest cluster's cost, which no split can save


cdef void guess_prices(Instance *instance, Clustering *clustering, double *price) noexcept nogil:
    """`clustering` is as `descend` left it."""
    cdef double spread[MAX_POINTS]
    cdef double total_spread[MAX_POINTS]
    cdef double lowest_level[MAX_POINTS]
    cdef double dearest = 0, usual = 0, level, join
    cdef int i, c
    cdef bint alone
    if memcmp(clustering.label, instance.label, instance.n * sizeof(int)):
        memcpy(clustering.label, instance.label, instance.n * sizeof(int))
        tally(instance, clustering)
    for c in range(instance.k):
        lowest_level[c], total_spread[c] = -clustering.cost[c], 0
        dearest = max(dearest, clustering.cost[c])
    for i in range(instance.n):
        price[i], join = min(max(gain_to_leave(instance, clustering, i), 0), dearest), INFINITY
        for c in range(instance.k):
            join = join if c == clustering.label[i] else min(join, cost_to_join(instance, clustering, i, c))
        spread[i] = max(min(join - price[i], WIDEST_SPREAD * dearest), 1e-3 * price[i] + 1e-9 * dearest)
        lowest_level[clustering.label[i]] += price[i]
        total_spread[clustering.label[i]] += spread[i]
    level = HIGHEST_LEVEL * dearest
    for c in range(instance.k):
        alone = clustering.size[c] == 1  # then its price is the level, and only the cost to join limits it
        usual += (lowest_level[c] + (1 if alone else USUAL_SHARE) * total_spread[c]) / instance.k
        level = min(level, lowest_level[c] + (1 if alone else HIGHEST_SHARE) * total_spread[c])
    level = min(level, usual)
    for i in range(instance.n):
        c = clustering.label[i]
        price[i] += spread[i] / total_spread[c] * (level - lowest_level[c])
    instance.budget.spent += instance.n * (10 + instance.k + 0.1 * instance.n)
