cimport cython
from libc.stdint cimport int64_t, uint64_t

ctypedef uint64_t Mask          # a set of points, one bit each

cdef extern from *:
    int lowest "__builtin_ctzll"(Mask) nogil
    int size "__builtin_popcountll"(Mask) nogil

cdef enum:
    MAX_POINTS = 64  # a set of points is the bits of one word


cdef struct Pattern:
    Mask high
    Mask low


cdef struct ActiveSet:
    # The shortest vector that meets some constraints with equality, and the QR factors of their normals.
    int count
    int point[MAX_POINTS + 1]
    double sign[MAX_POINTS + 1]             # +1 for a high point, -1 for a low one
    double multiplier[MAX_POINTS + 1]
    double vector[MAX_POINTS]
    double basis[(MAX_POINTS + 1) * MAX_POINTS]     # Q, one row of `width` entries for each constraint
    double triangle[(MAX_POINTS + 1) * MAX_POINTS]  # R, stored by columns of `width` entries


cdef inline Mask bit(int point) noexcept nogil:
    return (<Mask>1) << point


cdef inline bint within(Mask part, Mask whole) noexcept nogil:
    return part & ~whole == 0


@cython.final
cdef class Separator:
    cdef int n, width
    cdef const double[:, ::1] points
    cdef double high_target[MAX_POINTS]
    cdef double low_target[MAX_POINTS]
    cdef double shift, slack
    cdef bint doubtful
    cdef int64_t work
    cdef Mask base_high
    cdef ActiveSet base, trial

    cdef bint separate(self, Pattern wanted, Pattern *proof) noexcept nogil
    cdef bint solve(self, ActiveSet *state, Pattern wanted) noexcept nogil
    cdef bint enter(self, ActiveSet *state, double violation) noexcept nogil
    cdef double orthogonalise(self, ActiveSet *state, int slot) noexcept nogil
    cdef void drop(self, ActiveSet *state, int slot) noexcept nogil
    cdef Pattern satisfied(self, const double *vector) noexcept nogil
    cdef bint refutes(self, ActiveSet *state, Pattern *support) noexcept nogil
