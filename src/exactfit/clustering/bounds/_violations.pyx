"""Find cuts that a relaxed clustering violates."""

from libc.math cimport INFINITY
from libc.string cimport memmove

import numpy as np

from exactfit._core.team cimport Team
from ._cuts cimport PAIR
from ._subspace cimport BAND, SUBSPACE_PADDING, Product, bands_in, multiply, padded

cdef float LEAST_TIE = 0.05  # of z_ii: a partner that is tied to i by less is seldom in a violated triangle
cdef float LEAST_GAIN = 0.01  # of z_ii, that a star's fourth point adds; with less, the triangle does as well


cdef struct Search:
    Py_ssize_t n, stride, partners
    Py_ssize_t points   # of a cut
    Product product     # that gives z
    float least
    unsigned long long seed
    float *scratch      # three rows for each member of the team
    int *cuts           # room for partners + 1 of each point
    Py_ssize_t *counts


def violated(const float[:, ::1] rows, Py_ssize_t points, Py_ssize_t partners, float least, unsigned long long seed,
             Team team):
    """Cuts of three or four `points`, in the order of the first, that z = rows rows' violates by `least` of z_ii.

    Each point i gets its worst pair, and its worst triangle with each of some random partners j; or else the worst star
    about each such triangle. Only a j with z_ij > 0 can be in a violated triangle, unless a pair is violated too. A row
    of zeros is in no cut.
    """
    cdef Py_ssize_t n = rows.shape[0], rank = rows.shape[1], stride = padded(n), i, total = 0
    cdef float[:, ::1] columns = np.zeros((rank, stride), np.float32), z = np.empty((n, stride), np.float32)
    cdef float[:, ::1] scratch = np.zeros((3 * team.size, stride), np.float32)
    cut_array = np.empty((n * (partners + 1), points), np.intc)
    cdef int[:, ::1] cuts = cut_array
    cdef Py_ssize_t[::1] counts = np.zeros(n, np.intp)
    cdef Product product = Product(n, rank, n, &rows[0, 0], rank, 1, &columns[0, 0], stride, &z[0, 0], stride, False)
    cdef Search search = Search(
        n, stride, partners, points, product, least, seed, &scratch[0, 0], &cuts[0, 0], &counts[0])
    columns[:, :n] = rows.T
    with nogil:
        team.share(fill_band, &search, bands_in(n))
        team.share(search_band, &search, bands_in(n))
        for i in range(n):
            memmove(&cuts[total, 0], &cuts[i * (partners + 1), 0], points * counts[i] * sizeof(int))
            total += counts[i]
    return cut_array[:total]


cdef void fill_band(void *shared, Py_ssize_t band, Py_ssize_t _member) noexcept nogil:
    cdef const Search *search = <Search *> shared
    cdef Product part = search.product
    cdef float *z = <float *> part.c + band * BAND * search.stride
    cdef Py_ssize_t i, j
    part.height = min(BAND, search.n - band * BAND)
    part.a, part.c = <const float *> part.a + band * BAND * part.a_down, z
    multiply(part, True)
    for i in range(part.height):
        for j in range(search.n, search.stride):
            z[i * search.stride + j] = 0


cdef void search_band(void *shared, Py_ssize_t band, Py_ssize_t member) noexcept nogil:
    cdef Search *search = <Search *> shared
    cdef Py_ssize_t i
    for i in range(band * BAND, min(band * BAND + BAND, search.n)):
        search.counts[i] = search_point(search, i, search.scratch + 3 * member * search.stride,
                                        search.cuts + search.points * i * (search.partners + 1))


cdef Py_ssize_t search_point(const Search *search, Py_ssize_t i, float *own, int *cuts) noexcept nogil:
    cdef const float *z = <float *> search.product.c
    cdef const float *zeros = own + search.stride
    cdef Py_ssize_t n = search.n, count = 0, tried = 0, j, _
    cdef float diagonal = z[i * search.stride + i], tie
    cdef unsigned long long random = (search.seed + i) * 0x9E3779B97F4A7C15ULL
    if not diagonal > 0:
        return 0
    for j in range(search.stride):
        own[j] = z[i * search.stride + j] if z[i * search.stride + j] else -INFINITY
    own[i] = -INFINITY
    j = farthest_above(own, zeros, n, (1 + search.least) * diagonal)
    if j >= 0 and search.points == 3:
        cuts[0], cuts[1], cuts[2] = i, j, PAIR
        count += 1
    for _ in range(16 * search.partners):
        random = random * 6364136223846793005ULL + 1442695040888963407ULL
        j = ((random >> 32) * n) >> 32
        if not own[j] > LEAST_TIE * diagonal:
            continue
        tie, own[j] = own[j], -INFINITY
        cuts[search.points * count] = i
        if search.points == 3:
            count += find_triangle(search, own, j, (1 + search.least) * diagonal - tie, cuts + 3 * count + 1)
        else:
            count += find_star(search, own, j, (1 + search.least) * diagonal - tie, diagonal, cuts + 4 * count + 1)
        own[j] = tie
        tried += 1
        if tried == search.partners:
            break
    return count


cdef inline bint find_triangle(const Search *search, const float *own, Py_ssize_t j, float needed,
                               int *others) noexcept nogil:
    """Write j and the h with the greatest z_ih - z_jh, in order, if that passes what is `needed`."""
    cdef Py_ssize_t h = farthest_above(own, <float *> search.product.c + j * search.stride, search.n, needed)
    others[0], others[1] = min(j, h), max(j, h)
    return h >= 0


cdef inline bint find_star(const Search *search, float *own, Py_ssize_t j, float needed, float diagonal,
                           int *others) noexcept nogil:
    """The same with the best fourth point too, which can add no more than h did."""
    cdef const float *z = <float *> search.product.c
    cdef float *gains = own + 2 * search.stride
    cdef Py_ssize_t g, h = farthest_above(own, z + j * search.stride, search.n, needed / 2)
    if h < 0:
        return False
    for g in range(search.stride):
        gains[g] = own[g] - z[j * search.stride + g]
    needed, gains[h] = max(needed - gains[h], LEAST_GAIN * diagonal), -INFINITY
    g = farthest_above(gains, z + h * search.stride, search.n, needed)
    others[0], others[2] = min(j, h, g), max(j, h, g)
    others[1] = j + h + g - others[0] - others[2]
    return g >= 0


cdef inline Py_ssize_t farthest_above(const float *a, const float *b, Py_ssize_t n, float least) noexcept nogil:
    """Where a - b is greatest, or -1 if it never passes `least`. The lanes let the compiler use vectors."""
    cdef float[SUBSPACE_PADDING] tops
    cdef Py_ssize_t group, lane, h, best = -1, best_lane = 0, groups = (n + SUBSPACE_PADDING - 1) // SUBSPACE_PADDING
    cdef float difference, top = least
    for lane in range(SUBSPACE_PADDING):
        tops[lane] = least
    for group in range(groups):
        for lane in range(SUBSPACE_PADDING):
            difference = a[group * SUBSPACE_PADDING + lane] - b[group * SUBSPACE_PADDING + lane]
            tops[lane] = difference if difference > tops[lane] else tops[lane]
    for lane in range(SUBSPACE_PADDING):
        best_lane = lane if tops[lane] > top else best_lane
        top = max(top, tops[lane])
    for group in range(groups if top > least else 0):
        h = group * SUBSPACE_PADDING + best_lane
        best = h if a[h] - b[h] == top else best
    return best
