"""Exact k-means on a line, in time and memory that hardly depend on k.

For any penalty, if the best penalised clustering has j clusters and sum of squares f(j), then

    f(k) >= f(j) + penalty (j - k).

On a line f is convex, so some penalty makes this an equality. Either it gives j = k, or it ties a clustering with fewer
clusters and one with more, which splice into an optimum. A coarse copy of the points supplies the first guess, so that
one pass is often enough, and for small k `_brackets` leaves few points to pass over. `_sweep` goes first, and
`_penalty` takes over if its rounding leaves too wide a gap.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, frexp, ldexp, sqrt

from ._brackets cimport Copy, coarsen, narrow
from ._penalty cimport Candidate, Line, Prefix, cut_with_penalty, mean_of, sum_prefixes
from ._sweep cimport Sums, sum_plainly, sweep, thin
from ._instance cimport UNDERFLOW, relative_weight


cdef enum:
    MAX_PASSES = 200  # only a guard against a search for the penalty that rounding keeps from ending
    SHORTENING = 4  # a copy is used if it is at least this much shorter


cdef struct Path:
    Py_ssize_t clusters
    Py_ssize_t *cut     # clusters + 1, from 0 to n
    double loss, penalty


cdef struct Hull:
    Line line
    Path fewer, more, latest    # the nearest on either side of k, and the result
    double origin, total, bound
    bint swept                  # whether the passes use `sums`, or else the line's prefixes
    Sums sums


cdef Py_ssize_t hull_room(Py_ssize_t n) noexcept nogil:
    return (n + 1) * (6 + (sizeof(Prefix) + sizeof(Candidate)) // sizeof(double))


cdef Py_ssize_t copy_room(Py_ssize_t n) noexcept nogil:
    return hull_room(n // SHORTENING) + n // SHORTENING + 1


cdef Py_ssize_t line_room(Py_ssize_t n) noexcept nogil:
    """The doubles of workspace for n points. Most are never touched."""
    return hull_room(n) + 2 * copy_room(n)


cdef void lay_out(Hull *hull, Py_ssize_t n, double *room) noexcept nogil:
    cdef Py_ssize_t *indices = <Py_ssize_t *> (room + 2 * (n + 1))
    hull.line.value, hull.line.weight, hull.swept = room, room + n + 1, False
    hull.line.last_cut, hull.fewer.cut = indices, indices + (n + 1)
    hull.more.cut, hull.latest.cut = indices + 2 * (n + 1), indices + 3 * (n + 1)
    hull.line.prefix = <Prefix *> (room + 6 * (n + 1))
    hull.line.queue = <Candidate *> (hull.line.prefix + n + 1)


cdef inline double center_of(const Hull *hull, const Path *path, Py_ssize_t c) noexcept nogil:
    cdef Py_ssize_t start = path.cut[c], end = path.cut[c + 1]
    if not hull.swept or end == start + 1:
        return mean_of(&hull.line, start, end, 0)
    return hull.origin + (hull.sums.moment[end] - hull.sums.moment[start]) / (hull.sums.mass[end]
                                                                              - hull.sums.mass[start])


cdef double loss_of(const Hull *hull, const Path *path) noexcept nogil:
    """When sweeping, it is only as good as the sums."""
    if not hull.swept:
        return measured(hull, path, NULL)
    cdef double total = hull.sums.squares[hull.line.n], moment
    cdef Py_ssize_t c
    for c in range(path.clusters):
        moment = hull.sums.moment[path.cut[c + 1]] - hull.sums.moment[path.cut[c]]
        total -= moment * moment / (hull.sums.mass[path.cut[c + 1]] - hull.sums.mass[path.cut[c]])
    return total


cdef double measured(const Hull *hull, const Path *path, double *centers) noexcept nogil:
    """Residuals are taken from a rounded mean, and what that adds is taken off again."""
    cdef const Line *line = &hull.line
    cdef double total = 0, mean, residual, mass, moment, squares
    cdef Py_ssize_t c, i
    for c in range(path.clusters):
        mean, mass, moment, squares = center_of(hull, path, c), 0, 0, 0
        for i in range(path.cut[c], path.cut[c + 1]):
            residual = line.value[i] - mean
            mass += line.weight[i]
            moment += line.weight[i] * residual
            squares += line.weight[i] * residual * residual
        total += max(squares - moment * (moment / mass), 0)
        if centers:
            centers[c] = mean + moment / mass
    return total


cdef void cut_evenly(Path *path, Py_ssize_t n, Py_ssize_t clusters) noexcept nogil:
    cdef Py_ssize_t c
    path.clusters = clusters
    for c in range(clusters + 1):
        path.cut[c] = c * (n // clusters) + min(c, n % clusters)


cdef bint try_penalty(Hull *hull, Py_ssize_t k, double penalty, Path *path, Budget *budget) noexcept nogil:
    """One pass, which sets `path` and raises the bound."""
    cdef Line *line = &hull.line
    cdef Py_ssize_t end = line.n, c
    cdef double blocks = sweep(line, &hull.sums, penalty, budget) if hull.swept else cut_with_penalty(line, penalty,
                                                                                                      budget)
    if not blocks:
        return False
    path.clusters, path.penalty = 0, penalty
    while end:
        end = line.last_cut[end]
        path.clusters += 1
    path.cut[path.clusters] = line.n
    for c in range(path.clusters, 0, -1):
        path.cut[c - 1] = line.last_cut[path.cut[c]]
    path.loss = loss_of(hull, path)
    cdef double size = max(path.loss, 0) + penalty * path.clusters, margin
    if hull.swept:
        # Values round at the size of the sum of squares. Each block that a cluster spans, and each level of brackets,
        # can lose a few such errors, and a few times the blur.
        margin = (DBL_EPSILON * (4 * line.n + 16 * blocks + 96 * k) * (hull.sums.squares[line.n] + size)
                  + 64 * hull.sums.blur * sqrt(size))
    else:
        # Each step rounds at the size of the objective; each mean is off by ulps of its distance from the origin; and
        # the running sums lose the square of an ulp of the whole mass at each step, with values of at most 1.
        margin = line.padding + DBL_EPSILON * (8 * (line.n + 16) * size + 32 * sqrt(size * hull.total)
                                               + 16 * DBL_EPSILON * line.n * line.prefix[line.n].mass)
    hull.bound = max(hull.bound, path.loss + penalty * (path.clusters - k) - margin)
    return True


cdef void splice(Hull *hull, Py_ssize_t k) noexcept nogil:
    """Follow `more` until one of its clusters lies inside one of `fewer`, then follow `fewer`."""
    cdef Py_ssize_t extra = k - hull.fewer.clusters, switch = 0, c
    if not hull.more.penalty:
        cut_evenly(&hull.more, hull.line.n, hull.line.n)
    while hull.more.cut[switch + extra + 1] > hull.fewer.cut[switch + 1]:
        switch += 1
    for c in range(k + 1):
        hull.latest.cut[c] = hull.more.cut[c] if c <= switch + extra else hull.fewer.cut[c - extra]
    hull.latest.clusters = k
    hull.latest.loss = loss_of(hull, &hull.latest)


cdef void start_hull(Hull *hull) noexcept nogil:
    cdef Line *line = &hull.line
    cut_evenly(&hull.fewer, line.n, 1)
    hull.total = hull.fewer.loss = loss_of(hull, &hull.fewer)
    hull.fewer.penalty, hull.bound = INFINITY, 0
    hull.more.clusters, hull.more.loss, hull.more.penalty = line.n, 0, 0  # its cuts are written only if needed


cdef bint walk_hull(Hull *hull, Py_ssize_t k, double penalty, Budget *budget) noexcept nogil:
    """Leave k clusters in `latest`, and return whether they are optimal.

    For smooth data the number of clusters goes as the penalty to the power -1/3. Where that guess makes no progress,
    the slope of the chord from `fewer` to `more` either does or proves a tie.
    """
    cdef bint chord = False, progress
    cdef double ratio
    cdef int passes
    if not hull.swept:
        sum_prefixes(&hull.line, hull.origin)
    for passes in range(MAX_PASSES):
        if chord or not hull.more.penalty < penalty < hull.fewer.penalty:
            chord, penalty = True, (hull.fewer.loss - hull.more.loss) / (hull.more.clusters - hull.fewer.clusters)
        if not try_penalty(hull, k, penalty, &hull.latest, budget):
            break
        if hull.latest.clusters == k:
            return True
        ratio = hull.latest.clusters / <double> k
        progress = hull.fewer.clusters < hull.latest.clusters < hull.more.clusters
        if progress and ratio < 1:
            hull.fewer, hull.latest = hull.latest, hull.fewer
        elif progress:
            hull.more, hull.latest = hull.latest, hull.more
        elif chord:
            splice(hull, k)
            hull.latest.penalty = penalty
            return True
        penalty *= ratio * ratio * ratio
        chord = not progress or (passes > 6 and not chord)
    splice(hull, k)
    cut_evenly(&hull.more, hull.line.n, k)
    hull.more.loss = loss_of(hull, &hull.more)
    if hull.more.loss < hull.latest.loss:
        hull.latest, hull.more = hull.more, hull.latest
    return False


cdef bint solve_hull(Hull *hull, Py_ssize_t k, double penalty, Budget *budget) noexcept nogil:
    cdef Path *path = &hull.latest
    if not walk_hull(hull, k, penalty, budget):
        return False
    if not hull.swept and 0 < path.loss < path.penalty and hull.bound < path.loss * (1 - 1e-10):
        # The margin grows with the penalty, and one as low as the loss still gives k clusters.
        try_penalty(hull, k, path.loss, &hull.more, budget)
    return True


cdef Copy lay_out_copy(const Hull *hull, Hull *copy, double *room) noexcept nogil:
    cdef Py_ssize_t capacity = hull.line.n // SHORTENING
    lay_out(copy, capacity, room + capacity + 1)
    copy.origin = 0
    return Copy(&hull.line, &copy.line, hull.origin, <Py_ssize_t *> room, capacity, 0)


cdef bint solve_line(Hull *hull, Py_ssize_t k, double *room, Budget *budget) noexcept nogil:
    """Solve the narrowed copy in place of the line if there is one; the runs' own scatter adds to every loss alike."""
    cdef Hull coarse_hull, narrow_hull
    cdef Copy coarse = lay_out_copy(hull, &coarse_hull, room)
    cdef Copy narrowed = lay_out_copy(hull, &narrow_hull, room + copy_room(hull.line.n))
    cdef double penalty = 3 * hull.total / k / k / k
    cdef bint finished
    cdef Py_ssize_t c
    if not coarsen(&coarse, 1e-5 * penalty) or coarse.line.n < 2 * k:
        return solve_hull(hull, k, penalty, budget)
    start_hull(&coarse_hull)
    if walk_hull(&coarse_hull, k, penalty, budget):
        penalty = coarse_hull.latest.penalty
    if not narrow(&coarse, k, &narrowed):
        return solve_hull(hull, k, penalty, budget)
    start_hull(&narrow_hull)
    finished = solve_hull(&narrow_hull, k, penalty, budget)
    hull.latest.clusters = k
    for c in range(k + 1):
        hull.latest.cut[c] = narrowed.start[narrow_hull.latest.cut[c]]
    cdef double loss = loss_of(hull, &hull.latest)
    hull.latest.loss = loss
    # The sums' own rounding, that of the shift to the origin, and that of the runs' means.
    cdef double ulps = 8 * hull.line.n * loss + 8 * sqrt(loss * hull.total) + 512 * sqrt(loss * coarse.blur)
    hull.bound = loss - (narrow_hull.latest.loss - narrow_hull.bound) - ulps * DBL_EPSILON
    return finished


