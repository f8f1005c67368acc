"""Shorter copies of a long line: a coarse one, and from it a narrowed one that still holds every optimum.

In an optimum each cut lies halfway between the means of its two clusters, and those means rise with the cuts. So from
lower bounds on all cuts the halfway points give better lower bounds, and likewise from above. Lloyd's iteration from
each end of the line therefore brackets every cut, and the runs of points outside the brackets can stay merged.
"""

from ._penalty cimport mass_of, mean_of, moment_of


cdef enum:
    LONGEST_RUN = 128  # values in one coarse point, which bounds what restoring it adds to a copy
    MAX_CLUSTERS = 16  # with more, the brackets overlap


cdef double ROUNDING = 1e-12  # of a halfway point, on a line of length at most 1


cdef inline void append(Copy *copy, Py_ssize_t end, double value, double weight) noexcept nogil:
    copy.line.value[copy.line.n], copy.line.weight[copy.line.n] = value, weight
    copy.line.n += 1
    copy.start[copy.line.n] = end


cdef bint coarsen(Copy *coarse, double largest_blur) noexcept nogil:
    """Merge runs of close points, and return whether the result fits."""
    cdef const Line *source = coarse.source
    cdef Py_ssize_t start = 0, end
    cdef double mass, width
    coarse.line.n = coarse.start[0] = 0
    coarse.blur = 0
    while start < source.n and coarse.line.n < coarse.capacity:
        end, mass = start + 1, source.weight[start]
        while end < min(source.n, start + LONGEST_RUN):
            width = source.value[end] - source.value[start]
            if (mass + source.weight[end]) * width * width > largest_blur:
                break
            mass += source.weight[end]
            end += 1
        width = source.value[end - 1] - source.value[start]
        coarse.blur += mass * width * width
        append(coarse, end, mean_of(source, start, end, coarse.origin), mass)
        start = end
    return start == source.n


cdef inline double extreme(const Copy *coarse, Py_ssize_t run, bint highest) noexcept nogil:
    return coarse.source.value[coarse.start[run + 1] - 1 if highest else coarse.start[run]] - coarse.origin


cdef inline double mean_bound(const Copy *coarse, Py_ssize_t start, Py_ssize_t end, bint above) noexcept nogil:
    """Bound the mean of a cluster whose cuts are at least (or, if `above`, at most) these."""
    cdef const Line *line = coarse.line
    cdef double mass = mass_of(line.prefix + start, line.prefix + end)
    if mass > max(ROUNDING * line.prefix[line.n].mass, 10 * line.padding / ROUNDING):
        return moment_of(line.prefix + start, line.prefix + end) / mass
    return extreme(coarse, end - 1 if above else start, above)


cdef void bracket(const Copy *coarse, Py_ssize_t k, Py_ssize_t *cut, bint above) noexcept nogil:
    """Set cut[1:k] to bounds on the cuts, in runs, from below or from above."""
    cdef Py_ssize_t c, before
    cdef double halfway
    cdef bint moved = True
    for c in range(1, k):
        cut[c] = coarse.line.n if above else 0
    cut[0], cut[k] = 0, coarse.line.n
    while moved:
        moved = False
        for c in range(1, k):
            before = cut[c]
            halfway = (mean_bound(coarse, cut[c - 1], cut[c], above)
                       + mean_bound(coarse, cut[c], cut[c + 1], above)) / 2
            while above and cut[c] > 1 and extreme(coarse, cut[c] - 1, False) > halfway + ROUNDING:
                cut[c] -= 1
            while not above and cut[c] < coarse.line.n - 1 and extreme(coarse, cut[c], True) < halfway - ROUNDING:
                cut[c] += 1
            moved |= cut[c] != before


cdef bint narrow(const Copy *coarse, Py_ssize_t k, Copy *narrowed) noexcept nogil:
    """Undo the merging of the runs that may hold a cut, and return whether the result fits.

    The coarse line's prefixes must have been summed about zero.
    """
    cdef Py_ssize_t low[MAX_CLUSTERS + 1]
    cdef Py_ssize_t high[MAX_CLUSTERS + 1]
    cdef const Line *source = coarse.source
    cdef Py_ssize_t run, i, c
    cdef bint bracketed
    if k > MAX_CLUSTERS:
        return False
    bracket(coarse, k, low, False)
    bracket(coarse, k, high, True)
    narrowed.line.n = narrowed.start[0] = 0
    for run in range(coarse.line.n):
        if narrowed.line.n + LONGEST_RUN > narrowed.capacity:
            return False
        bracketed = False
        for c in range(1, k):
            bracketed |= low[c] <= run < high[c]
        if bracketed:
            for i in range(coarse.start[run], coarse.start[run + 1]):
                append(narrowed, i + 1, source.value[i] - coarse.origin, source.weight[i])
        else:
            append(narrowed, coarse.start[run + 1], coarse.line.value[run], coarse.line.weight[run])
    return True
