from ._distances cimport Sample


cdef extern from "frontier/frontier.h" nogil:
    enum:
        FRONTIER_POINTS, FRONTIER_CLUSTERS, FRONTIER_ROW

    ctypedef struct Frontier:
        int n, k, count
        float spread


cdef bint within_reach(int n, int k) noexcept nogil
cdef double sweep(Frontier *frontier, const Sample *sample, int k, bint insist, int *label) noexcept nogil
