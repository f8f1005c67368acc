cimport cython
from libc.stdint cimport int64_t

from exactfit._core.stop cimport StopFlag
from exactfit.shattering._separator cimport MAX_POINTS, Mask, Pattern, Separator


cdef enum:
    MAX_PROOFS = 512  # remembered: each can save a separation, but all are scanned before one


cdef struct Proofs:
    int count
    int next_victim                 # once the list is full, new proofs overwrite old ones in turn
    Pattern items[MAX_PROOFS]


cdef struct Cover:
    # Vectors that together realise a pattern, each known only by the points that it serves.
    int count
    Pattern serves[MAX_POINTS]


@cython.final
cdef class Grouping:
    cdef Separator separator
    cdef StopFlag stop
    cdef int k
    cdef int64_t work_limit, next_poll
    cdef readonly bint halted
    cdef Mask high
    cdef Proofs feasible, infeasible
    cdef Mask conflicts[MAX_POINTS]
    cdef Mask members[MAX_POINTS]

    cdef bint realise(self, Pattern pattern, Cover *cover) noexcept nogil
    cdef bint repair(self, Mask low, Cover *cover) noexcept nogil
    cdef bint search(self, Mask low, Cover *cover) noexcept nogil
    cdef bint assign(self, Mask low, Cover *cover) noexcept nogil
    cdef int most_constrained(self, Mask candidates, int groups) noexcept nogil
    cdef bint serve(self, Mask group, Pattern *serves) noexcept nogil
    cdef bint should_halt(self) noexcept nogil
