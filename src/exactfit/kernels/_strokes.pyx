"""Draw a set of segments as one polyline with jumps, and read a place on it back as an edge and a share of it.

The polyline jumps wherever an edge does not begin at the end of the one before. The tile takes a segment's first vertex
from the segment before it, so each jump is followed by a segment of no length.
"""

from libc.math cimport ceil

import numpy as np


def stroke(const Py_ssize_t[:, :] edges):
    """For each corner: its vertex, whether the way to it is a jump, its edge, and whether that edge ends there."""
    cdef Py_ssize_t e, i, count = 0, most = 3 * edges.shape[0]
    numbers, flags = np.empty((2, most), np.intp), np.zeros((2, most), np.uint8)
    cdef Py_ssize_t[:, ::1] vertex_and_edge = numbers
    cdef unsigned char[:, ::1] jump_and_end = flags
    for e in range(edges.shape[0]):
        if e == 0 or edges[e, 0] != edges[e - 1, 1]:
            jump_and_end[0, count] = True
            for i in range(count, count + 2):
                vertex_and_edge[0, i], vertex_and_edge[1, i] = edges[e, 0], e
            count += 2
        vertex_and_edge[0, count], vertex_and_edge[1, count] = edges[e, 1], e
        jump_and_end[1, count] = True
        count += 1
    jumps, ends = flags.view(bool)[:, :count]
    return numbers[0, :count], jumps, numbers[1, :count], ends


def on_edges(double[::1] places, const Py_ssize_t[::1] edge_at, const unsigned char[::1] ends):
    """Turn places, which count corners, into shares of their edges; and return the edges."""
    found = np.empty(places.shape[0], np.intp)
    cdef Py_ssize_t[::1] edges = found
    cdef Py_ssize_t i, corner
    for i in range(places.shape[0]):
        corner = <Py_ssize_t>ceil(places[i])
        edges[i] = edge_at[corner]
        places[i] = places[i] - (corner - 1) if ends[corner] else 0
    return found
