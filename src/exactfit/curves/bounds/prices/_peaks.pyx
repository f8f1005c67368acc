"""Branch and bound for the two maxima of the curves' price bound, in up to three dimensions.

On a box with centre c, write y = c + d, v = x - c and s = |x - y|^2 = |v|^2 - 2 v.d + |d|^2. A point's profile, or its
integral, lies below a line in s, and so below an affine function A + B.d. That bounds the first sum. For a direction u,
the chord gives |v.u - d.u| <= T - S d.u, and the products add up to a quadratic in d. All errors are of second order.

For a fixed y the second sum is the support function of a convex body. So if its greatest value is G, it is at least G
cos(t) in any direction within an angle t of the best. Directions are the centres of cells on the faces of a cube.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdlib cimport free, malloc

import numpy as np

from exactfit._core.stop cimport StopFlag


cdef enum:
    MOST_DIRECTIONS = 1024
    DEEPEST = 150

cdef double ROUNDING = 4e-15
cdef double SMOOTH = 0.1  # a box whose error is this share of the floor is small enough to report one place


cdef struct Node:
    double center[3]
    double half[3]
    int *points
    Py_ssize_t size
    double *cells  # each the centre of a cell of directions
    Py_ssize_t count
    double width  # half the side of those cells


cdef struct Place:
    double value
    double y[3]
    double u[3]


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


@cython.final
cdef class Profiles:
    """Point i's profile is `heights[i, j]` at `low[i] + j * step[i]`, linear between, and constant beyond both ends.

    The last height is zero. Points have three columns, of which the first `dim` are in use.
    """
    cdef const double[:, ::1] points, heights, tails
    cdef const double[::1] weights, low, step
    cdef Py_ssize_t last, dim

    def __init__(self, points, weights, low, step, heights, Py_ssize_t dim):
        self.points, self.weights, self.low, self.step, self.heights = points, weights, low, step, heights
        self.last, self.dim = heights.shape[1] - 1, dim
        self.tails = np.ascontiguousarray((2 * heights[:, ::-1].cumsum(axis=1)[:, ::-1] - heights) * step[:, None] / 2)

    cdef inline double height(self, Py_ssize_t i, double t) noexcept nogil:
        """At t steps above the first knot."""
        t = smaller(larger(t, 0), self.last)
        cdef Py_ssize_t j = min(<Py_ssize_t>t, self.last - 1)
        return self.heights[i, j] + (t - j) * (self.heights[i, j + 1] - self.heights[i, j])

    cdef inline double tail(self, Py_ssize_t i, double t) noexcept nogil:
        if t >= self.last:
            return 0
        cdef Py_ssize_t j = 0 if t < 0 else <Py_ssize_t>t + 1
        return self.tails[i, j] + (j - t) * self.step[i] * (self.height(i, t) + self.heights[i, j]) / 2

    def rows(self, const double[:, ::1] places, const double[:, ::1] directions):
        """The sums at these places as linear functions of the heights: the arrays of a CSR matrix. With directions, the
        second sum."""
        cdef Py_ssize_t p, i, j, k, used = 0, n = self.points.shape[0], total = 0, each = self.last
        cdef bint moving = directions is not None
        cdef double t, along, share
        cdef int[::1] starts = np.zeros(places.shape[0] + 1, np.intc), columns
        cdef float[::1] values
        with nogil:
            for p in range(places.shape[0]):
                for i in range(n):
                    total += self.steps_to(i, &places[p, 0]) < 0
        columns, values = np.empty(total * (2 if moving else each), np.intc), np.empty(total * (2 if moving else each),
                                                                                       "f4")
        with nogil:
            for p in range(places.shape[0]):
                for i in range(n):
                    t = self.steps_to(i, &places[p, 0])
                    if not t < 0:
                        continue
                    t = t / self.step[i] + self.last
                    j = min(<Py_ssize_t>larger(t, 0), self.last - 1)
                    share, along = larger(t - j, 0), 0
                    if moving:
                        for k in range(3):
                            along += (self.points[i, k] - places[p, k]) * directions[p, k]
                    for k in range(j, min(j + 2, each) if moving else each):
                        columns[used] = i * each + k
                        if moving:
                            values[used] = self.weights[i] * fabs(along) * (share if k > j else 1 - share)
                        else:
                            values[used] = self.weights[i] * self.step[i] * (
                                1 if k > j + 1 else 1 - share * share / 2 if k > j
                                else (1 - share) * (1 - share) / 2 + larger(-t, 0))
                        used += 1
                starts[p + 1] = used
        return np.asarray(values)[:used], np.asarray(columns)[:used], np.asarray(starts)

    cdef inline double steps_to(self, Py_ssize_t i, const double *y) noexcept nogil:
        """By how much the squared distance from y passes the profile's end."""
        cdef double a = self.points[i, 0] - y[0], b = self.points[i, 1] - y[1], c = self.points[i, 2] - y[2]
        return a * a + b * b + c * c - self.low[i] - self.last * self.step[i]


