from libc.stdint cimport uint64_t

from ._instance cimport MAX_POINTS, Instance


cdef struct Clustering:
    int label[MAX_POINTS]
    int size[MAX_POINTS]
    double mass[MAX_POINTS]
    double cost[MAX_POINTS]
    double link[MAX_POINTS * MAX_POINTS]    # (k, stride): the sum of w_j D_ij over a cluster's members j


cdef double tally(const Instance *instance, Clustering *clustering) noexcept nogil
cdef void descend(Instance *instance, Clustering *clustering) noexcept nogil
cdef void seed(Instance *instance, Clustering *clustering) noexcept nogil
cdef void restart(Instance *instance, Clustering *clustering, uint64_t *state) noexcept nogil


cdef inline double cost_to_join(const Instance *instance, const Clustering *clustering, int i, int c) noexcept nogil:
    cdef double w = instance.weight[i]
    return w * (clustering.link[c * instance.stride + i] - clustering.cost[c]) / (clustering.mass[c] + w)


cdef inline double gain_to_leave(const Instance *instance, const Clustering *clustering, int i) noexcept nogil:
    cdef int c = clustering.label[i]
    cdef double w = instance.weight[i], rest = clustering.mass[c] - w
    if clustering.size[c] == 1 or rest <= 0:
        return 0
    return w * (clustering.link[c * instance.stride + i] - clustering.cost[c]) / rest
