"""Weighted points in blocks, for finding those that a centre serves, and local ascent of a centre's gain.

Nothing here is part of a proof: it only proposes centres.
"""

cimport cython
from libc.math cimport INFINITY

import numpy as np

from ..._core.stop cimport StopFlag


cdef double OVERSHOOT = 1.8  # any factor below 2 still ascends, since the minorant is an isotropic quadratic


@cython.final
cdef class Cloud:
    """The points should be in tree order, which makes blocks of consecutive points compact."""

    def __init__(self, points, weights):
        self.n, self.r = points.shape
        self.points, self.weights = points, weights
        blocks = np.pad(points, ((0, BLOCK - 1 - (self.n - 1) % BLOCK), (0, 0)), mode="edge").reshape(-1, BLOCK, self.r)
        self.blocks = np.ascontiguousarray(blocks.transpose(0, 2, 1))
        self.low, self.high = np.ascontiguousarray(blocks.min(axis=1).T), np.ascontiguousarray(blocks.max(axis=1).T)

    def reach_of_blocks(self, reach):
        return np.maximum.reduceat(reach, np.arange(0, self.n, BLOCK))

    cdef void find(self, const double *center, const double *reach, const double *block_reach, double *scratch,
                   Neighbours *found) noexcept nogil:
        """List, in order, the points whose squared distance is below their reach. `scratch` has one entry a block."""
        cdef Py_ssize_t block, axis, j, count = 0, blocks = self.blocks.shape[0]
        cdef double distance[BLOCK]
        cdef double offset, position
        cdef const double *low
        cdef const double *high
        cdef const double *column
        for block in range(blocks):
            scratch[block] = 0
        for axis in range(self.r):
            low, high, position = &self.low[axis, 0], &self.high[axis, 0], center[axis]
            for block in range(blocks):
                offset = position - min(max(position, low[block]), high[block])
                scratch[block] += offset * offset
        found.work += blocks * (self.r + 2)
        for block in range(blocks):
            if scratch[block] >= block_reach[block]:
                continue
            for j in range(BLOCK):
                distance[j] = 0
            for axis in range(self.r):
                column, position = &self.blocks[block, axis, 0], center[axis]
                for j in range(BLOCK):
                    distance[j] += (column[j] - position) * (column[j] - position)
            for j in range(min(BLOCK, self.n - block * BLOCK)):
                found.index[count], found.distance[count] = block * BLOCK + j, distance[j]
                count += distance[j] < reach[block * BLOCK + j]
            found.work += BLOCK * (self.r + 4)
        found.count = count


cdef struct Peak:
    double smooth_gain
    double gain     # of the points with a surplus, served from here
    double mass


cdef inline Peak weigh(Cloud cloud, const Neighbours *found, const double *prices, const double *temperatures,
                       double *total) noexcept nogil:
    """Measure a centre, and sum the points that it serves into `total`."""
    cdef Peak peak = Peak(0, 0, 0)
    cdef Py_ssize_t i, j, axis
    cdef double surplus, slope, weight
    for j in range(found.count):
        i = found.index[j]
        surplus, weight = prices[i] - found.distance[j], cloud.weights[i]
        slope = smooth_slope(surplus, temperatures[i])
        peak.smooth_gain += weight * smooth_hinge(surplus, temperatures[i], slope)
        peak.gain += weight * max(surplus, 0.0)
        peak.mass += weight * slope
        found.distance[j] = weight * slope
    for axis in range(cloud.r):
        weight = 0
        for j in range(found.count):
            weight += found.distance[j] * cloud.points[found.index[j], axis]
        total[axis] = weight
    return peak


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