@cython.final
cdef class Peaks:
    """Searches one box for the second sum if `moving`, and otherwise for the first.

    `bound` is at least the sum's greatest value in the box, or `floor`. Unless the search is cut short it passes that
    by no more than that passes the floor, plus `slack` times `floor`. `found` lists local peaks above the floor, as
    rows of a value, a place and a direction.
    """
    cdef Profiles profiles
    cdef StopFlag stop
    cdef bint moving, stopped
    cdef double floor, slack, most_work
    cdef double sums[10][MOST_DIRECTIONS]
    cdef double units[5][MOST_DIRECTIONS]
    cdef readonly double bound, work
    cdef readonly list found

    def __init__(self, Profiles profiles, bint moving, const double[:, ::1] box, double floor, double slack,
                 double most_work, StopFlag stop):
        cdef Node root
        cdef int[::1] points = np.arange(profiles.points.shape[0], dtype=np.intc)
        cdef double[:, ::1] cells = np.eye(3)
        self.profiles, self.moving, self.floor, self.slack, self.stop = profiles, moving, floor, slack, stop
        self.bound, self.most_work, self.found = floor, most_work, []
        for k in range(3):
            root.center[k], root.half[k] = box[0, k], box[1, k]
        root.points, root.size, root.cells = &points[0], points.shape[0], &cells[0, 0]
        root.count, root.width = profiles.dim, 1
        with nogil:
            self.search(&root, NULL, 0)

    cdef int search(self, const Node *parent, Place *best, int depth) except -1 nogil:
        """`best` is the best place in the smooth box about this one, if there is such a box."""
        cdef Node node = parent[0]
        cdef Place own, here
        cdef double bound, error, turning = 0, floor = self.floor
        cdef Py_ssize_t k, side = 0, splits = 1 << (self.profiles.dim - 1)
        if best != NULL:
            floor = larger(floor, best.value + self.allowed(best.value))
        node.cells = <double *>malloc(3 * splits * parent.count * sizeof(double) + (parent.size + 1) * sizeof(int))
        if node.cells == NULL:
            with gil:
                raise MemoryError
        node.points = <int *>(node.cells + 3 * splits * parent.count)
        if self.moving:
            bound = self.second_sum(parent, &node, floor, &here, &turning)
        else:
            bound = self.first_sum(parent, &node, &here)
        error = bound - here.value
        if best == NULL and error <= larger(SMOOTH * larger(self.floor, here.value), self.allowed(here.value)):
            own.value, best = 0, &own
        if best != NULL and here.value > best.value:
            best[0] = here
        self.work += 100
        self.stopped = self.stopped or self.work > self.most_work or self.stop.poll()
        if bound <= floor or error <= self.allowed(here.value) or depth == DEEPEST or self.stopped:
            self.bound = larger(self.bound, larger(bound, floor))
        elif turning > 0.3 * error and splits * node.count <= MOST_DIRECTIONS:
            split_cells(&node, self.profiles.dim)
            self.search(&node, best, depth + 1)
        else:
            for k in range(3):
                side = k if node.half[k] > node.half[side] else side
            node.half[side] = parent.half[side] / 2 + ROUNDING * (fabs(parent.center[side]) + parent.half[side])
            for k in range(2):
                node.center[side] = parent.center[side] + (k - 0.5) * parent.half[side]
                self.search(&node, best, depth + 1)
        free(node.cells)
        if best == &own and own.value > self.floor:
            with gil:
                self.found.append([own.value] + list(own.y) + list(own.u))
        return 0

    cdef inline double allowed(self, double value) noexcept nogil:
        return self.slack * self.floor + larger(value - self.floor, 0)

    cdef inline bint spans(self, const Node *node, Py_ssize_t i, double *v, double *t) noexcept nogil:
        """Whether the point acts in the box. t is its least, central and greatest squared distance, in steps."""
        cdef double near, far, scale = 1 / self.profiles.step[i]
        cdef Py_ssize_t k
        t[0] = t[1] = t[2] = 0
        for k in range(3):
            v[k] = self.profiles.points[i, k] - node.center[k]
            near, far = larger(fabs(v[k]) - node.half[k], 0), fabs(v[k]) + node.half[k]
            t[0], t[1], t[2] = t[0] + near * near, t[1] + v[k] * v[k], t[2] + far * far
        t[3] = ROUNDING * (t[2] + self.profiles.low[i]) * scale  # how far rounding can have moved each
        for k in range(3):
            t[k] = (t[k] - self.profiles.low[i]) * scale + (k - 1) * t[3]
        return t[0] < self.profiles.last

    cdef double first_sum(self, const Node *parent, Node *node, Place *here) noexcept nogil:
        """The integral falls at least as fast as the profile's least height."""
        cdef Py_ssize_t at, i, j, k
        cdef double least, weight, total = 0, size = 0
        cdef double v[3]
        cdef double t[4]
        cdef double slopes[3]
        node.size, here.value = 0, 0
        for k in range(3):
            slopes[k], here.y[k], here.u[k] = 0, node.center[k], 0
        for at in range(parent.size):
            i = parent.points[at]
            if not self.spans(node, i, v, t):
                continue
            node.points[node.size], weight = i, self.profiles.weights[i]
            node.size += 1
            least = smaller(self.profiles.height(i, t[0]), self.profiles.height(i, t[2]))
            for j in range(<Py_ssize_t>larger(t[0] + 1, 0),
                           <Py_ssize_t>smaller(larger(t[2] + 1, 0), self.profiles.last)):
                least = smaller(least, self.profiles.heights[i, j])
            here.value += weight * self.profiles.tail(i, t[1])
            total += weight * (self.profiles.tail(i, t[0]) - least * self.profiles.step[i] * (t[1] - t[0] - t[3]))
            size += weight * self.profiles.step[i] * (t[2] - t[0] + self.profiles.last + fabs(t[0]))
            for k in range(3):
                slopes[k] += 2 * weight * least * v[k]
        self.work += 10 * parent.size
        for k in range(3):
            total += fabs(slopes[k]) * node.half[k]
        return total + (node.size + 9) * ROUNDING * size

    cdef double second_sum(self, const Node *parent, Node *node, double floor, Place *here,
                           double *turning) noexcept nogil:
        """Keeps the directions whose bound is above the floor. `turning` is what their cells add to the bound."""
        cdef Py_ssize_t at, i, j, k, count = parent.count
        cdef double rise, lift, first, weight, own, norm, value, radius = 0, size = 0, bound = 0
        cdef double along, reach, sign, b0, b1, b2, v0, v1, v2, linear, aligned, bent
        cdef double v[3]
        cdef double t[4]
        for k in range(3):
            radius += node.half[k] * node.half[k]
        for j in range(count):
            norm = sqrt(parent.cells[3 * j] ** 2 + parent.cells[3 * j + 1] ** 2 + parent.cells[3 * j + 2] ** 2)
            reach = 1e-150
            for k in range(3):
                self.units[k][j] = parent.cells[3 * j + k] / norm
                reach += fabs(self.units[k][j]) * node.half[k]
            self.units[3][j], self.units[4][j] = reach, 1 / reach
            for k in range(9):
                self.sums[k][j] = 0
        node.size = 0
        for at in range(parent.size):
            i = parent.points[at]
            if not self.spans(node, i, v, t):
                continue
            node.points[node.size], weight = i, self.profiles.weights[i]
            node.size += 1
            first, lift = self.profiles.height(i, t[0]), 0
            rise = (self.profiles.height(i, t[2]) - first) / (t[2] - t[0] + 1e-300)
            for j in range(<Py_ssize_t>larger(t[0] + 1, 0),
                           <Py_ssize_t>smaller(larger(t[2] + 1, 0), self.profiles.last)):
                lift = larger(lift, self.profiles.heights[i, j] - first - rise * (j - t[0]))
            own = weight * self.profiles.height(i, t[1])
            first = weight * (first + rise * (t[1] - t[0]) + lift + fabs(rise) * t[3]
                              + larger(rise, 0) * radius / self.profiles.step[i])
            rise *= -2 * weight / self.profiles.step[i]
            v0, v1, v2, b0, b1, b2 = v[0], v[1], v[2], rise * v[0], rise * v[1], rise * v[2]
            size += weight * (fabs(v0) + fabs(v1) + fabs(v2) + node.half[0] + node.half[1] + node.half[2])
            for j in range(count):
                along = v0 * self.units[0][j] + v1 * self.units[1][j] + v2 * self.units[2][j]
                reach = larger(fabs(along), self.units[3][j])
                sign = smaller(larger(along * self.units[4][j], -1), 1)
                self.sums[0][j] += reach * b0
                self.sums[1][j] += reach * b1
                self.sums[2][j] += reach * b2
                self.sums[3][j] += sign * b0
                self.sums[4][j] += sign * b1
                self.sums[5][j] += sign * b2
                self.sums[6][j] += first * reach
                self.sums[7][j] += first * sign
                self.sums[8][j] += own * fabs(along)
        self.work += 2 * parent.size + node.size * (10 + 1.5 * count) + 10 * count
        node.count, here.value = 0, -1
        for j in range(count):
            linear, aligned, bent, norm = self.sums[6][j], 0, 0, 0
            for k in range(3):
                linear += fabs(self.sums[k][j] - self.sums[7][j] * self.units[k][j]) * node.half[k]
                aligned += self.sums[3 + k][j] * self.units[k][j]
                bent += self.sums[3 + k][j] * self.sums[3 + k][j]
                norm += parent.cells[3 * j + k] ** 2
            linear += radius * (sqrt(bent) - aligned) / 2 + 8 * (node.size + 9) * ROUNDING * size
            value = linear / sqrt(larger(1 - (self.profiles.dim - 1) * node.width**2 / norm, 0.01))
            if value > bound:
                bound, turning[0] = value, value - linear
            if self.sums[8][j] > here.value:
                here.value = self.sums[8][j]
                for k in range(3):
                    here.y[k], here.u[k] = node.center[k], self.units[k][j]
            if value > floor:
                for k in range(3):
                    node.cells[3 * node.count + k] = parent.cells[3 * j + k]
                node.count += 1
        return bound


cdef void split_cells(Node *node, Py_ssize_t dim) noexcept nogil:
    """In place. A cell's face is the axis along which its centre is 1."""
    cdef Py_ssize_t j, child, k, bits, splits = 1 << (dim - 1)
    cdef double *target
    node.width /= 2
    for j in range(node.count - 1, -1, -1):
        for child in range(splits - 1, -1, -1):
            target, bits = node.cells + 3 * (j * splits + child), child
            for k in range(3):
                target[k] = node.cells[3 * j + k]
                if k < dim and target[k] != 1:
                    target[k] += node.width if bits & 1 else -node.width
                    bits >>= 1
    node.count *= splits
