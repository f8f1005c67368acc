"""Count the realisable patterns that extend one prefix, depth first.

A pattern stays realisable when a point is deleted, so a prefix that fails ends its whole subtree. Each node inherits
its parent's vectors, and most need one new vector at most. A node that fails the strict test is tried again with the
lenient one only if the failure was in doubt; its subtree then counts only among the ties.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from exactfit.shattering._grouping cimport Cover, Grouping
from exactfit.shattering._separator cimport MAX_POINTS, Mask, Pattern, bit


@cython.final
cdef class Walk:
    cdef Grouping strict, lenient
    cdef int64_t quota, work_limit, clear, tied
    cdef int waiting
    cdef int waiting_depth[MAX_POINTS + 2]
    cdef Mask waiting_high[MAX_POINTS + 2]

    cdef inline int64_t work(self) noexcept nogil:
        return self.strict.separator.work + self.lenient.separator.work

    cdef inline void postpone(self, int depth, Mask high) noexcept nogil:
        self.waiting_depth[self.waiting], self.waiting_high[self.waiting] = depth, high
        self.waiting += 1

    cdef void visit(self, int depth, Mask high, const Cover *parent, bint is_clear) noexcept nogil:
        cdef Pattern pattern = Pattern(high, ~high & (bit(depth) - 1 if depth < MAX_POINTS else ~(<Mask>0)))
        cdef Cover cover
        cdef bint realised = False
        if self.work() > self.quota or self.strict.should_halt() or self.lenient.should_halt():
            self.postpone(depth, high)
            return
        if is_clear:
            inherit(&cover, parent)
            self.strict.work_limit = self.work_limit - self.lenient.separator.work
            realised = is_clear = self.strict.realise(pattern, &cover)
        if not realised and self.strict.separator.doubtful and not self.strict.halted:
            inherit(&cover, parent)
            self.lenient.work_limit = self.work_limit - self.strict.separator.work
            realised = self.lenient.realise(pattern, &cover)
        if self.strict.halted or self.lenient.halted:
            self.postpone(depth, high)
        elif realised and depth == self.strict.separator.n:
            self.clear += is_clear
            self.tied += not is_clear
        elif realised:
            self.visit(depth + 1, high, &cover, is_clear)
            self.visit(depth + 1, high | bit(depth), &cover, is_clear)


cdef inline void inherit(Cover *cover, const Cover *parent) noexcept nogil:
    cover.count = parent.count
    memcpy(cover.serves, parent.serves, parent.count * sizeof(Pattern))


def count_subtree(Grouping strict not None, Grouping lenient not None, int depth, Mask high, int64_t quota):
    """Walk the patterns whose first `depth` points are high on `high`, until the work done passes `quota`.

    A pattern that is under way is finished, unless the two tests together pass the strict one's work limit.

    Returns the patterns realised with room to spare, those realised only within the tolerance, the work done, and the
    prefixes that were not reached, deepest first.
    """
    cdef Walk walk = Walk()
    cdef Cover empty
    empty.count = 0
    walk.strict, walk.lenient = strict, lenient
    walk.quota, walk.work_limit = quota, strict.work_limit
    with nogil:
        walk.visit(depth, high, &empty, True)
    waiting = [(walk.waiting_depth[i], walk.waiting_high[i]) for i in range(walk.waiting)]
    return walk.clear, walk.tied, walk.work(), waiting
