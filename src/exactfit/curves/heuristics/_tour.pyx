"""A short cycle for a distance matrix: 2-opt and Or-opt moves over near neighbours, with random kicks."""

cimport cython
from libc.string cimport memcpy

import numpy as np

cdef Py_ssize_t NEIGHBOURS = 10  # tried for each point, as is usual for 2-opt: good moves nearly all use near ones
cdef Py_ssize_t LONGEST_SHIFT = 3  # points moved together, as in Or-opt


@cython.final
cdef class Tour:
    """Starts from `order`. Entries may be negative, which is how a caller keeps an edge in the cycle."""

    cdef const double[:, ::1] distance
    cdef const Py_ssize_t[:, ::1] near
    cdef Py_ssize_t[::1] order, place, stack, kept
    cdef unsigned char[::1] stacked
    cdef Py_ssize_t size, pending
    cdef double change, least_gain

    def __init__(self, distance, order):
        self.distance, self.size = distance, len(distance)
        self.near = _nearest(distance, min(NEIGHBOURS + 1, self.size))
        self.order, self.place = np.array(order, np.intp), np.argsort(order)
        self.stack, self.kept = np.zeros((2, self.size), np.intp)
        self.stacked = np.zeros(self.size, np.uint8)
        self.least_gain = 1e-12 * np.abs(distance).max()

    def shorten(self, const Py_ssize_t[:, ::1] kicks):
        """Descend, then try each kick: three ascending places at which to cut the cycle. Returns the order."""
        cdef Py_ssize_t i, kick, size = self.size
        with nogil:
            for i in range(size):
                self.wake(i)
            self.descend()
            for kick in range(kicks.shape[0]):
                memcpy(&self.kept[0], &self.order[0], size * sizeof(Py_ssize_t))
                self.change = 0
                self.swap_stretches(self.order[kicks[kick, 0]], self.order[kicks[kick, 1]], self.order[kicks[kick, 2]])
                self.descend()
                if self.change > -self.least_gain:
                    for i in range(size):
                        self.order[i], self.place[self.kept[i]] = self.kept[i], i
        return np.asarray(self.order)

    cdef inline Py_ssize_t next(self, Py_ssize_t node, Py_ssize_t way) noexcept nogil:
        cdef Py_ssize_t i = self.place[node] + way
        return self.order[0 if i == self.size else self.size - 1 if i < 0 else i]

    cdef inline void wake(self, Py_ssize_t node) noexcept nogil:
        if not self.stacked[node]:
            self.stacked[node], self.stack[self.pending] = True, node
            self.pending += 1

    cdef void exchange(self, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c, Py_ssize_t d) noexcept nogil:
        """Replace the edges ab and cd, which run the same way, by ac and bd."""
        cdef Py_ssize_t low = self.place[b], high = self.place[c]
        if self.next(a, 1) != b:
            low, high = high, low
        cdef Py_ssize_t count = (high - low + self.size) % self.size + 1
        if 2 * count > self.size:
            low, high, count = (high + 1) % self.size, (low + self.size - 1) % self.size, self.size - count
        for _ in range(count // 2):
            self.order[low], self.order[high] = self.order[high], self.order[low]
            self.place[self.order[low]], self.place[self.order[high]] = low, high
            low, high = 0 if low + 1 == self.size else low + 1, (high if high else self.size) - 1
        self.change += self.distance[a, c] + self.distance[b, d] - self.distance[a, b] - self.distance[c, d]
        self.wake(a)
        self.wake(b)
        self.wake(c)
        self.wake(d)

    cdef void swap_stretches(self, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c) noexcept nogil:
        """The stretch that follows a, up to b, trades places with the one that follows b, up to c."""
        cdef Py_ssize_t after_a = self.next(a, 1), after_b = self.next(b, 1), after_c = self.next(c, 1)
        self.exchange(a, after_a, c, after_c)
        self.exchange(a, c, after_b, b)
        self.exchange(c, b, after_a, after_c)

    cdef void descend(self) noexcept nogil:
        cdef Py_ssize_t node
        while self.pending:
            self.pending -= 1
            node = self.stack[self.pending]
            self.stacked[node] = False
            if self.two_opt(node, 1) or self.two_opt(node, -1) or self.or_opt(node, 1) or self.or_opt(node, -1):
                self.wake(node)

    cdef bint two_opt(self, Py_ssize_t a, Py_ssize_t way) noexcept nogil:
        cdef Py_ssize_t i, c, d, b = self.next(a, way)
        cdef double gain
        for i in range(self.near.shape[1]):
            c = self.near[a, i]
            gain = self.distance[a, b] - self.distance[a, c]
            if gain <= 0:
                break
            d = self.next(c, way)
            if c != a and d != a and gain + self.distance[c, d] - self.distance[b, d] > self.least_gain:
                self.exchange(a, b, c, d)
                return True
        return False

    cdef bint or_opt(self, Py_ssize_t first, Py_ssize_t way) noexcept nogil:
        """Move the few nodes from `first` on into an edge cd, with `first` beside its near neighbour c."""
        cdef Py_ssize_t count, i, side, c, d, after, before = self.next(first, -way), last = first
        cdef double gain
        for count in range(1, min(LONGEST_SHIFT, self.size - 4) + 1):
            after = self.next(last, way)
            gain = self.distance[before, first] + self.distance[last, after] - self.distance[before, after]
            for i in range(self.near.shape[1]):
                c = self.near[first, i]
                if self.distance[first, c] >= gain:
                    break
                for side in range(-1, 2, 2):
                    d = self.next(c, side * way)
                    if (gain + self.distance[c, d] - self.distance[first, c] - self.distance[last, d] <= self.least_gain
                            or self.within(c, first, count, way) or self.within(d, first, count, way)):
                        continue
                    if side < 0:
                        c, d = d, c
                    if d == before:
                        continue
                    self.exchange(before, first, c, d)
                    self.exchange(before, c, after, last)
                    if side > 0:
                        self.exchange(c, last, first, d)
                    return True
            last = after
        return False

    cdef inline bint within(self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t count, Py_ssize_t way) noexcept nogil:
        return ((self.place[node] - self.place[first]) * way + self.size) % self.size < count


def _nearest(distance, count):
    """Each row's `count` least entries, least first."""
    near = np.argpartition(distance, count - 1, axis=1)[:, :count]
    return np.take_along_axis(near, np.take_along_axis(distance, near, 1).argsort(axis=1, kind="stable"), 1)


def nearest_neighbour_order(const double[:, ::1] distance):
    """From node 0, go to the nearest node not yet visited, again and again."""
    result = np.arange(distance.shape[0], dtype=np.intp)
    cdef Py_ssize_t[::1] order = result
    cdef Py_ssize_t i, j, best
    with nogil:
        for i in range(1, order.shape[0]):
            best = i
            for j in range(i + 1, order.shape[0]):
                if distance[order[i - 1], order[j]] < distance[order[i - 1], order[best]]:
                    best = j
            order[i], order[best] = order[best], order[i]
    return result
