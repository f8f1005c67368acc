"""The searches that find a proof's hints: trees of splits for given prices, trees of assignments, and intervals.

Nothing here has to be right for a proof to be sound. Each search follows the checker's rule step by step, with a little
more margin, so that the checker reaches the bound that the search reports. Trees are searched depth first, and
`in_levels` puts their nodes in the checker's order.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, rint
from libc.string cimport memcpy

import numpy as np

from exactfit._core.stop cimport StopFlag

from . import checker


cdef enum:
    TILT_STEPS = 5      # subgradient steps at a node: more make the tree smaller, and each node dearer
    FEW_UNDECIDED = 3   # so few points are decided one by one, in place of splitting the box
    POLL_WORK = 100_000  # entries between looks at the stop flag, which reads the clock

cdef enum:  # a box's vectors
    LOW, HIGH, LOW_CUTS, HIGH_CUTS, MIDDLE, MOMENT, TILT, VECTORS

cdef double OVERSHOOT = 2        # of the step that would bring a linear bound down to the threshold
cdef double LONGEST_STEP = 4     # so that a nearly flat slope does not throw the tilt far out of the box
cdef double TINY = checker.TINY, TILT_UNIT = checker.TILT_UNIT
cdef Py_ssize_t MAX_DEPTH = checker.MAX_DEPTH


cdef class Forest:
    """Room for `most` nodes. Once that is nearly used, or the flag is set, every further node is a leaf."""
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t most, work
    cdef int[::1] codes
    cdef short[::1] depths
    cdef StopFlag stop

    def __init__(self, Py_ssize_t most, Py_ssize_t spare, StopFlag stop):
        self.most, self.stop = most, stop
        self.codes, self.depths = np.empty(most + spare, np.intc), np.empty(most + spare, np.short)

    cdef inline Py_ssize_t add(self, Py_ssize_t depth, int code, Py_ssize_t work) noexcept nogil:
        self.codes[self.size], self.depths[self.size] = code, depth
        self.size, self.work = self.size + 1, self.work + work + 10
        if self.work > POLL_WORK:
            self.work = 0
            if self.stop.poll():
                self.most = 0
        return self.size - 1

    def in_levels(self):
        """The nodes' order, and their codes in that order."""
        order = np.argsort(self.depths[:self.size], kind="stable")
        return order, np.asarray(self.codes)[order]


cdef struct Inside:
    double mass
    double value
    double magnitude


