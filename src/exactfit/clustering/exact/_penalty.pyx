"""The dynamic programme for points on a line, with a penalty on each cluster in place of a limit on their number.

Optimal clusters are intervals, so F(i) = penalty + min over cuts a < i of F(a) + cost(a, i). A later cut b beats a once

    gain(a, b, i) = cost(a, i) - cost(a, b) - cost(b, i)   reaches   handicap(a, b) = F(b) - F(a) - cost(a, b).

The gain grows with i, so a queue holds the cuts that will ever be best, each with the end at which it takes over. The
gain needs only two masses and two means, and every handicap lies between 0 and the penalty. No sum of squares is ever
subtracted from another, which is what ruins the usual programme on tight clusters that are far apart.
"""

from libc.string cimport memmove

from ._instance cimport exhausted


cdef double RESOLUTION = 1e-29  # of the whole mass: some hundred times what a step of a running sum can lose


cdef inline void accumulate(double *total, double *error, double term) noexcept nogil:
    """Knuth's two-sum, then a carry that keeps the error within an ulp of the total."""
    cdef double rounded = total[0] + term
    cdef double part = rounded - total[0]
    cdef double lost = error[0] + ((total[0] - (rounded - part)) + (term - part))
    total[0] = rounded + lost
    error[0] = lost - (total[0] - rounded)


cdef void sum_prefixes(Line *line, double origin) noexcept nogil:
    cdef Prefix total = Prefix(0, 0, 0, 0)
    cdef Py_ssize_t i
    cdef double least_weight = 0, weight
    for i in range(line.n):
        least_weight += RESOLUTION * line.weight[i]
    line.prefix[0], line.padding = total, 0
    for i in range(line.n):
        weight = max(line.weight[i], least_weight)
        line.padding += weight - line.weight[i]
        accumulate(&total.mass, &total.mass_error, weight)
        accumulate(&total.moment, &total.moment_error, weight * (line.value[i] - origin))
        line.prefix[i + 1] = total


cdef inline double gain(const Prefix *prefix, Py_ssize_t cut, Py_ssize_t end, double mass, double mean) noexcept nogil:
    """What is saved by keeping the points from `cut` to `end` apart from a group with this mass and mean."""
    cdef double other = mass_of(prefix + cut, prefix + end)
    cdef double moment = moment_of(prefix + cut, prefix + end) - mean * other
    return moment * moment * mass / (other * (mass + other))


cdef inline bint wins(const Prefix *prefix, const Candidate *candidate, Py_ssize_t end) noexcept nogil:
    """gain >= handicap, without the division."""
    cdef double other = mass_of(prefix + candidate.cut, prefix + end)
    cdef double moment = moment_of(prefix + candidate.cut, prefix + end) - candidate.mean * other
    return moment * moment * candidate.mass >= candidate.handicap * other * (candidate.mass + other)


cdef inline void follow(const Prefix *prefix, Py_ssize_t previous_cut, Candidate *candidate) noexcept nogil:
    candidate.mass = mass_of(prefix + previous_cut, prefix + candidate.cut)
    candidate.mean = moment_of(prefix + previous_cut, prefix + candidate.cut) / candidate.mass


cdef inline Py_ssize_t takeover(const Prefix *prefix, const Candidate *candidate, Py_ssize_t loses, Py_ssize_t hint,
                                Py_ssize_t n) noexcept nogil:
    """The first end after `loses` at which the candidate wins, or n + 1. It is usually near `hint`, so gallop."""
    cdef Py_ssize_t step = 4, won = min(hint, n), middle
    if won > loses and wins(prefix, candidate, won):
        while won - step > loses and wins(prefix, candidate, won - step):
            won -= step
            step *= 2
        loses = max(loses, won - step)
    else:
        loses = max(loses, won)
        while loses + step <= n and not wins(prefix, candidate, loses + step):
            loses += step
            step *= 2
        won = min(loses + step, n + 1)
    while won - loses > 1:
        middle = (loses + won) >> 1
        if wins(prefix, candidate, middle):
            won = middle
        else:
            loses = middle
    return won


cdef inline Candidate *enqueue(const Line *line, Candidate *front, Candidate *back, Py_ssize_t cut,
                               double handicap) noexcept nogil:
    """Add the cut that follows the last one, dropping those that it beats before they take over; return the back."""
    cdef Candidate new
    cdef Py_ssize_t hint = back.takeover
    new.cut, new.handicap = cut, handicap
    follow(line.prefix, back.cut, &new)
    while back > front and (back.takeover > line.n or wins(line.prefix, &new, back.takeover)):
        new.handicap += back.handicap - gain(line.prefix, back.cut, cut, back.mass, back.mean)
        back -= 1
        follow(line.prefix, back.cut, &new)
    new.takeover = takeover(line.prefix, &new, back.takeover if back > front else cut, hint, line.n)
    back[1] = new
    return back + 1


cdef bint cut_with_penalty(Line *line, double penalty, Budget *budget) noexcept nogil:
    """Fill `last_cut`, and return whether the pass ran to the end."""
    cdef const Prefix *prefix = line.prefix
    cdef Candidate *front = line.queue
    cdef Candidate *back = line.queue
    cdef Candidate newest
    cdef double rise = penalty  # F(i) - F(i - 1)
    cdef Py_ssize_t i
    front.takeover = front.cut = line.last_cut[1] = 0
    for i in range(1, line.n):
        back = enqueue(line, front, back, i, rise)
        rise = 0
        while front < back and front[1].takeover <= i + 1:
            front += 1
            rise += front.handicap - (gain(prefix, front.cut, i, front.mass, front.mean) if front.cut < i else 0)
        if front.cut < i:
            newest.cut = i + 1
            follow(prefix, i, &newest)
            rise += gain(prefix, front.cut, i, newest.mass, newest.mean)
        line.last_cut[i + 1] = front.cut
        if i % 1024 == 0:
            if exhausted(budget, 30e3):
                return False
            if front - line.queue > back - front:  # keep the queue in the cache
                memmove(line.queue, front, (back - front + 1) * sizeof(Candidate))
                front, back = line.queue, line.queue + (back - front)
    return True
