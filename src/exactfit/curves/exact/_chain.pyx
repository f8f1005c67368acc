"""The best curve for points in a fixed order, and a lower bound on its loss.

The problem is to minimise sum w_i |x_i - y_i|^2 subject to sum |y_(i+1) - y_i| <= L. Give each edge any vector u_e,
its dual vector, and let u be zero beyond a free end. Summing by parts and using Cauchy-Schwarz twice,

    sum u_e . (x_(e+1) - x_e) <= L max |u_e| + sqrt(loss * sum |u_i - u_(i-1)|^2 / w_i),

which bounds the loss from below whether or not u is any good. A pinned end has infinite weight, so 1 / w is zero.

At the optimum y_i = x_i + (u_i - u_(i-1)) / w_i and each edge is t_e u_e for a *stretch* t_e >= 0, so u solves the
tridiagonal system (K + diag t) u = diff x, with K the Laplacian of the 1 / w. Every stretched edge's u has the same
norm, the *tension*, and no other's is larger. For a given tension, t minimises the convex function u . diff x +
tension^2 sum t. Newton's method moves t and the tension together.

A chain always has two terminal nodes. One that is not held is ignored, with its edge. A closed curve has the same point
at both terminals, which adds a term of rank one to K.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from exactfit._core.dense cimport cholesky, dot, solve_factored, squared_distance
from .._vertices cimport address_of

import numpy as np

from exactfit.curves import _rates

cdef int MAX_STEPS = 15  # Newton steps; the dual is a valid bound after any, so a slow solve is cut short
cdef double TAUT = 1e-12        # how closely a taut chain meets the limit
cdef double MAX_TENSION_RATIO = 4  # in one step, since Newton's model holds only near the present tension


@cython.final
cdef class Chain:
    """Room for `capacity` nodes between the terminals `start` and `end`, each a point or None.

    With a `loop_weight` they are one point of that weight, and otherwise pins. `newton` adds the quadratic storage that
    `solve` needs.
    """

    def __cinit__(self, Py_ssize_t capacity, Py_ssize_t dim, double limit, const double[::1] start,
                  const double[::1] end, double loop_weight, bint newton):
        cdef Py_ssize_t rows = capacity + 2
        self.dim, self.limit = dim, limit
        self.terminals = np.zeros((2, dim))
        self.hold(address_of(start), address_of(end), loop_weight)
        self.nodes, self.dual, self.certificate = np.zeros((3, rows, dim))
        (self.inverse_weight, self.stretch, self.span, self.strength, self.inverse_pivot, self.loop_response, self.step,
         self.previous, self.rhs_square, self.rhs_plain) = np.zeros((10, rows))
        if newton:
            self.inverse, self.hessian = np.zeros((2, rows, rows))
            self.moving = np.zeros(rows, np.intp)

    def fit(self, const double[:, ::1] points, const double[::1] weights, double accuracy):
        """The best curve for these points in this order, with the held terminals; and the bound."""
        cdef Py_ssize_t i, size = points.shape[0]
        cdef double path, bound = 0
        with nogil:
            for i in range(size):
                self.place(i + 1, &points[i, 0], weights[i])
            path = self.prepare(size)
            self.tension = 0
            if path > self.limit:
                bound = self.solve(path, INFINITY, accuracy)
        vertices = np.empty((size + self.start_held + self.end_held, self.dim))
        cdef double[:, ::1] out = vertices
        self.write_curve(&out[0, 0])
        return vertices, bound

    def bound(self, const double[:, ::1] points, const double[::1] weights, const double[:, ::1] duals):
        """The bound for these points in this order, from any duals, one for each edge."""
        cdef Py_ssize_t i
        for i in range(points.shape[0]):
            self.place(i + 1, &points[i, 0], weights[i])
        self.prepare(points.shape[0])
        self.dual[first_edge(self) : last_edge(self) + 1, :] = duals
        return self.bound_of(self.measure(&self.dual[0, 0]))

    @property
    def effort(self):
        """Nominal seconds spent."""
        return _rates.CHAIN(self.work)

    cdef void hold(self, const double *start, const double *end, double loop_weight) noexcept nogil:
        """Set the terminals, each a point or NULL."""
        self.start_held, self.end_held = start != NULL, end != NULL
        self.loop_inverse = 1 / loop_weight if loop_weight else 0
        if start:
            memcpy(&self.terminals[0, 0], start, self.dim * sizeof(double))
        if end:
            memcpy(&self.terminals[1, 0], end, self.dim * sizeof(double))
        self.chord = sqrt(squared_distance(start, end, self.dim)) if start and end else 0

    cdef void place(self, Py_ssize_t i, const double *point, double weight) noexcept nogil:
        memcpy(&self.nodes[i, 0], point, self.dim * sizeof(double))
        self.inverse_weight[i] = 1 / weight

    cdef double prepare(self, Py_ssize_t size) noexcept nogil:
        """Call this after placing nodes 1 to `size`. Returns the length of the path through them."""
        cdef double path = 0
        cdef Py_ssize_t e
        self.size = size
        self.place(0, &self.terminals[0, 0], INFINITY)
        self.place(size + 1, &self.terminals[1, 0], INFINITY)
        memset(&self.dual[self.size, 0], 0, self.dim * sizeof(double))
        memset(&self.certificate[self.size, 0], 0, self.dim * sizeof(double))
        for e in range(first_edge(self), last_edge(self) + 1):
            self.span[e] = sqrt(squared_distance(&self.nodes[e, 0], &self.nodes[e + 1, 0], self.dim))
            path += self.span[e]
        return path

    cdef void start_cold(self, double path, int reweights) noexcept nogil:
        """Guess the tension that would shorten `path` to the limit if no edge turned or vanished, then reweight."""
        cdef Py_ssize_t e, d
        for e in range(first_edge(self), last_edge(self) + 1):
            for d in range(self.dim):
                self.dual[e, d] = (self.nodes[e + 1, d] - self.nodes[e, d]) / self.span[e] if self.span[e] else 0
        self.tension = (path - self.limit) / max(self.energy(&self.dual[0, 0]), 1e-3)
        for e in range(first_edge(self), last_edge(self) + 1):
            self.stretch[e] = self.span[e] * self.limit / (path * self.tension)
        for _ in range(reweights):
            self.reweight(1e-2 / reweights)
            for e in range(first_edge(self), last_edge(self) + 1):
                self.stretch[e] *= self.strength[e] / self.tension

    cdef bint start_warm(self) noexcept nogil:
        """Scale a guessed `stretch` so that its edges add up to about the limit. Returns whether it could."""
        cdef Py_ssize_t e
        cdef double total = 0
        for e in range(first_edge(self), last_edge(self) + 1):
            total += self.stretch[e] * self.tension
        if not 0 < total < INFINITY:
            return False
        if not 0.5 < total / self.limit < 2:
            for e in range(first_edge(self), last_edge(self) + 1):
                self.stretch[e] *= self.limit / total
        return True

    cdef void substitute(self, double *columns, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
        """Solve the tridiagonal part in place. Row e of the right-hand sides starts at `columns[e * stride]`."""
        cdef Py_ssize_t e, d, first = first_edge(self), last = last_edge(self)
        cdef double multiplier, scale
        cdef double *row
        for e in range(first + 1, last + 1):
            row, multiplier = columns + e * stride, self.inverse_weight[e] * self.inverse_pivot[e - 1]
            for d in range(count):
                row[d] += multiplier * row[d - stride]
        for d in range(count):
            columns[last * stride + d] *= self.inverse_pivot[last]
        for e in range(last - 1, first - 1, -1):
            row, multiplier, scale = columns + e * stride, self.inverse_weight[e + 1], self.inverse_pivot[e]
            for d in range(count):
                row[d] = (row[d] + multiplier * row[d + stride]) * scale

    cdef void apply_inverse(self, double *columns, Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
        """Solve the whole system in place, by Sherman-Morrison if the curve is closed."""
        cdef Py_ssize_t e, d
        cdef double mismatch
        self.substitute(columns, stride, count)
        if self.loop_inverse:
            for d in range(count):
                mismatch = (columns[d] - columns[self.size * stride + d]) * self.loop_scale
                for e in range(self.size + 1):
                    columns[e * stride + d] -= mismatch * self.loop_response[e]

    cdef void evaluate(self) noexcept nogil:
        """Find the duals, the length and the loss that `stretch` gives."""
        cdef Py_ssize_t e, d, first = first_edge(self), last = last_edge(self)
        cdef double carried = self.inverse_weight[first]
        for e in range(first, last + 1):  # these pivots are sums of positive terms, so nothing cancels
            carried += self.stretch[e]
            self.inverse_pivot[e] = 1 / (carried + self.inverse_weight[e + 1])
            carried *= self.inverse_weight[e + 1] * self.inverse_pivot[e]
            for d in range(self.dim):
                self.dual[e, d] = self.nodes[e + 1, d] - self.nodes[e, d]
        if self.loop_inverse:
            memset(&self.loop_response[0], 0, (last + 1) * sizeof(double))
            self.loop_response[0] += 1
            self.loop_response[last] -= 1
            self.substitute(&self.loop_response[0], 1, 1)
            self.loop_scale = 1 / (1 / self.loop_inverse + self.loop_response[0] - self.loop_response[last])
        self.apply_inverse(&self.dual[0, 0], self.dim, self.dim)
        self.length = 0
        for e in range(first, last + 1):
            self.strength[e] = sqrt(dot(&self.dual[e, 0], &self.dual[e, 0], self.dim))
            self.length += self.stretch[e] * self.strength[e]
        self.loss = self.energy(&self.dual[0, 0])
        self.work += self.size * (40 + 4 * self.dim)

    cdef double energy(self, const double *u) noexcept nogil:
        cdef Py_ssize_t i, dim = self.dim
        cdef double total = self.loop_inverse * squared_distance(u, u + self.size * dim, dim)
        for i in range(1, self.size + 1):
            total += self.inverse_weight[i] * squared_distance(u + i * dim, u + (i - 1) * dim, dim)
        return total

    cdef Terms measure(self, const double *u) noexcept nogil:
        """The sums in the bound for duals `u`, which must be zero on the edge of a terminal that is not held."""
        cdef Terms terms = Terms(0, self.energy(u), 0, 0)
        cdef Py_ssize_t e, d, dim = self.dim
        cdef double norm
        for e in range(first_edge(self), last_edge(self) + 1):
            norm = sqrt(dot(u + e * dim, u + e * dim, dim))
            terms.reach = max(terms.reach, norm)
            terms.magnitude += norm * self.span[e]
            for d in range(dim):
                terms.product += u[e * dim + d] * (self.nodes[e + 1, d] - self.nodes[e, d])
        return terms

    cdef double bound_of(self, Terms terms) noexcept nogil:
        """The lower bound, less a margin for rounding. It is 0 if anything is not a number."""
        cdef double rounding = (self.size + 4) * (self.dim + 4) * DBL_EPSILON
        cdef double excess = terms.product - self.limit * terms.reach * (1 + rounding) - rounding * terms.magnitude
        if not (excess > 0 and 0 < terms.energy < INFINITY):
            return 0
        return excess * excess / terms.energy * (1 - rounding)

    cdef double certify(self) noexcept nogil:
        """The bound from the duals, each first scaled to the tension where the optimum would have it so."""
        cdef Py_ssize_t e, d
        cdef double scale
        for e in range(first_edge(self), last_edge(self) + 1):
            scale = 1
            if self.strength[e] > self.tension or (self.stretch[e] > 0 and self.strength[e] > 0.9 * self.tension):
                scale = self.tension / self.strength[e]
            for d in range(self.dim):
                self.certificate[e, d] = scale * self.dual[e, d]
        self.terms = self.measure(&self.certificate[0, 0])
        return self.bound_of(self.terms)

    cdef double solve(self, double path, double cutoff, double accuracy) noexcept nogil:
        """Improve `stretch` and `tension` until the bound reaches `cutoff` or is within `accuracy` of the optimum.

        Returns the bound. Newton's method begins from the present values if there is any tension. Where it stalls, it
        begins again from ever better cold starts, and holds the length at the limit throughout.
        """
        cdef double bound = 0
        cdef int reweights = 1 + self.size // 8
        if not self.start_warm():
            self.start_cold(path, reweights)
        if self.newton(cutoff, accuracy, False, &bound):
            return bound
        for _ in range(3):
            reweights = 5 * reweights + 5
            self.start_cold(path, reweights)
            self.reweight(TAUT)
            if self.newton(cutoff, accuracy, True, &bound):
                break
        return bound

    cdef bint newton(self, double cutoff, double accuracy, bint taut, double *bound) noexcept nogil:
        """Raise `bound`, and return whether it got far enough."""
        cdef double present, misfit, allowed
        cdef Py_ssize_t e
        self.evaluate()
        for _ in range(2 * MAX_STEPS if taut else MAX_STEPS):
            present = self.certify()
            bound[0] = max(bound[0], present)
            misfit = 2 * self.tension * (self.length - self.limit)
            self.estimate = max(self.loss + misfit, bound[0]) + 0.5 * fabs(misfit)
            allowed = accuracy * present + 4 * (self.size + 4) * (self.dim + 4) * DBL_EPSILON * self.terms.magnitude
            if bound[0] >= cutoff:
                return True
            # The bound ignores the scale of the certificate, but the searches that build on it do not.
            if (fabs(self.loss + misfit - present) + fabs(misfit) <= allowed
                    and (self.terms.energy - present) ** 2 <= allowed * present):
                return True
            if not (self.newton_direction(taut) and self.descend(taut)):
                for e in range(first_edge(self), last_edge(self) + 1):  # each edge alone: always downhill
                    self.step[e] = (self.strength[e] / self.tension - 1) / self.inverse[e, e]
                self.descend(taut)
        return False

    cdef bint newton_direction(self, bint taut) noexcept nogil:
        """Set `step` for the tension at which the length would meet the limit. Returns whether it could.

        Linearising 1 / |u_e| = 1 / tension, which is exact for one edge, makes the step linear in 1 / tension. An edge
        whose stretch would turn negative is sent to zero, and the rest are solved again.
        """
        cdef Py_ssize_t first = first_edge(self), last = last_edge(self), edges = last + 1 - first
        cdef Py_ssize_t e, f, i, j, count = 0, kept, stride = self.inverse.shape[1]
        cdef double slope, offset, released, ratio = 1
        for e in range(first, last + 1):
            memset(&self.inverse[e, first], 0, edges * sizeof(double))
            self.inverse[e, e] = 1
        self.apply_inverse(&self.inverse[0, first], stride, edges)
        for e in range(first, last + 1):
            self.step[e] = -self.stretch[e]
            if self.strength[e] > (1e-8 if self.stretch[e] > 0 else 1) * self.tension:
                self.moving[count] = e
                count += 1
        for i in range(count):  # the lower triangle becomes the Hessian; the diagonal is left as it is
            e = self.moving[i]
            for j in range(i):
                f = self.moving[j]
                self.inverse[e, f] *= (dot(&self.dual[e, 0], &self.dual[f, 0], self.dim)
                                       / (self.strength[e] * self.strength[f]))
        self.work += edges * edges * (3 + 0.25 * self.dim)
        while count:
            for i in range(count):
                for j in range(i + 1):
                    self.hessian[i, j] = self.inverse[self.moving[i], self.moving[j]]
                self.rhs_square[i] = self.strength[self.moving[i]] ** 2 / self.tension
                self.rhs_plain[i] = self.strength[self.moving[i]]
            for f in range(first, last + 1):
                released = -self.step[f] * self.strength[f]
                if released > 0 and self.strength[f] > 1e-8 * self.tension and not holds(&self.moving[0], count, f):
                    for i in range(count):
                        e = self.moving[i]
                        self.rhs_plain[i] -= released * self.inverse[max(e, f), min(e, f)]
            self.work += count * count * (4 + 0.05 * count)
            if not cholesky(&self.hessian[0, 0], stride, count):
                return False
            solve_factored(&self.hessian[0, 0], stride, count, &self.rhs_square[0], 1)
            solve_factored(&self.hessian[0, 0], stride, count, &self.rhs_plain[0], 1)
            slope, offset = -self.limit / self.tension, 0
            for i in range(count):
                e = self.moving[i]
                slope += self.rhs_square[i] / self.strength[e]
                offset += self.rhs_plain[i] / self.strength[e] - self.stretch[e]
            if slope > 0 and offset > 0:
                ratio = min(max(offset / slope, 1 / MAX_TENSION_RATIO), MAX_TENSION_RATIO)
            else:
                ratio = 2 if slope < offset else 0.5
            kept = 0
            for i in range(count):
                e = self.moving[i]
                self.step[e] = max((ratio * self.rhs_square[i] - self.rhs_plain[i]) / self.strength[e],
                                   -self.stretch[e])
                if self.step[e] > -self.stretch[e]:
                    self.moving[kept] = e
                    kept += 1
            if kept == count:
                break
            count = kept
        if not taut:
            self.tension /= ratio
        return count > 0

    cdef double merit(self, double tension, bint taut) noexcept nogil:
        """What a step must lower: the Lagrangian of a taut chain, and otherwise u . diff x + tension^2 sum t."""
        cdef double total = self.loss
        cdef Py_ssize_t e
        if taut:
            return total + 2 * tension * self.length
        for e in range(first_edge(self), last_edge(self) + 1):
            total += self.stretch[e] * (self.strength[e] * self.strength[e] + tension * tension)
        return total

    cdef bint descend(self, bint taut) noexcept nogil:
        """Go along `step` as far as lowers the merit, or stay and return False."""
        cdef Py_ssize_t e, last = last_edge(self)
        cdef double share = 1, tension = self.tension, merit = self.merit(tension, taut)
        cdef bint collapsed
        memcpy(&self.previous[0], &self.stretch[0], (last + 1) * sizeof(double))
        while share > 1e-3:
            for e in range(first_edge(self), last + 1):
                self.stretch[e] = max(self.previous[e] + share * self.step[e], 0.0)
            if taut:
                self.reweight(TAUT)
            else:
                self.evaluate()
            collapsed = taut and self.length < self.limit / 2
            if self.merit(tension, taut) <= merit * (1 + 64 * DBL_EPSILON) and not collapsed:
                return True
            share *= 0.3
        memcpy(&self.stretch[0], &self.previous[0], (last + 1) * sizeof(double))
        self.tension = tension
        self.evaluate()
        return False

    cdef void reweight(self, double accuracy) noexcept nogil:
        """Scale `stretch` as a whole until the curve has the length allowed: a linear-time step for long chains.

        With stretches proportional to a feasible curve's edges, this is one step of reweighted least squares. The
        reciprocal of the length is nearly linear in the reciprocal of the scale, so the secant method needs few rounds.
        """
        cdef double stiffness = 1, before = 0, miss_before = 0, total = 0, miss, after
        cdef Py_ssize_t e
        cdef int rounds
        for rounds in range(30):
            self.evaluate()
            miss = self.limit / self.length - 1
            if not fabs(miss) > accuracy * (1 - self.chord / self.limit):
                break
            after = stiffness * (1.02 if miss < 0 else 0.98)
            if rounds and (miss - miss_before) * (stiffness - before) > 0:
                after = stiffness - miss * (stiffness - before) / (miss - miss_before)
            after = min(max(after, stiffness / 16), stiffness * 16)
            for e in range(first_edge(self), last_edge(self) + 1):
                self.stretch[e] *= stiffness / after
            before, miss_before, stiffness = stiffness, miss, after
        else:
            self.evaluate()
        for e in range(first_edge(self), last_edge(self) + 1):
            total += self.stretch[e]
        self.tension = min(max(self.length / total, 1e-30), 1e30)

    cdef void write_curve(self, double *out) noexcept nogil:
        """Where the duals put the nodes and the held terminals. Without tension they stay where they are."""
        cdef Py_ssize_t i, d, before, after
        cdef double inverse_weight
        for i in range(first_edge(self), last_edge(self) + 2):
            before, after, inverse_weight = i - 1, i, self.inverse_weight[i]
            if i == 0 or i == self.size + 1:
                before, after, inverse_weight = self.size, 0, self.loop_inverse
            for d in range(self.dim):
                out[d] = self.nodes[i, d]
                if self.tension:
                    out[d] += inverse_weight * (self.dual[after, d] - self.dual[before, d])
            out += self.dim


cdef inline bint holds(const Py_ssize_t *values, Py_ssize_t count, Py_ssize_t value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if values[i] == value:
            return True
    return False
