from libc.stdint cimport uint64_t

from ._master cimport Master
from ._moves cimport Clustering
from ._instance cimport Column, Instance
from ._screen cimport Screen
from ._subsets cimport Subsets


cdef enum:
    LIST_ROOM = 1 << 19  # columns; pages that are never reached take no memory


cdef struct Table:
    Subsets subsets
    bint screened  # whether `screen` does the passes over the subsets
    Screen screen
    Master master
    Column listed[LIST_ROOM]


cdef inline double needed(const Instance *instance) noexcept nogil:
    return instance.best * (1 - instance.slack)


cdef inline double total_of(const double *price, int n) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(n):
        total += price[i]
    return total


cdef inline double tie_of(const Instance *instance) noexcept nogil:
    return instance.best * min(instance.slack, 1e-9) / (4 * instance.k)


cdef void prove(Instance *instance, const double *price, double minimum, double value) noexcept nogil
cdef double evaluate(Instance *instance, Table *table, const double *price) noexcept nogil
cdef bint close_gap(Instance *instance, Table *table, double value, double share, double work) noexcept nogil
cdef double consult_master(Instance *instance, Master *master, Clustering *clustering, double radius,
                           uint64_t *random_state) noexcept nogil
cdef double next_radius(const Instance *instance, double radius, double value, double predicted,
                        double trial) noexcept nogil
cdef void put_dearest_first(Instance *instance, Table *table, double *prices, int *order) noexcept nogil
cdef void restore_order(Instance *instance, const int *order) noexcept nogil
cdef bint price_and_cover(Instance *instance, Table *table, Clustering *clustering) noexcept nogil
