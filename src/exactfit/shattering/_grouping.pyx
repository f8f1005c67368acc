"""Can the minimum of k vectors realise one pattern?

It can exactly when the low points fall into at most k groups, each served by one vector that also keeps every high
point high. That is a colouring problem whose constraints come from `Separator`. Its answers are kept as bit masks: a
vector serves every subset of what it serves, and no superset of a refuted set can be served.
"""

cimport cython
from libc.stdint cimport int64_t

from exactfit._core.stop cimport StopFlag
from exactfit.shattering._separator cimport Mask, Pattern, Separator, bit, lowest, size, within


cdef int64_t POLL_WORK = 100_000     # some 20 microseconds, so that reading the clock costs nothing


cdef inline void remember(Proofs *proofs, Pattern proof) noexcept nogil:
    if proofs.count < MAX_PROOFS:
        proofs.items[proofs.count] = proof
        proofs.count += 1
    else:
        proofs.items[proofs.next_victim] = proof
        proofs.next_victim = (proofs.next_victim + 1) % MAX_PROOFS


cdef inline void keep_relevant(Proofs *proofs, Mask high, bint feasible) noexcept nogil:
    """Keep the proofs that hold with these high points, so that a look-up need only compare low points."""
    cdef int i, kept = 0
    cdef Pattern proof
    for i in range(proofs.count):
        proof = proofs.items[i]
        proofs.items[kept] = proof
        kept += within(high, proof.high) if feasible else within(proof.high, high)
    proofs.count = kept


cdef inline Mask unserved(Mask low, const Cover *cover) noexcept nogil:
    cdef int group
    for group in range(cover.count):
        low &= ~cover.serves[group].low
    return low


@cython.final
cdef class Grouping:
    """Gives up, and sets `halted`, once `stop` is set or the separator has done `work_limit` operations."""

    def __init__(self, Separator separator not None, int k, StopFlag stop not None, int64_t work_limit):
        self.separator, self.k, self.stop, self.work_limit = separator, min(k, separator.n), stop, work_limit

    def groups(self, Mask high, Mask low):
        """The low points that each vector serves in some realisation of the pattern, or None."""
        cdef Cover cover
        cdef bint found
        cover.count = 0
        with nogil:
            found = self.realise(Pattern(high, low), &cover)
        return [cover.serves[group].low & low for group in range(cover.count)] if found else None

    cdef bint realise(self, Pattern pattern, Cover *cover) noexcept nogil:
        """`cover` comes in as a hint, usually the cover of the pattern less one point. A no is void if `halted`."""
        if pattern.high != self.high:
            self.high = pattern.high
            keep_relevant(&self.feasible, self.high, True)
            keep_relevant(&self.infeasible, self.high, False)
        if self.k == 1 or not pattern.low:
            cover.count = 1
            return self.serve(pattern.low, &cover.serves[0])
        return self.repair(pattern.low, cover) or self.search(pattern.low, cover)

    cdef bint repair(self, Mask low, Cover *cover) noexcept nogil:
        """Keep the groups that can still be served, and place the other points greedily."""
        cdef Mask rest = low, group_points
        cdef int group, point, kept = 0
        for group in range(cover.count):
            group_points = cover.serves[group].low & rest
            cover.serves[kept] = cover.serves[group]
            if group_points and (within(self.high, cover.serves[kept].high)
                                 or self.serve(group_points, &cover.serves[kept])):
                self.members[kept] = group_points
                rest &= ~group_points
                kept += 1
        cover.count = kept
        while rest:
            point = lowest(rest)
            if cover.count < self.k:
                group = cover.count
                if not self.serve(bit(point), &cover.serves[group]):
                    return False
                self.members[group] = 0
                cover.count += 1
            else:
                for group in range(cover.count - 1, -1, -1):
                    if self.serve(self.members[group] | bit(point), &cover.serves[group]):
                        break
                else:
                    return False
            self.members[group] |= cover.serves[group].low & rest
            rest &= ~self.members[group]
        return True

    cdef bint search(self, Mask low, Cover *cover) noexcept nogil:
        """Try each low point alone, then each pair, and only then backtrack over groups."""
        cdef Pattern serves
        cdef Mask rest = low, partners
        cdef int point, partner
        while rest:
            point = lowest(rest)
            rest &= rest - 1
            if not self.serve(bit(point), &serves):
                return False
            self.conflicts[point] = 0
        rest = low
        while rest:
            if self.should_halt():
                return False
            point = lowest(rest)
            rest &= rest - 1
            partners = rest
            while partners:
                partner = lowest(partners)
                if self.serve(bit(point) | bit(partner), &serves):
                    partners &= ~serves.low
                else:
                    self.conflicts[point] |= bit(partner)
                    self.conflicts[partner] |= bit(point)
                    partners &= partners - 1
        cover.count = 0
        return self.assign(low, cover)

    cdef bint assign(self, Mask low, Cover *cover) noexcept nogil:
        """Branch on the group of one point that no vector serves yet. Empty groups are alike, so one is tried."""
        cdef Mask waiting = unserved(low, cover)
        if not waiting:
            return True
        if self.should_halt():
            return False
        cdef int group, groups = cover.count, point = self.most_constrained(waiting, groups)
        cdef Pattern before
        if groups < self.k:
            self.members[groups], cover.serves[groups] = 0, Pattern(0, 0)
        for group in range(min(groups + 1, self.k)):
            before = cover.serves[group]
            if (not self.conflicts[point] & self.members[group]
                    and self.serve(self.members[group] | bit(point), &cover.serves[group])):
                self.members[group] |= bit(point)
                cover.count = max(groups, group + 1)
                if self.assign(low, cover):
                    return True
                self.members[group] &= ~bit(point)
                cover.serves[group], cover.count = before, groups
        return False

    cdef int most_constrained(self, Mask candidates, int groups) noexcept nogil:
        """The point in conflict with the most groups, and then with the most other candidates."""
        cdef Mask rest = candidates
        cdef int point, group, score, best = 0, best_score = -1
        self.separator.work += 8 * size(candidates) * (groups + 2)
        while rest:
            point = lowest(rest)
            rest &= rest - 1
            if not self.conflicts[point] and best_score >= 0:
                continue
            score = size(self.conflicts[point] & candidates)
            for group in range(groups):
                score += 64 * (self.conflicts[point] & self.members[group] != 0)
            if score > best_score:
                best, best_score = point, score
        return best

    cdef bint serve(self, Mask group, Pattern *serves) noexcept nogil:
        """Whether one vector serves the group and the current high points. `serves` changes only on a yes."""
        cdef int i
        cdef Pattern proof
        self.separator.work += 32 + self.feasible.count + self.infeasible.count
        for i in range(self.feasible.count - 1, -1, -1):
            if within(group, self.feasible.items[i].low):
                serves[0] = self.feasible.items[i]
                return True
        for i in range(self.infeasible.count - 1, -1, -1):
            if within(self.infeasible.items[i].low, group):
                return False
        if not self.separator.separate(Pattern(self.high, group), &proof):
            remember(&self.infeasible, proof)
            return False
        remember(&self.feasible, proof)
        serves[0] = proof
        return True

    cdef bint should_halt(self) noexcept nogil:
        if self.separator.work >= self.next_poll and not self.halted:
            self.next_poll = self.separator.work + POLL_WORK
            self.halted = self.separator.work > self.work_limit or self.stop.poll()
        return self.halted
