from ._instance cimport Budget
from ._penalty cimport Line


cdef struct Sums:       # plain running sums about an origin, in the room of the line's prefixes
    double *mass
    double *moment
    double *squares
    double *value
    double blur         # how far their rounding can have moved the root of any sum of squares


cdef bint sum_plainly(const Line *line, double origin, double total, Sums *sums) noexcept nogil
cdef bint thin(const Line *line, const Sums *sums, double widest, Py_ssize_t room, Line *copy, Sums *own) noexcept nogil
cdef double sweep(Line *line, const Sums *sums, double penalty, Budget *budget) noexcept nogil
