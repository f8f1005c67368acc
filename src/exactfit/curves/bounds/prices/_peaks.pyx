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

from collections import namedtuple

import numpy as np

from exactfit._core.stop cimport StopFlag


cdef enum:
    MOST_DIRECTIONS = 1024  # in one node, so that their sums stay in the cache
    STRIDE = 1032           # between their arrays: at a power of two, all 14 would compete for one set of the cache
    DEEPEST = 150           # 50 halvings of each of three sides leave nothing of a double's precision

cdef double ROUNDING = 4e-15  # of one term of a sum, as a share of its size
cdef double SMOOTH = 0.1      # a box whose error is this share of the floor is small enough to report one place
cdef double TURNING = 0.3     # split the directions, and not the box, once they cause this share of the error

Peaks = namedtuple("Peaks", ["bound", "work", "found"])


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


cdef struct Distances:
    # From one point to a box. The squared ones are counted in the steps of the point's profile, from its first knot.
    double offset[3]    # of the point from the centre
    double least
    double central
    double greatest
    double rounding     # how far that can have moved each of the three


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

    cdef inline Py_ssize_t knot_after(self, double t) noexcept nogil:
        return <Py_ssize_t>smaller(larger(t + 1, 0), self.last)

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
                    total += self.overshoot(i, &places[p, 0]) < 0
        total *= 2 if moving else each
        columns = np.empty(total, np.intc)
        values = np.empty(total, np.float32)
        with nogil:
            for p in range(places.shape[0]):
                for i in range(n):
                    t = self.overshoot(i, &places[p, 0])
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
                            values[used] = self.weights[i] * self.step[i] * area_beyond(t, share, k - j)
                        used += 1
                starts[p + 1] = used
        return np.asarray(values)[:used], np.asarray(columns)[:used], np.asarray(starts)

    cdef inline double overshoot(self, Py_ssize_t i, const double *y) noexcept nogil:
        """By how much the squared distance from y passes the profile's end."""
        cdef double a = self.points[i, 0] - y[0], b = self.points[i, 1] - y[1], c = self.points[i, 2] - y[2]
        return a * a + b * b + c * c - self.low[i] - self.last * self.step[i]


cdef inline double area_beyond(double t, double share, Py_ssize_t knot) noexcept nogil:
    """What a unit height adds to a profile's integral from t on. t lies `share` of a step past knot 0."""
    if knot > 1:
        return 1
    if knot == 1:
        return 1 - share * share / 2
    return (1 - share) * (1 - share) / 2 + larger(-t, 0)


def find_peaks(Profiles profiles, bint moving, const double[:, ::1] box, double floor, double slack, double most_work,
               StopFlag stop):
    """Search one box, given by its centre and half sides, for the second sum if `moving`, and otherwise for the first.

    `bound` is at least the sum's greatest value in the box, or `floor`. Unless the search is cut short it passes that
    by no more than that passes the floor, plus `slack` times `floor`. `found` lists local peaks above the floor, as
    rows of a value, a place and a direction.
    """
    cdef PeakSearch search = PeakSearch(profiles, moving, floor, slack, most_work, stop)
    cdef int[::1] points = np.arange(profiles.points.shape[0], dtype=np.intc)
    cdef double[:, ::1] faces = np.eye(3)
    cdef Node root
    for k in range(3):
        root.center[k] = box[0, k]
        root.half[k] = box[1, k]
    root.points, root.size = &points[0], points.shape[0]
    root.cells, root.count = &faces[0, 0], profiles.dim
    root.width = 1
    with nogil:
        search.explore(&root, NULL, 0)
    return Peaks(search.bound, search.work, search.found)


