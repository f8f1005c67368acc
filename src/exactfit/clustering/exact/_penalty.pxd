from ._instance cimport Budget


cdef struct Prefix:     # running sums, each as a rounded value and what the rounding lost
    double mass, mass_error, moment, moment_error


cdef struct Candidate:  # a place for the last cut
    Py_ssize_t cut
    Py_ssize_t takeover     # the first end at which it beats the candidate before it
    double handicap         # the gain from splitting that it needs to do so
    double mass, mean       # of the points between their cuts


cdef struct Line:
    Py_ssize_t n
    double *value           # distinct and rising
    double *weight
    double mass
    double padding          # mass that the prefixes add to points too light for them to resolve
    Prefix *prefix          # n + 1
    Py_ssize_t *last_cut    # n + 1: of the best clustering of each prefix
    Candidate *queue        # n + 1


cdef void sum_prefixes(Line *line, double origin) noexcept nogil
cdef bint cut_with_penalty(Line *line, double penalty, Budget *budget) noexcept nogil


cdef inline double mass_of(const Prefix *start, const Prefix *end) noexcept nogil:
    return (end.mass - start.mass) + (end.mass_error - start.mass_error)


cdef inline double moment_of(const Prefix *start, const Prefix *end) noexcept nogil:
    return (end.moment - start.moment) + (end.moment_error - start.moment_error)


cdef inline double mean_of(const Line *line, Py_ssize_t start, Py_ssize_t end, double origin) noexcept nogil:
    """The mean less `origin`. It is summed from the first of these points, so that an offset costs no accuracy."""
    cdef double mass = 0, moment = 0
    cdef Py_ssize_t i
    for i in range(start, end):
        mass += line.weight[i]
        moment += line.weight[i] * (line.value[i] - line.value[start])
    return (line.value[start] - origin) + moment / mass
