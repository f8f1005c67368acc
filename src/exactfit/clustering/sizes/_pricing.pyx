"""The least reduced cost of a cluster within limits: bounded over all centres, and smoothed over some. See `prices`.

For values q and any threshold t, a set whose mass is from l to u has a sum of w q of at least

    F = sum over all points of w min(q - t, 0) + t (l if t > 0 else u).

So a threshold that is only roughly the best costs tightness and never validity.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.string cimport memset

from exactfit._core.stop cimport StopFlag

import numpy as np

cdef enum:
    MAX_COLUMNS = 4
    MAX_DEPTH = 160     # past this a box is no wider than the rounding of its coordinates
    BINS = 64           # of a histogram that narrows the threshold down
    NARROWINGS = 6      # at most; heavy tails need several
    NEWTON_STEPS = 30   # at most; from the last threshold, one or two suffice
    POLL_WORK = 1 << 17

cdef double FINE_BIN = 0.04  # of the mass that is sought; within such a bin the error in F is of second order
cdef double SAFE = 1e-12     # relative; far above the rounding of one point's value


cdef struct Box:
    double[MAX_COLUMNS] low, high


cdef double level_of(const double *values, const double *weights, Py_ssize_t count, double mass) noexcept nogil:
    """About the value below which there is this much mass."""
    cdef double[BINS + 1] held
    cdef double low = INFINITY, high = -INFINITY, scale, place, below = 0
    cdef Py_ssize_t i, found, _
    for i in range(count):
        low, high = min(low, values[i]), max(high, values[i])
    for _ in range(NARROWINGS):
        scale = BINS / (high - low)
        if not 0 < scale < INFINITY:
            return high
        memset(held, 0, sizeof(held))
        for i in range(count):
            place = (values[i] - low) * scale
            if place >= 0:
                held[<Py_ssize_t> min(place, <double> BINS)] += weights[i]
        found = 0
        while found < BINS and below + held[found] < mass:
            below += held[found]
            found += 1
        if found == BINS:
            return high
        low += found / scale
        high = low + 1 / scale
        if held[found] <= FINE_BIN * mass:
            break
    return low + (high - low) * (mass - below) / held[found] if held[found] else high


@cython.final
cdef class Boxes:
    """Branch and bound over the centre. A box keeps only the points whose values may be below its threshold."""
    cdef const double[:, ::1] points
    cdef const double[::1] weights, prices
    cdef double least, most, slack, noted_below
    cdef Py_ssize_t[::1] order  # a box's points are the first entries, which it only permutes
    cdef double[::1] values, masses, notes
    cdef Py_ssize_t most_visits, polled, note_count
    cdef StopFlag stop
    cdef readonly double bound, best  # on the least reduced cost, from below and about from above
    cdef readonly Py_ssize_t visits

    def __init__(self, points, weights, prices, double least, double most, StopFlag stop):
        assert points.shape[1] <= MAX_COLUMNS
        self.points, self.weights, self.prices, self.stop = points, weights, prices, stop
        self.least, self.most = least, most
        self.order = np.arange(len(points), dtype=np.intp)
        self.values, self.masses = np.empty((2, len(points)))

    def search(self, double known, double slack, Py_ssize_t most_visits, Py_ssize_t most_notes):
        """Bring `bound` within `slack` of `best`, which starts at `known`, unless the visits to points run out.

        Returns a row for each of the boxes' middles at which the reduced cost is below `known`: that, and the middle.
        """
        cdef Box box
        cdef Py_ssize_t axis, width = self.points.shape[1] + 1
        low, high = np.min(self.points, axis=0), np.max(self.points, axis=0)
        for axis in range(self.points.shape[1]):
            box.low[axis], box.high[axis] = low[axis], high[axis]
        self.bound, self.best, self.noted_below, self.slack = INFINITY, known, known, slack
        self.most_visits, self.notes, self.note_count = most_visits, np.empty(most_notes * width), 0
        with nogil:
            self.explore(box, self.points.shape[0], INFINITY, 0)
        return np.asarray(self.notes[:self.note_count * width]).reshape(-1, width)

    cdef void explore(self, Box box, Py_ssize_t count, double ceiling, Py_ssize_t depth) noexcept nogil:
        """Every point past the first `count` has a value of at least `ceiling` in this box and all within it."""
        cdef double[MAX_COLUMNS] middle, half
        cdef double lift = 0, mass, bound
        cdef Py_ssize_t axis, widest = 0
        cdef Box other = box
        for axis in range(self.points.shape[1]):
            middle[axis] = 0.5 * (box.low[axis] + box.high[axis])
            half[axis] = max(box.high[axis] - middle[axis], middle[axis] - box.low[axis]) * (1 + SAFE)
            lift += half[axis] * half[axis]
            widest = axis if half[axis] > half[widest] else widest
        bound = self.bound_at(middle, lift, count, ceiling, &mass)
        self.note(bound + mass * lift, middle)
        if bound >= self.best - self.slack or depth == MAX_DEPTH or self.exhausted():
            self.bound = min(self.bound, bound)
            return
        if depth % self.points.shape[1] == 0:  # the box has about halved on every axis
            count = self.narrow(middle, half, lift, count, &ceiling)
        box.high[widest] = other.low[widest] = middle[widest]
        self.explore(box, count, ceiling, depth + 1)
        self.explore(other, count, ceiling, depth + 1)

    cdef inline bint exhausted(self) noexcept nogil:
        if self.visits > self.polled + POLL_WORK:
            self.polled = self.visits
            if self.stop.poll():
                self.most_visits = 0
        return self.visits >= self.most_visits

    cdef inline void note(self, double value, const double *middle) noexcept nogil:
        cdef Py_ssize_t axis, width = self.points.shape[1] + 1, start = self.note_count * width
        self.best = min(self.best, value)
        if value < self.noted_below and start < self.notes.shape[0]:
            self.notes[start] = value
            for axis in range(width - 1):
                self.notes[start + 1 + axis] = middle[axis]
            self.note_count += 1

    cdef double threshold(self, Py_ssize_t count, double *mass) noexcept nogil:
        """About the best for the present `values`, and the mass below it."""
        cdef Py_ssize_t i
        cdef double negative = 0
        for i in range(count):
            negative += self.masses[i] * (self.values[i] < 0)
        mass[0] = min(max(negative, self.least), self.most)
        self.visits += count + 20
        return 0 if mass[0] == negative or not count else level_of(&self.values[0], &self.masses[0], count, mass[0])

    cdef double bound_at(self, const double *middle, double lift, Py_ssize_t count, double ceiling,
                         double *mass) noexcept nogil:
        cdef Py_ssize_t i, point, axis
        cdef double square, level, total = 0, magnitude = 0
        for i in range(count):
            point, square = self.order[i], 0
            for axis in range(self.points.shape[1]):
                square += (self.points[point, axis] - middle[axis]) ** 2
            self.values[i], self.masses[i] = square - lift - self.prices[point], self.weights[point]
            magnitude += self.masses[i] * (square + lift + fabs(self.prices[point]))
        level = min(self.threshold(count, mass), ceiling)
        for i in range(count):
            total += self.masses[i] * min(self.values[i] - level, 0)
        total += level * (self.least if level > 0 else self.most)
        return total - 4 * (count + 16) * DBL_EPSILON * (magnitude + fabs(level) * (1 + self.most))

    cdef Py_ssize_t narrow(self, const double *middle, const double *half, double lift, Py_ssize_t count,
                           double *ceiling) noexcept nogil:
        """No threshold in the box is above that of the points' greatest values. Drop those that never get below it."""
        cdef Py_ssize_t i, point, axis, kept = 0
        cdef double square, offset, price, mass
        for i in range(count):
            point, square = self.order[i], 0
            for axis in range(self.points.shape[1]):
                square += (fabs(self.points[point, axis] - middle[axis]) + half[axis]) ** 2
            self.values[i] = square - self.prices[point]
        ceiling[0] = min(ceiling[0], self.threshold(count, &mass))
        for i in range(count):
            point, square = self.order[i], 0
            for axis in range(self.points.shape[1]):
                offset = fabs(self.points[point, axis] - middle[axis]) * (1 - SAFE) - half[axis]
                square += max(offset, 0) ** 2
            price = self.prices[point] + lift
            if square - price - SAFE * (square + fabs(price) + lift) < ceiling[0]:
                self.order[i], self.order[kept] = self.order[kept], point
                kept += 1
        return kept


