from ._instance cimport MAX_POINTS, Instance


cdef enum:
    MAX_CLUSTERS = 63  # one bit each


cdef struct Group:
    double mass, cost
    const double *link  # to each later point l: the sum of w_j D_jl over the members j


cdef struct Tree:
    Instance *instance
    double best, cutoff             # for the suffix being solved
    int label[MAX_POINTS]
    int best_label[MAX_POINTS]
    Group group[MAX_CLUSTERS]
    Group best_group[MAX_CLUSTERS]
    double optimum[MAX_POINTS + 1]  # of each suffix solved so far
    double links[(MAX_POINTS + 1) * MAX_POINTS]     # a row of zeros, then one for the cluster that each point joined


cdef bint search(Instance *instance, Tree *tree) noexcept nogil
