"""Branch and bound over the orders in which a curve can visit the points.

A node is a sequence of small groups of some of the points, and stands for every order that visits the groups in turn.
Skipping a vertex never lengthens a path, so a bound for those points holds for all, and `GroupedChain` proves one. A
child puts one more point into one gap. `Insertion` bounds every gap for every waiting point from the node's duals, and
the search branches on the point whose children are nearest to being pruned.

A point that would share a group's vertex joins the group, which makes one child of all the gaps in and beside it. A
group whose members pull apart is split, with a child for each member that can come first, or last.

Depth-first search can stay for long under a poor choice, with a poor incumbent. So a share of the work goes to a second
search, the *scout*, which keeps a part of the best order and looks briefly for the best way to complete it.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from exactfit._core.dense cimport squared_distance
from exactfit._core.stop cimport StopFlag
from ._branching cimport Branching
from ._chain cimport Chain, first_edge, last_edge
from ._groups cimport MOST_TIED, Gap, Group, GroupedChain, all_of
from ._insertion cimport Insertion

import numpy as np

cdef double NODE_ACCURACY = 0.2    # of the way to the cutoff; rougher duals lose more nodes than they save time
cdef double LEAF_ACCURACY = 1e-12  # a leaf's bound is final, so it is solved to near rounding
cdef double MOST_PENALTY = 0.5     # of the way to the cutoff; from 0.1 to 0.5 the nodes hardly change
cdef double COLD_GAIN = 15         # in node's bounds: the tension would grow fourfold, which no warm start follows
cdef double SCOUT_SHARE = 0.3      # of the nodes at first; half or twice as much costs about a tenth more
cdef double SCOUT_PATIENCE = 10    # the share has halved after so many nodes for each pair of points
cdef int JOIN = -1  # in place of the members before a gap: anywhere in or beside the group
cdef int NO_POINT = -1


cdef struct Child:
    Gap gap
    double bound
    double rank                     # the gain, or the detour while the path is shorter than the limit
    double tension, stretch_before, stretch_after   # a warm start, unless the tension is 0


CHILD = np.dtype([("gap", [("group", np.intc), ("before", np.intc)]), ("bound", float), ("rank", float),
                  ("tension", float), ("stretch_before", float), ("stretch_after", float)])
GROUP = np.dtype([("size", np.intc), ("members", np.intc, MOST_TIED)])


@cython.final
cdef class OrderSearch(Branching):
    """A node's *level* is its number of points, its depth, plus its number of groups. A child's is always higher."""

    cdef GroupedChain grouped
    cdef Insertion insertion
    cdef Group[:, ::1] groups       # of the node at each level, from 1
    cdef Child[:, ::1] children     # its children
    cdef double[:, ::1] stretches   # and its chain's stretch
    cdef int[::1] waiting           # at depth d, the points from waiting[d] on are not yet placed
    cdef double[::1] gains, surplus  # of each gap of the present node, with a row for each waiting point
    cdef Py_ssize_t node_limit

    cdef OrderSearch scout          # None in the scout itself
    cdef int[::1] best              # the order of the last curve found
    cdef bint has_best
    cdef Py_ssize_t next_scouting   # in nodes
    cdef uint64_t random

    def __init__(self, Chain chain, const double[:, ::1] points, const double[::1] weights, bint symmetric,
                 StopFlag stop, bint is_scout=False):
        Branching.__init__(self, chain, points, weights, symmetric, stop)
        self.grouped = GroupedChain(chain, points, weights)
        self.insertion = Insertion(self.grouped)
        cdef Py_ssize_t count = points.shape[0], levels = 2 * count + 1, gaps = self.grouped.duals.shape[0]
        self.groups, self.children = np.zeros((levels, count + 1), GROUP), np.empty((levels, gaps), CHILD)
        self.stretches = np.zeros((levels, count + 1))
        self.waiting, self.best = np.zeros((2, count + 1), np.intc)
        self.gains, self.surplus = np.empty((2, (count + 1) ** 2))
        self.scout = None if is_scout else OrderSearch(chain, points, weights, False, stop, True)

    cdef void forget(self) noexcept nogil:
        self.has_best, self.random = False, 0

    cdef double search(self) noexcept nogil:
        cdef int i
        for i in range(self.points.shape[0]):
            self.waiting[i] = i
        self.grouped.measure_extent()
        self.scout.grouped.measure_extent()
        self.next_scouting = 4 * self.points.shape[0]
        self.explore(0, 0, 0)
        return self.least_closed

    cdef void explore(self, Py_ssize_t depth, Py_ssize_t size, double bound) noexcept nogil:
        """Close the node of so many points in so many groups, given a bound on it and a warm start in the chain."""
        cdef bint leaf = depth == self.points.shape[0]
        cdef Py_ssize_t count = 0
        cdef int point = NO_POINT
        cdef double base = 0
        self.nodes += 1
        cdef bint diving = self.upper == INFINITY and self.nodes <= 2 * self.points.shape[0] + 1  # to the first curve
        if not diving and (self.must_halt() or self.nodes == self.node_limit):
            self.halted = True
        else:
            base = self.solve_node(depth, size, bound)
            bound = max(bound, self.grouped.for_points(base))
        if self.halted or bound >= self.cutoff:
            pass
        elif self.is_strained(base, leaf):
            count = self.list_splits(depth + size)
        elif not leaf:
            if self.grouped.tension:
                bound = max(bound, self.choose_by_gains(depth, base, &count))
            else:
                count = self.choose_by_detours(depth)
            point = self.waiting[depth]
        if count:
            self.branch(depth, size, count, point, bound)
        else:
            self.least_closed = min(self.least_closed, bound)

    cdef double solve_node(self, Py_ssize_t depth, Py_ssize_t size, double inherited) noexcept nogil:
        """Returns the grouped chain's bound, and keeps a leaf's curve if it is the best."""
        cdef bint leaf = depth == self.points.shape[0]
        cdef double accuracy = LEAF_ACCURACY if leaf else NODE_ACCURACY * (1 - inherited / self.cutoff) + LEAF_ACCURACY
        cdef double path = self.grouped.place(&self.groups[depth + size, 0], size)
        cdef double spread = self.grouped.spread, bound = 0, base
        self.chain.work += 200
        if path <= self.chain.limit or depth == 0:
            self.chain.tension = self.chain.estimate = 0
        else:
            bound = self.chain.solve(path, self.cutoff - spread, accuracy)
        if bound >= self.cutoff and not self.grouped.has_ties:
            return bound
        base = self.grouped.certify()
        if base < self.cutoff <= bound + spread and self.chain.tension:  # rough duals may strain a group for nothing
            bound = self.chain.solve(path, INFINITY, accuracy)
            base = self.grouped.certify()
        if leaf and bound + spread < self.cutoff and self.chain.estimate + spread < self.upper:
            self.keep_curve(self.chain.estimate + spread)
            self.keep_order(&self.groups[depth + size, 0], size)
        return max(base, bound) if leaf and not self.grouped.has_ties else base

    cdef void keep_order(self, const Group *groups, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t g, placed = 0
        for g in range(1, size + 1):
            memcpy(&self.best[placed], groups[g].members, groups[g].size * sizeof(int))
            placed += groups[g].size
        self.has_best = True

    cdef inline bint is_strained(self, double base, bint leaf) noexcept nogil:
        """Whether to split a group, rather than to go on with the penalty."""
        if leaf:  # only a tie's penalty or rounding can have kept it open
            return self.grouped.has_ties
        if self.cutoff == INFINITY:
            return self.grouped.penalty > 0
        return self.grouped.penalty > MOST_PENALTY * max(self.cutoff - base, 0.0)

    cdef Py_ssize_t list_splits(self, Py_ssize_t level) noexcept nogil:
        """A child for each member that can come first or, if it is the last that pulls away, last."""
        cdef Gap gap = self.grouped.strained
        cdef const Group *group = &self.groups[level, gap.group]
        cdef int i, before, after = all_of(group) - gap.before
        cdef bint by_last = not after & (after - 1)
        for i in range(group.size):
            before = all_of(group) - (1 << i) if by_last else 1 << i
            self.children[level, i] = Child(Gap(gap.group, before), 0, before != gap.before, self.chain.tension, 0, 0)
        return group.size

    cdef double choose_by_gains(self, Py_ssize_t depth, double base, Py_ssize_t *count) noexcept nogil:
        """Return a bound on the node. Unless that closes it, choose a point, and list and count its children."""
        cdef Py_ssize_t i, e, gaps = self.grouped.gap_count, left = self.points.shape[0] - depth
        cdef int point
        cdef double gain
        self.insertion.start(False)
        for i in range(left):
            point = self.waiting[depth + i]
            self.insertion.try_point(&self.points[point, 0], self.weights[point])
            memcpy(&self.gains[i * gaps], self.insertion.edges.gain, gaps * sizeof(double))
        memcpy(&self.surplus[0], &self.gains[0], left * gaps * sizeof(double))
        cdef double total = base + self.insertion.add_up(&self.surplus[0], left, self.cutoff - base)
        cdef double bound = self.rounded_down(total)
        if bound >= self.cutoff:
            return bound

        i = self.most_promising(left, base, total)
        point = self.take(depth, depth + i)
        self.insertion.start(True)
        self.insertion.try_point(&self.points[point, 0], self.weights[point])
        cdef Child *children = &self.children[depth + self.chain.size, 0]
        for e in range(gaps):
            gain = self.insertion.edges.gain[e]
            children[e] = Child(self.grouped.gaps[e], max(base + gain, total + self.surplus[i * gaps + e]), gain,
                                self.grouped.tension, 0, 0)
            children[e].bound = self.rounded_down(children[e].bound)
            children[e].stretch_before, children[e].stretch_after = self.insertion.stretches(e, self.weights[point])
            if gain > COLD_GAIN * base:
                children[e].tension = 0
        count[0] = 1 if self.symmetric and depth == 1 else self.join_ties(children, gaps)
        return bound

    cdef inline double rounded_down(self, double total) noexcept nogil:
        """Each price is rounded as it is taken from the gains."""
        return self.grouped.for_points(total * (1 - 4 * (self.points.shape[0] + 1) * DBL_EPSILON))

    cdef Py_ssize_t most_promising(self, Py_ssize_t left, double base, double total) noexcept nogil:
        """The row of the point whose children promise the least work.

        A subtree grows steeply with the distance from its bound to the cutoff. Where there is no cutoff yet, take the
        point whose best gap is worst.
        """
        cdef Py_ssize_t i, e, choice = 0, gaps = self.grouped.gap_count
        cdef double cost, deficit, least = INFINITY, scale = 1 / (self.cutoff - base)
        for i in range(left):
            cost = 0 if self.cutoff < INFINITY else -INFINITY
            for e in range(i * gaps, (i + 1) * gaps):
                if self.cutoff == INFINITY:
                    cost = max(cost, -self.gains[e])
                elif total + self.surplus[e] < self.cutoff:
                    deficit = 1 - self.gains[e] * scale
                    cost += (deficit * deficit) * (deficit * deficit)
            if cost < least:
                least, choice = cost, i
        return choice

    cdef Py_ssize_t join_ties(self, Child *children, Py_ssize_t count) noexcept nogil:
        """Make one child of those in and beside a group that the point would tie with. Returns how many are left."""
        cdef Py_ssize_t e = 0, inner, last, kept = 0
        cdef int g
        cdef bint ties, saves_work
        cdef Child child
        while e < count:
            child, g = children[e], children[e].gap.group + 1
            if g <= self.chain.size and child.gap.before == all_of(&self.grouped.groups[g - 1]):
                last = e + all_of(&self.grouped.groups[g])
                ties = child.stretch_after == 0 and children[last].stretch_before == 0
                saves_work = max(child.bound, children[last].bound) < self.cutoff
                if ties and saves_work and self.grouped.groups[g].size < MOST_TIED:
                    for inner in range(e + 1, last + 1):
                        child.bound = min(child.bound, children[inner].bound)
                        child.rank = min(child.rank, children[inner].rank)
                    child.gap, e = Gap(g, JOIN), last
            children[kept] = child
            kept, e = kept + 1, e + 1
        return kept

    cdef Py_ssize_t choose_by_detours(self, Py_ssize_t depth) noexcept nogil:
        """With no duals to go by, and so no ties, take the point whose least detour is longest. Counts its children."""
        cdef Py_ssize_t i, e, choice = depth
        cdef double least, longest = -INFINITY
        for i in range(depth, self.points.shape[0]):
            least = INFINITY
            for e in range(depth + 1):
                least = min(least, self.detour(self.waiting[i], e))
                if least <= longest:
                    break
            if least > longest:
                longest, choice = least, i
        cdef int point = self.take(depth, choice)
        for e in range(depth + 1):
            self.children[2 * depth, e] = Child(self.grouped.gaps[e], 0, self.detour(point, e), 0, 0, 0)
        return 1 if self.symmetric and depth == 1 else depth + 1

    cdef inline double detour(self, int point, Py_ssize_t e) noexcept nogil:
        cdef const double *x = &self.points[point, 0]
        cdef bint has_a = e >= first_edge(self.chain), has_b = e <= last_edge(self.chain)
        cdef double to_a = sqrt(squared_distance(x, &self.chain.nodes[e, 0], self.chain.dim)) if has_a else 0
        cdef double to_b = sqrt(squared_distance(x, &self.chain.nodes[e + 1, 0], self.chain.dim)) if has_b else 0
        self.chain.work += 8 + self.chain.dim
        return to_a + to_b - (self.chain.span[e] if has_a and has_b else 0)

    cdef inline int take(self, Py_ssize_t depth, Py_ssize_t place) noexcept nogil:
        """Make the waiting point in this place the next."""
        self.waiting[depth], self.waiting[place] = self.waiting[place], self.waiting[depth]
        return self.waiting[depth]

    cdef void branch(self, Py_ssize_t depth, Py_ssize_t size, Py_ssize_t count, int point,
                     double bound) noexcept nogil:
        """Close the node's children, which place the point or else split a group."""
        cdef Child *children = &self.children[depth + size, 0]
        cdef Py_ssize_t i, child_size
        sort_by_rank(children, count)
        memcpy(&self.stretches[depth + size, 0], &self.chain.stretch[0], (size + 1) * sizeof(double))
        for i in range(count):
            if self.scout is not None and self.has_best and self.nodes >= self.next_scouting and self.is_searching():
                self.send_scout()
            children[i].bound = max(children[i].bound, bound)
            if children[i].bound >= self.cutoff or self.halted:
                self.least_closed = min(self.least_closed, children[i].bound)
            else:
                child_size = self.make(depth, size, &children[i], point)
                self.explore(depth + (point != NO_POINT), child_size, children[i].bound)

    cdef inline bint is_searching(self) noexcept nogil:
        return self.cutoff > 0 and not self.halted

    cdef Py_ssize_t make(self, Py_ssize_t depth, Py_ssize_t size, const Child *child, int point) noexcept nogil:
        """Write a child's groups, and its warm start. Returns the number of groups."""
        cdef Py_ssize_t g = child.gap.group, level = depth + size
        cdef Group old = self.groups[level, g]
        cdef bint joins = child.gap.before == JOIN, places = point != NO_POINT
        cdef bint splits = not joins and child.gap.before != all_of(&old)
        cdef Py_ssize_t added = splits + (places and not joins)
        cdef Group *groups = &self.groups[level + places + added, 0]
        cdef double *stretch = &self.chain.stretch[0]
        memcpy(groups, &self.groups[level, 0], (g + 1) * sizeof(Group))
        memcpy(groups + g + 1 + added, &self.groups[level, 0] + g + 1, (size - g) * sizeof(Group))
        memcpy(stretch, &self.stretches[level, 0], g * sizeof(double))
        memcpy(stretch + g + added, &self.stretches[level, g], (size + 1 - g) * sizeof(double))
        self.chain.tension = child.tension
        if joins:
            add_member(&groups[g], point)
            return size
        stretch[g] = child.stretch_before
        if splits:
            groups[g], groups[g + added] = part_of(&old, child.gap.before), part_of(&old, ~child.gap.before)
        if places:
            groups[g + 1].size, stretch[g + 1] = 0, child.stretch_after
            add_member(&groups[g + 1], point)
        return size + added

    cdef void send_scout(self) noexcept nogil:
        """Its bounds are for a few orders only, so nothing but its curve is used."""
        cdef Py_ssize_t count = self.points.shape[0], depth = self.start_scout()
        self.scout.begin(self.upper, self.tol, self.floor, 0)
        self.scout.cutoff, self.scout.work_limit, self.scout.node_limit = self.cutoff, self.work_limit, count
        self.scout.explore(depth, depth, 0)
        cdef double share = SCOUT_SHARE / (1 + self.nodes / (SCOUT_PATIENCE * count * count))
        self.next_scouting = self.nodes + <Py_ssize_t> (self.scout.nodes / share)
        if self.scout.curve_size:
            self.curve_size = self.scout.curve_size
            memcpy(&self.curve[0, 0], &self.scout.curve[0, 0], self.curve_size * self.chain.dim * sizeof(double))
            memcpy(&self.best[0], &self.scout.best[0], count * sizeof(int))
            self.lower_the_cutoff(self.scout.upper)

    cdef Py_ssize_t start_scout(self) noexcept nogil:
        """Give it the best order less a stretch and a third of the rest, maybe partly reversed. Returns its depth."""
        cdef Py_ssize_t i, count = self.points.shape[0], depth = 0, first_waiting = count
        cdef Py_ssize_t begin = self.draw(count), size = self.draw(count // 2 + 1), low, high
        cdef int *order = &self.scout.waiting[0]
        for i in range(count):
            if (i - begin + count) % count < size or self.draw(3) == 0:
                first_waiting -= 1
                order[first_waiting] = self.best[i]
            else:
                order[depth] = self.best[i]
                depth += 1
        if depth and self.draw(2):
            low = self.draw(depth)
            high = self.draw(2) * (depth - 1) if self.draw(3) else self.draw(depth)  # more often than not, an end
            reverse(order + min(low, high), order + max(low, high))
        for i in range(depth):
            self.scout.groups[2 * depth, i + 1].size = 0
            add_member(&self.scout.groups[2 * depth, i + 1], order[i])
        return depth

    cdef inline Py_ssize_t draw(self, Py_ssize_t count) noexcept nogil:
        """From 0 to count - 1, by Knuth's linear congruential generator. The sequence is always the same."""
        self.random = self.random * 6364136223846793005ULL + 1442695040888963407ULL
        return (self.random >> 32) * count >> 32


cdef inline void add_member(Group *group, int point) noexcept nogil:
    group.members[group.size] = point
    group.size += 1


cdef inline Group part_of(const Group *group, int subset) noexcept nogil:
    cdef Group part = group[0]
    cdef int i
    part.size = 0
    for i in range(group.size):
        if subset >> i & 1:
            add_member(&part, group.members[i])
    return part


cdef inline void reverse(int *first, int *last) noexcept nogil:
    while first < last:
        first[0], last[0] = last[0], first[0]
        first, last = first + 1, last - 1


cdef inline void sort_by_rank(Child *children, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Child child
    for i in range(1, count):
        child, j = children[i], i
        while j and child.rank < children[j - 1].rank:
            children[j] = children[j - 1]
            j -= 1
        children[j] = child