@cython.final
cdef class PeakSearch:
    cdef Profiles profiles
    cdef StopFlag stop
    cdef bint moving, stopped
    cdef double floor, slack, most_work, bound, work
    cdef list found
    # For each direction u of the present node, with a point's profile below A + B.d and |v.u - d.u| <= T - S d.u:
    cdef double units[3][STRIDE]
    cdef double reach[STRIDE]      # the greatest |d.u| in the box
    cdef double inverse_reach[STRIDE]
    cdef double sum_tb[3][STRIDE]
    cdef double sum_sb[3][STRIDE]
    cdef double sum_ta[STRIDE]
    cdef double sum_sa[STRIDE]
    cdef double at_center[STRIDE]  # the second sum itself

    def __init__(self, Profiles profiles, bint moving, double floor, double slack, double most_work, StopFlag stop):
        self.profiles, self.moving, self.floor, self.slack = profiles, moving, floor, slack
        self.most_work, self.stop = most_work, stop
        self.bound = floor
        self.found = []

    cdef int explore(self, const Node *parent, Place *best, int depth) except -1 nogil:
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
            own.value = 0
            best = &own
        if best != NULL and here.value > best.value:
            best[0] = here
        self.work += 100
        self.stopped = self.stopped or self.work > self.most_work or self.stop.poll()
        if bound <= floor or error <= self.allowed(here.value) or depth == DEEPEST or self.stopped:
            self.bound = larger(self.bound, larger(bound, floor))
        elif turning > TURNING * error and splits * node.count <= MOST_DIRECTIONS:
            split_cells(&node, self.profiles.dim)
            self.explore(&node, best, depth + 1)
        else:
            for k in range(3):
                side = k if node.half[k] > node.half[side] else side
            node.half[side] = parent.half[side] / 2 + ROUNDING * (fabs(parent.center[side]) + parent.half[side])
            for k in range(2):
                node.center[side] = parent.center[side] + (k - 0.5) * parent.half[side]
                self.explore(&node, best, depth + 1)
        free(node.cells)
        if best == &own and own.value > self.floor:
            with gil:
                self.found.append([own.value] + list(own.y) + list(own.u))
        return 0

    cdef inline double allowed(self, double value) noexcept nogil:
        return self.slack * self.floor + larger(value - self.floor, 0)

    cdef inline bint admit(self, Node *node, Py_ssize_t i, Distances *t) noexcept nogil:
        """Measure point i's distances to the box, and add it to the node's points if its profile reaches that far."""
        cdef double near, far, least = 0, central = 0, greatest = 0
        cdef double low = self.profiles.low[i], scale = 1 / self.profiles.step[i]
        cdef Py_ssize_t k
        for k in range(3):
            t.offset[k] = self.profiles.points[i, k] - node.center[k]
            near = larger(fabs(t.offset[k]) - node.half[k], 0)
            far = fabs(t.offset[k]) + node.half[k]
            least += near * near
            central += t.offset[k] * t.offset[k]
            greatest += far * far
        t.rounding = ROUNDING * (greatest + low) * scale
        t.least = (least - low) * scale - t.rounding
        t.central = (central - low) * scale
        t.greatest = (greatest - low) * scale + t.rounding
        if not t.least < self.profiles.last:
            return False
        node.points[node.size] = i
        node.size += 1
        return True

    cdef double first_sum(self, const Node *parent, Node *node, Place *here) noexcept nogil:
        """The integral falls at least as fast as the profile's least height."""
        cdef Py_ssize_t at, i, j, k
        cdef double lowest, fall, weight, step, total = 0, magnitude = 0
        cdef double slopes[3]
        cdef Distances t
        node.size = 0
        here.value = 0
        for k in range(3):
            here.y[k] = node.center[k]
            here.u[k] = slopes[k] = 0
        for at in range(parent.size):
            i = parent.points[at]
            if not self.admit(node, i, &t):
                continue
            weight, step = self.profiles.weights[i], self.profiles.step[i]
            lowest = smaller(self.profiles.height(i, t.least), self.profiles.height(i, t.greatest))
            for j in range(self.profiles.knot_after(t.least), self.profiles.knot_after(t.greatest)):
                lowest = smaller(lowest, self.profiles.heights[i, j])
            fall = lowest * step * (t.central - t.least - t.rounding)
            here.value += weight * self.profiles.tail(i, t.central)
            total += weight * (self.profiles.tail(i, t.least) - fall)
            magnitude += weight * step * (t.greatest - t.least + self.profiles.last + fabs(t.least))
            for k in range(3):
                slopes[k] += 2 * weight * lowest * t.offset[k]
        self.work += 10 * parent.size
        for k in range(3):
            total += fabs(slopes[k]) * node.half[k]
        return total + (node.size + 9) * ROUNDING * magnitude

    cdef double second_sum(self, const Node *parent, Node *node, double floor, Place *here,
                           double *turning) noexcept nogil:
        """Keeps the directions whose bound is above the floor. `turning` is what their cells add to the bound."""
        cdef Py_ssize_t at, i, j, k
        cdef double straight, widened, cosine_square, square_radius = 0, magnitude = 0, bound = 0
        cdef Distances t
        for k in range(3):
            square_radius += node.half[k] * node.half[k]
        self.clear_sums(parent, node)
        node.size = 0
        for at in range(parent.size):
            i = parent.points[at]
            if self.admit(node, i, &t):
                self.add_point(i, &t, square_radius, parent.count)
                magnitude += self.profiles.weights[i] * (fabs(t.offset[0]) + fabs(t.offset[1]) + fabs(t.offset[2])
                                                         + node.half[0] + node.half[1] + node.half[2])
        self.work += 2 * parent.size + node.size * (10 + 1.5 * parent.count) + 10 * parent.count
        node.count = 0
        here.value = -1
        for j in range(parent.count):
            straight = self.greatest_along(j, node, square_radius) + 8 * (node.size + 9) * ROUNDING * magnitude
            cosine_square = 1 - (self.profiles.dim - 1) * node.width**2 / square_norm(parent.cells + 3 * j)
            widened = straight / sqrt(larger(cosine_square, 0.01))  # only a whole face comes below a third
            if widened > bound:
                bound = widened
                turning[0] = widened - straight
            if self.at_center[j] > here.value:
                here.value = self.at_center[j]
                for k in range(3):
                    here.y[k], here.u[k] = node.center[k], self.units[k][j]
            if widened > floor:
                for k in range(3):
                    node.cells[3 * node.count + k] = parent.cells[3 * j + k]
                node.count += 1
        return bound

    cdef inline void clear_sums(self, const Node *parent, const Node *node) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double norm
        for j in range(parent.count):
            norm = sqrt(square_norm(parent.cells + 3 * j))
            self.reach[j] = 1e-150
            for k in range(3):
                self.units[k][j] = parent.cells[3 * j + k] / norm
                self.reach[j] += fabs(self.units[k][j]) * node.half[k]
                self.sum_tb[k][j] = self.sum_sb[k][j] = 0
            self.inverse_reach[j] = 1 / self.reach[j]
            self.sum_ta[j] = self.sum_sa[j] = self.at_center[j] = 0

    cdef inline void add_point(self, Py_ssize_t i, const Distances *t, double square_radius,
                               Py_ssize_t count) noexcept nogil:
        """Over the box, the profile lies below its secant once that is lifted over the knots between."""
        cdef Py_ssize_t j
        cdef double weight = self.profiles.weights[i], step = self.profiles.step[i]
        cdef double first = self.profiles.height(i, t.least), lift = 0
        cdef double rise = (self.profiles.height(i, t.greatest) - first) / (t.greatest - t.least + 1e-300)
        for j in range(self.profiles.knot_after(t.least), self.profiles.knot_after(t.greatest)):
            lift = larger(lift, self.profiles.heights[i, j] - first - rise * (j - t.least))
        cdef double secant = first + rise * (t.central - t.least) + lift + fabs(rise) * t.rounding
        cdef double a = weight * (secant + larger(rise, 0) * square_radius / step)
        cdef double slope = rise * (-2 * weight / step)
        cdef double v0 = t.offset[0], v1 = t.offset[1], v2 = t.offset[2]
        cdef double b0 = slope * v0, b1 = slope * v1, b2 = slope * v2
        cdef double central = weight * self.profiles.height(i, t.central)
        cdef double along, top, sign
        for j in range(count):
            along = v0 * self.units[0][j] + v1 * self.units[1][j] + v2 * self.units[2][j]
            top = larger(fabs(along), self.reach[j])
            sign = smaller(larger(along * self.inverse_reach[j], -1), 1)
            self.sum_tb[0][j] += top * b0
            self.sum_tb[1][j] += top * b1
            self.sum_tb[2][j] += top * b2
            self.sum_sb[0][j] += sign * b0
            self.sum_sb[1][j] += sign * b1
            self.sum_sb[2][j] += sign * b2
            self.sum_ta[j] += a * top
            self.sum_sa[j] += a * sign
            self.at_center[j] += central * fabs(along)

    cdef inline double greatest_along(self, Py_ssize_t j, const Node *node, double square_radius) noexcept nogil:
        """A bound over the box on direction j's quadratic, the sum of (A + B.d) (T - S d.u)."""
        cdef Py_ssize_t k
        cdef double linear = self.sum_ta[j], aligned = 0, square = 0
        for k in range(3):
            linear += fabs(self.sum_tb[k][j] - self.sum_sa[j] * self.units[k][j]) * node.half[k]
            aligned += self.sum_sb[k][j] * self.units[k][j]
            square += self.sum_sb[k][j] * self.sum_sb[k][j]
        return linear + square_radius * (sqrt(square) - aligned) / 2


cdef inline double square_norm(const double *v) noexcept nogil:
    return v[0] * v[0] + v[1] * v[1] + v[2] * v[2]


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
