"""Weighted points in blocks, for finding those that a centre serves.

Nothing here is part of a proof: it only proposes centres.
"""

cimport cython

import numpy as np

from exactfit._core.stop cimport StopFlag


cdef enum:
    LEADING_AXES = 10  # on principal axes, these few rule out most points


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


cdef double[::1] _greatest_of_fans(const double[::1] values):
    """With zeros up to a multiple of FAN. Nothing is within a reach of zero."""
    cdef Py_ssize_t fans = values.shape[0] // FAN, i
    cdef double[::1] greatest = np.zeros((fans + FAN - 1) // FAN * FAN)
    for i in range(values.shape[0]):
        greatest[i // FAN] = max(greatest[i // FAN], values[i])
    return greatest


@cython.final
cdef class Reach:
    """Finds the points whose squared distance from a centre is below their reach, for so many threads at once."""

    def __init__(self, BoxTree tree, const double[::1] reach, Py_ssize_t threads=1):
        self.tree, self.bundles = tree, tree.block_boxes.shape[0]
        self.index, self.distance = np.empty((threads, tree.n + FAN), np.intp), np.empty((threads, tree.n + FAN))
        self.of_points = np.zeros(tree.blocks.shape[0] * FAN)
        self.of_points[:tree.n] = reach
        self.of_blocks = _greatest_of_fans(self.of_points)
        self.of_bundles = _greatest_of_fans(self.of_blocks)

    cdef Found room_for(self, Py_ssize_t member) noexcept nogil:
        return Found(0, 0, &self.index[member, 0], &self.distance[member, 0])

    cdef void find(self, const double *center, Py_ssize_t first, Py_ssize_t end, Found *found) noexcept nogil:
        """Among the bundles from `first` up to `end`."""
        cdef double distance[FAN]
        cdef Py_ssize_t fan, bundle
        found.count = 0
        for fan in range(first // FAN, (end + FAN - 1) // FAN):
            distances_to_boxes(&self.tree.bundle_boxes[fan, 0, 0, 0], center, self.tree.r, distance)
            found.work += FAN * (min(self.tree.r, LEADING_AXES) + 2)
            for bundle in range(max(fan * FAN, first), min(fan * FAN + FAN, end)):
                if distance[bundle - fan * FAN] < self.of_bundles[bundle]:
                    self.search_bundle(bundle, center, found)

    cdef void search_bundle(self, Py_ssize_t bundle, const double *center, Found *found) noexcept nogil:
        cdef double to_block[FAN]
        cdef double distance[FAN]
        cdef Py_ssize_t block, j, axis = 0, r = self.tree.r, count = found.count
        cdef const double *coordinates
        cdef Py_ssize_t *index = found.index
        cdef double *squares = found.distance
        cdef double offset
        distances_to_boxes(&self.tree.block_boxes[bundle, 0, 0, 0], center, r, to_block)
        found.work += FAN * (min(r, LEADING_AXES) + 4)
        for block in range(bundle * FAN, bundle * FAN + FAN):
            if to_block[block - bundle * FAN] >= self.of_blocks[block]:
                continue
            coordinates = &self.tree.blocks[block, 0, 0]
            for j in range(FAN):
                distance[j] = 0
            for axis in range(r):
                for j in range(FAN):
                    offset = coordinates[axis * FAN + j] - center[axis]
                    distance[j] += offset * offset
                if axis % LEADING_AXES == LEADING_AXES - 1 and least(distance) >= self.of_blocks[block]:
                    break
            for j in range(FAN):
                index[count], squares[count] = block * FAN + j, distance[j]
                count += distance[j] < self.of_points[block * FAN + j]
            found.work += FAN * (axis + 5)
        found.count = count


def rim_centers(BoxTree tree, const double[::1] prices, const double[::1] widths, const double[:, ::1] centers,
                const double[::1] shares, StopFlag stop):
    """For each point, a mean of the centres that favours those whose reach ends within about its width of it."""
    sums_array, totals_array = np.array(tree.points) * 1e-200, np.full(tree.n, 1e-200)
    cdef Reach reach = Reach(tree, np.add(prices, np.multiply(widths, 3)))
    cdef Found found = reach.room_for(0)
    cdef double[:, ::1] sums = sums_array
    cdef double[::1] totals = totals_array
    cdef Py_ssize_t c, i, j, axis
    cdef double depth, favour
    with nogil:
        for c in range(centers.shape[0]):
            if stop.poll():
                break
            reach.find(&centers[c, 0], 0, reach.bundles, &found)
            for j in range(found.count):
                i = found.index[j]
                depth = (prices[i] - found.distance[j]) / widths[i]
                favour = shares[c] / ((1 + depth * depth) * (1 + depth * depth))
                totals[i] += favour
                for axis in range(tree.r):
                    sums[i, axis] += favour * centers[c, axis]
    return sums_array / totals_array[:, None]
