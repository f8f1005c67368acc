"""L-BFGS for convex, piecewise smooth objectives that take microseconds, where SciPy's overhead would dominate."""

cimport cython
from libc.math cimport INFINITY

import numpy as np

from exactfit._core.stop cimport StopFlag


cdef enum:
    MEMORY = 8  # past steps, within the 3 to 20 that is usual; each costs four passes over the prices
    TRIALS = 20  # in a line search, as in SciPy's L-BFGS-B; one that needs more has met rounding

cdef double DECREASE = 1e-4, CURVATURE = 0.9  # the weak Wolfe conditions


cdef class Objective:
    cdef double evaluate(self, const double *x, double *gradient) noexcept nogil:
        """Return the value at x and fill in the gradient. The Hessian should be of order one."""
        return 0


cdef inline double dot(const double *a, const double *b, Py_ssize_t n) noexcept nogil:
    cdef double lanes[8]
    cdef Py_ssize_t i, j
    for j in range(8):
        lanes[j] = 0
    for i in range(n // 8):
        for j in range(8):
            lanes[j] += a[8 * i + j] * b[8 * i + j]
    for i in range(n - n % 8, n):
        lanes[0] += a[i] * b[i]
    return lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7]


cdef inline void add(double *total, const double *a, double factor, const double *b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        total[i] = a[i] + factor * b[i]


@cython.final
cdef class _History:
    """The last few steps and the changes of gradient that they caused."""
    cdef double[:, ::1] steps, changes
    cdef double curvatures[MEMORY]
    cdef double scale
    cdef Py_ssize_t count, n

    def __init__(self, Py_ssize_t n):
        self.steps, self.changes = np.empty((2, MEMORY, n))
        self.n, self.count, self.scale = n, 0, 1

    cdef void record(self, const double *x, const double *new_x, const double *gradient,
                     const double *new_gradient) noexcept nogil:
        cdef Py_ssize_t slot = self.count % MEMORY
        add(&self.steps[slot, 0], new_x, -1, x, self.n)
        add(&self.changes[slot, 0], new_gradient, -1, gradient, self.n)
        self.curvatures[slot] = dot(&self.steps[slot, 0], &self.changes[slot, 0], self.n)
        self.scale = self.curvatures[slot] / dot(&self.changes[slot, 0], &self.changes[slot, 0], self.n)
        self.count += 1

    cdef void descend(self, const double *gradient, double *direction) noexcept nogil:
        """The two-loop recursion."""
        cdef double shares[MEMORY]
        cdef Py_ssize_t i, age, slot, kept = min(self.count, MEMORY)
        for i in range(self.n):
            direction[i] = -gradient[i]
        for age in range(kept):
            slot = (self.count - 1 - age) % MEMORY
            shares[slot] = dot(&self.steps[slot, 0], direction, self.n) / self.curvatures[slot]
            add(direction, direction, -shares[slot], &self.changes[slot, 0], self.n)
        for i in range(self.n):
            direction[i] *= self.scale
        for age in range(kept):
            slot = (self.count - kept + age) % MEMORY
            shares[slot] -= dot(&self.changes[slot, 0], direction, self.n) / self.curvatures[slot]
            add(direction, direction, shares[slot], &self.steps[slot, 0], self.n)


cdef double minimize(Objective objective, double[::1] x, Py_ssize_t evaluations, StopFlag stop) except? -1:
    """Improve x in place with about this many evaluations, and return the decrease. The last is at the result."""
    cdef Py_ssize_t _trial, n = x.shape[0], used = 2
    cdef _History history = _History(n)
    cdef double[::1] gradient, new_x, new_gradient, direction
    gradient, new_x, new_gradient, direction = np.empty((4, n))
    cdef double first_value, value, new_value, slope, step, too_short, too_long
    with nogil:
        value = first_value = objective.evaluate(&x[0], &gradient[0])
        while used < evaluations and not stop.poll():
            history.descend(&gradient[0], &direction[0])
            slope = dot(&gradient[0], &direction[0], n)
            if not slope < -1e-15 * abs(value):
                break
            step, too_short, too_long = 1, 0, INFINITY
            for _trial in range(TRIALS):
                add(&new_x[0], &x[0], step, &direction[0], n)
                new_value = objective.evaluate(&new_x[0], &new_gradient[0])
                used += 1
                if not new_value <= value + DECREASE * step * slope:
                    too_long = step
                elif dot(&new_gradient[0], &direction[0], n) < CURVATURE * slope:
                    too_short = step
                else:
                    break
                step = 4 * step if too_long == INFINITY else too_short + 0.35 * (too_long - too_short)
            else:
                break
            history.record(&x[0], &new_x[0], &gradient[0], &new_gradient[0])
            value = new_value
            x[:] = new_x
            gradient[:] = new_gradient
        objective.evaluate(&x[0], &gradient[0])
    return first_value - value
