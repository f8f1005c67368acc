"""Weighted points in blocks, for finding those that a centre serves, and local ascent of a centre's profit.

Nothing here is part of a proof: it only proposes centres.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

import numpy as np

from exactfit._core.stop cimport StopFlag


cdef enum:
    LEADING_AXES = 10  # on principal axes, these few rule out most points

cdef double OVERSHOOT = 1.8  # any factor below 2 still ascends, since the minorant is an isotropic quadratic


cdef _in_fans(rows):
    """Group the first axis by FAN, repeating the last row to fill up, and make the place in a group the last axis."""
    places = np.minimum(np.arange((len(rows) + FAN - 1) // FAN * FAN), len(rows) - 1).reshape(-1, FAN)
    return np.ascontiguousarray(np.moveaxis(rows[places], 1, rows.ndim))


@cython.final
cdef class BoxTree:
    """The points should be in tree order, which makes blocks of consecutive points compact."""

    def __init__(self, points, weights):
        self.n, self.r = points.shape
        blocks = _in_fans(points)
        boxes = _in_fans(np.stack([blocks.min(axis=2), blocks.max(axis=2)], axis=2))
        self.points, self.weights, self.blocks, self.block_boxes = points, weights, blocks, boxes
        self.bundle_boxes = _in_fans(np.stack([boxes.min(axis=(2, 3)), boxes.max(axis=(2, 3))], axis=2))


cdef inline void distances_to_boxes(const double *boxes, const double *center, Py_ssize_t r,
                                    double *distance) noexcept nogil:
    cdef Py_ssize_t axis, j
    cdef double offset
    for j in range(FAN):
        distance[j] = 0
    for axis in range(min(r, LEADING_AXES)):
        for j in range(FAN):
            offset = center[axis] - min(max(center[axis], boxes[2 * FAN * axis + j]), boxes[2 * FAN * axis + FAN + j])
            distance[j] += offset * offset


cdef inline double least(const double *distance) noexcept nogil:
    return min(distance[0], distance[1], distance[2], distance[3], distance[4], distance[5], distance[6], distance[7])


cdef _padded(values):
    """With zeros up to a multiple of FAN. Nothing is within a reach of zero."""
    return np.concatenate([values, np.zeros(FAN - 1 - (len(values) - 1) % FAN)])


@cython.final
cdef class Neighbours:
    """Lists, in order, the points whose squared distance from a centre is below their reach. For one thread."""

    def __init__(self, BoxTree tree, reach):
        self.tree, self.index, self.distance = tree, np.empty(tree.n + 1, np.intp), np.empty(tree.n + 1)
        of_points = _padded(reach)
        of_blocks = _padded(np.maximum.reduceat(of_points, np.arange(0, len(of_points), FAN)))
        self.reach, self.block_reach = of_points, of_blocks
        self.bundle_reach = _padded(np.maximum.reduceat(of_blocks, np.arange(0, len(of_blocks), FAN)))
        self.work = 20 * tree.n

    cdef void find(self, const double *center) noexcept nogil:
        cdef double distance[FAN]
        cdef Py_ssize_t fan, j
        self.count = 0
        self.work += self.tree.bundle_boxes.shape[0] * FAN * (min(self.tree.r, LEADING_AXES) + 2)
        for fan in range(self.tree.bundle_boxes.shape[0]):
            distances_to_boxes(&self.tree.bundle_boxes[fan, 0, 0, 0], center, self.tree.r, distance)
            for j in range(FAN):
                if distance[j] < self.bundle_reach[fan * FAN + j]:
                    self.search_bundle(fan * FAN + j, center)

    cdef void search_bundle(self, Py_ssize_t bundle, const double *center) noexcept nogil:
        cdef double to_block[FAN]
        cdef double distance[FAN]
        cdef Py_ssize_t block, j, axis = 0, r = self.tree.r, count = self.count
        cdef const double *coordinates
        cdef double offset
        distances_to_boxes(&self.tree.block_boxes[bundle, 0, 0, 0], center, r, to_block)
        self.work += FAN * (min(r, LEADING_AXES) + 4)
        for block in range(bundle * FAN, bundle * FAN + FAN):
            if to_block[block - bundle * FAN] >= self.block_reach[block]:
                continue
            coordinates = &self.tree.blocks[block, 0, 0]
            for j in range(FAN):
                distance[j] = 0
            for axis in range(r):
                for j in range(FAN):
                    offset = coordinates[axis * FAN + j] - center[axis]
                    distance[j] += offset * offset
                if axis % LEADING_AXES == LEADING_AXES - 1 and least(distance) >= self.block_reach[block]:
                    break
            for j in range(FAN):
                self.index[count], self.distance[count] = block * FAN + j, distance[j]
                count += distance[j] < self.reach[block * FAN + j]
            self.work += FAN * (axis + 5)
        self.count = count


cdef struct Peak:
    double smooth_profit
    double profit     # of the points with a surplus, served from here
    double mass


cdef inline Peak weigh(BoxTree tree, Neighbours found, const double *prices, const double *temperatures,
                       double *served, double *total) noexcept nogil:
    """Measure a centre, note how much of each neighbour it serves, and sum those into `total`."""
    cdef Peak peak = Peak(0, 0, 0)
    cdef Py_ssize_t i, j, axis
    cdef double surplus, slope, weight
    for j in range(found.count):
        i = found.index[j]
        surplus, weight = prices[i] - found.distance[j], tree.weights[i]
        slope = smooth_slope(surplus, temperatures[i])
        peak.smooth_profit += weight * smooth_hinge(surplus, temperatures[i], slope)
        peak.profit += weight * max(surplus, 0.0)
        peak.mass += weight * slope
        served[j] = weight * slope
    for axis in range(tree.r):
        weight = 0
        for j in range(found.count):
            weight += served[j] * tree.points[found.index[j], axis]
        total[axis] = weight
    return peak


cdef inline bint swap_one(BoxTree tree, Neighbours found, const double *prices, const double *served, double mass,
                          double least_profit, double *center) noexcept nogil:
    """Hartigan's move: take in or drop the one point that adds most, counting the shift of the mean that it causes."""
    cdef Py_ssize_t i, j, axis, best = -1
    cdef double change, profit, shift = 0
    for j in range(found.count):
        i = found.index[j]
        change = tree.weights[i] if served[j] == 0 else -served[j] if served[j] == tree.weights[i] else 0
        if mass + change > 1e-9 * mass:
            profit = change * (prices[i] - found.distance[j] * mass / (mass + change))
            if profit > least_profit:
                least_profit, best, shift = profit, i, change / (mass + change)
    for axis in range(tree.r if best >= 0 else 0):
        center[axis] += shift * (tree.points[best, axis] - center[axis])
    return best >= 0


