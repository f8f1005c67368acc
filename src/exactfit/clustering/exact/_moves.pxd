from libc.stdint cimport uint64_t

from ._problem cimport MAX_POINTS, Problem


cdef struct Clustering:
    int label[MAX_POINTS]
    int size[MAX_POINTS]
    double mass[MAX_POINTS]
    double cost[MAX_POINTS]
    double link[MAX_POINTS * MAX_POINTS]    # (k, stride): the sum of w_j D_ij over a cluster's members j


cdef double tally(const Problem *problem, Clustering *clustering) noexcept nogil
cdef void descend(Problem *problem, Clustering *clustering) noexcept nogil
cdef void seed(Problem *problem, Clustering *clustering) noexcept nogil
cdef void restart(Problem *problem, Clustering *clustering, uint64_t *state) noexcept nogil


cdef inline double cost_to_join(const Problem *problem, const Clustering *clustering, int i, int c) noexcept nogil:
    cdef double w = problem.weight[i]
    return w * (clustering.link[c * problem.stride + i] - clustering.cost[c]) / (clustering.mass[c] + w)


cdef inline double gain_to_leave(const Problem *problem, const Clustering *clustering, int i) noexcept nogil:
    cdef int c = clustering.label[i]
    cdef double w = problem.weight[i], rest = clustering.mass[c] - w
    if clustering.size[c] == 1 or rest <= 0:
        return 0
    return w * (clustering.link[c * problem.stride + i] - clustering.cost[c]) / rest