cdef bint sweep_line(Hull *hull, Py_ssize_t k, double *room, Budget *budget) noexcept nogil:
    cdef Hull coarse
    hull.origin = hull.line.value[hull.line.n // 2]
    hull.swept = sum_plainly(&hull.line, hull.origin, hull.line.mass, &hull.sums)
    if not hull.swept:
        return False
    start_hull(hull)
    cdef double penalty = 4 * hull.total / k / k / k
    cdef Py_ssize_t capacity = hull.line.n // SHORTENING
    if capacity > 12 * k and penalty > 0:
        lay_out(&coarse, capacity, room)
        coarse.swept = thin(&hull.line, &hull.sums, 2e-3 * penalty, capacity, &coarse.line, &coarse.sums)
        if coarse.swept and coarse.line.n > 2 * k:
            start_hull(&coarse)
            if walk_hull(&coarse, k, penalty, budget):
                penalty = coarse.latest.penalty
    return walk_hull(hull, k, penalty, budget)


cdef double load(Line *line, const double *values, const double *weights, double heaviest, Py_ssize_t n) noexcept nogil:
    """Drop zero weights, merge equal values and scale the range to at most 1. Return the scale, a power of two."""
    cdef Py_ssize_t i, count = 0
    cdef double weight, mass = 0
    cdef int exponent
    for i in range(n):
        weight = relative_weight(weights, i, heaviest)
        mass += weight
        if count and values[i] == line.value[count - 1]:
            line.weight[count - 1] += weight
        elif weight > 0:
            line.value[count], line.weight[count] = values[i], weight
            count += 1
    line.n, line.mass = count, mass
    frexp(line.value[count - 1] - line.value[0], &exponent)
    cdef double scale = ldexp(1, min(-exponent, 1000))
    for i in range(count):
        line.value[i] *= scale
    return scale


cdef LineFit fit_line(const double *values, const double *weights, double heaviest, Py_ssize_t n, Py_ssize_t k,
                      double slack, double *room, Budget *budget) noexcept nogil:
    """Cluster sorted values, whose weights (NULL for equal ones) count in units of `heaviest`.

    A share `slack` of the loss need not be proven.
    """
    cdef Hull hull
    cdef Line *line = &hull.line
    cdef Path *path = &hull.latest
    cdef LineFit fit
    cdef Py_ssize_t c
    lay_out(&hull, n, room)
    cdef double scale = load(line, values, weights, heaviest, n), middle, last, first
    fit.finished, fit.edge, fit.center = True, <double *> line.queue, <double *> line.queue + line.n
    if k == 1 or k >= line.n:
        cut_evenly(path, line.n, min(k, line.n))
        path.loss = measured(&hull, path, fit.center)
        hull.bound = path.loss * (1 - 4 * (n + 4) * DBL_EPSILON) - (4 * DBL_EPSILON * n) ** 2
    else:
        fit.finished = slack > 0 and sweep_line(&hull, k, room + hull_room(n), budget)
        if fit.finished:
            path.loss = measured(&hull, path, fit.center)
        if not (fit.finished and hull.bound >= path.loss * (1 - slack)):
            hull.swept = False
            start_hull(&hull)
            hull.origin = mean_of(line, 0, line.n, 0)
            fit.finished = solve_line(&hull, k, room + hull_room(n), budget)
            path.loss = measured(&hull, path, fit.center)
    fit.clusters = path.clusters
    for c in range(path.clusters - 1):
        # Halfway between the centres, which gives a row of weight zero its nearest.
        last, first = line.value[path.cut[c + 1] - 1], line.value[path.cut[c + 1]]
        middle = (fit.center[c] + fit.center[c + 1]) / 2
        fit.edge[c] = (middle if last < middle <= first else first) / scale
    for c in range(path.clusters):
        fit.center[c] /= scale
    fit.best, fit.bound = path.loss / scale / scale, hull.bound / scale / scale
    fit.underflows = path.loss < UNDERFLOW and path.clusters < line.n
    return fit