cdef inline void project(double *point, const double *boxes, Py_ssize_t count, Py_ssize_t r) noexcept nogil:
    """Move the point to the nearest of these boxes."""
    cdef const double *box
    cdef const double *nearest = boxes
    cdef double offset, distance, least = INFINITY
    cdef Py_ssize_t j, axis
    for j in range(count):
        box, distance = boxes + 2 * r * j, 0
        for axis in range(r):
            offset = point[axis] - min(max(point[axis], box[axis]), box[r + axis])
            distance += offset * offset
        if distance == 0:
            return
        if distance < least:
            least, nearest = distance, box
    for axis in range(r):
        point[axis] = min(max(point[axis], nearest[axis]), nearest[r + axis])


@cython.final
cdef class _Climber:
    cdef BoxTree tree
    cdef Neighbours found
    cdef const double[::1] prices, temperatures
    cdef double[::1] served, center, move, last_move
    cdef double precision
    cdef Py_ssize_t steps

    cdef Peak ascend(self, double *best, const double *region, Py_ssize_t pieces) noexcept nogil:
        """Near a region's edge a move may descend, so the best centre visited is the one left in `best`."""
        cdef Py_ssize_t step, r = self.tree.r
        cdef double *center = &self.center[0]
        cdef Peak peak, highest = Peak(-1, 0, 0)
        memcpy(center, best, r * sizeof(double))
        self.last_move[:] = 0
        for step in range(self.steps + 1):
            project(center, region, pieces, r)
            self.found.find(center)
            peak = weigh(self.tree, self.found, &self.prices[0], &self.temperatures[0], &self.served[0], &self.move[0])
            self.found.work += self.found.count * (2 * r + 10) + 2 * pieces * r + 200
            if peak.smooth_profit <= highest.smooth_profit:
                break
            highest = peak
            memcpy(best, center, r * sizeof(double))
            if peak.mass == 0 or step == self.steps or not (
                self.move_to_mean(peak.mass, region, pieces)
                or swap_one(self.tree, self.found, &self.prices[0], &self.served[0], peak.mass, self.precision, center)
            ):
                break
        return highest

    cdef bint move_to_mean(self, double mass, const double *region, Py_ssize_t pieces) noexcept nogil:
        """Unless that adds too little. On entry, `move` holds the sum of the points served."""
        cdef double length = 0, agreement = 0
        cdef Py_ssize_t axis
        for axis in range(self.tree.r):
            self.move[axis] /= mass
        project(&self.move[0], region, pieces, self.tree.r)
        for axis in range(self.tree.r):
            self.move[axis] -= self.center[axis]
            length += self.move[axis] * self.move[axis]
            agreement += self.move[axis] * self.last_move[axis]
        if mass * length <= self.precision:
            return False
        for axis in range(self.tree.r):
            self.center[axis] += self.move[axis] * (OVERSHOOT if 0 < agreement < 2 * length else 1)
            self.last_move[axis] = self.move[axis]
        return True


