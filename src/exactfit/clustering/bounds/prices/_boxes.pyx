"""Branch and bound on the profit of a cluster: the sum of its members' prices, less its cost.

A node holds the clusters whose mean lies in a box, that contain the node's inside points, and whose other members are
among its undecided points. On one axis, let y be a point's offset from the middle of the box, and |c| <= h the mean's.
The members have sum w y = c sum w, so for any tilt t their cost on that axis is

    sum w (y^2 - c^2)  >=  sum w (y^2 - h^2 - 2 t y - 2 |t| h).

That is a sum over members. Call a point's price less its terms on all axes its surplus: the node's profits are at most
the weighted sum of the inside points' surpluses and the positive ones of the undecided. The error is second order in
the box's size, and a few subgradient steps on the tilts dispose of boxes that hold no cluster's own mean.

Two rules decide points. Defying a surplus lowers the node's bound by that much, which may cross the threshold. And if
a member is farther from the mean than its price, or a non-member nearer, moving it raises the profit by the difference:
impossible for the best cluster, and for a listed one by more than the `leeway` between the threshold and the best.

The centre may be confined within limits. The best centre is then its members' mean moved inside them, so in a box that
touches a limit the mean may lie beyond that face. The inequality still holds there if the tilt is at least h towards
it. A listing wants only clusters whose mean is within the limits, and has no such cases.

Rounding: offsets are taken from the middle of the box or from an inside point, so they are exact to a relative eps at
any scale. Each bound adds `roundoff` times the sum of its terms' magnitudes.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

import numpy as np

from exactfit._core.stop cimport StopFlag
from ._box_tiles cimport BOX_PADDING, BoxPoints, BoxScratch, BoxTiles, BoxTotals, box_tiles


cdef const BoxTiles *tiles = box_tiles()

cdef enum:
    MAX_DEPTH = 120     # deeper nodes are handed back, like those past the work limit
    SHORT_LIST = 128    # a longer list is copied only once a quarter of it is decided, which bounds the arena
    CACHED = 8192       # a longer list costs more a point
    TILT_STEPS = 2  # tries to tighten a box's bound before it is split; each is a pass over its points
    KEPT_CENTERS = 32  # good centres handed back besides the best; the ascent climbs from each
    POLL_WORK = 100_000  # operations between looks at the stop flag: well under a millisecond

cdef double OVERSHOOT = 2       # of the step that would bring a linear bound down to the threshold
cdef double BOX_SHARE = 0.8     # a listing splits boxes while they cause this share of a bound's excess
cdef double LONGEST_STEP = 4    # in units of the distance from the active points' mean to the box

cdef enum:  # a node's vectors; FIRST is the inside points' first moment about ANCHOR, the first of them
    LOW, HIGH, TILT, ANCHOR, FIRST, VECTORS


cdef struct Node:
    BoxPoints undecided
    double *vectors
    double *arena           # free space for its descendants' lists
    Py_ssize_t depth
    Py_ssize_t inside_count
    double inside_mass
    double inside_price
    double inside_second    # their second moment about ANCHOR
    double bound


cdef struct Relaxed:
    double bound
    double margin
    double mass


@cython.final
cdef class Explorer:
    """Searches one node depth first, up to a limit on work; the nodes that it leaves are in `open`.

    A node is a tuple of its bound, its undecided and its inside points and its first three vectors followed by the
    low and high limits. With a `leeway`, every cluster that profits more than the threshold goes to `clusters`.
    Otherwise the threshold rises to `slack` above the best profit seen, and `centers` has the best and the last few
    centres that profit more than `notable`.
    """
    cdef readonly double threshold
    cdef readonly Py_ssize_t work, setup_work
    cdef readonly list open, clusters
    cdef double slack, notable, best, leeway, roundoff, total_mass
    cdef Py_ssize_t r, work_limit, next_poll, noted
    cdef double[:, ::1] notable_centers
    cdef const double[:, ::1] limits
    cdef bint confined
    cdef int[::1] inside, kept
    cdef BoxScratch scratch
    cdef double *arena_end
    # Of the node in hand. The inside points' moments and the active points' mean are about the middle of its box.
    cdef double[::1] middle, half, inside_first, mean, slope
    cdef double inside_second
    cdef StopFlag stop

    def __init__(self, double threshold, double slack, double notable, double leeway, Py_ssize_t work_limit,
                 StopFlag stop):
        self.threshold, self.slack, self.notable, self.leeway = threshold, slack, notable, leeway
        self.work_limit, self.stop = work_limit, stop
        self.open, self.clusters = [], []

    @property
    def centers(self):
        return np.array(self.notable_centers[:min(self.noted, KEPT_CENTERS) + (self.noted > 0)])

    def search(self, const double[:, ::1] points, const double[::1] weights, const double[::1] prices, node):
        """Neither the prices nor the threshold may be negative."""
        cdef const int[::1] undecided = node[1], inside = node[2]
        cdef Py_ssize_t i, axis, count = undecided.shape[0], room = count + BOX_PADDING, r = points.shape[1]
        cdef double[:, ::1] scratch = np.empty((5, room))
        cdef double[::1] arena = np.empty((r + 3) * (5 * room + MAX_DEPTH * (min(count, SHORT_LIST) + BOX_PADDING)))
        vectors_array = np.zeros((MAX_DEPTH + 2, VECTORS, r))
        vectors_array[0, :ANCHOR], self.limits = node[3][:ANCHOR], node[3][ANCHOR:]
        self.confined = self.leeway == 0 and np.isfinite(self.limits).any()
        cdef double[:, :, ::1] vectors = vectors_array
        cdef Node root
        root.vectors, root.arena, root.bound = &vectors[0, 0, 0], &arena[0], node[0]
        root.depth = root.inside_count = 0
        root.inside_mass = root.inside_price = root.inside_second = 0
        self.r, self.arena_end = r, &arena[0] + arena.shape[0]
        self.scratch = BoxScratch(&scratch[0, 0], &scratch[1, 0], &scratch[2, 0], &scratch[3, 0], &scratch[4, 0])
        self.inside, self.kept = np.empty(room + inside.shape[0], np.intc), np.empty(room, np.intc)
        self.notable_centers = np.empty((1 + KEPT_CENTERS, r))
        self.middle, self.half, self.mean, self.inside_first, self.slope = np.empty((5, r))
        self.roundoff = 8 * DBL_EPSILON * (count + inside.shape[0] + r + 8)
        self.work = self.setup_work = 100_000 + 8 * r * (count + inside.shape[0])
        self.work_limit += self.work
        with nogil:
            self.new_list(&root, count)
            for i in range(count):
                root.undecided.price[i], root.undecided.weight[i] = prices[undecided[i]], weights[undecided[i]]
                root.undecided.identity[i] = undecided[i]
                self.total_mass += weights[undecided[i]]
                for axis in range(r):
                    root.undecided.coordinates[axis * root.undecided.stride + i] = points[undecided[i], axis]
            for i in range(inside.shape[0]):
                self.admit(&root, inside[i], weights[inside[i]], prices[inside[i]], &points[inside[i], 0], 1)
            self.total_mass += root.inside_mass
            self.explore(&root)
        self.inside = self.kept = None

    cdef inline double *vector(self, const Node *node, Py_ssize_t which) noexcept nogil:
        return node.vectors + which * self.r

    cdef inline void new_list(self, Node *node, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t column, stride = (count + BOX_PADDING - 1) // BOX_PADDING * BOX_PADDING
        cdef double *start = node.arena
        node.undecided = BoxPoints(count, stride, self.r, start, start + stride, start + 2 * stride, start + 3 * stride)
        node.arena += (self.r + 3) * stride
        for column in range(self.r + 3 if count else 0):
            memset(start + (column + 1) * stride - BOX_PADDING, 0, BOX_PADDING * sizeof(double))

    cdef inline void admit(self, Node *node, int identity, double weight, double price, const double *point,
                           Py_ssize_t stride) noexcept nogil:
        cdef double *anchor = self.vector(node, ANCHOR)
        cdef Py_ssize_t axis
        cdef double offset
        for axis in range(self.r if node.inside_count == 0 else 0):
            anchor[axis] = point[axis * stride]
        for axis in range(self.r):
            offset = point[axis * stride] - anchor[axis]
            self.vector(node, FIRST)[axis] += weight * offset
            node.inside_second += weight * offset * offset
        self.inside[node.inside_count] = identity
        node.inside_count += 1
        node.inside_mass += weight
        node.inside_price += weight * price

    cdef inline void admit_undecided(self, Node *node, const BoxPoints *points, Py_ssize_t i) noexcept nogil:
        self.admit(node, <int> points.identity[i], points.weight[i], points.price[i], points.coordinates + i,
                   points.stride)

    cdef double center_box(self, const Node *node) noexcept nogil:
        """Set the box's middle and half widths and the inside's moments about it; return their terms' magnitude."""
        cdef Py_ssize_t axis
        cdef double low, high, shift, first, size = node.inside_price + node.inside_second
        self.inside_second = node.inside_second
        for axis in range(self.r):
            low, high = self.vector(node, LOW)[axis], self.vector(node, HIGH)[axis]
            self.middle[axis] = 0.5 * (low + high)
            self.half[axis] = max(high - self.middle[axis], self.middle[axis] - low) * (1 + 16 * DBL_EPSILON)
            shift, first = self.vector(node, ANCHOR)[axis] - self.middle[axis], self.vector(node, FIRST)[axis]
            self.inside_first[axis] = first + node.inside_mass * shift
            self.inside_second += shift * (first + self.inside_first[axis])
            size += node.inside_mass * (shift * shift + self.half[axis] * self.half[axis])
        return size

    cdef Relaxed relax(self, const Node *node, double size) noexcept nogil:
        """The bound under the node's tilt. Leaves the surpluses in `scratch` and, unless it prunes, sets `mean`."""
        cdef const double *tilt = self.vector(node, TILT)
        cdef double bonus = 0, profit = node.inside_price - self.inside_second, tilt_size = 0
        cdef Py_ssize_t axis
        for axis in range(self.r):
            bonus += self.half[axis] * (self.half[axis] + 2 * fabs(tilt[axis]))
            profit += 2 * tilt[axis] * self.inside_first[axis]
            tilt_size += tilt[axis] * tilt[axis]
            self.mean[axis] = self.inside_first[axis]
        cdef BoxTotals totals = tiles.weigh(&node.undecided, &self.middle[0], tilt, bonus, &self.scratch)
        cdef double margin = self.roundoff * (size + self.total_mass * tilt_size), mass = totals.mass + node.inside_mass
        cdef double bound = profit + totals.profit + node.inside_mass * bonus + margin
        self.work += (node.undecided.count + 40) * (self.r + 3) // 3
        if bound > self.threshold and mass > 0:
            tiles.add_offsets(&node.undecided, &self.middle[0], &self.scratch, &self.mean[0])
            profit = node.inside_price - self.inside_second + totals.base - margin
            for axis in range(self.r):
                self.mean[axis] /= mass
                profit += mass * self.mean[axis] * self.mean[axis]
            self.note(profit, mass, &self.middle[0])
        return Relaxed(bound, margin, mass)

    cdef inline void note(self, double profit, double mass, const double *origin) noexcept nogil:
        """Take account of a cluster with this profit, whose mean is `mean` away from the origin."""
        cdef double beyond
        cdef Py_ssize_t axis
        if self.leeway > 0 or profit <= self.notable:
            return
        for axis in range(self.r if self.confined else 0):
            beyond = max((self.limits[LOW, axis] - origin[axis]) - self.mean[axis],
                         self.mean[axis] - (self.limits[HIGH, axis] - origin[axis]), 0.0)
            profit -= (1 - self.roundoff) * mass * beyond * beyond
        if profit <= self.notable:
            return
        for axis in range(self.r):
            self.notable_centers[1 + self.noted % KEPT_CENTERS, axis] = origin[axis] + self.mean[axis]
            if profit > self.best:
                self.notable_centers[0, axis] = origin[axis] + self.mean[axis]
        self.noted, self.best = self.noted + 1, max(self.best, profit)
        self.threshold = max(self.threshold, profit + self.slack)

    cdef inline bint touches(self, const Node *node, Py_ssize_t side, Py_ssize_t axis) noexcept nogil:
        return self.confined and self.vector(node, side)[axis] == self.limits[side, axis]

    cdef inline double allowed_tilt(self, const Node *node, Py_ssize_t axis, double tilt) noexcept nogil:
        if self.touches(node, HIGH, axis):
            return max(tilt, self.half[axis])
        return min(tilt, -self.half[axis]) if self.touches(node, LOW, axis) else tilt

    cdef bint lean(self, Node *node, Relaxed relaxed) noexcept nogil:
        """One subgradient step on the tilts, against the active points' mean. Returns whether there was one to take."""
        cdef double *tilt = self.vector(node, TILT)
        cdef double mean, moved, step, length = 0
        cdef Py_ssize_t axis
        for axis in range(self.r):
            mean = self.mean[axis]
            if tilt[axis] == 0:
                self.slope[axis] = mean - min(max(mean, -self.half[axis]), self.half[axis])
            else:
                self.slope[axis] = mean + (self.half[axis] if tilt[axis] > 0 else -self.half[axis])
            if self.allowed_tilt(node, axis, tilt[axis] - self.slope[axis]) == tilt[axis]:
                self.slope[axis] = 0
            length += self.slope[axis] * self.slope[axis]
        if length == 0:
            return False
        step = min(LONGEST_STEP, OVERSHOOT * (relaxed.bound - self.threshold) / (2 * relaxed.mass * length))
        for axis in range(self.r):
            moved = tilt[axis] - step * self.slope[axis]
            tilt[axis] = self.allowed_tilt(node, axis, moved if moved * tilt[axis] >= 0 else 0)
        return True

    cdef void keep(self, Node *node, Py_ssize_t count) noexcept nogil:
        """Give the node a list of its own, of the points in `kept`."""
        cdef BoxPoints old = node.undecided
        cdef Py_ssize_t column, j
        cdef const double *source
        cdef double *target
        self.new_list(node, count)
        for column in range(self.r + 3):
            source, target = old.price + column * old.stride, node.undecided.price + column * node.undecided.stride
            for j in range(count):
                target[j] = source[self.kept[j]]
        self.work += count * (self.r + 3)

    cdef void settle(self, Node *node, double room) noexcept nogil:
        """Decide the points that the two rules decide, where `room` is how far the bound is above the threshold.

        The undecided fill `kept` from its start and the newly inside from its end, without a branch to mispredict.
        """
        cdef BoxPoints old = node.undecided
        cdef Py_ssize_t i, j, count = 0, joining = old.count
        cdef double weight, stake
        cdef bint is_in
        for i in range(old.count):
            weight = self.scratch.weight[i]
            stake = weight * self.scratch.surplus[i]
            is_in = (stake > room) | (weight * self.scratch.worst[i] > self.leeway)
            self.kept[count] = self.kept[joining] = i
            count += (not is_in) & (weight > 0) & (stake >= -room)
            joining -= is_in
        self.work += 4 * old.count
        if count < old.count and (old.count <= SHORT_LIST or 4 * count <= 3 * old.count):
            for j in range(joining + 1, old.count + 1):
                self.admit_undecided(node, &old, self.kept[j])
            self.keep(node, count)

    cdef bint must_hand_back(self, const Node *node) noexcept nogil:
        if self.work > self.next_poll:
            self.next_poll = self.work + POLL_WORK
            if self.stop.poll():
                self.work_limit = 0
        return (self.work > self.work_limit or node.depth == MAX_DEPTH
                or node.arena + 2 * (self.r + 3) * node.undecided.stride > self.arena_end)

    cdef Relaxed tighten(self, Node *node) noexcept nogil:
        """Lower the node's bound. A tilt that does worse than the parent's bound is halved for the children."""
        cdef Py_ssize_t step, axis
        cdef Relaxed relaxed
        cdef double size = self.center_box(node)
        size += tiles.screen(&node.undecided, &self.middle[0], &self.half[0], self.leeway, 1 - self.roundoff,
                             &self.scratch)
        self.work += (node.undecided.count + 100) * (self.r + 3) * (5 if node.undecided.count > CACHED else 1) // 2
        for axis in range(self.r if self.confined else 0):
            self.vector(node, TILT)[axis] = self.allowed_tilt(node, axis, self.vector(node, TILT)[axis])
        for step in range(TILT_STEPS + 1):
            relaxed = self.relax(node, size)
            node.bound = min(node.bound, relaxed.bound)
            if node.bound <= self.threshold or relaxed.mass == 0 or step == TILT_STEPS or not self.lean(node, relaxed):
                break
        for axis in range(self.r if relaxed.bound > node.bound else 0):
            self.vector(node, TILT)[axis] *= 0.5
        return relaxed

    cdef int explore(self, Node *node) except -1 nogil:
        if node.bound <= self.threshold:
            return 0
        if node.undecided.count == 0:
            return self.finish(node)
        if self.must_hand_back(node):
            return self.hand_back(node)
        cdef Py_ssize_t axis, widest = 0
        for axis in range(self.r if self.confined else 0):
            if self.touches(node, LOW, axis) and self.touches(node, HIGH, axis):  # no tilt suits both faces
                self.center_box(node)
                return self.split_box(node, axis, True)
        cdef Relaxed relaxed = self.tighten(node)
        if node.bound <= self.threshold:
            return 0
        cdef double room = relaxed.bound - self.threshold, box_error = 0
        self.settle(node, room + relaxed.margin)
        if node.undecided.count == 0:
            return self.finish(node)
        for axis in range(self.r):
            box_error += relaxed.mass * self.half[axis] * self.half[axis]
            if self.half[axis] > self.half[widest]:
                widest = axis
        if (node.undecided.count <= 2 or box_error <= relaxed.margin + (BOX_SHARE * room if self.leeway > 0 else 0)
                or self.half[widest] <= 4 * DBL_EPSILON * fabs(self.middle[widest])):
            return self.decide_point(node)
        return self.split_box(node, widest, self.mean[widest] > 0)

    cdef inline void copy(self, Node *child, const Node *node) noexcept nogil:
        child[0] = node[0]
        child.vectors += VECTORS * self.r
        child.depth += 1
        memcpy(child.vectors, node.vectors, VECTORS * self.r * sizeof(double))

    cdef int split_box(self, Node *node, Py_ssize_t axis, bint upper_first) except -1 nogil:
        """The half with the active points' mean should go first, since it may raise the threshold."""
        cdef Node child
        cdef double middle = self.middle[axis]
        cdef int turn
        if self.touches(node, LOW, axis) or self.touches(node, HIGH, axis):
            self.vector(node, TILT)[axis] = 0
        for turn in range(2):
            self.copy(&child, node)
            self.vector(&child, LOW if turn != upper_first else HIGH)[axis] = middle
            self.explore(&child)
        return 0

    cdef int decide_point(self, Node *node) except -1 nogil:
        cdef Node child
        cdef BoxPoints old = node.undecided
        cdef Py_ssize_t j
        for j in range(old.count - 1):
            self.kept[j] = j
        self.keep(node, old.count - 1)
        self.copy(&child, node)
        self.admit_undecided(&child, &old, old.count - 1)
        self.explore(&child)
        self.copy(&child, node)
        return self.explore(&child)

    cdef int finish(self, const Node *node) except -1 nogil:
        """A single cluster is left. It is listed only if its mean is in the box, so that few are listed twice."""
        cdef const double *anchor = self.vector(node, ANCHOR)
        cdef Py_ssize_t axis
        cdef bint in_box = True
        if node.inside_count == 0:
            return 0
        cdef double blur, spread = sqrt(node.inside_second / node.inside_mass)
        cdef double profit = node.inside_price - node.inside_second
        profit += 2 * self.roundoff * (node.inside_price + node.inside_second)
        for axis in range(self.r):
            self.mean[axis] = self.vector(node, FIRST)[axis] / node.inside_mass
            profit += node.inside_mass * self.mean[axis] * self.mean[axis]
            blur = self.roundoff * (fabs(anchor[axis]) + spread)
            in_box &= (self.vector(node, LOW)[axis] - blur <= anchor[axis] + self.mean[axis]
                       <= self.vector(node, HIGH)[axis] + blur)
        self.note(profit, node.inside_mass, anchor)
        if self.leeway > 0 and in_box and profit > self.threshold:
            self.work += 2000 + 2 * node.inside_count
            with gil:
                self.clusters.append(np.array(self.inside[:node.inside_count]))
        return 0

    cdef int hand_back(self, const Node *node) except -1 with gil:
        undecided = np.array(<double[:node.undecided.count]> node.undecided.identity, np.intc)
        vectors = np.concatenate([<double[:ANCHOR, :self.r]> node.vectors, self.limits])
        self.work += 25_000 + 4 * (node.undecided.count + node.inside_count)
        self.open.append((node.bound, undecided, np.array(self.inside[:node.inside_count]), vectors))
        return 0
