"""The cuts that ADMM is imposing, each scaled to unit norm, with their multipliers. Nothing here is trusted."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

import numpy as np

from ._cuts cimport NO_POINT, PAIR, STAR_TERMS, USUAL_TERMS, Terms, terms

cdef enum:
    STREAMS = 4  # neighbours in the pool share an entry and wait for each other, so distant ones are taken in turn


@cython.final
cdef class Pool:
    """Stars, or else the other cuts, in the order of their first points. Places are in a lower triangle."""

    def __init__(self, weights, Py_ssize_t stride, bint single, bint stars):
        self.scales, self.stride, self.single = 1 / np.sqrt(weights), stride, single
        self.points, self.terms = (4, STAR_TERMS) if stars else (3, USUAL_TERMS)
        allocate(self, 0)

    cdef Pool emptied(self, Py_ssize_t room):
        cdef Pool other = Pool.__new__(Pool)
        other.scales, other.stride, other.single = self.scales, self.stride, self.single
        other.points, other.terms = self.points, self.terms
        allocate(other, room)
        return other

    def renewed(self, const int[:, ::1] fresh):
        """A pool without the idle cuts, apart from a branch's own, and with these, which are in the pool's order."""
        cdef Pool other = self.emptied(self.count + fresh.shape[0])
        with nogil:
            if self.single:
                merge(other, <float *> other.numbers, self, fresh)
            else:
                merge(other, <double *> other.numbers, self, fresh)
        return other

    def widened(self):
        """The same in double precision."""
        cdef Pool other = self.emptied(0)
        other.single = False
        allocate(other, self.count)
        other.count, other.cuts, other.places = self.count, self.cuts, self.places
        other.number_array[:self.count] = self.number_array[:self.count]
        return other

    def in_use(self):
        """The cuts that are not idle, and their multipliers for the matrices of `_cuts`."""
        numbers = self.number_array[:self.count]
        used = np.flatnonzero(numbers[:, MULTIPLIER] > 0)
        multipliers = np.multiply(numbers[used, MULTIPLIER], numbers[used, SCALE], dtype=np.float64)
        return np.take(self.cuts, used, axis=0).astype(np.intp), multipliers

    cdef void sweep(self, void *state, Box box) noexcept nogil:
        """Hildreth's method: change each multiplier in turn so that the state's part in the box comes to meet its cut.

        The state has each cut's matrix times its multiplier taken off, before and after.
        """
        if self.single:
            sweep(self, <float *> state, box)
        else:
            sweep(self, <double *> state, box)

    cdef void subtract_from(self, void *triangle) noexcept nogil:
        """Take the cuts times their multipliers off a matrix that is held as a `Triangle`."""
        if self.single:
            subtract(self, <float *> triangle)
        else:
            subtract(self, <double *> triangle)


cdef allocate(Pool pool, Py_ssize_t room):
    pool.cuts, pool.places = np.empty((room + 1, pool.points), np.intc), np.empty((room + 1, pool.terms), np.intc)
    pool.number_array = np.empty((room + 1, ENTRIES + pool.terms), np.float32 if pool.single else np.float64)
    cdef unsigned char[:, ::1] raw = pool.number_array.view(np.uint8)
    pool.numbers = &raw[0, 0]


cdef void merge(Pool pool, real *numbers, Pool old, const int[:, ::1] fresh) noexcept nogil:
    cdef const real *old_numbers = <real *> old.numbers
    cdef Py_ssize_t c = 0, f = 0, i, first, size = ENTRIES + pool.terms
    for i in range(pool.scales.shape[0]):
        first = pool.count
        while c < old.count and old.cuts[c, 0] == i:
            if old_numbers[size * c + MULTIPLIER] > 0 or old.cuts[c, 2] < PAIR:
                memcpy(&pool.cuts[pool.count, 0], &old.cuts[c, 0], pool.points * sizeof(int))
                memcpy(&pool.places[pool.count, 0], &old.places[c, 0], pool.terms * sizeof(int))
                memcpy(numbers + size * pool.count, old_numbers + size * c, size * sizeof(real))
                pool.count += 1
            c += 1
        while f < fresh.shape[0] and fresh[f, 0] == i:
            if not holds(pool, first, &fresh[f, 0]):
                append(pool, numbers + size * pool.count, &fresh[f, 0])
            f += 1


cdef inline bint holds(Pool pool, Py_ssize_t first, const int *points) noexcept nogil:
    cdef Py_ssize_t c, last = pool.points - 1
    for c in range(first, pool.count):
        if pool.cuts[c, 1] == points[1] and pool.cuts[c, 2] == points[2] and pool.cuts[c, last] == points[last]:
            return True
    return False


cdef inline void append(Pool pool, real *numbers, const int *points) noexcept nogil:
    cdef Py_ssize_t t, fourth = points[3] if pool.points > 3 else NO_POINT
    cdef Terms cut = terms(points[0], points[1], points[2], fourth, &pool.scales[0], pool.stride)
    cdef double square = -cut.entry[0] * cut.entry[0]
    for t in range(cut.count):
        square += 2 * cut.entry[t] * cut.entry[t]
    cdef double scale = 1 / sqrt(square)
    for t in range(cut.count):
        pool.places[pool.count, t], numbers[ENTRIES + t] = cut.place[t], scale * cut.entry[t]
    numbers[MULTIPLIER], numbers[SCALE] = 0, scale
    memcpy(&pool.cuts[pool.count, 0], points, pool.points * sizeof(int))
    pool.count += 1


cdef inline real within(real term, real least, real most) noexcept nogil:
    """A term of a cut with its size, which is a multiple of an entry of z, moved between these."""
    if term > 0:
        return min(max(term, least), most)
    return -min(max(-term, least), most)


cdef inline void impose(real *state, const int *at, real *numbers, Py_ssize_t count, Box box,
                        bint boxed) noexcept nogil:
    cdef const real *entries = numbers + ENTRIES
    cdef real[STAR_TERMS] values, parts
    cdef Py_ssize_t t
    for t in range(count):
        values[t] = state[at[t]]
        parts[t] = entries[t] * positive(values[t])
    cdef real least = numbers[SCALE] * <real> box.least, most = numbers[SCALE] * <real> box.most
    if boxed:
        parts[0] = within(parts[0], least, most) if entries[0] else 0
        for t in range(1, count):
            parts[t] = min(max(parts[t], -most / 2), most / 2)
    cdef real off_diagonal = parts[1]
    for t in range(2, count):
        off_diagonal += parts[t]
    cdef real multiplier = positive((numbers[MULTIPLIER] + parts[0]) + (off_diagonal + off_diagonal))
    cdef real change = multiplier - numbers[MULTIPLIER]
    numbers[MULTIPLIER] = multiplier
    for t in range(count - 1, -1, -1):  # a cut of two points repeats a place, whose first entry is the one that counts
        state[at[t]] = values[t] - change * entries[t]


cdef inline void impose_all(Pool pool, real *state, Py_ssize_t count, Box box, bint boxed) noexcept nogil:
    cdef const int *places = &pool.places[0, 0]
    cdef real *numbers = <real *> pool.numbers
    cdef Py_ssize_t length = pool.count // STREAMS, place, stream, c
    for place in range(length):
        for stream in range(STREAMS):
            c = stream * length + place
            impose(state, places + count * c, numbers + (ENTRIES + count) * c, count, box, boxed)
    for c in range(STREAMS * length, pool.count):
        impose(state, places + count * c, numbers + (ENTRIES + count) * c, count, box, boxed)


cdef void sweep(Pool pool, real *state, Box box) noexcept nogil:
    """The loop is compiled apart for each number of terms, and for the usual box, which has no limits."""
    if pool.terms == STAR_TERMS:
        impose_all(pool, state, STAR_TERMS, box, True)
    elif has_limits(box):
        impose_all(pool, state, USUAL_TERMS, box, True)
    else:
        impose_all(pool, state, USUAL_TERMS, box, False)


cdef void subtract(Pool pool, real *triangle) noexcept nogil:
    if pool.terms == STAR_TERMS:
        subtract_all(pool, triangle, STAR_TERMS)
    else:
        subtract_all(pool, triangle, USUAL_TERMS)


cdef inline void subtract_all(Pool pool, real *triangle, Py_ssize_t count) noexcept nogil:
    cdef const int *at = &pool.places[0, 0]
    cdef const real *numbers = <real *> pool.numbers
    cdef Py_ssize_t _, t, diagonal = 0
    cdef real multiplier, total = 0  # for the diagonal entry that a run of cuts shares
    for _ in range(pool.count):
        if at[0] != diagonal:
            triangle[diagonal] -= total / 2
            diagonal, total = at[0], 0
        multiplier = numbers[MULTIPLIER]
        total += multiplier * numbers[ENTRIES]
        for t in range(1, count):
            triangle[at[t]] -= multiplier * numbers[ENTRIES + t]
        at += count
        numbers += ENTRIES + count
    triangle[diagonal] -= total / 2