@cython.final
cdef class BoxForest(Forest):
    """See `checker.Boxes`. A node's undecided points are the first entries of `order`, which it only permutes."""
    cdef const double[:, ::1] points
    cdef const double[::1] masses, prices
    cdef short[:, ::1] steps
    cdef int[::1] order
    cdef double[:, :, ::1] vectors
    cdef double[:, ::1] offsets
    cdef double[::1] weight, own, magnitude, surplus, half, mean, trial, moved, slope
    cdef double threshold, ceiling, active_mass, unit
    cdef Py_ssize_t r

    def __init__(self, points, masses, Py_ssize_t roots, Py_ssize_t most, StopFlag stop):
        Forest.__init__(self, most, roots + 2 * MAX_DEPTH + 2, stop)
        n, self.r = points.shape
        self.points, self.masses, self.order = points, masses, np.arange(n, dtype=np.intc)
        self.steps = np.zeros((len(self.codes), self.r), np.short)
        self.vectors, self.offsets = np.zeros((MAX_DEPTH + 2, VECTORS, self.r)), np.empty((n, self.r))
        self.weight, self.own, self.magnitude, self.surplus = np.empty((4, n))
        self.half, self.mean, self.trial, self.moved, self.slope = np.empty((5, self.r))

    @property
    def tilts(self):
        return np.asarray(self.steps)

    def grow(self, prices, double threshold, box, cuts):
        """Add the tree of one root box, and return the ceiling that it proves."""
        root = np.asarray(self.vectors[0])
        root[:LOW_CUTS], root[LOW_CUTS:MIDDLE], root[MIDDLE], root[MOMENT:] = box, cuts, box[0], 0
        self.prices, self.threshold, self.ceiling = prices, threshold, threshold
        with nogil:
            self.explore(0, self.order.shape[0], Inside(0, 0, 0))
        return self.ceiling

    cdef inline double *vector(self, Py_ssize_t depth, Py_ssize_t which) noexcept nogil:
        return &self.vectors[depth, which, 0]

    cdef Py_ssize_t recentre(self, Py_ssize_t depth, Inside *inside) noexcept nogil:
        """Move the moments to the box's middle, and return its widest axis."""
        cdef double low, high, middle, shift
        cdef double *moment = self.vector(depth, MOMENT)
        cdef Py_ssize_t axis, widest = 0
        for axis in range(self.r):
            low, high = self.vectors[depth, LOW, axis], self.vectors[depth, HIGH, axis]
            middle = 0.5 * (low + high)
            self.half[axis] = max(high - middle, middle - low) * (1 + 16 * DBL_EPSILON)
            shift, self.vectors[depth, MIDDLE, axis] = middle - self.vectors[depth, MIDDLE, axis], middle
            inside.value += shift * (2 * moment[axis] - inside.mass * shift)
            moment[axis] -= inside.mass * shift
            if self.half[axis] > self.half[widest]:
                widest = axis
        self.unit = TILT_UNIT * self.half[widest]
        return widest

    cdef inline void admit(self, double *moment, Inside *inside, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t axis
        for axis in range(self.r):
            moment[axis] += self.weight[j] * self.offsets[j, axis]
        inside.mass += self.weight[j]
        inside.value += self.own[j]
        inside.magnitude += self.magnitude[j]

    cdef inline bint measure(self, Py_ssize_t j, const double *middle, bint *certain) noexcept nogil:
        """Fill in entry j. Returns whether its point can be inside, and sets whether it must."""
        cdef Py_ssize_t axis, i = self.order[j], r = self.r
        cdef double x, gap, near = 0, far = 0, square = 0, price = self.prices[i], error = (r + 9) * DBL_EPSILON
        cdef const double *point = &self.points[i, 0]
        cdef const double *half = &self.half[0]
        cdef double *offset = &self.offsets[j, 0]
        for axis in range(r):
            x = offset[axis] = point[axis] - middle[axis]
            gap = fabs(x) - half[axis]
            gap = 0.5 * (gap + fabs(gap))
            near += gap * gap
            far += (fabs(x) + half[axis]) * (fabs(x) + half[axis])
            square += x * x
        self.weight[j] = self.masses[i]
        self.own[j], self.magnitude[j] = self.weight[j] * (price - square), self.weight[j] * (price + far)
        certain[0] = far * (1 + error) + TINY < price
        return near * (1 - error) <= price + TINY

    cdef Py_ssize_t screen(self, Py_ssize_t depth, Py_ssize_t count, Inside *inside, Inside *total) noexcept nogil:
        """Decide the points that their distance from the box decides, and return how many are left."""
        cdef Py_ssize_t j = 0
        cdef bint certain
        while j < count:
            if self.measure(j, self.vector(depth, MIDDLE), &certain):
                if not certain:
                    total.mass += self.weight[j]
                    total.magnitude += self.magnitude[j]
                    j += 1
                    continue
                self.admit(self.vector(depth, MOMENT), inside, j)
            count -= 1
            self.order[j], self.order[count] = self.order[count], self.order[j]
        total.mass += inside.mass
        total.magnitude += inside.magnitude
        return count

    cdef inline double allowed(self, Py_ssize_t depth, Py_ssize_t axis, double tilt) noexcept nogil:
        if self.vectors[depth, HIGH_CUTS, axis]:
            return max(tilt, self.half[axis])
        return min(tilt, -self.half[axis]) if self.vectors[depth, LOW_CUTS, axis] else tilt

    cdef inline double in_steps(self, double tilt) noexcept nogil:
        return min(max(rint(tilt / self.unit), -32000.0), 32000.0) if self.unit > 0 else 0

    cdef double relax(self, Py_ssize_t depth, Py_ssize_t count, const Inside *inside, const Inside *total,
                      double rounding) noexcept nogil:
        """The bound under the tilt in `trial`. Sets the surpluses, and the mass and mean of the points that count."""
        cdef Py_ssize_t axis, j, r = self.r
        cdef double bonus = 0, bound = inside.value, size = 0, along, mass = inside.mass
        cdef double *tilt = &self.trial[0]
        cdef double *mean = &self.mean[0]
        cdef const double *offset
        for axis in range(r):
            mean[axis] = self.vectors[depth, MOMENT, axis]
            bonus += self.half[axis] * (self.half[axis] + 2 * fabs(tilt[axis]))
            bound += 2 * tilt[axis] * mean[axis]
            size += tilt[axis] * tilt[axis]
        for j in range(count):
            offset, along = &self.offsets[j, 0], 0
            for axis in range(r):
                along += tilt[axis] * offset[axis]
            along = self.surplus[j] = self.own[j] + self.weight[j] * (2 * along + bonus)
            if along > 0:
                bound += along
                mass += self.weight[j]
                for axis in range(r):
                    mean[axis] += self.weight[j] * offset[axis]
        for axis in range(r if mass > 0 else 0):
            mean[axis] /= mass
        self.active_mass = mass
        return bound + inside.mass * bonus + rounding * (total.magnitude + total.mass * size) + 2 * TINY

    cdef bint lean(self, Py_ssize_t depth, double excess) noexcept nogil:
        """One subgradient step from `trial` into `moved`. Returns whether there was one to take."""
        cdef double tilt, half, step, length = 0
        cdef Py_ssize_t axis
        for axis in range(self.r):
            tilt, half = self.trial[axis], self.half[axis]
            self.slope[axis] = self.mean[axis] + (half if tilt > 0 else -half if tilt < 0
                                                  else -min(max(self.mean[axis], -half), half))
            if self.allowed(depth, axis, tilt - self.slope[axis]) == tilt:
                self.slope[axis] = 0
            length += self.slope[axis] * self.slope[axis]
        if not self.active_mass * length > 0:
            return False
        step = min(LONGEST_STEP, OVERSHOOT * excess / (2 * self.active_mass * length))
        for axis in range(self.r):
            tilt = self.trial[axis] - step * self.slope[axis]
            self.moved[axis] = tilt if tilt * self.trial[axis] >= 0 else 0
        return True

    cdef double tighten(self, Py_ssize_t node, Py_ssize_t depth, Py_ssize_t count, const Inside *inside,
                        const Inside *total, double rounding) noexcept nogil:
        """Record the best of a few tilts, from the parent's on, and leave its surpluses."""
        cdef Py_ssize_t _, axis, r = self.r
        cdef double bound, best = INFINITY, damping = 1
        memcpy(&self.moved[0], self.vector(depth, TILT), r * sizeof(double))
        for _ in range(TILT_STEPS + 1):
            for axis in range(r):
                self.moved[axis] = self.in_steps(self.moved[axis])
                self.trial[axis] = self.allowed(depth, axis, self.moved[axis] * self.unit)
            bound = self.relax(depth, count, inside, total, rounding)
            if bound < best:
                best = bound
                for axis in range(r):
                    self.steps[node, axis], self.vectors[depth, TILT, axis] = <short> self.moved[axis], self.trial[axis]
            else:
                damping *= 0.4
            if best <= self.threshold or not self.lean(depth, damping * (bound - self.threshold)):
                break
        if bound > best:
            memcpy(&self.trial[0], self.vector(depth, TILT), r * sizeof(double))
            self.relax(depth, count, inside, total, rounding)
        return best

    cdef Py_ssize_t settle(self, Py_ssize_t depth, Py_ssize_t count, Inside *inside, double room) noexcept nogil:
        """Decide the points that their surplus decides. The least doubtful of the rest goes last."""
        cdef Py_ssize_t j, kept = 0, clearest = 0
        cdef double most = -1
        for j in range(count):
            if fabs(self.surplus[j]) < room:
                if fabs(self.surplus[j]) > most:
                    most, clearest = fabs(self.surplus[j]), kept
                self.order[kept], self.order[j] = self.order[j], self.order[kept]
                kept += 1
            elif self.surplus[j] > 0:
                self.admit(self.vector(depth, MOMENT), inside, j)
        if kept:
            self.order[clearest], self.order[kept - 1] = self.order[kept - 1], self.order[clearest]
        return kept

    cdef double single(self, Py_ssize_t depth, const Inside *inside, double rounding) noexcept nogil:
        cdef double center, moment, profit = inside.value + rounding * inside.magnitude + 2 * TINY
        cdef Py_ssize_t axis
        for axis in range(self.r):
            moment = self.vectors[depth, MOMENT, axis]
            center = min(max(moment / max(inside.mass, TINY), -self.half[axis]), self.half[axis])
            profit += center * (2 * moment - inside.mass * center)
        return profit

    cdef void explore(self, Py_ssize_t depth, Py_ssize_t count, Inside inside) noexcept nogil:
        cdef Py_ssize_t axis, side, r = self.r, node = self.add(depth, -1, count * r), squeezed = -1
        cdef Py_ssize_t widest = self.recentre(depth, &inside)
        cdef double bound = INFINITY, rounding = 17 * DBL_EPSILON * (self.order.shape[0] + (depth + 1) * (r + 8))
        cdef Inside total = Inside(0, 0, 0), having
        cdef bint certain
        count = self.screen(depth, count, &inside, &total)
        for axis in range(r):
            if self.vectors[depth, LOW_CUTS, axis] and self.vectors[depth, HIGH_CUTS, axis] and self.half[axis] > 0:
                squeezed = widest = axis
        if squeezed < 0:
            bound = self.tighten(node, depth, count, &inside, &total, rounding)
            if bound <= self.threshold:
                return
            count = self.settle(depth, count, &inside, bound - self.threshold)
        if count == 0:
            bound = min(bound, self.single(depth, &inside, rounding))
        if count == 0 or depth == MAX_DEPTH or self.size >= self.most:
            self.ceiling = max(self.ceiling, bound)
        elif squeezed < 0 and (count <= FEW_UNDECIDED or
                               self.active_mass * self.half[widest] * self.half[widest] <= rounding * total.magnitude):
            count -= 1
            self.codes[node], having = r + self.order[count], inside
            self.measure(count, self.vector(depth, MIDDLE), &certain)
            memcpy(self.vector(depth + 1, 0), self.vector(depth, 0), VECTORS * r * sizeof(double))
            self.explore(depth + 1, count, inside)
            self.admit(self.vector(depth, MOMENT), &having, count)
            memcpy(self.vector(depth + 1, 0), self.vector(depth, 0), VECTORS * r * sizeof(double))
            self.explore(depth + 1, count, having)
        else:
            self.codes[node] = widest
            if self.vectors[depth, LOW_CUTS, widest] or self.vectors[depth, HIGH_CUTS, widest]:
                self.vectors[depth, TILT, widest] = 0
            for side in range(HIGH, LOW - 1, -1):
                memcpy(self.vector(depth + 1, 0), self.vector(depth, 0), VECTORS * r * sizeof(double))
                self.vectors[depth + 1, side, widest] = self.vectors[depth, MIDDLE, widest]
                self.vectors[depth + 1, LOW_CUTS + side, widest] = 0
                self.explore(depth + 1, count, inside)


@cython.final
cdef class PairForest(Forest):
    """See `checker.by_pairs`. A node's lists are one row of `candidates` and `links`, which it overwrites."""
    cdef double rise
    cdef const double[::1] alone, masses
    cdef const double[:, ::1] pairs
    cdef int[:, ::1] candidates
    cdef double[:, ::1] links

    def __init__(self, alone, pairs, masses, Py_ssize_t most, StopFlag stop):
        n = len(masses)
        Forest.__init__(self, most, 3 * n, stop)
        self.alone, self.pairs, self.masses = alone, pairs, masses
        self.candidates, self.links = np.empty((n + 1, n), np.intc), np.empty((n + 1, n))

    def grow(self):
        """Add every point's tree, and return how far the threshold must rise to be a ceiling."""
        cdef Py_ssize_t first, j, n = self.masses.shape[0]
        with nogil:
            for first in range(n):
                for j in range(first + 1, n):
                    self.candidates[0, j - first - 1], self.links[0, j - first - 1] = j, self.pairs[first, j]
                self.explore(0, 0, n - first - 1, self.alone[first], self.masses[first])
        return self.rise

    cdef void explore(self, Py_ssize_t row, Py_ssize_t depth, Py_ssize_t count, double value,
                      double mass) noexcept nogil:
        cdef int *candidates = &self.candidates[row, 0]
        cdef double *links = &self.links[row, 0]
        cdef Py_ssize_t j, best = 0, kept = 0, node = self.add(depth, -1, count)
        cdef double excess = value, link
        cdef int new
        for j in range(count):
            excess += max(links[j], 0.0)
        for j in range(count if excess > 0 else 0):
            if excess + links[j] > 0:
                candidates[kept], links[kept] = candidates[j], links[j]
                best = kept if links[kept] > links[best] else best
                kept += 1
        if kept == 0 or self.size >= self.most:
            self.rise = max(self.rise, excess / mass)
            return
        kept -= 1
        new, link = candidates[best], links[best]
        self.codes[node], candidates[best], links[best] = new, candidates[kept], links[kept]
        for j in range(kept):
            self.candidates[row + 1, j], self.links[row + 1, j] = candidates[j], links[j]
        self.explore(row + 1, depth + 1, kept, value, mass)
        for j in range(kept):
            links[j] += self.pairs[new, candidates[j]]
        self.explore(row, depth + 1, kept, value + self.alone[new] + link, mass + self.masses[new])


@cython.final
cdef class AssignmentTree(Forest):
    """See `checker.by_enumeration`. The tree for the points from `first` on, given `bounds` for the later starts.

    `labels` holds a clustering of those points whose cost is below `cost`, unless that is infinite, and gets the best
    one. A cluster's mass is from `least` to `most_mass`, and `supply` is the mass that a node at t has not assigned.
    """
    cdef const double[:, ::1] costs
    cdef const double[::1] masses, bounds, supply
    cdef double[::1] sums, loads
    cdef Py_ssize_t[::1] labels, current
    cdef Py_ssize_t first
    cdef double share, bound, least, most_mass
    cdef readonly double best

    def __init__(self, costs, masses, bounds, Py_ssize_t k, Py_ssize_t first, labels, double cost, double tol,
                 Py_ssize_t most, StopFlag stop, double least, double most_mass, supply):
        Forest.__init__(self, most, len(masses) * k + 1, stop)
        self.least, self.most_mass, self.supply = least, most_mass, supply
        self.costs, self.masses, self.bounds, self.labels, self.first = costs, masses, bounds, labels, first
        self.sums, self.loads, self.current = np.zeros(k), np.zeros(k), np.zeros_like(labels)
        self.best, self.share, self.bound = cost, 1 - tol, INFINITY

    def grow(self):
        """Search the tree, and return the bound that it proves."""
        self.loads[0] = self.masses[self.first]
        with nogil:
            self.explore(self.first + 1, 1)
        return self.bound

    cdef void explore(self, Py_ssize_t t, Py_ssize_t used) noexcept nogil:
        cdef Py_ssize_t c, i, n = self.masses.shape[0], node = self.add(t - self.first - 1, 0, n)
        cdef double pair_sum, load, bound = self.bounds[t], lack = (self.sums.shape[0] - used) * self.least
        for c in range(used):
            bound += self.sums[c] / self.loads[c] if self.loads[c] <= self.most_mass else INFINITY
            lack += max(self.least - self.loads[c], 0)
        if lack > self.supply[t]:
            bound = INFINITY
        if t == n and bound < self.best:
            self.best = bound
            for i in range(self.first, n):
                self.labels[i] = self.current[i]
        if t == n or bound >= self.share * self.best or self.size >= self.most:
            self.bound = min(self.bound, bound)
            return
        self.codes[node] = min(used + 1, self.sums.shape[0])
        for c in range(self.codes[node]):
            pair_sum, load, self.current[t] = self.sums[c], self.loads[c], c
            for i in range(self.first, t):
                self.sums[c] += self.costs[t, i] * (self.current[i] == c)
            self.loads[c] += self.masses[t]
            self.explore(t + 1, max(used, c + 1))
            self.sums[c], self.loads[c] = pair_sum, load


cdef struct Line:
    const double *x
    const double *masses
    const double *moments
    const double *seconds
    double *potentials


cdef inline double through(const Line *line, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """The potential at i, plus the cost of the interval [i, j)."""
    cdef double mass = max(line.masses[j] - line.masses[i], TINY), moment = line.moments[j] - line.moments[i]
    cdef double center = min(max(moment / mass, line.x[i]), line.x[j - 1])
    return line.potentials[i] + (line.seconds[j] - line.seconds[i] - center * (2 * moment - center * mass))


def best_starts(const double[::1] x, const double[::1] masses, const double[::1] moments, const double[::1] seconds,
                double penalty):
    """For j from 1, where the last cluster starts in the best clustering of the first j sorted points, if every cluster
    costs `penalty` more.

    A queue holds the starts that may yet be best, each with the first end for which it is.
    """
    cdef Py_ssize_t j, low, high, middle, head = 0, tail = 0, n = x.shape[0]
    result = np.zeros(n, np.intp)
    cdef Py_ssize_t[::1] best = result
    cdef double[::1] f = np.zeros(n + 1)
    cdef Py_ssize_t[::1] starts = np.zeros(n + 1, np.intp), ends = np.ones(n + 1, np.intp)
    cdef Line line = Line(&x[0], &masses[0], &moments[0], &seconds[0], &f[0])
    with nogil:
        for j in range(1, n + 1):
            while head < tail and ends[head + 1] <= j:
                head += 1
            best[j - 1] = starts[head]
            f[j] = through(&line, starts[head], j) + penalty
            while tail > head and through(&line, j, ends[tail]) <= through(&line, starts[tail], ends[tail]):
                tail -= 1
            low, high = max(ends[tail], j), n + 1
            while high - low > 1:
                middle = (low + high) // 2
                if through(&line, j, middle) <= through(&line, starts[tail], middle):
                    high = middle
                else:
                    low = middle
            if high <= n:
                tail += 1
                starts[tail], ends[tail] = j, high
    return result