def climb(Cloud cloud, const double[::1] prices, const double[::1] temperatures, regions, starts,
          const Py_ssize_t[::1] groups, double precision, Py_ssize_t steps, StopFlag stop):
    """Move each start, within its group's region, to the mean of the points it serves, while that gains `precision`.

    Returns the centres; their smooth gains, gains and masses as three columns; and the work done.
    """
    centers_array, peaks_array = np.array(starts, order="C"), np.zeros((len(starts), 3))
    reach_array = np.add(prices, temperatures)
    cdef double[:, ::1] centers = centers_array, peaks = peaks_array
    cdef double[::1] reach = reach_array, block_reach = cloud.reach_of_blocks(reach_array)
    cdef double[::1] scratch = np.empty(cloud.n), distance = np.empty(cloud.n)
    cdef double[::1] move = np.empty(cloud.r), last_move = np.empty(cloud.r)
    cdef Py_ssize_t[::1] index = np.empty(cloud.n, np.intp)
    cdef Neighbours found = Neighbours(0, &index[0], &distance[0], 0)
    cdef const double[:, :, ::1] boxes = regions.boxes
    cdef const Py_ssize_t[::1] box_starts = regions.starts
    cdef const double *region
    cdef Py_ssize_t c, step, axis, pieces
    cdef double length, agreement
    cdef Peak peak
    with nogil:
        for c in range(centers.shape[0]):
            if stop.poll():
                break
            last_move[:] = 0
            region, pieces = &boxes[box_starts[groups[c]], 0, 0], box_starts[groups[c] + 1] - box_starts[groups[c]]
            for step in range(steps + 1):
                project(&centers[c, 0], region, pieces, cloud.r)
                cloud.find(&centers[c, 0], &reach[0], &block_reach[0], &scratch[0], &found)
                peak = weigh(cloud, &found, &prices[0], &temperatures[0], &move[0])
                found.work += found.count * (2 * cloud.r + 8) + 2 * pieces * cloud.r + 100
                peaks[c, 0], peaks[c, 1], peaks[c, 2] = peak.smooth_gain, peak.gain, peak.mass
                if peak.mass == 0 or step == steps:
                    break
                length = agreement = 0
                for axis in range(cloud.r):
                    move[axis] /= peak.mass
                project(&move[0], region, pieces, cloud.r)
                for axis in range(cloud.r):
                    move[axis] -= centers[c, axis]
                    length += move[axis] * move[axis]
                    agreement += move[axis] * last_move[axis]
                if peak.mass * length <= precision:
                    break
                for axis in range(cloud.r):
                    centers[c, axis] += move[axis] * (OVERSHOOT if 0 < agreement < 2 * length else 1)
                    last_move[axis] = move[axis]
    return centers_array, peaks_array, found.work


def rim_centers(Cloud cloud, const double[::1] prices, const double[::1] widths, const double[:, ::1] centers,
                const double[::1] shares, StopFlag stop):
    """For each point, a mean of the centres that favours those whose reach ends within about its width of it."""
    sums_array, totals_array = np.array(cloud.points) * 1e-200, np.full(cloud.n, 1e-200)
    reach_array = np.add(prices, np.multiply(widths, 3))
    cdef double[:, ::1] sums = sums_array
    cdef double[::1] totals = totals_array, reach = reach_array, block_reach = cloud.reach_of_blocks(reach_array)
    cdef double[::1] scratch = np.empty(cloud.n), distance = np.empty(cloud.n)
    cdef Py_ssize_t[::1] index = np.empty(cloud.n, np.intp)
    cdef Neighbours found = Neighbours(0, &index[0], &distance[0], 0)
    cdef Py_ssize_t c, i, j, axis
    cdef double depth, favour
    with nogil:
        for c in range(centers.shape[0]):
            if stop.poll():
                break
            cloud.find(&centers[c, 0], &reach[0], &block_reach[0], &scratch[0], &found)
            for j in range(found.count):
                i = index[j]
                depth = (prices[i] - distance[j]) / widths[i]
                favour = shares[c] / ((1 + depth * depth) * (1 + depth * depth))
                totals[i] += favour
                for axis in range(cloud.r):
                    sums[i, axis] += favour * centers[c, axis]
    return sums_array / totals_array[:, None]
