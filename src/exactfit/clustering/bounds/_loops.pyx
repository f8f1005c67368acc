"""The inner loops of the neighbour bound, and of balancing blocks."""

from libc.math cimport INFINITY

from exactfit._core.stop cimport StopFlag

import numpy as np


def water_levels(const double[:, ::1] products, const double[::1] offsets, const double[::1] weights, double volume):
    """For each row of heights h = offsets - products, the level t with sum w (t - h)+ = volume, and the mass below.

    The level that any subset of the heights would give is too high, so heights above it can be discarded for good.
    The level never rises again: if rounding discards a height that belonged under water, the answer stays below it.
    """
    cdef Py_ssize_t i, j, count, kept, n = products.shape[1]
    level_array, mass_array = np.empty(products.shape[0]), np.empty(products.shape[0])
    cdef double[::1] levels = level_array, masses = mass_array, low = np.empty(n), low_weights = np.empty(n)
    cdef double level, mass, total, height
    with nogil:
        for i in range(products.shape[0]):
            level, mass, total, count = INFINITY, 0, volume, 0
            for j in range(n):
                height = offsets[j] - products[i, j]
                if height < level:
                    low[count], low_weights[count] = height, weights[j]
                    count += 1
                    mass += weights[j]
                    total += weights[j] * height
                    if count % 16 == 0:
                        level = min(level, total / mass)
            level = min(level, total / mass)
            while True:
                levels[i], masses[i], kept, mass, total = level, mass, 0, 0, volume
                for j in range(count):
                    low[kept], low_weights[kept] = low[j], low_weights[j]
                    kept += low[j] <= level
                if kept == count or kept == 0:
                    break
                for j in range(kept):
                    mass += low_weights[j]
                    total += low_weights[j] * low[j]
                count, level = kept, min(level, total / mass)
    return level_array, mass_array


cdef enum:
    CANDIDATES = 32  # compared for one exchange: more find a closer partner, in proportionate time
    NEIGHBOURHOOD = 16  # groups exchange only with this many after them, which keeps the work in cache


def balance(float[:, :, ::1] vectors, Py_ssize_t[:, ::1] members, Py_ssize_t tries, StopFlag stop):
    """Swap members between groups, in place, so that each group's vectors sum to nearly zero.

    `vectors` is (groups, width, slots). A group's last slot may be empty, with a zero vector and the member -1.
    Swapping u in a group with sum s for v in one with sum t changes |s|^2 + |t|^2 by 2 |v - u + d|^2 - 2 |d|^2, for d =
    (s - t) / 2.
    """
    cdef Py_ssize_t groups = vectors.shape[0], width = vectors.shape[1], slots = vectors.shape[2]
    cdef float[:, ::1] sums = np.asarray(vectors).sum(axis=2)
    cdef Py_ssize_t a, b, attempt, slot, other, first, count, j, c, reach = min(groups - 1, NEIGHBOURHOOD)
    cdef float[CANDIDATES] distances
    cdef float half, wanted, least
    cdef const float *row
    cdef unsigned long long random = 1
    with nogil:
        for a in range(groups if reach else 0):
            for attempt in range(tries * slots):
                if attempt % 256 == 0 and stop.poll():
                    break
                random = random * 6364136223846793005ULL + 1442695040888963407ULL
                slot, b = attempt % slots, (a + 1 + (random >> 48) % reach) % groups
                if members[a, slot] < 0:
                    continue
                count = slots - (members[b, slots - 1] < 0)
                first = (random >> 24) % (count - CANDIDATES + 1) if count > CANDIDATES else 0
                count, least, other = min(count, CANDIDATES), 0, -1
                for c in range(count):
                    distances[c] = 0
                for j in range(width):
                    half = (sums[a, j] - sums[b, j]) / 2
                    wanted, row = vectors[a, j, slot] - half, &vectors[b, j, first]
                    least += half * half
                    for c in range(count):
                        distances[c] += (row[c] - wanted) * (row[c] - wanted)
                for c in range(count):
                    if distances[c] < least:
                        least, other = distances[c], first + c
                if other >= 0:
                    swap(vectors, sums, a, slot, b, other)
                    members[a, slot], members[b, other] = members[b, other], members[a, slot]


cdef inline void swap(float[:, :, ::1] vectors, float[:, ::1] sums, Py_ssize_t a, Py_ssize_t slot, Py_ssize_t b,
                      Py_ssize_t other) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(vectors.shape[1]):
        sums[a, j] += vectors[b, j, other] - vectors[a, j, slot]
        sums[b, j] -= vectors[b, j, other] - vectors[a, j, slot]
        vectors[a, j, slot], vectors[b, j, other] = vectors[b, j, other], vectors[a, j, slot]
