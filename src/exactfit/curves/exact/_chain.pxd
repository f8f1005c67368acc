cimport cython


cdef struct Terms:
    double product                 # sum of u_e . (x_(e+1) - x_e)
    double energy               # sum of |u_i - u_(i-1)|^2 / w_i
    double reach                # max |u_e|
    double magnitude            # sum of |u_e| |x_(e+1) - x_e|, which scales the rounding error of `product`


@cython.final
cdef class Chain:
    cdef Py_ssize_t dim, size   # `size` nodes lie between the two terminals, 0 and size + 1
    cdef bint start_held, end_held
    cdef double loop_inverse       # above 0 if the terminals are one free point: the inverse of its weight
    cdef double limit           # the length allowed
    cdef double chord           # between held terminals
    cdef double tension
    cdef double length, loss    # of the curve that `stretch` gives
    cdef double work            # operations so far
    cdef double estimate        # of the optimum, from a little above; it proves nothing
    cdef Terms terms              # of `certificate`

    cdef double[:, ::1] terminals, nodes, dual, certificate
    cdef double[::1] inverse_weight, stretch, span, strength, inverse_pivot, loop_response
    cdef double loop_scale

    cdef double[:, ::1] inverse, hessian
    cdef double[::1] step, previous, rhs_square, rhs_plain
    cdef Py_ssize_t[::1] moving

    cdef void hold(self, const double *start, const double *end, double loop_weight) noexcept nogil
    cdef void place(self, Py_ssize_t i, const double *point, double weight) noexcept nogil
    cdef double prepare(self, Py_ssize_t size) noexcept nogil
    cdef void start_cold(self, double path, int reweights) noexcept nogil
    cdef bint start_warm(self) noexcept nogil
    cdef void substitute(self, double *columns, Py_ssize_t stride, Py_ssize_t count) noexcept nogil
    cdef void apply_inverse(self, double *columns, Py_ssize_t stride, Py_ssize_t count) noexcept nogil
    cdef void evaluate(self) noexcept nogil
    cdef double energy(self, const double *u) noexcept nogil
    cdef Terms measure(self, const double *u) noexcept nogil
    cdef double bound_of(self, Terms terms) noexcept nogil
    cdef double certify(self) noexcept nogil
    cdef double solve(self, double path, double cutoff, double accuracy) noexcept nogil
    cdef bint newton(self, double cutoff, double accuracy, bint taut, double *bound) noexcept nogil
    cdef bint newton_direction(self, bint taut) noexcept nogil
    cdef double merit(self, double tension, bint taut) noexcept nogil
    cdef bint descend(self, bint taut) noexcept nogil
    cdef void reweight(self, double accuracy) noexcept nogil
    cdef void write_curve(self, double *out) noexcept nogil


cdef inline Py_ssize_t first_edge(Chain chain) noexcept nogil:
    return 0 if chain.start_held else 1


cdef inline Py_ssize_t last_edge(Chain chain) noexcept nogil:
    return chain.size if chain.end_held else chain.size - 1
