"""The programme of `_penalty` on plain running sums, in vectors. It is quicker, and charges far more rounding.

With G(e) = F(e) less the running sum of squares, G(e) = penalty + min over a < e of G(a) - moment^2 / mass. A sweep
settles a block of ends at once from the cuts up to its start s. F rises, so no cut inside the block can do better as
long as F(e) <= F(s) + penalty. The best cut rises with the end, so every eighth end brackets the cuts of those between.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from ._instance cimport exhausted


cdef extern from "sweep/cuts.h" nogil:
    enum: CUTS_ENDS

    ctypedef struct Sweep:
        double *mass
        double *moment
        double *value
        Py_ssize_t *last_cut

    ctypedef void (*best_cuts_tile)(const Sweep *, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                                    double) noexcept
    best_cuts_tile chosen_best_cuts()


cdef best_cuts_tile best_cuts = chosen_best_cuts()
cdef double SPARE = 1e-3  # of the penalty, for rounding in the test that ends a block


cdef void lay_out(const Line *line, Py_ssize_t room, Sums *sums) noexcept nogil:
    sums.mass = <double *> line.prefix
    sums.moment, sums.squares, sums.value = sums.mass + room + 1, sums.mass + 2 * (room + 1), sums.mass + 3 * (room + 1)
    sums.mass[0] = sums.moment[0] = sums.squares[0] = sums.value[0] = 0


cdef bint sum_plainly(const Line *line, double origin, double total, Sums *sums) noexcept nogil:
    """`total` is the mass. Returns whether the sums can resolve every weight.

    Weights are rounded down until their sums are exact, which only lowers a bound. The rounded moments are then the
    exact ones of slightly moved points.
    """
    cdef double mass = 0, moment = 0, squares = 0, lightest = 1, lowest = 0, inverses = 0, weight, x
    cdef double large = 2 * total, unit = 2 * DBL_EPSILON * large
    cdef Py_ssize_t i
    lay_out(line, line.n, sums)
    for i in range(line.n):
        weight, x = (line.weight[i] - unit + large) - large, line.value[i] - origin
        mass, moment, squares = mass + weight, moment + weight * x, squares + weight * x * x
        sums.mass[i + 1], sums.moment[i + 1], sums.squares[i + 1] = mass, moment, squares
        lightest, lowest, inverses = min(lightest, weight), min(lowest, moment), inverses + 1 / weight
    sums.blur = 2 * DBL_EPSILON * ((fabs(moment) - lowest) * sqrt(inverses) + sqrt(squares))
    return lightest > 0


cdef bint thin(const Line *line, const Sums *sums, double widest, Py_ssize_t room, Line *copy,
               Sums *own) noexcept nogil:
    """Allow cuts only between runs whose mass times squared width is about `widest`. Returns whether they fit."""
    cdef Py_ssize_t start = 0, end, step = 1
    cdef double width
    lay_out(copy, room, own)
    copy.n, own.blur = 0, sums.blur
    while start < line.n and copy.n < room:
        step += 1 + step // 4
        while True:
            end = min(start + step, line.n)
            width = line.value[end - 1] - line.value[start]
            if (sums.mass[end] - sums.mass[start]) * width * width <= widest:
                break
            step -= 1 + step // 4
        start, copy.n = end, copy.n + 1
        own.mass[copy.n], own.moment[copy.n], own.squares[copy.n] = sums.mass[end], sums.moment[end], sums.squares[end]
    return start == line.n


cdef void settle(const Sweep *state, Py_ssize_t low, Py_ssize_t high, Py_ssize_t before, Py_ssize_t last,
                 double penalty) noexcept nogil:
    """The ends after `before`, up to `last`, whose best cuts lie between `low` and `high`."""
    cdef Py_ssize_t stride = 1, end, cut
    while CUTS_ENDS * stride < last - before:
        stride *= CUTS_ENDS
    best_cuts(state, low, high, before, stride, last, penalty)
    while stride > 1 and before < last:
        end = min(before + stride, last)
        cut = max(state.last_cut[end], low)
        if stride == CUTS_ENDS:
            best_cuts(state, low, cut, before, 1, end, penalty)
        else:
            settle(state, low, cut, before, end, penalty)
        before, low = end, cut


cdef double sweep(Line *line, const Sums *sums, double penalty, Budget *budget) noexcept nogil:
    """Fill `last_cut`. Returns the number of blocks, or zero if the pass was cut short or rounding is in the way."""
    cdef Sweep state = Sweep(sums.mass, sums.moment, sums.value, line.last_cut)
    cdef Py_ssize_t start = 0, length = CUTS_ENDS, end, last, step
    cdef double ceiling, blocks = 0, total = sums.squares[line.n]
    if not 4 * (line.n + 16) * DBL_EPSILON * total + 8 * sums.blur * sqrt(total) < SPARE * penalty:
        return 0
    line.last_cut[0] = 0
    while start < line.n:
        last = min(start + length, line.n)
        settle(&state, line.last_cut[start], start, start, last, penalty)
        ceiling, end, step = sums.value[start] + sums.squares[start] + penalty * (1 - SPARE), start + 1, last - start
        while step > 1:
            end += (step >> 1) * (sums.value[end + (step >> 1)] + sums.squares[end + (step >> 1)] <= ceiling)
            step -= step >> 1
        length = (end - start) + (end - start) // 2 if end == last else end - start
        length = CUTS_ENDS if length < 12 else length
        start, blocks = end, blocks + 1
        if exhausted(budget, 8 * length):
            return 0
    return blocks
