cimport cython

from ._chain cimport Chain


cdef enum:
    MOST_POINTS = 96  # beyond this, even a low cutoff takes longer than the other bounds
    MOST_TIED = 4  # a group of so many has 14 inner gaps, and one more point would make them 30
    MOST_GAPS = MOST_POINTS // MOST_TIED * 15 + 1


cdef struct Group:
    int size
    int members[MOST_TIED]


cdef struct Gap:                    # a place in an order, which is an edge of the chain if it follows a whole group
    int group                       # from 1; group 0 is the first terminal, and has no members
    int before                      # one bit for each of the group's members that come before it


@cython.final
cdef class GroupedChain:
    cdef Chain chain
    cdef const double[:, ::1] points
    cdef const double[::1] weights
    cdef double extent              # the greatest norm of a point or a terminal
    cdef const Group *groups
    cdef bint has_ties
    cdef double spread              # the loss of the points about their groups' centres

    # These are set by `certify`.
    cdef Py_ssize_t gap_count
    cdef Gap gaps[MOST_GAPS]
    cdef double[:, ::1] duals       # of each gap
    cdef double[:, ::1] vertices    # where the duals put each group and terminal
    cdef double[::1] give           # the greatest inverse weight in each
    cdef double tension             # no dual is longer
    cdef double penalty             # what inner duals that are longer than the chain's have cost the bound
    cdef Gap strained               # the inner gap with the longest dual
    cdef double strain              # and that dual's length
    cdef double rounding

    cdef void measure_extent(self) noexcept nogil
    cdef double place(self, const Group *groups, Py_ssize_t count) noexcept nogil
    cdef double certify(self) noexcept nogil
    cdef void list_inner_gaps(self, int g) noexcept nogil
    cdef double for_points(self, double bound) noexcept nogil


cdef inline int all_of(const Group *group) noexcept nogil:
    return (1 << group.size) - 1
