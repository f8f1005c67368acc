from libc.stdint cimport uint64_t

from ._instance cimport MAX_POINTS, Instance


cdef struct Climber:
    Instance *instance
    uint64_t random
    int next_point
    int size
    int member[MAX_POINTS]      # the start of a climb, and then its end
    double cost, f              # of that end
    double sign[MAX_POINTS]     # -1 for a member, and 1 for any other point
    double link[MAX_POINTS]     # the sum of w_j D_ij over the members j


cdef void start_at_ball(Climber *climber, const double *price) noexcept nogil
cdef void start_at_cluster(Climber *climber) noexcept nogil
cdef void climb(Climber *climber, const double *price) noexcept nogil