def smoothed(const int[:, ::1] members, const double[:, ::1] squares, const double[::1] weights,
             const double[::1] prices, double least, double most, double blur, double[::1] levels):
    """For each candidate centre, F of its listed points, and the mass that it takes of each.

    A point's share falls evenly from 1 to 0 as its value passes the threshold by `blur` either way, so F has a slope
    everywhere. `levels` has the last thresholds, and gets the new ones.
    """
    cdef Py_ssize_t row, i, count = members.shape[1]
    costs_array, taken_array = np.empty(members.shape[0]), np.empty((members.shape[0], count), np.float32)
    cdef double[::1] costs = costs_array, values = np.empty(count), masses = np.empty(count)
    cdef float[:, ::1] taken = taken_array
    cdef double level, total, share
    with nogil:
        for row in range(members.shape[0]):
            for i in range(count):
                values[i], masses[i] = squares[row, i] - prices[members[row, i]], weights[members[row, i]]
            level = levels[row] = smooth_level(&values[0], &masses[0], count, least, most, blur, levels[row])
            total = level * (least if level > 0 else most)
            for i in range(count):
                share = share_below(values[i], level, 0.5 / blur)
                total += masses[i] * share * (values[i] - level - blur * (1 - share))
                taken[row, i] = masses[i] * share
            costs[row] = total
    return costs_array, taken_array


