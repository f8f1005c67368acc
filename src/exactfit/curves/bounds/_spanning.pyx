"""The bound from spanning trees, for curves that come near every point.

If every path through the points is at least T long, and a curve of length L passes within d_i of each, then the detours
to them give T <= L + 2 sum d_i. By Cauchy-Schwarz,

    loss = sum w_i d_i^2 >= (T - L)^2 / (4 sum 1 / w_i).

A path is a spanning tree with no degree above 2. So for any multipliers p_i >= 0, T is at least the least spanning tree
under the distances D_ij + p_i + p_j, less 2 sum p_i (Held and Karp). Subgradient steps raise them where the tree
branches.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

import numpy as np


def spanning_bound(const double[:, ::1] distance, const double[::1] weights, double length, int rounds):
    """The bound for points at these distances, which must not be overstated, after `rounds` trees."""
    cdef Py_ssize_t i, size = distance.shape[0]
    cdef double[::1] multipliers = np.zeros(size), keys = np.empty(size)
    cdef Py_ssize_t[:, ::1] scratch = np.empty((3, size), np.intp)
    cdef double tree, paid, step = 0, path = 0, inverse_weights = 0
    with nogil:
        for _ in range(rounds):
            tree, paid = least_tree(distance, &multipliers[0], &keys[0], &scratch[0, 0], &scratch[1, 0],
                                    &scratch[2, 0]), 0
            step = step * (1 - 2.0 / (rounds + 2)) if step else 0.2 * tree / size
            for i in range(size):
                paid += 2 * multipliers[i]
                multipliers[i] = max(multipliers[i] + step * min(scratch[0, i] - 2, 2), 0.0)
            path = max(path, tree - paid - 2 * (size + 4) * DBL_EPSILON * (tree + paid))
        for i in range(size):
            inverse_weights += 1 / weights[i]
    return max(path - length, 0.0) ** 2 / (4 * inverse_weights) * (1 - (size + 8) * DBL_EPSILON)


cdef double least_tree(const double[:, ::1] distance, const double *multipliers, double *keys, Py_ssize_t *degrees,
                       Py_ssize_t *outside, Py_ssize_t *parents) noexcept nogil:
    """Prim's algorithm. Returns the tree's length and sets `degrees`. Keys and parents are indexed as `outside` is."""
    cdef Py_ssize_t i, left, best, size = distance.shape[0], joined = size - 1
    cdef double total = 0, key, least
    for i in range(size):
        keys[i], degrees[i], outside[i], parents[i] = INFINITY, 0, i, joined
    for left in range(size - 1, 0, -1):
        best, least = 0, INFINITY
        for i in range(left):
            key = distance[joined, outside[i]] + multipliers[joined] + multipliers[outside[i]]
            if key < keys[i]:
                keys[i], parents[i] = key, joined
            if keys[i] < least:
                best, least = i, keys[i]
        total += least
        joined = outside[best]
        degrees[joined] += 1
        degrees[parents[best]] += 1
        keys[best], outside[best], parents[best] = keys[left - 1], outside[left - 1], parents[left - 1]
    return total