def climb(BoxTree tree, prices, temperatures, reach, regions, starts, const Py_ssize_t[::1] groups, double precision,
          Py_ssize_t steps, StopFlag stop):
    """Move each start uphill within its group's region, for at most so many steps, while a step adds `precision`.

    Only points within their `reach` are looked at. Returns the centres; their smooth profits, profits and masses as
    three columns; and the work done.
    """
    cdef _Climber climber = _Climber()
    climber.tree, climber.found, climber.precision, climber.steps = tree, Neighbours(tree, reach), precision, steps
    climber.prices, climber.temperatures, climber.served = prices, temperatures, np.empty(tree.n)
    climber.center, climber.move, climber.last_move = np.empty((3, tree.r))
    centers_array, peaks_array = np.array(starts, order="C"), np.zeros((len(starts), 3))
    cdef double[:, ::1] centers = centers_array, peaks = peaks_array
    cdef const double[:, :, ::1] boxes = regions.boxes
    cdef const Py_ssize_t[::1] first = regions.starts
    cdef Py_ssize_t c, g
    cdef Peak peak
    with nogil:
        for c in range(centers.shape[0]):
            if stop.poll():
                break
            g = groups[c]
            peak = climber.ascend(&centers[c, 0], &boxes[first[g], 0, 0], first[g + 1] - first[g])
            peaks[c, 0], peaks[c, 1], peaks[c, 2] = peak.smooth_profit, peak.profit, peak.mass
    return centers_array, peaks_array, climber.found.work


def rim_centers(BoxTree tree, const double[::1] prices, const double[::1] widths, const double[:, ::1] centers,
                const double[::1] shares, StopFlag stop):
    """For each point, a mean of the centres that favours those whose reach ends within about its width of it."""
    sums_array, totals_array = np.array(tree.points) * 1e-200, np.full(tree.n, 1e-200)
    cdef Neighbours found = Neighbours(tree, np.add(prices, np.multiply(widths, 3)))
    cdef double[:, ::1] sums = sums_array
    cdef double[::1] totals = totals_array
    cdef Py_ssize_t c, i, j, axis
    cdef double depth, favour
    with nogil:
        for c in range(centers.shape[0]):
            if stop.poll():
                break
            found.find(&centers[c, 0])
            for j in range(found.count):
                i = found.index[j]
                depth = (prices[i] - found.distance[j]) / widths[i]
                favour = shares[c] / ((1 + depth * depth) * (1 + depth * depth))
                totals[i] += favour
                for axis in range(tree.r):
                    sums[i, axis] += favour * centers[c, axis]
    return sums_array / totals_array[:, None]