def coverage(const int[:, ::1] members, const float[:, ::1] taken, const double[::1] counts, Py_ssize_t n):
    """The mass that is taken of each point, if each candidate counts so many times."""
    cdef double[::1] total = np.zeros(n)
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(members.shape[0]):
            for i in range(members.shape[1] if counts[row] > 1e-9 else 0):
                total[members[row, i]] += counts[row] * taken[row, i]
    return np.asarray(total)


cdef inline double share_below(double value, double level, double slope) noexcept nogil:
    cdef double share = 0.5 + (level - value) * slope
    return 0.5 * (fabs(share) - fabs(share - 1) + 1)  # clipped to [0, 1] without a branch


cdef double smooth_level(const double *values, const double *masses, Py_ssize_t count, double least, double most,
                         double blur, double level) noexcept nogil:
    """Newton's method within a bracket, which never steps across the kink at zero."""
    cdef double low = -INFINITY, high = INFINITY, reach = blur, mass, ramp, share, excess, following
    cdef Py_ssize_t i, _
    for _ in range(NEWTON_STEPS):
        mass = ramp = 0
        for i in range(count):
            share = share_below(values[i], level, 0.5 / blur)
            mass += masses[i] * share
            ramp += masses[i] * (fabs(values[i] - level) < blur)
        excess = mass - (least if level > 0 else most if level < 0 else min(max(mass, least), most))
        if fabs(excess) <= 1e-3 * mass:
            break
        if excess > 0:
            high = level
        else:
            low = level
        reach *= 2
        following = level - min(max(2 * blur * excess / (ramp + 1e-300), -reach), reach)
        if not low < following < high:
            following = 0.5 * (low + high)
        level = 0 if following * level < 0 else following
    return level
