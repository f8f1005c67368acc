"""The inner loops of the semidefinite bound: the splitting's passes over a matrix, and finding and imposing cuts.

A state is symmetric, and only its lower triangle is kept. A cut is four places in that triangle, of which the first is
on the diagonal, and the entries there of a symmetric matrix of unit norm.
"""

from libc.math cimport INFINITY, fabs, fabsf

import numpy as np

ctypedef fused real:
    float
    double

cdef enum:
    TILE = 16  # a cache line of floats, so that reading a tile by columns wastes none
    LANES = 16  # floats in the widest vector, so that the compiler can fill one


cdef inline real positive(real value) noexcept nogil:
    """Without a branch, since the signs cannot be predicted."""
    if real is float:
        return (value + fabsf(value)) * <float>0.5
    else:
        return (value + fabs(value)) * 0.5


def relax(real[:, ::1] state, const real[:, ::1] projection, real relaxation):
    """Move the state by the difference between the projection and the state's positive part."""
    cdef Py_ssize_t i, j
    cdef real *row
    cdef const real *target
    with nogil:
        for i in range(state.shape[0]):
            row, target = &state[i, 0], &projection[i, 0]
            for j in range(i + 1):
                row[j] += relaxation * (target[j] - positive(row[j]))


def sweep(real[:, ::1] state, const int[:, ::1] places, const real[:, ::1] entries, real[::1] multipliers,
          Py_ssize_t sweeps):
    """Hildreth's method: change each multiplier in turn so that the state's positive part comes to meet its cut.

    The state has each cut's matrix times its multiplier taken off, before and after.
    """
    cdef Py_ssize_t c, t, _
    cdef real *flat = &state[0, 0]
    cdef const int *at
    cdef const real *entry
    cdef real excess, multiplier, change
    with nogil:
        for _ in range(sweeps):
            for c in range(places.shape[0]):
                at, entry = &places[c, 0], &entries[c, 0]
                excess = entry[1] * positive(flat[at[1]]) + entry[2] * positive(flat[at[2]])
                excess += entry[3] * positive(flat[at[3]])
                multiplier = positive(multipliers[c] + excess + excess + entry[0] * positive(flat[at[0]]))
                change, multipliers[c] = multiplier - multipliers[c], multiplier
                for t in range(4):
                    flat[at[t]] -= change * entry[t]


def reflect(const real[:, ::1] state, const real[:, ::1] objective, const int[:, ::1] places,
            const real[:, ::1] entries, const real[::1] multipliers, real[:, ::1] matrix):
    """Write the next matrix to project, in full: |state| + objective - the cuts times their multipliers."""
    cdef Py_ssize_t i, j, c, t
    cdef real *flat = &matrix[0, 0]
    cdef real *row
    cdef const real *states
    cdef const real *objectives
    with nogil:
        for i in range(state.shape[0]):
            row, states, objectives = &matrix[i, 0], &state[i, 0], &objective[i, 0]
            for j in range(i + 1):
                row[j] = (fabsf(states[j]) if real is float else fabs(states[j])) + objectives[j]
        for c in range(places.shape[0]):
            for t in range(4):
                flat[places[c, t]] -= multipliers[c] * entries[c, t]
        mirror(flat, state.shape[0])


cdef inline void mirror(real *matrix, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t band, first, i, j
    for band in range((n + TILE - 1) // TILE):
        first = band * TILE
        for j in range(min(first + TILE, n)):
            for i in range(max(first, j + 1), min(first + TILE, n)):
                matrix[j * n + i] = matrix[i * n + j]


def violated(const float[:, ::1] z, Py_ssize_t partners, float least, unsigned long long seed):
    """Cuts (i, j, h) that z violates by more than a share `least` of z_ii, and those shares.

    Each point i gets its worst pair, with h = -1, and its worst triangle with each of some random partners j. Only a j
    with z_ij > 0 can be in a violated triangle, unless a pair is violated too.
    """
    cdef Py_ssize_t n = z.shape[0], i, j, h, count = 0, tried, _
    cut_array, share_array = np.empty((n * (partners + 1), 3), np.intp), np.empty(n * (partners + 1))
    cdef Py_ssize_t[:, ::1] cuts = cut_array
    cdef double[::1] shares = share_array
    cdef float[::1] own = np.empty(n, np.float32), zeros = np.zeros(n, np.float32)
    cdef float excess, diagonal, kept
    with nogil:
        for i in range(n):
            diagonal, tried = z[i, i], 0
            if not diagonal > 0:
                continue
            own[:] = z[i]
            own[i] = -INFINITY
            j = farthest_above(&own[0], &zeros[0], n, (1 + least) * diagonal)
            if j >= 0:
                cuts[count, 0], cuts[count, 1], cuts[count, 2], shares[count] = i, j, -1, own[j] / diagonal - 1
                count += 1
            for _ in range(16 * partners):
                seed = seed * 6364136223846793005ULL + 1442695040888963407ULL
                j = ((seed >> 32) * n) >> 32
                if not own[j] > 0.05 * diagonal:
                    continue
                kept, own[j] = own[j], -INFINITY
                h = farthest_above(&own[0], &z[j, 0], n, (1 + least) * diagonal - kept)
                own[j] = kept
                if h >= 0:
                    excess = kept + own[h] - z[j, h] - diagonal
                    cuts[count, 0], cuts[count, 1], cuts[count, 2] = i, min(j, h), max(j, h)
                    shares[count] = excess / diagonal
                    count += 1
                tried += 1
                if tried == partners:
                    break
    return cut_array[:count], share_array[:count]


cdef inline Py_ssize_t farthest_above(const float *a, const float *b, Py_ssize_t n, float least) noexcept nogil:
    """Where a - b is greatest, or -1 if it never passes `least`. The lanes let the compiler use vectors."""
    cdef float[LANES] tops
    cdef Py_ssize_t group, lane, h, best = -1, best_lane = 0, whole = n // LANES
    cdef float difference
    for lane in range(LANES):
        tops[lane] = least
    for group in range(whole):
        for lane in range(LANES):
            difference = a[group * LANES + lane] - b[group * LANES + lane]
            tops[lane] = difference if difference > tops[lane] else tops[lane]
    for lane in range(LANES):
        if tops[lane] > tops[best_lane]:
            best_lane = lane
    for group in range(whole if tops[best_lane] > least else 0):
        h = group * LANES + best_lane
        if a[h] - b[h] > least:
            least, best = a[h] - b[h], h
    for h in range(whole * LANES, n):
        if a[h] - b[h] > least:
            least, best = a[h] - b[h], h
    return best
